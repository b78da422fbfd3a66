"""Reductions, running totals, and reductions of segments."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ....ir.core import Block, Op
from ....ir.dialects import mhlo, tensor
from ....ir.dialects.derivatives import NotDifferentiable
from ....ir.dialects.searches import ReduceSegments
from ....ir.layouts import permute
from ....ir.sizes import Size, Symbol, estimate, product
from .movement import add_into, repeat
from .regions import linearize_op, partial_derivatives, primitive_of, takes_an_extreme
from .terms import Linear, Maker, Share, Term, linearizes, plus, transposes


def _require_one_total(op: Op, body: Block) -> None:
    if len(body.results) > 1:
        raise NotDifferentiable(f"no derivative of `{op.name}` with several totals is known")


@linearizes(mhlo.Reduce)
def reduce(op: mhlo.Reduce, make: Maker, *tangents: Linear) -> Linear:
    _require_one_total(op, op.body)
    x, (dx, dinit), result = make(op.inputs[0]), tangents, make(op.result)
    if primitive_of(op.body) is mhlo.ADD:
        return plus(dx and dx.sum(*op.dimensions), dinit and result.like(dinit))
    if not takes_an_extreme(op.body):
        return _by_prefixes_and_suffixes(op, make, dx, dinit)
    # Equal extremes share alike. The init value counts only if no element is one of them.
    is_extreme = x.eq(result.broadcast(x.shape, op.kept_axes))
    count = is_extreme.to(x.element.real).sum(*op.dimensions)
    divisor = result.ne(result).select(result, count.or_one().to(x.element))
    return plus(
        dx and is_extreme.select(dx, 0).sum(*op.dimensions) / divisor,
        dinit and count.eq(0).select(result.like(dinit), 0),
    )


def _by_prefixes_and_suffixes(op: mhlo.Reduce, make: Maker, dx: Linear, dinit: Linear) -> Linear:
    """A term is joined to all before it, and then to all after it. So a product divides by none."""
    (x, init), result = make.all(op.operands), make(op.result)
    shape = (*result.shape, product(permute(x.shape, op.dimensions)))

    def as_rows(term: Term) -> Term:
        return term.transpose((*op.kept_axes, *sorted(op.dimensions))).reshape(shape)

    rows, last = as_rows(x).padded(-1, 1, 0, init), result.rank
    prefixes, suffixes = (
        make(mhlo.Cumulative((rows.value,), last, op.body, reverse)) for reverse in (False, True)
    )
    before, after = prefixes.part(-1, 0, shape[-1]), suffixes.part(-1, 1, shape[-1])
    _, by_term = partial_derivatives(op.body, before, rows.part(-1, 1, shape[-1]))
    by_prefix = partial_derivatives(op.body, before, after)[0].padded(-1, 0, 1, 1)
    return plus(
        dx and (as_rows(dx) * (by_term * by_prefix.part(-1, 1, shape[-1]))).sum(-1),
        dinit and result.like(dinit) * by_prefix.part(-1, 0, 1).reshape(result.shape),
    )


@transposes(mhlo.Reduce)
def spread_over_the_terms(op: mhlo.Reduce, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent.broadcast(op.inputs[0].shape, op.kept_axes)


def _recurrence(factors: Term, terms: Term, axis: int, reverse: bool) -> Term:
    """The `y` of `y[i] = factors[i] * y[i - 1] + terms[i]`, which starts with the first term."""
    body = terms.make.region([terms.element] * 4, lambda _, y, a, b: [a, a * y + b])
    return terms.make.emit(mhlo.Cumulative((factors.value, terms.value), axis, body, reverse))[1]


def _is_recurrence(op: mhlo.Cumulative) -> bool:
    if len(op.inputs) != 2 or op.init_values:
        return False
    _, y, a, b = op.body.arguments
    match op.body.ops:
        case [mhlo.Elementwise(mhlo.MULTIPLY) as scale, mhlo.Elementwise(mhlo.ADD) as add]:
            uses = scale.inputs, add.inputs, op.body.results
            return uses == ((a, y), (scale.result, b), (a, add.result))
    return False


def _is_first(op: mhlo.Cumulative, like: Term) -> Term:
    first = like.shape[op.dimension] - 1 if op.reverse else 0
    return like.make.places(like.shape, op.dimension).eq(like.make.size(first))


@linearizes(mhlo.Cumulative)
def cumulative(op: mhlo.Cumulative, make: Maker, *tangents: Linear) -> Sequence[Linear]:
    """Its tangent is a linear recurrence, whose own tangent is another."""
    axis, step, totals = op.dimension, -1 if op.reverse else 1, make(op.results[-1])
    if _is_recurrence(op):
        da, db = tangents
        terms = plus(db, da and da * totals.shifted(axis, step))
        return [da, terms and _recurrence(make(op.inputs[0]), terms, axis, op.reverse)]
    _require_one_total(op, op.body)
    (x, *init), (dx, dinit), is_first = (
        make.all(op.operands),
        (*tangents, None)[:2],
        _is_first(op, totals),
    )
    start = dinit and is_first.select(x.like(dinit), 0)
    if primitive_of(op.body) is mhlo.ADD:
        terms = plus(dx, start)
        return [terms and make(mhlo.Cumulative((terms.value,), axis, op.body, op.reverse))]
    # With no init value, any will do that keeps the derivatives finite.
    by_total, by_term = partial_derivatives(
        op.body, totals.shifted(axis, step, init[0] if init else 1), x
    )
    by_term = by_term if init else is_first.select(1, by_term)
    terms = plus(dx and dx * by_term, start and start * by_total)
    return [terms and _recurrence(by_total, terms, axis, op.reverse)]


@transposes(mhlo.Cumulative)
def run_backwards(op: mhlo.Cumulative, make: Maker, _: object, *cotangents: Term) -> list[Linear]:
    axis, cotangent = op.dimension, cotangents[-1]
    if not _is_recurrence(op):
        return [make(mhlo.Cumulative((cotangent.value,), axis, op.body, not op.reverse))]
    factors = make(op.inputs[0]).shifted(axis, 1 if op.reverse else -1)
    return [None, _recurrence(factors, cotangent, axis, not op.reverse)]


def _segment(op: ReduceSegments, make: Maker, position: Size) -> tuple[Size, Size]:
    """Where one starts, and its length."""
    length = op.operand.shape[-1]
    typical = max(estimate(length) // max(estimate(op.starts.shape[0]), 1), 1)
    start, stop = (
        make(tensor.ExtractSlice(bounds, (position,), (1,), (1,), (0,)))
        for bounds in (op.starts, op.stops)
    )
    start = start.minimum(make.size(length - 1)).maximum(0)
    count = (stop.minimum(make.size(length)).maximum(0) - start).maximum(1)
    first = tensor.as_size(make.build, start.value, Symbol("k", 0, length - 1))
    return first, tensor.as_size(make.build, count.value, Symbol("n", 1, length - first, typical))


@linearizes(ReduceSegments)
def reduce_segments(op: ReduceSegments, make: Maker, tangent: Term, *_: Linear) -> Term:
    x, result, last = make(op.operand), make(op.result), tangent.rank - 1
    if primitive_of(op.body) is mhlo.ADD:
        return make(dataclasses.replace(op, operand=tangent.value))
    is_product = primitive_of(op.body) is mhlo.MULTIPLY
    if not (is_product or takes_an_extreme(op.body)):
        raise NotDifferentiable("no derivative of this reduction of segments is known")

    def fill(position: Size, tangents: Term) -> Term:
        first, count = _segment(op, make, position)
        terms, changes = x.part(-1, first, count), tangent.part(-1, first, count)
        if is_product:
            whole = mhlo.Reduce(
                (terms.value,), (make.full((), 1, x.element).value,), (last,), op.body
            )
            make(whole)
            (change,) = linearize_op(whole, make, [changes, None])
            assert change
        else:
            is_extreme = terms.eq(
                result.part(-1, position, 1).broadcast(terms.shape, range(x.rank))
            )
            change = is_extreme.select(changes, 0).sum(-1) / is_extreme.to(x.element).sum(-1)
        box = (0,) * last + (position,), (*change.shape, 1), (1,) * x.rank, (last,)
        return make(tensor.InsertSlice(change.value, tangents.value, *box))

    return repeat(result.shape[-1], result.like(0), fill)


@transposes(ReduceSegments)
def spread_over_segments(op: ReduceSegments, make: Maker, _: object, cotangent: Term) -> Share:
    rank = cotangent.rank

    def add(position: Size, total: Term) -> Term:
        first, count = _segment(op, make, position)
        part = cotangent.part(-1, position, 1).broadcast(total.resized(-1, count), range(rank))
        return add_into(total, part, (0,) * (rank - 1) + (first,), (1,) * rank)

    return lambda total: repeat(cotangent.shape[-1], total, add)
