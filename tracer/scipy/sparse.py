"""Products of matrices in compressed rows or columns with dense arrays."""

from __future__ import annotations

import functools

import numpy as np

from ...ir.dialects.solvers import SparseProduct
from ...ir.sizes import maximum
from ...ir.types import I32, I64, element_of
from ..arrays.broadcasting import read_as
from ..arrays.declining import Unsupported, assume_shape
from ..arrays.types import Ndarray
from ..arrays.values import TracedArray, as_size, copy_of, new_array
from ..capture import Opaque, attribute_of
from ..context import current_trace
from .registry import implements

# SciPy has no loops for float16, and adds bools as truth values.
_SUMMED = "bBhHiIlLqQfdFD"


def _product(
    is_by_columns: bool, is_reflected: bool, matrix: object, other: Ndarray
) -> TracedArray:
    assert isinstance(matrix, Opaque)
    trace, shape = current_trace(), attribute_of(matrix, "_shape")
    parts = [attribute_of(matrix, name) for name in ("indptr", "indices", "data")]
    is_plain = type(shape) is tuple and all(type(x) is TracedArray and x.ndim == 1 for x in parts)
    if not is_plain or len(shape) != 2 or other.ndim not in (1, 2):
        raise Unsupported
    pointers, indices, entries = parts
    if {entries.dtype.char, other.dtype.char} - {*_SUMMED, "?"}:
        raise Unsupported
    dtype = np.result_type(entries.dtype, other.dtype)
    if dtype.char not in _SUMMED or not {pointers.element, indices.element} <= {I32, I64}:
        raise Unsupported
    # The arrays of a matrix are those of its transpose in the other format.
    order = range(other.ndim)[:: -1 if is_reflected else 1]
    dense, by_columns = other.transposed(order), is_by_columns != is_reflected
    rows, columns = (maximum(as_size(size), 0) for size in shape[:: -1 if is_reflected else 1])
    assume_shape(dense.sizes[:1], (columns,), "a product of sizes that do not match")
    boundaries = (dense.sizes[0] if by_columns else rows) + 1
    assume_shape(pointers.sizes + entries.sizes, (boundaries, *indices.sizes), "a malformed matrix")
    element = element_of(dtype)
    if dense.memory_order == (1, 0):  # Each term reads a whole row.
        dense = copy_of(dense, (0, 1), element)
    op = SparseProduct(
        trace.reshaped_as(pointers.read(), (boundaries,)),
        indices.read(),
        trace.reshaped_as(read_as(entries, entries.sizes, (0,), element), indices.sizes),
        read_as(dense, dense.sizes, range(dense.ndim), element),
        rows,
        by_columns,
    )
    return new_array(op, order)


for _format in ("csr", "csc"):
    _matrix, _array = f"scipy.sparse.{_format}_matrix", f"scipy.sparse.{_format}_array"
    for _side in ("", "r"):
        _form = functools.partial(_product, _format == "csc", _side == "r")
        implements(f"{_matrix} {_array}", f"__{_side}matmul__ {'' if _side else 'dot'}")(_form)
        implements(_matrix, f"__{_side}mul__")(_form)
