"""NumPy's functions of functions, written in Python so that the callback is traced into a loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import DTypeLike

from ...ir.types import Array
from ..arrays.values import TracedArray, as_array
from ..capture import Opaque, attribute_of
from ..context import is_tracing
from ..errors import Break, Kind, library_call
from .calls import call, interpreted, substitutes
from .compound import Compound
from .either import options_of
from .library import as_operand
from .mixed import promoted
from .opaque import CALLABLES
from .scalars import is_number

Callback = Callable[..., Any]
# Whether `vectorize` finds its dtype by a call on Python's numbers, which varies with the version.
_TRIES_OBJECTS = bool(np.vectorize(lambda x: x)(np.zeros(1, "u1")).dtype != np.uint8)
_VECTORIZE = "numpy.vectorize"


@interpreted
def _index_of(position: int, shape: Sequence[int]) -> tuple[int, ...]:
    """Where the element at a position in C order is."""
    if len(shape) <= 1:
        return (position,)[: len(shape)]
    return (*_index_of(position // shape[-1], shape[:-1]), position % shape[-1])


def inline(form: Callback, /, *args: object, **kwargs: object) -> object:
    """NumPy's own function runs a callback that cannot be traced, even under `fallback=False`."""
    try:
        return call(form, *args, **kwargs)
    except Break as found:
        if found.kind in (Kind.UNMODELLED, Kind.UNSTAGED):
            found.kind = Kind.LIBRARY
        raise


@substitutes(np.apply_along_axis)
def _apply_along_axis(*args: object, **kwargs: object) -> object:
    return inline(_along_axis, *args, **kwargs)


@interpreted
def _along_axis(func1d: Callback, axis: int, arr: Array, *args: object, **kwargs: object) -> Array:
    axis = normalize_axis_index(axis, np.ndim(arr))
    rows = np.moveaxis(np.asarray(arr), axis, -1)
    outer = rows.shape[:-1]
    if not (count := math.prod(outer)):
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(rows[(0,) * len(outer)], *args, **kwargs))
    results = np.zeros(outer + first.shape, first.dtype)
    results[(0,) * len(outer)] = first
    for position in range(1, count):
        index = _index_of(position, outer)
        result = func1d(rows[index], *args, **kwargs)
        results[index] = np.asarray(result)
    axes = list(range(results.ndim))
    return results.transpose(axes[:axis] + axes[len(outer) :] + axes[axis : len(outer)])


@substitutes(np.piecewise)
def _piecewise(
    x: object, condlist: object, funclist: object, *args: object, **kw: object
) -> object:
    if type(condlist) is not list or type(funclist) is not list or not condlist:
        return NotImplemented
    array, masks = as_array(as_operand(x)), [as_array(as_operand(each)) for each in condlist]
    is_plain = array.sizes and all(x.sizes == array.sizes and x.dtype == bool for x in masks)
    if not is_plain or len(funclist) - len(masks) not in (0, 1):
        return NotImplemented
    return inline(_pieces, array, masks, funclist, args, kw)


@interpreted
def _pieces(
    x: Array,
    conditions: list[Array],
    pieces: list[Any],
    args: tuple[object, ...],
    keywords: dict[str, object],
) -> Array:
    masks, result = np.array(conditions), np.zeros_like(x)
    for number, piece in enumerate(pieces):
        mask = masks[number] if number < len(conditions) else ~masks.any(axis=0)
        if not callable(piece):
            result[mask] = piece
        elif (chosen := x[mask]).size:
            result[mask] = piece(chosen, *args, **keywords)
    return result


@substitutes(np.vectorize, always=True)
def _vectorize(
    pyfunc: object = None, otypes: object = None, *others: object, **options: object
) -> object:
    return (
        NotImplemented if pyfunc is None or others or options else call(_vectorized, pyfunc, otypes)
    )


@interpreted
def _vectorized(function: Callback, types: Sequence[DTypeLike] | None) -> Callback:
    return lambda *args, **kwargs: _apply(function, types, args, kwargs)


def _call_vectorized(made: Opaque, /, *args: object, **kwargs: object) -> object:
    names = ("pyfunc", "otypes", "excluded", "signature", "cache")
    function, types, *options = (attribute_of(made, name) for name in names)
    if any(options):
        raise library_call(_VECTORIZE)
    return _apply(function, types, args, kwargs)


CALLABLES[np.vectorize] = _call_vectorized


def _apply(
    function: Callback,
    types: Sequence[DTypeLike] | None,
    args: Sequence[object],
    kwargs: dict[str, object],
) -> object:
    if not is_tracing():  # An exit has handed the function to Python.
        return np.vectorize(function, types)(*args, **kwargs)
    if kwargs or not args or (types is not None and len(types) != 1):
        raise library_call(_VECTORIZE)
    return inline(_elementwise, function, types, in_c_order(args, _VECTORIZE))


def in_c_order(args: Sequence[object], callee: str) -> list[TracedArray]:
    """NumPy would go through others in their own order, or give a result of their own class."""
    if any(isinstance(each, Compound) for each in args):
        raise library_call(callee)
    arrays = [as_array(as_operand(each)) for each in args]
    if any(list(each.memory_order) != sorted(each.memory_order) for each in arrays):
        raise library_call(callee)
    return arrays


@interpreted
def _elementwise(
    function: Callback, types: Sequence[DTypeLike] | None, given: list[Array]
) -> Array:
    arrays = np.broadcast_arrays(*given)
    if types is not None:
        dtype = types[0]
    elif not min([each.size for each in given]):
        raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
    else:
        first = [each.flat[0].item() if _TRIES_OBJECTS else each.flat[0] for each in given]
        dtype = np.asarray(number_from(function(*first))).dtype
    results = np.empty(arrays[0].shape, dtype)
    _fill(results, function, arrays)
    return results


@interpreted
def _fill(results: Array, function: Callback, arrays: Sequence[Array]) -> None:
    if results.ndim > 1:
        for k in range(len(results)):
            _fill(results[k], function, [each[k] for each in arrays])
    elif results.ndim:
        for k in range(len(results)):
            results[k] = number_from(function(*[each[k].item() for each in arrays]))
    else:
        results[()] = number_from(function(*[each.item() for each in arrays]))


def number_from(result: object, callee: str = _VECTORIZE) -> object:
    if not all(is_number(promoted(each)) for each in options_of(result).values()):
        raise library_call(callee)
    return result
