"""The loops of anything shaped like a matrix product: jobs, packed panels, and tiles of totals."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from ...ir.core import Value, Values
from ...ir.dialects.bases import Routine
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, estimate, floordiv, maximum, minimum, product, total
from ...ir.support.records import record
from ..schedule.blocking import (
    LHS,
    OUT,
    RHS,
    STREAMED_TERMS,
    Axes,
    Axis,
    Blocking,
    extent_of,
    unravel,
)
from ..schedule.nest import Nest
from ..schedule.tasks import chunk
from .access import Array, Lanes
from .kernel import Kernel, without_carries
from .nests import for_each
from .scalars import Scalar

# Multiplications in one unit of `Nest.work`.
MULTIPLICATIONS_IN_A_UNIT = 2
# A block's rows are too short for the processor to prefetch, so a larger operand gets hints.
CACHED_BYTES, PREFETCHED_TERMS = 2**20, 8
# A product this long repays compiling a tile's loop for several terms at a time.
SMALLEST_UNROLLED_PRODUCT, UNROLLED_TERMS = 2**25, 4
# Counters of some of a product's loops.
Counters = tuple[tuple[Axis, Size], ...]
# From a term's number in its block and its counters, to its element in each row of a strip.
_Factors = Callable[[Size, Sizes], list[Scalar]]


class Span(NamedTuple):
    start: Size
    stop: Size


@record
class Block:
    """What a job multiplies in one go. `origin` has its place in the batch, and its first term."""

    rows: Span
    columns: Span
    depth: Axes
    origin: Counters
    # Which of a job's blocks it is, if there may be several.
    is_first: Number | None = None
    is_last: Number | None = None


def extents(axes: Axes) -> Sizes:
    return tuple(axis.extent for axis in axes)


def arrays_behind(kernel: Kernel, values: Iterable[Value]) -> list[Array]:
    """Those that values are computed from element by element, the least broadcast first."""
    pending, found = list(values), dict[Value, None]()
    while pending:
        if (value := pending.pop(0)).shape and value not in found:
            found[value] = None
            is_pointwise = value.producer and not isinstance(value.producer, Routine)
            pending += value.producer.operands if value.producer and is_pointwise else ()
    arrays = (kernel.arrays[value] for value in found if value in kernel.arrays)
    return sorted(arrays, key=lambda array: array.strides.count(0))


class Tiles:
    """Each job packs a block of the right operands, and runs strips of rows over it.

    Rows and columns beyond the edges are computed too, into a buffer, and never stored. Every
    element is the same chain of operations wherever it lies, so threads do not change its bits.
    """

    is_triangle = False

    def __init__(
        self, kernel: Kernel, plan: Blocking, left: Values, right: Values, totals: Value
    ) -> None:
        self.kernel, self.plan, self.left, self.right = kernel, plan, left, right
        self.ranks = [len(value.shape) for value in (left[0], right[0], totals)]
        self.element, self.lanes = totals.element, Lanes(plan.lanes, None, 1)
        # A spare term keeps the panels from all falling in the same sets of the cache.
        self.panel_terms = plan.block_terms + 1
        is_long = estimate(plan.axes.multiplications) >= SMALLEST_UNROLLED_PRODUCT
        self.is_unrolled = is_long and len(plan.axes.depth) == 1

    def columns_of(self, block: Block, top: Size) -> Span:
        """Those that a strip needs."""
        return block.columns

    def fetch(self, block: Block, strip: Array, top: Size) -> bool:
        """Put in a strip the totals that its tiles start from, unless those are zeros."""
        return False

    def step(self, old: Scalar, left: Sequence[Scalar], right: Sequence[Scalar]) -> Scalar:
        """A total with one more term."""
        raise NotImplementedError

    def deliver(self, block: Block, strip: Array, top: Size) -> None:
        """Take a strip's totals for one block of terms."""
        raise NotImplementedError

    def emit(self) -> None:
        kernel, plan = self.kernel, self.plan
        height, self.job_columns = (kernel.named(n, 1) for n in plan.job_shape(self.is_triangle))
        rows, columns = extent_of(plan.axes.rows), plan.columns.extent
        cuts = ceildiv(rows, height), ceildiv(columns, self.job_columns)
        grid = (*extents(plan.batch), *map(kernel.named, cuts))

        def job(index: Sizes) -> None:
            *batch, down, across = map(kernel.named, unravel(index[0], grid))
            self._job(
                Block(
                    Span(*chunk(down * height, height, rows, rows)),
                    Span(*chunk(across * self.job_columns, self.job_columns, columns, columns)),
                    plan.axes.depth,
                    tuple(zip(plan.batch, batch, strict=True)),
                )
            )

        work = extent_of(plan.axes.batch) * plan.axes.multiplications
        jobs = Nest.over((product(grid),), floordiv(work, MULTIPLICATIONS_IN_A_UNIT))
        for_each(kernel, jobs, job)

    def index(
        self, role: int, block: Block, row: Size = 0, column: Size = 0, term: Sizes = ()
    ) -> Sizes:
        """In an operand or the result. Axes that are merged count along the last of them."""
        rows, index = self.plan.axes.rows, list[Size]([0] * self.ranks[role])
        within = zip(rows + block.depth, unravel(row, extents(rows)) + term, strict=False)
        for axis, counter in (*block.origin, *within, (self.plan.columns, column)):
            if (dimension := axis.dimensions[role]) is not None:
                index[dimension] += counter
        return tuple(index)

    def each_result(
        self,
        block: Block,
        strip: Array,
        top: Size,
        body: Callable[[Sizes, Size, Lanes], object],
        columns: Callable[[Size], Span] | None = None,
    ) -> None:
        """`body` takes a vector's index in the result, and its position and lanes in the strip."""
        kernel, width, first = self.kernel, self.plan.width, block.columns.start

        def along(row: Size) -> None:
            def visit(column: Size) -> None:
                index = self.index(OUT, block, top + row, first + column)
                body(index, strip.position((row, column)), Lanes(width, None, 1))

            start, stop = columns(top + row) if columns else block.columns
            kernel.vectorized(start - first, stop - first, width, [], without_carries(visit))

        kernel.each(0, minimum(block.rows.stop - top, self.plan.height), along)

    def _job(self, whole: Block) -> None:
        kernel, plan, step = self.kernel, self.plan, self.plan.depth_step
        outer, (cut, *inner) = whole.depth[: plan.cut_depth], whole.depth[plan.cut_depth :]
        grid = (*extents(outer), ceildiv(cut.extent, step))
        # With no terms at all, one empty block still writes the zeros.
        count, has_terms = maximum(product(grid), 1), minimum(extent_of(outer), 1)

        def run_block(number: Size) -> None:
            *leading, place = unravel(number, grid) if count != 1 else (0,) * len(grid)
            index = [has_terms * i for i in (*leading, place * step)]
            start, stop = chunk(index[-1], step, cut.extent, cut.extent)
            block = dataclasses.replace(
                whole,
                depth=(cut._replace(extent=kernel.named(has_terms * (stop - start))), *inner),
                origin=(*whole.origin, *zip((*outer, cut), index, strict=True)),
                is_first=None if count == 1 else kernel.number(number).eq(0),
                is_last=None if count == 1 else kernel.number(count - number).eq(1),
            )
            if plan.is_streamed:
                kernel.each(*block.rows, lambda row: self._streamed_strip(block, row), plan.height)
            else:
                panels = [self._packed_columns(block, value) for value in self.right]
                kernel.each(*block.rows, lambda row: self._strip(block, panels, row), plan.height)

        kernel.each(0, count, run_block)

    def _over_terms(
        self,
        depth: Axes,
        carries: list[Scalar],
        body: Callable[[Size, Sizes, list[Scalar]], list[Scalar]],
        index: Sizes = (),
        lanes: int | None = None,
    ) -> list[Scalar]:
        """`body` takes a term's number in the block, its counters, and the carries."""
        sizes = extents(depth)
        if len(index) == len(depth):
            number = total(i * product(sizes[k + 1 :]) for k, i in enumerate(index))
            return body(number, index, carries)

        def inner(counter: Size, carries: list[Scalar]) -> list[Scalar]:
            return self._over_terms(depth, carries, body, (*index, counter), lanes)

        if lanes and len(index) == len(depth) - 1:
            return self.kernel.vectorized(0, sizes[-1], lanes, carries, inner)
        count = sizes[len(index)]
        done: Size = 0
        if carries and self.is_unrolled:

            def several(first: Size, carries: list[Scalar]) -> list[Scalar]:
                for k in range(UNROLLED_TERMS):
                    carries = inner(first + k, carries)
                return carries

            done = UNROLLED_TERMS * floordiv(count, UNROLLED_TERMS)
            carries = self.kernel.loop(0, done, carries, several, UNROLLED_TERMS)
        return self.kernel.loop(done, count, carries, inner)

    def _prefetch(self, block: Block, column: Size, term: Sizes, value: Value) -> None:
        later = self.index(RHS, block, 0, column, (*term[:-1], term[-1] + PREFETCHED_TERMS))
        for array in arrays_behind(self.kernel, [value])[:1]:
            array.prefetch(array.position(later), self.plan.width)

    def _packed_columns(self, block: Block, value: Value) -> Array:
        """A right operand's block, as panels that tiles read from start to end."""
        kernel, plan, width, (first, stop) = self.kernel, self.plan, self.plan.width, block.columns
        packed = kernel.scratch((self.job_columns * self.panel_terms,), value.element)

        def across(body: Callable[[Size], object]) -> list[Scalar]:
            return kernel.vectorized(0, stop - first, width, [], without_carries(body))

        def copy(number: Size, term: Sizes, column: Size) -> list[Scalar]:
            if plan.columns.rhs == 1 and plan.right_bytes > CACHED_BYTES:
                self._prefetch(block, first + column, term, value)
            loaded = kernel.element(value, self.index(RHS, block, 0, first + column, term))
            packed.store(loaded, column * self.panel_terms + number * width, Lanes(width, None, 1))
            return []

        if abs(estimate(plan.columns.rhs)) <= abs(estimate(block.depth[-1].rhs)):
            self._over_terms(block.depth, [], lambda k, at, _: across(lambda j: copy(k, at, j)))
        else:
            across(lambda j: self._over_terms(block.depth, [], lambda k, at, _: copy(k, at, j)))
        return packed

    def _factors(self, block: Block, top: Size, value: Value) -> _Factors:
        """How to get one term's element from each row of a strip of a left operand."""
        kernel, plan, height = self.kernel, self.plan, self.plan.height
        is_whole = isinstance(count := extent_of(plan.axes.rows), int) and not count % height
        rows = [top + k if is_whole else minimum(top + k, count - 1) for k in range(height)]

        def in_place(_: Size, term: Sizes) -> list[Scalar]:
            return [kernel.element(value, self.index(LHS, block, row, 0, term)) for row in rows]

        # Many tiles across repay a copy that they share.
        is_shared = plan.has_far_terms and estimate(self.job_columns) >= 8 * plan.width
        if not (is_shared or value.producer):
            return in_place
        packed = kernel.scratch((height, self.panel_terms), value.element)

        def copy(number: Size, term: Sizes, _: list[Scalar]) -> list[Scalar]:
            for k, factor in enumerate(in_place(number, term)):
                kernel.store(factor, packed, (k, number))
            return []

        self._over_terms(block.depth, [], copy, lanes=None if plan.has_far_terms else plan.lanes)
        return lambda number, _: [kernel.load(packed, (k, number)) for k in range(height)]

    def _streamed_strip(self, block: Block, top: Size) -> None:
        """Add up a few terms at a time, all the way across, from the right operand's own rows."""
        kernel, plan, (first, stop) = self.kernel, self.plan, block.columns
        strip = kernel.scratch((plan.height, plan.widest_job + plan.width), self.element)
        factors, (depth,) = self._factors(block, top, *self.left), extents(block.depth)
        lanes = Lanes(plan.width, None, 1)

        def homes(column: Size) -> list[Size]:
            return [strip.position((row, column)) for row in range(plan.height)]

        def clear(column: Size) -> None:
            for home in homes(column):
                strip.store(Number.constant(kernel.build, 0, self.element), home, lanes)

        def tile(start: Size, column: Size) -> None:
            def add_term(term: Size, totals: list[Scalar]) -> list[Scalar]:
                if plan.right_bytes > kernel.target.last_cache:
                    self._prefetch(block, first + column, (term,), *self.right)
                index = self.index(RHS, block, 0, first + column, (term,))
                right = [kernel.element(value, index) for value in self.right]
                pairs = zip(totals, factors(term, (term,)), strict=True)
                return [self.step(old, [factor], right) for old, factor in pairs]

            totals = [strip.load(home, lanes) for home in homes(column)]
            totals = kernel.loop(start, minimum(start + STREAMED_TERMS, depth), totals, add_term)
            for home, new in zip(homes(column), totals, strict=True):
                strip.store(new, home, lanes)

        def across(start: Size) -> None:
            body = without_carries(partial(tile, start))
            kernel.vectorized(0, stop - first, plan.width, [], body)

        kernel.each(0, stop - first, clear, plan.width)
        kernel.each(0, depth, across, STREAMED_TERMS)
        self.deliver(block, strip, top)

    def _strip(self, block: Block, panels: list[Array], top: Size) -> None:
        kernel, plan, first = self.kernel, self.plan, block.columns.start
        # A row of a triangle may start anywhere, and its last vector then ends beyond the tiles.
        strip = kernel.scratch((plan.height, plan.widest_job + plan.width), self.element)
        start, stop = self.columns_of(block, top)
        places = list(itertools.product(range(plan.height), range(0, plan.width, plan.lanes)))

        def tiles() -> None:
            factors = [self._factors(block, top, value) for value in self.left]
            is_fetched = self.fetch(block, strip, top)

            def tile(column: Size) -> None:
                def add_term(number: Size, term: Sizes, totals: list[Scalar]) -> list[Scalar]:
                    at = column * self.panel_terms + number * plan.width
                    right = {
                        offset: [panel.load(at + offset, self.lanes) for panel in panels]
                        for offset in range(0, plan.width, plan.lanes)
                    }
                    left = list(zip(*(each(number, term) for each in factors), strict=True))
                    pairs = zip(places, totals, strict=True)
                    return [self.step(old, left[row], right[k]) for (row, k), old in pairs]

                homes = [strip.position((row, column + offset)) for row, offset in places]
                zero = Number.constant(kernel.build, 0, self.element, plan.lanes)
                totals = [strip.load(home, self.lanes) if is_fetched else zero for home in homes]
                for home, new in zip(
                    homes, self._over_terms(block.depth, totals, add_term), strict=True
                ):
                    strip.store(new, home, self.lanes)

            kernel.each(
                plan.width * floordiv(start - first, plan.width), stop - first, tile, plan.width
            )
            self.deliver(block, strip, top)

        kernel.each(0, minimum(stop - start, 1) if self.is_triangle else 1, lambda _: tiles())
