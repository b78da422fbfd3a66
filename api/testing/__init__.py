"""Check that compiling a function changes nothing, on inputs that Hypothesis generates."""

import importlib.util as _util

if _util.find_spec("hypothesis") is None:
    raise ImportError("sw.testing needs Hypothesis: pip install 'stridewise[testing]'")

from ._check import check
from ._compare import Mismatch
from ._gradients import check_grads
from ._strategies import (
    arrays,
    broadcast_shapes,
    dtypes,
    layouts,
    overlapping_arrays,
    shapes,
    special_values,
)

__all__ = [
    "Mismatch",
    "arrays",
    "broadcast_shapes",
    "check",
    "check_grads",
    "dtypes",
    "layouts",
    "overlapping_arrays",
    "shapes",
    "special_values",
]
