"""Sorts and their kin. A tangent goes where its element does, and ties keep their order."""

from __future__ import annotations

from ....ir.core import Value, Values, types_of
from ....ir.dialects import mhlo, orderings
from ....ir.types import I64, Tensor
from .indexed import take
from .terms import Linear, Maker, Term, linearizes


def _along(array: Term, positions: Term, axis: int = -1) -> Term:
    return take(array, positions, axis % array.rank, is_along=True).read(array)


def _order(make: Maker, value: Value) -> Term:
    return make(orderings.Sort(value, gives_indices=True, is_stable=True))


@linearizes(orderings.Sort)
def sort(op: orderings.Sort, make: Maker, tangent: Term) -> Term:
    return _along(tangent, _order(make, op.operand))


@linearizes(orderings.Partition)
def partition(op: orderings.Partition, make: Maker, tangent: Term, _: None) -> Term:
    """NumPy's `argpartition` may arrange the elements otherwise, so they are matched by rank."""
    before, after, last = _order(make, op.operand), _order(make, op.result), tangent.rank - 1
    sources = take(before, after, last, is_along=True).write(before.like(0), before, lambda _, x: x)
    return _along(tangent, sources)


@linearizes(mhlo.Sort)
def sort_by_comparator(op: mhlo.Sort, make: Maker, *tangents: Linear) -> list[Linear]:
    def compare(*pairs: Value) -> Values:
        return make.build.inline(op.comparator, pairs[:-2])

    types = (*types_of(op.comparator.arguments), *[Tensor((), I64)] * 2)
    inputs = (*op.inputs, make.places(op.inputs[0].shape, op.axis).value)
    order = make.emit(mhlo.Sort(inputs, op.axis, make.build.region(types, compare), True))[-1]
    return [each and _along(each, order, op.axis) for each in tangents]


@linearizes(mhlo.TopK)
def top_k(op: mhlo.TopK, make: Maker, tangent: Term) -> Term:
    return _along(tangent, make(op.results[1]))
