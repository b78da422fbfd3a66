"""Bound the tape of a long loop, by running it twice.

The loop is cut into segments, and the forward sweep saves only the carries that each one starts
from. The backward sweep replays a segment with a tape, and then goes back through it. With segments
of about the square root of the trip count, both the checkpoints and the tape grow by that root.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values, op, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    ceildiv,
    estimate,
    floordiv,
    maximum,
    minimum,
    substitute,
    symbols_in,
    total,
)
from ...ir.types import F64, I64, Index, Types
from .linearize import Unavailable
from .plans import Planner, RegionPlan, bytes_of
from .regions import (
    Loop,
    Structured,
    block_of,
    bodies,
    cast_like,
    define,
    dependents,
    pruned,
    remake_loop,
    symbols_defined,
    take_results,
    trip_count,
)
from .replay import Replayer, results_of_effects, still_at_hand

# In bytes: the longest tape that a loop may have, and that of a segment, which the cache can hold.
LONGEST_TAPE = 2**27
SEGMENT_TAPE = 2**23
# Where sizes are not known, a loop that saves this many bytes in each iteration may be too long,
LARGE_STEP = 2**10
# as may one within another, if its tape would be too long with so many times the typical sizes.
MARGIN = 16
# A tape that is not this many times the carries is no worse than the checkpoints would be.
LEAST_GAIN = 8
# What effects give is kept for every step, so the tape must be this many times larger.
LEAST_GAIN_OVER_LOGS = 2


@op()
class Replay(Op):
    """Gives the tangents that its block does. It is linear, so the forward sweep leaves it out."""

    name = "sw.replay"
    body: Block

    has_effects = False

    def infer(self) -> Types:
        return types_of(self.body.results)


def checkpointed(
    ops: list[Op], inputs: Sequence[Value], needed: Sequence[Value], is_replay: bool
) -> list[Op]:
    """The linearized ops, with segments for the loops whose tapes may be too long."""
    if not any(isinstance(each, Structured) for each in ops):
        return ops
    cutter = _Cutter(Planner(dependents(ops, inputs)))
    block = block_of((), ops, ())
    cutter.run(block, is_inner=is_replay, may_cut=not is_replay)
    return pruned(block.ops, needed) if cutter.has_cut else ops


class _Cutter:
    def __init__(self, planner: Planner) -> None:
        self.planner, self.has_cut = planner, False

    def run(self, block: Block, is_inner: bool, may_cut: bool = True) -> None:
        build = Builder(Block())
        for each in block.ops:
            build.location = each.location
            if isinstance(each, Structured) and self.planner.is_linear(each):
                if may_cut and isinstance(each, Loop) and self._cut(build, each, is_inner):
                    self.has_cut = True
                    continue
                for body in bodies(each):
                    self.run(body, is_inner or isinstance(each, Loop))
            build.block.ops.append(each)
        block.ops = build.block.ops

    def _cut(self, build: Builder, loop: Loop, is_inner: bool) -> bool:
        """Emit a loop over segments in its place, if that is needed and can be done."""
        plan = self.planner.region(loop)
        if not _may_be_long(loop, plan, is_inner):
            return False
        logs = total(map(bytes_of, _loggable(loop)))
        if estimate(plan.step_bytes) < LEAST_GAIN_OVER_LOGS * estimate(logs):
            return False
        state = self._checkpoint_bytes(loop)
        if state is None or not _is_shortened(loop, plan, state):
            return False
        if isinstance(loop, scf.For):
            outer: Loop = self._segments(build, loop, plan.step_bytes, state)
        else:
            outer = self._growing_segments(build, loop, plan.step_bytes)
        build.emit(outer)
        take_results(outer, loop.results)
        return True

    def _linear_results(self, loop: Loop) -> list[int]:
        return [k for k, result in enumerate(loop.results) if result in self.planner.linear]

    def _checkpoint_bytes(self, loop: Loop) -> Size | None:
        """Of the carries that a replay needs. None if it would need what cannot be logged."""
        if isinstance(loop, scf.While) and any(each.has_effects for each in loop.cond.ops):
            return None
        build = Builder(Block())
        results = Replayer(build, still_at_hand(_loggable(loop))).copy(loop)
        ops = pruned(build.block.ops, [results[k] for k in self._linear_results(loop)])
        if any(isinstance(each, Unavailable) for copy in ops for each in copy.nested()):
            return None
        inits = (init for copy in ops for init in copy.operands)
        return total(bytes_of(init) for init in inits if init not in self.planner.linear)

    def _segments(self, build: Builder, loop: scf.For, step: Size, state: Size) -> scf.For:
        trips = maximum(trip_count(loop), 0)
        length = _segment_length(build, trips, step, state)
        count = ceildiv(trips, length)
        index = Symbol("segment", 0, count - 1, estimate(count) // 2)
        first = loop.lower + index * length * loop.step
        last = minimum(first + length * loop.step, loop.upper)

        def body(_: Value, *taken: Value) -> Values:
            part = scf.For(first, last, loop.step, taken, loop.body)
            row = floordiv(loop.index - first, loop.step)
            return self._twice(build, loop, _Segment(part, row, minimum(length, trips)))

        block = build.region([Index(index), *types_of(loop.results)], body)
        return scf.For(0, count, 1, loop.inits, block)

    def _growing_segments(self, build: Builder, loop: scf.While, step: Size) -> scf.While:
        """The trip count is not known, so each segment is one step longer than the one before."""
        first = tensor.size_value(build, _segment_length(build, 0, step, 0))

        def body(*taken: Value) -> Values:
            results = self._twice(build, loop, _limited(build, loop, taken))
            return (*results, build(mhlo.ADD(taken[-1], tensor.size_value(build, 1))))

        tested = (*loop.carries, Value(first.type))
        cond = block_of(tested, loop.cond.ops, (loop.cond.results[0], *tested))
        return scf.While((*loop.inits, first), cond, build.region(types_of(tested), body))

    def _twice(self, build: Builder, loop: Loop, segment: _Segment) -> Values:
        """A segment as a loop that gives its values, and as a replay that gives their tangents."""
        linear, logged = self._linear_results(loop), _loggable(segment.loop)

        def copied(copier: Copier) -> Loop:
            for symbol in loop.defined_symbols:
                copier.sizes[symbol] = symbol.renewed(copier.sizes)
            build.prepare(copy := segment.loop.rebuilt(copier.value, copier.sizes, copier.region))
            return copy

        def tangents() -> list[Value]:
            recalls = {x: partial(segment.read, log) for x, log in zip(logged, logs, strict=True)}
            found = build.emit(copied(Replayer(build, recalls)))
            return [cast_like(build, found[k], results[k]) for k in linear]

        first = copied(copier := Copier(build))
        added = [segment.log(copier, first.body, copier.value(value)) for value in logged]
        logs = remake_loop(build, first, range(len(first.inits)), first.body.ops, added)
        results = first.results[: len(loop.results)]
        replayed = dict(zip(linear, build.emit(Replay(build.region((), tangents))), strict=True))
        return tuple(replayed.get(k, result) for k, result in enumerate(results))


class _Segment(NamedTuple):
    """What its effects give, such as random draws, is logged in rows for the replay to read."""

    loop: Loop
    row: Size
    rows: Size

    def _box(self, copier: Copier, shape: Sizes) -> tuple[Sizes, Sizes, Sizes, tuple[int]]:
        offsets = (substitute(self.row, copier.sizes), *(0 for _ in shape))
        return offsets, (1, *shape), (1,) * len(offsets), (0,)

    def log(self, copier: Copier, body: Block, value: Value) -> tuple[Value, Value, Value]:
        """A log as it starts, as the body takes it and as it passes it on."""
        build = copier.build
        empty = build(tensor.Empty((self.rows, *value.shape), value.element))
        with build.inside(body):
            write = tensor.InsertSlice(value, Value(empty.type), *self._box(copier, value.shape))
            return empty, write.dest, build(write)

    def read(self, log: Value, copier: Copier) -> Value:
        return copier.build(tensor.ExtractSlice(log, *self._box(copier, log.shape[1:])))


def _loggable(loop: Loop) -> list[Value]:
    changing = {*loop.defined_symbols, *symbols_defined(loop.body.ops)}
    found = results_of_effects(loop.body.ops)
    return [value for value in found if changing.isdisjoint(symbols_in(*value.shape))]


def _may_be_long(loop: Loop, plan: RegionPlan, is_inner: bool) -> bool:
    if isinstance(loop, scf.For) and isinstance(plan.tape_bytes, int):
        return plan.tape_bytes > LONGEST_TAPE
    if is_inner or (isinstance(plan.step_bytes, int) and plan.step_bytes < LARGE_STEP):
        return estimate(plan.tape_bytes) * MARGIN > LONGEST_TAPE
    return True


def _is_shortened(loop: Loop, plan: RegionPlan, state: Size) -> bool:
    """A loop over the rows of its own carry, as in a factorization, may save less than one copy."""
    is_free = isinstance(loop, scf.While) or not symbols_in(trip_count(loop)) <= symbols_in(state)
    return is_free or estimate(plan.tape_bytes) > LEAST_GAIN * estimate(state)


def _segment_length(build: Builder, trips: Size, step: Size, state: Size) -> Size:
    """Enough steps to fill a segment's tape, or to make it as long as all the checkpoints."""
    sizes = trips, maximum(step, 1), maximum(state, 0)
    count, each, saved = map(estimate, sizes)
    typical = max(math.isqrt(count * saved // each), SEGMENT_TAPE // each) + 1
    if not symbols_in(*sizes):
        return typical
    steps, size, checkpoint, room, one = (
        build(mhlo.Convert(tensor.size_value(build, x), F64)) for x in (*sizes, SEGMENT_TAPE, 1)
    )
    root = build(mhlo.SQRT(build(mhlo.DIVIDE(build(mhlo.MULTIPLY(steps, checkpoint)), size))))
    length = build(mhlo.ADD(build(mhlo.MAXIMUM(root, build(mhlo.DIVIDE(room, size)))), one))
    return define(build, Symbol("length", 1, hint=typical), build(mhlo.Convert(length, I64)))


def _limited(build: Builder, loop: scf.While, inits: Values) -> _Segment:
    """The loop, with one more carry for the steps that it may yet take."""
    limit, left = define(build, Symbol("limit", 1), inits[-1]), Symbol("left", 1)

    def cond(*taken: Value) -> Values:
        proceeds = build(tensor.FromElements(build.inline(loop.cond, taken[:-1])[0]))
        has_steps = build(mhlo.Compare(taken[-1], tensor.size_value(build, 0), "GT"))
        return (build(tensor.Extract(build(mhlo.AND(proceeds, has_steps)))), *taken)

    def body(*taken: Value) -> Values:
        define(build, left, taken[-1])
        return (*build.inline(loop.body, taken[:-1]), tensor.size_value(build, left - 1))

    types = types_of(inits)
    limited = scf.While(inits, build.region(types, cond), build.region(types, body))
    return _Segment(limited, limit - left, limit)
