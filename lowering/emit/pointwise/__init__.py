"""Pointwise MHLO ops as `arith` and `math` ops. No operand makes their result undefined.

There is a table of the elementwise ops for each kind of element. A 16-bit float is computed as an
f32 and rounded after each op, as it is in NumPy.
"""

from collections.abc import Callable, Mapping

from ....ir.core import Op
from ....ir.dialects import arith, lmhlo, mhlo
from ....ir.numbers import Number, aligned
from ....ir.support.dispatch import Dispatched
from ....ir.types import BOOL, F32
from ..scalars import Complex, Scalar, complex_number, from_parts, parts, real_number, select
from . import complexes, floats, integers
from .complex_functions import COMPLEX_FUNCTIONS
from .conversions import convert, reduce_precision, widened
from .special import SPECIAL_FUNCTIONS

__all__ = ["convert", "elementwise", "lower_pointwise"]

_TABLES: dict[str, Mapping[mhlo.Primitive, Callable[..., Scalar]]] = {
    "b": integers.ON_BOOLS,
    "i": integers.ON_INTEGERS,
    "u": integers.ON_INTEGERS,
    "f": floats.ON_FLOATS | SPECIAL_FUNCTIONS,
    "c": complexes.ON_COMPLEXES | COMPLEX_FUNCTIONS,
}


def elementwise(primitive: mhlo.Primitive, *operands: Scalar) -> Scalar:
    element = operands[0].element
    if primitive is mhlo.COPY:
        return operands[0]
    function = _TABLES[element.kind][primitive]
    if element.kind != "f" or element.bits > 16 or primitive is mhlo.NEXT_AFTER:
        return function(*operands)
    result = real_number(function(*(real_number(operand).to(F32) for operand in operands)))
    return result if result.element is BOOL else result.to(element)


@Dispatched
def lower_pointwise(op: Op, *operands: Scalar) -> Scalar:
    raise NotImplementedError(f"{op.name} has no lowering on scalars")


@lower_pointwise.register
def _(op: mhlo.Elementwise, *operands: Scalar) -> Scalar:
    if op.primitive is mhlo.MULTIPLY and op.result.element.kind == "c" and not op.result.shape:
        return complexes.multiply_scalars(*map(complex_number, operands))
    return elementwise(op.primitive, *operands)


@lower_pointwise.register(arith.CmpI)
@lower_pointwise.register(arith.CmpF)
def _(op: arith.CmpI | arith.CmpF, *operands: Scalar) -> Scalar:
    lhs, rhs = aligned(*(widened(real_number(operand)) for operand in operands))
    return Number(lhs.build, lhs.build(type(op)(lhs.value, rhs.value, op.predicate)))


@lower_pointwise.register
def _(op: mhlo.Compare, *operands: Scalar) -> Scalar:
    (lhs, rhs), relation = operands, op.direction.lower()
    if isinstance(lhs, Complex):
        return complexes.compare(lhs, complex_number(rhs), relation)
    key = floats.total_order_key if op.total_order else widened
    return key(lhs).compare(relation, key(real_number(rhs)))


@lower_pointwise.register
def _(op: lmhlo.CompareMagnitude, *operands: Scalar) -> Scalar:
    z, limit = complex_number(operands[0]), real_number(operands[1])
    return complexes.compare_magnitude(z, limit, op.direction.lower())


@lower_pointwise.register
def _(op: mhlo.Select, *operands: Scalar) -> Scalar:
    pred, on_true, on_false = operands
    return select(real_number(pred), on_true, on_false)


@lower_pointwise.register
def _(op: mhlo.Clamp, *operands: Scalar) -> Scalar:
    low, operand, high = operands
    return elementwise(mhlo.MINIMUM, elementwise(mhlo.MAXIMUM, operand, low), high)


@lower_pointwise.register
def _(op: mhlo.BitcastConvert, *operands: Scalar) -> Scalar:
    return from_parts(part.bitcast(op.element.real) for part in parts(operands[0]))


@lower_pointwise.register
def _(op: mhlo.Convert, *operands: Scalar) -> Scalar:
    return convert(operands[0], op.element)


@lower_pointwise.register
def _(op: mhlo.ReducePrecision, *operands: Scalar) -> Scalar:
    return reduce_precision(real_number(operands[0]), op.exponent_bits, op.mantissa_bits)
