"""`ufunc.reduce`, the functions that are thin covers for it, and `argmax` and its kin."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import inverse, permute
from ...ir.sizes import Sizes
from ...ir.types import Element, Tensor
from ..arrays.values import TracedArray, as_array, compilable, new_array, new_result
from ..context import current_trace, shape_pattern
from .broadcasting import as_mask, assign, read_as, require_broadcast, writable
from .elements import Elements
from .formulas import FORMULAS
from .orders import reduced_order
from .registry import implements, method, ufunc_method

UNSET: Any = np._NoValue

# The ufuncs whose terms may be regrouped, and whose formulas need no loop.
_REORDERABLE = {
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin, np.hypot),
    *(np.logaddexp, np.logaddexp2, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
    *(np.logical_and, np.logical_or, np.logical_xor),
}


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


def delivered(result: TracedArray, out: Any) -> TracedArray:
    """A result, or the `out` array of just its shape that it has been written to."""
    out = out[0] if isinstance(out, tuple) else out
    if out is None or out is ...:
        return result if out is None else as_array(result)
    target, trace = writable(out), current_trace()
    patterns = f"{shape_pattern(target.sizes)}, but the result has {shape_pattern(result.sizes)}"
    failure: tuple[Any, ...] = (ValueError, f"output has shape {patterns}")
    failure += target.sizes + result.sizes
    if len(target.sizes) != len(result.sizes):
        raise trace.failure(*failure)
    for size, wanted in zip(target.sizes, result.sizes, strict=True):
        trace.require(size, "EQ", wanted, *failure)
    assign(target, as_array(result))
    return target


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


@implements(np.sum)
@method("sum")
def sum_(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
    return reduce(np.add, a, axis, *args, **options)


@implements(np.prod)
@method("prod")
def prod(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
    return reduce(np.multiply, a, axis, *args, **options)


def _untyped_reduction(ufunc: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    def reduction(a: Any, axis: Any = None, *args: Any, **options: Any) -> Any:
        return reduce(ufunc, a, axis, options.pop("dtype", dtype), *args, **options)

    return reduction


max_ = implements(np.max, np.amax)(method("max")(_untyped_reduction(np.maximum)))
min_ = implements(np.min, np.amin)(method("min")(_untyped_reduction(np.minimum)))
implements(np.any)(method("any")(_untyped_reduction(np.logical_or, bool)))
implements(np.all)(method("all")(_untyped_reduction(np.logical_and, bool)))
implements(np.nanmax)(_untyped_reduction(np.fmax))
implements(np.nanmin)(_untyped_reduction(np.fmin))
