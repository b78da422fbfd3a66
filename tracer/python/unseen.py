"""A buffered list that the path taken does not return is emptied, so converting it is free."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import LARGEST_EXTENT, Symbol
from ..capture.world import current_world
from ..context import current_trace
from .either import Either
from .items import BUFFERABLE, Items, plain
from .scalars import as_value, constant, equals, negated
from .state import contents, items_in, reach


def _reached(roots: Iterable[object]) -> dict[int, object]:
    reach(roots, seen := dict[int, object](), lambda thing: items_in(contents(thing)))
    return seen


def empty_where(is_unseen: Value, unseen: object, seen: object) -> None:
    """Empty the lists that only `unseen` leads to, on the paths where a test holds."""
    build = current_trace().build
    kept = _reached([seen, *(each.stand_in for each in current_world().captured)])
    for key, thing in _reached([unseen]).items():
        if key not in kept and isinstance(thing, BUFFERABLE) and Items in map(type, thing):
            length = tensor.size_value(build, thing[0].length)
            chosen = build(mhlo.Select(is_unseen, constant(0), length))
            size = tensor.as_size(build, chosen, Symbol("k", 0, LARGEST_EXTENT))
            thing[0] = dataclasses.replace(thing[0], length=size)


def empty_other_options(result: object, seen: object = ()) -> None:
    if type(result) is not Either or result.promoted is not None:
        return
    for key, option in result.options.items():
        if Items in map(type, _reached([plain(option)]).values()):
            is_other = as_value(negated(equals(result.tag, key)))
            empty_where(is_other, option, (seen, result.without(key)))
