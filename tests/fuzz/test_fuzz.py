"""A quick run of the fuzzer."""

import pytest
from support.processes import run

from fuzz import planted, thresholds
from fuzz.checking import examine
from fuzz.focuses import FOCUSES
from fuzz.generation import generate


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_agrees_with_numpy(seed):
    case = generate(seed)
    assert case.calls
    assert examine(case) is None, case.script()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("focus", [name for name in FOCUSES if name != "ordinary"])
def test_a_focused_program_agrees_with_numpy(focus, seed):
    case = generate(seed, focus)
    assert examine(case) is None, case.script()


@pytest.mark.parametrize("order", [1, 2])
def test_a_random_program_has_the_derivatives_of_its_differences(order):
    case = generate(1, "nests", order)
    assert examine(case) is None, case.script()


@pytest.mark.parametrize("name", thresholds.LOWERED)
def test_each_lowered_threshold_exists(name):
    assert thresholds.holders(name)


@pytest.mark.slow
def test_damaged_mlir_is_refused_or_stays_within_its_arrays():
    done = run("-m", "fuzz.mlir", 0, 200)
    assert done.returncode == 0, done.stderr
    assert min(map(int, done.stdout.split())) >= 10


@pytest.mark.parametrize("bug", planted.BUGS)
def test_each_planted_bug_has_its_place(bug):
    file, piece, _ = planted.BUGS[bug]
    assert (planted.ROOT / file).read_text().count(piece) == 1
