"""What the region of a reduction does, and its derivatives for whole arrays of arguments."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.core import Block, Op, Value
from ....ir.dialects import mhlo
from ....ir.dialects.bases import Pointwise
from ....ir.dialects.derivatives import NotDifferentiable, StopGradient, Surrogate
from ..registry import is_inexact, linearization_of
from .movement import copy_of
from .terms import Linear, Maker, Term


def _source(value: Value) -> Value:
    """The value that this one is only a copy of."""
    while isinstance(op := value.producer, mhlo.Elementwise | mhlo.Convert | Surrogate):
        is_copy = op.primitive is mhlo.COPY if isinstance(op, mhlo.Elementwise) else True
        if not is_copy or op.operands[0].type != value.type:
            break
        value = op.operands[0]
    return value


def primitive_of(body: Block) -> mhlo.Primitive | None:
    """The function that joins the only total and its term, if that is all that the region does."""
    op = _source(body.results[0]).producer
    if len(body.results) > 1 or not isinstance(op, mhlo.Elementwise):
        return None
    inputs, commutes = tuple(map(_source, op.inputs)), op.primitive in (mhlo.ADD, mhlo.MULTIPLY)
    commutes |= op.primitive in (mhlo.MAXIMUM, mhlo.MINIMUM)
    fits = inputs == body.arguments or (commutes and inputs[::-1] == body.arguments)
    return op.primitive if fits else None


def overwrites(body: Block) -> bool:
    return tuple(map(_source, body.results)) == body.arguments[len(body.results) :]


def takes_an_extreme(body: Block) -> bool:
    """Whether the only total is one of its terms, which is chosen by comparing them."""

    def is_chosen(value: Value) -> bool:
        if isinstance(op := _source(value).producer, mhlo.Select):
            return is_chosen(op.on_true) and is_chosen(op.on_false)
        return _source(value) in body.arguments

    orders = any(
        isinstance(op, mhlo.Compare) and op.direction not in ("EQ", "NE") for op in body.ops
    )
    is_choice = len(body.results) == 1 and orders and is_chosen(body.results[0])
    return is_choice or primitive_of(body) in (mhlo.MAXIMUM, mhlo.MINIMUM)


def linearize_op(op: Op, make: Maker, tangents: Sequence[Linear]) -> list[Linear]:
    """The tangents of an op that has just been built."""
    is_constant = isinstance(op, StopGradient) or not any(tangents)
    if is_constant or not any(map(is_inexact, op.results)):
        return [None] * len(op.results)
    if (rule := linearization_of(op)) is None:
        raise NotDifferentiable(f"`{op.name}` has no derivative")
    found = rule(op, make.build, *(each and each.value for each in tangents))
    return [make(x) if x else None for x in (found if isinstance(found, Sequence) else [found])]


def partial_derivatives(body: Block, total: Term, term: Term) -> tuple[Term, Term]:
    """Those of a region with one real or analytic result, in each argument, at each element."""
    make, one = total.make, total.like(1)
    values = dict(zip(body.arguments, (total, term), strict=True))
    seeds: list[dict[Value, Linear]] = [{argument: one} for argument in body.arguments]
    for op in body.ops:
        if isinstance(op, mhlo.Constant):
            values[op.result] = total.like(make(copy_of(op)))
            continue
        if not isinstance(op, Pointwise | StopGradient):
            raise NotDifferentiable(f"a reduction by `{op.name}` has no derivative")
        wide = copy_of(op, *(values.get(x) or total.like(make(x)) for x in op.operands))
        values.update(zip(op.results, make.emit(wide), strict=True))
        for tangents in seeds:
            found = linearize_op(wide, make, list(map(tangents.get, op.operands)))
            tangents.update(zip(op.results, found, strict=True))
    by_total, by_term = (tangents.get(body.results[0]) or total.like(0) for tangents in seeds)
    return by_total, by_term
