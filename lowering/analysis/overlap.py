"""Whether a kernel may write straight into an array that it also reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from ...ir.analysis import viewed_base
from ...ir.core import Block, Value, Values
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.sizes import Sizes, Symbol, is_nonnegative, slope
from .buffers import buffer_under, elements_shown
from .indexing import Read, loop_nest, loops_in, reads


def reach(kernel: mhlo.Fusion, target: View, copied: Collection[Value] = ()) -> int | None:
    """How many rows away a kernel reads the elements that it writes, or None if that varies.

    It is 0 if each read of that array is of the element being written, or of none written.
    Inputs that are `copied` first do not count.
    """
    shape, base = kernel.result.shape, viewed_base(target.operand)
    if all(viewed_base(operand) is not base for operand in kernel.inputs):
        return 0
    index = loop_nest(shape)
    written, any_written = (_located(target, at) for at in (index, loop_nest(shape)))
    may_repeat = isinstance(target, tensor.StridedSlice)
    farthest = 0
    for read in kernel_reads(kernel.body, kernel.inputs, index):
        if viewed_base(read.value) is base and read.value not in copied:
            read = _through_views(read)
            if (may_repeat or read != written) and not _are_apart(read, any_written):
                distance = None if may_repeat else _rows_between(read, written, index)
                if distance is None:
                    return None
                farthest = max(farthest, distance, 1)
    return farthest


def _rows_between(read: Read, written: Read, index: Sizes) -> int | None:
    if read.value is written.value and isinstance(row := index[0], Symbol):
        for a, b in zip(read.at, written.at, strict=True):
            if (
                loops_in((b,)) == {row}
                and slope(b, row) in (1, -1)
                and isinstance(gap := a - b, int)
            ):
                return abs(gap)
    return None


def can_overwrite(kernel: mhlo.Fusion, operand: Value) -> bool:
    """Whether the kernel's result may take the place of an operand that has its shape."""
    return reach(kernel, tensor.Cast(operand, operand.shape)) == 0


def is_elementwise_on(outputs: Values, kernels: Iterable[lmhlo.Fusion]) -> bool:
    """Whether kernels touch the outputs' buffers only at the element that they are writing."""
    written = {buffer_under(view): elements_shown(view) for view in outputs}
    index = loop_nest(outputs[0].shape)
    found = [read for each in kernels for read in kernel_reads(each.body, each.inputs, index)]
    return all(
        (elements_shown(view), at) == (written[buffer_under(view)], index)
        for view, at in (*found, *(Read(view, index) for view in outputs))
        if buffer_under(view) in written
    )


def kernel_reads(body: Block, operands: Values, index: Sizes) -> Iterator[Read]:
    """The elements of its operands that a kernel reads for its results at `index`."""
    inputs = dict(zip(body.arguments, operands, strict=True))
    pending = [Read(result, index) for result in body.results]
    seen = set(pending)
    while pending:
        value, at = pending.pop()
        if value.producer is None:
            yield Read(inputs[value], at)
        else:
            pending += (found := set(reads(value.producer, at) or ()) - seen)
            seen |= found


def _located(view: View, index: Sizes) -> Read:
    source = view.source_index(index)
    assert source is not None
    return _through_views(Read(view.operand, source))


def _through_views(read: Read) -> Read:
    value: Value = read.value
    if isinstance(value.producer, View) and value.producer.source_index(read.at) is not None:
        return _located(value.producer, read.at)
    return read


def _are_apart(one: Read, other: Read) -> bool:
    return one.value is other.value and any(
        is_nonnegative(a - b - 1) or is_nonnegative(b - a - 1)
        for a, b in zip(one.at, other.at, strict=True)
    )
