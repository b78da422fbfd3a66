"""Whether a traced function can run without Python, and what its C function takes and gives."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ._misses import Namer
from ._pipeline import Lowered
from .backends.cpu.codegen.main import emit_main
from .backends.cpu.export import header, standalone
from .backends.version import Call
from .ir import signature as sig
from .ir.core import Function
from .ir.dialects import calls, lmhlo
from .ir.dialects.draws import Draw
from .ir.dialects.func import walk_with_callees
from .tracer.errors import refusal

_C_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)

_NEED_PYTHON = (calls.CustomCall, calls.LibraryCall, calls.FreshKey, lmhlo.UfuncLoop, Draw)


def export_kernel(
    name: str,
    lowered: Lowered,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    parameters: Sequence[int],
) -> tuple[bytes, str]:
    """The object code and the header. Whatever is not among the `parameters` becomes a constant."""
    if not _C_NAME.fullmatch(name) or name in header.RESERVED:
        raise ValueError(f"{name!r} cannot be the name of a C function: choose one with --name")
    _refuse_host_calls(lowered._at("memref"))
    signature = lowered._signature
    (call := Call(signature, arguments, {})).first_failure()
    name_of, inputs = Namer(function, signature), []
    for guard, value in zip(signature.inputs, call.inputs, strict=True):
        is_passed = isinstance(guard.term, sig.Argument) and guard.term.position in parameters
        if not is_passed and isinstance(guard, sig.ArrayInput) and guard.is_written:
            raise refusal(
                f"it writes to `{name_of(guard.term)}`, which is Python's",
                "Pass that as an argument.",
            )
        inputs.append(standalone.Input(name_of(guard.term), guard, None if is_passed else value))
    outputs = list(_outputs(signature.result))
    if [each.position for each in outputs] != list(range(len(signature.outputs))):
        raise refusal("one array is returned twice", "Return each once.")
    interface = standalone.Interface(name, inputs, signature.conditions, outputs)
    unit = emit_main(lowered._at("memref"), lowered._target, lowered._fastmath, has_python=False)
    code = standalone.object_code(unit, interface, lowered._target)
    return code, header.header(interface, unit.checks)


def _refuse_host_calls(function: Function) -> None:
    for op in walk_with_callees(function.body):
        if isinstance(op, _NEED_PYTHON):
            names = (getattr(op, key, None) for key in ("call_target_name", "ufunc", "callee"))
            name = next(filter(None, names), "a random number")
            cause = f"`{name}` needs Python or NumPy at run time"
            raise refusal(cause, "Call it before or after the exported function.", op.location)


def _outputs(term: sig.Term) -> Iterator[sig.Output]:
    """An argument that is returned needs no place among the results: the caller has it."""
    match term:
        case sig.Output():
            yield term
        case sig.Computed(function, parts) if function in (sig.pack, list, tuple):
            for part in parts:
                yield from _outputs(part)
        case sig.Argument() | sig.Known(None):
            pass
        case sig.ArrayView():
            raise refusal("a view is returned", "Return its `.copy()`.")
        case _:
            raise refusal(
                "returning a constant or an object, or changing one, needs Python at run time",
                "Return computed arrays and numbers, in a tuple if there are several.",
            )
