"""The user's functions that a host call runs, and the state that they share with compiled code.

Such a function is given copies of what is local, and sees the originals of everything else.
Compiled code reads the originals before it starts, and assigns to them once it has ended. So
neither may change what the other uses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ir.core import Location
from ..arrays.values import Storage, TracedArray
from ..capture import World
from ..capture.reach import Key, Reach, assigned_among, key_of, keys_of
from ..capture.world import current_world
from ..errors import TraceError, refusal, user_location
from .catalog import is_generator
from .expressions import Expression
from .state import changes_by_callbacks, host_state
from .surprises import global_generators, pass_the_point_of_no_return, restorer

Function = Callable[..., Any]


class Callbacks:
    """What the probes of one host call show of the user's code in it, if there is any."""

    def __init__(self, name: str, expression: Expression) -> None:
        self._name, self._expression, self._location = name, expression, user_location()
        self._reached: set[Key] = set()
        self._changed: set[Key] = set()
        self._has_copies = self._changes_a_copy = self._draws = False
        self.exist = False

    def probe(self, operands: Any, callee: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Make a call, and undo what the user's code does in it."""
        roots = (callee, *args, *kwargs.values())
        lent = [each for each in operands if type(each) is np.ndarray]
        everything = Reach(roots, lent, goes_outside=True)
        if not everything.has_users_code:
            return callee(*args, **kwargs)
        copies = Reach(roots, operands, goes_outside=False).saved.keys()
        generators = list(filter(is_generator, everything.library_objects))
        rewinds = list(map(restorer, (*generators, *global_generators())))
        self.exist, self._has_copies, self._draws = True, bool(copies), bool(generators)
        self._reached |= everything.saved.keys() - copies
        try:
            return callee(*args, **kwargs)
        finally:
            changed = set(everything.changed())
            self._changes_a_copy |= not changed.isdisjoint(copies)
            self._changed |= changed
            for undo in (*rewinds, *(everything.saved[key].restore for key in changed)):
                undo()

    def check(self, updated: Sequence[int]) -> None:
        """Refuse what the probes have shown to go wrong. The callee writes `updated` operands."""
        if not self.exist:
            return
        if self._changes_a_copy:
            raise _lost_change(self._name, self._location)
        world = current_world()
        if assigned := assigned_among(world, self._reached):
            raise refusal(
                f"a function passed to {self._name} uses {assigned}, which has been assigned to",
                "Pass the value through `args=`, or have a lambda take it from a local.",
            )
        if any(self._is_seen_twice(world, position) for position in updated):
            raise refusal(
                f"a function passed to {self._name} writes to an array that it sees twice",
                "Pass a copy of the array, or have the function return all that it finds.",
            )
        host_state().changed_outside |= dict.fromkeys(self._changed, (self._name, self._location))

    def _is_seen_twice(self, world: World, position: int) -> bool:
        from .interpreted import may_overlap  # The interpreter imports this package.

        storages: dict[int, Storage] = {
            k: operand.source.storage
            for k, operand in enumerate(self._expression.operands)
            if operand.box is np.ndarray and isinstance(operand.source, TracedArray)
        }
        if (written := storages.pop(position, None)) is None:
            return False
        named = [x.traced.storage for x in world.inputs.arrays if key_of(x.memory) in self._reached]
        return any(may_overlap(written, other) for other in (*storages.values(), *named))

    def function(self) -> Function:
        """The function of the operands that compiled code calls."""
        name, location, has_copies = self._name, self._location, self._has_copies
        is_final = bool(self._changed) or self._draws

        def watched(operands: Any, callee: Function, /, *args: Any, **kwargs: Any) -> Any:
            if is_final:
                pass_the_point_of_no_return()
            roots = (callee, *args, *kwargs.values())
            copies = Reach(roots, operands, goes_outside=False) if has_copies else None
            try:
                result = callee(*args, **kwargs)
            except ValueError as error:
                # An array that no probe saw written is lent read-only.
                if "read-only" in str(error):
                    raise _lost_change(name, location) from error
                raise
            if copies and copies.changed():
                raise _lost_change(name, location)
            return result

        return self._expression.function(watched if self.exist else None)


def refuse_stale_reads(world: World) -> None:
    """At the end of a trace: it must not have used anything that a callback changes."""
    if changed := changes_by_callbacks():
        classes = (*world.classes, *(type(each.original) for each in world.captured))
        used = {key_of(base) for cls in classes for base in cls.__mro__}
        for key in used.union(*map(keys_of, world.captured)) & changed.keys():
            raise _lost_change(*changed[key])


def _lost_change(name: str, location: Location | None) -> TraceError:
    return refusal(
        f"a function passed to {name} has side effects on what the compiled function uses",
        "Have it return all that it finds.",
        location,
    )
