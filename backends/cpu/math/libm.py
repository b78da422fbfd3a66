"""Calls to the C library, one lane at a time: the slow path for rare arguments."""

from __future__ import annotations

from ....ir.core import Op, Values, op
from ....ir.numbers import Number
from ....ir.types import Type


@op()
class LibmCall(Op):
    name = "func.call"
    function: str
    inputs: Values

    def infer(self) -> Type:
        return self.inputs[0].type


def libm(function: str, *numbers: Number) -> Number:
    """`function` is the name of the double-precision version."""
    build = numbers[0].build
    return Number(build, build(LibmCall(function, tuple(number.value for number in numbers))))
