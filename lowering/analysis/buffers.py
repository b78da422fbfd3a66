"""Which memory the ops of a bufferized function touch."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ...ir.core import Op, Value
from ...ir.dialects import func, lmhlo, memref
from ...ir.types import MemRef

VIEWS = (memref.Subview, memref.Reshape, memref.ReinterpretCast, memref.Cast, lmhlo.MemRefCast)


def buffer_under(view: Value) -> Value:
    """Two different such buffers never overlap, if either is written."""
    while isinstance(view.producer, VIEWS):
        view = view.producer.source
    return view


def elements_shown(operand: Value) -> Hashable:
    """Equal for views that show the same elements in the same places."""
    if not operand.shape:
        return operand
    type = operand.memref
    return buffer_under(operand), type.shape, type.strides, type.offset


def repeats_no_element(view: Value) -> bool:
    while isinstance(op := view.producer, VIEWS):
        is_cast = isinstance(op, lmhlo.MemRefCast | memref.ReinterpretCast)
        if is_cast and not view.memref.is_dense and _axes(view) != _axes(op.source):
            return False
        view = op.source
    return True


def _axes(view: Value) -> set[object]:
    """Each axis that moves, whatever its place and direction."""
    axes = [(n, step) for n, step in zip(view.shape, view.memref.strides, strict=True) if n != 1]
    return {len(axes), *((n, frozenset([step, -step])) for n, step in axes)}


def touched_by(op: Op) -> Iterator[tuple[Value, bool]]:
    """The views that an op, apart from its regions, may read or write, and whether it may write."""
    if isinstance(op, lmhlo.Fusion):
        yield from ((view, False) for view in op.inputs if view.shape)
        yield from ((view, True) for view in op.outputs)
    elif not isinstance(op, VIEWS):
        views = (view for view in op.operands if isinstance(view.type, MemRef))
        yield from ((view, not isinstance(op, lmhlo.Load | func.Call)) for view in views)
