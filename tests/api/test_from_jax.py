import dataclasses
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import stridewise as sw

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(5, 4)), RANDOM.normal(size=(4, 4))
POSITIVE = W @ W.T + np.eye(4)


@pytest.fixture(autouse=True)
def in_64_bits():
    with jax.enable_x64(True):
        yield


def assert_agrees(function, *args, rtol=1e-11, **kwargs):
    got, expected = sw.from_jax(function)(*args, **kwargs), jax.jit(function)(*args, **kwargs)
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert type(ours) is np.ndarray
        np.testing.assert_allclose(ours, np.asarray(theirs), rtol, atol=rtol, strict=True)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weights: np.ndarray
    bias: float
    name: str = dataclasses.field(metadata={"static": True}, default="dense")


def loss(layers, x):
    for layer in layers:
        x = jnp.tanh(x @ layer.weights + layer.bias)
    return -jax.nn.log_softmax(x)[:, 0].mean()


def rnn(w, xs):
    return lax.scan(lambda h, x: (h := jnp.tanh(w @ h + x), h.sum()), jnp.zeros(4), xs)


def branches(x, k):
    chosen = lax.switch(k, [jnp.sin, jnp.cos, jnp.abs], x)
    grown = lax.while_loop(lambda v: v.sum() < 50, lambda v: v * v + 1, chosen)
    return lax.cond(x[0, 0] > 0, jnp.negative, jnp.sqrt, grown)


def pooled(kernel, image):
    features = lax.conv_general_dilated(image, kernel, (1, 2), "SAME")
    return lax.reduce_window(features, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "VALID").sum()


def indexing(x, i):
    return x[i], x.at[i].add(1.0), jnp.sort(x, 0), jnp.argsort(x), jnp.cumsum(x, 1), x.argmax()


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (jax.value_and_grad(loss), ([Layer(W, 0.5), Layer(W.T, -1.0, "last")], X)),
        (jax.vmap(jax.hessian(lambda x: jnp.sin(x).prod())), (X,)),
        (rnn, (W, X)),
        (jax.grad(lambda w, xs: rnn(w, xs)[1].sum()), (W, X[::-1])),
        (branches, (X, 1)),
        (
            jax.grad(pooled, (0, 1)),
            (RANDOM.normal(size=(2, 3, 3, 3)), RANDOM.normal(size=(1, 3, 6, 6))),
        ),
        (indexing, (X, np.array([3, -1, 3, 9]))),
        (lambda x: (jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.fft2(x)), (X,)),
        (lambda x: (jax.scipy.special.erf(x), jax.scipy.special.gammaln(x), jax.nn.gelu(x)), (X,)),
        (lambda a, b: (jnp.linalg.solve(a, b.T), jnp.linalg.inv(a), jnp.linalg.det(a)), (W, X)),
        (
            lambda a: (jnp.linalg.cholesky(a), jnp.linalg.eigvalsh(a), jnp.linalg.slogdet(a)),
            (POSITIVE,),
        ),
        (
            lambda a: (jnp.linalg.svd(a, compute_uv=False), jnp.linalg.pinv(a), jnp.linalg.qr(a)),
            (X,),
        ),
        (lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 3, 0)), (X,)),
        (lambda: {"nothing": None, "constant": jnp.arange(3)}, ()),
    ],
    ids=range(14),
)
def test_agrees_with_jax(function, args):
    assert_agrees(function, *args)


def test_random_numbers_have_the_same_bits():
    def draw(key):
        first, second = jax.random.split(key)
        return jax.random.bits(first, (3, 5)), jax.random.uniform(second, (7,)), second

    for key in (jax.random.PRNGKey(3), jax.random.key(3)):
        got, expected = sw.from_jax(draw)(key), draw(key)
        np.testing.assert_equal(got[:2], jax.device_get(expected[:2]))
        assert got[2].dtype == key.dtype and (got[2] == expected[2]).all()


def test_high_halves_of_products_are_exact():
    words = np.frombuffer(RANDOM.bytes(512), np.uint8).reshape(2, -1)
    pairs = [words.view(dtype) for dtype in (np.int8, np.uint32, np.int64, np.uint64)]
    results = sw.from_jax(lambda pairs: [lax.mulhi(*pair) for pair in pairs])(pairs)
    for got, pair in zip(results, pairs, strict=True):
        assert got.tolist() == [x * y >> 8 * pair.itemsize for x, y in pair.T.tolist()]


def test_the_gradient_of_an_integer_has_jaxs_dtype():
    gradient = sw.from_jax(jax.grad(lambda i: i.sum() * 1.0, allow_int=True))(np.arange(3))
    assert (gradient.shape, gradient.dtype) == ((3,), jax.dtypes.float0)


def test_arguments_are_typed_as_jax_types_them():
    def scale(x, by, *, flip):
        return jnp.where(flip, -x * by, x * by)

    for by in (2, 0.5, np.float64(3), jnp.asarray(2.0)):
        assert_agrees(scale, X.astype(np.float32), by, flip=True)
    compiled = sw.from_jax(scale)
    assert compiled(X, 2, flip=False).dtype == np.float64
    with jax.enable_x64(False):
        assert compiled(X, 2, flip=False).dtype == np.float32
        assert compiled(jnp.ones(2, int), 2, flip=False).dtype == np.int32


def test_it_traces_once_for_each_shape_and_structure():
    traces = []

    def rows(tree):
        traces.append(tree)
        return list(tree["x"])

    compiled = sw.from_jax(rows)
    for x in (X, X + 1, X[:2], X):
        np.testing.assert_equal(compiled({"x": x}), list(x))
    assert len(traces) == 2
    assert "tensor<5x4xf64>" in compiled.lower({"x": X}).text("mhlo")


def test_what_cannot_be_compiled_is_refused_by_name():
    with pytest.raises(TypeError, match="cannot take a str"):
        sw.from_jax(jnp.sin)("one")
    with pytest.raises(TypeError, match="from_jax takes a function"):
        sw.from_jax(3)
    with pytest.raises(ValueError, match=r"unknown custom-call target '.*callback"):
        sw.from_jax(lambda x: jax.pure_callback(np.sin, x, x))(X)


def test_the_example_trains_its_network():
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "train_network.py")
    with jax.enable_x64(False):
        assert example["main"]() > 0.95
