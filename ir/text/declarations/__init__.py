"""The syntax of the ops for which it does not simply follow from their fields."""

from . import buffers, calls, convolution, hlo, scalars  # noqa: F401  (they register it)
