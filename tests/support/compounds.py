"""Comparing calls on records, dates and subclasses, down to what shares memory with what."""

import copy
import math
import operator
import warnings

import numpy as np

import stridewise as sw
from stridewise._pipeline import Lowered

from . import strict
from .compare import exits_of
from .sources import evaluated


def _described(thing, arrays):
    if isinstance(thing, tuple | list):
        return [_described(item, arrays) for item in thing]
    if isinstance(thing, dict):
        return {key: _described(item, arrays) for key, item in thing.items()}
    if not isinstance(thing, np.ndarray | np.generic):
        return type(thing), _described(vars(thing), arrays) if _is_object(thing) else repr(thing)
    plain, memory = np.asarray(thing), None
    if isinstance(thing, np.ndarray | np.void):
        order = np.argsort([-abs(s) for s, n in zip(plain.strides, plain.shape) if n > 1])  # noqa: B905
        sharing = [(x is thing, np.shares_memory(np.asarray(x), plain)) for x in arrays]
        memory = sharing, plain.flags.writeable, order.tolist() if plain.size else None
        arrays.append(thing)
    attributes = _described(getattr(thing, "__dict__", {}), arrays)
    return type(thing), repr(plain.dtype), plain.shape, _contents(plain), memory, attributes


def _is_object(thing):
    return hasattr(thing, "__dict__") and not isinstance(thing, type)


def _contents(array):
    if array.dtype.names:
        return [_contents(array[name]) for name in array.dtype.names]
    return repr((array.view(np.int64) if array.dtype.kind in "mM" else array).tolist())


def _outcome(function, arguments):
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*arguments)
    except sw.TraceError:
        raise
    except Exception as error:
        result = type(error), str(error)
    return _described([arguments, result], [])


def agree(function, make, exits=False, **options):
    """Assert that a function compiles whole, and does as the plain one on what `make` gives."""
    compiled = strict.jit(function, **options)
    assert isinstance(compiled.lower(*make()), Lowered)
    assert _outcome(compiled, make()) == _outcome(function, make())
    assert (exits_of(compiled) > 0) == exits
    return compiled


def agree_somehow(function, make, **options):
    """As `agree`, for a function that may run in Python."""
    compiled = sw.jit(function, **options)
    assert _outcome(compiled, make()) == _outcome(function, make())
    return compiled


def uses(text):
    return [each.strip() for each in text.replace("\n", ";").split(";") if each.strip()]


def function_of(parameters, use, **names):
    names |= {"np": np, "copy": copy, "math": math, "operator": operator}
    return evaluated(f"lambda {parameters}: ({use})", names)
