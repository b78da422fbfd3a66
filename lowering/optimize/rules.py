"""The sweep that legalizes, in which rules that save work see each op as it is made."""

from __future__ import annotations

import functools

from ...ir.builder import Builder
from ...ir.dialects import scf
from ...ir.rewrite import Replacement, Rules
from ..canonical import control
from ..canonical.simplify import simplify
from ..legalize import legalize
from . import accumulations, early_exits, magnitudes, products, selections
from .outline import inlining

_on_loops = Rules()


@_on_loops.rule(scf.For)
def loop_to_array_ops(op: scf.For, build: Builder) -> Replacement:
    found = (rule(op, build) for rule in _rules_for_loops().matching(scf.For))
    return next((each for each in found if each is not None), None)


@functools.cache
def _rules_for_loops() -> Rules:
    """Only a function with a loop pays for importing these."""
    from ..batching import vectorize
    from . import product_loops

    return vectorize.rules + product_loops.rules


legalize_and_optimize = (
    simplify
    + control.rules
    + accumulations.rules
    + magnitudes.rules
    + legalize
    + selections.rules
    + early_exits.rules
    + products.rules
    + _on_loops
    + inlining
)
