"""Python's own code must never judge a stand-in by its identity."""

import collections
import dataclasses
import itertools

import numpy as np
import pytest
from support import strict

import stridewise as sw


@dataclasses.dataclass
class Box:
    item: object


VALUES = {
    "string or None": lambda x: "some" if x[0] > 0 else None,
    "tuples": lambda x: (1, 2) if x[0] > 0 else (),
    "formatted": lambda x: f"{int(x[0])}",
    "range": lambda x: range(int(x[0])),
}
USES = {
    "in dicts": lambda one, other: {"key": one} == {"key": other},
    "in deques": lambda one, other: collections.deque([one]) == collections.deque([other]),
    "counted": lambda one, other: len(collections.Counter([one, other])),
    "grouped": lambda one, other: len(list(itertools.groupby([one, other]))),
    "as a selector": lambda one, other: list(itertools.compress([1], [one])),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_a_value_that_library_code_would_misjudge_is_refused(value, use):
    with pytest.raises(sw.TraceError, match="compares, hashes or tests"):
        strict.jit(lambda x: use(value(x), value(x)))(np.ones(1))


@pytest.mark.parametrize("f", [lambda x: f"{int(x[0])}" == "1", lambda x: range(int(x[0])) != ()])
def test_comparing_a_string_or_range_of_run_time_values_is_refused(f):
    with pytest.raises(sw.TraceError, match="compares, hashes or tests"):
        strict.jit(f)(np.ones(1))


def test_a_string_of_run_time_values_is_a_string():
    def f(x):
        text = f"{x[0]}"
        return isinstance(text, str), type(text) is str, hasattr(text, "upper"), np.isscalar(text)

    assert strict.jit(f)(np.ones(1)) == (True, True, True, True)


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_dataclasses_compare_whichever_option_it_was(value):
    f = sw.jit(lambda x, y: Box(value(x)) == Box(value(y)))
    assert [f(np.ones(1), np.ones(1)), f(np.ones(1), np.zeros(1))] == [True, False]


def test_asdict_gives_whichever_option_it_was():
    f = strict.jit(lambda x: dataclasses.asdict(Box("some" if x[0] > 0 else None)))
    assert [f(np.ones(1)), f(np.zeros(1))] == [{"item": "some"}, {"item": None}]


@pytest.mark.parametrize(
    "use", [int, float, complex, lambda text: text[:1], lambda text: "1" in text]
)
def test_reading_a_string_of_run_time_values_is_a_break(use):
    with pytest.raises(sw.TraceError, match="string that depends on the data"):
        strict.jit(lambda x: use(f"{int(x[0])}"))(np.ones(1))
