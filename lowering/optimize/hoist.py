"""Move what a loop computes alike in every iteration to before the loop.

Scalars and small arrays move. A large one is cheaper to recompute within a kernel than to store and
load, and must not be held for a loop that may never run. A library's routine is costly at any size,
so it moves with all that it needs, and runs only if the loop does.
"""

from __future__ import annotations

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, VerifyError, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine, View
from ...ir.dialects.orderings import Ordering
from ...ir.dialects.solvers import Lapack, SparseProduct
from ...ir.numbers import Number
from ...ir.sizes import Symbol, is_at_most, is_nonnegative, product, symbols_in
from ...ir.types import sizes_of

LARGEST_HOISTED_ARRAY = 4096
_WORTH_A_GUARD = (Routine, mhlo.CustomCall, scf.If)
_GUARDED = "it has left a loop that may not run"


def hoist_invariants(function: Function) -> None:
    _hoist_in(function.body)


def _hoist_in(block: Block) -> None:
    ops, block.ops = block.ops, []
    for op in ops:
        for region in op.regions:
            _hoist_in(region)
            if isinstance(op, scf.For | scf.While):
                _hoist(region, {*region.arguments, *op.defined_symbols}, Builder(block), op)
        block.ops.append(op)


def _hoist(body: Block, varying: set[Value | Symbol], before: Builder, loop: Op) -> None:
    costly = _costly_invariants(body, set(varying)) if isinstance(loop, scf.For) else set()
    ops, body.ops = body.ops, []
    follows_check = False
    for op in ops:
        is_invariant = _is_invariant(op, varying)
        is_due = op in costly or (is_invariant and _is_pure_call(op) and not follows_check)
        if is_due and isinstance(loop, scf.For) and isinstance(op, _WORTH_A_GUARD):
            _move_call(op, before, loop)
        elif op in costly or (
            is_invariant and _is_worth_moving(op) and (not follows_check or needs_no_check(op))
        ):
            _move(op, before)
        else:
            body.ops.append(op)
            varying.update(op.results, op.defined_symbols)
            follows_check |= op.has_effects


def _is_invariant(op: Op, varying: set[Value | Symbol]) -> bool:
    sizes = symbols_in(*(size for value in op.results for size in sizes_of(value.type)))
    return varying.isdisjoint([*inputs_of(op), *op.used_symbols, *sizes])


def _costly_invariants(body: Block, varying: set[Value | Symbol]) -> set[Op]:
    """The library's routines that can move, the products of their results, and what those need."""
    if not any(map(_is_library_routine, body.ops)):
        return set()
    movable, derived, follows_check = list[Op](), set[Value](), False
    costly = set[Op]()
    for op in body.ops:
        is_safe = not follows_check or needs_no_check(op) or _stays_within(op)
        if is_safe and (_is_movable(op) or op.reason is _GUARDED) and _is_invariant(op, varying):
            movable.append(op)
            if _is_library_routine(op) or not derived.isdisjoint(op.operands):
                derived.update(op.results)
                costly.update([] if isinstance(op, Pointwise | View) else [op])
        else:
            varying.update(op.results, op.defined_symbols)
            follows_check |= op.has_effects
    needed = set[Value]()
    for op in reversed(movable):
        if op in costly or not needed.isdisjoint(op.results):
            costly.add(op)
            needed.update(inputs_of(op))
    return costly


def _is_library_routine(op: Op) -> bool:
    """A special function is left out, since SciPy's error state may make it raise."""
    if isinstance(op, mhlo.Ufunc):
        return not op.ufunc.startswith("special.")
    return isinstance(op, Ordering | Lapack | SparseProduct) or op.reason is _GUARDED


def _stays_within(op: Op) -> bool:
    """As `needs_no_check`, for the ops whose sizes need a proof."""
    if not all(is_nonnegative(size) for value in op.results for size in value.shape):
        return False
    match op:
        case mhlo.BroadcastInDim(operand, shape, axes):
            return all(n in (1, shape[k]) for n, k in zip(operand.shape, axes, strict=True))
        case mhlo.Reshape(operand, shape):
            return product(operand.shape) == product(shape)
        case tensor.ExtractSlice() if set(op.strides) == {1}:
            boxes = zip(op.offsets, op.sizes, op.operand.shape, strict=True)
            return all(is_nonnegative(k) and is_nonnegative(end - k - n) for k, n, end in boxes)
    return isinstance(op, mhlo.DotGeneral) or _is_library_routine(op)


def _is_pure_call(op: Op) -> bool:
    return isinstance(op, mhlo.CustomCall) and op.is_pure and not op.defined_symbols


def _move_call(op: Op, before: Builder, loop: scf.For) -> None:
    """It may raise or take long, and so is made only if the loop runs."""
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
    branch.results, branch.reason = results, "" if op.has_effects else _GUARDED
    for each in results:
        each.producer = branch


def _is_small(value: Value) -> bool:
    return is_at_most(value.shape, LARGEST_HOISTED_ARRAY)


def _is_movable(op: Op) -> bool:
    if op.has_effects or op.destinations or op.defined_symbols or isinstance(op, tensor.Empty):
        return False
    if op.regions and not isinstance(op, mhlo.Reduce):
        return False
    return not any(inner.used_symbols for inner in op.nested())


def _is_worth_moving(op: Op) -> bool:
    return _is_movable(op) and (isinstance(op, View) or all(map(_is_small, op.results)))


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
