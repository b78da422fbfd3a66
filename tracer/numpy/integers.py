"""Python's arithmetic on traced ints, which are i64s whose overflow raises.

An int stays a symbolic size where it can, so that indices made from it can be proved in bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ...ir import sizes
from ...ir.dialects import mhlo
from ...ir.sizes import Size, fits_i64
from ...ir.types import F64, element_of
from ..arrays.values import Traced, TracedNumber, as_size, python_int
from ..context import current_trace
from ..errors import refusal
from .elements import Elements
from .formulas import floor_divmod, multiplied_out

_OVERFLOW = "a compiled Python int must fit in 64 bits"
# Longer expressions cost more to reason about than their proofs save.
_MOST_SYMBOLIC_TERMS = 24


def as_elements(number: Any, kind: type) -> Elements:
    element = element_of(kind)
    if isinstance(number, Traced):
        return Elements(number.read()).to(element)
    if kind is int and not fits_i64(number):
        raise refusal(_OVERFLOW, "Compute with np.uint64, whose arithmetic wraps.")
    return Elements(current_trace().build(mhlo.constant(number, element)))


def check(condition: Elements, error: type[Exception], message: str) -> None:
    current_trace().check(condition.value, error, message)


def _term_count(size: Size) -> int:
    return sum(
        _term_count(atom.left) + _term_count(atom.right)
        if isinstance(atom, sizes.Application)
        else 1
        for monomial in sizes.terms_of(size)
        for atom in monomial
    )


def int_result(exact: Size, compute: Callable[[], tuple[Elements, Elements]]) -> Any:
    """`compute` gives the result as it wraps, and whether that is the exact one."""
    is_safe, coefficients = fits_i64(exact), sizes.terms_of(exact).values()
    is_short = _term_count(exact) <= _MOST_SYMBOLIC_TERMS and all(map(fits_i64, coefficients))
    if is_short and is_safe:
        return python_int(exact)
    wrapped, is_exact = compute()
    if not is_safe:
        check(is_exact, OverflowError, _OVERFLOW)
    # A checked result is kept symbolic only where that may yet serve a guard or an index.
    is_offset = len(sizes.symbols_in(exact)) == 1 == _term_count(exact)
    stays_symbolic = is_short and (is_offset or current_trace().facts.example(exact) is not None)
    return python_int(exact) if stays_symbolic else TracedNumber(int, wrapped.value)


def _sum(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    total = x + y
    return total, ((x ^ total) & (y ^ total)) >= 0


def _difference(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    difference = x - y
    return difference, ((x ^ y) & (x ^ difference)) >= 0


def _is_near(wrapped: Elements, approximate: Elements) -> Elements:
    """A result that has wrapped is at least 2**64 from the true one, far beyond any rounding."""
    return abs(approximate - wrapped.to(F64)) < 2.0**63


def _product(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    product = x * y
    return product, _is_near(product, x.to(F64) * y.to(F64))


def _quotient(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    return floor_divmod(x, y)[0], x.ne(-(2**63)) | y.ne(-1)


def _remainder(x: Elements, y: Elements) -> tuple[Elements, Elements]:
    return floor_divmod(x, y)[1], y.ne(0)


_ON_SIZES: dict[str, tuple[Callable[..., Size], Callable[..., tuple[Elements, Elements]]]] = {
    "add": (operator.add, _sum),
    "sub": (operator.sub, _difference),
    "mul": (operator.mul, _product),
    "floordiv": (sizes.floordiv, _quotient),
    "mod": (sizes.mod, _remainder),
}


def on_ints(name: str, x: Any, y: Any) -> Any:
    trace, left, right = current_trace(), as_size(x), as_size(y)
    if name in ("floordiv", "mod", "truediv"):
        message = {"mod": "integer modulo by zero", "truediv": "division by zero"}
        wording = message.get(name, "integer division or modulo by zero")
        if not trace.facts.assume_at_least(right, 1):
            trace.require(right, "NE", 0, ZeroDivisionError, wording)
    if name == "truediv":
        return TracedNumber(float, (as_elements(x, float) / as_elements(y, float)).value)
    if name == "pow":
        return _int_power(x, y)
    if name in ("lshift", "rshift"):
        return _shifted(name, x, y)
    for number in (x, y):
        if not isinstance(number, Traced):
            as_elements(number, int)
    if name in _ON_SIZES:
        symbolic, compute = _ON_SIZES[name]
        return int_result(
            symbolic(left, right), lambda: compute(as_elements(x, int), as_elements(y, int))
        )
    for number, mask in ((x, right), (y, left)):
        if name == "and_" and isinstance(mask, int) and 0 <= mask < 2**62 and not mask & mask + 1:
            return on_ints("mod", number, mask + 1)
    return TracedNumber(
        int, getattr(operator, name)(as_elements(x, int), as_elements(y, int)).value
    )


def _shifted(name: str, x: Any, y: Any) -> Any:
    count = as_size(y)
    current_trace().require(count, "GE", 0, ValueError, "negative shift count")
    if isinstance(count, int) and count < 63:
        return on_ints("mul" if name == "lshift" else "floordiv", x, 1 << count)
    number, places = as_elements(x, int), as_elements(y, int)
    if name == "rshift":
        return TracedNumber(int, (number >> places).value)
    shifted = number << places
    check((shifted >> places).eq(number), OverflowError, _OVERFLOW)
    return TracedNumber(int, shifted.value)


def _int_power(x: Any, y: Any) -> Any:
    trace, exponent = current_trace(), as_size(y)
    if trace.facts.at_least(exponent, 0) is False:
        return operator.pow(TracedNumber(float, as_elements(x, float).value), y)
    if isinstance(exponent, int):
        return multiplied_out(+x, exponent, operator.mul) if exponent else 1
    message = "a compiled int cannot be raised to a negative int found at run time: use a float"
    trace.require(exponent, "GE", 0, ValueError, message)
    power = as_elements(x, int).apply(mhlo.POWER, as_elements(y, int))
    approximate = as_elements(x, float).apply(mhlo.POWER, as_elements(y, float))
    check(_is_near(power, approximate), OverflowError, _OVERFLOW)
    return TracedNumber(int, power.value)
