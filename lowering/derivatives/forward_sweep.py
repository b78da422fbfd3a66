"""The forward sweep of reverse mode: the ops that are not linear, saving what the plan says."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...ir.analysis import captured_by
from ...ir.builder import Builder
from ...ir.core import Block, Op, Value
from ...ir.dialects import scf, tensor
from ...ir.sizes import Size, Symbol
from ...ir.types import I64, Tensor
from .plans import Plan, Planner, RegionPlan
from .regions import (
    Loop,
    Structured,
    carries,
    define,
    remake_branch,
    remake_loop,
    symbols_defined,
    symbols_of,
    trip_count,
)
from .tapes import BranchTape, LoopTape, Tape


class Recording(NamedTuple):
    """What the forward sweep of a loop or a branch has left: a tape for each of its blocks."""

    tapes: Sequence[Tape]
    # The symbol that tells a loop's iterations apart, and how many there were.
    counter: Symbol | None = None
    trips: Size = 1

    @property
    def residuals(self) -> list[Value]:
        return [slot.residual for tape in self.tapes for slot in tape.slots.values()]


class ForwardSweep:
    def __init__(self, build: Builder, planner: Planner) -> None:
        self.build, self.planner = build, planner
        self.recordings: dict[Op, Recording] = {}
        # For each write that is to be undone, the elements that it replaces.
        self.replaced: dict[Op, Value] = {}

    def run(self, ops: Sequence[Op], plan: Plan, tape: Tape | None = None) -> None:
        build = self.build
        for op in ops:
            build.location, saved, symbols = op.location, list[Value](), list[Symbol]()
            if isinstance(op, Structured) and op in plan.inner:
                symbols = self._region(op, plan.inner[op])
                saved = self.recordings[op].residuals
            elif self.planner.is_linear(op):
                continue
            else:
                if tape and isinstance(op, tensor.Update) and op in plan.undone:
                    self.replaced[op] = build(op.target())
                    tape.save(self.replaced[op])
                build.block.ops.append(op)
            if tape:
                tape.local.update(symbols_defined([op]), symbols)
                for value in (*saved, *(x for x in op.results if x in plan.saved)):
                    tape.save(value)

    def _region(self, op: Structured, plan: RegionPlan) -> list[Symbol]:
        """Gives the new symbols that the backward sweep needs."""
        kept = [k for k, result in enumerate(op.results) if result not in self.planner.linear]
        if isinstance(op, scf.If):
            return self._branch(op, plan, kept)
        return self._loop(op, plan.bodies[0], kept)

    def _branch(self, op: scf.If, plan: RegionPlan, kept: list[int]) -> list[Symbol]:
        build, blocks = self.build, [Block(), Block()]
        tapes = [BranchTape(build), BranchTape(build)]
        for block, old, each, tape in zip(blocks, op.branches, plan.bodies, tapes, strict=True):
            with build.inside(block):
                for value in captured_by(old):
                    if value in each.saved:
                        tape.save(value)
                self.run(old.ops, each, tape)
                tape.save_symbols()
        for block, own in zip(blocks, tapes, strict=True):
            with build.inside(block):
                groups = (own.saved if tape is own else tape.placeholders() for tape in tapes)
                block.results = tuple(value for group in groups for value in group)
        results = remake_branch(build, op, kept, blocks, [x for t in tapes for x in t.types()])
        tapes[0].finish(results[: len(tapes[0].saved)])
        tapes[1].finish(results[len(tapes[0].saved) :])
        self.recordings[op] = Recording(tapes)
        return list(symbols_of(results))

    def _loop(self, op: Loop, plan: Plan, kept: list[int]) -> list[Symbol]:
        build = self.build
        counts: list[tuple[Value, Value]] = []
        with build.inside(Block()) as body:
            if isinstance(op, scf.For):
                tape = LoopTape(build, op, op.index)
            else:
                counter = define(build, Symbol("step"), count := Value(Tensor((), I64)))
                counts.append((count, tensor.size_value(build, counter + 1)))
                tape = LoopTape(build, op, counter)
            for carry in carries(op):
                if carry in plan.saved:
                    tape.save(carry)
            self.run(op.body.ops, plan, tape)
            tape.save_symbols()
            passed = tape.passed_on() + counts
        inits = tape.inits() + [tensor.size_value(build, 0) for _ in counts]
        added = [(init, *pair) for init, pair in zip(inits, passed, strict=True)]
        results = remake_loop(build, op, kept, body.ops, added)
        if isinstance(op, scf.For):
            self.recordings[op] = Recording([tape], op.index, trip_count(op))
            return tape.finish(results, trip_count(op))
        trips = define(build, Symbol("steps"), results[-1])
        self.recordings[op] = Recording([tape], tape.counter, trips)
        return [trips, *tape.finish(results, trips)]
