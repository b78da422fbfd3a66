"""Keep in a register what one iteration stores and the next loads, as in `x[i] = a * x[i - 1]`."""

from __future__ import annotations

from functools import partial

from ...ir.analysis import captured_by
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, types_of
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.numbers import Number
from ...ir.sizes import Sizes, is_nonnegative, substitute_all, symbols_in
from ..analysis.buffers import buffer_under, touched_by
from ..analysis.dependence import Access, are_apart


def carry_stored_elements(function: Function) -> None:
    _carry_in(function.body)


def _carry_in(block: Block) -> None:
    ops, block.ops = block.ops, []
    for op in ops:
        for region in op.regions:
            _carry_in(region)
        if isinstance(op, scf.For):
            for load, store in _recurrences(op):
                _carry(op, load, store, Builder(block))
        block.ops.append(op)


def _recurrences(loop: scf.For) -> list[tuple[lmhlo.Load, lmhlo.Store]]:
    """Loads that no check guards, of an element that the last iteration stored."""
    ops, found = loop.body.ops, []
    stored = {(op.memref, op.index) for op in ops if isinstance(op, lmhlo.Store)}
    if not stored:
        return []
    outside = set(captured_by(loop.body))
    inner = {symbol for op in ops for symbol in op.defined_symbols}
    for position, load in enumerate(ops):
        if load.has_effects and not isinstance(load, lmhlo.Load | lmhlo.Store):
            break
        if not isinstance(load, lmhlo.Load) or load.memref not in outside:
            continue
        following = substitute_all(load.index, {loop.index: loop.index + loop.step})
        last = (load.memref, following) in stored and _last_write(ops, load.memref, following)
        if (
            isinstance(last, lmhlo.Store)
            and (last.memref, last.index) == (load.memref, following)
            and last.value.type == load.result.type
            and inner.isdisjoint(symbols_in(*load.index))
            and not _last_write(ops[:position], load.memref, load.index)
        ):
            found.append((load, last))
    return found


def _last_write(ops: list[Op], view: Value, index: Sizes) -> Op | None:
    """The last of the ops that may write an element."""
    element, buffer = Access.at(view, index), buffer_under(view)

    def may_write(op: Op) -> bool:
        if isinstance(op, lmhlo.Store):
            return not are_apart(Access.at(op.memref, op.index), element)
        return any(writes and buffer_under(each) is buffer for each, writes in touched_by(op))

    return next((op for op in reversed(ops) if any(map(may_write, (op, *op.nested())))), None)


def _carry(loop: scf.For, load: lmhlo.Load, store: lmhlo.Store, build: Builder) -> None:
    build.location = load.location
    first = lmhlo.Load(
        load.memref, substitute_all(load.index, {loop.index: loop.lower}), load.element
    )
    if is_nonnegative(loop.upper - loop.lower - 1):
        init = build(first)
    else:
        start, stop = (Number.of_size(build, size) for size in (loop.lower, loop.upper))
        loaded, unused = (
            build.region((), partial(build.emit, op))
            for op in (first, mhlo.constant(0, load.element))
        )
        init = build(scf.If((start < stop).value, (loaded, unused), types_of(load.results)))
    loop.body.ops.remove(load)
    load.result.producer = None
    loop.inits = loop.operands = (*loop.inits, init)
    loop.body.arguments += load.results
    loop.body.results += (store.value,)
    loop.results += (Value(init.type, loop),)
