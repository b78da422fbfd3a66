"""Which results may be memmaps or byte-swapped, and which uses would show it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import MethodType
from typing import cast

import numpy as np

from ..arrays.values import TracedArray
from ..capture import kinds
from ..capture.foreign import Mark, shown
from ..capture.world import current_world
from ..errors import Break, Kind
from ..numpy.ndarray import TracedFlat
from .calls import Arguments, Keywords
from .constants import is_constant

_ALWAYS_PLAIN = """all amax amin any append average bincount clip column_stack concatenate convolve
count_nonzero cumprod cumsum dstack flatnonzero hstack interp isclose max mean min nanmax
nanmean nanmin nanstd nansum nanvar nonzero outer prod ptp searchsorted stack std sum tensordot
trace trapezoid var vstack where"""
# NumPy's functions and methods that do not pass a mark on, besides the ufuncs.
PLAIN = {
    Mark.MEMMAP: [*_ALWAYS_PLAIN.split(), "einsum", "histogram", "pad"],
    Mark.SWAPPED: [*_ALWAYS_PLAIN.split(), "argmax", "argmin", "dot", "inner"],
}
# These give no subclass, unless they are asked to.
_TO_NDARRAY = (np.array, np.asarray, np.ascontiguousarray, np.asfortranarray, np.copy)
# These take the dtype of their result after their array.
_RETYPING = """array asanyarray asarray ascontiguousarray asfortranarray astype empty_like ones_like
require zeros_like"""
_MAKING = "empty full ones zeros"

Caller = Callable[[object, Arguments, Keywords], object]


def through_calls(call: Caller) -> Caller:
    @functools.wraps(call)
    def marking(function: object, args: Arguments, kwargs: Keywords) -> object:
        marks, is_swapping = current_world().marks, any(map(_is_swapped, (*args, *kwargs.values())))
        if not (marks or is_swapping):
            return call(function, args, kwargs)
        callee, given = function, args
        if type(function) is MethodType and _arrays_in(function.__self__):
            callee, given = function.__func__, (function.__self__, *args)
        elif not _is_numpys(function):
            _check_question(function, args)
            return call(function, args, kwargs)
        arrays = _arrays_in((given, dict(kwargs)))
        mark = marks.of(*arrays) | (Mark.SWAPPED if is_swapping else Mark.NONE)
        if Mark.SWAPPED in mark and _is_one_of(callee, "view", "frombuffer"):
            raise shown(mark)
        if is_swapping and _is_one_of(callee, *_MAKING.split(), *_RETYPING.split()):
            args, kwargs = tuple(map(_native, args)), {k: _native(x) for k, x in kwargs.items()}
        try:
            result = call(function, args, kwargs)
        except Break as found:
            raise shown(mark) if is_swapping and found.kind is Kind.UNSTAGED else found from None
        dtype = kwargs.get("dtype", given[1] if given[1:] else None)
        is_retyped = dtype is not None and _is_one_of(callee, *_RETYPING.split())
        kept = _kept_by(callee, mark, is_retyped, "subok" in kwargs)
        kept |= Mark.SWAPPED if is_swapping else Mark.NONE
        storages = {array.storage for array in arrays}
        for made in _arrays_in(result):
            if made.storage not in storages:
                marks.add(made, kept)
            elif is_retyped and Mark.SWAPPED in mark:  # Another byte order would need a copy.
                raise shown(mark)
            elif Mark.MEMMAP in marks.of(made):
                if callee in _TO_NDARRAY:
                    result = made = made.viewed(made.view_of_storage)
                if not any(made is array for array in arrays):
                    marks.add(made, Mark.MEMMAP)  # This view may be a plain one.
        return result

    return marking


def through_subscripts(get: Callable[[object, object], object]) -> Callable[..., object]:
    @functools.wraps(get)
    def marking(owner: object, key: object) -> object:
        item, marks = get(owner, key), current_world().marks
        if marks and isinstance(owner, TracedArray | TracedFlat) and isinstance(item, TracedArray):
            (array,) = _arrays_in(owner) or (item,)
            if item.storage is not array.storage:
                mark = marks.of(array)
                marks.add(item, mark & Mark.SWAPPED if owner is array else mark)
        return item

    return marking


def attribute_of_marked(array: TracedArray, name: str) -> np.dtype[np.generic] | None:
    """None where a plain array's attribute serves."""
    marks = current_world().marks
    mark = marks.of(array)
    if name == "dtype" and Mark.SWAPPED in mark:
        if not marks.is_certain(array):
            raise shown(mark)
        return array.dtype.newbyteorder()
    is_real = array.element.kind != "c"
    is_memmaps = name == "__class__" or not hasattr(np.ndarray, name)
    if (is_memmaps and Mark.MEMMAP in mark) or (mark and name == "imag" and is_real):
        raise shown(mark)
    return None


def _check_question(function: object, args: Arguments) -> None:
    """Raise if a builtin is to tell a memmap from an ndarray."""
    if not args or not isinstance(args[0], TracedArray):
        return
    if Mark.MEMMAP not in current_world().marks.of(args[0]):
        return
    if function is type or function is isinstance or function is hasattr:
        plain, mapped = np.empty(0), np.empty(0).view(np.memmap)
        if not is_constant(args[1:]) or function(plain, *args[1:]) != function(mapped, *args[1:]):
            raise shown(Mark.MEMMAP)


def _kept_by(callee: object, mark: Mark, is_retyped: bool, has_subok: bool) -> Mark:
    if np.ufunc in (type(callee), type(getattr(callee, "__self__", None))):
        return Mark.NONE
    for each, names in PLAIN.items():
        mark &= ~each if _is_one_of(callee, *names) else mark
    mark &= ~Mark.MEMMAP if callee in _TO_NDARRAY and not has_subok else mark
    return mark & ~Mark.SWAPPED if is_retyped else mark


def _is_one_of(callee: object, *names: str) -> bool:
    return any(callee is getattr(home, name, ()) for name in names for home in (np, TracedArray))


def _is_numpys(function: object) -> bool:
    owner = getattr(function, "__self__", None)
    if np.ufunc in (type(function), type(owner)) or function in (copy.copy, copy.deepcopy):
        return True
    return kinds.package_of(function) in ("numpy", "scipy")


def _is_swapped(operand: object) -> bool:
    """Whether this names a dtype of the other byte order."""
    if type(operand) is str and operand.startswith(("<", ">", "!")):
        with suppress(TypeError, ValueError, SyntaxError):
            operand = np.dtype(operand)
    return isinstance(operand, np.dtype) and not operand.isnative


def _native(operand: object) -> object:
    return np.dtype(cast(str, operand)).newbyteorder("=") if _is_swapped(operand) else operand


def _arrays_in(thing: object) -> list[TracedArray]:
    return [array for array in _leaves(thing) if not array.is_scalar]


def _leaves(thing: object) -> Iterator[TracedArray]:
    if isinstance(thing, TracedArray | TracedFlat):
        yield thing if isinstance(thing, TracedArray) else thing.base
    elif isinstance(thing, tuple | list | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from _leaves(item)
