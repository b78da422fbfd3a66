"""The cost model for a loop nest: which loops to reorder, merge, vectorize and split."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ...ir.core import Value
from ...ir.dialects import lmhlo, mhlo
from ...ir.records import record
from ...ir.sizes import (
    Size,
    Sizes,
    dot,
    estimate,
    is_at_most,
    mod,
    slope,
    symbols_in,
    total,
)
from ...ir.types import dense_strides
from ..costs import cost
from ..indexing import KernelIndex, Read, evaluations, loop_nest, loops_in, reads, sign_change
from .access import WIDEST_SHUFFLED_STEP, Array

# Costs are in vector instructions, or in scalar ones for each lane.
GATHER_COST = 1.5
LANE_REDUCTION_COST = 16
# Loops inside a vector loop repeat its strided accesses, so they must be short.
LONGEST_LOOP_INSIDE_LANES = 16
# Vector registers that one iteration fills, to hide the latency of a running total.
REDUCTION_INTERLEAVE = 4
# Registers that the running totals of one loop may take.
MOST_TOTALS = 8
# A heavier body hides both that latency and the cost of a mask.
HEAVIEST_LIGHT_BODY = 32
# Inner loops this long take most of the time of the loop around them.
SHORTEST_DOMINANT_LOOP = 12
# A body with several math functions outruns the reorder window, so two vectors go side by side.
LONG_CHAINS = range(100, 400)
NARROWEST_WITH_MASK_REGISTERS = 512
# Without them, a mask on narrow elements is a branch for each, which LLVM is slow to compile.
MOST_BRANCHING_LANES = 32
# Reductions down columns of more than the cache holds take this many columns at a time.
CACHED_SCALARS = 2**12
COLUMN_TILE = 2048
# A transposed read takes so many rows at a time, to use up each cache line before it is evicted.
BAND_ROWS = 32
MOST_REPEATED_IN_A_BAND = 8
LONGEST_SCALAR_NEST = 4
LONGEST_UNROLLED_LOOP = 16
LONGEST_UNROLLED_CODE = 96


class Work(NamedTuple):
    """Something that a kernel does at `at`: computing an element, or accessing `position`."""

    at: Sizes
    cost: int
    bits: int
    position: Size | None = None
    needs_scalar_loops: bool = False
    # Reads jump where this changes sign, so a vector must not straddle that place.
    overshoot: Size = 0


class Loop(NamedTuple):
    axis: int
    extent: Size
    lanes: int | None = None
    is_always_masked: bool = False
    is_masked_first: bool = False
    is_unrolled: bool = False
    tile: int | None = None
    cuts: Sizes = ()
    # So many of its iterations at a time run inside the next loop.
    band: int | None = None

    @property
    def granule(self) -> int:
        """The iterations that must stay in one task."""
        return self.tile or self.band or self.lanes or 1


@record
class Nest:
    """Loops, outermost first. An axis that has none was merged into a later one, or has size 1."""

    rank: int
    loops: list[Loop]
    work: Size

    @property
    def lanes(self) -> int | None:
        return next((loop.lanes for loop in self.loops if loop.lanes), None)

    def index(self, counters: Sizes) -> Sizes:
        by_axis = {loop.axis: i for loop, i in zip(self.loops, counters, strict=True)}
        return tuple(by_axis.get(axis, 0) for axis in range(self.rank))


def access(array: Array, index: Sizes) -> Work:
    return Work(index, 1, array.element.real.stored.bits, array.position(index))


def work_for(wanted: Iterable[Read], arrays: Mapping[Value, Array]) -> list[Work]:
    """The work that some elements take, less what is hoisted out of the loops being planned."""
    found: list[Work] = []
    pending = list(wanted)
    seen: set[object] = set()
    while pending:
        value, at = pending.pop()
        op, bits = value.producer, value.element.real.stored.bits
        if (op or value, at) in seen or not loops_in(at):
            continue
        seen.add((op or value, at))
        if op is None:
            found.append(access(arrays[value], at))
            continue
        if isinstance(op, lmhlo.RowCache):
            row, rest = at[: op.leading_axes], at[op.leading_axes :]
            found.append(Work(at, 1, bits, dot(rest, dense_strides(value.shape[len(row) :]))))
            found.append(Work(row, 0, bits, needs_scalar_loops=True))
            if (op, row) in seen:
                continue
            seen.add((op, row))
        elif isinstance(op, lmhlo.Rotate):
            found.append(Work(at, 0, bits, at[op.axis], overshoot=op.overshoot(at)))
            pending.append(Read(op.operand, at))
            continue
        elif isinstance(op, mhlo.Iota):
            found.append(Work(at, 1, bits, at[op.iota_dimension]))
        else:
            found.append(Work(at, LANE_REDUCTION_COST if op.regions else cost(op), bits))
        pending += reads(op, at) or ()
    return found


def plan_nest(
    shape: Sizes,
    probe: Callable[[Sizes], list[Work]],
    vector_bits: int | None,
    totals: int = 0,
) -> Nest:
    """Plan loops over a shape, which keep so many running totals.

    `probe` lists the work for one index, the leading access first.
    """
    index = loop_nest(shape)
    work = probe(index)
    counters = {axis: i for axis, i in enumerate(index) if isinstance(i, KernelIndex)}
    inner_loops = {i for item in work for i in loops_in(item.at)} - set(counters.values())
    positions = [item.position for item in work if item.position is not None]
    axes = list(counters)
    if not inner_loops:
        axes.sort(key=lambda axis: -_leading_stride(positions, counters[axis]))
    loops = _merged([Loop(axis, shape[axis]) for axis in axes], counters, positions)
    work_in_all = total(item.cost * evaluations(item.at) for item in work)
    # A mask or a shuffle would cost more than it saves, and keep the array in memory.
    is_tiny = (
        is_at_most(shape, LONGEST_SCALAR_NEST) and estimate(work_in_all) <= LONGEST_UNROLLED_CODE
    )
    if vector_bits and loops and not is_tiny:
        native = vector_bits // max(item.bits for item in work) if work else 1
        extents = {counters[loop.axis]: estimate(loop.extent) for loop in loops}
        chosen = _choose_lanes(extents, inner_loops, work, native)
        in_lanes = [item for item in work if chosen in loops_in(item.at)]
        totals = totals or any(loops_in(item.at) & inner_loops for item in in_lanes)
        loops = [
            _vectorized(loop, chosen, in_lanes, native, totals, vector_bits)
            if chosen is not None and counters[loop.axis] is chosen
            else loop
            for loop in loops
        ]
        if loops[-1].lanes and not totals and not inner_loops:
            loops = _banded(loops, counters, work)
    return Nest(len(shape), _unrolled(loops, work, counters.values()), work_in_all)


def _unrolled(loops: list[Loop], work: list[Work], counters: Iterable[KernelIndex]) -> list[Loop]:
    """Unroll the innermost loops while the code stays short. Constant indices need no memory."""
    own = set(counters)
    inner = [loops_in(item.at) - own for item in work]
    repeats = [math.prod(estimate(i.extent) for i in loops) for loops in inner]
    length = sum(item.cost * count for item, count in zip(work, repeats, strict=True))
    for depth, loop in reversed(list(enumerate(loops))):
        if not isinstance(loop.extent, int) or loop.extent > (loop.lanes or LONGEST_UNROLLED_LOOP):
            break
        length *= 1 if loop.lanes else loop.extent
        if length > LONGEST_UNROLLED_CODE:
            break
        loops[depth] = loop._replace(is_unrolled=not loop.lanes)
    return loops


def _step(position: Size, counter: KernelIndex) -> Size | None:
    """How far a position moves with each step of a loop, or None if not evenly."""
    loaded = (s for s in symbols_in(position) if isinstance(s, KernelIndex) and s is not counter)
    return None if any(counter in s.sources for s in loaded) else slope(position, counter)


def _leading_stride(positions: list[Size], counter: KernelIndex) -> int:
    steps = (slope(position, counter) for position in positions)
    return next((abs(estimate(step)) for step in steps if step), 0)


def _merged(
    loops: list[Loop], counters: dict[int, KernelIndex], positions: list[Size]
) -> list[Loop]:
    """Two loops are one if every access moves on from one row's end to the next row's start."""
    merged: list[Loop] = []
    for inner in loops:
        if merged:
            outer, row = merged[-1], inner.extent
            steps = [
                [slope(at, counters[loop.axis]) for loop in (outer, inner)] for at in positions
            ]
            if all(short is not None and long == short * row for long, short in steps):
                inner = Loop(inner.axis, merged.pop().extent * row)
        merged.append(inner)
    return merged


def _choose_lanes(
    extents: dict[KernelIndex, int], inner_loops: set[KernelIndex], work: list[Work], native: int
) -> KernelIndex | None:
    """The loop to vectorize. With None, each inner reduction vectorizes a loop of its own."""
    counters = list(extents)
    scalar = {i for item in work if item.needs_scalar_loops for i in loops_in(item.at)}
    candidates = [
        counter
        for k, counter in enumerate(counters)
        if counter not in scalar
        and math.prod(extents[i] for i in counters[k + 1 :]) <= LONGEST_LOOP_INSIDE_LANES
    ]

    def item_cost(item: Work, counter: KernelIndex) -> float:
        extent = max(1, extents.get(counter) or estimate(counter.extent))
        share = math.ceil(extent / native) / extent
        step = 1 if item.position is None else _step(item.position, counter)
        if isinstance(step, int) and abs(step) <= WIDEST_SHUFFLED_STEP:
            return item.cost * share * max(1, abs(step))
        return GATHER_COST

    def nest_cost(chosen: KernelIndex | None) -> float:
        spent = 0.0
        for item in work:
            loops = loops_in(item.at)
            options = [chosen] if chosen in loops else loops & inner_loops
            each = min((item_cost(item, i) for i in options if i), default=item.cost)
            spent += each * estimate(evaluations(item.at))
        return spent

    return min([*reversed(candidates), None], key=nest_cost)


def _walks_down_columns(counter: KernelIndex, work: list[Work]) -> bool:
    """Whether an inner loop takes long strides through memory that the vector loop runs along."""
    return any(
        estimate(inner.extent) * abs(estimate(slope(item.position, inner) or 0)) > CACHED_SCALARS
        for item in work
        if item.position is not None and _step(item.position, counter) in (1, 2)
        for inner in loops_in(item.at)
        if hash(inner) > hash(counter) and estimate(inner.extent) > LONGEST_UNROLLED_LOOP
    )


def _banded(loops: list[Loop], counters: dict[int, KernelIndex], work: list[Work]) -> list[Loop]:
    """If a loop runs along what the vector loop reads across, take bands of it innermost."""
    *outer, last = loops
    columns = counters[last.axis]
    if any(item.needs_scalar_loops for item in work):
        return loops
    for loop in reversed(outer):
        rows = counters[loop.axis]
        # What does not depend on the column is repeated for each vector of a band.
        repeated = sum(item.cost for item in work if {rows, columns} & loops_in(item.at) == {rows})
        is_worth_it = estimate(loop.extent) > BAND_ROWS and repeated <= MOST_REPEATED_IN_A_BAND
        if is_worth_it and any(_is_transposed(item, rows, columns) for item in work):
            others = [other for other in outer if other is not loop]
            return [*others, loop._replace(band=BAND_ROWS), last]
    return loops


def _is_transposed(item: Work, rows: KernelIndex, columns: KernelIndex) -> bool:
    """Whether an access is near from row to row, and spans more than the cache along one."""
    if item.position is None or _step(item.position, rows) not in (-2, -1, 1, 2):
        return False
    step = abs(estimate(_step(item.position, columns) or 0))
    return step > WIDEST_SHUFFLED_STEP and step * estimate(columns.extent) > CACHED_SCALARS


def _is_known_outside(size: Size) -> bool:
    """Whether a size depends on no loop that is being planned, and on no index that is loaded."""
    return not any(isinstance(symbol, KernelIndex) for symbol in symbols_in(size))


def _vectorized(
    loop: Loop, counter: KernelIndex, work: list[Work], lanes: int, totals: int, bits: int
) -> Loop:
    weight, inner = sum(item.cost for item in work), Counter[KernelIndex]()
    for item in work:
        innermost = max(loops_in(item.at), key=hash)
        if hash(innermost) > hash(counter) and estimate(innermost.extent) >= SHORTEST_DOMINANT_LOOP:
            inner[innermost] += item.cost
    is_light = max(inner.values(), default=weight) <= HEAVIEST_LIGHT_BODY
    interleave = 2 if weight in LONG_CHAINS and bits >= NARROWEST_WITH_MASK_REGISTERS else 1
    if totals and is_light:
        interleave = min(REDUCTION_INTERLEAVE, MOST_TOTALS // totals)
    most = lanes * interleave
    if bits < NARROWEST_WITH_MASK_REGISTERS:
        most = min(most, MOST_BRANCHING_LANES)
    while 2 * lanes <= most and (
        4 * lanes <= (typical := estimate(loop.extent)) or (inner and not typical % (2 * lanes))
    ):
        lanes *= 2
    while isinstance(loop.extent, int) and lanes > 2 and lanes // 2 >= loop.extent:
        lanes //= 2
    if _walks_down_columns(counter, work):
        loop = loop._replace(tile=max(COLUMN_TILE, lanes))
    changes = dict.fromkeys(sign_change(item.overshoot, counter) for item in work)
    loop = loop._replace(cuts=tuple(k for k in changes if k is not None and _is_known_outside(k)))
    steps = {_step(item.position, counter) for item in work if item.position is not None}
    has_tail = mod(loop.extent, lanes) != 0
    has_cheap_masks = bits >= NARROWEST_WITH_MASK_REGISTERS and steps <= {0, 1}
    return loop._replace(
        lanes=lanes, is_always_masked=has_tail and has_cheap_masks and not is_light
    )
