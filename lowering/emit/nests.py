"""Running a planned loop nest, split into tasks for the thread pool where it is long enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...ir.core import Value
from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    floordiv,
)
from ..schedule.nest import Nest
from ..schedule.planning import filling, plan_nest
from ..schedule.tasks import MOST_TASKS, Split, chunk, parallelize, split
from .access import Array
from .kernel import Kernel, LoopBody, Piece, Tile
from .scalars import Scalar, real_number

Body = Callable[[Sizes, list[Scalar]], Sequence[Scalar]]
Outputs = Sequence[tuple[Array, Value]]
# Where some of a nest's loops start and stop, by depth.
Bounds = dict[int, tuple[Size, Size]]


def tasks_for(kernel: Kernel, nest: Nest, within: int = 0, most: int = MOST_TASKS) -> Split | None:
    """A parallel loop runs in order if it lies within more of the kernel's loops than expected."""
    is_outermost = len(kernel.levels) <= 1 + within
    return split(nest, kernel.around, kernel.named, most) if is_outermost else None


def run_loops(
    kernel: Kernel,
    nest: Nest,
    carries: Sequence[Scalar],
    body: Body,
    bounds: Bounds | None = None,
    outer: Sizes = (),
    until: int | None = None,
) -> list[Scalar]:
    """Emit the loops from the one after `outer`, up to `until`. `body` takes all their counters."""
    depth = len(outer)
    if depth == (len(nest.loops) if until is None else until):
        return list(body(outer, list(carries)))
    loop = nest.loops[depth]
    extent = nest.extent(loop)
    start, stop = (bounds or {}).get(depth, (0, extent))

    def inner(counter: Size, carries: list[Scalar]) -> list[Scalar]:
        return run_loops(kernel, nest, carries, body, bounds, (*outer, counter), until)

    def tile(first: Symbol, carries: list[Scalar]) -> list[Scalar]:
        _, last = chunk(first, loop.granule, stop - start, stop)
        width = min(loop.granule, extent) if isinstance(extent, int) else loop.granule
        typical = min(width, estimate(extent))
        return kernel.over_tile(Tile(first, last, width, typical), loop.lanes or 1, carries, inner)

    if (loop.band or loop.jam) and until is None and depth + 2 == len(nest.loops):
        in_groups = _in_bands if loop.band else _jammed
        return in_groups(
            kernel, nest, carries, body, {depth: (start, stop), **(bounds or {})}, outer
        )
    if loop.tile:
        return kernel.loop(start, stop, carries, tile, loop.tile)
    if loop.lanes:
        if nest.cuts:
            return _in_pieces(kernel, nest, loop, (start, stop), carries, inner)
        emit = kernel.masked if loop.is_masked else kernel.vectorized
        return emit(start, stop, loop.lanes, carries, inner)
    if loop.is_unrolled and isinstance(start, int) and isinstance(stop, int):
        for counter in range(start, stop):
            carries = inner(counter, list(carries))
        return list(carries)
    return kernel.loop(start, stop, carries, inner)


def _in_bands(
    kernel: Kernel, nest: Nest, carries: Sequence[Scalar], body: Body, bounds: Bounds, outer: Sizes
) -> list[Scalar]:
    """Run the last two loops a band of rows at a time: block by block, or down each vector."""
    depth = len(outer)
    (start, stop), height = bounds[depth], nest.loops[depth].granule
    columns = nest.loops[depth + 1]
    first, last = bounds.get(depth + 1, (0, nest.extent(columns)))

    def band(top: Symbol, carries: list[Scalar]) -> list[Scalar]:
        rows = chunk(top, height, stop - start, stop)

        def down(counters: Sizes, carries: list[Scalar]) -> list[Scalar]:
            column = counters[-1]
            return kernel.loop(*rows, carries, lambda row, old: body((*outer, row, column), old))

        def block(left: Symbol, carries: list[Scalar]) -> list[Scalar]:
            within = {**bounds, depth + 1: chunk(left, columns.band or 1, last - first, last)}

            def along(row: Symbol, old: list[Scalar]) -> list[Scalar]:
                return run_loops(kernel, nest, old, body, within, (*outer, row))

            return kernel.loop(*rows, carries, along)

        if columns.band:
            return kernel.loop(first, last, carries, block, columns.band)
        return run_loops(kernel, nest, carries, down, bounds, (*outer, top))

    return kernel.loop(start, stop, carries, band, height)


def _jammed(
    kernel: Kernel, nest: Nest, carries: Sequence[Scalar], body: Body, bounds: Bounds, outer: Sizes
) -> list[Scalar]:
    """Run the last loop over several rows at once. What is left over gets one copy of the body."""
    *others, last = nest.loops
    (start, stop), height = bounds[len(outer)], others[-1].jam or 1

    def group(top: Symbol, carries: list[Scalar]) -> list[Scalar]:
        def down(counters: Sizes, carries: list[Scalar]) -> Sequence[Scalar]:
            def at(row: Size, old: list[Scalar]) -> list[Scalar]:
                return list(body((*outer, row, counters[-1]), old))

            if kernel.levels[-1].mask:
                return kernel.loop(top, top + height, carries, at)
            with kernel.reading_ahead(top, height):
                carries = at(top, carries)
            for k in range(1, height):
                carries = at(top + k, carries)
            return carries

        return run_loops(kernel, nest, carries, down, bounds, (*outer, top))

    def single(row: Symbol, carries: list[Scalar]) -> list[Scalar]:
        masked = replace(nest, loops=(*others, last._replace(is_masked=bool(last.lanes))))
        return run_loops(kernel, masked, carries, body, bounds, (*outer, row))

    whole = start + height * floordiv(stop - start, height)
    carries = kernel.loop(start, whole, carries, group, height)
    return carries if whole == stop else kernel.loop(whole, stop, carries, single)


def _in_pieces(
    kernel: Kernel,
    nest: Nest,
    loop: Loop,
    bounds: tuple[Size, Size],
    carries: Sequence[Scalar],
    body: LoopBody,
) -> list[Scalar]:
    """Run a vector loop from each of its cuts to the next, with one copy of its code."""
    start, stop = map(kernel.number, bounds)
    cuts = list(map(kernel.number, nest.cuts))

    def piece(_: Size, state: list[Scalar]) -> list[Scalar]:
        first, last = real_number(state[0]), stop
        for cut in cuts:
            last = (cut > first).select(cut.minimum(last), last)
        low, high = (kernel.as_index(each, nest.extent(loop) + 1, ()) for each in (first, last))

        def marked(counter: Symbol, carries: list[Scalar]) -> Sequence[Scalar]:
            kernel.levels[-1].piece = Piece(low, nest.cuts)
            return body(counter, carries)

        return [last, *kernel.vectorized(low, high, loop.lanes or 1, state[1:], marked)]

    return kernel.loop(0, len(cuts) + 1, [start, *carries], piece)[1:]


def for_each(kernel: Kernel, nest: Nest, body: Callable[[Sizes], object]) -> None:
    """Run a routine's nest: on several threads if it has enough work."""
    run_nest(kernel, parallelize(nest, kernel.around) if len(kernel.levels) == 1 else nest, body)


def run_nest(kernel: Kernel, nest: Nest, body: Callable[[Sizes], object]) -> None:

    def at(counters: Sizes, _: list[Scalar]) -> list[Scalar]:
        body(nest.index(counters))
        return []

    tasks = tasks_for(kernel, nest)
    if tasks is None:
        run_loops(kernel, nest, [], at)
        return

    def launch(outer: Sizes, _: list[Scalar]) -> list[Scalar]:
        kernel.parallel(
            tasks.count,
            lambda task: run_loops(kernel, nest, [], at, {tasks.depth: tasks.bounds(task)}, outer),
        )
        return []

    run_loops(kernel, nest, [], launch, until=tasks.depth)


def fill(
    kernel: Kernel,
    outputs: Outputs,
    shape: Sizes,
    source: Callable[[Sizes], Sizes] = tuple,
    loops: Loops | None = None,
) -> None:
    """At each index of a shape, store in each array its value's element at `source(index)`.

    A routine's loops are not in the schedule, and are planned here.
    """

    def store(index: Sizes) -> None:
        elements = [kernel.element(value, source(index)) for _, value in outputs]
        for (array, _), element in zip(outputs, elements, strict=True):
            kernel.store(element, array, index)

    probe = filling(outputs, kernel.arrays, source)
    if loops is None:
        for_each(kernel, plan_nest(shape, probe, kernel.target), store)
    else:
        run_nest(kernel, Nest.scheduled(shape, loops, probe), store)
