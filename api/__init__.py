"""Stridewise: a JIT compiler for NumPy."""

from . import hlo
from ._jax import from_jax
from ._jit import jit, set_num_threads
from ._mlir import compile_mlir
from .tracer.errors import TraceError

__all__ = ["TraceError", "compile_mlir", "from_jax", "hlo", "jit", "set_num_threads"]
