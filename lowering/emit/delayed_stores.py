"""Kernels that overwrite what their neighbouring rows still read, as a stencil in place does."""

from __future__ import annotations

from ...ir.core import Value
from ...ir.sizes import Size, ceildiv, floordiv, maximum, minimum, mod, product
from ..schedule.nest import Statement
from ..schedule.planning import filling
from ..schedule.tasks import task_pairs
from .access import Array
from .kernel import Kernel
from .nests import fill

# Elements in a block of rows: enough to repay a loop, and few enough to stay in the cache.
BLOCK_ELEMENTS = 512
FEWEST_BLOCKS_IN_A_TASK = 8
# A task holds its first block, and two others in turn.
_SLOTS = 3


def fill_one_block_behind(kernel: Kernel, output: Array, value: Value, reach: int) -> None:
    """Each block of rows waits in a buffer until the next one has been computed.

    Other tasks read a task's first and last blocks, so those wait until all tasks have ended.
    """
    name, (rows, *rest) = kernel.named, value.shape
    height = name(maximum(floordiv(BLOCK_ELEMENTS, name(maximum(product(rest), 1), 1)), reach), 1)
    blocks, capacity = name(ceildiv(rows, height)), name(minimum(height, rows))
    work = Statement(value.shape, filling([(output, value)], kernel.arrays)).cost
    pairs = task_pairs(work, kernel.around, name, launches=2)
    tasks = name(maximum(2 * minimum(pairs, floordiv(blocks, 2 * FEWEST_BLOCKS_IN_A_TASK)), 1), 1)
    waiting = kernel.scratch((tasks * _SLOTS * capacity, *rest), value.element)

    def share(task: Size) -> tuple[Size, Size]:
        return name(floordiv(task * blocks, tasks)), name(floordiv((task + 1) * blocks, tasks))

    def held(task: Size, block: Size, first: Size) -> Array:
        slot = _SLOTS * task + minimum(block - first, 1) * (1 + mod(block, 2))
        return waiting.from_row(name(slot * capacity))

    def move(array: Array, source: Value, block: Size, skipped: Size) -> None:
        is_even = isinstance(rows, int) and isinstance(height, int) and not rows % height
        length = height if is_even or height == 1 else minimum(height, rows - block * height)
        shape = (name(length, hint=height), *rest)
        fill(kernel, [(array, source)], shape, lambda index: (skipped + index[0], *index[1:]))

    def deliver(task: Size, block: Size, first: Size) -> None:
        stored, top = Value(value.type), block * height
        kernel.arrays[stored] = held(task, block, first).from_row(-top)
        move(output.from_row(top), stored, block, top)

    def compute_share(task: Size) -> None:
        first, stop = share(task)

        def step(block: Size) -> None:
            move(held(task, block, first), value, block, block * height)
            kernel.each(maximum(block - 1, first + 1), block, lambda k: deliver(task, k, first))

        kernel.each(first, stop, step)

    def deliver_ends(task: Size) -> None:
        first, stop = share(task)
        count = stop - first
        kernel.each(0, minimum(count, 2), lambda k: deliver(task, first + k * (count - 1), first))

    kernel.parallel(tasks, compute_share)
    kernel.parallel(tasks, deliver_ends)
