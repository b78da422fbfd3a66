"""`x[mask]`. Threads count their parts of the mask, and then each knows where its elements go."""

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects.loops import Loop
from ...ir.dialects.searches import Compress
from ...ir.numbers import Number
from ...ir.sizes import Size, floordiv
from ...ir.types import BOOL, I32, I64
from ..schedule.nest import Nest
from ..schedule.tasks import MOST_TASKS, Split, parallelize, split
from .access import Array
from .kernel import Kernel
from .routines import run_routine
from .rows import output_arrays, when
from .scalars import Scalar, real_number

# A run of a mask this long takes one step if it is all false or all true.
MASK_RUN, TAKEN_AT_A_TIME = 16, 8
# For each element, in the units of `Nest.work`.
COMPACTION_WORK = 4


@run_routine.register
def _(op: Compress, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (kept,), (length,) = output_arrays(kernel, outputs, op.results), op.mask.shape
    nest = Nest((length,), (Loop((0,), MASK_RUN),), length * COMPACTION_WORK)
    tasks = split(parallelize(nest, kernel.around), kernel.around, kernel.named)
    if not tasks:
        count = Number.of_size(kernel.build, op.count)
        _compact(op, kernel, kept, (0, length), count.like(0), count)
        return ()
    places = _places(op, kernel, tasks)

    def task(number: Size) -> None:
        first, last = (real_number(kernel.load(places, (number + k,))) for k in (0, 1))
        _compact(op, kernel, kept, tasks.bounds(number), first, last)

    kernel.parallel(tasks.count, task)
    return ()


def _places(op: Compress, kernel: Kernel, tasks: Split) -> Array:
    """Where in the result each task starts, and where the last one ends."""
    places = kernel.scratch((MOST_TASKS + 1,), I64)
    count = Number.of_size(kernel.build, op.count)

    def count_part(number: Size) -> None:
        def add(at: Size, totals: list[Scalar]) -> list[Scalar]:
            return [real_number(totals[0]) + real_number(kernel.element(op.mask, (at,))).to(I32)]

        zeros = Number.constant(kernel.build, 0, I32, MASK_RUN)
        (totals,) = kernel.vectorized(*tasks.bounds(number), MASK_RUN, [zeros], add)
        first, *others = (real_number(totals).lane(k).to(I64) for k in range(MASK_RUN))
        kernel.store(sum(others, first), places, (number + 1,))

    def accumulate(number: Size, before: list[Scalar]) -> list[Scalar]:
        own = real_number(kernel.load(places, (number + 1,)))
        kernel.store(end := (real_number(before[0]) + own).minimum(count), places, (number + 1,))
        return [end]

    kernel.store(count.like(0), places, (0,))
    kernel.parallel(tasks.count, count_part)
    kernel.loop(0, tasks.count, [count.like(0)], accumulate)
    return places


def _compact(
    op: Compress,
    kernel: Kernel,
    kept: Array,
    bounds: tuple[Size, Size],
    place: Number,
    count: Number,
) -> None:
    """Take what the mask chooses within the bounds, and store it from `place` up to `count`."""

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

    def take_several(first: Size, carries: list[Scalar]) -> list[Scalar]:
        found = real_number(carries[0])
        for at in (first + k for k in range(TAKEN_AT_A_TIME)):
            element = kernel.element(op.operand, (at,))
            kernel.store(element, kept, (kernel.as_index(found, op.count, ()),))
            found += flag(at).to(I64)
        return [found]

    def take_run(start: Size, carries: list[Scalar]) -> list[Scalar]:
        found, stop = real_number(carries[0]), start + MASK_RUN
        none = Number.constant(kernel.build, False, BOOL, MASK_RUN)
        (loaded,) = kernel.vectorized(
            start, stop, MASK_RUN, [none], lambda at, _: [flag(at).spread(MASK_RUN)]
        )
        flags = real_number(loaded)
        has_room = found + MASK_RUN <= count
        is_full = ~(~flags).any() & has_room

        def copy_run() -> None:
            shift = kernel.as_index(found, op.count, ()) - start

            def copy(at: Size, _: list[Scalar]) -> list[Scalar]:
                kernel.store(kernel.element(op.operand, (at,)), kept, (at + shift,))
                return []

            kernel.vectorized(start, stop, MASK_RUN, [], copy)

        when(is_full, copy_run)
        mixed = (flags.any() & ~is_full).select(found.like(MASK_RUN), 0)
        unchecked = has_room.select(mixed, 0)
        middle, end = (start + kernel.as_index(x, MASK_RUN + 1, ()) for x in (unchecked, mixed))
        carries = [is_full.select(found + MASK_RUN, found)]
        carries = kernel.loop(start, middle, carries, take_several, TAKEN_AT_A_TIME)
        return kernel.loop(middle, end, carries, take_one)

    start, stop = bounds
    in_runs = start + MASK_RUN * floordiv(stop - start, MASK_RUN)
    kernel.loop(in_runs, stop, kernel.loop(start, in_runs, [place], take_run, MASK_RUN), take_one)
