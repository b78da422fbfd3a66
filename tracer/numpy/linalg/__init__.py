"""Linear algebra."""

from . import einsum, matrices, products  # noqa: F401  (they register themselves)
