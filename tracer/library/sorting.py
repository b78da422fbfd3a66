"""`np.sort`. NumPy's own vectorized sort does the work, except on very short rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.types import Tensor
from ..arrays.values import copy_of, new_array
from ..context import current_trace
from ..numpy.elements import Elements
from ..numpy.registry import implements
from .basics import NDArray, operand, operand_along

# Rows this short are sorted before a call to NumPy would have begun.
LONGEST_NATIVE_SORT = 16


def _comes_before(left: Value, right: Value) -> list[Value]:
    x, y = Elements(left), Elements(right)
    return [((x < y) | (y.is_nan() & ~x.is_nan()) if x.kind == "f" else x < y).value]


@implements(np.sort)
def sort(a: Any, axis: Any = -1, *options: Any, **keywords: Any) -> NDArray:
    if axis is not None:
        normalize_axis_index(axis, operand(a).ndim)
    array, axis = operand_along(a, axis)
    length, order = array.sizes[axis], array.memory_order
    is_short = isinstance(length, int) and length <= LONGEST_NATIVE_SORT
    if options or keywords or not is_short or array.element.kind == "c":
        result: NDArray = copy_of(array, order)
        result.sort(axis, *options, **keywords)
        return result
    build, values = current_trace().build, array.transposed(order).read()
    comparator = build.region([Tensor((), array.element)] * 2, _comes_before)
    return new_array(build(mhlo.Sort((values,), order.index(axis), comparator, False)), order)
