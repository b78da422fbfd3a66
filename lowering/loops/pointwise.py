"""Pointwise MHLO ops as `arith` and `math` ops. No operand makes their result undefined."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import singledispatch

from ...ir.core import Op
from ...ir.dialects import arith, mhlo
from ...ir.numbers import Number
from ...ir.types import Element
from .scalars import Complex, Scalar, real_number, select


@singledispatch
def lower_pointwise(op: Op, *operands: Scalar) -> Scalar:
    raise NotImplementedError(f"{op.name} has no lowering on scalars")


def _math(name: str) -> Callable[..., Number]:
    return lambda x, *others: x.apply(f"math.{name}", *others)


_ON_REALS: dict[mhlo.Primitive, Callable[..., Scalar]] = {
    mhlo.ADD: operator.add,
    mhlo.SUBTRACT: operator.sub,
    mhlo.MULTIPLY: operator.mul,
    mhlo.DIVIDE: operator.truediv,
    mhlo.MAXIMUM: Number.maximum,
    mhlo.MINIMUM: Number.minimum,
    mhlo.NEGATE: operator.neg,
    mhlo.ABS: operator.abs,
    mhlo.AND: operator.and_,
    mhlo.OR: operator.or_,
    mhlo.NOT: operator.invert,
    mhlo.COMPLEX: Complex,
    mhlo.SQRT: _math("sqrt"),
    mhlo.EXPONENTIAL: _math("exp"),
}


@lower_pointwise.register
def _(op: mhlo.Elementwise, *operands: Scalar) -> Scalar:
    return _ON_REALS[op.primitive](*operands)


@lower_pointwise.register(arith.CmpI)
@lower_pointwise.register(arith.CmpF)
def _(op: arith.CmpI | arith.CmpF, *operands: Scalar) -> Scalar:
    lhs, rhs = map(real_number, operands)
    lanes = lhs.lanes or rhs.lanes
    compare = type(op)(lhs.spread(lanes).value, rhs.spread(lanes).value, op.predicate)
    return Number(lhs.build, lhs.build(compare))


@lower_pointwise.register
def _(op: mhlo.Select, *operands: Scalar) -> Scalar:
    pred, on_true, on_false = operands
    return select(real_number(pred), on_true, on_false)


@lower_pointwise.register
def _(op: mhlo.BitcastConvert, *operands: Scalar) -> Scalar:
    return real_number(operands[0]).bitcast(op.element)


@lower_pointwise.register
def _(op: mhlo.Convert, *operands: Scalar) -> Scalar:
    return convert(operands[0], op.element)


def convert(scalar: Scalar, element: Element) -> Scalar:
    return real_number(scalar).to(element)
