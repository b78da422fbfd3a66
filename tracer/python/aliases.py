"""Repeating a write in every array that, on the path taken at run time, is the same memory."""

from __future__ import annotations

import functools

import numpy as np

from ...ir.core import Value
from ..arrays.values import Storage, TracedArray, copy_of
from ..arrays.views import View
from ..context import current_trace
from ..errors import refusal
from ..pooling import want_pool
from .items import Items
from .links import go_through_arguments, is_whole, relays_writes, through
from .listed import lines_of
from .regions import branch
from .state import Link, reachable, staging


def after_write(array: TracedArray, value: Value) -> None:
    state, storage = staging(), array.storage
    if _has_visible_copy(storage):
        if lines_of([storage]) & state.taken_lines:
            want_pool(np.ndarray)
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


def _has_visible_copy(storage: Storage) -> bool:
    if not (lines := lines_of([storage])):
        return False
    lists = (each for each in reachable().values() if type(each) is Items)
    return bool(lines & staging().taken_lines) or any(lines & each.lines for each in lists)


def copy_unless(test: Value, array: TracedArray) -> TracedArray:
    with staging().holding(array), staging().setting("keeps_orders", False):
        joined: TracedArray = branch(
            test, lambda: array, lambda: copy_of(array, range(len(array.sizes)))
        )
    return joined


def _view_of(link: Link) -> View:
    if link.view is None:
        go_through_arguments()
        raise refusal(
            "this writes to an array that, depending on the path taken, shares memory with another",
            "Take a `.copy()` where one of them is bound in the loop or branch.",
        )
    return link.view


def _repeat(link: Link, array: TracedArray, value: Value) -> None:
    view, merged, linked = array.view_of_storage, link.merged, _view_of(link)
    if array.storage is merged:
        if direct := view if is_whole(link) else through(linked, view):
            _write(link.source, direct, value)
        else:
            _write(link.source, linked, merged.value)
        if relays_writes(link.source):
            _relay(link)
    elif is_whole(link):
        _write(merged, view, value)
    else:
        _read_again(link)


def _relay(written: Link) -> None:
    alive = reachable()
    for link in staging().links:
        is_another = link.source is written.source and link.merged is not written.merged
        if is_another and id(link.merged) in alive:
            branch(link.is_active, functools.partial(_read_again, link), lambda: None)


def _read_again(link: Link) -> None:
    shape = link.merged.value.shape
    source = TracedArray(link.source, _view_of(link))
    _write(link.merged, View.of(shape, range(len(shape))), source.read())


def _write(storage: Storage, view: View, value: Value) -> None:
    """Every pair of arrays that may overlap has a link or a relay, so this is not passed on."""
    with staging().setting("links", ()):
        TracedArray(storage, view).write(current_trace().reshaped_as(value, view.shape))
