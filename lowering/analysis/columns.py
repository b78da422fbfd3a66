"""The axes along which a run of kernels and loops falls apart into independent columns.

In `for k: c[:, :, k] = f(c[:, :, k - 1])` these are the first two. An axis is independent if each
array that is written is always accessed at the same place along it, for one index of the kernels.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...ir.core import Op, Value
from ...ir.dialects import lmhlo
from ...ir.sizes import Size, Symbol, estimate, slope, symbols_in
from ...ir.support.records import record
from .buffers import buffer_under, repeats_no_element
from .dependence import Access, kernel_accesses

# Sizes that are equal at run time may be estimated differently, by up to one part in this many.
MARGIN_SHARE = 64


class Place(NamedTuple):
    """A column's position along one axis of an array."""

    array: Value
    axis: int
    position: Size


@record
class Columns:
    """One independent axis. `index` counts the columns, of which there are about `typical`."""

    index: Symbol
    typical: int
    # Buffers that take each other's place, as a loop's carries do, go by the name of one of them.
    names: Mapping[Value, Value]
    # What each kernel calls this axis.
    axes: Mapping[Op, int]
    # For each buffer, the places at which all of its accesses lie.
    places: Mapping[Value, frozenset[Place]]
    written: frozenset[Value]

    @staticmethod
    def of(extent: Size, names: Mapping[Value, Value]) -> Columns:
        return Columns(Symbol("i", None, None), estimate(extent), names, {}, {}, frozenset())

    def name(self, view: Value) -> Value:
        buffer = buffer_under(view)
        return self.names.get(buffer, buffer)

    def choices(self, op: Op, inner: Collection[Symbol]) -> Iterator[Columns]:
        """Each way to take in a load or a pointwise kernel. `inner` symbols vary within the run."""
        if isinstance(op, lmhlo.Load):
            yield from self._with([Access.at(op.memref, op.index)], inner)
            return
        assert isinstance(op, lmhlo.Fusion)
        shape = op.outputs[0].shape
        others = tuple(Symbol("i", None, None) for _ in shape)
        for axis, extent in enumerate(shape):
            is_alike = abs(estimate(extent) - self.typical) <= self.typical // MARGIN_SHARE
            if is_alike and symbols_in(extent).isdisjoint(inner):
                accesses = kernel_accesses(op, (*others[:axis], self.index, *others[axis + 1 :]))
                grown = replace(self, axes={**self.axes, op: axis})
                yield from grown._with(accesses, {*inner, *others})

    def _with(self, accesses: list[Access], varying: Collection[Symbol]) -> Iterator[Columns]:
        places, written = dict(self.places), set(self.written)
        for access in accesses:
            assert access.array
            name, own = self.name(access.array), self._places(access, varying)
            places[name] = places.get(name, own) & own
            if access.writes:
                written.add(name)
        if all(places[name] for name in written):
            yield replace(self, places=places, written=frozenset(written))

    def _places(self, access: Access, varying: Collection[Symbol]) -> frozenset[Place]:
        array = access.array
        assert array
        if not (repeats_no_element(array) and symbols_in(array.memref.offset).isdisjoint(varying)):
            return frozenset()
        return frozenset(
            Place(self.names.get(array, array), axis, position)
            for axis, position in enumerate(access.offsets)
            if isinstance(step := slope(position, self.index), int) and step
            if symbols_in(position).isdisjoint(varying)
        )
