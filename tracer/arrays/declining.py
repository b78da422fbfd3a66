"""Leaving a case to NumPy: by a break if it is known while tracing, and else by an exit."""

from __future__ import annotations

import numpy as np

from ...ir.core import Value
from ...ir.sizes import Size, Sizes
from ...ir.types import Element
from ..context import current_trace
from ..errors import Break, Kind, user_location


class Unsupported(Break):
    """No native form is known to get these operands right. NumPy gives the result or the error."""

    def __init__(self, case: str = "this operation") -> None:
        advice = "Keep it out of the inner loops."
        super().__init__(f"{case} is left to NumPy", advice, user_location(), Kind.LIBRARY)


def assume(holds: Value, otherwise: str) -> None:
    """Exit unless a test holds. `otherwise` names the case in which it fails."""
    current_trace().assume(holds, f"{otherwise} is left to NumPy")


def assume_size(left: Size, direction: str, right: Size, otherwise: str) -> None:
    """As `assume`, for a comparison of sizes. Where it can be, that is proved or made a guard."""
    trace = current_trace()
    holds = trace.facts.decide(left, direction, right)
    if holds is False:
        raise Unsupported(otherwise)
    if not holds and not (direction == "GE" and trace.facts.assume_at_least(left, right)):
        key = assume_size, direction, left - right
        trace.once(key, lambda: assume(trace.compare(left, direction, right), otherwise))


def assume_within(size: Size, least: int, most: int, otherwise: str) -> None:
    assume_size(size, "GE", least, otherwise)
    assume_size(most, "GE", size, otherwise)


def assume_shape(shape: Sizes, wanted: Sizes, otherwise: str) -> None:
    if len(shape) != len(wanted):
        raise Unsupported(otherwise)
    for size, other in zip(shape, wanted, strict=True):
        assume_size(size, "EQ", other, otherwise)


def decline_from(release: str, case: str) -> None:
    """NumPy has warned of a case since this release."""
    if np.lib.NumpyVersion(np.__version__) >= release:
        raise Unsupported(f"{case}, which NumPy deprecates,")


def decline_lossy(source: Element, target: Element) -> None:
    if source.kind == "c" and target.kind not in "bc":
        raise Unsupported("discarding an imaginary part, which warns,")
