"""`sw.testing`'s comparisons at their strictest: by default the same bits, types and layouts."""

import numpy as np

from stridewise.testing._compare import Comparison, Outcome
from stridewise.testing._memory import clone

from . import strict

__all__ = ["assert_close", "assert_same", "check", "clone", "with_jax"]


def assert_close(actual, expected, ulps=0, scale=0.0, label=""):
    Comparison(ulps, scale).values(actual, expected, label)


def assert_same(actual, expected, ulps=0, scale=0.0, layout=True, label="result"):
    Comparison(ulps, scale, layout).objects(actual, expected, label)


def exits_of(compiled):
    router = getattr(getattr(compiled, "__func__", compiled), "_router", None)
    return router.exits.counts.total() if router else 0


def check(
    function,
    *args,
    compiled=None,
    ulps=0,
    scale=0.0,
    layout=True,
    raises=False,
    exits=False,
    **options,
):
    """Assert that compiling changes no result, view, write to an argument or type of exception.

    `raises` says whether NumPy is expected to raise, and `exits` whether Python is otherwise to
    take over. None allows either. Other options go to `sw.jit`, unless `compiled` is given.
    Gives the compiled function's result or exception.
    """
    expected = Outcome.of(function, args)
    compiled = compiled or strict.jit(function, **options)
    before = exits_of(compiled)
    actual = Outcome.of(compiled, args)
    has_exited = exits_of(compiled) > before
    assert expected.error or exits in (None, has_exited), "an exit was taken, or none"
    if expected.error and raises is False:
        raise expected.error
    assert raises in (None, expected.error is not None), "NumPy did not raise"
    if actual.error and not expected.error:
        raise actual.error
    Comparison(ulps, scale, layout).outcomes(actual, expected)
    return actual.error or actual.result


def with_jax(function, *args):
    """What `function(jax.numpy, *args)` gives in 64-bit mode, as NumPy arrays."""
    import jax

    with jax.enable_x64():
        traced = jax.jit(lambda *arrays: function(jax.numpy, *arrays))
        return jax.tree.map(np.asarray, traced(*args))
