"""Stridewise: a JIT compiler for NumPy."""

from . import hlo
from ._jax import from_jax
from ._jit import jit, set_num_threads
from ._mlir import compile_mlir
from .tracer.errors import TraceError
from .tracer.python import cond, fori_loop, scan, while_loop

__all__ = [
    "TraceError",
    "compile_mlir",
    "cond",
    "fori_loop",
    "from_jax",
    "hlo",
    "jit",
    "scan",
    "set_num_threads",
    "while_loop",
]
