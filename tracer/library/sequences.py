"""Functions of neighbouring elements: differences, integrals, convolution and interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir.sizes import Size, floordiv, maximum, minimum
from ..arrays.views import Strided
from ..context import current_trace
from ..numpy.registry import implements
from .basics import NDArray, operand, part, python_ints, replaced, require_at_least, require_shape
from .counting import searchsorted
from .creation import filled, uninitialized
from .joining import concatenate
from .repeating import pad
from .scatter_gather import gather
from .striding import restrided

_ABSENT: Any = object()


def _neighbours(array: NDArray, axis: int) -> tuple[NDArray, NDArray]:
    """All but the last element along an axis, and all but the first."""
    before = (slice(None),) * normalize_axis_index(axis, array.ndim)
    return array[(*before, slice(-1))], array[(*before, slice(1, None))]


@implements(np.diff)
def diff(
    a: Any, n: int = 1, axis: int = -1, prepend: Any = _ABSENT, append: Any = _ABSENT
) -> NDArray:
    if n == 0:
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    array = operand(a)
    if not array.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, array.ndim)
    pieces = [operand(piece) for piece in (prepend, array, append) if piece is not _ABSENT]
    if len(pieces) > 1:
        border = replaced(array.sizes, axis, 1)
        array = concatenate([x if x.ndim else filled(border, x, x.dtype) for x in pieces], axis)
    for _ in range(n):
        earlier, later = _neighbours(array, axis)
        array = later != earlier if array.dtype == bool else later - earlier
    return array


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> NDArray:
    heights = operand(y)
    axis = normalize_axis_index(axis, heights.ndim)
    if x is not None and operand(x).ndim == 1:
        dx = diff(x)[(...,) + (None,) * (heights.ndim - axis - 1)]
    elif x is not None:
        dx = diff(x, axis=axis - heights.ndim)
    earlier, later = _neighbours(heights, axis)
    return (dx * (later + earlier) / 2.0).sum(axis - heights.ndim)


def _even_slopes(f: NDArray, dx: Any, edge_order: int) -> tuple[NDArray, ...]:
    """Along the first axis: the slope at the first point, the inner ones, and the last."""
    inner = (f[2:] - f[:-2]) / (2.0 * dx)
    if edge_order == 1:
        return (f[1] - f[0]) / dx, inner, (f[-1] - f[-2]) / dx
    first = -1.5 / dx * f[0] + 2.0 / dx * f[1] + -0.5 / dx * f[2]
    return first, inner, 0.5 / dx * f[-3] + -2.0 / dx * f[-2] + 1.5 / dx * f[-1]


def _uneven_slopes(f: NDArray, x: NDArray, edge_order: int) -> tuple[NDArray, ...]:
    """The slopes of the parabolas through each three points."""
    message = "when 1d, distances must match the length of the corresponding dimension"
    x = require_shape(x.astype(float) if x.dtype.kind in "iu" else x, f.sizes[:1], message)
    dx = diff(x)[(...,) + (None,) * (f.ndim - 1)]
    chords = diff(f, axis=0) / dx
    bends = (chords[1:] - chords[:-1]) / (dx[1:] + dx[:-1])
    inner = chords[:-1] + bends * dx[:-1]
    if edge_order == 1:
        return chords[0], inner, chords[-1]
    return chords[0] - bends[0] * dx[0], inner, chords[-1] + bends[-1] * dx[-1]


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    array = operand(f)
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not operand(spacings[0]).ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    array = array.astype(float) if array.dtype.kind in "iu" else array
    results = []
    for along, spacing in zip(axes, spacings, strict=True):
        message = "Shape of array too small to calculate a numerical gradient"
        require_at_least(array.sizes[along], edge_order + 1, message)
        results.append(uninitialized(array.sizes, array.dtype, array.memory_order))
        values, slopes = np.moveaxis(array, along, 0), np.moveaxis(results[-1], along, 0)
        slopes[0], slopes[1:-1], slopes[-1] = (
            _uneven_slopes(values, operand(spacing), edge_order)
            if operand(spacing).ndim
            else _even_slopes(values, spacing, edge_order)
        )
    return results[0] if len(results) == 1 else tuple(results)


def _signals(*given: Any) -> list[NDArray]:
    arrays: list[NDArray] = [np.atleast_1d(operand(each)) for each in given]
    for array in arrays:
        if array.ndim != 1:
            raise ValueError("object too deep for desired array")
        require_at_least(array.sizes[0], 1, "the arrays to convolve or correlate cannot be empty")
    dtype = np.result_type(*(array.dtype for array in arrays))
    return [array.astype(dtype, copy=False) for array in arrays]


def _convolved(signal: NDArray, taps: NDArray, mode: str, rounds_up: Size) -> NDArray:
    """A part of the full convolution. The middle part may start half an element either way."""
    if current_trace().facts.at_least(signal.sizes[0], taps.sizes[0]) is False:
        signal, taps = taps, signal
    (n,), (m,) = signal.sizes, taps.sizes
    is_ordered = current_trace().facts.at_least(n, m)
    shorter, longer = (m, n) if is_ordered else (minimum(n, m), maximum(n, m))
    parts = {
        "full": (0, n + m - 1),
        "same": (floordiv(shorter - 1 + rounds_up, 2), longer),
        "valid": (shorter - 1, longer - shorter + 1),
    }
    if mode not in parts:
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    start, length = parts[mode]
    before, after = m - 1 - start, start + length - n
    if not is_ordered:
        return _slid(signal, taps, before, after)
    # Only the two ends need padding.
    pieces = [_slid(signal, taps, 0, 0)]
    if before != 0:
        pieces.insert(0, _slid(part(signal, 0, 0, m - 1), taps, before, 0))
    if after != 0:
        pieces.append(_slid(part(signal, 0, n - m + 1, m - 1), taps, 0, after))
    return concatenate(pieces)


def _slid(signal: NDArray, taps: NDArray, before: Size, after: Size) -> NDArray:
    """The convolution wherever the taps lie within the signal, once that is padded with zeros."""
    (n,), (m,), is_padded = signal.sizes, taps.sizes, (before, after) != (0, 0)
    length = maximum(before + n + after - m + 1, 0)

    def windows(array: NDArray) -> NDArray:
        padded = pad(array, python_ints((before, after))) if is_padded else array
        return restrided(padded, lambda row: Strided(row.offset, (length, m), row.strides * 2))

    products = windows(signal) * taps[::-1]
    if is_padded and taps.dtype.kind in "fc":
        # NumPy multiplies no padding, so an infinite tap must not make it NaN.
        products = np.where(windows(filled((n,), True, bool)), products, 0)
    return products.sum(axis=1, dtype=taps.dtype)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> NDArray:
    signal, taps = _signals(a, v)
    return _convolved(signal, taps, mode, 0)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> NDArray:
    signal, taps = _signals(a, v)
    is_shorter = minimum(maximum(taps.sizes[0] - signal.sizes[0], 0), 1)
    mirrored = taps[::-1].conj() if taps.dtype.kind == "c" else taps[::-1]
    return _convolved(signal, mirrored, mode, is_shorter)


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> NDArray:
    if period is not None or operand(fp).dtype.kind == "c":
        return NotImplemented
    points, knots, heights = (operand(each).astype(float, casting="safe") for each in (x, xp, fp))
    if knots.ndim != 1:
        raise ValueError("the sample points must be one-dimensional")
    require_at_least(knots.sizes[0], 1, "array of sample points is empty")
    heights = require_shape(heights, knots.sizes, "fp and xp are not of the same length.")
    after = searchsorted(knots, points, "right")
    # The gathers clamp, so beyond the knots both ends are the outermost one.
    x0, x1, y0, y1 = (gather(each, [k]) for each in (knots, heights) for k in (after - 1, after))
    slope = (y1 - y0) / (x1 - x0)
    result = slope * (points - x0) + y0
    # An infinite height gives NaN from one end only.
    result = np.where(np.isnan(result), slope * (points - x1) + y1, result)
    result = np.where((points == x0) | (np.isnan(result) & (y0 == y1)), y0, result)
    if left is not None:
        result = np.where(points < knots[0], left, result)
    if right is not None:
        result = np.where(points > knots[-1], right, result)
    return np.where(np.isnan(points) & (knots.shape[0] > 1), points, result)[()]
