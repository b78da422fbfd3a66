"""The stencils of a loop that update a field in place, and the parts of it that they leave."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....ir.core import Op, Value
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import Size, estimate, is_nonnegative, maximum, minimum, product, symbols_in
from ....ir.types import MemRef
from ...analysis.buffers import VIEWS, buffer_under, repeats_no_element
from ...analysis.dependence import Access, are_apart, box_of
from .body import boxes_of, inner_symbols

# Each second buffer adds to the peak. NumPy holds about this many temporaries for a stencil.
MOST_EXCHANGED_FIELDS = 2
# A smaller array may be in registers.
FEWEST_EXCHANGED_ELEMENTS = 256


class Update(NamedTuple):
    """`kernel` computes the new contents of `target` in `output`, and `copy` stores them there."""

    kernel: lmhlo.Fusion
    output: Value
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
        for each in _updates_in(loop.body.ops)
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
        if not exchanges or snapshot in outlasting or any(op is x.kernel for x in updates):
            continue
        leaves = ops.index(exchanges[0].copy)
        is_reused = ops.index(exchanges[1].kernel) if exchanges[1:] else len(ops)
        if (
            not any(_touches(ops[position + 1 : leaves], field))
            and not any(_touches(later, snapshot))
            and not _touches(ops[is_reused:], snapshot)
            and _keeps_its_views(snapshot, source, loop)
        ):
            found.add(op)
    return found


def _touches(ops: Sequence[Op], buffer: Value) -> list[bool]:
    """For each access to a buffer, whether it writes."""
    boxes = (box for op in ops for each in (op, *op.nested()) for box in boxes_of(each))
    return [box.writes for box in boxes if box.array and buffer_under(box.array) is buffer]


def _keeps_its_views(buffer: Value, stand_in: Value, loop: scf.For) -> bool:
    """Whether the views of a buffer mean the same of another. A cast states its strides."""
    views = (op for op in loop.body.walk() if isinstance(op, VIEWS))
    kinds = {type(op) for op in views if buffer_under(op.source) is buffer}
    is_alike = buffer.type == stand_in.type
    return buffer.shape == stand_in.shape and (is_alike or kinds <= {memref.Subview})


def _is_copy(kernel: lmhlo.Fusion) -> bool:
    return not kernel.body.ops and len(kernel.inputs) == len(kernel.outputs) == 1


def _is_own(buffer: Value, ops: Sequence[Op]) -> bool:
    return isinstance(buffer.producer, memref.Alloc) and buffer.producer in ops


def _updates_in(ops: Sequence[Op]) -> Iterator[Update]:
    """Kernels with a reach, and those whose result is only copied. A field's never overlap."""
    uses = Counter(
        buffer_under(value)
        for op in ops
        for each in (op, *op.nested())
        if not isinstance(each, (*VIEWS, memref.Dealloc))
        for value in each.operands
    )
    writers: dict[Value, tuple[int, lmhlo.Fusion]] = {}
    latest: dict[Value, int] = {}
    for position, op in enumerate(ops):
        if not isinstance(op, lmhlo.Fusion) or not op.outputs:
            continue
        writers.update(dict.fromkeys(op.outputs, (position, op)))
        source = op.outputs[0] if op.reach else _copied_temporary(op, ops)
        if source in writers and source and (op.reach or uses[source] == 2):
            start, kernel = writers[source]
            update = Update(kernel, source, op, op.outputs[0])
            if start > latest.get(update.field, -1):
                latest[update.field] = position
                yield update


def _copied_temporary(kernel: lmhlo.Fusion, ops: Sequence[Op]) -> Value | None:
    """The buffer that a kernel copies, if it lasts for only one step."""
    if not _is_copy(kernel):
        return None
    (source,) = kernel.inputs
    releases = (op.memref for op in ops if isinstance(op, memref.Dealloc))
    is_temporary = isinstance(source.producer, memref.Alloca) or source in releases
    return source if _is_own(source, ops) and is_temporary else None


def _is_box(view: Value) -> bool:
    box = box_of(view)
    is_full = set(box.strides) == {1} and product(box.sizes) == product(view.shape)
    return is_full and repeats_no_element(view)


def _is_exchangeable(target: Value) -> bool:
    """Whether a view is most of a contiguous array, so that the border costs little to copy."""
    field = buffer_under(target)
    size = estimate(product(field.shape))
    return (
        field.type == MemRef(field.shape, field.element)
        and box_of(target).array is field
        and _is_box(target)
        and FEWEST_EXCHANGED_ELEMENTS <= size <= 2 * estimate(product(target.shape))
    )


def faces_around(box: Access, field: Value) -> Iterator[Access]:
    """Boxes that hold the rest of a field. An empty slice may start beyond its array."""
    starts: list[Size] = [0] * len(field.shape)
    sizes = list(field.shape)
    for axis, extent in enumerate(field.shape):
        ends = box.offsets[axis], box.offsets[axis] + box.sizes[axis]
        low, high = (minimum(maximum(end, 0), extent) for end in ends)
        for starts[axis], sizes[axis] in ((0, low), (high, extent - high)):
            if 0 not in sizes:
                yield Access(tuple(starts), tuple(sizes), box.strides, True, field)
        starts[axis], sizes[axis] = low, high - low


def _covers(outer: Access, inner: Access) -> bool:
    ends = ((outer.ends(axis), inner.ends(axis)) for axis in range(len(inner.offsets)))
    return outer.array is inner.array and all(
        is_nonnegative(low - first) and is_nonnegative(last - high)
        for (first, last), (low, high) in ends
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
            filled = [box_of(view) for view in op.outputs if _is_box(view)]
        if any(_covers(each, face) for each in filled):
            return True
    return False
