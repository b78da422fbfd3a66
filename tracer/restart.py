"""Starting a trace again, once it has found that something should have been done another way."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NoReturn

from .context import current_trace


class Restart(BaseException):
    """Not an `Exception`, so that the handlers of the traced function let it pass."""


def is_marked(key: Hashable) -> bool:
    """Whether an earlier attempt of this compilation called `restart` with this key."""
    return key in current_trace().marks


def restart(key: Hashable) -> NoReturn:
    assert not is_marked(key), f"a second restart for {key} would never end"
    current_trace().marks.add(key)
    raise Restart
