"""Ordering ops as sorts of the last axis, and the choice of how to search."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import other_axes
from ...ir.dialects.searches import SearchInTurn, SearchSorted
from ...ir.layouts import inverse
from ...ir.rewrite import Rules
from ...ir.sizes import estimate, product
from ...ir.types import I32

rules = Rules()

# Each element that joins the largest so far takes `k` steps, and in rising data all of them do.
LARGEST_INSERTED_TOP_K = 128
# With less than these, a binary search in vectors is quick enough, and fuses.
FEWEST_KEYS, SHORTEST_TABLE = 32, 16


@rules.rule(mhlo.Sort)
def sort_along_the_last_axis(op: mhlo.Sort, build: Builder) -> Values | None:
    rank = len(op.inputs[0].shape)
    if op.axis == rank - 1:
        return None
    order = (*other_axes(rank, [op.axis]), op.axis)
    rows = tuple(build(mhlo.Transpose(each, order)) for each in op.inputs)
    results = build.emit(mhlo.Sort(rows, rank - 1, op.comparator, op.is_stable))
    return tuple(build(mhlo.Transpose(each, inverse(order))) for each in results)


@rules.rule(mhlo.TopK)
def large_top_k_to_sort(op: mhlo.TopK, build: Builder) -> Values | None:
    if isinstance(op.k, int) and 0 < op.k <= LARGEST_INSERTED_TOP_K:
        return None
    type = op.operand.tensor
    inputs = (op.operand, build(mhlo.Iota(type.shape, I32, type.rank - 1)))

    def is_larger(left: Value, right: Value, *_: Value) -> list[Value]:
        return [build(mhlo.Compare(left, right, "GT", total_order=type.element.kind == "f"))]

    pairs = [each.tensor.with_shape(()) for each in inputs for _ in range(2)]
    results = build.emit(mhlo.Sort(inputs, -1, build.region(pairs, is_larger), is_stable=True))
    box = (0,) * type.rank, op.results[0].shape, (1,) * type.rank
    return tuple(build(tensor.ExtractSlice(each, *box)) for each in results)


@rules.rule(SearchSorted)
def search_from_the_last_place(op: SearchSorted, build: Builder) -> Value | None:
    """Many keys often come in order, as the points of an interpolation do."""
    shape, count = op.keys.shape, product(op.keys.shape)
    if estimate(count) < FEWEST_KEYS or estimate(op.table.shape[0]) < SHORTEST_TABLE:
        return None
    keys = build(mhlo.Reshape(op.keys, (count,)))
    return build(mhlo.Reshape(build(SearchInTurn(op.table, keys, op.after_equals)), shape))
