"""The `math` and `cmath` modules: NumPy's functions on Python's numbers, with Python's errors."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...ir.dialects import mhlo
from ..arrays.values import Traced, TracedNumber, as_size, new_result, python_int
from ..context import current_trace
from ..numpy import conversions
from .calls import interpreted, substitutes
from .scalars import converted, type_of

_ALIASES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "atan2": "arctan2"}
_ALIASES |= {"asinh": "arcsinh", "acosh": "arccosh", "atanh": "arctanh", "pow": "power"}
# Defined for every number, or failing only by overflow, or also outside a domain or at a pole.
_TOTAL = "asinh atan atan2 cbrt copysign degrees fabs hypot nextafter radians tanh"
_OVERFLOWING = "cosh exp exp2 expm1 sinh"
_PARTIAL = "acos acosh asin atanh cos fmod log10 log1p log2 sin sqrt tan"


def _real(number: Any) -> Any:
    if issubclass(type_of(number), complex):
        raise TypeError("must be real number, not complex")
    if not isinstance(number, Traced):
        return np.float64(math.ldexp(number, 0))
    return new_result(converted(conversions.to_float(number), float))


def _python(result: Any) -> Any:
    return TracedNumber(type(result.dtype.type().item()), result.read())


def _require(holds: Any, error: type[Exception]) -> None:
    message = "math domain error" if error is ValueError else "math range error"
    current_trace().check(holds.read(), error, message)


def _checked(result: Any, operands: list[Any], at_infinity: type[Exception] | None) -> Any:
    """As in C: a NaN from numbers is outside the domain, and an infinity is a pole or overflow."""
    given: Any = functools.reduce(np.logical_or, map(np.isnan, operands))
    _require(~np.isnan(result) | given, ValueError)
    if at_infinity:
        given = functools.reduce(np.logical_or, (~np.isfinite(each) for each in operands))
        _require(~np.isinf(result) | given, at_infinity)
    return _python(result)


def _wrapped(ufunc: Callable[..., Any], error: type[Exception] | None) -> Callable[..., Any]:
    def function(*numbers: Any) -> Any:
        operands = list(map(_real, numbers))
        result = ufunc(*operands)
        return _checked(result, operands, error) if error else _python(result)

    return function


for _names, _error in ((_TOTAL, None), (_OVERFLOWING, OverflowError), (_PARTIAL, ValueError)):
    for _name in _names.split():
        substitutes(getattr(math, _name))(_wrapped(getattr(np, _ALIASES.get(_name, _name)), _error))
for _name in ("isfinite", "isinf", "isnan"):
    substitutes(getattr(math, _name))(_wrapped(getattr(np, _name), None))


def _primitive(primitive: mhlo.Primitive) -> Callable[[Any], Any]:
    return lambda x: new_result(current_trace().build(primitive(x.read())))


substitutes(math.erf)(_wrapped(_primitive(mhlo.ERF), None))
substitutes(math.erfc)(_wrapped(_primitive(mhlo.ERFC), None))
substitutes(math.lgamma)(_wrapped(_primitive(mhlo.LGAMMA), ValueError))
substitutes(math.hypot)(_wrapped(lambda *xs: functools.reduce(np.hypot, xs, np.float64(0)), None))
_natural_log = _wrapped(np.log, ValueError)


@substitutes(math.sqrt)
def _sqrt(x: Any) -> Any:
    _require(~((x := _real(x)) < 0), ValueError)
    return _python(np.sqrt(x))


@substitutes(math.log)
def _log(x: Any, *base: Any) -> Any:
    top, *bottom = (_natural_log(n) if isinstance(n, Traced) else math.log(n) for n in (x, *base))
    return top / bottom[0] if bottom else top


@substitutes(math.pow)
def _pow(x: Any, y: Any) -> Any:
    x, y = _real(x), _real(y)
    _require(~((x == 0) & (y < 0) & np.isfinite(y)), ValueError)
    return _checked(np.power(x, y), [x, y], OverflowError)


def _to_integer(ufunc: np.ufunc, x: Any) -> Any:
    is_integer = issubclass(type_of(x), int | np.integer)
    return conversions.to_int(x if is_integer else ufunc(_real(x)))


for _name in ("ceil", "floor", "trunc"):
    substitutes(getattr(math, _name))(functools.partial(_to_integer, getattr(np, _name)))


@substitutes(math.gcd)
def _gcd(*integers: Any) -> Any:
    wide: Any = (new_result(converted(python_int(as_size(n)), int)) for n in integers)
    return _python(functools.reduce(np.gcd, wide, np.int64(0)))


@substitutes(math.prod)
@interpreted
def _prod(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@substitutes(math.dist)
@interpreted
def _dist(p: Any, q: Any, /) -> float:
    return math.hypot(*[float(a) - float(b) for a, b in zip(p, q, strict=True)])


@substitutes(math.isclose)
@interpreted
def _isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = float(a), float(b)
    if a == b or math.isinf(a) or math.isinf(b):
        return bool(a == b)
    return bool(abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


@substitutes(math.isqrt)
@interpreted
def _isqrt(n: Any, /) -> int:
    n = len(range(n)) if n >= 0 else -1
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(math.sqrt(n))
    return root - 1 if root and root > n // root else root


def _complex_function(ufunc: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def function(z: Any) -> Any:
        z = new_result(converted(conversions.to_complex(z), complex))
        result = ufunc(z)
        _require(np.isfinite(result) | ~np.isfinite(z), OverflowError)
        return _python(result)

    return function


for _name in ("cos", "cosh", "exp", "sin", "sinh", "sqrt"):
    substitutes(getattr(cmath, _name))(_complex_function(getattr(np, _name)))
