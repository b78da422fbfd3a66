"""Running a planned loop nest, split into tasks for the thread pool where it is long enough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir.core import Value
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
)
from ..indexing import Read
from .access import Array
from .kernel import Kernel, Tile
from .planning import Nest, Work, access, plan_nest, work_for
from .scalars import Scalar

# Work, in vector instructions for each lane, that repays waking a thread.
TASK_WORK = 100_000
MOST_TASKS = 256
# Fewer iterations than this would not keep a few threads evenly busy.
SHORTEST_SPLIT_LOOP = 4

Body = Callable[[Sizes, list[Scalar]], Sequence[Scalar]]
# Where some of a nest's loops start and stop, by depth.
Bounds = dict[int, tuple[Size, Size]]


@dataclass(frozen=True)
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


def split(kernel: Kernel, nest: Nest) -> Split | None:
    """How to cut a nest into tasks, or None if it is too short or already within one."""
    if len(kernel.levels) > 1 or not nest.loops:
        return None
    steps = [ceildiv(loop.extent, loop.granule) for loop in nest.loops]
    depths = range(len(steps))
    depth = max(depths, key=lambda depth: min(estimate(steps[depth]), SHORTEST_SPLIT_LOOP))
    if any(loop.lanes for loop in nest.loops[:depth]):
        return None
    loop, launches = nest.loops[depth], product(loop.extent for loop in nest.loops[:depth])
    if steps[depth] in (0, 1) or interval(nest.work)[1] < 2 * TASK_WORK:
        return None
    name = kernel.named
    # An even number of tasks shares out evenly over two threads, and more hardly need it.
    pairs = name(floordiv(name(nest.work), 2 * TASK_WORK * name(maximum(launches, 1), 1)))
    wanted, iterations = name(minimum(maximum(2 * pairs, 1), MOST_TASKS), 1), name(steps[depth])
    if wanted == 1:
        return None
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
        return kernel.over_tile(Tile(first, last, loop.granule), loop.lanes or 1, carries, inner)

    if loop.tile:
        return kernel.loop(start, stop, carries, tile, loop.tile)
    if loop.lanes:
        emit = kernel.masked if loop.is_always_masked else kernel.vectorized
        return emit(start, stop, loop.lanes, carries, inner)
    if loop.is_unrolled and isinstance(start, int) and isinstance(stop, int):
        for counter in range(start, stop):
            carries = inner(counter, list(carries))
        return list(carries)
    return kernel.loop(start, stop, carries, inner)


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


def fill(kernel: Kernel, outputs: Sequence[tuple[Array, Value]], leading: Sizes = ()) -> None:
    """Store values of one shape into arrays: whole, or the part that has the `leading` indices."""

    def probe(index: Sizes) -> list[Work]:
        stores = [access(array, index) for array, _ in outputs]
        wanted = (Read(value, leading + index) for _, value in outputs)
        return stores + work_for(wanted, kernel.arrays)

    def store(index: Sizes) -> None:
        elements = [kernel.element(value, leading + index) for _, value in outputs]
        for (array, _), element in zip(outputs, elements, strict=True):
            kernel.store(element, array, index)

    shape = outputs[0][1].shape[len(leading) :]
    for_each(kernel, plan_nest(shape, probe, kernel.vector_bits), store)
