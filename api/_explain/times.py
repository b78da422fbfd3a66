"""What a profile adds to an explanation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._pipeline import Lowered
from ..ir.core import Location, Op

# Reading the clock takes a good part of this.
_BRIEFEST_RUN = 200


class Time(NamedTuple):
    nanoseconds: float
    runs: int

    @property
    def is_measurable(self) -> bool:
        return self.runs > 0 and self.nanoseconds >= _BRIEFEST_RUN * self.runs


class Times(NamedTuple):
    """In nanoseconds. `ops` are of the `lhlo` stage, and their time is within their version's."""

    versions: Mapping[Lowered, Time]
    ops: Mapping[Op, Time]
    lines: Mapping[Location, int]
    # With compiling, and the profiler's own work.
    elapsed: int


def duration(nanoseconds: float) -> str:
    units = (("s", 1e9), ("ms", 1e6), ("us", 1e3))
    unit, size = next((each for each in units if nanoseconds >= each[1]), units[-1])
    value = nanoseconds / size
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"
