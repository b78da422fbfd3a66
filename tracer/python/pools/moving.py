"""What becomes of an object that has been moved to a pool.

Every variable and container that holds it gets the pool's reference instead. The object itself
keeps only a forwarding address, for the expressions that are under way. An array's storage gets a
value that no op defines, and a trace that goes on to use that is given up.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn, cast

from ....ir.core import Value
from ...arrays.values import Storage, TracedArray, Undecided
from ...capture import Instance
from ...capture.namespaces import Fields
from ...pooling import give_up
from ..items import plain
from ..state import Contents, Holder, contents, fill, items_in, reachable, staging

_ADDRESS = ("moved",)


class Moved(Holder, Undecided):
    """All that is left in a moved object. `to` is None once paths have met."""

    def __init__(self, to: object) -> None:
        self.to = to

    def _refuse(self, *_: object) -> NoReturn:
        give_up("a use of an object that has been put in a list")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __hash__ = _refuse


def mark_moved(thing: object, to: object) -> None:
    storage = thing.storage if isinstance(thing, TracedArray) else thing
    if isinstance(storage, Storage):
        storage.value = Value(storage.value.type)
        staging().moved_values.add(storage.value)
    elif not isinstance(thing, tuple):
        held = thing.names if isinstance(thing, Instance) else thing
        fill(held, moved_contents(held, to))


def moved_contents(thing: object, to: object = None) -> Contents:
    return (Moved(to),) if type(thing) is list else {_ADDRESS: Moved(to)}


def is_moved(held: Contents | None) -> bool:
    return type(next(iter(items_in(held)), None)) is Moved


def forwarded(thing: object) -> object:
    """What stands for an object now."""
    held = thing.names if type(thing) is Instance else thing
    if type(held) is list:
        address = held[0] if held else None
    elif type(held) is dict or type(held) is Fields:
        address = cast("dict[object, object]", held).get(_ADDRESS)
    else:
        return thing
    if type(address) is not Moved:
        return thing
    return address._refuse() if address.to is None else address.to


def replace_everywhere(new: Mapping[int, object]) -> None:
    """In each variable and container, by the ids of the old objects."""
    for thing in reachable().values():
        held = contents(thing)
        if isinstance(held, dict | tuple) and any(id(plain(x)) in new for x in items_in(held)):
            items = tuple(new.get(id(plain(each)), each) for each in items_in(held))
            fill(thing, dict(zip(held, items, strict=True)) if type(held) is dict else items)
