"""The guard on NumPy's and SciPy's error states. Compiled code reports no floating-point error."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .support.records import entity

KINDS = frozenset({"divide", "over", "under", "invalid"})
# Under these, NumPy neither raises nor calls nor prints.
QUIET_MODES = ("ignore", "warn")


@entity
class ErrorState:
    """`instead` takes a call that fits, while NumPy is to report one of these `kinds` of error.

    So it does while `is_special_quiet`, if there is one, gives False.
    """

    kinds: frozenset[str]
    instead: Callable[..., object]
    is_special_quiet: Callable[[], bool] | None = None

    def is_quiet(self) -> bool:
        if any(mode not in QUIET_MODES for kind, mode in np.geterr().items() if kind in self.kinds):
            return False
        return not self.is_special_quiet or self.is_special_quiet()


def modes_of(state: np.errstate) -> dict[str, str]:
    """The modes that it sets. It leaves the other kinds of error as they were."""
    modes = {kind: getattr(state, f"_{kind}") or getattr(state, "_all", None) for kind in KINDS}
    return {kind: mode for kind, mode in modes.items() if mode}
