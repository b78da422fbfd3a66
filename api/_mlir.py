"""`compile_mlir`. It imports the parser when called, which keeps `import stridewise` quick."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._forking import between_forks
from ._jit import jit
from ._versions import Backend


@between_forks()
def compile_mlir(text: str, *, backend: Backend = "cpu") -> Callable[..., Any]:
    """Compile the `main` of an MHLO or StableHLO module to a function of NumPy arrays.

    It returns its one result, or else a tuple of them. Text that is malformed or ill-typed raises
    ValueError, with the line and column. Only StableHLO's custom syntax needs JAX.
    """
    from ._program import Program
    from .ir.text.jaxlib import parse_any

    if not isinstance(text, str):
        raise TypeError(f"compile_mlir takes MLIR as a str, not {type(text).__name__}")
    program = Program(parse_any(text))

    def main(*arguments: Any) -> Any:
        results = program.call(arguments)
        return results[0] if len(results) == 1 else results

    return always_compiled(main, None, backend)


def always_compiled(
    function: Callable[..., Any], dynamic: bool | None, backend: Backend
) -> Callable[..., Any]:
    """As `jit`, but even under STRIDEWISE_DISABLE: such a function cannot run as plain Python."""
    compiled = jit(function, dynamic=dynamic, backend=backend, fallback=False)
    compiled._router.policy.has_python = False
    compiled.forward_to(compiled._router)
    return compiled
