"""Kernels that overwrite what their neighbouring rows still read, as a stencil in place does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ...ir.core import Value
from ...ir.sizes import Size, ceildiv, estimate, floordiv, maximum, minimum, mod, product
from ...ir.types import Element
from ..analysis.accesses import CACHE_LINE
from ..schedule.nest import Statement
from ..schedule.planning import filling
from ..schedule.tasks import task_pairs
from .access import Array
from .kernel import Kernel
from .nests import fill
from .rows import when

# Elements in a block of rows: enough to repay a loop, and few enough to stay in the cache.
BLOCK_ELEMENTS = 256
FEWEST_BLOCKS_IN_A_TASK = 8
# A row of this many cache lines is padded to whole ones, so that no vector straddles two.
FEWEST_PADDED_LINES = 4


def fill_one_block_behind(kernel: Kernel, output: Array, value: Value, reach: int) -> None:
    """Each block of rows waits in a buffer until the next one has been computed.

    Other tasks read a task's first and last blocks. So a task makes two runs, of its first block
    and of the others, and the last block of each run waits until all tasks have ended.
    """
    name, (rows, *rest) = kernel.named, value.shape
    height = name(maximum(floordiv(BLOCK_ELEMENTS, name(maximum(product(rest), 1), 1)), reach), 1)
    blocks, capacity = name(ceildiv(rows, height)), name(minimum(height, rows))
    work = Statement(value.shape, filling([(output, value)], kernel.arrays)).cost
    pairs = task_pairs(work, kernel.around, name, launches=2)
    tasks = name(maximum(2 * minimum(pairs, floordiv(blocks, 2 * FEWEST_BLOCKS_IN_A_TASK)), 1), 1)
    runs = name(minimum(tasks, 2), 1)
    # A run takes two slots in turn, and one of a single block needs only the first.
    slots = runs + 1
    row = (*rest[:-1], *(name(_padded(extent, value.element)) for extent in rest[-1:]))
    waiting = kernel.scratch((tasks * slots * capacity, *row), value.element)

    def move(array: Array, source: Value, block: Size) -> None:
        is_even = isinstance(rows, int) and isinstance(height, int) and not rows % height
        length = height if is_even or height == 1 else minimum(height, rows - block * height)
        shape, top = (name(length, hint=height), *rest), block * height
        fill(kernel, [(array, source)], shape, lambda index: (top + index[0], *index[1:]))

    def held(run: _Run, block: Size) -> Array:
        return waiting.from_row(name((run.slot + mod(block - run.start, 2)) * capacity))

    def deliver(run: _Run, block: Size) -> None:
        stored, top = Value(value.type), block * height
        kernel.arrays[stored] = held(run, block).from_row(-top)
        is_in_run = kernel.number(block) >= kernel.number(run.start)
        with kernel.pinned():
            when(is_in_run, lambda: move(output.from_row(top), stored, block))

    def compute(run: _Run) -> None:
        def step(block: Size) -> None:
            move(held(run, block), value, block)
            deliver(run, block - 1)

        kernel.each(run.start, run.stop, step)

    def for_runs(body: Callable[[_Run], None], task: Size) -> None:
        first, stop = (name(floordiv(k * blocks, tasks)) for k in (task, task + 1))

        def numbered(k: Size) -> None:
            end = minimum(first + 1 + (k + 2 - runs) * blocks, stop)
            body(_Run(name(first + k), name(end), name(task * slots + k)))

        kernel.each(0, runs, numbered)

    kernel.parallel(tasks, partial(for_runs, compute))
    kernel.parallel(tasks, partial(for_runs, lambda run: deliver(run, run.stop - 1)))


class _Run(NamedTuple):
    """Consecutive blocks, and the first of the slots in which they wait."""

    start: Size
    stop: Size
    slot: Size


def _padded(extent: Size, element: Element) -> Size:
    line = CACHE_LINE // element.stored.dtype.itemsize
    return (
        line * ceildiv(extent, line) if estimate(extent) >= FEWEST_PADDED_LINES * line else extent
    )
