"""Where a call finds each object that a trace reads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from ..ir import signature as sig

# Names a place in the same way in every trace of a function.
Path: TypeAlias = tuple[Hashable, ...]


class Place:
    def __init__(self, term: sig.Term, path: Path) -> None:
        self.term, self.path = term, path
        self._parts: dict[Path, Place] = {}

    @staticmethod
    def argument(position: int, name: int | str) -> Place:
        return Place(sig.Argument(position), ("argument", name))

    @staticmethod
    def of(known: object, identity: object = None) -> Place:
        """The place that gives this very object in every call.

        A view of another object, which is new each time, is named by that one's `identity`.
        """
        path = ("known", id(known)) if identity is None else ("view", id(identity))
        return Place(sig.Known(known), path)

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.term, sig.Known)

    @property
    def is_in_argument(self) -> bool:
        return self.path[0] == "argument"

    @property
    def is_passed(self) -> bool:
        """Whether this is an argument or an item of one, rather than some object's state."""
        steps = (step[0] for step in self.path[2:] if isinstance(step, tuple))
        return self.is_in_argument and all(step is operator.getitem for step in steps)

    def then(self, function: Callable[..., Any], *constants: Hashable) -> Place:
        """The place of `function(the object here, *constants)`."""
        step = (function, *constants)
        if step not in self._parts:
            term = sig.Computed(function, (self.term, *map(sig.Known, constants)))
            self._parts[step] = Place(term, (*self.path, step))
        return self._parts[step]

    def attribute(self, name: str) -> Place:
        return self.then(getattr, name)

    def item(self, key: Hashable) -> Place:
        return self.then(operator.getitem, key)
