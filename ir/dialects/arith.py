"""The `arith` and `math` dialects, on signless scalars and vectors. Compares also take tensors."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from ..core import Op, Value, Values, op, require
from ..sizes import Size, Symbol, static
from ..types import BOOL, I64, Array, Element, Index, Tensor, Type, Vector
from .bases import Pointwise


def with_element(type: Type, element: Element) -> Type:
    """A scalar, vector or tensor type with another element."""
    return (
        dataclasses.replace(type, element=element) if isinstance(type, Vector | Tensor) else element
    )


def _signatures(dialect: str, arity: int, kinds: str, names: str) -> dict[str, tuple[int, str]]:
    return {f"{dialect}.{name}": (arity, kinds) for name in names.split()}


# Each op's number of operands, and the kinds of element that it takes. Primitives add theirs.
SIGNATURES = {
    **_signatures("arith", 2, "bi", "addi subi muli divsi divui remsi remui andi ori xori"),
    **_signatures("arith", 2, "bi", "shli shrsi shrui maxsi maxui minsi minui"),
    **_signatures("arith", 2, "f", "addf subf mulf divf remf maximumf minimumf maxnumf minnumf"),
    **_signatures("arith", 1, "f", "negf"),
    **_signatures("math", 1, "i", "absi ctlz cttz ctpop"),
    **_signatures("math", 1, "f", "absf trunc"),
    **_signatures("math", 2, "f", "copysign powf"),
    **_signatures("math", 3, "f", "fma"),
}

# Each cast's source kinds and result kinds.
CASTS = {
    "arith.extsi": ("bi", "i"),
    "arith.extui": ("bi", "i"),
    "arith.trunci": ("i", "bi"),
    "arith.extf": ("f", "f"),
    "arith.truncf": ("f", "f"),
    "arith.sitofp": ("bi", "f"),
    "arith.uitofp": ("bi", "f"),
    "arith.fptosi": ("f", "i"),
    "arith.fptoui": ("f", "i"),
    "arith.bitcast": ("if", "if"),
}

# In the order of MLIR's enumerations, which is how the generic form numbers them.
INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
_RELATIONS: dict[str, np.ufunc] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _common_type(values: Values, kinds: str) -> Type:
    type = values[0].type
    for value in values:
        if value.type != type or type.element.kind not in kinds:
            require(False, f"cannot take {' and '.join(str(each.type) for each in values)}")
    return type


@op("arith.constant")
class Constant(Op):
    """A scalar, or a vector with the same value in every lane."""

    value: np.generic
    type: Element | Vector

    def infer(self) -> Type:
        require(self.value.dtype == self.type.element.dtype, "the value must be of the type")
        return self.type


@op()
class Apply(Op):
    """Any op in `SIGNATURES`."""

    opcode: str
    inputs: Values

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.opcode

    def infer(self) -> Type:
        arity, kinds = SIGNATURES[self.opcode]
        require(len(self.inputs) == arity, "has the wrong number of operands")
        return _common_type(self.inputs, kinds)


@op()
class Cast(Op):
    """Any op in `CASTS`."""

    opcode: str
    operand: Value
    element: Element

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.opcode

    def infer(self) -> Type:
        sources, results = CASTS[self.opcode]
        require(self.element.kind in results, "cannot give that element type")
        return with_element(_common_type((self.operand,), sources), self.element)


@op("arith.cmpi")
class CmpI(Pointwise):
    lhs: Value
    rhs: Value
    predicate: str

    def infer(self) -> Type:
        require(self.predicate in INTEGER_PREDICATES, "has an unknown predicate")
        return with_element(_common_type(self.operands, "bi"), BOOL)

    def evaluate(self, *operands: Array) -> Any:
        kind = "u" if self.predicate[0] == "u" else "i"
        return _RELATIONS[self.predicate[-2:]](*(x.view(f"{kind}{x.itemsize}") for x in operands))


@op("arith.cmpf")
class CmpF(Pointwise):
    lhs: Value
    rhs: Value
    predicate: str

    def infer(self) -> Type:
        require(self.predicate in FLOAT_PREDICATES, "has an unknown predicate")
        return with_element(_common_type(self.operands, "f"), BOOL)

    def evaluate(self, *operands: Array) -> Array:
        lhs, rhs = operands
        relation = _RELATIONS.get(self.predicate[1:])
        ordered = relation(lhs, rhs) if relation else self.predicate in ("ord", "true")
        return np.where(np.isnan(lhs) | np.isnan(rhs), self.predicate[0] in "ut", ordered)


@op("arith.select")
class Select(Op):
    condition: Value
    on_true: Value
    on_false: Value

    def infer(self) -> Type:
        type = _common_type(self.operands[1:], "bif")
        require(self.condition.type in (BOOL, with_element(type, BOOL)), "needs an i1 condition")
        return type


@op()
class ToIndex(Op):
    """Defines a symbol from an `i64`, which is known to lie in the symbol's range."""

    name = "arith.index_cast"
    operand: Value
    symbol: Symbol

    @property
    def defined_symbols(self) -> tuple[Symbol]:
        return (self.symbol,)

    def infer(self) -> Index:
        require(self.operand.type is I64, "the operand must be an i64")
        return Index(self.symbol)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


@op()
class FromIndex(Op):
    """A size as an `i64`."""

    name = "arith.index_cast"
    size: Size

    def infer(self) -> Element:
        return I64

    def evaluate(self, *operands: Array) -> Array:
        return np.array(static(self.size), np.int64)
