"""Results whose dtype the data decide. A version expects the dtypes that were seen last."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ...ir import signature as sig
from ...ir.types import element_of
from ..context import current_trace
from ..errors import user_location
from .expressions import Expression
from .results import Form

_last_seen: dict[Hashable, tuple[np.dtype[Any], ...]] = {}


def expect_last_dtypes(name: str, expression: Expression, form: Form) -> Callable[[Any], None]:
    """Change the form to suit, under a guard. Gives what takes note of each call's result."""
    parts = [part for part in form.walk() if part.element]
    if any(part.kind is not np.ndarray for part in parts):
        return lambda result: None
    probed = tuple(part.element.dtype for part in parts if part.element)
    key = (name, user_location(), probed, *(each.value.element for each in expression.operands))
    expected = _last_seen.setdefault(key, probed)
    term = sig.Computed(_last_seen.get, (sig.Known(key),))
    current_trace().signature.guards.append(sig.Equal(term, expected))
    for part, dtype in zip(parts, expected, strict=True):
        part.element = element_of(dtype)

    def note(result: Any) -> None:
        _last_seen[key] = tuple(array.dtype for array in form.arrays(result))

    return note
