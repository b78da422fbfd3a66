"""`np.fft`, through NumPy's own loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo, tensor
from ...ir.transforms import fourier_transform
from ...ir.types import complex_of
from ..arrays.broadcasting import assign
from ..arrays.values import as_array, as_size, compilable, new_array
from ..context import current_trace
from .registry import implements

_SWAPPED = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _swapped(norm: str | None) -> str:
    if norm not in _SWAPPED:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return _SWAPPED[norm]


def _transform(
    name: str, a: Any, n: Any = None, axis: int = -1, norm: str | None = None, out: Any = None
) -> Any:
    trace, array = current_trace(), as_array(a)
    build, order = trace.build, array.memory_order
    if n is not None:
        length = as_size(n)
    else:
        length = 2 * (array.sizes[axis] - 1) if name == "irfft" else array.sizes[axis]
    message = "Invalid number of FFT data points ({}) specified."
    trace.require(length, "GE", 1, ValueError, message, length)
    if name == "rfft" and array.element.kind == "c":
        raise TypeError("rfft is not supported for complex input")
    element = compilable(np.result_type(array.element.dtype, 1j)).real
    scale = build(mhlo.constant(1, element))
    if (scaling := _swapped(norm if name.startswith("i") else _swapped(norm))) != "backward":
        count = build(mhlo.Convert(tensor.size_value(build, length), element))
        scale = build(mhlo.DIVIDE(scale, build(mhlo.SQRT(count)) if scaling == "ortho" else count))
    source = array.transposed(order).read()
    source = build(mhlo.Convert(source, element if name == "rfft" else complex_of(element)))
    position = order.index(normalize_axis_index(axis, len(order)))
    value = fourier_transform(build, name, source, position, length, scale)
    if name == "irfft" and array.element.kind == "f":
        value = build(mhlo.Convert(value, array.element))
    result = new_array(value, order)
    if out is None:
        return result
    if out.ndim != len(order) or trace.facts.equal(out.sizes[axis], result.sizes[axis]) is False:
        raise ValueError("output array has wrong shape.")
    if not np.can_cast(value.element.dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast the output from {value.element.dtype} to {out.dtype}")
    assign(out, result)
    return out


def _transform_axes(
    name: str,
    a: Any,
    s: Sequence[Any] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: Any = None,
) -> Any:
    """A real transform's own pass is of the last axis, next to the real data."""
    a = as_array(a)
    axes = list(range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes)
    if s is not None and len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    lengths = [None] * len(axes) if s is None else s
    passes = [
        (name.replace("r", ""), a.shape[axis] if _is_minus_one(n) else n, axis)
        for n, axis in zip(lengths, axes, strict=True)
    ]
    if "r" in name:
        passes[-1] = (name, *passes[-1][1:])
    for count, (kind, n, axis) in enumerate(passes if name == "irfft" else passes[::-1], 1):
        a = _transform(kind, a, n, axis, norm, out if count == len(passes) else None)
    return a


def _is_minus_one(n: Any) -> bool:
    return n is not None and bool(current_trace().facts.equal(as_size(n), -1))


def _transform_planes(
    name: str, a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None
) -> Any:
    return _transform_axes(name, a, s, axes, norm, out)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _form in (("", _transform), ("2", _transform_planes), ("n", _transform_axes)):
        implements(getattr(np.fft, _name + _suffix))(functools.partial(_form, _name))


@implements(np.fft.hfft)
def hfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    array: Any = as_array(a)
    return _transform("irfft", np.conjugate(array), n, axis, _swapped(norm), out)


@implements(np.fft.ihfft)
def ihfft(a: Any, n: Any = None, axis: int = -1, norm: Any = None, out: Any = None) -> Any:
    result = _transform("rfft", a, n, axis, _swapped(norm), out)
    return np.conjugate(result, out=result)


def _steps(n: Any, is_real: bool) -> Any:
    """0, 1, 2, ... for each frequency of a transform of `n` points."""
    kind = getattr(n, "python_type", type(n))
    if not issubclass(kind, int | np.integer):
        raise ValueError("n should be an integer")
    trace, count = current_trace(), as_size(n // 2 + 1 if is_real else n)
    trace.require(count, "GE", 0, ValueError, "negative dimensions are not allowed")
    return new_array(trace.build(mhlo.Iota((count,), compilable(np.dtype(int)), 0)))


@implements(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    steps = _steps(n, is_real=False)
    return np.where(steps < (n + 1) // 2, steps, steps - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    return _steps(n, is_real=True) * (1.0 / (n * d))


def _shift(sign: int, x: Any, axes: Any = None) -> Any:
    x = as_array(x)
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int | np.integer) else axes
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], tuple(axes))


implements(np.fft.fftshift)(functools.partial(_shift, 1))
implements(np.fft.ifftshift)(functools.partial(_shift, -1))
