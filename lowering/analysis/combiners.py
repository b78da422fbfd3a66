"""What a reduction's region does to each of its totals."""

from __future__ import annotations

import numpy as np

from ...ir.core import Block, Value
from ...ir.dialects import mhlo
from ...ir.types import F32, F64, Array


def primitive_of(body: Block, total: int) -> mhlo.Primitive | None:
    """The function that joins a total and its term, if that is all that happens to them."""
    op, own = body.results[total].producer, body.arguments[total :: len(body.results)]
    is_plain = isinstance(op, mhlo.Elementwise) and set(op.inputs) == set(own)
    return op.primitive if isinstance(op, mhlo.Elementwise) and is_plain else None


def identity_of(body: Block, total: int) -> Array | None:
    primitive, element = primitive_of(body, total), body.results[total].element
    zero = np.zeros((), element.dtype)
    if primitive in (mhlo.ADD, mhlo.OR, mhlo.XOR):
        return np.asarray(-zero) if element.kind in "fc" else zero
    if primitive is mhlo.AND:
        return np.asarray(~zero)
    return np.ones_like(zero) if primitive is mhlo.MULTIPLY else None


def only_chooses(body: Block, total: int) -> bool:
    """Whether a total is always one of the arguments, as in `max` and `argmax`."""

    def is_chosen(value: Value) -> bool:
        if isinstance(op := value.producer, mhlo.Select):
            return is_chosen(op.on_true) and is_chosen(op.on_false)
        return value in body.arguments

    if isinstance(body.results[total].producer, mhlo.Select):
        return is_chosen(body.results[total])
    return primitive_of(body, total) in (mhlo.MAXIMUM, mhlo.MINIMUM)


def can_regroup(body: Block) -> bool:
    """Whether each total has a value that any group of terms can start from."""
    totals = range(len(body.results))
    chosen = [body.results[k].producer for k in totals if primitive_of(body, k) is None]
    summed = [k for k in totals if identity_of(body, k) is not None]
    own = {value for k in summed for value in body.arguments[k :: len(totals)]}
    readers = [op for op in body.ops if not own.isdisjoint(op.operands)]
    is_apart = not chosen or len(readers) == len(summed)
    return is_apart and all(k in summed or only_chooses(body, k) for k in totals)


def is_real_sum(op: mhlo.Reduce) -> bool:
    """Whether each total is a plain sum of floats that the processor has."""
    return all(
        primitive_of(op.body, k) is mhlo.ADD and total.element in (F32, F64)
        for k, total in enumerate(op.results)
    )


def is_product(terms: Value) -> bool:
    op = terms.producer
    return isinstance(op, mhlo.Elementwise) and op.primitive is mhlo.MULTIPLY
