"""The functions of `scipy.special` that are not ufuncs."""

from __future__ import annotations

import numpy as np

from ...ir.sizes import product
from ..arrays.arguments import axes_of
from ..arrays.broadcasting import select
from ..arrays.declining import Unsupported, assume_size
from ..arrays.stand_ins import array_differentiated_as, constant_array
from ..arrays.types import Axes
from ..arrays.values import TracedArray, copy_of
from ..numpy.registry import AsArray
from ..numpy.ufuncs import apply
from .registry import implements


def _largest(a: TracedArray, axis: Axes) -> TracedArray:
    if a.dtype.char not in "fd" or not a.ndim or not (axis is None or type(axis) in (int, tuple)):
        raise Unsupported
    assume_size(product(a.sizes), "GE", 1, "a sum of no exponentials")
    return a.max(axis, keepdims=True)


@implements("scipy.special", "logsumexp")
def logsumexp(a: AsArray, axis: Axes = None, b: None = None, keepdims: bool = False) -> TracedArray:
    """The largest terms are left out of the sum, so that the others keep their precision."""
    is_largest = a == (largest := _largest(a, axis))
    count = is_largest.astype(a.dtype).sum(axis, keepdims=True)
    rest = select(is_largest, 0, apply(np.exp, a - largest)).sum(axis, keepdims=True)
    exact = apply(np.log1p, rest / count) + apply(np.log, count) + largest

    def stand_in() -> TracedArray:
        shift = constant_array(largest)
        powers = apply(np.exp, a - select(apply(np.isfinite, shift), shift, 0))
        return apply(np.log, powers.sum(axis, keepdims=True))

    total = array_differentiated_as(exact, stand_in)
    return total if keepdims else copy_of(total.without_axes(axes_of(a, axis))).unboxed()


@implements("scipy.special", "softmax")
def softmax(x: AsArray, axis: Axes = None) -> TracedArray:
    powers = apply(np.exp, x - _largest(x, axis))
    return powers / powers.sum(axis, keepdims=True)


@implements("scipy.special", "log_softmax")
def log_softmax(x: AsArray, axis: Axes = None) -> TracedArray:
    largest = _largest(x, axis)
    shifted = x - select(apply(np.isfinite, largest), largest, 0)
    return shifted - apply(np.log, apply(np.exp, shifted).sum(axis, keepdims=True))
