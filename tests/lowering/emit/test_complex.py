import sys

import numpy as np
import pytest
from support import strict
from support.accuracy import HAS_LONG_DOUBLE, between, everywhere, exponents, near
from support.compare import assert_close
from support.strategies import sample
from support.value_tables import PRIMITIVES_BY_NAME, apply_all, complex_of, pairs, spread

import stridewise as sw

each_width = pytest.mark.parametrize("real", [np.float32, np.float64])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FROM_C = (
    *("abs", "sqrt", "exponential", "log", "sine", "cosine", "tan", "sinh", "cosh", "tanh"),
    *("asin", "acos", "atan", "asinh", "acosh", "atanh"),
)


def special_points(real):
    sizes = np.array([0, 0.5, 1, 2, np.inf], real)
    return complex_of(*pairs(np.concatenate([sizes, -sizes, real([np.nan])])))


def assert_parts_close(found, expected, ulps, label, scale=0.0):
    assert_close(found.real, expected.real, ulps, scale, f"real part of {label}")
    assert_close(found.imag, expected.imag, ulps, scale, f"imaginary part of {label}")


@pytest.mark.skipif(not HAS_LONG_DOUBLE, reason="long double is only a double")
@each_width
def test_functions_follow_c99_over_the_whole_plane(real):
    rng, special = np.random.default_rng(0), special_points(real)
    ranges = (everywhere, between(-3, 3), near(0), near(1), exponents)
    scattered = [complex_of(x(rng, real, 100), y(rng, real, 100)) for x in ranges for y in ranges]
    z = np.concatenate([special, *scattered])
    for name, found in apply_all(FROM_C, z, z).items():
        expected = PRIMITIVES_BY_NAME[name].meaning(z.astype(np.clongdouble)).astype(found.dtype)
        # Where a part of the logarithm cancels to nothing, only the whole has a relative error.
        assert_parts_close(found, expected, 6, name, np.finfo(real).eps * (name == "log"))
        on_cuts = np.isfinite(z) & (np.arange(z.size) < special.size)
        signs = (np.signbit([w.real, w.imag])[:, on_cuts] for w in (found, expected))
        np.testing.assert_array_equal(*signs, err_msg=name)


@each_width
def test_arithmetic_has_numpys_special_values(real):
    names = ("add", "subtract", "multiply", "divide", "maximum", "minimum", "sign", "power")
    z, w = pairs(special_points(real))
    for name, found in apply_all(names, z, w).items():
        expected = PRIMITIVES_BY_NAME[name].meaning(*(z, w)[: PRIMITIVES_BY_NAME[name].arity])
        if name == "power" and sys.platform != "linux":  # C does not say, and we follow glibc.
            found, expected = (each[np.isfinite(z) & np.isfinite(w)] for each in (found, expected))
        is_finite = np.isfinite(expected)
        assert_close(
            found[is_finite], expected[is_finite], 16 if name == "power" else 2, label=name
        )
        np.testing.assert_array_equal(np.isfinite(found), is_finite, name)


@each_width
def test_division_and_magnitude_do_not_overflow_needlessly(real):
    for size in (np.finfo(real).max / 16, np.finfo(real).smallest_normal):
        z = complex_of(real([3, -4]) * size, real([4, 3]) * size)
        found = apply_all(("divide", "abs"), z, z[::-1].copy())
        assert_close(found["divide"], np.array([-1j, 1j], z.dtype), 4)
        assert_close(found["abs"], real([5, 5]) * size, 1)


def test_scalars_multiply_as_pythons_do():
    multiply = strict.jit(sw.hlo.multiply)
    for z, w in sample((20, 2), np.complex128):
        assert multiply(z, w) == complex(z) * complex(w)


def test_constant_whole_powers_are_products():
    z = sample(50, np.complex128)
    cube = strict.jit(lambda z: sw.hlo.power(z, spread(3, z)))
    assert "math." not in cube.lower(z).text("loops")
    assert_close(cube(z), z**3, 2)
