"""A callable that passes calls on without a Python frame."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from ....ir.support.threads import IS_FREE_THREADED
from .. import numpy_api as api

_HAVE_VECTORCALL = 1 << 11
_METHOD_DESCRIPTOR = 1 << 17


class Forwarder(functools.partial[Any]):
    """A subclass must bind as a function does, and must not define `__call__`."""

    def __init_subclass__(cls) -> None:
        """Claim what only C types inherit: calls without a tuple, and without a bound method."""
        super().__init_subclass__()
        flags = ctypes.c_ulong.from_address(id(cls) + api.TYPE_FLAGS) if api.IS_CPYTHON else None
        if flags is not None and flags.value == cls.__flags__:
            flags.value |= _HAVE_VECTORCALL | _METHOD_DESCRIPTOR

    def forward_to(self, function: Callable[..., Any]) -> None:
        """Other threads may be calling it meanwhile, but none may be changing it."""
        if IS_FREE_THREADED:
            # A caller may have read the former target and not yet taken a reference. Only the
            # collector frees a cycle, and it waits until no thread is at such a point.
            cycle: list[object] = [super().func]
            cycle.append(cycle)
        state = function, (), self.keywords, self.__dict__
        self.__setstate__(state)  # type: ignore[attr-defined]
