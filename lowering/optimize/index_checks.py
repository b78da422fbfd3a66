"""Check an array of indices in the kernel that uses them, rather than in a pass of its own.

The tracer checks the least and the greatest index, and then wraps the negative ones. Here the
wrapping becomes `lmhlo.checked_index`, which fails by itself. The first check can then go, if some
kernel computes every such index before anything happens that a failure would have prevented.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...ir.analysis import viewed_base
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import arith, lmhlo, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine, View, other_axes
from ...ir.dialects.flow import Branch
from ...ir.layouts import permute
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Size, Sizes, is_nonnegative
from ...ir.types import BOOL, I64
from ..analysis.users import Users, users_in
from ..canonical.simplify import splat_scalar


class _Test(NamedTuple):
    """That all of some indices are below an extent, or that none is below its negative."""

    indices: Value
    extent: Size
    is_upper: bool


def fuse_index_checks(function: Function) -> None:
    """Changes the function in place."""
    ops = list(function.body.walk())
    if not any(isinstance(op, mhlo.Check) and _test_in(op) for op in ops):
        return
    # Python starts a function with no other effects again, and so finds the first of two errors.
    effects = {type(op) for op in ops if op.writes_in_place or (op.has_effects and not op.regions)}
    for block in (function.body, *(region for op in ops for region in op.regions)):
        _fuse_within(block, BaseException if effects == {mhlo.Check} else IndexError)
    remove_dead_code(function.body)


def _fuse_within(block: Block, passable: type[BaseException]) -> None:
    """An index may be checked after the other checks that raise `passable`."""
    checks: dict[_Test, mhlo.Check] = {}
    made: list[tuple[Op, list[mhlo.Check]]] = []
    ops, block.ops = block.ops, []
    for op in ops:
        if isinstance(op, mhlo.Check) and (test := _test_in(op)):
            if checks.setdefault(test, op) is not op:
                continue
        elif checks and (found := _checked_version(op, checks)):
            made.append(found)
            op = found[0]
        block.ops.append(op)
    users = users_in(block) if made else {}
    for op, pair in made:
        if all(check in block.ops for check in pair):
            start = min(map(block.ops.index, pair))
            stop, disarming = _deadline(block.ops, start, passable)
            if _is_computed_whole(op, set(within := block.ops[start:stop]), users):
                kept = [each for each in within if each not in pair and each is not disarming]
                block.ops[start:stop] = [*_fenced(kept, pair[0]), *filter(None, [disarming])]


def _test_in(check: mhlo.Check) -> _Test | None:
    match check.pred.producer:
        case arith.CmpI(lhs, rhs, "slt" | "sge" as relation) if check.error is IndexError:
            is_upper, bound = relation == "slt", tensor.known_size(rhs)
            indices = _extreme_of(_unconverted(lhs), "sgt" if is_upper else "slt")
            if indices and bound is not None and len(check.shown) == 2:
                return _Test(_unconverted(indices), bound if is_upper else -bound, is_upper)
    return None


def _extreme_of(value: Value, relation: str) -> Value | None:
    """The integers of which this is the greatest and -1, or the least and 0."""
    if not isinstance(op := value.producer, mhlo.Reduce):
        return None
    k = op.results.index(value)
    pair, choice = op.body.arguments[k :: len(op.results)], op.body.results[k].producer
    if not isinstance(choice, mhlo.Select) or (choice.on_true, choice.on_false) != pair:
        return None
    test, start = choice.pred.producer, -1 if relation == "sgt" else 0
    is_extreme = isinstance(test, arith.CmpI) and (test.operands, test.predicate) == (
        pair,
        relation,
    )
    return op.inputs[k] if is_extreme and mhlo.constant_value(op.init_values[k]) == start else None


def _unconverted(value: Value) -> Value:
    """The same integers, before they were widened or transposed."""
    match value.producer:
        case mhlo.Transpose(operand=source):
            return _unconverted(source)
        case mhlo.Convert(operand=source) if source.element.kind in "iu":
            if value.element.kind == "i" and np.can_cast(source.element.dtype, value.element.dtype):
                return _unconverted(source)
    return value


def _checked_version(op: Op, checks: dict[_Test, mhlo.Check]) -> tuple[Op, list[mhlo.Check]] | None:
    """What takes the place of an op that wraps checked indices, and their two checks."""
    if not isinstance(op, mhlo.Select) or op.result.element is not I64 or not op.result.shape:
        return None
    match op.pred.producer, op.on_true.producer:
        case arith.CmpI(given, zero, "slt"), mhlo.Elementwise(primitive=mhlo.ADD, inputs=(same, n)):
            extent = _size_in(n) if given is same is op.on_false and _size_in(zero) == 0 else None
        case _:
            return None
    if extent is None:
        return None
    tests = [_Test(_unconverted(given), extent, is_upper) for is_upper in (True, False)]
    if not all(test in checks for test in tests):
        return None
    pair = [checks[test] for test in tests]
    checked = lmhlo.CheckedIndex(given, extent, pair[0].message)
    checked.results, checked.location, op.result.producer = op.results, pair[0].location, checked
    return checked, pair


def _size_in(value: Value) -> Size | None:
    scalar = splat_scalar(value)
    return None if scalar is None else tensor.known_size(scalar)


def _fenced(ops: list[Op], dropped: mhlo.Check) -> list[Op]:
    """Later passes move no write across a check, so one that always passes ends the ops."""
    if isinstance(ops[-1], mhlo.Check):
        return ops
    build = Builder(Block())
    build.location = dropped.location
    build.emit(mhlo.Check(build(mhlo.constant(True, BOOL)), (), IndexError, "a kernel checks this"))
    return ops + build.block.ops


def _deadline(
    ops: list[Op], start: int, passable: type[BaseException]
) -> tuple[int, mhlo.DisarmExit | None]:
    """How far a check of indices may move down, and the end of its exit if that must move too."""
    disarming = None
    for position in range(start, len(ops)):
        op = ops[position]
        if disarming:
            state = set(map(viewed_base, disarming.arrays))
            is_passable = not op.has_effects and state.isdisjoint(map(viewed_base, op.destinations))
        elif isinstance(op, mhlo.DisarmExit) and not op.polls:
            disarming, is_passable = op, True
        elif isinstance(op, mhlo.Check):
            is_passable = issubclass(op.error, passable)
        else:
            is_passable = not op.has_effects
        if not is_passable or isinstance(op, scf.For | scf.While | Branch):
            return position, disarming
    return len(ops), disarming


def _is_computed_whole(op: Op, within: set[Op], users: Users) -> bool:
    """Whether a kernel among the ops `within` computes each element of the op, however fused."""
    pending, seen = [op] * (op in within), {op}
    while pending:
        for value in pending.pop().results:
            for user in users.get(value, ()):
                if not value.shape or _needs_memory(user, value):
                    return True
                if user in within and user not in seen and _reads_all(user, value):
                    if user.destinations:
                        return True
                    seen.add(user)
                    pending.append(user)
    return False


def _needs_memory(user: Op | None, value: Value) -> bool:
    if isinstance(user, Routine):
        return value not in user.streamed
    return user is None or (isinstance(user, scf.For | scf.While) and value in user.inits)


def _reads_all(user: Op, value: Value) -> bool:
    """Whether computing all of an op's result takes every element of this operand."""
    match user:
        case mhlo.Gather():
            return value is user.start_indices and _has_elements(user.window_shape)
        case mhlo.Scatter() if value is not user.scatter_indices:
            return value in user.updates and not user.update_window_dims
        case mhlo.Scatter():
            return _has_elements(user.window_shape)
        case mhlo.BroadcastInDim(_, shape, axes):
            same = [axis for axis, n in zip(axes, value.shape, strict=True) if n == shape[axis]]
            return _has_elements(permute(shape, other_axes(len(shape), same)))
        case tensor.Update():
            return value is user.source
        case View():
            return user.keeps_every_element or isinstance(user, tensor.Cast)
        case mhlo.Reduce():
            return value in user.inputs
    return isinstance(user, Pointwise | lmhlo.CheckedIndex)


def _has_elements(shape: Sizes) -> bool:
    return all(is_nonnegative(size - 1) for size in shape)
