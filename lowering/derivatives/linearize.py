"""Forward mode: put the ops that compute tangents among those that compute values.

A value is *active* if it is computed from a variable. Loops and branches pass on a tangent for each
active value that they pass on.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from ...ir.analysis import captured_by, inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Op, Value, Values, op, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, View
from ...ir.dialects.derivatives import CustomVjp, NotDifferentiable, StopGradient, Variables
from ...ir.sizes import Symbol
from ...ir.types import Types
from .regions import Loop, bodies, carries, dependents, remake_branch, remake_loop, take_results
from .registry import Tangent, is_inexact, linearization_of, or_zeros


@op()
class Unavailable(Op):
    """Stands for values that cannot be computed. It is an error only if they are needed."""

    name = "sw.unavailable"
    types: Types
    cause: str
    symbols: tuple[Symbol, ...] = ()

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return self.symbols

    def infer(self) -> Types:
        return self.types


@op()
class CustomTangents(Op):
    """A linear map of which only the transpose is known."""

    name = "sw.custom_tangents"
    tangents: Values
    backward: Block

    has_effects = False

    def infer(self) -> Types:
        return types_of(self.backward.arguments)


def raise_if_unavailable(ops: Iterable[Op]) -> None:
    for each in ops:
        for found in (each, *each.nested()):
            if isinstance(found, Unavailable):
                raise NotDifferentiable(found.cause, found.location)


def linearize(ops: Sequence[Op], tangents: dict[Value, Value], is_reverse: bool) -> list[Op]:
    """The ops together with those for their tangents, which are added to `tangents`."""
    linearizer = _Linearizer(dependents(ops, tangents, _stays_active), tangents, is_reverse)
    linearizer.run(ops)
    return linearizer.build.block.ops


def _stays_active(op: Op, source: Value, result: Value) -> bool:
    """An integer is active if it holds a float's bits, since it may be made a float again."""
    if isinstance(op, StopGradient):
        return False
    if isinstance(op, Variables):
        return op.inputs[op.results.index(result)] is source
    if isinstance(op, mhlo.BitcastConvert) or (is_inexact(source) and is_inexact(result)):
        return True
    are_integers = {source.element.kind, result.element.kind} <= set("iu")
    return are_integers and isinstance(op, Pointwise | View)


def title(op: Op) -> str:
    return f"`{getattr(op, 'call_target_name', None) or getattr(op, 'ufunc', op.name)}`"


class _Linearizer:
    def __init__(self, active: set[Value], tangents: dict[Value, Value], is_reverse: bool) -> None:
        self.active, self.tangents, self.is_reverse = active, tangents, is_reverse
        self.build = Builder(Block())

    def run(self, ops: Sequence[Op]) -> None:
        build = self.build
        for position, each in enumerate(ops):
            build.location = each.location
            if not any(result in self.active and is_inexact(result) for result in each.results):
                build.block.ops.append(each)
            elif isinstance(each, scf.If):
                self._branch(each)
            elif isinstance(each, Loop):
                self._loop(each)
            elif isinstance(each, CustomVjp):
                self._custom(each, ops[:position])
            elif isinstance(each, tensor.Update):
                # The new tangents may be computed from the elements that are about to change.
                self._define(each.results, self._apply_rule(each))
                build.block.ops.append(each)
            else:
                build.block.ops.append(each)
                self._define(each.results, self._apply_rule(each))

    def _define(self, values: Sequence[Value], tangents: Sequence[Tangent]) -> None:
        for value, tangent in zip(values, tangents, strict=True):
            if tangent is not None:
                assert tangent.type == value.type, f"{value} cannot have the tangent {tangent}"
                self.tangents[value] = tangent

    def _tangents(self, values: Iterable[Value]) -> Values:
        return tuple(or_zeros(self.build, self.tangents.get(value), value) for value in values)

    def _apply_rule(self, op: Op) -> Sequence[Tangent]:
        given = [self.tangents.get(operand) for operand in op.operands]
        if isinstance(op, Variables):
            return given
        captures = any(x in self.tangents for region in op.regions for x in captured_by(region))
        is_from_bits = isinstance(op, mhlo.BitcastConvert) and not is_inexact(op.operand)
        if not (any(given) or captures or is_from_bits):
            return [None] * len(op.results)
        rule = None if captures else linearization_of(op)
        if rule is None:
            return self._unavailable(op, f"{title(op)} has no derivative")
        block = self.build.block
        length = len(block.ops)
        try:
            found = rule(op, self.build, *given)
        except NotDifferentiable as error:
            del block.ops[length:]
            return self._unavailable(op, error.cause)
        return found if isinstance(found, Sequence) else [found] * len(op.results)

    def _unavailable(self, op: Op, cause: str) -> list[Tangent]:
        return [
            self.build(Unavailable((result.type,), cause)) if is_inexact(result) else None
            for result in op.results
        ]

    def _custom(self, op: CustomVjp, before: Sequence[Op]) -> None:
        """As in JAX, the second derivative may be in forward mode, but the first may not."""
        self.build.emit(copy := dataclasses.replace(op, is_used=op.is_used or self.is_reverse))
        take_results(copy, op.results)
        if op.is_used and not self.is_reverse:
            self._define(op.results, [self.tangents.get(each) for each in op.outputs])
            return
        found: Sequence[Tangent] = [None] * len(op.results)
        if _reaches_around(op, before, self.tangents):
            cause = "a custom_vjp function uses a differentiated value that is not its argument"
            found = self._unavailable(op, cause)
        elif any(variable in self.tangents for variable in op.variables):
            cause = "a custom_vjp function has no derivative in forward mode"
            found = (
                self.build.emit(CustomTangents(self._tangents(op.variables), op.backward))
                if self.is_reverse
                else self._unavailable(op, cause)
            )
        self._define(op.results, found)

    def _positions(self, op: Op) -> list[int]:
        return [k for k, x in enumerate(op.results) if x in self.active and is_inexact(x)]

    def _body(self, block: Block, positions: list[int]) -> Block:
        def tangents() -> Values:
            self.run(block.ops)
            return self._tangents(block.results[k] for k in positions)

        return self.build.region((), tangents)

    def _loop(self, op: Loop) -> None:
        positions = self._positions(op)
        inits = self._tangents(op.inits[k] for k in positions)
        taken = [Value(op.results[k].type) for k in positions]
        self._define([carries(op)[k] for k in positions], taken)
        body = self._body(op.body, positions)
        added = list(zip(inits, taken, body.results, strict=True))
        results = remake_loop(self.build, op, range(len(op.inits)), body.ops, added)
        self._define([op.results[k] for k in positions], results)

    def _branch(self, op: scf.If) -> None:
        positions = self._positions(op)
        blocks = [self._body(block, positions) for block in bodies(op)]
        values = [op.results[k] for k in positions]
        types = [value.tensor for value in values]
        self._define(values, remake_branch(self.build, op, range(len(op.types)), blocks, types))


def _reaches_around(op: CustomVjp, before: Sequence[Op], tangents: Mapping[Value, Value]) -> bool:
    """Whether the outputs depend on an active value other than through the op's variables."""
    mark = op.variables[0].producer if op.variables else None
    inside = before[before.index(mark) + 1 :] if mark else before
    own = {*(mark.results if mark else ()), *(x for each in inside for x in each.results)}
    used = (*(value for each in inside for value in inputs_of(each)), *op.outputs)
    others = [value for value in used if value in tangents and value not in own]
    return not dependents(inside, others, _stays_active).isdisjoint(op.outputs)
