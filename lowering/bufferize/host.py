"""Bufferization of calls: to the host, and to outlined functions."""

from ...ir.core import Value
from ...ir.dialects import calls, func, lmhlo, memref, mhlo
from ...ir.host.targets import CTarget
from .scope import Scope, bufferize_op


@bufferize_op.register
def _(op: mhlo.CustomCall, scope: Scope) -> None:
    build, target = scope.build, op.target()
    updated = dict(zip(op.updated, op.results, strict=False))

    def buffer_for(position: int, operand: Value) -> Value:
        if not operand.shape:
            cell = build(memref.Alloca((1,), operand.element.stored))
            build.emit(lmhlo.Store(scope.values[operand], cell, (0,)))
            return cell
        placed = scope.placed[operand]
        if isinstance(target, CTarget) and not placed.memref.memref.is_dense:
            placed = scope.copied(operand, "a C function takes only dense arrays")
        elif placed.memref.memref.is_packed:
            placed = scope.copied(operand, "a library takes only aligned arrays")
        elif position in updated:
            placed = scope.claim(operand, False, op.inputs[:position] + op.inputs[position + 1 :])
        if position in updated:
            scope.place(updated[position], placed)
        return placed.memref

    # Claiming a buffer moves the other values out of it, so the updated operands go first.
    positions = sorted(range(len(op.inputs)), key=lambda position: position not in updated)
    found = {position: buffer_for(position, op.inputs[position]) for position in positions}
    buffers = tuple(found[position] for position in sorted(found))
    held = tuple(operand.tensor for operand in op.inputs)
    made = build.emit(
        calls.CustomCall(
            buffers, op.call_target_name, held, op.types, op.new_sizes, op.updated, target
        )
    )
    for position, (result, buffer) in enumerate(
        zip(op.results, [*(buffers[k] for k in op.updated), *made], strict=True)
    ):
        if not result.shape:
            scope.values[result] = build(lmhlo.Load(buffer, (0,), result.element))
        elif position >= len(op.updated):
            scope.place(result, scope.adopt(buffer))


@bufferize_op.register
def _(op: func.Call, scope: Scope) -> None:
    def passed(value: Value) -> Value:
        if not value.shape:
            return scope.values[value]
        type = (placed := scope.placed[value]).memref.memref
        if not type.is_dense or type.offset != 0 or type.is_packed:
            placed = scope.copied(value, "an outlined function takes only dense arrays")
        return scope.plain(placed)

    call = func.Call(op.sizes, tuple(map(passed, op.inputs)), scope.lower_callee(op.callee))
    for result, made in zip(op.results, scope.build.emit(call), strict=True):
        if result.shape:
            scope.place(result, scope.adopt(made))
        else:
            scope.values[result] = made
