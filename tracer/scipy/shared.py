"""SciPy's functions that give what one of NumPy's does."""

from __future__ import annotations

import functools

import numpy as np

from ...ir.sizes import maximum, mod
from ..arrays.declining import Unsupported
from ..arrays.types import Integer, Norm, Operand, Real
from ..arrays.values import TracedArray, as_array, as_size
from ..context import current_trace
from ..numpy import fft, mathematical
from ..numpy.registry import FUNCTIONS, AsArray
from .registry import implements

# The two have the same transforms, but only SciPy keeps its plans. Planning costs less than a call
# through Python up to this length, if that has small factors, as the divisors of this number do.
LONGEST_PLANNED = 1024
_SMOOTH = 2**10 * 3**6 * 5**4 * 7**3


def _transform(
    name: str, x: AsArray, n: Integer | None = None, axis: int = -1, norm: Norm = None
) -> TracedArray:
    """For real data or in single precision, each library has its own way to a full transform."""
    is_in_order = list(x.memory_order) == sorted(x.memory_order)
    if x.dtype.char != ("d" if name == "rfft" else "D") or not is_in_order:
        raise Unsupported
    if not -x.ndim <= axis < x.ndim or norm == "ortho":
        raise Unsupported
    size, facts = x.sizes[axis], current_trace().facts
    length = as_size(n) if n is not None else 2 * (size - 1) if name == "irfft" else size
    is_short = facts.at_least(length, 1) and facts.at_least(LONGEST_PLANNED, length)
    if not (is_short and facts.equal(mod(_SMOOTH, maximum(length, 1)), 0)):
        raise Unsupported
    return fft.transform(name, x, n, axis, norm)


for _name in ("fft", "ifft", "rfft", "irfft"):
    implements("scipy.fft", _name)(functools.partial(_transform, _name))


def _like_numpys(name: str, *args: object, **kwargs: object) -> object:
    return FUNCTIONS[getattr(np.fft, name)](*args, **kwargs)


for _name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift"):
    implements("scipy.fft", _name)(functools.partial(_like_numpys, _name))


@implements("scipy.integrate", "trapezoid")
def trapezoid(y: AsArray, x: Operand | None = None, dx: Real = 1.0, axis: int = -1) -> TracedArray:
    """SciPy adds in the dtype of `y`, and stretches an `x` that has more axes than one."""
    if y.dtype.char not in "dD" or (x is not None and as_array(x).ndim != 1):
        raise Unsupported
    if x is not None and as_array(x).dtype.kind not in "iuf":
        raise Unsupported
    return mathematical.trapezoid(y, x, dx, axis)
