"""Loops for a traversal: one pass down a matrix, with a few rows side by side."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, estimate, floordiv, maximum, minimum
from ..analysis.indexing import reduced_index
from ..schedule.tasks import chunk, task_pairs
from .access import Array
from .kernel import Kernel, without_carries
from .reducers import add_compensated, add_term, corrected
from .reductions import TERMS_IN_A_BLOCK
from .routines import run_routine
from .rows import output_arrays
from .scalars import Scalar, real_number

# Rows that run side by side. Each is a stream for the prefetcher, and a chain of additions.
JAMMED_ROWS = 4
# Registers for the running totals of a group of rows.
ROW_TOTALS = 8
# A block of rows, which the next phase reads again, takes about this much of the cache.
TRAVERSED_BYTES = 2**14
# Each task's totals of the columns are added up by one thread, which these many rows repay.
ROWS_IN_A_TASK, MOST_SUMMING_TASKS = 128, 16
# One element of one result, in the units of `Nest.work`.
ELEMENT_WORK = 4


@run_routine.register
def _(op: lmhlo.Traversal, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    _Traversal(op, kernel, output_arrays(kernel, outputs, op.results)).emit()
    return ()


class _Output(NamedTuple):
    value: Value
    array: Array


class _Phase(NamedTuple):
    """Its sums are results of reductions. `known` is what earlier phases have stored."""

    matrices: list[_Output]
    vectors: list[_Output]
    row_sums: list[Value]
    column_sums: list[Value]
    known: list[_Output]


def _reduction(total: Value) -> tuple[mhlo.Reduce, int]:
    op = total.producer
    assert isinstance(op, mhlo.Reduce)
    return op, op.results.index(total)


def _sums_for(outputs: Iterable[_Output], stored: Values) -> list[Value]:
    """The totals that outputs are computed from, other than by way of a stored value."""
    pending, seen, found = [each.value.producer for each in outputs], set(), list[Value]()
    while pending:
        if (op := pending.pop()) is None or op in seen:
            continue
        seen.add(op)
        if isinstance(op, mhlo.Reduce):
            found += op.results
        else:
            pending += (x.producer for x in op.operands if x not in stored)
    return found


class _Traversal:
    """A task takes its rows in *stretches*, a stretch in *blocks*, and a block in *groups*.

    The rows of a group are read side by side, a block stays in the cache from one phase to the
    next, and a stretch is added to the columns' compensated totals at once.
    """

    def __init__(self, op: lmhlo.Traversal, kernel: Kernel, arrays: list[Array]) -> None:
        self.op, self.kernel = op, kernel
        outputs = list(map(_Output, op.values, arrays))
        self.column_outputs = [outputs[k] for k in op.column_totals]
        self.phases: list[_Phase] = []
        known: list[_Output] = []
        for _, group in itertools.groupby(range(len(outputs)), op.phases.__getitem__):
            own = [outputs[k] for k in group]
            late = [each for each in own if each in self.column_outputs]
            matrices = [each for each in own if len(each.value.shape) == 2]
            vectors = [each for each in own if each not in late + matrices]
            along, down = (_sums_for(each, op.values) for each in (vectors, late))
            self.phases.append(_Phase(matrices, vectors, along, down, known))
            known = known + matrices + vectors
        self.column_sums = [total for phase in self.phases for total in phase.column_sums]
        bits = max(x.element.real.stored.bits for x in (*op.values, *kernel.arrays))
        self.lanes = kernel.target.vector_bits // bits
        self.stretch = self.block = TERMS_IN_A_BLOCK * JAMMED_ROWS
        row_bytes = estimate(op.columns) * bits // 8
        while (
            self.phases[1:]
            and self.block > JAMMED_ROWS
            and self.block * row_bytes > TRAVERSED_BYTES
        ):
            self.block //= 2

    def emit(self) -> None:
        kernel, rows, columns = self.kernel, self.op.rows, self.op.columns
        passes = sum(len(x.matrices + x.row_sums + x.column_sums) for x in self.phases)
        pairs = task_pairs(rows * columns * passes * ELEMENT_WORK, kernel.around, kernel.named)
        if self.column_sums:
            repaid = maximum(floordiv(rows, 2 * ROWS_IN_A_TASK), 1)
            pairs = minimum(pairs, minimum(repaid, MOST_SUMMING_TASKS // 2))
        count = kernel.named(maximum(2 * pairs, 1), 1)
        length = JAMMED_ROWS * kernel.named(ceildiv(ceildiv(rows, JAMMED_ROWS), count))
        tables = [kernel.scratch((count, columns), total.element) for total in self.column_sums]

        def task(number: Size) -> None:
            start, stop = (kernel.named(minimum(k * length, rows)) for k in (number, number + 1))
            self._task(start, stop, [table.row(number) for table in tables])

        kernel.parallel(count, task)
        if tables:
            self._across(lambda column: self._finish_columns(tables, count, column))

    def _across(self, body: Callable[[Size], object]) -> None:
        self.kernel.vectorized(0, self.op.columns, self.lanes, [], without_carries(body))

    def _zero(self, total: Value, lanes: int | None) -> Number:
        return Number.constant(self.kernel.build, -0.0, total.element, lanes)

    def _load(self, array: Array, *index: Size) -> Number:
        return real_number(self.kernel.load(array, index))

    def _task(self, start: Size, stop: Size, totals: list[Array]) -> None:
        kernel, sums = self.kernel, self.column_sums
        recent, errors = (
            [kernel.scratch((self.op.columns,), total.element) for total in sums] for _ in range(2)
        )

        def clear(column: Size) -> None:
            for total, array in zip(sums * 3, totals + errors + recent, strict=True):
                kernel.store(self._zero(total, None), array, (column,))

        def settle(column: Size) -> None:
            for total, *arrays in zip(sums, totals, errors, recent, strict=True):
                new = add_compensated(*(self._load(array, column) for array in arrays))
                for array, number in zip(arrays, (*new, self._zero(total, None)), strict=True):
                    kernel.store(number, array, (column,))

        def correct(column: Size) -> None:
            for total, error in zip(totals, errors, strict=True):
                rounded, lost = self._load(total, column), self._load(error, column)
                kernel.store(corrected(rounded, lost), total, (column,))

        def stretch(top: Size) -> None:
            bottom = kernel.named(minimum(top + self.stretch, stop))

            def block(first: Size) -> None:
                last = kernel.named(minimum(first + self.block, bottom))
                for phase in self.phases:
                    self._block(phase, first, last, dict(zip(sums, recent, strict=True)))

            kernel.each(top, bottom, block, self.block)
            if sums:
                self._across(settle)

        if sums:
            self._across(clear)
        kernel.each(start, stop, stretch, self.stretch)
        if sums:
            self._across(correct)

    def _block(self, phase: _Phase, first: Size, last: Size, recent: dict[Value, Array]) -> None:
        kernel = self.kernel
        found = [kernel.scratch((self.block,), total.element) for total in phase.row_sums]

        def group(top: Size, height: int) -> None:
            rows = [top + k for k in range(height)]
            for row in rows:
                self._recall(phase, (row,))
            totals = self._along_rows(phase, rows, recent)
            for (row, array), total in zip(itertools.product(rows, found), totals, strict=True):
                kernel.store(total, array, (row - first,))

        def finish(row: Size) -> None:
            self._recall(phase, (row,))
            self._finish(
                phase.vectors, phase.row_sums, [self._load(x, row - first) for x in found], row
            )

        is_whole = isinstance(self.op.rows, int) and not self.op.rows % JAMMED_ROWS
        rest = last if is_whole else first + JAMMED_ROWS * floordiv(last - first, JAMMED_ROWS)
        kernel.each(first, rest, lambda top: group(top, JAMMED_ROWS), JAMMED_ROWS)
        if not is_whole:
            kernel.each(rest, last, lambda top: group(top, 1))
        if phase.vectors:
            lanes = min(self.lanes, self.block)
            kernel.vectorized(first, last, lanes, [], without_carries(finish))

    def _recall(self, phase: _Phase, index: Sizes) -> None:
        """Load what earlier phases have given, since its inputs may have been overwritten."""
        for value, array in phase.known:
            if len(value.shape) == len(index):
                self.kernel.provide(value, index, self.kernel.load(array, index))

    def _add(self, total: Value, old: Number, kept: Size, summed: Size) -> Number:
        op, k = _reduction(total)
        return add_term(self.kernel, old, op.inputs[k], reduced_index(op, (kept,), (summed,)))

    def _along_rows(
        self, phase: _Phase, rows: list[Size], recent: dict[Value, Array]
    ) -> list[Number]:
        """Do a phase's work for each element of some rows, and give their sums."""
        kernel, columns = self.kernel, self.op.columns
        sums = list(itertools.product(rows, phase.row_sums))
        is_crowded = 2 * len(sums) + len(rows) * len(phase.column_sums) > ROW_TOTALS
        lanes = self.lanes * (1 if is_crowded else 2)

        def step(column: Size, carries: list[Scalar]) -> list[Number]:
            for row in rows:
                self._recall(phase, (row, column))
            stores: list[tuple[Scalar, Array, Sizes]] = [
                (kernel.element(value, (row, column)), array, (row, column))
                for row in rows
                for value, array in phase.matrices
            ]
            for total in phase.column_sums:
                new = self._zero(total, lanes)
                for row in rows:
                    new = self._add(total, new, column, row)
                stores.append((self._load(recent[total], column) + new, recent[total], (column,)))
            pairs = zip(sums, map(real_number, carries), strict=True)
            totals = [self._add(total, old, row, column) for (row, total), old in pairs]
            for store in stores:
                kernel.store(*store)
            return totals

        def plainly(start: Size, stop: Size) -> list[Number]:
            zeros = [self._zero(total, lanes) for _, total in sums]
            totals = kernel.vectorized(start, stop, lanes, zeros, step)
            return [_narrowed(real_number(total), self.lanes) for total in totals]

        def add_block(start: Size, state: list[Scalar]) -> list[Number]:
            totals, errors = (map(real_number, state[k::2]) for k in range(2))
            new = map(
                add_compensated, totals, errors, plainly(*chunk(start, length, columns, columns))
            )
            return [*itertools.chain(*new)]

        length = TERMS_IN_A_BLOCK * lanes
        if not sums or (isinstance(columns, int) and columns <= 2 * length):
            return [_narrowed(total, 1).lane(0) for total in plainly(0, columns)]
        empty = [self._zero(total, self.lanes) for _, total in sums for _ in range(2)]
        state = list(map(real_number, kernel.loop(0, columns, empty, add_block, length)))
        return [_narrowed(total, 1).lane(0) for total in map(corrected, state[::2], state[1::2])]

    def _finish_columns(self, tables: list[Array], count: Size, column: Size) -> None:
        def add(task: Size, totals: list[Scalar]) -> list[Number]:
            pairs = zip(map(real_number, totals), tables, strict=True)
            return [total + self._load(table, task, column) for total, table in pairs]

        zeros = [self._zero(total, self.lanes) for total in self.column_sums]
        totals = list(map(real_number, self.kernel.loop(0, count, zeros, add)))
        self._finish(self.column_outputs, self.column_sums, totals, column)

    def _finish(
        self, outputs: list[_Output], sums: list[Value], totals: list[Number], at: Size
    ) -> None:
        """Store the elements of vectors, given the sums that they are computed from."""
        kernel, found = self.kernel, dict(zip(sums, totals, strict=True))
        for op in dict.fromkeys(_reduction(total)[0] for total in sums):
            inits = (real_number(kernel.element(value, ())) for value in op.init_values)
            pairs = zip(inits, op.results, strict=True)
            kernel.levels[-1].computed[op, (at,)] = [init + found[total] for init, total in pairs]
        elements = [kernel.element(value, (at,)) for value, _ in outputs]
        for (_, array), element in zip(outputs, elements, strict=True):
            kernel.store(element, array, (at,))


def _narrowed(total: Number, lanes: int) -> Number:
    """The same sum in fewer lanes."""
    while (half := (total.lanes or 1) // 2) >= lanes:
        total = total.shuffle(range(half)) + total.shuffle(range(half, 2 * half))
    return total
