"""Move what a loop computes alike in every iteration to before the loop.

Only scalars and small arrays move. A large one is cheaper to recompute within a kernel than to
store and load, and must not be held for a loop that may never run.
"""

from __future__ import annotations

from ..ir.analysis import inputs_of
from ..ir.builder import Builder
from ..ir.core import Block, Op, Value, VerifyError, types_of
from ..ir.dialects import mhlo, scf, tensor
from ..ir.dialects.bases import Pointwise, View
from ..ir.numbers import Number
from ..ir.sizes import Symbol, is_at_most, is_nonnegative, symbols_in
from ..ir.types import sizes_of

LARGEST_HOISTED_ARRAY = 4096


def hoist_invariants(block: Block) -> None:
    """Changes the block in place."""
    ops, block.ops = block.ops, []
    for op in ops:
        for region in op.regions:
            hoist_invariants(region)
            if isinstance(op, scf.For | scf.While):
                _hoist(region, {*region.arguments, *op.defined_symbols}, Builder(block), op)
        block.ops.append(op)


def _hoist(body: Block, varying: set[Value | Symbol], before: Builder, loop: Op) -> None:
    ops, body.ops = body.ops, []
    follows_check = False
    for op in ops:
        sizes = symbols_in(*(size for value in op.results for size in sizes_of(value.type)))
        is_invariant = varying.isdisjoint([*inputs_of(op), *op.used_symbols, *sizes])
        if is_invariant and _is_worth_moving(op) and (not follows_check or needs_no_check(op)):
            _move(op, before)
        elif is_invariant and _is_pure_call(op) and not follows_check and isinstance(loop, scf.For):
            _move_call(op, before, loop)
        else:
            body.ops.append(op)
            varying.update(op.results, op.defined_symbols)
            follows_check |= op.has_effects


def _is_pure_call(op: Op) -> bool:
    return isinstance(op, mhlo.CustomCall) and op.is_pure and not op.defined_symbols


def _move_call(op: Op, before: Builder, loop: scf.For) -> None:
    """It may raise, and so is made only if the loop runs."""
    before.location, results = op.location, op.results
    if is_nonnegative(loop.upper - loop.lower - 1):
        before.block.ops.append(op)
        return

    def unused() -> list[Value]:
        made = (
            tensor.Empty(x.shape, x.element) if x.shape else mhlo.constant(0, x.element)
            for x in results
        )
        return list(map(before, made))

    start, stop = (Number.of_size(before, size) for size in (loop.lower, loop.upper))
    paths = before.region((), lambda: before.emit(op)), before.region((), unused)
    before.emit(branch := scf.If((start < stop).value, paths, types_of(results)))
    branch.results = results
    for each in results:
        each.producer = branch


def _is_small(value: Value) -> bool:
    return is_at_most(value.shape, LARGEST_HOISTED_ARRAY)


def _is_worth_moving(op: Op) -> bool:
    if op.has_effects or op.destinations or op.defined_symbols or isinstance(op, tensor.Empty):
        return False
    if op.regions and not isinstance(op, mhlo.Reduce):
        return False
    if any(inner.used_symbols for region in op.regions for inner in region.walk()):
        return False
    return isinstance(op, View) or all(map(_is_small, op.results))


def needs_no_check(op: Op) -> bool:
    """Whether an op stays within its operands whatever the sizes turn out to be."""
    if isinstance(op, Pointwise | mhlo.Reduce | mhlo.Transpose) or not any(
        x.shape for x in op.operands
    ):
        return True
    if isinstance(op, mhlo.Gather):
        return all(map(is_nonnegative, op.last_starts(op.operand.shape)))
    if op.used_symbols or symbols_in(*(size for x in op.operands for size in x.shape)):
        return False
    try:
        op.check_sizes()
    except VerifyError:
        return False
    return isinstance(op, View) and not isinstance(op, tensor.StridedSlice)


def _move(op: Op, before: Builder) -> None:
    if not isinstance(op, mhlo.Transpose) or not _is_small(op.result):
        before.block.ops.append(op)
        return
    # Transposed once in memory, a matrix is then read with unit stride in every iteration.
    before.location = op.location
    before(mhlo.COPY(before(mhlo.Transpose(op.operand, op.permutation))))
    copy = before.block.ops[-1]
    copy.results, op.result.producer = op.results, copy
