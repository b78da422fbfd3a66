import math

import jax
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import strict
from support.against_lax import NUMBERS, REALS, assert_same, examples

from stridewise import hlo


def lowest(dtype):
    return np.array(np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf, dtype)


@examples(12)
def test_reduce(draw):
    x = draw.array(draw.shape(), draw.pick(REALS), -1, 1)
    y = draw.array(x.shape, draw.pick([x.dtype, np.int64]))
    axes, inits = draw.subset(range(x.ndim)), (np.zeros((), x.dtype), lowest(y.dtype))
    draw.agree(
        lambda x, y: (
            hlo.reduce(x, 0, axes, hlo.add),
            hlo.reduce((x, y), inits, axes, lambda a, b, c, d: (a + c, hlo.maximum(b, d))),
        ),
        lambda x, y: (
            lax.reduce(x, inits[0], lax.add, axes),
            lax.reduce((x, y), inits, lambda a, b: (a[0] + b[0], lax.max(a[1], b[1])), axes),
        ),
        x,
        y,
    )


@examples(12)
def test_dot_general(draw):
    batch, depth, dtype = draw.shape(0, 1), draw.shape(0, 2), draw.pick(NUMBERS)

    def operand():
        shape = batch + depth + draw.shape(0, 1)
        order = draw.permutation(range(len(shape)))
        axes = [order.index(k) for k in range(len(batch + depth))]
        return (
            draw.array([shape[k] for k in order], dtype, -1, 1),
            axes[len(batch) :],
            axes[: len(batch)],
        )

    (lhs, rhs), contracted, batched = zip(operand(), operand(), strict=True)
    draw.agree(
        lambda x, y: hlo.dot_general(x, y, *contracted, *batched),
        lambda x, y: lax.dot_general(x, y, (contracted, batched)),
        lhs,
        rhs,
    )


@examples(20)
def test_reduce_window(draw):
    x = draw.array(draw.shape(), draw.pick(REALS))
    window, strides = draw.ints(1, 3, x.ndim), draw.ints(1, 2, x.ndim)
    dilations = [[draw.pick([1, 1, 2]) for _ in x.shape] for _ in range(2)]
    padding = [draw.ints(-1 if size > 1 else 0, 2, 2) for size in x.shape]
    init, ours, theirs = draw.pick(
        [(np.zeros((), x.dtype), hlo.add, lax.add), (lowest(x.dtype), hlo.maximum, lax.max)]
    )

    def padded_first(x):
        """XLA aborts the process on some of these windows if it pads them itself."""
        config = [(*edges, step - 1) for edges, step in zip(padding, dilations[0], strict=True)]
        x = lax.pad(x, init, config)
        return lax.reduce_window(x, init, theirs, window, strides, window_dilation=dilations[1])

    draw.agree(
        lambda x: hlo.reduce_window(x, init, ours, window, strides, *dilations, padding),
        padded_first,
        x,
    )


def running(x, axis, reverse, combine=hlo.add, init=0):
    """Running totals, written as JAX writes them."""
    window, padding = [1] * x.ndim, [(0, 0)] * x.ndim
    window[axis] = length = x.shape[axis]
    padding[axis] = (0, length - 1) if reverse else (length - 1, 0)
    return hlo.reduce_window(x, init, combine, window, padding=padding)


@examples(12)
def test_windows_as_long_as_the_axis(draw):
    x = draw.array([max(size, 1) for size in draw.shape(1)], draw.pick(NUMBERS))
    axis, reverse = draw.int(0, x.ndim - 1), draw.flag()
    draw.agree(lambda x: running(x, axis, reverse), lambda x: lax.cumsum(x, axis, reverse), x)


def test_long_running_totals_take_linear_time():
    x = np.random.default_rng(0).integers(-9, 9, (3, 400_000))
    program = strict.jit(lambda x: (running(x, 1, False), running(x, 0, True, hlo.maximum, 2)))
    assert "sw.cumulative" in program.lower(x).text("lhlo")
    assert_same(program(x), (x.cumsum(1), np.maximum.accumulate(x[::-1].clip(2))[::-1]))


@examples(16)
def test_select_and_scatter(draw):
    dtype = draw.pick([np.float32, np.float64, ml_dtypes.bfloat16])
    x = draw.array([max(size, 3) for size in draw.shape(1)], dtype)
    window, strides = draw.ints(1, 3, x.ndim), draw.ints(1, 3, x.ndim)
    padding = [draw.ints(0, size - 1, 2) for size in window]

    def pooled(x):
        return lax.reduce_window(x, lowest(x.dtype), lax.max, window, strides, padding)

    draw.agree(
        lambda x, source: hlo.select_and_scatter(
            x, source, 0, lambda a, b: a >= b, hlo.add, window, strides, padding
        ),
        lambda x, source: jax.vjp(pooled, x)[1](source),
        x,
        draw.array(jax.eval_shape(pooled, x).shape, dtype),
    )


@examples(16)
def test_sort(draw):
    keys = draw.array(draw.shape(1), draw.pick([*REALS, np.bool_]))
    axis = draw.int(-keys.ndim, keys.ndim - 1)
    draw.agree(
        lambda *both: hlo.sort(both, lambda a, b, *_: hlo.compare(a, b, "LT"), axis, True),
        lambda *both: lax.sort(both, axis, is_stable=True),
        keys,
        draw.array(keys.shape, None, -50, 50),
    )


@examples(10)
def test_top_k(draw):
    x = draw.array(draw.shape(1), draw.pick(REALS))
    k = x.shape[-1] - draw.int(0, x.shape[-1])
    draw.agree(lambda x: hlo.top_k(x, k), lambda x: lax.top_k(x, k), x)


@pytest.mark.parametrize("k", [1, 120, 190])
def test_top_k_puts_floats_in_total_order(k):
    x = np.random.default_rng(0).choice([0.0, np.nan, -0.0, np.inf, -np.inf], (3, 200))
    assert_same(strict.jit(lambda x: hlo.top_k(x, k))(x), lax.top_k(x, k))


def test_one_version_sorts_every_length():
    program = strict.jit(lambda x: hlo.sort(x, lambda a, b: a < b), dynamic=True)
    for length in [*range(2, 40), 1023, 1024, 1025, 30_000]:
        x = np.random.default_rng(length).random((5, length))
        assert_same(program(x), np.sort(x))
    assert program.cache_info().compiles == 1


@pytest.mark.parametrize("comparator", [np.not_equal, np.equal, np.less])
def test_a_sort_permutes_whatever_its_comparator_answers(comparator):
    x = np.random.default_rng(0).choice([1.0, 2.0, math.nan, -3.0], 1001)
    assert_same(np.sort(strict.jit(lambda x: hlo.sort(x, comparator))(x)), np.sort(x))
