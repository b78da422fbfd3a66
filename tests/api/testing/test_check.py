"""`check` passes what is right. What is made wrong here, it finds, shrinks and places."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st
from numpy import tanh
from support import strict

import stridewise as sw
from stridewise.ir.text import parse, to_text
from stridewise.lowering import pipeline
from stridewise.testing import Mismatch, arrays, check, layouts, overlapping_arrays
from stridewise.testing._compare import Comparison, Outcome
from stridewise.testing._script import script

WEIGHTS = np.array([0.5, 2.0])[::-1]
SUBTRACTIONS = {"mhlo.add": "mhlo.subtract", "arith.addf": "arith.subf"}


def squash(x, gain=3.0):
    return tanh(x * gain) + WEIGHTS.sum()


def layer(x, w):
    return {"out": squash(x @ w), "norm": np.linalg.norm(w)}


def reference(function):
    return strict.jit(function, backend="reference")


def after_stage(monkeypatch, name, transform):
    run_pass, last = pipeline.run_pass, pipeline.STAGES[name][-1]

    def run(each, *rest):
        return transform(run_pass(each, *rest)) if each is last else run_pass(each, *rest)

    monkeypatch.setattr(pipeline, "run_pass", run)


@pytest.fixture
def break_stage(monkeypatch):
    """Make a pass of the pipeline turn its additions into subtractions."""

    def plant(name, addition):
        def faulty(function):
            text = to_text(function, generic=True)
            return parse(text.replace(addition, SUBTRACTIONS[addition]))

        after_stage(monkeypatch, name, faulty)

    return plant


def test_a_right_function_passes_against_both():
    check(layer, arrays(("m", "n")), arrays(("n", 2)), against="both", examples=3)


def test_writes_overlaps_and_errors_pass():
    def shift(x, y, k):
        x += y
        return x[k:], x[k]

    pairs = overlapping_arrays(2, ("n",))
    check(reference(shift), st.integers(-50, 50), inputs=pairs, examples=10)


@pytest.mark.parametrize(
    ("name", "addition", "stage"),
    [
        ("simplified", "mhlo.add", "simplified"),
        ("fused", "mhlo.add", "fused"),
        ("loops", "arith.addf", "native"),
    ],
)
def test_a_faulty_pass_is_named(break_stage, name, addition, stage):
    break_stage(name, addition)
    with pytest.raises(Mismatch, match=r"result at \[0\] .*: got 0.0, expected 2.0") as caught:
        check(lambda x: x * x + x, np.ones(3))
    assert caught.value.stage == stage


def test_a_pass_that_crashes_is_named(monkeypatch):
    after_stage(monkeypatch, "fused", lambda _: {}["missing"])
    with pytest.raises(Mismatch, match="got raised KeyError") as caught:
        check(lambda x: -x, np.ones(3))
    assert caught.value.stage == "fused"
    assert isinstance(caught.value.__cause__, KeyError)


def saturates(x):
    """Where NumPy's conversion wraps around, ours saturates: a difference that is documented."""
    return (x * 50).astype(np.uint8)


def test_a_failure_shrinks_and_its_script_repeats_it(tmp_path):
    positive = arrays(("n",), layout=layouts("C", "reversed")).map(abs)
    with pytest.raises(Mismatch, match="First stage that differs: mhlo") as caught:
        check(reference(saturates), positive, examples=50)
    assert "x = np.array([1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 'float64')" in caught.value.script
    (path := tmp_path / "repeat.py").write_text(caught.value.script)
    with pytest.raises(Mismatch, match=r"at \[5\] \(1 of 6 differ\): got 255, expected 44"):
        runpy.run_path(path)


def test_a_script_carries_helpers_globals_objects_and_layouts(tmp_path, monkeypatch):
    offset = np.float32(np.inf)

    def step(x, y, *rest):
        return (lambda z: squash(z) + offset)(x), y, rest

    whole = np.arange(12.0).astype(">f8")
    given = whole[::-2], whole[3:6], np.zeros((0, 2)), {"a": (1j,)}, SimpleNamespace(rate=0.5)
    (path := tmp_path / "repeat.py").write_text(script(step, {}, [given], {"ulps": 1}))
    seen = []
    monkeypatch.setattr(sw.testing, "check", lambda f, *args, ulps: seen.extend([f, args]))
    runpy.run_path(path)
    compiled, arguments = seen
    Comparison().outcomes(Outcome.of(compiled.__wrapped__, arguments), Outcome.of(step, given))
    assert arguments[0].strides == (-16,)
    assert np.shares_memory(*arguments[:2])


def test_a_difference_from_jax_alone_is_reported_as_such():
    divide = reference(lambda x: x // (x - 5))
    check(divide, np.array([5]))
    with pytest.raises(Mismatch, match=r"differs from jax\.numpy"):
        check(divide, np.array([5]), against="jax")


def test_what_cannot_be_checked_is_no_pass():
    def write(x):
        x[0] = 1

    with pytest.raises(TypeError, match=r"jax\.numpy cannot run this function"):
        check(reference(write), np.ones(2), against="jax")
    with pytest.raises(ValueError, match="every call raised, so nothing was compared"):
        check(reference(lambda x: x[7]), arrays((2,)), examples=2)
    with pytest.raises(sw.TraceError):
        check(strict.jit(lambda x: x + x, fallback=True), np.array(["text"]))
    with pytest.raises(ValueError, match="against must be one of"):
        check(write, np.ones(2), against="torch")


def written(x):
    x[0] = 9
    return x[1:].copy()


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x: x[1:], "a view of: got"),
        (lambda x: x[1:].copy(), r"argument 0 afterwards at \[0\]"),
        (lambda x: written(x).astype("f4"), "dtype: got float32, expected float64"),
        (lambda x: written(x)[None], r"shape: got \(1, 2\)"),
        (lambda x: list(written(x)), "type: got <class 'list'>"),
        (lambda x: written(x) * np.nan, "got nan, expected 1.0"),
        (lambda x: written(x) + 1e-12, r"\(2 of 2 differ\)"),
        (lambda x: x[5], "got raised IndexError"),
    ],
)
def test_each_kind_of_difference_is_seen(wrong, message):
    outcomes = (Outcome.of(each, [np.arange(3.0)]) for each in (wrong, written))
    with pytest.raises(Mismatch, match=message):
        Comparison(ulps=32, scale=1).outcomes(*outcomes)


def test_missing_dates_and_nans_in_records_agree_with_themselves():
    rows = np.array([("NaT", np.nan), ("2024-03-01", 1.0)], [("day", "M8[D]"), ("rain", "f8")])
    Comparison().values(rows.copy(), rows, "rows")
    with pytest.raises(Mismatch, match="'day'"):
        Comparison().values(rows[::-1], rows, "rows")
