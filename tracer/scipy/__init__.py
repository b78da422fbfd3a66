"""The native forms of SciPy's functions, which are known by name so that it is never imported."""

from . import linalg, shared, sparse, special, statistics  # noqa: F401  (they register themselves)
from .registry import call_native

__all__ = ["call_native"]
