"""Keep a chain's temporaries in windows that slide along with the tiles, and stay in the cache.

Each slab has a region of a compact buffer. Its first tiles lie at the region's start and its last
at the end, so that a valley finds the rows of both its neighbours side by side. All the tiles
between lie in the middle, to which the few rows that are still needed are moved back.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ....ir.builder import Builder
from ....ir.core import Value, Values
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import LARGEST_EXTENT, Size, floordiv, maximum, minimum
from ...analysis.buffers import VIEWS, buffer_under
from ..tasks import named
from .exchange import copy
from .rows import Alignment
from .tiles import Tiling, repeat, when_less

# A tile has at least so many rows for each that is moved.
ROWS_FOR_EACH_MOVED = 4

_SLIDES = "the next tile still needs these rows of a temporary"


def can_slide(temporary: Value, loop: scf.For, alignment: Alignment) -> bool:
    """Whether its rows are contiguous, and its views follow it wherever it starts."""
    views = (op for op in loop.body.ops if isinstance(op, VIEWS))
    own = (op for op in views if buffer_under(op.source) is temporary)
    follows = all(isinstance(op, memref.Subview | lmhlo.MemRefCast) for op in own)
    return follows and alignment.period is None and alignment.axes.get(temporary) == 0


def _margins(tiling: Tiling) -> tuple[int, int]:
    """How many rows before its first place, and after its last, a tile may touch."""
    statements = zip(tiling.alignment.statements, tiling.skews.upper.lags, strict=True)
    reached = [touch.offset - lag for each, lag in statements for touch in each.touches]
    return max(-min(reached), 0), max(*reached, 0)


class Windows:
    def __init__(self, build: Builder, tiling: Tiling) -> None:
        self.build, self.tiling = build, tiling
        self.behind, self.ahead = _margins(tiling)
        # The middle is clear of all that a valley or another slab touches.
        self.middle = tiling.skews.width(1) + self.ahead + self.behind
        self.region = self.middle + tiling.height + self.ahead + self.behind
        # Slabs that are shorter than a region keep their rows where they are.
        self.slides = named(build, minimum(floordiv(tiling.rows, tiling.slabs * self.region), 1))

    @staticmethod
    def least_height(tiling: Tiling) -> int:
        return ROWS_FOR_EACH_MOVED * sum(_margins(tiling))

    def allocate(self, temporary: Value) -> Value:
        tiling = self.tiling
        beyond = maximum(temporary.shape[0] - tiling.rows, 0)
        rows = named(self.build, minimum(tiling.slabs * self.region, tiling.rows) + beyond)
        allocation = memref.Alloc((rows, *temporary.shape[1:]), temporary.element)
        return self.build(allocation.because("it holds a few rows of a temporary for each thread"))

    def views(
        self, buffers: Mapping[Value, Value], sliding: Collection[Value], task: Size, place: Size
    ) -> Values:
        """The temporaries for the tile at a place. The rows that it needs are moved first."""
        build = self.build
        if not sliding:
            return tuple(buffers.values())
        former, shift = (self._shift(task, at) for at in (place - self.tiling.height, place))

        def move(row: Size) -> None:
            for buffer in (buffers[each] for each in sliding):
                rows = (self._row(buffer, place - self.behind + row - x) for x in (former, shift))
                copy(build, next(rows), next(rows), _SLIDES)

        if live := self.behind + self.ahead:
            when_less(build, former, shift, lambda: repeat(build, (0, live), move))
        return tuple(
            self._shifted(buffer, temporary, shift) if temporary in sliding else buffer
            for temporary, buffer in buffers.items()
        )

    def _shift(self, task: Size, place: Size) -> Size:
        """How many rows earlier than in a whole temporary a tile's rows lie. It never falls."""
        _, _, rows, slabs, _, _ = self.tiling
        first, stop = (named(self.build, floordiv(k * rows, slabs)) for k in (task, task + 1))
        within = maximum(minimum(place - first, self.middle), self.region - (stop - place))
        shift = self.slides * (place - task * self.region - within)
        return named(self.build, shift, -LARGEST_EXTENT)

    def _row(self, buffer: Value, row: Size) -> Value:
        rank, start = len(buffer.shape), named(self.build, row)
        box = (start, *(0,) * (rank - 1)), (1, *buffer.shape[1:]), (1,) * rank
        return self.build(memref.Subview(buffer, *box))

    def _shifted(self, buffer: Value, temporary: Value, shift: Size) -> Value:
        shape, strides = temporary.shape, temporary.memref.strides
        type = memref.strided(buffer, shape, strides, -shift * strides[0])
        return self.build(memref.ReinterpretCast(buffer, type.offset, shape, strides, type))
