"""The stencils of a loop that update a field in place, and the parts of it that they leave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....ir.core import Op, Value
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import estimate, product, symbols_in
from ....ir.types import MemRef
from ...analysis.boxes import boxes_of, covers, is_box, touches
from ...analysis.buffers import VIEWS, buffer_under
from ...analysis.dependence import Access, are_apart, box_of
from .body import inner_symbols

# Each second buffer adds to the peak. NumPy holds about this many temporaries for a stencil.
MOST_EXCHANGED_FIELDS = 2
# A smaller array may be in registers.
FEWEST_EXCHANGED_ELEMENTS = 256


class Update(NamedTuple):
    """`copy` stores the new contents of `target`. They are computed from the op `first` on.

    That allocates a temporary for them, or else is `copy` itself: a kernel with a reach.
    """

    first: Op
    copy: lmhlo.Fusion
    target: Value

    @property
    def field(self) -> Value:
        return buffer_under(self.target)


def updates_to_exchange(loop: scf.For) -> list[Update]:
    """Those that write the same large box of an array from outside the loop in each step."""
    inner = inner_symbols(loop)
    own = {*loop.carries, *(value for op in loop.body.ops for value in op.results)}
    updates = [
        each
        for each in _updates_in(loop)
        if each.field not in own and _is_exchangeable(each.target)
        if inner.isdisjoint(symbols_in(*box_of(each.target).offsets, *each.target.shape))
    ]
    return updates if len({each.field for each in updates}) <= MOST_EXCHANGED_FIELDS else []


def snapshots_in(loop: scf.For, updates: Sequence[Update]) -> set[lmhlo.Fusion]:
    """The copies that keep a field's old contents, as the buffer that it leaves will do."""
    ops, found = loop.body.ops, set()
    outlasting = set(map(buffer_under, loop.body.results))
    for position, op in enumerate(ops):
        if not (isinstance(op, lmhlo.Fusion) and _is_copy(op) and _is_own(op.outputs[0], ops)):
            continue
        (source,), (snapshot,) = op.inputs, op.outputs
        field, later = buffer_under(source), ops[position + 1 :]
        exchanges = [each for each in updates if each.field is field and each.copy in later]
        if (
            not exchanges
            or snapshot in outlasting
            or any(snapshot in x.first.results for x in updates)
        ):
            continue
        leaves = ops.index(exchanges[0].copy)
        is_reused = ops.index(exchanges[1].first) if exchanges[1:] else len(ops)
        if (
            not any(touches(ops[position + 1 : leaves], field))
            and not any(touches(later, snapshot))
            and not touches(ops[is_reused:], snapshot)
            and _keeps_its_views(snapshot, source, loop)
        ):
            found.add(op)
    return found


def _keeps_its_views(buffer: Value, stand_in: Value, loop: scf.For) -> bool:
    """Whether the views of a buffer mean the same of another. A cast states its strides."""
    views = (op for op in loop.body.walk() if isinstance(op, VIEWS))
    kinds = {type(op) for op in views if buffer_under(op.source) is buffer}
    is_alike = buffer.type == stand_in.type
    return is_alike or kinds <= {memref.Subview}


def _is_copy(kernel: lmhlo.Fusion) -> bool:
    return not kernel.body.ops and len(kernel.inputs) == len(kernel.outputs) == 1


def _is_own(buffer: Value, ops: Sequence[Op]) -> bool:
    return isinstance(buffer.producer, memref.Alloc) and buffer.producer in ops


def _updates_in(loop: scf.For) -> Iterator[Update]:
    """Those of one field never overlap, since each needs its second buffer."""
    ops, latest = loop.body.ops, dict[Value, int]()
    for position, op in enumerate(ops):
        if isinstance(op, lmhlo.Fusion) and (
            first := op if op.reach else _copied_temporary(op, loop)
        ):
            update = Update(first, op, op.outputs[0])
            if ops.index(first) > latest.get(update.field, -1):
                latest[update.field] = position
                yield update


def _copied_temporary(kernel: lmhlo.Fusion, loop: scf.For) -> Op | None:
    """The allocation of what a kernel copies, if that is its last use."""
    ops = loop.body.ops
    if not (_is_copy(kernel) and _is_own(source := kernel.inputs[0], ops)):
        return None
    is_passed_on = source in map(buffer_under, loop.body.results)
    is_used_again = is_passed_on or touches(ops[ops.index(kernel) + 1 :], source)
    is_movable = _keeps_its_views(source, kernel.outputs[0], loop)
    return source.producer if is_movable and not is_used_again else None


def _is_exchangeable(target: Value) -> bool:
    """Whether a view is most of a contiguous array, so that the border costs little to copy."""
    field = buffer_under(target)
    size = estimate(product(field.shape))
    return (
        field.type == MemRef(field.shape, field.element)
        and box_of(target).array is field
        and is_box(target)
        and FEWEST_EXCHANGED_ELEMENTS <= size <= 2 * estimate(product(target.shape))
    )


def is_overwritten(face: Access, update: Update, loop: scf.For, updates: Sequence[Update]) -> bool:
    """Whether the rest of the step assigns to all of a face before anything reads it."""
    ops = loop.body.ops
    exchanges = {each.copy for each in updates if each.field is update.field}
    for op in ops[ops.index(update.copy) + 1 :]:
        reads = (x for each in (op, *op.nested()) for x in boxes_of(each) if not x.writes)
        if op in exchanges or not all(are_apart(face, each) for each in reads):
            return False
        filled = boxes_of(op) if isinstance(op, lmhlo.Store) else []
        if isinstance(op, lmhlo.Fusion):
            filled = [box_of(view) for view in op.outputs if is_box(view)]
        if any(covers(each, face) for each in filled):
            return True
    return False
