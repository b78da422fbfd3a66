"""Matrix and vector products."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ....ir.dialects import mhlo
from ....ir.layouts import inverse
from ....ir.sizes import Size
from ...arrays.arguments import require_equal
from ...arrays.broadcasting import broadcast_shape, delivered, output, read_as, settled_size
from ...arrays.elements import Elements
from ...arrays.layouts import moveaxis, with_unit_axes, without_axes
from ...arrays.types import Casting, DType, DTypeLike, Integer, Operand, Out
from ...arrays.values import (
    TracedArray,
    as_array,
    as_int,
    compilable,
    copy_of,
    new_array,
    new_result,
)
from ...context import current_trace, shape_pattern
from ..indexing import diagonal
from ..manipulation.joining import stack
from ..registry import Unsupported, implements
from ..ufuncs import apply, dtype_of, loop_dtypes
from .einsum import sum_of_products

_CORE_RANKS: dict[np.ufunc, tuple[int, int]] = {
    np.vecdot: (1, 1),
    np.matvec: (2, 1),
    np.vecmat: (1, 2),
}


def _contract(
    a: TracedArray, b: TracedArray, dtype: DType, axes: tuple[int, int], *batches: tuple[int, int]
) -> TracedArray:
    """Sum products over a pair of axes. The result has the batch axes, then `a`'s, then `b`'s."""
    trace, shape, element = current_trace(), list(b.sizes), compilable(dtype)
    for left, right in (axes, *batches):
        _require_aligned(a, left, b, right)
        shape[right] = a.sizes[left]
    lhs, rhs = (Elements(each.read()).to(element).value for each in (a, b))
    groups = (tuple(pair[side] for pair in pairs) for pairs in ([axes], batches) for side in (0, 1))
    rhs = trace.reshaped_as(rhs, tuple(shape))
    return new_result(trace.build(mhlo.DotGeneral(lhs, rhs, *groups)))


def _require_aligned(a: TracedArray, left: int, b: TracedArray, right: int) -> None:
    shapes = f"shapes {shape_pattern(a.sizes)} and {shape_pattern(b.sizes)}"
    message = f"{shapes} not aligned: {{}} (dim {left}) != {{}} (dim {right})"
    sizes = a.sizes[left], b.sizes[right]
    require_equal(sizes[0], sizes[1], message, *a.sizes, *b.sizes, *sizes)


@implements(np.dot, method="dot")
def dot(a: Operand, b: Operand, out: Out = None) -> TracedArray:
    a, b = as_array(a), as_array(b)
    axes, dtype = (a.ndim - 1, max(b.ndim - 2, 0)), np.result_type(a.dtype, b.dtype)
    result = _contract(a, b, dtype, axes) if a.ndim and b.ndim else a * b
    if (target := output(out)) is not None and target.element is not result.element:
        raise ValueError("output array is not acceptable (must have the right datatype)")
    return delivered(result, out)


def _stacked_product(
    a: TracedArray, b: TracedArray, cores: tuple[int, int], dtype: DType
) -> TracedArray:
    """The products of stacks of vectors or matrices, whose ranks `cores` gives.

    An axis along which only one stack varies is a free axis of it, so the product stays large.
    """
    _require_aligned(a, a.ndim - 1, b, b.ndim - cores[1])
    stack = broadcast_shape([a.sizes[: -cores[0]], b.sizes[: -cores[1]]])
    (a, in_a), (b, in_b) = _varying(a, cores[0], stack), _varying(b, cores[1], stack)
    shared = [axis for axis in in_a if axis in in_b]
    batches = [(in_a.index(axis), in_b.index(axis)) for axis in shared]
    result = _contract(a, b, dtype, (a.ndim - 1, len(in_b)), *batches)
    rows, columns = [len(stack)] * (cores[0] - 1), [len(stack) + 1] * (cores[1] - 1)
    labels = list(dict.fromkeys([*shared, *in_a, *rows, *in_b, *columns]))
    if labels != sorted(labels):
        result = copy_of(result.transposed(inverse(labels)), range(len(labels)))
    units = [axis for axis, size in enumerate(stack) if size == 1]
    return copy_of(with_unit_axes(result, units)) if units else result


def _varying(array: TracedArray, core: int, stack: Sequence[Size]) -> tuple[TracedArray, list[int]]:
    """An operand without the axes that it is broadcast along, and the stack's axes that remain."""
    missing = len(stack) + core - array.ndim
    sizes = list(map(settled_size, array.sizes, stack[missing:]))
    kept = [missing + axis for axis, size in enumerate(sizes) if size != 1]
    bare = without_axes(array, [axis for axis, size in enumerate(sizes) if size == 1])
    shape = (*(stack[axis] for axis in kept), *array.sizes[-core:])
    return new_array(read_as(bare, shape, range(len(shape)), array.element)), kept


def _gufunc(
    ufunc: np.ufunc,
    x1: Operand,
    x2: Operand,
    /,
    out: Out = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    **others: int,
) -> TracedArray:
    """`matmul`, or one of its forms for stacks of vectors."""
    a = as_array(x1).conj() if ufunc in (np.vecdot, np.vecmat) else as_array(x1)
    b = as_array(x2)
    cores = _CORE_RANKS.get(ufunc, (2 if a.ndim > 1 else 1, 2 if b.ndim > 1 else 1))
    if ufunc is np.vecdot:
        axis = others.pop("axis", -1)
        a, b = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    if others:
        raise Unsupported
    for number, (operand, core) in enumerate(zip((a, b), cores, strict=True)):
        if operand.ndim < core:
            raise ValueError(
                f"{ufunc.__name__}: Input operand {number} does not have enough dimensions "
                f"(has {operand.ndim}, signature {ufunc.signature} requires {core})"
            )
    signature = None if dtype is None else (None, None, np.dtype(dtype))
    *_, result = loop_dtypes(ufunc, (a.dtype, b.dtype, dtype_of(output(out))), signature, casting)
    return delivered(_stacked_product(a, b, cores, result), out)


implements(np.matmul, np.linalg.matmul)(functools.partial(_gufunc, np.matmul))
implements(np.vecdot, np.linalg.vecdot)(functools.partial(_gufunc, np.vecdot))
implements(np.matvec)(functools.partial(_gufunc, np.matvec))
implements(np.vecmat)(functools.partial(_gufunc, np.vecmat))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Operand, b: Operand, axes: int | Iterable[int | Sequence[int]] = 2) -> TracedArray:
    a, b = as_array(a), as_array(b)
    if not isinstance(axes, Iterable):
        axes = range(-as_int(axes), 0), range(as_int(axes))
    left_axes, right_axes = (
        normalize_axis_tuple(each, array.ndim) for each, array in zip(axes, (a, b), strict=True)
    )
    if len(left_axes) != len(right_axes):
        raise ValueError("shape-mismatch for sum")
    left, right = tuple(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in zip(left_axes, right_axes, strict=True):
        require_equal(a.sizes[i], b.sizes[j], "shape-mismatch for sum")
        right[j] = i
    output = tuple(label for label in (*left, *right) if label not in left_axes)
    element = compilable(np.result_type(a.dtype, b.dtype))
    return new_array(sum_of_products([a, b], [left, tuple(right)], output, element))


@implements(np.inner)
def inner(a: Operand, b: Operand, /) -> TracedArray:
    a, b = as_array(a), as_array(b)
    return new_result(tensordot(a, b, (-1, -1)).read()) if a.ndim and b.ndim else a * b


@implements(np.vdot)
def vdot(a: Operand, b: Operand, /) -> TracedArray:
    a, b = as_array(a), as_array(b)
    return tensordot(a.conj().ravel(), b.ravel(), 1)[()]


@implements(np.outer)
def outer(a: Operand, b: Operand, out: Out = None) -> TracedArray:
    a, b = as_array(a), as_array(b)
    return apply(np.multiply, a.ravel()[:, None], b.ravel()[None, :], out=out)


@implements(np.linalg.outer)
def outer_of_vectors(x1: Operand, x2: Operand, /) -> TracedArray:
    x1, x2 = as_array(x1), as_array(x2)
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"Input arrays must be one-dimensional, not {x1.ndim} and {x2.ndim}")
    return outer(x1, x2)


@implements(np.kron)
def kron(a: Operand, b: Operand) -> TracedArray:
    a, b = as_array(a), as_array(b)
    rank = max(a.ndim, b.ndim)
    if not a.ndim or not b.ndim:
        return a * b
    a, b = (each[(None,) * (rank - each.ndim)] for each in (a, b))
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.trace)
def trace(
    a: Operand,
    offset: Integer = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Out = None,
) -> TracedArray:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype, out=out)


@implements(np.linalg.trace)
def trace_of_matrices(
    x: Operand, /, *, offset: Integer = 0, dtype: DTypeLike = None
) -> TracedArray:
    return trace(x, offset, -2, -1, dtype)


@implements(np.cross)
def cross(
    a: Operand,
    b: Operand,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> TracedArray:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = as_array(a), as_array(b)
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if any(current_trace().facts.equal(each.sizes[-1], 2) for each in (a, b)):
        raise Unsupported  # Deprecated, with a warning that the host call gives.
    for each in (a, b):
        require_equal(each.sizes[-1], 3, "incompatible dimensions for cross product")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    result = stack(parts, axis=-1)
    return moveaxis(result, -1, normalize_axis_index(axisc, result.ndim))


@implements(np.linalg.cross)
def cross_of_triples(x1: Operand, x2: Operand, /, *, axis: int = -1) -> TracedArray:
    for each in map(as_array, (x1, x2)):
        message = "Both input arrays must be (arrays of) 3-dimensional vectors"
        require_equal(each.sizes[axis], 3, message)
    return cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(operands: Iterable[Operand], *, out: Out = None) -> TracedArray:
    chain = list(map(as_array, operands))
    ranks = [each.ndim for each in chain]
    if out is not None or len(chain) < 2 or {*ranks[1:-1]} - {2} or {*ranks} - {1, 2}:
        raise Unsupported
    for left, right in itertools.pairwise(chain):
        require_equal(left.sizes[-1], right.sizes[0], "shapes not aligned")
    inputs: list[tuple[int, ...]] = [(k, k + 1) for k in range(len(chain))]
    inputs[0], inputs[-1] = inputs[0][-ranks[0] :], inputs[-1][: ranks[-1]]
    element = compilable(np.result_type(*(each.dtype for each in chain)))
    return new_result(sum_of_products(chain, inputs, inputs[0][:-1] + inputs[-1][1:], element))
