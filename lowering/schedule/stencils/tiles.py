"""The loops that run a block of steps tile by tile.

The rows are cut into a slab for each thread. In the first phase, each slab runs all the steps on a
range that shrinks at both ends: a trapezoid. In the second, the valleys between the trapezoids are
filled in. Each of them is swept by a wavefront of skewed tiles, which stay in the cache.

Both phases run the same code. Bounds count *places*: a row plus its statement's upper lag, so that
all the statements of a tile cover the same places.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ....ir.builder import Builder, Copier
from ....ir.core import Block, Op, Value, Values, types_of
from ....ir.dialects import arith, lmhlo, memref, scf, tensor
from ....ir.dialects.flow import Branch
from ....ir.numbers import Number
from ....ir.sizes import (
    LARGEST_EXTENT,
    Size,
    Sizes,
    Symbol,
    estimate,
    floordiv,
    maximum,
    minimum,
)
from ....ir.types import Index
from ..tasks import named
from .body import Body, needs_of
from .rows import Alignment, Rows
from .skew import Skews

# Gives the carries with which a task starts the tile at some place.
Inits = Callable[[Size, Size], Values]


class Tiling(NamedTuple):
    """Any sizes are legal if each slab has `skews.width(steps)` rows, or is the only one."""

    alignment: Alignment
    skews: Skews
    rows: Size
    slabs: Size
    # The rows of a tile.
    height: Size
    # 0 for a periodic axis that is too short for its one slab, which must then be one tile.
    is_skewed: Size = 1


def repeat(
    build: Builder,
    bounds: tuple[Size, Size],
    body: Callable[..., Iterable[Value] | None],
    inits: Values = (),
    step: Size = 1,
    index: Symbol | None = None,
) -> Values:
    """A loop whose body takes the index as a size, and then the carries."""
    counter = index or Symbol("i", 0, hint=estimate(bounds[0]))
    types = [Index(counter), *types_of(inits)]
    block = build.region(types, lambda _, *carries: body(counter, *carries) or ())
    return build.emit(scf.For(*bounds, step, inits, block))


def when_less(build: Builder, low: Size, high: Size, body: Callable[[], object]) -> None:
    def taken() -> Values:
        body()
        return ()

    condition = Number.of_size(build, low) < Number.of_size(build, high)
    build.emit(scf.If(condition.value, (build.region((), taken), build.region((), tuple)), ()))


class Tiler:
    """Emits the steps from `start` to `stop` of a loop with fixed buffers."""

    def __init__(self, build: Builder, loop: scf.For, body: Body, tiling: Tiling) -> None:
        self.build, self.loop, self.body, self.tiling = build, loop, body, tiling
        statements = tiling.alignment.statements
        self.numbers: dict[Op, int] = {each.op: k for k, each in enumerate(statements)}

    def run(self, start: Size, stop: Size, inits: Values) -> None:
        """Each tile computes the carries of its steps anew, since they are cheap."""
        self.run_phases(start, stop, lambda *_: inits)

    def next_carries(self, index: Size, carries: Values) -> Values:
        results = self.loop.body.results
        return tuple(map(self._copier(index, carries, results).value, results))

    def run_phases(self, start: Size, stop: Size, inits: Inits) -> None:
        build, slabs = self.build, self.tiling.slabs
        is_ring = self.tiling.alignment.period is not None

        def phase(is_valley: Symbol) -> None:
            count = slabs if is_ring else slabs - is_valley
            task = Symbol("task", 0, hint=0)

            def sweep(_: Value) -> Values:
                self._sweep(task, is_valley, start, stop, inits)
                return ()

            build.emit(scf.Parallel(count, build.region([Index(task)], sweep)))

        repeat(build, (0, 2 if is_ring else minimum(slabs, 2)), phase, index=Symbol("i", 0, 1, 0))

    def _name(self, size: Size) -> Size:
        return named(self.build, size, -LARGEST_EXTENT)

    def _sweep(self, task: Size, is_valley: Size, start: Size, stop: Size, inits: Inits) -> None:
        """A trapezoid narrows from its slab's ends. A valley widens from the upper one."""
        alignment, skews, rows, slabs, height, is_skewed = self.tiling
        widest = self._name(is_skewed * skews.width(stop - start))
        first = self._name(floordiv((task + is_valley) * rows, slabs))
        left, right = first, self._name(floordiv((task + 1) * rows, slabs))
        if alignment.period is None:
            # No trapezoid narrows at the ends of the arrays.
            left = self._name(left - widest * (1 - minimum(task + is_valley, 1)))
            right = self._name(right + widest * floordiv(task + 1, slabs))

        def tile(place: Symbol) -> None:
            def step(index: Size, carries: Values) -> None:
                def bounds(number: int) -> tuple[Size, Size]:
                    lag = is_skewed * skews.upper.lag(number, index - start)
                    width = self._name(lag + is_skewed * skews.lower.lag(number, index - start))
                    low = maximum(place, left + (1 - is_valley) * width)
                    high = minimum(place + height, right + is_valley * width)
                    return self._name(low - lag), self._name(high - lag)

                self._run_block(self.loop.body, index, carries, bounds)

            def iteration(index: Size, *carries: Value) -> Values:
                step(index, carries)
                return self.next_carries(index, carries)

            if stop - start == 1:
                step(start, inits(task, place))
            else:
                counter = self.loop.index.renewed({})
                repeat(self.build, (start, stop), iteration, inits(task, place), index=counter)

        repeat(self.build, (first, right + is_valley * widest), tile, step=height)

    def _copier(self, index: Size, carries: Values, wanted: Iterable[Value | Symbol]) -> Copier:
        """One that has copied what some values of the body are computed by."""
        copier = Copier(self.build, {self.loop.index: index})
        copier.values.update(zip(self.loop.carries, carries, strict=True))
        for op in self.body.sources(wanted):
            copier.values.update(zip(op.results, copier.copy(op), strict=True))
        return copier

    def _run_block(
        self,
        block: Block,
        index: Size,
        carries: Values,
        bounds: Callable[[int], tuple[Size, Size]],
    ) -> Values:
        for op in block.ops:
            self.build.location = op.location or self.build.location
            if op in self.numbers:
                number = self.numbers[op]
                rows = self.tiling.alignment.statements[number]
                self._run_laps(rows, *bounds(number), index, carries)
            elif isinstance(op, Branch) and op.has_effects:
                selector = self._copier(index, carries, [op.selector]).value(op.selector)
                branches = tuple(
                    self.build.region((), lambda x=x: self._run_block(x, index, carries, bounds))
                    for x in op.branches
                )
                self.build.emit(type(op)(selector, branches, ()))
        return ()

    def _run_laps(self, rows: Rows, low: Size, high: Size, index: Size, carries: Values) -> None:
        """On a periodic axis, the last valley goes on from the first row."""

        def run(skipped: Size) -> None:
            first = self._name(maximum(low - skipped, 0))
            last = self._name(minimum(high - skipped, rows.extent))
            when_less(self.build, first, last, lambda: self._run(rows, first, last, index, carries))

        if self.tiling.alignment.period is None:
            run(rows.first)
        else:
            lap = Symbol("i", 0, 1, 0)
            repeat(self.build, (0, 2), lambda k: run(rows.first + k * self.tiling.rows), index=lap)

    def _run(self, rows: Rows, first: Size, last: Size, index: Size, carries: Values) -> None:
        """The statement's own indices from `first` to `last`, of which there are some."""
        op, build = rows.op, self.build
        copier = self._copier(index, carries, needs_of(op))
        if rows.axis is None or not isinstance(op, lmhlo.Fusion):
            copier.copy(op)
            return
        typical = max(min(map(estimate, (self.tiling.height, rows.extent))), 1)
        start, count = Symbol("n", 0, rows.extent, 0), Symbol("n", 1, rows.extent, typical)
        for symbol, size in ((start, first), (count, last - first)):
            build(arith.ToIndex(build(arith.FromIndex(size)), symbol))
        build.emit(_restricted(op, rows.axis, start, count, copier))


def _restricted(
    kernel: lmhlo.Fusion, axis: int, start: Size, count: Size, copier: Copier
) -> lmhlo.Fusion:
    """A copy of a kernel that gives only a slice of its results."""
    build = copier.build

    def box(shape: Sequence[Size]) -> tuple[Sizes, Sizes, Sizes]:
        offsets = tuple(start if k == axis else 0 for k in range(len(shape)))
        return offsets, (*shape[:axis], count, *shape[axis + 1 :]), (1,) * len(shape)

    whole = kernel.rebuilt(copier.value, copier.sizes, copier.region)
    with build.inside(whole.body) as body:
        body.results = tuple(build(tensor.ExtractSlice(x, *box(x.shape))) for x in body.results)
    outputs = tuple(build(memref.Subview(view, *box(view.shape))) for view in whole.outputs)
    return lmhlo.Fusion(whole.inputs, outputs, body).because(kernel.reason)
