"""Which loop of a nest threads share, and how it is cut. That depends on sizes, not on threads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ...ir.builder import Builder
from ...ir.core import Block, Value
from ...ir.dialects import arith, lmhlo, scf
from ...ir.sizes import (
    Size,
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
from ...ir.support.records import record
from ...ir.target import Target
from ...ir.types import Index
from .nest import Nest

# Work, in vector instructions for each lane, that repays waking a thread.
TASK_WORK = 100_000
# Within a loop the threads are awake already, and this many times less repays them.
READINESS_IN_A_LOOP = 2
MOST_TASKS = 256
# With fewer tiles than this, each tile's reductions are shared out instead.
FEWEST_SHARED_TILES = 8
# Fewer iterations than this would not keep a few threads evenly busy.
SHORTEST_SPLIT_LOOP = 4

# Gives a short name to a size that is at least the given number.
Namer: TypeAlias = Callable[[Size, int], Size]


@record
class Surroundings:
    """`loops` has the indices of the user's loops around a kernel, with None for a `while`."""

    target: Target
    loops: tuple[Symbol | None, ...] = ()
    is_in_task: bool = False


@record
class Split:
    """The loop at some depth of a nest, cut into `count` tasks."""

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


def named(build: Builder, size: Size, lower: int = 0, hint: Size | None = None) -> Size:
    """A symbol for a long expression, which keeps later proofs and code short."""
    if isinstance(size, int | Symbol):
        return size
    symbol = Symbol("n", lower, hint=estimate(size if hint is None else hint))
    build(arith.ToIndex(build(arith.FromIndex(size)), symbol))
    return symbol


def task_pairs(work: Size, around: Surroundings, name: Namer, launches: Size = 1) -> Size:
    """How many pairs of tasks some work repays. Pairs share out evenly over two threads."""
    least = 2 * TASK_WORK // (READINESS_IN_A_LOOP if around.loops else 1)
    # Asking at run time would double the cost of a short row's work in a nest of loops.
    is_of_a_row = len(around.loops) > 1 or not symbols_in(work).isdisjoint(around.loops)
    if around.is_in_task or (8 * estimate(work) if is_of_a_row else interval(work)[1]) < least:
        return 0
    pairs = name(floordiv(name(work, 0), least * name(maximum(launches, 1), 1)), 0)
    return minimum(pairs, MOST_TASKS // 2)


def parallelize(nest: Nest, around: Surroundings) -> Nest:
    """Mark the outermost loop that is long enough, if the work may repay threads."""
    if not nest.loops or task_pairs(nest.work, around, _unnamed) == 0:
        return nest
    steps = [ceildiv(nest.extent(loop), loop.granule) for loop in nest.loops]
    depth = max(range(len(steps)), key=lambda k: min(estimate(steps[k]), SHORTEST_SPLIT_LOOP))
    outer, loop, inner = nest.loops[:depth], nest.loops[depth], nest.loops[depth + 1 :]
    if (
        any(each.lanes for each in outer)
        or steps[depth] in (0, 1)
        or (loop.tile and estimate(steps[depth]) < FEWEST_SHARED_TILES)
        or task_pairs(nest.work, around, _unnamed, product(map(nest.extent, outer))) == 0
    ):
        return nest
    return replace(nest, loops=(*outer, loop._replace(is_parallel=True), *inner))


def _unnamed(size: Size, _: int) -> Size:
    return size


def split(nest: Nest, around: Surroundings, name: Namer, most: int = MOST_TASKS) -> Split | None:
    """The tasks of the nest's parallel loop, if there can be more than one."""
    depth = next((k for k, loop in enumerate(nest.loops) if loop.is_parallel), None)
    if depth is None:
        return None
    loop, launches = nest.loops[depth], product(map(nest.extent, nest.loops[:depth]))
    pairs = task_pairs(nest.work, around, name, launches)
    wanted = name(maximum(minimum(2 * pairs, most), 1), 1)
    if wanted == 1:
        return None
    iterations = name(ceildiv(nest.extent(loop), loop.granule), 0)
    length = name(maximum(ceildiv(iterations, wanted), 1), 1)
    count = name(ceildiv(iterations, length), 0)
    return Split(depth, nest.extent(loop), count, length * loop.granule)


def loop(build: Builder, bounds: tuple[Size, Size], body: Callable[[Symbol], object]) -> None:
    middle = (estimate(bounds[0]) + estimate(bounds[1])) // 2
    index = Symbol("i", bounds[0], bounds[1] - 1, middle).renewed({})

    def block(_: Value) -> tuple[()]:
        body(index)
        return ()

    build.emit(scf.For(*bounds, 1, (), build.region([Index(index)], block)))


def parallel_loop(
    build: Builder, count: Size, work: Size, around: Surroundings, body: Callable[[Size], None]
) -> scf.Parallel:
    """Build a loop over independent pieces of some work. It has no polls."""

    location = build.location

    def over(length: Size, each: Callable[[Size], None]) -> scf.Parallel:
        index = Symbol("task", 0, length - 1, 0)
        with build.inside(Block([Index(index)])) as block:
            each(index)
        build.location = location
        build.emit(op := scf.Parallel(length, block))
        return op

    nest = parallelize(Nest.over((count,), work), around)
    tasks = split(nest, around, partial(named, build))

    def task(number: Size) -> None:
        start, stop = tasks.bounds(number) if tasks else (0, count)
        with build.inside(Block()) as pieces:
            over(stop - start, lambda i: body(start + i))
        build.emit(lmhlo.Uninterrupted(pieces))

    return over(tasks.count if tasks else 1, task)
