"""Matrix and vector products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ...ir.layouts import inverse
from ...ir.sizes import Size
from ..arrays.values import TracedArray, as_array, compilable, copy_of, new_array, new_result
from ..context import current_trace, shape_pattern
from .axes import moveaxis, with_unit_axes, without_axes
from .broadcasting import broadcast_shape, read_as, settled_size, writable
from .elements import Elements
from .reductions import delivered
from .registry import implements, method


def contract(
    a: TracedArray,
    b: TracedArray,
    a_axes: Sequence[int],
    b_axes: Sequence[int],
    a_batch: Sequence[int] = (),
    b_batch: Sequence[int] = (),
    dtype: Any = None,
) -> TracedArray:
    """Sum products over pairs of axes. The result has the batch axes, then `a`'s, then `b`'s."""
    trace, shape = current_trace(), list(b.sizes)
    element = compilable(np.dtype(dtype or np.result_type(a.element.dtype, b.element.dtype)))
    for left, right in zip((*a_axes, *a_batch), (*b_axes, *b_batch), strict=True):
        _require_aligned(a, left, b, right)
        shape[right] = a.sizes[left]
    lhs, rhs = (Elements(each.read()).to(element).value for each in (a, b))
    axes = map(tuple, (a_axes, b_axes, a_batch, b_batch))
    return new_result(
        trace.build(mhlo.DotGeneral(lhs, trace.reshaped_as(rhs, tuple(shape)), *axes))
    )


def _require_aligned(a: TracedArray, left: int, b: TracedArray, right: int) -> None:
    shapes = f"shapes {shape_pattern(a.sizes)} and {shape_pattern(b.sizes)}"
    message = f"{shapes} not aligned: {{}} (dim {left}) != {{}} (dim {right})"
    sizes = a.sizes[left], b.sizes[right]
    current_trace().require(
        sizes[0], "EQ", sizes[1], ValueError, message, *a.sizes, *b.sizes, *sizes
    )


@implements(np.dot)
@method("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    result = (
        contract(a, b, [a.ndim - 1], [max(b.ndim - 2, 0)])
        if a.ndim and b.ndim
        else np.multiply(a, b)
    )
    if out is not None and writable(out).element is not result.element:
        raise ValueError("output array is not acceptable (must have the right datatype)")
    return delivered(result, out)


def _stacked_product(a: TracedArray, b: TracedArray, cores: tuple[int, int], dtype: Any) -> Any:
    """The products of stacks of vectors or matrices, whose ranks `cores` gives.

    An axis along which only one stack varies is a free axis of it, so the product stays large.
    """
    _require_aligned(a, len(a.sizes) - 1, b, len(b.sizes) - cores[1])
    stack = broadcast_shape([a.sizes[: -cores[0]], b.sizes[: -cores[1]]])
    (a, in_a), (b, in_b) = _varying(a, cores[0], stack), _varying(b, cores[1], stack)
    shared = [axis for axis in in_a if axis in in_b]
    batches = ([own.index(axis) for axis in shared] for own in (in_a, in_b))
    result = contract(a, b, [len(a.sizes) - 1], [len(in_b)], *batches, dtype=dtype)  # type: ignore[misc]
    rows, columns = [len(stack)] * (cores[0] - 1), [len(stack) + 1] * (cores[1] - 1)
    labels = list(dict.fromkeys([*shared, *in_a, *rows, *in_b, *columns]))
    if labels != sorted(labels):
        result = copy_of(result.transposed(inverse(labels)), range(len(labels)))
    units = [axis for axis, size in enumerate(stack) if size == 1]
    return copy_of(with_unit_axes(result, units)) if units else result


def _varying(array: TracedArray, core: int, stack: Sequence[Size]) -> tuple[TracedArray, list[int]]:
    """An operand without the axes that it is broadcast along, and the stack's axes that remain."""
    missing = len(stack) + core - len(array.sizes)
    sizes = list(map(settled_size, array.sizes, stack[missing:]))
    kept = [missing + axis for axis, size in enumerate(sizes) if size != 1]
    bare = without_axes(array, [axis for axis, size in enumerate(sizes) if size == 1])
    shape = (*(stack[axis] for axis in kept), *array.sizes[-core:])
    return new_array(read_as(bare, shape, range(len(shape)), array.element)), kept


def _gufunc(
    ufunc: np.ufunc,
    a: Any,
    b: Any,
    cores: tuple[int, int],
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
    **others: Any,
) -> Any:
    if others:
        return NotImplemented
    for number, (operand, core) in enumerate(zip((a, b), cores, strict=True)):
        if operand.ndim < core:
            raise ValueError(
                f"{ufunc.__name__}: Input operand {number} does not have enough dimensions "
                f"(has {operand.ndim}, signature {ufunc.signature} requires {core})"
            )
    out = out[0] if isinstance(out, tuple) else out
    fixed: Any = {} if dtype is None else {"signature": (None, None, np.dtype(dtype))}
    given = a.dtype, b.dtype, None if out is None else writable(out).element.dtype
    dtype = ufunc.resolve_dtypes(given, casting=casting, **fixed)[-1]
    return delivered(_stacked_product(a, b, cores, dtype), out)


@implements(np.matmul, np.linalg.matmul)
def matmul(x1: Any, x2: Any, /, **options: Any) -> Any:
    a, b = as_array(x1), as_array(x2)
    cores = 2 if len(a.sizes) > 1 else 1, 2 if len(b.sizes) > 1 else 1
    return _gufunc(np.matmul, a, b, cores, **options)


def _conjugated(x: Any) -> Any:
    array = as_array(x)
    return np.conjugate(x) if array.element.kind == "c" else array


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: int = -1, **options: Any) -> Any:
    a, b = (moveaxis(each, axis, -1) for each in (_conjugated(x1), x2))
    return _gufunc(np.vecdot, a, b, (1, 1), **options)


@implements(np.matvec)
def _matvec(x1: Any, x2: Any, /, **options: Any) -> Any:
    return _gufunc(np.matvec, as_array(x1), as_array(x2), (2, 1), **options)


@implements(np.vecmat)
def _vecmat(x1: Any, x2: Any, /, **options: Any) -> Any:
    return _gufunc(np.vecmat, _conjugated(x1), as_array(x2), (1, 2), **options)
