"""How far each statement of each step must lag behind the first, for tiles of rows to be legal.

If a tile ends at row `b`, a statement may run up to row `b - lag`: all that it depends on, and all
that still needs what it overwrites, has then been done within the tile.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....ir.core import Value
from ....ir.dialects import scf
from ....ir.sizes import Size
from .rows import Rows, Touch

STEEPEST_SLOPE = 16


class Dependence(NamedTuple):
    """`sink`, so many steps after `source`, must follow the source's row `distance` further on."""

    source: int
    sink: int
    steps: int
    distance: int


class Skew(NamedTuple):
    """The lag of each statement in the first step, and what each further step adds."""

    lags: tuple[int, ...]
    slope: int

    def lag(self, statement: int, step: Size) -> Size:
        return self.lags[statement] + self.slope * step


class Skews(NamedTuple):
    """At a tile's upper and lower ends."""

    upper: Skew
    lower: Skew

    @property
    def slope(self) -> int:
        return self.upper.slope + self.lower.slope

    def width(self, steps: Size) -> Size:
        """The most rows that a statement loses at both ends together, within so many steps."""
        first = max(map(sum, zip(self.upper.lags, self.lower.lags, strict=True)))
        return first + self.slope * (steps - 1)


def skews_of(loop: scf.For, statements: Sequence[Rows], repeats: bool = True) -> Skews | None:
    """Unless the loop `repeats`, only the dependences within one step count."""
    found = sorted({x for x in _dependences(loop, statements) if repeats or not x.steps})
    mirrored = [each._replace(distance=-each.distance) for each in found]
    upper, lower = (_least_skew(each, len(statements)) for each in (found, mirrored))
    return Skews(upper, lower) if upper and lower else None


def _dependences(loop: scf.For, statements: Sequence[Rows]) -> Iterator[Dependence]:
    """The nearest in time for each pair of touches. The others follow, as no slope is negative."""
    earlier = dict(zip(loop.carries, loop.body.results, strict=True))
    touches: dict[Value, list[tuple[int, Touch]]] = defaultdict(list)
    for number, statement in enumerate(statements):
        for touch in statement.touches:
            touches[touch.buffer].append((number, touch))
    for buffer, sinks in touches.items():
        name = buffer
        for steps in itertools.count():
            for (source, a), (sink, b) in itertools.product(touches.get(name, ()), sinks):
                if (a.writes or b.writes) and (steps or source < sink):
                    yield Dependence(source, sink, steps, b.offset - a.offset)
            if steps and name is buffer:
                break
            name = earlier.get(name, name)


def _least_skew(dependences: Sequence[Dependence], count: int) -> Skew | None:
    """Longest paths, as Bellman and Ford find them. They settle once the slope is steep enough."""
    for slope in range(STEEPEST_SLOPE + 1):
        lags = [0] * count
        for _ in range(count + 1):
            before = list(lags)
            for source, sink, steps, distance in dependences:
                lags[sink] = max(lags[sink], lags[source] + distance - steps * slope)
            if lags == before:
                return Skew(tuple(lags), slope)
    return None
