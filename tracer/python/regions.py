"""Python callables as the regions of `mhlo.if` and `mhlo.while`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar, cast

from ...ir.core import Block, Value, Values, types_of
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import Size, Symbol, estimate, is_nonnegative, maximum
from ...ir.types import I64, Tensor
from ..arrays.values import Storage, Traced
from ..context import current_trace
from ..errors import TraceError, is_users_error, refusal
from ..host_calls import host_raise
from .effects import ARMING, Path, effects
from .either import Either, usable
from .listed import listed_before
from .lists import presented
from .loop_exits import LoopExits
from .merge import Merge
from .scalars import as_value, constant, equals, negated, python_bool
from .state import Edge, Snapshot, Variables, staging
from .widening import foreseen_edge

T = TypeVar("T")

_MOST_PASSES = 12
# Few loops take this many passes, unless types spread along a chain of numbers.
_PASSES_BETWEEN_GUESSES = 3


class Unreachable(BaseException):
    """An error that is sure to be raised has been staged, so nothing after it needs tracing."""


def stage_error(error: Exception) -> None:
    """The check that is sure to fail. Its error is raised only where Python cannot take over."""
    trace, calls = current_trace(), effects().calls
    vars(error).pop("__notes__", None)
    line = trace.line
    if calls:
        calls.check_raising()
        trace.line = calls.origin_of(error)
    if _is_worded(error):
        message, shown = trace.wording(error)
        trace.check(constant(False), type(error), message, *shown)
    elif effects().can_resume():
        trace.check(constant(False), _builtin_base(type(error)), type(error).__name__)
    else:
        host_raise(_rebuilt, (type(error), error.args, vars(error)))
    trace.line = line


def _builtin_base(kind: type[Exception]) -> type[Exception]:
    return next(each for each in kind.__mro__ if each.__module__ == "builtins")


def _is_worded(error: Exception) -> bool:
    """Whether the type and a message are all there is to the error."""
    is_plain = type(error).__module__ in ("builtins", "numpy.linalg") and not vars(error)
    return is_plain and tuple(map(type, error.args)) == (str,) and type(error) is not KeyError


def _rebuilt(
    kind: type[Exception], args: tuple[object, ...], state: dict[str, object]
) -> Exception:
    error = kind.__new__(kind, *args)
    vars(error).update(state)
    return error


class _End(NamedTuple):
    edge: Edge
    path: Path


def _trace_path(snapshot: Snapshot, block: Block, run: Callable[[], object]) -> _End:
    """An exception on the way is staged, and is raised by the calls that take this path."""
    has_raised = True
    with effects().following(effects().path, block), snapshot.open(), staging().holding():
        try:
            run()
            staging().check_listed()
            has_raised = False
        except Unreachable:
            pass
        except Exception as error:
            if not is_users_error(error):
                raise
            stage_error(error)
        finally:
            end = _End(snapshot.rewind(), effects().path)
    end.edge.has_raised = has_raised
    return end


@contextmanager
def attempt(block: Block) -> Iterator[None]:
    """Trace into a block, and keep what happens only if the tracing is not given up."""
    build, snapshot = current_trace().build, Snapshot()
    is_given_up, path = True, effects().path
    try:
        with build.inside(block), snapshot.open(), staging().holding():
            yield
        is_given_up = False
    except Unreachable:
        is_given_up = False
        raise
    except Exception as error:
        is_given_up = not is_users_error(error) or not block.ops
        raise
    finally:
        if is_given_up:
            snapshot.rewind()
            effects().path = path
        for op in [] if is_given_up else block.ops:
            build.block.ops.append(op)


def branch(test: bool | Value, on_true: Callable[[], T], on_false: Callable[[], T]) -> T:
    """`on_true() if test else on_false()`, with whatever else the two may change."""
    if isinstance(test, bool):
        return on_true() if test else on_false()
    outcome = Variables()
    with staging().holding(outcome):
        snapshot, blocks = Snapshot(), (Block(), Block())
        ends = [
            _trace_path(snapshot, blocks[0], lambda: outcome.update(result=on_true())),
            _trace_path(snapshot, blocks[1], lambda: outcome.update(result=on_false())),
        ]
        edges = [end.edge for end in ends]
        raising = [k for k, edge in enumerate(edges) if edge.has_raised]
        if len(raising) == 1 and not _writes_arguments(snapshot, edges[raising[0]]):
            _go_on_past_error(test, blocks, raising[0], ends[raising[0]].path)
            effects().path = ends[1 - raising[0]].path
            snapshot.advance(edges[1 - raising[0]])
            return cast(T, outcome["result"])
        merge, build = Merge(snapshot, edges), current_trace().build
        for k, block in enumerate(blocks):
            with effects().following(ends[k].path, block):
                block.results = merge.results_on(k)
        effects().join(*(end.path for end in ends if not end.edge.has_raised))
        merge.install(build.emit(mhlo.If(test, blocks, tuple(s.type for s in merge.slots))))
    if len(raising) == 2:
        raise Unreachable
    return cast(T, usable(outcome["result"]))


def _writes_arguments(snapshot: Snapshot, edge: Edge) -> bool:
    changed = (snapshot.objects[key] for key in edge.changed)
    return any(type(thing) is Storage and thing.origin for thing in changed)


def _go_on_past_error(test: Value, blocks: tuple[Block, Block], raising: int, path: Path) -> None:
    """The path that does not raise needs no region, and the other is often just a check."""
    build, ops = current_trace().build, blocks[raising].ops
    is_armed = mhlo.ArmExit in map(type, ops)
    is_alike = not is_armed or (path.point is effects().path.point and effects().can_resume())
    match [op for op in ops if op.has_effects and not isinstance(op, ARMING)]:
        case [mhlo.Check(pred=Value(producer=mhlo.Constant()), shown=()) as last] if is_alike:
            passes = test if raising else as_value(negated(test))
            check = mhlo.Check(passes, (), last.error, last.message).because(last.reason)
            check.location = last.location
            build.emit(check)
        case _:
            paths = (blocks[0], Block()) if raising == 0 else (Block(), blocks[1])
            build.emit(mhlo.If(test, paths, ()))
    build.block.ops += blocks[1 - raising].ops


def distribute(function: Callable[..., T], *operands: object) -> T:
    """Call a function on whichever option each `Either` among the operands turns out to be."""
    position = next((k for k, each in enumerate(operands) if type(each) is Either), None)
    if position is None:
        return function(*operands)
    either = cast(Either, operands[position])

    def given(option: object) -> Callable[[], T]:
        rest = operands[position + 1 :]
        return lambda: distribute(function, *operands[:position], presented(option), *rest)

    key, option = next(iter(either.options.items()))
    with staging().holding(*operands):
        return branch(equals(either.tag, key), given(option), given(either.without(key)))


def loop(
    site: Hashable, count: Size | None, enters: bool | Value, body: Callable[[Size], bool | Value]
) -> None:
    """Run `body` on 0, 1, ..., at most `count` times, if `enters` and for as long as it says to.

    The first pass over the body only finds what changes. Passes follow until the carries' types
    take in all that the body makes of them. Loops within a first pass get just their own first
    pass, so a nest of depth `d` is traced about `d + 1` times. A loop that has once been slow to
    settle gets more such first passes when it is met again, or else each level would double that.
    """
    trace, state = current_trace(), staging()
    zero = constant(0)
    flags, going_on = Variables(goes_on=python_bool(enters)), list[object]()

    def iterate(counter: Value) -> None:
        last = maximum(count, 1) - 1 if count is not None else None
        index = Symbol("i", 0, count - 1, estimate(last or 0) // 2) if count is not None else None
        position = 0 if index is None else tensor.as_size(trace.build, counter, index)
        with plan.iteration(counter):
            flags["goes_on"] = python_bool(body(position))

    def one_pass(block: Block) -> None:
        merge.install(block.arguments[1:])
        going_on.append(flags["goes_on"])
        iterate(block.arguments[0])

    def trial(block: Block, start: Callable[[], object], finish: Callable[[], object]) -> Edge:
        def run() -> None:
            merge.install([Value(slot.type) for slot in merge.slots])
            start()
            iterate(Value(counter))
            finish()

        return _trace_path(snapshot, block, run).edge

    with state.holding(flags), state.setting("is_in_loop", True):
        snapshot, counter = Snapshot(), Tensor((), I64)
        plan = LoopExits(snapshot)
        with state.setting("is_probing", True):
            probe = _trace_path(snapshot, first := Block(), lambda: iterate(Value(counter)))
        plan.learn(probe.path, probe.edge, first)
        edges = [Edge({}, snapshot.links), probe.edge]
        merge = Merge(snapshot, edges, site)
        runs = enters is True and (count is None or is_nonnegative(count - 1))
        if state.is_probing:
            merge.install([Value(slot.type) for slot in merge.slots], merge if runs else None)
            return
        for _ in range(state.further_passes.get(site, 0)):
            with state.setting("is_probing", True):
                edges.append(trial(Block(), tuple, tuple))
            merge = Merge(snapshot, list(edges), site)
        for number in range(_MOST_PASSES):
            if number and not number % _PASSES_BETWEEN_GUESSES:
                with suppress(TraceError):
                    edges.append(foreseen_edge(snapshot, edges[-1], trial))
                    merge = Merge(snapshot, list(edges), site)
            block = Block([counter, *(slot.type for slot in merge.slots)])
            listed = listed_before(snapshot)
            end = _trace_path(snapshot, block, functools.partial(one_pass, block))
            edges.append(end.edge)
            head, merge = merge, Merge(snapshot, list(edges), site)
            is_settled = not plan.learn(end.path, end.edge, block)
            if is_settled and merge.outline == head.outline and listed == listed_before(snapshot):
                results = _emit_loop(merge, plan, block, zero, count, going_on[-1])
                head.install(results, merge if runs else None)
                return
            if merge.outline != head.outline:
                state.further_passes[site] = min(number + 1, _PASSES_BETWEEN_GUESSES)
    raise refusal(
        "the values that this loop passes on are of another kind after each iteration",
        "Keep their dtypes, their ranks and the lengths of tuples the same.",
    )


def _emit_loop(
    merge: Merge, plan: LoopExits, body: Block, zero: Value, count: Size | None, goes_on: object
) -> Values:
    build = current_trace().build
    with plan.at_entry():
        inits = (zero, *merge.results_on(0))
    with plan.at_end(body):
        step = build(mhlo.ADD(body.arguments[0], constant(1)))
        body.results = (step, *merge.results_on(len(merge.edges) - 1))

    def cond(*carries: Value) -> list[Value]:
        tests = []
        if count is not None:
            tests.append(build(mhlo.Compare(carries[0], tensor.size_value(build, count), "LT")))
        if isinstance(goes_on, Traced):
            flag = goes_on.read()
            tests.append(dict(zip(body.arguments, carries, strict=True)).get(flag, flag))
        return [build(mhlo.AND(*tests)) if tests[1:] else tests[0] if tests else constant(True)]

    results = list(plan.emit(mhlo.While(inits, build.region(types_of(body.arguments), cond), body)))
    if count is not None and not isinstance(goes_on, Traced):
        for k, slot in enumerate(merge.slots, 1):
            if slot.is_size and (growth := _growth(body, k)) is not None:
                start = tensor.known_size(inits[k])
                assert start is not None
                results[k] = tensor.size_value(build, start + growth * maximum(count, 0))
    return tuple(results[1:])


def _growth(body: Block, carry: int) -> int | None:
    """What each iteration adds to a size, such as the length of a list, if that is fixed."""
    after = tensor.known_size(body.results[carry])
    for op in body.ops:
        source = op.operands[0].producer if op.defined_symbols and op.operands else None
        if after is not None and source and source.operands == (body.arguments[carry],):
            growth = after - op.defined_symbols[0]
            return growth if isinstance(growth, int) else None
    return None
