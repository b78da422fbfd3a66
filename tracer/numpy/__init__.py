"""NumPy's functions and methods on traced values."""

from . import indexing, methods, reductions, ufuncs  # noqa: F401  (they register themselves)
