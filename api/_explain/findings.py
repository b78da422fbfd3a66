"""What a compiled function spends its time and memory on, read off its buffers and loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._pipeline import Lowered
from ..ir.core import Block, Function, Location, Op, Value
from ..ir.dialects import calls, func, lmhlo, memref, mhlo, scf
from ..ir.dialects.bases import Routine, View
from ..ir.target import Target
from ..ir.types import Vector
from ..lowering.analysis.buffers import buffer_under
from ..lowering.emit import lower_with_record
from ..lowering.schedule.steps import stepping_kernel
from ..tracer.context import ASSUMED
from ..tracer.memory import native_copy


class Finding(NamedTuple):
    """`kind` is "kernel", "loop", "temporary", "copy" or "host call"."""

    kind: str
    lines: tuple[Location, ...]
    text: str
    depth: int
    op: Op | None = None


def findings(lowered: Lowered) -> Iterator[Finding]:
    for guard in lowered._signature.inputs:
        if getattr(guard.term, "function", None) is native_copy:
            why = "an array that is unaligned, byte-swapped or oddly strided is copied in each call"
            yield Finding("copy", (), why, 0)
    schedule = lowered._at("schedule")
    yield from _Finder(schedule, lowered._target).of(schedule.body, 0, is_in_task=False)


def _shown(value: Value) -> str:
    sizes = (str(size) if isinstance(size, int) else "?" for size in value.shape)
    return f"{value.element.dtype}[{', '.join(sizes)}]"


def _lines(ops: Iterable[Op]) -> tuple[Location, ...]:
    return tuple(sorted({op.location for op in ops if op.location}))


def _within(ops: Iterable[Op]) -> Iterator[Op]:
    for op in ops:
        yield op
        yield from op.nested()


class _Finder:
    def __init__(self, schedule: Function, target: Target) -> None:
        self.made_from = lower_with_record(schedule, target)[1]
        self.callees: set[Function] = set()
        self.returned = set(map(buffer_under, schedule.body.results))

    def of(self, block: Block, depth: int, is_in_task: bool) -> Iterator[Finding]:
        for op in block.ops:
            made = self.made_from.get(op, [])
            if isinstance(op, lmhlo.Fusion):
                yield self._kernel(op, made, depth, is_in_task)
            elif type(op) is memref.Alloc and op.result not in self.returned:
                yield Finding("temporary", _lines([op]), f"{_shown(op.result)}: {op.reason}", depth)
            elif isinstance(op, calls.CustomCall):
                text = (
                    f"`{op.call_target_name}`: it has no native form, and runs at its usual speed"
                )
                yield Finding("host call", _lines([op]), text, depth, op)
            elif isinstance(op, func.Call) and op.callee not in self.callees:
                self.callees.add(op.callee)
                yield from self.of(op.callee.body, depth, is_in_task)
            elif isinstance(op, lmhlo.Uninterrupted):
                yield from self._tiles(op.body.ops[-1], op, depth, is_in_task)
            elif isinstance(op, scf.For | scf.While | scf.Parallel):
                yield from self._loop(op, made, depth, is_in_task)
            else:
                for region in op.regions:
                    yield from self.of(region, depth, is_in_task)

    def _loop(self, op: Op, made: list[Op], depth: int, is_in_task: bool) -> Iterator[Finding]:
        is_shared, loop = isinstance(op, scf.Parallel), op
        text = "its iterations " + ("are shared among threads" if is_shared else "run in order")
        # A task's loop over its share is the user's one loop.
        if isinstance(op, scf.Parallel) and list(map(type, op.body.ops)) == [scf.For]:
            (loop,) = op.body.ops
        if isinstance(loop, scf.For) and loop.lanes > 1:
            text = (
                f"{text if is_shared else 'its iterations run'}, {loop.lanes} at a time in lockstep"
            )
        elif any(isinstance(each, lmhlo.Load | lmhlo.Store) for each in loop.regions[-1].ops):
            text += ", with single elements, not vectorized"
        if isinstance(loop, scf.For) and (kernel := stepping_kernel(loop)):
            self.made_from[kernel], text = made, "it runs inside its kernel, in registers"
        if block := next((x for x in loop.regions[-1].ops if type(x) is lmhlo.Uninterrupted), None):
            yield from self._tiles(op, block, depth, is_in_task)
            return
        yield Finding("loop", _lines([op]), text, depth, op)
        for region in loop.regions:
            yield from self.of(region, depth + 1, is_in_task or is_shared)

    def _tiles(self, loop: Op, block: Op, depth: int, is_in_task: bool) -> Iterator[Finding]:
        """The loops over tiles and steps are shown as one."""
        is_tiled = any(isinstance(op, scf.Parallel) for op in block.nested())
        tiled = "each thread runs all of it on one tile of the arrays, then on the next"
        text = tiled if is_tiled else "its iterations run in order, and exchange buffers"
        yield Finding("loop", _lines([loop]), text, depth, loop)
        for op in block.nested():
            if isinstance(op, lmhlo.Fusion):
                yield self._kernel(op, self.made_from[op], depth + 1, is_in_task or is_tiled)

    def _kernel(self, op: lmhlo.Fusion, made: list[Op], depth: int, is_in_task: bool) -> Finding:
        if op.reason:
            text = f"{_shown(op.outputs[0])}: {op.reason}"
            return Finding("copy", _lines([op]), text, depth, op)
        code = list(_within(made))
        gives = ", ".join(map(_shown, op.outputs)) or "scalars"
        if routines := [each for each in op.body.ops if isinstance(each, Routine)]:
            gives += f" from `{getattr(routines[0], 'ufunc', routines[0].name)}`"
        working = (x for x in op.body.ops if not isinstance(x, View | mhlo.Constant))
        text = f"gives {gives}; {_vectors(code)}; {_threads(code, is_in_task)}"
        return Finding("kernel", _lines([op, *working]), text, depth, op)


def _vectors(code: list[Op]) -> str:
    if any(isinstance(op, lmhlo.UfuncLoop) for op in code):
        return "runs NumPy's own loop"
    if called := next((op for op in code if isinstance(op, calls.LibraryCall)), None):
        return f"runs the C code of `{called.callee}`"
    loads = (x.type for op in code for x in (*op.operands, *op.results) if op.has_effects)
    lanes = max((type.lanes for type in loads if isinstance(type, Vector)), default=0)
    return f"vectorized, {lanes} elements at a time" if lanes else "not vectorized"


def _threads(code: list[Op], is_in_task: bool) -> str:
    counts = [op.count for op in code if isinstance(op, scf.Parallel)]
    if is_in_task:
        return "threaded with its loop"
    if not counts:
        return "not threaded"
    is_static = all(isinstance(count, int) for count in counts)
    return f"threaded, in {counts[0]} tasks" if is_static else "threaded if it is large"


def certain_exits(lowered: Lowered) -> Iterator[tuple[Location | None, str]]:
    """The breaks that are left by an exit, each with its cause."""
    for op in lowered._mhlo.find(mhlo.Check):
        if op.reason is ASSUMED and isinstance(op.pred.producer, mhlo.Constant):
            yield op.location, op.message.format()
