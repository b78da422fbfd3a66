"""The cost model for a matrix product: how it is cut to fit the registers, caches and threads."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir.dialects import lmhlo, mhlo
from ...ir.layouts import permute
from ...ir.sizes import (
    Size,
    Sizes,
    ceildiv,
    estimate,
    floordiv,
    interval,
    maximum,
    minimum,
    mod,
    product,
)
from ...ir.support.records import record
from ...ir.target import Target

# Terms that a tile of totals adds up in registers, before it joins the result.
DEPTH_BLOCK = 256
# The packed block of the right operand takes this much of the second-level cache.
PACKED_BYTES = 2**18
# Each job packs its own block, which this many rows repay many times over.
JOB_ROWS = 512
# Multiplications from which a single product is cut into an even number of jobs.
SMALLEST_SHARED_PRODUCT = 2**18
JOBS_IN_A_TRIANGLE = 4
# So few rows would not repay packing. They read several rows of the right operand side by side,
# each for long enough that the processor prefetches it.
MOST_STREAMING_ROWS, STREAMED_TERMS, STREAMED_BYTES = 12, 8, 2**12
# In tiles.
NARROWEST_STREAM = 8
# The rows of a tile each take an address register.
MOST_TILE_ROWS = 8
# Multiply-adds that must be under way at once to keep the processor busy.
FMA_PIPELINE = 8
# A load this far from the last one costs so many multiply-adds.
FAR_BYTES, CACHE_MISS = 256, 8
# BLAS's threads spin for long after a call, against ours, so only a long product repays it.
SMALLEST_BLAS_PRODUCT = 2**32
NARROWEST_BLAS_SIDE = 128
LHS, RHS, OUT = range(3)


class Axis(NamedTuple):
    """A loop of a product. Its fields are for the two operands and the result, in that order.

    `dimensions` are the axes that it runs along. `steps` are how far it moves in each array that
    they are computed from, of which the first counts most.
    """

    extent: Size
    dimensions: tuple[int | None, ...] = (None, None, None)
    steps: tuple[Sizes, ...] = ((1,), (1,), (1,))

    @property
    def lhs(self) -> Size:
        return self.steps[LHS][0]

    @property
    def rhs(self) -> Size:
        return self.steps[RHS][0]

    @property
    def out(self) -> Size:
        return self.steps[OUT][0]

    def swapped(self) -> Axis:
        order = RHS, LHS, OUT
        return Axis(self.extent, permute(self.dimensions, order), permute(self.steps, order))

    def continues(self, inner: Axis) -> bool:
        """Whether each step moves on from where the inner axis ends, so that the two are one."""
        pairs = zip(sum(self.steps, ()), sum(inner.steps, ()), strict=True)
        return all(long == short * inner.extent for long, short in pairs)


Axes = tuple[Axis, ...]


def extent_of(axes: Axes) -> Size:
    return product(axis.extent for axis in axes)


def unravel(position: Size, extents: Sizes) -> Sizes:
    """The index at a position in row-major order."""
    if len(extents) <= 1:
        return (position,) * len(extents)
    return (*unravel(floordiv(position, extents[-1]), extents[:-1]), mod(position, extents[-1]))


def _merged(axes: list[Axis]) -> Axes:
    """As few axes as the strides allow, and at least one."""
    merged: list[Axis] = []
    for axis in (axis for axis in axes if axis.extent != 1):
        if merged and merged[-1].continues(axis):
            axis = axis._replace(extent=merged.pop().extent * axis.extent)
        merged.append(axis)
    return tuple(merged) or (Axis(1),)


@record
class ProductAxes:
    """A product's axes, of which each group has several if the operands are windows, say."""

    batch: Axes
    rows: Axes
    columns: Axes
    depth: Axes

    @staticmethod
    def of(op: mhlo.DotGeneral | lmhlo.Accumulate, *layouts: Sequence[Sizes]) -> ProductAxes:
        """`layouts` has, for each operand and the result, the strides of the arrays behind it."""
        (batch, rows, depth), (rhs_batch, columns, rhs_depth) = op.lhs_axes, op.rhs_axes
        left, right, kept = op.lhs.shape, op.rhs.shape, iter(range(len(op.results[0].shape)))

        def axis(extent: Size, *dimensions: int | None) -> Axis:
            steps = (
                tuple(0 if k is None else strides[k] for strides in arrays) or (0,)
                for k, arrays in zip(dimensions, layouts, strict=True)
            )
            return Axis(extent, dimensions, tuple(steps))

        stacks, terms = zip(batch, rhs_batch, strict=True), zip(depth, rhs_depth, strict=True)
        groups = (
            [axis(left[a], a, b, next(kept)) for a, b in stacks],
            [axis(left[a], a, None, next(kept)) for a in rows],
            [axis(right[b], None, b, next(kept)) for b in columns],
            sorted(
                (axis(left[a], a, b, None) for a, b in terms),
                key=lambda axis: -abs(estimate(axis.lhs)) - abs(estimate(axis.rhs)),
            ),
        )
        return ProductAxes(*map(_merged, groups))

    def transposed(self) -> ProductAxes:
        """The same product, with the operands exchanged."""
        groups = self.batch, self.columns, self.rows, self.depth
        return ProductAxes(*(tuple(axis.swapped() for axis in axes) for axes in groups))

    @property
    def margin_for_blas(self) -> Size:
        """Negative if the product is too small or too narrow for BLAS, or is not of matrices."""
        sides = [axis.extent for axis in self.rows + self.columns + self.depth]
        spare = functools.reduce(minimum, sides) - NARROWEST_BLAS_SIDE
        return (
            minimum(self.multiplications - SMALLEST_BLAS_PRODUCT, spare) if len(sides) == 3 else -1
        )

    @property
    def multiplications(self) -> Size:
        """Those of one product in the batch."""
        return extent_of(self.rows + self.columns + self.depth)


@record
class Blocking:
    """A *tile* of `height` rows and `vectors` registers across is summed in registers.

    A *job* is the part of the result that one thread computes from a packed copy of some columns.
    Only the last of the column axes is cut into tiles: the others count as batch axes.
    """

    axes: ProductAxes
    lanes: int
    height: int
    vectors: int
    element_bytes: int
    # The right operands, which are packed side by side.
    panels: int = 1
    # Whether tiles read the right operand where it is.
    is_streamed: bool = False

    @staticmethod
    def cheapest(
        axes: ProductAxes, element_bits: int, target: Target, panels: int = 1, spare: int = 1
    ) -> Blocking:
        """`spare` is the number of registers that a term needs while it is computed."""
        candidates = (
            Blocking(
                axes, target.vector_bits // element_bits, height, vectors, element_bits // 8, panels
            )
            for vectors in (1, 2, 4)
            for height in range(1, MOST_TILE_ROWS + 1)
            if (height + panels) * vectors + spare <= target.vector_registers
        )
        return min(candidates, key=Blocking.cost)

    def streamed(self, target: Target) -> Blocking:
        """The plan without packing, if the operands suit that."""
        rows, columns = estimate(extent_of(self.axes.rows)), estimate(self.columns.extent)
        is_wide = self.columns.rhs == 1 and columns >= NARROWEST_STREAM * self.width
        if rows > MOST_STREAMING_ROWS or not is_wide or len(self.axes.depth) > 1:
            return self
        if self.right_bytes <= target.last_cache or self.height >= rows:
            return replace(self, is_streamed=True)
        # Memory would be idle while a second strip reads the cache.
        height = math.ceil(rows / math.ceil(rows / MOST_TILE_ROWS))
        vectors = 2 if 2 * height + 2 < target.vector_registers else 1
        return replace(self, is_streamed=True, height=height, vectors=vectors)

    @property
    def right_bytes(self) -> int:
        return estimate(extent_of(self.axes.columns + self.axes.depth)) * self.element_bytes

    @property
    def width(self) -> int:
        return self.lanes * self.vectors

    @property
    def columns(self) -> Axis:
        return self.axes.columns[-1]

    @property
    def batch(self) -> Axes:
        return self.axes.batch + self.axes.columns[:-1]

    def cost(self) -> float:
        """In multiply-adds of a vector, with those that fall beyond the edges."""
        rows, depth = (estimate(extent_of(axes)) for axes in (self.axes.rows, self.axes.depth))
        columns = estimate(self.columns.extent)
        tiles = math.ceil(rows / self.height) * math.ceil(columns / self.width)
        loads = self.height + self.vectors
        step = max(self.height * self.vectors, loads, FMA_PIPELINE) + loads / 8

        def moving(stride: Size) -> float:
            return 2 * columns * (1 if stride != 1 else 2 / self.lanes)

        packing = math.ceil(rows / JOB_ROWS) * depth * moving(self.columns.rhs)
        storing = math.ceil(depth / DEPTH_BLOCK) * rows * moving(self.columns.out)
        fetching = math.ceil(rows / self.height) * depth * CACHE_MISS * self.has_far_terms
        spent = tiles * depth * step + packing + storing + fetching
        return estimate(extent_of(self.batch)) * spent

    @property
    def has_far_terms(self) -> bool:
        """Whether the left operand's terms lie in cache lines of their own."""
        return abs(estimate(self.axes.depth[-1].lhs)) * self.element_bytes >= FAR_BYTES

    @property
    def cut_depth(self) -> int:
        """Which depth axis is cut into blocks. A block has all of the later ones."""
        depth = self.axes.depth
        return next(
            k for k in range(len(depth)) if estimate(extent_of(depth[k + 1 :])) <= DEPTH_BLOCK
        )

    @property
    def depth_step(self) -> int:
        """The steps of the cut axis in a block."""
        cut, *inner = self.axes.depth[self.cut_depth :]
        most = DEPTH_BLOCK // max(estimate(extent_of(tuple(inner))), 1)
        if not isinstance(cut.extent, int):
            return int(max(min(most, interval(cut.extent)[1]), 1))
        # A short last block would pay for a whole pass over the result.
        return max(math.ceil(cut.extent / max(round(cut.extent / most + 0.25), 1)), 1)

    @property
    def block_terms(self) -> Size:
        return self.depth_step * extent_of(self.axes.depth[self.cut_depth + 1 :])

    @property
    def widest_job(self) -> int:
        """In columns, which are whole tiles."""
        terms = max(min(estimate(self.block_terms), estimate(extent_of(self.axes.depth))), 64)
        row_bytes = STREAMED_BYTES if self.is_streamed else PACKED_BYTES // (self.panels * terms)
        return max(row_bytes // (self.element_bytes * self.width), 1) * self.width

    def job_shape(self, is_triangle: bool = False) -> tuple[Size, Size]:
        """The rows and columns of a job, which are whole tiles. A triangle's jobs are uneven."""
        rows, columns = extent_of(self.axes.rows), self.columns.extent
        down, across = ceildiv(rows, JOB_ROWS), ceildiv(columns, self.widest_job)
        if estimate(extent_of(self.batch)) < 4:
            share = minimum(floordiv(self.axes.multiplications, SMALLEST_SHARED_PRODUCT), 1)
            if is_triangle:
                across = maximum(across, 1 + share * (JOBS_IN_A_TRIANGLE - 1))
            else:
                # Cutting the shorter side would move the data between cores, so no hint decides.
                is_tall = minimum(maximum(rows - columns, 0), 1)
                down += share * is_tall * mod(down, 2)
                across += share * (1 - is_tall) * mod(across, 2)
        return _share(rows, down, self.height), _share(columns, across, self.width)


def _share(extent: Size, count: Size, unit: int) -> Size:
    """The length of each of `count` even pieces, in whole units."""
    return unit * maximum(ceildiv(ceildiv(extent, unit), maximum(count, 1)), 1)
