"""`for`, `while` and `yield`: which loops stay loops, and which are unrolled."""

from __future__ import annotations

import ast
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo
from ...ir.sizes import Size, floordiv, maximum
from ..arrays.values import TracedArray, TracedNumber, python_int
from ..capture import Instance
from ..context import current_trace
from ..errors import Break, Kind, refusal, unmodelled, user_location
from ..exits import rest_name
from ..restart import is_marked, restart
from ..syntax.scopes import own_nodes
from . import prelude
from .calls import call
from .compound import Compound
from .expressions import test
from .flags import watching_flags
from .frames import RESULT, Frame, Generator, Jump, interprets, progress, run_block, unless_jumped
from .items import UNROLL, items_of, plain
from .library import check_iterator
from .lists import presented
from .operations import truth
from .pools.policy import weigh_unrolling
from .regions import attempt, branch, distribute, loop
from .rests import copy_of_iterator
from .scalars import constant, equals, python_bool
from .sequences import LONGEST_UNROLLED, Counted, counted, in_use
from .state import is_native_iterator, note_advanced, staging
from .statements import assign, narrowed

# A loop of up to this many static steps is unrolled, unless its body would be copied too often.
_SHORT, _MOST_COPIES = 4, 16
# Unrolling a loop with more levels than this inside it would save nothing that matters.
_MOST_INNER_LEVELS = 2
# A loop that computes only with constants is run while tracing, for up to this many steps.
_MOST_CONSTANT_STEPS = 64
# Each way of tracing a loop tries each way for those within it. This keeps that from multiplying.
_MOST_FAILED_LOOPS = 8
_YIELDS, _EAGER = (ast.Yield, ast.YieldFrom), (ast.ListComp, ast.SetComp, ast.DictComp)
_GROWS = "grows while it is gone through"
_INSERTS = "adds keys to a hash table, which takes too much code to copy"


class _Loop:
    def __init__(self, node: ast.For | ast.While, frame: Frame) -> None:
        self.node, self.frame = node, frame
        self.live = frame.definition.live.at_head[node]
        self._first_candidate = len(staging().unpooled)

    def run_on(self, item: object, rest: Generator | Callable[[], object]) -> bool | Value:
        """One iteration of a `for`. `rest` is, or describes, where the later items come from."""
        assert isinstance(self.node, ast.For)
        frame = self.frame
        with frame.running(), frame.setting("rests", {**frame.rests, rest_name(self.node): rest}):
            return self.run_body(item)

    def run_body(self, *item: Any) -> bool | Value:
        """One iteration, which is known to be reached. Says whether no jump has ended the loop."""
        node, frame = self.node, self.frame
        frame.jump = Jump.NONE
        frame.variables.pop(RESULT, None)
        frame.at(node)
        if isinstance(node, ast.For):
            with frame.setting("statement", None):  # Python could not go on from here.
                assign(node.target, *item, frame)  # type: ignore[call-arg]
        frame.loop_depth += 1
        try:
            run_block(node.body, frame, self.live)
        finally:
            frame.loop_depth -= 1
        frame.at(node)
        if type(frame.jump) is int or self.has(ast.Break, ast.Return, ast.Yield, ast.YieldFrom):
            _end_jump(frame, Jump.CONTINUE)
        else:
            frame.jump = Jump.NONE
        return equals(frame.jump, Jump.NONE.value)

    def has(self, *kinds: type[ast.AST]) -> bool:
        """Whether the body has a jump of one of these kinds that concerns this loop."""
        nodes = [
            n for n in own_nodes(*self.node.body) if isinstance(n, (*kinds, ast.For, ast.While))
        ]
        loops = [n for n in nodes if isinstance(n, ast.For | ast.While)]
        inner = {n for each in loops for n in own_nodes(*each.body) if isinstance(n, ast.Break)}
        return any(isinstance(n, kinds) and n not in inner for n in nodes)

    def exchange_period(self) -> int:
        """2 if the body, with no jump in it, swaps two names of which one has a caller's array."""
        for statement in self.node.body:
            match statement:
                case ast.Assign(
                    targets=[ast.Tuple(elts=[ast.Name(id=a), ast.Name(id=b)])],
                    value=ast.Tuple(elts=[ast.Name(id=c), ast.Name(id=d)]),
                ) if (a, b) == (d, c):
                    swapped = map(self.frame.variables.get, (a, b))
                    if any(type(x) is TracedArray and x.storage.origin for x in swapped):
                        jumps = (ast.Break, ast.Return, ast.Yield, ast.YieldFrom)
                        return 1 if self.has(*jumps) else 2
        return 1

    def finish(self) -> None:
        node, frame = self.node, self.frame
        live = frame.definition.live.after[node]
        may_have_returned = self.has(ast.Return, ast.Yield, ast.YieldFrom)
        if node.orelse:
            frame.loop_depth += 1
            try:
                has_broken = equals(frame.jump, Jump.BREAK.value)
                if not may_have_returned:
                    self._resume()
                branch(has_broken, self._resume, lambda: run_block(node.orelse, frame, live))
            finally:
                frame.loop_depth -= 1
        elif type(frame.jump) is int or may_have_returned:
            _end_jump(frame, Jump.BREAK)
        else:
            self._resume()

    def _resume(self) -> None:
        self.frame.jump = Jump.NONE

    def unroll(self, steps: Iterable[Callable[[], object]], count: int = 0) -> None:
        """`count` is how many steps there are, if that is known."""
        frame, budget, spent = self.frame, progress().budget, list[float]()
        is_lazy = not staging().must_unroll and not isinstance(frame.definition.node, _EAGER)
        if count > _SHORT and self.has(ast.Break, ast.Return, *_YIELDS * is_lazy):
            count = 0
        insertions = staging().insertions
        frame.loop_depth += 1
        try:
            for number, step in enumerate(steps):
                if staging().insertions > insertions and not is_marked((_INSERTS, self.node)):
                    restart((_INSERTS, self.node))
                if number == LONGEST_UNROLLED or count > LONGEST_UNROLLED:
                    raise refusal(
                        f"this loop would have to be unrolled more than {LONGEST_UNROLLED} times",
                        "Let it go through a range or an array.",
                    )
                spent.append(budget.spent())
                if number >= 3:
                    least = min(spent[-1] - spent[-2], spent[-2] - spent[-3])
                    budget.check_unrolling(least * (count - number))
                ops = current_trace().build.block.ops
                start = len(ops)
                with staging().setting("is_in_loop", True):
                    unless_jumped(frame, step)
                if not number:
                    weigh_unrolling(staging().unpooled[self._first_candidate :], ops[start:])
                if type(frame.jump) is int and frame.jump:
                    return
        except Break as error:
            if error.kind is Kind.OVER_BUDGET:
                progress().blame_loop(error)
            raise
        finally:
            frame.loop_depth -= 1

    def first_that_compiles(self, *ways: Callable[[], object]) -> None:
        """Try the ways in turn. Each makes more code than the one before, and the last unrolls."""
        state = staging()
        if type(current_trace().build.block.ops) is _NoOps:
            raise _Builds  # Finding that out by tracing would double the time at each level.
        if state.must_unroll or is_marked((UNROLL, self.node)):
            ways = ways[-1:]
        refusals: list[Break] = []
        for way in ways[:-1]:
            listed = dict(state.listed), dict(state.listed_containers), state.taken_lines
            try:
                with attempt(Block()):
                    way()
                return
            except Break as error:
                if error.kind is not Kind.UNSTAGED or progress().failed_loops > _MOST_FAILED_LOOPS:
                    raise
                refusals.append(error)
                state.listed, state.listed_containers, state.taken_lines = listed
        try:
            ways[-1]()
        except Break as error:
            progress().failed_loops += 1
            is_too_long = isinstance(error, _CannotUnroll) or error.kind is Kind.OVER_BUDGET
            raise (refusals[-1] if refusals and is_too_long else error) from None


class _CannotUnroll(Break):
    def __init__(self) -> None:
        cause = (
            "what this loop makes is needed item by item, but its length is not known in advance"
            f" to be at most {LONGEST_UNROLLED}"
        )
        super().__init__(cause, "Collect its results in an array.", user_location(), Kind.UNSTAGED)


def _end_jump(frame: Frame, jump: Jump) -> None:
    is_this = equals(frame.jump, jump.value)
    if isinstance(is_this, Value):
        reason = mhlo.Select(is_this, constant(Jump.NONE.value), frame.jump.read())
        frame.jump = TracedNumber(int, current_trace().build(reason))
    elif is_this:
        frame.jump = Jump.NONE


@interprets(ast.For)
def _run_for(node: ast.For, frame: Frame) -> None:
    this, iterable = _Loop(node, frame), frame.run(node.iter)
    frame.keep_only(this.live)
    distribute(lambda chosen: _go_through(this, chosen), iterable)
    this.finish()


def _go_through(this: _Loop, iterable: Any) -> None:
    if isinstance(iterable, Instance) and isinstance(iterable := call(iter, iterable), Instance):
        iterable = call(prelude.until_stopped, iterable)
    if isinstance(iterable, Compound) and not iterable.sizes:
        iterable = call(iterable.special("__iter__"))
    if type(iterable) is itertools.count:
        check_iterator(iterable)
        start, step = next(iterable), next(iterable)
        note_advanced(iterable)
        iterable = call(prelude.counting, start, step - start)
    if is_marked((_GROWS, this.node)):
        iterable = call(prelude.while_it_lasts, iterable)
    iterable = in_use(iterable)
    with staging().holding(iterable):
        if type(iterable) is Generator:
            with this.frame.setting("feeding", iterable.frame):
                iterable.feed(lambda item: this.run_on(item, iterable))
        elif (sequence := counted(iterable, is_marked((_INSERTS, this.node)))) is not None:
            sequence.use_up()
            _count(this, sequence)
            if sequence.lengths() == sequence.first_lengths:
                return
            if not sequence.is_iterator:
                restart((_GROWS, this.node))
            raise refusal("a list changes while an iterator goes through it", "Use a `while`.")
        else:
            check_iterator(iterable)
            is_builtin = type(iterable).__module__ == "builtins"
            count = operator.length_hint(iterable) if is_builtin else 0
            this.unroll(_steps(this, iterable), count)


def _steps(this: _Loop, iterable: Any) -> Iterator[Callable[[], object]]:
    def rest() -> object:
        copy = copy_of_iterator(iterator)
        return copy and ((next, copy), 0)

    for item in (iterator := iter(iterable)):
        if type(this.frame.jump) is not int and is_native_iterator(iterable):
            note_advanced(iterable)
        yield lambda: this.run_on(presented(item), rest)  # noqa: B023
        if items_of(plain(iterable)):
            restart((_GROWS, this.node))


def _count(this: _Loop, sequence: Counted) -> None:
    state, count = staging(), sequence.count

    def unroll() -> None:
        steps = current_trace().facts.concrete(count)
        if steps is None or steps * state.copies > LONGEST_UNROLLED:
            raise _CannotUnroll
        with state.setting("copies", state.copies * steps):
            this.unroll((_step(this, sequence, index) for index in range(steps)), steps)

    def stage(first: int = 0) -> None:
        loop(this.node, count - first, True, lambda index: _step(this, sequence, first + index)())

    def stage_in_rounds() -> None:
        """After a whole round each name has its own array again, so none need be copied."""
        whole = floordiv(maximum(count, 0), period)

        def run(first: Size, number: int) -> bool:
            this.unroll(_step(this, sequence, first + k) for k in range(number))
            return True

        with state.setting("copies", state.copies * period):
            loop(this.node, whole, True, lambda index: run(period * index, period))
            for done in (whole * period + k for k in range(period - 1)):
                left = count - done
                is_left = (
                    left > 0 if isinstance(left, int) else current_trace().compare(left, "GE", 1)
                )
                branch(is_left, functools.partial(run, done, 1), lambda: True)

    def peel() -> None:
        """The first iteration may be the only one that differs."""
        if not (is_reached := current_trace().facts.at_least(count, 1)) and is_reached is not None:
            return
        reached = is_reached or current_trace().compare(count, "GE", 1)
        steps = (_step(this, sequence, 0), lambda: stage(1))
        branch(reached, lambda: this.unroll(steps), lambda: None)

    is_short = isinstance(count, int) and count <= _SHORT and count * state.copies <= _MOST_COPIES
    is_short = is_short and (count in (0, 1) or not is_marked((_INSERTS, this.node)))
    if is_short and (count in (0, 1) or _levels_inside(this.node) <= _MOST_INNER_LEVELS):
        unroll()
    elif not (isinstance(count, int) and count <= _MOST_CONSTANT_STEPS and _builds_nothing(unroll)):
        period = this.exchange_period()
        this.first_that_compiles(*[stage_in_rounds] * (period > 1), stage, peel, unroll)


def _levels_inside(node: ast.For | ast.While) -> int:
    loops = (each for each in own_nodes(*node.body) if isinstance(each, ast.For | ast.While))
    return max((1 + _levels_inside(each) for each in loops), default=0)


def _step(this: _Loop, sequence: Counted, index: Size) -> Callable[[], bool | Value]:
    def rest() -> object:
        return sequence.source and (sequence.source, python_int(sequence.skipped + index + 1))

    return lambda: this.run_on(sequence.item(index), rest)


@interprets(ast.While)
def _run_while(node: ast.While, frame: Frame) -> None:
    this = _Loop(node, frame)

    def test_again() -> object:
        progress().at_statement(frame)
        with watching_flags(node, frame):
            return python_bool(test(node.test, frame))

    def step(_: Size = 0) -> bool | Value:
        with narrowed(node.test, True, frame):
            goes_on = this.run_body()
        return truth(branch(goes_on, test_again, lambda: False))

    def stage(goes_on: bool | Value) -> None:
        if goes_on is not False:
            loop(node, None, goes_on, step)

    def unroll(limit: int = LONGEST_UNROLLED) -> None:
        goes_on = enters
        for _ in range(limit):
            goes_on = goes_on is True and step() if isinstance(goes_on, bool) else goes_on
            if goes_on is not True:
                break
        if goes_on is not False:
            raise _CannotUnroll

    enters = test(node.test, frame)
    if enters is not False and not _builds_nothing(lambda: unroll(_MOST_CONSTANT_STEPS)):
        this.first_that_compiles(
            lambda: stage(enters),
            lambda: branch(enters, lambda: stage(step()), lambda: None),
            unroll,
        )
    if isinstance(node.test, ast.Constant) and node.test.value and not this.has(ast.Break):
        frame.jump = Jump.RETURN
    this.finish()


class _Builds(BaseException):
    pass


class _NoOps(list[Op]):
    def append(self, op: Op) -> None:
        raise _Builds


def _builds_nothing(run: Callable[[], None]) -> bool:
    """Run a loop that only computes constants. Leave no trace of any other."""
    block = Block()
    block.ops = _NoOps()
    try:
        with attempt(block):
            run()
    except (_Builds, Exception):
        return False
    return True


@interprets(ast.Expr)
def _run_expression_statement(node: ast.Expr, frame: Frame) -> None:
    match node.value:
        case ast.Yield(value=item):
            with staging().holding():
                value = frame.run(item) if item else None
            _hand_over(frame, value)
        case ast.YieldFrom(value=source):
            items = call(prelude.each_of, frame.run(source))
            items.feed(lambda item: _hand_over(frame, item))
        case value:
            frame.run(value)


def _hand_over(frame: Frame, item: Any) -> bool | Value:
    """A generator returns once no more is wanted of it."""
    if not frame.consumer:
        raise unmodelled("`yield` hands control to the caller", "Do more work between yields.")
    with staging().setting("must_unroll", False):
        is_wanted = frame.consumer(item)
    frame.jump = branch(is_wanted, lambda: Jump.NONE.value, lambda: Jump.RETURN.value)
    return is_wanted
