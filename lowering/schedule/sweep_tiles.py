"""Rewrite a run of kernels and loops as a parallel loop over tiles of its independent axes."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Op, Value
from ...ir.dialects import arith, lmhlo, memref, scf
from ...ir.dialects.bases import other_axes
from ...ir.layouts import permute
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    ceildiv,
    floordiv,
    is_at_most,
    maximum,
    minimum,
    mod,
    product,
    slope,
    substitute,
)
from ...ir.support.records import record
from ..analysis.buffers import VIEWS, buffer_under
from ..analysis.columns import Columns, Place
from ..analysis.dependence import locate
from ..analysis.indexing import Read
from .slicing import restricted
from .tasks import Surroundings, named, parallel_loop

# A private buffer with up to this many elements has room for a full tile, even if there is none.
LARGEST_PADDED_TILE = 2**13


def ops_within(ops: Iterable[Op]) -> Iterator[Op]:
    """The ops and those in their regions, but not those in kernels."""
    for op in ops:
        yield op
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            yield from ops_within(region.ops)


@record
class Tiling:
    """A tile has `steps` columns along each axis, and never more than `widths`.

    `private` has the buffers that shrink to a tile, with their places along each axis.
    """

    run: list[Op]
    axes: list[Columns]
    widths: list[int]
    steps: list[Size]
    work: Size
    private: dict[Value, list[Place]]

    @staticmethod
    def of(
        block: Block,
        run: list[Op],
        axes: list[Columns],
        widths: list[int],
        steps: list[Size],
        work: Size,
    ) -> Tiling | None:
        """None if a value that each tile would make for itself is needed whole."""
        name, ops, own = axes[0].name, list(ops_within(run)), set(run)
        used = _needed_outside(block, own)
        escaping = {name(value) for value in used}
        made = {op.result for op in (*block.ops, *ops) if isinstance(op, memref.Alloc)}
        loops = [op for op in run if isinstance(op, scf.For)]
        passed = {x for op in loops for x in (*op.inits, *op.body.results) if x.shape}
        made.update(x for op in loops for x in (*op.carries, *op.results))
        escaping.update(name(x) for x in (*passed, *axes[0].names) if x not in made)
        private = {
            buffer: places
            for buffer in set(map(name, made)) - escaping
            if (places := _private_places(buffer, axes))
        }
        per_tile = [x for op in loops for x in op.results if x.shape or x in used]
        per_tile += (op.result for op in ops if isinstance(op, memref.Alloc) and op not in own)
        is_whole_needed = any(name(value) not in private for value in per_tile)
        return None if is_whole_needed else Tiling(run, axes, widths, steps, work, private)

    def apply(self, block: Block, around: Surroundings) -> Op:
        """Changes the block in place, and gives the parallel loop."""
        first = block.ops.index(self.run[0])
        before, after = block.ops[:first], block.ops[first + len(self.run) :]
        own = [op for op in block.ops if self._manages_private(op)]
        moved = [op for op in self.run if not op.regions]
        releases = [op for op in moved if isinstance(op, memref.Dealloc)]
        block.ops = [op for op in before + moved if op not in own and op not in releases]
        build = Builder(block)
        build.location = next(op.location for op in self.run if isinstance(op, scf.For))
        steps = [named(build, step, 1) for step in self.steps]
        counts = [
            named(build, ceildiv(functools.reduce(maximum, self._extents(each)), step))
            for each, step in zip(self.axes, steps, strict=True)
        ]
        ops: list[Op] = [op for op in own if isinstance(op, memref.Alloc)]
        ops += (op for op in self.run if op.regions)
        ops += (op for op in own if isinstance(op, memref.Dealloc))

        def tile(number: Size) -> None:
            starts: list[Size] = []
            for k, step in enumerate(steps):
                position = floordiv(number, product(counts[k + 1 :]))
                starts.append(step * named(build, mod(position, counts[k]) if k else position))
            _Tile(self, build, tuple(starts), tuple(steps)).rewrite(ops)

        loop = parallel_loop(build, product(counts), self.work, around, tile)
        block.ops += (op for op in releases + after if op not in own)
        return loop

    def _manages_private(self, op: Op) -> bool:
        buffer = (op.results + op.operands)[:1]
        is_management = isinstance(op, memref.Alloc | memref.Dealloc)
        return is_management and self.axes[0].name(*buffer) in self.private

    @staticmethod
    def _extents(columns: Columns) -> list[Size]:
        """They are usually equal, but nothing depends on a proof of that."""
        return list(dict.fromkeys(op.operands[-1].shape[k] for op, k in columns.axes.items()))


def _needed_outside(block: Block, run: set[Op]) -> set[Value]:
    """What is used by ops that will be in no tile, other than to view it or to release it."""
    needed = set(block.results)
    for op in block.ops:
        if not ((op in run and op.regions) or isinstance(op, (*VIEWS, memref.Dealloc))):
            needed.update(inputs_of(op))
    return needed


def _private_places(buffer: Value, axes: list[Columns]) -> list[Place] | None:
    found: list[Place] = []
    for columns in axes:
        places = [x for x in columns.places.get(buffer, ()) if x.array is buffer]
        if len(places) != 1 or slope(places[0].position, columns.index) != 1:
            return None
        found += places
    return found if len({place.axis for place in found}) == len(found) else None


class _Tile:
    """The ops of one tile, whose first column along each axis is at `starts`."""

    def __init__(self, tiling: Tiling, build: Builder, starts: Sizes, steps: Sizes) -> None:
        self.tiling, self.build, self.starts = tiling, build, starts
        self.name, self.carried = tiling.axes[0].name, tiling.axes[0].names
        self.on_stack: set[Value] = set()
        self.smaller: dict[Value, Value] = {}
        self.lengths = {
            (k, extent): self._length(k, extent, steps[k], len(extents) > 1)
            for k, extents in enumerate(map(tiling._extents, tiling.axes))
            for extent in extents
        }

    def _length(self, axis: int, extent: Size, step: Size, may_be_empty: bool) -> Size:
        if not may_be_empty and mod(extent, step) == 0:
            return step
        rest, width = extent - self.starts[axis], self.tiling.widths[axis]
        symbol = Symbol("n", 0 if may_be_empty else 1, width, width)
        length = minimum(maximum(rest, 0) if may_be_empty else rest, step)
        self.build(arith.ToIndex(self.build(arith.FromIndex(length)), symbol))
        return symbol

    def rewrite(self, ops: list[Op]) -> None:
        build = self.build
        for op in ops:
            if isinstance(op, lmhlo.Fusion):
                build.emit(self._kernel(op))
            elif isinstance(op, memref.Alloc):
                self._allocate(op)
            elif isinstance(op, memref.Dealloc):
                if buffer_under(op.memref) not in self.on_stack:
                    build.emit(memref.Dealloc(self.smaller[buffer_under(op.memref)]))
            elif isinstance(op, scf.For):
                self._loop(op)
            else:
                for region in op.regions:
                    self._region(region)
                build.block.ops.append(op)

    def _region(self, block: Block) -> None:
        ops, block.ops = block.ops, []
        with self.build.inside(block):
            self.rewrite(ops)

    def _loop(self, op: scf.For) -> None:
        def smaller(value: Value) -> Value:
            return self.smaller.get(value, value)

        inits, body = tuple(map(smaller, op.inits)), op.body
        for old, init in zip(op.carries, inits, strict=True):
            self.smaller[old] = Value(init.type) if old.shape else old
        body.arguments = tuple(map(smaller, body.arguments))
        self._region(body)
        body.results = tuple(map(smaller, body.results))
        loop = scf.For(op.lower, op.upper, op.step, inits, body)
        loop.location = op.location
        pairs = list(zip(op.results, self.build.emit(loop), strict=True))
        self.smaller.update((old, new) for old, new in pairs if old.shape)
        loop.results = tuple(map(smaller, op.results))
        for result in loop.results:
            result.producer = loop

    def _order(self, buffer: Value) -> tuple[int, ...]:
        """The tiled axes go last."""
        tiled = [place.axis for place in self.tiling.private[self.name(buffer)]]
        return (*other_axes(len(buffer.shape), tiled), *tiled)

    def _allocate(self, op: memref.Alloc) -> None:
        widths, whole = self.tiling.widths, permute(op.shape, self._order(op.result))
        shape = (*whole[: -len(widths)], *widths)
        if not is_at_most(shape, LARGEST_PADDED_TILE):
            shape = tuple(map(minimum, shape, whole))
        make = memref.Alloc if op.result in self.carried else memref.temporary
        smaller = make(shape, op.element).because(op.reason)
        smaller.location = op.location
        self.smaller[op.result] = self.build(smaller)
        if isinstance(smaller, memref.Alloca):
            self.on_stack.add(op.result)

    def _kernel(self, kernel: lmhlo.Fusion) -> lmhlo.Fusion:
        sizes = list(kernel.outputs[0].shape)
        offsets: list[Size] = [0] * len(sizes)
        for k, columns in enumerate(self.tiling.axes):
            axis = columns.axes[kernel]
            offsets[axis], sizes[axis] = self.starts[k], self.lengths[k, sizes[axis]]
        self.build.location = kernel.location
        return restricted(self.build, kernel, tuple(offsets), tuple(sizes), self._place)

    def _place(self, view: Value, index: Sizes) -> Read:
        array, at = locate(view, index)
        if (places := self.tiling.private.get(self.name(array))) is None:
            return Read(array, at)
        within = list(at)
        for place, columns, start in zip(places, self.tiling.axes, self.starts, strict=True):
            within[place.axis] -= substitute(place.position, {columns.index: start})
        return Read(self.smaller[array], permute(tuple(within), self._order(array)))
