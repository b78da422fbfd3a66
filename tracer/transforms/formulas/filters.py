"""The linear filters of `scipy.ndimage` and `scipy.signal`."""

from __future__ import annotations

import numpy as np

from ....ir.types import Array
from ...python.calls import interpreted
from ..custom import stopped
from .registry import formula

_IMAGE, _SIGNAL = "scipy.ndimage", "scipy.signal"


@interpreted
def _padded(x: Array, axis: int, before: int, after: int, mode: str, cval: float) -> Array:
    count = x.shape[axis]
    places = np.arange(-before, count + after)
    if mode in ("wrap", "grid-wrap"):
        sources = places % count
    elif mode in ("reflect", "grid-mirror"):
        sources = np.minimum(places % (2 * count), (-1 - places) % (2 * count))
    elif mode == "mirror":
        period = max(2 * count - 2, 1)
        sources = np.minimum(places % period, -places % period)
    else:
        sources = np.clip(places, 0, count - 1)
    taken: Array = np.moveaxis(np.take(x, sources, axis), axis, -1)
    if mode in ("constant", "grid-constant"):
        taken = np.where(places == sources, taken, cval)
    return np.moveaxis(taken, -1, axis)


@interpreted
def _windowed(padded: Array, weights: Array, shape: tuple[int, ...]) -> Array:
    """The sum of the windows of a shape, each times the weight of its place."""
    total = np.zeros(shape)
    for place in np.ndindex(weights.shape):
        window = tuple([slice(k, k + size) for k, size in zip(place, shape, strict=True)])
        total += weights[place] * padded[window]
    return total


@formula(_IMAGE, "correlate")
def _correlate(
    input: Array, weights: Array, *, mode: str = "reflect", cval: float = 0.0, shift: int = 0
) -> Array:
    padded, weights = input, np.asarray(weights)
    for axis, size in enumerate(weights.shape):
        before = (size - shift) // 2
        if not (isinstance(mode, str) and padded.ndim == weights.ndim):
            raise TypeError
        padded = _padded(padded, axis, before, size - 1 - before, mode, cval)
    return _windowed(padded, weights, input.shape)


@formula(_IMAGE, "convolve")
def _convolve(input: Array, weights: Array, *, mode: str = "reflect", cval: float = 0.0) -> Array:
    return _correlate(input, np.flip(weights), mode=mode, cval=cval, shift=1)


@formula(_IMAGE, "correlate1d")
def _correlate_along(
    input: Array,
    weights: Array,
    axis: int = -1,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    shift: int = 0,
) -> Array:
    if not isinstance(mode, str):
        raise TypeError
    weights, before = np.asarray(weights), (len(weights) - shift) // 2
    padded = _padded(input, axis, before, len(weights) - 1 - before, mode, cval)
    rows, count, total = np.moveaxis(padded, axis, 0), input.shape[axis], np.zeros(input.shape)
    for k in range(len(weights)):
        total += weights[k] * np.moveaxis(rows[k : k + count], 0, axis)
    return total


@formula(_IMAGE, "convolve1d")
def _convolve_along(
    input: Array, weights: Array, axis: int = -1, *, mode: str = "reflect", cval: float = 0.0
) -> Array:
    return _correlate_along(input, np.flip(weights), axis, mode=mode, cval=cval, shift=1)


@formula(_IMAGE, "gaussian_filter1d")
def _gaussian_along(
    input: Array,
    sigma: float,
    axis: int = -1,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
) -> Array:
    radius = int(stopped(truncate * sigma) + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / np.maximum(sigma, 1e-15)) ** 2)
    return _correlate_along(input, weights / weights.sum(), axis, mode=mode, cval=cval)


@formula(_IMAGE, "gaussian_filter")
def _gaussian(input: Array, sigma: Array, **options: object) -> Array:
    for axis in range(input.ndim):
        own = sigma[axis] if np.ndim(sigma) else sigma
        input = _gaussian_along(input, own, axis, **options)  # type: ignore[arg-type]
    return input


@formula(_IMAGE, "uniform_filter1d")
def _uniform_along(
    input: Array, size: int, axis: int = -1, *, mode: str = "reflect", cval: float = 0.0
) -> Array:
    return _correlate_along(input, np.ones(size) / size, axis, mode=mode, cval=cval)


@formula(_IMAGE, "uniform_filter")
def _uniform(input: Array, size: Array | int = 3, **options: object) -> Array:
    for axis in range(input.ndim):
        own = size[axis] if isinstance(size, tuple | list | np.ndarray) else size
        input = _uniform_along(input, own, axis, **options)  # type: ignore[arg-type]
    return input


@formula(_IMAGE, "laplace")
def _laplace(input: Array, *, mode: str = "reflect", cval: float = 0.0) -> Array:
    total, weights = np.zeros(input.shape), np.array([1.0, -2, 1])
    for axis in range(input.ndim):
        total += _correlate_along(input, weights, axis, mode=mode, cval=cval)
    return total


for _name, _middle in (("sobel", 2.0), ("prewitt", 1.0)):

    @formula(_IMAGE, _name)
    def _edges(
        input: Array,
        axis: int = -1,
        *,
        mode: str = "reflect",
        cval: float = 0.0,
        middle: float = _middle,
    ) -> Array:
        found = _correlate_along(input, np.array([-1.0, 0, 1]), axis, mode=mode, cval=cval)
        for other in range(input.ndim):
            if other != axis % input.ndim:
                found = _correlate_along(
                    found, np.array([1, middle, 1]), other, mode=mode, cval=cval
                )
        return found


@formula(_SIGNAL, "convolve fftconvolve")
def _full(
    in1: Array,
    in2: Array,
    mode: str = "full",
    edges: str = "constant",
    fill: float = 0.0,
    shift: int = 1,
) -> Array:
    padded, shape, in2 = in1, [], np.asarray(in2)
    for axis, size in enumerate(in2.shape):
        after = size - 1 if mode == "full" else (size - shift) // 2
        before = size - 1 if mode == "full" else size - 1 - after
        padded = _padded(padded, axis, before, after, edges, fill)
        shape.append(padded.shape[axis] - size + 1)
    return _windowed(padded, np.flip(in2), tuple(shape))


@formula(_SIGNAL, "correlate")
def _cross(in1: Array, in2: Array, mode: str = "full") -> Array:
    return _full(in1, np.flip(in2), mode)


for _name in ("convolve2d", "correlate2d"):

    @formula(_SIGNAL, _name)
    def _of_images(
        in1: Array,
        in2: Array,
        mode: str = "full",
        boundary: str = "fill",
        fillvalue: float = 0.0,
        is_flipped: bool = _name == "correlate2d",
    ) -> Array:
        edges = {"fill": "constant", "wrap": "wrap", "symm": "reflect"}[boundary]
        return _full(
            in1, np.flip(in2) if is_flipped else in2, mode, edges, fillvalue, int(not is_flipped)
        )


@formula(_SIGNAL, "lfilter")
def _recursive(b: Array, a: Array, x: Array, axis: int = -1) -> Array:
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    y = np.convolve(x, b / a[0])[: len(x)]
    for n in range(1, len(x)):
        for k in range(1, min(len(a), n + 1)):
            y[n] -= a[k] / a[0] * y[n - k]
    return y


@formula(_SIGNAL, "sosfilt")
def _in_sections(sos: Array, x: Array, axis: int = -1) -> Array:
    for section in np.asarray(sos):
        x = _recursive(section[:3], section[3:], x)
    return x
