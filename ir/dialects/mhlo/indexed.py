"""Ops that read and write an array at indices which another array holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import Block, Value, Values, op, require, types_of
from ...layouts import inverse, permute
from ...sizes import Size, Sizes, all_static, minimum, product
from ...types import Array, Tensor, Types
from ..bases import Routine, check_axes, check_shape, other_axes
from .reduction import check_reducer
from .slicing import Bounded, Margin, check_lengths, fitting

Axes = tuple[int, ...]


class Addressing(NamedTuple):
    """How a gather's result, or a scatter's updates, map onto the operand.

    Each axis of theirs is in `window_dims` or is a batch axis. A batch index picks one vector of
    start indices, and a window index is an offset from that start.
    """

    operand: Value
    indices: Value
    window_dims: Axes
    collapsed_dims: Axes
    start_dims: Axes
    index_vector_dim: int
    operand_batching_dims: Axes
    indices_batching_dims: Axes

    @property
    def batch_axes(self) -> Axes:
        """The axes of the indices that do not run along an index vector."""
        return other_axes(len(self.indices.shape), [self.index_vector_dim])

    @property
    def batch_shape(self) -> Sizes:
        return permute(self.indices.shape, self.batch_axes)

    @property
    def window_axes(self) -> Axes:
        """The axes of the operand that a window spans."""
        return other_axes(len(self.operand.shape), self.collapsed_dims + self.operand_batching_dims)

    @property
    def batch_dims(self) -> Axes:
        return other_axes(len(self.batch_axes) + len(self.window_dims), self.window_dims)

    def joined(self, batch: Sizes, window: Sizes) -> Sizes:
        """An index or a shape, from its batch and window parts."""
        return permute(batch + window, inverse(self.batch_dims + self.window_dims))

    def split(self, index: Sizes) -> tuple[Sizes, Sizes]:
        """The batch and window parts of an index or a shape."""
        return permute(index, self.batch_dims), permute(index, self.window_dims)

    def spans(self, window: Sizes) -> Sizes:
        """A window's size on every axis of the operand."""
        sizes = dict(zip(self.window_axes, window, strict=True))
        return tuple(sizes.get(axis, 1) for axis in range(len(self.operand.shape)))

    def start_positions(self, batch: Sizes) -> list[Sizes]:
        """Where in the indices the start on each of `start_dims` is."""
        axis = self.index_vector_dim
        if axis == len(self.indices.shape):
            return [batch]
        return [(*batch[:axis], k, *batch[axis:]) for k in range(len(self.start_dims))]

    def operand_index(self, batch: Sizes, starts: Sequence[Size], window: Sizes) -> Sizes:
        index: list[Size] = [0] * len(self.operand.shape)
        batched = [batch[self.batch_axes.index(axis)] for axis in self.indices_batching_dims]
        axes = self.start_dims + self.operand_batching_dims + self.window_axes
        for axis, step in zip(axes, (*starts, *batched, *window), strict=True):
            index[axis] += step
        return tuple(index)

    def gather(self, slice_sizes: Sizes) -> Gather:
        return Gather(*self[:6], slice_sizes, *self[6:])

    def scatter(self, updates: Value, combiner: Block) -> Scatter:
        return Scatter((self.operand,), self.indices, (updates,), *self[2:6], combiner, *self[6:])

    def check(self, window: str, collapsed: str, start: str, batching: str, batched: str) -> None:
        """Check the constraints that gather and scatter share, under the op's own names."""
        rank, indices, vector = self.operand.tensor.rank, self.indices.tensor, self.index_vector_dim
        require(indices.element.kind in "iu", f"indices must be integers, got {indices.element}")
        check_axes([vector], indices.rank + 1, "index_vector_dim")
        length = (*indices.shape, 1)[vector]
        require(
            len(self.start_dims) == length,
            f"{start} must have an entry for each of the {length} indices in an index vector",
        )
        batching_dims = self.operand_batching_dims
        check_axes(self.window_dims, len(self.batch_axes) + len(self.window_dims), window)
        check_axes(self.collapsed_dims + batching_dims, rank, f"{collapsed} and {batching}")
        check_axes(self.start_dims + batching_dims, rank, f"{start} and {batching}")
        check_axes(self.indices_batching_dims, indices.rank, batched)
        for name, axes in ((window, self.window_dims), (collapsed, self.collapsed_dims)):
            require(list(axes) == sorted(axes), f"{name} {list(axes)} must be sorted")
        require(
            len(self.window_dims) == len(self.window_axes),
            f"{window}, {collapsed} and {batching} must have {rank} entries in all",
        )
        require(vector not in self.indices_batching_dims, f"{batched} holds index_vector_dim")
        ours = list(permute(self.operand.shape, batching_dims))
        theirs = list(permute(indices.shape, self.indices_batching_dims))
        require(ours == theirs, f"{batching} have sizes {ours}, but {batched} have {theirs}")


@op("mhlo.gather")
class Gather(Bounded):
    """The start indices are clamped, so that each slice lies within the operand."""

    operand: Value
    start_indices: Value
    offset_dims: Axes
    collapsed_slice_dims: Axes
    start_index_map: Axes
    index_vector_dim: int
    slice_sizes: Sizes
    operand_batching_dims: Axes = ()
    start_indices_batching_dims: Axes = ()
    indices_are_sorted: bool = False

    @property
    def addressing(self) -> Addressing:
        return Addressing(
            self.operand,
            self.start_indices,
            self.offset_dims,
            self.collapsed_slice_dims,
            self.start_index_map,
            self.index_vector_dim,
            self.operand_batching_dims,
            self.start_indices_batching_dims,
        )

    @property
    def window_shape(self) -> Sizes:
        return permute(self.slice_sizes, self.addressing.window_axes)

    def last_starts(self, shape: Sizes) -> Sizes:
        """The largest start that fits an operand of this shape, on each of `start_index_map`."""
        spans = self.addressing.spans(self.window_shape)
        return tuple(shape[axis] - spans[axis] for axis in self.start_index_map)

    def infer(self) -> Tensor:
        addressing = self.addressing
        addressing.check(
            *("offset_dims", "collapsed_slice_dims", "start_index_map"),
            *("operand_batching_dims", "start_indices_batching_dims"),
        )
        check_lengths(self.operand.tensor.rank, slice_sizes=self.slice_sizes)
        check_shape(self.slice_sizes)
        for axis in self.collapsed_slice_dims + self.operand_batching_dims:
            require(self.slice_sizes[axis] in (0, 1), f"slice_sizes must be 1 on axis {axis}")
        shape = addressing.joined(addressing.batch_shape, self.window_shape)
        return self.operand.tensor.with_shape(shape)

    def margins(self) -> Iterator[Margin]:
        """A collapsed axis may be empty if nothing is gathered from it."""
        needed = minimum(product(self.addressing.batch_shape + self.window_shape), 1)
        sizes = tuple(
            size if axis in self.addressing.window_axes else needed
            for axis, size in enumerate(self.slice_sizes)
        )
        return fitting("slice_sizes", sizes, self.operand.shape)

    def evaluate(self, *operands: Array) -> Array:
        (operand, indices), addressing = operands, self.addressing
        result = np.zeros(all_static(self.infer().shape), operand.dtype)
        limits = all_static(self.last_starts(operand.shape))
        for index in np.ndindex(result.shape) if operand.size else ():
            batch, window = addressing.split(index)
            found = _starts(addressing, indices, batch)
            starts = [min(max(start, 0), last) for start, last in zip(found, limits, strict=True)]
            result[index] = operand[all_static(addressing.operand_index(batch, starts, window))]
        return result


def _starts(addressing: Addressing, indices: Array, batch: Sizes) -> list[int]:
    return [int(indices[all_static(at)]) for at in addressing.start_positions(batch)]


@op("mhlo.scatter")
class Scatter(Routine, Bounded):
    """Applies its windows in row-major order of the indices, so the last of several wins.

    The region takes the old elements, then the updates. As in XLA, a window that is partly out of
    bounds is skipped whole. With `in_place` the inputs are the caller's own arrays.
    """

    inputs: Values
    scatter_indices: Value
    updates: Values
    update_window_dims: Axes
    inserted_window_dims: Axes
    scatter_dims_to_operand_dims: Axes
    index_vector_dim: int
    update_computation: Block
    input_batching_dims: Axes = ()
    scatter_indices_batching_dims: Axes = ()
    indices_are_sorted: bool = False
    unique_indices: bool = False
    in_place: bool = False

    @property
    def destinations(self) -> Values:
        return self.inputs

    @property
    def streamed(self) -> Values:
        return (self.scatter_indices, *self.updates)

    @property
    def writes_in_place(self) -> bool:
        return self.in_place

    @property
    def has_effects(self) -> bool:
        return self.in_place

    @property
    def addressing(self) -> Addressing:
        return Addressing(
            self.inputs[0],
            self.scatter_indices,
            self.update_window_dims,
            self.inserted_window_dims,
            self.scatter_dims_to_operand_dims,
            self.index_vector_dim,
            self.input_batching_dims,
            self.scatter_indices_batching_dims,
        )

    @property
    def window_shape(self) -> Sizes:
        return permute(self.updates[0].shape, self.update_window_dims)

    def infer(self) -> Types:
        require(0 < len(self.inputs) == len(self.updates), "needs as many updates as inputs")
        check_combiner(self.inputs, self.update_computation)
        addressing = self.addressing
        addressing.check(
            *("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"),
            *("input_batching_dims", "scatter_indices_batching_dims"),
        )
        rank = len(addressing.batch_axes) + len(self.update_window_dims)
        require(self.updates[0].tensor.rank == rank, f"updates must have rank {rank}")
        shape = addressing.joined(addressing.batch_shape, self.window_shape)
        for input, update in zip(self.inputs, self.updates, strict=True):
            expected = input.tensor.with_shape(shape)
            require(update.type == expected, f"updates must be a {expected}, got {update.type}")
        return types_of(self.inputs)

    def margins(self) -> Iterator[Margin]:
        for axis, size in zip(self.addressing.window_axes, self.window_shape, strict=True):
            margin = self.inputs[0].shape[axis] - size
            yield margin, f"the update window must not exceed the inputs' size on axis {axis}"

    def evaluate(self, *operands: Any) -> list[Array]:
        count, addressing = len(self.inputs), self.addressing
        indices, *updates, combine = operands[count:]
        results = [each if self.in_place else each.copy() for each in operands[:count]]
        indices, updates = indices.copy(), [each.copy() for each in updates]
        windows = list(np.ndindex(all_static(self.window_shape)))
        for batch in np.ndindex(all_static(addressing.batch_shape)):
            starts = _starts(addressing, indices, batch)
            targets = [all_static(addressing.operand_index(batch, starts, at)) for at in windows]
            if all(_is_within(target, results[0].shape) for target in targets):
                for window, target in zip(windows, targets, strict=True):
                    source = addressing.joined(batch, window)
                    new = combine(*(r[target] for r in results), *(u[source] for u in updates))
                    for result, value in zip(results, new, strict=True):
                        result[target] = value
        return results


def _is_within(index: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return all(0 <= i < extent for i, extent in zip(index, shape, strict=True))


def check_combiner(inputs: Values, body: Block) -> Types:
    """As `check_reducer`, for an op that has no init values."""
    return check_reducer(inputs, tuple(Value(each.tensor.with_shape(())) for each in inputs), body)
