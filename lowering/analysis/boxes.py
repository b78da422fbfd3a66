"""The boxes of arrays that ops touch, and what a box leaves of its array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...ir.core import Op, Value
from ...ir.dialects import lmhlo
from ...ir.sizes import Size, is_nonnegative, maximum, minimum, product
from .buffers import buffer_under, repeats_no_element, touched_by
from .dependence import Access, box_of


def boxes_of(op: Op) -> list[Access]:
    """What an op, apart from its regions, may read and write."""
    if isinstance(op, lmhlo.Load | lmhlo.Store):
        return [Access.at(op.memref, op.index, isinstance(op, lmhlo.Store))]
    if isinstance(op, lmhlo.Fusion):
        return [box_of(view, writes) for view, writes in touched_by(op)]
    return []


def is_box(view: Value) -> bool:
    """Whether a view shows each element of its box once."""
    box = box_of(view)
    is_full = set(box.strides) == {1} and product(box.sizes) == product(view.shape)
    return is_full and repeats_no_element(view)


def faces_around(box: Access, array: Value) -> Iterator[Access]:
    """Boxes that hold the rest of an array. An empty slice may start beyond its array."""
    starts: list[Size] = [0] * len(array.shape)
    sizes = list(array.shape)
    for axis, extent in enumerate(array.shape):
        ends = box.offsets[axis], box.offsets[axis] + box.sizes[axis]
        low, high = (minimum(maximum(end, 0), extent) for end in ends)
        for starts[axis], sizes[axis] in ((0, low), (high, extent - high)):
            if 0 not in sizes:
                yield Access(tuple(starts), tuple(sizes), box.strides, True, array)
        starts[axis], sizes[axis] = low, high - low


def covers(outer: Access, inner: Access) -> bool:
    ends = ((outer.ends(axis), inner.ends(axis)) for axis in range(len(inner.offsets)))
    return outer.array is inner.array and all(
        is_nonnegative(low - first) and is_nonnegative(last - high)
        for (first, last), (low, high) in ends
    )


def touches(ops: Sequence[Op], buffer: Value) -> list[bool]:
    """For each access to a buffer, whether it writes."""
    boxes = (box for op in ops for each in (op, *op.nested()) for box in boxes_of(each))
    return [box.writes for box in boxes if box.array and buffer_under(box.array) is buffer]
