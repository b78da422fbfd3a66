"""Ops that ask for derivatives. The `differentiate` pass replaces them all.

A function is differentiated where it runs. `sw.variables` marks its inputs, its own ops follow in
the same block, and later ops ask how its outputs depend on the marked values. So its effects happen
once however many derivatives are taken, and its other results need nothing done to them.
"""

from __future__ import annotations

from ..core import Block, Effect, Function, Location, Op, Value, Values, op, require, types_of
from ..types import Array, Tensor, Types
from .bases import Pointwise, same_type


class NotDifferentiable(Exception):
    """A derivative that is asked for passes through an op that has none."""

    def __init__(self, cause: str, location: Location | None = None) -> None:
        super().__init__(cause, location)
        self.cause, self.location = cause, location

    def __str__(self) -> str:
        return f"{self.location}: {self.cause}" if self.location else self.cause


def _check_inexact(values: Values) -> None:
    for value in values:
        require(value.tensor.element.kind in "fc", f"{value.type} has no derivative")


def _check_marked(variables: Values) -> None:
    marks = {value.producer for value in variables}
    is_marked = len(marks) <= 1 and all(isinstance(mark, Variables) for mark in marks)
    require(is_marked, "the variables must be results of one sw.variables")


@op("sw.variables")
class Variables(Effect):
    """Gives its inputs, as values that are distinct from all others."""

    inputs: Values

    def infer(self) -> Types:
        _check_inexact(self.inputs)
        return types_of(self.inputs)

    def evaluate(self, *operands: Array) -> tuple[Array, ...]:
        return operands


@op()
class Derivative(Op):
    """A product with the Jacobian of the `outputs` with respect to the `variables`.

    The outputs are defined in the variables' block, or before it. This op may be within a later
    loop or branch, as when a whole Jacobian is made a row at a time.
    """

    variables: Values
    outputs: Values
    seeds: Values


@op("sw.push_forward")
class PushForward(Derivative):
    """Forward mode: from a tangent for each variable, gives that of each output."""

    def infer(self) -> Types:
        _check_marked(self.variables)
        _check_inexact(self.outputs)
        require(types_of(self.seeds) == types_of(self.variables), "tangents must fit the variables")
        return types_of(self.outputs)


@op("sw.pull_back")
class PullBack(Derivative):
    """Reverse mode: from a cotangent for each output, gives that of each variable."""

    def infer(self) -> Types:
        _check_marked(self.variables)
        _check_inexact(self.outputs)
        require(types_of(self.seeds) == types_of(self.outputs), "cotangents must fit the outputs")
        return types_of(self.variables)


@op("sw.custom_vjp")
class CustomVjp(Op):
    """Gives the `outputs`, whose derivative with respect to the `variables` is the user's own.

    `backward` takes a cotangent for each output and gives one for each variable. It captures the
    residuals. The outputs must depend on no other value that is being differentiated.
    `is_used` says that a reverse derivative has been taken through it.
    """

    variables: Values
    outputs: Values
    backward: Block
    is_used: bool = False

    has_effects = False

    def infer(self) -> Types:
        _check_marked(self.variables)
        _check_inexact(self.outputs)
        takes, gives = types_of(self.backward.arguments), types_of(self.backward.results)
        require(takes == types_of(self.outputs), "the region must take a cotangent for each output")
        require(gives == types_of(self.variables), "the region must give one for each variable")
        return takes


@op("sw.stop_gradient")
class StopGradient(Op):
    """Gives its inputs, as constants."""

    inputs: Values

    def infer(self) -> Types:
        return types_of(self.inputs)

    def evaluate(self, *operands: Array) -> tuple[Array, ...]:
        return operands


@op("sw.surrogate")
class Surrogate(Pointwise):
    """Gives `value`, with the derivative of `stand_in`, which is computed only for that.

    A function may then have NumPy's exact bits, by a formula whose own derivative is wrong.
    """

    value: Value
    stand_in: Value

    def infer(self) -> Tensor:
        return same_type(self.value, self.stand_in)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


# The ops that the `differentiate` pass removes.
REQUESTS = (Variables, Derivative, CustomVjp, StopGradient)


def asks_for_derivatives(function: Function) -> bool:
    return any(isinstance(each, REQUESTS) for each in function.body.walk())
