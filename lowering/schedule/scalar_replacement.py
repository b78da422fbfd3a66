"""Keep in a register what one iteration stores and the next loads, as in `x[i] = a * x[i - 1]`."""

from __future__ import annotations

from functools import partial

from ...ir.analysis import captured_by
from ...ir.builder import Builder
from ...ir.core import Block, Op, Value, types_of
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.numbers import Number
from ...ir.sizes import Sizes, is_nonnegative, substitute_all, symbols_in
from ..analysis.buffers import buffer_under, repeats_no_element, touched_by


def carry_stored_elements(block: Block) -> None:
    """Changes the block in place."""
    ops, block.ops = block.ops, []
    for op in ops:
        for region in op.regions:
            carry_stored_elements(region)
        if isinstance(op, scf.For):
            for load, store in _recurrences(op):
                _carry(op, load, store, Builder(block))
        block.ops.append(op)


def _recurrences(loop: scf.For) -> list[tuple[lmhlo.Load, lmhlo.Store]]:
    """Loads that no check guards, of the element that the last iteration stored last."""
    ops, found = loop.body.ops, []
    if not any(isinstance(op, lmhlo.Store) for op in ops):
        return []
    outside = set(captured_by(loop.body))
    inner = {symbol for op in ops for symbol in op.defined_symbols}
    for position, load in enumerate(ops):
        if load.has_effects and not isinstance(load, lmhlo.Load | lmhlo.Store):
            break
        if not isinstance(load, lmhlo.Load) or load.memref not in outside:
            continue
        writers = [op for op in loop.body.walk() if _writes(op, buffer_under(load.memref))]
        stores = [op for op in ops if isinstance(op, lmhlo.Store) and op.memref is load.memref]
        if not stores or stores != writers or inner & symbols_in(*load.index):
            continue
        following = substitute_all(load.index, {loop.index: loop.index + loop.step})
        earlier = (store for store in stores if ops.index(store) < position)
        is_kept = all(_differ(store.index, load.index) for store in earlier)
        is_plain = repeats_no_element(load.memref) and stores[-1].value.type == load.result.type
        if stores[-1].index == following and is_kept and is_plain:
            found.append((load, stores[-1]))
    return found


def _writes(op: Op, buffer: Value) -> bool:
    return any(writes and buffer_under(view) is buffer for view, writes in touched_by(op))


def _differ(one: Sizes, other: Sizes) -> bool:
    return any(isinstance(gap := a - b, int) and gap for a, b in zip(one, other, strict=True))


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
