"""NumPy's functions and methods, and Python's arithmetic, on traced values."""

from . import (  # noqa: F401  (they register themselves)
    axes,
    conversions,
    dtypes,
    flat,
    float_formulas,
    indexing,
    methods,
    numbers,
    operators,
    positions,
    products,
    reductions,
    selection,
    shapes,
    statistics,
    ufuncs,
)
