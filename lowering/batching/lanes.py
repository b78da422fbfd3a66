"""Indices and memory, as the lanes of a lockstep loop see them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import lmhlo, memref, scf, vector
from ...ir.numbers import Number
from ...ir.size_expansion import SizeExpander
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    dot,
    is_at_most,
    minimum,
    product,
    slope,
    substitute,
    symbols_in,
)
from ...ir.types import BOOL
from ..analysis.buffers import VIEWS
from .divergence import Divergence
from .items import require

# In elements for each lane.
LARGEST_LANE_STACK_ARRAY = 32


class _Private(NamedTuple):
    """A buffer of each lane's own. Each scalar is next to the same one of the other lanes.

    `mask` has the lanes that have allocated it.
    """

    buffer: Value
    mask: Number


class Lanes:
    """`first` is the index of the iteration in the first lane. `mask` has the lanes that run.

    Loads and stores are reached only if some lane runs, so a position that all share is valid.
    """

    mask: Number

    def __init__(self, build: Builder, loop: scf.For, divergence: Divergence) -> None:
        self.build, self.loop, self.count, self.divergence = build, loop, loop.lanes, divergence
        self.first = loop.index.renewed({})
        self._inside = {value for op in loop.body.walk() for value in op.results}
        self._expander = _Expander(build)
        self._aliases: dict[Symbol, Size] = {}
        self._private: dict[Value, _Private] = {}
        self._replaced: dict[Value, Value] = {}

    def start(self) -> None:
        build, self._left = self.build, self.loop.upper - self.first
        self._steps = Number(build, build(vector.Step(self.count)))
        self.mask = self._whole = Number(build, build(vector.CreateMask(self._left, self.count)))
        self.define(self.loop.index, Number.of_size(build, self.first) + self._steps)

    def among(self, condition: Number) -> Number:
        """The running lanes in which a condition holds. In the others it may be undefined."""
        return self.mask.select(condition, False)

    @contextmanager
    def scope(self) -> Iterator[None]:
        with self._expander.scope():
            yield

    def define(self, symbol: Symbol, meaning: Number | Size) -> None:
        """Give a symbol that varies its lanes, or the size that it is a name for."""
        if isinstance(meaning, Number):
            self._expander.bind(symbol, meaning)
        else:
            self._aliases[symbol] = substitute(meaning, self._aliases)

    def number(self, size: Size) -> Number:
        size = substitute(size, self._aliases)
        for symbol in sorted(symbols_in(size), key=hash):
            if symbol not in self._expander.known:
                self._expander.bind(symbol, Number.of_size(self.build, symbol))
        return self._expander(size)

    def replace(self, old: Value, new: Value) -> None:
        self._replaced[old] = new

    def allocate(self, op: memref.Alloc) -> None:
        require(not self.divergence.moves(*op.shape))
        scalars = product(op.shape) * (2 if op.element.kind == "c" else 1) * self.count
        # No loop or branch here passes a buffer on, so none outlives its block.
        kind = memref.Alloca if is_at_most(op.shape, LARGEST_LANE_STACK_ARRAY) else type(op)
        buffer = self.build(kind((scalars,), op.element.real))
        self._private[op.result] = _Private(buffer, self.mask)

    def release(self, view: Value) -> None:
        base, _ = self._located(view, ())
        require(base in self._private)
        if not isinstance((buffer := self._private[base].buffer).producer, memref.Alloca):
            self.build.emit(memref.Dealloc(buffer))

    def _located(self, view: Value, index: Sizes) -> tuple[Value, Size]:
        """The buffer under an element, and how many real scalars it is from that one's first."""
        position = dot(index, view.memref.strides) if index else 0
        position *= 2 if view.element.kind == "c" else 1
        while view in self._inside and isinstance(op := view.producer, (*VIEWS, lmhlo.FlatView)):
            require(op.source.element.real is view.element.real and not view.memref.is_packed)
            require(not isinstance(op, memref.ReinterpretCast))
            if isinstance(op, memref.Subview):
                parts = 2 if view.element.kind == "c" else 1
                position += parts * dot(op.offsets, op.source.memref.strides)
            view = op.source
        require(not view.memref.is_packed)
        return view, substitute(position, self._aliases)

    def _flat(self, base: Value) -> Value:
        if base in self._private:
            return self._private[base].buffer
        length = product(base.shape) * (2 if base.element.kind == "c" else 1)
        return self.build(lmhlo.FlatView(self._replaced.get(base, base), base.element.real, length))

    def _stride(self, position: Size) -> tuple[Size, Size] | None:
        """The first lane's position and the step to the next, if those are all equal."""
        index = self.loop.index
        step, first = slope(position, index), substitute(position, {index: self.first})
        return None if step is None or self.divergence.moves(first, step) else (first, step)

    def _offsets(self, base: Value, position: Size) -> Value:
        """An idle lane takes the first element, which exists since another lane reaches some."""
        offsets = self.number(position)
        if base in self._private:
            offsets = offsets * self.count + self._steps
        return self.mask.select(offsets, 0).value

    def load(self, view: Value, index: Sizes) -> Number:
        return Number(self.build, self._load(*self._located(view, index)))

    def _load(self, base: Value, position: Size) -> Value:
        build, flat, count = self.build, self._flat(base), self.count
        is_private = base in self._private
        if not self.divergence.moves(position):
            whole = vector.Load(flat, position * count, count)
            return build(whole if is_private else memref.Load(flat, (position,)))
        zeros = Number.constant(build, 0, flat.element, count).value
        match None if is_private else self._stride(position):
            case first, 1 if flat.element.bits >= 32:
                return build(vector.MaskedLoad(flat, first, self.mask.value, zeros))
            case first, step if self.mask is self._whole:
                places = (first + minimum(lane, self._left - 1) * step for lane in range(count))
                return build(
                    vector.FromElements(tuple(build(memref.Load(flat, (k,))) for k in places))
                )
        every = Number.constant(build, True, BOOL, count).value
        return build(vector.Gather(flat, 0, self._offsets(base, position), every, zeros))

    def store(self, number: Number, view: Value, index: Sizes) -> None:
        build, (base, position) = self.build, self._located(view, index)
        flat, private, mask = self._flat(base), self._private.get(base), self.mask
        if not self.divergence.moves(position):
            require(private)
            if private and private.mask is not mask:
                number = mask.select(number, Number(build, self._load(base, position)))
            build.emit(vector.Store(number.value, flat, position * self.count))
        elif not private and (stride := self._stride(position)) and stride[1] == 1:
            build.emit(vector.MaskedStore(flat, stride[0], mask.value, number.value))
        else:
            offsets = self._offsets(base, position)
            build.emit(vector.Scatter(flat, 0, offsets, mask.value, number.value))


class _Expander(SizeExpander[Number]):
    """Computes a size in every lane. Divisors are positive in those that run."""

    def __init__(self, build: Builder) -> None:
        super().__init__()
        self.build = build

    def constant(self, value: int) -> Number:
        return Number.of_size(self.build, value)

    def combine(self, function: str, left: Size, right: Size) -> Number:
        a, b = self(left), self(right)
        if function in ("floordiv", "mod"):
            b = b if isinstance(right, int) else b.maximum(1)
            quotient = (a < 0).select(a - b + 1, a) / b
            return quotient if function == "floordiv" else a - quotient * b
        functions = {"add": a.__add__, "multiply": a.__mul__, "minimum": a.minimum}
        return functions.get(function, a.maximum)(b)
