"""Indexing, views and assignment."""

import itertools
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import strategies, strict
from support.compare import check
from support.strategies import LAYOUTS, laid_out, sample


def draw_view(data, array):
    """A function that takes one more view, or a copy where NumPy would."""
    shape, rank = array.shape, array.ndim
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True, max_dims=4))
    key = key if isinstance(array[key], np.ndarray) else ...
    axes = data.draw(st.permutations(range(rank)))
    order, cut = data.draw(st.sampled_from("CF")), data.draw(st.integers(0, rank))
    merged = (int(np.prod(shape[:cut])), int(np.prod(shape[cut:])))
    steps = {
        f"[{key}]": lambda x: x[key],
        f"transpose({axes})": lambda x: x.transpose(axes),
        f"reshape({merged}, {order})": lambda x: x.reshape(merged, order=order),
        f"reshape({shape[::-1]})": lambda x: x.reshape(shape[::-1]),
        f"ravel({order})": lambda x: x.ravel(order),
        "ravel(K)": lambda x: x.ravel("K"),
        "squeeze": lambda x: x.squeeze(),
        "real": lambda x: x.real,
    }
    return steps[data.draw(st.sampled_from(list(steps)))]


@settings(max_examples=settings().max_examples * 3)
@given(st.data(), st.booleans())
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_chains_of_views_read_and_write_as_in_numpy(backend, data, dynamic):
    x = data.draw(strategies.arrays(strategies.shapes(1, 3, 1), st.sampled_from(["f8", "c8"])))
    steps, view = [], x
    for _ in range(data.draw(st.integers(1, 3))):
        steps.append(draw_view(data, view))
        view = steps[-1](view)

    def viewed(x):
        for step in steps:
            x = step(x)
        return x

    def program(x):
        fresh = x * 2
        view, before = viewed(x), viewed(x).copy()
        view += 1
        viewed(fresh)[...] = before
        return view, before, fresh, viewed(fresh)

    check(program, x, backend=backend, dynamic=dynamic)


def test_a_reshape_that_is_a_view_for_only_some_sizes(backend):
    def program(x):
        square, row = x.reshape(4, -1), x[:, 1:].reshape(-1)
        square[0] += 1
        row[-1] = 50
        return square, row

    compiled = strict.jit(program, dynamic=True, backend=backend)
    for shape, layout in itertools.product([(4, 4), (2, 8), (1, 8), (8, 2)], ["padded", "F"]):
        check(program, laid_out(sample(shape), layout), compiled=compiled)


@pytest.mark.parametrize("start", [0, 1])
def test_a_new_axis_can_be_sliced_to_nothing(start, backend):
    def program(x, start):
        x[None][start:] += 1
        x[1:, None][:, :0] = 9
        return x[None][start:]

    check(program, np.arange(3), start, backend=backend)


def test_one_version_slices_every_length(backend):
    bounds = [None, 0, 2, -1, -3]
    keys = [slice(*each) for each in itertools.product(bounds, bounds, [None, 2, -1, -3])]

    def program(x):
        x[1:-1] += x[2:] - x[:-2]
        return [x[key] for key in keys], [x[key].sum() for key in keys[::7]]

    compiled = strict.jit(program, dynamic=True, backend=backend)
    for n in (5, 0, 1, 2, 3, 4, 9):
        check(program, np.arange(n) ** 2, compiled=compiled)
    assert compiled.cache_info().compiles == 1


def test_one_version_serves_every_traced_bound():
    def program(x, i, j):
        return x[i:j] * 2, x[i:j:-2] * 2, x[j:]

    compiled = strict.jit(program, dynamic=True)
    for n, i, j in itertools.product((6, 0, 1), range(-8, 9), range(-8, 9, 2)):
        check(program, np.arange(n), i, j, compiled=compiled)
    assert compiled.cache_info().compiles == 1


def test_an_int_that_is_the_size_of_an_axis_is_guarded_and_not_clamped():
    def program(x, n):
        x[1 : n - 1] += x[2:n] - x[: n - 2]

    compiled = strict.jit(program, dynamic=True)
    assert "minsi" not in compiled.lower(np.arange(20), 20).text("mhlo")
    for size, n in ((20, 20), (31, 29), (31, 2), (5, 5)):
        check(program, np.arange(size) ** 2, n, compiled=compiled)
    assert compiled.cache_info().compiles == 1


@pytest.mark.parametrize("other", [22, 1, -3])
def test_such_an_int_may_leave_the_axis_later(other):
    def program(x, n):
        return x[1 : n - 1] * 2

    compiled = strict.jit(program)
    for n in (20, other, *range(-25, 25)):
        check(program, np.arange(20), n, compiled=compiled)
    assert compiled.cache_info().compiles == 2


def test_indices_and_bounds_from_the_data(backend):
    def program(x, k):
        x[0] = -5
        x[k[0]] += 10
        return x[k[0]], x[k[0] : k[1]] * 2, x[k[1] :: k[2]]

    compiled = strict.jit(program, backend=backend)
    far = 2**63 - 1
    for k in itertools.product((0, 4, 5, -1, -5, -6, far, -far - 1), (2, -2, far, -far), (2, 0)):
        check(program, np.arange(5), np.array(k), compiled=compiled, raises=None)
    assert compiled.cache_info().compiles == 1


def test_sizes_from_the_data_broadcast_at_run_time(backend):
    def program(x, k):
        total = x[: k[0]] + x[k[1] :]
        x[: k[0]] = x[k[1] :]
        return total, np.broadcast_to(x[k[1] :], total.shape) + total

    compiled = strict.jit(program, backend=backend)
    for k in itertools.product(range(5), repeat=2):
        check(program, np.arange(4.0), np.array(k), compiled=compiled, raises=None)


def test_an_index_known_to_be_in_range_is_not_checked():
    lookup = strict.jit(lambda table, x, k: (table[x[0]], x[k % 4]))
    assert "sw.check" not in lookup.lower(np.ones(256), np.ones(4, "u1"), 9).text("mhlo")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rearranging_functions(layout):
    def program(x):
        views = [x.T, x.mT, x.swapaxes(0, -1), np.moveaxis(x, [0, 1], [-1, 0]), np.rollaxis(x, 2)]
        views += [np.flip(x), np.flip(x, 1), np.fliplr(x), np.flipud(x), x[:, :1].squeeze(1)]
        views += [np.rot90(x, k, (2, 0)) for k in range(4)]
        views += [np.expand_dims(x, (0, -1)), np.broadcast_to(x[:, :1], (5, 2, 3, 4)), x.view()]
        views += [*np.broadcast_arrays(x, x[0, :, :1]), *x, x.astype(float, copy=False)]
        copies = [(x.flatten(order), x.copy(order), x.ravel(order)) for order in "CFAK"]
        facts = x.shape, x.ndim, x.size, x.nbytes, x.strides, len(x), np.size(x, 1), x.dtype
        flags = x.flags.c_contiguous, x.flags["F_CONTIGUOUS"], x.flags.writeable
        return views, copies, facts, flags, np.copy(x), x.reshape(-1, 2, copy=True), x.astype("f4")

    check(program, laid_out(sample((2, 3, 4)), layout), backend="reference")


def test_parts_and_reinterpreted_bits_are_writable_views(backend):
    def program(z, x):
        z.real[1:] += z.imag[:-1]
        z.imag = 2 * z.imag
        z.view(np.float64)[0, 1] = 5
        x.view(np.uint32)[::2] ^= 1 << 31
        x.view(np.uint8)[1] = 7
        local = z * 2
        wide = x.view(np.complex64), x.view(np.int64) + 0, (x > 0).view(np.uint8), x[0].view("i4")
        return z.real, z.T.imag, local.imag, local.view(float)[:, ::2], x.imag, wide

    check(program, sample((3, 2), complex), sample(6, np.float32), backend=backend)


def test_copies_and_scalars_keep_their_values_after_a_write(backend):
    def program(x, zero_rank):
        kept = x.copy(), +x, x.flatten(), x[0], x.astype(x.dtype), np.floor(x), x.round(), x**1
        more = zero_rank[()], x.max(axis=()), x.clip(), np.where(True, x, x), x[0][None]
        x += 1
        zero_rank += 1
        scalar = alias = x[1]
        scalar += 1
        return kept, more, scalar, alias

    check(program, np.arange(4), np.array(3), backend=backend)


@pytest.mark.parametrize("layout", ["C", "F", "stepped"])
def test_flat_and_setting_the_shape(layout, backend):
    def program(x, k):
        x.flat[k] = -1
        x.flat[::5] += 100
        x.flat[1:3] = x[-1, :2]
        y = x.copy()
        y.shape = (2, -1)
        y[0].fill(3)
        return (
            np.max(x.flat),
            x.flat[-k],
            x.flat[2:9],
            y,
            list(y[:, 0].flat),
            x.item(k),
            x[:2, :2].tolist(),
        )

    check(program, laid_out(sample((3, 4)), layout), 7, backend=backend)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i8", "f4", "?"])
def test_assigned_scalars_convert_as_in_numpy(dtype):
    def program(x, value):
        x[0] = 1
        x[1] = value

    compiled = strict.jit(program, backend="reference")
    values = [5, 300, -1, 2.9, -0.5, 300.5, 2.0**63, np.nan, np.inf, 1j, np.int64(300)]
    for value in values:
        check(program, np.zeros(2, dtype), value, compiled=compiled, raises=None)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x[2],
        lambda x: x[0, -4],
        lambda x: x[0, 0, 0],
        lambda x: x[..., ...],
        lambda x: x[1.0],
        lambda x: x[x[0, 0]],
        lambda x: x[:1.5],
        lambda x: x[::0],
        lambda x: x.reshape(4, -1),
        lambda x: x.reshape(-1, -1),
        lambda x: x[:0].reshape(0, -1),
        lambda x: x.T.reshape(6, copy=False),
        lambda x: x.ravel("X"),
        lambda x: x.transpose(0, 0),
        lambda x: x.transpose(0),
        lambda x: x.swapaxes(0, 2),
        lambda x: x.squeeze(0),
        lambda x: x.T.view(np.uint8),
        lambda x: np.broadcast_to(x, (3, 3)),
        lambda x: np.broadcast_to(x, 3),
        lambda x: operator.setitem(x, 0, x),
        lambda x: operator.setitem(x, (0, 0), x[0]),
        lambda x: operator.setitem(x[0, 0], ..., 1),
        lambda x: operator.setitem(x.imag, 0, 1),
        lambda x: setattr(x.T, "shape", 6),
        lambda x: len(x[0, 0]),
        lambda x: list(x[0, 0]),
        lambda x: x.item(),
        lambda x: bool(x),
        lambda x: float(x),
        lambda x: x.__hash__(),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_misuse_raises_as_in_numpy(program, dynamic):
    check(program, sample((2, 3)), raises=True, backend="reference", dynamic=dynamic)
