"""A quick run of the fuzzer."""

import pytest

import stridewise as sw
from fuzz import thresholds
from fuzz.checking import examine
from fuzz.generation import generate


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_agrees_with_numpy(seed):
    case = generate(seed)
    assert case.calls
    assert examine(case) is None, case.script()


@pytest.mark.parametrize("name", thresholds.LOWERED)
def test_each_lowered_threshold_exists(name):
    sw.jit(lambda x: x + 1)(1)
    assert thresholds.holders(name)
