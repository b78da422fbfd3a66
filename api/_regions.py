"""The versions of one region. Whatever they cannot serve, its driver runs in Python."""

from __future__ import annotations

from collections.abc import Callable

from ._versions import Arguments, Keywords, Shared, Versions
from .backends.cpu.forwarding import Forwarder
from .ir import signature as sig
from .ir.core import Location
from .tracer import Recording
from .tracer.errors import Break, unseen
from .tracer.split import Region

# A region without a loop, outside of loops, waits for its runs to pay for compiling it. Code that
# has run this often is likely to go on doing so.
_LONGEST_WAIT = 8


class _Entry(Forwarder):
    pass


def _decline(*args: object) -> None:
    pass


class RegionVersions(Versions):
    allowance = -100

    def __init__(self, region: Region, shared: Shared, give_up: Callable[[Break], bool]) -> None:
        region.entry = entry = _Entry(self._miss)
        super().__init__(region.stretch, shared, entry.forward_to, self._miss)
        self.region, self._give_up, self._wait = region, give_up, 0

    def start(self, args: Arguments) -> None:
        recording = self.record(args, {})
        costs, is_strict = recording.costs, self.shared.policy.is_strict
        if not (costs.has_loop or self.region.is_repeated or is_strict):
            self._wait = min(costs.compiling // max(costs.work, 1), _LONGEST_WAIT)
        if self._wait:
            self.connect(self._count)
        else:
            self.add(recording)

    def _count(self, *args: object) -> None:
        self._wait -= 1
        if self._wait <= 0:
            self.connect(self._miss)

    @unseen
    def _miss(self, *args: object) -> object:
        with self.shared.locked():
            try:
                serve = self.serve(args, {}).entry
            except Break as found:
                if self._give_up(found):
                    self.connect(_decline)
                return None
        return serve(*args)

    def record(self, args: Arguments, kwargs: Keywords) -> Recording:
        recording = super().record(args, kwargs)
        self.shown = self.lowered(recording)._made_for(args, kwargs)
        return recording

    def _pays(self, recording: Recording) -> bool:
        return recording.costs.entry <= recording.costs.work + self.allowance

    def _location(self) -> Location:
        return self.region.stretch.location

    def accept(self, recording: Recording) -> None:
        self.region.check(recording)
        if recording.may_fail and recording.is_pure:
            recording.signature.on_failure = sig.Known(None)

    def add(self, recording: Recording) -> None:
        super().add(recording)
        self.region.is_compiled = True
