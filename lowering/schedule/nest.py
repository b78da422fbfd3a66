"""A loop nest, and the statement in it that the transforms on its loops ask about."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import Size, Sizes, estimate, product, symbols_in, total
from ...ir.support.records import record
from ..analysis.accesses import Work
from ..analysis.indexing import KernelIndex, evaluations, loop_nest, loops_in, sign_change

# The work for one index of a shape, the leading access first.
Probe: TypeAlias = Callable[[Sizes], list[Work]]


@record
class Nest:
    """Loops over a shape. `work` is in vector instructions for each lane.

    The loop that `is_cut` starts a new vector at each of the `cuts`.
    """

    shape: Sizes
    loops: Loops
    work: Size = 0
    cuts: Sizes = ()

    @staticmethod
    def over(shape: Sizes, work: Size = 0) -> Nest:
        """A scalar loop for each axis, in order."""
        return Nest(shape, tuple(Loop((axis,)) for axis in range(len(shape))), work)

    @staticmethod
    def scheduled(shape: Sizes, loops: Loops, probe: Probe) -> Nest:
        """The nest that a schedule describes."""
        needs_sizes = any(loop.is_parallel or loop.is_cut for loop in loops)
        return Statement(shape, probe).within(loops) if needs_sizes else Nest(shape, loops)

    @property
    def lanes(self) -> int | None:
        return next((loop.lanes for loop in self.loops if loop.lanes), None)

    def extent(self, loop: Loop) -> Size:
        return _extent(loop, self.shape)

    def index(self, counters: Sizes) -> Sizes:
        by_axis = {loop.axis: i for loop, i in zip(self.loops, counters, strict=True)}
        return tuple(by_axis.get(axis, 0) for axis in range(len(self.shape)))


def _extent(loop: Loop, shape: Sizes) -> Size:
    return shape[loop.axis] if len(loop.axes) == 1 else product(shape[k] for k in loop.axes)


class Statement:
    """What is done at each index of a shape. Its iterations are independent, or a reduction's.

    `totals` is the number of running totals that it keeps, and `inner_loops` are those of the
    reductions that it computes.
    """

    def __init__(self, shape: Sizes, probe: Probe, totals: int = 0) -> None:
        index = loop_nest(shape)
        self.shape, self.work, self.totals = shape, probe(index), totals
        self.counters = {axis: i for axis, i in enumerate(index) if isinstance(i, KernelIndex)}
        own = set(self.counters.values())
        self.inner_loops = {i for item in self.work for i in loops_in(item.at)} - own
        self.positions = [item.position for item in self.work if item.position is not None]
        self.cost = total(item.cost * evaluations(item.at) for item in self.work)

    def counter(self, loop: Loop) -> KernelIndex:
        return self.counters[loop.axis]

    def extent(self, loop: Loop) -> Size:
        return _extent(loop, self.shape)

    def typical(self, loop: Loop) -> int:
        return estimate(self.extent(loop))

    def cuts(self, loop: Loop) -> Sizes:
        """Where reads jump, if that depends on no loop of the kernel and no loaded index."""
        changes = (sign_change(x.overshoot, self.counter(loop)) for x in self.work if x.overshoot)
        return tuple(
            k
            for k in dict.fromkeys(changes)
            if k is not None and not any(isinstance(s, KernelIndex) for s in symbols_in(k))
        )

    def within(self, loops: Loops) -> Nest:
        cuts = next((self.cuts(loop) for loop in loops if loop.is_cut), ())
        return Nest(self.shape, loops, self.cost, cuts)
