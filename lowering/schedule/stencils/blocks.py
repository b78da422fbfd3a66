"""The user's `for` or `while` loop as a loop over blocks of steps.

Within a block, arrays hold what Python would never leave in them. So the loop polls only between
blocks, when each field is back in its own buffer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ....ir.builder import Builder
from ....ir.core import Block, Op, Value, Values, types_of
from ....ir.dialects import arith, lmhlo, memref, mhlo, scf
from ....ir.numbers import Number
from ....ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, Symbol, minimum, mod
from ....ir.types import Index
from ..tasks import named
from .exchange import FixedLoop
from .tiles import repeat, when_less

# Takes the index of a step and the carries, and gives the next carries.
Step = Callable[[Size, Values], Values]
# Runs the steps from one index to another on the carries.
Run = Callable[[Size, Size, Values], None]


class TimeLoop(NamedTuple):
    """`steps` is the loop as a `for`, in no block, and without the exit that its polls take."""

    steps: scf.For
    # Of a `while`: whether to go on, from the carries.
    cond: Block | None
    exit: mhlo.ArmExit | None

    @staticmethod
    def of(loop: Op) -> TimeLoop | None:
        if isinstance(loop, scf.For) and loop.step == 1:
            bounds, cond, arguments = (loop.lower, loop.upper), None, loop.body.arguments
        elif isinstance(loop, scf.While) and _has_scalar_condition(loop):
            bounds, cond = (0, Symbol("steps", hint=TYPICAL_EXTENT)), loop.cond
            arguments = Value(Index(Symbol("i", 0, LARGEST_EXTENT))), *loop.body.arguments
        else:
            return None
        body, exit = Block(), _polling_exit(loop.body)
        body.arguments, body.results = arguments, loop.body.results
        pair = loop.body.ops[loop.body.ops.index(exit) :][:2] if exit else []
        body.ops = [op for op in loop.body.ops if op not in pair]
        steps = scf.For(*bounds, 1, loop.inits, body)
        steps.location = loop.location
        return TimeLoop(steps, cond, exit)


def _has_scalar_condition(loop: scf.While) -> bool:
    is_pure = not any(op.has_effects for op in loop.cond.ops)
    return is_pure and loop.cond.results[1:] == loop.carries and not loop.defined_symbols


def _polling_exit(body: Block) -> mhlo.ArmExit | None:
    """One that ends the body, and needs only the next carries and what comes from outside."""
    match [op for op in body.ops if op.has_effects and not isinstance(op, memref.Dealloc)]:
        case [*_, mhlo.ArmExit() as arm, mhlo.DisarmExit(polls=True) as disarm]:
            own = {*body.arguments, *(value for op in body.ops for value in op.results)}
            symbols = {symbol for op in body.walk() for symbol in op.defined_symbols}
            is_known = (own - set(body.results)).isdisjoint(arm.state)
            is_pair = body.ops[body.ops.index(arm) + 1] is disarm
            return arm if is_known and is_pair and symbols.isdisjoint(arm.used_symbols) else None
    return None


class Blocks(NamedTuple):
    """`step` gives the next carries. If there is a `run`, it alone writes to the arrays."""

    build: Builder
    loop: TimeLoop
    fixed: FixedLoop
    length: Size
    work: Size
    step: Step
    run: Run | None = None

    def emit(self) -> Values:
        build, steps = self.build, self.fixed.loop
        if self.loop.cond is None:
            bounds, index = (steps.lower, steps.upper), steps.index.renewed({})
            return repeat(build, bounds, self._block, steps.inits, self.length, index)
        types = types_of(steps.carries)
        cond = build.region(types, lambda *carries: (self._goes_on(carries), *carries))
        body = build.region(types, lambda *carries: self._block(0, *carries))
        return build.emit(scf.While(steps.inits, cond, body))

    def _block(self, start: Size, *carries: Value) -> Values:
        build, exit = self.build, self.loop.exit
        with build.inside(Block()) as body:
            take = self._counted_steps if self.loop.cond is None else self._steps_while
            count, results = take(start, carries)
            if self.run:
                self.run(start, start + count, carries)
            if self.fixed.displaced:
                when_less(build, 0, mod(count, 2), lambda: self.fixed.bring_home(build))
            body.results = results
        results = build.emit(lmhlo.Uninterrupted(body))
        if exit:
            passed = dict(zip(self.loop.steps.body.results, results, strict=False))
            build.emit(exit.rebuilt(lambda value: passed.get(value, value), {}, lambda x: x))
        build.emit(lmhlo.Poll(self.length * self.work))
        if exit:
            build.emit(mhlo.DisarmExit((), polls=True))
        return results

    def _counted_steps(self, start: Size, carries: Values) -> tuple[Size, Values]:
        steps = self.fixed.loop
        count = named(self.build, minimum(self.length, steps.upper - start), 1)
        if self.run and not carries:
            return count, ()
        index, bounds = steps.index.renewed({}), (start, start + count)
        return count, repeat(self.build, bounds, lambda i, *x: self.step(i, x), carries, 1, index)

    def _steps_while(self, _: Size, carries: Values) -> tuple[Size, Values]:
        build = self.build

        def cond(done: Value, *carries: Value) -> Values:
            is_early = Number(build, done) < Number.of_size(build, self.length)
            return (is_early & Number(build, self._goes_on(carries))).value, done, *carries

        def body(done: Value, *carries: Value) -> Values:
            return (Number(build, done) + 1).value, *self.step(0, carries)

        inits = Number.of_size(build, 0).value, *carries
        regions = (build.region(types_of(inits), each) for each in (cond, body))
        done, *results = build.emit(scf.While(inits, *regions))
        build(arith.ToIndex(done, count := Symbol("n", 1, hint=2)))
        return count, tuple(results)

    def _goes_on(self, carries: Values) -> Value:
        cond = self.loop.cond
        assert cond
        return self.build.inline(cond, carries[: len(cond.arguments)])[0]
