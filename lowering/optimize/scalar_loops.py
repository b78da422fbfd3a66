"""Find the array ops in loops on scalars whose iterations are not all independent.

A fold becomes a reduction. A loop with checks or conditions on its index is split, so that most of
its range has none. One that reads an element which it also writes is split around that iteration.
"""

from __future__ import annotations

import functools

from ...ir.builder import Builder
from ...ir.core import Function, Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Symbol, estimate, maximum, minimum, slope, substitute, symbols_in
from ..analysis.dependence import are_apart
from ..analysis.folds import Fold, fold_of
from ..analysis.versions import Versions, access_of
from ..batching.vectorize import independent_iterations_to_array_ops
from ..canonical.dead_carries import remove_dead_carries
from ..canonical.simplify import simplify
from .ranges import REMAINDER, attempt, if_it_runs, new_loop, part_of, run_part
from .steady_range import SteadyRange
from .triangles import interchange_triangles

# Shorter loops do not repay the setting up of vectors, or the longer code.
FEWEST_SPLIT_ITERATIONS = 24

_rules = Rules()


def vectorize_scalar_loops(function: Function) -> Function:
    if not any(map(_is_candidate, function.find(scf.For))):
        return function
    remove_dead_carries(function)
    interchange_triangles(function.body)
    loops = filter(_is_candidate, function.find(scf.For))
    if any(fold_of(x) or _crossing(x) is not None or SteadyRange.of(x) for x in loops):
        return (simplify + _rules)(function)
    return function


def _is_candidate(loop: scf.For) -> bool:
    if loop.step != 1 or not loop.inits or loop.reason is REMAINDER or loop.defined_symbols[1:]:
        return False
    is_long = estimate(loop.upper - loop.lower) >= FEWEST_SPLIT_ITERATIONS
    return is_long and all(
        isinstance(op, scf.If | tensor.InsertSlice)
        or not (op.regions or any(result.shape for result in op.results))
        for op in loop.body.walk()
    )


@_rules.rule(scf.For)
def _scalar_loop_to_array_ops(loop: scf.For, build: Builder) -> Values | None:
    if not _is_candidate(loop):
        return None
    if results := _as_array_ops(loop, build):
        return results
    steady = SteadyRange.of(loop)
    return steady and if_it_runs(build, loop, lambda: _around_steady_range(steady, build))


def _as_array_ops(loop: scf.For, build: Builder) -> Values | None:
    if fold := fold_of(loop):
        return if_it_runs(build, loop, lambda: _reduced(loop, fold, build))
    whole = independent_iterations_to_array_ops(loop, build)
    return whole or attempt(build, lambda: _around_crossing(loop, build))


def _around_steady_range(steady: SteadyRange, build: Builder) -> Values | None:
    loop, (start, stop) = steady.loop, steady.bounds(build)
    carries = run_part(build, loop, (loop.lower, start), loop.inits)
    results = _as_array_ops(steady.simpler_loop(build, (start, stop), carries), build)
    return results and run_part(build, loop, (stop, loop.upper), results)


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
            results = independent_iterations_to_array_ops(part, build)
        carries = results or run_part(build, loop, bounds, carries)
        is_faster |= bool(results)
    return carries if is_faster else None


def _reduced(loop: scf.For, fold: Fold, build: Builder) -> Values | None:
    """The terms are independent, so they are an array, which fuses into its reduction."""
    count = maximum(loop.upper - loop.lower, 1)

    def store_terms(index: Symbol, arrays: Values) -> list[Value]:
        identities = [total.identity(build) for total in fold.totals]
        terms = build.inline(fold.step, identities, {loop.index: index})
        box = (index - loop.lower,), (1,), (1,), (0,)
        return [build(tensor.InsertSlice(*pair, *box)) for pair in zip(terms, arrays, strict=True)]

    empty = tuple(build(tensor.Empty((count,), each.type.element)) for each in fold.totals)
    bounds, limits = (loop.lower, loop.lower + count), (loop.lower, loop.upper)
    terms = independent_iterations_to_array_ops(
        new_loop(build, bounds, empty, store_terms, limits), build
    )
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
