"""Timers around the kernels, loops and host calls of one function's native code.

A timer reads the clock for each long run, and for only a sample of the short ones. So it takes
about 1% of the time, however brief its kernel is.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence

from .._explain.times import Time
from ..backends.cpu.codegen.emitter import Emitter, emit
from ..backends.cpu.llvm import UNLIKELY, Ref, i64
from ..ir.core import Block, Effect, Function, Op, op
from ..ir.dialects import calls, func, lmhlo, scf
from ..ir.target import Target
from ..ir.types import Types
from ..lowering.emit import lower_with_record

# The nanoseconds of a kernel's runs for each one that is timed.
_SAMPLE_INTERVAL = 10_000
_TIMED = (lmhlo.Fusion, calls.CustomCall, scf.For, scf.While, scf.Parallel)


class Timer(ctypes.Structure):
    """`total` stands for the first `counted` runs. The run numbered `due` is timed next."""

    _fields_ = tuple(
        (name, ctypes.c_int64) for name in ("runs", "due", "counted", "start", "total")
    )

    @property
    def time(self) -> Time:
        return Time(self.total * self.runs / max(self.counted, 1), self.runs)


@op()
class _Tick(Effect):
    name = "sw.tick"
    timer: Timer
    is_start: bool

    def infer(self) -> Types:
        return ()


def with_timers(schedule: Function, target: Target) -> tuple[Function, dict[Op, Timer]]:
    """The `loops` stage, with the timer of each op of the schedule that has one."""
    loops, made_from = lower_with_record(schedule, target)
    origins = {
        x: each for each, made in made_from.items() if isinstance(each, _TIMED) for x in made
    }
    timers: dict[Op, Timer] = {}
    for function in dict.fromkeys([loops, *_callees_on_one_thread(loops.body)]):
        _insert(function.body, origins, timers)
    return loops, timers


def _callees_on_one_thread(block: Block) -> Iterator[Function]:
    for each in block.ops:
        if isinstance(each, func.Call):
            yield from (each.callee, *_callees_on_one_thread(each.callee.body))
        for region in () if isinstance(each, scf.Parallel) else each.regions:
            yield from _callees_on_one_thread(region)


def _insert(block: Block, origins: Mapping[Op, Op], timers: dict[Op, Timer]) -> None:
    ops, sources = list[Op](), [None, *map(origins.get, block.ops), None]
    for each, before, origin, after in zip(
        block.ops, sources, sources[1:], sources[2:], strict=False
    ):
        if origin and origin is not before:
            ops.append(_Tick(timers.setdefault(origin, Timer()), True))
        ops.append(each)
        if origin and origin is not after:
            ops.append(_Tick(timers[origin], False))
        # Threads would race for a timer, so a loop that they share is timed as one.
        for region in () if isinstance(each, scf.Parallel) else each.regions:
            _insert(region, origins, timers)
    block.ops = ops


@emit.register
def _emit_tick(tick: _Tick, emitter: Emitter) -> Sequence[Ref]:
    code, unit = emitter.code, emitter.unit
    timer = unit.module.imported(unit.fresh_name("timer"), ctypes.addressof, tick.timer)

    def load(field: str) -> Ref:
        return code.field("i64", timer, getattr(Timer, field).offset)

    def store(field: str, value: Ref) -> None:
        code.store(value, code.offset(timer, "i8", getattr(Timer, field).offset))

    runs = load("runs")
    if tick.is_start:
        store("runs", runs := code.binary("add", runs, i64(1)))
    is_due, timed, after = code.compare("sge", runs, load("due")), *map(code.label, ("due", "on"))
    code.branch(is_due, timed, after, UNLIKELY)
    code.start(timed)
    if tick.is_start:
        store("start", code.call("i64", "sw_nanoseconds"))
    else:
        elapsed = code.binary("sub", code.call("i64", "sw_nanoseconds"), load("start"))
        weighted = code.binary("mul", elapsed, code.binary("sub", runs, load("counted")))
        store("total", code.binary("add", load("total"), weighted))
        store("counted", runs)
        skipped = code.binary("udiv", i64(_SAMPLE_INTERVAL), code.binary("or", elapsed, i64(1)))
        store("due", code.binary("add", runs, skipped))
    code.jump(after)
    code.start(after)
    return ()
