"""Ops that work element by element."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from ...core import Value, Values, op, require
from ...support.records import entity
from ...types import BOOL, F32, F64, Array, Element, Tensor, complex_of
from .. import arith, meanings
from ..bases import Pointwise, same_type


@entity
class Primitive:
    """An elementwise function of `arity` operands, all of one type whose kind is in `kinds`.

    `cost` is in vector instructions. On real floats, it is the `math` dialect's function, if named.
    """

    name: str
    arity: int
    kinds: str
    meaning: Callable[..., Array]
    result: Callable[[Element], Element] = lambda element: element
    cost: int = 1
    math: str | None = None

    def __post_init__(self) -> None:
        PRIMITIVES[self.name] = self
        if self.math:
            arith.SIGNATURES[f"math.{self.math}"] = self.arity, "f"

    def __call__(self, *inputs: Value) -> Elementwise:
        return Elementwise(self, inputs)


PRIMITIVES: dict[str, Primitive] = {}
_real = operator.attrgetter("real")

ADD = Primitive("mhlo.add", 2, "biufc", np.add)
SUBTRACT = Primitive("mhlo.subtract", 2, "iufc", np.subtract)
MULTIPLY = Primitive("mhlo.multiply", 2, "biufc", np.multiply)
DIVIDE = Primitive("mhlo.divide", 2, "iufc", meanings.divide, cost=6)
REMAINDER = Primitive("mhlo.remainder", 2, "iuf", meanings.remainder, cost=18)
POWER = Primitive("mhlo.power", 2, "iufc", meanings.power, cost=100)
MAXIMUM = Primitive("mhlo.maximum", 2, "biufc", meanings.maximum)
MINIMUM = Primitive("mhlo.minimum", 2, "biufc", meanings.minimum)
NEGATE = Primitive("mhlo.negate", 1, "iufc", np.negative)
ABS = Primitive("mhlo.abs", 1, "ifc", np.abs, _real)
SIGN = Primitive("mhlo.sign", 1, "ifc", meanings.sign)
SQUARE = Primitive("chlo.square", 1, "iufc", np.square)
COPY = Primitive("mhlo.copy", 1, "biufc", np.copy)

AND = Primitive("mhlo.and", 2, "biu", np.bitwise_and)
OR = Primitive("mhlo.or", 2, "biu", np.bitwise_or)
XOR = Primitive("mhlo.xor", 2, "biu", np.bitwise_xor)
NOT = Primitive("mhlo.not", 1, "biu", np.invert)
SHIFT_LEFT = Primitive("mhlo.shift_left", 2, "iu", meanings.on_bits(np.left_shift, "u"))
SHIFT_RIGHT_LOGICAL = Primitive(
    "mhlo.shift_right_logical", 2, "iu", meanings.on_bits(np.right_shift, "u")
)
SHIFT_RIGHT_ARITHMETIC = Primitive(
    "mhlo.shift_right_arithmetic", 2, "iu", meanings.on_bits(np.right_shift, "i")
)
POPCNT = Primitive("mhlo.popcnt", 1, "iu", meanings.on_bits(np.bitwise_count, "u"))
COUNT_LEADING_ZEROS = Primitive(
    "mhlo.count_leading_zeros", 1, "iu", meanings.on_bits(meanings.leading_zeros, "u")
)

FLOOR = Primitive("mhlo.floor", 1, "f", np.floor, math="floor")
CEIL = Primitive("mhlo.ceil", 1, "f", np.ceil, math="ceil")
ROUND_NEAREST_EVEN = Primitive("mhlo.round_nearest_even", 1, "f", np.rint, math="roundeven")
ROUND_NEAREST_AFZ = Primitive(
    "mhlo.round_nearest_afz", 1, "f", meanings.round_away_from_zero, math="round"
)
IS_FINITE = Primitive("mhlo.is_finite", 1, "f", np.isfinite, lambda _: BOOL)
IS_INF = Primitive("chlo.is_inf", 1, "f", np.isinf, lambda _: BOOL)
IS_POS_INF = Primitive("chlo.is_pos_inf", 1, "f", lambda x: x == np.inf, lambda _: BOOL)
IS_NEG_INF = Primitive("chlo.is_neg_inf", 1, "f", lambda x: x == -np.inf, lambda _: BOOL)
NEXT_AFTER = Primitive("chlo.next_after", 2, "f", meanings.next_after)

REAL = Primitive("mhlo.real", 1, "fc", np.real, _real)
IMAG = Primitive("mhlo.imag", 1, "fc", np.imag, _real)
COMPLEX = Primitive("mhlo.complex", 2, "f", meanings.make_complex, complex_of)
CONJ = Primitive("chlo.conj", 1, "fc", np.conj)

SQRT = Primitive("mhlo.sqrt", 1, "fc", np.sqrt, cost=6, math="sqrt")
RSQRT = Primitive("mhlo.rsqrt", 1, "fc", lambda x: 1 / np.sqrt(x), cost=6)
CBRT = Primitive("mhlo.cbrt", 1, "fc", meanings.cbrt, cost=28, math="cbrt")
EXPONENTIAL = Primitive("mhlo.exponential", 1, "fc", np.exp, cost=18, math="exp")
EXPONENTIAL_MINUS_ONE = Primitive(
    "mhlo.exponential_minus_one", 1, "fc", np.expm1, cost=32, math="expm1"
)
LOG = Primitive("mhlo.log", 1, "fc", np.log, cost=28, math="log")
LOG_PLUS_ONE = Primitive("mhlo.log_plus_one", 1, "fc", np.log1p, cost=28, math="log1p")
LOGISTIC = Primitive("mhlo.logistic", 1, "fc", meanings.logistic, cost=18)
SINE = Primitive("mhlo.sine", 1, "fc", np.sin, cost=32, math="sin")
COSINE = Primitive("mhlo.cosine", 1, "fc", np.cos, cost=32, math="cos")
TAN = Primitive("mhlo.tan", 1, "fc", np.tan, cost=32, math="tan")
TANH = Primitive("mhlo.tanh", 1, "fc", np.tanh, cost=32, math="tanh")
ATAN2 = Primitive("mhlo.atan2", 2, "fc", meanings.atan2, cost=48, math="atan2")
ASIN = Primitive("chlo.asin", 1, "fc", np.arcsin, cost=32, math="asin")
ACOS = Primitive("chlo.acos", 1, "fc", np.arccos, cost=32, math="acos")
ATAN = Primitive("chlo.atan", 1, "fc", np.arctan, cost=32, math="atan")
SINH = Primitive("chlo.sinh", 1, "fc", np.sinh, cost=32, math="sinh")
COSH = Primitive("chlo.cosh", 1, "fc", np.cosh, cost=32, math="cosh")
ASINH = Primitive("chlo.asinh", 1, "fc", np.arcsinh, cost=48, math="asinh")
ACOSH = Primitive("chlo.acosh", 1, "fc", np.arccosh, cost=48, math="acosh")
ATANH = Primitive("chlo.atanh", 1, "fc", np.arctanh, cost=48, math="atanh")

ERF = Primitive("chlo.erf", 1, "f", meanings.special("erf"), cost=48, math="erf")
ERFC = Primitive("chlo.erfc", 1, "f", meanings.special("erfc"), cost=48, math="erfc")
ERF_INV = Primitive("chlo.erf_inv", 1, "f", meanings.erf_inv, cost=48)
LGAMMA = Primitive("chlo.lgamma", 1, "f", meanings.lgamma, cost=100)
DIGAMMA = Primitive("chlo.digamma", 1, "f", meanings.digamma, cost=100)
POLYGAMMA = Primitive("chlo.polygamma", 2, "f", meanings.polygamma, cost=2500)
ZETA = Primitive("chlo.zeta", 2, "f", meanings.special("zeta"), cost=2500)
BESSEL_I1E = Primitive("chlo.bessel_i1e", 1, "f", meanings.special("i1e"), cost=100)

# MHLO has no name for these. Composed from its ops, they would not be exact at powers of the base.
EXP2 = Primitive("math.exp2", 1, "fc", np.exp2, cost=18, math="exp2")
LOG2 = Primitive("math.log2", 1, "fc", np.log2, cost=28, math="log2")
LOG10 = Primitive("math.log10", 1, "fc", np.log10, cost=28, math="log10")


@op()
class Elementwise(Pointwise):
    primitive: Primitive
    inputs: Values

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.primitive.name

    def infer(self) -> Tensor:
        primitive = self.primitive
        require(len(self.inputs) == primitive.arity, f"takes {primitive.arity} operands")
        type = same_type(*self.inputs)
        require(type.element.kind in primitive.kinds, f"is not defined on {type.element}")
        if primitive is COMPLEX:
            require(type.element in (F32, F64), "parts must be f32 or f64")
        return type.with_element(primitive.result(type.element))

    def evaluate(self, *inputs: Array) -> Array:
        return self.primitive.meaning(*inputs)


DIRECTIONS: dict[str, np.ufunc] = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@op("mhlo.compare")
class Compare(Pointwise):
    """The element type gives the comparison type, except that floats may ask for `TOTALORDER`."""

    lhs: Value
    rhs: Value
    direction: str
    total_order: bool = False

    def infer(self) -> Tensor:
        type = same_type(self.lhs, self.rhs)
        require(self.direction in DIRECTIONS, f"{self.direction} is not a comparison direction")
        require(not self.total_order or type.element.kind == "f", "TOTALORDER compares floats")
        return type.with_element(BOOL)

    def evaluate(self, *operands: Array) -> Array:
        if self.total_order:
            operands = tuple(map(meanings.total_order_key, operands))
        return np.asarray(DIRECTIONS[self.direction](*operands))


@op("mhlo.select")
class Select(Pointwise):
    pred: Value
    on_true: Value
    on_false: Value

    def infer(self) -> Tensor:
        type = same_type(self.on_true, self.on_false)
        require(self.pred.tensor.element is BOOL, "the predicate must be i1")
        require(self.pred.shape in ((), type.shape), "the predicate must be rank 0 or match")
        return type

    def evaluate(self, *operands: Array) -> Array:
        pred, on_true, on_false = operands
        return np.where(pred, on_true, on_false)


@op("mhlo.clamp")
class Clamp(Pointwise):
    min: Value
    operand: Value
    max: Value

    def infer(self) -> Tensor:
        type = self.operand.tensor
        for bound in (self.min, self.max):
            require(bound.type in (type, type.with_shape(())), "bounds must be rank 0 or match")
        return type

    def evaluate(self, *operands: Array) -> Array:
        low, operand, high = operands
        return meanings.minimum(meanings.maximum(operand, low), high)


@op("mhlo.convert")
class Convert(Pointwise):
    """A float that does not fit an integer type saturates, and NaN becomes 0."""

    operand: Value
    element: Element

    def infer(self) -> Tensor:
        return self.operand.tensor.with_element(self.element)

    def evaluate(self, *operands: Array) -> Array:
        return meanings.convert(operands[0], self.operand.element, self.element)


@op("mhlo.reduce_precision")
class ReducePrecision(Pointwise):
    """Round as a float with fewer bits would, and one that has no subnormal numbers."""

    operand: Value
    exponent_bits: int
    mantissa_bits: int

    def infer(self) -> Tensor:
        require(self.operand.element.kind == "f", f"is not defined on {self.operand.element}")
        require(self.exponent_bits >= 1, "exponent_bits must be at least 1")
        require(self.mantissa_bits >= 0, "mantissa_bits must not be negative")
        return self.operand.tensor

    def evaluate(self, *operands: Array) -> Array:
        return meanings.reduce_precision(operands[0], self.exponent_bits, self.mantissa_bits)


@op("mhlo.bitcast_convert")
class BitcastConvert(Pointwise):
    """Between types of different widths, the narrower side has one more axis, the last."""

    operand: Value
    element: Element

    def infer(self) -> Tensor:
        source, shape = self.operand.tensor.element, self.operand.shape
        require((source.kind == "c") == (self.element.kind == "c"), "cannot mix real and complex")
        require((source is BOOL) == (self.element is BOOL), "cannot mix i1 and wider types")
        if source.bits > self.element.bits:
            shape += (source.bits // self.element.bits,)
        elif source.bits < self.element.bits:
            pieces = self.element.bits // source.bits
            require(shape[-1:] == (pieces,), f"the last axis must have size {pieces}")
            shape = shape[:-1]
        return Tensor(shape, self.element)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].flatten().view(self.element.dtype)
