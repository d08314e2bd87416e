"""Compile an entry point and all that it calls as one unit.

Left to itself, numba optimises each function and turns it into machine code together with all its
callees, and does so again for each caller. Here callees stay as IR until the entry point is built,
which is several times quicker. That overrides private methods; a numba without them compiles in
its own way.
"""

from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

_HOOKS = "_optimize_functions", "_optimize_final_module", "_finalize_final_module"
_MOST_INLINED_BLOCKS = 12
# These mostly serve comprehensions and array expressions, and code here cannot allocate.
_NEEDLESS_PASSES = InlineClosureLikes, NopythonRewrites


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Tidy new IR just enough to tell its size. Large functions are slow to optimise inline."""
        module.data_layout = self._codegen._data_layout
        builder = llvm.create_pass_builder(self._codegen._tm, llvm.PipelineTuningOptions())
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        for function in module.functions:
            is_large = len(list(function.blocks)) > _MOST_INLINED_BLOCKS
            if is_large and b"alwaysinline" not in b" ".join(function.attributes):
                function.add_function_attribute("noinline")


class _Unfinished(_Library):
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


class _Whole(_Library):
    """Code whose callees nothing else can see."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                # Not `internal`: that leaves a symbol, to which other code would then be linked.
                function.linkage = llvm.Linkage.private
        # Lanes are vectors already, and unrolling their loops only costs time to compile.
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_unrolling = tuning.loop_interleaving = False
        tuning.loop_vectorization = True
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class CalleeCompiler(Compiler):  # type: ignore[misc]
    library: ClassVar[Any] = _Unfinished

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [entry for entry in pipeline.passes if entry[0] not in _NEEDLESS_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        if all(hasattr(JITCodeLibrary, hook) for hook in _HOOKS):
            self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
        return super().compile_extra(function)


class EntryCompiler(CalleeCompiler):
    library: ClassVar[Any] = _Whole
