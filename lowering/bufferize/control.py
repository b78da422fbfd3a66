"""Bufferization of loops and branches.

An array that a region only updates *stays* in its buffer, and is no longer passed at all. Any
other *moves*: its buffer changes owner as it is passed, so carries that swap exchange pointers.
"""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from ...ir.analysis import captured_by
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import scf
from ...ir.dialects.bases import View
from ...ir.dialects.flow import Branch
from ...ir.types import MemRef, Type
from .scope import Placed, Scope, bufferize_op

Loop = scf.For | scf.While
_EARLIER_VERSIONS: WeakKeyDictionary[Op, dict[int, Value | None]] = WeakKeyDictionary()
_CARRIED = "a loop changes its own copy, and the original must not change"


def _versions(value: Value, block: Block) -> list[Value]:
    """A value, those that the block has updated to make it, and what the last is a view of."""
    inside, versions = set(block.ops), [value]
    while (op := versions[-1].producer) is not None:
        earlier = _earlier_version(op, op.results.index(versions[-1]))
        if earlier is None or not (op in inside or isinstance(op, View)):
            break
        versions.append(earlier)
    return versions


def _earlier_version(op: Op, result: int) -> Value | None:
    """Remembered, since each branch in a chain asks about all those before it twice."""
    known = _EARLIER_VERSIONS.setdefault(op, {})
    if result not in known:
        known[result] = _find_earlier_version(op, result)
    return known[result]


def _find_earlier_version(op: Op, result: int) -> Value | None:
    if isinstance(op, View):
        return op.operand if op.keeps_every_element and op.operand.shape else None
    if isinstance(op, Loop):
        carry = op.body.arguments[result - len(op.inits)]
        stays = _versions(op.body.results[result], op.body)[-1] is carry
        return op.inits[result] if stays and op.inits[result].type == carry.type else None
    if isinstance(op, Branch):
        first, *others = (_versions(each.results[result], each) for each in op.branches)
        captured = {value for each in op.branches for value in captured_by(each)}
        common = captured.intersection(*others)
        return next((v for v in first if v in common and v.type == op.types[result]), None)
    return op.destinations[result] if result < len(op.destinations) else None


def callers_versions(body: Block) -> set[Value]:
    """The versions of the caller's arrays, which must be kept in the caller's own memory.

    Among them is the result of a region whose writes were simplified away, if another follows.
    """
    found: set[Value] = set()

    def search(block: Block) -> None:
        for op in reversed(block.ops):
            for k, result in enumerate(op.results):
                is_callers = result in found or _updates_in_place(op, k)
                if is_callers and (earlier := _earlier_version(op, k)):
                    found.update((result, earlier), (each.results[k] for each in _bodies(op)))
            for each in _bodies(op):
                search(each)

    search(body)
    return found


def _bodies(op: Op) -> Sequence[Block]:
    return [op.body] if isinstance(op, Loop) else op.branches if isinstance(op, Branch) else []


def _updates_in_place(op: Op, result: int) -> bool:
    bodies = _bodies(op)
    return op.writes_in_place or any(_is_written_in_place(b.results[result], b) for b in bodies)


def _is_written_in_place(value: Value, block: Block) -> bool:
    """Whether one of the updates in the block that lead to the value is of the caller's array."""
    inside = set(block.ops)
    while (op := value.producer) in inside and op is not None:
        result = op.results.index(value)
        if _updates_in_place(op, result):
            return True
        if (earlier := _earlier_version(op, result)) is None:
            break
        value = earlier
    return False


def _passed_type(value: Value) -> Type:
    return MemRef(value.shape, value.element.stored) if value.shape else value.type


def _receive(
    scope: Scope, values: Values, homes: dict[int, Placed], passed: Sequence[Value]
) -> None:
    """Place values that either stayed in their homes or were passed in."""
    remaining = iter(passed)
    for k, value in enumerate(values):
        if k in homes:
            scope.place(value, homes[k])
        elif value.shape:
            scope.place(value, scope.adopt(next(remaining)))
        else:
            scope.values[value] = next(remaining)


def _finish(scope: Scope, homes: dict[int, Placed]) -> list[Value]:
    """Bufferize a region, and give the results that it passes on."""
    scope.writable.update(home.buffer for home in homes.values())
    scope.run()
    results = scope.block.results
    passed = [scope.give_away(value) for k, value in enumerate(results) if k not in homes]
    scope.settle([(results[k], home) for k, home in homes.items()])
    return passed


def _enter_loop(op: Loop, scope: Scope) -> tuple[dict[int, Placed], Values]:
    """The homes of the carries that stay, and the initial values of the others."""
    captured = {value for region in op.regions for value in captured_by(region)}
    homes: dict[int, Placed] = {}
    inits = []
    for k, init in enumerate(op.inits):
        needed = captured.union(op.inits[k + 1 :])
        if not init.shape:
            inits.append(scope.values[init])
        elif _earlier_version(op, k):
            homes[k] = scope.claim(init, op.results[k] in scope.callers, needed)
        elif home := scope.in_registers(op.results[k].tensor):
            scope.copy_to(scope.operand(init), home.memref, _CARRIED)
            homes[k] = home
        else:
            is_own = scope.can_give(scope.placed[init])
            inits.append(
                scope.give(
                    scope.claim(init, False, needed) if is_own else scope.copied(init, _CARRIED)
                )
            )
    return homes, tuple(inits)


def _loop_body(op: Loop, scope: Scope, homes: dict[int, Placed]) -> Block:
    leading = len(op.body.arguments) - len(op.inits)
    carries = op.body.arguments[leading:]

    def body(*arguments: Value) -> list[Value]:
        inner = Scope(scope.build, op.body, scope)
        _receive(inner, carries, homes, arguments[leading:])
        return _finish(inner, homes)

    passed = [_passed_type(carry) for k, carry in enumerate(carries) if k not in homes]
    return scope.build.region([*types_of(op.body.arguments[:leading]), *passed], body)


@bufferize_op.register
def _(op: scf.For, scope: Scope) -> None:
    homes, inits = _enter_loop(op, scope)
    loop = scf.For(op.lower, op.upper, op.step, inits, _loop_body(op, scope, homes))
    _receive(scope, op.results, homes, scope.build.emit(loop))


@bufferize_op.register
def _(op: scf.While, scope: Scope) -> None:
    assert op.cond.results[1:] == op.carries, "the condition passes its arguments on unchanged"
    homes, inits = _enter_loop(op, scope)

    def cond(*passed: Value) -> Values:
        inner = Scope(scope.build, op.cond, scope)
        _receive(inner, op.carries, homes, passed)
        inner.owned.clear()
        inner.writable.clear()
        inner.run()
        inner.release_all()
        return (inner.values[op.cond.results[0]], *passed)

    body = _loop_body(op, scope, homes)
    loop = scf.While(inits, scope.build.region(types_of(body.arguments), cond), body)
    _receive(scope, op.results, homes, scope.build.emit(loop))


def _enter_branches(op: Branch, scope: Scope) -> tuple[dict[int, Placed], dict[Value, Placed]]:
    """The homes of the results that stay, and where the branches find what they update.

    Old contents that are needed afterwards have been copied, but an update must go to the home:
    a check may raise before the branch ends.
    """
    homes: dict[int, Placed] = {}
    updated: dict[Value, Placed] = {}
    in_place = [result in scope.callers for result in op.results]
    for k, result in sorted(enumerate(op.results), key=lambda pair: not in_place[pair[0]]):
        earlier = _earlier_version(op, k) if result.shape else None
        if earlier and all(
            home.buffer is not scope.placed[earlier].buffer for home in homes.values()
        ):
            if in_place[k]:
                versions = (v for each in op.branches for v in _versions(each.results[k], each))
                updated |= {v: scope.placed[v] for v in versions if v in scope.placed}
            homes[k] = scope.claim(earlier, in_place[k])
            updated.setdefault(earlier, homes[k])
            if scope.is_last_use(earlier):
                scope.place(earlier, homes[k])
        elif result.shape and (home := scope.in_registers(result.tensor)):
            homes[k] = home
    return homes, updated


@bufferize_op.register
def _(op: Branch, scope: Scope) -> None:
    homes, updated = _enter_branches(op, scope)
    for block in op.branches:
        for k, value in enumerate(block.results):
            if k not in homes and value in scope.placed:
                scope.vacate(value)
    # What is not needed after the branches is theirs to reuse, pass on or release.
    kept = {home.buffer for home in homes.values()}
    spare = [each for each in scope.owned if each not in kept and not scope.needed_in(each)]

    def branch(block: Block) -> Callable[[], list[Value]]:
        inner = Scope(scope.build, block, scope)
        for value in updated.keys() & inner.placed:
            inner.place(value, updated[value])
        inner.owned.update(dict.fromkeys(spare))
        inner.writable.update(spare)
        return lambda: _finish(inner, homes)

    branches = tuple(scope.build.region((), branch(block)) for block in op.branches)
    for buffer in spare:
        del scope.owned[buffer]
    types = tuple(_passed_type(result) for k, result in enumerate(op.results) if k not in homes)
    passed = scope.build.emit(type(op)(scope.values[op.selector], branches, types))
    _receive(scope, op.results, homes, passed)
