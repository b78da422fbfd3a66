"""The versions of one region. Whatever they cannot serve, its driver runs in Python."""

from __future__ import annotations

from collections.abc import Callable

from ._versions import Arguments, Keywords, Shared, StretchVersions
from .tracer import Recording
from .tracer.errors import Break
from .tracer.split import Region

# A region without a loop, outside of loops, waits for its runs to pay for compiling it. Code that
# has run this often is likely to go on doing so.
_LONGEST_WAIT = 8
# The nanoseconds that a driver adds to a region's call.
_DRIVER = 150


class RegionVersions(StretchVersions):
    def __init__(self, region: Region, shared: Shared, give_up: Callable[[Break], bool]) -> None:
        super().__init__(region.stretch, shared)
        region.entry = self.entry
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

    def is_final(self, found: Break) -> bool:
        return self._give_up(found)

    def record(self, args: Arguments, kwargs: Keywords) -> Recording:
        recording = super().record(args, kwargs)
        self.shown = self.lowered(recording)._made_for(args, kwargs)
        return recording

    def _pays(self, recording: Recording) -> bool:
        if self.kept:  # A case with little work must not cost the others their versions.
            return super()._pays(recording)
        return recording.costs.gain >= _DRIVER

    def add(self, recording: Recording) -> None:
        super().add(recording)
        self.region.is_compiled = True
