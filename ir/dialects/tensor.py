"""The `tensor` dialect: slices, and the way between rank-0 tensors, scalars and sizes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..builder import Builder
from ..core import Op, Value, op, require
from ..sizes import Size, Sizes, Symbol, all_static, dot, fits, static
from ..types import I64, Array, Element, Tensor
from . import arith, mhlo
from .bases import View, check_axes, check_shape, differ, is_negative


class Slice:
    """A box within an array: `sizes` elements from `offsets`, `strides` apart.

    The axes in `dropped` have size 1, and the slice itself lacks them.
    """

    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    dropped: tuple[int, ...]

    @property
    def box(self) -> tuple[Sizes, Sizes, Sizes, tuple[int, ...]]:
        return self.offsets, self.sizes, self.strides, self.dropped

    @property
    def slice_shape(self) -> Sizes:
        return tuple(size for axis, size in enumerate(self.sizes) if axis not in self.dropped)

    def covers(self, shape: Sizes) -> bool:
        """Whether the slice is the whole of an array of this shape."""
        return self.box == ((0,) * len(shape), shape, (1,) * len(shape), ())

    def check_entries(self, shape: Sizes) -> None:
        for what in ("offsets", "sizes", "strides"):
            count = len(getattr(self, what))
            require(count == len(shape), f"expected {len(shape)} {what}, got {count}")
        check_shape(self.sizes)
        check_axes(self.dropped, len(shape), "dropped axes")
        require(all(self.sizes[axis] == 1 for axis in self.dropped), "can drop only unit axes")

    def check_within(self, shape: Sizes) -> None:
        for axis, extent in enumerate(shape):
            first, size, stride = self.offsets[axis], self.sizes[axis], self.strides[axis]
            require(not is_negative(stride - 1), f"the stride of axis {axis} must be positive")
            if isinstance(size, int) and 0 not in self.sizes:
                last = first + (size - 1) * stride
                require(
                    not is_negative(first) and not is_negative(extent - 1 - last),
                    f"the slice of axis {axis} runs out of bounds: {first} to {last} of {extent}",
                )

    def source_index(self, index: Sizes) -> Sizes:
        remaining = iter(index)
        return tuple(
            offset if axis in self.dropped else offset + stride * next(remaining)
            for axis, (offset, stride) in enumerate(zip(self.offsets, self.strides, strict=True))
        )

    def numpy_index(self) -> tuple[Any, ...]:
        entries = zip(*map(all_static, self.box[:3]), strict=True)
        return (*(slice(first, first + size * step, step) for first, size, step in entries), ...)


@op("tensor.extract_slice")
class ExtractSlice(Slice, View):
    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    dropped: tuple[int, ...] = ()

    def infer(self) -> Tensor:
        self.check_entries(self.operand.tensor.shape)
        return self.operand.tensor.with_shape(self.slice_shape)

    def check_sizes(self) -> None:
        self.check_within(self.operand.shape)

    def evaluate(self, *operands: Array) -> Array:
        return np.asarray(operands[0][self.numpy_index()])


@op()
class Update(Op):
    """The result is `dest` with `source` written over part of it.

    With `in_place`, `dest` is the caller's own array, and nothing reads its old value afterwards.
    """

    source: Value
    dest: Value

    @property
    def destinations(self) -> tuple[Value]:
        return (self.dest,)

    @property
    def has_effects(self) -> bool:
        return self.writes_in_place

    def target(self) -> View:
        """The op that would read the part that this one writes."""
        raise NotImplementedError(self.name)

    def infer(self) -> Tensor:
        expected = self.target().infer()
        require(self.source.type == expected, f"expected a {expected}, got {self.source.type}")
        return self.dest.tensor

    def check_sizes(self) -> None:
        self.target().check_sizes()

    def evaluate(self, *operands: Array) -> Array:
        source, dest = operands
        result = dest if self.writes_in_place else dest.copy()
        target = self.target().evaluate(result)
        target[...] = source.reshape(target.shape)
        return result


@op("tensor.insert_slice")
class InsertSlice(Slice, Update):
    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    dropped: tuple[int, ...] = ()
    in_place: bool = False

    @property
    def writes_in_place(self) -> bool:
        return self.in_place

    def target(self) -> ExtractSlice:
        return ExtractSlice(self.dest, *self.box)


@op("sw.strided_slice")
class StridedSlice(View):
    """Any strided view of a rank-1 tensor, as `numpy.lib.stride_tricks.as_strided` makes."""

    offset: Size
    shape: Sizes
    strides: Sizes

    def infer(self) -> Tensor:
        require(self.operand.tensor.rank == 1, "the operand must have rank 1")
        require(len(self.shape) == len(self.strides), "needs a stride for each size")
        check_shape(self.shape)
        return self.operand.tensor.with_shape(self.shape)

    def source_index(self, index: Sizes) -> Sizes:
        return (self.offset + dot(index, self.strides),)

    def evaluate(self, *operands: Array) -> Array:
        (flat,) = operands
        strides = [stride * flat.strides[0] for stride in all_static(self.strides)]
        start = flat[static(self.offset) :]
        return np.lib.stride_tricks.as_strided(start, all_static(self.shape), strides)


@op("sw.strided_update")
class StridedUpdate(Update):
    offset: Size
    strides: Sizes
    in_place: bool = False

    @property
    def writes_in_place(self) -> bool:
        return self.in_place

    def target(self) -> StridedSlice:
        return StridedSlice(self.dest, self.offset, self.source.shape, self.strides)


@op("tensor.cast")
class Cast(View):
    """Restates a shape in other symbols, which a guard or a check has shown to be equal."""

    keeps_every_element = True
    shape: Sizes

    def infer(self) -> Tensor:
        source = self.operand.tensor
        require(len(self.shape) == source.rank, "must keep the rank")
        return source.with_shape(self.shape)

    def check_sizes(self) -> None:
        for old, new in zip(self.operand.shape, self.shape, strict=True):
            require(not differ(old, new), f"cannot cast size {old} to {new}")

    def source_index(self, index: Sizes) -> Sizes:
        return index

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


@op("tensor.empty")
class Empty(Op):
    shape: Sizes
    element: Element

    def infer(self) -> Tensor:
        check_shape(self.shape)
        return Tensor(self.shape, self.element)

    def evaluate(self, *operands: Array) -> Array:
        return np.zeros(all_static(self.shape), self.element.dtype)


@op("tensor.extract")
class Extract(Op):
    """The scalar in a rank-0 tensor."""

    operand: Value

    def infer(self) -> Element:
        require(self.operand.tensor.rank == 0, "the operand must have rank 0")
        return self.operand.element

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


@op("tensor.from_elements")
class FromElements(Op):
    """The rank-0 tensor that holds a scalar."""

    operand: Value

    def infer(self) -> Tensor:
        require(isinstance(self.operand.type, Element), "the operand must be a scalar")
        return Tensor((), self.operand.element)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


def size_value(build: Builder, size: Size) -> Value:
    """A size as a `tensor<i64>`."""
    if isinstance(size, int):
        return build(mhlo.constant(size, I64))
    return build(FromElements(build(arith.FromIndex(size))))


def known_size(value: Value) -> Size | None:
    """The size that an integer scalar or rank-0 tensor is known to equal."""
    match value.producer:
        case Extract(operand=inner) | FromElements(operand=inner):
            return known_size(inner)
        case arith.FromIndex(size=size):
            return size
        case mhlo.Convert(operand=inner) if value.element.kind == "i" and not value.shape:
            wide = known_size(inner)
            return wide if wide is not None and fits(wide, value.element.bits) else None
        case mhlo.Constant(value=array) if not value.shape and value.element.kind == "i":
            return int(array)
    return None


def as_size(build: Builder, value: Value, symbol: Symbol) -> Size:
    """A `tensor<i64>` as a size: the one it is known to equal, or else `symbol`, defined here."""
    if (size := known_size(value)) is not None:
        return size
    build(arith.ToIndex(build(Extract(value)), symbol))
    return symbol
