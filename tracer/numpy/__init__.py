"""NumPy on traced values, with a file for each chapter of its reference."""

from . import (  # noqa: F401  (they register themselves)
    conversions,
    creation,
    dtypes,
    fft,
    grids,
    indexing,
    linalg,
    logic,
    manipulation,
    mathematical,
    ndarray,
    numbers,
    operators,
    ordering,
    sorting,
    statistics,
    ufuncs,
)
