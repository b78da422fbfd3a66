"""A nest of two loops on scalars, and how far each row must stay behind the one before."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ....ir.analysis import captured_by, inputs_of
from ....ir.builder import Builder, Copier
from ....ir.core import Op, Value
from ....ir.dialects import lmhlo, scf
from ....ir.dialects.bases import Routine
from ....ir.sizes import Size, Symbol, substitute, symbols_in
from ....ir.support.records import record
from ....ir.types import sizes_of
from ...analysis.buffers import VIEWS, buffer_under
from ...analysis.dependence import Access, are_comparable, distances, never_meet_later
from ...analysis.work import can_run_on_a_worker, is_brief
from ..tasks import loop

Bounds: TypeAlias = tuple[Size, Size]
# A greater skew leaves too little of a row in which all rows are under way.
LARGEST_SKEW = 4
# Each pair of them is compared.
MOST_CELL_ACCESSES = 40


@record
class Rows:
    """`skew` is the fewest columns by which a row may follow the one before.

    `setup` has the ops before the inner loop that its cells need. Each row `is_recurrence` if a
    cell reads what one just before it wrote. The nest `is_bounded` if each has its own element.
    """

    outer: scf.For
    inner: scf.For
    setup: list[Op]
    skew: int
    is_recurrence: bool
    is_bounded: bool
    writes_callers: bool

    @staticmethod
    def of(outer: scf.For, arguments: set[Value]) -> Rows | None:
        *before, inner = outer.body.ops or [outer]
        if not (isinstance(inner, scf.For) and _are_plain(outer, before, inner)):
            return None
        setup, cell = _needed_by(inner, before), accesses_in(inner.body.ops)
        if len(cell) > MOST_CELL_ACCESSES:
            return None
        effects = accesses_in([op for op in before if op not in setup])
        varying = {symbol for op in outer.body.walk() for symbol in op.defined_symbols}
        written = {_buffer(each) for each in (*cell, *effects) if each.writes}
        # The effects of all rows come first, so no cell may come between, nor a poll show them.
        conflicts = [(a, b) for a in cell for b in effects if may_conflict(a, b)]
        if (
            any(each.writes or _buffer(each) in written for each in accesses_in(setup))
            or any(each.writes and _buffer(each) in arguments for each in effects)
            or any(
                _moves(x, varying | {outer.index})
                for x in (*cell, *effects)
                if _buffer(x) in written
            )
            or not all(are_comparable(*pair) for pair in conflicts)
            or not never_meet_later(conflicts, outer.index, varying)
        ):
            return None
        loops, skew, is_recurrence, is_bounded = (outer.index, inner.index), 0, False, False
        for source, sink in ((a, b) for a in cell for b in cell if may_conflict(a, b)):
            down, across = distances(source, sink, loops, varying) or (0, 0)
            if down is None or down > 0:
                if across is None:
                    return None
                skew = max(skew, -(across // (down or 1)))
            is_recurrence |= not down and across in (1, 2) and source.writes and not sink.writes
            is_bounded |= source is sink and (down, across) == (0, 0)
        if skew > LARGEST_SKEW:
            return None
        writes_callers = not arguments.isdisjoint(written)
        return Rows(outer, inner, setup, skew, is_recurrence, is_bounded, writes_callers)

    def columns(self, row: Size) -> Bounds:
        sizes = {self.outer.index: row}
        return substitute(self.inner.lower, sizes), substitute(self.inner.upper, sizes)

    def emit_row_effects(self, build: Builder) -> None:
        """Such as `table[i, 0] = i`."""
        before = self.outer.body.ops[:-1]
        if any(each.writes for each in accesses_in(before)):
            bounds = self.outer.lower, self.outer.upper
            loop(build, bounds, lambda row: self._copied(build, before, row))

    def start(self, build: Builder, row: Size) -> Callable[[Size], object]:
        """Builds the setup of a row, and gives what builds its cell in a column."""
        copier = self._copied(build, self.setup, row)

        def cell(column: Size) -> object:
            own = Copier(build, {**copier.sizes, self.inner.index: column})
            own.values = dict(copier.values)
            return own.inline(self.inner.body, self.inner.body.arguments)

        return cell

    def _copied(self, build: Builder, ops: list[Op], row: Size) -> Copier:
        copier = Copier(build, {self.outer.index: row})
        for op in ops:
            copier.values.update(zip(op.results, copier.copy(op), strict=True))
        return copier


def is_scalar(op: Op) -> bool:
    """Whether an op computes, addresses, loads or stores scalars, or chooses between such ops."""
    if isinstance(op, scf.If):
        return all(is_scalar(each) for branch in op.branches for each in branch.ops)
    is_pure = not (op.has_effects or op.regions or isinstance(op, Routine))
    is_small = not any(result.shape for result in op.results)
    return isinstance(op, (lmhlo.Load, lmhlo.Store, *VIEWS)) or (
        is_pure and is_small and can_run_on_a_worker(op)
    )


def is_simple(loop: scf.For) -> bool:
    return loop.step == 1 and not loop.inits and loop.lanes == 1


def _are_plain(outer: scf.For, before: list[Op], inner: scf.For) -> bool:
    if not (is_simple(outer) and is_simple(inner)) or inner is outer:
        return False
    defined = {symbol for op in before for symbol in op.defined_symbols}
    has_known_bounds = defined.isdisjoint(symbols_in(inner.lower, inner.upper))
    return has_known_bounds and all(map(is_scalar, before + inner.body.ops)) and is_brief(inner)


def _needed_by(inner: scf.For, before: list[Op]) -> list[Op]:
    wanted: set[Value | Symbol] = set(captured_by(inner.body))
    wanted.update(*(op.used_symbols for op in inner.body.walk()))
    needed: list[Op] = []
    for op in reversed(before):
        if not wanted.isdisjoint((*op.results, *op.defined_symbols)):
            wanted.update(inputs_of(op), *(each.used_symbols for each in (op, *op.nested())))
            needed.insert(0, op)
    return needed


def accesses_in(ops: list[Op]) -> list[Access]:
    every = (each for op in ops for each in (op, *op.nested()))
    found = (
        Access.at(op.memref, op.index, isinstance(op, lmhlo.Store))
        for op in every
        if isinstance(op, lmhlo.Load | lmhlo.Store)
    )
    return list(dict.fromkeys(found))


def _buffer(access: Access) -> Value:
    assert access.array
    return buffer_under(access.array)


def _moves(access: Access, varying: set[Symbol]) -> bool:
    """Whether the array that its indices are into is another in each iteration."""
    assert access.array
    return not varying.isdisjoint(symbols_in(*sizes_of(access.array.type)))


def may_conflict(one: Access, other: Access) -> bool:
    return (one.writes or other.writes) and _buffer(one) is _buffer(other)
