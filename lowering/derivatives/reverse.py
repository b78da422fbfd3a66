"""Reverse mode: transpose the linear ops of a linearized block, last first."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence

from ...ir.analysis import captured_by
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise
from ...ir.dialects.derivatives import NotDifferentiable
from ...ir.sizes import Symbol, estimate, is_nonnegative, symbols_in
from ...ir.types import Index
from .backward_loops import emit_backward_loop
from .checkpoints import Replay, checkpointed
from .cotangents import Cotangents
from .forward_sweep import ForwardSweep
from .linearize import CustomTangents, title
from .masks import Masked
from .plans import Plan, Planner, RegionPlan
from .regions import (
    Loop,
    Structured,
    bodies,
    carries,
    cast_like,
    define,
    dependents,
    is_below,
    with_new_sizes,
)
from .registry import Contribution, Tangent, or_zeros, transposition_of
from .tapes import Tape
from .updates import Read, write


class Reversal:
    """Emits the forward sweep of some linearized ops. Any number of backward sweeps may follow."""

    def __init__(self, build: Builder, ops: list[Op], inputs: Iterable[Value]) -> None:
        self.ops = ops
        self.planner = Planner(dependents(self.ops, inputs))
        self.plan = self.planner.outermost(self.ops)
        self.forward = ForwardSweep(build, self.planner)
        self.forward.run(self.ops, self.plan)

    def pull_back(
        self, build: Builder, seeds: Iterable[tuple[Tangent, Tangent]], inputs: Sequence[Value]
    ) -> Values:
        """From the cotangents of some tangents, those of the inputs."""

        def backward() -> Values:
            sweep = _Sweep(build, self, self.ops, self.plan)
            sweep.seed(seeds)
            sweep.run()
            return sweep.totals(inputs)

        # Its loops define the symbols of the forward ones again. A copy has its own.
        return build.inline(build.region((), backward), ())


class _Sweep:
    """The backward sweep of one block. `known` maps its values to those that stand for them."""

    def __init__(
        self,
        build: Builder,
        reversal: Reversal,
        ops: Sequence[Op],
        plan: Plan,
        tape: Tape | None = None,
        outer: _Sweep | None = None,
    ) -> None:
        self.build, self.reversal, self.ops, self.plan, self.tape = build, reversal, ops, plan, tape
        self.linear, self.forward = reversal.planner.linear, reversal.forward
        self.known: ChainMap[Value, Value] = outer.known.new_child() if outer else ChainMap()
        self.cotangents = Cotangents(build, set(ops))
        for symbol, integer in tape.symbols.items() if tape else ():
            define(build, symbol, self.fetch(integer))

    def seed(self, pairs: Iterable[tuple[Tangent, Tangent]]) -> None:
        for value, cotangent in pairs:
            if value and cotangent and value in self.linear:
                self.cotangents.add(value, cast_like(self.build, cotangent, value))

    def totals(self, values: Iterable[Value]) -> Values:
        self.cotangents.settle()
        return tuple(or_zeros(self.build, self.cotangents.take(x), x) for x in values)

    def _now(self, value: Value) -> Value:
        """What stands for a value that has been fetched. One from outside all regions is itself."""
        return self.known.get(value, value)

    def fetch(self, value: Value) -> Value:
        pending, slots = [value], self.tape.slots if self.tape else {}
        while pending:
            each, op = pending[-1], pending[-1].producer
            if each in self.known:
                pass
            elif each in slots:
                self.known[each] = slots[each].read(self.build, self._now(slots[each].residual))
            elif op is not None and op in self.plan.recomputed:
                is_local = (
                    x for x in op.operands if x in slots or x.producer in self.plan.recomputed
                )
                if missing := [x for x in is_local if x not in self.known]:
                    pending += missing
                    continue
                self.known[each] = self.build(op.rebuilt(self._now, {}, lambda same: same))
            pending.pop()
        return self._now(value)

    def run(self) -> None:
        for op in reversed(self.ops):
            self.build.location = op.location
            if isinstance(op, Structured) and op in self.plan.inner:
                self._region(op, self.plan.inner[op])
            elif isinstance(op, tensor.Update) and op in self.plan.undone:
                self.cotangents.settle()
                old = self.fetch(self.forward.replaced[op])
                self.known[op.dest] = write(self.build, op.target(), old, self._now(op.result))
            elif self.reversal.planner.is_linear(op):
                self._transpose(op)

    def _transpose(self, op: Op) -> None:
        is_linear = tuple(operand in self.linear for operand in op.operands)
        if isinstance(op, tensor.Update):
            self.cotangents.pass_through(op, is_linear)
            return
        if isinstance(op, Pointwise):
            self._transpose_pointwise(op)
            return
        given = [self.cotangents.take(result) for result in op.results]
        if not any(given):
            return
        if isinstance(op, Read) and given[0]:
            self.cotangents.add_slice(op, given[0])
            return
        inputs = op.operands
        if isinstance(op, Replay):
            inputs = tuple(value for value in captured_by(op.body) if value in self.linear)
            self.cotangents.settle()
        for value, each in zip(inputs, self._contributions(op, inputs, given), strict=True):
            if value in self.linear:
                self.cotangents.add(value, each)

    def _transpose_pointwise(self, op: Pointwise) -> None:
        if (total := self.cotangents.take_masked(op.result)) is None:
            return
        shares: Iterable[Masked | Contribution]
        if isinstance(op, mhlo.Select):
            chosen = (total.where(self.build, self.fetch(op.pred), x) for x in (True, False))
            shares = [None, *chosen]
        else:
            found = self._contributions(op, op.operands, [total.value])
            shares = [Masked(x, total.mask) if isinstance(x, Value) else x for x in found]
        for value, share in zip(op.operands, shares, strict=True):
            if value in self.linear:
                self.cotangents.add(value, share)

    def _contributions(
        self, op: Op, inputs: Values, given: list[Tangent]
    ) -> Sequence[Contribution]:
        build, copier = self.build, Copier(self.build)
        copier.values = {value: self.fetch(value) for value in self.reversal.planner.needs(op)}
        if isinstance(op, CustomTangents):
            pairs = zip(given, op.results, strict=True)
            return copier.inline(op.backward, [or_zeros(build, *pair) for pair in pairs])
        if isinstance(op, Replay):
            body = copier.region(op.body)
            ops = checkpointed(body.ops, inputs, body.results, is_replay=True)
            reversal = Reversal(build, ops, inputs)
            # The sums so far are passed in, so that the loop adds to them in place.
            totals = [(value, self.cotangents.take(value)) for value in inputs]
            seeds = [*totals, *zip(body.results, given, strict=True)]
            return reversal.pull_back(build, seeds, inputs)
        if (rule := transposition_of(op)) is None:
            raise NotDifferentiable(f"{title(op)} has no derivative in reverse mode", op.location)
        build.prepare(copy := op.rebuilt(copier.value, {}, copier.region))
        found = rule(copy, build, tuple(value in self.linear for value in inputs), *given)
        return found if isinstance(found, Sequence) else [found] * len(inputs)

    def _region(self, op: Structured, plan: RegionPlan) -> None:
        """The backward op passes on cotangents, and then the arrays that it restores."""
        self.cotangents.settle()
        for value in (*plan.needs, *self.forward.recordings[op].residuals):
            self.fetch(value)
        used = dict.fromkeys(value for body in bodies(op) for value in captured_by(body))
        captured = [value for value in used if value in self.linear]
        positions = [k for k, result in enumerate(op.results) if result in self.linear]
        if isinstance(op, scf.If):
            receivers, results = captured, self._branch(op, plan, positions, captured)
        else:
            receivers = [op.inits[k] for k in positions] + captured
            results = self._loop(op, plan, positions, captured)
        self.seed(zip(receivers, results, strict=False))
        for k, array in zip(plan.restored, results[len(receivers) :], strict=True):
            if k in self.plan.undone.get(op, ()):
                self.known[self._earlier(op, k)] = array

    def _earlier(self, op: Op, result: int) -> Value:
        earlier = self.reversal.planner.earlier(op, result)
        assert earlier is not None
        return earlier

    def _inner(self, op: Structured, plan: RegionPlan, number: int, arrays: Values) -> _Sweep:
        block, tape = bodies(op)[number], self.forward.recordings[op].tapes[number]
        inner = _Sweep(self.build, self.reversal, block.ops, plan.bodies[number], tape, self)
        inner.known.update(zip((block.results[k] for k in plan.restored), arrays, strict=True))
        return inner

    def _branch(
        self, op: scf.If, plan: RegionPlan, positions: list[int], captured: list[Value]
    ) -> Values:
        given = [self.cotangents.take(op.results[k]) for k in positions]
        totals = [self.cotangents.take(value) for value in captured]
        arrays = tuple(self._now(op.results[k]) for k in plan.restored)

        def branch(number: int) -> Block:
            def backward() -> Values:
                inner, results = self._inner(op, plan, number, arrays), op.branches[number].results
                inner.seed(zip(captured, totals, strict=True))
                inner.seed(zip((results[k] for k in positions), given, strict=True))
                inner.run()
                restored = (inner.known[self._earlier(op, k)] for k in plan.restored)
                return (*inner.totals(captured), *restored)

            return self.build.region((), backward)

        types = types_of((*captured, *arrays))
        return self.build.emit(scf.If(self._now(op.selector), (branch(0), branch(1)), types))

    def _loop(
        self, op: Loop, plan: RegionPlan, positions: list[int], captured: list[Value]
    ) -> Values:
        build, (_, counter, trips) = self.build, self.forward.recordings[op]
        assert counter is not None
        arrays = [self._now(op.results[k]) for k in plan.restored]
        inits = (*self.totals([*(op.results[k] for k in positions), *captured]), *arrays)
        changing, count = set(op.defined_symbols), len(positions)
        types = [
            with_new_sizes(init.tensor, lambda size: not changing.isdisjoint(symbols_in(size)))
            for init in inits[:count]
        ]
        index = Symbol("back", 0, trips - 1, max(estimate(trips), 0) // 2)

        def backward(_: Value, *taken: Value) -> Values:
            iteration = trips - 1 - index
            if isinstance(op, scf.For):
                iteration = op.lower + iteration * op.step
            define(build, counter, tensor.size_value(build, iteration))
            inner = self._inner(op, plan, 0, taken[count + len(captured) :])
            receivers = [*(op.body.results[k] for k in positions), *captured]
            inner.seed(zip(receivers, taken, strict=False))
            inner.run()
            totals = inner.totals([*(carries(op)[k] for k in positions), *captured])
            return (*totals, *(inner.known[carries(op)[k]] for k in plan.restored))

        def as_at_entry(values: Values) -> Values:
            pairs = zip(values, positions, strict=False)
            return (*(cast_like(build, x, op.inits[k]) for x, k in pairs), *values[count:])

        def loop() -> Values:
            body = build.region([Index(index), *types, *types_of(inits[count:])], backward)
            return as_at_entry(emit_backward_loop(build, scf.For(0, trips, 1, inits, body)))

        if is_nonnegative(trips - 1) or not any(isinstance(x, mhlo.Check) for x in op.nested()):
            return loop()
        # The checks are not repeated, and what they guarded must not be hoisted if they never ran.
        return _if(build, is_below(build, 0, trips), loop, lambda: as_at_entry(inits))


def _if(build: Builder, condition: Value, *branches: Callable[[], Values]) -> Values:
    blocks = tuple(build.region((), each) for each in branches)
    return build.emit(scf.If(condition, blocks, types_of(blocks[0].results)))
