"""Emitting a backward loop, without the work that need not be in it."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Values
from ...ir.dialects import scf
from ...ir.layouts import permute
from .outer_products import emit_with_deferred_sums
from .regions import alias, block_of
from .stencils import with_lasting_borders


def emit_backward_loop(build: Builder, loop: scf.For) -> Values:
    """The cotangent of a running sum never changes. As a carry it would keep the loop serial."""
    inits, carries, passed = loop.inits, loop.carries, loop.body.results
    kept = [k for k, x in enumerate(carries) if passed[k] is not x or inits[k].type != x.type]
    for k, carry in enumerate(carries):
        if k not in kept:
            alias(build, carry, inits[k])
    taken = (loop.body.arguments[0], *permute(carries, kept))
    body = block_of(taken, loop.body.ops, permute(passed, kept))
    smaller = scf.For(loop.lower, loop.upper, loop.step, permute(inits, kept), body)
    emitted = emit_with_deferred_sums(build, with_lasting_borders(build, smaller))
    results = dict(zip(kept, emitted, strict=False))
    return tuple(results.get(k, init) for k, init in enumerate(inits))
