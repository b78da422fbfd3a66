"""Calls of ufuncs, and their methods: `reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.dialects.searches import ReduceSegments
from ...ir.layouts import inverse, permute
from ...ir.sizes import Sizes
from ...ir.types import Element
from ..arrays.arguments import axes_of, constant_of, integers, require_at_least
from ..arrays.broadcasting import (
    as_mask,
    assign,
    broadcast_shape,
    filled,
    output,
    read_as,
    read_mask,
    require_broadcast,
    select,
    write_out,
)
from ..arrays.declining import Unsupported, assume, assume_shape, decline_lossy
from ..arrays.elements import Elements, reduce_values
from ..arrays.indexing import Key, selection_of
from ..arrays.layouts import moveaxis, parse_order, reduced_order, result_order
from ..arrays.promotion import (
    as_operand,
    cast_operand,
    check_cast,
    converted,
    is_weak,
    result_dtype,
)
from ..arrays.scatter_gather import combiner, scatter
from ..arrays.types import (
    Arrays,
    Axes,
    Casting,
    DType,
    DTypeLike,
    Indices,
    Ndarray,
    Operand,
    Scalar,
    UfuncOut,
)
from ..arrays.values import (
    Traced,
    TracedArray,
    as_array,
    as_int,
    as_size,
    compilable,
    copy_of,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from ..context import current_trace
from .formulas import COMPARISONS, FORMULAS, evaluate, inner_loop, power_by_scalar
from .registry import (
    UFUNC_METHODS,
    UNSET,
    AsArray,
    Function,
    Lowering,
    Unset,
    call,
    fall_back,
    method,
    ufunc_method,
)

# NumPy leaves the special cases of a complex power to the C library, and ours are those of glibc.
_HAS_GNU_CPOW = sys.platform == "linux"

# These give the same result, but for rounding, however their terms are grouped.
_ASSOCIATIVE = (
    *(np.add, np.multiply, np.maximum, np.minimum, np.fmax, np.fmin),
    *(np.logical_and, np.logical_or, np.logical_xor),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor),
)
# `reduce` may reorder the terms of these.
_REORDERABLE = (*_ASSOCIATIVE, np.logaddexp, np.logaddexp2, np.hypot)
# These need no check and no loop for an element, so they can be the region of an op.
_COMBINERS = (*_REORDERABLE, np.subtract, np.divide)


@method("__array_ufunc__", of=Traced)
def apply_method(
    self: Traced, ufunc: np.ufunc, how: str, *inputs: object, **options: object
) -> object:
    if how == "__call__":
        return call_ufunc(ufunc, *inputs, **options)
    lowering = UFUNC_METHODS.get(how)
    result = lowering(ufunc, *inputs, **options) if lowering else NotImplemented
    return fall_back(getattr(ufunc, how), inputs, options) if result is NotImplemented else result


def call_ufunc(ufunc: np.ufunc, *inputs: object, **options: object) -> object:
    form: Function = _call_elementwise
    return form(ufunc, *inputs, **options) if ufunc in FORMULAS else call(ufunc, *inputs, **options)


def apply(ufunc: np.ufunc, *inputs: Operand, **options: object) -> TracedArray:
    """Call an elementwise ufunc that has one result."""
    result = call_ufunc(ufunc, *inputs, **options)
    assert isinstance(result, TracedArray)
    return result


@ufunc_method("__call__")
def _call_elementwise(
    ufunc: np.ufunc,
    *inputs: Operand,
    out: UfuncOut = None,
    where: Operand = True,
    dtype: DTypeLike = None,
    signature: tuple[DType | None, ...] | None = None,
    casting: Casting = "same_kind",
    order: Literal["C", "F", "K"] | None = "K",
    subok: bool = True,
) -> TracedArray | Arrays:
    operands = list(map(as_operand, inputs))
    outs = list(map(output, out if isinstance(out, tuple) else [out] * ufunc.nout))
    if where is not True and any(target is None for target in outs):
        raise Unsupported("`where` without `out`, which warns,")
    if ufunc in COMPARISONS:
        operands = list(map(_comparable, operands, operands[::-1]))
    if dtype is not None:
        signature = (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout
    if casting in ("no", "equiv") and any(map(is_weak, operands)):
        raise Unsupported  # `resolve_dtypes` crashes on these.
    kinds = [x.dtype if isinstance(x, TracedArray) else python_type_of(x) for x in operands]
    if all(map(is_weak, operands)) and (signature is None or ufunc.nin == 1):
        kinds = [
            as_array(x).dtype if ufunc.nin == 1 else np.dtype(python_type_of(x)) for x in operands
        ]
    dtypes = loop_dtypes(ufunc, (*kinds, *map(dtype_of, outs)), signature, casting)
    arrays = list(map(cast_operand, operands, dtypes))
    masks = [] if where is True else [as_mask(where)]
    # An inner loop does not fuse with a broadcast, so it runs on its operands' own shape.
    targets = [each for each in outs if each is not None and ufunc in FORMULAS]
    if targets:
        shape = targets[0].sizes
        for other in targets[1:]:
            assume_shape(other.sizes, shape, "a pair of outputs of different shapes")
        for array in (*arrays, *masks):
            require_broadcast(array.sizes, shape)
    else:
        shape = broadcast_shape([array.sizes for array in (*arrays, *masks)])
    if ufunc is np.power and dtypes[1].kind == "i":
        _check_exponents(arrays[1], masks, shape)
    if ufunc in (np.power, np.float_power) and dtypes[0].kind == "c" and not _HAS_GNU_CPOW:
        for array in arrays:
            assume_all(apply(np.isfinite, array), "a complex power of numbers that are not finite")
    axes = parse_order(order, arrays, len(shape)) or result_order(targets or arrays, len(shape))
    values = [read_as(x, shape, axes, compilable(t)) for x, t in zip(arrays, dtypes, strict=False)]
    formula = FORMULAS.get(ufunc) or functools.partial(inner_loop, ufunc, dtypes[ufunc.nin :])
    if ufunc is np.power and dtypes[1].char in "fd" and all(n == 1 for n in arrays[1].sizes):
        formula = power_by_scalar
    computed = formula(*map(Elements, values))
    parts = computed if isinstance(computed, tuple) else [computed]
    results = []
    for part, wanted, target in zip(parts, dtypes[ufunc.nin :], outs, strict=True):
        part = part.to(compilable(wanted))
        value = part.apply(mhlo.COPY).value if part.value in values else part.value
        if target is None:
            results.append((new_array if out is ... else new_result)(value, axes))
        elif masks and (target.dtype.kind != wanted.kind or target.itemsize > wanted.itemsize):
            raise Unsupported  # NumPy converts the elements that it skips there and back.
        else:
            assign(target, new_array(value, axes), *masks)
            results.append(target)
    return tuple(results) if ufunc.nout > 1 else results[0]


def scalar_power(base: Scalar, exponent: Scalar) -> TracedArray:
    """`**` on NumPy's scalars, which takes none of the shortcuts of the ufunc's loops."""
    if (dtype := result_dtype(base, exponent)).kind != "f":
        return apply(np.power, base, exponent)
    x, y = (Elements(converted(each, dtype).read()) for each in (base, exponent))
    return new_result(evaluate(np.power, x, y).to(compilable(dtype)).value)


def dtype_of(out: TracedArray | None) -> DType | None:
    return None if out is None else out.dtype


def loop_dtypes(
    ufunc: np.ufunc,
    given: tuple[DType | type | None, ...],
    signature: tuple[DType | None, ...] | None,
    casting: Casting,
    reduction: bool = False,
) -> tuple[DType, ...]:
    """The dtypes of the inner loop that NumPy would run."""
    resolve = functools.partial(ufunc.resolve_dtypes, casting=casting, reduction=reduction)
    return resolve(given) if signature is None else resolve(given, signature=signature)


def _comparable(number: Scalar, other: Scalar) -> Scalar:
    """A Python int in a form that compares exactly, even if the other's type cannot hold it."""
    is_int = python_type_of(number) is int
    if not (is_int and isinstance(other, TracedArray) and other.element.kind in "iu"):
        return number
    limits, size, facts = np.iinfo(other.element.dtype), as_size(number), current_trace().facts
    if isinstance(size, int):
        return number if limits.min <= size <= limits.max else np.inf if size > 0 else -np.inf
    most = min(limits.max, 2**63 - 1)
    fits = facts.assume_at_least(size, limits.min) and facts.assume_at_least(most, size)
    return number if fits else as_array(number)


def _check_exponents(exponents: TracedArray, masks: list[TracedArray], shape: Sizes) -> None:
    trace, known = current_trace(), Elements(exponents.read()).known
    if exponents.element.kind != "i" or (known is not None and known.real >= 0):
        return
    allowed = exponents >= 0
    for mask in masks:
        allowed = allowed | ~mask
    for size in shape:
        if size == 0 or not isinstance(size, int):
            allowed = allowed | new_array(trace.compare(size, "EQ", 0))
    check_all(allowed, ValueError, "Integers to negative integer powers are not allowed.")


@ufunc_method("outer")
def _outer(ufunc: np.ufunc, left: Operand, right: Operand, **options: object) -> object:
    rank = as_array(right).ndim
    first = left if _stays_weak(left) else as_array(left)[(..., *[None] * rank)]
    return call_ufunc(ufunc, first, right if _stays_weak(right) else as_array(right), **options)


def _stays_weak(operand: Operand) -> bool:
    """Older versions of NumPy make an array of a Python number, and so give it a dtype."""
    is_number = python_type_of(operand) in (int, float, complex)
    return is_number and np.add.outer(np.int8(0), 0).dtype == np.int8


def reduced_axes(array: TracedArray, axis: Axes) -> tuple[int, ...]:
    if axis is None or isinstance(axis, tuple):
        return axes_of(array, axis)
    return () if not array.ndim and as_int(axis) in (0, -1) else axes_of(array, as_int(axis))


def extreme(element: Element, is_least: bool) -> complex:
    """The least or the greatest value of a type."""
    if element.kind in "iu":
        return np.iinfo(element.dtype).min if is_least else np.iinfo(element.dtype).max
    infinity = -np.inf if is_least else np.inf
    return {"b": not is_least, "f": infinity, "c": complex(infinity, infinity)}[element.kind]


def _identity(ufunc: np.ufunc, element: Element) -> complex:
    """A term that changes no result, which even `maximum` has."""
    if ufunc.identity is not None:
        identity: complex = np.array(ufunc.identity).astype(element.dtype).item()
        return identity
    if ufunc in (np.fmax, np.fmin) and element.kind in "fc":
        return np.nan
    return extreme(element, ufunc in (np.maximum, np.fmax))


def max_or_min(direction: str, best: Elements, x: Elements) -> Elements:
    """The greater or the less of two, or a NaN. Either zero may win, which halves the work."""
    chosen = x.compare(direction, best).select(x, best)
    return x.is_nan().select(x, chosen) if x.kind == "f" else chosen


def reduction_result(
    value: Value, order: Sequence[int], axes: Sequence[int], keepdims: bool | Unset
) -> TracedArray:
    """The result of reducing some axes of an array that was read in `order`."""
    if keepdims is not UNSET and keepdims and axes:
        kept = iter(value.shape)
        shape = tuple(1 if axis in axes else next(kept) for axis in order)
        return new_array(mhlo.Reshape(value, shape), order)
    return new_result(value, inverse(inverse([axis for axis in order if axis not in axes])))


@ufunc_method("reduce")
def reduce(
    ufunc: np.ufunc,
    array: AsArray,
    axis: int | tuple[int, ...] | None = 0,
    dtype: DTypeLike = None,
    out: UfuncOut = None,
    keepdims: bool = False,
    initial: Scalar | Unset | None = UNSET,
    where: Operand = True,
) -> TracedArray:
    if ufunc not in _REORDERABLE:
        raise Unsupported
    axes, order = reduced_axes(array, axis), reduced_order([array], array.ndim)
    given = dtype_of(output(out)), array.dtype, None
    signature = None if dtype is None else (np.dtype(dtype), None, None)
    element = compilable(loop_dtypes(ufunc, given, signature, "unsafe", reduction=True)[0])
    if (target := output(out)) is not None:
        decline_lossy(target.element, element)  # NumPy reads it too.
    if initial is None or (initial is UNSET and ufunc.identity is None):
        _require_terms(ufunc, permute(array.sizes, axes), where)
    terms = Elements(read_as(array, array.sizes, order, element)).widened()
    identity, combine = _identity(ufunc, terms.element), functools.partial(evaluate, ufunc)
    if is_masked(where):
        terms = read_mask(where, array.sizes, order).select(terms, identity)
    if axes:
        dimensions = [order.index(axis) for axis in axes]
        if terms.kind == "f" and ufunc in (np.maximum, np.minimum):
            combine = functools.partial(max_or_min, "GT" if ufunc is np.maximum else "LT")
        (value,) = reduce_values([terms.value], [identity], dimensions, lambda *xs: [combine(*xs)])
        total = Elements(value)
    else:
        total = combine(terms.like(identity), terms)
    if initial is not None and not isinstance(initial, Unset):
        start, shape = filled((), initial, element.dtype), total.value.shape
        total = combine(Elements(read_as(start, shape, range(len(shape)), total.element)), total)
    return write_out(
        reduction_result(total.to(element).value, order, axes, keepdims), out, casts=True
    )


def is_masked(where: object) -> bool:
    return where is not True and where is not UNSET


def _require_terms(ufunc: np.ufunc, sizes: Sizes, where: Operand) -> None:
    if is_masked(where):
        raise Unsupported
    message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
    for size in sizes:
        require_at_least(size, 1, message)


def _all(condition: TracedArray) -> Value:
    return (reduce(np.logical_and, condition, None) if condition.sizes else condition).read()


def check_all(condition: TracedArray, error: type[Exception], message: str) -> None:
    """Stage an error for when any element of a bool array is false."""
    current_trace().check(_all(condition), error, message)


def assume_all(condition: TracedArray, otherwise: str) -> None:
    """Exit if any element of a bool array is false. `otherwise` names that case."""
    if (known := constant_of(condition)) is None:
        assume(_all(condition), otherwise)
    elif not known.all():
        raise Unsupported(otherwise)


def is_nan(a: TracedArray) -> TracedArray:
    return apply(np.isnan, a)


def nan_replaced(a: TracedArray, replacement: float) -> TracedArray:
    return select(is_nan(a), replacement, a) if a.dtype.kind in "fc" else a


def untyped_reduction(ufunc: np.ufunc, dtype: DTypeLike = None) -> Lowering:
    """A function such as `np.max`, which has no `dtype` among its positional parameters."""
    return lambda a, axis=None, *args, **options: reduce(
        ufunc, a, axis, options.pop("dtype", dtype), *args, **options
    )


def _accumulated_terms(
    ufunc: np.ufunc, terms: TracedArray, axis: int | None, dtype: DTypeLike, out: UfuncOut
) -> tuple[TracedArray, int]:
    """The operand in the type that NumPy accumulates it in, and the axis."""
    if not terms.ndim or (axis is None and terms.ndim > 1):
        raise Unsupported
    if dtype is None and (dtype := dtype_of(output(out))) is not None:
        check_cast(terms.dtype, dtype, "safe")
    dtype = ufunc.accumulate(np.empty(0, terms.dtype), dtype=dtype).dtype
    return terms.astype(dtype), normalize_axis_index(0 if axis is None else axis, terms.ndim)


@ufunc_method("accumulate")
def accumulate(
    ufunc: np.ufunc,
    array: AsArray,
    axis: int | None = 0,
    dtype: DTypeLike = None,
    out: UfuncOut = None,
) -> TracedArray:
    if ufunc not in _COMBINERS:
        raise Unsupported
    terms, axis = _accumulated_terms(ufunc, array, axis, dtype, out)
    order, body = result_order([array], terms.ndim), combiner(ufunc, terms.element)
    op = mhlo.Cumulative((terms.transposed(order).read(),), order.index(axis), body)
    return write_out(new_array(op, order), out)


@ufunc_method("reduceat")
def reduceat(
    ufunc: np.ufunc,
    array: AsArray,
    indices: Indices,
    axis: int | None = 0,
    dtype: DTypeLike = None,
    out: UfuncOut = None,
) -> TracedArray:
    if ufunc not in _ASSOCIATIVE:
        raise Unsupported
    terms, axis = _accumulated_terms(ufunc, array, axis, dtype, out)
    starts, size = integers(indices).astype(np.intp), python_int(terms.sizes[axis])
    if starts.ndim != 1:
        raise ValueError("the indices of reduceat must be one-dimensional")
    message = f"index out-of-bounds in {ufunc.__name__}.reduceat"
    check_all((starts >= 0) & (starts < size), IndexError, message)
    stops = filled(starts.sizes, size, np.intp)
    stops[:-1] = starts[1:]
    is_narrow_sum = ufunc is np.add and terms.dtype.kind == "f"
    rows = moveaxis(terms.astype(np.float64) if is_narrow_sum else terms, axis, -1)
    op = ReduceSegments(rows.read(), starts.read(), stops.read(), combiner(ufunc, rows.element))
    totals = moveaxis(new_array(op), -1, axis)
    return write_out(copy_of(totals, result_order([array], terms.ndim), terms.element), out)


@ufunc_method("at")
def at(ufunc: np.ufunc, a: Ndarray, indices: Key, b: Operand | None = None, /) -> None:
    if ufunc not in _COMBINERS or b is None or not a.ndim:
        raise Unsupported
    a.check_writable()
    values = as_array(b)
    working = ufunc.resolve_dtypes((a.dtype, values.dtype, None))[-1]
    if working != a.dtype and not _is_exact_in(a.dtype, b, ufunc):
        raise Unsupported
    selection = selection_of(a, indices)
    if values.ndim > selection.rank:
        raise Unsupported
    if positions := selection.checked_indices():
        scatter(selection.view, positions, selection.broadcast(values, a.dtype), ufunc)
    else:
        apply(ufunc, selection.view, values, out=selection.view, casting="unsafe")


def _is_exact_in(dtype: DType, value: Operand, ufunc: np.ufunc) -> bool:
    """Whether converting the value first gives what converting each wider result does."""
    given = as_array(value).dtype
    wraps = ufunc in (np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or)
    if dtype.kind in "iu":
        return wraps and np.promote_types(dtype, given).kind in "iu"
    contents = constant_of(value) if dtype.kind == "f" else None
    return contents is not None and np.array_equal(contents.astype(dtype), contents)
