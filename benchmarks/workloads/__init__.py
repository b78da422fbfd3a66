"""The suite's programs, in ordinary NumPy. Each module is one family of them."""

from . import (  # noqa: F401
    elementwise,
    fractals,
    irregular,
    layers,
    layouts,
    normalization,
    particles,
    products,
    reductions,
    scalar_loops,
    slice_loops,
    stencils,
    tiny,
)
from .registry import WORKLOADS

__all__ = ["WORKLOADS"]
