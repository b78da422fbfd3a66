"""Linear algebra."""

from . import decompositions, einsum, matrices, products  # noqa: F401  (they register themselves)
