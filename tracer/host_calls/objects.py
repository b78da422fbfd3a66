"""The methods, attributes and operators of objects that only Python can work on."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ...ir.core import Value
from .. import capture
from ..arrays.values import TracedArray, TracedNumber
from ..capture import Opaque, Recipe
from ..numpy.registry import method
from ..outputs import recipe_for
from .catalog import Method
from .expressions import HostObject
from .staging import host_call, host_effect
from .state import host_state

# Those of a sparse matrix that the caller's object holds as they are, and so can be captured.
_HELD_ATTRIBUTES = ("shape", "ndim", "dtype", "format", "data", "indices", "indptr")
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor".split()  # noqa: SIM905
_SPECIAL = "getitem setitem delitem call eq ne lt le gt ge neg abs".split()  # noqa: SIM905


def _call_method(owner: Opaque, name: str, /, *args: Any, **kwargs: Any) -> Any:
    function = Method(type(owner.example), name)
    if name == "write" and function.owner.__module__ == "_io":
        return host_effect(function, (owner, *args), kwargs)
    return host_call(function, (owner, *args), kwargs)


def _forwarder(name: str) -> Callable[..., Any]:
    def forward(self: Opaque, /, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(type(self.example), name):
            return NotImplemented if name[2:-2].lstrip("r") in _BINARY else self._refuse()
        return _call_method(self, name, *args, **kwargs)

    return forward


for _name in (*_SPECIAL, *_BINARY, *(f"r{name}" for name in _BINARY)):
    method(f"__{_name}__", of=Opaque)(_forwarder(f"__{_name}__"))
Opaque.__array_ufunc__ = None  # type: ignore[attr-defined]


@method("__getattr__", of=Opaque)
def _attribute(self: Opaque, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"{type(self.example).__name__!r} object has no attribute {name!r}")
    found = getattr(self.example, name)
    if inspect.isroutine(found):
        return lambda *args, **kwargs: _call_method(self, name, *args, **kwargs)
    if type(self) is HostObject:
        if name in ("dtype", "ndim") or (name == "shape" and self.is_steady):
            return found
    elif name in _HELD_ATTRIBUTES and type(self.example).__module__.startswith("scipy.sparse"):
        return capture.attribute_of(self, name)
    value = host_call(getattr, (self, name), {})
    if isinstance(value, TracedArray):
        # It is a copy, so a write would not reach the object.
        value.view_of_storage = dataclasses.replace(value.view_of_storage, is_read_only=True)
    return value


@method("__setattr__", of=Opaque)
def _set_attribute(self: Opaque, name: str, value: Any) -> None:
    if type(self) is not HostObject:
        self._refuse()
    host_call(setattr, (self, name, value), {})


@method("__iter__", of=Opaque)
def _iterate(self: Opaque) -> Iterator[Any]:
    """Only a tuple is sure to have the same length in every call."""
    if not isinstance(self.example, tuple):
        self._refuse()
    items: tuple[Any, ...] = host_call(tuple, (self,), {})
    return iter(items)


@recipe_for.register(HostObject)
def _(made: HostObject) -> Recipe:
    slots: Value = host_state().slots
    return Recipe(_kept_in, (TracedNumber(int, slots), made.slot))


def _kept_in(slots: int, slot: int) -> Any:
    return capture.from_handle(slots)[slot]
