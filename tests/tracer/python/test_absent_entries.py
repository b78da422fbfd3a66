"""An attribute or a key that is first assigned in a loop or branch exists only on some paths."""

import numpy as np
import pytest
from support import strict
from support.compare import check


class Plain:
    pass


class WithDefault:
    peak = -1.0


class Slotted:
    __slots__ = ("peak",)


def assigned_in_a_loop(state, x):
    while x.sum() > 1:
        state.peak = x = x / 2
    return state


def read_afterwards(state, x):
    if x[0] > 1:
        state.peak = x[1]
    return state.peak


def looked_for_in_the_loop(state, x):
    for v in x:
        if v > 1 and (not hasattr(state, "peak") or v > state.peak):
            state.peak = v
    return getattr(state, "peak", None)


def deleted(state, x):
    state.peak = 1
    if x[0] > 1:
        del state.peak
    if x[1] > 1:
        del state.peak


def of_a_new_object(state, x):
    made = type(state)()
    for v in x:
        if v > 1:
            made.peak = v
    return made, hasattr(made, "peak")


@pytest.mark.parametrize(
    ("function", "cls"),
    [
        (assigned_in_a_loop, Plain),
        (read_afterwards, Plain),
        (read_afterwards, WithDefault),
        (looked_for_in_the_loop, Slotted),
        (deleted, Plain),
        (of_a_new_object, Plain),
    ],
)
def test_attribute_exists_only_where_it_was_assigned(function, cls):
    compiled = strict.jit(function)
    for x in (np.zeros(6), np.arange(6.0), 2 + np.arange(6.0)):
        check(function, cls(), x, compiled=compiled, raises=None)


def test_a_key_exists_only_where_it_was_assigned():
    def f(given, x):
        made = {}
        for v in x:
            if v > 1 and ("peak" not in made or v > made["peak"]):
                made["peak"] = given["peak"] = v
        given["last"] = made.get("peak", -1)
        return made

    compiled = strict.jit(f)
    for x in (np.zeros(6), np.arange(6.0)):
        check(f, {"first": 1.0}, x, compiled=compiled)


def test_python_takes_over_where_a_key_is_absent_or_out_of_order():
    def f(x):
        made = {}
        for v in x:
            if v > 4:
                made["high"] = v
            if v < 1:
                made["low"] = v
        return list(made)

    compiled = strict.jit(f)
    assert check(f, np.arange(6.0)[::-1].copy(), compiled=compiled) == ["high", "low"]
    assert check(f, np.arange(6.0), compiled=compiled, exits=True) == ["low", "high"]
    assert check(f, np.zeros(6), compiled=compiled, exits=True) == ["low"]
