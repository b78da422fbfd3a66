"""Every native form gives what NumPy gives, or leaves the call to it.

For a long run: pytest tests/tracer/numpy/test_every_native.py --hypothesis-profile thorough
"""

import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import strict
from support.compare import clone
from support.native_calls import NAMESPACE, SUBJECTS, Call
from support.sources import defined

from stridewise.ir.dialects import mhlo
from stridewise.testing._compare import Comparison, Outcome
from stridewise.testing._memory import arrays_in
from stridewise.tracer.errors import Break, Kind

UNINITIALIZED = ("np.empty", "np.empty_like", "np.ndarray")


def run(function, arguments):
    """The outcome, and the warnings other than those of floating-point errors."""
    outcome = Outcome(clone(arguments))
    with np.errstate(all="ignore"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome.result = function(*outcome.arguments)
        except Exception as error:
            outcome.error = error
    return outcome, {each.category for each in caught}


@contextmanager
def watched_conversions():
    """Notes each float that does not fit an integer type, for which NumPy specifies no value."""
    misfits, evaluate = [], mhlo.Convert.evaluate

    def watching(op, values):
        converted = evaluate(op, values)
        if values.dtype.kind == "f" and converted.dtype.kind in "iu":
            misfits.append(np.any(np.trunc(values) != converted))
        return converted

    with mock.patch.object(mhlo.Convert, "evaluate", watching):
        yield misfits


def flags(outcome):
    """Whether each returned array can be written, and which argument it is."""
    arrays = arrays_in(outcome.result)
    return [(x.flags.writeable, [x is y for y in outcome.arguments]) for x in arrays]


def compare_with_numpy(call, backend):
    """Gives whether compiled code served the call."""
    function = defined(call.source, dict(NAMESPACE))["f"]
    versions = strict.jit(function, backend=backend, dynamic=call.is_dynamic or None)._router.whole
    with watched_conversions() as misfits:
        actual, we_warned = run(lambda *x: versions.serve(x, {}).entry(*x), call.arguments)
    if isinstance(found := actual.error, Break) and found.kind is not Kind.RAISES:
        if found.kind is Kind.FAULT:
            raise found.error
        return False
    expected, warned = run(function, call.arguments)
    if isinstance(found, Break):
        # A handler within the function would get this error in place of NumPy's.
        assert expected.error, found
        return False
    if actual.error and not expected.error:
        raise actual.error
    assert we_warned == warned, f"NumPy warns of {warned}, not of {we_warned}"
    if call.subject.text.removeprefix("return ") in UNINITIALIZED and not expected.error:
        actual.result[...] = expected.result[...] = 0
    # Without `out`, the elements that `where` leaves out are unspecified.
    if "where=(False)" in call.source and "out=" not in call.source and not expected.error:
        assert np.shape(actual.result) == np.shape(expected.result)
        return True
    if any(misfits) and not (expected.error or actual.error):
        return True
    # Sums may be regrouped, and so are as exact as their terms are large.
    Comparison(ulps=16, scale=10.0).outcomes(actual, expected)
    assert flags(actual) == flags(expected)
    return True


@pytest.mark.parametrize("name", SUBJECTS)
@settings(max_examples=settings.default.max_examples // 6)
@given(random=st.randoms(use_true_random=True))
def test_a_native_form_agrees_with_numpy_or_declines(name, random):
    compare_with_numpy(Call(SUBJECTS[name], random.choice), "reference")
