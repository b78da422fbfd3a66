"""What an exit hands back to Python: the state of each interpreted call at a resume point."""

from __future__ import annotations

import ast
import enum
from typing import NamedTuple

from ..ir import signature as sig
from ..ir.support.records import entity
from .syntax.definitions import Definition

# The number of the exit that goes back to the entry. It needs no state.
RESTART = 0


@entity
class Exit:
    """The signature's outputs are the state, and its result makes the stores and a `Resumption`.

    It reads the `given` terms, as they were when the call began. An exit that `throws` cannot
    repeat what has failed, so the error is raised where Python goes on.
    """

    signature: sig.Signature
    given: tuple[sig.Term, ...]
    throws: bool


class Stop(enum.Enum):
    """Where in a statement a call is."""

    BEFORE = enum.auto()
    # It has raised, and only its handlers will go on.
    FAILED = enum.auto()
    # It is waiting for the call that gives its value.
    IN_CALL = enum.auto()
    # It is a `for`, and is waiting for its generator.
    IN_GENERATOR = enum.auto()
    # It is a `yield`.
    AFTER = enum.auto()


@entity
class Position:
    """A place in the code of a function, or of a `stretch` of one, and the names that it needs.

    Some of the variables, among them the `generators`, hold what is left of the loops around it.
    """

    definition: Definition
    namespace: dict[str, object]
    stretch: object
    statement: ast.stmt
    stop: Stop
    variables: tuple[str, ...]
    cells: tuple[str, ...]
    generators: tuple[str, ...]


class Suspended(NamedTuple):
    """A call that Python is to finish, and the one that it is waiting for."""

    position: Position
    values: tuple[object, ...]
    cells: tuple[object, ...]
    inner: Suspended | None


class Resumption(NamedTuple):
    """`laps` has the iterations done of each loop that was under way, and the work in one."""

    call: Suspended | None
    laps: tuple[tuple[int, int], ...]


def rest_name(loop: ast.For) -> str:
    """The variable for what is left of a `for`. Its copies have the same body."""
    return f".rest{id(loop.body[0])}"
