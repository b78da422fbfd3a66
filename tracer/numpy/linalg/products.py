"""Matrix and vector products."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ....ir.layouts import permute
from ....ir.sizes import Size
from ...arrays.arguments import replaced, require_equal, require_shape, require_sizes
from ...arrays.broadcasting import broadcast_shape, output, read_as, resolved_size, write_out
from ...arrays.declining import Unsupported
from ...arrays.layouts import is_contiguous, moveaxis, result_order
from ...arrays.types import (
    Casting,
    DType,
    DTypeLike,
    Integer,
    Operand,
    Out,
    UfuncOut,
)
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
from ..registry import AsArray, implements
from ..ufuncs import apply, assume_all, dtype_of, loop_dtypes
from .einsum import sum_of_products

_CORE_RANKS: dict[np.ufunc, tuple[int, int]] = {
    np.vecdot: (1, 1),
    np.matvec: (2, 1),
    np.vecmat: (1, 2),
}


def _aligned(a: TracedArray, b: TracedArray, axis: int) -> TracedArray:
    """The second operand, of which an axis must be as long as the last of the first."""
    shapes = f"shapes {shape_pattern(a.sizes)} and {shape_pattern(b.sizes)}"
    message = f"{shapes} not aligned: {{}} (dim {a.ndim - 1}) != {{}} (dim {axis})"
    shown = *a.sizes, *b.sizes, a.sizes[-1], b.sizes[axis]
    return require_shape(b, replaced(b.sizes, axis, a.sizes[-1]), message, *shown)


@implements(np.dot, method="dot")
def dot(a: AsArray, b: AsArray, out: Out = None) -> TracedArray:
    if a.ndim and b.ndim:
        axis = max(b.ndim - 2, 0)
        result = new_result(tensordot(a, _aligned(a, b, axis), (-1, axis)).read())
    else:
        result = a * b
        if result.ndim in (1, 2) and result.dtype.char in "fdFD":
            # BLAS gives C order, and takes any product with a zero scalar for zero.
            assume_all((b if a.ndim else a) != 0, "`dot` with a zero scalar")
            result = result.copy()
    if out is not None and not (out.ndim and is_contiguous(out)):
        raise Unsupported
    return write_out(result, out)


def _stacked_product(
    a: TracedArray, b: TracedArray, cores: tuple[int, int], dtype: DType
) -> TracedArray:
    """The products of stacks of vectors or matrices, whose ranks `cores` gives.

    An axis along which only one stack varies is a free axis of it, so the product stays large.
    """
    pairs = zip((a, b), cores, strict=True)
    stacks = [x.without_axes(range(x.ndim - core, x.ndim)) for x, core in pairs]
    b = _aligned(a, b, b.ndim - cores[1])
    stack = broadcast_shape([a.sizes[: -cores[0]], b.sizes[: -cores[1]]])
    (a, in_a), (b, in_b) = _varying(a, cores[0], stack), _varying(b, cores[1], stack)
    rows, columns = [len(stack)] * (cores[0] - 1), [len(stack) + 1] * (cores[1] - 1)
    inputs, kept = [(*in_a, *rows, -1), (*in_b, -1, *columns)], {*in_a, *in_b, *rows, *columns}
    result = new_result(sum_of_products([a, b], inputs, tuple(sorted(kept)), compilable(dtype)))
    units = [axis for axis, size in enumerate(stack) if size == 1]
    result = result.with_unit_axes(units) if units else result
    # The stack's axes are ordered as a ufunc's result is, and each product is in C order.
    order = (*result_order(stacks, len(stack)), *range(len(stack), result.ndim))
    return copy_of(result, order) if units or list(order) != sorted(order) else result


def _varying(array: TracedArray, core: int, stack: Sequence[Size]) -> tuple[TracedArray, list[int]]:
    """An operand without the axes that it is broadcast along, and the stack's axes that remain."""
    missing = len(stack) + core - array.ndim
    sizes = list(map(resolved_size, array.sizes, stack[missing:]))
    kept = [missing + axis for axis, size in enumerate(sizes) if size != 1]
    bare = array.without_axes([axis for axis, size in enumerate(sizes) if size == 1])
    shape = (*(stack[axis] for axis in kept), *array.sizes[-core:])
    return new_array(read_as(bare, shape, range(len(shape)), array.element)), kept


def _gufunc(
    ufunc: np.ufunc,
    a: AsArray,
    b: AsArray,
    /,
    out: UfuncOut = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    **others: int,
) -> TracedArray:
    """`matmul`, or one of its forms for stacks of vectors."""
    a = a.conj() if ufunc in (np.vecdot, np.vecmat) else a
    cores = _CORE_RANKS.get(ufunc, (2 if a.ndim > 1 else 1, 2 if b.ndim > 1 else 1))
    if ufunc is np.vecdot:
        axis = others.pop("axis", -1)
        a, b = moveaxis(a, axis, -1), moveaxis(b, axis, -1)
    if others:
        raise Unsupported
    if a.ndim < cores[0] or b.ndim < cores[1]:
        raise Unsupported
    signature = None if dtype is None else (None, None, np.dtype(dtype))
    *_, result = loop_dtypes(ufunc, (a.dtype, b.dtype, dtype_of(output(out))), signature, casting)
    return write_out(_stacked_product(a, b, cores, result), out, casts=True)


implements(np.matmul, np.linalg.matmul)(functools.partial(_gufunc, np.matmul))
implements(np.vecdot, np.linalg.vecdot)(functools.partial(_gufunc, np.vecdot))
implements(np.matvec)(functools.partial(_gufunc, np.matvec))
implements(np.vecmat)(functools.partial(_gufunc, np.vecmat))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: AsArray, b: AsArray, axes: int | Sequence[int | Sequence[int]] = 2) -> TracedArray:
    if not isinstance(axes, Iterable):
        axes = range(-as_int(axes), 0), range(as_int(axes))
    left_axes, right_axes = (
        normalize_axis_tuple(each, array.ndim) for each, array in zip(axes, (a, b), strict=True)
    )
    summed = permute(a.sizes, left_axes), permute(b.sizes, right_axes)
    require_sizes(*summed, "shape-mismatch for sum")
    left, paired = tuple(range(a.ndim)), dict(zip(right_axes, left_axes, strict=True))
    right = tuple(paired.get(axis, a.ndim + axis) for axis in range(b.ndim))
    output = tuple(label for label in (*left, *right) if label not in left_axes)
    element = compilable(np.result_type(a.dtype, b.dtype))
    return new_array(sum_of_products([a, b], [left, right], output, element))


@implements(np.inner)
def inner(a: AsArray, b: AsArray, /) -> TracedArray:
    return new_result(tensordot(a, b, (-1, -1)).read()) if a.ndim and b.ndim else a * b


@implements(np.vdot)
def vdot(a: AsArray, b: AsArray, /) -> TracedArray:
    return tensordot(a.conj().ravel(), b.ravel(), 1)[()]


@implements(np.outer)
def outer(a: AsArray, b: AsArray, out: Out = None) -> TracedArray:
    return apply(np.multiply, a.ravel()[:, None], b.ravel()[None, :], out=out)


@implements(np.linalg.outer)
def _vector_outer(x1: AsArray, x2: AsArray, /) -> TracedArray:
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"Input arrays must be one-dimensional, not {x1.ndim} and {x2.ndim}")
    return outer(x1, x2)


@implements(np.kron)
def kron(a: AsArray, b: AsArray) -> TracedArray:
    if not a.ndim or not b.ndim:
        return a * b
    rank = max(a.ndim, b.ndim)
    a, b = (each.with_unit_axes(range(rank - each.ndim)) for each in (a, b))
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@implements(np.trace)
def trace(
    a: AsArray,
    offset: Integer = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Out = None,
) -> TracedArray:
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype, out=out)


@implements(np.linalg.trace)
def _matrix_trace(x: AsArray, /, *, offset: Integer = 0, dtype: DTypeLike = None) -> TracedArray:
    return trace(x, offset, -2, -1, dtype)


@implements(np.cross)
def cross(
    a: AsArray,
    b: AsArray,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> TracedArray:
    if axis is not None:
        axisa = axisb = axisc = axis
    if not a.ndim or not b.ndim:
        raise ValueError("At least one array has zero dimension")
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if any(current_trace().facts.equal(each.sizes[-1], 2) for each in (a, b)):
        raise Unsupported  # Deprecated, with a warning that the host call gives.
    require_sizes((a.sizes[-1], b.sizes[-1]), (3, 3), "incompatible dimensions for cross product")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(stack(parts, axis=-1).copy(), -1, axisc)


@implements(np.linalg.cross)
def _vector_cross(x1: AsArray, x2: AsArray, /, *, axis: int = -1) -> TracedArray:
    message = "Both input arrays must be (arrays of) 3-dimensional vectors"
    require_sizes((x1.sizes[axis], x2.sizes[axis]), (3, 3), message)
    return cross(x1, x2, axis=axis)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Operand], *, out: None = None) -> TracedArray:
    chain = list(map(as_array, arrays))
    ranks = [each.ndim for each in chain]
    if len(chain) < 2 or {*ranks[1:-1]} - {2} or {*ranks} - {1, 2}:
        raise Unsupported
    for left, right in itertools.pairwise(chain):
        require_equal(left.sizes[-1], right.sizes[0], "shapes not aligned")
    inputs: list[tuple[int, ...]] = [(k, k + 1) for k in range(len(chain))]
    inputs[0], inputs[-1] = inputs[0][-ranks[0] :], inputs[-1][: ranks[-1]]
    element = compilable(np.result_type(*(each.dtype for each in chain)))
    return new_result(sum_of_products(chain, inputs, inputs[0][:-1] + inputs[-1][1:], element))
