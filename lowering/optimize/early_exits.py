"""Stop reading a stored mask at the first block that decides `any`, `all` or `argmax`.

NumPy does so too. A computed mask stays fused with its reduction, since NumPy computes all of it.
"""

from __future__ import annotations

import dataclasses

from ...ir.analysis import viewed_base
from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import LARGEST_EXTENT, Size, Symbol, estimate, maximum, minimum, product
from ...ir.types import BOOL, I64, Tensor
from ..analysis.combiners import primitive_of

rules = Rules()

# Flags that are read between two tests, and the fewest such blocks that are worth a loop.
FLAG_BLOCK, FEWEST_FLAG_BLOCKS = 2048, 4


@rules.rule(mhlo.Reduce)
def reduce_only_the_deciding_block(op: mhlo.Reduce, build: Builder) -> Values | None:
    terms, *others = op.inputs
    if others or op.results[0].shape or not terms.shape or not (found := _deciding_flags(op)):
        return None
    (mask, wanted), (length, *rest) = found, terms.shape
    rows = max(FLAG_BLOCK // max(estimate(product(rest)), 1), 1)
    if viewed_base(mask).producer or estimate(length) < FEWEST_FLAG_BLOCKS * rows:
        return None

    def block(value: Value, start: Value) -> Value:
        first = tensor.as_size(build, start, Symbol("i", 0, LARGEST_EXTENT, 0))
        sizes: tuple[Size, ...] = (maximum(minimum(length - first, rows), 0), *rest)
        offsets = (first, *(0 for _ in rest))
        return build(tensor.ExtractSlice(value, offsets, sizes, (1,) * len(sizes)))

    def following(start: Value) -> Value:
        return build(mhlo.ADD(start, build(mhlo.constant(rows, I64))))

    def goes_on(start: Value) -> list[Value]:
        join = mhlo.OR if wanted else mhlo.AND
        body = build.region([Tensor((), BOOL)] * 2, lambda a, b: [build(join(a, b))])
        none = build(mhlo.constant(not wanted, BOOL))
        joined = build(mhlo.Reduce((block(mask, start),), (none,), op.dimensions, body))
        is_open = build(mhlo.NOT(joined)) if wanted else joined
        has_more = build(mhlo.Compare(following(start), tensor.size_value(build, length), "LT"))
        return [build(mhlo.AND(is_open, has_more))]

    cond = build.region([Tensor((), I64)], goes_on)
    step = build.region([Tensor((), I64)], lambda start: [following(start)])
    start = build(mhlo.While((build(mhlo.constant(0, I64)),), cond, step))
    return build.emit(dataclasses.replace(op, inputs=(block(terms, start),)))


def _deciding_flags(op: mhlo.Reduce) -> tuple[Value, bool] | None:
    """A mask, and the value of which the first decides the reduction."""
    primitive, terms = primitive_of(op.body, 0), op.inputs[0]
    if terms.element is BOOL and primitive in (mhlo.OR, mhlo.AND):
        return terms, primitive is mhlo.OR
    if primitive is mhlo.MINIMUM and isinstance(choice := terms.producer, mhlo.Select):
        pairs = {True: (choice.on_true, choice.on_false), False: (choice.on_false, choice.on_true)}
        for wanted, (positions, other) in pairs.items():
            counts = isinstance(positions.producer, mhlo.Iota) and positions.element is I64
            is_vector = choice.pred.shape == terms.shape[:1]
            if counts and is_vector and mhlo.constant_value(other) == 2**63 - 1:
                return choice.pred, wanted
    return None
