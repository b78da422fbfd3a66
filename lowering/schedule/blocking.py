"""The cost model for a matrix product: how it is cut to fit the registers, caches and threads."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...ir.dialects import mhlo
from ...ir.sizes import Size, Sizes, ceildiv, estimate, floordiv, maximum, minimum, mod, product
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
# The rows of a tile each take an address register.
MOST_TILE_ROWS = 8
# Multiply-adds that must be under way at once to keep the processor busy.
FMA_PIPELINE = 8
# A load this far from the last one costs so many multiply-adds.
FAR_BYTES, CACHE_MISS = 256, 8


class Axis(NamedTuple):
    """A loop of a product, and how far each step of it moves in the two operands and the result."""

    extent: Size
    lhs: Size
    rhs: Size
    out: Size

    def swapped(self) -> Axis:
        return self._replace(lhs=self.rhs, rhs=self.lhs)

    def continues(self, inner: Axis) -> bool:
        """Whether each step moves on from where the inner axis ends, so that the two are one."""
        return all(
            long == short * inner.extent for long, short in zip(self[1:], inner[1:], strict=True)
        )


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
    return tuple(merged) or (Axis(1, 1, 1, 1),)


@record
class Contraction:
    """A product's axes, of which each group has several if the operands are windows, say."""

    batch: Axes
    rows: Axes
    columns: Axes
    depth: Axes

    @staticmethod
    def of(op: mhlo.DotGeneral, lhs: Sizes, rhs: Sizes, out: Sizes) -> Contraction:
        """The op's axes, from the strides of its operands and result."""
        (batch, rows, depth), (rhs_batch, columns, rhs_depth) = op.lhs_axes, op.rhs_axes
        left, right, steps = op.lhs.shape, op.rhs.shape, iter(out)
        stacks, terms = zip(batch, rhs_batch, strict=True), zip(depth, rhs_depth, strict=True)
        groups = (
            [Axis(left[a], lhs[a], rhs[b], next(steps)) for a, b in stacks],
            [Axis(left[a], lhs[a], 0, next(steps)) for a in rows],
            [Axis(right[b], 0, rhs[b], next(steps)) for b in columns],
            sorted(
                (Axis(left[a], lhs[a], rhs[b], 0) for a, b in terms),
                key=lambda axis: -abs(estimate(axis.lhs)) - abs(estimate(axis.rhs)),
            ),
        )
        return Contraction(*map(_merged, groups))

    def transposed(self) -> Contraction:
        """The same product, with the operands exchanged."""
        groups = self.batch, self.columns, self.rows, self.depth
        return Contraction(*(tuple(axis.swapped() for axis in axes) for axes in groups))

    @property
    def is_of_matrices(self) -> bool:
        return len(self.rows) == len(self.columns) == len(self.depth) == 1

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

    axes: Contraction
    lanes: int
    height: int
    vectors: int
    element_bytes: int

    @staticmethod
    def cheapest(axes: Contraction, element_bits: int, target: Target) -> Blocking:
        candidates = (
            Blocking(axes, target.vector_bits // element_bits, height, vectors, element_bits // 8)
            for vectors in (1, 2, 4)
            for height in range(1, MOST_TILE_ROWS + 1)
            if (height + 1) * vectors < target.vector_registers
        )
        return min(candidates, key=Blocking.cost)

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
            return most
        # A short last block would pay for a whole pass over the result.
        return max(math.ceil(cut.extent / max(round(cut.extent / most + 0.25), 1)), 1)

    @property
    def block_terms(self) -> Size:
        return self.depth_step * extent_of(self.axes.depth[self.cut_depth + 1 :])

    def job_shape(self) -> tuple[Size, Size]:
        """The rows and columns of a job, which are whole tiles."""
        rows, columns = extent_of(self.axes.rows), self.columns.extent
        terms = max(min(estimate(self.block_terms), estimate(extent_of(self.axes.depth))), 64)
        widest = max(PACKED_BYTES // (self.element_bytes * terms * self.width), 1) * self.width
        down, across = ceildiv(rows, JOB_ROWS), ceildiv(columns, widest)
        if estimate(extent_of(self.batch)) < 4:
            share = minimum(floordiv(self.axes.multiplications, SMALLEST_SHARED_PRODUCT), 1)
            if estimate(rows) > estimate(columns):
                down += share * mod(down, 2)
            else:
                across += share * mod(across, 2)
        return _share(rows, down, self.height), _share(columns, across, self.width)


def _share(extent: Size, count: Size, unit: int) -> Size:
    """The length of each of `count` even pieces, in whole units."""
    return unit * maximum(ceildiv(ceildiv(extent, unit), maximum(count, 1)), 1)
