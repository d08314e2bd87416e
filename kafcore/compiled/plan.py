"""Hand nested tuples of arrays to compiled code as one address.

numba would inspect every array on every call, which takes longer than a small filter's step. A plan
lists each number, and each array's address and shape, so that compiled code rebuilds the tuples.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numba.np.arrayobj import populate_array


class Plan:
    """Valid while the group's arrays live. They must be C-contiguous."""

    __slots__ = ("_group", "_words", "address")

    def __init__(self, group: tuple[Any, ...]) -> None:
        # A double holds any address or count exactly.
        self._group, self._words = group, np.fromiter(_words(group), np.float64)
        self.address: int = self._words.ctypes.data

    @property
    def _numba_type_(self) -> Any:
        """That of an entry point's argument, for which callers then pass `address`."""
        return _PlanType(numba.typeof(self._group))


def _words(member: Any) -> Iterator[float]:
    if isinstance(member, tuple):
        yield from itertools.chain.from_iterable(map(_words, member))
    elif isinstance(member, np.ndarray):
        yield from (member.ctypes.data, *member.shape)
    else:
        yield member


class _PlanType(types.Type):
    def __init__(self, group: Any) -> None:
        self.group = group
        super().__init__(f"Plan({group})")

    @property
    def key(self) -> Any:
        return self.group


register_model(_PlanType)(models.OpaqueModel)


@unbox(_PlanType)  # type: ignore[untyped-decorator]
def _from_address(kind: Any, address: Any, unboxer: Any) -> Any:
    return NativeValue(unboxer.pyapi.long_as_voidptr(address))


def _rebuild(context: Any, builder: Any, words: Iterator[Any], kind: Any) -> Any:
    rebuild = functools.partial(_rebuild, context, builder, words)
    if isinstance(kind, numba.types.BaseTuple):
        return context.make_tuple(builder, kind, [rebuild(member) for member in kind])
    if not isinstance(kind, types.Array):
        return context.cast(builder, next(words), types.float64, kind)
    array = context.make_array(kind)(context, builder)
    address, *shape = (rebuild(types.intp) for _ in range(1 + kind.ndim))
    strides = [cgutils.intp_t(context.get_abi_sizeof(array.data.type.pointee))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(length, strides[0]))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


def _follow(typing: Any, plan: Any) -> Any:
    """The group that a plan describes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.bitcast(values[0], context.get_value_type(types.float64).as_pointer())
        words = (builder.load(cgutils.gep(builder, first, i)) for i in itertools.count())
        return _rebuild(context, builder, words, plan.group)

    return plan.group(plan), lower


follow = intrinsic(_follow)
