"""Loads and stores of elements, one at a time or a vector's worth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import lmhlo, memref, vector
from ...ir.numbers import Number
from ...ir.records import record
from ...ir.sizes import Size, Sizes, dot, product
from ...ir.types import BOOL, Element
from .scalars import Scalar, from_parts, part_count, parts

# Up to this many scalars apart, a wider load and a shuffle beat a gather.
WIDEST_SHUFFLED_STEP = 4


@record
class Lanes:
    """How a position varies across a vector: by a constant step, or by any offsets."""

    count: int
    mask: Number | None
    spacing: int | Number


@record
class Array:
    """An array as a kernel sees it. Strides and positions count real scalars."""

    build: Builder
    flat: Value
    strides: Sizes
    element: Element
    origin: Size = 0

    @staticmethod
    def of(build: Builder, buffer: Value, element: Element) -> Array:
        type, scale = buffer.memref, part_count(element)
        flat = build(lmhlo.FlatView(buffer, element.real.stored, scale * product(type.shape)))
        return Array(build, flat, tuple(scale * stride for stride in type.strides), element)

    def position(self, index: Sizes) -> Size:
        return self.origin + dot(index, self.strides)

    def from_row(self, row: Size) -> Array:
        return replace(self, origin=self.origin + row * self.strides[0])

    def row(self, row: Size) -> Array:
        return replace(self.from_row(row), strides=self.strides[1:])

    @property
    def _parts(self) -> range:
        return range(part_count(self.element))

    def load(self, position: Size, lanes: Lanes | None = None) -> Scalar:
        if lanes is None:
            loaded = [self._number(memref.Load(self.flat, (position + k,))) for k in self._parts]
        elif isinstance(lanes.spacing, Number):
            # Idle lanes load what the first does, since a masked gather is a branch for each lane.
            offsets = lanes.spacing
            offsets = lanes.mask.select(offsets, offsets.lane(0)) if lanes.mask else offsets
            every = Number.constant(self.build, True, BOOL, lanes.count)
            operands = (offsets.value, every.value, self._zeros(lanes.count))
            loaded = [
                self._number(vector.Gather(self.flat, position + k, *operands)) for k in self._parts
            ]
        else:
            span = _Span(self, lanes, lanes.spacing)
            # Few processors mask narrow elements, so their gaps are loaded too, but not the last.
            loads_gaps = lanes.mask is None and self.flat.element.bits < 32
            start, mask = position + span.start, None if loads_gaps else span.mask()
            whole = self._number(
                vector.MaskedLoad(self.flat, start, mask.value, self._zeros(span.length))
                if mask
                else vector.Load(self.flat, start, max(span.slots(self._parts[-1])) + 1)
            )
            loaded = [_shuffled(whole, span.slots(k)) for k in self._parts]
        return from_parts(from_stored(number, self.element.real) for number in loaded)

    def store(self, scalar: Scalar, position: Size, lanes: Lanes | None = None) -> None:
        numbers = [to_stored(part).spread(lanes.count if lanes else None) for part in parts(scalar)]
        if lanes is None:
            for k, number in enumerate(numbers):
                self.build.emit(memref.Store(number.value, self.flat, (position + k,)))
        elif isinstance(lanes.spacing, Number):
            operands = (lanes.spacing.value, self._mask(lanes).value)
            for k, number in enumerate(numbers):
                self.build.emit(vector.Scatter(self.flat, position + k, *operands, number.value))
        else:
            span = _Span(self, lanes, lanes.spacing)
            whole = _shuffled(numbers[0], [source or 0 for source in span.sources()], numbers[-1])
            start, mask = position + span.start, span.mask()
            self.build.emit(
                vector.MaskedStore(self.flat, start, mask.value, whole.value)
                if mask
                else vector.Store(whole.value, self.flat, start)
            )

    def _number(
        self, load: memref.Load | vector.Load | vector.MaskedLoad | vector.Gather
    ) -> Number:
        return Number(self.build, self.build(load))

    def _zeros(self, lanes: int) -> Value:
        return Number.constant(self.build, 0, self.flat.element, lanes).value

    def _mask(self, lanes: Lanes) -> Number:
        return lanes.mask or Number.constant(self.build, True, BOOL, lanes.count)


@record
class _Span:
    """The run of memory that holds evenly spaced lanes, and the gaps between them."""

    array: Array
    lanes: Lanes
    step: int

    @property
    def length(self) -> int:
        return self.lanes.count * abs(self.step)

    @property
    def start(self) -> int:
        return min(0, (self.lanes.count - 1) * self.step)

    def slots(self, part: int) -> list[int]:
        """Where in the span each lane's real or imaginary part is."""
        return [lane * self.step + part - self.start for lane in range(self.lanes.count)]

    def sources(self) -> list[int | None]:
        """For each slot, its lane in the real parts followed by the imaginary ones."""
        slots = [slot for part in self.array._parts for slot in self.slots(part)]
        source_of = {slot: source for source, slot in enumerate(slots)}
        return [source_of.get(slot) for slot in range(self.length)]

    def mask(self) -> Number | None:
        sources, count = self.sources(), self.lanes.count
        if self.lanes.mask is None and None not in sources:
            return None
        active = self.array._mask(self.lanes)
        picks = [count if source is None else source % count for source in sources]
        return _shuffled(active, picks, active.like(False))


def _shuffled(number: Number, picks: Sequence[int], other: Number | None = None) -> Number:
    return number if list(picks) == list(range(number.lanes or 0)) else number.shuffle(picks, other)


def from_stored(number: Number, element: Element) -> Number:
    return number.ne(0) if element is BOOL else number.bitcast(element)


def to_stored(number: Number) -> Number:
    return number.to(number.element.stored)
