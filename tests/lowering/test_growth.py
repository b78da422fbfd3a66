"""The code made for a program grows no faster than the program."""

import functools

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw
from stridewise.ir.text import parse, to_text


def trim(x):
    k = len(x) // 100
    return x[k : len(x) - k] * 2.0


def trim_by_data(x):
    return x[int(x[0] > -1) :] * 2.0


def shuffle(x):
    return np.concatenate([x[::2], x[1::2]])


def fold(x):
    half = len(x) // 2
    return x[:half] + x[half : 2 * half]


def select(x):
    return x[x > 0.1] * 0.99


def repeated(step, times):
    steps = [functools.partial(step) for _ in range(times)]  # Different objects, so it is unrolled.

    def program(x):
        for each in steps:
            x = each(x)
        return x

    return program


def code_length(step, times):
    lowered = strict.jit(repeated(step, times), dynamic=True).lower(np.ones(5000))
    return lowered.text("llvm").count("\n")


@pytest.mark.parametrize("step", [trim, shuffle, fold, select])
def test_twice_the_steps_make_about_twice_the_code(step):
    assert code_length(step, 20) < 2.4 * code_length(step, 10)


@pytest.mark.parametrize("step", [trim, trim_by_data, shuffle, fold, select])
def test_long_chains_of_sizes_are_right_at_any_length(step):
    program = repeated(step, 10)
    compiled = strict.jit(program, dynamic=True)
    for length in (5000, 3333, 17):
        check(program, np.linspace(0, 1, length), compiled=compiled)


@pytest.mark.parametrize("stage", ["mhlo", "lhlo", "loops"])
def test_deep_sizes_are_abbreviated_in_text(stage):
    text = strict.jit(repeated(trim, 16), dynamic=True).lower(np.ones(5000)).text(stage)
    assert max(map(len, text.splitlines())) < 5000
    assert to_text(parse(text)) == text


def test_text_with_deep_sizes_compiles():
    program, x = repeated(trim, 12), np.linspace(0, 1, 3333)
    text = strict.jit(program, dynamic=True).lower(np.ones(5000)).text("mhlo")
    np.testing.assert_array_equal(sw.compile_mlir(text)(x), program(x), strict=True)
