import re

import llvmlite.binding
import numpy as np
import pytest
import scipy.special
from support import strict
from support.accuracy import FUNCTIONS, HAS_LONG_DOUBLE, everywhere, largest_errors, ulps
from support.compare import assert_close
from support.strategies import sample, special_values
from support.value_tables import BFLOAT16, apply_all, pairs, spread

import stridewise as sw
from stridewise._pipeline import Lowered
from stridewise.ir.target import Target

each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])
needs_long_double = pytest.mark.skipif(not HAS_LONG_DOUBLE, reason="long double is only a double")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@needs_long_double
@each_float
def test_errors_are_under_3_ulp(dtype):
    errors = largest_errors(dtype, 10_000)
    assert {name: error for name, error in errors.items() if not error < 3} == {}


@needs_long_double
@each_float
def test_special_values_are_those_of_c(dtype):
    x, y = pairs(np.append(special_values(dtype), dtype([3, -3, 2**24 + 2, -(2**24) + 1])))
    for name, found in apply_all(FUNCTIONS, x, y).items():
        if "erf" in name:
            exact = getattr(scipy.special, name)(x.astype(float)).astype(np.longdouble)
        else:
            operands = (x, y) if name in ("power", "atan2") else (x,)
            exact = FUNCTIONS[name][0](*(each.astype(np.longdouble) for each in operands))
        assert ulps(found, exact).max() < 3, name


@each_float
def test_results_that_a_float_can_hold_are_exact(dtype):
    def exactly(name, expected, *operands):
        found = strict.jit(getattr(sw.hlo, name))(*(np.array(each, dtype) for each in operands))
        assert_close(found, np.array(expected, dtype), label=name)

    info = np.finfo(dtype)
    twos = np.arange(info.minexp - info.nmant, info.maxexp)
    tens, roots = range(11 if dtype is np.float32 else 23), np.arange(-255, 256)
    exactly("exp2", np.ldexp(1.0, twos), twos)
    exactly("log2", twos, np.ldexp(1.0, twos))
    exactly("log10", tens, [float(10**n) for n in tens])
    exactly("cbrt", roots, roots**3)
    powers = [(b, n) for b in range(-300, 300) for n in range(54) if abs(b**n) < 2**info.nmant]
    exactly("power", [b**n for b, n in powers], *zip(*powers, strict=True))
    exactly("power", np.ldexp(1.0, twos), np.full_like(twos, 2), twos)
    exactly("power", abs(roots), roots**2, np.full(roots.shape, 0.5))
    exactly("cosine", [1, -1], [0, np.pi])
    exactly("sine", [0, 1], [0, np.pi / 2])
    exactly("atan", [np.pi / 4, np.pi / 2], [1, np.inf])
    exactly("acos", [0, np.pi / 2, np.pi], [1, 0, -1])
    exactly("erfc", [1, 0, 2], [0, np.inf, -np.inf])


@each_float
def test_a_scalar_gets_the_bits_of_a_lane(dtype):
    x = np.append(sample(40, dtype) * 3, special_values(dtype))
    y = np.roll(x, 1)

    def function(a, b):
        return [
            getattr(sw.hlo, name)(*(a, b)[: 1 + (name in ("power", "atan2"))]) for name in FUNCTIONS
        ]

    compiled = strict.jit(function)
    scalars = np.array([compiled(a, b) for a, b in zip(x, y, strict=True)])
    assert_close(scalars.T, np.array(compiled(x, y)))


@needs_long_double
@each_float
def test_constant_powers_are_accurate_without_a_logarithm(dtype):
    def powers(x):
        exponents = (0, 1, 2, 3, 4, 5, 12, 63, -1, -2, -3, -6, -64, 0.5, 1.5, 2.5, -0.5, -1.5, -2.5)
        return {exponent: sw.hlo.power(x, spread(exponent, x)) for exponent in exponents}

    rng = np.random.default_rng(0)
    x = np.concatenate([special_values(dtype), everywhere(rng, dtype, 5000), sample(5000, dtype)])
    compiled = strict.jit(powers)
    assert "powf" not in compiled.lower(x).text("loops")
    for exponent, found in compiled(x).items():
        exact = np.power(x.astype(np.longdouble), np.full(x.shape, exponent, np.longdouble))
        assert ulps(found, exact).max() < 3, exponent


@each_float
def test_remainders_are_exact(dtype):
    rng = np.random.default_rng(0)
    divisors = sample(5000, dtype)
    multiples = divisors * np.rint(2 ** rng.uniform(0, np.finfo(dtype).nmant + 3, 5000)).astype(
        dtype
    )
    x = np.concatenate([multiples, sample(5000, dtype, 1) * 50, everywhere(rng, dtype, 5000)])
    y = np.concatenate([divisors, divisors, everywhere(rng, dtype, 5000)])
    assert_close(strict.jit(sw.hlo.remainder)(x, y), np.fmod(x, y))


@pytest.mark.parametrize(
    "target",
    [
        Target("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma"),
        Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
    ],
    ids=["avx2", "neon"],
)
def test_other_processors_need_no_more_of_a_library(target):
    def function(x, brain):
        narrowed = [sw.hlo.convert(x, dtype) for dtype in (np.float16, BFLOAT16, np.uint64)]
        return sw.hlo.power(sw.hlo.sine(x), sw.hlo.erf(x)), sw.hlo.log(brain), narrowed

    llvmlite.binding.initialize_all_targets()
    llvmlite.binding.initialize_all_asmprinters()
    traced = strict.jit(function).lower(np.ones(64), np.ones(64, BFLOAT16))
    text = Lowered(traced._mhlo, traced._signature, target).text("asm")
    called = set(re.findall(r"\t(?:callq|bl)\t([a-z_]\w+)", text))
    assert {name for name in called if not name.startswith(("sw", "main", "_Py"))} == {"sin"}
