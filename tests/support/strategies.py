"""`sw.testing`'s strategies, at sizes that the reference back end gets through quickly."""

from stridewise import testing
from stridewise.testing import _samples, dtypes
from stridewise.testing._samples import COMPLEX, DTYPES, FLOATS, INTEGERS, laid_out, sample
from stridewise.testing._samples import awkward_values as special_values

__all__ = ["COMPLEX", "DTYPES", "FLOATS", "INTEGERS", "laid_out", "sample", "special_values"]

# Those that are writable, and used where they lie.
LAYOUTS = list(_samples.LAYOUTS)[:6]


def shapes(min_rank=0, max_rank=3, min_size=0, max_size=5):
    return testing.shapes(min_rank, max_rank, min_size, max_size)


def broadcast_groups(count, max_rank=3, max_size=5):
    return testing.broadcast_shapes(count, max_rank, max_size)


def arrays(shape=shapes(), dtype=dtypes(), special=False, zero_strides=False):  # noqa: B008
    layout = testing.layouts(*LAYOUTS, *["broadcast"] * zero_strides)
    return testing.arrays(shape, dtype, layout=layout, special=special)
