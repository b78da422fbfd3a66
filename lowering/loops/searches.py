"""The ops whose loops follow the data: compaction, binary search and segmented reduction."""

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects.searches import Compress, ReduceSegments, SearchSorted
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, estimate, floordiv, minimum
from ...ir.types import BOOL, I64
from ..indexing import Read, loaded_index, loop_nest, reads
from .kernel import Kernel, compute
from .nests import for_each
from .routines import run_routine
from .rows import in_order, output_arrays, when
from .scalars import Scalar, real_number

# A run of a mask this long takes one step if it is all false or all true.
MASK_RUN = 16
# A long segment is reduced in blocks of this many terms, which keeps a sum's error small.
SEGMENT_BLOCK = 128


@run_routine.register
def _(op: Compress, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (kept,), (length,) = output_arrays(kernel, outputs, op.results), op.mask.shape
    count = Number.of_size(kernel.build, op.count)

    def flag(position: Size) -> Number:
        return real_number(kernel.element(op.mask, (position,)))

    def take_one(position: Size, carries: list[Scalar]) -> list[Scalar]:
        """Every element is stored, and only a chosen one kept: no branch depends on the mask."""
        found, element = real_number(carries[0]), kernel.element(op.operand, (position,))
        when(
            found < count,
            lambda: kernel.store(element, kept, (kernel.as_index(found, op.count, ()),)),
        )
        return [found + flag(position).to(I64)]

    def take_run(start: Size, carries: list[Scalar]) -> list[Scalar]:
        found, stop = real_number(carries[0]), start + MASK_RUN
        none = Number.constant(kernel.build, False, BOOL, MASK_RUN)
        (loaded,) = kernel.vectorized(
            start, stop, MASK_RUN, [none], lambda at, _: [flag(at).spread(MASK_RUN)]
        )
        flags = real_number(loaded)
        is_full = ~(~flags).any() & (found + MASK_RUN <= count)

        def copy_run() -> None:
            shift = kernel.as_index(found, op.count, ()) - start

            def copy(at: Size, _: list[Scalar]) -> list[Scalar]:
                kernel.store(kernel.element(op.operand, (at,)), kept, (at + shift,))
                return []

            kernel.vectorized(start, stop, MASK_RUN, [], copy)

        when(is_full, copy_run)
        mixed = (flags.any() & ~is_full).select(found.like(MASK_RUN), 0)
        end = start + kernel.as_index(mixed, MASK_RUN + 1, ())
        return kernel.loop(start, end, [is_full.select(found + MASK_RUN, found)], take_one)

    in_runs = MASK_RUN * floordiv(length, MASK_RUN)
    kernel.loop(
        in_runs, length, kernel.loop(0, in_runs, [count.like(0)], take_run, MASK_RUN), take_one
    )
    return ()


@reads.register
def _(op: SearchSorted, index: Sizes) -> list[Read]:
    (length,) = op.table.shape
    steps = loop_nest((max(estimate(length).bit_length(), 2),), index)
    return [Read(op.keys, index), Read(op.table, (loaded_index(length, index + steps),))]


def _sorts_before(left: Number, right: Number) -> Number:
    if left.element.kind != "f":
        return left < right
    return (left < right) | (right.is_nan() & left.eq(left))


@compute.register
def _(op: SearchSorted, kernel: Kernel, index: Sizes) -> list[Scalar]:
    """Finds the answer's bits from the highest down, so that all lanes take the same steps."""
    (length,), key = op.table.shape, real_number(kernel.element(op.keys, index))
    last = Number.of_size(kernel.build, length)
    bits = kernel.as_index(64 - last.apply("math.ctlz"), 64, ())

    def step(done: Size, carries: list[Scalar]) -> list[Scalar]:
        count = real_number(carries[0])
        probe = (count + (last.like(1) << kernel.number(bits - 1 - done))).minimum(last)
        entry = real_number(kernel.element(op.table, (kernel.as_index(probe - 1, length, index),)))
        is_before = ~_sorts_before(key, entry) if op.after_equals else _sorts_before(entry, key)
        return [is_before.select(probe, count)]

    return kernel.loop(0, bits, [last.like(0).spread(key.lanes)], step)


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

        start = bound(kernel.element(op.starts, index[-1:]), length - 1)
        stop = bound(kernel.element(op.stops, index[-1:]), length)
        (total,) = kernel.loop(start + 1, stop, term(start), add_block, SEGMENT_BLOCK)
        kernel.store(total, results, index)

    typical_length = max(1, estimate(length) // max(1, estimate(op.starts.shape[0])))
    for_each(kernel, in_order(op.result.shape, typical_length), segment)
    return ()
