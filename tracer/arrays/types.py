"""The types of the arguments and results of NumPy's functions, any part of which may be traced."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import Literal, TypeAlias

import numpy as np
import numpy.typing as npt

from ...ir.types import Array
from .values import ArrayLike, Traced, TracedArray, TracedNumber

# One of Python's own numbers.
Number: TypeAlias = complex | TracedNumber
Scalar: TypeAlias = Number | TracedArray
Integer: TypeAlias = int | TracedNumber | TracedArray
# Whatever NumPy converts to an array.
Operand: TypeAlias = complex | np.generic | Array | Traced | ArrayLike | Sequence["Operand"]
Arrays: TypeAlias = tuple[TracedArray, ...]
ShapeLike: TypeAlias = Integer | Sequence[Integer]
Axes: TypeAlias = int | Sequence[int] | None
Out: TypeAlias = TracedArray | None
UfuncOut: TypeAlias = Out | tuple[Out, ...] | EllipsisType
DType: TypeAlias = np.dtype[np.generic]
DTypeLike: TypeAlias = npt.DTypeLike | None
Order: TypeAlias = Literal["C", "F", "A", "K"] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Mode: TypeAlias = Literal["raise", "wrap", "clip"]
Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
# Narrower kinds than a type can tell apart. `numpy/parameters.py` checks them.
Ndarray: TypeAlias = TracedArray
WideInteger: TypeAlias = Integer
Real: TypeAlias = Scalar
RealOperand: TypeAlias = Operand
Indices: TypeAlias = Operand
