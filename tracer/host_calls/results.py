"""The types that rules give to results."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ...ir.sizes import Sizes
from ...ir.support.records import record
from ..arrays.values import TracedArray


@record
class Result:
    """A number of Python type `kind`, or a new ndarray whose axes lie in memory in `order`."""

    kind: type
    dtype: DTypeLike
    shape: Sizes = ()
    order: tuple[int, ...] = ()


def ndarray(dtype: DTypeLike, shape: Sizes, order: Sequence[int] = ()) -> Result:
    return Result(np.ndarray, dtype, shape, tuple(order or range(len(shape))))


def fortran(dtype: DTypeLike, shape: Sizes) -> Result:
    return ndarray(dtype, shape, range(len(shape))[::-1])


def number(kind: type) -> Result:
    return Result(kind, kind)


def array_or_scalar(dtype: DTypeLike, shape: Sizes) -> Result:
    return ndarray(dtype, shape) if shape else number(np.dtype(dtype).type)


def inexact(*arrays: TracedArray) -> np.dtype[np.generic]:
    """The common dtype, where integers count as float64."""
    return np.result_type(*(x.element.dtype if x.element.kind in "fc" else float for x in arrays))
