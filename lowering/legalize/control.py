"""MHLO's control flow as `scf`."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.rewrite import Rules

rules = Rules()


@rules.rule(mhlo.While)
def while_to_scf(op: mhlo.While, build: Builder) -> Values:
    def cond(*carries: Value) -> Values:
        (proceed,) = build.inline(op.cond, carries)
        return (build(tensor.Extract(proceed)), *carries)

    return build.emit(scf.While(op.inits, build.region(types_of(op.results), cond), op.body))


@rules.rule(mhlo.If)
def if_to_scf(op: mhlo.If, build: Builder) -> Values:
    return build.emit(scf.If(build(tensor.Extract(op.selector)), op.branches, op.types))
