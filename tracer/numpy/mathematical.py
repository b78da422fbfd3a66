"""Mathematical functions other than ufuncs: sums, differences, rounding, convolution, windows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.sizes import Size, floordiv, maximum, minimum
from ..arrays.arguments import (
    axes_of,
    iota,
    operand_along,
    python_ints,
    replaced,
    require_at_least,
    require_shape,
)
from ..arrays.broadcasting import assign, destination, filled, select, uninitialized, write_out
from ..arrays.declining import Unsupported, decline_from
from ..arrays.layouts import moveaxis, restrided
from ..arrays.promotion import as_operand, cast_operand, check_cast, result_dtype
from ..arrays.scatter_gather import gather
from ..arrays.stand_ins import array_differentiated_as
from ..arrays.types import (
    Arrays,
    Axes,
    Casting,
    DTypeLike,
    Integer,
    Ndarray,
    Operand,
    Out,
    Real,
    RealOperand,
    Scalar,
    UfuncOut,
)
from ..arrays.values import TracedArray, as_array, as_size, python_int, python_type_of
from ..arrays.views import Strided
from ..context import current_trace
from .creation import asarray
from .formulas import CLIP
from .manipulation.joining import concatenate, pad
from .registry import UNSET, AsArray, Function, Lowering, Unset, implements
from .sorting import searchsorted
from .ufuncs import accumulate, apply, assume_all, is_nan, nan_replaced, reduce, untyped_reduction

# Whether rounding integers copies them, as it does from NumPy 2.4 on.
_ROUND_COPIES = (_sample := np.zeros(1, int)).round() is not _sample


def _total(ufunc: np.ufunc, skips_nan: bool = False) -> Lowering:
    def total(
        a: Operand,
        axis: Axes = None,
        dtype: DTypeLike = None,
        out: Out = None,
        *args: object,
        **options: object,
    ) -> TracedArray:
        terms = nan_replaced(as_array(a), ufunc.identity) if skips_nan else a
        form: Lowering = reduce
        return form(ufunc, terms, axis, dtype, out, *args, **options)

    return total


def _skipping_nans(ufunc: np.ufunc) -> Lowering:
    def extreme(
        a: Operand, axis: Axes = None, out: Out = None, *args: object, **options: object
    ) -> TracedArray:
        if python_type_of(a) is not np.ndarray and (out is not None or args or options):
            raise Unsupported  # NumPy goes another way, on which these mean something else.
        result = untyped_reduction(ufunc)(a, axis, None, *args, **options)
        if result.dtype.kind in "fc":
            assume_all(~is_nan(result), "the extreme of nothing but NaNs, which warns,")
        return write_out(result, out)

    return extreme


implements(np.sum, method="sum")(_total(np.add))
implements(np.prod, method="prod")(_total(np.multiply))
implements(np.max, np.amax, method="max")(untyped_reduction(np.maximum))
implements(np.min, np.amin, method="min")(untyped_reduction(np.minimum))
implements(np.nanmax)(_skipping_nans(np.fmax))
implements(np.nanmin)(_skipping_nans(np.fmin))
implements(np.nansum)(_total(np.add, skips_nan=True))
implements(np.nanprod)(_total(np.multiply, skips_nan=True))


def _running(ufunc: np.ufunc, skips_nan: bool) -> Lowering:
    def totals(
        a: Operand, axis: int | None = None, dtype: DTypeLike = None, out: Out = None
    ) -> TracedArray:
        terms, axis = operand_along(a, axis)
        terms = nan_replaced(terms, ufunc.identity) if skips_nan else terms
        return accumulate(ufunc, terms, axis, dtype, out)

    return totals


def _cumulative(ufunc: np.ufunc) -> Lowering:
    def totals(
        x: AsArray,
        /,
        *,
        axis: int | None = None,
        dtype: DTypeLike = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> TracedArray:
        if axis is None and x.ndim > 1:
            raise ValueError("For arrays which have more than one dimension, axis is required.")
        terms, axis = operand_along(x, axis)
        result = accumulate(ufunc, terms, axis, dtype)
        if include_initial:
            initial = filled(replaced(result.sizes, axis, 1), ufunc.identity, result.dtype)
            result = concatenate([initial, result], axis)
        return write_out(result, out)

    return totals


implements(np.cumsum)(_running(np.add, skips_nan=False))
implements(np.cumprod)(_running(np.multiply, skips_nan=False))
implements(np.nancumsum)(_running(np.add, skips_nan=True))
implements(np.nancumprod)(_running(np.multiply, skips_nan=True))
implements(np.cumulative_sum)(_cumulative(np.add))
implements(np.cumulative_prod)(_cumulative(np.multiply))


@implements(np.ndarray.clip, method="clip")
def clip(
    a: AsArray,
    min: Operand | None = None,
    max: Operand | None = None,
    out: UfuncOut = None,
    **options: object,
) -> TracedArray:
    if a.dtype.kind in "iu":
        limits = np.iinfo(a.element.dtype)
        if python_type_of(min) is int:
            min = python_int(maximum(as_size(min), limits.min))
        if python_type_of(max) is int:
            max = python_int(minimum(as_size(max), limits.max))
    one_sided = np.maximum if min is not None else np.positive if max is None else np.minimum
    ufunc = one_sided if min is None or max is None else CLIP
    return apply(ufunc, a, *(x for x in (min, max) if x is not None), out=out, **options)


@implements(np.clip)
def _clip_function(
    a: Operand,
    a_min: object = UNSET,
    a_max: object = UNSET,
    out: UfuncOut = None,
    **options: object,
) -> object:
    bounds = [bound for bound in (a_min, a_max) if bound is not UNSET]
    if len(bounds) == 1:
        raise Unsupported
    form: Function = clip
    return form(a, *bounds, out=out, **options)


@implements(np.round, np.around, method="round")
def round_(a: AsArray, decimals: int = 0, out: Out = None) -> TracedArray:
    is_integer = a.dtype.kind in "iu"
    if is_integer and decimals >= 0:
        return write_out(apply(np.positive, a) if _ROUND_COPIES or not a.ndim else a, out)
    if not decimals:
        return write_out(apply(np.rint, a), out)
    if a.dtype.kind == "c":
        result = a.copy("K")
        result.real, result.imag = round_(a.real, decimals), round_(a.imag, decimals)
        return write_out(result.unboxed(), out)
    if is_integer and out is not None:
        raise Unsupported
    scale = float(f"1e{abs(decimals)}")
    whole = apply(np.rint, a * scale if decimals > 0 else a / scale)
    result = whole / scale if decimals > 0 else whole * scale
    check_cast(result.dtype, a.dtype, "unsafe" if is_integer else "same_kind")
    return write_out(result.astype(a.dtype, copy=False), out)


@implements(np.copyto)
def _copyto(
    dst: Ndarray, src: Operand, casting: Casting = "same_kind", where: Operand = True
) -> None:
    target, source = destination(dst), as_operand(src)
    if casting in ("no", "equiv") and not isinstance(source, TracedArray):
        raise Unsupported
    dtype = source.dtype if isinstance(source, TracedArray) else result_dtype(target, source)
    check_cast(dtype, target.element.dtype, casting)
    try:
        assign(target, as_array(cast_operand(source, dtype)), where)
    except ValueError:  # NumPy does not look at the mask if the source is the target.
        if isinstance(source, TracedArray) and source.storage is target.storage:
            raise Unsupported from None
        raise


@implements(np.nan_to_num)
def nan_to_num(
    x: Operand,
    copy: bool = True,
    nan: Real = 0.0,
    posinf: Real | None = None,
    neginf: Real | None = None,
) -> TracedArray:
    result = as_array(asarray(x, copy=copy))
    if result.dtype.kind in "fc":
        for each in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
            limits = np.finfo(each.element.dtype)
            finite = select(each == np.inf, limits.max if posinf is None else posinf, each)
            finite = select(each == -np.inf, limits.min if neginf is None else neginf, finite)
            assign(each, select(is_nan(each), nan, finite))
    return result.unboxed()


@implements(np.polyval)
def polyval(p: AsArray, x: AsArray) -> TracedArray:
    if p.ndim != 1 or not isinstance(p.sizes[0], int):
        raise Unsupported
    result = filled(x.sizes, 0, x.dtype, x.memory_order)
    for coefficient in p:
        result = result * x + coefficient
    return result


def squared_magnitudes(x: TracedArray) -> TracedArray:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


@implements(np.angle)
def angle(z: AsArray, deg: bool = False) -> TracedArray:
    radians = apply(np.arctan2, z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians


@implements(np.sinc)
def sinc(x: AsArray) -> TracedArray:
    turns = np.pi * x
    safe = select(turns != 0, turns, np.finfo(turns.element.dtype).eps)
    exact = apply(np.sin, safe) / safe

    def stand_in() -> TracedArray:
        """Near 0, the quotient's derivative would lose all its digits."""
        is_small = abs(turns) < 0.5
        square, series = select(is_small, turns, 0) ** 2, filled(turns.sizes, 1, turns.dtype)
        for k in range(16, 0, -2):
            series = 1 - series * square / (k * (k + 1))
        return select(is_small, series, apply(np.sin, far := select(is_small, 1, turns)) / far)

    return array_differentiated_as(exact, stand_in)


@implements(np.fix)
def fix(x: AsArray, out: Out = None) -> TracedArray:
    decline_from("2.5.0", "`fix`")
    return apply(np.trunc, x, out=out)


def _window(shape: Callable[[TracedArray], TracedArray]) -> Function:
    """A window function, from its value at angles from -pi to pi."""

    def window(M: Integer) -> TracedArray:
        length = maximum(as_size(M), 0)
        span = python_int(length - 1)
        values = shape(np.pi * (2 * iota(length) - span) / span)
        return select(span == 0, 1.0, values)

    return window


implements(np.hanning)(_window(lambda t: 0.5 + 0.5 * apply(np.cos, t)))
implements(np.hamming)(_window(lambda t: 0.54 + 0.46 * apply(np.cos, t)))
implements(np.blackman)(
    _window(lambda t: 0.42 + 0.5 * apply(np.cos, t) + 0.08 * apply(np.cos, 2 * t))
)


def _neighbours(array: TracedArray, axis: int) -> tuple[TracedArray, TracedArray]:
    """All but the last element along an axis, and all but the first."""
    before = (slice(None),) * normalize_axis_index(axis, array.ndim)
    return array[(*before, slice(-1))], array[(*before, slice(1, None))]


@implements(np.diff)
def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | Unset = UNSET,
    append: Operand | Unset = UNSET,
) -> TracedArray:
    if n == 0:
        if not isinstance(a, TracedArray):
            raise Unsupported
        return a
    if n < 0:
        raise ValueError("order must be non-negative")
    array = as_array(a)
    if not array.ndim:
        raise ValueError("diff requires input that is at least one dimensional")
    axis = normalize_axis_index(axis, array.ndim)
    pieces = [as_array(piece) for piece in (prepend, array, append) if piece is not UNSET]
    if len(pieces) > 1:
        border = replaced(array.sizes, axis, 1)
        array = concatenate([x if x.ndim else filled(border, x, x.dtype) for x in pieces], axis)
    for _ in range(n):
        earlier, later = _neighbours(array, axis)
        array = later != earlier if array.dtype == bool else later - earlier
    return array


@implements(np.trapezoid)
def trapezoid(
    y: AsArray, x: Operand | None = None, dx: Operand = 1.0, axis: int = -1
) -> TracedArray:
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None and as_array(x).ndim == 1:
        dx = diff(x).with_unit_axes(range(1, y.ndim - axis))
    elif x is not None:
        if as_array(x).ndim != y.ndim:
            raise Unsupported
        dx = diff(x, axis=axis)
    earlier, later = _neighbours(y, axis)
    if as_array(dx).ndim > y.ndim:
        raise Unsupported
    return (dx * (later + earlier) / 2.0).sum(axis)


def _even_slopes(f: TracedArray, dx: Scalar, edge_order: int) -> Arrays:
    """Along the first axis: the slope at the first point, the inner ones, and the last."""
    inner = (f[2:] - f[:-2]) / (2.0 * dx)
    if edge_order == 1:
        return (f[1] - f[0]) / dx, inner, (f[-1] - f[-2]) / dx
    first = -1.5 / dx * f[0] + 2.0 / dx * f[1] + -0.5 / dx * f[2]
    return first, inner, 0.5 / dx * f[-3] + -2.0 / dx * f[-2] + 1.5 / dx * f[-1]


def _uneven_slopes(f: TracedArray, x: TracedArray, edge_order: int) -> Arrays:
    """The slopes of the parabolas through each three points, unless all steps are equal."""
    message = "when 1d, distances must match the length of the corresponding dimension"
    x = require_shape(x.astype(float) if x.dtype.kind in "iu" else x, f.sizes[:1], message)
    dx = diff(x)
    is_even, spread = (dx == dx[0]).all(), dx.with_unit_axes(range(1, f.ndim))
    p, q = spread[:-1], spread[1:]
    inner = -q / (p * (p + q)) * f[:-2] + (q - p) / (p * q) * f[1:-1] + p / (q * (p + q)) * f[2:]
    if edge_order == 1:
        first, last = (f[1] - f[0]) / dx[0], (f[-1] - f[-2]) / dx[-1]
    else:
        p, q = dx[0], dx[1]
        first = -(2.0 * p + q) / (p * (p + q)) * f[0] + (p + q) / (p * q) * f[1]
        first = first + -p / (q * (p + q)) * f[2]
        p, q = dx[-2], dx[-1]
        last = q / (p * (p + q)) * f[-3] + -(q + p) / (p * q) * f[-2]
        last = last + (2.0 * q + p) / (q * (p + q)) * f[-1]
    pairs = zip(_even_slopes(f, dx[0], edge_order), (first, inner, last), strict=True)
    return tuple(select(is_even, *pair) for pair in pairs)


@implements(np.gradient)
def gradient(
    f: AsArray, *varargs: RealOperand, axis: Axes = None, edge_order: Literal[1, 2] = 1
) -> TracedArray | Arrays:
    axes = axes_of(f, axis)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not as_array(spacings[0]).ndim:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    f = f.astype(float) if f.dtype.kind in "iu" else f
    results = []
    for along, spacing in zip(axes, spacings, strict=True):
        message = "Shape of array too small to calculate a numerical gradient"
        require_at_least(f.sizes[along], edge_order + 1, message)
        results.append(uninitialized(f.sizes, f.dtype, f.memory_order))
        values, slopes = moveaxis(f, along, 0), moveaxis(results[-1], along, 0)
        slopes[0], slopes[1:-1], slopes[-1] = (
            _uneven_slopes(values, as_array(spacing), edge_order)
            if as_array(spacing).ndim
            else _even_slopes(values, as_operand(spacing), edge_order)
        )
    return results[0] if len(results) == 1 else tuple(results)


def _signals(*given: TracedArray) -> list[TracedArray]:
    arrays = [x if x.ndim else x[None] for x in given]
    for array in arrays:
        if array.ndim != 1:
            raise ValueError("object too deep for desired array")
        require_at_least(array.sizes[0], 1, "the arrays to convolve or correlate cannot be empty")
    dtype = np.result_type(*(array.dtype for array in arrays))
    return [array.astype(dtype, copy=False) for array in arrays]


def _convolved(signal: TracedArray, taps: TracedArray, mode: str, rounds_up: Size) -> TracedArray:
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
    start, length = parts[mode]
    before, after = m - 1 - start, start + length - n
    if not is_ordered:
        return _sliding_dot(signal, taps, before, after)
    # Only the two ends need padding.
    pieces = [_sliding_dot(signal, taps, 0, 0)]
    if before != 0:
        pieces.insert(0, _sliding_dot(signal.sliced(0, 0, m - 1), taps, before, 0))
    if after != 0:
        pieces.append(_sliding_dot(signal.sliced(0, n - m + 1, m - 1), taps, 0, after))
    return concatenate(pieces)


def _sliding_dot(signal: TracedArray, taps: TracedArray, before: Size, after: Size) -> TracedArray:
    """The convolution wherever the taps lie within the signal, once that is padded with zeros."""
    (n,), (m,), is_padded = signal.sizes, taps.sizes, (before, after) != (0, 0)
    length = maximum(before + n + after - m + 1, 0)

    def windows(array: TracedArray) -> TracedArray:
        padded = pad(array, python_ints((before, after))) if is_padded else array
        return restrided(padded, lambda row: Strided(row.offset, (length, m), row.strides * 2))

    products = windows(signal) * taps[::-1]
    if is_padded and taps.dtype.kind in "fc":
        # NumPy multiplies no padding, so an infinite tap must not make it NaN.
        products = select(windows(filled((n,), True, bool)), products, 0)
    return products.sum(axis=1, dtype=taps.dtype)


@implements(np.convolve)
def convolve(
    a: AsArray, v: AsArray, mode: Literal["full", "same", "valid"] = "full"
) -> TracedArray:
    signal, taps = _signals(a, v)
    return _convolved(signal, taps, mode, 0)


@implements(np.correlate)
def correlate(
    a: AsArray, v: AsArray, mode: Literal["full", "same", "valid"] = "valid"
) -> TracedArray:
    if not (a.ndim and v.ndim):
        raise Unsupported
    signal, taps = _signals(a, v)
    is_shorter = minimum(maximum(taps.sizes[0] - signal.sizes[0], 0), 1)
    return _convolved(signal, taps[::-1].conj(), mode, is_shorter)


@implements(np.interp)
def interp(
    x: AsArray,
    xp: AsArray,
    fp: AsArray,
    left: Real | None = None,
    right: Real | None = None,
    period: None = None,
) -> TracedArray:
    if fp.dtype.kind == "c":
        raise Unsupported
    points, knots, heights = (each.astype(float, casting="safe") for each in (x, xp, fp))
    if knots.ndim != 1:
        raise ValueError("the sample points must be one-dimensional")
    require_at_least(knots.sizes[0], 1, "array of sample points is empty")
    heights = require_shape(heights, knots.sizes, "fp and xp are not of the same length.")
    assume_all(knots[0] <= knots[-1], "`interp` with sample points that fall or are NaN")
    after = searchsorted(knots, points, "right")
    # The gathers clamp, so beyond the knots both ends are the outermost one.
    x0, x1, y0, y1 = (gather(each, [k]) for each in (knots, heights) for k in (after - 1, after))
    slope = (y1 - y0) / (x1 - x0)
    result = slope * (points - x0) + y0
    # An infinite height gives NaN from one end only.
    result = select(is_nan(result), slope * (points - x1) + y1, result)
    result = select((points == x0) | (is_nan(result) & (y0 == y1)), y0, result)
    result = array_differentiated_as(result, lambda: _on_segments(points, knots, heights, after))
    if left is not None:
        result = select(points < knots[0], left, result)
    if right is not None:
        result = select(points > knots[-1], right, result)
    return select(is_nan(points) & (knots.shape[0] > 1), points, result)[()]


def _on_segments(
    points: TracedArray, knots: TracedArray, heights: TracedArray, after: TracedArray
) -> TracedArray:
    """At a knot, this has the slope of the next segment, or else of the last one."""
    after = after.clip(1, python_int(knots.sizes[0] - 1))
    x0, x1, y0, y1 = (gather(each, [k]) for each in (knots, heights) for k in (after - 1, after))
    within = y0 + (y1 - y0) * ((points - x0) / select(x1 == x0, 1, x1 - x0))
    return select(points < knots[0], y0, select(points > knots[-1], y1, within))
