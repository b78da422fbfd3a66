"""Basic indexing."""

from __future__ import annotations

from typing import Any

from ...ir.sizes import Size, ceildiv, maximum, minimum
from ..values import TracedArray, as_array, as_size
from ..views import Axis, Window
from .broadcasting import assign
from .registry import method


def _window(array: TracedArray, key: Any) -> Window:
    entries = list(key) if isinstance(key, tuple) else [key]
    entries += [slice(None)] * (len(array.sizes) - sum(entry is not None for entry in entries))
    starts: list[Size] = []
    axes: list[Axis] = []
    for entry in entries:
        if entry is None:
            axes.append(Axis(1, None))
            continue
        size = array.sizes[len(starts)]
        if isinstance(entry, slice):
            start, stop, step = (
                entry.start or 0,
                size if entry.stop is None else entry.stop,
                entry.step or 1,
            )
            first = start if start >= 0 else maximum(size + start, 0)
            last = size + stop if isinstance(stop, int) and stop < 0 else minimum(stop, size)
            axes.append(Axis(ceildiv(maximum(last - first, 0), step), len(starts), step))
            starts.append(first)
        else:
            starts.append(as_size(entry))
    return Window(tuple(starts), tuple(axes))


@method("__getitem__")
def getitem(array: TracedArray, key: Any) -> TracedArray:
    return array.windowed(_window(array, key))


@method("__setitem__")
def setitem(array: TracedArray, key: Any, value: Any) -> None:
    assign(array.windowed(_window(array, key)), as_array(value))
