"""Indexing by arrays of integers and by masks."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise
from ...ir.dialects.searches import Compress
from ...ir.records import entity
from ...ir.sizes import Sizes, maximum, minimum, product
from ..arrays.values import new_array, python_int, python_type_of
from ..context import current_trace
from ..numpy.broadcasting import assign
from ..numpy.registry import implements
from .basics import NDArray, operand, unboxed
from .creation import filled
from .scatter_gather import (
    checked,
    compressed,
    gather,
    index_shape,
    merged,
    same_contents,
    scatter,
    true_positions,
    unravel,
)


@entity
class Selection:
    """`indices` address the leading axes of `view`. Their own axes go at `position`."""

    view: NDArray
    indices: list[NDArray]
    position: int
    # For the indices that the key holds as integers, the axis of the array that each is for.
    unchecked: dict[int, int]

    @property
    def _order(self) -> list[int]:
        """The axes of the selection, among those of the indices and then the rest of the view."""
        rank = len(index_shape(self.indices))
        rest = range(rank, rank + self.view.ndim - len(self.indices))
        return [*rest[: self.position], *range(rank), *rest[self.position :]]

    def checked_indices(self) -> list[NDArray]:
        """NumPy does not check an index that is broadcast against an empty one."""
        indices, shape = list(self.indices), index_shape(self.indices)
        are_stretched = any(index.sizes != shape for index in indices)
        if are_stretched and not current_trace().facts.assume_at_least(product(shape), 1):
            indices = list(np.broadcast_arrays(*indices))
        for k, axis in self.unchecked.items():
            indices[k] = checked(indices[k], self.view.sizes[k], axis)
        return indices

    def read(self) -> NDArray:
        written = [self.indices[k] for k in self.unchecked]
        return gather(self.view, self.checked_indices(), written).transposed(self._order)

    def spread(self, value: Any, dtype: Any) -> NDArray:
        """A value broadcast over the selection, with its axes as `scatter` takes them."""
        shape, order = index_shape(self.indices) + self.view.sizes[len(self.indices) :], self._order
        updates = filled(tuple(shape[axis] for axis in order), value, dtype)
        return updates.transposed(np.argsort(order).tolist())


def _index_array(entry: Any) -> NDArray | None:
    """An entry of a key as an array, unless it is one that basic indexing takes."""
    kind = python_type_of(entry)
    if entry is None or entry is Ellipsis or kind in (slice, int):
        return None
    array = operand(entry)
    if 0 in array.sizes and kind is not np.ndarray:
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    return array if array.ndim or array.dtype == bool else None


def _axes_taken(entry: Any, array: NDArray | None) -> int:
    if array is not None and array.dtype == bool:
        return int(array.ndim)
    return 0 if entry is None or entry is Ellipsis else 1


def _fitted(mask: NDArray, sizes: Sizes, first_axis: int) -> NDArray:
    """The mask, with the sizes of the axes that it indexes. NumPy lets an empty axis fit any."""
    trace, sizes = current_trace(), sizes[: mask.ndim]
    if all(map(trace.facts.assume_equal, mask.sizes, sizes)):
        return mask
    for axis, (found, size) in enumerate(zip(mask.sizes, sizes, strict=True), first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; "
            "size of axis is {} but size of corresponding boolean axis is {}"
        )
        misfit = minimum(found, maximum(found - size, size - found))
        trace.require(misfit, "EQ", 0, IndexError, message, size, found)
    fitted = filled(sizes, False, bool)
    fitted[tuple(slice(python_int(found)) for found in mask.sizes)] = mask
    return fitted


def select(array: NDArray, key: Any) -> Selection:
    """Apply the basic entries of a key, and turn its masks into indices."""
    given = key if isinstance(key, tuple) else (key,)
    arrays = list(map(_index_array, given))
    taken = list(map(_axes_taken, given, arrays))
    if (unnamed := array.ndim - sum(taken)) < 0:
        raise IndexError(
            f"too many indices for array: array is {array.ndim}-dimensional, "
            f"but {sum(taken)} were indexed"
        )
    basic: list[Any] = []
    advanced: list[tuple[NDArray, int]] = []
    indexed_axes: list[int] = []
    # Where each entry that counts as advanced is: in the key, and among the view's axes.
    places: dict[int, int] = {}
    axis = view_axis = 0
    for k, (entry, index, number) in enumerate(zip(given, arrays, taken, strict=True)):
        kept = unnamed if entry is Ellipsis else 1
        if index is not None:
            basic += [slice(None)] * number or [None]
            places[k], kept = view_axis, max(number, 1)
            indexed_axes += range(view_axis, view_axis + kept)
            advanced.append((index, axis))
        else:
            basic.append(entry)
            if number and not isinstance(entry, slice):
                places[k], kept = view_axis, 0
        axis, view_axis = axis + (unnamed if entry is Ellipsis else number), view_axis + kept
    has_ellipsis = any(entry is Ellipsis for entry in given)
    view = array[tuple(basic) if has_ellipsis else (*basic, ...)]
    view = np.moveaxis(view, indexed_axes, range(len(indexed_axes)))
    indices: list[NDArray] = []
    unchecked: dict[int, int] = {}
    for index, axis in advanced:
        if index.dtype != bool:
            unchecked[len(indices)] = axis
            indices.append(index)
            continue
        mask = _fitted(index, array.sizes[axis:], axis)
        positions = true_positions(mask)
        flat = merged(view, len(indices), mask.ndim) if mask.ndim > 1 else view
        indices += unravel(positions, mask.sizes) if flat is None else [positions]
        view = view if flat is None else flat
    are_together = places and max(places) - min(places) < len(places)
    return Selection(view, indices, min(places.values()) if are_together else 0, unchecked)


def _whole_mask(array: NDArray, key: tuple[Any, ...]) -> NDArray | None:
    """The key, if it is one mask with a flag for each element."""
    mask = _index_array(key[0]) if len(key) == 1 else None
    if mask is None or mask.dtype != bool or not 0 < mask.ndim == array.ndim:
        return None
    return _fitted(mask, array.sizes, 0)


@implements(operator.getitem)
def getitem(array: NDArray, key: Any) -> NDArray:
    if (mask := _whole_mask(array, key)) is not None:
        return compressed(array, mask)
    return unboxed(select(array, key).read())


@implements(operator.setitem)
def setitem(array: NDArray, key: Any, value: Any) -> None:
    if (mask := _whole_mask(array, key)) is not None:
        if operand(value).ndim > 1:
            # NumPy minds only where the mask has the array's very shape.
            uncovered = sum(map(operator.sub, array.sizes, operand(key[0]).sizes))
            message = "NumPy boolean array indexing assignment requires a 0 or 1-d input"
            current_trace().require(uncovered, "NE", 0, TypeError, message)
        elif (everywhere := _for_every_element(value, mask, array.dtype)) is not None:
            assign(array, np.where(mask, everywhere, array))
            return
    selection = select(array, key if mask is None else mask)
    # NumPy finds fault with the value before it looks at the indices.
    updates = selection.spread(value, array.dtype)
    scatter(selection.view, selection.checked_indices(), updates)


def _for_every_element(value: Any, mask: NDArray, dtype: Any) -> NDArray | None:
    """What `a[mask] = value` would write if all were selected, where that can be said.

    It can for a scalar, and for `f(b[mask], c[mask])`. The write is then a vectorized select.
    """
    sizes = operand(value).sizes
    if sizes in ((), (1,)):
        return filled(sizes, value, dtype)
    build, flags = current_trace().build, mask.ravel().read()
    found: dict[Value, Value | None] = {}

    def unmasked(selected: Value) -> Value | None:
        if selected not in found:
            found[selected] = rebuild(selected) if selected.shape else selected
        return found[selected]

    def rebuild(selected: Value) -> Value | None:
        match op := selected.producer:
            case Compress() if same_contents(op.mask, flags):
                return op.operand
            case mhlo.BroadcastInDim(operand=scalar) if not scalar.shape:
                return build(mhlo.BroadcastInDim(scalar, flags.shape, ()))
            case tensor.InsertSlice() if op.covers(op.dest.shape):
                return unmasked(op.source)
            case Pointwise() if all(len(x.shape) < 2 and unmasked(x) for x in op.operands):
                return build(op.rebuilt(lambda x: found[x] or x, {}, lambda block: block))
        return None

    positions = true_positions(mask)
    whole = unmasked(operand(value).read()) if sizes == positions.sizes else None
    return whole and operand(new_array(whole)).astype(dtype).reshape(mask.shape)
