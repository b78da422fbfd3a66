"""A callable that passes calls on without a Python frame."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

_TYPE_FLAGS_OFFSET = 21 * ctypes.sizeof(ctypes.c_void_p)
_HAVE_VECTORCALL = 1 << 11
_METHOD_DESCRIPTOR = 1 << 17


class Forwarder(functools.partial[Any]):
    """A subclass must bind as a function does, and must not define `__call__`."""

    def __init_subclass__(cls) -> None:
        """Claim what only C types inherit: calls without a tuple, and without a bound method."""
        super().__init_subclass__()
        flags = ctypes.c_ulong.from_address(id(cls) + _TYPE_FLAGS_OFFSET)
        if flags.value == cls.__flags__:
            flags.value |= _HAVE_VECTORCALL | _METHOD_DESCRIPTOR

    def forward_to(self, function: Callable[..., Any]) -> None:
        self.__setstate__((function, (), None, self.__dict__))  # type: ignore[attr-defined]
