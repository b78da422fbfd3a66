"""Calls of ufuncs, and their methods: `reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.searches import ReduceSegments
from ...ir.layouts import inverse, permute
from ...ir.sizes import Sizes
from ...ir.types import Element, Tensor
from ..arrays.arguments import NDArray, integers, known, operand
from ..arrays.broadcasting import (
    as_mask,
    assign,
    broadcast_shape,
    delivered,
    filled,
    read_as,
    require_broadcast,
    writable,
)
from ..arrays.elements import Elements
from ..arrays.indexing import selection_of
from ..arrays.layouts import laid_out, reduced_order, result_order
from ..arrays.promotion import as_operand, cast_operand, is_weak
from ..arrays.scatter_gather import combiner, scatter
from ..arrays.values import (
    Traced,
    TracedArray,
    as_array,
    as_size,
    compilable,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from ..context import current_trace
from .formulas import COMPARISONS, FORMULAS
from .registry import UFUNC_METHODS, call, fall_back, method, ufunc_method

UNSET: Any = np._NoValue

# The ufuncs whose terms may be regrouped, and whose formulas need no loop.
_REORDERABLE = {
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.hypot),
    *(np.logaddexp, np.logaddexp2, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
    *(np.logical_and, np.logical_or, np.logical_xor),
}

# These give the same result, but for rounding, however their terms are grouped.
_ASSOCIATIVE = (
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin),
    *(np.logical_and, np.logical_or, np.logical_xor),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor),
)
# These need no check and no loop for an element, so they can be the region of an op.
_COMBINERS = (*_ASSOCIATIVE, np.subtract, np.divide, np.logaddexp, np.logaddexp2, np.hypot)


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


def reduced_axes(array: TracedArray, axis: Any) -> tuple[int, ...]:
    rank = len(array.sizes)
    if axis is None:
        return tuple(range(rank))
    if not rank and not isinstance(axis, tuple) and operator.index(axis) in (0, -1):
        return ()
    return normalize_axis_tuple(axis if isinstance(axis, tuple) else operator.index(axis), rank)


def extreme(element: Element, is_least: bool) -> Any:
    if element.kind in "iu":
        return getattr(np.iinfo(element.dtype), "min" if is_least else "max")
    infinity = -np.inf if is_least else np.inf
    return {"b": not is_least, "f": infinity, "c": complex(infinity, infinity)}[element.kind]


def _neutral(ufunc: np.ufunc, element: Element) -> Any:
    """A term that changes no result, which even `maximum` has."""
    if ufunc.identity is not None:
        return np.array(ufunc.identity).astype(element.dtype)[()]
    if ufunc in (np.fmax, np.fmin) and element.kind in "fc":
        return np.nan
    return extreme(element, ufunc in (np.maximum, np.fmax))


def reduce_values(
    terms: Sequence[Value],
    neutrals: Sequence[Any],
    dimensions: Sequence[int],
    combine: Callable[..., Sequence[Elements]],
) -> Sequence[Value]:
    build, elements = current_trace().build, [each.element for each in terms]
    inits = tuple(map(build, map(mhlo.constant, neutrals, elements)))
    body = build.region(
        [Tensor((), element) for element in elements] * 2,
        lambda *values: [each.value for each in combine(*map(Elements, values))],
    )
    return build.emit(mhlo.Reduce(tuple(terms), inits, tuple(sorted(dimensions)), body))


def better(direction: str, best: Elements, x: Elements) -> Elements:
    """NaN is best. NumPy does not say which of two zeros wins, which saves half the work."""
    chosen = x.compare(direction, best).select(x, best)
    return x.is_nan().select(x, chosen) if x.kind == "f" else chosen


def arranged(value: Value, order: Sequence[int], axes: Sequence[int], keepdims: Any) -> Any:
    """The result of reducing some axes of an array that was read in `order`."""
    if keepdims and axes:
        kept = iter(value.shape)
        shape = tuple(1 if axis in axes else next(kept) for axis in order)
        return new_array(current_trace().build(mhlo.Reshape(value, shape)), order)
    return new_result(value, inverse(inverse([axis for axis in order if axis not in axes])))


@ufunc_method("reduce")
def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = UNSET,
    where: Any = True,
) -> Any:
    if ufunc not in _REORDERABLE:
        return NotImplemented
    a, out = as_array(array), out[0] if isinstance(out, tuple) else out
    axes, order = reduced_axes(a, axis), reduced_order([a], len(a.sizes))
    element = _accumulated(ufunc, a, dtype, out)
    has_initial = initial is not UNSET and initial is not None
    if not has_initial and (ufunc.identity is None or initial is None):
        _require_terms(ufunc, permute(a.sizes, axes), where)
    terms = Elements(read_as(a, a.sizes, order, element)).widened()
    neutral, combine = _neutral(ufunc, terms.element), FORMULAS[ufunc]
    if where is not True and where is not UNSET:
        mask = as_mask(where)
        require_broadcast(mask.sizes, a.sizes)
        terms = Elements(read_as(mask, a.sizes, order, mask.element)).select(terms, neutral)
    if axes:
        dimensions = [order.index(axis) for axis in axes]
        if terms.kind == "f" and ufunc in (np.maximum, np.minimum):
            combine = functools.partial(better, "GT" if ufunc is np.maximum else "LT")
        (value,) = reduce_values([terms.value], [neutral], dimensions, lambda *xs: [combine(*xs)])
        total = Elements(value)
    else:
        total = combine(terms.like(neutral), terms)
    if has_initial:
        start = new_array(current_trace().build(tensor.Empty((), element)))
        assign(start, initial)
        shape = total.value.shape
        total = combine(Elements(read_as(start, shape, range(len(shape)), total.element)), total)
    keepdims = keepdims is not UNSET and keepdims
    return delivered(arranged(total.to(element).value, order, axes, keepdims), out)


def _accumulated(ufunc: np.ufunc, a: TracedArray, dtype: Any, out: Any) -> Element:
    wanted = None if out is None or out is ... else writable(out).element.dtype
    fixed: Any = {} if dtype is None else {"signature": (np.dtype(dtype), None, None)}
    given = (wanted, a.element.dtype, None)
    return compilable(ufunc.resolve_dtypes(given, casting="unsafe", reduction=True, **fixed)[0])


def _require_terms(ufunc: np.ufunc, sizes: Sizes, where: Any) -> None:
    name = ufunc.__name__
    if where is not True and where is not UNSET:
        raise ValueError(
            f"reduction operation '{name}' does not have an identity, "
            "so to use a where mask one has to specify 'initial'"
        )
    message = f"zero-size array to reduction operation {name} which has no identity"
    for size in sizes:
        current_trace().require(size, "GE", 1, ValueError, message)


def check_all(condition: Any, error: type[Exception], message: str) -> None:
    """Stage an error for when any element of a bool array is false."""
    holds = reduce(np.logical_and, condition, None) if condition.sizes else condition
    current_trace().check(holds.read(), error, message)


def untyped_reduction(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        return reduce(ufunc, a, axis, options.pop("dtype", dtype), *args, **options)

    return reduction


def _accumulated_terms(
    ufunc: np.ufunc, array: Any, axis: Any, dtype: Any, out: Any
) -> tuple[NDArray, int]:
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
    terms, axis = _accumulated_terms(ufunc, array, axis, dtype, out)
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
    terms, axis = _accumulated_terms(ufunc, array, axis, dtype, out)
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
    selection = selection_of(a, indices)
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
