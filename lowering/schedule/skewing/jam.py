"""Unroll and jam skewed rows. Each cell waits for the one before, but the rows' cells overlap."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ....ir.builder import Builder
from ....ir.dialects import lmhlo
from ....ir.sizes import Size, estimate, floordiv, maximum, minimum
from ..tasks import loop
from .rows import Bounds, Rows

JAMMED_ROWS = 4
# Columns beyond the least skew, so that what a row stores is ready when the next row loads it.
JAM_SLACK = 1
SHORTEST_JAMMED_ROW = 32
# In ops. A longer cell has enough independent work of its own, and the copies would spill.
LONGEST_JAMMED_CELL = 48


def is_worth_jamming(rows: Rows) -> bool:
    height, width = (estimate(each.upper - each.lower) for each in (rows.outer, rows.inner))
    is_large = height >= 2 * JAMMED_ROWS and width >= SHORTEST_JAMMED_ROW
    return rows.is_recurrence and is_large and len(list(rows.inner.nested())) <= LONGEST_JAMMED_CELL


def unroll_and_jam(
    build: Builder, rows: Rows, bounds: Bounds, columns: Callable[[Size], Bounds]
) -> None:
    """Build the cells of the rows within some bounds. Rows may have different `columns`."""
    height, lag = JAMMED_ROWS if is_worth_jamming(rows) else 0, rows.skew + JAM_SLACK

    def band(first: Size) -> tuple[()]:
        ranges = [[end + k * lag for end in columns(first + k)] for k in range(height)]
        start = functools.reduce(maximum, (lower for lower, _ in ranges))
        stop = maximum(start, functools.reduce(minimum, (upper for _, upper in ranges)))

        def head(k: Size) -> None:
            lower, upper = columns(first + k)
            loop(build, (lower, minimum(upper, start - k * lag)), rows.start(build, first + k))

        def tail(k: Size) -> None:
            loop(build, (stop - k * lag, columns(first + k)[1]), rows.start(build, first + k))

        loop(build, (0, height), head)
        cells = [rows.start(build, first + k) for k in range(height)]
        loop(build, (start, stop), lambda j: [cell(j - k * lag) for k, cell in enumerate(cells)])
        loop(build, (0, height), tail)
        return ()

    def uninterrupted_band(number: Size) -> None:
        first = bounds[0] + number * height
        build.emit(lmhlo.Uninterrupted(build.region((), lambda: band(first))))

    bands = floordiv(maximum(bounds[1] - bounds[0], 0), height)
    if bands != 0:
        loop(build, (0, bands), uninterrupted_band)
    if (rest := bounds[0] + bands * height) != bounds[1]:
        loop(build, (rest, bounds[1]), lambda i: loop(build, columns(i), rows.start(build, i)))
