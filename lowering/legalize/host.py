"""Tokens and the host's queues."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo
from ...ir.rewrite import Rules
from ...ir.types import BOOL

rules = Rules()


@rules.rule(mhlo.CreateToken)
def token_is_a_constant(op: mhlo.CreateToken, build: Builder) -> Value:
    return build(mhlo.constant(False, BOOL))


@rules.rule(mhlo.Infeed, mhlo.Outfeed)
def feed_to_custom_call(op: mhlo.Infeed | mhlo.Outfeed, build: Builder) -> Values:
    return (*build.emit(op.as_call()), op.token)
