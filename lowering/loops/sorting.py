"""A bottom-up merge sort. Its indices stay in range whatever the comparator answers."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects import mhlo
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, ceildiv, estimate, maximum, minimum, mod
from ...ir.types import I64
from . import scalars
from .access import Array
from .kernel import Kernel
from .nests import fill
from .routines import run_routine
from .rows import for_each, in_order, output_arrays, store_all
from .scalars import Scalar, real_number


@run_routine.register
def _(op: mhlo.Sort, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    *rows, length = op.inputs[0].shape
    results = output_arrays(kernel, outputs, op.results)
    bits = 64 - Number.of_size(kernel.build, maximum(length - 1, 0)).apply("math.ctlz")
    passes = kernel.as_index(bits, 64, ())

    def sort_row(row: Sizes) -> None:
        """Each pass merges runs from one half of the working buffers into the other."""
        halves = [kernel.scratch((2 * length,), each.element) for each in op.inputs]
        fill(kernel, list(zip(halves, op.inputs, strict=True)), row)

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
