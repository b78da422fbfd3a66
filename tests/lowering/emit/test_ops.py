import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from support import strict
from support.compare import assert_close
from support.strategies import arrays, laid_out
from support.value_tables import (
    EVERY_DTYPE,
    PRIMITIVES_BY_NAME,
    apply_all,
    awkward,
    names_for,
    pairs,
    spread,
)

import stridewise as sw
from stridewise.ir.dialects.mhlo import DIRECTIONS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT = """add subtract multiply divide remainder maximum minimum negate abs sign square copy floor
ceil round_nearest_even round_nearest_afz is_finite is_inf is_pos_inf is_neg_inf next_after real
imag complex conj sqrt""".split()  # noqa: SIM905
SPECIAL = ("lgamma", "digamma", "polygamma", "zeta")

# Where `jax.lax` has another name for an op.
IN_LAX = {
    "subtract": lax.sub,
    "multiply": lax.mul,
    "divide": lax.div,
    "remainder": lax.rem,
    "power": jax.numpy.power,
    "maximum": lax.max,
    "minimum": lax.min,
    "negate": lax.neg,
    "copy": jax.numpy.copy,
    "and_": lax.bitwise_and,
    "or_": lax.bitwise_or,
    "xor": lax.bitwise_xor,
    "not_": lax.bitwise_not,
    "popcnt": lax.population_count,
    "count_leading_zeros": lax.clz,
    "round_nearest_afz": lax.round,
    "round_nearest_even": jax.numpy.rint,
    "is_inf": jax.numpy.isinf,
    "is_pos_inf": jax.numpy.isposinf,
    "is_neg_inf": jax.numpy.isneginf,
    "next_after": lax.nextafter,
    "real": jax.numpy.real,
    "imag": jax.numpy.imag,
    "conj": jax.numpy.conj,
    "exponential": lax.exp,
    "exponential_minus_one": lax.expm1,
    "log_plus_one": lax.log1p,
    "log2": jax.numpy.log2,
    "log10": jax.numpy.log10,
    "sine": lax.sin,
    "cosine": lax.cos,
}


def comparable(array):
    """NumPy's `finfo` does not know bfloat16, whose every value an f32 holds."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@pytest.mark.parametrize("dtype", [each for each in EVERY_DTYPE if each.kind != "c"], ids=str)
def test_awkward_values_give_the_reference_meaning(dtype):
    names = [name for name in names_for(dtype) if name not in SPECIAL]
    x, y = pairs(awkward(dtype))
    found, expected = apply_all(names, x, y), apply_all(names, x, y, backend="reference")
    for name in names:
        ulps = 0 if name in EXACT else 2**17 if dtype.name == "bfloat16" else 4
        assert found[name].dtype == expected[name].dtype
        assert_close(comparable(found[name]), comparable(expected[name]), ulps, label=name)


@pytest.mark.parametrize("dtype", EVERY_DTYPE, ids=str)
def test_compare_select_and_clamp_give_the_reference_meaning(dtype):
    def function(x, y):
        orders = [None, "TOTALORDER"] if dtype.kind in "fV" else [None]
        compared = [sw.hlo.compare(x, y, way, order) for way in DIRECTIONS for order in orders]
        return *compared, sw.hlo.select(compared[-1], x, y), sw.hlo.clamp(y[1], x, y)

    x, y = pairs(awkward(dtype))
    expected = strict.jit(function, backend="reference")(x, y)
    for found, wanted in zip(strict.jit(function)(x, y), expected, strict=True):
        assert_close(comparable(found), comparable(wanted))


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64])
def test_constant_and_scalar_integer_operands(dtype):
    def function(x):
        functions = (sw.hlo.divide, sw.hlo.remainder, sw.hlo.power, sw.hlo.shift_left)
        operands = [np.array(each).astype(dtype) for each in (0, 7, -1)]
        return [each(x, spread(y, x)) for each in functions for y in (*operands, x[0], x[3])]

    x = awkward(dtype)
    expected = strict.jit(function, backend="reference")(x)
    assert_close(np.array(strict.jit(function)(x)), np.array(expected))


@functools.cache
def with_both(dtype):
    """Functions that apply every op, compiled by us and by XLA."""
    refused_by_lax = {"b": ("add", "multiply"), "c": ("cbrt",)}.get(dtype.kind, ())
    names = [name for name in names_for(dtype) if name not in refused_by_lax]

    arities = {name: PRIMITIVES_BY_NAME[name].arity for name in names}

    def table(find):
        return lambda *x: {name: find(name)(*x[:arity]) for name, arity in arities.items()}

    ours = strict.jit(table(lambda name: getattr(sw.hlo, name)), dynamic=True)
    return ours, jax.jit(table(lambda name: IN_LAX.get(name) or getattr(lax, name)))


@pytest.mark.parametrize("dtype", list(map(np.dtype, ["?", "i1", "u4", "i8", "f8", "c8"])), ids=str)
@settings(max_examples=10)
@given(data=st.data())
def test_every_op_agrees_with_lax(dtype, data):
    x, y = (data.draw(arrays((37,), dtype)) for _ in range(2))
    x, y = laid_out(x, "stepped"), y.copy()  # One pair of layouts needs only one compilation.
    ours, theirs = with_both(dtype)
    with jax.enable_x64():
        expected = jax.tree.map(np.asarray, theirs(x, y))
    for name, found in ours(x, y).items():
        # JAX leaves an integer's negative power undefined.
        kept = y >= 0 if name == "power" and dtype.kind == "i" else slice(None)
        is_exact = name in EXACT and dtype.kind != "c"
        # XLA's own errors set these tolerances: other tests measure ours.
        ulps, scale = (0, 0) if is_exact else (256, 1)
        assert_close(found[kept], expected[name][kept], ulps, scale, name)
