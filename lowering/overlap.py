"""Whether a kernel may write straight into an array that it also reads."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir.analysis import viewed_base
from ..ir.core import Value
from ..ir.dialects import mhlo, tensor
from ..ir.dialects.bases import View
from ..ir.sizes import Sizes, is_nonnegative
from .indexing import Read, loop_nest, reads


def can_write_directly(kernel: mhlo.Fusion, target: View) -> bool:
    """It may if each read of that array is of the element being written, or of none written."""
    shape, base = kernel.result.shape, viewed_base(target.operand)
    if all(viewed_base(operand) is not base for operand in kernel.inputs):
        return True
    index = loop_nest(shape)
    written, any_written = (_located(target, at) for at in (index, loop_nest(shape)))
    may_repeat = isinstance(target, tensor.StridedSlice)
    for read in kernel_reads(kernel, index):
        if viewed_base(read.value) is base:
            read = _through_views(read)
            if (may_repeat or read != written) and not _are_apart(read, any_written):
                return False
    return True


def can_overwrite(kernel: mhlo.Fusion, operand: Value) -> bool:
    """Whether the kernel's result may take the place of an operand that has its shape."""
    return can_write_directly(kernel, tensor.Cast(operand, operand.shape))


def kernel_reads(kernel: mhlo.Fusion, index: Sizes) -> Iterator[Read]:
    """The elements of its inputs that a kernel reads for its result at `index`."""
    inputs = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))
    pending = [Read(kernel.body.results[0], index)]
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
