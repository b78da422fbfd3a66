"""What each elementwise ufunc computes, from operands of the types that NumPy's own loop takes.

A formula's result is converted to the loop's result type afterwards.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy._core import umath

from ...ir.core import Value, types_of
from ...ir.dialects import mhlo
from ...ir.sizes import product
from ...ir.types import BOOL, F64, I64, U64, Element, integer
from ..arrays.elements import Elements, reduce_values
from ..arrays.stand_ins import differentiated_as, held_constant
from ..arrays.types import DType
from ..arrays.values import compilable
from ..context import current_trace

Formula: TypeAlias = Callable[..., Elements | tuple[Elements, ...]]
_Rule = TypeVar("_Rule", bound=Formula)
_Factor = TypeVar("_Factor")

FORMULAS: dict[np.ufunc, Formula] = {}
# The ufunc behind `np.clip`.
CLIP: np.ufunc = vars(umath)["clip"]
COMPARISONS = {ufunc: direction for direction, ufunc in mhlo.DIRECTIONS.items()}

# Multiplied out, powers up to this one stay within 2 ULP.
_LARGEST_EXPANDED_POWER = 4
# NumPy multiplies out the complex powers up to this one.
_LARGEST_EXPANDED_COMPLEX_POWER = 99


def formula(*ufuncs: np.ufunc) -> Callable[[_Rule], _Rule]:
    """Register a formula. It gets 16-bit floats as 32-bit ones."""

    def register(function: _Rule) -> _Rule:
        for ufunc in ufuncs:
            FORMULAS[ufunc] = lambda *operands: function(*(x.widened() for x in operands))
        return function

    return register


def evaluate(ufunc: np.ufunc, *operands: Elements) -> Elements:
    """The formula of a ufunc that has one result."""
    result = FORMULAS[ufunc](*operands)
    assert isinstance(result, Elements)
    return result


def inner_loop(
    ufunc: np.ufunc, dtypes: Sequence[DType], *operands: Elements
) -> tuple[Elements, ...]:
    """The results of a ufunc of `scipy.special`, which has no formula, from its own inner loop."""
    build, shape = current_trace().build, operands[0].value.shape
    flat, outputs = (product(shape),), [((), compilable(dtype)) for dtype in dtypes]
    inputs = [build(mhlo.Reshape(x.value, flat)) for x in operands]
    results = mhlo.apply_ufunc(build, f"special.{ufunc.__name__}", inputs, flat, outputs)
    return tuple(Elements(build(mhlo.Reshape(value, shape))) for value in results)


def _primitive(primitive: mhlo.Primitive) -> Callable[..., Elements]:
    return lambda x, *others: x.apply(primitive, *others)


# Most ufuncs are the very meaning of a primitive. The formulas further down replace some of these.
_PRIMITIVES = {each.meaning: each for each in mhlo.PRIMITIVES.values()} | {
    np.divide: mhlo.DIVIDE,
    np.positive: mhlo.COPY,
    np.maximum: mhlo.MAXIMUM,
    np.minimum: mhlo.MINIMUM,
    np.left_shift: mhlo.SHIFT_LEFT,
    np.cbrt: mhlo.CBRT,
    np.arctan2: mhlo.ATAN2,
}
FORMULAS |= {f: _primitive(each) for f, each in _PRIMITIVES.items() if isinstance(f, np.ufunc)}


def compare(direction: str, x: Elements, y: Elements) -> Elements:
    """Compare two operands, exactly even if one is int64 and the other uint64."""
    if x.element is y.element:
        return x.compare(direction, y)
    signed, order = (x, (-1, 0)) if x.kind == "i" else (y, (0, -1))
    if_negative = bool(mhlo.DIRECTIONS[direction](*order))
    return (signed < 0).select(if_negative, x.to(U64).compare(direction, y.to(U64)))


FORMULAS |= {ufunc: functools.partial(compare, way) for ufunc, way in COMPARISONS.items()}
FORMULAS |= {
    np.absolute: abs,
    np.fabs: abs,
    np.right_shift: operator.rshift,
    np.square: lambda x: x * x,
    np.logical_and: lambda x, y: x.to(BOOL) & y.to(BOOL),
    np.logical_or: lambda x, y: x.to(BOOL) | y.to(BOOL),
    np.logical_xor: lambda x, y: x.to(BOOL) ^ y.to(BOOL),
    np.logical_not: lambda x: ~x.to(BOOL),
    np.bitwise_count: lambda x: abs(x).apply(mhlo.POPCNT),
    np.fmax: lambda x, y: _skipping_nan("G", x, y),
    np.fmin: lambda x, y: _skipping_nan("L", x, y),
    np.isnan: Elements.is_nan,
    np.signbit: lambda x: x.bits < 0,
    np.floor: lambda x: x.apply(mhlo.FLOOR) if x.kind == "f" else x,
    np.ceil: lambda x: x.apply(mhlo.CEIL) if x.kind == "f" else x,
    np.conjugate: lambda x: x.real.apply(mhlo.COMPLEX, -x.imag) if x.kind == "c" else x,
}


def _skipping_nan(side: str, x: Elements, y: Elements) -> Elements:
    """Of equal operands it gives the first, but has the derivative of the second, as in JAX."""

    def chosen(direction: str) -> Elements:
        return (x.compare(direction, y) | y.is_nan()).select(x, y)

    return differentiated_as(chosen(f"{side}E"), lambda: chosen(f"{side}T"))


@formula(np.isinf)
def is_infinite(x: Elements) -> Elements:
    if x.kind == "c":
        return is_infinite(x.real) | is_infinite(x.imag)
    return abs(x).eq(np.inf) if x.kind == "f" else x.ne(x)


@formula(np.isfinite)
def is_finite(x: Elements) -> Elements:
    if x.kind == "c":
        return is_finite(x.real) & is_finite(x.imag)
    return x.apply(mhlo.IS_FINITE) if x.kind == "f" else x.eq(x)


@formula(np.sign)
def _sign(x: Elements) -> Elements:
    if x.kind == "u":
        return x.minimum(1)
    return x.apply(mhlo.SIGN) + 0 if x.kind == "f" else x.apply(mhlo.SIGN)


@formula(np.copysign)
def _copysign(x: Elements, y: Elements) -> Elements:
    sign_bit = -(1 << x.element.bits - 1)
    exact = ((x.bits & ~sign_bit) | (y.bits & sign_bit)).bitcast(x.element)
    return differentiated_as(exact, lambda: (y.bits < 0).select(-abs(x), abs(x)))


def _clip(x: Elements, low: Elements, high: Elements) -> Elements:
    if x.kind != "f":
        return x.maximum(low).minimum(high)
    raised = ((x < low) | low.is_nan()).select(low, x)
    exact = ((raised > high) | high.is_nan()).select(high, raised)
    return differentiated_as(exact, lambda: x.maximum(low).minimum(high))


@formula(np.heaviside)
def _heaviside(x: Elements, at_zero: Elements) -> Elements:
    return x.eq(0).select(at_zero, (x < 0).select(0, (x > 0).select(1, x)))


@formula(np.trunc)
def _trunc(x: Elements) -> Elements:
    return (x < 0).select(x.apply(mhlo.CEIL), x.apply(mhlo.FLOOR)) if x.kind == "f" else x


@formula(np.rint)
def _rint(x: Elements) -> Elements:
    if x.kind == "c":
        return _rint(x.real).apply(mhlo.COMPLEX, _rint(x.imag))
    return x.apply(mhlo.ROUND_NEAREST_EVEN)


@formula(np.modf)
def _modf(x: Elements) -> tuple[Elements, Elements]:
    whole = _trunc(x)
    return differentiated_as(_copysign(is_infinite(x).select(0, x - whole), x), lambda: x), whole


@formula(np.reciprocal)
def _reciprocal(x: Elements) -> Elements:
    divisor = x.to(F64) if x.kind in "iu" else x
    return divisor.like(1) / divisor


@formula(np.fmod)
def _fmod(x: Elements, y: Elements) -> Elements:
    return x % y if x.kind == "f" else y.eq(0).select(0, x % y)


@formula(np.divmod)
def floor_divmod(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    return _float_divmod(x, y) if x.kind == "f" else _integer_divmod(x, y)


FORMULAS[np.floor_divide] = lambda x, y: floor_divmod(x.widened(), y.widened())[0]
FORMULAS[np.remainder] = lambda x, y: floor_divmod(x.widened(), y.widened())[1]


def _integer_divmod(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    divisor = known if isinstance(known := y.known, int) else 0
    if divisor > 0 and divisor.bit_count() == 1:
        return x >> divisor.bit_length() - 1, x & divisor - 1
    if divisor > 0 and x.kind == "i":
        # Complementing a negative number before and after makes the quotient round down.
        sign = x >> x.element.bits - 1
        quotient = ((x ^ sign) / y) ^ sign
        return quotient, x - quotient * y
    quotient = x / y
    rest = x - quotient * y
    if x.kind == "i":
        overshot = rest.ne(0) & ((rest ^ y) < 0)
        quotient, rest = overshot.select(quotient - 1, quotient), overshot.select(rest + y, rest)
    return y.eq(0).select(0, quotient), y.eq(0).select(0, rest)


def _float_divmod(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    """The exact remainder, and the quotient that follows from it, so that the two agree."""
    rest = x % y
    quotient = (x - rest) / y
    overshot = rest.ne(0) & (rest < 0).ne(y < 0)
    quotient = overshot.select(quotient - 1, quotient)
    whole = quotient.apply(mhlo.FLOOR)
    whole = (quotient - whole > 0.5).select(whole + 1, whole)
    whole = quotient.eq(0).select(_copysign(x.like(0), x / y), whole)
    shifted = overshot.select(rest + y, rest)
    rest = differentiated_as(rest.eq(0).select(_copysign(x.like(0), y), shifted), lambda: shifted)
    return differentiated_as(y.eq(0).select(x / y, whole), lambda: x.like(0)), rest


@formula(np.power, np.float_power)
def power(x: Elements, y: Elements) -> Elements:
    exponent = y.known
    if exponent is None or exponent.imag:
        return x.apply(mhlo.POWER, y)
    if x.kind == "f" and exponent == 0.5:
        # Unlike a square root, a power of -0.0 or of -inf is positive.
        return x.eq(-np.inf).select(np.inf, abs(x.apply(mhlo.SQRT)))
    if x.kind == "f" and exponent == -1:
        return x.like(1) / x
    limits = {"f": _LARGEST_EXPANDED_POWER, "c": _LARGEST_EXPANDED_COMPLEX_POWER}
    if not (0 <= exponent.real <= limits.get(x.kind, math.inf) and exponent.real % 1 == 0):
        return x.apply(mhlo.POWER, y)
    return multiplied_out(x, int(exponent.real), operator.mul) if exponent else x.like(1)


def power_by_scalar(x: Elements, y: Elements) -> Elements:
    """Given one exponent, NumPy's float32 and float64 loops take a root or a square as such."""
    if y.known is not None:
        return x.apply(mhlo.SQRT) if y.known == 0.5 else power(x, y)
    general = power(x, y)
    exact = y.eq(0.5).select(x.apply(mhlo.SQRT), y.eq(2).select(x * x, general))
    return differentiated_as(exact, lambda: general)


def multiplied_out(x: _Factor, exponent: int, multiply: Callable[..., _Factor]) -> _Factor:
    """A positive power, by repeated squaring."""
    if exponent == 1:
        return x
    half = multiplied_out(x, exponent // 2, multiply)
    square = multiply(half, half)
    return multiply(square, x) if exponent % 2 else square


@formula(np.hypot)
def _hypot(x: Elements, y: Elements) -> Elements:
    exact = abs(x.apply(mhlo.COMPLEX, y))
    return differentiated_as(exact, lambda: exact.eq(0).select(abs(x).maximum(abs(y)), exact))


@formula(np.logaddexp)
def _logaddexp(x: Elements, y: Elements) -> Elements:
    excess = (-abs(x - y)).apply(mhlo.EXPONENTIAL).apply(mhlo.LOG_PLUS_ONE)
    exact = x.maximum(y) + x.eq(y).select(math.log(2), excess)
    return _as_sum_of_powers(exact, x, y, mhlo.EXPONENTIAL, mhlo.LOG)


def _as_sum_of_powers(
    exact: Elements, x: Elements, y: Elements, power: mhlo.Primitive, log: mhlo.Primitive
) -> Elements:
    def stand_in() -> Elements:
        shift = held_constant(is_finite(exact).select(exact, 0))
        total = (x - shift).apply(power) + (y - shift).apply(power)
        return total.eq(0).select(1, total).apply(log)

    return differentiated_as(exact, stand_in)


@formula(np.logaddexp2)
def _logaddexp2(x: Elements, y: Elements) -> Elements:
    excess = (-abs(x - y)).apply(mhlo.EXP2).apply(mhlo.LOG_PLUS_ONE) * math.log2(math.e)
    exact = x.maximum(y) + x.eq(y).select(1, excess)
    return _as_sum_of_powers(exact, x, y, mhlo.EXP2, mhlo.LOG2)


@formula(np.deg2rad, np.radians)
def _radians(x: Elements) -> Elements:
    real = x.element.dtype.type
    return x * float(real(math.pi) / real(180))


@formula(np.rad2deg, np.degrees)
def _degrees(x: Elements) -> Elements:
    real = x.element.dtype.type
    return x * float(real(180) / real(math.pi))


@formula(np.gcd)
def _gcd(x: Elements, y: Elements) -> Elements:
    """Euclid's algorithm, until it has ended for every element."""
    build, unsigned = current_trace().build, integer(x.element.bits, signed=False)
    starts = abs(x).to(unsigned).value, abs(y).to(unsigned).value

    def unfinished(_: Value, rest: Value) -> Sequence[Value]:
        flags, axes = [Elements(rest).ne(0).value], range(len(rest.shape))
        return reduce_values(flags, [False], axes, lambda a, b: [a | b]) if axes else flags

    def step(*pair: Value) -> list[Value]:
        a, b = map(Elements, pair)
        return [b.eq(0).select(a, b).value, _fmod(a, b).value]

    regions = (build.region(types_of(starts), each) for each in (unfinished, step))
    return Elements(build.emit(mhlo.While(starts, *regions))[0])


@formula(np.lcm)
def _lcm(x: Elements, y: Elements) -> Elements:
    divisor = _gcd(x, y)
    return abs(x).to(divisor.element) / divisor.maximum(1) * abs(y).to(divisor.element)


def _spacing(x: Elements) -> Elements:
    """The step to the next float away from zero, or upwards for 16-bit floats, as in NumPy."""
    towards = x.like(np.inf) if x.element.bits == 16 else (x < 0).select(-np.inf, x.like(np.inf))
    return is_infinite(x).select(np.nan, x.apply(mhlo.NEXT_AFTER, towards) - x)


def _nextafter(x: Elements, y: Elements) -> Elements:
    """The next float towards `y`. Of two zeros, `y`; but `x` for float16 before NumPy 2.5."""
    following = x.apply(mhlo.NEXT_AFTER, y)
    gives_first = x.element.bits == 16 and not np.signbit(np.nextafter(np.float16(0), -0.0))
    return x.eq(y).select(x, following) if gives_first else following


FORMULAS |= {np.spacing: _spacing, np.nextafter: _nextafter, CLIP: _clip}


@formula(np.frexp)
def _frexp(x: Elements) -> tuple[Elements, Elements]:
    info = np.finfo(x.element.dtype)
    is_subnormal, field = abs(x) < info.tiny, (1 << info.nexp) - 1
    bits = is_subnormal.select(x * 2.0**info.nmant, x).bits
    exponent = ((bits >> info.nmant) & field) + info.minexp
    exponent = is_subnormal.select(exponent - info.nmant, exponent)
    fraction = (bits & ~(field << info.nmant) | -info.minexp << info.nmant).bitcast(x.element)
    is_ordinary = is_finite(x) & x.ne(0)
    # C leaves the exponent of an infinity or a NaN to each library.
    special = x.eq(0).select(exponent.like(0), int(np.frexp(np.inf)[1]))
    fraction, exponent = is_ordinary.select(fraction, x), is_ordinary.select(exponent, special)
    return differentiated_as(fraction, lambda: _scaled(x, -exponent)), exponent


def _scaled(x: Elements, exponent: Elements) -> Elements:
    return x * exponent.to(x.element).apply(mhlo.EXP2)


@formula(np.ldexp)
def _ldexp(x: Elements, shift: Elements) -> Elements:
    """Scale by two halves, so that only the last product can round or overflow."""
    info, (fraction, exponent) = np.finfo(x.element.dtype), _frexp(x)
    farthest = info.maxexp + info.nmant + 2
    total = shift.to(I64).maximum(-2 * farthest).minimum(2 * farthest) + exponent.to(I64)
    total = total.maximum(-farthest).minimum(farthest)
    first = total >> 1
    exact = fraction * _power_of_two(first, x.element) * _power_of_two(total - first, x.element)
    return differentiated_as(exact, lambda: _scaled(x, shift))


def _power_of_two(exponent: Elements, element: Element) -> Elements:
    info = np.finfo(element.dtype)
    return (exponent.to(integer(element.bits)) + (info.maxexp - 1) << info.nmant).bitcast(element)
