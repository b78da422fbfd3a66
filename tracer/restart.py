"""Starting a trace again, once it has found that something should have been done another way."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple, NoReturn

from .context import current_trace

_NO_GUESSES = "a guess has led to a break"


class Restart(BaseException):
    """Not an `Exception`, so that the handlers of the traced function let it pass."""


class _Guess(NamedTuple):
    key: Hashable


def is_marked(key: Hashable) -> bool:
    """Whether an earlier attempt of this compilation called `restart` with this key."""
    return key in current_trace().marks


def restart(key: Hashable) -> NoReturn:
    assert not is_marked(key), f"a second restart for {key} would never end"
    current_trace().marks.add(key)
    raise Restart


def guess(key: Hashable) -> None:
    """Restart with a mark that usually gives better code, unless one has led to a break."""
    if not is_marked(_NO_GUESSES):
        current_trace().marks.add(_Guess(key))
        restart(key)


def withdraw_guesses() -> None:
    """A trace has broken. Restart without the marks that were guessed, if there are any."""
    marks = current_trace().marks
    if guesses := [mark for mark in marks if type(mark) is _Guess]:
        marks.difference_update(guesses, (each.key for each in guesses))
        restart(_NO_GUESSES)
