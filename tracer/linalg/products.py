"""Products other than `matmul` and `dot`, written in NumPy."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..arrays.values import as_array, compilable, new_array, new_result
from ..context import current_trace
from ..numpy.registry import implements
from .einsum import sum_of_products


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
