"""Matrix and vector products."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ....ir.dialects import mhlo
from ....ir.layouts import inverse
from ....ir.sizes import Size
from ...arrays.broadcasting import broadcast_shape, delivered, read_as, settled_size, writable
from ...arrays.elements import Elements
from ...arrays.layouts import with_unit_axes, without_axes
from ...arrays.values import TracedArray, as_array, compilable, copy_of, new_array, new_result
from ...context import current_trace, shape_pattern
from ..manipulation.shapes import moveaxis
from ..registry import implements, method
from .einsum import sum_of_products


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


def arrays(*operands: Any) -> list[Any]:
    return list(map(as_array, operands))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = arrays(a, b)
    if not isinstance(axes, Iterable):
        axes = range(-operator.index(axes), 0), range(operator.index(axes))
    left_axes, right_axes = (
        normalize_axis_tuple(each, array.ndim) for each, array in zip(axes, (a, b), strict=True)
    )
    if len(left_axes) != len(right_axes):
        raise ValueError("shape-mismatch for sum")
    left, right = tuple(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(left_axes, right_axes, strict=True):
        current_trace().require(a.sizes[i], "EQ", b.sizes[j], ValueError, "shape-mismatch for sum")
        right[j] = i
    output = tuple(label for label in (*left, *right) if label not in left_axes)
    element = compilable(np.result_type(a.dtype, b.dtype))
    return new_array(sum_of_products([a, b], [left, tuple(right)], output, element))


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = arrays(a, b)
    return new_result(tensordot(a, b, (-1, -1)).read()) if a.ndim and b.ndim else a * b


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    a, b = arrays(a, b)
    return tensordot((a.conj() if a.dtype.kind == "c" else a).ravel(), b.ravel(), 1)[()]


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    a, b = arrays(a, b)
    return np.multiply(a.ravel()[:, None], b.ravel()[None, :], out=out)


@implements(np.linalg.outer)
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    x1, x2 = arrays(x1, x2)
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"Input arrays must be one-dimensional, not {x1.ndim} and {x2.ndim}")
    return outer(x1, x2)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = arrays(a, b)
    rank = max(a.ndim, b.ndim)
    if not a.ndim or not b.ndim:
        return a * b
    a, b = (each[(None,) * (rank - each.ndim)] for each in (a, b))
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.trace)
def trace(
    a: Any, offset: Any = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return np.diagonal(*arrays(a), offset, axis1, axis2).sum(-1, dtype=dtype, out=out)  # type: ignore[call-overload]


@implements(np.linalg.trace)
def trace_of_matrices(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = arrays(a, b)
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    trace = current_trace()
    if any(trace.facts.equal(each.sizes[-1], 2) for each in (a, b)):
        return NotImplemented  # Deprecated, with a warning that the host call gives.
    for each in (a, b):
        trace.require(
            each.sizes[-1], "EQ", 3, ValueError, "incompatible dimensions for cross product"
        )
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    result = np.stack(parts, axis=-1)
    return np.moveaxis(result, -1, normalize_axis_index(axisc, result.ndim))


@implements(np.linalg.cross)
def cross_of_triples(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    for each in arrays(x1, x2):
        message = "Both input arrays must be (arrays of) 3-dimensional vectors"
        current_trace().require(each.sizes[axis], "EQ", 3, ValueError, message)
    return cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(operands: Any, *, out: Any = None) -> Any:
    chain = arrays(*operands)
    ranks = [each.ndim for each in chain]
    if out is not None or len(chain) < 2 or {*ranks[1:-1]} - {2} or {*ranks} - {1, 2}:
        return NotImplemented
    for left, right in itertools.pairwise(chain):
        current_trace().require(
            left.sizes[-1], "EQ", right.sizes[0], ValueError, "shapes not aligned"
        )
    inputs: list[tuple[int, ...]] = [(k, k + 1) for k in range(len(chain))]
    inputs[0], inputs[-1] = inputs[0][-ranks[0] :], inputs[-1][: ranks[-1]]
    element = compilable(np.result_type(*(each.dtype for each in chain)))
    return new_result(sum_of_products(chain, inputs, inputs[0][:-1] + inputs[-1][1:], element))
