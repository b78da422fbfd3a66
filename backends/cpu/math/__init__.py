"""The math functions, on f32 and f64 scalars and vectors. docs/accuracy.md has their errors.

Each is straight-line code that treats every lane alike, so a scalar gets the bits that a lane gets.
"""

from . import error_functions, exponentials, logarithms, powers, trigonometry  # noqa: F401  (they register)
from .table import FUNCTIONS

__all__ = ["FUNCTIONS"]
