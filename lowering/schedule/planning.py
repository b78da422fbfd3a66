"""The transforms that plan a loop nest, in order, and the nests that fill arrays and reduce."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import Size, Sizes, Symbol, interval, minimum, slope
from ...ir.target import Target
from ..analysis.accesses import Layout, Work, access, joins_masks, work_for
from ..analysis.combiners import can_regroup
from ..analysis.indexing import Read, reduced_index, reduced_shape
from . import order
from .nest import Nest, Probe, Statement
from .tasks import Surroundings, parallelize
from .vectorize import vectorize

# In a loop, a sum of varying length that is always shorter than this is scalar.
FEWEST_TERMS_IN_VECTORS = 16


def plan_nest(shape: Sizes, probe: Probe, target: Target | None, totals: int = 0) -> Nest:
    """Loops over a shape, which keep so many running totals. With no target, they are scalar."""
    statement = Statement(shape, probe, totals)
    loops = tuple(Loop((axis,)) for axis in statement.counters)
    loops = order.interchange(loops, statement)
    loops = order.collapse(loops, statement)
    loops = vectorize(loops, statement, target) if target else loops
    loops = order.tile(loops, statement)
    loops = order.band(loops, statement)
    loops = order.unroll(loops, statement)
    return statement.within(loops)


def filling(
    outputs: Sequence[tuple[Layout, Value]],
    inputs: Mapping[Value, Layout],
    source: Callable[[Sizes], Sizes] = tuple,
) -> Probe:
    """At each index, each array takes its value's element at `source(index)`."""

    def probe(index: Sizes) -> list[Work]:
        stores = [access(array, index) for array, _ in outputs]
        return stores + work_for((Read(value, source(index)) for _, value in outputs), inputs)

    return probe


def reducing(op: mhlo.Reduce, at: Sizes, inputs: Mapping[Value, Layout], weight: int = 1) -> Probe:
    def probe(reduced: Sizes) -> list[Work]:
        source = reduced_index(op, at, reduced)
        found = work_for([Read(value, source) for value in op.inputs], inputs)
        work = [*found, Work(reduced, len(op.body.ops), term_bits(op), joins_masks=joins_masks(op))]
        return [item._replace(cost=item.cost * weight) for item in work]

    return probe


def term_bits(op: mhlo.Reduce) -> int:
    return max(value.element.real.stored.bits for value in op.inputs)


def any_index(shape: Sizes) -> Sizes:
    """Loops that are planned for this index serve every other."""
    return tuple(0 if extent == 1 else Symbol("i") for extent in shape)


class Place(NamedTuple):
    """Where in its kernel a reduction is: outside all loops, or across a vector loop's lanes."""

    is_outermost: bool = False
    lanes: int | None = None
    # The iterations in a tile of that loop.
    columns: Size | None = None

    @staticmethod
    def across(loop: Loop, extent: Size) -> Place:
        return Place(False, loop.lanes, minimum(extent, loop.tile) if loop.tile else None)

    def registers(self, op: mhlo.Reduce, target: Target) -> int:
        return max((self.lanes or 1) * term_bits(op) // target.vector_bits, 1)


def plan_reduction(
    op: mhlo.Reduce, inputs: Mapping[Value, Layout], place: Place, around: Surroundings
) -> Loops:
    target, regroups = around.target, can_regroup(op.body)
    probe = reducing(op, any_index(op.results[0].shape), inputs, place.registers(op, target))
    has_vectors = regroups and not place.lanes
    nest = plan_nest(reduced_shape(op), probe, target if has_vectors else None, len(op.results))
    if regroups and place.columns is not None:
        return parallelize(replace(nest, work=nest.work * place.columns), around).loops
    if regroups and place.is_outermost:
        return _peel(parallelize(nest, around), around, 2 * target.vector_bits // term_bits(op))
    return nest.loops


def _peel(nest: Nest, around: Surroundings, most_lanes: int) -> Loops:
    """In the user's loop over `j`, the last term of a sum over `x[:j]` has often just been stored.

    A vector load of it would wait for the store. Such sums are mostly short, so the vector is too.
    """
    match nest.loops, around.loops:
        case [Loop(lanes=int(lanes), is_parallel=False) as loop], [*_, Symbol() as index]:
            if (
                not isinstance(extent := nest.extent(loop), int)
                and interval(extent)[1] < FEWEST_TERMS_IN_VECTORS
            ):
                return (Loop(loop.axes),)
            if slope(extent, index) == 1:
                return (Loop(loop.axes, min(lanes, most_lanes), is_peeled=True),)
    return nest.loops
