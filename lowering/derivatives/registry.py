"""Each op's linearization rule and, if it is linear, its transpose rule.

`None` is a tangent or a cotangent that is known to be zero. A rule is keyed by an op's class or by
an elementwise primitive. It may raise `NotDifferentiable`, which is reported only if the result's
derivative turns out to be needed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from ...ir.builder import Builder
from ...ir.core import Op, Value, Values
from ...ir.dialects import mhlo
from ...ir.types import Tensor

Key: TypeAlias = type[Op] | mhlo.Primitive
Tangent: TypeAlias = Value | None
# Takes an operand's cotangent so far, and gives it with more added. An op that reads a few elements
# gives one of these, and so costs a loop no array of zeros.
Increment: TypeAlias = Callable[[Value], Value]
Contribution: TypeAlias = Value | Increment | None

Linearization: TypeAlias = Callable[..., Tangent | Sequence[Tangent]]
Transposition: TypeAlias = Callable[..., Contribution | Sequence[Contribution]]
ALinearization = TypeVar("ALinearization", bound=Linearization)
ATransposition = TypeVar("ATransposition", bound=Transposition)

_LINEARIZATIONS: dict[Key, Linearization] = {}
_TRANSPOSITIONS: dict[Key, Transposition] = {}


def linearizes(*keys: Key) -> Callable[[ALinearization], ALinearization]:
    """Register `rule(op, build, *tangents)`, which gives the tangent of each result.

    It is given one for each of `op.operands`, not all zero. It may use the op's operands and
    results, and must apply to the tangents only ops that have a transpose rule, loops and branches.
    """

    def register(rule: ALinearization) -> ALinearization:
        _LINEARIZATIONS.update(dict.fromkeys(keys, rule))
        return rule

    return register


def transposes(*keys: Key) -> Callable[[ATransposition], ATransposition]:
    """Register `rule(op, build, is_linear, *cotangents)`, which gives each operand's contribution.

    It is given one cotangent for each result, not all zero. `is_linear` says which operands are
    tangents: it may use the values of the others, and only the types of those and of the results.
    What it gives for the others is ignored.
    """

    def register(rule: ATransposition) -> ATransposition:
        _TRANSPOSITIONS.update(dict.fromkeys(keys, rule))
        return rule

    return register


def linearization_of(op: Op) -> Linearization | None:
    return next((_LINEARIZATIONS[key] for key in _keys(op) if key in _LINEARIZATIONS), None)


def transposition_of(op: Op) -> Transposition | None:
    return next((_TRANSPOSITIONS[key] for key in _keys(op) if key in _TRANSPOSITIONS), None)


def _keys(op: Op) -> Sequence[Key]:
    return [op.primitive] if isinstance(op, mhlo.Elementwise) else type(op).__mro__


def is_inexact(value: Value) -> bool:
    return value.element.kind in "fc"


def zeros(build: Builder, type: Tensor) -> Value:
    zero = build(mhlo.constant(0, type.element))
    return build(mhlo.BroadcastInDim(zero, type.shape, ())) if type.shape else zero


def or_zeros(build: Builder, tangent: Tangent, like: Value) -> Value:
    return tangent or zeros(build, like.tensor)


def same_op_on_tangents(op: Op, build: Builder, *tangents: Tangent) -> Values:
    """The linearization of an op that is linear in all its inexact operands together."""
    given = {
        operand: or_zeros(build, tangent, operand)
        for operand, tangent in zip(op.operands, tangents, strict=True)
        if is_inexact(operand)
    }
    return build.emit(op.rebuilt(lambda value: given.get(value, value), {}, lambda same: same))
