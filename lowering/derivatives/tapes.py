"""How values get from a loop's or a branch's forward sweep to its backward one.

They leave it in *residuals*, which are more results of the forward op. An enclosing loop saves
those as it saves any other value. So each tape has one writer, and a loop that had independent
iterations still has.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import scf, tensor
from ...ir.sizes import (
    Application,
    Size,
    Sizes,
    Symbol,
    floordiv,
    maximum,
    product,
    slope,
    substitute,
    symbols_in,
)
from ...ir.types import I64, Tensor, dense_strides
from .regions import Loop, define, is_below, symbols_of, trip_count, with_new_sizes
from .registry import zeros

# The iterations that a `while` loop first has room for, if it saves only scalars, and otherwise.
FIRST_SCALAR_ROWS = 64
FIRST_ARRAY_ROWS = 4


class Slot(NamedTuple):
    """Where a saved value is, and how the backward sweep reads it from there."""

    residual: Value
    read: Callable[[Builder, Value], Value]


class Tape:
    """Saves the values and the symbols of one block. `local` has those that the block defines."""

    def __init__(self, build: Builder, local: Iterable[Symbol] = ()) -> None:
        self.build, self.local = build, set(local)
        self.slots: dict[Value, Slot] = {}
        self.symbols: dict[Symbol, Value] = {}

    def save(self, value: Value) -> None:
        raise NotImplementedError

    def save_symbols(self) -> None:
        """Oldest first, since bounds speak of older ones. Those that go unread are dead code."""
        for symbol in sorted(self.local, key=hash):
            self.symbols[symbol] = tensor.size_value(self.build, symbol)
            self.save(self.symbols[symbol])


class BranchTape(Tape):
    def __init__(self, build: Builder) -> None:
        super().__init__(build)
        self.saved: list[Value] = []

    def save(self, value: Value) -> None:
        self.saved.append(value)

    def types(self) -> list[Tensor]:
        """An array is empty if the other branch is taken."""
        return [with_new_sizes(value.tensor, lambda _: True) for value in self.saved]

    def placeholders(self) -> list[Value]:
        return [
            self.build(tensor.Empty((0,) * len(value.shape), value.element))
            if value.shape
            else zeros(self.build, value.tensor)
            for value in self.saved
        ]

    def finish(self, results: Iterable[Value]) -> None:
        def reader(shape: Sizes) -> Callable[[Builder, Value], Value]:
            return lambda build, found: build(tensor.Cast(found, shape)) if shape else found

        for value, result in zip(self.saved, results, strict=True):
            self.slots[value] = Slot(result, reader(value.shape))


class _Rows(NamedTuple):
    """A value whose shape is fixed, or is bounded by the index, has a row for each iteration."""

    value: Value
    taken: Value
    written: Value


class _Pile(NamedTuple):
    """Any other is appended to a buffer that grows. Where it starts is saved too."""

    value: Value
    taken: tuple[Value, Value]
    written: tuple[Value, Value]
    start: Symbol


class LoopTape(Tape):
    """`counter` tells the iterations apart. A `while` loop's rows double when they are full."""

    def __init__(self, build: Builder, loop: Loop, counter: Symbol) -> None:
        super().__init__(build, symbols_of(loop.results).intersection(loop.defined_symbols))
        self.loop, self.counter, self.grows = loop, counter, isinstance(loop, scf.While)
        self.iteration: Size = counter
        self.capacity: Size = Symbol("rows", 1)
        if isinstance(loop, scf.For):
            self.iteration = floordiv(counter - loop.lower, loop.step)
            self.capacity = maximum(trip_count(loop), 0)
        self._rows: list[_Rows] = []
        self._piles: list[_Pile] = []

    def _row(self, shape: Sizes) -> tuple[Sizes, Sizes, Sizes, tuple[int, ...]]:
        return (self.iteration, *(0 for _ in shape)), (1, *shape), (1,) * (len(shape) + 1), (0,)

    def _row_shape(self, shape: Sizes) -> Sizes | None:
        """One that has room for every iteration's, if about half of that is used, or more."""
        varying = [size for size in shape if self.counter in symbols_in(size)]
        if len(varying) > 1 or not self.local.isdisjoint(symbols_in(*shape)):
            return None
        if not varying:
            return shape
        (size,), loop = varying, self.loop
        lines: Sizes = (size,)
        if isinstance(size, Application) and size.function is maximum:
            lines = size.left, size.right
        if isinstance(loop, scf.While) or any(slope(x, self.counter) is None for x in lines):
            return None
        first, last = (substitute(size, {self.counter: i}) for i in (loop.lower, loop.upper - 1))
        return tuple(maximum(maximum(first, last), 0) if x == size else x for x in shape)

    def save(self, value: Value) -> None:
        build, shape = self.build, value.shape
        if (row := self._row_shape(shape)) is not None:
            taken = Value(Tensor((self.capacity, *row), value.element))
            written = build(tensor.InsertSlice(value, taken, *self._row(shape)))
            self._rows.append(_Rows(value, taken, written))
            return
        taken, top = Value(Tensor((Symbol("room"),), value.element)), Value(Tensor((), I64))
        start = define(build, Symbol("top"), top)
        self.local.add(start)
        end = start + product(shape)
        (roomy,) = _with_room(build, [taken], start, end)
        written = build(tensor.StridedUpdate(value, roomy, start, dense_strides(shape)))
        passed = written, tensor.size_value(build, end)
        self._piles.append(_Pile(value, (taken, top), passed, start))

    def passed_on(self) -> list[tuple[Value, Value]]:
        """End the body. Gives each tape as the body takes it and as it passes it on."""
        written: Iterable[Value] = [rows.written for rows in self._rows]
        if self.grows and self._rows:
            written = _with_room(self.build, list(written), self.iteration + 1, self.iteration + 2)
        pairs = list(zip((rows.taken for rows in self._rows), written, strict=True))
        return pairs + [
            x for pile in self._piles for x in zip(pile.taken, pile.written, strict=True)
        ]

    def inits(self) -> list[Value]:
        build, count = self.build, self.capacity
        if self.grows:
            has_arrays = any(rows.value.shape for rows in self._rows)
            count = FIRST_ARRAY_ROWS if has_arrays else FIRST_SCALAR_ROWS
        found = [
            build(tensor.Empty((count, *x.taken.shape[1:]), x.value.element)) for x in self._rows
        ]
        for pile in self._piles:
            found += [build(tensor.Empty((0,), pile.value.element)), tensor.size_value(build, 0)]
        return found

    def finish(self, results: Iterable[Value], trips: Size) -> list[Symbol]:
        """Cut the tapes to what has been written. Gives the symbols that this defines."""
        build, remaining, lengths = self.build, iter(results), []
        for rows in self._rows:
            found = next(remaining)
            residual = _first_rows(build, found, trips) if self.grows else found
            self.slots[rows.value] = Slot(residual, self._row_reader(rows.value.shape))
        for pile in self._piles:
            found = next(remaining)
            lengths.append(length := define(build, Symbol("top"), next(remaining)))
            reader = _pile_reader(pile.start, pile.value.shape)
            self.slots[pile.value] = Slot(_first_rows(build, found, length), reader)
        return lengths

    def _row_reader(self, shape: Sizes) -> Callable[[Builder, Value], Value]:
        return lambda build, rows: build(tensor.ExtractSlice(rows, *self._row(shape)))


def _pile_reader(start: Size, shape: Sizes) -> Callable[[Builder, Value], Value]:
    return lambda build, pile: build(tensor.StridedSlice(pile, start, shape, dense_strides(shape)))


def _first_rows(build: Builder, array: Value, count: Size) -> Value:
    rank = len(array.shape)
    return build(tensor.ExtractSlice(array, (0,) * rank, (count, *array.shape[1:]), (1,) * rank))


def _with_room(build: Builder, arrays: list[Value], used: Size, needed: Size) -> Values:
    """Arrays of one length, or longer ones that start with the same rows."""

    def longer() -> Iterable[Value]:
        for array in arrays:
            old = _first_rows(build, array, used)
            new = build(tensor.Empty((2 * needed, *array.shape[1:]), array.element))
            rank = len(array.shape)
            yield build(tensor.InsertSlice(old, new, (0,) * rank, old.shape, (1,) * rank))

    length = Symbol("room")
    types = tuple(array.tensor.with_shape((length, *array.shape[1:])) for array in arrays)
    is_full = is_below(build, arrays[0].shape[0], needed)
    branches = build.region((), longer), build.region((), lambda: arrays)
    return build.emit(scf.If(is_full, branches, types))
