"""Stridewise: a JIT compiler for NumPy."""

from ._jit import jit, set_num_threads
from .tracer.errors import TraceError

__all__ = ["TraceError", "jit", "set_num_threads"]
