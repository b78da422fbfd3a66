import numpy as np
import pytest
from jax import lax
from support import strict
from support.against_lax import INDEX_DTYPES, NUMBERS, REALS, assert_same, examples

import stridewise as sw
from stridewise import hlo


class Addressed:
    """An operand, indices that may be out of bounds, and any dimension numbers that fit them."""

    def __init__(self, draw, dtypes):
        shape = tuple(max(size, 1) for size in draw.shape(1))
        self.operand = draw.array(shape, draw.pick(dtypes))
        roles = [draw.pick(["collapsed", "window", "window", "batching"]) for _ in shape]
        # XLA drops updates when the index vectors are empty, so one axis always has a start.
        indexed = draw.int(0, len(shape) - 1)
        roles[indexed] = draw.pick(["collapsed", "window"])
        self.collapsed, windows, self.batching = (
            tuple(axis for axis, each in enumerate(roles) if each == role)
            for role in ("collapsed", "window", "batching")
        )
        started = [k for k in self.collapsed + windows if k == indexed or draw.flag()]
        self.started = draw.permutation(started)
        self.sizes = [n - draw.int(0, n - 1) if k in windows else 1 for k, n in enumerate(shape)]
        batch = [shape[axis] for axis in self.batching] + list(draw.shape(0, 2))
        order = draw.permutation(range(len(batch)))
        batch = [batch[k] for k in order]
        batched = [order.index(k) for k in range(len(self.batching))]
        self.lax_indices_shape = (*batch, len(started))
        self.indices = draw.array(self.lax_indices_shape, draw.pick(INDEX_DTYPES), -1, 4)
        self.lax_batched = tuple(batched)
        # jax.lax keeps the index vector last; StableHLO takes it anywhere, or leaves it out.
        self.vector = draw.int(0, len(batch))
        self.is_implicit = len(started) == 1 and self.vector == len(batch) and draw.flag()
        self.batched = tuple(axis + (axis >= self.vector) for axis in batched)
        dims = draw.permutation(range(len(batch) + len(windows)))
        self.window_dims = tuple(sorted(dims[: len(windows)]))
        for dim, axis in zip(self.window_dims, windows, strict=True):
            batch.insert(dim, self.sizes[axis])
        self.updates_shape = tuple(batch)

    @property
    def lax_numbers(self):
        return self.window_dims, self.collapsed, self.started, self.batching, self.lax_batched

    def arranged(self, indices):
        return indices[..., 0] if self.is_implicit else np.moveaxis(indices, -1, self.vector)

    def scatter(self, inputs, indices, updates, combine):
        return hlo.scatter(
            inputs,
            self.arranged(indices),
            updates,
            combine,
            update_window_dims=self.window_dims,
            inserted_window_dims=self.collapsed,
            scatter_dims_to_operand_dims=self.started,
            index_vector_dim=self.vector,
            input_batching_dims=self.batching,
            scatter_indices_batching_dims=self.batched,
        )


@examples(30)
def test_gather(draw):
    case = Addressed(draw, [*NUMBERS, np.bool_])
    numbers = lax.GatherDimensionNumbers(*case.lax_numbers)
    draw.agree(
        lambda x, indices: hlo.gather(
            x,
            case.arranged(indices),
            offset_dims=case.window_dims,
            collapsed_slice_dims=case.collapsed,
            start_index_map=case.started,
            index_vector_dim=case.vector,
            slice_sizes=case.sizes,
            operand_batching_dims=case.batching,
            start_indices_batching_dims=case.batched,
        ),
        lambda x, indices: lax.gather(x, indices, numbers, case.sizes, mode="clip"),
        case.operand,
        case.indices,
    )


@examples(30)
def test_scatter(draw):
    case = Addressed(draw, REALS)
    numbers = lax.ScatterDimensionNumbers(*case.lax_numbers)

    def combine(a, b, new_a, new_b):
        return hlo.add(a, new_a), hlo.maximum(b, new_b)

    draw.agree(
        lambda x, indices, u: case.scatter((x, x), indices, (u, u), combine),
        lambda x, indices, u: [
            scatter(x, indices, u, numbers, mode="drop")
            for scatter in (lax.scatter_add, lax.scatter_max)
        ],
        case.operand,
        case.indices,
        draw.array(case.updates_shape, case.operand.dtype, -1, 1),
    )


def take(x, indices):
    return hlo.gather(
        x,
        indices,
        offset_dims=range(1, x.ndim),
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=1,
        slice_sizes=(1, *x.shape[1:]),
    )


def put(x, indices, updates, combine=lambda old, new: new):
    return hlo.scatter(
        x,
        indices,
        updates,
        combine,
        update_window_dims=range(1, x.ndim),
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_last_of_several_updates_wins_and_they_read_the_old_operand(backend):
    def program(x, indices):
        y = x + 1j
        return put(y, indices, y), put(y * 2, indices, (y * 2)[::-1] + 1)

    x, indices = np.arange(40.0), np.arange(40) * 7 % 30
    expected = [x + 1j, (x + 1j) * 2]
    expected[0][indices], expected[1][indices] = x + 1j, ((x + 1j) * 2)[::-1] + 1
    assert_same(strict.jit(program, backend=backend)(x, indices), expected)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_extreme_indices_stay_in_bounds(dtype):
    limits, x = np.iinfo(dtype), np.arange(1.0, 5)
    indices = np.array([limits.max, limits.min, 2**62, 2], dtype)
    taken, written = strict.jit(lambda x, at: (take(x, at), put(x, at, -x)))(x, indices)
    assert_same(taken, x[[3, 0, 3, 2]])
    assert_same(written, np.array([1.0 if limits.min else -2.0, 2, -4, 4]))


def test_an_empty_operand_is_never_touched():
    taken, written = strict.jit(take, dynamic=True), strict.jit(put, dynamic=True)
    nothing, indices = np.zeros(0), np.arange(3)
    assert_same(taken(np.ones(4), indices), np.ones(3))
    assert_same(taken(nothing, indices[:0]), nothing)
    with pytest.raises(sw.TraceError, match="must not exceed the operand's size"):
        taken(nothing, indices)
    assert_same(written(np.ones(4), indices, np.ones(3)), np.ones(4))
    assert_same(written(nothing, indices, np.ones(3)), nothing)


def test_long_gathers_and_scatters_on_threads():
    generator = np.random.default_rng(0)
    x, indices = generator.integers(0, 9, (300, 700)), generator.integers(0, 700, 900)

    def program(x, indices):
        columns = take(x.T, indices).T
        return columns, hlo.scatter(
            x,
            indices,
            columns,
            hlo.add,
            update_window_dims=[0],
            inserted_window_dims=[1],
            scatter_dims_to_operand_dims=[1],
            index_vector_dim=1,
        )

    assert_same(
        strict.jit(program)(x, indices), (x[:, indices], x * (1 + np.bincount(indices, None, 700)))
    )


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_scalar_takes_every_update(backend):
    def program(x, updates):
        return hlo.scatter(
            x,
            np.zeros((4, 0), int),
            updates,
            hlo.add,
            update_window_dims=[],
            inserted_window_dims=[],
            scatter_dims_to_operand_dims=[],
            index_vector_dim=1,
        )

    assert_same(strict.jit(program, backend=backend)(np.array(10.0), np.arange(4.0)), 16.0)
