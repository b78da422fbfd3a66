"""What the builders share, and those whose ops have their own tests elsewhere."""

import numpy as np
import pytest
from jax import lax
from support import strict
from support.against_lax import assert_same

import stridewise as sw
from stridewise import hlo

X = np.arange(12.0).reshape(3, 4)


def everywhere(program, *arrays):
    """The results with no compiler, with static sizes and with symbolic ones."""
    yield program(*arrays)
    for dynamic in (False, True):
        yield strict.jit(program, dynamic=dynamic)(*arrays)


def test_elementwise_builders():
    def program(x, y):
        is_less = hlo.compare(x, y, "LT", "FLOAT")
        chosen = hlo.select(hlo.not_(is_less), hlo.add(x, y), hlo.clamp(2, x, 5))
        halves = hlo.bitcast_convert(hlo.convert(x, np.int32), np.int16)
        rounded = hlo.reduce_precision(x, 8, 1)
        return hlo.optimization_barrier((chosen, hlo.bitcast_convert(halves, np.int32), rounded))

    y = X[::-1].copy()
    expected = (
        np.where(y <= X, X + y, X.clip(2, 5)),
        X.astype(np.int32),
        lax.reduce_precision(X, 8, 1),
    )
    for found in everywhere(program, X, y):
        assert_same(found, expected)


def test_a_python_number_takes_the_type_of_its_peers():
    assert_same(hlo.add(np.int8(3), 4), np.int8(7))
    assert_same(strict.jit(lambda x, k: hlo.multiply(x, k))(np.float32(3), 0.5), np.float32(1.5))


@pytest.mark.parametrize("index", [0, 1, 2, -1])
def test_control_flow(index):
    def program(x, y, index):
        count, doubled = hlo.while_((0, x), lambda i, _: i < index, lambda i, a: (i + 1, a * 2))
        chosen = hlo.case(index, [lambda: x, lambda: y, lambda: x + y])
        pair = hlo.if_(count > 1, lambda: hlo.tuple(x, 1), lambda: (y, 2))
        return doubled, chosen, hlo.call(hlo.negate, hlo.get_tuple_element(pair, 0))

    expected = X * 2 ** max(index, 0), [X, -X, X * 0][index], -X if index > 1 else X
    for found in everywhere(program, X, -X, np.int32(index)):
        assert_same(found, expected)


def test_linear_algebra_builders():
    def program(image, kernel, a, b):
        factor = hlo.cholesky(a, lower=True)
        spectrum = hlo.fft(b, "RFFT", b.shape[-1:])
        return (
            hlo.convolution(image, kernel, [2], [(1, 0)], feature_group_count=2),
            hlo.triangular_solve(factor, b, lower=True),
            hlo.fft(spectrum, "IRFFT", [4]),
        )

    image, kernel, a = X.reshape(1, 2, 6), X.reshape(4, 1, 3), X @ X.T + np.eye(3)
    expected = (
        lax.conv_general_dilated(image, kernel, [2], [(1, 0)], feature_group_count=2),
        np.linalg.solve(np.linalg.cholesky(a), X),
        X,
    )
    for found in everywhere(program, image, kernel, a, X):
        for got, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-12)


def test_random_builders():
    def program(state):
        bits = hlo.rng_bit_generator("THREE_FRY", state, (3, 4))
        return bits, hlo.rng(2.0, 3.0, [100], "UNIFORM")

    state = np.array([1, 2], np.uint64)
    expected = lax.rng_bit_generator(state, (3, 4), algorithm=lax.RandomAlgorithm.RNG_THREE_FRY)
    for bits, drawn in everywhere(program, state):
        assert_same(bits, expected)
        assert 2 <= drawn.min() < 2.5 < drawn.max() < 3


def test_calls_and_transfers():
    hlo.register_custom_call("builders.large", lambda x: x[x > 8])

    def program(x):
        fed, token = hlo.infeed(hlo.create_token(), [(x.shape, x.dtype)], "builders")
        hlo.outfeed(fed + x, hlo.after_all(token), "builders")
        return hlo.custom_call("builders.large", x, results=[([None], x.dtype)])

    for _ in range(3):
        hlo.infeed_queue("builders").put(X * 2)
    for found in everywhere(program, X):
        assert_same(found, X[X > 8])
        assert_same(hlo.outfeed_queue("builders").get_nowait(), X * 3)


def write_to(x):
    x[0] = 1


ROWS_TAKEN = {
    "offset_dims": [1],
    "collapsed_slice_dims": [0],
    "start_index_map": [0],
    "index_vector_dim": 1,
    "slice_sizes": [1, 4],
}
ROWS_PUT = {
    "update_window_dims": [1],
    "inserted_window_dims": [0],
    "scatter_dims_to_operand_dims": [0],
    "index_vector_dim": 1,
}
BROKEN = {
    "operands must have one type": lambda x: hlo.add(x, x.astype(np.float32)),
    "one type, got": lambda x: hlo.add(x, x[0]),
    "is not defined on f64": lambda x: hlo.xor(x, x),
    "SIGNED does not compare": lambda x: hlo.compare(x, x, "LT", "SIGNED"),
    "limit_indices must not exceed": lambda x: hlo.slice(x, (0, 0), (3, 5)),
    "start_indices must not be negative": lambda x: hlo.slice(x, (-1, 0), (3, 4)),
    "strides .* must be positive": lambda x: hlo.slice(x, (0, 0), (3, 4), (1, 0)),
    "slice_sizes must not exceed": lambda x: hlo.dynamic_slice(x, (0, 0), (4, 4)),
    "must be rank-0 integers": lambda x: hlo.dynamic_slice(x, (0.5, 0.5), (1, 1)),
    "the update's size must not exceed": lambda x: hlo.dynamic_update_slice(x, x.T, (0, 0)),
    "may differ only on axis 0": lambda x: hlo.concatenate([x, x.T], 0),
    "removes more than all": lambda x: hlo.pad(x, 0, (-2, 0), (-2, 0)),
    "must keep the number of elements": lambda x: hlo.reshape(x, (5, 2)),
    "must be 1 or the result's": lambda x: hlo.broadcast_in_dim(x, (3, 5), (0, 1)),
    "sizes must not be negative": lambda x: hlo.iota((-1,), int),
    "indices must be integers": lambda x: hlo.gather(x, x[0], **ROWS_TAKEN),
    "updates must be a": lambda x: hlo.scatter(x, np.arange(2), x, hlo.add, **ROWS_PUT),
    "must return one set of scalars": lambda x: hlo.reduce(x, 0, [0], np.less),
    "only elementwise ops": lambda x: hlo.reduce(x, 0, [0], lambda a, b: a + x.sum()),
    "window_dimensions must have 2": lambda x: hlo.reduce_window(x, 0, hlo.add, [2]),
    "must return one tensor<i1>": lambda x: hlo.sort(x, hlo.add),
    "k must not exceed": lambda x: hlo.top_k(x, 5),
    "expected tensor": lambda x: hlo.while_(x, lambda a: True, lambda a: a[1:]),
    "cannot write to an array": lambda x: hlo.if_(x[0, 0] > 0, lambda: write_to(x), lambda: None),
    "unknown custom-call target": lambda x: hlo.custom_call("builders.missing", x),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("constraint", BROKEN)
def test_a_broken_constraint_names_the_users_line(constraint, dynamic):
    line = BROKEN[constraint].__code__.co_firstlineno
    with pytest.raises(sw.TraceError, match=rf"test_builders.py:{line}: sw.hlo.*{constraint}"):
        strict.jit(BROKEN[constraint], dynamic=dynamic)(X.copy())


RUN_TIME = {
    "limit_indices must not exceed": (lambda x, k: hlo.slice(x, (0, 0), (3, k)), 5),
    "slice_sizes must not be negative": (lambda x, k: hlo.dynamic_slice(x, (0, 0), (1, k)), -1),
    "number of elements": (lambda x, k: hlo.reshape(x, (3, k)), 5),
    "shape is too large": (lambda x, k: hlo.reshape(x[: 4 - k], (k, k, 4 - k)), 2**32),
    "index is too large": (lambda x, k: hlo.pad(x, 0, (0, k), (0, k)), 2**63 - 1),
    "must be 1 or the result's": (lambda x, k: hlo.broadcast_in_dim(x, (3, k), (0, 1)), 5),
    "sizes do not fit": (lambda x, k: hlo.add(x, x[:, :k]), 2),
}


@pytest.mark.parametrize("constraint", RUN_TIME)
def test_sizes_that_depend_on_data_are_checked_at_run_time(constraint):
    function, bad = RUN_TIME[constraint]
    program = strict.jit(lambda x, k: function(x, k[0]))
    assert_same(program(X, np.array([4])), function(X, 4))
    with pytest.raises(ValueError, match=f"test_builders.py.*{constraint}"):
        program(X, np.array([bad]))
    assert program.cache_info().compiles == 1
