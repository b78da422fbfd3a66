"""Whether this process can run compiled code, and the reason once that has been found false."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ..signals import is_handlers

_reasons: list[str] = []


class UnsupportedPlatform(Exception):
    """The platform is not one that the runtime was built for, or has failed a self-check."""


@contextmanager
def self_check() -> Iterator[None]:
    """Around a step of starting up. Once one has failed, no other is tried."""
    if _reasons:
        raise UnsupportedPlatform(_reasons[0])
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError | RecursionError) or is_handlers(error.__traceback__):
            raise
        if not _reasons:
            is_own = isinstance(error, UnsupportedPlatform)
            _reasons.append(str(error) if is_own else f"starting up has failed with {error!r}")
            logging.getLogger("stridewise").warning("Functions run in Python, as %s.", *_reasons)
        raise UnsupportedPlatform(_reasons[0]) from error
