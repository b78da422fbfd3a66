"""`scf` as MHLO's own control flow, for the export to StableHLO."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.derivatives import Surrogate
from ...ir.rewrite import Rules
from ..legalize.pointwise import drop_stand_in

rules = Rules()
rules.rule(Surrogate)(drop_stand_in)


@rules.rule(scf.If)
def if_to_mhlo(op: scf.If, build: Builder) -> Values:
    return build.emit(mhlo.If(build(tensor.FromElements(op.selector)), op.branches, op.types))


@rules.rule(scf.While)
def while_to_mhlo(op: scf.While, build: Builder) -> Values:
    def cond(*carries: Value) -> list[Value]:
        return [build(tensor.FromElements(build.inline(op.cond, carries)[0]))]

    return build.emit(mhlo.While(op.inits, build.region(types_of(op.carries), cond), op.body))


@rules.rule(scf.For)
def for_to_mhlo(op: scf.For, build: Builder) -> Values:
    def cond(count: Value, *_: Value) -> list[Value]:
        return [build(mhlo.Compare(count, tensor.size_value(build, op.upper), "LT"))]

    def body(count: Value, *carries: Value) -> Values:
        index = build(arith.ToIndex(build(tensor.Extract(count)), op.index))
        results = build.inline(op.body, (index, *carries))
        return (build(mhlo.ADD(count, tensor.size_value(build, op.step))), *results)

    first = tensor.size_value(build, op.lower)
    types = (first.type, *types_of(op.carries))
    regions = build.region(types, cond), build.region(types, body)
    return build.emit(mhlo.While((first, *op.inits), *regions))[1:]


@rules.rule(arith.CmpI)
def comparison_of_sizes_to_mhlo(op: arith.CmpI, build: Builder) -> Value:
    """The loop vectorizer's test that a loop runs."""
    lhs, rhs = (build(tensor.FromElements(operand)) for operand in op.operands)
    direction = op.predicate.removeprefix("s").upper()
    return build(tensor.Extract(build(mhlo.Compare(lhs, rhs, direction))))
