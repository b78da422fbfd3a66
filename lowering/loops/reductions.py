"""Loops for reductions: with vectors and threads of their own, or across an outer loop's lanes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from ...ir.dialects import mhlo
from ...ir.sizes import Size, Sizes, ceildiv, product, static, substitute_all
from ..indexing import Read, reduced_index, reduced_shape
from .access import Array
from .kernel import Kernel, Level, Tile, compute
from .nests import MOST_TASKS, Bounds, Split, chunk, run_loops, split
from .planning import Loop, Nest, Work, plan_nest, work_for
from .reducers import Reducer
from .scalars import Scalar

# Terms that each lane adds up plainly, before the block joins a compensated total. NumPy's
# pairwise summation adds as many, so errors are as small.
TERMS_IN_A_BLOCK = 16

Terms = Callable[[Sizes], list[Scalar]]


@compute.register
def _(op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return _Reduction(op, kernel, index).emit()


class _Reduction:
    def __init__(self, op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> None:
        self.op, self.kernel, self.index = op, kernel, index
        self.reducer, self.outer = Reducer(op, kernel), kernel.vector_loop(index)
        vector_bits = kernel.vector_bits if self.reducer.regroups and not self.outer else None
        self.nest = plan_nest(reduced_shape(op), self._probe, vector_bits, is_reduction=True)

    def emit(self) -> list[Scalar]:
        kernel, nest, reducer = self.kernel, self.nest, self.reducer
        terms = self._terms_at(self.index)
        if not reducer.regroups:
            return self._fold(nest, terms, {})
        if all(loop.is_unrolled and loop.extent != 0 for loop in nest.loops):
            counters = itertools.product(*(range(static(loop.extent)) for loop in nest.loops))
            return reducer.combine(reducer.inits, reducer.tree(list(map(terms, counters))))
        if self.outer and (tile := kernel.tile_around(self.index)):
            return reducer.finish(self._by_tile(self.outer, tile))
        tasks = split(kernel, nest)
        return reducer.finish(
            self._in_tasks(tasks, terms) if tasks else self._fold(nest, terms, {})
        )

    def _probe(self, reduced: Sizes) -> list[Work]:
        source = reduced_index(self.op, self.index, reduced)
        found = work_for([Read(value, source) for value in self.op.inputs], self.kernel.arrays)
        bits = max(value.element.real.stored.bits for value in self.op.inputs)
        return [*found, Work(reduced, len(self.op.body.ops), bits)]

    def _terms_at(self, index: Sizes) -> Terms:
        def terms(counters: Sizes) -> list[Scalar]:
            source = reduced_index(self.op, index, self.nest.index(counters))
            return [self.kernel.element(value, source) for value in self.op.inputs]

        return terms

    def _lanes(self, nest: Nest) -> int | None:
        return self.outer.lanes if self.outer else nest.lanes

    def _plainly(self, nest: Nest, terms: Terms, bounds: Bounds, outer: Sizes = ()) -> list[Scalar]:
        def add(counters: Sizes, totals: list[Scalar]) -> list[Scalar]:
            return self.reducer.combine(totals, terms(counters))

        start = self.reducer.start(self._lanes(nest))
        return run_loops(self.kernel, nest, start, add, bounds, outer)

    def _in_blocks(
        self,
        nest: Nest,
        bounds: Bounds,
        carries: Sequence[Scalar],
        body: Callable[[Bounds, Sizes, list[Scalar]], Sequence[Scalar]],
    ) -> list[Scalar]:
        """Loop over blocks of terms. `body` takes a block's bounds and the outer counters."""
        depth = next((k for k, loop in enumerate(nest.loops) if loop.lanes), len(nest.loops) - 1)
        start, stop = bounds.get(depth, (0, nest.loops[depth].extent))
        length = TERMS_IN_A_BLOCK * (nest.loops[depth].lanes or 1)

        def blocks(outer: Sizes, carries: list[Scalar]) -> list[Scalar]:
            def block(first: Size, carries: list[Scalar]) -> Sequence[Scalar]:
                return body(
                    {**bounds, depth: chunk(first, length, stop - start, stop)}, outer, carries
                )

            return self.kernel.loop(start, stop, carries, block, length)

        return run_loops(self.kernel, nest, carries, blocks, bounds, until=depth)

    def _fold(self, nest: Nest, terms: Terms, bounds: Bounds) -> list[Scalar]:
        reducer = self.reducer
        count = product(ceildiv(loop.extent, loop.lanes or 1) for loop in nest.loops)

        def add_block(block: Bounds, outer: Sizes, tally: list[Scalar]) -> list[Scalar]:
            return reducer.add_to_tally(tally, self._plainly(nest, terms, block, outer))

        if reducer.is_float_sum and not (isinstance(count, int) and count <= TERMS_IN_A_BLOCK):
            tally = reducer.empty_tally(self._lanes(nest))
            totals = reducer.totals_of(self._in_blocks(nest, bounds, tally, add_block))
        else:
            totals = self._plainly(nest, terms, bounds)
        return reducer.across_lanes(totals, nest.lanes) if nest.lanes else totals

    def _in_tasks(self, tasks: Split, terms: Terms) -> list[Scalar]:
        """Each task reduces its share, and their results are combined in order."""
        kernel = self.kernel
        partials = [kernel.scratch((MOST_TASKS,), result.element) for result in self.op.results]

        def task(number: Size) -> None:
            self._store(
                partials, number, self._fold(self.nest, terms, {tasks.depth: tasks.bounds(number)})
            )

        kernel.parallel(tasks.count, task)
        return self._fold(
            Nest(1, [Loop(0, tasks.count)], 0), lambda at: self._load(partials, *at), {}
        )

    def _by_tile(self, loop: Level, tile: Tile) -> list[Scalar]:
        """Reduce a whole tile of columns, a block of rows at a time, so as to read along rows."""
        kernel, reducer, lanes, column = self.kernel, self.reducer, loop.lanes, loop.index
        assert lanes and column

        def across(tally_at: Callable[[Size], list[Scalar]]) -> list[Scalar]:
            def update(j: Size, _: list[Scalar]) -> list[Scalar]:
                self._store(tallies, j - tile.start, tally_at(j))
                return []

            return kernel.over_tile(tile, lanes, [], update)

        def add_block(block: Bounds, outer: Sizes, _: list[Scalar]) -> list[Scalar]:
            def updated(j: Size) -> list[Scalar]:
                terms = self._terms_at(substitute_all(self.index, {column: j}))
                subtotals = self._plainly(self.nest, terms, block, outer)
                return reducer.add_to_tally(self._load(tallies, j - tile.start), subtotals)

            return across(updated)

        key = (self.op, substitute_all(self.index, {column: tile.start}))
        with kernel.hoisted((tile.start,)) as level:
            if key not in level.buffers:
                empty = reducer.empty_tally(lanes)
                tallies = level.buffers[key] = [
                    kernel.scratch((tile.capacity,), each.element) for each in empty
                ]
                across(lambda _: empty)
                self._in_blocks(self.nest, {}, [], add_block)
        return reducer.totals_of(self._load(level.buffers[key], column - tile.start))

    def _load(self, arrays: Sequence[Array], position: Size) -> list[Scalar]:
        return [self.kernel.load(array, (position,)) for array in arrays]

    def _store(self, arrays: Sequence[Array], position: Size, scalars: Sequence[Scalar]) -> None:
        for array, scalar in zip(arrays, scalars, strict=True):
            self.kernel.store(scalar, array, (position,))
