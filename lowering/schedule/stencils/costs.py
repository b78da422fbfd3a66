"""Whether tiles pay, and how large they are. No choice here changes a result."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from ....ir.builder import Builder
from ....ir.core import Op, Value
from ....ir.dialects import arith, lmhlo, memref, scf
from ....ir.sizes import (
    Size,
    Symbol,
    estimate,
    floordiv,
    interval,
    magnitude,
    maximum,
    minimum,
    product,
    total,
)
from ....ir.target import Target
from ...analysis.buffers import buffer_under, touched_by
from ...analysis.costs import cost
from ..tasks import MOST_TASKS, TASK_WORK, Surroundings, named
from .body import Statement
from .rows import Alignment, Rows, shape_of
from .skew import Skews
from .tiles import Tiling
from .updates import MOST_EXCHANGED_FIELDS

MOST_STATEMENTS = 64
# A block of steps cannot be interrupted. It takes about a tenth of a second, or else two steps.
MOST_BLOCK_WORK = 2**32
MOST_BLOCK_STEPS = 256
# With few threads, some are idle in the valleys, so those are at most this part of the rows.
ROWS_FOR_EACH_IN_A_VALLEY = 8
# Stencils that reach so far that the rows hold fewer slabs keep their own parallel loops.
FEWEST_SLABS = 4
MOST_SLABS_FOR_A_THREAD = 4
# A tile is fitted to the first cache if that holds this many rows, and otherwise to the second.
FEWEST_NEAR_ROWS = 64
TALLEST_TILE = 2**13
# Bounds and branches cost about as much as this much work in each statement of a tile.
LEAST_TILED_WORK = 30_000


def work_of_step(statements: Iterable[Statement]) -> Size:
    """In the units of `Nest.work`."""
    kernels = (op for op in statements if isinstance(op, lmhlo.Fusion))
    return 1 + total(
        max((product(view.shape) for view, _ in touched_by(op)), key=estimate, default=1)
        * (len(op.operands) + sum(map(cost, op.body.ops)))
        for op in kernels
    )


def footprint(statements: Iterable[Statement]) -> Size:
    """The bytes that a step touches, taking the largest view of each buffer."""
    largest: dict[Value, Size] = {}
    for view, _ in (each for op in statements if shape_of(op) for each in touched_by(op)):
        axes = zip(view.shape, view.memref.strides, strict=True)
        size = product(n for n, stride in axes if stride != 0) * view.element.dtype.itemsize
        buffer = buffer_under(view)
        largest[buffer] = max(size, largest.get(buffer, 0), key=estimate)
    return total(largest.values())


def bytes_under(view: Value) -> int:
    return estimate(product(buffer_under(view).shape)) * view.element.dtype.itemsize


def keeps_the_peak(loop: scf.For, setup: Iterable[Op]) -> bool:
    """Whether fixed buffers take no more than a step's temporaries, with those that NumPy adds."""
    held = peak = largest = 0
    for op in loop.body.ops:
        if isinstance(op, memref.Alloc):
            held += bytes_under(op.result)
        elif isinstance(op, memref.Dealloc):
            held -= bytes_under(op.memref)
        elif isinstance(op, lmhlo.Fusion):
            largest = max([largest, *map(bytes_under, op.outputs)])
        peak = max(peak, held)
    fixed = sum(bytes_under(op.result) for op in setup if isinstance(op, memref.Alloc))
    return fixed <= max(peak + largest, MOST_EXCHANGED_FIELDS * largest)


def is_worth_exchanging(loop: scf.For, statements: Iterable[Statement], target: Target) -> bool:
    """Without tiles, a second buffer beyond the cache costs more than storing a little late."""
    stores_late = any(isinstance(op, lmhlo.Fusion) and op.reach for op in loop.body.ops)
    return not stores_late or estimate(footprint(statements)) <= target.last_cache // 4


def steps_in_a_block(build: Builder, work: Size, limits: Sequence[Size], least: int) -> Size:
    """A multiple of `least`."""
    by_work = floordiv(MOST_BLOCK_WORK, named(build, work, 1))
    bounds = [MOST_BLOCK_STEPS, *(named(build, x) for x in (by_work, *limits))]
    most = functools.reduce(minimum, bounds)
    return named(build, least * maximum(floordiv(named(build, most), least), 1), 1)


def _rows_of(alignment: Alignment) -> Size:
    if alignment.period is not None:
        return maximum(alignment.period, 1)
    ends = dict.fromkeys(each.first + each.extent for each in alignment.statements)
    return maximum(functools.reduce(maximum, ends), 0)


def _reads_across_rows(rows: Rows) -> bool:
    """A few rows of a transposed array would use only part of each cache line."""
    if rows.axis is None or not isinstance(rows.op, lmhlo.Fusion):
        return False
    types = (view.memref for view, _ in touched_by(rows.op) if view.shape == shape_of(rows.op))
    spread = ([magnitude(stride) for stride in type.strides] for type in types)
    return any(0 < strides[rows.axis] < max(strides) for strides in spread)


def is_worth_tiles(alignment: Alignment, skews: Skews, least: int) -> bool:
    """Whether the rows share out evenly, and have enough work for what tiles add."""
    statements = [each.op for each in alignment.statements]
    rows = max(estimate(each.first + each.extent) for each in alignment.statements)
    largest = max(alignment.statements, key=lambda each: estimate(product(shape_of(each.op))))
    is_even = 2 * estimate(largest.extent) >= rows >= FEWEST_SLABS * estimate(skews.width(least))
    if not is_even or any(map(_reads_across_rows, alignment.statements)):
        return False
    return interval(work_of_step(statements))[1] >= LEAST_TILED_WORK


def choose_tiling(
    build: Builder,
    alignment: Alignment,
    skews: Skews,
    steps: Size,
    least: int,
    around: Surroundings,
) -> tuple[Tiling, Size]:
    """Also gives the steps in a block, which are a multiple of `least`."""
    name, target = functools.partial(named, build), around.target
    statements = [each.op for each in alignment.statements]
    rows, work = name(_rows_of(alignment)), name(work_of_step(statements), 1)
    row_bytes = name(
        maximum(floordiv(name(footprint(statements)), name(maximum(rows, 1), 1)), 1), 1
    )
    slope = max(skews.slope, 1)
    # The rows between a wavefront's first and last steps wait in the last cache.
    by_cache = floordiv(target.last_cache // (4 * max(skews.upper.slope, 1)), row_bytes)
    by_balance = floordiv(rows, ROWS_FOR_EACH_IN_A_VALLEY * slope)
    wanted = steps_in_a_block(
        build, work, [by_cache, by_balance, maximum(steps, 0) + least - 1], least
    )
    most_slabs = name(floordiv(rows, maximum(skews.width(least), 1)))
    slabs: Size = 1
    if not around.is_in_task:
        tasks = floordiv(work * wanted, TASK_WORK)
        threads = Symbol("threads", 1, hint=2)
        build(arith.ToIndex(build(lmhlo.ThreadCount(name(tasks))), threads))
        # Where valleys cost little, a thread that falls behind leaves some slabs to the others.
        wide = name(maximum(ROWS_FOR_EACH_IN_A_VALLEY * skews.width(wanted), FEWEST_NEAR_ROWS), 1)
        shares = name(minimum(floordiv(rows, threads * wide), MOST_SLABS_FOR_A_THREAD))
        asked = name(threads * maximum(minimum(threads - 1, 1) * shares, 1), 1)
        slabs = name(maximum(minimum(minimum(asked, MOST_TASKS), most_slabs), 1), 1)
    spare_rows = name(maximum(floordiv(rows, slabs) - skews.width(1), 0))
    block = steps_in_a_block(build, work, [wanted, floordiv(spare_rows, slope) + 1], least)
    height = _height(build, row_bytes, target)
    if alignment.period is None:
        return Tiling(alignment, skews, rows, slabs, height), block
    is_skewed = name(minimum(most_slabs, 1))
    height = name(maximum(height, (1 - is_skewed) * rows), 1)
    return Tiling(alignment, skews, rows, slabs, height, is_skewed), block


def _height(build: Builder, row_bytes: Size, target: Target) -> Size:
    groups = named(build, floordiv(target.first_cache * 3 // 4 // FEWEST_NEAR_ROWS, row_bytes))
    far = named(build, maximum(floordiv(target.second_cache // 2, row_bytes), 1), 1)
    fitted = named(build, groups * FEWEST_NEAR_ROWS + (1 - minimum(groups, 1)) * far, 1)
    return named(build, minimum(fitted, TALLEST_TILE), 1)
