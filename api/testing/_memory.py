"""Copying arguments as they lie in memory, so that two runs can each write to their own."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..ir.signature import array_at
from ..ir.types import Array
from ..tracer.capture.kinds import is_plain_class

T = TypeVar("T")

# NumPy's allocations are at least this aligned, and no dtype asks for more.
_ALIGNMENT = 16


def parts(thing: Any) -> dict[str, Any] | None:
    """What a container or a plain object holds, each under the Python that selects it."""
    if isinstance(thing, tuple | list | dict):
        items = thing.items() if isinstance(thing, dict) else enumerate(thing)
        return {f"[{key!r}]": item for key, item in items}
    if is_plain_class(type(thing)) and not isinstance(thing, FunctionType | type):
        state = object.__getstate__(thing)  # Slots, if there are any, are its second half.
        halves = state if isinstance(state, tuple) else (state,)
        return {f".{name}": item for half in halves for name, item in (half or {}).items()}
    return None


def _contents(thing: Any, seen: set[int]) -> Iterator[Any]:
    if id(thing) not in seen:
        seen.add(id(thing))
        yield thing
        for part in (parts(thing) or {}).values():
            yield from _contents(part, seen)


def arrays_in(thing: Any) -> list[Array]:
    found = _contents(thing, set())
    return [each for each in found if type(each) is np.ndarray and not each.dtype.hasobject]


@dataclass
class Span:
    """A run of bytes, and the arrays that lie in it."""

    start: int
    stop: int
    arrays: list[Array]

    @property
    def origin(self) -> int:
        """Counted from here, a copy is aligned as the original is."""
        return self.start - self.start % _ALIGNMENT

    def offset(self, array: Array) -> int:
        return int(array.ctypes.data) - self.origin


def spans(arrays: list[Array]) -> list[Span]:
    """Arrays that may share memory are in one span."""

    def bounds(array: Array) -> tuple[int, int]:
        return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)

    found: list[Span] = []
    for array in sorted(arrays, key=bounds):
        start, stop = bounds(array)
        if not found or start >= found[-1].stop:
            found.append(Span(start, stop, []))
        found[-1].stop = max(found[-1].stop, stop)
        found[-1].arrays.append(array)
    return found


def clone(thing: T) -> T:
    """A deep copy whose arrays have the same strides, alignment, flags and overlaps."""
    copies = {id(each): each for each in _contents(thing, set()) if isinstance(each, ModuleType)}
    for span in spans(arrays_in(thing)):
        memory, size = np.zeros(span.stop - span.origin, np.uint8), span.stop - span.start
        memory[span.start - span.origin :] = array_at(
            span.start, (size,), None, memory.dtype, span, is_writable=False
        )
        for array in span.arrays:
            view: Any = np.ndarray(
                array.shape, array.dtype, memory, span.offset(array), array.strides
            )
            view.flags.writeable = array.flags.writeable
            copies[id(array)] = view
    return copy.deepcopy(thing, copies)
