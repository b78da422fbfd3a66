"""The slices that a loop takes in turn, as one view."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import other_axes
from ...ir.layouts import inverse
from ...ir.sizes import Size, Sizes, is_nonnegative
from .items import Items, require


def is_within(box: tensor.Slice, shape: Sizes) -> bool:
    return all(
        is_nonnegative(first) and is_nonnegative(extent - 1 - first - (size - 1) * stride)
        for first, size, stride, extent in zip(*box.box[:3], shape, strict=True)
    )


class Sweep:
    """A slice that moves along one axis, as a view with an entry for each iteration."""

    @staticmethod
    def of(box: tensor.Slice, items: Items) -> Sweep | None:
        found = list(filter(None, map(items.steps, box.offsets)))
        moving = [axis for axis, (_, step) in enumerate(found) if step]
        if len(found) < len(box.offsets) or len(moving) != 1:
            return None
        firsts = tuple(first for first, _ in found)
        return Sweep(box, items.count, firsts, moving[0], found[moving[0]][1])

    def __init__(self, box: tensor.Slice, trips: Size, firsts: Sizes, axis: int, step: int) -> None:
        self.axis, self.trips, self.original, self.step = axis, trips, box, step
        self.is_window = axis not in box.dropped
        pace, size, stride = abs(self.step), box.sizes[axis], box.strides[axis]
        require(not self.is_window or is_nonnegative(size - 1))
        lowest = firsts[axis] + min(self.step, 0) * (trips - 1)
        span = (
            ((trips - 1) * pace + (size - 1) * stride + 1, 1) if self.is_window else (trips, pace)
        )
        offsets, sizes, strides = (
            (*entries[:axis], entry, *entries[axis + 1 :])
            for entries, entry in zip(
                (firsts, box.sizes, box.strides), (lowest, *span), strict=True
            )
        )
        dropped = tuple(k for k in box.dropped if k != axis)
        self.box = offsets, sizes, strides, dropped
        kept = other_axes(len(sizes), dropped)
        self.position = kept.index(axis)
        self.order = (self.position, *other_axes(len(kept), [self.position]))

    def _in_loop_order(self, build: Builder, value: Value) -> Value:
        return build(mhlo.Reverse(value, (0,))) if self.step < 0 else value

    def read(self, build: Builder, array: Value) -> Value:
        swept = build(tensor.ExtractSlice(array, *self.box))
        if not self.is_window:
            return self._in_loop_order(build, build(mhlo.Transpose(swept, self.order)))
        shape, rank = self.original.slice_shape, len(swept.shape)
        paces, gaps = (
            tuple(entry if k == self.position else 1 for k in range(rank))
            for entry in (abs(self.step), self.original.strides[self.axis])
        )
        windows = build(mhlo.SlidingWindows(swept, shape, paces, gaps))
        counts = tuple(self.trips if k == self.position else 1 for k in range(rank))
        whole = (0,) * 2 * rank, counts + shape, (1,) * 2 * rank
        return self._in_loop_order(
            build, build(tensor.ExtractSlice(windows, *whole, self.order[1:]))
        )

    def write(self, build: Builder, source: Value, array: Value, in_place: bool) -> Value:
        if self.is_window:
            require(self.original.sizes[self.axis] == 1)
            shape = self.original.slice_shape
            rest = (self.trips, *shape[: self.position], *shape[self.position + 1 :])
            source = build(mhlo.Reshape(source, rest))
            require(abs(self.step) == 1)
        ordered = build(mhlo.Transpose(self._in_loop_order(build, source), inverse(self.order)))
        return build(tensor.InsertSlice(ordered, array, *self.box, in_place))
