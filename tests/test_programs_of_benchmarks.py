"""The benchmark suite's whole programs and features give Python's answers."""

import features
import programs
import pytest
from timing import check
from whole_programs import check_result

import stridewise as sw

# These take too long to compile at any size. `make bench` checks their results.
SLOW_TO_COMPILE = {
    "decision_tree",
    "gene_expression",
    "network_epidemic",
    "neural_training",
    "path_planner",
    "self_organizing_map",
}


def check_tiny(name, decorator):
    pytest.importorskip("tqdm")
    program = programs.load(name)
    function, arguments = program.case(program.TINY)
    expected = function(*program.case(program.TINY)[1])
    check_result(decorator(function)(*arguments), expected, name)


@pytest.mark.parametrize("name", sorted(set(programs.NAMES) - SLOW_TO_COMPILE))
def test_program_agrees_with_numpy(name):
    check_tiny(name, sw.jit)


@pytest.mark.parametrize("name", sorted(SLOW_TO_COMPILE))
def test_program_repeats_its_result(name):
    check_tiny(name, lambda function: function)


@pytest.mark.parametrize("name", features.FEATURES)
def test_feature_agrees_with_python(name):
    plain = features.first_call(name, lambda function: function, size=200)
    check(features.first_call(name, sw.jit, size=200), plain, name)


@pytest.mark.parametrize("wrong", [{"a": [1.0, 2.1]}, {"b": [1.0, 2.0]}, {"a": [1.0, 2]}])
def test_a_wrong_result_is_noticed(wrong):
    with pytest.raises(AssertionError):
        check_result(wrong, {"a": [1.0, 2.0]}, "wrong")
