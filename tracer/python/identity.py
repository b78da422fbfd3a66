"""`is`. Compiled code has no objects, so what is known of each operand must settle it."""

from __future__ import annotations

import itertools
import operator

import numpy as np

from .. import capture
from ..arrays.elements import Elements
from ..arrays.values import Traced, TracedArray
from ..capture.kinds import is_value
from ..capture.world import current_world
from ..context import current_trace
from ..errors import refusal
from ..numpy.conversions import truth
from .either import Either
from .items import plain
from .listed import lines_of
from .pools.base import are_one
from .regions import distribute
from .scalars import converted, equals, is_boolean, is_number, python_bool, type_of
from .state import staging

# CPython has one object for each of these.
_SMALL_INTS = range(-5, 257)


def is_identical(left: object, right: object) -> object:
    for either, other in ((left, right), (right, left)):
        if type(either) is Either and other is None:
            keys = [key for key, option in either.options.items() if option is None]
            return bool(keys) and python_bool(equals(either.tag, keys[0]))
    if left is right and type(left) is Either:
        return True
    if Either in (type(left), type(right)):
        return distribute(is_identical, left, right)
    if (is_same := are_one(left, right)) is not None:
        return python_bool(is_same)
    if type_of(left) is type_of(right):
        if is_number(left):
            return _of_numbers(left, right)
        if type(left) is not tuple and is_value(left) and is_value(right):
            return _of_values(left, right)
        if left is not right and _may_be_copies(left, right):
            raise refusal(
                f"whether these are the same {type_of(left).__name__} is known only at run time",
                "Keep a flag that says which one it is.",
            )
    return capture.identical(plain(left), plain(right))


def _may_be_copies(left: object, right: object) -> bool:
    """Whether a join or a buffered list may have made two objects of what is one in Python."""
    state = staging()
    is_remade = id(left) in state.remade or id(right) in state.remade
    if not (isinstance(left, TracedArray) and isinstance(right, TracedArray)):
        return is_remade
    pair, taken = {left.storage, right.storage}, state.taken_lines
    is_linked = any({link.merged, link.source} == pair for link in state.links)
    is_listed = lines_of([left.storage]) & lines_of([right.storage]) & taken
    return is_linked or bool(is_listed) or (is_remade and len(pair) == 1)


def _as_given(left: object, right: object) -> bool | None:
    """The answer for operands that both come from outside the function, under guards."""
    world = current_world()
    readings = world.readings.values()
    lefts, rights = ([x for x in readings if x.stand_in is each] for each in (left, right))
    if not lefts or not rights:
        return None
    # A constant stands for itself, so it may have come from any of several places.
    for one, other in itertools.product(lefts, rights):
        if one is not other:
            world.expect_identity(one.place, other.place, one.original is other.original)
    return lefts[0].original is rights[0].original


def _of_values(left: object, right: object) -> bool:
    """For constants, of which the guards know just what they are equal to."""
    if left != right:
        return False
    if (known := _as_given(left, right)) is not None:
        return known
    if left is not right:
        raise refusal("whether two equal values are one object is not known", "Use `==`.")
    return True


def _of_numbers(left: object, right: object) -> object:
    kind = type_of(left)
    if is_boolean(kind) or any(type(x) is int and x in _SMALL_INTS for x in (left, right)):
        return python_bool(truth(operator.eq(left, right)))
    if not isinstance(left, Traced) and not isinstance(right, Traced):
        return _of_values(left, right) if left == left else left is right
    if (known := left is right or _as_given(left, right)) is not None:
        return known
    one, other = (Elements(converted(each, kind)) for each in (left, right))
    is_settled = one.ne(other)
    if kind is int:
        is_settled |= (one >= _SMALL_INTS.start) & (one < _SMALL_INTS.stop)
    elif np.dtype(kind).kind in "fc":
        is_settled &= ~(one.is_nan() & other.is_nan())
    message = "compiled code cannot tell whether two equal numbers are one object: use `==`"
    current_trace().assume(is_settled.value, message)
    return kind is int and python_bool(one.eq(other).value)
