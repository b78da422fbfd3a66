"""Where the views of a joined array lie in the arrays that it is linked to.

A link has no view if the paths leave different ones. If such a link is needed, the trace restarts
with `THROUGH_ARGUMENTS`. A link to an argument then has a view that moves with the path taken, and
views of one argument are not linked to each other: writes go by way of the argument.
"""

from __future__ import annotations

import dataclasses

from ...ir.layouts import inverse
from ..arrays.layouts import followed, has_dense_storage
from ..arrays.values import Storage, TracedArray
from ..arrays.views import View, Window
from ..context import current_trace
from ..restart import is_marked, restart
from .state import Link

THROUGH_ARGUMENTS = "writes to joined arrays go by way of the arguments"
# Results that are views of one local array need that array joined, rather than each view of it.
WHOLE_STORAGES = "views of local arrays are joined as views"


def relays_writes(storage: Storage) -> bool:
    return bool(storage.origin) and is_marked(THROUGH_ARGUMENTS)


def go_through_arguments() -> None:
    if not is_marked(THROUGH_ARGUMENTS):
        restart(THROUGH_ARGUMENTS)


def through(outer: View | None, inner: View) -> View | None:
    """`inner` of a storage, as a view of what that storage is `outer` of."""
    if outer is None or inner.steps or inner.lenses or not isinstance(inner.last, Window):
        return None
    return outer.then(inner.last)


def seen_through(link: Link, array: TracedArray) -> View | None:
    """The whole of a merged storage keeps the sizes of its source, which are the same each time."""
    order = array.view_of_storage.stored_order(link.merged.value.shape)
    if link.view and order is not None:
        return link.view.transposed(inverse(order))
    return through(link.view, array.view_of_storage) or _strided_through(link, array)


def _strided_through(link: Link, array: TracedArray) -> View | None:
    """A reshaped view is described by its strides, which have one form however a loop goes on."""
    view, source = array.view_of_storage, link.source
    if link.view is None or not has_dense_storage(TracedArray(source, link.view)):
        return None
    found = followed(view, link.view.layout)
    # A reshape was allowed by NumPy's strides, which are not those of a joined source.
    if found is None or (found[1] and source.strides_on_path is not None):
        return None
    general = View.general(source.value.shape, found[0])
    return dataclasses.replace(general, is_read_only=view.is_read_only)


def is_ruled_out(link: Link, array: TracedArray) -> bool:
    """Whether the array was reshaped in a way that no view of the link's source could be."""
    if link.view is None or link.source.strides_on_path is not None:
        return False
    found = followed(array.view_of_storage, link.view.layout)
    return found is not None and any(
        current_trace().facts.equal(*pair) is False for pair in found[1]
    )


def is_whole(link: Link) -> bool:
    """Whether the two storages have their elements in the same places."""
    shape, view = link.source.value.shape, link.view
    is_plain = view is not None and view.stored_order(shape) == tuple(range(len(shape)))
    return is_plain and link.merged.value.shape == shape
