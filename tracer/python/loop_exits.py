"""The exits of one staged loop. They depend on what any of its iterations may do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ...ir.core import Block, Value, Values
from ...ir.dialects import mhlo
from ..arrays.values import Storage
from ..capture.world import current_world
from ..context import current_trace
from ..costs import work_of
from ..errors import Break
from ..restart import restart
from .effects import Path, effects
from .state import Edge, Snapshot, contents, items_in, reach, staging

# Roughly in nanoseconds. A driver can run a loop whose iterations take this long at no loss.
LONG_ITERATION = 20_000
_LEAST_WORK = 100
NOT_RARE = "is left to a driver"


class LoopExits:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._effects = snapshot, effects()
        self._entry = self._end = self._effects.path
        self._work, self._is_cover_used = _LEAST_WORK, False
        self._rare: Break | None = None
        calls = self._effects.calls
        # An interrupt must find the variables as the last iteration has left them.
        self._polls = bool(calls and calls.catches_interrupts and not self._effects.laps)
        self._assumed = self._findings()

    def _findings(self) -> tuple[object, ...]:
        point = self._effects.path.point
        return point, point and point.is_stale, self._polls

    @contextmanager
    def iteration(self, counter: Value) -> Iterator[None]:
        state = self._effects
        outer = state.laps, state.cover, state.is_cover_used, state.rare
        state.laps = (*state.laps, (counter, self._work))
        state.cover, state.is_cover_used, state.rare = state.path.point, False, None
        try:
            yield
            if self._polls and state.calls and not staging().is_probing:
                state.armed(state.calls.throwing(), tuple, polls=True)
        finally:
            self._is_cover_used, self._rare = state.is_cover_used, state.rare
            state.laps, state.cover, state.is_cover_used, state.rare = outer

    def learn(self, end: Path, edge: Edge, body: Block) -> bool:
        """Take in a pass over the body. Says whether that has assumed what is not so."""
        state, self._end = self._effects, end
        if end.effects > state.path.effects == self._entry.effects:
            state.join(end)
        self._work = max(work_of(body, current_trace().facts), _LEAST_WORK)
        if self._rare and self._work > LONG_ITERATION:
            restart((NOT_RARE, self._rare))
        self._polls = self._polls or self._changes_stores(edge)
        assumed, self._assumed = self._assumed, self._findings()
        return assumed != self._assumed

    def _changes_stores(self, edge: Edge) -> bool:
        """Whether an iteration changes what outlasts the call, apart from the caller's arrays."""
        lasting: dict[int, object] = {}
        roots = (each.stand_in for each in current_world().captured)
        reach(roots, lasting, lambda thing: items_in(contents(thing)))
        return any(key in lasting and type(lasting[key]) is not Storage for key in edge.changed)

    def at_entry(self) -> AbstractContextManager[None]:
        return self._effects.following(self._entry, current_trace().build.block)

    @contextmanager
    def at_end(self, body: Block) -> Iterator[None]:
        state = self._effects
        outer, state.cover = state.cover, None
        try:
            with state.following(self._end, body):
                yield
        finally:
            state.cover = outer

    def emit(self, loop: mhlo.While) -> Values:
        """Arm the point that the loop's checks share, or else an exit for its polls."""
        state, point, armed = self._effects, self._effects.path.point, None
        if point and self._is_cover_used:
            state.is_cover_used |= point is state.cover
            armed = None if point is state.cover else state.exit_of(point)
        # With no effect so far, an interrupt may as well have come before the call.
        elif state.calls and not self._polls and (state.path.effects or state.calls.catches):
            armed = state.calls.throwing()
        return state.armed(armed, lambda: current_trace().build.emit(loop))
