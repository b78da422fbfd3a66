"""Reductions: across the lanes of an outer loop, or with vectors and threads of their own."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ...ir.core import Block
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, minimum, product, static
from ...ir.types import Array, Element
from ..indexing import Read, reduced_index, reduced_shape
from . import scalars
from .kernel import Kernel, compute
from .nests import MOST_TASKS, Body, Split, run_loops, split
from .planning import Loop, Nest, Work, plan_nest, work_for
from .scalars import Scalar, from_parts, parts

# Terms that each lane adds up plainly, before the block joins a compensated total. This is
# as many as NumPy's pairwise summation does, so errors are as small.
SUMMED_IN_A_BLOCK = 16


@compute.register
def _(op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return _Reduction(op, kernel, index).emit()


def _primitive(body: Block) -> mhlo.Primitive | None:
    """The one function that a reducer applies to its arguments, if that is all it does."""
    match body.ops:
        case [mhlo.Elementwise() as op] if body.results == op.results:
            return op.primitive if set(op.inputs) == set(body.arguments) else None
    return None


def _identity(primitive: mhlo.Primitive | None, element: Element) -> Array | None:
    zero = np.zeros((), element.dtype)
    if primitive in (mhlo.ADD, mhlo.OR, mhlo.XOR):
        return np.asarray(-zero) if element.kind in "fc" else zero
    if primitive is mhlo.AND:
        return np.asarray(~zero)
    return np.ones_like(zero) if primitive is mhlo.MULTIPLY else None


def _only_chooses(body: Block) -> bool:
    """Whether a reducer gives back one of its arguments, as `max` and `argmax` do."""
    return all(
        isinstance(op := result.producer, mhlo.Select)
        and {op.on_true, op.on_false} <= set(body.arguments)
        for result in body.results
    ) or _primitive(body) in (mhlo.MAXIMUM, mhlo.MINIMUM)


class _Reduction:
    """Terms are regrouped only if the reducer has a value that any group can start from."""

    def __init__(self, op: mhlo.Reduce, kernel: Kernel, index: Sizes) -> None:
        self.op, self.kernel, self.index = op, kernel, index
        element, primitive = op.results[0].element, _primitive(op.body)
        outer = kernel.vector_loop(index)
        self.outer_lanes = outer.lanes if outer else None
        self.inits = [kernel.element(value, ()) for value in op.init_values]
        self.identity = _identity(primitive, element)
        self.regroups = self.identity is not None or _only_chooses(op.body)
        self.is_float_sum = primitive is mhlo.ADD and element.kind in "fc"

    def emit(self) -> list[Scalar]:
        kernel, shape = self.kernel, reduced_shape(self.op)
        vector_bits = kernel.vector_bits if self.regroups and not self.outer_lanes else None
        nest = plan_nest(shape, self._probe, vector_bits, is_reduction=True)
        tasks = split(kernel, nest) if self.regroups else None

        def terms(counters: Sizes) -> list[Scalar]:
            source = reduced_index(self.op, self.index, nest.index(counters))
            return [kernel.element(value, source) for value in self.op.inputs]

        def add_terms(counters: Sizes, totals: list[Scalar]) -> list[Scalar]:
            return self._combine(totals, terms(counters))

        if tasks:
            total = self._in_tasks(nest, tasks, add_terms)
        elif self.regroups and all(loop.is_unrolled for loop in nest.loops) and 0 not in shape:
            counters = itertools.product(*(range(static(loop.extent)) for loop in nest.loops))
            return self._combine(self.inits, self._tree(list(map(terms, counters))))
        else:
            total = self._fold(nest, add_terms, {})
        return total if self.identity is None else self._combine(self.inits, total)

    def _probe(self, reduced: Sizes) -> list[Work]:
        source = reduced_index(self.op, self.index, reduced)
        found = work_for([Read(value, source) for value in self.op.inputs], self.kernel.arrays)
        bits = max(value.element.real.stored.bits for value in self.op.inputs)
        return [*found, Work(reduced, len(self.op.body.ops), bits)]

    def _combine(self, left: Sequence[Scalar], right: Sequence[Scalar]) -> list[Scalar]:
        lanes = next(
            (part.lanes for each in (*left, *right) for part in parts(each) if part.lanes), None
        )
        combined = self.kernel.call(self.op.body, [*left, *right])
        return [scalars.spread(each, lanes) for each in combined]

    def _tree(self, terms: list[list[Scalar]]) -> list[Scalar]:
        half = (len(terms) + 1) // 2
        return (
            self._combine(self._tree(terms[:half]), self._tree(terms[half:]))
            if terms[1:]
            else terms[0]
        )

    def _start(self, lanes: int | None) -> list[Scalar]:
        start = self.inits
        if self.identity is not None:
            start = [scalars.constant(self.kernel.build, self.identity, self.op.result.element)]
        return [scalars.spread(each, lanes) for each in start]

    def _fold(self, nest: Nest, add: Body, bounds: dict[int, tuple[Size, Size]]) -> list[Scalar]:
        lanes = nest.lanes or self.outer_lanes
        count = product(ceildiv(loop.extent, loop.lanes or 1) for loop in nest.loops)
        if self.is_float_sum and not (isinstance(count, int) and count <= SUMMED_IN_A_BLOCK):
            totals = [self._sum_in_blocks(nest, add, bounds, lanes)]
        else:
            totals = run_loops(self.kernel, nest, self._start(lanes), add, bounds)
        return self._across_lanes(totals, nest.lanes) if nest.lanes else totals

    def _sum_in_blocks(
        self, nest: Nest, add: Body, bounds: dict[int, tuple[Size, Size]], lanes: int | None
    ) -> Scalar:
        kernel, (zero,) = self.kernel, self._start(lanes)
        depth = next((k for k, loop in enumerate(nest.loops) if loop.lanes), len(nest.loops) - 1)
        loop = nest.loops[depth]
        start, stop = bounds.get(depth, (0, loop.extent))
        length = SUMMED_IN_A_BLOCK * (loop.lanes or 1)

        def blocks(outer: Sizes, carries: list[Scalar]) -> list[Scalar]:
            def block(first: Size, carries: list[Scalar]) -> list[Scalar]:
                within = {**bounds, depth: (first, minimum(first + length, stop))}
                (subtotal,) = run_loops(kernel, nest, [zero], add, within, outer)
                pairs = map(_add_compensated, *map(parts, (*carries, subtotal)))
                return list(map(from_parts, zip(*pairs, strict=True)))

            return kernel.loop(start, stop, carries, block, length)

        total, error = run_loops(kernel, nest, [zero, zero], blocks, bounds, until=depth)
        # An infinite total has made its error NaN.
        return from_parts(
            (abs(rounded) < np.inf).select(rounded + lost, rounded)
            for rounded, lost in zip(parts(total), parts(error), strict=True)
        )

    def _across_lanes(self, totals: list[Scalar], lanes: int) -> list[Scalar]:
        while lanes > 1:
            lanes //= 2
            low, high = (
                [from_parts(part.shuffle(picks) for part in parts(total)) for total in totals]
                for picks in (range(lanes), range(lanes, 2 * lanes))
            )
            totals = self._combine(low, high)
        return [from_parts(part.lane(0) for part in parts(total)) for total in totals]

    def _in_tasks(self, nest: Nest, tasks: Split, add: Body) -> list[Scalar]:
        """Each task reduces its share, and their results are combined in order."""
        kernel = self.kernel
        partials = [kernel.scratch((MOST_TASKS,), result.element) for result in self.op.results]

        def task(number: Size) -> None:
            totals = self._fold(nest, add, {tasks.depth: tasks.bounds(number)})
            for partial, total in zip(partials, totals, strict=True):
                kernel.store(total, partial, (number,))

        def add_partials(counters: Sizes, totals: list[Scalar]) -> list[Scalar]:
            return self._combine(totals, [kernel.load(partial, counters) for partial in partials])

        kernel.parallel(tasks.count, task)
        return self._fold(Nest(1, [Loop(0, tasks.count)], 0), add_partials, {})


def _add_compensated(total: Number, error: Number, term: Number) -> tuple[Number, Number]:
    """Knuth's two-sum: the rounded total, and the error so far with what this rounding lost."""
    rounded = total + term
    taken = rounded - total
    return rounded, error + ((total - (rounded - taken)) + (term - taken))
