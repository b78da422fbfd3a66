"""Dense and sparse products, which are linear in each factor."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ....ir.dialects import mhlo
from ....ir.dialects.searches import SearchSorted
from ....ir.dialects.solvers import SparseProduct
from ....ir.layouts import inverse, permute
from ....ir.types import I64
from .indexed import take
from .terms import Linear, Maker, Term, linearizes, plus, transposes


@linearizes(mhlo.DotGeneral)
def dot_general(op: mhlo.DotGeneral, make: Maker, left: Linear, right: Linear) -> Linear:
    return plus(
        left and make(dataclasses.replace(op, lhs=left.value)),
        right and make(dataclasses.replace(op, rhs=right.value)),
    )


@transposes(mhlo.DotGeneral)
def contract_with_the_other(
    op: mhlo.DotGeneral, make: Maker, is_linear: Sequence[bool], cotangent: Term
) -> list[Linear]:
    """The factors are in the order that needs no transpose afterwards, for plain matrices."""
    is_left = is_linear[0]
    (batch, free, depth), theirs = (op.lhs_axes, op.rhs_axes)[:: 1 if is_left else -1]
    other, first = (op.rhs, len(batch + free)) if is_left else (op.lhs, len(batch))
    shared, leading = tuple(range(first, first + len(theirs[1]))), tuple(range(len(batch)))
    depth = permute(depth, inverse(theirs[2]))
    if batch + free + depth <= batch + depth + free:
        dot = mhlo.DotGeneral(cotangent.value, other, shared, theirs[1], leading, theirs[0])
        share = make(dot).transpose(inverse(batch + free + depth))
    else:
        dot = mhlo.DotGeneral(other, cotangent.value, theirs[1], shared, theirs[0], leading)
        share = make(dot).transpose(inverse(batch + depth + free))
    return [share, None] if is_left else [None, share]


@linearizes(SparseProduct)
def sparse_product(op: SparseProduct, make: Maker, *tangents: Linear) -> Linear:
    *_, entries, dense = tangents
    return plus(
        entries and make(dataclasses.replace(op, entries=entries.value)),
        dense and make(dataclasses.replace(op, dense=dense.value)),
    )


@transposes(SparseProduct)
def transpose_sparse_product(
    op: SparseProduct, make: Maker, is_linear: Sequence[bool], cotangent: Term
) -> list[Linear]:
    if is_linear[3]:
        operands = op.pointers, op.indices, op.entries, cotangent.value
        return [
            None,
            None,
            None,
            make(SparseProduct(*operands, op.dense.shape[0], not op.by_columns)),
        ]
    places, pointers = make.places(op.indices.shape, 0), make(op.pointers).to(I64)
    major = make(SearchSorted(pointers.value, places.value, True)) - 1
    rows, columns = (major, make(op.indices))[:: -1 if op.by_columns else 1]
    dense = make(op.dense)
    terms = take(cotangent, rows, 0).read(cotangent) * take(dense, columns, 0).read(dense)
    is_used = (major >= 0) & (major < make.size(op.extents[0]))
    return [None, None, is_used.select(terms.sum(*range(1, terms.rank)), 0)]
