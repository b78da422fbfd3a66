"""Python's own arithmetic, with its errors, on traced bools, ints, floats and complex numbers.

An int is an i64 whose overflow exits. It stays a symbolic size where it can, so that indices made
from it can be proved in bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from ...ir import sizes
from ...ir.dialects import mhlo
from ...ir.sizes import Size, fits_i64, interval, is_nonnegative
from ...ir.types import F64, I64, element_of
from ..arrays.arguments import require_at_least
from ..arrays.declining import assume_within
from ..arrays.elements import Elements
from ..arrays.types import (
    Integer,
    Number,
)
from ..arrays.values import Traced, TracedNumber, as_size, python_int, python_type_of
from ..context import current_trace
from ..errors import refusal
from .conversions import to_int
from .formulas import evaluate, floor_divmod, is_finite, is_infinite, multiplied_out
from .registry import attribute, call, fall_back, method

# From the narrowest to the widest.
NUMBER_TYPES: tuple[type, ...] = (bool, int, float, complex)
_LARGEST_EXACT_POWER_OF_TEN = 22

_OVERFLOW = "a compiled Python int must fit in 64 bits"
# Longer expressions cost more to reason about than their proofs save.
_MOST_SYMBOLIC_TERMS = 24


def as_elements(number: complex | Traced, kind: type) -> Elements:
    element = element_of(kind)
    if isinstance(number, Traced):
        return Elements(number.read()).to(element)
    if kind is int and not fits_i64(as_size(number)):
        raise refusal(_OVERFLOW, "Compute with np.uint64, whose arithmetic wraps.")
    return Elements(current_trace().build(mhlo.constant(number, element)))


def check(condition: Elements, error: type[Exception], message: str) -> None:
    current_trace().check(condition.value, error, message)


def _assume_fits(is_exact: Elements) -> None:
    current_trace().assume(is_exact.value, _OVERFLOW, OverflowError)


def _term_count(size: Size) -> int:
    """How many symbols a size holds. A deep application is computed once, and counts as one."""
    return sum(
        _term_count(atom.left) + _term_count(atom.right)
        if isinstance(atom, sizes.Application) and atom.nesting <= sizes.SHALLOW
        else 1
        for monomial in sizes.terms_of(size)
        for atom in monomial
    )


def int_result(exact: Size, compute: Callable[[], tuple[Elements, Elements]]) -> Number:
    """An int, checked for overflow. `compute` gives it as it wraps, and whether that is exact."""
    is_safe, coefficients = fits_i64(exact), sizes.terms_of(exact).values()
    is_short = _term_count(exact) <= _MOST_SYMBOLIC_TERMS and all(map(fits_i64, coefficients))
    if is_short and is_safe:
        return python_int(exact)
    wrapped, is_exact = compute()
    if not is_safe:
        _assume_fits(is_exact)
    # A checked result is kept symbolic only where that may yet serve a guard or an index.
    is_offset = len(sizes.symbols_in(exact)) == 1 == _term_count(exact)
    stays_symbolic = is_short and (is_offset or current_trace().facts.example(exact) is not None)
    return python_int(exact) if stays_symbolic else TracedNumber(int, wrapped.value)


def _is_near(wrapped: Elements, approximate: Elements) -> Elements:
    """Whether a result has not wrapped, which moves it by 2**64: far beyond any rounding."""
    return abs(approximate - wrapped.to(F64)) < 2.0**63


def _wrapping(name: str, x: Elements, y: Elements) -> tuple[Elements, Elements]:
    """The result of an operator in 64 bits, and whether that is exact."""
    if name == "mod":
        return floor_divmod(x, y)[1], y.ne(0)
    if name == "floordiv":
        return floor_divmod(x, y)[0], x.ne(-(2**63)) | y.ne(-1)
    result = getattr(operator, name)(x, y)
    if name == "mul":
        return result, _is_near(result, x.to(F64) * y.to(F64))
    return result, ((x ^ result) & (y ^ (result if name == "add" else x))) >= 0


def _assume_exact_as_float(size: Size) -> None:
    if not isinstance(size, int) or abs(size) >= 2**512 or float(size) != size:
        assume_within(size, -(2**53), 2**53, "a quotient of ints beyond 2**53")


def _by_zero(name: str, kind: type) -> str:
    """Python's own message, which depends on its version, the operator and the type."""
    try:
        return str(getattr(operator, name)(kind(1), kind(0)))
    except ZeroDivisionError as error:
        return str(error)


def on_ints(name: str, x: Number, y: Number) -> Number:
    trace, left, right = current_trace(), as_size(x), as_size(y)
    if name in ("floordiv", "mod", "truediv") and not trace.facts.assume_at_least(right, 1):
        trace.require(right, "NE", 0, ZeroDivisionError, _by_zero(name, int))
    if name == "truediv":
        # Python rounds only the quotient. So does this, if it scales by a power of two.
        is_scaling = isinstance(right, int) and right.bit_count() == 1 and abs(right) < 2**512
        for size in () if is_scaling else (left, right):
            _assume_exact_as_float(size)
        return TracedNumber(float, (as_elements(x, float) / as_elements(y, float)).value)
    if name == "pow":
        return _int_power(x, y)
    if name in ("lshift", "rshift"):
        return _shifted(name, x, y)
    for number in (x, y):
        if not isinstance(number, Traced):
            as_elements(number, int)
    if name in ("add", "sub", "mul", "floordiv", "mod"):
        exact = getattr(sizes if name in ("floordiv", "mod") else operator, name)(left, right)
        return int_result(exact, lambda: _wrapping(name, as_elements(x, int), as_elements(y, int)))
    for number, mask in ((x, right), (y, left)):
        if name == "and_" and isinstance(mask, int) and 0 <= mask < 2**62 and not mask & mask + 1:
            return on_ints("mod", number, mask + 1)
    combined = getattr(operator, name)(as_elements(x, int), as_elements(y, int))
    return TracedNumber(int, combined.value)


def _shifted(name: str, x: Number, y: Number) -> Number:
    count = as_size(y)
    require_at_least(count, 0, "negative shift count")
    if isinstance(count, int) and count < 63:
        return on_ints("mul" if name == "lshift" else "floordiv", x, 1 << count)
    number, places = as_elements(x, int), as_elements(y, int)
    if name == "rshift":
        return TracedNumber(int, (number >> places).value)
    shifted = number << places
    _assume_fits((shifted >> places).eq(number))
    return TracedNumber(int, shifted.value)


def _int_power(x: Number, y: Number) -> Number:
    trace, exponent = current_trace(), as_size(y)
    if trace.facts.at_least(exponent, 0) is False:
        return TracedNumber(float, as_elements(x, float).value) ** y
    if isinstance(exponent, int):
        return multiplied_out(+x, exponent, operator.mul) if exponent else 1
    message = "a compiled int cannot be raised to a negative int found at run time: use a float"
    if not trace.facts.assume_at_least(exponent, 0):
        trace.assume(trace.compare(exponent, "GE", 0), message, ValueError)
    power = as_elements(x, int).apply(mhlo.POWER, as_elements(y, int))
    approximate = as_elements(x, float).apply(mhlo.POWER, as_elements(y, float))
    _assume_fits(_is_near(power, approximate))
    return TracedNumber(int, power.value)


def _on_floats(name: str, left: Number, right: Number, kind: type) -> object:
    is_division = name in ("truediv", "floordiv", "mod")
    if name not in ("add", "sub", "mul", "truediv", "pow") and not (is_division and kind is float):
        return NotImplemented
    x, y = as_elements(left, kind), as_elements(right, kind)
    if is_division and not y.known:
        check(y.ne(0), ZeroDivisionError, _by_zero(name, kind))
    if name == "pow":
        return TracedNumber(kind, _float_power(x, y).value)
    if name in ("floordiv", "mod"):
        return TracedNumber(kind, floor_divmod(x, y)[name == "mod"].value)
    return TracedNumber(kind, getattr(operator, name)(x, y).value)


def _float_power(x: Elements, y: Elements) -> Elements:
    exponent = y.known
    if exponent is None or exponent.imag or exponent.real < 0:
        is_bad = (y.real < 0) | y.imag.ne(0) if x.kind == "c" else (y < 0) & is_finite(y)
        message = "0.0 cannot be raised to a negative power"
        check(~(x.eq(0) & is_bad), ZeroDivisionError, message)
    if x.kind == "f" and (exponent is None or exponent.real % 1):
        is_complex = (x < 0) & is_finite(x) & (y.apply(mhlo.FLOOR) < y)
        message = "a compiled negative float has no fractional power: make it complex first"
        current_trace().assume((~is_complex).value, message, ValueError)
    power = evaluate(np.power, x, y)
    has_overflowed = is_infinite(power) & is_finite(x) & is_finite(y)
    if x.kind == "c":  # Python raises for most of these.
        has_overflowed = ~(is_finite(power) & is_finite(x) & is_finite(y))
    check(~has_overflowed, OverflowError, "Numerical result out of range")
    return power


def _widest(x: Number, y: Number) -> type:
    return max(python_type_of(x), python_type_of(y), key=NUMBER_TYPES.index)


def arithmetic(name: str, x: Number, y: Number) -> object:
    """What the function of this name in `operator` gives for two Python numbers."""
    kind = _widest(x, y)
    if name == "divmod" and kind is not complex:
        return arithmetic("floordiv", x, y), arithmetic("mod", x, y)
    if name == "matmul":
        return NotImplemented
    if kind is bool and name in ("and_", "or_", "xor"):
        combined = getattr(operator, name)(as_elements(x, bool), as_elements(y, bool))
        return TracedNumber(bool, combined.value)
    return on_ints(name, x, y) if kind in (bool, int) else _on_floats(name, x, y, kind)


def comparison(direction: str, x: Number, y: Number) -> object:
    """Compare a traced Python number with any other."""
    kind, relation = _widest(x, y), mhlo.DIRECTIONS[direction]
    if kind is complex and direction not in ("EQ", "NE"):
        return NotImplemented
    if kind is int:
        left, right = as_size(x), as_size(y)
        if isinstance(right, int) and not fits_i64(right):
            return bool(relation(0, 1 if right > 0 else -1))
        gap = left - right
        signs = {0} if gap == 0 else {-1, 0, 1}
        signs -= {-1} if is_nonnegative(gap) else set()
        signs -= {1} if is_nonnegative(-gap) else set()
        signs -= {0} if is_nonnegative(gap - 1) or is_nonnegative(-gap - 1) else set()
        if len(outcomes := {bool(relation(sign, 0)) for sign in signs}) == 1:
            return outcomes.pop()
    a, b = as_elements(x, kind), as_elements(y, kind)
    result = a.compare(direction, b)
    if kind is float and any(map(_may_round, (x, y))):
        # An int that has been rounded to equal the float is compared as an int.
        tied = as_elements(x, int) if python_type_of(x) is int else a.to(I64)
        other = as_elements(y, int) if python_type_of(y) is int else b.to(I64)
        beyond = bool(relation(0, 1) if python_type_of(x) is int else relation(1, 0))
        exact = (a < 2.0**63).select(tied.compare(direction, other), beyond)
        result = a.eq(b).select(exact, result)
    return TracedNumber(bool, result.value)


def _may_round(number: Number) -> bool:
    if python_type_of(number) is not int:
        return False
    size = as_size(number)
    return max(map(abs, interval(size))) > 2**53 and (isinstance(number, Traced) or fits_i64(size))


@method("__neg__", of=TracedNumber)
def _negative(x: TracedNumber) -> Number:
    if x.python_type in (bool, int):
        return on_ints("sub", 0, x)
    return TracedNumber(x.python_type, (-Elements(x.read())).value)


@method("__pos__", of=TracedNumber)
def _positive(x: TracedNumber) -> Number:
    return to_int(x) if x.python_type is bool else x


@method("__invert__", of=TracedNumber)
def _invert(x: TracedNumber) -> Number:
    if x.python_type not in (bool, int):
        raise TypeError(f"bad operand type for unary ~: '{x.python_type.__name__}'")
    return on_ints("sub", -1, x)


@method("__abs__", of=TracedNumber)
def _absolute(x: TracedNumber) -> Number:
    if x.python_type in (float, complex):
        return TracedNumber(float, abs(Elements(x.read())).value)
    size, number = as_size(x), as_elements(x, int)
    exact = size if is_nonnegative(size) else sizes.maximum(size, -size)
    return int_result(exact, lambda: (abs(number), number.ne(-(2**63))))


def _round_to_digits(x: TracedNumber, digits: Integer) -> object:
    """`round`, which unlike `np.round` goes by the exact value: `round(2.675, 2)` is 2.67."""
    digits = operator.index(digits)
    if not 0 <= digits <= _LARGEST_EXACT_POWER_OF_TEN:
        return fall_back(round, (x, digits), {})
    if x.python_type is not float:
        return +x
    number = as_elements(x, float)
    scale = number.like(10.0**digits)
    scaled = number * scale
    (a, b), (c, d) = _halves(number), _halves(scale)
    lost = (a * c - scaled) + a * d + b * c + b * d
    nearest, below = scaled.apply(mhlo.ROUND_NEAREST_EVEN), scaled.apply(mhlo.FLOOR)
    is_false_tie = (scaled - below).eq(0.5) & lost.ne(0)
    whole = is_false_tie.select((lost > 0).select(scaled.apply(mhlo.CEIL), below), nearest)
    return TracedNumber(float, (abs(scaled) < 2.0**53).select(whole / scale, number).value)


def _halves(x: Elements) -> tuple[Elements, Elements]:
    """Veltkamp's split into two floats of 26 bits, whose products are exact."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _rounding(name: str, ufunc: np.ufunc) -> None:
    @method(f"__{name}__", of=Traced)
    def rounded(x: Traced, digits: Integer | None = None) -> object:
        if x.python_type in (np.ndarray, list, tuple) or x.element.kind == "c":
            raise TypeError(f"type {x.python_type.__name__} doesn't define __{name}__ method")
        if digits is not None and isinstance(x, TracedNumber):
            return _round_to_digits(x, digits)
        if digits is not None:
            return call(np.round, x, digits)
        if x.element.kind != "f":
            return to_int(x)
        return to_int(TracedNumber(float, evaluate(ufunc, as_elements(x, float)).value))


_rounding("round", np.rint)
for _ufunc in (np.floor, np.ceil, np.trunc):
    _rounding(_ufunc.__name__, _ufunc)


@attribute("real", of=TracedNumber)
def _real(x: TracedNumber) -> Number:
    is_complex = x.python_type is complex
    return TracedNumber(float, Elements(x.read()).real.value) if is_complex else _positive(x)


@attribute("imag", of=TracedNumber)
def _imag(x: TracedNumber) -> Number:
    if x.python_type is complex:
        return TracedNumber(float, Elements(x.read()).imag.value)
    return 0.0 if x.python_type is float else 0


@method("conjugate", of=TracedNumber)
def _conjugate(x: TracedNumber) -> Number:
    if x.python_type is complex:
        return TracedNumber(complex, evaluate(np.conjugate, Elements(x.read())).value)
    return _positive(x)


@method("is_integer", of=Traced)
def _is_integer(x: Traced) -> TracedNumber:
    if not hasattr(x.python_type, "is_integer"):
        raise AttributeError(f"'{x.python_type.__name__}' object has no attribute 'is_integer'")
    number = as_elements(x, float)
    return TracedNumber(bool, (is_finite(number) & number.apply(mhlo.FLOOR).eq(number)).value)


@method("bit_length", of=TracedNumber)
def _bit_length(x: TracedNumber) -> TracedNumber:
    as_size(x)
    zeros = abs(as_elements(x, int)).apply(mhlo.COUNT_LEADING_ZEROS)
    return TracedNumber(int, (zeros.like(64) - zeros).value)


@method("bit_count", of=Traced)
def _bit_count(x: Traced) -> TracedNumber:
    as_size(x)
    return TracedNumber(int, abs(Elements(x.read())).to(I64).apply(mhlo.POPCNT).value)


@method("__copy__", "__deepcopy__", of=TracedNumber)
def _copy(x: TracedNumber, memo: object = None) -> TracedNumber:
    return x
