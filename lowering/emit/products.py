"""Matrix products: tiles of totals in registers, or else a call to BLAS."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence

from ...ir.core import Values
from ...ir.dialects import lmhlo, mhlo
from ...ir.numbers import Number
from ...ir.sizes import (
    Size,
    Sizes,
    ceildiv,
    dot,
    estimate,
    floordiv,
    is_nonnegative,
    maximum,
    minimum,
    product,
    total,
)
from ...ir.support.records import record
from ...ir.types import Element
from ..schedule.blocking import Axes, Blocking, Contraction, extent_of, unravel
from ..schedule.nest import Nest
from ..schedule.tasks import chunk
from .access import Array, Lanes
from .kernel import Kernel, without_carries
from .nests import for_each
from .routines import call_ufunc, run_routine
from .rows import when
from .scalars import Scalar, real_number

# BLAS's threads spin for long after a call, against ours, so only a long product repays it.
SMALLEST_BLAS_PRODUCT = 2**30
NARROWEST_BLAS_SIDE = 128
# Multiplications in one unit of `Nest.work`.
MULTIPLICATIONS_IN_A_UNIT = 2
# A block's rows are too short for the processor to prefetch, so a larger operand gets hints.
CACHED_BYTES, PREFETCHED_TERMS = 2**20, 8


@run_routine.register
def _(op: mhlo.DotGeneral, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    buffers, element = (kernel.buffers[op.lhs], kernel.buffers[op.rhs], *outputs), op.lhs.element
    axes = Contraction.of(op, *(buffer.memref.strides for buffer in buffers))
    margin = _margin_for_blas(axes) if element.kind == "f" and axes.is_of_matrices else -1
    if element.kind == "c" or is_nonnegative(margin):
        _call_blas(kernel, axes, buffers)
    elif estimate(margin) < 0:
        _tiled(kernel, axes, buffers, element).emit()
    else:
        tiled, is_large = _tiled(kernel, axes, buffers, element), kernel.number(margin) >= 0
        when(is_large, lambda: _call_blas(kernel, axes, buffers))
        when(~is_large, tiled.emit)
    return ()


def _tiled(kernel: Kernel, axes: Contraction, buffers: Values, element: Element) -> _Product:
    lhs, rhs, out = (
        dataclasses.replace(Array.of(kernel.build, buffer, element), strides=(1,))
        for buffer in buffers
    )
    plain, transposed = (
        Blocking.cheapest(each, element.bits, kernel.target) for each in (axes, axes.transposed())
    )
    if transposed.cost() < plain.cost():
        return _Product(kernel, transposed, rhs, lhs, out)
    return _Product(kernel, plain, lhs, rhs, out)


def _margin_for_blas(axes: Contraction) -> Size:
    """Negative if a product of matrices is too small or too narrow for BLAS."""
    narrowest = functools.reduce(minimum, _steps(axes.rows + axes.columns + axes.depth))
    return minimum(axes.multiplications - SMALLEST_BLAS_PRODUCT, narrowest - NARROWEST_BLAS_SIDE)


def _call_blas(kernel: Kernel, axes: Contraction, buffers: Values) -> None:
    (rows,), (columns,), (depth,) = axes.rows, axes.columns, axes.depth
    cores = {"lhs": (rows, depth), "rhs": (depth, columns), "out": (rows, columns)}
    views = tuple(
        kernel.build(
            lmhlo.memref_cast(buffer, _steps(axes.batch + core), _steps(axes.batch + core, name))
        )
        for buffer, (name, core) in zip(buffers, cores.items(), strict=True)
    )
    call_ufunc(kernel, "matmul", views, _steps(axes.batch), _steps((rows, depth, columns)))


def _steps(axes: Axes, field: str = "extent") -> Sizes:
    return tuple(getattr(axis, field) for axis in axes)


@record
class _Block:
    """What a job multiplies in one go. `lhs`, `rhs` and `out` are where its matrices start."""

    rows: tuple[Size, Size]
    columns: tuple[Size, Size]
    depth: Axes
    lhs: Size
    rhs: Size
    out: Size
    is_first: Number | None = None


class _Product:
    """Each job packs a block of the right operand, and runs strips of rows over it.

    Rows and columns beyond the edges are computed too, into a buffer, and never stored. Every
    element is the same chain of multiply-adds wherever it lies, so threads do not change its bits.
    """

    def __init__(self, kernel: Kernel, plan: Blocking, lhs: Array, rhs: Array, out: Array) -> None:
        self.kernel, self.plan, self.lhs, self.rhs, self.out = kernel, plan, lhs, rhs, out
        self.job_rows, self.job_columns = (kernel.named(size, 1) for size in plan.job_shape())
        # A spare term keeps the panels from all falling in the same sets of the cache.
        self.panel_terms = plan.block_terms + 1

    def emit(self) -> None:
        kernel, plan = self.kernel, self.plan
        rows, columns = extent_of(plan.axes.rows), plan.columns.extent
        cuts = ceildiv(rows, self.job_rows), ceildiv(columns, self.job_columns)
        grid = (*_steps(plan.batch), *map(kernel.named, cuts))

        def job(index: Sizes) -> None:
            *batch, down, across = map(kernel.named, unravel(index[0], grid))
            lhs, rhs, out = (dot(batch, _steps(plan.batch, x)) for x in ("lhs", "rhs", "out"))
            self._job(
                _Block(
                    chunk(down * self.job_rows, self.job_rows, rows, rows),
                    chunk(across * self.job_columns, self.job_columns, columns, columns),
                    plan.axes.depth,
                    lhs,
                    rhs,
                    out,
                )
            )

        work = extent_of(plan.axes.batch) * plan.axes.multiplications
        jobs = Nest.over((product(grid),), floordiv(work, MULTIPLICATIONS_IN_A_UNIT))
        for_each(kernel, jobs, job)

    def _job(self, whole: _Block) -> None:
        kernel, plan, step = self.kernel, self.plan, self.plan.depth_step
        outer, (cut, *inner) = whole.depth[: plan.cut_depth], whole.depth[plan.cut_depth :]
        grid = (*_steps(outer), ceildiv(cut.extent, step))
        # With no terms at all, one empty block still writes the zeros.
        count, has_terms = maximum(product(grid), 1), minimum(extent_of(outer), 1)

        def run_block(number: Size, _: list[Scalar]) -> list[Scalar]:
            *leading, place = unravel(number, grid) if count != 1 else (0,) * len(grid)
            index = [has_terms * i for i in (*leading, place * step)]
            start, stop = chunk(index[-1], step, cut.extent, cut.extent)
            block = dataclasses.replace(
                whole,
                depth=(cut._replace(extent=kernel.named(has_terms * (stop - start))), *inner),
                lhs=whole.lhs + dot(index, _steps((*outer, cut), "lhs")),
                rhs=whole.rhs + dot(index, _steps((*outer, cut), "rhs")),
                is_first=None if count == 1 else kernel.number(number).eq(0),
            )
            packed = self._packed_columns(block)
            kernel.each(*block.rows, lambda row: self._strip(block, packed, row), plan.height)
            return []

        kernel.loop(0, count, [], run_block)

    def _over_terms(
        self,
        depth: Axes,
        carries: list[Scalar],
        body: Callable[[Size, Sizes, list[Scalar]], list[Scalar]],
        index: Sizes = (),
    ) -> list[Scalar]:
        """`body` takes a term's number in the block, its index, and the carries."""
        extents = _steps(depth)
        if len(index) == len(depth):
            number = total(i * product(extents[k + 1 :]) for k, i in enumerate(index))
            return body(number, index, carries)
        return self.kernel.loop(
            0,
            extents[len(index)],
            carries,
            lambda i, inner: self._over_terms(depth, inner, body, (*index, i)),
        )

    def _packed_columns(self, block: _Block) -> Array:
        """A copy of the right operand's block, as panels that tiles read from start to end."""
        kernel, width, (first, stop) = self.kernel, self.plan.width, block.columns
        packed = kernel.scratch((self.job_columns * self.panel_terms,), self.rhs.element)
        size = estimate(extent_of(self.plan.axes.columns + self.plan.axes.depth))
        is_streamed = self.plan.columns.rhs == 1 and size * self.plan.element_bytes > CACHED_BYTES

        def across(body: Callable[[Size], object]) -> list[Scalar]:
            return kernel.vectorized(0, stop - first, width, [], without_carries(body))

        def copy(term: Size, index: Sizes, column: Size) -> list[Scalar]:
            source = (
                dot(index, _steps(block.depth, "rhs")) + (first + column) * self.plan.columns.rhs
            )
            if is_streamed:
                ahead = PREFETCHED_TERMS * block.depth[-1].rhs
                self.rhs.prefetch(block.rhs + source + ahead, width)
            loaded = kernel.load(self.rhs, (block.rhs + source,))
            packed.store(loaded, column * self.panel_terms + term * width, Lanes(width, None, 1))
            return []

        if abs(estimate(self.plan.columns.rhs)) <= abs(estimate(block.depth[-1].rhs)):
            self._over_terms(block.depth, [], lambda k, at, _: across(lambda j: copy(k, at, j)))
        else:
            across(lambda j: self._over_terms(block.depth, [], lambda k, at, _: copy(k, at, j)))
        return packed

    def _row_start(self, row: Size, name: str) -> Size:
        rows = self.plan.axes.rows
        return dot(unravel(row, _steps(rows)), _steps(rows, name))

    def _factors(self, block: _Block, top: Size) -> Callable[[Size, Sizes], list[Scalar]]:
        """How to load one term's element from each row of a strip of the left operand."""
        kernel, plan, height = self.kernel, self.plan, self.plan.height
        is_whole = isinstance(count := extent_of(plan.axes.rows), int) and not count % height
        rows = [top + k if is_whole else minimum(top + k, count - 1) for k in range(height)]
        starts = [block.lhs + self._row_start(row, "lhs") for row in rows]

        def in_place(_: Size, index: Sizes) -> list[Scalar]:
            term = dot(index, _steps(block.depth, "lhs"))
            return [self.lhs.load(start + term) for start in starts]

        # Many tiles across repay a copy that they share.
        if not plan.has_far_terms or estimate(self.job_columns) < 8 * plan.width:
            return in_place
        packed = kernel.scratch((height * plan.block_terms,), self.lhs.element)

        def copy(term: Size, index: Sizes, _: list[Scalar]) -> list[Scalar]:
            for k, factor in enumerate(in_place(term, index)):
                packed.store(factor, term * height + k)
            return []

        self._over_terms(block.depth, [], copy)
        return lambda term, _: [packed.load(term * height + k) for k in range(height)]

    def _strip(self, block: _Block, packed: Array, top: Size) -> None:
        kernel, plan, factors = self.kernel, self.plan, self._factors(block, top)
        strip = kernel.scratch((plan.height, self.job_columns), self.out.element)
        lanes, offsets = Lanes(plan.lanes, None, 1), range(0, plan.width, plan.lanes)

        def tile(column: Size) -> None:
            def add_term(term: Size, index: Sizes, totals: list[Scalar]) -> list[Scalar]:
                panel = column * self.panel_terms + term * plan.width
                vectors = [packed.load(panel + offset, lanes) for offset in offsets]
                pairs = itertools.product(factors(term, index), vectors)
                return [_multiply_add(*pair, old) for pair, old in zip(pairs, totals, strict=True)]

            places = list(itertools.product(range(plan.height), offsets))
            zero = Number.constant(kernel.build, 0, self.out.element, plan.lanes)
            totals = self._over_terms(block.depth, [zero] * len(places), add_term)
            for (row, offset), subtotal in zip(places, totals, strict=True):
                strip.store(subtotal, strip.position((row, column + offset)), lanes)

        kernel.each(0, block.columns[1] - block.columns[0], tile, plan.width)
        if block.is_first is None:
            self._deliver(block, strip, top, adds=False)
        else:
            when(block.is_first, lambda: self._deliver(block, strip, top, adds=False))
            when(~block.is_first, lambda: self._deliver(block, strip, top, adds=True))

    def _deliver(self, block: _Block, strip: Array, top: Size, adds: bool) -> None:
        """Store a strip's totals in the result, or add them to what earlier blocks have left."""
        kernel, plan, (first, stop) = self.kernel, self.plan, block.columns

        def deliver_row(row: Size) -> None:
            start = block.out + self._row_start(top + row, "out")

            def deliver(column: Size, _: list[Scalar]) -> list[Scalar]:
                place = (start + (first + column) * plan.columns.out,)
                new = real_number(
                    strip.load(strip.position((row, column)), Lanes(plan.width, None, 1))
                )
                old = real_number(kernel.load(self.out, place)) if adds else None
                kernel.store(old + new if old else new, self.out, place)
                return []

            kernel.vectorized(0, stop - first, plan.width, [], deliver)

        kernel.each(0, minimum(block.rows[1] - top, plan.height), deliver_row)


def _multiply_add(factor: Scalar, vector: Scalar, addend: Scalar) -> Number:
    a, b, c = map(real_number, (factor, vector, addend))
    return a.fma(b, c) if a.element.kind == "f" else a * b + c
