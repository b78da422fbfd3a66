"""MHLO ops that have a form in the standard dialects."""

from __future__ import annotations

import numpy as np

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo
from ...ir.numbers import comparison
from ...ir.rewrite import Rules
from ...ir.sizes import is_at_most
from ...ir.types import I64

rules = Rules()

LARGEST_IOTA_CONSTANT = 256


@rules.rule(mhlo.Compare)
def compare_to_arith(op: mhlo.Compare, build: Builder) -> Value | None:
    element = op.lhs.element
    if op.total_order or element.kind == "c":
        return None
    lhs, rhs = (build(mhlo.BitcastConvert(operand, element.signless)) for operand in op.operands)
    return build(comparison(lhs, rhs, op.direction.lower(), element))


@rules.rule(mhlo.Reduce)
def reduce_scalars_directly(op: mhlo.Reduce, build: Builder) -> Values | None:
    return None if op.inputs[0].shape else build.inline(op.body, op.init_values + op.inputs)


@rules.rule(mhlo.Iota)
def small_iota_to_constant(op: mhlo.Iota, build: Builder) -> Value | None:
    """A larger or dynamic one becomes its kernel's loop index."""
    if not is_at_most(op.shape, LARGEST_IOTA_CONSTANT):
        return None
    integers = build(mhlo.Constant(np.asarray(op.evaluate(), I64.dtype)))
    real = build(mhlo.Convert(integers, op.element.real))
    if op.element.kind != "c":
        return real
    zero = build(mhlo.constant(0, op.element.real))
    return build(mhlo.COMPLEX(real, build(mhlo.BroadcastInDim(zero, op.shape, ()))))
