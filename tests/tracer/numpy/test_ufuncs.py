"""Every elementwise ufunc, on every pair of special values of every dtype."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import strategies, strict
from support.compare import assert_same, check
from support.sources import evaluated
from support.strategies import DTYPES, laid_out, sample, special_values

UFUNCS = sorted(
    {u for u in vars(np).values() if isinstance(u, np.ufunc) and not u.signature} - {np.isnat},
    key=lambda ufunc: ufunc.__name__,
)
ROUNDED = {
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.hypot),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2, np.power),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh, np.float_power),
}
# These end with a sum that may cancel, in NumPy too, so their errors scale with its terms.
CANCELLING = {np.logaddexp, np.logaddexp2}
# Which of 0.0 and -0.0 these give depends on NumPy's instruction set.
EITHER_ZERO = {np.maximum, np.minimum, np.fmax, np.fmin}


def has_loop(ufunc, dtype):
    try:
        resolved = ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,) * ufunc.nout)
    except TypeError:
        return False
    return dtype.kind in "fcb" or resolved[0] == dtype


def apply(ufunc, x, y):
    if ufunc is np.power and x.dtype.kind == "i":
        y = y & 63
    if ufunc is np.reciprocal and x.dtype.kind in "biu":
        x = x | True  # NumPy converts 1 / 0 to an integer as the platform does.
    result = ufunc(*(x, y)[: ufunc.nin])
    return result + np.zeros((), x.dtype) if ufunc in EITHER_ZERO else result


def all_pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each.kind != "c"], ids=str)
@pytest.mark.parametrize(
    ("group", "ulps", "scale"),
    [(set(UFUNCS) - ROUNDED - CANCELLING, 0, 0), (ROUNDED, 4, 0), (CANCELLING, 2, 1)],
    ids=["exact", "rounded", "cancelling"],
)
def test_real_ufuncs(dtype, group, ulps, scale, backend):
    chosen = [ufunc for ufunc in UFUNCS if has_loop(ufunc, dtype) and ufunc in group]
    chosen = chosen or [np.logaddexp]  # Integers have no such loop, and are promoted.

    def program(x, y):
        return {ufunc.__name__: apply(ufunc, x, y) for ufunc in chosen}

    check(program, *all_pairs(special_values(dtype)), ulps=ulps, scale=scale, backend=backend)


@pytest.mark.parametrize("dtype", strategies.COMPLEX, ids=str)
def test_complex_ufuncs(dtype, backend):
    def program(x, y):
        return {u.__name__: apply(u, x, y) for u in UFUNCS if has_loop(u, x.dtype)}

    x, y = sample(37, dtype, seed=1), sample(37, dtype, seed=2)
    check(program, x, y, ulps=16, scale=1, backend=backend)


def test_complex_special_values(backend):
    def program(x, y):
        tests = np.isnan(x), np.isinf(x), np.isfinite(x), x == y, x != y, x < y, x >= y
        return tests, np.maximum(x, y), np.fmin(x, y), abs(x), np.conj(x), np.logical_and(x, y)

    check(program, *all_pairs(special_values(complex)), ulps=1, backend=backend)


def test_ldexp_rounds_once(backend):
    def program(*arrays):
        shifts = np.array([-(2**31), -2200, -1075, -1074, -150, -25, -1, 0, 20, 1100, 2097, 2**30])
        return [np.ldexp(x[:, None], shifts) for x in arrays]

    check(program, *map(special_values, strategies.FLOATS), backend=backend)


OPERATORS = [
    getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "and_", "lshift", "lt", "eq")
]


@given(strategies.broadcast_groups(2), st.data(), st.booleans())
def test_promotion_broadcasting_and_memory_order(shapes, data, dynamic):
    real = strategies.dtypes("biuf")
    x, y = (data.draw(strategies.arrays(shape, real, True, True)) for shape in shapes)
    chosen = [f for f in OPERATORS if not isinstance(attempt(f, x, y), TypeError)]
    check(lambda x, y: [f(x, y) for f in chosen], x, y, dynamic=dynamic)


def attempt(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (TypeError, OverflowError) as error:
        return error


@pytest.mark.parametrize("scalar", [True, 3, 2.5, 1 + 2j, np.int16(3), np.float32(2.5)], ids=repr)
def test_scalars_promote_alike_as_constants_and_as_arguments(scalar):
    def program(arrays, given):
        return [(x * given, given + x, np.where(x, x, given), x == given) for x in arrays]

    arrays = [sample(3, dtype) for dtype in DTYPES]
    check(program, arrays, scalar, ulps=1, backend="reference")
    with_constant = evaluated(f"lambda arrays: program(arrays, {scalar!r})", {**locals(), "np": np})
    check(with_constant, arrays, ulps=1, backend="reference")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u8"])
def test_python_int_must_fit_except_in_a_comparison(dtype):
    add, less = (lambda x, k: x + k), (lambda x, k: (x < k, k <= x, x == k, x.clip(None, abs(k))))
    x, adds, compares = special_values(dtype), strict.jit(add), strict.jit(less)
    for k in (5, -1, 127, 128, 256, -129, 2**40, -(2**62)):
        check(add, x, k, compiled=adds, raises=None)
        check(less, x, k, compiled=compares)
    check(lambda x: (x < 2**70, x > -1, x != 2**64 - 1, x.clip(-500, 2**70)), x)
    check(lambda x: x * 2**64, x, raises=True)


def test_int64_and_uint64_compare_exactly(backend):
    signed = np.array([-1, 0, 2**63 - 1, 2**53 + 1])[:, None]
    unsigned = np.array([0, 2**64 - 1, 2**63, 2**63 - 1, 2**53], np.uint64)
    check(lambda a, b: (a < b, b < a, a == b, b >= a, a != b), signed, unsigned, backend=backend)


def test_constant_exponents_and_divisors(backend):
    def exact(x, k, flags):
        powers = x**2, x**0.5, x**-1, x**0, x**1, np.power(x, 0.5), k**5, k**0, flags**2
        return powers, k // 4, k % 8, k // -3, k % 7, k // 1

    x, k = special_values(float), special_values(np.int32)
    check(exact, x, k, special_values(bool), backend=backend)
    check(lambda x: (x**3, x**4, x**-2, x**1.5, 2**x), x, ulps=4, backend=backend)


def test_negative_integer_power_raises_only_where_it_is_computed(backend):
    k, exponents = np.arange(3), np.array([1, -1, 2])
    check(lambda k: k**-1, k, raises=True, backend=backend)
    check(lambda k, e: k**e, k, exponents, raises=True, backend=backend)
    check(lambda k, e: k[:0] ** e, k, -1, backend=backend)
    check(lambda k, e: np.power(k, e, out=k, where=e > 0), k, exponents, backend=backend)


def test_out_where_dtype_and_order(backend):
    def program(x, y, out, whole):
        np.add(x, y, out=out, where=x > 0)
        np.modf(x * 3, out=(y, whole))
        np.multiply(x[0], 2.5, out=whole, casting="unsafe", where=[True, False, True, True])
        np.copyto(x, 7, where=y < 0)
        narrow = np.add(x, 1, dtype=np.float32), np.add(whole[0, 0], 1, dtype=complex)
        return narrow, np.negative(x, order="F"), np.subtract.outer(x[0], y), np.abs(x, out=x)

    x, y = sample((3, 4)), laid_out(sample((3, 4), seed=1), "stepped")
    check(program, x, y, np.ones((3, 4), "f4", "F"), np.zeros((3, 4)), backend=backend)


@pytest.mark.parametrize(
    "program",
    [
        lambda x, k: operator.iadd(k, x),
        lambda x, k: operator.itruediv(k, 2),
        lambda x, k: operator.iadd(x[0], x),
        lambda x, k: operator.iadd(np.broadcast_to(x, (2, 3)), 1),
        lambda x, k: x + k[:, :2],
        lambda x, k: x & 1,
        lambda x, k: -(x > 0),
        lambda x, k: x + None,
        lambda x, k: np.add(x, 1, where=k, out=x),
        lambda x, k: np.add(x, 1, out=x[0, 0]),
        lambda x, k: x.astype(int, casting="safe"),
        lambda x, k: np.where(x > 0, x),
        lambda x, k: np.copyto(k, 1.5),
    ],
)
def test_bad_operands_raise_as_in_numpy(program):
    check(program, sample((2, 3)), sample((2, 3), int), raises=True, backend="reference")


def test_broadcast_error_shows_the_shapes_of_each_call():
    add = strict.jit(lambda x, y: x + y, dynamic=True)
    for n in (3, 4):
        with pytest.raises(ValueError, match=rf"shapes \({n},\) \(7,\)"):
            add(np.ones(n), np.ones(7))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "u1", "c16"])
def test_clip_round_and_where(dtype, backend):
    def program(x, y):
        clips = x.clip(1, 5), np.clip(x, y, 6), np.clip(x, max=y), np.clip(x[1], 1, 2)
        rounds = x.round(), np.round(x, 1), np.round(y, -1), x[2].round(2)
        return [each + 0 for each in clips], rounds, np.where(x > y, x, 2), np.where(y[0], 1, 2.0)

    x = sample(19, dtype, special=dtype != "c16")
    check(program, x, sample(19, dtype, seed=1) * 9, backend=backend)


def test_clip_takes_the_options_of_a_ufunc():
    x = np.arange(6.0).reshape(2, 3)
    assert strict.jit(lambda x: x.clip(1, 4, order="F"))(x).flags.f_contiguous
    with pytest.raises(TypeError, match="Cannot cast ufunc 'clip' output"):
        strict.jit(lambda x, out: x.clip(1, 4, out=out))(x, x.astype(int))


def test_astype_between_all_dtypes(backend):
    arrays = [abs(sample(5, dtype)).astype(dtype) for dtype in DTYPES]
    check(lambda *xs: [x.astype(dtype) for x in xs for dtype in DTYPES], *arrays, backend=backend)


def test_a_float_that_does_not_fit_an_integer_saturates(backend):
    convert = strict.jit(lambda x: x.astype(np.int8), backend=backend)
    assert_same(convert(np.array([1e9, -np.inf, np.nan, -2.7])), np.int8([127, -128, 0, -2]))
