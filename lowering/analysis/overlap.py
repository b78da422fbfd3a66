"""Whether a kernel may write straight into an array that it also reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ...ir.analysis import viewed_base
from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.sizes import Sizes, Symbol, slope
from .buffers import buffer_under, elements_shown
from .dependence import Access, are_apart, box_of, distances, kernel_reads, offsets_between
from .indexing import Read, loop_nest, loops_in


def reach(kernel: mhlo.Fusion, target: View, copied: Collection[Value] = ()) -> int | None:
    """How many rows away a kernel reads the elements that it writes, or None if that varies.

    It is 0 if each read of that array is of the element being written, or of none written.
    Inputs that are `copied` first do not count.
    """
    shape, base = kernel.result.shape, viewed_base(target.operand)
    if all(viewed_base(operand) is not base for operand in kernel.inputs):
        return 0
    index = loop_nest(shape)
    written, any_written = (_written_by(target, at) for at in (index, loop_nest(shape)))
    may_repeat = isinstance(target, tensor.StridedSlice)
    farthest = 0
    for value, at in kernel_reads(kernel.body, kernel.inputs, index):
        if viewed_base(value) is base and value not in copied:
            read = Access.at(value, at)
            is_apart = read.array is written.array and are_apart(read, any_written)
            if (may_repeat or not _meet_only_at_once(read, written, index)) and not is_apart:
                distance = None if may_repeat else _rows_between(read, written, index)
                if distance is None:
                    return None
                farthest = max(farthest, distance, 1)
    return farthest


def _written_by(target: View, index: Sizes) -> Access:
    source = target.source_index(index)
    assert source is not None
    return Access.at(target.operand, source)


def _meet_only_at_once(read: Access, written: Access, index: Sizes) -> bool:
    """As for `a[i] += a[k]`, whose rows may or may not be the same."""
    loops = [i for i in index if isinstance(i, Symbol)]
    if read == written or read.array is not written.array or loops_in(read.offsets) != set(loops):
        return read == written
    return all(each == 0 for each in distances(read, written, loops) or ())


def _rows_between(read: Access, written: Access, index: Sizes) -> int | None:
    if read.array is written.array and isinstance(row := index[0], Symbol):
        for at, gap in zip(written.offsets, offsets_between(written, read), strict=True):
            if loops_in((at,)) == {row} and slope(at, row) in (1, -1) and gap is not None:
                return abs(gap)
    return None


def is_elementwise_on(outputs: Values, kernels: Iterable[lmhlo.Fusion]) -> bool:
    """Whether kernels touch the outputs' elements only where they are writing them."""
    index, written = loop_nest(outputs[0].shape), set(map(buffer_under, outputs))
    found = [read for each in kernels for read in kernel_reads(each.body, each.inputs, index)]
    return all(
        (elements_shown(view), at) == (elements_shown(output), index)
        or are_apart(box_of(view), box_of(output))
        for view, at in (*found, *(Read(view, index) for view in outputs))
        if buffer_under(view) in written
        for output in outputs
        if buffer_under(view) is buffer_under(output)
    )
