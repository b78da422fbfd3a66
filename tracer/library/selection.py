"""Taking and putting elements by index or by condition."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.dialects.bases import other_axes
from ...ir.sizes import Size, minimum, product
from ..arrays.values import python_int, python_type_of
from ..context import current_trace
from ..numpy.broadcasting import assign, writable
from ..numpy.promotion import result_dtype
from ..numpy.reductions import check_all, delivered
from ..numpy.registry import implements
from .basics import (
    NDArray,
    converted,
    count,
    entries,
    iota,
    operand,
    operand_along,
    require_at_least,
    unboxed,
)
from .creation import filled
from .scatter_gather import checked, gather, take_along, true_positions, unravel


def integers(given: Any, casting: Any = "same_kind") -> NDArray:
    """An argument that holds indices or counts. Only a list may be of another kind."""
    array = operand(given)
    if array.dtype.kind in "iu":
        return array
    return array.astype(np.intp, casting="unsafe" if isinstance(given, list | tuple) else casting)


def _within(indices: NDArray, size: Size, axis: int, mode: str) -> NDArray:
    if mode == "raise":
        return checked(indices, size, axis)
    if mode not in ("wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    message = "cannot do a non-empty take from an empty axes."
    current_trace().require(size, "GE", minimum(product(indices.sizes), 1), IndexError, message)
    wide = indices.astype(np.intp)
    return wide % python_int(size) if mode == "wrap" else wide.clip(0, python_int(size - 1))


@implements(np.take)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> NDArray:
    array, axis = operand_along(a, axis)
    picked = take_along(array, _within(integers(indices), array.sizes[axis], axis, mode), axis)
    return delivered(unboxed(picked), out)


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> NDArray:
    if operand(condition).ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, true_positions(operand(condition)), axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> NDArray:
    return take(arr, true_positions(operand(condition)))


def _key_along(array: NDArray, indices: Any, axis: int) -> tuple[NDArray, ...]:
    indices = operand(indices)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != array.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(
        indices if k == axis else iota(size, k, array.ndim) for k, size in enumerate(array.sizes)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> NDArray:
    array, axis = operand_along(arr, axis)
    return array[_key_along(array, indices, axis)]


def _put_flat(array: NDArray, indices: NDArray, values: Any) -> None:
    array[tuple(unravel(indices, array.sizes))] = values


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    array, along = operand_along(_destination(arr), axis)
    key = _key_along(array, indices, along)
    if axis is None:
        updates = filled(key[0].sizes, values, array.dtype)
        _put_flat(arr, checked(key[0], array.sizes[0], 0), updates)
    else:
        array[key] = values


def _destination(given: Any) -> NDArray:
    return writable(given, "assignment destination is read-only")


def cycled(values: Any, positions: NDArray, dtype: Any) -> NDArray | None:
    """The flattened values, repeated without end, at some positions. None if there are none."""
    flat = filled(operand(values).sizes, values, dtype).ravel()
    (length,) = flat.sizes
    if length == 1:
        return flat[0]
    if (is_empty := current_trace().facts.equal(length, 0)) is None:
        require_at_least(length, minimum(product(positions.sizes), 1), "no values were given")
    return None if is_empty else gather(flat, [positions % python_int(length)])


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    array = _destination(a)
    indices = _within(integers(ind).ravel(), product(array.sizes), 0, mode)
    if (values := cycled(v, iota(indices.sizes[0]), array.dtype)) is not None:
        _put_flat(array if array.ndim else array[None], indices, values)


def _flags_for(array: NDArray, mask: Any) -> NDArray:
    flags, message = operand(mask).astype(bool), "mask and data must be the same size"
    current_trace().require(product(flags.sizes), "EQ", product(array.sizes), ValueError, message)
    return flags.reshape(array.shape)


def _put_where(array: NDArray, flags: NDArray, positions: NDArray, values: Any) -> None:
    if (chosen := cycled(values, positions.reshape(array.shape), array.dtype)) is not None:
        assign(array, np.where(flags, chosen, array))


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    array = _destination(a)
    _put_where(array, _flags_for(array, mask), iota(product(array.sizes)), values)


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    array = _destination(arr)
    flags = _flags_for(array, mask)
    _put_where(array, flags, np.cumsum(flags) - 1, vals)


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> NDArray:
    options = list(choices)
    index, dtype = operand(a).astype(np.intp, casting="safe"), result_dtype(*options)
    if mode == "raise":
        check_all(
            (index >= 0) & (index < len(options)), ValueError, "invalid entry in choice array"
        )
    else:
        index = _within(index, len(options), 0, mode)
    result = converted(options[0], dtype)
    for k, option in enumerate(options):
        result = np.where(index == k, converted(option, dtype), result)
    return delivered(unboxed(result), out)


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> NDArray:
    conditions, choices = list(map(operand, condlist)), list(choicelist)
    if len(conditions) != len(choices) or not conditions:
        raise ValueError("list of cases must be same length as list of conditions, and not empty")
    if any(condition.dtype != bool for condition in conditions):
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    dtype = result_dtype(*choices, default)
    result = converted(default, dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        result = np.where(condition, converted(choice, dtype), result)
    return result


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> NDArray:
    return true_positions(operand(a))


@implements(np.nonzero)
def nonzero(a: Any) -> tuple[NDArray, ...]:
    array = operand(a)
    if not array.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d.")
    return tuple(unravel(true_positions(array), array.sizes))


@implements(np.argwhere)
def argwhere(a: Any) -> NDArray:
    array = operand(a)
    return np.stack(nonzero(array)).T if array.ndim else argwhere(array[None])[:, :0]


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> NDArray:
    array, ends = operand(filt), trim.lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    if python_type_of(filt) is not np.ndarray:
        return NotImplemented
    key = [slice(None)] * array.ndim
    for along in normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim):
        size, is_used = array.shape[along], (array != 0).any(other_axes(array.ndim, [along]))
        index = iota(array.sizes[along])
        first, last = index.min(where=is_used, initial=size), index.max(where=is_used, initial=-1)
        key[along] = slice(first if "f" in ends else None, last + 1 if "b" in ends else None)
    return array[tuple(key)]


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> Any:
    sizes = tuple(map(count, entries(shape)))
    if order != "C" or not sizes or operand(indices).dtype.kind not in "iu":
        return NotImplemented
    flat = operand(indices).astype(np.intp)
    in_bounds = (flat >= 0) & (flat < python_int(product(sizes)))
    check_all(in_bounds, ValueError, "index is out of bounds for an array of this shape")
    return tuple(map(unboxed, unravel(flat, sizes)))
