"""Repeated code is compiled once, as a function."""

import numpy as np
import pytest
from fuzz import thresholds
from support import strict
from support.compare import check
from support.outside import verify_with_mlir_opt

from stridewise.backends import reference
from stridewise.ir.dialects import func
from stridewise.ir.text import parse, to_text

FIELD = np.arange(80.0 * 90).reshape(80, 90) % 16
EAGER = ["SHORTEST_FUNCTION", "FEWEST_OPS_SAVED", "WORK_PER_RESULT", "LEAST_WORK_IN_LOOPS"]


def slope(u):
    rate = np.zeros_like(u)
    for scale in (0.5, 0.25, 2.0, 1.0, 4.0, 0.125, 8.0):
        across = u[1:-1, 2:] - 2 * u[1:-1, 1:-1] + u[1:-1, :-2]
        down = u[2:, 1:-1] - u[:-2, 1:-1] * scale
        u = u.copy()
        u[1:-1, 1:-1] = np.maximum(across, down) % 16
        rate += u * scale - u.min()
    return rate


def runge_kutta(u, steps):
    for _ in range(steps):
        a = slope(u)
        b = slope(u + a / 2)
        c = slope(u + b / 2)
        u[:] = (a + 2 * b + 2 * c + slope(u + c)) % 16
    return u.max()


def calls_in(lowered):
    return lowered._at("simplified").find(func.Call)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_large_helper_is_compiled_once(dynamic):
    compiled = strict.jit(runge_kutta, dynamic=dynamic)
    check(runge_kutta, FIELD, 2, compiled=compiled)
    calls = calls_in(compiled.lower(FIELD.copy(), 2))
    assert len(calls) >= 3 and len({call.callee for call in calls}) == 1


def test_small_helpers_and_loops_over_numbers_stay_inlined():
    def chain(x):
        for _ in range(4):
            x = x * x % 7 + (x + 1) * (x + 2) % 5 - (x + 3) * (x + 4) % 3 + (x + 5) * (x + 6) % 2
        return x

    assert not calls_in(strict.jit(lambda x: x * chain(x)).lower(FIELD))
    each = strict.jit(lambda x: np.array([chain(chain(chain(chain(v)))) for v in x]))
    assert not calls_in(each.lower(FIELD[0]))


def scalars(x, k):
    return (x * x).sum() + x[k, 1] * 1j, x[k] + x.T[1, k]


def loops(x, k):
    y = x * 2
    for i in range(1, len(y)):
        y[i] += y[i - 1] if y[i, k] > 3 else 1
    return y, y[::-1, 1:]


def products(x, k):
    return np.sort(x @ x.T)[k], x[x > k].sum(), (x + 1)[:, 1:].reshape(-1)


def twice(helper):
    return lambda x, y, k: (helper(x + 1, k[0]), helper(y[::-1].T, k[1]), helper(x - y.T, k[2]))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("helper", [scalars, loops, products])
def test_a_call_means_what_its_ops_did(helper, dynamic):
    function, x, y = twice(helper), FIELD[:9, :11].copy(), FIELD[:11, :9].copy()
    with thresholds.lowering(EAGER):
        compiled = strict.jit(function, dynamic=dynamic)
        check(function, x, y, np.array([0, 3, -1]), compiled=compiled)
        check(function, x, y, np.array([0, 3, 99]), compiled=compiled, raises=True)
        lowered = compiled.lower(x, y, k := np.array([1, 2, 3]))
        assert calls_in(lowered)
        plain = strict.jit(function, dynamic=dynamic).lower(x, y, k)
        for stage in ("lhlo", "memref"):
            text = lowered.text(stage)
            assert "no_inline" in text and to_text(parse(text)) == text
        verify_with_mlir_opt(lowered.text("memref", generic=True))
    assert not calls_in(plain)
    np.testing.assert_equal(
        *(reference.interpret(z._at("fused"), x, y, k) for z in (lowered, plain))
    )


def test_threads_share_a_loop_that_has_calls():
    def rows(x):
        result = np.empty(len(x))
        for i in range(len(x)):
            result[i] = sum([np.cumsum(x[i] % k).max() for k in (x[i, 0] + 2, x[i, 1] + 2)])
        return result

    with thresholds.lowering([*EAGER, "TASK_WORK"]):
        compiled = strict.jit(rows)
        check(rows, FIELD, compiled=compiled)
        assert calls_in(compiled.lower(FIELD))
        assert "shared among threads" in str(compiled.profile(FIELD))
