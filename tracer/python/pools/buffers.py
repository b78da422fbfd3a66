"""Operations on whole runs of buffered items."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from ....ir.core import Value, Values
from ....ir.dialects import mhlo, tensor
from ....ir.sizes import LARGEST_EXTENT, Size, Sizes, Symbol
from ....ir.types import I64, Tensor
from ...arrays.values import TracedArray, new_array
from ...context import current_trace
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


def with_room(buffers: Values, needed: Size) -> Values:
    """The buffers, at least doubled if they have fewer rows than are needed."""
    trace, capacity = current_trace(), buffers[0].shape[0]
    build, either = trace.build, Symbol()
    if isinstance(spare := capacity - needed, int) and spare >= 0:
        return buffers

    def larger() -> Iterator[Value]:
        for old in buffers:
            new = build(tensor.Empty((capacity + needed, *old.shape[1:]), old.element))
            yield build(tensor.InsertSlice(old, new, *box(new, 0, old.shape[0])))

    types = tuple(Tensor((either, *each.shape[1:]), each.element) for each in buffers)
    paths = (build.region((), larger), build.region((), lambda: buffers))
    return build.emit(mhlo.If(trace.compare(needed, "GT", capacity), paths, types))


def concatenated(runs: Sequence[Items]) -> Items:
    """The first run's buffers are kept if they are large enough."""
    if len(runs) == 1:
        return runs[0]
    form, build = common_form([each.form for each in runs]), current_trace().build
    first, *others = (each.in_form(form) for each in runs)
    end, total = first.length, sum(each.length for each in runs)
    buffers = with_room(first.buffers, total)
    for run in others:
        pairs = zip(run.used, buffers, strict=True)
        buffers = tuple(build(tensor.InsertSlice(a, b, *box(b, end, run.length))) for a, b in pairs)
        end += run.length
    return dataclasses.replace(first, buffers=buffers, length=total)


def sliced(items: Items, key: slice) -> Items:
    parts = tuple(new_array(each)[key].read() for each in items.used)
    return Items(items.form, parts, parts[0].shape[0], items.loops)


def run_of(items: Items, first: Size, count: Size) -> Items:
    build = current_trace().build
    parts = tuple(build(tensor.ExtractSlice(b, *box(b, first, count))) for b in items.buffers)
    return Items(items.form, parts, count)
