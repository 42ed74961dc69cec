"""Sixteen float32 numbers, the lanes, as one value inside a kernel.

Latent vectors are too short for LLVM's loop vectoriser to pay. LLVM maps this type onto whatever
vector instructions the processor has. Lanes take + - * / with lanes or with a number:

    for j in lane_starts(out):
        set_lanes(out, j, 2 * get_lanes(x, j) + get_lanes(y, j))

To write a model, the docstrings here are enough. An `@intrinsic` is given the *types* of its arguments,
after a typing context that callers leave out. It returns its signature and a function that emits its code.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
CACHE_LINE_BYTES = 64
FLOAT_BYTES = 4

_INT32 = ir.IntType(32)
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZEROS = _VECTOR(None)
_FAST_MATH = ("contract", "arcp")
# The options of llvm.prefetch: to read, to keep in every level of the cache, and as data.
_PREFETCH_OPTIONS = [_INT32(0), _INT32(3), _INT32(1)]


def padded_length(length: int) -> int:
    """`length` rounded up to a multiple of `LANES`."""
    return (length + LANES - 1) // LANES * LANES


class _LanesType(types.Type):
    """Numba's type for lanes."""


_LANES_TYPE = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """Tells Numba that lanes are an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    """Emit lanes as they are, or a number in every lane."""
    if value_type == _LANES_TYPE:
        return value
    number = context.cast(builder, value, value_type, types.float32)
    in_first_lane = builder.insert_element(_ZEROS, number, _INT32(0))
    all_from_first_lane = ir.VectorType(_INT32, LANES)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)


def _address(context: Any, builder: Any, row_type: Any, row: Any, start: Any) -> Any:
    """Emit a pointer to the lanes that begin at `row[start]`."""
    array = context.make_array(row_type)(context, builder, row)
    return builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())


def _is_float32_row(array_type: Any) -> bool:
    return array_type.dtype == types.float32 and array_type.ndim == 1 and array_type.layout == "C"


@intrinsic
def get_lanes(_: Any, row_type: Any, start_type: Any) -> Any:
    """`get_lanes(row, start)` is `row[start : start + LANES]`. No bound is checked."""
    if not _is_float32_row(row_type):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, start = arguments
        return builder.load(_address(context, builder, row_type, row, start), align=FLOAT_BYTES)

    return _LANES_TYPE(row_type, types.intp), emit


@intrinsic
def set_lanes(_: Any, row_type: Any, start_type: Any, value_type: Any) -> Any:
    """`set_lanes(row, start, value)` does `row[start : start + LANES] = value`. No bound is checked."""
    if not _is_float32_row(row_type):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, start, value = arguments
        vector = _as_vector(context, builder, value, value_type)
        builder.store(vector, _address(context, builder, row_type, row, start), align=FLOAT_BYTES)

    return types.void(row_type, types.intp, value_type), emit


@intrinsic
def prefetch(_: Any, table_type: Any, index_type: Any) -> Any:
    """`prefetch(table, index)` starts to bring `table[index]` into the cache. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, index = arguments
        array = context.make_array(table_type)(context, builder, table)
        row_bytes = builder.extract_value(array.strides, 0)
        data = builder.bitcast(array.data, cgutils.voidptr_t)
        row = builder.gep(data, [builder.mul(row_bytes, index)])
        hint_type = ir.FunctionType(ir.VoidType(), [data.type, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        integer = row_bytes.type
        with cgutils.for_range_slice(builder, integer(0), row_bytes, integer(CACHE_LINE_BYTES)) as (
            offset,
            _,
        ):
            builder.call(hint, [builder.gep(row, [offset]), *_PREFETCH_OPTIONS])

    return types.void(table_type, types.intp), emit


@intrinsic
def broadcast(_: Any, number_type: Any) -> Any:
    """`broadcast(number)` has the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [number] = arguments
        return _as_vector(context, builder, number, number_type)

    return _LANES_TYPE(number_type), emit


@intrinsic
def only_in_lane(_: Any, value_type: Any, lane_type: Any) -> Any:
    """`only_in_lane(value, lane)` is `value` in that lane, if there is such a lane, and 0 elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, lane = arguments
        lane_numbers = _VECTOR([float(number) for number in range(LANES)])
        is_chosen = builder.fcmp_ordered("==", lane_numbers, _as_vector(context, builder, lane, lane_type))
        return builder.select(is_chosen, _as_vector(context, builder, value, value_type), _ZEROS)

    return _LANES_TYPE(value_type, lane_type), emit


@intrinsic
def sum_lanes(_: Any, lanes_type: Any) -> Any:
    """`sum_lanes(lanes)` is their sum, as a float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [lanes] = arguments
        add_type = ir.FunctionType(_FLOAT, [_FLOAT, _VECTOR])
        add = cgutils.get_or_insert_function(builder.module, add_type, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [_FLOAT(-0.0), lanes], fastmath=("reassoc",))

    return types.float32(_LANES_TYPE), emit


@intrinsic
def max_lanes(_: Any, lanes_type: Any) -> Any:
    """`max_lanes(lanes)` is the highest of them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        max_type = ir.FunctionType(_FLOAT, [_VECTOR])
        reduce = cgutils.get_or_insert_function(
            builder.module, max_type, f"llvm.vector.reduce.fmax.v{LANES}f32"
        )
        return builder.call(reduce, arguments)

    return types.float32(_LANES_TYPE), emit


@intrinsic
def maximum(_: Any, lanes_type: Any, other_type: Any) -> Any:
    """`maximum(lanes, other)` is the higher of the two in each lane. NaN in `lanes` stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, other = arguments
        other = _as_vector(context, builder, other, other_type)
        return builder.select(builder.fcmp_ordered("<", lanes, other), other, lanes)

    return _LANES_TYPE(_LANES_TYPE, other_type), emit


@intrinsic
def clamp(_: Any, lanes_type: Any, low_type: Any, high_type: Any) -> Any:
    """`clamp(lanes, low, high)` limits each lane to that range. NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, low, high = arguments
        low = _as_vector(context, builder, low, low_type)
        lanes = builder.select(builder.fcmp_ordered("<", lanes, low), low, lanes)
        high = _as_vector(context, builder, high, high_type)
        return builder.select(builder.fcmp_ordered(">", lanes, high), high, lanes)

    return _LANES_TYPE(_LANES_TYPE, low_type, high_type), emit


def _define_operator(operation: Any, instruction: str) -> None:
    """Teach Numba `operation` where an operand is lanes. It stays as it was for all other types."""
    operand_types = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]

    def result_type(left: Any, right: Any) -> Any:
        is_ours = any(
            isinstance(left, first) and isinstance(right, second) for first, second in operand_types
        )
        return _LANES_TYPE if is_ours else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = _as_vector(context, builder, arguments[0], signature.args[0])
        right = _as_vector(context, builder, arguments[1], signature.args[1])
        return getattr(builder, instruction)(left, right, flags=_FAST_MATH)

    type_callable(operation)(lambda context: result_type)
    for left_type, right_type in operand_types:
        lower_builtin(operation, left_type, right_type)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
