"""Traced Python numbers keep Python's arithmetic, and values that are not known are refused."""

import itertools
import math
import operator

import numpy as np
import pytest
from support import strict
from support.compare import check
from support.sources import evaluated

import stridewise as sw

INTS = [0, 1, -1, 2, 7, -7, 63, 2**31, 2**53 + 1, 2**62, -(2**63), 2**63 - 1]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 3.0, 2.0**53, 2.0**63, 1e300, math.inf, -math.inf, math.nan]
ARITHMETIC = [getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod")]


@pytest.mark.parametrize(
    "function",
    [*ARITHMETIC, operator.lshift, operator.rshift, operator.pow, operator.and_, operator.xor],
)
def test_ints_are_exact_and_exit_to_grow(function, backend):
    def program(k):
        return function(k.item(0), k.item(1))

    compiled = strict.jit(program, backend=backend)
    for x, y in itertools.product(INTS, INTS):
        is_growing = function in (operator.lshift, operator.pow)
        if is_growing and (y > 63 or (y < 0 and function is operator.pow)):
            continue
        exact = function(x, y) if y > 0 or function in ARITHMETIC[:3] else None
        exact = 2**63 if (function, x, y) == (operator.floordiv, -(2**63), -1) else exact
        grows = exact is not None and not -(2**63) <= exact < 2**63
        check(program, np.array([x, y]), compiled=compiled, raises=None, exits=grows)


@pytest.mark.parametrize("function", [*ARITHMETIC, operator.truediv, operator.pow])
def test_floats(function, backend):
    def program(x, y):
        return function(x, y)

    compiled = strict.jit(program, backend=backend)
    for x, y in itertools.product(FLOATS, FLOATS):
        is_power = function is operator.pow
        is_complex = is_power and -math.inf < x < 0 and y % 1 > 0
        check(program, x, y, compiled=compiled, raises=None, ulps=is_power, exits=is_complex)


def test_ints_and_floats_compare_exactly(backend):
    def program(k, x):
        return k < x, k == x, x <= k, k != x, k > 2**70, k >= 0

    compiled = strict.jit(program, backend=backend)
    for k, x in itertools.product(INTS, FLOATS):
        check(program, k, x, compiled=compiled)


def test_other_operations_and_their_types(backend):
    def program(k, x, z):
        flag = x > 0
        bools = flag & True, flag + flag, -flag, flag * 2.5, flag ^ (k > 1)
        ints = -k, ~k, abs(k), divmod(k, 3), k / 4, k**3, 2**k, k & 7, k >> 1, k.bit_length()
        floats = round(x), math.floor(x), math.ceil(x), math.trunc(x), x**2, x.is_integer(), +x
        mixed = z * x, z / k, abs(z), z.real, z.conjugate(), z == k, k + np.int8(1), x.imag
        return bools, ints, floats, mixed, [0] * abs(k), k == "k"

    compiled = strict.jit(program, backend=backend)
    for k, x in [(5, 2.5), (-3, -3.5), (0, 1.0), (1, math.nan), (1, math.inf)]:
        check(program, k, x, 3 - 4j, compiled=compiled, raises=None, ulps=2)


def test_rounding_to_digits_is_of_the_exact_value():
    def program(x):
        return round(x, 0), round(x, 1), round(x, 2), round(x, 15), round(x, 22)

    compiled = strict.jit(program)
    for x in [*FLOATS, *(k / 200 for k in range(-600, 600, 5)), 2.675, -0.05, 5e-324, 1e15 + 0.25]:
        check(program, x, compiled=compiled)


def test_a_product_of_arguments_is_checked_in_later_calls():
    def program(x, k):
        cube = k * k * k
        return x < cube, cube if cube > -(2**63) else 0

    compiled = strict.jit(program)
    for k in (3, -3, 2_000_000):
        check(program, np.array([5, 2**62]), k, compiled=compiled)
    check(program, np.array([5, 2**62]), 3_000_000, compiled=compiled, exits=True)


def test_arithmetic_on_sizes_needs_no_checks():
    def program(x, k):
        return (x.shape[0] - 1) // 2 + k * k, x.size % 3

    lowered = strict.jit(program, dynamic=True).lower(np.ones(4), 3)
    assert "sw.check" not in lowered.text("mhlo")


def function_of(expression):
    return evaluated(f"lambda x, k: {expression}", globals())


def test_a_condition_known_at_entry_becomes_a_guard():
    program = function_of("x * 2 if x.shape[0] > k else -x")
    compiled = strict.jit(program, dynamic=True)
    for n, k in itertools.product(range(5), range(4)):
        check(program, np.arange(n), k, compiled=compiled)
    assert compiled.cache_info().compiles == 2


@pytest.mark.parametrize(
    "expression",
    [
        "{x[0]: x}",
        "x.astype(object)",
        "x.ctypes",
        "x[: x.argmax()].squeeze()",
    ],
)
def test_what_cannot_be_known_is_refused_with_its_line(expression):
    with pytest.raises(sw.TraceError, match=r"<generated \d+>:1"):
        strict.jit(function_of(expression))(np.ones(2), 1)


@pytest.mark.parametrize(
    "expression", ["1 if x[0] > 0 else 2", "[1, 2][x.argmax()]", "f'{x[0]:.2f}'"]
)
def test_choices_and_text_may_depend_on_the_data(expression):
    check(function_of(expression), np.ones(2), 1)


def test_no_traced_value_is_left_in_a_traceback():
    with pytest.raises(LookupError) as raised:
        strict.jit(function_of("[x := x * 2, {}[k]]"))(np.ones(1), "missing")
    assert raised.traceback[-1].frame.f_locals["x"].tolist() == [2.0]
