"""Take a block of pivots at a time through each tile of rows, so that the tile stays in the cache.

    for k in range(n):                     for block in blocks:
        a = f(a, a[:, k], a[k])     ->         for k in block: saved[k] = a[k]; update(block, k)
                                               parallel for tile in the other blocks:
                                                   for k in block: update(tile, k)

Each element goes through the same steps in the same order, so every bit is kept.
"""

from __future__ import annotations

from collections.abc import Callable

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref, scf
from ...ir.numbers import Number
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import (
    Size,
    Sizes,
    ceildiv,
    estimate,
    floordiv,
    interval,
    maximum,
    minimum,
    product,
    symbols_in,
    total,
)
from ...ir.target import Target
from ...ir.types import Tensor
from ..analysis.buffers import buffer_under
from ..analysis.dependence import locate
from ..analysis.indexing import Read
from ..analysis.pivots import Pivoting
from ..analysis.work import LARGEST_THREAD_TEMPORARY, work_of
from .carries import drop_unchanged_carries
from .kernels import inside
from .slicing import is_pointwise, restricted
from .tasks import Surroundings, loop, named, parallel_loop

PIVOT_BLOCK = 16
# With fewer blocks, the pivots' own tile, which one thread does alone, is too much of the work.
FEWEST_PIVOT_BLOCKS = 6


def block_pivots(function: Function, target: Target) -> None:
    if any(map(_is_candidate, function.find(scf.For))):
        drop_unchanged_carries(function.body)
        _block_in(function.body, Surroundings(target))
        remove_dead_code(function.body)


def _block_in(block: Block, around: Surroundings) -> None:
    ops, block.ops, build = block.ops, [], Builder(block)
    for op in ops:
        build.location = op.location
        if isinstance(op, scf.For) and (pivoting := _worth_blocking(op)):
            _Blocked(pivoting, build, around).emit()
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _block_in(region, inside(op, around))
        block.ops.append(op)


def _worth_blocking(op: scf.For) -> Pivoting | None:
    """Each tile may compute what the rows share, so that must be no more than a row or two."""
    if not (pivoting := _is_candidate(op) and not op.inits and Pivoting.of(op)):
        return None
    row = max(estimate(product(array.shape[1:])) for array in pivoting.updated)
    shared = sum(estimate(product(array.shape)) for array in pivoting.shared)
    return pivoting if shared <= 2 * row * len(pivoting.updated) else None


def _is_candidate(op: scf.For) -> bool:
    is_long = op.lower == 0 and estimate(op.upper) >= FEWEST_PIVOT_BLOCKS * PIVOT_BLOCK
    kernels = [each for each in op.body.ops if isinstance(each, lmhlo.Fusion)]
    is_large = any(len(kernel.outputs[0].shape) > 1 for kernel in kernels if kernel.outputs)
    is_simple = op.step == op.lanes == 1
    return is_simple and is_long and is_large and all(map(_is_plain, op.body.ops))


def _is_plain(op: Op) -> bool:
    if isinstance(op, lmhlo.Fusion):
        return is_pointwise(op)
    if isinstance(op, memref.Alloc):
        return estimate(product(op.shape[1:] or op.shape)) <= LARGEST_THREAD_TEMPORARY
    return not (op.regions or op.has_effects) or isinstance(op, lmhlo.Load | memref.Dealloc)


def _buffer_of(op: memref.Alloc | memref.Dealloc) -> Value:
    return op.result if isinstance(op, memref.Alloc) else op.memref


class _Blocked:
    # Within a tile: its rows, whether they are the pivots', and the step's place in the block.
    top: Size
    height: Size
    is_first: Number
    slot: Size

    def __init__(self, pivoting: Pivoting, build: Builder, around: Surroundings) -> None:
        self.pivoting, self.loop, self.build, self.around = pivoting, pivoting.loop, build, around
        self.saved: dict[Value, Value] = {}
        self.kept: dict[Value, Value] = {}
        self.smaller: dict[Value, Value] = {}

    def emit(self) -> None:
        build, steps = self.build, self.loop.upper
        rows: Size = steps
        for array in self.pivoting.updated:
            rows = maximum(rows, array.shape[0])
        height = self._tile_height()
        tiles = named(build, ceildiv(rows, height))
        work = PIVOT_BLOCK * work_of(self.loop.body, with_loops=True)
        work = estimate(work) if self.loop.index in symbols_in(work) else work
        for array in self.pivoting.pivoted:
            shape = (minimum(array.shape[0], PIVOT_BLOCK), *array.shape[1:])
            saved = memref.Alloc(shape, array.element).because("it holds a block's pivot rows")
            self.saved[array] = build(saved)
        for array in filter(self._can_keep, self.pivoting.shared):
            kept = memref.Alloc((PIVOT_BLOCK, *array.shape), array.element)
            self.kept[array] = build(kept.because("it holds what each step's rows share"))

        def phase(block: Size, number: Size) -> None:
            """The first has just the pivots' tile. The two share their code."""

            def tile(task: Size) -> None:
                first = block * PIVOT_BLOCK
                self.top = named(build, first + number * (task * height - first))
                self.height = PIVOT_BLOCK + number * (height - PIVOT_BLOCK)
                self.is_first = Number.of_size(build, number).eq(0)
                is_other = Number.of_size(build, floordiv(self.top, PIVOT_BLOCK) - block).ne(0)
                self._when(self.is_first | is_other, lambda: self._steps(first))

            parallel_loop(build, 1 + number * (tiles - 1), number * work, self.around, tile)

        def phases(block: Size) -> None:
            with build.inside(Block()) as both:
                loop(build, (0, 2), lambda number: phase(block, number))
            build.emit(lmhlo.Uninterrupted(both))

        loop(build, (0, ceildiv(steps, PIVOT_BLOCK)), phases)
        for buffer in (*self.saved.values(), *self.kept.values()):
            build.emit(memref.Dealloc(buffer))

    def _tile_height(self) -> Size:
        """It divides the block, and leaves half of the first cache to the pivot rows."""
        sizes = (product(x.shape[1:]) * x.element.dtype.itemsize for x in self.pivoting.updated)
        fitting = floordiv(self.around.target.first_cache // 2, maximum(total(sizes), 1))
        lowest, more = PIVOT_BLOCK, list[Size]()
        while lowest > 2 and not lowest % 2:
            lowest //= 2
            more.append(lowest * minimum(floordiv(fitting, 2 * lowest), 1))
        return named(self.build, lowest + total(more), lowest)

    def _can_keep(self, temporary: Value) -> bool:
        """Whether the first phase can compute it for the second."""
        inner = {self.loop.index, *(x for op in self.loop.body.ops for x in op.defined_symbols)}
        writers = self.pivoting.shared[temporary]
        is_final = len(writers) == len(writers[0].outputs) == 1
        return is_final and inner.isdisjoint(symbols_in(*temporary.shape))

    def _when(self, condition: Number, body: Callable[[], object]) -> None:
        with self.build.inside(Block()) as taken:
            body()
        self.build.emit(scf.If(condition.value, (taken, Block()), ()))

    def _steps(self, first: Size) -> None:
        build, body = self.build, self.loop.body
        ops, body.ops = body.ops, []
        self.slot = self.loop.index - first
        with build.inside(body):
            self._when(self.is_first, self._save_pivot_rows)
            for op in ops:
                build.location = op.location
                self._rewrite(op)
        build.emit(scf.For(first, minimum(first + PIVOT_BLOCK, self.loop.upper), 1, (), body))

    def _save_pivot_rows(self) -> None:
        for array, saved in self.saved.items():
            rest = array.shape[1:]
            # A step may have no pivot row, if all that it does is empty.
            sizes = (minimum(maximum(array.shape[0] - self.loop.index, 0), 1), *rest)
            source, target = (
                self.build(memref.Subview(x, (row, *(0 for _ in rest)), sizes, (1,) * len(sizes)))
                for x, row in ((array, self.loop.index), (saved, self.slot))
            )
            same = self.build.region([Tensor(sizes, array.element)], lambda row: [row])
            self.build.emit(lmhlo.Fusion((source,), (target,), same).because("it saves a row"))

    def _rewrite(self, op: Op) -> None:
        build, axes = self.build, self.pivoting.axes
        if isinstance(op, lmhlo.Fusion):
            sizes = list(op.outputs[0].shape)
            offsets: list[Size] = [0] * len(sizes)
            if op in axes:
                axis, shift = axes[op]
                offsets[axis] = start = named(build, maximum(self.top - shift, 0))
                stop = minimum(self.top + self.height - shift, sizes[axis])
                sizes[axis] = named(build, maximum(stop - start, 0), hint=PIVOT_BLOCK)
            part = restricted(build, op, tuple(offsets), tuple(sizes), self._place)
            if buffer_under(op.outputs[0]) in self.kept:
                self._when(self.is_first, lambda: build.emit(part))
            else:
                build.emit(part)
        elif isinstance(op, memref.Alloc | memref.Dealloc) and _buffer_of(op) in self.kept:
            pass
        elif isinstance(op, memref.Alloc) and op.result in axes:
            axis = axes[op.result].axis
            sizes = [1 if interval(size)[1] <= 1 else size for size in op.shape]
            shape = (*sizes[:axis], PIVOT_BLOCK, *sizes[axis + 1 :])
            self.smaller[op.result] = build(memref.temporary(shape, op.element).because(op.reason))
        elif isinstance(op, memref.Dealloc) and op.memref in self.smaller:
            if not isinstance(self.smaller[op.memref].producer, memref.Alloca):
                build.emit(memref.Dealloc(self.smaller[op.memref]))
        else:
            if isinstance(op, lmhlo.Load):
                op.memref, op.index = self._place(op.memref, op.index)
                op.operands = (op.memref,)
            build.block.ops.append(op)

    def _place(self, view: Value, index: Sizes) -> Read:
        array, at = locate(view, index)
        if self.pivoting.is_pivot(array, at):
            return Read(self.saved[array], (self.slot, *at[1:]))
        if array in self.kept:
            return Read(self.kept[array], (self.slot, *at))
        if array not in self.smaller:
            return Read(array, at)
        axis, shift = self.pivoting.axes[array]
        return Read(self.smaller[array], (*at[:axis], at[axis] + shift - self.top, *at[axis + 1 :]))
