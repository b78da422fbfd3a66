"""Which lists are pooled. An attempt that finds that one should be marks it for the next."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple, NoReturn

from .errors import logger, user_location
from .restart import is_marked, restart

POOLED, NO_POOLS = "is pooled", "nothing is pooled"


class Candidate(NamedTuple):
    """A list that could be pooled. `elements` are those of the arrays in one item."""

    subject: Hashable
    length: int
    elements: int


def may_pool() -> bool:
    return not is_marked(NO_POOLS)


def is_pooled(subject: Hashable) -> bool:
    """The subject is the path of a list from outside, or the type of other lists' items."""
    return is_marked((POOLED, subject)) and may_pool()


def want_pool(subject: Hashable | type) -> None:
    """Trace again with the subject pooled, unless that has been tried."""
    if may_pool() and not is_pooled(subject):
        restart((POOLED, subject))


def give_up(what: str) -> NoReturn:
    logger.debug("%s: lists are not pooled, because of %s", user_location(), what)
    restart(NO_POOLS)
