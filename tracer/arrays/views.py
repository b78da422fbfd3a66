"""Views of an array's storage: how to read through one, and how to write through it.

A view is a chain of steps from the storage's tensor. It also follows NumPy's own strides, which
decide whether a reshape copies and how a result is laid out.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import inverse, permute, reshaped_strides
from ...ir.sizes import Size, Sizes, dot, product
from ...ir.support.records import record
from ...ir.types import BOOL, I32, U8, Element, dense_strides
from .declining import Unsupported


class Axis(NamedTuple):
    """An axis of a view, which moves along axis `source` of what it views, or along none.

    `step` is positive, and `is_reversed` turns it round.
    """

    size: Size
    source: int | None
    step: Size = 1
    is_reversed: bool = False

    @property
    def signed_step(self) -> Size:
        return -self.step if self.is_reversed else self.step


@record
class Window:
    """Slices, permutes and adds axes. `starts` is the index of the view's first element."""

    starts: Sizes
    axes: tuple[Axis, ...]

    @staticmethod
    def whole(shape: Sizes, order: Sequence[int | None] | None = None) -> Window:
        """All of the axes in `order`. None adds one of size 1, and one left out is at index 0."""
        order = range(len(shape)) if order is None else order
        axes = (Axis(1 if k is None else shape[k], k) for k in order)
        return Window((0,) * len(shape), tuple(axes))

    @property
    def shape(self) -> Sizes:
        return tuple(axis.size for axis in self.axes)

    def then(self, inner: Window) -> Window:
        starts = list(self.starts)
        for start, axis in zip(inner.starts, self.axes, strict=True):
            if axis.source is not None:
                starts[axis.source] += start * axis.signed_step

        def composed(axis: Axis) -> Axis:
            if axis.source is None:
                return axis
            outer = self.axes[axis.source]
            is_reversed = axis.is_reversed != outer.is_reversed
            return Axis(axis.size, outer.source, axis.step * outer.step, is_reversed)

        return Window(tuple(starts), tuple(map(composed, inner.axes)))

    @property
    def has_emptied_axis(self) -> bool:
        """Whether an added axis may have been sliced to nothing, which no slice op could show."""
        return any(axis.source is None and axis.size != 1 for axis in self.axes)

    @property
    def _moving(self) -> list[int]:
        """The axes that have a source, in the order of their sources."""
        sources = {axis.source: k for k, axis in enumerate(self.axes) if axis.source is not None}
        return [sources[source] for source in sorted(sources)]

    @property
    def _reversed(self) -> tuple[int, ...]:
        return tuple(k for k, axis in enumerate(self._moving) if self.axes[axis].is_reversed)

    def _slice(self, source: Value) -> tensor.ExtractSlice:
        along = {axis.source: axis for axis in self.axes}
        axes = [along.get(k, Axis(1, None)) for k in range(len(self.starts))]
        offsets = tuple(
            start - (axis.size - 1) * axis.step if axis.is_reversed else start
            for start, axis in zip(self.starts, axes, strict=True)
        )
        dropped = tuple(k for k, axis in enumerate(axes) if axis.source is None)
        sizes, steps = tuple(axis.size for axis in axes), tuple(axis.step for axis in axes)
        return tensor.ExtractSlice(source, offsets, sizes, steps, dropped)

    def is_whole(self, source: Value) -> bool:
        return self._slice(source).covers(source.shape) and len(self._moving) == len(self.axes)

    def read(self, build: Builder, source: Value) -> Value:
        part, moving = self._slice(source), tuple(self._moving)
        value = source if part.covers(source.shape) else build(part)
        if self._reversed:
            value = build(mhlo.Reverse(value, self._reversed))
        value = _transposed(build, value, inverse(moving))
        if len(moving) < len(self.axes):
            value = build(mhlo.BroadcastInDim(value, self.shape, tuple(sorted(moving))))
        return value

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        """Undo all of `read` but its slicing."""
        moving = self._moving
        if len(moving) < len(self.axes):
            value = Window.whole(self.shape, sorted(moving)).read(build, value)
        value = _transposed(build, value, inverse(inverse(moving)))
        return build(mhlo.Reverse(value, self._reversed)) if self._reversed else value

    def write(self, build: Builder, source: Value, value: Value, in_place: bool) -> Value:
        part = self.restore(build, source, value)
        return build(tensor.InsertSlice(part, source, *self._slice(source).box, in_place))


def _transposed(build: Builder, value: Value, order: tuple[int, ...]) -> Value:
    return value if order == tuple(sorted(order)) else build(mhlo.Transpose(value, order))


@record
class Reshaped:
    """The same elements, in C order, under another shape."""

    shape: Sizes
    # Whether the passes may copy the source, as they cannot see that its strides allow a view.
    may_copy: bool = False

    def read(self, build: Builder, source: Value) -> Value:
        return source if source.shape == self.shape else build(mhlo.Reshape(source, self.shape))

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        return Reshaped(source.shape).read(build, value)


@record
class Strided:
    """NumPy's description of a view, in elements. As a step, it views a rank-1 tensor."""

    offset: Size
    shape: Sizes
    strides: Sizes

    def then(self, inner: Window) -> Strided:
        strides = (
            0 if a.source is None else a.signed_step * self.strides[a.source] for a in inner.axes
        )
        return Strided(self.offset + dot(inner.starts, self.strides), inner.shape, tuple(strides))

    def read(self, build: Builder, source: Value) -> Value:
        return build(tensor.StridedSlice(source, self.offset, self.shape, self.strides))

    def write(self, build: Builder, source: Value, value: Value, in_place: bool) -> Value:
        return build(tensor.StridedUpdate(value, source, self.offset, self.strides, in_place))


@record
class Part:
    """The real or the imaginary parts of complex numbers."""

    element: Element
    is_imaginary: bool

    def read(self, build: Builder, source: Value) -> Value:
        return build((mhlo.IMAG if self.is_imaginary else mhlo.REAL)(source))

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        if self.is_imaginary:
            return build(mhlo.COMPLEX(build(mhlo.REAL(source)), value))
        return build(mhlo.COMPLEX(value, build(mhlo.IMAG(source))))


@record
class Reinterpreted:
    """The same bits. `shape` is given only where the elements change their size."""

    element: Element
    shape: Sizes | None = None

    def read(self, build: Builder, source: Value) -> Value:
        shape = source.shape if self.shape is None else self.shape
        return _reinterpreted(build, source, self.element, shape)

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        return _reinterpreted(build, value, source.element, source.shape)


def _reinterpreted(build: Builder, value: Value, element: Element, shape: Sizes) -> Value:
    """The same bits. Bools and complex numbers, which `bitcast_convert` lacks, go by parts."""
    if element is BOOL:
        return build(mhlo.Convert(_reinterpreted(build, value, U8, shape), BOOL))
    if element.kind == "c":
        pairs, rank = _reinterpreted(build, value, element.real, (*shape, 2)), len(shape)
        box = (*shape, 1), (1,) * (rank + 1), (rank,)
        parts = (build(tensor.ExtractSlice(pairs, (0,) * rank + (k,), *box)) for k in (0, 1))
        return build(mhlo.COMPLEX(*parts))
    if value.element is BOOL:
        value = build(mhlo.Convert(value, U8))
    if value.element.kind == "c":
        value = _interleaved_parts(build, value)
    if element.bits > value.element.bits:
        value = build(mhlo.Reshape(value, (*shape, element.bits // value.element.bits)))
    value = build(mhlo.BitcastConvert(value, element))
    return value if value.shape == shape else build(mhlo.Reshape(value, shape))


def _interleaved_parts(build: Builder, value: Value) -> Value:
    shape, axes = (*value.shape, 2), tuple(range(len(value.shape)))
    imag, real = (
        build(mhlo.BroadcastInDim(build(part(value)), shape, axes))
        for part in (mhlo.IMAG, mhlo.REAL)
    )
    is_second = build(mhlo.Convert(build(mhlo.Iota(shape, I32, len(axes))), BOOL))
    return build(mhlo.Select(is_second, imag, real))


# A step that shows the same memory as elements of another type.
Lens: TypeAlias = Part | Reinterpreted
Step: TypeAlias = Window | Reshaped | Strided | Lens
# Gives the next value of a tensor, from the way into it and whether it is the caller's array.
Change: TypeAlias = Callable[[Window | Strided, Value, bool], Value]


def _may_copy(step: Step) -> bool:
    """Whether a write to what a step reads could miss the memory that it was read from."""
    return isinstance(step, Lens) or (isinstance(step, Reshaped) and step.may_copy)


@record
class View:
    """The way from a storage's tensor to an array: `steps`, then `last`, then `lenses`.

    `last` absorbs any further slicing, and `lenses` change the type of each element.
    `layout` counts elements of the final type.
    """

    layout: Strided
    steps: tuple[Step, ...]
    last: Window | Strided
    is_read_only: bool = False
    lenses: tuple[Lens, ...] = ()
    # It is read-only here, but NumPy's may be written, with a warning.
    warns: bool = False

    @staticmethod
    def of(stored: Sizes, order: Sequence[int], strides: Sizes | None = None) -> View:
        """The whole of a tensor that holds an array's axes in memory order `order`."""
        window = Window.whole(stored, inverse(order))
        strides = strides or permute(dense_strides(stored), inverse(order))
        return View(Strided(0, window.shape, strides), (), window)

    @staticmethod
    def general(stored: Sizes, layout: Strided) -> View:
        """Any strided view of a tensor that is dense in memory."""
        return View(layout, (Reshaped((product(stored),)),), layout)

    @property
    def shape(self) -> Sizes:
        return self.layout.shape

    def element(self, stored: Element) -> Element:
        for step in (*self.steps, *self.lenses):
            if isinstance(step, Lens):
                stored = step.element
        return stored

    def check_plain(self) -> None:
        """Only NumPy can write to a view that warns, or hand one to the caller."""
        if self.warns:
            raise Unsupported("a stretched result of `broadcast_arrays`")

    def stored_order(self, stored: Sizes) -> tuple[int, ...] | None:
        """The memory order of a view that is a whole tensor with its axes permuted."""
        self.check_plain()
        if self.steps or self.lenses or self.is_read_only or not isinstance(self.last, Window):
            return None
        sources = [axis.source for axis in self.last.axes if axis.source is not None]
        is_whole = len(sources) == len(stored) and self.last == Window.whole(stored, sources)
        return inverse(sources) if is_whole else None

    def then(self, window: Window) -> View:
        layout, last = self.layout.then(window), self.last.then(window)
        steps = self.steps
        if not self.is_read_only and isinstance(last, Window) and last.has_emptied_axis:
            steps, last = (*steps, self.last), window
        return View(layout, steps, last, self.is_read_only, self.lenses, self.warns)

    def transposed(self, order: Sequence[int | None]) -> View:
        return self.then(Window.whole(self.shape, order))

    def reshaped(self, shape: Sizes, strides: Sizes) -> View:
        """This view in another shape, which `strides` let it take without a copy."""
        layout = Strided(self.layout.offset, shape, strides)
        if self.last == self.layout and not self.lenses:
            return dataclasses.replace(self, layout=layout, last=layout)
        may_copy = reshaped_strides(self.shape, self.layout.strides, shape) is None
        steps = (*self.steps, self.last, Reshaped(shape, may_copy))
        return dataclasses.replace(self, layout=layout, steps=steps, last=Window.whole(shape))

    def through(self, lens: Lens, layout: Strided) -> View:
        """The same memory as elements of another type."""
        if isinstance(lens, Part) or lens.shape is None:
            return dataclasses.replace(self, layout=layout, lenses=(*self.lenses, lens))
        steps = (*self.steps, self.last, *self.lenses, lens)
        return View(layout, steps, Window.whole(layout.shape), self.is_read_only, (), self.warns)

    def read(self, build: Builder, stored: Value) -> Value:
        for step in (*self.steps, self.last, *self.lenses):
            stored = step.read(build, stored)
        return stored

    def modify(self, build: Builder, stored: Value, change: Change, in_place: bool) -> Value:
        """The storage's next value."""
        steps, last = self.steps, self.last
        if self.lenses:
            steps, last = (*steps, last, *self.lenses), Window.whole(self.shape)

        def changed(depth: int, outer: Value, in_place: bool) -> Value:
            if depth == len(steps):
                return change(last, outer, in_place)
            step = steps[depth]
            inner = step.read(build, outer)
            if isinstance(step, Lens):
                return step.restore(build, outer, changed(depth + 1, inner, False))
            if isinstance(step, Reshaped) or (
                isinstance(step, Window)
                and step.is_whole(outer)
                and not any(map(_may_copy, steps[depth + 1 : depth + 2]))
            ):
                return step.restore(build, outer, changed(depth + 1, inner, in_place))
            return step.write(build, outer, changed(depth + 1, inner, False), in_place)

        return changed(0, stored, in_place)
