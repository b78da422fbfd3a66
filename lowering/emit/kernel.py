"""The loop emitter: computes any element of a fusion's body, in the outermost loop that can."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field, replace
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.core import Block, Op, Value, types_of
from ...ir.dialects import arith, memref, mhlo, scf, tensor, vector
from ...ir.dialects.bases import Pointwise
from ...ir.dialects.loops import Loops
from ...ir.numbers import Number
from ...ir.size_expansion import SizeExpander
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    floordiv,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ...ir.support.dispatch import Dispatched
from ...ir.support.records import entity
from ...ir.types import Element, Index
from ..analysis.indexing import sign_change
from ..schedule.tasks import Surroundings, named
from . import scalars
from .access import Array, Lanes
from .pointwise import lower_pointwise
from .scalars import Scalar, flatten, unflatten

LoopBody = Callable[[Symbol, list[Scalar]], Sequence[Scalar]]


def without_carries(body: Callable[[Symbol], object]) -> LoopBody:
    def iteration(index: Symbol, _: list[Scalar]) -> list[Scalar]:
        body(index)
        return []

    return iteration


class Tile(NamedTuple):
    """The part of a vector loop that one iteration of the loop around it covers."""

    start: Symbol
    stop: Size
    capacity: int
    typical: int


class Piece(NamedTuple):
    """The part of a vector loop from `start` to the next of its cuts."""

    start: Symbol
    cuts: Sizes


class Stack(NamedTuple):
    """The outermost block of a function or task, and its buffers that kernels take in turn."""

    block: Block
    buffers: list[Value]


@entity
class Level:
    """The body of an open loop. In a vector loop, the index is that of the first lane."""

    block: Block
    index: Symbol | None = None
    lanes: int | None = None
    mask: Number | None = None
    active: Size | None = None
    is_run: bool = False
    is_task: bool = False
    tile: Tile | None = None
    piece: Piece | None = None
    # While the first of some jammed rows is computed: its index, and how many there are.
    rows: tuple[Symbol, int] | None = None
    computed: dict[Hashable, Sequence[Scalar]] = field(default_factory=dict)
    buffers: dict[Hashable, list[Array]] = field(default_factory=dict)
    scratch: list[Value] = field(default_factory=list)


@Dispatched
def compute(op: Op, kernel: Kernel, index: Sizes) -> Sequence[Scalar]:
    """Emit the element of each of the op's results at an index."""
    raise NotImplementedError(f"{op.name} has no lowering to loops")


class Kernel:
    def __init__(self, build: Builder, around: Surroundings, stack: Stack) -> None:
        self.build, self.target, self._around, self._stack = build, around.target, around, stack
        # The schedule's loops for the ops that have some.
        self.scheduled: dict[Op, Loops] = {}
        self.arrays: dict[Value, Array] = {}
        self.buffers: dict[Value, Value] = {}
        self.scalars: dict[Value, Scalar] = {}
        self.levels = [Level(build.block, is_task=True)]
        self._depths: dict[Symbol, int] = {}
        self._shallowest = 0
        # For each symbol that differs between lanes: its vector loop, and its lanes if loaded.
        self._varying: dict[Symbol, tuple[Level, Number | None]] = {}

    def element(self, value: Value, index: Sizes) -> Scalar:
        if value in self.scalars:
            return self.scalars[value]
        op, index = value.producer, self._first_showing(value, index)
        with self.hoisted(index) as level:
            key = (op or value, index)
            if key not in level.computed:
                reader = self.build.location
                self.build.location = (op and op.location) or reader
                level.computed[key] = compute(op, self, index) if op else [self._read(value, index)]
                self.build.location = reader
            return level.computed[key][op.results.index(value) if op else 0]

    def _read(self, value: Value, index: Sizes) -> Scalar:
        """An element of an input. A transposed one is loaded for all the jammed rows at once."""
        array = self.arrays[value]
        position, lanes = self._located(array, index)
        top, height = self.levels[-1].rows or (None, 1)
        if not (top and lanes and slope(position, top) == 1 and array.can_transpose(lanes, height)):
            return array.load(position, lanes)
        rows = array.load_transposed(position, lanes, height)
        for k, row in enumerate(rows):
            self.provide(value, substitute_all(index, {top: top + k}), row)
        return rows[0]

    @contextmanager
    def reading_ahead(self, top: Symbol, height: int) -> Iterator[None]:
        """Compute at a row, given that this iteration will do the same at the next few."""
        self.levels[-1].rows = top, height
        yield
        self.levels[-1].rows = None

    def provide(self, value: Value, index: Sizes, element: Scalar) -> None:
        """Take an element as computed, for the rest of the innermost loop's iteration."""
        self.levels[-1].computed[value.producer or value, self._first_showing(value, index)] = [
            element
        ]

    def _first_showing(self, value: Value, index: Sizes) -> Sizes:
        """A broadcast view is loaded once for all the places that show an element."""
        if value.producer or value not in self.arrays:
            return index
        pairs = zip(index, self.arrays[value].strides, strict=True)
        return tuple(0 if stride == 0 else i for i, stride in pairs)

    @property
    def around(self) -> Surroundings:
        """Those of a nest that starts here."""
        is_in_task = any(level.is_task for level in self.levels[1:])
        return replace(self._around, is_in_task=True) if is_in_task else self._around

    def call(self, region: Block, arguments: Sequence[Scalar]) -> list[Scalar]:
        """Emit a region that works on rank-0 tensors, such as a reducer."""
        known = dict(zip(region.arguments, arguments, strict=True))

        def operand(value: Value) -> Scalar:
            return known[value] if value in known else self.element(value, ())

        for op in region.ops:
            if isinstance(op, mhlo.Constant):
                known[op.result] = scalars.constant(self.build, op.value, op.result.element)
            elif isinstance(op, Pointwise):
                known[op.result] = lower_pointwise(op, *map(operand, op.operands))
            elif isinstance(op, arith.FromIndex):
                known[op.result] = Number.of_size(self.build, op.size)
            elif isinstance(op, tensor.Extract | tensor.FromElements):
                known[op.result] = operand(op.operand)
            else:
                raise NotImplementedError(f"{op.name} cannot be used in a region on scalars")
        return list(map(operand, region.results))

    def load(self, array: Array, index: Sizes) -> Scalar:
        return array.load(*self._located(array, index))

    def store(self, scalar: Scalar, array: Array, index: Sizes) -> None:
        array.store(scalar, *self._located(array, index, self.vector_loop(index)))

    def _located(
        self, array: Array, index: Sizes, loop: Level | None = None
    ) -> tuple[Size, Lanes | None]:
        position = array.position(index)
        loop = loop or self.vector_loop((position,))
        if loop is None:
            return position, None
        assert loop.index and loop.lanes
        step = self._lane_step(position, loop)
        if step is None:
            return 0, Lanes(loop.lanes, loop.mask, self.number(position))
        traits = loop.is_run, self.target.has_mask_registers, loop is self.levels[-1]
        return position, Lanes(loop.lanes, loop.mask, step, loop.active, *traits)

    def _lane_step(self, size: Size, loop: Level) -> Size | None:
        assert loop.index
        is_loaded = any(s in self._varying and s is not loop.index for s in symbols_in(size))
        return None if is_loaded else slope(size, loop.index)

    def _lane_numbers(self, loop: Level) -> Number:
        assert loop.lanes
        return Number(self.build, self.build(vector.Step(loop.lanes)))

    def vector_loop(self, index: Sizes) -> Level | None:
        """The vector loop across whose lanes an index varies."""
        varying = (self._varying.get(symbol) for symbol in symbols_in(*index))
        return next((entry[0] for entry in varying if entry), None)

    def tile_around(self, index: Sizes) -> Tile | None:
        """The innermost loop's tile, if the index varies within that tile with this loop alone."""
        loop = self.levels[-1]
        if loop.tile is None:
            return None
        depth = self._depths[loop.tile.start]
        inside = [symbol for symbol in symbols_in(*index) if self._depths.get(symbol, 0) >= depth]
        return loop.tile if inside == [loop.index] else None

    def over_tile(
        self, tile: Tile, lanes: int, carries: Sequence[Scalar], body: LoopBody
    ) -> list[Scalar]:
        def marked(index: Symbol, carries: list[Scalar]) -> Sequence[Scalar]:
            self.levels[-1].tile = tile
            return body(index, carries)

        return self.vectorized(tile.start, tile.stop, lanes, carries, marked)

    def with_same_sign(self, size: Size) -> Size:
        """Where a size keeps its sign throughout a piece of a vector loop, its first value."""
        loop = self.vector_loop((size,))
        if loop and loop.index and loop.piece and sign_change(size, loop.index) in loop.piece.cuts:
            return substitute(size, {loop.index: loop.piece.start})
        return size

    def number(self, size: Size) -> Number:
        """An index as an `i64`, with a lane for each lane of the loop that it varies in."""
        expander = _LaneExpander(self)
        for symbol in sorted(symbols_in(size), key=hash):
            loop, loaded = self._varying.get(symbol, (None, None))
            number = loaded or Number.of_size(self.build, symbol)
            expander.bind(
                symbol, number + self._lane_numbers(loop) if loop and not loaded else number
            )
        return expander(size)

    def as_index(self, number: Number, extent: Size, loaded_at: Sizes) -> Symbol:
        """An `i64` in `range(extent)`, computed from elements at `loaded_at`, as an index."""
        symbol = Symbol("i", 0, extent - 1)
        self._depths[symbol] = len(self.levels) - 1
        loop = self.vector_loop(loaded_at)
        if loop and number.lanes:
            self._varying[symbol] = (loop, number)
        else:
            self.build(arith.ToIndex(number.value, symbol))
        return symbol

    def named(self, size: Size, lower: int = 0, hint: Size | None = None) -> Size:
        result = named(self.build, size, lower, hint)
        if result is not size and isinstance(result, Symbol):
            self._depths[result] = len(self.levels) - 1
        return result

    @contextmanager
    def hoisted(self, index: Sizes) -> Iterator[Level]:
        """Emit in the outermost loop where the index is defined."""
        depth = max((self._depths.get(symbol, 0) for symbol in symbols_in(*index)), default=0)
        with self._at(max(depth, self._shallowest)) as level:
            yield level

    @contextmanager
    def pinned(self) -> Iterator[None]:
        """Hoist nothing out of the innermost loop, in which the inputs' contents change."""
        self._shallowest = len(self.levels) - 1
        yield
        self._shallowest = 0

    @contextmanager
    def _at(self, depth: int) -> Iterator[Level]:
        levels, self.levels = self.levels, self.levels[: depth + 1]
        with self.build.inside(levels[depth].block):
            yield levels[depth]
        self.levels = levels

    @contextmanager
    def _opened(self, level: Level) -> Iterator[None]:
        if level.index:
            self._depths[level.index] = len(self.levels)
            if level.lanes:
                self._varying[level.index] = (level, None)
        self.levels.append(level)
        with self.build.inside(level.block):
            yield
            self.release_scratch()
        self.levels.pop()

    def scratch(self, shape: Sizes, element: Element) -> Array:
        """A buffer of the present thread's own, allocated once for all its iterations."""
        depth = max(depth for depth, level in enumerate(self.levels) if level.is_task)
        with self._at(depth) as task:
            allocation = memref.temporary(shape, element.stored)
            is_shared = depth == 0 and isinstance(allocation, memref.Alloca)
            buffer = self._from_stack(allocation) if is_shared else self.build(allocation)
            task.scratch.append(buffer)
            return Array.of(self.build, buffer, element)

    def _from_stack(self, allocation: memref.Alloc) -> Value:
        (block, buffers), type = self._stack, allocation.infer()
        free = [x for x in buffers if x.type == type and x not in self.levels[0].scratch]
        if not free:
            with self.build.inside(block):
                buffers += (free := [self.build(allocation)])
        return free[0]

    def release_scratch(self) -> None:
        for buffer in self.levels[-1].scratch:
            if not isinstance(buffer.producer, memref.Alloca):
                self.build.emit(memref.Dealloc(buffer))

    def loop(
        self, start: Size, stop: Size, carries: Sequence[Scalar], body: LoopBody, step: int = 1
    ) -> list[Scalar]:
        """A scalar loop. `body` takes the index and the carries, and gives the next carries."""
        return self._loop(start, stop, step, carries, body)

    def each(
        self, start: Size, stop: Size, body: Callable[[Symbol], object], step: int = 1
    ) -> None:
        """A scalar loop with no carries."""
        self._loop(start, stop, step, [], without_carries(body))

    def vectorized(
        self, start: Size, stop: Size, lanes: int, carries: Sequence[Scalar], body: LoopBody
    ) -> list[Scalar]:
        """A loop of whole vectors, then a masked one for the rest. Carries must be vectors."""
        whole_stop = start + lanes * floordiv(stop - start, lanes)
        if whole_stop != start:
            carries = self._loop(start, whole_stop, lanes, carries, body, lanes)
        if whole_stop != stop:
            carries = self._remainder(whole_stop, stop, lanes, carries, body)
        return list(carries)

    def masked(
        self, start: Size, stop: Size, lanes: int, carries: Sequence[Scalar], body: LoopBody
    ) -> list[Scalar]:
        """A vector loop that masks every iteration, and so has one copy of its body."""
        return self._loop(start, stop, lanes, carries, body, lanes, is_masked=True)

    def _remainder(
        self, start: Size, stop: Size, lanes: int, carries: Sequence[Scalar], body: LoopBody
    ) -> list[Scalar]:
        """A loop over less than one vector."""

        def marked(index: Symbol, carries: list[Scalar]) -> Sequence[Scalar]:
            self.levels[-1].is_run = False
            return body(index, carries)

        return self.masked(start, stop, lanes, carries, marked)

    def _loop(
        self,
        start: Size,
        stop: Size,
        step: int,
        carries: Sequence[Scalar],
        body: LoopBody,
        lanes: int | None = None,
        is_masked: bool = False,
    ) -> list[Scalar]:
        index = Symbol("i", 0, None, estimate(stop) // 2)
        inits, span = flatten(carries), stop - start
        runs_once = isinstance(span, int) and 0 < span <= step
        level = Level(Block([Index(index), *types_of(inits)]), index, lanes, is_run=not runs_once)
        with self._opened(level):
            if runs_once:
                self.build(arith.ToIndex(Number.of_size(self.build, start).value, index))
            if lanes and is_masked:
                level.active = span if runs_once else self.named(stop - index, 1)
                level.mask = Number(self.build, self.build(vector.CreateMask(level.active, lanes)))
            old = unflatten(self.build, carries, inits if runs_once else level.block.arguments[1:])
            new = body(index, old)
            if level.mask:
                new = [scalars.select(level.mask, a, b) for a, b in zip(new, old, strict=True)]
            level.block.results = flatten(new)
        if runs_once:
            self.build.block.ops += level.block.ops
            return list(new)
        results = self.build.emit(scf.For(start, stop, step, inits, level.block))
        return unflatten(self.build, carries, results)

    def parallel(self, count: Size, body: Callable[[Size], object]) -> None:
        if count == 1:
            body(0)
            return
        index = Symbol("task", 0, count - 1, 0)
        level = Level(Block([Index(index)]), index, is_task=True)
        with self._opened(level):
            body(index)
        self.build.emit(scf.Parallel(count, level.block))


class _LaneExpander(SizeExpander[Number]):
    """Computes a size in every lane. Divisors are positive, as they are in any index."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__()
        self.build = kernel.build

    def constant(self, value: int) -> Number:
        return Number.of_size(self.build, value)

    def combine(self, function: str, left: Size, right: Size) -> Number:
        a, b = self(left), self(right)
        if function in ("floordiv", "mod"):
            b = b.maximum(1)
            quotient = (a < 0).select(a - b + 1, a) / b
            return quotient if function == "floordiv" else a - quotient * b
        operations = {
            "add": a.__add__,
            "multiply": a.__mul__,
            "minimum": a.minimum,
            "maximum": a.maximum,
        }
        return operations[function](b)
