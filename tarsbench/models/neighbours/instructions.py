"""Two instructions that Numba does not choose by itself. `compiled/lanes.py` explains `@intrinsic`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

DOUBLE_BYTES = 8


@intrinsic
def add_at_once(_: Any, row_type: Any, terms_type: Any) -> Any:
    """`add_at_once(row, terms)` does `row[: len(terms)] += terms` as one vector. No bound is checked."""
    is_float64_row = row_type == types.Array(types.float64, 1, "C")
    if not is_float64_row or terms_type != types.UniTuple(types.float64, len(terms_type)):
        return None
    vector_type = ir.VectorType(ir.DoubleType(), len(terms_type))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, terms = arguments
        vector = vector_type(None)
        for place, term in enumerate(cgutils.unpack_tuple(builder, terms)):
            vector = builder.insert_element(vector, term, ir.IntType(32)(place))
        data = context.make_array(row_type)(context, builder, row).data
        address = builder.bitcast(data, vector_type.as_pointer())
        total = builder.fadd(builder.load(address, align=DOUBLE_BYTES), vector)
        builder.store(total, address, align=DOUBLE_BYTES)

    return types.void(row_type, terms_type), emit


@intrinsic
def either(_: Any, condition_type: Any, value_type: Any, other_type: Any) -> Any:
    """`either(condition, a, b)` is `a if condition else b`, with no branch for the processor to guess."""
    value_type = types.unliteral(value_type)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return value_type(types.boolean, value_type, value_type), emit
