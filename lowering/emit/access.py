"""Loads and stores of elements, one at a time or a vector's worth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import lmhlo, memref, vector
from ...ir.numbers import Number
from ...ir.sizes import Size, minimum, nesting, product
from ...ir.support.records import record
from ...ir.types import BOOL, Element
from ..analysis.accesses import CACHE_LINE, WIDEST_SHUFFLED_STEP, Layout, layout_of, part_count
from ..analysis.buffers import buffer_under
from .scalars import Scalar, from_parts, parts

# Up to this many evenly spaced lanes are each loaded or stored as a scalar.
MOST_SEPARATE_LANES = 16
# Some processors (Zen 5) do not prefetch for masked accesses, so a run of them gets hints.
PREFETCHED_BYTES = 1024


@record
class Lanes:
    """How a position varies across a vector: by even steps, or by any offsets.

    A mask is true in the first `active` lanes, which are at least one. `is_run` says that many more
    vectors follow this one.
    """

    count: int
    mask: Number | None
    spacing: Size | Number
    active: Size | None = None
    is_run: bool = False
    has_mask_registers: bool = False
    # Whether no other loop lies between theirs and the access.
    is_innermost: bool = False


@record
class Array(Layout):
    """An array as a kernel loads from it and stores to it."""

    build: Builder
    flat: Value

    @staticmethod
    def of(build: Builder, buffer: Value, element: Element) -> Array:
        type, scale = buffer.memref, 1 if buffer.memref.is_packed else part_count(element)
        flat = build(lmhlo.FlatView(buffer, element.real.stored, scale * product(type.shape)))
        return Array(layout_of(buffer, element).strides, element, 0, build, flat)

    @staticmethod
    def all_of(
        build: Builder, buffers: Mapping[Value, Value], may_share: bool
    ) -> dict[Value, Array]:
        """For a kernel's arguments. Views of a buffer may share its address, to save registers."""
        arrays: dict[Value, Array] = {}
        firsts: dict[tuple[Value, Element], Value] = {}
        for argument, buffer in buffers.items():
            element, type = argument.element, buffer.memref
            first = firsts.setdefault((buffer_under(buffer), element), argument)
            gap = type.offset - buffers[first].memref.offset
            if first is argument or nesting(gap) or type.is_packed or not may_share:
                arrays[argument] = Array.of(build, buffer, element)
            else:
                strides, origin = layout_of(buffer, element).strides, gap * part_count(element)
                arrays[argument] = replace(arrays[first], strides=strides, origin=origin)
        return arrays

    def from_row(self, row: Size) -> Array:
        return replace(self, origin=self.origin + row * self.strides[0])

    def row(self, row: Size) -> Array:
        return replace(self.from_row(row), strides=self.strides[1:])

    @property
    def _parts(self) -> range:
        """Where the real and any imaginary part are within an element."""
        step = self.flat.element.dtype.itemsize if self.flat.memref.is_packed else 1
        return range(0, step * part_count(self.element), step)

    def load(self, position: Size, lanes: Lanes | None = None) -> Scalar:
        # Masks are slow without registers for them, and few processors mask narrow elements.
        is_narrow = self.flat.element.bits < 32
        if lanes is None:
            loaded = [self._number(memref.Load(self.flat, (position + k,))) for k in self._parts]
        elif (span := self._span(lanes)) and not (is_narrow and lanes.mask and span.has_gaps):
            loads_gaps = lanes.mask is None and (is_narrow or not lanes.has_mask_registers)
            start = position + span.start
            if mask := None if loads_gaps else span.mask():
                span.prefetch_ahead(start)
                zeros = self._zeros(span.length)
                whole = self._number(vector.MaskedLoad(self.flat, start, mask.value, zeros))
                loaded = [_shuffled(whole, span.slots(k)) for k in self._parts]
            else:
                loaded = self._load_span(start, span)
        else:
            loaded = [self._gather(position + k, lanes) for k in self._parts]
        return from_parts(from_stored(number, self.element.real) for number in loaded)

    def can_transpose(self, lanes: Lanes, count: int) -> bool:
        """Whether `load_transposed` can give so many vectors, and would save loads."""
        is_apart = not (isinstance(lanes.spacing, Number) or self._span(lanes) or lanes.mask)
        is_plain = len(self._parts) == 1 and not self.flat.memref.is_packed
        return is_apart and is_plain and count > 1 and (count * lanes.count).bit_count() == 1

    def load_transposed(self, position: Size, lanes: Lanes, count: int) -> list[Number]:
        """The vectors at consecutive positions, from loads along what each lane reads."""
        assert not isinstance(lanes.spacing, Number)
        (flat, first), side = self._from_first_lane(position, lanes), min(count, lanes.count)
        rows: list[Number] = []
        for row in range(0, count, side):
            places = (first + row + k * lanes.spacing for k in range(lanes.count))
            runs = [self._number(vector.Load(flat, place, side)) for place in places]
            rows += _transposed([_concatenated(runs[k::side]) for k in range(side)])
        return [from_stored(row, self.element) for row in rows]

    def store(self, scalar: Scalar, position: Size, lanes: Lanes | None = None) -> None:
        numbers = [to_stored(part).spread(lanes.count if lanes else None) for part in parts(scalar)]
        if lanes is None:
            for k, number in zip(self._parts, numbers, strict=True):
                self.build.emit(memref.Store(number.value, self.flat, (position + k,)))
        elif (span := self._span(lanes)) and not span.has_gaps:
            whole = _shuffled(numbers[0], [source or 0 for source in span.sources()], numbers[-1])
            self._store_span(whole, position + span.start, span)
        else:
            for k, number in zip(self._parts, numbers, strict=True):
                self._scatter(number, position + k, lanes)

    def prefetch(self, position: Size, scalars: int) -> None:
        for offset in range(0, scalars, CACHE_LINE // self.flat.element.dtype.itemsize):
            self.build.emit(memref.Prefetch(self.flat, (position + offset,)))

    def _span(self, lanes: Lanes) -> _Span | None:
        step = None if self.flat.memref.is_packed else lanes.spacing
        is_near = isinstance(step, int) and len(self._parts) <= abs(step) <= WIDEST_SHUFFLED_STEP
        return _Span(self, lanes, step) if isinstance(step, int) and is_near else None

    def _load_span(self, start: Size, span: _Span) -> list[Number]:
        """Nothing beyond the last lane may be read, so two whole vectors overlap to end there."""
        length = max(span.slots(self._parts[-1])) + 1
        width = 1 << length.bit_length() - 1
        low = self._number(vector.Load(self.flat, start, width))
        if width == length:
            return [_shuffled(low, span.slots(k)) for k in self._parts]
        high = self._number(vector.Load(self.flat, start + length - width, width))
        return [
            low.shuffle(
                [at if at < width else at - length + 2 * width for at in span.slots(k)], high
            )
            for k in self._parts
        ]

    def _store_span(self, whole: Number, start: Size, span: _Span) -> None:
        """A masked store is slow on some processors, so a tail of known length goes without."""
        if (mask := span.mask()) and span.step > 0 and isinstance(span.lanes.active, int):
            whole, mask = _shuffled(whole, range(span.lanes.active * span.step)), None
        if mask:
            span.prefetch_ahead(start)
        self.build.emit(
            vector.MaskedStore(self.flat, start, mask.value, whole.value)
            if mask
            else vector.Store(whole.value, self.flat, start)
        )

    def _gather(self, position: Size, lanes: Lanes) -> Number:
        """Idle lanes load what an active one does, since a masked gather is a branch for each."""
        if not isinstance(lanes.spacing, Number) and lanes.count <= MOST_SEPARATE_LANES:
            last = lanes.count - 1 if lanes.active is None else lanes.active - 1
            flat, first = self._from_first_lane(position, lanes)
            places = (first + minimum(k, last) * lanes.spacing for k in range(lanes.count))
            loaded = tuple(self.build(memref.Load(flat, (place,))) for place in places)
            return Number(self.build, self.build(vector.FromElements(loaded)))
        offsets = self._offsets(lanes)
        offsets = lanes.mask.select(offsets, offsets.lane(0)) if lanes.mask else offsets
        every = Number.constant(self.build, True, BOOL, lanes.count)
        operands = (offsets.value, every.value, self._zeros(lanes.count))
        return self._number(vector.Gather(self.flat, position, *operands))

    def _scatter(self, number: Number, position: Size, lanes: Lanes) -> None:
        count = lanes.count if lanes.mask is None else lanes.active
        is_known = isinstance(count, int) and count <= MOST_SEPARATE_LANES
        if isinstance(count, int) and is_known and not isinstance(lanes.spacing, Number):
            flat, first = self._from_first_lane(position, lanes)
            for k in range(count):
                place = (first + k * lanes.spacing,)
                self.build.emit(memref.Store(number.lane(k).value, flat, place))
        else:
            operands = (self._offsets(lanes).value, self._mask(lanes).value, number.value)
            self.build.emit(vector.Scatter(self.flat, position, *operands))

    def _from_first_lane(self, position: Size, lanes: Lanes) -> tuple[Value, Size]:
        """Lanes at a symbolic spacing get a view of their own, so that they share one address."""
        if isinstance(lanes.spacing, int) or not lanes.is_innermost or self.flat.memref.is_packed:
            return self.flat, position
        type = memref.strided(self.flat, (1,), (1,), position)
        first = self.build(memref.ReinterpretCast(self.flat, position, (1,), (1,), type))
        return self.build(lmhlo.FlatView(first, self.flat.element, 1)), 0

    def _offsets(self, lanes: Lanes) -> Number:
        if isinstance(lanes.spacing, Number):
            return lanes.spacing
        numbers = Number(self.build, self.build(vector.Step(lanes.count)))
        return numbers * Number.of_size(self.build, lanes.spacing)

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

    @property
    def has_gaps(self) -> bool:
        return abs(self.step) > len(self.array._parts)

    def prefetch_ahead(self, start: Size) -> None:
        if self.lanes.is_run and self.lanes.has_mask_registers:
            ahead = PREFETCHED_BYTES // self.array.flat.element.dtype.itemsize
            self.array.prefetch(start + (ahead if self.step > 0 else -ahead), self.length)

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


def _concatenated(parts: Sequence[Number]) -> Number:
    if len(parts) == 1:
        return parts[0]
    low, high = (
        _concatenated(half) for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    )
    return low.shuffle(range((low.lanes or 1) + (high.lanes or 1)), high)


def _transposed(rows: list[Number]) -> list[Number]:
    """Transpose each square of some vectors, by exchanging blocks of 1, 2, 4, ... lanes."""
    width = rows[0].lanes or 1
    for size in (1 << bit for bit in range(len(rows).bit_length() - 1)):
        low = [j - size + width if j & size else j for j in range(width)]
        high = [j + size for j in low]
        rows = [
            rows[k & ~size].shuffle(high if k & size else low, rows[k | size])
            for k in range(len(rows))
        ]
    return rows


def from_stored(number: Number, element: Element) -> Number:
    return number.ne(0) if element is BOOL else number.bitcast(element)


def to_stored(number: Number) -> Number:
    return number.to(number.element.stored)
