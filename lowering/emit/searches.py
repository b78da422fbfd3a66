"""The ops whose loops follow the data: repetition, binary search and segmented reduction."""

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects.searches import (
    ExpandRuns,
    ReduceSegments,
    Search,
    SearchInTurn,
    SearchSorted,
)
from ...ir.numbers import Number, repeat_while
from ...ir.sizes import Size, Sizes, ceildiv, estimate, floordiv, maximum, minimum
from ...ir.types import BOOL
from ..schedule.tasks import chunk
from .access import Lanes
from .kernel import Kernel, compute
from .nests import for_each
from .routines import run_routine
from .rows import in_order, output_arrays
from .scalars import Scalar, from_parts, parts, real_number, spread

# Threads share out the runs of a repetition so many at a time.
RUNS_IN_A_BLOCK = 1024
# A long segment is reduced in blocks of this many terms, which keeps a sum's error small.
SEGMENT_BLOCK = 128
# If segments are typically this long, a whole block is reduced in vectors of so many lanes.
VECTOR_SEGMENT, SEGMENT_LANES = 64, 16
# So many keys at a time may walk along the table, if they pass few enough entries for each.
KEY_BLOCK, LONGEST_STRIDE = 1024, 8


@run_routine.register
def _(op: ExpandRuns, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (result,), (known,) = output_arrays(kernel, outputs, op.results), op.ends.shape
    (length,), count = op.operand.shape, Number.of_size(kernel.build, op.count)
    lanes = max(kernel.target.vector_bits // (8 * op.operand.element.dtype.itemsize), 2)

    def end(run: Size) -> Number:
        return real_number(kernel.element(op.ends, (run,))).maximum(0).minimum(count)

    def fill_run(run: Size, start: Number, stop: Number, limit: Number) -> None:
        """Whole vectors may pass the run's end, since the block's next runs write over that."""
        element = kernel.element(op.operand, (minimum(run, length - 1),))
        whole = stop.minimum(limit - (lanes - 1))
        first, last, final = (
            kernel.as_index(x.maximum(0), op.count + 1, ()) for x in (start, whole, stop)
        )
        every = Lanes(lanes, None, 1 if isinstance(element, Number) else 2)
        kernel.each(
            first, last, lambda at: result.store(element, result.position((at,)), every), lanes
        )
        kernel.each(maximum(first, last), final, lambda at: kernel.store(element, result, (at,)))

    def fill_block(at: Sizes) -> None:
        first, last = chunk(at[0] * RUNS_IN_A_BLOCK, RUNS_IN_A_BLOCK, known, known)
        start = (kernel.number(first) > 0).select(end(maximum(first - 1, 0)), 0)
        limit = end(last - 1)

        def step(run: Size, carries: list[Scalar]) -> list[Scalar]:
            stop = end(run).minimum(limit).maximum(done := real_number(carries[0]))
            fill_run(run, done, stop, limit)
            return [stop]

        kernel.loop(first, last, [start], step)

    def fill_rest(_: Size) -> None:
        start = kernel.loop(maximum(known - 1, 0), known, [count.like(0)], lambda k, _: [end(k)])[0]
        with kernel.pinned():
            fill_run(known, real_number(start), count, count)

    blocks = kernel.named(ceildiv(known, RUNS_IN_A_BLOCK) * minimum(op.count, 1))
    for_each(kernel, in_order((blocks,), RUNS_IN_A_BLOCK), fill_block)
    kernel.each(0, minimum(op.count, 1), fill_rest)
    return ()


def _is_counted(op: Search, entry: Number, key: Number) -> Number:
    """NaN comes after every number."""
    if key.element.kind != "f":
        return entry <= key if op.after_equals else entry < key
    return (entry <= key) | key.is_nan() if op.after_equals else ~(entry >= key) & entry.eq(entry)


def _bisect(op: Search, kernel: Kernel, key: Number, index: Sizes) -> Number:
    """The range that holds the answer halves either way, so all lanes take the same steps."""
    (length,) = op.table.shape
    last = Number.of_size(kernel.build, length)
    bits = kernel.as_index(64 - last.apply("math.ctlz"), 64, ())

    def step(done: Size, carries: list[Scalar]) -> list[Scalar]:
        count = real_number(carries[0])
        half = ((last >> kernel.number(done)) + 1) >> 1
        place = kernel.as_index(count + (half - 1), length, index)
        entry = real_number(kernel.element(op.table, (place,)))
        return [count + _is_counted(op, entry, key).select(half.spread(key.lanes), 0)]

    return real_number(kernel.loop(0, bits, [last.like(0).spread(key.lanes)], step)[0])


@compute.register
def _(op: SearchSorted, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return [_bisect(op, kernel, real_number(kernel.element(op.keys, index)), index)]


@run_routine.register
def _search_in_turn(op: SearchInTurn, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (counts,), (length,) = output_arrays(kernel, outputs, op.results), op.table.shape
    (total,), table, lanes = op.keys.shape, kernel.arrays[op.table], kernel.target.vector_bits // 16

    def key_at(position: Size) -> Number:
        return real_number(kernel.element(op.keys, (position,)))

    def note_descent(position: Size, seen: list[Scalar]) -> list[Scalar]:
        return [real_number(seen[0]) | ~(key_at(position) <= key_at(position + 1))]

    def search_anywhere(position: Size, _: list[Scalar]) -> list[Scalar]:
        kernel.store(_bisect(op, kernel, key_at(position), (position,)), counts, (position,))
        return []

    def search_block(index: Sizes) -> None:
        start, stop = map(kernel.named, chunk(index[0] * KEY_BLOCK, KEY_BLOCK, total, total))
        first, last = (_bisect(op, kernel, key_at(k), ()) for k in (start, stop - 1))

        def walk(position: Size, carries: list[Scalar]) -> list[Scalar]:
            """Keys that are in order have no NaN among them, so a plain comparison will do."""
            key = key_at(position)

            def passes(count: Number) -> Number:
                place = kernel.as_index(count.minimum(last - 1), length, ())
                entry = real_number(kernel.load(table, (place,)))
                return (count < last) & (entry <= key if op.after_equals else entry < key)

            (count,) = repeat_while(passes, lambda count: [count + 1], real_number(carries[0]))
            kernel.store(count, counts, (position,))
            return [count]

        none = Number.constant(kernel.build, False, BOOL, lanes)
        (descents,) = kernel.masked(start, stop - 1, lanes, [none], note_descent)
        count = kernel.number(stop - start)
        is_near = (last > 0) & (count > 1) & (last - first <= count * LONGEST_STRIDE)
        walked = (is_near & ~real_number(descents).any()).select(count, 0)
        middle = start + kernel.as_index(walked, KEY_BLOCK + 1, ())
        kernel.loop(start, middle, [first], walk)
        kernel.masked(middle, stop, lanes, [], search_anywhere)

    for_each(kernel, in_order((ceildiv(total, KEY_BLOCK),), KEY_BLOCK), search_block)
    return ()


@run_routine.register
def _(op: ReduceSegments, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (results,), length = output_arrays(kernel, outputs, op.results), op.operand.shape[-1]

    def segment(index: Sizes) -> None:
        def bound(number: Scalar, last: Size) -> Size:
            clamped = real_number(number).maximum(0).minimum(Number.of_size(kernel.build, last))
            return kernel.as_index(clamped, last + 1, ())

        def term(position: Size) -> list[Scalar]:
            return [kernel.element(op.operand, (*index[:-1], position))]

        def add_term(position: Size, total: list[Scalar]) -> list[Scalar]:
            return kernel.call(op.body, total + term(position))

        def add_block(first: Size, total: list[Scalar]) -> list[Scalar]:
            end = minimum(first + SEGMENT_BLOCK, stop)
            return kernel.call(op.body, total + kernel.loop(first + 1, end, term(first), add_term))

        def add_vectors(first: Size, total: list[Scalar]) -> list[Scalar]:
            lanes, second = SEGMENT_LANES, first + SEGMENT_LANES
            sums = kernel.vectorized(
                first,
                second,
                lanes,
                [spread(total[0], lanes)],
                lambda at, _: [spread(term(at)[0], lanes)],
            )
            sums = kernel.vectorized(second, first + SEGMENT_BLOCK, lanes, sums, add_term)
            while lanes := lanes // 2:
                halves = (range(lanes), range(lanes, 2 * lanes))
                sums = kernel.call(
                    op.body, [from_parts(x.shuffle(k) for x in parts(sums[0])) for k in halves]
                )
            return kernel.call(op.body, [*total, from_parts(x.lane(0) for x in parts(sums[0]))])

        start = bound(kernel.element(op.starts, index[-1:]), length - 1)
        stop = bound(kernel.element(op.stops, index[-1:]), length)
        rest, totals = start + 1, term(start)
        if typical_length >= VECTOR_SEGMENT:
            rest = kernel.named(
                rest + SEGMENT_BLOCK * floordiv(maximum(stop - rest, 0), SEGMENT_BLOCK)
            )
            totals = kernel.loop(start + 1, rest, totals, add_vectors, SEGMENT_BLOCK)
        (total,) = kernel.loop(rest, stop, totals, add_block, SEGMENT_BLOCK)
        kernel.store(total, results, index)

    typical_length = max(1, estimate(length) // max(1, estimate(op.starts.shape[0])))
    for_each(kernel, in_order(op.result.shape, typical_length), segment)
    return ()
