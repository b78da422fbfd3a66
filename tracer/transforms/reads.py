"""Which of the caller's objects a derivative depends on, and so its calls in Python may not change.

All items of a container are guarded, but Python is free to change those that are never looked at.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...ir import signature as sig
from ..capture import Function, Instance, NumberList
from ..capture.kinds import is_installed
from ..capture.namespaces import Globals
from ..capture.world import current_world
from ..places import Path
from ..python.frames import Closure
from ..python.items import plain
from ..python.state import contents, items_in, reach
from .pending import held

_CONTAINERS = (list, dict, set, tuple, NumberList)


class Dependence(NamedTuple):
    """The terms of a trace, by whether Python may change what they give."""

    # The containers of which no more than the `items` are read, with their places.
    containers: Mapping[sig.Term, Path] = {}
    items: frozenset[sig.Term] = frozenset()
    # The attributes and globals that are assigned.
    assigned: tuple[sig.Term, ...] = ()

    def unread_container(self, term: sig.Term) -> sig.Term | None:
        """The container that a term is about, unless compiled code depends on the term."""
        if type(term) is not sig.Computed or not term.arguments or term in self.items:
            return None
        if (owner := term.arguments[0]) in self.containers:
            return owner
        return self.unread_container(owner) if term.function in (type, repr) else None


class Reads:
    """It is told of each node of the user's code that the interpreter runs."""

    def __init__(self) -> None:
        self._met: list[object] = []
        self._wholly_read: list[object] = []
        self._items: set[sig.Term] = set()

    def note(self, node: ast.AST, operands: Mapping[ast.AST, object], is_compiled: bool) -> None:
        for part, operand in operands.items():
            container = plain(operand)
            captured = current_world().behind(container)
            if not (captured and issubclass(type(container), _CONTAINERS)):
                continue
            self._met.append(container)
            if not is_compiled or _passes_on(node, part, operands):
                continue
            key = _key_into(node, part, operands)
            if type(key) in (str, int) and key in _keys_of(captured.original):
                self._items.add(captured.place.item(key).term)
            else:
                self._wholly_read.append(container)

    def dependence(self) -> Dependence:
        met, read = dict[int, object](), dict[int, object]()
        for roots, found in ((self._met, met), (self._wholly_read, read)):
            reach(roots, found, lambda each: items_in(contents(each)))
        others = (x for key, x in met.items() if key not in read)
        behind = (current_world().behind(x) for x in others if issubclass(type(x), _CONTAINERS))
        containers = {each.place.term: each.place.path for each in behind if each}
        return Dependence(containers, frozenset(self._items), tuple(_assigned()))


def _passes_on(node: ast.AST, part: ast.AST, operands: Mapping[ast.AST, object]) -> bool:
    """Whether a node only gives an operand a name, in code whose reads will be noted too."""
    match node:
        case ast.Assign(targets=[ast.Name()]) | ast.Return():
            return True
        case ast.Call(func=func) if part in node.args:
            callee = operands.get(func)
            return type(callee) is Closure or (
                type(callee) is Function and not is_installed(callee.code)
            )
    return False


def _key_into(node: ast.AST, part: ast.AST, operands: Mapping[ast.AST, object]) -> object:
    """The key, if the node takes or assigns one item of an operand."""
    match node:
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            return _key_into(target, part, operands)
        case ast.Subscript(value=owner, slice=key) if owner is part:
            return operands.get(key)
    return None


def _keys_of(container: object) -> Mapping[object, object] | range:
    if isinstance(container, dict):
        return container
    return range(len(container) if isinstance(container, list | tuple) else 0)


def _assigned() -> Iterator[sig.Term]:
    world = current_world()
    for owner, *others in (store.parts for store in world.write_backs()):
        if isinstance(owner, Instance | Globals) and (captured := world.behind(owner)):
            yield captured.place.then(held, others[0]).term
