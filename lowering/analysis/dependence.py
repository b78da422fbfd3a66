"""Which accesses touch the same elements of an array, and how many iterations apart.

Accesses are followed through views to the array under them, so it does not matter where or how a
view was made. Two different arrays may still share a buffer, if one is a reshaped view of it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...ir.core import Block, Op, Value, Values
from ...ir.dialects import lmhlo, memref, scf
from ...ir.dialects.bases import View
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    is_nonnegative,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from .buffers import VIEWS, buffer_under, repeats_no_element, touched_by
from .indexing import KernelIndex, Read, reads


class Access(NamedTuple):
    """A box of an array. A kernel's access is of one element, at offsets that its indices give."""

    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    writes: bool
    array: Value | None = None

    @staticmethod
    def at(view: Value, index: Sizes, writes: bool = False) -> Access:
        """The access to one element of a tensor or a memref."""
        array, offsets = locate(view, index)
        return Access(offsets, (1,) * len(offsets), (1,) * len(offsets), writes, array)

    def ends(self, axis: int) -> tuple[Size, Size]:
        first = self.offsets[axis]
        return first, first + (self.sizes[axis] - 1) * self.strides[axis]


def locate(view: Value, index: Sizes) -> Read:
    """Where an element of a view lies in the array under it, as far down as indices can tell."""
    while (op := view.producer) and (source := _source_index(op, index)) is not None:
        view, index = op.operands[0], source
    return Read(view, index)


def _source_index(op: Op, index: Sizes) -> Sizes | None:
    if isinstance(op, View | memref.Subview):
        return op.source_index(index)
    if not isinstance(op, lmhlo.MemRefCast | memref.ReinterpretCast | memref.Cast):
        return None
    source, view = op.source.memref, op.result.memref
    if source.offset != view.offset:
        return None
    if source.strides == view.strides and 1 not in source.shape + view.shape:
        return index  # The same sizes, spelled in another way.
    found: list[Size] = [0] * source.rank
    unused = list(enumerate(zip(source.shape, source.strides, strict=True)))
    for i, size, stride in zip(index, view.shape, view.strides, strict=True):
        if size == 1 or stride == 0:
            continue
        matches = [(axis, same) for axis, same in unused if same == (size, stride)]
        if not matches:
            return _moved_on_from(op, index)
        found[matches[0][0]] = i
        unused.remove(matches[0])
    return tuple(found)


def _moved_on_from(cast: Op, index: Sizes) -> Sizes | None:
    """A reversal is a cast of a subview of its first element. The index leaves that subview."""
    start, view = cast.operands[0].producer, cast.result.memref
    if not isinstance(start, memref.Subview) or start.dropped or set(start.sizes) != {1}:
        return None
    whole = start.source.memref
    if set(start.strides) != {1} or view.shape != whole.shape:
        return None
    found: list[Size] = []
    for axis, i in enumerate(index):
        pair = start.offsets[axis], view.strides[axis]
        if whole.shape[axis] == 1 or pair == (0, whole.strides[axis]):
            found.append(i)
        elif pair == (whole.shape[axis] - 1, -whole.strides[axis]):
            found.append(-i)
        else:
            return None
    return tuple(found)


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
            found = [each for each in reads(value.producer, at) or () if each not in seen]
            pending += dict.fromkeys(found)
            seen.update(found)


def kernel_accesses(kernel: lmhlo.Fusion, index: Sizes) -> list[Access]:
    """What a kernel that is no routine writes and reads at one index, as from `loop_nest`."""
    found = kernel_reads(kernel.body, kernel.inputs, index)
    return [
        *(Access.at(view, index, writes=True) for view in kernel.outputs),
        *(Access.at(view, at) for view, at in found if view.shape),
    ]


def are_comparable(one: Access, other: Access) -> bool:
    """Whether two accesses are of the same element just if their indices are the same."""
    return one.array is other.array and (not one.array or repeats_no_element(one.array))


def are_apart(one: Access, other: Access) -> bool:
    """Whether two accesses provably share no element, at one value of each symbol."""
    if one.array is not other.array:
        assert one.array and other.array
        return buffer_under(one.array) is not buffer_under(other.array)
    return are_comparable(one, other) and any(
        _are_disjoint(one.ends(axis), other.ends(axis)) for axis in range(len(one.offsets))
    )


def _are_disjoint(one: tuple[Size, Size], other: tuple[Size, Size]) -> bool:
    return is_nonnegative(other[0] - one[1] - 1) or is_nonnegative(one[0] - other[1] - 1)


def offsets_between(source: Access, sink: Access) -> tuple[int | None, ...]:
    """How far the sink lies beyond the source along each axis of their one array, if constant."""
    gaps = (b - a for a, b in zip(source.offsets, sink.offsets, strict=True))
    return tuple(gap if isinstance(gap, int) else None for gap in gaps)


def distances(
    source: Access, sink: Access, loops: Sequence[Symbol], inner: Collection[Symbol] = ()
) -> tuple[int | None, ...] | None:
    """How much greater each loop's index is when the sink touches what the source touches.

    An entry is None if it may be anything, and the whole is None if they never touch the same
    element. The `inner` symbols, and kernels' other indices, may differ between the two. To ask
    about two kernels' own loops, take their accesses at the same indices.
    """
    found: dict[Symbol, int] = {}
    if not are_comparable(source, sink):
        return None if are_apart(source, sink) else (None,) * len(loops)
    for axis, gap in enumerate(offsets_between(source, sink)):
        symbols = symbols_in(*source.ends(axis), *sink.ends(axis))
        moving = [i for i in symbols if i in loops or _varies(i, inner)]
        if gap is None or not moving or (source.sizes[axis], sink.sizes[axis]) != (1, 1):
            first, last = _at_another_time(sink.ends(axis), loops, inner)
            if _are_disjoint(source.ends(axis), (first, last)):
                return None
        elif len(moving) == 1 and isinstance(step := slope(sink.offsets[axis], moving[0]), int):
            distance, rest = divmod(-gap, step)
            if rest or found.setdefault(moving[0], distance) != distance:
                return None
    return tuple(map(found.get, loops))


def _varies(symbol: Symbol, inner: Collection[Symbol]) -> bool:
    return symbol in inner or isinstance(symbol, KernelIndex)


def _at_another_time(sizes: Sizes, loops: Collection[Symbol], inner: Collection[Symbol]) -> Sizes:
    """The sizes with new symbols for those that vary, whose bounds may vary in turn."""
    again: dict[Symbol, Size] = {}

    def renew(symbols: frozenset[Symbol]) -> None:
        for symbol in sorted(symbols, key=hash):
            if symbol not in again and (symbol in loops or _varies(symbol, inner)):
                renew(symbols_in(symbol.lower or 0, symbol.upper or 0))
                again[symbol] = symbol.renewed(again)

    renew(symbols_in(*sizes))
    return substitute_all(sizes, again)


def are_independent(
    accesses: Sequence[Access], index: Symbol, inner: Collection[Symbol] = ()
) -> bool:
    """Whether no iteration accesses what another writes. `inner` symbols differ between them."""
    distinct = set(accesses)
    pairs = ((a, b) for a in distinct for b in distinct if a.writes or b.writes)
    return never_meet_later(pairs, index, inner)


def never_meet_later(
    pairs: Iterable[tuple[Access, Access]], index: Symbol, inner: Collection[Symbol] = ()
) -> bool:
    """Whether the second of each pair never touches what the first did in an earlier iteration."""
    later: dict[Symbol, Size] = {index: Symbol("i", index + 1, index.upper)}
    for symbol in sorted(inner, key=hash):
        later[symbol] = symbol.renewed(later)

    def never_meet(early: Access, late: Access) -> bool:
        for axis in range(len(early.offsets)):
            first, last = substitute_all(late.ends(axis), later)
            if _are_disjoint(early.ends(axis), (first, last)):
                return True
        return False

    return all(never_meet(*pair) for pair in pairs)


class Footprint(NamedTuple):
    """The accesses to one buffer in a loop's body."""

    accesses: list[Access]

    @property
    def is_written(self) -> bool:
        return any(each.writes for each in self.accesses)

    @property
    def is_exact(self) -> bool:
        """Whether different indices in the accesses are different elements."""
        array, *others = {each.array for each in self.accesses}
        return not others and array is not None and repeats_no_element(array)


def footprints(loop: scf.For) -> dict[Value, Footprint]:
    """For each buffer that outlasts an iteration."""
    ops = list(loop.body.walk())
    own = {value for op in ops for value in op.results}
    own.update(value for op in ops for region in op.regions for value in region.arguments)
    found: dict[Value, Footprint] = defaultdict(lambda: Footprint([]))
    for op in ops:
        for view, writes in touched_by(op):
            if (buffer := buffer_under(view)) not in own:
                index = op.index if isinstance(op, lmhlo.Load | lmhlo.Store) else None
                found[buffer].accesses.append(_box_around(view, index, writes, own))
    return found


def carries_dependence(loop: scf.For, footprint: Footprint) -> bool:
    inner = [symbol for op in loop.body.walk() for symbol in op.defined_symbols]
    return not (footprint.is_exact and are_independent(footprint.accesses, loop.index, inner))


def box_of(view: Value, writes: bool = False) -> Access:
    """The box of the array under a view that holds all of the view's elements."""
    counters = tuple(Symbol("i", None, None) for _ in view.shape)
    array, at = locate(view, counters)
    entries: list[tuple[Size, Size, Size]] = []
    for position, extent in zip(at, array.shape, strict=True):
        moving = [k for k, i in enumerate(counters) if i in symbols_in(position)]
        if not moving:
            entries.append((position, 1, 1))
            continue
        counter, size = counters[moving[0]], view.shape[moving[0]]
        step = slope(position, counter) if len(moving) == 1 else None
        if step is not None and is_nonnegative(step):
            entries.append((substitute(position, {counter: 0}), size, step))
        elif step is not None and is_nonnegative(-step):
            entries.append((substitute(position, {counter: size - 1}), size, -step))
        else:
            entries.append((0, extent, 1))
    offsets, sizes, strides = (tuple(entry[k] for entry in entries) for k in range(3))
    return Access(offsets, sizes, strides, writes, array)


def _box_around(view: Value, index: Sizes | None, writes: bool, own: set[Value]) -> Access:
    """An access to an array that is not among the loop's `own` values."""
    access = box_of(view, writes) if index is None else Access.at(view, index, writes)
    if access.array not in own or not isinstance(cast := access.array.producer, VIEWS):
        return access
    source = cast.source
    # A cast that follows a subview of one element moves on from it.
    while set(source.shape) == {1} and isinstance(source.producer, VIEWS):
        source = source.producer.source
    return _box_around(source, None, writes, own)
