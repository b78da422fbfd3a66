"""A seeded part of other people's tests. `python -m judges` runs them all."""

import importlib.util

import pytest

from judges import differences


@pytest.mark.parametrize(
    ("suite", "mode", "share"),
    [
        ("test.test_textwrap", "eager", 0.2),
        ("test.test_configparser", "default", 0.05),
        ("numpy.polynomial.tests.test_chebyshev", "eager", 0.2),
        ("scipy.signal.tests.test_waveforms", "eager", 0.1),
    ],
)
def test_nothing_differs(suite, mode, share):
    if importlib.util.find_spec(suite) is None:
        pytest.skip("this Python is packaged without its own tests")
    failures, passed, compiles = differences(suite, mode, share)
    assert not failures, "\n".join(failures.values())
    assert passed and compiles
