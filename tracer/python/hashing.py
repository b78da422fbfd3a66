"""Numbers and tuples of numbers as keys: CPython's hashes of them, and when two are one key."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from ...ir.core import Value, types_of
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import fits_i64
from ...ir.types import I64
from ..arrays.elements import Elements
from ..arrays.values import Traced, TracedNumber
from ..context import current_trace
from .mixed import by_tag, dtype_of, identity, is_any_number, is_mixed, serves, variants, widened
from .scalars import constant

# No hash has this value, since it is how CPython reports an error.
NO_HASH = -1
_BITS = 61
_MODULUS, _OF_INFINITY = 2**_BITS - 1, 314159
# A tuple's hash is a form of xxHash, with these primes as signed integers.
_PRIME_1, _PRIME_2 = 11400714785074694791 - 2**64, 14029467366897019727 - 2**64
_PRIME_5 = 2870177450012600261


def numbers_in(key: object) -> Iterator[object]:
    if issubclass(type(key), tuple):
        assert isinstance(key, tuple)
        for part in key:
            yield from numbers_in(part)
    else:
        yield key


def is_key(thing: object) -> bool:
    """Whether this is made of real numbers that an int64 or a float64 can hold."""
    numbers = list(numbers_in(thing))
    options = (x for number in numbers for x in variants(number).values())
    return bool(numbers) and all(map(is_any_number, numbers)) and all(map(_is_real, options))


def _is_real(number: object) -> bool:
    if type(number) is int:
        return fits_i64(number)
    dtype = dtype_of(number)
    is_ordinary = isinstance(number, Traced) or number == number
    return dtype.kind in "biuf" and dtype != np.uint64 and dtype.char != "g" and is_ordinary


def is_known(key: object) -> bool:
    return not any(isinstance(each, Traced) or is_mixed(each) for each in numbers_in(key))


def nesting_of(key: object) -> Hashable:
    """Keys that differ in this are never equal."""
    return tuple(map(nesting_of, key)) if type(key) is not int and isinstance(key, tuple) else None


def _may_be_float(number: object) -> bool:
    return any(dtype_of(each).kind == "f" for each in variants(number).values())


def hash_of(key: object) -> Elements:
    """Any value for a NaN, whose hash goes by its address."""
    if is_known(key):
        return Elements(constant(hash(key)))
    if issubclass(type(key), tuple):
        assert isinstance(key, tuple)
        return _of_tuple(list(map(hash_of, key)))
    if not _may_be_float(key):
        return _of_integer(Elements(widened(key, int)))
    if not is_mixed(key) or serves(key):
        return _of_float(Elements(widened(key, float)))
    hashes = {kind: hash_of(option).value for kind, option in variants(key).items()}
    return Elements(by_tag(key.tag.read(), hashes, I64))


def _valid(hashed: Elements, otherwise: int) -> Elements:
    return hashed.eq(NO_HASH).select(otherwise, hashed)


def shifted_right(bits: Elements, count: Elements | int) -> Elements:
    return bits.apply(mhlo.SHIFT_RIGHT_LOGICAL, count)


def _of_integer(number: Elements) -> Elements:
    """A branch keeps the division, which few keys need, out of the way to the first slot."""
    is_small = (number > -_MODULUS) & (number < _MODULUS)
    return _valid(chosen(is_small, lambda: number, lambda: number % _MODULUS), -2)


def chosen(test: Elements, *paths: Callable[[], Elements]) -> Elements:
    """One of two scalars, of which the other is not computed."""
    build = current_trace().build
    regions = tuple(build.region((), lambda: [path().value]) for path in paths)  # noqa: B023
    return Elements(build(mhlo.If(test.value, regions, types_of(regions[0].results))))


def _of_float(number: Elements) -> Elements:
    """Modulo a Mersenne prime, multiplying by a power of two is a rotation."""
    bits = number.bits
    exponent, fraction = shifted_right(bits, 52) & 0x7FF, bits & (2**52 - 1)
    mantissa = (exponent > 0).select(fraction | 2**52, fraction)
    turn = (exponent.maximum(1) + -1075 % _BITS) % _BITS
    rotated = ((mantissa << turn) & _MODULUS) | (mantissa >> (turn.like(_BITS) - turn))
    magnitude = exponent.eq(0x7FF).select(_OF_INFINITY, rotated)
    return _valid((bits < 0).select(-magnitude, magnitude), -2)


def _of_tuple(hashes: list[Elements]) -> Elements:
    total = hashes[0].like(_PRIME_5)
    for each in hashes:
        total += each * _PRIME_2
        total = ((total << 31) | shifted_right(total, 33)) * _PRIME_1
    return _valid(total + (len(hashes) ^ _PRIME_5 ^ 3527539), 1546275796)


def are_equal(key: object, other: object, hashed: Elements, other_hash: Elements) -> Elements:
    """For keys of one nesting. Hashes tell apart the integers that round to one float."""
    tests, has_floats = [], False
    for pair in zip(numbers_in(key), numbers_in(other), strict=True):
        kind = float if any(map(_may_be_float, pair)) else int
        tests.append(Elements(widened(pair[0], kind)).eq(Elements(widened(pair[1], kind))))
        has_floats |= kind is float
    return functools.reduce(operator.and_, tests + [hashed.eq(other_hash)] * has_floats)


def has_no_nan(key: object) -> Value | None:
    """None if that is certain."""
    floats = (x for x in numbers_in(key) if _may_be_float(x) and not is_known(x))
    tests = [~Elements(widened(each, float)).is_nan() for each in floats]
    return functools.reduce(operator.and_, tests).value if tests else None


def name_of(key: object) -> Hashable:
    """Equal for keys that are sure to be the same, as two readings of `keys[i]` are."""
    if issubclass(type(key), tuple):
        assert isinstance(key, tuple)
        return tuple(map(name_of, key))
    if is_mixed(key):
        return key.tag.held, tuple(map(name_of, key.options.values()))
    is_size = isinstance(key, TracedNumber) and not isinstance(key.held, Value)
    return _source(key.read()) if isinstance(key, Traced) and not is_size else identity(key)


def _source(value: Value) -> Hashable:
    op = value.producer
    return (_source(op.operand), op.box) if isinstance(op, tensor.ExtractSlice) else value
