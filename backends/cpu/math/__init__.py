"""The math functions, on f32 and f64 scalars and vectors. docs/accuracy.md has their errors.

Each is straight-line code that treats every lane alike, so a scalar gets the bits that a lane gets.
"""

from __future__ import annotations

from collections.abc import Callable

from ....ir.numbers import Number
from . import error_functions, exponentials, logarithms, powers, trigonometry

FUNCTIONS: dict[str, Callable[..., Number]] = {
    "arith.remf": powers.fmod,
    "math.powf": powers.power,
    "math.cbrt": powers.cbrt,
    "math.exp": exponentials.exp,
    "math.exp2": exponentials.exp2,
    "math.expm1": exponentials.expm1,
    "math.sinh": exponentials.sinh,
    "math.cosh": exponentials.cosh,
    "math.tanh": exponentials.tanh,
    "math.log": logarithms.log,
    "math.log2": logarithms.log2,
    "math.log10": logarithms.log10,
    "math.log1p": logarithms.log1p,
    "math.asinh": logarithms.asinh,
    "math.acosh": logarithms.acosh,
    "math.atanh": logarithms.atanh,
    "math.sin": trigonometry.sin,
    "math.cos": trigonometry.cos,
    "math.tan": trigonometry.tan,
    "math.asin": trigonometry.asin,
    "math.acos": trigonometry.acos,
    "math.atan": trigonometry.atan,
    "math.atan2": trigonometry.atan2,
    "math.erf": error_functions.erf,
    "math.erfc": error_functions.erfc,
}
