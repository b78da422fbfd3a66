"""Work on flattened or compacted arrays, done on the arrays that they come from instead."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise
from ...ir.dialects.searches import Compress
from ...ir.rewrite import Rules
from ...ir.sizes import Sizes
from ..analysis.combiners import identity_of, only_chooses
from ..analysis.costs import cost
from ..canonical.simplify import splat, splat_scalar

rules = Rules()

# Compacting an element takes about this many vector instructions.
COMPACTION_COST = 24
_MOST_OPS = 48
# In a chain of selections, each one's count would otherwise repeat all the masks before it.
_MOST_MASKS = 2


class _Formula:
    """The pointwise ops that give some values, and the arrays that those ops start from."""

    def __init__(self, values: Values) -> None:
        self.values, self.ops, self.leaves = values, set[Pointwise](), list[Value]()
        pending = list(values)
        while pending:
            op = (value := pending.pop()).producer
            if splat_scalar(value) is not None or op in self.ops:
                continue
            if isinstance(op, Pointwise) and len(self.ops) < _MOST_OPS:
                self.ops.add(op)
                pending += op.operands
            else:
                self.leaves.append(value)

    def rebuilt(self, build: Builder, shape: Sizes, leaf: Callable[[Value], Value]) -> Values:
        @functools.cache
        def anew(value: Value) -> Value:
            if (scalar := splat_scalar(value)) is not None:
                return build(mhlo.BroadcastInDim(scalar, shape, ())) if value.shape else value
            if (op := value.producer) is not None and op in self.ops:
                return build(op.rebuilt(anew, {}, lambda block: block))
            return leaf(value)

        return tuple(map(anew, self.values))

    @property
    def shape_before_reshaping(self) -> Sizes | None:
        """The shape that every leaf has been reshaped from, if there is one."""
        ops = [leaf.producer for leaf in self.leaves]
        shapes = {op.operand.shape if isinstance(op, mhlo.Reshape) else None for op in ops}
        return shapes.pop() if len(shapes) == 1 else None


def _first_operand(value: Value) -> Value:
    assert value.producer
    return value.producer.operands[0]


@rules.rule(mhlo.Reshape)
def cancel_reshapes_around_pointwise_ops(op: mhlo.Reshape, build: Builder) -> Value | None:
    formula = _Formula((op.operand,))
    if not formula.ops or formula.shape_before_reshaping != op.shape:
        return None
    return formula.rebuilt(build, op.shape, _first_operand)[0]


@rules.rule(mhlo.Reduce)
def reduce_before_flattening(op: mhlo.Reduce, build: Builder) -> Values | None:
    if len(op.inputs[0].shape) != 1 or not op.dimensions:
        return None
    formula = _Formula(op.inputs)
    if not (shape := formula.shape_before_reshaping):
        return None
    inputs = formula.rebuilt(build, shape, _first_operand)
    return build.emit(dataclasses.replace(op, inputs=inputs, dimensions=tuple(range(len(shape)))))


@rules.rule(mhlo.Reduce)
def reduce_under_a_mask(op: mhlo.Reduce, build: Builder) -> Values | None:
    """`x[mask].sum()` is the sum of `where(mask, x, 0)`, which fuses and needs no memory."""
    if len(op.inputs) != 1 or len(op.inputs[0].shape) != 1 or not op.dimensions:
        return None
    formula = _Formula(op.inputs)
    selections = {leaf: _selection(leaf) for leaf in formula.leaves}
    masks = {each and each.mask for each in selections.values()}
    if (
        len(masks) != 1
        or not (mask := masks.pop())
        or sum(map(cost, formula.ops)) > COMPACTION_COST
        or _is_selected(mask, times=_MOST_MASKS)
    ):
        return None
    if (identity := identity_of(op.body, 0)) is not None:
        neutral = build(mhlo.Constant(identity))
    elif only_chooses(op.body, 0):
        (neutral,) = op.init_values
    else:
        return None
    sources = {leaf: each.operand for leaf, each in selections.items() if each}
    (terms,) = formula.rebuilt(build, mask.shape, sources.__getitem__)
    chosen = build(mhlo.Select(mask, terms, splat(build, neutral, terms)))
    return build.emit(dataclasses.replace(op, inputs=(chosen,)))


def _is_selected(value: Value, times: int) -> bool:
    """Whether the value comes by way of this many selections, one after another."""
    masks = {each.mask for leaf in _Formula((value,)).leaves if (each := _selection(leaf))}
    return any(times == 1 or _is_selected(mask, times - 1) for mask in masks)


def _selection(value: Value) -> Compress | None:
    op = value.producer
    if isinstance(op, tensor.Cast):
        return _selection(op.operand)
    return op if isinstance(op, Compress) else None
