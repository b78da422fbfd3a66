"""Find the array ops in loops on scalars whose iterations are not all independent.

A fold becomes a reduction. A loop with checks or conditions on its index is split, so that most of
its range has none. One that reads an element which it also writes is split around that iteration.
One that only reads ahead of its writes goes strip by strip.
"""

from __future__ import annotations

import functools
import itertools

from ...ir.builder import Builder, Copier
from ...ir.core import Function, Op, Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import (
    Size,
    Symbol,
    estimate,
    maximum,
    minimum,
    slope,
    substitute,
    symbols_in,
)
from ..analysis.dependence import are_apart, are_independent, never_meet_later
from ..analysis.folds import Fold, fold_of
from ..analysis.versions import Versions, access_of
from ..canonical.dead_carries import remove_dead_carries
from ..canonical.simplify import simplify
from .ranges import (
    REMAINDER,
    attempt,
    if_it_runs,
    limits_of,
    new_loop,
    part_of,
    run_part,
    strip_mine,
    vectorized,
)
from .steady_range import SteadyRange, is_segment, shorteners
from .triangles import interchange_triangles

# Shorter loops do not repay the setting up of vectors, or the longer code.
FEWEST_SPLIT_ITERATIONS = 24
# In ops. A longer body would be there three times.
LONGEST_SPLIT_BODY = 256
STRIP_LENGTH = 1024

_rules = Rules()


def vectorize_scalar_loops(function: Function) -> Function:
    if not any(map(_is_candidate, function.find(scf.For))):
        return function
    remove_dead_carries(function)
    interchange_triangles(function.body)
    loops = filter(_is_candidate, function.find(scf.For))
    return (simplify + _rules)(function) if any(map(_may_gain, loops)) else function


def _may_gain(loop: scf.For) -> bool:
    has_crossing = _crossing(loop) is not None
    return bool(has_crossing or _reads_ahead(loop) or fold_of(loop) or SteadyRange.of(loop))


def _is_candidate(loop: scf.For) -> bool:
    if loop.step != 1 or not loop.inits or loop.reason is REMAINDER or loop.defined_symbols[1:]:
        return False
    # Segments are often short, and then storing them under a mask is slower.
    if is_segment(loop) and all(carry.shape for carry in loop.carries):
        return False
    trips = estimate(substitute(loop.upper - loop.lower, shorteners(loop)))
    ops = list(loop.body.walk())
    is_suited = trips >= FEWEST_SPLIT_ITERATIONS and len(ops) <= LONGEST_SPLIT_BODY
    return is_suited and all(
        isinstance(op, scf.If | tensor.InsertSlice)
        or not (op.regions or any(result.shape for result in op.results))
        for op in ops
    )


@_rules.rule(scf.For)
def _scalar_loop_to_array_ops(loop: scf.For, build: Builder) -> Values | None:
    if not _is_candidate(loop):
        return None
    if results := _as_array_ops(loop, build):
        return results
    if not (steady := SteadyRange.of(loop)):
        return None
    return if_it_runs(build, loop, lambda: _around_steady_range(steady, build))


def _as_array_ops(loop: scf.For, build: Builder) -> Values | None:
    if fold := fold_of(loop):
        return if_it_runs(build, loop, lambda: _reduced(loop, fold, build))
    if _reads_ahead(loop):
        return attempt(build, lambda: _in_strips(loop, build))
    whole = vectorized(build, loop)
    return whole or attempt(build, lambda: _around_crossing(loop, build))


def _around_steady_range(steady: SteadyRange, build: Builder) -> Values | None:
    loop, (start, stop) = steady.loop, steady.bounds(build)
    carries = run_part(build, loop, (loop.lower, start), loop.inits)
    results = _as_array_ops(steady.simpler_loop(build, (start, stop), carries), build)
    return results and run_part(build, loop, (stop, loop.upper), results)


def _reads_ahead(loop: scf.For) -> bool:
    """Whether iterations depend on each other, but only by reading what a later one overwrites."""
    versions = Versions(loop)
    if any(op.defined_symbols for op in loop.body.walk()) or not all(x.shape for x in loop.inits):
        return False
    found = False
    for carry, slices in versions.slices.items():
        accesses = list(map(access_of, slices))
        pairs = [(a, b) for a in accesses if a.writes for b in accesses]
        in_order = itertools.combinations(accesses, 2)
        if not (
            versions.is_tracked(carry)
            and never_meet_later(pairs, loop.index)
            and all(are_apart(a, b) for a, b in in_order if a.writes and not b.writes)
        ):
            return False
        found = found or not are_independent(accesses, loop.index)
    return found


def _in_strips(loop: scf.For, build: Builder) -> Values | None:
    """A strip reads the arrays as they were before it. Its results wait in a small temporary."""
    versions, worked = Versions(loop), []

    def strip(start: Size, length: Size, arrays: Values) -> Values:
        old = dict(zip(loop.carries, arrays, strict=True))

        def body(index: Symbol, carries: Values) -> Values:
            copier = _ReadingOld(build, {loop.index: index})
            copier.old = {x: old[carry] for x, carry in versions.carry_of.items()}
            return copier.inline(loop.body, (loop.body.arguments[0], *carries))

        part = new_loop(build, (start, start + length), arrays, body, limits_of(loop))
        worked.append(results := vectorized(build, part))
        return results or arrays

    results = strip_mine(build, loop, STRIP_LENGTH, strip)
    return results if all(worked) else None


class _ReadingOld(Copier):
    old: dict[Value, Value]

    def copy(self, op: Op) -> Values:
        if isinstance(op, tensor.ExtractSlice) and op.operand in self.old:
            return self.build.emit(op.rebuilt(self.old.__getitem__, self.sizes, self.region))
        return super().copy(op)


def _crossing(loop: scf.For) -> Size | None:
    """The iteration that may write an element which every iteration reads."""
    versions = Versions(loop)
    for carry in versions.slices:
        for read in versions.reads(carry):
            for write in () if loop.index in symbols_in(*read.offsets) else versions.writes(carry):
                for fixed, moving in zip(read.offsets, write.offsets, strict=True):
                    step = slope(moving, loop.index)
                    if step in (1, -1) and not are_apart(access_of(read), access_of(write)):
                        return (fixed - substitute(moving, {loop.index: 0})) * step
    return None


def _around_crossing(loop: scf.For, build: Builder) -> Values | None:
    inner = {symbol for op in loop.body.walk() for symbol in op.defined_symbols}
    if inner or (crossing := _crossing(loop)) is None:
        return None
    before, after = minimum(crossing, loop.upper), maximum(crossing + 1, loop.lower)
    middle = maximum(crossing, loop.lower), minimum(crossing + 1, loop.upper)
    carries, is_faster = loop.inits, False
    for bounds in ((loop.lower, before), middle, (after, loop.upper)):
        results = None
        if bounds is not middle:
            part = part_of(build, loop, bounds, carries)
            results = vectorized(build, part)
        carries = results or run_part(build, loop, bounds, carries)
        is_faster |= bool(results)
    return carries if is_faster else None


def _reduced(loop: scf.For, fold: Fold, build: Builder) -> Values | None:
    """The terms are independent, so they are an array, which fuses into its reduction."""
    loads = (op for op in fold.step.walk() if isinstance(op, tensor.ExtractSlice))
    is_gathered = any(loop.index in symbols_in(*op.offsets[:-1]) for op in loads)
    # A scalar maximum of floats is one instruction, and a gather takes more for each lane.
    if is_gathered and any(total.type.element.kind == "f" for total in fold.totals):
        return None
    count = maximum(loop.upper - loop.lower, 1)

    def store_terms(index: Symbol, arrays: Values) -> list[Value]:
        identities = [total.identity(build) for total in fold.totals]
        terms = build.inline(fold.step, identities, {loop.index: index})
        box = (index - loop.lower,), (1,), (1,), (0,)
        return [build(tensor.InsertSlice(*pair, *box)) for pair in zip(terms, arrays, strict=True)]

    empty = tuple(build(tensor.Empty((count,), each.type.element)) for each in fold.totals)
    storing = new_loop(build, (loop.lower, loop.lower + count), empty, store_terms, limits_of(loop))
    terms = vectorized(build, storing)
    if not terms:
        return None
    folded = []
    for total, array in zip(fold.totals, terms, strict=True):
        body = build.region([total.type] * 2, lambda a, b, f=total.primitive: [build(f(a, b))])
        folded.append(build(mhlo.Reduce((array,), (total.identity(build),), (0,), body)))
    return _finished(loop, fold, folded, build)


def _finished(loop: scf.For, fold: Fold, folded: list[Value], build: Builder) -> Values:
    """Of two zeros the loop keeps the first, which a reduction cannot tell. So the loop is run."""
    rows = list(zip(fold.totals, folded, loop.inits, strict=True))

    def joined() -> Values:
        return tuple(
            total.written(build, total.joined(build, total.read(build, init), term), init)
            for total, term, init in rows
        )

    doubts = []
    for total, term, init in rows:
        if term.element.kind == "f":
            before, zero = total.read(build, init), build(mhlo.constant(0, term.element))
            is_new = build(mhlo.Compare(before, zero, "NE"))
            is_zero = build(mhlo.Compare(total.joined(build, before, term), zero, "EQ"))
            doubts.append(build(mhlo.AND(is_new, is_zero)))
    if not doubts:
        return joined()
    in_doubt = build(tensor.Extract(functools.reduce(lambda a, b: build(mhlo.OR(a, b)), doubts)))
    again = build.region((), lambda: run_part(build, loop, (loop.lower, loop.upper), loop.inits))
    return build.emit(scf.If(in_doubt, (again, build.region((), joined)), types_of(loop.inits)))
