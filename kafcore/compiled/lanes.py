"""`Lanes`: eight doubles that compiled code handles as one number.

Loops written with it are vectorised by construction, on any CPU, and sum in one fixed order.
The arithmetic operators work, and a plain number stands for eight copies of itself.
"""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.misc import VarArg
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes: TypeAlias = Any

_INDEX, _INT32 = ir.IntType(64), ir.IntType(32)
_DOUBLES, _INTEGERS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(_INDEX, WIDTH)
_FMA = "llvm.fmuladd.v8f64"
_ALIGNMENT = ir.Constant(_INT32, 8)


class _LanesType(types.Type):
    pass


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


_LANES = _LanesType("Lanes")
register_model(_LanesType)(_LanesModel)


def _shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    places = ir.Constant(ir.VectorType(_INT32, WIDTH), order)
    return builder.shuffle_vector(vector, second or vector, places)


def _spread(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    return _shuffle(builder, builder.insert_element(blank, scalar, _INT32(0)), [0] * WIDTH)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    return _spread(builder, context.cast(builder, value, kind, types.float64))


def _llvm(builder: Any, name: str, *arguments: Any, returns: Any = _DOUBLES) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *pair) for pair in pairs))

    return lower


def _operation(emit: Callable[..., Any], returns: Any = _LANES) -> Callable[..., Any]:
    """A function for compiled code, from one that emits instructions on lanes."""

    def operation(*arguments: Any) -> Any:
        raise TypeError("lanes exist only in compiled code")

    def result_type(*arguments: Any) -> Any:
        return returns

    result_type.pysig = inspect.signature(functools.partial(emit, None))  # type: ignore[attr-defined]
    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, VarArg(types.Any))(_lowering(emit))
    return operation


def _arithmetic(function: Any, instruction: str) -> None:
    type_callable(function)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for pair in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        lower_builtin(function, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _instruction)
    _arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _as_exponent(builder: Any, x: Any) -> Any:
    bits = builder.shl(builder.bitcast(x, _INTEGERS), ir.Constant(_INTEGERS, [52] * WIDTH))
    return builder.bitcast(bits, _DOUBLES)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for half in 4, 2, 1:
            other = _shuffle(builder, vector, [lane ^ half for lane in range(WIDTH)])
            vector = combine(builder, vector, other)
        return builder.extract_element(vector, _INT32(0))

    return _operation(emit, types.float64)


def _totals(builder: Any, *vectors: Any) -> Any:
    """The `total` of each of eight vectors, added in the same order."""
    for half in 4, 2, 1:
        low = [place for place in range(2 * WIDTH) if not place & half]
        high = [place + half for place in low]
        vectors = tuple(
            builder.fadd(_shuffle(builder, a, low, b), _shuffle(builder, a, high, b))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        )
    return vectors[0]


def polynomial(coefficients: list[float]) -> Callable[..., Any]:
    """Horner's rule, written out for these coefficients, highest power first."""

    def emit(builder: Any, x: Any) -> Any:
        terms = (ir.Constant(_DOUBLES, [c] * WIDTH) for c in coefficients)
        return functools.reduce(lambda value, c: _llvm(builder, _FMA, value, x, c), terms)

    return _operation(emit)


splat = _operation(lambda builder, x: x)
lane_numbers = _operation(lambda builder: ir.Constant(_DOUBLES, [float(i) for i in range(WIDTH)]))
fma = _operation(lambda builder, a, b, c: _llvm(builder, _FMA, a, b, c))  # ab + c
sqrt = _operation(lambda builder, x: _llvm(builder, "llvm.sqrt.v8f64", x))
absolute = _operation(lambda builder, x: _llvm(builder, "llvm.fabs.v8f64", x))
rint = _operation(lambda builder, x: _llvm(builder, "llvm.rint.v8f64", x))
where_less = _operation(_where_less)  # (a, b, then, otherwise)
as_exponent = _operation(_as_exponent)  # the double whose exponent field is the low bits of x
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
totals = _operation(
    lambda builder, a, b, c, d, e, f, g, h: _totals(builder, a, b, c, d, e, f, g, h)
)
lowest = _reduction(lambda builder, a, b: _where_less(builder, a, b, a, b))


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """The address of array[start], whether eight values follow it, and a mask of those that do."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.int64)
    left = builder.sub(builder.extract_value(array.shape, 0), start)
    address = builder.bitcast(builder.gep(array.data, [start]), _DOUBLES.as_pointer())
    mask = builder.icmp_signed(
        "<", ir.Constant(_INTEGERS, list(range(WIDTH))), _spread(builder, left)
    )
    return address, builder.icmp_signed(">=", left, _INDEX(WIDTH)), mask


def _is_vector(kind: Any) -> bool:
    return bool((kind.dtype, kind.ndim, kind.layout) == (types.float64, 1, "C"))


def _loader(beyond: float) -> Callable[[Any, int], Lanes]:
    """Loads array[start : start + 8], with `beyond` in the places past the end."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, mask = _locate(context, builder, signature, values)
        result = cgutils.alloca_once(builder, _DOUBLES)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(builder.load(address, align=8, typ=_DOUBLES), result)
            with at_the_end:
                arguments = address, _ALIGNMENT, mask, ir.Constant(_DOUBLES, [beyond] * WIDTH)
                builder.store(_llvm(builder, "llvm.masked.load.v8f64.p0", *arguments), result)
        return builder.load(result)

    def load(typing: Any, array: Any, start: Any) -> Any:
        return (_LANES(array, start), lower) if _is_vector(array) else None

    return intrinsic(load)  # type: ignore[no-any-return]


def _load_unchecked(typing: Any, array: Any, start: Any) -> Any:
    """array[start : start + 8], all of which must exist."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_locate(context, builder, signature, values)[0], align=8, typ=_DOUBLES)

    return (_LANES(array, start), lower) if _is_vector(array) else None


def _store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Set array[start : start + 8], dropping what falls past the end."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, whole, mask = _locate(context, builder, signature, values)
        with builder.if_else(whole, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(values[2], address, align=8)
            with at_the_end:
                arguments = values[2], address, _ALIGNMENT, mask
                _llvm(builder, "llvm.masked.store.v8f64.p0", *arguments, returns=ir.VoidType())
        return context.get_dummy_value()

    return (types.none(array, start, _LANES), lower) if _is_vector(array) else None


load, load_or_infinity = _loader(0.0), _loader(math.inf)
load_unchecked: Callable[[Any, int], Lanes] = intrinsic(_load_unchecked)
store: Callable[[Any, int, Lanes], None] = intrinsic(_store)
