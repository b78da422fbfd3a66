"""Stridewise: a JIT compiler for NumPy."""

import importlib as _importlib
import typing as _typing

from .ir.support.collector import paused_collection as _paused_collection

with _paused_collection():
    from ._jax import from_jax
    from ._jit import jit, set_num_threads
    from ._mlir import compile_mlir
    from ._transforms import (
        custom_vjp,
        grad,
        hessian,
        jacfwd,
        jacrev,
        jvp,
        stop_gradient,
        value_and_grad,
        vjp,
        vmap,
    )
    from .tracer.errors import TraceError
    from .tracer.python import cond, fori_loop, scan, while_loop

__all__ = [
    "TraceError",
    "compile_mlir",
    "cond",
    "custom_vjp",
    "fori_loop",
    "from_jax",
    "grad",
    "hessian",
    "hlo",
    "jacfwd",
    "jacrev",
    "jit",
    "jvp",
    "scan",
    "set_num_threads",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
    "while_loop",
]

if _typing.TYPE_CHECKING:
    from . import hlo
    from . import testing as testing
else:
    # `testing` is not in `__all__`, so that `import *` does not need Hypothesis.
    _SUBPACKAGES = ("hlo", "testing")

    def __getattr__(name: str) -> object:
        """A subpackage is imported at its first use."""
        if name not in _SUBPACKAGES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return _importlib.import_module(f"{__name__}.{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
