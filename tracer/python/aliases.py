"""Repeating a write in every array that, on the path taken at run time, is the same memory."""

from __future__ import annotations

import functools

from ...ir.core import Value
from ..context import current_trace
from ..errors import refusal
from ..values import Storage, TracedArray
from ..views import View
from .merge_arrays import is_whole, through
from .regions import branch
from .state import Link, reachable, staging


def after_write(array: TracedArray, value: Value) -> None:
    state, storage = staging(), array.storage
    if storage in state.listed:
        raise refusal(
            "this writes to an array that is also in a list which grows at run time",
            "Append a copy, and assign a changed copy back to the list.",
        )
    links = [link for link in state.links if storage in (link.merged, link.source)]
    alive = reachable() if links else {}
    for link in links:
        other = link.source if storage is link.merged else link.merged
        if id(other) in alive or other.origin:
            with state.holding(array):
                repeat = functools.partial(_repeat, link, array, value)
                branch(link.is_active, repeat, lambda: None)


def _repeat(link: Link, array: TracedArray, value: Value) -> None:
    if link.view is None:
        raise refusal(
            "this writes to an array that, depending on the path taken, shares memory with another",
            "Take a `.copy()` where one of them is bound in the loop or branch.",
        )
    view, merged = array.view_of_storage, link.merged
    if array.storage is merged:
        if direct := view if is_whole(link) else through(link.view, view):
            _write(link.source, direct, value)
        else:
            _write(link.source, link.view, merged.value)
    elif is_whole(link):
        _write(merged, view, value)
    else:
        whole = View.of(merged.value.shape, range(len(merged.value.shape)))
        _write(merged, whole, TracedArray(link.source, link.view).read())


def _write(storage: Storage, view: View, value: Value) -> None:
    """Every pair of arrays that may overlap has a link, so this write is not passed on."""
    with staging().setting("links", ()):
        TracedArray(storage, view).write(current_trace().reshaped_as(value, view.shape))
