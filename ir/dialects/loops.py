"""One loop of a kernel's schedule, and its text: `for d0 parallel; for d1 d2 vector(8)`."""

from __future__ import annotations

import re
from typing import NamedTuple, TypeAlias

from ..core import require

_COUNTS = {"vector": "lanes", "tile": "tile", "band": "band", "jam": "jam"}
_FLAGS = ("parallel", "unrolled", "masked", "peeled", "cut")
_WORD = rf"d\d{{1,2}}|({'|'.join(_COUNTS)})\(([1-9]\d{{0,5}})\)|{'|'.join(_FLAGS)}"


class Loop(NamedTuple):
    """It runs over `axes` as over one. With none, it is the user's loop around the kernel."""

    axes: tuple[int, ...]
    # Iterations at a time. Those left over at the end are masked.
    lanes: int | None = None
    # Reductions inside it take this many of its iterations at a time.
    tile: int | None = None
    # This many of its iterations at a time run inside the next loop. If that has a band too, the
    # two run block by block.
    band: int | None = None
    # This many of its iterations at a time are written out inside the next loop, which is the last.
    jam: int | None = None
    is_parallel: bool = False
    is_unrolled: bool = False
    # Every vector is masked, so that there is one copy of the body.
    is_masked: bool = False
    # The iterations after the last whole vector are scalars, and there is at least one.
    is_peeled: bool = False
    # No vector straddles a place where a rotated operand wraps around.
    is_cut: bool = False

    @property
    def axis(self) -> int:
        """The axis whose index counts the iterations. Those of the others stay at 0."""
        return self.axes[-1]

    @property
    def granule(self) -> int:
        """The iterations that must stay in one task."""
        return self.tile or self.band or self.jam or self.lanes or 1

    def __str__(self) -> str:
        words = [f"d{axis}" for axis in self.axes] or ["steps"]
        words += (flag for flag in _FLAGS if getattr(self, f"is_{flag}"))
        words += (f"{word}({n})" for word, field in _COUNTS.items() if (n := getattr(self, field)))
        return " ".join(["for", *words])

    @staticmethod
    def parse(text: str) -> Loop:
        loop = Loop(())
        for word in text.removeprefix("for ").removeprefix("steps").split():
            found = re.fullmatch(_WORD, word)
            require(found, f"{word[:40]!r} says nothing about a loop")
            if found and found[1]:
                loop = loop._replace(**{_COUNTS[found[1]]: int(found[2])})  # type: ignore[arg-type]
            elif word in _FLAGS:
                loop = loop._replace(**{f"is_{word}": True})  # type: ignore[arg-type]
            else:
                loop = loop._replace(axes=(*loop.axes, int(word[1:])))
        return loop


# Outermost first. An axis of size 1 needs none.
Loops: TypeAlias = tuple[Loop, ...]


def format_loops(loops: Loops) -> str:
    return "; ".join(map(str, loops))


def parse_loops(text: str) -> Loops:
    return tuple(Loop.parse(part.strip()) for part in text.split(";") if part.strip())
