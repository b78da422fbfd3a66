"""Which of SciPy's functions and methods have a native form."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence

from ..arrays.declining import Unsupported
from ..numpy.registry import Function, Implementation, checked

FORMS: dict[str, Function] = {}


def implements(homes: str, names: str) -> Callable[[Implementation], Implementation]:
    """As NumPy's `implements`, for these names in each module or class in `homes`."""

    def register(implementation: Implementation) -> Implementation:
        keys = (f"{home}.{name}" for home in homes.split() for name in names.split())
        FORMS.update(dict.fromkeys(keys, form := checked(implementation)))
        return form

    return register


def call_native(name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    """Trace a call, or give `NotImplemented` if it is left to SciPy."""
    try:
        return FORMS[name](*args, **kwargs) if name in FORMS else NotImplemented
    except Unsupported:
        return NotImplemented


def scipy_version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["scipy"].__version__.split(".")[:2]))
