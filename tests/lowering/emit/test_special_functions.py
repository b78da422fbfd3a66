import mpmath
import numpy as np
import pytest
from support import strict
from support.compare import assert_close

import stridewise as sw

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RNG = np.random.default_rng(0)
POSITIVE = np.concatenate([RNG.uniform(0, 20, 60), 10 ** RNG.uniform(-30, 30, 40), [1, 2]])
NEGATIVE = RNG.uniform(-40, 0, 60)
NEAR_ONE = 1 - 2 ** RNG.uniform(-52, 0, 60)
ORDERS = RNG.integers(1, 7, 60).astype(float)

# The op, its exact meaning, its operands, its ULPs, and the size below which errors are absolute.
CASES = {
    "erf_inv": ("erf_inv", mpmath.erfinv, [[*NEAR_ONE, *RNG.uniform(-1, 1, 40), 1e-30]], 3, 0),
    "lgamma": ("lgamma", mpmath.loggamma, [POSITIVE], 4, 0),
    "reflected lgamma": ("lgamma", lambda x: mpmath.loggamma(x).real, [NEGATIVE], 8, 1),
    "digamma": ("digamma", mpmath.digamma, [[*POSITIVE, *NEGATIVE]], 8, 1),
    "bessel_i1e": (
        "bessel_i1e",
        lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)),
        [[*POSITIVE[POSITIVE < 1e8], *NEGATIVE]],
        6,
        0,
    ),
    "zeta": ("zeta", mpmath.zeta, [1 + RNG.exponential(4, 60), POSITIVE[:60]], 16, 0),
    "zeta of negatives": ("zeta", mpmath.zeta, [2 * ORDERS, NEGATIVE], 16, 0),
    "polygamma": ("polygamma", mpmath.polygamma, [ORDERS, POSITIVE[:60]], 16, 0),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES)
def test_values_agree_with_mpmath(case, dtype):
    name, exact, operands, ulps, scale = CASES[case]
    operands = [np.array(each, dtype) for each in operands]
    with mpmath.workdps(40):
        expected = [float(exact(*map(float, each)).real) for each in zip(*operands, strict=True)]
    assert_close(
        strict.jit(getattr(sw.hlo, name))(*operands), np.array(expected, dtype), ulps, scale
    )


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("erf_inv", [[0, -0.0, 1, -1, 2, NAN]], [0, -0.0, INF, -INF, NAN, NAN]),
        ("lgamma", [[0, -0.0, -3, 1, 2, INF, -INF, NAN]], [INF, INF, INF, 0, 0, INF, INF, NAN]),
        ("digamma", [[0, -2, INF, -INF, NAN]], [NAN, NAN, INF, NAN, NAN]),
        ("bessel_i1e", [[0, INF, -INF, NAN]], [0, 0, -0.0, NAN]),
        (
            "zeta",
            [[1, 0.5, 2, 2.5, 2, 2000], [1, 1, -3, -0.5, NAN, 1]],
            [INF, NAN, INF, NAN, NAN, 1],
        ),
        ("polygamma", [[-1, 0.5, 1, 0], [1, 1, 0, INF]], [NAN, NAN, INF, INF]),
    ],
)
def test_poles_and_limits(name, operands, expected, backend):
    found = strict.jit(getattr(sw.hlo, name), backend=backend)(*np.array(operands, float))
    assert_close(found, np.array(expected, float))
