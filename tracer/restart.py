"""Starting a trace again, once it has found that something should have been done another way."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from typing import NoReturn, TypeVar

T = TypeVar("T")

_marks: ContextVar[set[Hashable]] = ContextVar("marks")


class Restart(BaseException):
    """Not an `Exception`, so that the handlers of the traced function let it pass."""


def is_marked(key: Hashable) -> bool:
    """Whether an earlier attempt of this compilation called `restart` with this key."""
    return key in _marks.get()


def restart(key: Hashable) -> NoReturn:
    assert not is_marked(key), f"a second restart for {key} would never end"
    _marks.get().add(key)
    raise Restart


def with_restarts(attempt: Callable[[], T]) -> T:
    token = _marks.set(set())
    try:
        while True:
            try:
                return attempt()
            except Restart:
                continue
    finally:
        _marks.reset(token)
