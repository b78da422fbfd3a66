"""Put a nest of loops on scalars in the form in which its accumulation can be tiled.

    for i:                                for i:
        for j:                                for j: c[i, j] = 0
            c[i, j] = 0              ->       for k: c[i, :] += a[i, k] * b[k, :]
            for k:
                c[i, j] += a[i, k] * b[k, j]

Between rows the arrays are not as Python leaves them, so this form must run without polls.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from ...ir.analysis import inputs_of
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.dialects.bases import Pointwise
from ...ir.sizes import Symbol, is_nonnegative, slope, substitute_all, symbols_in
from ...ir.types import Index, Tensor
from ..analysis.buffers import VIEWS, buffer_under
from ..analysis.dependence import carries_dependence, footprints, locate
from ..analysis.indexing import Read
from .slicing import view_at

# In ops. A longer nest is not copied to find out whether it can be tiled.
LONGEST_NEST = 128


class RowForm(NamedTuple):
    """A loop that does what another does, if these conditions hold."""

    loop: scf.For
    conditions: list[Value]


def in_row_form(loop: scf.For) -> RowForm | None:
    """A changed copy. It lacks the tests that its inner ranges are not empty."""
    ops = list(loop.body.walk())
    own = {value for op in ops for value in op.results}
    tests = [op for op in ops if _is_one_armed(op) and op.operands[0] not in own]
    loops = [op for op in ops if isinstance(op, scf.For)]
    if (
        loop.inits
        or len(ops) > LONGEST_NEST
        or not (loops and (tests or any(map(_terms_of, loops))))
    ):
        return None
    copier = _Assuming(Builder(Block()))
    copier.tests = set(tests)
    copier.build.location = loop.location
    copier.copy(loop)
    (copy,) = copier.build.block.ops
    assert isinstance(copy, scf.For)
    copy.location = loop.location
    copy.body.ops = [each for op in copy.body.ops for each in _interchanged(op, copy) or [op]]
    return RowForm(copy, list(dict.fromkeys(op.operands[0] for op in tests)))


def _is_one_armed(op: Op) -> bool:
    return isinstance(op, scf.If) and not (op.results or op.branches[1].ops)


class _Assuming(Copier):
    tests: set[Op]

    def copy(self, op: Op) -> Values:
        return self.inline(op.regions[0], ()) if op in self.tests else super().copy(op)


def _terms_of(columns: Op) -> scf.For | None:
    """The one loop in a loop that otherwise only loads, computes and stores scalars."""
    if not isinstance(columns, scf.For) or columns.inits or columns.step != 1:
        return None
    match [op for op in columns.body.walk() if not _is_scalar(op)]:
        case [scf.For(step=1) as terms] if (
            len(columns.defined_symbols + terms.defined_symbols) == 2
        ):
            return terms if columns.index not in symbols_in(terms.lower, terms.upper) else None
    return None


def _is_scalar(op: Op) -> bool:
    is_pure = not (op.has_effects or op.regions or op.defined_symbols)
    is_small = not any(value.shape for value in op.results)
    return isinstance(op, (lmhlo.Load, lmhlo.Store, *VIEWS)) or (is_pure and is_small)


def _interchanged(columns: Op, rows: scf.For) -> list[Op] | None:
    if not (isinstance(columns, scf.For) and (terms := _terms_of(columns))):
        return None
    # Only a row that has a column is sure to have its factors.
    length = columns.upper - columns.lower
    is_never_short = is_nonnegative(length - (rows.index in symbols_in(length)))
    written = {buffer: each for buffer, each in footprints(columns).items() if each.is_written}
    if not is_never_short or any(carries_dependence(columns, each) for each in written.values()):
        return None
    position = columns.body.ops.index(terms)
    before, after = columns.body.ops[:position], columns.body.ops[position + 1 :]
    steady, stale = _by_steadiness(before, set(written))
    needed = {x for op in (*terms.body.ops, *after) for x in inputs_of(op)} | {*terms.body.results}
    if not stale.isdisjoint(needed) or not (parts := _with_total_in_memory(columns, terms, after)):
        return None
    first, step, last = parts
    build = Builder(Block())
    build.location = terms.location
    _over_columns(build, columns, before + first)
    with build.inside(Block([Index(terms.index)])) as body:
        if not _as_kernel(build, columns, steady + step):
            return None
    build.emit(scf.For(terms.lower, terms.upper, 1, (), body))
    _over_columns(build, columns, steady + last)
    return build.block.ops


def _by_steadiness(ops: list[Op], written: set[Value]) -> tuple[list[Op], set[Value]]:
    """The ops that give the same if they run later, and the results of the others."""
    steady, stale = list[Op](), set[Value]()
    for op in ops:
        is_changed = isinstance(op, lmhlo.Load) and buffer_under(op.memref) in written
        if is_changed or isinstance(op, lmhlo.Store) or not stale.isdisjoint(op.operands):
            stale.update(op.results)
        else:
            steady.append(op)
    return steady, stale


def _with_total_in_memory(
    columns: scf.For, terms: scf.For, after: list[Op]
) -> tuple[list[Op], list[Op], list[Op]] | None:
    """Ops for before, in and after the terms. A scalar total is kept where its result will go."""
    if not terms.inits:
        return [], terms.body.ops, after
    store = after[-1] if after else None
    if not isinstance(store, lmhlo.Store) or [x.type for x in terms.inits] != [store.value.type]:
        return None
    array, at = locate(store.memref, store.index)
    accesses = footprints(columns).get(buffer_under(array))
    if array.producer in columns.body.ops or not accesses or len(accesses.accesses) > 1:
        return None

    def on_the_total(total: Value, ops: list[Op], stored: Values) -> list[Op]:
        copier = Copier(build := Builder(Block()))
        build.location = terms.location
        if ops:
            copier.values[total] = build(lmhlo.Load(array, at, total.element))
        for op in ops:
            copier.values.update(zip(op.results, copier.copy(op), strict=True))
        for value in stored:
            build.emit(lmhlo.Store(copier.value(value), array, at))
        return build.block.ops

    return (
        on_the_total(terms.inits[0], [], terms.inits),
        on_the_total(terms.carries[0], terms.body.ops, terms.body.results),
        on_the_total(terms.result, after, ()),
    )


def _over_columns(build: Builder, columns: scf.For, ops: list[Op]) -> None:
    if any(isinstance(op, lmhlo.Store) for op in ops):
        body = Block([Index(columns.index)])
        body.ops = ops
        Copier(build).copy(scf.For(columns.lower, columns.upper, 1, (), body))


def _as_kernel(build: Builder, columns: scf.For, ops: list[Op]) -> bool:
    """Build a kernel that does for all columns what the ops do for one, if they end in a store."""
    *others, store = ops or [columns]
    elements = {
        op: locate(op.memref, op.index) for op in ops if isinstance(op, lmhlo.Load | lmhlo.Store)
    }
    own = {value for op in (*columns.body.walk(), *ops) for value in op.results}
    plain = (Pointwise, mhlo.Constant, lmhlo.Load, *VIEWS)
    if not (
        isinstance(store, lmhlo.Store)
        and all(isinstance(op, plain) for op in others)
        and all(
            isinstance(x.type, Tensor)
            for op in ops
            if isinstance(op, Pointwise)
            for x in op.results
        )
        and own.isdisjoint(array for array, _ in elements.values())
        and all(isinstance(slope(x, columns.index), int) for _, at in elements.values() for x in at)
    ):
        return False
    shape, counter = (columns.upper - columns.lower,), Symbol("i", None, None)
    body, inputs = Builder(Block()), list[Value]()

    def view(op: lmhlo.Load | lmhlo.Store) -> Value:
        array, at = elements[op]
        at = substitute_all(at, {columns.index: columns.lower + counter})
        return view_at(build, Read(array, at), (counter,), shape)

    def argument(operand: Value, type: Tensor) -> Value:
        inputs.append(operand)
        body.block.arguments += (Value(type),)
        return body.block.arguments[-1]

    @functools.cache
    def row(value: Value) -> Value:
        op = value.producer
        if op is None or value not in own:
            return body(mhlo.BroadcastInDim(argument(value, value.tensor), shape, ()))
        if isinstance(op, lmhlo.Load):
            return argument(view(op), Tensor(shape, value.element))
        copy = body(op.rebuilt(row, {}, lambda same: same))
        return copy if copy.shape else body(mhlo.BroadcastInDim(copy, shape, ()))

    body.block.results = (row(store.value),)
    build.emit(lmhlo.Fusion(tuple(inputs), (view(store),), body.block))
    return True
