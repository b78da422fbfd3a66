"""Loops for reductions: with vectors and threads of their own, or across an outer loop's lanes."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...ir.dialects import mhlo
from ...ir.dialects.loops import Loop
from ...ir.sizes import (
    Size,
    Sizes,
    ceildiv,
    floordiv,
    interval,
    maximum,
    product,
    static,
    substitute_all,
)
from ..analysis.combiners import is_product
from ..analysis.indexing import reduced_index, reduced_shape
from ..schedule.nest import Nest
from ..schedule.planning import Place, plan_reduction, reducing, term_bits
from ..schedule.tasks import MOST_TASKS, Split, chunk
from .access import Array
from .kernel import Kernel, Level, Tile, compute, without_carries
from .nests import Bounds, run_loops, tasks_for
from .reducers import Reducer
from .scalars import Scalar

# Terms that each lane adds up plainly, before the block joins a compensated total. NumPy's
# pairwise summation adds as many, so errors are as small.
TERMS_IN_A_BLOCK = 16
# Rows longer than this are each a stream to the prefetcher, which follows only so many.
LONGEST_SHORT_ROW, MOST_STREAMS = 1024, 8
# Each task that reduces rows of a tile needs its own accumulators, which must fit the stack.
MOST_TILE_TASKS, MOST_ACCUMULATORS = 8, 2**13

# Gives the totals with the terms at some counters of a nest taken in.
Adder = Callable[[Sizes, list[Scalar]], list[Scalar]]


@compute.register
def _(op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return _Reduction(op, kernel, index).emit()


class _Reduction:
    def __init__(self, op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> None:
        self.op, self.kernel, self.index = op, kernel, index
        self.reducer, self.outer = Reducer(op, kernel), kernel.vector_loop(index)
        self._bits, tile = term_bits(op), kernel.tile_around(index)
        lanes = self.outer.lanes if self.outer else None
        place = Place(len(kernel.levels) == 1, lanes, tile.stop - tile.start if tile else None)
        loops = kernel.scheduled.get(op)
        if loops is None or (lanes and any(loop.lanes for loop in loops)):
            loops = plan_reduction(op, kernel.arrays, place, kernel.around)
        probe = reducing(op, index, kernel.arrays, place.registers(op, kernel.target))
        self.nest = Nest.scheduled(reduced_shape(op), loops, probe)

    def emit(self) -> list[Scalar]:
        kernel, nest, reducer = self.kernel, self.nest, self.reducer
        add = self._adder_at(self.index)
        if not reducer.regroups:
            return self._fold(nest, add, {})
        if all(loop.is_unrolled and nest.extent(loop) != 0 for loop in nest.loops):
            counters = itertools.product(*(range(static(nest.extent(loop))) for loop in nest.loops))
            sources = (reduced_index(self.op, self.index, nest.index(each)) for each in counters)
            terms = [[kernel.element(value, at) for value in self.op.inputs] for at in sources]
            return reducer.combine(reducer.inits, reducer.tree(terms))
        if self.outer and (tile := kernel.tile_around(self.index)):
            return reducer.finish(self._by_tile(self.outer, tile))
        tasks = tasks_for(kernel, nest)
        if tasks:
            return reducer.finish(self._in_tasks(tasks, add))
        if nest.loops[0].is_peeled:
            return self._with_last_terms_apart(add)
        return reducer.finish(self._fold(nest, add, {}))

    def _with_last_terms_apart(self, add: Adder) -> list[Scalar]:
        """Whole vectors, and then at least one term as a scalar."""
        (loop,), reducer, lanes = self.nest.loops, self.reducer, self.nest.lanes or 1
        extent = self.nest.extent(loop)
        whole = lanes * self.kernel.named(floordiv(maximum(extent - 1, 0), lanes))
        nest = Nest((whole,), (Loop((0,), lanes),))
        # BLAS does not compensate either, and a short dot product would wait for that.
        if all(map(is_product, self.op.inputs)):
            totals = reducer.across_lanes(self._plainly(nest, add, {}), lanes)
        else:
            totals = self._fold(nest, add, {})
        return self.kernel.loop(
            whole, extent, reducer.finish(totals), lambda k, old: add((k,), old)
        )

    def _adder_at(self, index: Sizes) -> Adder:
        def add(counters: Sizes, totals: list[Scalar]) -> list[Scalar]:
            source = reduced_index(self.op, index, self.nest.index(counters))
            return self.reducer.take_in(totals, source)

        return add

    def _lanes(self, nest: Nest) -> int | None:
        return self.outer.lanes if self.outer else nest.lanes

    def _plainly(self, nest: Nest, add: Adder, bounds: Bounds, outer: Sizes = ()) -> list[Scalar]:
        start = self.reducer.start(self._lanes(nest))
        return run_loops(self.kernel, nest, start, add, bounds, outer)

    def _in_blocks(
        self,
        nest: Nest,
        bounds: Bounds,
        carries: Sequence[Scalar],
        body: Callable[[Bounds, Sizes, list[Scalar]], Sequence[Scalar]],
        terms: int = TERMS_IN_A_BLOCK,
    ) -> list[Scalar]:
        """Loop over blocks of terms. `body` takes a block's bounds and the outer counters."""
        depth = next((k for k, loop in enumerate(nest.loops) if loop.lanes), len(nest.loops) - 1)
        start, stop = bounds.get(depth, (0, nest.extent(nest.loops[depth])))
        length = terms * (nest.loops[depth].lanes or 1)

        def blocks(outer: Sizes, carries: list[Scalar]) -> list[Scalar]:
            def block(first: Size, carries: list[Scalar]) -> Sequence[Scalar]:
                return body(
                    {**bounds, depth: chunk(first, length, stop - start, stop)}, outer, carries
                )

            return self.kernel.loop(start, stop, carries, block, length)

        return run_loops(self.kernel, nest, carries, blocks, bounds, until=depth)

    def _fold(self, nest: Nest, add: Adder, bounds: Bounds) -> list[Scalar]:
        reducer = self.reducer
        count = product(ceildiv(nest.extent(loop), loop.lanes or 1) for loop in nest.loops)

        if not reducer.float_sums or interval(count)[1] <= TERMS_IN_A_BLOCK:
            totals = self._plainly(nest, add, bounds)
            return reducer.across_lanes(totals, nest.lanes) if nest.lanes else totals
        wide, results = nest.lanes or 1, len(self.op.results)
        lanes = min(wide, max(self.kernel.target.vector_bits // self._bits, 1))
        carried = lanes if nest.lanes else self._lanes(nest)

        def add_block(block: Bounds, outer: Sizes, state: list[Scalar]) -> list[Scalar]:
            """A block is accumulated one step late, so that a short sum need not wait for that."""
            subtotals = reducer.narrowed(self._plainly(nest, add, block, outer), wide, lanes)
            return subtotals + reducer.accumulate(state[results:], state[:results])

        empty = reducer.start(carried) + reducer.empty_accumulator(carried)
        state = self._in_blocks(nest, bounds, empty, add_block)
        totals = reducer.combine(reducer.totals_of(state[results:]), state[:results])
        return reducer.across_lanes(totals, lanes) if nest.lanes else totals

    def _in_tasks(self, tasks: Split, add: Adder) -> list[Scalar]:
        """Each task reduces its share, and their results are combined in order."""
        kernel = self.kernel
        partials = [kernel.scratch((MOST_TASKS,), result.element) for result in self.op.results]

        def task(number: Size) -> None:
            self._store(
                partials, number, self._fold(self.nest, add, {tasks.depth: tasks.bounds(number)})
            )

        def add_partial(at: Sizes, totals: list[Scalar]) -> list[Scalar]:
            return self.reducer.combine(totals, self._load(partials, *at))

        kernel.parallel(tasks.count, task)
        return self._fold(Nest.over((tasks.count,)), add_partial, {})

    def _by_tile(self, loop: Level, tile: Tile) -> list[Scalar]:
        """Reduce a whole tile of columns, a block of rows at a time, so as to read along rows."""
        kernel, reducer, lanes, column = self.kernel, self.reducer, loop.lanes, loop.index
        assert lanes and column

        def across(
            accumulators: list[Array], accumulator_at: Callable[[Size], list[Scalar]]
        ) -> None:
            update = without_carries(
                lambda j: self._store(accumulators, j - tile.start, accumulator_at(j))
            )
            kernel.over_tile(tile, lanes, [], update)

        def accumulate_rows(accumulators: list[Array], rows: Bounds) -> None:
            def add_block(block: Bounds, outer: Sizes, _: list[Scalar]) -> list[Scalar]:
                def updated(j: Size) -> list[Scalar]:
                    add = self._adder_at(substitute_all(self.index, {column: j}))
                    subtotals = self._plainly(self.nest, add, block, outer)
                    return reducer.accumulate(self._load(accumulators, j - tile.start), subtotals)

                across(accumulators, updated)
                return []

            across(accumulators, lambda _: reducer.empty_accumulator(lanes))
            height = MOST_STREAMS if tile.typical > LONGEST_SHORT_ROW else TERMS_IN_A_BLOCK
            self._in_blocks(self.nest, rows, [], add_block, height)

        def accumulate_tile() -> list[Array]:
            """Each task has a row of accumulators, and these are then added into the first."""
            work = self.nest.work * (tile.stop - tile.start)
            most = min(MOST_TILE_TASKS, MOST_ACCUMULATORS // tile.capacity // 2 * 2)
            tasks = tasks_for(kernel, replace(self.nest, work=work), within=1, most=most)
            # Even with no rows to reduce, one task runs and empties its accumulators.
            count = kernel.named(maximum(tasks.count, 1), 1) if tasks else 1
            tables = [
                kernel.scratch((most if tasks else 1, tile.capacity), each.element)
                for each in reducer.empty_accumulator(lanes)
            ]

            def row(task: Size) -> list[Array]:
                return [table.row(task) for table in tables]

            def add_row(task: Size) -> None:
                def joined(j: Size) -> list[Scalar]:
                    accumulator, more = (self._load(row(k), j - tile.start) for k in (0, task))
                    return reducer.accumulate(accumulator, reducer.totals_of(more))

                across(row(0), joined)

            kernel.parallel(
                count,
                lambda k: accumulate_rows(row(k), {tasks.depth: tasks.bounds(k)} if tasks else {}),
            )
            if tasks:
                kernel.each(1, count, add_row)
            return row(0)

        key = (self.op, substitute_all(self.index, {column: tile.start}))
        with kernel.hoisted((tile.start,)) as level:
            if key not in level.buffers:
                level.buffers[key] = accumulate_tile()
        return reducer.totals_of(self._load(level.buffers[key], column - tile.start))

    def _load(self, arrays: Sequence[Array], position: Size) -> list[Scalar]:
        return [self.kernel.load(array, (position,)) for array in arrays]

    def _store(self, arrays: Sequence[Array], position: Size, scalars: Sequence[Scalar]) -> None:
        for array, scalar in zip(arrays, scalars, strict=True):
            self.kernel.store(scalar, array, (position,))
