"""Compile an entry point and all that it calls as one unit.

Left to itself, numba optimises each function and turns it into machine code together with all its
callees, and does so again for each caller. Here callees stay as IR until the entry point is built.
That is several times quicker, and lets LLVM drop the unused members of the tuples passed around.
"""

from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    # numba ends by giving the machine code its Python environment, through `codegen.set_env`.
    @property
    def codegen(self) -> Any:
        return self if self._finalized else self._codegen

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """Code whose callees nothing else can see."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        # Lanes are vectors already, and unrolling their loops only costs time to compile.
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_interleaving = False
        tuning.loop_vectorization = True
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class CalleeCompiler(Compiler):  # type: ignore[misc]
    library: ClassVar[Any] = _Unfinished

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class EntryCompiler(CalleeCompiler):
    library: ClassVar[Any] = _Whole
