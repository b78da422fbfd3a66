"""Bufferization of views and kernels."""

from collections import Counter

from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, memref, mhlo, tensor
from ...ir.dialects.bases import Routine, View
from ..analysis.overlap import reach
from .scope import Buffer, Placed, Scope, bufferize_op
from .views import view_of
from .writes import can_defer, compact_copy, inputs_to_copy


@bufferize_op.register
def _(op: mhlo.Constant, scope: Scope) -> None:
    if not op.result.shape:
        scope.values[op.result] = scope.build(mhlo.Constant(op.value))
        return
    contents = op.value.copy(order="C").view(op.result.element.stored.dtype)
    buffer = scope.build(memref.GetGlobal(contents))
    scope.place(op.result, Placed(buffer, Buffer(buffer)))


@bufferize_op.register
def _(op: tensor.Empty, scope: Scope) -> None:
    if op.shape:
        scope.place(op.result, scope.allocate(op.result.tensor, "it is filled part by part"))
    else:
        scope.values[op.result] = scope.build(mhlo.constant(0, op.element))


@bufferize_op.register
def _(op: View, scope: Scope) -> None:
    source = scope.placed[op.operand]
    if not op.result.shape:
        index = op.source_index(()) or (0,) * len(op.operand.shape)
        scope.values[op.result] = scope.build(lmhlo.Load(source.memref, index, op.result.element))
        return
    view = view_of(scope.build, op, source.memref)
    if view is None:
        source = scope.copied(op.operand, "its strides allow no view of the new shape")
        view = view_of(scope.build, op, source.memref)
    assert view is not None
    scope.place(op.result, Placed(view, source.buffer, source.is_whole and op.keeps_every_element))


@bufferize_op.register
def _(op: mhlo.Fusion, scope: Scope) -> None:
    write = scope.next_op
    if isinstance(write, tensor.Update) and can_defer(op, write, scope):
        scope.postpone(op.inputs)
        return
    copied: set[Value] = set()
    outputs = _outputs(op, scope, copied)
    inputs = tuple(
        compact_copy(scope.operand(each), scope) if each in copied else _input(op, each, scope)
        for each in op.inputs
    )
    scalars = iter(scope.build.emit(lmhlo.Fusion(inputs, outputs, op.body)))
    scope.values.update((result, next(scalars)) for result in op.results if not result.shape)


def _input(kernel: mhlo.Fusion, value: Value, scope: Scope) -> Value:
    operand = scope.operand(value)
    may_call_library = isinstance(kernel.body.results[0].producer, mhlo.Ufunc | mhlo.DotGeneral)
    if may_call_library and value.shape and operand.memref.is_packed:
        return scope.copied(value, "a library takes only aligned arrays").memref
    return operand


def _read_by(kernel: mhlo.Fusion) -> set[Value]:
    """The inputs that a kernel uses other than as its one destination."""
    inputs = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))
    uses = Counter(inputs.get(value) for op in kernel.body.ops for value in op.operands)
    return {value for value in kernel.inputs if uses[value] > (value in kernel.destinations)}


def _spent_input(kernel: mhlo.Fusion, scope: Scope, copied: set[Value]) -> Placed | None:
    """The buffer of an input that is not needed afterwards, if the result can overwrite it.

    Adds the small parts of it that must be `copied` first.
    """
    if len(kernel.results) > 1 or isinstance(kernel.body.results[0].producer, Routine):
        return None
    for operand in (each for each in kernel.inputs if each.type == kernel.result.type):
        placed = scope.placed[operand]
        if scope.can_give(placed) and not scope.needed_in(placed.buffer):
            whole = tensor.Cast(operand, operand.shape)
            if reach(kernel, whole, in_the_way := inputs_to_copy(kernel, whole, scope)) == 0:
                copied |= in_the_way
                return placed
    return None


def _outputs(op: mhlo.Fusion, scope: Scope, copied: set[Value]) -> Values:
    updated: dict[Value, Value] = dict(zip(op.results, op.destinations, strict=False))
    for result in op.results:
        if result in updated:
            scope.place(result, scope.claim(updated[result], op.writes_in_place, _read_by(op)))
        elif result.shape:
            spent = _spent_input(op, scope, copied)
            scope.place(result, spent or scope.allocate(result.tensor, op.reason))
    return tuple(scope.placed[result].memref for result in op.results if result.shape)
