"""LLVM for exits. An armed exit has a cold block, which writes its state where Python reads it."""

from __future__ import annotations

import itertools

from ....ir.dialects import mhlo
from ....ir.types import MemRef
from ..entry.failures import PYTHON_EXCEPTION, ExitLayout, emit_failure
from ..llvm import Ref, i32, i64
from .emitter import Emitter, emit
from .memory import address

_STATE, _LAYOUT = Ref("ptr", "%exit.state"), Ref("ptr", "%exit.layout")


@emit.register
def _(op: mhlo.ArmExit, emitter: Emitter) -> None:
    code, unit = emitter.code, emitter.unit
    if not unit.has_python:
        return
    code.jump(after := code.label("armed"))
    code.start(cold := code.label("exit"))
    layout, values = ExitLayout(op.number, op.types), iter(op.state)
    with emitter.size.scope():
        for type, offset in zip(op.types, itertools.accumulate([0, *layout.sizes]), strict=False):
            value = next(values)
            if isinstance(buffer := value.type, MemRef):
                width = 1 if buffer.is_packed else buffer.element.dtype.itemsize
                sizes = map(emitter.size, (*buffer.shape, *(width * x for x in buffer.strides)))
                parts, step = [address(emitter, value), *sizes], 8
            else:
                parts = emitter.all((value, next(values)) if type.element.kind == "c" else (value,))
                step = type.element.real.dtype.itemsize
            for k, part in enumerate(parts):
                stored = code.cast("zext", part, "i8") if part.type == "i1" else part
                code.store(stored, code.offset(_STATE, "i8", offset + k * step))
    code.store(unit.known(layout), _LAYOUT)
    code.jump("leave")
    code.start(after)
    emitter.on_failure[-1] = cold
    emitter.exit_sizes.append(sum(layout.sizes))


@emit.register
def _(op: mhlo.DisarmExit, emitter: Emitter) -> None:
    emitter.on_failure[-1] = emitter.on_failure[-2]


def emit_leaving(emitter: Emitter) -> None:
    """The block in which all exits end. It turns the failure into a pending `Failure`."""
    code, unit = emitter.code, emitter.unit
    code.alloca(f"[{max(emitter.exit_sizes)} x i8]", name=_STATE.name)
    code.alloca("ptr", name=_LAYOUT.name)
    code.jump("clean_up")
    code.start("leave")
    status, maker = code.load("i32", emitter.status), unit.known(unit.failure_maker)
    failure = emit_failure(code, maker, status, emitter.context, unit.most_shown)
    state = code.call("ptr", "PyLong_FromLongLong", code.cast("ptrtoint", _STATE, "i64"))
    layout = code.load("ptr", _LAYOUT)
    code.call("ptr", "sw_call_and_drop", layout, code.array([failure, state]), i64(2))
    code.store(i32(PYTHON_EXCEPTION), emitter.status)
