"""`grad`, `jvp`, `vjp` and the Jacobians: their arguments, their results and their errors."""

import collections
import dataclasses
import functools
import pickle
from collections import defaultdict

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
from numpy.testing import assert_allclose
from support.processes import run_script
from support.strict import jit

import stridewise as sw

X = np.random.default_rng(0).uniform(0.5, 1.5, 6)
X.flags.writeable = False


def energy(x):
    return np.sum(x * np.sin(x))


def slope(x):
    return np.sin(x) + x * np.cos(x)


def test_a_gradient_is_like_its_argument_and_keeps_sizes_symbolic():
    for x in (X, X[:5], X[:4]):
        assert_allclose(sw.grad(energy)(x), slope(x), strict=True)
    assert sw.grad(energy).cache_info().compiles == 2
    assert type(sw.grad(energy)(2.0)) is float
    strided = np.arange(24, dtype="f4").reshape(4, 6).T[::-2]
    assert_allclose(sw.grad(energy)(strided), slope(strided), rtol=1e-4, strict=True)


def test_new_closures_share_their_code():
    def scaled_by(factor):
        return sw.grad(lambda x: factor * x * x)

    assert [scaled_by(k / 2)(3.0) for k in range(4)] == [0, 3, 6, 9]
    assert scaled_by(1.0).cache_info().compiles == 1


def test_options_come_from_a_jitted_function():
    gradient = sw.value_and_grad(sw.jit(energy, backend="reference", dynamic=True))
    for x in (X, X[1:]):
        value, found = gradient(x)
        assert_allclose([value, *found], [energy(x), *slope(x)])
    assert gradient.cache_info().compiles == 1


Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Model:
    pair: Pair
    power: int = dataclasses.field(metadata={"static": True})

    @functools.partial(sw.grad, argnums=(0, -1), has_aux=True)
    def slopes(self, unused, scales):
        left, right = self.pair
        return (left**self.power).sum() * right * scales["all"][0], "aux"


def test_trees_argnums_and_aux():
    (model, scales), aux = Model(Pair(X, 2.0), 3).slopes(1, {"all": [0.5, None], "name": "n"})
    assert_allclose(model.pair.left, 3 * X**2)
    assert model.pair.right == pytest.approx((X**3).sum() / 2)
    assert (type(model.pair), model.power, aux) == (Pair, 3, "aux")
    assert scales == {"all": [pytest.approx(2 * (X**3).sum()), None], "name": "n"}


def test_what_reaches_an_argument_by_another_way_is_a_constant():
    given = {"x": X}
    assert_allclose(sw.grad(lambda p: p["x"] @ given["x"])(given)["x"], X)
    assert_allclose(sw.grad(np.dot, (0, 1))(X[1:], X[:-1]), [X[:-1], X[1:]])
    assert_allclose(jit(lambda x: sw.grad(lambda a: a @ x)(x))(X), X)


def test_a_write_is_seen_through_an_overlapping_argument():
    def shifted(a, b):
        a *= a
        return b.sum()

    x = X.copy()
    assert_allclose(sw.grad(shifted)(x[:4], x[2:]), [0, 0, *(2 * X[2:4])])
    assert_allclose(x, [*X[:4] ** 2, *X[4:]])


def test_within_a_compiled_loop():
    @jit
    def descend(x, steps):
        for _ in range(steps):
            x -= 0.1 * sw.grad(energy)(x)
        _, pullback = sw.vjp(energy, x)
        return pullback(2.0)[0], sw.jvp(energy, [x], [x])[1]

    expected = functools.reduce(lambda x, _: x - 0.1 * slope(x), range(7), X)
    pulled, pushed = descend(x := X.copy(), 7)
    assert_allclose([x, pulled], [expected, 2 * slope(expected)])
    assert pushed == pytest.approx(slope(expected) @ expected)


def test_a_pullback_keeps_the_values_at_entry():
    scales = np.ones(6)
    for size in (6, 5):
        x, scales[:] = X[:size].copy(), 2
        _, pullback = sw.vjp(lambda a: {"y": np.sin(a) * scales[0]}, x)
        x[:] = scales[:] = 0
        assert_allclose(pullback({"y": X[:size]}), [2 * np.cos(X[:size]) * X[:size]])
    with pytest.raises(ValueError, match="axis 0 of the cotangent has size 6, not 5"):
        pullback({"y": X})


@pytest.mark.parametrize("jacobian", [sw.jacfwd, sw.jacrev])
def test_a_jacobian_has_the_results_axes_first(jacobian):
    a = np.asfortranarray(X.reshape(2, 3))
    found = jacobian(lambda a, k: ((a * k).T, k * k), (0, 1))(a, 3.0)
    assert_allclose(found[0][0], 3 * np.einsum("il,jk->ijkl", np.eye(3), np.eye(2)), strict=True)
    assert_allclose(found[0][1], a.T, strict=True)
    assert_allclose(found[1][0], np.zeros((2, 3)), strict=True)
    assert found[1][1] == 6


def test_higher_orders():
    assert_allclose(sw.hessian(energy)(X), np.diag(2 * np.cos(X) - X * np.sin(X)))
    assert sw.grad(sw.grad(sw.grad(lambda t: t**4)))(2.0) == 48
    assert sw.grad(lambda x: x * sw.grad(lambda y: x + y)(1.0))(1.0) == 1


def test_complex_inputs_follow_jax():
    assert sw.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)
    assert sw.grad(np.sin, holomorphic=True)(1 + 2j) == pytest.approx(np.cos(1 + 2j))
    with pytest.raises(TypeError, match="jacfwd needs real inputs"):
        sw.jacfwd(np.sin)(1j)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sw.grad(slope)(X), TypeError, r"real scalar, but `slope` \(.*py:\d+\) returns an"),
        (lambda: sw.grad(lambda x: x * 1j)(1.0), TypeError, "returns complex128"),
        (lambda: sw.grad(lambda x: (x, x))(1.0), TypeError, "returns tuple"),
        (lambda: sw.grad(energy)(np.arange(3)), TypeError, r"test_transforms.py:\d+: .* integer"),
        (lambda: sw.grad(energy, 1)(X), TypeError, "has 1 positional argument$"),
        (lambda: sw.grad(energy, has_aux=True)(X), TypeError, "must return a pair"),
        (lambda: sw.grad(energy)(Exception()), TypeError, "holds a Exception"),
        (lambda: sw.grad(energy, 0.5), TypeError, "argnums must hold integers"),
        (lambda: sw.grad(X), TypeError, "grad takes a function"),
        (lambda: sw.jvp(energy, (X,), (X, X)), TypeError, "tangents must be a tuple with length 1"),
        (lambda: sw.jvp(energy, (X,), (X[1:],)), ValueError, "has size 5, not 6"),
        (lambda: sw.jvp(energy, X, X), TypeError, "must be tuples"),
    ],
)
def test_a_misuse_is_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_scipy_takes_them_as_they_are():
    def misses(p):
        return p[0] * np.exp(-p[1] * X) - 2 * np.exp(-X / 2)

    def decay(t, y):
        return -1000 * (y - np.cos(t))

    loss = sw.value_and_grad(lambda p: np.sum(misses(p) ** 2))
    assert_allclose(scipy.optimize.minimize(loss, [1, 1], jac=True).x, [2, 0.5], rtol=1e-3)
    assert_allclose(scipy.optimize.least_squares(misses, [1, 1], sw.jacfwd(misses)).x, [2, 0.5])
    solved = scipy.integrate.solve_ivp(decay, (0, 1), [0.0], "BDF", jac=sw.jacfwd(decay, 1))
    assert (solved.njev, solved.y[0, -1]) == (1, pytest.approx(np.cos(1), abs=0.01))


def test_lower_explain_and_pickle():
    gradient = pickle.loads(pickle.dumps(sw.grad(lambda x: np.sin(x).sum())))
    assert "cosine" in gradient.lower(X).text("canonical")
    assert "1 kernel" in str(gradient.explain(X))
    assert gradient.cache_info().compiles == 0
    assert_allclose(gradient(X), np.cos(X))


def test_a_second_process_takes_a_gradient_from_the_disk(tmp_path):
    code = """
import sys, stridewise as sw
print(sw.grad(lambda x: x * x)(3.0), "stridewise.lowering.derivatives" in sys.modules)
"""
    settings = {"STRIDEWISE_CACHE": "1", "STRIDEWISE_CACHE_DIR": str(tmp_path)}
    assert [run_script(tmp_path, code, **settings) for _ in "12"] == ["6.0 True\n", "6.0 False\n"]


def test_check_grads_finds_a_wrong_rule():
    wrong = sw.custom_vjp(np.sin)
    wrong.defvjp(lambda x: (np.sin(x), x), lambda x, g: (g * np.cos(x) * 1.001,))
    with pytest.raises(AssertionError, match="reverse mode is off from central differences"):
        sw.testing.check_grads(wrong, (X,), modes=["rev"])
    sw.testing.check_grads(sw.jit(lambda x, n: x**n, backend="reference"), (X, 3), order=2)


def test_a_result_may_be_a_view_of_the_argument():
    x = np.arange(3.0)
    for transform in (sw.jacfwd, sw.jacrev):
        assert_allclose(transform(lambda a: a[::-1])(x), np.eye(3)[::-1])
    assert_allclose(sw.vjp(lambda a: a, x)[1](x), [x])
    assert sw.grad(lambda a: a)(np.array(2.0)) == 1


def test_an_argument_that_is_handed_back_shares_its_memory():
    x = np.arange(3.0)
    found, kept = sw.grad(lambda d: (d["w"] @ d["w"], d["w"]), has_aux=True)({"w": x})
    assert_allclose(found["w"], 2 * x)
    assert np.shares_memory(kept, x)


def test_a_defaultdict_keeps_its_factory():
    found = sw.grad(lambda d: d["a"] * 2 + d["absent"])(defaultdict(float, a=1.0))
    assert (found, found.default_factory) == ({"a": 2.0}, float)


def test_strings_and_integer_results_have_no_derivative():
    with pytest.raises(TypeError, match="cannot differentiate in 'name'"):
        sw.grad(lambda name, x: x)("name", 1.0)
    with pytest.raises(TypeError, match="jacrev needs float results"):
        sw.jacrev(np.argmax)(np.ones(3))
