"""Calling a ufunc: promotion, broadcasting, `out` and `where`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.sizes import Sizes
from ..arrays.values import (
    Traced,
    TracedArray,
    as_array,
    as_size,
    compilable,
    new_array,
    new_result,
    python_type_of,
)
from ..context import current_trace
from .broadcasting import as_mask, assign, broadcast_shape, read_as, require_broadcast, writable
from .elements import Elements
from .formulas import COMPARISONS, FORMULAS
from .orders import result_order
from .promotion import as_operand, cast_operand, is_weak
from .reductions import check_all
from .registry import UFUNC_METHODS, call, fall_back, method, ufunc_method
from .shapes import laid_out


@method("__array_ufunc__", of=Traced)
def _array_ufunc(self: Traced, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
    if how == "__call__":
        return call_ufunc(ufunc, *inputs, **options)
    if how in UFUNC_METHODS:
        result = UFUNC_METHODS[how](ufunc, *inputs, **options)
        if result is not NotImplemented:
            return result
    return fall_back(getattr(ufunc, how), inputs, options)


def call_ufunc(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Any:
    if ufunc in FORMULAS:
        return _call_elementwise(ufunc, [as_operand(each) for each in inputs], **options)
    return call(ufunc, *inputs, **options)


def _call_elementwise(
    ufunc: np.ufunc,
    operands: list[Any],
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    signature: Any = None,
    casting: Any = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> Any:
    given = out if isinstance(out, tuple) else (None if out is ... else out,) * ufunc.nout
    outs = [None if each is None else writable(each) for each in given]
    if ufunc in COMPARISONS:
        operands = _comparable(*operands)
    if dtype is not None:
        signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    dtypes = _loop_dtypes(ufunc, operands, outs, signature, casting)
    arrays = list(map(cast_operand, operands, dtypes))
    masks = [] if where is True else [as_mask(where)]
    targets = [each for each in outs if each is not None]
    if targets:
        shape = targets[0].sizes
        for array in (*arrays, *masks):
            require_broadcast(array.sizes, shape)
    else:
        shape = broadcast_shape([array.sizes for array in (*arrays, *masks)])
    if ufunc is np.power and dtypes[1].kind == "i":
        _check_exponents(arrays[1], masks, shape)
    axes = laid_out(order, arrays, len(shape)) or result_order(targets or arrays, len(shape))
    values = [read_as(x, shape, axes, compilable(t)) for x, t in zip(arrays, dtypes, strict=False)]
    computed = FORMULAS[ufunc](*map(Elements, values))
    parts = computed if ufunc.nout > 1 else [computed]
    results = []
    for part, result_dtype, target in zip(parts, dtypes[ufunc.nin :], outs, strict=True):
        part = part.to(compilable(result_dtype))
        value = FORMULAS[np.positive](part).value if part.value in values else part.value
        if target is None:
            results.append((new_array if out is ... else new_result)(value, axes))
        else:
            assign(target, new_array(value, axes), *masks)
            results.append(target)
    return tuple(results) if ufunc.nout > 1 else results[0]


def _loop_dtypes(
    ufunc: np.ufunc,
    operands: Sequence[Any],
    outs: Sequence[TracedArray | None],
    signature: Any,
    casting: Any,
) -> tuple[np.dtype[Any], ...]:
    kinds = [python_type_of(x) if is_weak(x) else x.element.dtype for x in operands]
    if signature is None and all(map(is_weak, operands)):
        kinds = list(map(np.dtype, kinds))
    wanted = [None if each is None else each.element.dtype for each in outs]
    fixed = {} if signature is None else {"signature": signature}
    return ufunc.resolve_dtypes((*kinds, *wanted), casting=casting, **fixed)


def _comparable(left: Any, right: Any) -> list[Any]:
    """Integers compare exactly with a Python int, even one that their type cannot hold."""
    return [_comparable_int(left, right), _comparable_int(right, left)]


def _comparable_int(number: Any, other: Any) -> Any:
    if python_type_of(number) is not int or is_weak(other) or other.element.kind not in "iu":
        return number
    limits, size, facts = np.iinfo(other.element.dtype), as_size(number), current_trace().facts
    if isinstance(size, int):
        return number if limits.min <= size <= limits.max else np.inf if size > 0 else -np.inf
    most = min(limits.max, 2**63 - 1)
    fits = facts.assume_at_least(size, limits.min) and facts.assume_at_least(most, size)
    return number if fits else as_array(number)


def _check_exponents(exponents: TracedArray, masks: list[Any], shape: Sizes) -> None:
    trace, known = current_trace(), Elements(exponents.read()).known
    if exponents.element.kind != "i" or (known is not None and known >= 0):
        return
    allowed = call_ufunc(np.greater_equal, exponents, 0)
    for mask in masks:
        allowed = allowed | ~mask
    for size in shape:
        if size == 0 or not isinstance(size, int):
            allowed = allowed | new_array(trace.compare(size, "EQ", 0))
    check_all(allowed, ValueError, "Integers to negative integer powers are not allowed.")


@ufunc_method("outer")
def _outer(ufunc: np.ufunc, left: Any, right: Any, **options: Any) -> Any:
    first: Any = as_array(left)
    second = as_array(right)
    return call_ufunc(ufunc, first[(..., *[None] * len(second.sizes))], second, **options)
