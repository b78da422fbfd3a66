"""NumPy's functions and methods for dates and durations, other than ufuncs."""

from __future__ import annotations

import copy
import functools

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.sizes import floordiv, product
from ..arrays.arguments import axes_of, iota, operand_along
from ..arrays.broadcasting import select
from ..arrays.declining import assume_size
from ..arrays.types import Axes, DType, DTypeLike
from ..arrays.values import TracedArray, as_array, as_int, python_int
from ..numpy.ordering import argsort_ticks
from ..numpy.ufuncs import assume_all
from ..python.attributes import get_attribute
from ..python.calls import call
from ..python.constants import is_constant
from ..python.library import as_operand
from ..python.scalars import type_of
from .base import Model, compounds_in, define_queries
from .date_arithmetic import NAT, TICKS, assume_no_overflow, elementwise, ticks_of_floats, unit_of
from .dates import TracedDates, apply, is_fixed, ticks_to_store

implements, unsupported = TracedDates.implements, TracedDates.unsupported
define_queries(TracedDates)

_LARGEST_CONSTANT = 2**16
_NONE = object()


def _dates(given: object) -> TracedDates:
    """An argument as dates, which may be a list of them."""
    if type(given) is TracedDates:
        return given
    if not isinstance(given, list | tuple) or not given:
        raise unsupported(f"a {type_of(given).__name__} in the place")
    ticks, dtype = _in_common(*given)
    return TracedDates(call(np.array, ticks), dtype)


def _in_common(*given: object) -> tuple[list[TracedArray], DType]:
    """The ticks of each in the unit that NumPy promotes all to, and the dtype with that unit."""
    operands = list(map(_dates, given))
    try:
        (_,) = {each.dtype.kind for each in operands}
        dtype = np.result_type(*(each.dtype for each in operands))
    except (OverflowError, TypeError, ValueError):
        raise unsupported("this mixture") from None
    return [each.ticks_as(dtype) for each in operands], dtype


def _plain(key: object, first: object, /, *args: object, **options: object) -> TracedArray:
    """Call a function or a method of plain arrays."""
    if compounds_in([*args, *options.values()]) or {"out", "dtype"} & set(options):
        raise unsupported(f"this form of `{getattr(key, '__name__', key)}`")
    callee = [get_attribute(first, key)] if isinstance(key, str) else [key, first]
    result: TracedArray = call(*callee, *args, **options)
    return result


# ---- Moving elements. Later arguments than those counted here are an `out` or a dtype.

_MOVING: dict[object, int] = {
    **dict.fromkeys((np.atleast_1d, copy.copy, copy.deepcopy), 0),
    **dict.fromkeys((np.copy, np.ravel, np.squeeze, np.transpose, np.flip, np.tile), 1),
    **dict.fromkeys((np.expand_dims, np.broadcast_to, "copy", "flatten", "ravel", "squeeze"), 1),
    **dict.fromkeys((np.reshape, np.swapaxes, np.moveaxis, np.roll, np.repeat, np.take), 2),
    **dict.fromkeys((np.take_along_axis, "swapaxes", "repeat", "take"), 2),
    **dict.fromkeys(("reshape", "transpose"), 64),
}


def _moved(key: object, a: object, /, *args: object, **options: object) -> TracedDates:
    if len(args) > _MOVING[key]:
        raise unsupported(f"this form of `{getattr(key, '__name__', key)}`")
    dates = _dates(a)
    return dates.with_parts([_plain(key, dates.ticks, *args, **options)])


def _joined(function: Model, arrays: object, /, **options: object) -> TracedDates:
    ticks, dtype = _in_common(*arrays) if isinstance(arrays, list | tuple) else _in_common(None)
    return TracedDates(_plain(function, ticks, **options), dtype)


for _mover in _MOVING:
    implements(_mover)(functools.partial(_moved, _mover))
_function: Model
for _function in (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack):
    implements(_function)(functools.partial(_joined, _function))


@implements(np.append)
def _append(arr: object, values: object, axis: object = None) -> TracedDates:
    ticks, dtype = _in_common(arr, values)
    return TracedDates(call(np.append, *ticks, axis), dtype)


@implements(np.where)
def _where(condition: object, x: object, y: object, /) -> TracedDates:
    ticks, dtype = _in_common(x, y)
    return TracedDates(call(np.where, as_operand(condition), *ticks), dtype)


# ---- Making and converting


def _with_unit(given: DTypeLike, source: object = None) -> DType:
    """A dtype that names no unit takes that of the source."""
    if not is_constant(given):
        raise unsupported("a dtype that is no constant")
    dtype = np.dtype(given)
    is_generic = dtype.kind in "mM" and unit_of(dtype)[0] == "generic"
    if is_generic and type(source) is TracedDates and source.dtype.kind == dtype.kind:
        return source.dtype
    if is_generic or not dtype.isnative or dtype.kind not in "mMbiuf":
        raise unsupported(f"a conversion to {dtype}")
    return dtype


@implements("astype", np.astype)
def _astype(x: object, dtype: DTypeLike, *, copy: object = True) -> object:
    target = _with_unit(dtype, x)
    source = x.ticks if type(x) is TracedDates else x
    if type(copy) is not bool or not isinstance(source, TracedArray) or source.dtype.kind == "c":
        raise unsupported("this conversion")
    if target.kind not in "mM":
        return source.astype(target)
    if type(x) is TracedDates:
        if not copy and target.str == x.dtype.str:
            return x
        ticks = x.ticks_as(target)
    else:
        ticks = elementwise(ticks_of_floats, source) if source.dtype.kind == "f" else source
    # The cast keeps an array of rank 0 one.
    return TracedDates((ticks if source.is_scalar else as_array(ticks)).astype(TICKS), target)


@implements("view")
def _view(x: object, dtype: DTypeLike) -> object:
    source = x.ticks if type(x) is TracedDates else x
    if isinstance(dtype, type) and not issubclass(dtype, np.generic | int):
        raise unsupported("this view")
    target = _with_unit(dtype)
    assert isinstance(source, TracedArray)
    if target.kind not in "mM":
        return source.view(target)
    return TracedDates(source.view(TICKS), target)


def _folded(function: Model, *args: object, **options: object) -> TracedDates:
    made = function(*args, **options)
    assert isinstance(made, np.ndarray | np.generic)
    if made.size > _LARGEST_CONSTANT or not made.dtype.isnative:
        raise unsupported("this constant")
    return TracedDates.constant(made)


def _scalar(cls: type[np.generic], value: object, /, *unit: object) -> object:
    if not is_constant(unit):
        raise unsupported("a unit that is no constant")
    if is_fixed(value) and not isinstance(value, list | tuple):
        return _folded(cls, value, *unit)
    dtype = cls("NaT", *unit).dtype
    if type_of(value) is np.ndarray or not (unit or type(value) is TracedDates):
        raise unsupported("this conversion")
    dtype = _with_unit(dtype, value)
    return TracedDates(as_array(ticks_to_store(value, dtype)).astype(TICKS)[()], dtype)


for _class in (np.datetime64, np.timedelta64):
    implements(_class)(functools.partial(_scalar, _class))


def _as_array(function: Model, given: object, /, dtype: DTypeLike = None) -> object:
    if is_fixed(given):
        return _folded(function, given, dtype)
    source = _dates(given) if compounds_in(given) else as_operand(given)
    if dtype is not None:
        stays_dates = type(source) is TracedDates and _with_unit(dtype, source).kind in "mM"
        if type_of(given) is not np.ndarray and not stays_dates:
            raise unsupported("making an array")
        source = _astype(source, dtype, copy=False)
    if type(source) is not TracedDates:
        return call(function, source)
    return source.with_parts([call(function, source.ticks)])


for _function in (np.array, np.asarray):
    implements(_function)(functools.partial(_as_array, _function))


def _allocated(function: Model, shape: object, dtype: DTypeLike) -> TracedDates:
    return TracedDates(call(function, shape, TICKS), _with_unit(dtype))


def _allocated_like(function: Model, a: object, /, dtype: DTypeLike = None) -> object:
    model = _dates(a).ticks if compounds_in(a) else a
    target = _dates(a).dtype if dtype is None else _with_unit(dtype)
    if target.kind not in "mM":
        return call(function, model, target)
    return TracedDates(call(function, model, TICKS), target)


for _function in (np.empty, np.zeros, np.ones):
    implements(_function)(functools.partial(_allocated, _function))
for _function in (np.empty_like, np.zeros_like):
    implements(_function)(functools.partial(_allocated_like, _function))


@implements("fill")
def _fill(self: TracedDates, value: object, /) -> None:
    if type_of(value) is np.ndarray or isinstance(value, list | tuple):
        raise unsupported("this form of `fill`")
    self.model_setitem(..., value)


@implements(np.full)
def _full(shape: object, fill_value: object, dtype: DTypeLike = None) -> TracedDates:
    target = _dates(fill_value).dtype if dtype is None else dtype
    _fill(made := _allocated(np.empty, shape, _only_dates(target)), fill_value)
    return made


@implements(np.full_like)
def _full_like(a: object, fill_value: object, dtype: DTypeLike = None) -> TracedDates:
    made = _dates(_allocated_like(np.empty_like, a, dtype))
    _fill(made, fill_value)
    return made


def _only_dates(dtype: DTypeLike) -> DType:
    if (found := _with_unit(dtype)).kind not in "mM":
        raise unsupported(f"a conversion to {found}")
    return found


@implements(np.arange)
def _arange(
    start: object, stop: object, step: object = None, dtype: DTypeLike = None
) -> TracedDates:
    if is_fixed((start, stop, 1 if step is None else step)) and is_constant(dtype):
        return _folded(np.arange, start, stop, step, dtype=dtype)
    bounds = [_dates(start), _dates(stop)]
    if type(step) is TracedDates:  # The unit is that of a bound and a step added.
        bounds = [_dates(apply(np.add, each, apply(np.multiply, step, 0))) for each in bounds]
    ticks, common = _in_common(*bounds)
    duration = np.dtype(common.str.replace("M8", "m8"))
    is_plain = step is None or type_of(step) in (int, np.timedelta64)
    if not is_plain or (dtype is not None and _with_unit(dtype).str != common.str):
        raise unsupported("this form of `arange`")
    ticks.append(as_array(ticks_to_store(1 if step is None else step, duration))[()])
    if not all(each.is_scalar for each in ticks):
        raise unsupported("this form of `arange`")
    first, last, pace = ticks
    assume_all((first != NAT) & (last != NAT) & (pace != NAT) & (pace != 0), "a range with NaT")
    count = call(max, -((first - last) // pace), np.int64(0))
    return TracedDates(call(np.arange, count) * pace + first, common)


# ---- Order. NaT, which is the lowest integer, wraps round to the highest in a key.


def _key(ticks: TracedArray) -> TracedArray:
    return elementwise(lambda x: x - 1, ticks)


def _from_key(key: TracedArray, dtype: DType) -> TracedDates:
    return TracedDates(elementwise(lambda x: x + 1, key), dtype)


@implements(np.min, np.amin, "min")
def _min(a: object, axis: Axes = None, *, keepdims: bool = False) -> TracedDates:
    dates = _dates(a)
    return TracedDates(call(np.min, dates.ticks, axis, keepdims=keepdims), dates.dtype)


@implements(np.max, np.amax, "max")
def _max(a: object, axis: Axes = None, *, keepdims: bool = False) -> TracedDates:
    dates = _dates(a)
    return _from_key(call(np.max, _key(dates.ticks), axis, keepdims=keepdims), dates.dtype)


@implements(np.ptp)
def _ptp(a: object, axis: Axes = None) -> object:
    return apply(np.subtract, _max(a, axis), _min(a, axis))


@implements(np.argmin, "argmin")
def _argmin(a: object, axis: Axes = None) -> object:
    return call(np.argmin, _dates(a).ticks, axis)


@implements(np.argmax, "argmax")
def _argmax(a: object, axis: Axes = None) -> object:
    return call(np.argmax, _key(_dates(a).ticks), axis)


@implements(np.clip, "clip")
def _clip(a: object, low: object, high: object, /) -> object:
    ticks, dtype = _in_common(a, low, high)
    dates, lowest, highest = (TracedDates(each, dtype) for each in ticks)
    return apply(np.minimum, apply(np.maximum, dates, lowest), highest)


@implements(np.sort)
def _sort(a: object, axis: Axes = -1, kind: object = None) -> TracedDates:
    dates = _dates(a)
    return _from_key(call(np.sort, _key(dates.ticks), axis, kind), dates.dtype)


@implements("sort")
def _sort_in_place(self: TracedDates, axis: int = -1, kind: object = None) -> None:
    if axis is None:
        raise unsupported("this form of `sort`")
    self.ticks[...] = _sort(self, axis, kind).ticks


@implements(np.argsort, "argsort")
def _argsort(a: object, axis: Axes = -1, kind: object = None) -> object:
    return argsort_ticks(_dates(a).ticks, axis, kind)  # type: ignore[arg-type]


@implements(np.unique)
def _unique(ar: object) -> TracedDates:
    dates = _dates(ar)
    return _from_key(call(np.unique, _key(dates.ticks)), dates.dtype)


@implements(np.searchsorted, "searchsorted")
def _searchsorted(a: object, v: object, side: object = "left") -> object:
    ticks, _ = _in_common(a, v)
    return call(np.searchsorted, *map(_key, ticks), side)


@implements(np.isin)
def _isin(element: object, test_elements: object) -> object:
    (ours, theirs), _ = _in_common(element, test_elements)
    if not ours.sizes:
        raise unsupported("this form of `isin`")
    return call(np.isin, ours, theirs) & (ours != NAT)


@implements((np.maximum, "accumulate"))
def _running_maximum(a: object, axis: int = 0) -> TracedDates:
    dates = _dates(a)
    return _from_key(call(np.maximum.accumulate, _key(dates.ticks), axis), dates.dtype)


@implements((np.minimum, "accumulate"))
def _running_minimum(a: object, axis: int = 0) -> TracedDates:
    dates = _dates(a)
    return TracedDates(call(np.minimum.accumulate, dates.ticks, axis), dates.dtype)


# ---- Sums and differences


def _durations(given: object) -> TracedDates:
    if (dates := _dates(given)).dtype.kind != "m":
        raise unsupported("a sum")
    assume_no_overflow(dates.ticks, as_array(python_int(product(dates.sizes))))
    return dates


def _nat_where(is_missing: TracedArray, ticks: TracedArray, dtype: DType) -> TracedDates:
    return TracedDates(elementwise(lambda flag, x: flag.select(NAT, x), is_missing, ticks), dtype)


@implements(np.sum, "sum")
def _sum(a: object, axis: Axes = None, *, keepdims: bool = False) -> TracedDates:
    terms = _durations(a)
    is_missing = call(np.any, terms.ticks == NAT, axis, keepdims=keepdims)
    return _nat_where(is_missing, call(np.sum, terms.ticks, axis, keepdims=keepdims), terms.dtype)


@implements(np.mean, "mean")
def _mean(a: object, axis: Axes = None, *, keepdims: bool = False) -> object:
    terms, total = _durations(a), _sum(a, axis, keepdims=keepdims)
    count = product(terms.sizes[each] for each in axes_of(terms.ticks, axis))
    assume_size(count, "GE", 1, "the mean of no durations")
    return apply(np.divide, total, python_int(count))


@implements(np.median)
def _median(a: object) -> object:
    ordered = _sort(_durations(a), None)
    assume_size(count := ordered.sizes[0], "GE", 1, "the median of no durations")
    middle = slice(python_int(floordiv(count - 1, 2)), python_int(floordiv(count, 2) + 1))
    mean = _dates(_mean(ordered.model_getitem(middle)))
    return _nat_where(ordered.ticks[-1] == NAT, mean.ticks, mean.dtype)


@implements(np.cumsum, "cumsum")
def _cumsum(a: object, axis: Axes = None) -> TracedDates:
    terms = _durations(a)
    ticks, along = operand_along(terms.ticks, None if axis is None else as_int(axis))
    positions, length = iota(ticks.sizes[along], along, ticks.ndim), ticks.shape[along]
    at_nats = select(ticks == NAT, positions, length)
    first_nat = call(np.min, at_nats, along, keepdims=True, initial=length)
    operands = call(np.cumsum, ticks, along), positions, first_nat
    sums = elementwise(lambda x, k, first: (k >= first).select(NAT, x), *operands)
    return TracedDates(sums, terms.dtype)


@implements(np.diff)
def _diff(a: object, n: object = 1, axis: object = -1, *, prepend: object = _NONE) -> object:
    dates = _dates(a)
    if prepend is not _NONE:
        if len(dates.sizes) != 1 or len(_dates(prepend).sizes) > 1 or n == 0:
            raise unsupported("this form of `diff`")
        dates = _append(prepend, dates)
    if type(n) is not int or n < 0 or type(axis) is not int or not dates.sizes:
        raise unsupported("this form of `diff`")
    before = (slice(None),) * normalize_axis_index(axis, len(dates.sizes))
    for _ in range(n):
        later, earlier = (dates.model_getitem((*before, x)) for x in (np.s_[1:], np.s_[:-1]))
        dates = _dates(apply(np.subtract, later, earlier))
    return dates
