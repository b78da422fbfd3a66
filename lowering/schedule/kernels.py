"""Give each kernel its loops, and those of the reductions and row caches within it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...ir.core import Block, Function, Op
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.dialects.bases import Routine
from ...ir.dialects.loops import Loops
from ...ir.sizes import Size, Sizes
from ...ir.target import Target
from ..analysis.accesses import dense_layout, layout_of, layouts_of
from ..analysis.indexing import Read, loop_nest, loops_in, reads, reduced_index, reduced_shape
from .nest import Nest
from .planning import Place, any_index, filling, plan_nest, plan_reduction
from .tasks import Surroundings, parallelize


def schedule_kernels(function: Function, target: Target) -> None:
    for op, around in in_surroundings(function.body, Surroundings(target)):
        if isinstance(op, lmhlo.Fusion) and not (op.nests or plans_its_own_loops(op)):
            op.nests = _Planner(op, around).nests()


def in_surroundings(block: Block, around: Surroundings) -> Iterator[tuple[Op, Surroundings]]:
    for op in block.ops:
        yield op, around
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            yield from in_surroundings(region, inside(op, around))


def inside(op: Op, around: Surroundings) -> Surroundings:
    if isinstance(op, scf.For | scf.While):
        return replace(around, loops=(*around.loops, op.index if isinstance(op, scf.For) else None))
    return replace(around, is_in_task=True) if isinstance(op, scf.Parallel) else around


def plans_its_own_loops(kernel: lmhlo.Fusion) -> bool:
    """A routine or a stencil in place is an algorithm of several nests, over buffers of its own."""
    return bool(kernel.reach) or isinstance(kernel.body.results[0].producer, Routine)


class _Planner:
    def __init__(self, kernel: lmhlo.Fusion, around: Surroundings) -> None:
        self.kernel, self.around = kernel, around
        self.inputs = layouts_of(kernel.inputs, kernel.body.arguments)
        self.plans: dict[Op, dict[Place, Loops]] = {op: {} for op in kernel.nested_loops}

    def nests(self) -> tuple[Loops, ...]:
        results, nest = self.kernel.body.results, Nest((), ())
        if self.kernel.outputs:
            pairs = zip(self.kernel.outputs, results, strict=True)
            probe = filling([(layout_of(view, x.element), x) for view, x in pairs], self.inputs)
            nest = parallelize(plan_nest(results[0].shape, probe, self.around.target), self.around)
        if any(loop.is_parallel for loop in nest.loops):
            self.around = replace(self.around, is_in_task=True)
        if self.plans:
            index = loop_nest(nest.shape)
            self._visit([Read(result, index) for result in results], _vectors(nest, index))
        # Where an op is also computed across another loop's lanes, its own are left out.
        chosen = (
            plans[min(plans, key=lambda place: bool(place.lanes))] if plans else ()
            for plans in self.plans.values()
        )
        return (nest.loops, *chosen)

    def _visit(self, wanted: Iterable[Read], vectors: dict[Size, Place]) -> None:
        for op, at in _nearest_with_loops(wanted):
            if isinstance(op, mhlo.Reduce):
                place = _place_of(at, vectors)
                if place not in self.plans[op]:
                    self.plans[op][place] = plan_reduction(op, self.inputs, place, self.around)
                nest = Nest(reduced_shape(op), self.plans[op][place])
                index = loop_nest(nest.shape, at)
                inner = [Read(each, reduced_index(op, at, index)) for each in op.inputs]
            else:
                row = at[: op.leading_axes]
                nest = self._row_cache(op)
                index = loop_nest(nest.shape, row)
                inner = [Read(op.operand, row + index)]
            self._visit(inner, vectors | _vectors(nest, index))

    def _row_cache(self, op: lmhlo.RowCache) -> Nest:
        value, leading = op.operand, op.leading_axes
        row, shape = any_index(value.shape[:leading]), value.shape[leading:]
        if not self.plans[op]:
            cache = dense_layout(shape, value.element)
            probe = filling([(cache, value)], self.inputs, lambda within: row + within)
            self.plans[op][Place()] = plan_nest(shape, probe, self.around.target).loops
        return Nest(shape, self.plans[op][Place()])


def _vectors(nest: Nest, index: Sizes) -> dict[Size, Place]:
    """The counters of a nest's vector loop, with the place of a reduction that varies with them."""
    return {
        index[axis]: Place.across(loop, nest.extent(loop))
        for loop in nest.loops
        for axis in loop.axes
        if loop.lanes
    }


def _place_of(at: Sizes, vectors: dict[Size, Place]) -> Place:
    counters = loops_in(at)
    return next((vectors[i] for i in counters if i in vectors), Place(is_outermost=not counters))


def _nearest_with_loops(
    wanted: Iterable[Read],
) -> Iterator[tuple[mhlo.Reduce | lmhlo.RowCache, Sizes]]:
    pending, seen = list(wanted), set[object]()
    while pending:
        value, at = pending.pop()
        op = value.producer
        key = op, at[: op.leading_axes] if isinstance(op, lmhlo.RowCache) else at
        if op and key not in seen:
            seen.add(key)
            if isinstance(op, mhlo.Reduce | lmhlo.RowCache):
                yield op, at
            else:
                pending += reads(op, at) or ()
