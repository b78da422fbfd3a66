"""The math functions, on f32 and f64 scalars and vectors."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ....ir.numbers import Number
from .libm import libm

_NAMES = "cbrt exp exp2 expm1 log log2 log10 log1p erf erfc sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2"
FUNCTIONS: dict[str, Callable[..., Number]] = {
    **{f"math.{name}": functools.partial(libm, name) for name in _NAMES.split()},
    "math.powf": functools.partial(libm, "pow"),
}
