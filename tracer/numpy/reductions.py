"""Reductions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.dialects import mhlo
from ...ir.types import Tensor
from ..values import TracedArray, new_result
from .registry import implements, method


def _reduce(
    a: TracedArray, primitive: mhlo.Primitive, init: float, axis: Any, keepdims: bool
) -> TracedArray:
    build, rank = a.trace.build, len(a.sizes)
    axes = tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)
    body = build.region([Tensor((), a.element)] * 2, lambda x, y: [build(primitive(x, y))])
    value = build(mhlo.Reduce((a.read(),), (build(mhlo.constant(init, a.element)),), axes, body))
    if keepdims:
        value = build(
            mhlo.Reshape(value, tuple(1 if k in axes else n for k, n in enumerate(a.sizes)))
        )
    return new_result(value)


@implements(np.sum)
@method("sum")
def sum_(a: TracedArray, axis: Any = None, *, keepdims: bool = False) -> TracedArray:
    return _reduce(a, mhlo.ADD, 0, axis, keepdims)


@implements(np.max)
@method("max")
def max_(a: TracedArray, axis: Any = None, *, keepdims: bool = False) -> TracedArray:
    return _reduce(a, mhlo.MAXIMUM, -np.inf, axis, keepdims)
