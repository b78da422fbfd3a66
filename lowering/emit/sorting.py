"""Sorting, and picking the few largest elements."""

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, estimate, maximum, minimum, mod
from ...ir.types import I32, I64
from . import scalars
from .access import Array
from .kernel import Kernel
from .nests import fill, for_each
from .pointwise import lower_pointwise
from .routines import run_routine
from .rows import in_order, output_arrays, store_all, when
from .scalars import Scalar, real_number


@run_routine.register
def _(op: mhlo.Sort, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    """A bottom-up merge sort. Its indices stay in range whatever the comparator answers."""
    *rows, length = op.inputs[0].shape
    results = output_arrays(kernel, outputs, op.results)
    bits = 64 - Number.of_size(kernel.build, maximum(length - 1, 0)).apply("math.ctlz")
    passes = kernel.as_index(bits, 64, ())

    def sort_row(row: Sizes) -> None:
        """Each pass merges runs from one half of the working buffers into the other."""
        halves = [kernel.scratch((2 * length,), each.element) for each in op.inputs]
        fill(
            kernel,
            list(zip(halves, op.inputs, strict=True)),
            op.inputs[0].shape[-1:],
            lambda at: row + at,
        )

        def copy_out(index: Sizes) -> None:
            source = (mod(passes, 2) * length + index[0],)
            store_all(kernel, [kernel.load(a, source) for a in halves], results, row + index)

        for_each(kernel, in_order((passes,)), lambda at: _merge_runs(op, kernel, halves, *at))
        for_each(kernel, in_order((length,)), copy_out)

    for_each(kernel, in_order(tuple(rows), length * estimate(length).bit_length()), sort_row)
    return ()


def _merge_runs(op: mhlo.Sort, kernel: Kernel, halves: list[Array], number: Size) -> None:
    """Merge each pair of neighbouring runs, whose length is two to the power of `number`."""
    length = op.inputs[0].shape[-1]
    power = Number.of_size(kernel.build, 1) << kernel.number(number)
    width = kernel.as_index(power - 1, length, ()) + 1
    source = mod(number, 2) * length

    def merge(pair: Sizes) -> None:
        first = kernel.named(pair[0] * 2 * width)
        middle, end = (kernel.named(minimum(first + k * width, length)) for k in (1, 2))
        stops = [kernel.number(middle), kernel.number(end)]

        def head(cursor: Number, stop: Number) -> list[Scalar]:
            """A run that is used up repeats the element before its end."""
            position = kernel.as_index(cursor.minimum(stop - 1), length, ())
            return [kernel.load(each, (source + position,)) for each in halves]

        def take_one(place: Size, carries: list[Scalar]) -> list[Scalar]:
            left, right = map(real_number, carries)
            lefts, rights = map(head, (left, right), stops)
            arguments = [each for both in zip(rights, lefts, strict=True) for each in both]
            (overtakes,) = kernel.call(op.comparator, arguments)
            # No branch: on unsorted data, half of them would be mispredicted.
            takes_right = (right < stops[1]) & ((left >= stops[0]) | real_number(overtakes))
            taken = [scalars.select(takes_right, *both) for both in zip(rights, lefts, strict=True)]
            store_all(kernel, taken, halves, (length - source + place,))
            return [left + (~takes_right).to(I64), right + takes_right.to(I64)]

        kernel.loop(first, end, [kernel.number(first), stops[0]], take_one)

    for_each(kernel, in_order((ceildiv(length, 2 * width),)), merge)


@run_routine.register
def _(op: mhlo.TopK, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    """Each row of the results holds the largest elements so far, in order."""
    *rows, length = op.operand.shape
    results = output_arrays(kernel, outputs, op.results)
    greater = mhlo.Compare(op.operand, op.operand, "GT", op.operand.element.kind == "f")

    def entry(row: Sizes, position: Size) -> list[Scalar]:
        return [kernel.element(op.operand, (*row, position)), kernel.number(position).to(I32)]

    def insert(row: Sizes, new: list[Scalar], count: Size) -> list[Scalar]:
        """Put an entry among the first `count`, and give the one that is pushed out."""

        def step(place: Size, carried: list[Scalar]) -> list[Scalar]:
            held = [kernel.load(each, (*row, place)) for each in results]
            moves = real_number(lower_pointwise(greater, new[0], held[0]))
            pairs = list(zip(carried, held, strict=True))
            store_all(
                kernel, [scalars.select(moves, a, b) for a, b in pairs], results, (*row, place)
            )
            return [scalars.select(moves, b, a) for a, b in pairs]

        return kernel.loop(0, count, new, step)

    def select_from(row: Sizes) -> None:
        def admit(index: Sizes) -> None:
            store_all(kernel, insert(row, entry(row, *index), *index), results, row + index)

        def offer(index: Sizes) -> None:
            new, least = entry(row, op.k + index[0]), kernel.load(results[0], (*row, op.k - 1))
            is_larger = real_number(lower_pointwise(greater, new[0], least))
            when(is_larger, lambda: insert(row, new, op.k))

        for_each(kernel, in_order((op.k,)), admit)
        for_each(kernel, in_order((length - op.k,)), offer)

    for_each(kernel, in_order(tuple(rows), length), select_from)
    return ()
