"""`np.fft`, through NumPy's own loops."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo, tensor
from ...ir.transforms import fourier_transform
from ...ir.types import complex_of
from ..arrays.arguments import iota, require_at_least
from ..arrays.broadcasting import broadcast_out, output, select
from ..arrays.types import Axes, Integer, Operand, Out, Scalar
from ..arrays.values import TracedArray, as_size, compilable, new_array, python_type_of
from ..context import current_trace
from .manipulation.joining import roll
from .registry import AsArray, call, implements
from .ufuncs import apply

_SWAPPED = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _swapped(norm: str | None) -> str:
    if norm not in _SWAPPED:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return _SWAPPED[norm]


def _transform(
    name: str,
    a: AsArray,
    n: Integer | None = None,
    axis: int = -1,
    norm: str | None = None,
    out: Out = None,
) -> TracedArray:
    trace = current_trace()
    build, order = trace.build, a.memory_order
    if n is not None:
        length = as_size(n)
    elif not -a.ndim <= axis < a.ndim:
        raise IndexError("tuple index out of range")
    else:
        length = 2 * (a.sizes[axis] - 1) if name == "irfft" else a.sizes[axis]
    require_at_least(length, 1, "Invalid number of FFT data points ({}) specified.", length)
    if name == "rfft" and a.element.kind == "c":
        raise TypeError("rfft is not supported for complex input")
    element = compilable(np.result_type(a.element.dtype, 1j)).real
    scale = build(mhlo.constant(1, element))
    if (scaling := _swapped(norm if name.startswith("i") else _swapped(norm))) != "backward":
        count = build(mhlo.Convert(tensor.size_value(build, length), element))
        scale = build(mhlo.DIVIDE(scale, build(mhlo.SQRT(count)) if scaling == "ortho" else count))
    source = a.transposed(order).read()
    source = build(mhlo.Convert(source, element if name == "rfft" else complex_of(element)))
    position = order.index(normalize_axis_index(axis, len(order)))
    value = fourier_transform(build, name, source, position, length, scale)
    if name == "irfft" and a.element.kind == "f":
        value = build(mhlo.Convert(value, a.element))
    result = new_array(value, order)
    if (out := output(out)) is None:
        return result
    if out.ndim != len(order) or trace.facts.equal(out.sizes[axis], result.sizes[axis]) is False:
        raise ValueError("output array has wrong shape.")
    if not np.can_cast(value.element.dtype, out.dtype, "same_kind"):
        raise TypeError(f"Cannot cast the output from {value.element.dtype} to {out.dtype}")
    return broadcast_out(result, out)


def _transform_axes(
    name: str,
    a: AsArray,
    s: Sequence[Integer | None] | None = None,
    axes: Sequence[int] | None = None,
    norm: str | None = None,
    out: Out = None,
) -> TracedArray:
    """Transform along several axes. The real pass is of the last, next to the real data."""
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


def _is_minus_one(n: Integer | None) -> bool:
    return n is not None and bool(current_trace().facts.equal(as_size(n), -1))


def _transform_planes(
    name: str, a: Operand, s: object = None, axes: Axes = (-2, -1), *args: object, **options: object
) -> object:
    return call(getattr(np.fft, f"{name}n"), a, s, axes, *args, **options)


for _name in ("fft", "ifft", "rfft", "irfft"):
    for _suffix, _form in (("", _transform), ("2", _transform_planes), ("n", _transform_axes)):
        implements(getattr(np.fft, _name + _suffix))(functools.partial(_form, _name))


@implements(np.fft.hfft)
def hfft(
    a: AsArray, n: Integer | None = None, axis: int = -1, norm: str | None = None, out: Out = None
) -> TracedArray:
    return _transform("irfft", apply(np.conjugate, a), n, axis, _swapped(norm), out)


@implements(np.fft.ihfft)
def ihfft(
    a: AsArray, n: Integer | None = None, axis: int = -1, norm: str | None = None, out: Out = None
) -> TracedArray:
    result = _transform("rfft", a, n, axis, _swapped(norm), out)
    return apply(np.conjugate, result, out=result)


def _steps(n: Integer, is_real: bool) -> TracedArray:
    """0, 1, 2, ... for each frequency of a transform of `n` points."""
    if not issubclass(python_type_of(n), int | np.integer):
        raise ValueError("n should be an integer")
    count = as_size(n // 2 + 1 if is_real else n)
    require_at_least(count, 0, "negative dimensions are not allowed")
    return iota(count)


@implements(np.fft.fftfreq)
def fftfreq(n: Integer, d: Scalar = 1.0, device: str | None = None) -> TracedArray:
    steps = _steps(n, is_real=False)
    return select(steps < (n + 1) // 2, steps, steps - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq)
def rfftfreq(n: Integer, d: Scalar = 1.0, device: str | None = None) -> TracedArray:
    return _steps(n, is_real=True) * (1.0 / (n * d))


def _shift(sign: int, x: AsArray, axes: Axes = None) -> TracedArray:
    axes = range(x.ndim) if axes is None else [axes] if isinstance(axes, int | np.integer) else axes
    return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], tuple(axes))


implements(np.fft.fftshift)(functools.partial(_shift, 1))
implements(np.fft.ifftshift)(functools.partial(_shift, -1))
