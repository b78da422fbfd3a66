"""Bufferization of calls to the host."""

from ...ir.core import Value
from ...ir.dialects import calls, lmhlo, memref, mhlo
from ...ir.targets import CTarget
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
