"""Transforms on the order of a kernel's loops. Any order is legal: these choose for the caches."""

from __future__ import annotations

import math

from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import estimate, slope
from ..analysis.accesses import CACHE_LINE, WIDEST_SHUFFLED_STEP, Work, step_of
from ..analysis.indexing import KernelIndex, loops_in
from .nest import Statement

# An access that spans more scalars than this leaves the first cache.
CACHED_SCALARS = 2**12
# Reductions down longer columns take this many columns at a time.
COLUMN_TILE = 2048
# A transposed read takes so many rows at a time, to use up each cache line before it is evicted.
BAND_ROWS = 32
# It is quicker along the rows of a block, if its lines spread over the cache's sets. They do unless
# its stride is a multiple of so many bytes.
BLOCK_SHAPE, CONFLICTING_BYTES = (32, 256), 512
MOST_REPEATED_IN_A_BAND = 8
# Jammed rows use up a cache line at once, or else it may be evicted before the next ones.
MOST_JAMMED_ROWS = 16
LONGEST_JAMMED_CODE = 256
LONGEST_UNROLLED_LOOP = 16
LONGEST_UNROLLED_CODE = 96


def interchange(loops: Loops, statement: Statement) -> Loops:
    """Longer strides go further out, unless that would stop a reduction from being hoisted."""

    def stride(loop: Loop) -> int:
        steps = (slope(position, statement.counter(loop)) for position in statement.positions)
        return next((abs(estimate(step)) for step in steps if step), 0)

    return loops if statement.inner_loops else tuple(sorted(loops, key=stride, reverse=True))


def collapse(loops: Loops, statement: Statement) -> Loops:
    """Two loops are one if every access moves on from one row's end to the next row's start."""
    merged: list[Loop] = []
    for inner in loops:
        if merged:
            pair = [statement.counter(loop) for loop in (merged[-1], inner)]
            steps = ([slope(at, i) for i in pair] for at in statement.positions)
            row = statement.extent(inner)
            if all(short is not None and long == short * row for long, short in steps):
                inner = Loop(merged.pop().axes + inner.axes)
        merged.append(inner)
    return tuple(merged)


def tile(loops: Loops, statement: Statement) -> Loops:
    """Give the vector loop tiles, if reductions inside it walk down columns."""
    return tuple(
        loop._replace(tile=max(COLUMN_TILE, loop.lanes))
        if loop.lanes and _walks_down_columns(statement.counter(loop), statement)
        else loop
        for loop in loops
    )


def _walks_down_columns(counter: KernelIndex, statement: Statement) -> bool:
    """Whether an inner loop takes long strides through memory that the vector loop runs along."""
    return any(
        estimate(inner.extent) * abs(estimate(slope(item.position, inner) or 0)) > CACHED_SCALARS
        for item in statement.work
        if item.position is not None and step_of(item.position, counter) in (1, 2)
        for inner in loops_in(item.at) & statement.inner_loops
        if hash(inner) > hash(counter) and estimate(inner.extent) > LONGEST_UNROLLED_LOOP
    )


def band(loops: Loops, statement: Statement) -> Loops:
    """If a loop runs along what the vector loop reads across, take bands of it innermost."""
    work, is_plain = statement.work, not (statement.totals or statement.inner_loops)
    if not (loops and loops[-1].lanes and is_plain) or any(x.needs_scalar_loops for x in work):
        return loops
    *outer, last = loops
    columns = statement.counter(last)
    for loop in reversed(outer):
        rows = statement.counter(loop)
        # What does not depend on the column is repeated for each vector of a band.
        repeated = sum(item.cost for item in work if {rows, columns} & loops_in(item.at) == {rows})
        is_worth_it = statement.typical(loop) > BAND_ROWS and repeated <= MOST_REPEATED_IN_A_BAND
        if is_worth_it and (across := [x for x in work if _is_transposed(x, rows, columns)]):
            others, (height, width) = [other for other in outer if other is not loop], BLOCK_SHAPE
            if jam := _rows_to_jam(across, statement, loop, last):
                return (*others, loop._replace(jam=jam), last)
            if not any(_may_conflict(item, columns) for item in across):
                return (*others, loop._replace(band=height), last._replace(band=width))
            return (*others, loop._replace(band=BAND_ROWS), last)
    return loops


def _rows_to_jam(across: list[Work], statement: Statement, loop: Loop, last: Loop) -> int:
    """A short body is written out for several rows, so that its reads transpose in registers."""
    rows, narrowest = statement.counter(loop), min(item.bits for item in across)
    count = min(8 * CACHE_LINE // narrowest, MOST_JAMMED_ROWS)
    are_adjacent = all(step_of(item.position or 0, rows) == 1 for item in across)
    is_short = count * sum(item.cost for item in statement.work) <= LONGEST_JAMMED_CODE
    return count if are_adjacent and is_short and not (last.is_cut or last.is_masked) else 0


def _is_transposed(item: Work, rows: KernelIndex, columns: KernelIndex) -> bool:
    """Whether an access is near from row to row, and spans more than the cache along one."""
    if item.position is None or step_of(item.position, rows) not in (-2, -1, 1, 2):
        return False
    step = abs(estimate(step_of(item.position, columns) or 0))
    return step > WIDEST_SHUFFLED_STEP and step * estimate(columns.extent) > CACHED_SCALARS


def _may_conflict(item: Work, columns: KernelIndex) -> bool:
    step = step_of(item.position or 0, columns)
    return not isinstance(step, int) or step * item.bits // 8 % CONFLICTING_BYTES == 0


def unroll(loops: Loops, statement: Statement) -> Loops:
    """Unroll the innermost loops while the code stays short. Constant indices need no memory."""
    length = sum(
        item.cost * math.prod(estimate(i.extent) for i in loops_in(item.at) & statement.inner_loops)
        for item in statement.work
        if not loops_in(item.at).isdisjoint(statement.counters.values())
    )
    result = list(loops)
    for depth, loop in reversed(list(enumerate(loops))):
        extent = statement.extent(loop)
        if not isinstance(extent, int) or extent > (loop.lanes or LONGEST_UNROLLED_LOOP):
            break
        length *= 1 if loop.lanes else extent
        if length > LONGEST_UNROLLED_CODE:
            break
        result[depth] = loop._replace(is_unrolled=not loop.lanes)
    if statement.totals or not any(loop.is_unrolled for loop in result):
        return tuple(result)
    # With a single vector outside them, the unrolled iterations share what they load.
    return tuple(sorted(result, key=lambda loop: loop.is_unrolled))
