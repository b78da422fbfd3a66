"""Recognize loops that fold terms into totals exactly: integer sums, and maxima and minima.

A total is a carried scalar, or one element of a carried array, as in `t[i] = max(t[i], ...)`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values
from ...ir.dialects import mhlo, scf, tensor
from ...ir.sizes import symbols_in
from ...ir.types import Tensor
from .dependence import are_apart
from .versions import Versions, access_of

_EXACT = {mhlo.SUBTRACT: mhlo.ADD} | {
    each: each
    for each in (mhlo.ADD, mhlo.MULTIPLY, mhlo.AND, mhlo.OR, mhlo.XOR, mhlo.MAXIMUM, mhlo.MINIMUM)
}


class Total(NamedTuple):
    """`cell` is a write to the element that holds it, if it is in an array."""

    primitive: mhlo.Primitive
    cell: tensor.InsertSlice | None
    type: Tensor

    def identity(self, build: Builder) -> Value:
        element = self.type.element
        zero = np.zeros((), element.dtype)
        if self.primitive in (mhlo.MAXIMUM, mhlo.MINIMUM):
            ends = (-np.inf, np.inf) if element.kind == "f" else (0, 1)
            if element.kind in "iu":
                ends = np.iinfo(element.dtype).min, np.iinfo(element.dtype).max
            return build(mhlo.constant(ends[self.primitive is mhlo.MINIMUM], element))
        value = {mhlo.AND: ~zero, mhlo.MULTIPLY: np.ones_like(zero)}.get(self.primitive, zero)
        return build(mhlo.Constant(np.asarray(value)))

    def read(self, build: Builder, carried: Value) -> Value:
        return build(tensor.ExtractSlice(carried, *self.cell.box)) if self.cell else carried

    def written(self, build: Builder, total: Value, carried: Value) -> Value:
        return build(replace(self.cell, source=total, dest=carried)) if self.cell else total

    def joined(self, build: Builder, total: Value, term: Value) -> Value:
        if self.type.element.kind != "f":
            return build(self.primitive(total, term))
        beats = build(mhlo.Compare(term, total, "GT" if self.primitive is mhlo.MAXIMUM else "LT"))
        return build(mhlo.Select(beats, term, total))


class Fold(NamedTuple):
    """`step` is the loop's body from totals to totals. It reads the arrays as they were before.

    Each result is the total joined to what the step makes of that total's identity. For floats that
    holds but for the sign of a zero, since a NaN never replaces the total.
    """

    totals: list[Total]
    step: Block


def fold_of(loop: scf.For) -> Fold | None:
    if not loop.inits or loop.step != 1 or len(loop.defined_symbols) > 1:
        return None
    ops = [op for op in loop.body.walk() if not isinstance(op, mhlo.ArmExit | mhlo.DisarmExit)]
    if any(op.defined_symbols or not (isinstance(op, scf.If) or _is_plain(op)) for op in ops):
        return None
    versions = Versions(loop)
    cells = {carry: _cell(loop, versions, carry) for carry in versions.slices}
    if not all(cells.values()):
        return None
    types = [Tensor((), carry.element) for carry in loop.carries]
    copier = _OnTotals(build := Builder(Block()), loop, versions)
    step = build.region(types, lambda *xs: copier.inline(loop.body, (loop.body.arguments[0], *xs)))
    primitives = _Chains(step).primitives()
    if primitives is None:
        return None
    return Fold(list(map(Total, primitives, map(cells.get, loop.carries), types)), step)


def _is_plain(op: Op) -> bool:
    if isinstance(op, tensor.InsertSlice):
        return not op.source.shape
    return not (op.regions or op.has_effects or any(result.shape for result in op.results))


def _cell(loop: scf.For, versions: Versions, carry: Value) -> tensor.InsertSlice | None:
    """The one element that a loop writes, if its other reads of the array are of other elements."""
    writes = versions.writes(carry)
    if not versions.is_tracked(carry) or len({op.box for op in writes}) != 1:
        return None
    cell, slices = writes[0], versions.slices[carry]
    others = (op for op in slices if op.box != cell.box)
    is_alone = all(are_apart(access_of(op), access_of(cell)) for op in others)
    # It is read even if no term is, so the loop itself must always come to it.
    is_reached = any(op.box == cell.box and op in loop.body.ops for op in slices)
    return cell if is_alone and is_reached and loop.index not in symbols_in(*cell.offsets) else None


class _OnTotals(Copier):
    """Copies a loop's body with each version of an array replaced by the total in it."""

    def __init__(self, build: Builder, loop: scf.For, versions: Versions) -> None:
        super().__init__(build)
        self.versions, self.inits = versions, dict(zip(loop.carries, loop.inits, strict=True))

    def copy(self, op: Op) -> Values:
        if isinstance(op, mhlo.ArmExit | mhlo.DisarmExit):
            return ()
        if isinstance(op, tensor.InsertSlice):
            return (self.value(op.source),)
        if isinstance(op, scf.If):
            types = tuple(Tensor((), x.element) if x.shape else x.type for x in op.results)
            branches = tuple(map(self.region, op.branches))
            return self.build.emit(scf.If(self.value(op.selector), branches, types))
        if isinstance(op, tensor.ExtractSlice) and op.operand in self.versions.carry_of:
            carry = self.versions.carry_of[op.operand]
            if op.box == self.versions.writes(carry)[0].box:
                return (self.value(op.operand),)
            return self.build.emit(replace(op, operand=self.inits[carry]))
        return super().copy(op)


class _Chains:
    """Follows each total through a step. Nothing else may depend on it."""

    def __init__(self, step: Block) -> None:
        self.step = step
        self.total_of = {argument: k for k, argument in enumerate(step.arguments)}
        self.used: list[set[mhlo.Primitive]] = [set() for _ in step.arguments]
        self.tests: dict[Value, mhlo.Compare] = {}

    def primitives(self) -> list[mhlo.Primitive] | None:
        is_fold = self._follow(self.step) and all(
            self.total_of.get(result) == k and len(self.used[k]) == 1
            for k, result in enumerate(self.step.results)
        )
        return [each.pop() for each in self.used] if is_fold else None

    def _follow(self, block: Block) -> bool:
        return all(map(self._follow_op, block.ops))

    def _follow_op(self, op: Op) -> bool:
        if isinstance(op, scf.If):
            rows = zip(op.results, *(branch.results for branch in op.branches), strict=True)
            is_followed = all(map(self._follow, op.branches))
            return is_followed and all(self._choice(op.selector, *row) for row in rows)
        if isinstance(op, mhlo.Select):
            return self._choice(op.pred, op.result, op.on_true, op.on_false)
        if any(value in self.tests for value in op.operands):
            self.tests[op.results[0]] = next(filter(None, map(self.tests.get, op.operands)))
            return isinstance(op, tensor.Extract)
        totals = [value for value in op.operands if value in self.total_of]
        if len(totals) != 1:
            return not totals
        if isinstance(op, mhlo.Compare):
            self.tests[op.result] = op
            return op.direction in ("LT", "LE", "GT", "GE") and not op.total_order
        if not isinstance(op, mhlo.Elementwise) or op.result.element.kind not in "iub":
            return False
        is_negated = op.primitive is mhlo.SUBTRACT and totals[0] is not op.inputs[0]
        if is_negated or op.primitive not in _EXACT:
            return False
        self._extend(totals[0], op.result, _EXACT[op.primitive])
        return True

    def _choice(self, condition: Value, result: Value, on_true: Value, on_false: Value) -> bool:
        if condition in self.total_of or on_true in self.tests or on_false in self.tests:
            return False
        if not (test := self.tests.get(condition)):
            if on_true in self.total_of:
                self.total_of[result] = self.total_of[on_true]
            return self.total_of.get(on_true) == self.total_of.get(on_false)
        if {on_true, on_false} != {test.lhs, test.rhs} or result.element.kind == "c":
            return False
        takes_greater = (test.direction in ("GT", "GE")) == (on_true is test.lhs)
        total = on_false if on_false in self.total_of else on_true
        self._extend(total, result, mhlo.MAXIMUM if takes_greater else mhlo.MINIMUM)
        return result.element.kind != "f" or (total is on_false and test.direction in ("LT", "GT"))

    def _extend(self, total: Value, result: Value, primitive: mhlo.Primitive) -> None:
        self.total_of[result] = self.total_of[total]
        self.used[self.total_of[total]].add(primitive)
