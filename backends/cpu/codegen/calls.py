"""LLVM for `func.call`. A callee allocates from its caller's heap, and counts on its work."""

from __future__ import annotations

from ....ir.core import Function, types_of
from ....ir.dialects import func
from ..llvm import Code, Ref
from .descriptors import llvm_type
from .emitter import Emitter, Unit, emit


@emit.register
def _(op: func.Call, emitter: Emitter) -> list[Ref]:
    code, unit = emitter.code, emitter.unit
    if op.callee not in unit.callees:
        unit.callees[op.callee] = _define(op.callee, unit)
    types = list(map(llvm_type, types_of(op.results)))
    slots = list(map(code.alloca, types))
    shared = emitter.context, emitter.heap, emitter.work_done
    arguments = *map(emitter.size, op.sizes), *emitter.all(op.inputs)
    emitter.pass_on(code.call_pointer("i32", unit.callees[op.callee], *shared, *arguments, *slots))
    return [code.load(type, slot) for type, slot in zip(types, slots, strict=True)]


def _define(callee: Function, unit: Unit) -> Ref:
    body = callee.body
    types = [*map(llvm_type, types_of(body.arguments)), *("ptr" for _ in body.results)]
    name = unit.fresh_name("outlined")
    code = Code(unit.module, name, "i32", ["ptr", "ptr", "ptr", *types], attributes="noinline")
    emitter, count = Emitter(unit, code, owns_heap=False), len(body.arguments)
    _, emitter.heap, emitter.work_done, *given = code.parameters
    for result, slot in zip(emitter.block(body, given[:count]), given[count:], strict=True):
        code.store(result, slot)
    emitter.finish()
    return unit.module.first_like(name)
