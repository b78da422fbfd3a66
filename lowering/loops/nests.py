"""Running a planned loop nest, split into tasks for the thread pool where it is long enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir.core import Value
from ...ir.records import record
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    ceildiv,
    estimate,
    floordiv,
    interval,
    maximum,
    minimum,
    product,
    symbols_in,
)
from ..indexing import Read
from .access import Array
from .kernel import Kernel, LoopBody, Piece, Tile
from .planning import Loop, Nest, Work, access, plan_nest, work_for
from .scalars import Scalar, real_number

# Work, in vector instructions for each lane, that repays waking a thread.
TASK_WORK = 100_000
# Within a loop the threads are awake already, and this many times less repays them.
READINESS_IN_A_LOOP = 2
MOST_TASKS = 256
# With fewer tiles than this, each tile's reductions are shared out instead.
FEWEST_SHARED_TILES = 8
# Fewer iterations than this would not keep a few threads evenly busy.
SHORTEST_SPLIT_LOOP = 4

Body = Callable[[Sizes, list[Scalar]], Sequence[Scalar]]
Outputs = Sequence[tuple[Array, Value]]
# Where some of a nest's loops start and stop, by depth.
Bounds = dict[int, tuple[Size, Size]]


@record
class Split:
    """One loop of a nest, cut into tasks. The cuts depend on sizes alone, never on threads."""

    depth: int
    extent: Size
    count: Size
    length: Size

    def bounds(self, task: Size) -> tuple[Size, Size]:
        return chunk(task * self.length, self.length, self.extent, self.extent)


def chunk(start: Size, length: Size, total: Size, stop: Size) -> tuple[Size, Size]:
    """The bounds of one piece of a range that has `total` elements and ends at `stop`."""
    if (
        isinstance(total, int)
        and isinstance(length, int)
        and (total <= length or not total % length)
    ):
        return start, start + min(total, length)
    return start, minimum(start + length, stop)


def task_pairs(kernel: Kernel, work: Size, launches: Size = 1) -> Size:
    """How many pairs of tasks some work repays. Pairs share out evenly over two threads."""
    loops = kernel.setting.loops
    least = 2 * TASK_WORK // (READINESS_IN_A_LOOP if loops else 1)
    # Asking at run time would double the cost of a short row's work in a nest of loops.
    is_of_a_row = len(loops) > 1 or not symbols_in(work).isdisjoint(loops)
    if kernel.is_in_task or (8 * estimate(work) if is_of_a_row else interval(work)[1]) < least:
        return 0
    name = kernel.named
    pairs = name(floordiv(name(work), least * name(maximum(launches, 1), 1)))
    return minimum(pairs, MOST_TASKS // 2)


def split(kernel: Kernel, nest: Nest, within: int = 0, most: int = MOST_TASKS) -> Split | None:
    """How to cut a nest into tasks, unless it is too short or `within` more loops than said."""
    if len(kernel.levels) > 1 + within or not nest.loops:
        return None
    steps = [ceildiv(loop.extent, loop.granule) for loop in nest.loops]
    depths = range(len(steps))
    depth = max(depths, key=lambda depth: min(estimate(steps[depth]), SHORTEST_SPLIT_LOOP))
    if any(loop.lanes for loop in nest.loops[:depth]):
        return None
    loop, launches = nest.loops[depth], product(loop.extent for loop in nest.loops[:depth])
    if steps[depth] in (0, 1) or (loop.tile and estimate(steps[depth]) < FEWEST_SHARED_TILES):
        return None
    name = kernel.named
    wanted = name(maximum(minimum(2 * task_pairs(kernel, nest.work, launches), most), 1), 1)
    if wanted == 1:
        return None
    iterations = name(steps[depth])
    length = name(maximum(ceildiv(iterations, wanted), 1), 1)
    count = name(ceildiv(iterations, length))
    return Split(depth, loop.extent, count, length * loop.granule)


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
    start, stop = (bounds or {}).get(depth, (0, loop.extent))

    def inner(counter: Size, carries: list[Scalar]) -> list[Scalar]:
        return run_loops(kernel, nest, carries, body, bounds, (*outer, counter), until)

    def tile(first: Symbol, carries: list[Scalar]) -> list[Scalar]:
        _, last = chunk(first, loop.granule, stop - start, stop)
        width = min(loop.granule, loop.extent) if isinstance(loop.extent, int) else loop.granule
        typical = min(width, estimate(loop.extent))
        return kernel.over_tile(Tile(first, last, width, typical), loop.lanes or 1, carries, inner)

    if loop.band and until is None:
        return _in_bands(
            kernel, nest, carries, body, {depth: (start, stop), **(bounds or {})}, outer
        )
    if loop.tile:
        return kernel.loop(start, stop, carries, tile, loop.tile)
    if loop.lanes:
        if loop.cuts:
            return _in_pieces(kernel, loop, (start, stop), carries, inner)
        if loop.is_masked_first:
            return kernel.masked_then_whole(start, stop, loop.lanes, carries, inner)
        emit = kernel.masked if loop.is_always_masked else kernel.vectorized
        return emit(start, stop, loop.lanes, carries, inner)
    if loop.is_unrolled and isinstance(start, int) and isinstance(stop, int):
        for counter in range(start, stop):
            carries = inner(counter, list(carries))
        return list(carries)
    return kernel.loop(start, stop, carries, inner)


def _in_bands(
    kernel: Kernel, nest: Nest, carries: Sequence[Scalar], body: Body, bounds: Bounds, outer: Sizes
) -> list[Scalar]:
    """Run the last two loops a band of rows at a time, and within a band go down each vector."""
    depth = len(outer)
    (start, stop), height = bounds[depth], nest.loops[depth].granule

    def band(top: Symbol, carries: list[Scalar]) -> list[Scalar]:
        rows = chunk(top, height, stop - start, stop)

        def down(counters: Sizes, carries: list[Scalar]) -> list[Scalar]:
            column = counters[-1]
            return kernel.loop(*rows, carries, lambda row, old: body((*outer, row, column), old))

        return run_loops(kernel, nest, carries, down, bounds, (*outer, top))

    return kernel.loop(start, stop, carries, band, height)


def _in_pieces(
    kernel: Kernel, loop: Loop, bounds: tuple[Size, Size], carries: Sequence[Scalar], body: LoopBody
) -> list[Scalar]:
    """Run a vector loop from each of its cuts to the next, with one copy of its code."""
    start, stop = map(kernel.number, bounds)
    cuts = list(map(kernel.number, loop.cuts))

    def piece(_: Size, state: list[Scalar]) -> list[Scalar]:
        first, last = real_number(state[0]), stop
        for cut in cuts:
            last = (cut > first).select(cut.minimum(last), last)
        low, high = (kernel.as_index(each, loop.extent + 1, ()) for each in (first, last))

        def marked(counter: Symbol, carries: list[Scalar]) -> Sequence[Scalar]:
            kernel.levels[-1].piece = Piece(low, loop.cuts)
            return body(counter, carries)

        return [last, *kernel.vectorized(low, high, loop.lanes or 1, state[1:], marked)]

    return kernel.loop(0, len(cuts) + 1, [start, *carries], piece)[1:]


def for_each(kernel: Kernel, nest: Nest, body: Callable[[Sizes], object]) -> None:
    """Run the body at each index: on several threads if the nest has enough work."""

    def at(counters: Sizes, _: list[Scalar]) -> list[Scalar]:
        body(nest.index(counters))
        return []

    tasks = split(kernel, nest)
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


def plan_fill(
    kernel: Kernel,
    outputs: Outputs,
    shape: Sizes,
    source: Callable[[Sizes], Sizes] = tuple,
    totals: int = 0,
) -> Nest:
    def probe(index: Sizes) -> list[Work]:
        stores = [access(array, index) for array, _ in outputs]
        wanted = (Read(value, source(index)) for _, value in outputs)
        return stores + work_for(wanted, kernel.arrays)

    return plan_nest(shape, probe, kernel.vector_bits, totals)


def fill(
    kernel: Kernel, outputs: Outputs, shape: Sizes, source: Callable[[Sizes], Sizes] = tuple
) -> None:
    """At each index of a shape, store in each array its value's element at `source(index)`."""

    def store(index: Sizes) -> None:
        elements = [kernel.element(value, source(index)) for _, value in outputs]
        for (array, _), element in zip(outputs, elements, strict=True):
            kernel.store(element, array, index)

    for_each(kernel, plan_fill(kernel, outputs, shape, source), store)
