import functools

import numpy as np
from jax import lax
from support import strict
from support.against_lax import INDEX_DTYPES, NUMBERS, assert_same, examples

from stridewise import hlo


@examples(10)
def test_broadcast_in_dim(draw):
    shape = draw.shape()
    axes = draw.subset(range(len(shape)))
    x = draw.array([draw.pick([shape[axis], 1]) for axis in axes])
    draw.agree(
        lambda x: hlo.broadcast_in_dim(x, shape, axes),
        lambda x: lax.broadcast_in_dim(x, shape, axes),
        x,
    )


@examples(10)
def test_reshape_transpose_and_reverse(draw):
    x = draw.array(draw.shape())
    order, flipped = draw.permutation(range(x.ndim)), draw.subset(range(x.ndim))

    def rearranged(reshape, transpose, reverse, x):
        reshaped = reshape(x, tuple(x.shape[axis] for axis in order))
        return reshaped, reshape(reverse(transpose(x, order), flipped), (x.size,))

    draw.agree(
        functools.partial(rearranged, hlo.reshape, hlo.transpose, hlo.reverse),
        functools.partial(rearranged, lax.reshape, lax.transpose, lax.rev),
        x,
    )


@examples(8)
def test_iota(draw):
    x, dtype = draw.array(draw.shape(1)), draw.pick(NUMBERS)
    axis = draw.int(0, x.ndim - 1)
    draw.agree(
        lambda x: hlo.iota(x.shape, dtype, axis),
        lambda x: lax.broadcasted_iota(dtype, x.shape, axis),
        x,
    )


@examples(10)
def test_slice(draw):
    x = draw.array(draw.shape())
    starts = [draw.int(0, size // 2) for size in x.shape]
    cuts = [draw.int(0, size - start) // 2 for size, start in zip(x.shape, starts, strict=True)]
    strides = draw.ints(1, 3, x.ndim)

    def sliced(slice, x):
        return slice(x, starts, [n - cut for n, cut in zip(x.shape, cuts, strict=True)], strides)

    draw.agree(functools.partial(sliced, hlo.slice), functools.partial(sliced, lax.slice), x)


@examples(14)
def test_dynamic_slice_and_dynamic_update_slice(draw):
    x, dtype = draw.array(draw.shape()), draw.pick(INDEX_DTYPES)
    update = draw.array([size - draw.int(0, size) // 2 for size in x.shape], x.dtype)
    starts = [draw.array((), dtype, -3, 8) for _ in x.shape]
    draw.agree(
        lambda x, u, *at: (hlo.dynamic_slice(x, at, u.shape), hlo.dynamic_update_slice(x, u, at)),
        lambda x, u, *at: (
            lax.dynamic_slice(x, at, u.shape, allow_negative_indices=False),
            lax.dynamic_update_slice(x, u, at, allow_negative_indices=False),
        ),
        x,
        update,
        *starts,
    )


@examples(10)
def test_concatenate(draw):
    first = draw.array(draw.shape(1))
    axis = draw.int(0, first.ndim - 1)
    others = [
        draw.array((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype)
        for length in draw.ints(0, 4, draw.int(0, 2))
    ]
    draw.agree(
        lambda *pieces: hlo.concatenate(pieces, axis),
        lambda *pieces: lax.concatenate(pieces, axis),
        first,
        *others,
    )


@examples(20)
def test_pad(draw):
    x = draw.array(draw.shape())
    config = []
    for size in x.shape:
        gap, low = draw.int(0, 2), draw.int(-3, 3)
        config.append((low, max(draw.int(-3, 3), -low - size - max(size - 1, 0) * gap), gap))
    draw.agree(
        lambda x, value: hlo.pad(x, value, *([entry[k] for entry in config] for k in range(3))),
        lambda x, value: lax.pad(x, value, config),
        x,
        draw.array((), x.dtype, 4, 7),
    )


def test_a_large_pad_writes_each_border():
    x = np.arange(600.0 * 500).reshape(600, 500)
    found = strict.jit(lambda x: hlo.pad(x, 7.0, (1, 2), (3, 0)))(x)
    assert_same(found, np.pad(x, ((1, 3), (2, 0)), constant_values=7))


def test_extreme_start_indices_are_clamped():
    x = np.arange(6.0)
    starts = np.uint64(2**64 - 1), np.int64(-(2**63)), np.int64(2**63 - 1)
    found = strict.jit(lambda x, *at: [hlo.dynamic_slice(x, [k], [2]) for k in at])(x, *starts)
    assert_same(found, [x[4:], x[:2], x[4:]])
