"""Products, linear algebra, Fourier transforms and special functions, with no call into Python."""

from . import einsum, fft, matrices, norms, products  # noqa: F401  (they register themselves)
