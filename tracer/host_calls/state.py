"""What the host calls of one trace share."""

from __future__ import annotations

import copy
import functools
import random
import weakref
from typing import Any

from ...ir import signature as sig
from ...ir.core import Location, Value
from .. import capture
from ..capture.reach import Key
from ..capture.world import current_world
from ..context import Trace, current_trace
from ..errors import refusal
from .catalog import is_numpys_or_scipys
from .surprises import Recovery

_states: weakref.WeakKeyDictionary[Trace, HostState] = weakref.WeakKeyDictionary()


class HostState:
    def __init__(self, signature: sig.Signature) -> None:
        self.recovery = Recovery(signature)
        # The objects that the probes have made, by the slots in which each call keeps its own.
        self.made: list[Any] = []
        # What callbacks change outside the function, with the name and line of their host call.
        self.changed_outside: dict[Key, tuple[str, Location | None]] = {}
        self._handles: dict[int, Value] = {}
        self._copies: dict[int, Any] = {}

    @functools.cached_property
    def slots(self) -> Value:
        """The address of a dict that lasts for one call."""
        return current_world().inputs.address(sig.Computed(dict, ()))

    def handle(self, stand_in: object) -> Value:
        if id(stand_in) not in self._handles:
            self._handles[id(stand_in)] = capture.handle(stand_in)
        return self._handles[id(stand_in)]

    def spare(self, original: Any) -> Any:
        """A copy of one of the caller's objects, on which probes can do no harm."""
        kind = type(original)
        if kind is not random.Random and not is_numpys_or_scipys(kind):
            raise refusal(
                f"this use of a {kind.__name__} object cannot be compiled",
                "Take the arrays and numbers that are needed out of it before the call.",
            )
        if id(original) not in self._copies:
            try:
                self._copies[id(original)] = copy.deepcopy(original)
            except TypeError:  # It is one of SciPy's C objects, such as a factorization.
                self._copies[id(original)] = original
        return self._copies[id(original)]


def host_state() -> HostState:
    trace = current_trace()
    if trace not in _states:
        _states[trace] = HostState(trace.signature)
        trace.signature.calls_host = True
    return _states[trace]


def changes_by_callbacks() -> dict[Key, tuple[str, Location | None]]:
    state = _states.get(current_trace())
    return state.changed_outside if state else {}
