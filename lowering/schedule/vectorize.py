"""Which loop of a kernel runs on vectors, and on how many lanes."""

from __future__ import annotations

import math
from collections import Counter

from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import estimate, interval, is_at_most, mod
from ...ir.target import Target
from ..analysis.accesses import WIDEST_SHUFFLED_STEP, Work, step_of
from ..analysis.indexing import KernelIndex, evaluations, loops_in
from .nest import Statement
from .order import LONGEST_UNROLLED_CODE

# Costs are in vector instructions, or in scalar ones for each lane.
GATHER_COST = 1.5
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
# Processors without mask registers have smaller windows. Twice the code must be worth compiling.
LONG_NARROW_CHAINS, LEAST_INTERLEAVED_WORK = range(16, 400), 2**14
# In a shorter row, the wider masked end would lose what the rest gains.
FEWEST_INTERLEAVED_VECTORS = 16
# Without mask registers, a mask on narrow elements is a branch for each, and slow to compile.
MOST_BRANCHING_LANES = 32
# There LLVM also packs joined masks that span several registers, which a body this heavy hides.
PACKING_COST = 64
# Lanes that lie far apart are moved one by one, and more of them only make the chain longer.
MOST_STRIDED_LANES = 16
LONGEST_SCALAR_NEST = 4


def vectorize(loops: Loops, statement: Statement, target: Target) -> Loops:
    # A mask or a shuffle would cost more than it saves, and keep the array in memory.
    is_short = estimate(statement.cost) <= LONGEST_UNROLLED_CODE
    if not loops or (is_short and is_at_most(statement.shape, LONGEST_SCALAR_NEST)):
        return loops
    work = statement.work
    extents = {statement.counter(loop): statement.typical(loop) for loop in loops}
    chosen = _choose_lanes(extents, statement.inner_loops, work, _native_lanes(work, target))
    # What is hoisted out of the loop, such as a row's mean in double precision, takes no lanes.
    native = _native_lanes([item for item in work if chosen in loops_in(item.at)], target)
    return tuple(
        _on_vectors(loop, statement, native, target) if statement.counter(loop) is chosen else loop
        for loop in loops
    )


def _native_lanes(work: list[Work], target: Target) -> int:
    return target.vector_bits // max(item.bits for item in work) if work else 1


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
        and interval(counter.extent)[1] > 1
        and math.prod(extents[i] for i in counters[k + 1 :]) <= LONGEST_LOOP_INSIDE_LANES
    ]

    def item_cost(item: Work, counter: KernelIndex) -> float:
        extent = max(1, extents.get(counter) or estimate(counter.extent))
        share = math.ceil(extent / native) / extent
        step = 1 if item.position is None else step_of(item.position, counter)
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


def _on_vectors(loop: Loop, statement: Statement, lanes: int, target: Target) -> Loop:
    counter, extent = statement.counter(loop), statement.extent(loop)
    work = [item for item in statement.work if counter in loops_in(item.at)]
    totals = statement.totals or any(loops_in(item.at) & statement.inner_loops for item in work)
    weight, inner = sum(item.cost for item in work), Counter[KernelIndex]()
    for item in work:
        innermost = max(loops_in(item.at), key=hash)
        if hash(innermost) > hash(counter) and estimate(innermost.extent) >= SHORTEST_DOMINANT_LOOP:
            inner[innermost] += item.cost
    is_light = max(inner.values(), default=weight) <= HEAVIEST_LIGHT_BODY
    has_long_chains = weight in (LONG_CHAINS if target.has_mask_registers else LONG_NARROW_CHAINS)
    is_long = target.has_mask_registers or (
        estimate(statement.cost) >= LEAST_INTERLEAVED_WORK
        and estimate(extent) >= FEWEST_INTERLEAVED_VECTORS * lanes
    )
    interleave = 2 if has_long_chains and is_long else 1
    if totals and is_light:
        interleave = min(REDUCTION_INTERLEAVE, MOST_TOTALS // totals)
    most = lanes * interleave
    if not target.has_mask_registers:
        is_packed = PACKING_COST * sum(item.joins_masks for item in work) > weight
        most = lanes if is_packed else min(most, MOST_BRANCHING_LANES)
    while 2 * lanes <= most and (
        4 * lanes <= (typical := estimate(extent)) or (inner and not typical % (2 * lanes))
    ):
        lanes *= 2
    while isinstance(extent, int) and lanes > 2 and lanes // 2 >= extent:
        lanes //= 2
    steps = {step_of(item.position, counter) for item in work if item.position is not None}
    if not totals and any(abs(estimate(step or 0)) > WIDEST_SHUFFLED_STEP for step in steps):
        lanes = min(lanes, MOST_STRIDED_LANES)
    has_cheap_masks = target.has_mask_registers and steps <= {0, 1}
    is_masked = mod(extent, lanes) != 0 and has_cheap_masks and not is_light
    return loop._replace(lanes=lanes, is_masked=is_masked, is_cut=bool(statement.cuts(loop)))
