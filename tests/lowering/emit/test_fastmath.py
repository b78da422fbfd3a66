import numpy as np
from support import strict
from support.compare import assert_close
from support.strategies import sample

from stridewise.backends.cpu import jit


def square_less_one(x):
    return x * x - 1


def test_only_fastmath_contracts():
    x = np.full(20, 1 + 2.0**-30)
    assert_close(strict.jit(square_less_one)(x), np.full(20, 2.0**-29))
    contracted = 2.0**-29 + 2.0**-60 * jit.host().has_multiply_add
    assert_close(strict.jit(square_less_one, fastmath=True)(x), np.full(20, contracted))


def test_fastmath_keeps_math_functions_and_special_values():
    def function(x):
        return np.exp(x), np.sin(x), np.power(abs(x), x), x - x

    x = np.append(sample(100) * 30, [np.inf, -np.inf, np.nan])
    assert_close(
        np.array(strict.jit(function, fastmath=True)(x)), np.array(strict.jit(function)(x))
    )


def test_fastmath_keeps_integer_division_exact():
    def quotients(x, y):
        return x // y, (x + y) // y

    y = np.arange(1, 150, dtype=np.int16)
    assert_close(np.array(strict.jit(quotients, fastmath=True)(y * y, y)), np.array([y, y + 1]))
