"""`np.fft`, through NumPy's own loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo, tensor
from ...ir.host.fourier import fourier_transform
from ...ir.types import complex_of
from ..arrays.arguments import iota, require_at_least
from ..arrays.broadcasting import select, write_out
from ..arrays.declining import Unsupported, assume_size
from ..arrays.layouts import resized_order
from ..arrays.promotion import check_cast
from ..arrays.types import (
    Axes,
    Integer,
    Norm,
    Operand,
    Out,
    Scalar,
    WideInteger,
)
from ..arrays.values import TracedArray, as_size, compilable, new_array, python_type_of
from ..context import current_trace
from .manipulation.joining import roll
from .registry import AsArray, call, checked, implements
from .ufuncs import apply

_SWAPPED: dict[Norm, Norm] = {
    None: "forward",
    "backward": "forward",
    "ortho": "ortho",
    "forward": "backward",
}


@checked
def transform(
    name: str,
    a: AsArray,
    n: Integer | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out = None,
) -> TracedArray:
    trace = current_trace()
    build, order = trace.build, a.memory_order if n is None else resized_order(a)
    if not -a.ndim <= axis < a.ndim:
        raise Unsupported
    if n is not None:
        length = as_size(n)
        assume_size(a.sizes[axis], "GE", 1, "a transform of no points")
    else:
        length = 2 * (a.sizes[axis] - 1) if name == "irfft" else a.sizes[axis]
    require_at_least(length, 1, "Invalid number of FFT data points ({}) specified.", length)
    if name == "rfft" and a.element.kind == "c":
        raise Unsupported
    element = compilable(np.result_type(a.element.dtype, 1j)).real
    # NumPy computes the scale in the input's own type, even if that is float16.
    real = a.element if a.element.kind == "f" else element
    scale = build(mhlo.constant(1, real))
    if (scaling := _SWAPPED[norm if name.startswith("i") else _SWAPPED[norm]]) != "backward":
        count = build(mhlo.Convert(tensor.size_value(build, length), real))
        scale = build(mhlo.DIVIDE(scale, build(mhlo.SQRT(count)) if scaling == "ortho" else count))
    source = a.transposed(order).read()
    source = build(mhlo.Convert(source, element if name == "rfft" else complex_of(element)))
    position = order.index(normalize_axis_index(axis, len(order)))
    value = fourier_transform(
        build, name, source, position, length, build(mhlo.Convert(scale, element))
    )
    if name == "irfft" and a.element.kind == "f":
        value = build(mhlo.Convert(value, a.element))
    result = new_array(value, order)
    if out is None:
        return result
    check_cast(result.dtype, out.dtype, "same_kind")
    return write_out(result, out, casts=True)


def _transform_axes(
    name: str,
    a: AsArray,
    s: Sequence[Integer] | None = None,
    axes: tuple[int, ...] | list[int] | None = None,
    norm: Norm = None,
    out: Out = None,
) -> TracedArray:
    """Transform along several axes. The real pass is of the last, next to the real data."""
    if s is not None and (axes is None or len(s) != len(axes)):
        raise Unsupported  # Deprecated, or an error.
    if not (axes := list(range(-a.ndim, 0) if axes is None else axes)):
        raise Unsupported
    lengths = [None] * len(axes) if s is None else s
    passes = [
        (name.replace("r", ""), a.shape[axis] if _is_minus_one(n) else n, axis)
        for n, axis in zip(lengths, axes, strict=True)
    ]
    if "r" in name:
        passes[-1] = (name, *passes[-1][1:])
    for count, (kind, n, axis) in enumerate(passes if name == "irfft" else passes[::-1], 1):
        a = transform(kind, a, n, axis, norm, out if count == len(passes) else None)
    return a


def _is_minus_one(n: Integer | None) -> bool:
    return n is not None and bool(current_trace().facts.equal(as_size(n), -1))


def _transform_planes(
    name: str, a: Operand, s: object = None, axes: Axes = (-2, -1), *args: object, **options: object
) -> object:
    return call(getattr(np.fft, f"{name}n"), a, s, axes, *args, **options)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _form in (("", transform), ("2", _transform_planes), ("n", _transform_axes)):
        implements(getattr(np.fft, _name + _suffix))(functools.partial(_form, _name))


@implements(np.fft.hfft)
def hfft(
    a: AsArray, n: Integer | None = None, axis: int = -1, norm: Norm = None, out: Out = None
) -> TracedArray:
    return transform("irfft", apply(np.conjugate, a), n, axis, _SWAPPED[norm], out)


@implements(np.fft.ihfft)
def ihfft(
    a: AsArray, n: Integer | None = None, axis: int = -1, norm: Norm = None, out: Out = None
) -> TracedArray:
    result = transform("rfft", a, n, axis, _SWAPPED[norm], out)
    return apply(np.conjugate, result, out=result)


def _steps(n: Integer, is_real: bool) -> TracedArray:
    """0, 1, 2, ... for each frequency of a transform of `n` points."""
    if python_type_of(n) is np.ndarray:
        raise Unsupported
    count = as_size(n // 2 + 1 if is_real else n)
    require_at_least(count, 0, "negative dimensions are not allowed")
    return iota(count)


@implements(np.fft.fftfreq, ignoring="device")
def fftfreq(n: WideInteger, d: Scalar = 1.0) -> TracedArray:
    steps = _steps(n, is_real=False)
    return select(steps < (n + 1) // 2, steps, steps - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq, ignoring="device")
def rfftfreq(n: WideInteger, d: Scalar = 1.0) -> TracedArray:
    return _steps(n, is_real=True) * (1.0 / (n * d))


def _shift(sign: int, x: AsArray, axes: Axes = None) -> TracedArray:
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    if not len(axes):
        raise Unsupported
    return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], tuple(axes))


implements(np.fft.fftshift)(functools.partial(_shift, 1))
implements(np.fft.ifftshift)(functools.partial(_shift, -1))
