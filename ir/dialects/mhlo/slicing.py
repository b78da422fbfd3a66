"""Ops that cut, join and pad arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sized

import numpy as np

from ...core import Op, Value, Values, op, require, types_of
from ...sizes import Size, Sizes, all_static, ceildiv, maximum, total
from ...types import Array, Tensor, Types
from ..bases import check_axes, check_shape, describe, is_negative, same_type

# A size that must not be negative, and the constraint that this stands for.
Margin = tuple[Size, str]


class Bounded(Op):
    """An op that stays within its arrays only if each of its margins is at least zero.

    Whoever builds it must prove a symbolic margin, or stage a run-time check of it first.
    """

    def margins(self) -> Iterator[Margin]:
        raise NotImplementedError(self.name)

    def check_sizes(self) -> None:
        for margin, constraint in self.margins():
            require(not is_negative(margin), constraint)


def check_lengths(rank: int, **attributes: Sized) -> None:
    for name, entries in attributes.items():
        require(len(entries) == rank, f"{name} must have {rank} entries, got {len(entries)}")


def check_positive(**attributes: Sizes) -> None:
    for name, entries in attributes.items():
        holds = not any(is_negative(entry - 1) for entry in entries)
        require(holds, f"{name} {list(entries)} must be positive")


def fitting(what: str, sizes: Sizes, shape: Sizes) -> Iterator[Margin]:
    """The margins of a box that must fit within an array."""
    for axis, (size, extent) in enumerate(zip(sizes, shape, strict=True)):
        yield size, f"{what} must not be negative on axis {axis}"
        yield extent - size, f"{what} must not exceed the operand's size on axis {axis}"


@op("mhlo.slice")
class Slice(Bounded):
    operand: Value
    start_indices: Sizes
    limit_indices: Sizes
    strides: Sizes

    def infer(self) -> Tensor:
        source, starts, limits = self.operand.tensor, self.start_indices, self.limit_indices
        check_lengths(source.rank, start_indices=starts, limit_indices=limits, strides=self.strides)
        check_positive(strides=self.strides)
        entries = zip(starts, limits, self.strides, strict=True)
        return source.with_shape(ceildiv(limit - start, step) for start, limit, step in entries)

    def margins(self) -> Iterator[Margin]:
        for axis, extent in enumerate(self.operand.shape):
            start, limit = self.start_indices[axis], self.limit_indices[axis]
            yield start, f"start_indices must not be negative on axis {axis}"
            yield limit - start, f"start_indices must not exceed limit_indices on axis {axis}"
            yield extent - limit, f"limit_indices must not exceed the operand's size on axis {axis}"

    def evaluate(self, *operands: Array) -> Array:
        return np.asarray(operands[0][tuple(map(slice, *map(all_static, self.attributes)))])


def _check_start_indices(operand: Value, starts: Values) -> None:
    check_lengths(operand.tensor.rank, start_indices=starts)
    if starts:
        type = same_type(*starts)
        is_index = not type.rank and type.element.kind in "iu"
        require(is_index, f"start_indices must be rank-0 integers, got {type}")


def _clamped_box(operand: Array, starts: list[Array], sizes: tuple[int, ...]) -> tuple[slice, ...]:
    entries = zip(starts, operand.shape, sizes, strict=True)
    firsts = [min(max(int(start), 0), extent - size) for start, extent, size in entries]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True))


@op("mhlo.dynamic_slice")
class DynamicSlice(Bounded):
    """The start indices are clamped, so that the slice lies within the operand."""

    operand: Value
    start_indices: Values
    slice_sizes: Sizes

    def infer(self) -> Tensor:
        _check_start_indices(self.operand, self.start_indices)
        check_lengths(self.operand.tensor.rank, slice_sizes=self.slice_sizes)
        check_shape(self.slice_sizes)
        return self.operand.tensor.with_shape(self.slice_sizes)

    def margins(self) -> Iterator[Margin]:
        return fitting("slice_sizes", self.slice_sizes, self.operand.shape)

    def evaluate(self, *operands: Array) -> Array:
        operand, *starts = operands
        return np.asarray(operand[_clamped_box(operand, starts, all_static(self.slice_sizes))])


@op("mhlo.dynamic_update_slice")
class DynamicUpdateSlice(Bounded):
    """The start indices are clamped, so that the update lies within the operand."""

    operand: Value
    update: Value
    start_indices: Values

    def infer(self) -> Tensor:
        type, update = self.operand.tensor, self.update.tensor
        fits = (type.rank, type.element) == (update.rank, update.element)
        require(fits, f"the update {update} must have the rank and element type of {type}")
        _check_start_indices(self.operand, self.start_indices)
        return type

    def margins(self) -> Iterator[Margin]:
        return fitting("the update's size", self.update.shape, self.operand.shape)

    def evaluate(self, *operands: Array) -> Array:
        operand, update, *starts = operands
        result = operand.copy()
        result[_clamped_box(operand, starts, update.shape)] = update
        return result


@op("mhlo.concatenate")
class Concatenate(Op):
    inputs: Values
    dimension: int

    def infer(self) -> Tensor:
        require(self.inputs, "needs an input")
        first, axis = self.inputs[0].tensor, self.dimension
        check_axes([axis], first.rank, "dimension")

        def with_length(type: Tensor, length: Size) -> Tensor:
            return type.with_shape((*type.shape[:axis], length, *type.shape[axis + 1 :]))

        for other in (each.tensor for each in self.inputs):
            require(
                other.rank == first.rank and with_length(other, 0) == with_length(first, 0),
                f"{describe(first)} and {describe(other)} may differ only on axis {axis}",
            )
        return with_length(first, total(each.shape[axis] for each in self.inputs))

    def evaluate(self, *operands: Array) -> Array:
        return np.concatenate(operands, self.dimension)


def dilated_size(size: Size, dilation: Size) -> Size:
    """The room that `size` elements take when they are `dilation` apart."""
    return size + maximum(size - 1, 0) * (dilation - 1)


@op("mhlo.pad")
class Pad(Bounded):
    """Negative edge padding removes elements, after the interior padding has gone in."""

    operand: Value
    padding_value: Value
    edge_padding_low: Sizes
    edge_padding_high: Sizes
    interior_padding: Sizes

    @property
    def padded_shape(self) -> Sizes:
        entries = zip(self.operand.shape, *self.attributes, strict=True)
        return tuple(low + dilated_size(size, gap + 1) + high for size, low, high, gap in entries)

    def infer(self) -> Tensor:
        source, value = self.operand.tensor, self.padding_value.type
        scalar = source.with_shape(())
        require(value == scalar, f"padding_value must be a {scalar}, got {value}")
        check_lengths(source.rank, **dict(zip(self.attribute_fields, self.attributes, strict=True)))
        return source.with_shape(self.padded_shape)

    def margins(self) -> Iterator[Margin]:
        for axis, size in enumerate(self.padded_shape):
            yield self.interior_padding[axis], f"interior_padding is negative on axis {axis}"
            yield size, f"the padding removes more than all of axis {axis}"

    def evaluate(self, *operands: Array) -> Array:
        operand, value = operands
        return padded(operand, value, *map(all_static, self.attributes))


def padded(array: Array, value: Array, *padding: tuple[int, ...]) -> Array:
    """The meaning of `Pad`, given its low, high and interior padding."""
    for axis, (low, high, gap) in enumerate(zip(*padding, strict=True)):
        rows = np.moveaxis(array, axis, 0)
        length = max(low + len(rows) + max(len(rows) - 1, 0) * gap + high, 0)
        result = np.full((length, *rows.shape[1:]), value, array.dtype)
        places = low + np.arange(len(rows)) * (gap + 1)
        kept = (places >= 0) & (places < length)
        result[places[kept]] = rows[kept]
        array = np.moveaxis(result, 0, axis)
    return array


@op("mhlo.optimization_barrier")
class OptimizationBarrier(Op):
    inputs: Values

    def infer(self) -> Types:
        return types_of(self.inputs)

    def evaluate(self, *operands: Array) -> tuple[Array, ...]:
        return operands
