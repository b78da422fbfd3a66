"""Calling a ufunc: promotion, broadcasting and `out`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ..context import current_trace
from ..values import Traced, TracedArray, as_array, compilable, new_result
from .broadcasting import assign, broadcast_shape, read_as, result_order

_PRIMITIVES = {
    np.add: mhlo.ADD,
    np.subtract: mhlo.SUBTRACT,
    np.multiply: mhlo.MULTIPLY,
    np.divide: mhlo.DIVIDE,
    np.exp: mhlo.EXPONENTIAL,
    np.sqrt: mhlo.SQRT,
    np.maximum: mhlo.MAXIMUM,
}


def call_ufunc(ufunc: np.ufunc, *inputs: Any, out: tuple[TracedArray] | None = None) -> TracedArray:
    kinds = [each.python_type if isinstance(each, Traced) else type(each) for each in inputs]
    arrays = list(map(as_array, inputs))
    given = [
        kind if kind in (int, float, complex) else array.element.dtype
        for kind, array in zip(kinds, arrays, strict=True)
    ]
    dtypes = ufunc.resolve_dtypes((*given, None))
    shape = broadcast_shape([array.sizes for array in arrays])
    order = result_order(arrays, len(shape))
    values = [
        read_as(array, shape, order, compilable(dtype))
        for array, dtype in zip(arrays, dtypes, strict=False)
    ]
    result = new_result(current_trace().build(_PRIMITIVES[ufunc](*values)), order)
    if out:
        assign(out[0], result)
    return out[0] if out else result
