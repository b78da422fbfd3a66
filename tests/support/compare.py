"""Comparing a compiled function with the same function run by NumPy, or by `jax.numpy`."""

import builtins
import warnings

import numpy as np

import stridewise as sw


def assert_close(actual, expected, ulps=0, scale=0.0, label=""):
    """Equal to within `ulps` units in the last place of the larger of `expected` and `scale`.

    NaNs, infinities and integers must be equal, and with no tolerance so must signs of zeros.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind not in "fc":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return
    info, wide = np.finfo(expected.dtype), np.promote_types(expected.dtype, np.float64)
    with np.errstate(all="ignore"):
        unit = np.maximum(abs(expected.astype(wide)), scale) * float(info.eps)
        allowed = ulps * np.maximum(unit, float(info.smallest_subnormal))
        is_near = (abs(actual.astype(wide) - expected) <= allowed) & np.isfinite(expected)
    agree = is_near | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    if expected.dtype.kind == "f" and not ulps:
        agree &= (np.signbit(actual) == np.signbit(expected)) | np.isnan(expected)
    where = np.argwhere(~agree)[:4].tolist()
    assert agree.all(), f"{label} at {where}: {actual[~agree][:4]} != {expected[~agree][:4]}"


def _memory_order(array):
    moving = [axis for axis in range(array.ndim) if array.size and array.shape[axis] > 1]
    return sorted(moving, key=lambda axis: -abs(array.strides[axis]))


def assert_same(actual, expected, ulps=0, scale=0.0, layout=True, label="result"):
    """The same Python types and nesting, and arrays with the same values and memory order."""
    assert type(actual) is type(expected), f"{label}: {actual!r} != {expected!r}"
    if isinstance(expected, tuple | list | dict):
        assert len(actual) == len(expected), label
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_same(actual[key], expected[key], ulps, scale, layout, f"{label}[{key!r}]")
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        assert_close(actual, expected, ulps, scale, label)
        if layout and isinstance(expected, np.ndarray):
            assert _memory_order(actual) == _memory_order(expected), f"{label}: memory order"
    else:
        assert actual == expected, label


def twin(argument):
    """A copy of an array that has its very strides. Anything else is returned as it is."""
    if type(argument) is not np.ndarray:
        return argument
    low, high = np.lib.array_utils.byte_bounds(argument) if argument.size else (0, 0)
    offset = argument.ctypes.data - low if argument.size else 0
    memory = np.zeros(high - low, np.uint8)
    copy = np.ndarray(argument.shape, argument.dtype, memory, offset, argument.strides)
    copy[...] = argument
    copy.flags.writeable = argument.flags.writeable
    return copy


def _outcome(function, arguments):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return function(*arguments)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        return error


def _leaves(result):
    if isinstance(result, tuple | list | dict):
        items = result.values() if isinstance(result, dict) else result
        return [leaf for item in items for leaf in _leaves(item)]
    return [result] if isinstance(result, np.ndarray) and result.size else []


def _sharing(result, arguments):
    return [[np.shares_memory(a, b) for b in _leaves(arguments)] for a in _leaves(result)]


def check(function, *args, compiled=None, ulps=0, scale=0.0, layout=True, raises=False, **options):
    """Assert that compiling changes no result, view, write to an argument or type of exception.

    `raises` says whether NumPy is expected to raise, and None allows either. Other options go to
    `sw.jit`, unless `compiled` is given. Gives the compiled function's result.
    """
    ours, theirs = ([twin(argument) for argument in args] for _ in range(2))
    expected = _outcome(function, theirs)
    actual = _outcome(compiled or sw.jit(function, **options), ours)
    assert raises in (None, isinstance(expected, Exception)), f"NumPy gave {expected!r}"
    if isinstance(expected, Exception):
        public = (kind for kind in type(expected).__mro__ if _is_public(kind))
        assert isinstance(actual, next(public)), f"{actual!r} != {expected!r}"
    elif isinstance(actual, Exception):
        raise actual
    else:
        assert_same(actual, expected, ulps, scale, layout)
        assert _sharing(actual, ours) == _sharing(expected, theirs), "views of the arguments"
    assert_same(ours, theirs, ulps, scale, label="arguments")
    return actual


def _is_public(kind):
    return hasattr(builtins, kind.__name__) or hasattr(np.exceptions, kind.__name__)


def with_jax(function, *args):
    """What `function(jax.numpy, *args)` gives in 64-bit mode, as NumPy arrays."""
    import jax

    with jax.enable_x64():
        traced = jax.jit(lambda *arrays: function(jax.numpy, *arrays))
        return jax.tree.map(np.asarray, traced(*args))
