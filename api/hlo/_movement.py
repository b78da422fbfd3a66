"""Ops that create, rearrange, cut and join arrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..ir.core import Value, Values, require
from ..ir.dialects import mhlo
from ..ir.dialects.bases import other_axes
from ..ir.sizes import Size, maximum, minimum, product
from ..tracer.context import current_trace
from ._building import (
    Axes,
    are_equal,
    as_given,
    builder,
    element,
    emit,
    ints,
    one,
    peers,
    several,
    shape_of,
    sizes,
    tied,
)
from ._building import value as read


@builder
def constant(value: Any, dtype: DTypeLike | None = None) -> Value:
    """An array that is fixed when the function is compiled."""
    return read(np.asarray(value, dtype))


@builder
def iota(shape: Sequence[int], dtype: DTypeLike, iota_dimension: int = 0) -> Value:
    """Each element is its own index along one axis."""
    return one(mhlo.Iota(shape_of(shape), element(dtype), operator.index(iota_dimension)))


def _broadcast_size(size: Size, target: Size) -> Size:
    facts, constraint = (
        current_trace().facts,
        "each of the operand's sizes must be 1 or the result's",
    )
    for allowed in (target, 1):
        if size == 1 or facts.equal(size, allowed):
            return 1 if size == 1 else allowed
    distance = minimum(maximum(size - target, target - size), maximum(size - 1, 1 - size))
    require(are_equal(distance, 0, constraint), constraint)
    return size


@builder
def broadcast_in_dim(operand: Any, shape: Sequence[int], broadcast_dimensions: Axes) -> Value:
    """Axis `k` of the operand becomes axis `broadcast_dimensions[k]` of the result."""
    source, target, axes = read(operand), shape_of(shape), ints(broadcast_dimensions)
    mhlo.BroadcastInDim(source, target, axes).infer()
    known = tuple(
        _broadcast_size(size, target[k]) for size, k in zip(source.shape, axes, strict=True)
    )
    return one(mhlo.BroadcastInDim(current_trace().reshaped_as(source, known), target, axes))


@builder
def reshape(operand: Any, shape: Sequence[int]) -> Value:
    """The same elements in row-major order. No size may be -1."""
    source, target = read(operand), shape_of(shape)
    constraint = "a reshape must keep the number of elements"
    require(are_equal(product(source.shape), product(target), constraint), constraint)
    return one(mhlo.Reshape(source, target))


@builder
def transpose(operand: Any, permutation: Axes) -> Value:
    """Axis `k` of the result is axis `permutation[k]` of the operand."""
    return one(mhlo.Transpose(read(operand), ints(permutation)))


@builder
def reverse(operand: Any, dimensions: Axes) -> Value:
    """The elements in the opposite order along the given axes."""
    return one(mhlo.Reverse(read(operand), ints(dimensions)))


@builder
def slice(
    operand: Any,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None = None,
) -> Value:
    """The indices must be in range: none counts from the end, and none is clamped."""
    source = read(operand)
    steps = (1,) * len(source.shape) if strides is None else ints(strides)
    return one(mhlo.Slice(source, sizes(start_indices), sizes(limit_indices), steps))


@builder
def dynamic_slice(operand: Any, start_indices: Sequence[Any], slice_sizes: Sequence[int]) -> Value:
    """The start indices are clamped, so that the slice lies within the operand."""
    return one(mhlo.DynamicSlice(read(operand), peers(*start_indices), sizes(slice_sizes)))


@builder
def dynamic_update_slice(operand: Any, update: Any, start_indices: Sequence[Any]) -> Value:
    """A new array. The start indices are clamped, so that the update lies within the operand."""
    operand, update = peers(operand, update)
    return one(mhlo.DynamicUpdateSlice(operand, update, peers(*start_indices)))


@builder
def concatenate(inputs: Sequence[Any], dimension: int) -> Value:
    """Join arrays that differ in size only along `dimension`."""
    pieces, axis = tuple(map(read, inputs)), operator.index(dimension)
    axes = other_axes(len(pieces[0].shape), [axis]) if pieces else ()
    return one(mhlo.Concatenate(tuple(tied(each, axes, pieces[0], axes) for each in pieces), axis))


@builder
def pad(
    operand: Any,
    padding_value: Any,
    edge_padding_low: Sequence[int],
    edge_padding_high: Sequence[int],
    interior_padding: Sequence[int] | None = None,
) -> Value:
    """Negative edge padding removes elements, after the interior padding has gone in."""
    source, filler = peers(operand, padding_value)
    gaps = (0,) * len(source.shape) if interior_padding is None else ints(interior_padding)
    return one(mhlo.Pad(source, filler, sizes(edge_padding_low), sizes(edge_padding_high), gaps))


@builder
def optimization_barrier(operand: Any) -> Value | Values:
    """Gives back an array, or a tuple of them."""
    return as_given(operand, emit(mhlo.OptimizationBarrier(tuple(map(read, several(operand))))))
