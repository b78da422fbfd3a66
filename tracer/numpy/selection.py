"""Elementwise functions that are not ufuncs: `where`, `clip`, `round` and `copyto`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ...ir.sizes import maximum, minimum
from ...ir.types import BOOL
from ..arrays.values import TracedArray, as_array, as_size, compilable, python_int, python_type_of
from .broadcasting import assign, elementwise, writable
from .elements import Elements
from .promotion import as_operand, cast_operand, check_cast, is_weak, result_dtype
from .reductions import UNSET, delivered
from .registry import call, implements, method
from .ufuncs import call_ufunc


@implements(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return call(np.nonzero, as_array(condition))
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    choices = tuple(map(as_operand, choices))
    dtype = result_dtype(*choices)
    # Here NumPy wraps a Python int that does not fit.
    arrays = [as_array(x) if dtype.kind in "iu" else cast_operand(x, dtype) for x in choices]
    element = compilable(dtype)
    return elementwise(Elements.select, [as_array(condition), *arrays], [BOOL, element, element])


def _clamped(x: Elements, low: Elements, high: Elements) -> Elements:
    if x.kind != "f":
        return x.maximum(low).minimum(high)
    raised = ((x < low) | low.is_nan()).select(low, x)
    return ((raised > high) | high.is_nan()).select(high, raised)


@method("clip")
def clip(a: Any, min: Any = None, max: Any = None, out: Any = None, **options: Any) -> Any:
    a = as_array(a)
    if a.dtype.kind in "iu":
        limits = np.iinfo(a.dtype)
        if python_type_of(min) is int:
            min = python_int(maximum(as_size(min), limits.min))
        if python_type_of(max) is int:
            max = python_int(minimum(as_size(max), limits.max))
    if min is None and max is None:
        return call_ufunc(np.positive, a, out=out, **options)
    if min is None or max is None:
        ufunc, bound = (np.minimum, max) if min is None else (np.maximum, min)
        return call_ufunc(ufunc, a, bound, out=out, **options)
    operands = [a, as_operand(min), as_operand(max)]
    dtype = np.dtype(options.pop("dtype", None) or result_dtype(*operands))
    arrays = [cast_operand(operand, dtype) for operand in operands]
    result: Any = elementwise(_clamped, arrays, [compilable(dtype)] * 3)
    if out is None:
        return result if result.ndim else result[()]
    _copyto(out, result, options.get("casting", "same_kind"), options.get("where", True))
    return out


@implements(np.clip)
def _clip_function(
    a: Any, a_min: Any = UNSET, a_max: Any = UNSET, out: Any = None, **options: Any
) -> Any:
    bounds = [bound for bound in (a_min, a_max) if bound is not UNSET]
    if len(bounds) == 1:
        raise TypeError("clip() needs both of 'a_min' and 'a_max', or neither")
    if bounds and options.keys() & {"min", "max"}:
        raise ValueError(
            "Passing `min` or `max` keyword argument when `a_min` and `a_max` are provided "
            "is forbidden."
        )
    return clip(a, **dict(zip(("min", "max"), bounds, strict=False)), out=out, **options)


def _rounding_copies_integers() -> bool:
    """It does from NumPy 2.4 on."""
    return (sample := np.zeros(1, int)).round() is not sample


@implements(np.round, np.around)
@method("round")
def round_(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    a, decimals = as_array(a), operator.index(decimals)
    is_integer = a.dtype.kind in "iu"
    if is_integer and decimals >= 0:
        return delivered(np.positive(a) if _rounding_copies_integers() or not a.ndim else a, out)
    if not decimals:
        return np.rint(a, out=out)
    if a.dtype.kind == "c":
        result = a.copy("K")
        result.real, result.imag = round_(a.real, decimals), round_(a.imag, decimals)
        return delivered(result if a.ndim else result[()], out)
    scale = float(f"1e{abs(decimals)}")
    result = np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale
    check_cast(result.dtype, a.dtype, "unsafe" if is_integer else "same_kind")
    return delivered(result.astype(a.dtype, copy=False), out)


@implements(np.copyto)
def _copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    target, source = writable(dst, "assignment destination is read-only"), as_operand(src)
    dtype = result_dtype(target, source) if is_weak(source) else source.dtype
    check_cast(dtype, target.element.dtype, casting)
    assign(target, as_array(cast_operand(source, dtype)), where)


@method("fill")
def _fill(a: TracedArray, value: Any) -> None:
    if call(np.ndim, value):
        raise ValueError("setting an array element with a sequence.")
    assign(as_array(a), value)
