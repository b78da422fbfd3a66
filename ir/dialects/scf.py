"""The `scf` dialect: structured loops and branches."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core import Block, Op, Values, op, require, types_of
from ..sizes import Size, Symbol, static
from ..types import BOOL, Types
from .flow import Branch, check_carried, new_symbols


@op("scf.for")
class For(Op):
    """The body takes the index, then the carries. The step is positive.

    With several `lanes`, the iterations are independent, and that many are to run in lockstep.
    """

    lower: Size
    upper: Size
    step: Size
    inits: Values
    body: Block
    lanes: int = 1

    @property
    def index(self) -> Symbol:
        return self.body.arguments[0].symbol

    @property
    def carries(self) -> Values:
        return self.body.arguments[1:]

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return (self.index, *new_symbols(types_of(self.carries), types_of(self.inits)))

    def infer(self) -> Types:
        require(self.body.arguments, "the body must take the index")
        require(1 <= self.lanes <= 64, "takes 1 to 64 lanes")
        check_carried(types_of(self.carries), self.defined_symbols, self.inits, self.body.results)
        return types_of(self.carries)

    def evaluate(self, *operands: Any) -> Any:
        *carries, body = operands
        for index in range(static(self.lower), static(self.upper), static(self.step)):
            carries = body(np.array(index), *carries)
        return carries


@op("scf.while")
class While(Op):
    """`cond` gives an `i1`, then the values that the body takes, or the op gives if it is false."""

    inits: Values
    cond: Block
    body: Block

    @property
    def carries(self) -> Values:
        return self.cond.arguments

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return new_symbols(types_of(self.carries), types_of(self.inits))

    def infer(self) -> Types:
        carried, passed = types_of(self.carries), types_of(self.body.arguments)
        require(types_of(self.cond.results[:1]) == (BOOL,), "cond must first give an i1")
        check_carried(carried, self.defined_symbols, self.inits, self.body.results)
        check_carried(passed, self.defined_symbols, self.cond.results[1:])
        return passed

    def evaluate(self, *operands: Any) -> Any:
        *carries, cond, body = operands
        while (outcome := cond(*carries))[0]:
            carries = body(*outcome[1:])
        return outcome[1:]


@op("scf.if")
class If(Branch):
    def infer(self) -> Types:
        require(self.selector.type is BOOL, "the condition must be an i1")
        require(len(self.branches) == 2, "needs two branches")
        return super().infer()

    def evaluate(self, *operands: Any) -> Any:
        condition, on_true, on_false = operands
        return on_true() if condition else on_false()


@op("scf.parallel")
class Parallel(Op):
    """Runs the body for each index in `range(count)`, in any order and on any threads."""

    count: Size
    body: Block

    @property
    def defined_symbols(self) -> tuple[Symbol]:
        return (self.body.arguments[0].symbol,)

    def infer(self) -> Types:
        require(len(self.body.arguments) == 1, "the body must take only the index")
        require(not self.body.results, "the body must give no results")
        return ()
