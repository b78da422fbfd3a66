"""Why a call did not fit a compiled version, in the user's terms."""

from __future__ import annotations

import inspect
import operator
import reprlib
from collections.abc import Callable
from types import CellType, ModuleType
from typing import Any

import numpy as np

from .backends.version import Call
from .ir import signature as sig
from .ir.core import Location
from .ir.sizes import Sizes
from .tracer import Policy
from .tracer.errors import Break, Kind
from .tracer.python import Stretch
from .tracer.transforms import Unbound


def why_missed(function: Callable[..., object] | Stretch, call: Call) -> str | None:
    failure = call.first_failure()
    if failure is None or isinstance(failure, str):
        return failure
    if isinstance(failure, sig.Condition):
        return f"the sizes or integers take another path at {failure.location or 'the call'}"
    name = Namer(function, call.signature)(failure.term)
    try:
        found = call.evaluate(failure.term)
    except Exception as error:
        return f"`{name}` can no longer be read ({type(error).__name__})"
    if isinstance(failure, sig.ArrayInput):
        return f"`{name}` was {_array_change(failure, found)}"
    if isinstance(failure, sig.ScalarInput):
        is_large = type(found) is failure.python_type is int
        now = "beyond 32 bits" if is_large else _kind_of(found)
        return f"`{name}` was a {failure.python_type.__name__}, and is now {now}"
    before, now = map(reprlib.repr, (failure.expected, found))
    return f"`{name}` was {before}, and is now {'another object' if now == before else now}"


def warn_if_declined(signature: sig.Signature, policy: Policy, location: Location | None) -> None:
    """A program that sets the error state at its start would never run its compiled code."""
    if signature.error_state and not signature.error_state.is_quiet():
        cause = "the error state asks for errors that compiled code cannot report"
        advice = "It is compiled for when `np.errstate` only ignores or warns."
        policy.warn("this code", Break(cause, advice, location, Kind.UNMODELLED))


def _array_type(dtype: object, shape: Sizes) -> str:
    return f"{dtype}[{', '.join(str(n) if isinstance(n, int) else '?' for n in shape)}]"


def _kind_of(thing: object) -> str:
    if type(thing) is np.ndarray:
        return _array_type(thing.dtype, thing.shape)
    return f"a {type(thing).__name__}"


def _array_change(guard: sig.ArrayInput, found: Any) -> str:
    before = _array_type(guard.dtype, guard.shape)
    is_alike = type(found) is np.ndarray and (found.dtype, found.ndim) == (
        guard.dtype,
        len(guard.shape),
    )
    if not is_alike or any(
        isinstance(a, int) and a != b for a, b in zip(guard.shape, found.shape, strict=True)
    ):
        return f"{before}, and is now {_kind_of(found)}"
    if guard.writable not in (None, found.flags.writeable):
        return "writable, and is now read-only" if guard.writable else "read-only, and now is not"
    return f"{before}, and now has another memory layout (strides {found.strides})"


class Namer:
    def __init__(self, function: Callable[..., object] | Stretch, signature: sig.Signature) -> None:
        function = function if isinstance(function, Stretch) else inspect.unwrap(function)
        code, count = getattr(function, "__code__", None), signature.positional_count
        named = code.co_varnames[: min(code.co_argcount, count)] if code else ()
        if isinstance(function, Stretch):
            named = tuple("a value" if x.startswith(".") else x for x in function.inputs)
        elif isinstance(function, Unbound):
            named = function.parameters[:count]
        others = (f"argument {position}" for position in range(len(named), count))
        self.arguments = (*named, *others, *signature.keywords)
        cells = getattr(function, "__closure__", None) or ()
        names: tuple[str, ...] = code.co_freevars if code else ()
        self.cells = dict(zip(map(id, cells), names, strict=True))

    def __call__(self, term: sig.Term) -> str:
        match term:
            case sig.Argument(position):
                return str(self.arguments[position])
            case sig.Computed(_, (sig.Known(CellType() as cell), *_)):
                return self.cells.get(id(cell), "a variable of an enclosing function")
            case sig.Computed(operator.getitem, (sig.Known({"__name__": _}), sig.Known(name))):
                return str(name)
            case sig.Computed(operator.getitem, (owner, key)):
                return f"{self(owner)}[{self(key)}]"
            case sig.Computed(function, (owner, sig.Known(str() as name))) if (
                "getattr" in function.__name__
            ):
                return f"{self(owner)}.{name}"
            case sig.Computed(function, arguments):
                return f"{getattr(function, '__name__', 'f')}({', '.join(map(self, arguments))})"
            case sig.Known(value) if callable(value) or isinstance(value, ModuleType):
                return getattr(value, "__name__", "a function")
        return reprlib.repr(getattr(term, "value", term))
