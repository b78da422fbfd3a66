"""Programs that were written without a thought for the compiler run with only the decorator."""

import copy

import numpy as np
import pytest
from everyday import discrete, linear_algebra, signals, simulation
from support import strict

PROGRAMS = {
    name.removeprefix("program_"): program
    for module in (discrete, linear_algebra, signals, simulation)
    for name, program in vars(module).items()
    if name.startswith("program_")
}


def assert_agrees(actual, expected):
    """Long computations may differ in rounding, since sums may be reordered."""
    assert type(actual) is type(expected)
    if isinstance(expected, np.random.Generator):
        assert actual.bit_generator.state == expected.bit_generator.state
    elif isinstance(expected, dict):
        assert_agrees(list(actual.items()), list(expected.items()))
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_agrees(*pair)
    elif hasattr(expected, "__dict__"):
        assert_agrees(vars(actual), vars(expected))
    elif np.asarray(expected).dtype.kind in "fc":
        rtol, share = (1e-3, 1e-5) if np.asarray(expected).dtype == np.float32 else (1e-6, 1e-9)
        atol = share * np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_results_and_arguments_are_numpys(name):
    function, ours = PROGRAMS[name]()
    theirs = copy.deepcopy(ours)
    assert_agrees(strict.jit(function)(*ours), function(*theirs))
    assert_agrees(ours, theirs)
