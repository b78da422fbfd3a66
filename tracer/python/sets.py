"""The methods and constructors of sets, whose members may depend on the data.

One that gives NotImplemented leaves a plain set to Python's own.
"""

from __future__ import annotations

import ast
import functools
from typing import Any

from ..capture import is_captured
from . import lookups, prelude
from .calls import call, substitutes
from .constants import is_constant
from .hashing import is_key, is_known
from .items import plain
from .lists import presented
from .operations import as_key
from .scalars import type_of
from .sequences import LONGEST_UNROLLED
from .set_algebra import merge, needs_tables
from .set_orders import set_orders
from .tables import table_in

# CPython adds the members of these in a way of its own, which gives another order.
_MERGED = (set, frozenset, dict)
_LITERAL = (ast.Set, ast.Tuple, ast.Constant, ast.UnaryOp, ast.BinOp, ast.Subscript)


def displayed_set(node: ast.Set, members: list[Any]) -> object:
    if any(isinstance(each, ast.Starred) for each in node.elts):
        return set(map(as_key, members))
    if not is_constant(members):
        return presented(call(prelude.set_of, members))
    made = set_orders().new_set(members)
    # CPython copies a longer literal from a frozenset. That matters if members meet or it grows.
    is_literal = all(isinstance(x, _LITERAL) for x in ast.walk(node) if isinstance(x, ast.expr))
    if (
        is_literal
        and len(members) > 2
        and (len(made) > 4 or len({hash(x) % 8 for x in made}) < len(made))
    ):
        set_orders().forget(made)
    return made


@substitutes(set, always=True)
def _set(members: Any = (), /) -> object:
    if type_of(members) in _MERGED:
        if not needs_tables(members):
            return NotImplemented
        merge(made := set_orders().new_set(), members)
        return made
    if _are_few_constants(members):
        return set_orders().new_set(members)
    return (
        NotImplemented
        if is_constant(members) and type(members) is not range
        else call(prelude.set_of, members)
    )


def _are_few_constants(members: Any) -> bool:
    is_sequence = type(members) in (tuple, list, range) and len(members) <= LONGEST_UNROLLED
    return is_sequence and is_constant(members)


@substitutes(set.add, always=True)
def _add(owner: object, member: Any, /) -> object:
    if (held := lookups.for_writing(owner, member)) is not None:
        return lookups.add(held, member)
    if not (is_key(member) and is_known(member)):
        return _plainly(owner)
    set_orders().add(plain(owner), member)
    return None


@substitutes(set.update, always=True)
def _update(owner: object, /, *sources: Any) -> object:
    merged = [each for each in sources if type_of(each) in _MERGED]
    if merged and not needs_tables(owner, *merged):
        return _plainly(owner)
    for members in sources:
        if type_of(members) in _MERGED:
            merge(owner, members)
        elif not table_in(plain(owner)) and _are_few_constants(members):
            set_orders().add(plain(owner), *members)
        else:
            call(prelude.add_all, owner, members)
    return None


def _remove(must_be_there: bool, owner: object, member: object, /) -> object:
    """A plain set would not remember the dummy that a member leaves."""
    held = lookups.for_writing(owner, member)
    if held is None and is_key(member) and not is_captured(owner):
        held = lookups.with_table(owner)
    if held is None:
        return _plainly(owner)
    lookups.take(held, member, None if must_be_there else bool)
    return None


substitutes(set.remove, always=True)(functools.partial(_remove, True))
substitutes(set.discard, always=True)(functools.partial(_remove, False))


@substitutes(set.pop, always=True)
def _pop(owner: object, /) -> object:
    if not table_in(held := plain(owner)) and not is_captured(held):
        lookups.with_table(held)
    return lookups.pop_member(held) if table_in(held) else _plainly(held or None)


@substitutes(
    *(set.difference_update, set.intersection_update, set.symmetric_difference_update),
    *(set.__iand__, set.__ixor__),
    always=True,
)
def _plainly(owner: object, /, *_: object) -> object:
    set_orders().forget(owner)
    return NotImplemented
