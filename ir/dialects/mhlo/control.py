"""Control flow, run-time errors, and the grouping of ops into kernels."""

from __future__ import annotations

from typing import Any

from ...core import Block, Effect, Op, Value, Values, op, require, types_of
from ...sizes import Symbol
from ...types import BOOL, I32, Array, Tensor, Types
from ..flow import Branch, check_carried, new_symbols

PREDICATE = Tensor((), BOOL)


@op("mhlo.while")
class While(Op):
    """A carried size that changes is a symbol in the regions' arguments, defined anew each time."""

    inits: Values
    cond: Block
    body: Block

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        return new_symbols(types_of(self.body.arguments), types_of(self.inits))

    def infer(self) -> Types:
        carried = types_of(self.body.arguments)
        require(types_of(self.cond.arguments) == carried, "both regions must take the same types")
        require(types_of(self.cond.results) == (PREDICATE,), "cond must return one tensor<i1>")
        check_carried(carried, self.defined_symbols, self.inits, self.body.results)
        return carried

    def evaluate(self, *operands: Any) -> Any:
        *carries, cond, body = operands
        while cond(*carries)[0]:
            carries = body(*carries)
        return carries


@op("mhlo.if")
class If(Branch):
    def infer(self) -> Types:
        require(self.selector.type == PREDICATE, "the predicate must be a tensor<i1>")
        require(len(self.branches) == 2, "needs two branches")
        return super().infer()

    def evaluate(self, *operands: Any) -> Any:
        pred, on_true, on_false = operands
        return on_true() if pred else on_false()


@op("mhlo.case")
class Case(Branch):
    """An index that is out of range chooses the last branch."""

    def infer(self) -> Types:
        require(self.selector.type == Tensor((), I32), "the index must be a tensor<i32>")
        return super().infer()

    def evaluate(self, *operands: Any) -> Any:
        index, *branches = operands
        return branches[index if 0 <= index < len(branches) else -1]()


@op("mhlo.fusion")
class Fusion(Op):
    """One kernel. The body takes all that it needs as arguments."""

    inputs: Values
    body: Block

    def infer(self) -> Types:
        require(types_of(self.body.arguments) == types_of(self.inputs), "inputs must fit the body")
        return types_of(self.body.results)

    @property
    def destinations(self) -> Values:
        root = self.body.results[0].producer
        inner = root.destinations if root else ()
        return tuple(self.inputs[self.body.arguments.index(value)] for value in inner)

    @property
    def writes_in_place(self) -> bool:
        return any(op.writes_in_place for op in self.body.ops)

    def evaluate(self, *operands: Any) -> Any:
        *inputs, body = operands
        return body(*inputs)


@op("sw.check")
class Check(Effect):
    """Raises `error` unless the predicate holds. Each `{}` in the message shows one integer."""

    pred: Value
    shown: Values
    error: type[BaseException]
    message: str

    def infer(self) -> Types:
        require(self.pred.type == PREDICATE, "the predicate must be a tensor<i1>")
        for value in self.shown:
            require(not value.shape and value.element.kind == "i", "can show only signed integers")
        return ()

    def evaluate(self, *operands: Array) -> tuple[()]:
        pred, *shown = operands
        if not pred:
            raise self.error(self.message.format(*map(int, shown)))
        return ()


@op("sw.arm_exit")
class ArmExit(Effect):
    """Until the block's next `DisarmExit`, a failure leaves by this exit, with the `state`.

    `types` has the element type and the rank of each tensor, which later stages lose.
    """

    state: Values
    number: int
    types: tuple[Tensor, ...]

    def infer(self) -> Types:
        return ()


@op("sw.disarm_exit")
class DisarmExit(Effect):
    """The `arrays` of the state last until here. With `polls`, the host may first interrupt."""

    arrays: Values
    polls: bool = False

    def infer(self) -> Types:
        return ()
