"""The rest of NumPy's library, composed from a few primitives."""

from . import (  # noqa: F401  (they register themselves)
    advanced_indexing,
    counting,
    creation,
    diagonals,
    formulas,
    grids,
    joining,
    ranges,
    repeating,
    selection,
    sequences,
    sorting,
    striding,
    ufunc_methods,
    unique,
)
