"""Ops that read and write an array at indices which another array holds."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ..ir.core import Value, Values, require
from ..ir.dialects import mhlo
from ..ir.dialects.bases import other_axes
from ._building import (
    Axes,
    alike,
    as_given,
    builder,
    emit,
    fitted,
    ints,
    one,
    several,
    sizes,
    tied,
    value,
)
from ._regions import Region, reducer


@builder
def gather(
    operand: Any,
    start_indices: Any,
    *,
    offset_dims: Axes,
    collapsed_slice_dims: Axes,
    start_index_map: Axes,
    index_vector_dim: int,
    slice_sizes: Sequence[int],
    operand_batching_dims: Axes = (),
    start_indices_batching_dims: Axes = (),
    indices_are_sorted: bool = False,
) -> Value:
    """One slice for each vector of start indices, which are clamped so that the slice fits."""
    source, vector = value(operand), operator.index(index_vector_dim)
    batching, batched = ints(operand_batching_dims), ints(start_indices_batching_dims)
    indices = fitted(value(start_indices), [(vector, len(start_index_map))])
    gather = mhlo.Gather(
        source,
        tied(indices, batched, source, batching),
        ints(offset_dims),
        ints(collapsed_slice_dims),
        ints(start_index_map),
        vector,
        sizes(slice_sizes),
        batching,
        batched,
        bool(indices_are_sorted),
    )
    return one(gather)


@builder
def scatter(
    inputs: Any,
    scatter_indices: Any,
    updates: Any,
    update_computation: Region,
    *,
    update_window_dims: Axes,
    inserted_window_dims: Axes,
    scatter_dims_to_operand_dims: Axes,
    index_vector_dim: int,
    input_batching_dims: Axes = (),
    scatter_indices_batching_dims: Axes = (),
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
) -> Value | Values:
    """New arrays, in which each update is combined as `update_computation(*old, *updates)`.

    Windows are applied in the order of their indices. One that is not wholly in bounds is skipped.
    """
    arrays, vector = alike(map(value, several(inputs))), operator.index(index_vector_dim)
    require(arrays, "needs an input")
    batching, batched = ints(input_batching_dims), ints(scatter_indices_batching_dims)
    indices = fitted(value(scatter_indices), [(vector, len(scatter_dims_to_operand_dims))])
    indices = tied(indices, batched, arrays[0], batching)
    window_dims, batch_axes = ints(update_window_dims), other_axes(len(indices.shape), [vector])
    changes = tuple(
        tied(each, other_axes(len(each.shape), window_dims), indices, batch_axes)
        for each in alike(map(value, several(updates)))
    )
    scatter = mhlo.Scatter(
        arrays,
        indices,
        changes,
        window_dims,
        ints(inserted_window_dims),
        ints(scatter_dims_to_operand_dims),
        vector,
        reducer(update_computation, arrays),
        batching,
        batched,
        bool(indices_are_sorted),
        bool(unique_indices),
    )
    return as_given(inputs, emit(scatter))
