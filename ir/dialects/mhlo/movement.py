"""Ops that create or rearrange elements without computing on them."""

from __future__ import annotations

import numpy as np

from ...core import Op, Value, op, require
from ...layouts import inverse, permute, reshape_groups
from ...sizes import Size, Sizes, all_static, dot, minimum, product
from ...types import Array, Element, Tensor, dense_strides, element_of
from ..bases import View, check_axes, check_shape, differ


@op("mhlo.constant")
class Constant(Op):
    value: Array

    def infer(self) -> Tensor:
        return Tensor(self.value.shape, element_of(self.value.dtype))

    def evaluate(self, *operands: Array) -> Array:
        return self.value


@op("mhlo.iota")
class Iota(Op):
    shape: Sizes
    element: Element
    iota_dimension: int

    def infer(self) -> Tensor:
        check_shape(self.shape)
        check_axes([self.iota_dimension], len(self.shape), "iota_dimension")
        require(self.element.kind != "b", "is not defined on i1")
        return Tensor(self.shape, self.element)

    def evaluate(self, *operands: Array) -> Array:
        return np.asarray(np.indices(all_static(self.shape))[self.iota_dimension])


@op("mhlo.broadcast_in_dim")
class BroadcastInDim(View):
    """An operand size that is neither provably 1 nor provably the result's may be either."""

    shape: Sizes
    broadcast_dimensions: tuple[int, ...]

    def infer(self) -> Tensor:
        source, axes = self.operand.tensor, self.broadcast_dimensions
        check_shape(self.shape)
        check_axes(axes, len(self.shape), "broadcast_dimensions")
        require(len(axes) == source.rank, f"broadcast_dimensions must have {source.rank} entries")
        return source.with_shape(self.shape)

    def check_sizes(self) -> None:
        targets = permute(self.shape, self.broadcast_dimensions)
        for old, new in zip(self.operand.shape, targets, strict=True):
            require(old == 1 or not differ(old, new), f"cannot broadcast size {old} to {new}")

    def source_index(self, index: Sizes) -> Sizes:
        return tuple(
            index[axis] if size == self.shape[axis] else index[axis] * minimum(size - 1, 1)
            for size, axis in zip(self.operand.shape, self.broadcast_dimensions, strict=True)
        )

    def evaluate(self, *operands: Array) -> Array:
        axes = self.broadcast_dimensions
        added = tuple(axis for axis in range(len(self.shape)) if axis not in axes)
        ordered = operands[0].transpose(inverse(axes))
        return np.broadcast_to(np.expand_dims(ordered, added), all_static(self.shape))


@op("mhlo.reshape")
class Reshape(View):
    keeps_every_element = True
    shape: Sizes

    def infer(self) -> Tensor:
        check_shape(self.shape)
        return self.operand.tensor.with_shape(self.shape)

    def check_sizes(self) -> None:
        old, new = product(self.operand.shape), product(self.shape)
        require(not differ(old, new), f"cannot reshape {old} elements to {new}")

    def source_index(self, index: Sizes) -> Sizes | None:
        source: list[Size] = [0] * len(self.operand.shape)
        for olds, news in reshape_groups(self.operand.shape, self.shape):
            if len(olds) != 1:
                return None
            source[olds[0]] = dot(permute(index, news), dense_strides(permute(self.shape, news)))
        return tuple(source)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].reshape(all_static(self.shape))


@op("mhlo.transpose")
class Transpose(View):
    keeps_every_element = True
    permutation: tuple[int, ...]

    def infer(self) -> Tensor:
        source = self.operand.tensor
        require(
            sorted(self.permutation) == list(range(source.rank)),
            f"{list(self.permutation)} does not permute the axes of {source}",
        )
        return source.with_shape(permute(source.shape, self.permutation))

    def source_index(self, index: Sizes) -> Sizes:
        return permute(index, inverse(self.permutation))

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].transpose(self.permutation)


@op("mhlo.reverse")
class Reverse(View):
    keeps_every_element = True
    dimensions: tuple[int, ...]

    def infer(self) -> Tensor:
        check_axes(self.dimensions, self.operand.tensor.rank, "dimensions")
        return self.operand.tensor

    def source_index(self, index: Sizes) -> Sizes:
        return tuple(
            self.operand.shape[axis] - 1 - i if axis in self.dimensions else i
            for axis, i in enumerate(index)
        )

    def evaluate(self, *operands: Array) -> Array:
        return np.flip(operands[0], self.dimensions)


def constant(value: object, element: Element) -> Constant:
    return Constant(np.array(value, element.dtype))


def constant_value(value: Value) -> Array | None:
    """The rank-0 constant that every element of a value equals, if there is one."""
    while isinstance(value.producer, View):
        value = value.producer.operand
    if isinstance(value.producer, Constant) and value.producer.value.size == 1:
        return value.producer.value.reshape(())
    return None
