"""Elementwise ops. Where it can, a derivative is written in terms of the op's own result."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ....ir.core import Op
from ....ir.dialects import mhlo
from ....ir.dialects.derivatives import NotDifferentiable, Surrogate
from .special import special
from .terms import Linear, Maker, Term, is_linear_op, linearizes, minus, plus, transposes

_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)


# The derivative at `x`, where the function's value is `y`.
SLOPES: dict[mhlo.Primitive, Callable[[Term, Term], Term]] = {
    mhlo.SQUARE: lambda x, y: x + x,
    mhlo.SQRT: lambda x, y: 0.5 / y,
    mhlo.RSQRT: lambda x, y: -0.5 * y / x,
    mhlo.CBRT: lambda x, y: (1 / 3) / (y * y),
    mhlo.EXPONENTIAL: lambda x, y: y,
    mhlo.EXP2: lambda x, y: math.log(2) * y,
    mhlo.EXPONENTIAL_MINUS_ONE: lambda x, y: y + 1,
    mhlo.LOGISTIC: lambda x, y: y * (1 - y),
    mhlo.SINE: lambda x, y: x.apply(mhlo.COSINE),
    mhlo.COSINE: lambda x, y: -x.apply(mhlo.SINE),
    mhlo.TAN: lambda x, y: 1 + y * y,
    mhlo.SINH: lambda x, y: x.apply(mhlo.COSH),
    mhlo.COSH: lambda x, y: x.apply(mhlo.SINH),
    mhlo.TANH: lambda x, y: (1 + y) * (1 - y),
    mhlo.ERF: lambda x, y: _TWO_OVER_ROOT_PI * (-x * x).exp(),
    mhlo.ERFC: lambda x, y: -_TWO_OVER_ROOT_PI * (-x * x).exp(),
    mhlo.ERF_INV: lambda x, y: (y * y).exp() / _TWO_OVER_ROOT_PI,
    mhlo.LGAMMA: lambda x, y: x.apply(mhlo.DIGAMMA),
    mhlo.DIGAMMA: lambda x, y: x.like(1).apply(mhlo.POLYGAMMA, x),
    mhlo.BESSEL_I1E: lambda x, y: x.eq(0).select(
        0.5, special("i0e", x) - y * (x.apply(mhlo.SIGN) + 1 / x.or_one())
    ),
}
# One over the derivative.
RUNS: dict[mhlo.Primitive, Callable[[Term], Term]] = {
    mhlo.LOG: lambda x: x,
    mhlo.LOG2: lambda x: x * math.log(2),
    mhlo.LOG10: lambda x: x * math.log(10),
    mhlo.LOG_PLUS_ONE: lambda x: x + 1,
    mhlo.ASIN: lambda x: ((1 - x) * (1 + x)).sqrt(),
    mhlo.ACOS: lambda x: -((1 - x) * (1 + x)).sqrt(),
    mhlo.ATAN: lambda x: 1 + x * x,
    mhlo.ASINH: lambda x: (x * x + 1).sqrt(),
    mhlo.ACOSH: lambda x: (x - 1).sqrt() * (x + 1).sqrt(),
    mhlo.ATANH: lambda x: (1 - x) * (1 + x),
}

is_linear_op(mhlo.NEGATE, mhlo.REAL, mhlo.IMAG, mhlo.COMPLEX, mhlo.CONJ)
is_linear_op(mhlo.Convert, mhlo.ReducePrecision, mhlo.Select)


@linearizes(*SLOPES)
def times_the_slope(op: mhlo.Elementwise, make: Maker, tangent: Term) -> Term:
    return tangent * SLOPES[op.primitive](make(op.inputs[0]), make(op.result))


@linearizes(*RUNS)
def over_the_run(op: mhlo.Elementwise, make: Maker, tangent: Term) -> Term:
    return tangent / RUNS[op.primitive](make(op.inputs[0]))


@linearizes(mhlo.FLOOR, mhlo.CEIL, mhlo.ROUND_NEAREST_EVEN, mhlo.ROUND_NEAREST_AFZ)
def steps_are_flat(op: Op, make: Maker, tangent: Term) -> None:
    return None


@linearizes(mhlo.COPY, mhlo.NEXT_AFTER)
def follows_the_first_operand(op: Op, make: Maker, tangent: Linear, *_: Linear) -> Linear:
    return tangent


@linearizes(Surrogate)
def follows_the_stand_in(op: Op, make: Maker, _: Linear, tangent: Linear) -> Linear:
    return tangent


@linearizes(mhlo.BitcastConvert)
def bitcast(op: mhlo.BitcastConvert, make: Maker, tangent: Linear) -> Linear:
    if op.operand.element is not op.element:
        raise NotDifferentiable("reading bits as another type has no derivative")
    return tangent


@linearizes(mhlo.ADD)
def add(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    return plus(dx, dy)


@linearizes(mhlo.SUBTRACT)
def subtract(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    return minus(dx, dy)


@linearizes(mhlo.MULTIPLY)
def multiply(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    x, y = make.all(op.operands)
    if dx and dy and (x.value, dx.value) == (y.value, dy.value):
        return dx * (x + x)
    return plus(dx and dx * y, dy and x * dy)


@linearizes(mhlo.DIVIDE)
def divide(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    change = minus(dx, dy and dy * make(op.result))
    return change and change / make(op.operands[1])


@linearizes(mhlo.REMAINDER)
def remainder(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    x, y = make.all(op.operands)
    return minus(dx, dy and dy * ((x - make(op.result)) / y).apply(mhlo.ROUND_NEAREST_EVEN))


@linearizes(mhlo.POWER)
def power(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    """At a base of 0, the power is flat in the exponent, and also in the base if that is 0."""
    x, y = make.all(op.operands)

    def slope() -> Term:
        if (known := mhlo.constant_value(y.value)) is None:
            return y * x ** (x.eq(0) & y.eq(0)).select(1, y - 1)
        # A quotient is far cheaper than another power, and for a negative one as good everywhere.
        if not x.is_complex and known < 0:
            return y * make(op.result) / x
        return y * x ** (known.item() - 1) if known else y

    return plus(dx and dx * slope(), dy and dy * (x.or_one().log() * make(op.result)))


@linearizes(mhlo.MAXIMUM, mhlo.MINIMUM)
def extremum(op: Op, make: Maker, dx: Linear, dy: Linear) -> Linear:
    """Equal operands each take half."""
    x, y, result = make.all((*op.operands, op.result))

    def share(tangent: Term, own: Term, other: Term) -> Term:
        return own.eq(result).select(tangent * other.eq(result).select(own.like(0.5), 1), 0)

    return plus(dx and share(dx, x, y), dy and share(dy, y, x))


@linearizes(mhlo.Clamp)
def clamp(op: mhlo.Clamp, make: Maker, low: Linear, dx: Linear, high: Linear) -> Linear:
    """As `lax.clamp`, it is flat on its bounds."""
    x = make(op.operand)
    least, most = x.like(make(op.min)), x.like(make(op.max))
    return plus(
        low and ((least > x) & (least < most)).select(x.like(low), 0),
        dx and ((x > least) & (x < most)).select(dx, 0),
        high and (most < x.maximum(least)).select(x.like(high), 0),
    )


@linearizes(mhlo.ABS)
def absolute(op: Op, make: Maker, tangent: Term) -> Term:
    """At 0 its slope is 1, or 0 if it is complex."""
    x, size = make(op.operands[0]), make(op.result)
    if not x.is_complex:
        return tangent * (x >= 0).select(x.like(1), -1)
    return tangent.real * (x.real / size.or_one()) + tangent.imag * (x.imag / size.or_one())


@linearizes(mhlo.SIGN)
def sign(op: Op, make: Maker, tangent: Term) -> Linear:
    x, direction = make(op.operands[0]), make(op.result)
    if not x.is_complex:
        return None
    turn = (tangent * direction.conj()).imag / abs(x).or_one()
    return turn.to(x.element) * (1j * direction)


@linearizes(mhlo.ATAN2)
def atan2(op: Op, make: Maker, dy: Linear, dx: Linear) -> Linear:
    y, x = make.all(op.operands)
    change = minus(dy and dy * x, dx and dx * y)
    return change and change / (x * x + y * y)


@linearizes(mhlo.POLYGAMMA)
def polygamma(op: Op, make: Maker, order: Linear, tangent: Term) -> Term:
    if order:
        raise NotDifferentiable("`polygamma` has no derivative in its order")
    n, x = make.all(op.operands)
    return tangent * (n + 1).apply(mhlo.POLYGAMMA, x)


@linearizes(mhlo.ZETA)
def zeta(op: Op, make: Maker, exponent: Linear, tangent: Term) -> Term:
    if exponent:
        raise NotDifferentiable("no derivative of `zeta` in its exponent is known")
    s, q = make.all(op.operands)
    return tangent * (-s * (s + 1).apply(mhlo.ZETA, q))


@transposes(mhlo.ADD, mhlo.COPY, mhlo.ReducePrecision)
def pass_to_each(op: Op, make: Maker, _: object, cotangent: Term) -> list[Term]:
    return [cotangent] * len(op.operands)


@transposes(mhlo.SUBTRACT)
def transpose_subtract(op: Op, make: Maker, is_linear: Sequence[bool], c: Term) -> list[Linear]:
    return [c, -c if is_linear[1] else None]


@transposes(mhlo.NEGATE, mhlo.CONJ)
def own_transpose(op: mhlo.Elementwise, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent.apply(op.primitive)


@transposes(mhlo.MULTIPLY)
def transpose_multiply(op: Op, make: Maker, is_linear: Sequence[bool], c: Term) -> list[Linear]:
    x, y = make.all(op.operands)
    return [c * y, None] if is_linear[0] else [None, x * c]


@transposes(mhlo.DIVIDE)
def transpose_divide(op: Op, make: Maker, _: object, cotangent: Term) -> Term:
    return cotangent / make(op.operands[1])


@transposes(mhlo.Convert, mhlo.REAL)
def convert_back(op: Op, make: Maker, _: object, cotangent: Term) -> Term:
    element = op.operands[0].element
    return (cotangent if element.kind == "c" else cotangent.real).to(element)


@transposes(mhlo.IMAG)
def transpose_imag(op: Op, make: Maker, _: object, cotangent: Term) -> Linear:
    is_complex = op.operands[0].element.kind == "c"
    return cotangent.like(0).apply(mhlo.COMPLEX, -cotangent) if is_complex else None


@transposes(mhlo.COMPLEX)
def transpose_complex(op: Op, make: Maker, _: object, cotangent: Term) -> list[Term]:
    return [cotangent.real, -cotangent.imag]


@transposes(mhlo.Select)
def transpose_select(op: mhlo.Select, make: Maker, _: object, cotangent: Term) -> list[Linear]:
    chooses = make(op.pred)
    return [None, chooses.select(cotangent, 0), chooses.select(0, cotangent)]
