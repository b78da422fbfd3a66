"""The ufunc methods `accumulate`, `reduceat` and `at`, and the running totals built on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.dialects import mhlo
from ...ir.dialects.searches import ReduceSegments
from ..arrays.values import new_array, python_int
from ..context import current_trace
from ..numpy.orders import result_order
from ..numpy.reductions import check_all, delivered
from ..numpy.registry import implements, ufunc_method
from .advanced_indexing import select
from .basics import NDArray, known, operand, operand_along, replaced
from .creation import filled
from .joining import concatenate
from .scatter_gather import combiner, scatter
from .selection import integers

# These give the same result, but for rounding, however their terms are grouped.
_ASSOCIATIVE = (
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin),
    *(np.logical_and, np.logical_or, np.logical_xor),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor),
)
# These need no check and no loop for an element, so they can be the region of an op.
_COMBINERS = (*_ASSOCIATIVE, np.subtract, np.divide, np.logaddexp, np.logaddexp2, np.hypot)


def _terms(ufunc: np.ufunc, array: Any, axis: Any, dtype: Any, out: Any) -> tuple[NDArray, int]:
    """The operand in the type that NumPy accumulates it in, and the axis."""
    terms = operand(array)
    if not terms.ndim:
        raise TypeError("cannot accumulate or reduce on a scalar")
    out = out[0] if isinstance(out, tuple) else out
    dtype = out.dtype if dtype is None and out is not None else dtype
    dtype = ufunc.accumulate(np.empty(0, terms.dtype), dtype=dtype).dtype
    return terms.astype(dtype), normalize_axis_index(0 if axis is None else axis, terms.ndim)


@ufunc_method("accumulate")
def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> NDArray:
    if ufunc not in _COMBINERS:
        return NotImplemented
    terms, axis = _terms(ufunc, array, axis, dtype, out)
    order = result_order([operand(array)], terms.ndim)
    op = mhlo.Cumulative(
        (terms.transposed(order).read(),), order.index(axis), combiner(ufunc, terms.element)
    )
    return delivered(new_array(current_trace().build(op), order), out)


@ufunc_method("reduceat")
def reduceat(
    ufunc: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> NDArray:
    if ufunc not in _ASSOCIATIVE:
        return NotImplemented
    terms, axis = _terms(ufunc, array, axis, dtype, out)
    starts, size = integers(indices).astype(np.intp), python_int(terms.sizes[axis])
    if starts.ndim != 1:
        raise ValueError("the indices of reduceat must be one-dimensional")
    message = f"index out-of-bounds in {ufunc.__name__}.reduceat"
    check_all((starts >= 0) & (starts < size), IndexError, message)
    stops = filled(starts.sizes, size, np.intp)
    stops[:-1] = starts[1:]
    is_narrow_sum = ufunc is np.add and terms.dtype.kind == "f"
    rows = np.moveaxis(terms.astype(np.float64) if is_narrow_sum else terms, axis, -1)
    op = ReduceSegments(rows.read(), starts.read(), stops.read(), combiner(ufunc, rows.element))
    totals = np.moveaxis(operand(new_array(current_trace().build(op))), -1, axis)
    return delivered(totals.astype(terms.dtype, order="C"), out)


@ufunc_method("at")
def at(ufunc: np.ufunc, a: NDArray, indices: Any, b: Any = None, /) -> Any:
    if ufunc not in _COMBINERS or b is None or not a.ndim:
        return NotImplemented
    a.check_writable()
    values = operand(b)
    working = ufunc.resolve_dtypes((a.dtype, values.dtype, None))[-1]
    if working != a.dtype and not _is_exact_in(a.dtype, b, ufunc):
        return NotImplemented
    selection = select(a, indices)
    if positions := selection.checked_indices():
        scatter(selection.view, positions, selection.spread(values, a.dtype), ufunc)
    else:
        ufunc(selection.view, values, out=selection.view, casting="unsafe")
    return None


def _is_exact_in(dtype: np.dtype[Any], value: Any, ufunc: np.ufunc) -> bool:
    """Whether converting the value first gives what converting each wider result does."""
    given = operand(value).dtype
    wraps = ufunc in (np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or)
    if dtype.kind in "iu":
        return wraps and np.promote_types(dtype, given).kind in "iu"
    contents = known(value)
    return dtype.kind == "f" and contents is not None and (contents.astype(dtype) == contents).all()


def _running(ufunc: np.ufunc, skips_nan: bool) -> Callable[..., NDArray]:
    def totals(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> NDArray:
        terms, axis = operand_along(a, axis)
        if skips_nan and terms.dtype.kind in "fc":
            terms = np.where(np.isnan(terms), ufunc.identity, terms)
        return accumulate(ufunc, terms, axis, dtype, out)

    return totals


def _cumulative(ufunc: np.ufunc) -> Callable[..., NDArray]:
    def totals(
        x: Any,
        /,
        *,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> NDArray:
        if axis is None and operand(x).ndim > 1:
            raise ValueError("For arrays which have more than one dimension, axis is required.")
        terms, axis = operand_along(x, axis)
        result = accumulate(ufunc, terms, axis, dtype)
        if include_initial:
            initial = filled(replaced(result.sizes, axis, 1), ufunc.identity, result.dtype)
            result = concatenate([initial, result], axis)
        return delivered(result, out)

    return totals


implements(np.cumsum)(_running(np.add, skips_nan=False))
implements(np.cumprod)(_running(np.multiply, skips_nan=False))
implements(np.nancumsum)(_running(np.add, skips_nan=True))
implements(np.nancumprod)(_running(np.multiply, skips_nan=True))
implements(np.cumulative_sum)(_cumulative(np.add))
implements(np.cumulative_prod)(_cumulative(np.multiply))
