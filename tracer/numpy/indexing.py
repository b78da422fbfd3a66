"""Indexing: subscripts, taking and putting elements, diagonals, and stride tricks."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise, other_axes
from ...ir.dialects.searches import Compress
from ...ir.layouts import permute
from ...ir.sizes import Size, ceildiv, dot, floordiv, maximum, minimum, mod, product, total
from ...ir.types import dense_strides
from ..arrays.arguments import (
    as_shape,
    axes_of,
    count,
    counts,
    entries,
    integers,
    iota,
    operand_along,
    require_at_least,
    require_equal,
    require_sizes,
)
from ..arrays.broadcasting import assign, destination, filled, overlaps, select, write_out
from ..arrays.declining import Unsupported, assume_shape, assume_size, assume_within
from ..arrays.indexing import Index, Key, basic_window, is_basic, selection_of, whole_mask
from ..arrays.layouts import has_dense_storage, is_c_contiguous, is_contiguous, restrided
from ..arrays.promotion import check_cast, converted, result_dtype
from ..arrays.scatter_gather import (
    compressed,
    cycled,
    in_bounds,
    same_contents,
    scatter,
    take_along,
    true_positions,
    unravel,
)
from ..arrays.types import (
    Arrays,
    Axes,
    DTypeLike,
    Integer,
    Mode,
    Ndarray,
    Operand,
    Out,
    ShapeLike,
    WideInteger,
)
from ..arrays.values import (
    TracedArray,
    as_array,
    as_size,
    copy_of,
    new_array,
    new_result,
    python_int,
    python_type_of,
)
from ..arrays.views import Strided
from ..context import current_trace
from ..errors import refusal
from .creation import tri
from .registry import AsArray, call, implements, method
from .ufuncs import check_all


def _names_an_element(entries: tuple[Index, ...], part: TracedArray) -> bool:
    return not part.sizes and not any(entry is ... for entry in entries)


@method("__getitem__")
def getitem(array: TracedArray, key: Key) -> TracedArray:
    entries = key if isinstance(key, tuple) else (key,)
    if not all(map(is_basic, entries)):
        mask = whole_mask(array, entries)
        return (
            selection_of(array, key).read().unboxed() if mask is None else compressed(array, mask)
        )
    part = array.windowed(basic_window(array, entries))
    if _names_an_element(entries, part):
        return new_result(part.read() if entries else mhlo.COPY(part.read()))
    # NumPy takes a rank-0 array as an advanced index, which copies.
    has_array = any(python_type_of(entry) is np.ndarray for entry in entries)
    return copy_of(part) if has_array else part


@method("__setitem__")
def setitem(array: TracedArray, key: Key, value: Operand) -> None:
    if array.is_scalar:
        name = array.python_type.__name__
        raise TypeError(f"'numpy.{name}' object does not support item assignment")
    array.check_writable()
    entries = key if isinstance(key, tuple) else (key,)
    if not all(map(is_basic, entries)):
        return _advanced_setitem(array, entries, value)
    part = array.windowed(basic_window(array, entries))
    if _names_an_element(entries, part) and call(np.ndim, value):
        raise Unsupported("setting an element to a sequence")
    assign(part, value)


def _advanced_setitem(array: TracedArray, key: tuple[Index, ...], value: Operand) -> None:
    if (mask := whole_mask(array, key)) is not None:
        if as_array(value).ndim > 1:
            # NumPy minds only where the mask has the array's very shape.
            uncovered = sum(map(operator.sub, array.sizes, as_array(key[0]).sizes))
            message = "NumPy boolean array indexing assignment requires a 0 or 1-d input"
            current_trace().require(uncovered, "NE", 0, TypeError, message)
        elif (everywhere := _unmasked(value, mask, array.dtype)) is not None:
            assign(array, select(mask, everywhere, array))
            return
    selection = selection_of(array, key if mask is None else mask)
    # NumPy finds fault with the value before it looks at the indices.
    updates = selection.broadcast(value, array.dtype)
    scatter(selection.view, selection.checked_indices(), updates)


def _unmasked(value: Operand, mask: TracedArray, dtype: DTypeLike) -> TracedArray | None:
    """What `a[mask] = value` would write if all were selected, where that can be said.

    It can for a scalar, and for `f(b[mask], c[mask])`. The write is then a vectorized select.
    """
    sizes = as_array(value).sizes
    if sizes in ((), (1,)):
        return filled(sizes, value, dtype)
    build, flags = current_trace().build, mask.ravel().read()
    found: dict[Value, Value | None] = {}

    def whole_of(selected: Value) -> Value | None:
        if selected not in found:
            found[selected] = rebuild(selected) if selected.shape else selected
        return found[selected]

    def rebuild(selected: Value) -> Value | None:
        match op := selected.producer:
            case Compress() if same_contents(op.mask, flags):
                return op.operand
            case mhlo.BroadcastInDim(operand=scalar) if not scalar.shape:
                return build(mhlo.BroadcastInDim(scalar, flags.shape, ()))
            case tensor.InsertSlice() if op.covers(op.dest.shape):
                return whole_of(op.source)
            case Pointwise() if all(len(x.shape) < 2 and whole_of(x) for x in op.operands):
                return build(op.rebuilt(lambda x: found[x] or x, {}, lambda block: block))
        return None

    positions = true_positions(mask)
    whole = whole_of(as_array(value).read()) if sizes == positions.sizes else None
    return None if whole is None else new_array(whole).astype(dtype).reshape(mask.shape)


def _within(indices: TracedArray, size: Size, axis: int, mode: Mode) -> TracedArray:
    if mode == "raise":
        return in_bounds(indices, size, axis)
    message = "cannot do a non-empty take from an empty axes."
    current_trace().require(size, "GE", minimum(product(indices.sizes), 1), IndexError, message)
    wide = indices.astype(np.intp)
    return wide % python_int(size) if mode == "wrap" else wide.clip(0, python_int(size - 1))


@implements(np.take)
def take(
    a: Operand, indices: Operand, axis: int | None = None, out: Out = None, mode: Mode = "raise"
) -> TracedArray:
    array, axis = operand_along(a, axis)
    picked = take_along(
        array, _within(integers(indices, "same_kind"), array.sizes[axis], axis, mode), axis
    )
    return write_out(picked.unboxed(), out)


@implements(np.compress)
def compress(
    condition: AsArray, a: Operand, axis: int | None = None, out: Out = None
) -> TracedArray:
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, true_positions(condition), axis, out)


def _key_along(array: TracedArray, indices: TracedArray, axis: int) -> Arrays:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if (rank := array.ndim) != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return tuple(indices if k == axis else iota(n, k, rank) for k, n in enumerate(array.sizes))


@implements(np.take_along_axis)
def take_along_axis(arr: Ndarray, indices: Ndarray, axis: int | None = -1) -> TracedArray:
    array, axis = operand_along(arr, axis)
    return array[_key_along(array, indices, axis)]


def _put_flat(array: TracedArray, indices: TracedArray, values: Operand) -> None:
    array[tuple(unravel(indices, array.sizes))] = values


@implements(np.put_along_axis)
def put_along_axis(arr: Ndarray, indices: Ndarray, values: Operand, axis: int | None) -> None:
    array, along = operand_along(destination(arr), axis)
    key = _key_along(array, indices, along)
    if axis is None:
        # Otherwise, the versions of NumPy differ in whether values repeat, or are written at all.
        if not is_contiguous(arr) or overlaps(arr, [indices, values]):
            raise Unsupported
        if sizes := as_array(values).sizes:
            assume_shape(sizes, indices.sizes, "`put_along_axis` with values that do not fit")
    array[key] = values


@implements(np.put)
def put(a: Ndarray, ind: Operand, v: Operand, mode: Mode = "raise") -> None:
    array = destination(a)
    indices = _within(integers(ind).ravel(), product(array.sizes), 0, mode)
    if (values := cycled(v, iota(indices.sizes[0]), array.dtype)) is not None:
        _put_flat(array if array.ndim else array[None], indices, values)


def _put_where(target: Operand, mask: TracedArray, values: Operand, by_count: bool) -> None:
    """Each flagged element takes the value at its position, or at its count among the flagged."""
    array, flags = destination(target), mask.astype(bool)
    if overlaps(array, [mask, values]):
        raise Unsupported
    if python_type_of(values) is np.ndarray:
        check_cast(as_array(values).dtype, array.dtype, "safe")
    require_equal(product(flags.sizes), product(array.sizes), "mask and data must be the same size")
    flags = flags.reshape(array.shape)
    positions = flags.cumsum() - 1 if by_count else iota(product(array.sizes))
    if (chosen := cycled(values, positions.reshape(array.shape), array.dtype)) is not None:
        assign(array, select(flags, chosen, array))


@implements(np.putmask)
def putmask(a: Ndarray, /, mask: AsArray, values: Operand) -> None:
    _put_where(a, mask, values, by_count=False)


@implements(np.place)
def place(arr: Ndarray, mask: AsArray, vals: Operand) -> None:
    assume_size(product(as_array(vals).sizes), "GE", 1, "`place` with no values")
    _put_where(arr, mask, vals, by_count=True)


@implements(np.choose)
def choose(
    a: AsArray, choices: Sequence[Operand], out: Out = None, mode: Mode = "raise"
) -> TracedArray:
    options = list(choices)
    if out is not None and overlaps(out, [a, choices]):
        raise Unsupported
    index, dtype = a.astype(np.intp, casting="safe"), result_dtype(*options)
    if mode == "raise":
        is_valid = (index >= 0) & (index < len(options))
        check_all(is_valid, ValueError, "invalid entry in choice array")
    else:
        index = _within(index, len(options), 0, mode)
    result = converted(options[0], dtype)
    for k, option in enumerate(options):
        result = select(index == k, converted(option, dtype), result)
    return write_out(result.copy().unboxed(), out)


@implements(np.select)
def _select_cases(
    condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0
) -> TracedArray:
    conditions, choices = list(map(as_array, condlist)), list(choicelist)
    if len(conditions) != len(choices) or not conditions:
        raise ValueError("list of cases must be same length as list of conditions, and not empty")
    if any(condition.dtype != bool for condition in conditions):
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    dtype = result_dtype(*choices, default)
    result = converted(default, dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        result = select(condition, converted(choice, dtype), result)
    return result


@implements(np.nonzero)
def nonzero(a: AsArray) -> Arrays:
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d.")
    return tuple(unravel(true_positions(a), a.sizes))


@implements(np.trim_zeros)
def trim_zeros(
    filt: Ndarray, trim: Literal["fb", "bf", "f", "b"] = "fb", axis: Axes = None
) -> TracedArray:
    if not filt.ndim:
        raise Unsupported
    array, ends = filt, trim
    key = [slice(None)] * array.ndim
    for along in axes_of(array, axis):
        size, is_used = array.shape[along], (array != 0).any(other_axes(array.ndim, [along]))
        index = iota(array.sizes[along])
        first, last = index.min(where=is_used, initial=size), index.max(where=is_used, initial=-1)
        key[along] = slice(first if "f" in ends else None, last + 1 if "b" in ends else None)
    return array[tuple(key)]


@implements(np.unravel_index)
def unravel_index(indices: AsArray, shape: ShapeLike, order: Literal["C"] = "C") -> Arrays:
    sizes = as_shape(shape)
    for size in sizes:
        assume_size(size, "GE", 1, "an index into no elements")
    if not sizes or indices.dtype.kind not in "iu":
        raise Unsupported
    flat = indices.astype(np.intp)
    is_valid = (flat >= 0) & (flat < python_int(product(sizes)))
    check_all(is_valid, ValueError, "index is out of bounds for an array of this shape")
    return tuple(map(TracedArray.unboxed, unravel(flat, sizes)))


def _offset(given: Integer) -> Size:
    """That of a diagonal, which NumPy takes as a C int."""
    assume_within(offset := as_size(given), -(2**31), 2**31 - 1, "an offset beyond 32 bits")
    return offset


def diagonal_view(
    array: TracedArray, offset: Size, axes: tuple[int, ...], is_read_only: bool
) -> TracedArray:
    """The elements whose indices along the axes are equal, once the second is `offset` less."""
    kept = [axis for axis in range(array.ndim) if axis not in axes]
    skipped = [maximum(-offset, 0), maximum(offset, 0), *[0] * (len(axes) - 2)]

    def restride(layout: Strided) -> Strided:
        sizes, strides = permute(layout.shape, axes), permute(layout.strides, axes)
        length = maximum(minimum(sizes[0] - skipped[0], sizes[1] - skipped[1]), 0)
        return Strided(
            layout.offset + minimum(length, 1) * dot(skipped, strides),
            (*permute(layout.shape, kept), length),
            (*permute(layout.strides, kept), total(strides)),
        )

    return restrided(array, restride, is_read_only)


@implements(np.diagonal)
def diagonal(a: AsArray, offset: Integer = 0, axis1: int = 0, axis2: int = 1) -> TracedArray:
    if a.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    axes = tuple(normalize_axis_index(axis, a.ndim) for axis in (axis1, axis2))
    if axes[0] == axes[1]:
        raise ValueError("axis1 and axis2 cannot be the same")
    return diagonal_view(a, _offset(offset), axes, is_read_only=True)


@implements(np.linalg.diagonal)
def _matrix_diagonal(x: AsArray, /, *, offset: Integer = 0) -> TracedArray:
    return diagonal(x, offset, -2, -1)


@implements(np.diag)
def diag(v: AsArray, k: WideInteger = 0) -> TracedArray:
    offset = as_size(k)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    size = v.sizes[0] + count(python_int(maximum(offset, -offset)))
    result = filled((size, size), 0, v.dtype)
    assign(diagonal_view(result, offset, (0, 1), is_read_only=False), v)
    return result


@implements(np.diagflat)
def diagflat(v: AsArray, k: WideInteger = 0) -> TracedArray:
    return diag(v.ravel(), k)


@implements(np.fill_diagonal)
def fill_diagonal(a: Ndarray, val: Operand, wrap: bool = False) -> None:
    if a.ndim < 2 or overlaps(a, val):
        raise Unsupported
    if a.ndim > 2:
        require_sizes(
            a.sizes, a.sizes[:1] * a.ndim, "All dimensions of input must be of equal length"
        )
    elif wrap:
        put(a, iota(ceildiv(product(a.sizes), a.sizes[1] + 1)) * (a.shape[1] + 1), val)
        return
    target = diagonal_view(a, 0, tuple(range(a.ndim)), is_read_only=False)
    if (values := cycled(val, iota(target.sizes[0]), a.dtype)) is not None:
        assign(target, values)


@implements(np.tril_indices)
def tril_indices(n: Integer, k: WideInteger = 0, m: Integer | None = None) -> Arrays:
    return nonzero(tri(n, m, k, bool))


@implements(np.triu_indices)
def triu_indices(n: Integer, k: WideInteger = 0, m: Integer | None = None) -> Arrays:
    return nonzero(~tri(n, m, k - 1, bool))


@implements(np.diag_indices)
def diag_indices(n: Integer, ndim: int = 2) -> Arrays:
    return (iota(maximum(as_size(n), 0)),) * ndim


@implements(sliding_window_view)
def sliding_windows(
    x: AsArray,
    window_shape: ShapeLike,
    axis: Axes = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> TracedArray:
    message = "`window_shape` cannot contain negative values"
    widths = [count(width, message) for width in entries(window_shape)]
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim, None, True)
    if len(widths) != len(axes):
        raise ValueError(f"got {len(widths)} window_shape elements for {len(axes)} axes")
    shape = list(x.sizes)
    for along, width in zip(axes, widths, strict=True):
        message = "window shape cannot be larger than input array shape"
        require_at_least(shape[along], width, message)
        shape[along] = count(python_int(shape[along] - width + 1))

    def restride(layout: Strided) -> Strided:
        strides = layout.strides + permute(layout.strides, axes)
        return Strided(layout.offset, (*shape, *widths), strides)

    return restrided(x, restride, not writeable)


@implements(as_strided)
def _as_strided(
    x: AsArray,
    shape: Sequence[Integer] | None = None,
    strides: Sequence[Integer] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> TracedArray:
    if not has_dense_storage(x):
        raise refusal(
            "as_strided cannot be compiled for an array with gaps between its elements",
            "Use sliding_window_view, or pass a contiguous array.",
        )
    sizes = x.sizes if shape is None else counts(shape)
    steps, offset = dense_strides(sizes), x.view_of_storage.layout.offset
    if strides is not None or not is_c_contiguous(x):
        in_bytes = [as_size(each) for each in (x.strides if strides is None else strides)]
        for stride in in_bytes:
            assume_size(mod(stride, x.itemsize), "EQ", 0, "a stride that splits an element")
        steps = tuple(floordiv(stride, x.itemsize) for stride in in_bytes)
    is_used, message = minimum(product(sizes), 1), "a view that reaches outside its array"
    available = product(x.storage.value.shape)
    for size, step in zip(sizes, steps, strict=True):
        # By division, as the product of a huge size and stride would wrap round.
        reach = is_used * minimum(size - 1, 1) * maximum(step, -step)
        assume_size(floordiv(available, maximum(size - 1, 1)), "GE", reach, message)
    spans = [(size - 1) * step for size, step in zip(sizes, steps, strict=True)]
    first, last = (offset + total(pick(n, 0) for n in spans) for pick in (minimum, maximum))
    assume_size(is_used * first, "GE", 0, message)
    assume_size(available, "GE", is_used * (last + 1), message)
    return restrided(x, lambda _: Strided(offset, sizes, steps), not writeable)
