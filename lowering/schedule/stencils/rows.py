"""Line up the statements of a loop along one axis of the arrays that they write.

A *row* is an index on that axis. Each statement runs over a range of rows, and touches the written
arrays only a constant number of rows away, perhaps around the ends of a periodic axis.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....ir.core import Op, Value
from ....ir.dialects import lmhlo, scf
from ....ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    is_nonnegative,
    magnitude,
    mod,
    product,
    slope,
    substitute,
    symbols_in,
)
from ...analysis.boxes import boxes_of
from ...analysis.buffers import buffer_under, repeats_no_element
from ...analysis.dependence import Access, are_apart, kernel_accesses
from ...analysis.indexing import is_computable, loop_nest
from .body import Body, Statement, inner_symbols, needs_of

FARTHEST_ROW = 16
# A shorter axis, such as one over a field's components, is passed over.
FEWEST_ROWS = 16
# A statement that is so many times smaller than the largest need not be cut into rows.
SMALL_SHARE = 16


class Touch(NamedTuple):
    """In each of its rows, a statement reads or writes the row of a buffer `offset` further on."""

    buffer: Value
    offset: int
    writes: bool


class Rows(NamedTuple):
    """A statement's rows are `extent` from `first`, along `axis`. With no axis, it has one row."""

    op: Statement
    axis: int | None
    first: Size
    extent: Size
    touches: frozenset[Touch]


class Alignment(NamedTuple):
    statements: list[Rows]
    # The number of rows, if some statement reads around the ends.
    period: Size | None
    # The axis of the rows in each written buffer that has one.
    axes: dict[Value, int]


class _MisalignedError(Exception):
    pass


def align(loop: scf.For, body: Body) -> Alignment | None:
    """The loop has fixed buffers, and so no kernel in it has a reach."""
    try:
        return _Aligner(loop, body).alignment()
    except _MisalignedError:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _MisalignedError


def shape_of(op: Statement) -> Sizes:
    return op.body.results[0].shape if isinstance(op, lmhlo.Fusion) else ()


def can_be_cut(kernel: lmhlo.Fusion) -> bool:
    """How a reduction rounds depends on its loops, which must not depend on the caches."""
    has_elements = all(is_computable(op) for op in kernel.body.ops if op.results[0].shape)
    is_plain = not (kernel.results or kernel.nested_loops)
    return is_plain and has_elements and all(map(repeats_no_element, kernel.outputs))


class _Aligner:
    def __init__(self, loop: scf.For, body: Body) -> None:
        self.body, self.inner = body, inner_symbols(loop)
        # Buffers that take each other's places have their rows along the same axis.
        self.kinds = dict(_cycles(loop))
        written = (x.array for op in body.statements for x in boxes_of(op) if x.writes)
        self.written = {self._kind(array) for array in written}
        _require(all(can_be_cut(op) for op in body.statements if isinstance(op, lmhlo.Fusion)))
        _require(not any(branch.results for branch in body.branches))
        everywhere = body.sources([*loop.body.results, *(op.selector for op in body.branches)])
        _require(not self._changing_loads(everywhere))
        self.indices = {op: loop_nest(shape_of(op)) for op in body.statements}
        self.accesses = {op: self._accesses(op) for op in body.statements}
        self.axes: dict[Value, int] = {}
        # The one row of each buffer that has no such axis, as a probe's record has none.
        self.homes: dict[Value, Size] = {}
        self.counters: dict[Statement, Symbol] = {}
        self.periods: set[Size] = set()

    def _kind(self, array: Value | None) -> Value:
        assert array
        buffer = buffer_under(array)
        return self.kinds.get(buffer, buffer)

    def _changing_loads(self, ops: list[Op]) -> list[lmhlo.Load]:
        loads = (op for op in ops if isinstance(op, lmhlo.Load))
        return [op for op in loads if self._kind(op.memref) in self.written]

    def _accesses(self, op: Statement) -> list[Access]:
        """Those of written buffers, writes first. Loads move down to the statement."""
        index = self.indices[op]
        found = kernel_accesses(op, index) if isinstance(op, lmhlo.Fusion) else boxes_of(op)
        positions = self.body.positions
        for load in self._changing_loads(self.body.sources(needs_of(op))):
            (read,) = boxes_of(load)
            passed = (
                x for x in self.body.statements if positions[load] < positions[x] < positions[op]
            )
            _require(all(are_apart(read, x) for each in passed for x in boxes_of(each) if x.writes))
            found.append(read)
        found = [each for each in found if self._kind(each.array) in self.written]
        _require(all(each.array and buffer_under(each.array) is each.array for each in found))
        return found

    def alignment(self) -> Alignment:
        sizes = {op: estimate(product(shape_of(op))) for op in self.accesses}
        for op in sorted(sizes, key=sizes.__getitem__, reverse=True):
            kinds = {self._kind(each.array) for each in self.accesses[op]}
            if kinds.isdisjoint(self.axes) and SMALL_SHARE * sizes[op] > max(sizes.values()):
                self._spread(op, self._outermost_counter(op))
        _require(self.axes)
        statements = list(map(self._rows, self.accesses))
        ends = (size for each in statements for size in (each.first, each.extent))
        _require(self.inner.isdisjoint(symbols_in(*ends)) and len(self.periods) < 2)
        period = next(iter(self.periods), None)
        extents = (kind.shape[axis] for kind, axis in self.axes.items())
        _require(period is None or all(is_nonnegative(period - extent) for extent in extents))
        return Alignment(statements, period, self.axes)

    def _outermost_counter(self, op: Statement) -> Symbol:
        _require(isinstance(op, lmhlo.Fusion))
        assert isinstance(op, lmhlo.Fusion)
        axes = zip(self.indices[op], shape_of(op), op.outputs[0].memref.strides, strict=True)
        strides = {
            i: magnitude(stride)
            for i, extent, stride in axes
            if isinstance(i, Symbol) and estimate(extent) >= FEWEST_ROWS
        }
        _require(strides)
        return max(strides, key=strides.__getitem__)

    def _spread(self, op: Statement, counter: Symbol) -> None:
        """Take one of a statement's loops as its rows, and so those of all that shares a buffer."""
        self.counters[op] = counter
        for access in self.accesses[op]:
            moving = [k for k, at in enumerate(access.offsets) if counter in symbols_in(at)]
            _require(moving)
            self.axes.setdefault(self._kind(access.array), moving[0])
        for other, accesses in self.accesses.items():
            if other not in self.counters:
                places = (self._place(x) for x in accesses if self._kind(x.array) in self.axes)
                moving_rows = symbols_in(*places)
                for index in self.indices[other]:
                    if isinstance(index, Symbol) and index in moving_rows:
                        self._spread(other, index)
                        break

    def _place(self, access: Access) -> Size:
        kind = self._kind(access.array)
        return access.offsets[self.axes[kind]] if kind in self.axes else self.homes[kind]

    def _rows(self, op: Statement) -> Rows:
        accesses, counter = self.accesses[op], self.counters.get(op)
        kinds = [self._kind(each.array) for each in accesses]
        placed = (
            x
            for x, kind in zip(accesses, kinds, strict=True)
            if kind in self.axes or kind in self.homes
        )
        row = next(map(self._place, placed), 0)
        for kind in kinds:
            self.homes.setdefault(kind, row)
        touches = frozenset(
            Touch(each.array, self._offset(each, row), each.writes)
            for each in accesses
            if each.array
        )
        _require(counter is None or slope(row, counter) == 1)
        axis = self.indices[op].index(counter) if counter else None
        first = substitute(row, {counter: 0}) if counter else row
        _require(symbols_in(first).isdisjoint(self.indices[op]))
        return Rows(op, axis, first, 1 if axis is None else shape_of(op)[axis], touches)

    def _offset(self, access: Access, row: Size) -> int:
        gap, kind = self._place(access) - row, self._kind(access.array)
        if isinstance(gap, int) and abs(gap) <= FARTHEST_ROW:
            return gap
        ring = kind if kind in self.axes else next(iter(self.axes))
        period = ring.shape[self.axes[ring]]
        self.periods.add(period)
        near = sorted(range(-FARTHEST_ROW, FARTHEST_ROW + 1), key=abs)
        offset = next((k for k in near if period != 0 and mod(gap - k, period) == 0), None)
        if offset is None:
            raise _MisalignedError
        return offset


def _cycles(loop: scf.For) -> Iterator[tuple[Value, Value]]:
    """Each carried buffer, with the first of those that it changes places with."""
    following = dict(zip(loop.carries, loop.body.results, strict=True))
    for first in loop.carries:
        carry = first
        while carry.shape and carry in following:
            yield carry, first
            carry = following.pop(carry)
