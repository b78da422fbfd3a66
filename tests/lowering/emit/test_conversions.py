import jax
import ml_dtypes
import numpy as np
import pytest
from support import strict
from support.accuracy import everywhere
from support.strategies import sample
from support.value_tables import BFLOAT16, EVERY_DTYPE, awkward

import stridewise as sw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same_bits(found, expected):
    """Except that any NaN will do for another."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    kept = ~(np.isnan(found) & np.isnan(expected))
    assert found[kept].tobytes() == expected[kept].tobytes(), (found, expected)


@pytest.mark.parametrize("source", EVERY_DTYPE, ids=str)
def test_conversions_give_the_reference_meaning(source):
    def function(x):
        return [sw.hlo.convert(x, target) for target in EVERY_DTYPE]

    x = awkward(source)
    expected = strict.jit(function, backend="reference")(x)
    for found, wanted in zip(strict.jit(function)(x), expected, strict=True):
        assert_same_bits(found, wanted)


def test_floats_saturate_and_nan_is_zero(backend):
    x = np.array([np.nan, -np.inf, -128.9, -0.9, 127.9, 255.9, 2.0**63, np.inf])
    dtypes = (np.int8, np.uint8, np.int64)
    found = strict.jit(lambda x: [sw.hlo.convert(x, each) for each in dtypes], backend=backend)(x)
    assert [each.tolist() for each in found] == [
        [0, -128, -128, 0, 127, 127, 127, 127],
        [0, 0, 0, 0, 127, 255, 255, 255],
        [0, -(2**63), -128, 0, 127, 255, 2**63 - 1, 2**63 - 1],
    ]


@pytest.mark.parametrize("narrow", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_narrowing_rounds_once(narrow):
    """Rounding to f32 first would turn a number just beside a tie into the tie."""
    values = np.arange(2**15, dtype=np.uint16).view(narrow).astype(float)
    low, high = values[np.isfinite(values)][:-1], values[np.isfinite(values)][1:]
    ties = (low + high) / 2
    even = np.where(np.arange(len(low)) % 2, high, low)
    x = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    convert = strict.jit(lambda x: sw.hlo.convert(x, narrow))
    assert_same_bits(convert(x), np.stack([low, even, high]).astype(narrow))
    assert_same_bits(convert(-x), -np.stack([low, even, high]).astype(narrow))


def test_large_integers_round_once_to_bfloat16():
    tie = 2**62 + 2**54
    x = np.array([tie - 1, tie, tie + 1, -tie - 1, -tie])
    found = strict.jit(lambda x: sw.hlo.convert(x, BFLOAT16))(x).astype(float) / 2**62
    assert found.tolist() == [1, 1, 1 + 2**-7, -1 - 2**-7, -1]


@pytest.mark.parametrize(("wide", "narrow"), [("f8", "u1"), ("i4", "f2"), ("c16", "c8")])
def test_bitcasts_between_widths_keep_the_bytes(wide, narrow):
    x = sample((3, 21), wide)
    pieces = strict.jit(lambda x: sw.hlo.bitcast_convert(x, narrow))(x)
    assert (pieces.dtype, pieces.shape[:2], pieces.tobytes()) == (narrow, x.shape, x.tobytes())
    assert_same_bits(strict.jit(lambda x: sw.hlo.bitcast_convert(x, wide))(pieces), x)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_reduce_precision_agrees_with_lax(dtype, backend):
    formats = [(5, 10), (8, 7), (4, 3), (2, 0), (3, 60), (11, 52)]
    scattered = everywhere(np.random.default_rng(0), dtype, 300).astype(dtype)
    x = np.concatenate([awkward(dtype), scattered, (np.arange(-99, 99) / 8).astype(dtype)])
    ours = strict.jit(lambda x: [sw.hlo.reduce_precision(x, *f) for f in formats], backend=backend)
    with jax.enable_x64():
        expected = jax.jit(lambda x: [jax.lax.reduce_precision(x, *f) for f in formats])(x)
    for found, wanted in zip(ours(x), expected, strict=True):
        assert_same_bits(found, np.asarray(wanted))
