"""Cut skewed rows into tiles. Those on one antidiagonal are independent, and threads share them."""

from __future__ import annotations

from ....ir.builder import Builder
from ....ir.dialects import lmhlo, scf
from ....ir.sizes import Size, Symbol, ceildiv, estimate, floordiv, maximum, minimum, symbols_in
from ....ir.types import Index
from ..tasks import Surroundings, loop, named
from .jam import unroll_and_jam
from .rows import Bounds, Rows

# A tile takes about ten times as long as the threads take to meet.
WAVEFRONT_ROWS = 32
WAVEFRONT_COLUMNS = 192
# With fewer tiles than this along either axis, threads would be idle for most of the time.
FEWEST_WAVEFRONT_TILES = 3


def is_worth_a_wavefront(rows: Rows, around: Surroundings) -> bool:
    height, width = (estimate(each.upper - each.lower) for each in (rows.outer, rows.inner))
    is_rectangle = rows.outer.index not in symbols_in(rows.inner.lower, rows.inner.upper)
    is_large = min(height // WAVEFRONT_ROWS, width // WAVEFRONT_COLUMNS) >= FEWEST_WAVEFRONT_TILES
    can_poll = rows.is_bounded or not rows.writes_callers
    return is_rectangle and is_large and can_poll and not around.is_in_task


def run_in_wavefront(build: Builder, rows: Rows) -> None:
    (top, bottom), (left, right) = ((x.lower, x.upper) for x in (rows.outer, rows.inner))
    height, skew = maximum(bottom - top, 0), rows.skew
    bands = named(build, ceildiv(height, WAVEFRONT_ROWS))
    # Each band starts this many steps after the one above, whose last row has then gone past.
    delay = 1 + ceildiv(skew * WAVEFRONT_ROWS, WAVEFRONT_COLUMNS)
    width = maximum(right - left, 0) + skew * (WAVEFRONT_ROWS - 1)
    # Rows that turn out to be short stay whole, and then each antidiagonal has one tile.
    least = FEWEST_WAVEFRONT_TILES * WAVEFRONT_COLUMNS
    is_short = minimum(maximum(least - width, 0), 1)
    length = named(build, WAVEFRONT_COLUMNS + is_short * least, WAVEFRONT_COLUMNS)
    tiles = named(build, ceildiv(width, length))

    def tile(band: Size, number: Size) -> tuple[()]:
        first = top + band * WAVEFRONT_ROWS

        def columns(row: Size) -> Bounds:
            start = left + number * length - skew * (row - first)
            return maximum(start, left), minimum(start + length, right)

        unroll_and_jam(build, rows, (first, minimum(first + WAVEFRONT_ROWS, bottom)), columns)
        return ()

    def antidiagonal(step: Size) -> None:
        lowest = named(build, maximum(ceildiv(step - tiles + 1, delay), 0))
        count = named(build, maximum(minimum(floordiv(step, delay) + 1, bands) - lowest, 0))
        task = Symbol("task", 0, count - 1, 0)

        def run(_: object) -> tuple[()]:
            body = build.region((), lambda: tile(lowest + task, step - delay * (lowest + task)))
            build.emit(lmhlo.Uninterrupted(body))
            return ()

        build.emit(scf.Parallel(count, build.region([Index(task)], run)))

    def whole() -> tuple[()]:
        loop(build, (0, tiles + delay * (bands - 1)), antidiagonal)
        return ()

    if rows.writes_callers:
        build.emit(lmhlo.Uninterrupted(build.region((), whole)))
    else:
        whole()
