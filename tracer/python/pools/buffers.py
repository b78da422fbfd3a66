"""Operations on whole runs of buffered items."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence

from ....ir.core import Value, Values
from ....ir.dialects import mhlo, tensor
from ....ir.sizes import LARGEST_EXTENT, Size, Sizes, Symbol
from ....ir.types import I64, Tensor
from ...arrays.values import TracedArray, new_array
from ...context import AMORTIZED, current_trace
from ..items import Column, Items, common_form

INDICES = Column(int, I64)


def box(buffer: Value, first: Size, count: Size) -> tuple[Sizes, Sizes, Sizes]:
    sizes = (count, *buffer.shape[1:])
    return (first, *(0,) * len(sizes[1:])), sizes, (1,) * len(sizes)


def as_index(value: Value) -> Size:
    """A handle, a length or a position, none of which is negative."""
    return tensor.as_size(current_trace().build, value, Symbol("k", 0, LARGEST_EXTENT))


def index_at(indices: Items, position: Size) -> Size:
    """Asking again gives the same size, so that what is known of it still holds."""
    trace = current_trace()
    return trace.once((indices, position), lambda: as_index(indices.fetched(position).read()))


def indices_of(vector: TracedArray) -> Items:
    return Items(INDICES, (vector.read(),), vector.sizes[0])


def vector_of(indices: Items) -> TracedArray:
    return new_array(indices.used[0])


def written(buffers: Values, needed: Size, write: Callable[[Values], Iterable[Value]]) -> Values:
    """Write to the buffers, which are at least doubled if they have fewer rows than are needed.

    Each path does its own writing, or else what was read from them might be read after the
    branch, and they would be copied for it.
    """
    trace, capacity = current_trace(), buffers[0].shape[0]
    build, either = trace.build, Symbol()
    if isinstance(spare := capacity - needed, int) and spare >= 0:
        return tuple(write(buffers))

    def larger(old: Value) -> Value:
        new = build(tensor.Empty((capacity + needed, *old.shape[1:]), old.element))
        return build(tensor.InsertSlice(old, new, *box(new, 0, old.shape[0])))

    types = tuple(Tensor((either, *each.shape[1:]), each.element) for each in buffers)
    paths = (
        build.region((), lambda: write(tuple(map(larger, buffers)))),
        build.region((), lambda: write(buffers)),
    )
    is_full = trace.compare(needed, "GT", capacity)
    return build.emit(mhlo.If(is_full, paths, types).because(AMORTIZED))


def with_rows(buffer: Value, first: Size, rows: Value) -> Value:
    update = tensor.InsertSlice(rows, buffer, *box(buffer, first, rows.shape[0]))
    return current_trace().build(update)


def concatenated(runs: Sequence[Items]) -> Items:
    """The first run's buffers are kept if they are large enough."""
    if len(runs) == 1:
        return runs[0]
    form = common_form([each.form for each in runs])
    first, *others = (each.in_form(form) for each in runs)
    ends = list(itertools.accumulate(each.length for each in runs))

    def write(buffers: Values) -> Values:
        for run, start in zip(others, ends, strict=False):
            buffers = tuple(map(with_rows, buffers, itertools.repeat(start), run.used))
        return buffers

    buffers = written(first.buffers, ends[-1], write)
    return dataclasses.replace(first, buffers=buffers, length=ends[-1])


def sliced(items: Items, key: slice) -> Items:
    parts = tuple(new_array(each)[key].read() for each in items.used)
    return Items(items.form, parts, parts[0].shape[0], items.loops)


def run_of(items: Items, first: Size, count: Size) -> Items:
    """A copy, so that it need not keep all the rest from being written in place."""
    build = current_trace().build
    parts = (build(tensor.ExtractSlice(b, *box(b, first, count))) for b in items.buffers)
    return Items(items.form, tuple(build(mhlo.COPY(each)) for each in parts), count)
