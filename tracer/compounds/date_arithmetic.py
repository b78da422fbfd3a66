"""NumPy's arithmetic of dates and durations, on their ticks."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.types import F64, I64
from ..arrays.broadcasting import broadcast_shape, read_as
from ..arrays.declining import Unsupported
from ..arrays.elements import Elements
from ..arrays.layouts import result_order
from ..arrays.types import DType
from ..arrays.values import TracedArray, new_result
from ..context import current_trace
from ..error_state import error_watch
from ..numpy.ufuncs import assume_all

_Formula: TypeAlias = Callable[..., Elements]

TICKS = np.dtype(np.int64)
NAT = -(2**63)
_SECONDS = {
    **{"W": Fraction(7 * 86_400), "D": Fraction(86_400), "h": Fraction(3600), "m": Fraction(60)},
    **{f"{prefix}s": Fraction(1, 1000**k) for k, prefix in enumerate(("", *"munpfa"))},
}
_MONTHS = {"Y": 12, "M": 1}
# Where NumPy checks for overflow, compiled code leaves it all ticks that come near one.
_LARGEST_SAFE = 2.0**62
# The calendar repeats after an era of 400 years. Its years are counted from March, so that a leap
# day ends one, and the first era starts in 2000.
_DAYS_IN_ERA, _FIRST_DAY, _FIRST_MONTH = 146_097, 11_017, 30 * 12 + 2


def unit_of(dtype: DType) -> tuple[str, int]:
    """The base unit, and how many of those make a tick."""
    return np.datetime_data(dtype.str)


def elementwise(formula: _Formula, *arrays: TracedArray) -> TracedArray:
    """A formula as a ufunc: it broadcasts, keeps the memory order, and gives a scalar at rank 0."""
    shape = broadcast_shape([array.sizes for array in arrays])
    order = result_order(arrays, len(shape))
    operands = (Elements(read_as(array, shape, order, array.element)) for array in arrays)
    return new_result(formula(*operands).value, order)


@functools.cache
def checks_overflow() -> bool:
    """Whether this version of NumPy raises an error where earlier ones wrap."""
    huge = np.array([2**62 + 1], "m8[s]")
    try:
        _ = huge + huge, huge * 2, huge.astype("m8[ms]")
    except OverflowError:
        return True
    return False


def assume_no_overflow(ticks: TracedArray, factor: TracedArray | float = 1.0) -> None:
    """For ticks that are to be multiplied by so much, and then added to others like them."""
    if checks_overflow():
        is_small = abs(ticks.astype(float) * factor) < _LARGEST_SAFE
        assume_all(is_small | (ticks == NAT), "an overflow of dates or durations")


def _floor_divided(a: Elements, b: Elements | int) -> Elements:
    quotient, divisor = a / b, a.like(b)
    return ((a % b).ne(0) & ((a ^ divisor) < 0)).select(quotient - 1, quotient)


def _floor_remainder(a: Elements, b: Elements | int) -> Elements:
    return a - _floor_divided(a, b) * b


def _days_before(year: Elements) -> Elements:
    """The days of an era that come before one of its years."""
    return year * 365 + year / 4 - year / 100


def _months_of(days: Elements) -> Elements:
    era = _floor_divided(days - _FIRST_DAY, _DAYS_IN_ERA)
    day = days - _FIRST_DAY - era * _DAYS_IN_ERA
    year = (day - day / 1460 + day / 36_524 - day / (_DAYS_IN_ERA - 1)) / 365
    # From March on, each five months have 153 days.
    return (era * 400 + year) * 12 + ((day - _days_before(year)) * 5 + 2) / 153 + _FIRST_MONTH


def _days_of(months: Elements) -> Elements:
    years = _floor_divided(months - _FIRST_MONTH, 12)
    month, era = months - _FIRST_MONTH - years * 12, _floor_divided(years, 400)
    return era * _DAYS_IN_ERA + _days_before(years - era * 400) + (month * 153 + 2) / 5 + _FIRST_DAY


def _scaled(ticks: Elements, ratio: Fraction) -> Elements:
    """Rounded down, in the way that makes NumPy's result wrap just above NaT."""
    if max(ratio.numerator, ratio.denominator) >= 2**63:
        raise Unsupported("a conversion between units that are so far apart")
    scaled = ticks * ratio.numerator
    if ratio.denominator == 1:
        return scaled
    return (ticks < 0).select(scaled - (ratio.denominator - 1), scaled) / ratio.denominator


def _conversion(source: DType, target: DType) -> _Formula:
    (old, old_count), (new, new_count) = unit_of(source), unit_of(target)
    if (old in _MONTHS) == (new in _MONTHS):
        sizes = _MONTHS if old in _MONTHS else _SECONDS
        return lambda x: _scaled(x, Fraction(sizes[old] * old_count) / (sizes[new] * new_count))
    unit = _SECONDS[new if old in _MONTHS else old] / _SECONDS["D"]
    if source.kind == "m" or (unit.denominator > 86_400 * 10**9):
        raise Unsupported(f"a conversion from {source} to {target}")

    def from_months(x: Elements) -> Elements:
        days = _days_of(x * (_MONTHS[old] * old_count))
        return _floor_divided(days * unit.denominator, unit.numerator * new_count)

    def to_months(x: Elements) -> Elements:
        days = _floor_divided(x * (unit.numerator * old_count), unit.denominator)
        return _floor_divided(_months_of(days), _MONTHS[new] * new_count)

    return from_months if old in _MONTHS else to_months


def converted(ticks: TracedArray, source: DType, target: DType) -> TracedArray:
    """Ticks in another unit, or the very same array if they need no change."""
    old, new = unit_of(source), unit_of(target)
    if source.kind == target.kind and (old == new or old[0] == "generic"):
        return ticks
    if source.kind != target.kind or new[0] == "generic":
        raise Unsupported(f"a conversion from {source} to {target}")
    try:
        np.zeros(1, source).astype(target)
    except OverflowError:
        raise Unsupported("a conversion between units that are so far apart") from None
    (before, old_count), (after, _) = old, new
    longest = {**_SECONDS, "M": Fraction(31 * 86_400), "Y": Fraction(366 * 86_400)}
    assume_no_overflow(ticks, old_count * max(float(longest[before] / longest[after]), 1.0))
    return elementwise(_unless_nat(_conversion(source, target)), ticks)


def _unless_nat(formula: _Formula, instead: float = NAT) -> _Formula:
    def unless(*operands: Elements) -> Elements:
        result = formula(*operands)
        for operand in operands:
            result = operand.eq(NAT).select(instead, result)
        return result

    return unless


def ticks_of_floats(x: Elements) -> Elements:
    wide = x.to(F64)
    return (abs(wide) < 2.0**63).select(wide.to(I64), NAT)


def _by_number(formula: _Formula) -> _Formula:
    """For a duration and a number, of which only the first can be NaT."""
    return lambda ticks, number: ticks.eq(NAT).select(NAT, formula(ticks, number))


def _dividing(formula: _Formula, instead: int) -> _Formula:
    return lambda a, b: b.eq(0).select(instead, formula(a, b))


def _swapped(formula: _Formula) -> _Formula:
    return lambda a, b: formula(b, a)


def _split(x: Elements) -> tuple[Elements, list[Elements]]:
    """For a result that is NaT under some conditions: its ticks otherwise, and those conditions."""
    match x.value.producer:
        case mhlo.Select(flag, nat, ticks) if Elements(nat).known == NAT:
            rest, flags = _split(Elements(ticks))
            return rest, [Elements(flag), *flags]
    return x, []


def _ordered(direction: str) -> _Formula:
    """NaT is the lowest integer, so only `a` could be taken for less than something.

    A branch on `t[i] - t[j] > limit` need not wait for the tests for NaT, which come last.
    """

    def compare(a: Elements, b: Elements) -> Elements:
        (low, low_flags), (high, high_flags) = _split(a), _split(b)
        holds, flags = low.compare(direction, high), low_flags + high_flags
        build = current_trace().build

        def are_present() -> list[Value]:
            return [functools.reduce(operator.and_, (~x for x in flags), low.ne(NAT)).value]

        if holds.value.shape or not flags:
            return holds & Elements(*are_present())
        paths = build.region((), are_present), build.region((), lambda: [holds.like(False).value])
        return Elements(build(mhlo.If(holds.value, paths, (holds.value.tensor,))))

    return compare


_TIMES_INT = _by_number(operator.mul)
_TIMES_FLOAT = _by_number(lambda a, b: ticks_of_floats(a.to(F64) * b))
_OVER_INT = _by_number(_dividing(operator.truediv, NAT))
_OVER_FLOAT = _by_number(lambda a, b: ticks_of_floats(a.to(F64) / b))
# By ufunc and by the kinds of its loop's operands, in which "t" stands for dates and durations.
# Taking one from the ticks wraps NaT round to the highest integer.
_FORMULAS: dict[tuple[np.ufunc, str], _Formula] = {
    (np.add, "tt"): _unless_nat(operator.add),
    (np.subtract, "tt"): _unless_nat(operator.sub),
    (np.multiply, "ti"): _TIMES_INT,
    (np.multiply, "it"): _swapped(_TIMES_INT),
    (np.multiply, "tf"): _TIMES_FLOAT,
    (np.multiply, "ft"): _swapped(_TIMES_FLOAT),
    **dict.fromkeys([(np.divide, "ti"), (np.floor_divide, "ti")], _OVER_INT),
    **dict.fromkeys([(np.divide, "tf"), (np.floor_divide, "tf")], _OVER_FLOAT),
    (np.divide, "tt"): _unless_nat(lambda a, b: a.to(F64) / b.to(F64), np.nan),
    (np.floor_divide, "tt"): _unless_nat(_dividing(_floor_divided, 0), 0),
    (np.remainder, "tt"): _unless_nat(_dividing(_floor_remainder, NAT)),
    (np.equal, "tt"): lambda a, b: a.eq(b) & a.ne(NAT),
    (np.not_equal, "tt"): lambda a, b: a.ne(b) | a.eq(NAT),
    (np.less, "tt"): _ordered("LT"),
    (np.less_equal, "tt"): _ordered("LE"),
    (np.greater, "tt"): _swapped(_ordered("LT")),
    (np.greater_equal, "tt"): _swapped(_ordered("LE")),
    (np.minimum, "tt"): Elements.minimum,
    (np.maximum, "tt"): lambda a, b: (a - 1).maximum(b - 1) + 1,
    (np.fmin, "tt"): lambda a, b: (a - 1).minimum(b - 1) + 1,
    (np.fmax, "tt"): Elements.maximum,
    (np.negative, "t"): operator.neg,
    (np.positive, "t"): lambda a: a.apply(mhlo.COPY),
    (np.absolute, "t"): abs,
    **dict.fromkeys([(np.isnat, "t"), (np.isnan, "t")], lambda a: a.eq(NAT)),
    (np.isfinite, "t"): lambda a: a.ne(NAT),
}


def formula_for(ufunc: np.ufunc, loop: Sequence[DType]) -> Callable[..., TracedArray]:
    kinds = "".join("t" if dtype.kind in "mM" else dtype.kind for dtype in loop)
    if (ufunc, kinds) not in _FORMULAS:
        raise Unsupported(f"`{ufunc.__name__}` of dates or durations")
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        error_watch().note_possible("divide", "invalid")

    def computed(*operands: TracedArray) -> TracedArray:
        for each in operands if ufunc in (np.add, np.subtract) else ():
            assume_no_overflow(each)
        if ufunc is np.multiply:
            assume_no_overflow(*(operands if kinds[0] == "t" else operands[::-1]))
        return elementwise(_FORMULAS[ufunc, kinds], *operands)

    return computed
