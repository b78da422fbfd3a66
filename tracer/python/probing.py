"""The slots of a hash table, which are probed and resized just as those of a CPython set are.

Their order is therefore a set's order. Each holds the position of an entry, or `EMPTY`, or `DUMMY`
where an entry has been removed. The loops here are built directly, since interpreting them would
take longer than the rest of most functions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...ir.core import Value, Values, types_of
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import LARGEST_EXTENT, Size, Symbol
from ...ir.types import I64, Tensor
from ..arrays.elements import Elements
from ..context import AMORTIZED, current_trace
from .hashing import chosen, shifted_right
from .scalars import constant
from .state import staging

EMPTY, DUMMY = -1, -2
_FEWEST_SLOTS, _LINEAR_PROBES, _PERTURB_SHIFT = 8, 9, 5
# A table grows to four slots for each entry, and to two once it has more entries than this.
_LARGE = 50_000


def number(size: Size) -> Elements:
    return Elements(tensor.size_value(current_trace().build, size))


def holds(left: Size, direction: str, right: Size) -> bool | Value:
    """A comparison that puts no guard on the sizes."""
    if isinstance(difference := left - right, int):
        return {"EQ": difference == 0, "GE": difference >= 0, "GT": difference > 0}[direction]
    return current_trace().compare(left, direction, right)


def index(position: Elements, extent: Size) -> Size:
    """For a position that is sure to be below the extent."""
    return tensor.as_size(current_trace().build, position.value, Symbol("k", 0, extent - 1))


def load(buffer: Value, at: Size) -> Elements:
    return Elements(current_trace().build(tensor.ExtractSlice(buffer, (at,), (1,), (1,), (0,))))


def store(buffer: Value, at: Size, element: Elements) -> Value:
    return current_trace().build(tensor.InsertSlice(element.value, buffer, (at,), (1,), (1,), (0,)))


def _loop(
    inits: Sequence[Value],
    goes_on: Callable[..., Elements],
    step: Callable[..., Iterable[Elements]],
) -> list[Elements]:
    build, types = current_trace().build, types_of(inits)
    if staging().is_probing:
        return [Elements(Value(each)) for each in types]
    cond = build.region(types, lambda *carries: [goes_on(*map(Elements, carries)).value])
    body = build.region(types, lambda *carries: [x.value for x in step(*map(Elements, carries))])
    return list(map(Elements, build.emit(mhlo.While(tuple(inits), cond, body).because(AMORTIZED))))


def _counted_loop(
    count: Size, inits: Sequence[Value], step: Callable[..., Iterable[Elements]]
) -> list[Elements]:
    """It is not written as a `for`, since vectorizing it would only take time."""
    return _loop(
        (constant(0), *inits),
        lambda done, *_: done.ne(number(count)),
        lambda done, *carries: (done + 1, *step(index(done, count), *carries)),
    )[1:]


class Probe(NamedTuple):
    """Where a search has ended: at the slot of the entry that it was for, or at an empty one."""

    slot: Elements
    entry: Elements
    # The last dummy on the way, or -1.
    dummy: Elements


def probe(slots: Value, hashed: Elements, matches: Callable[[Elements], Elements] | None) -> Probe:
    """Without `matches`, the search is for an empty slot."""
    size = slots.shape[0]
    mask = number(size - 1)

    def entry_at(slot: Elements) -> Elements:
        return load(slots, index(slot, size))

    def goes_on(slot: Elements, *_: Elements) -> Elements:
        entry = entry_at(slot)
        if matches is None:
            return entry.ne(EMPTY)
        return chosen(entry >= 0, lambda: ~matches(entry), lambda: entry.ne(EMPTY))

    def step(slot: Elements, start: Elements, perturb: Elements, dummy: Elements) -> list[Elements]:
        last = start + _LINEAR_PROBES
        jumps, shifted = slot.eq(last) | (last > mask), shifted_right(perturb, _PERTURB_SHIFT)
        far = (start * 5 + 1 + shifted) & mask
        return [
            *map(jumps.select, (far, far, shifted), (slot + 1, start, perturb)),
            entry_at(slot).eq(DUMMY).select(slot, dummy),
        ]

    first = (hashed & mask).value
    slot, _, _, dummy = _loop((first, first, hashed.value, constant(-1)), goes_on, step)
    return Probe(slot, entry_at(slot), dummy)


def is_crowded(fill: Size, size: Size) -> bool | Value:
    """`fill` counts the slots that are not empty."""
    return holds(5 * fill, "GE", 3 * (size - 1))


def new_slots(
    hashes: Value, count: Size, order: Value | None = None, incoming: Size | None = None
) -> Value:
    """Slots for `count` entries: the first ones, or those at the positions that `order` gives."""
    build, used = current_trace().build, number(count)
    least = (
        (used > _LARGE).select(used * 2, used * 4)
        if incoming is None
        else number(2 * (count + incoming))
    )
    least = least.maximum(_FEWEST_SLOTS - 1)
    power = used.like(1) << (used.like(64) - least.apply(mhlo.COUNT_LEADING_ZEROS))
    size = tensor.as_size(build, power.value, Symbol("k", _FEWEST_SLOTS, LARGEST_EXTENT))

    def enter(k: Size, slots: Elements) -> list[Elements]:
        position = k if order is None else index(load(order, k), hashes.shape[0])
        slot = probe(slots.value, load(hashes, position), None).slot
        return [Elements(store(slots.value, index(slot, size), number(position)))]

    empty = build(mhlo.BroadcastInDim(constant(EMPTY), (size,), ()))
    return _counted_loop(count, [empty], enter)[0].value


def with_room(buffers: Values, used: Size) -> Values:
    """Buffers of one capacity, which double if they are full."""
    trace, capacity = current_trace(), buffers[0].shape[0]
    build = trace.build

    def copy(k: Size, *larger: Elements) -> list[Elements]:
        pairs = zip(buffers, larger, strict=True)
        return [Elements(store(new.value, k, load(old, k))) for old, new in pairs]

    def doubled() -> Values:
        larger = [build(tensor.Empty((2 * used + _FEWEST_SLOTS,), x.element)) for x in buffers]
        return (
            tuple(each.value for each in _counted_loop(used, larger, copy))
            if used != 0
            else (*larger,)
        )

    if isinstance(room := capacity - used, int):
        return buffers if room else doubled()
    either = Symbol()
    paths = (build.region((), doubled), build.region((), lambda: buffers))
    types = tuple(Tensor((either,), each.element) for each in buffers)
    return build.emit(mhlo.If(trace.compare(used, "GE", capacity), paths, types))


def compacted(buffers: Values, count: Size, is_kept: Callable[[Elements], Elements]) -> Values:
    """With those of the first `count` rows moved to the front whose first element is to be kept."""

    def move(k: Size, kept: Elements, *carried: Elements) -> list[Elements]:
        row, to = [load(each.value, k) for each in carried], index(kept, count)
        moved = (store(each.value, to, x) for each, x in zip(carried, row, strict=True))
        return [kept + is_kept(row[0]).to(I64), *map(Elements, moved)]

    return tuple(each.value for each in _counted_loop(count, (constant(0), *buffers), move)[1:])


def first_kept(
    buffer: Value, start: Elements, is_kept: Callable[[Elements], Elements]
) -> tuple[Elements, Elements]:
    """The place of the first such element from the start on, going round, and that element."""
    size = buffer.shape[0]

    (place,) = _loop(
        [start.value],
        lambda place: ~is_kept(load(buffer, index(place, size))),
        lambda place: [(place + 1 < number(size)).select(place + 1, 0)],
    )
    return place, load(buffer, index(place, size))


def constant_slots(hashes: Sequence[int]) -> list[int]:
    """The slots after entries with these hashes have been added one by one."""
    slots = [EMPTY] * _FEWEST_SLOTS

    def enter(position: int) -> None:
        path = _path(hashes[position], len(slots) - 1)
        slots[next(slot for slot in path if slots[slot] == EMPTY)] = position

    for used in range(1, len(hashes) + 1):
        enter(used - 1)
        if is_crowded(used, len(slots)):
            old, slots = slots, [EMPTY] * 2 ** (used * (2 if used > _LARGE else 4)).bit_length()
            for position in filter(EMPTY.__ne__, old):
                enter(position)
    return slots


def _path(hashed: int, mask: int) -> Iterator[int]:
    start, perturb = hashed & mask, hashed % 2**64
    while True:
        yield from range(start, start + 1 + _LINEAR_PROBES * (start + _LINEAR_PROBES <= mask))
        perturb >>= _PERTURB_SHIFT
        start = (start * 5 + 1 + perturb) & mask
