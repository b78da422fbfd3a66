"""Derivatives of host calls. The library gives the value, and a formula in NumPy its derivative."""

from . import filters, matrices, numbers, sparse, statistics  # noqa: F401  (they register)
from .registry import with_derivative

__all__ = ["with_derivative"]
