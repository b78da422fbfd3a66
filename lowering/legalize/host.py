"""Tokens, the host's queues, and its random generators."""

from __future__ import annotations

import dataclasses

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.draws import Draw
from ...ir.rewrite import Rules
from ...ir.sizes import Symbol, product
from ...ir.types import BOOL, Index

rules = Rules()


@rules.rule(mhlo.CreateToken)
def token_is_a_constant(op: mhlo.CreateToken, build: Builder) -> Value:
    return build(mhlo.constant(False, BOOL))


@rules.rule(Draw)
def draw_one_at_a_time(op: Draw, build: Builder) -> Value | None:
    if not op.shape:
        return None
    count = product(op.shape)
    index, empty = Symbol("i", 0, count - 1), build(tensor.Empty((count,), op.element))

    def body(_: Value, filled: Value) -> Values:
        drawn = build(dataclasses.replace(op, shape=()))
        return build.emit(tensor.InsertSlice(drawn, filled, (index,), (1,), (1,), (0,)))

    loop = scf.For(0, count, 1, (empty,), build.region([Index(index), empty.type], body))
    return build(mhlo.Reshape(build(loop), op.shape))


@rules.rule(mhlo.Infeed, mhlo.Outfeed)
def feed_to_custom_call(op: mhlo.Infeed | mhlo.Outfeed, build: Builder) -> Values:
    return (*build.emit(op.as_call()), op.token)
