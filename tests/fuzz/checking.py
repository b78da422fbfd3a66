"""Running a case compiled and in NumPy, and saying how the two differ."""

import os
import re
import traceback
import warnings
from contextlib import contextmanager, nullcontext
from typing import NamedTuple
from unittest import mock

import numpy as np
from support import strict
from support.heap import take_unaccounted_bytes

import stridewise as sw
from stridewise.ir.verify import verify
from stridewise.lowering import pipeline
from stridewise.lowering.bufferize.scope import Scope

from . import derivatives, schedules, thresholds
from .quirks import without_quirks

# What may give a zero of either sign.
SIGNLESS = re.compile(r"maximum|minimum|\.max|\.min|clip|sort|sum|mean|dot|@")


class Fault(NamedTuple):
    kind: str  # Stays the same while a case is shrunk.
    detail: str = ""

    def __str__(self):
        return f"{self.kind}: {self.detail}"


def _writing_in_place():
    """A write that reaches the caller's array late is wrong, though only an error would show it."""
    claim = Scope.claim

    def checked(self, value, in_place, *rest):
        placed = claim(self, value, in_place, *rest)
        assert placed.buffer.is_callers or not in_place, "a write to an argument goes to a copy"
        return placed

    return mock.patch.object(Scope, "claim", checked)


@contextmanager
def verifying():
    """Verify the IR after each pass."""
    run_pass = pipeline.run_pass

    def verified(*arguments):
        verify(result := run_pass(*arguments))
        return result

    with _writing_in_place(), mock.patch.object(pipeline, "run_pass", verified):
        yield


def _scheduling(case):
    return nullcontext() if case.schedule is None else schedules.at_random(case.schedule)


def outcome(function, call):
    """What a call returns or raises, its arguments, and their memories afterwards."""
    arguments, memories = call.make()
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*arguments.values()), arguments, memories
    except Exception as error:
        return error, arguments, memories


def examine(case):
    """The first fault that the case shows, or None."""
    if case.order:
        sw.set_num_threads(case.threads)
        with verifying(), thresholds.lowering(case.lowered):
            fault = derivatives.first_fault(case)
        return fault and Fault(*fault)
    function = case.function()
    compiled, is_signed = (
        strict.jit(function, dynamic=case.dynamic),
        not SIGNLESS.search(case.source),
    )
    sw.set_num_threads(case.threads)

    def first_fault(actual, expected):
        return next(_differences(actual, expected, is_signed), None)

    for number, call in enumerate(case.calls):
        expected = outcome(function, call)
        with verifying(), thresholds.lowering(case.lowered), _scheduling(case):
            actual = outcome(compiled, call)
        if count := take_unaccounted_bytes():
            return Fault("heap", f"in call {number}, {count} bytes are unaccounted for")
        fault = first_fault(actual, expected)
        if fault:
            expected = outcome(without_quirks(case.source), call)
            fault = first_fault(actual, expected)
        if fault:
            return fault._replace(detail=f"in call {number}, {fault.detail}")
        asks_jax = case.is_pure and not number and not isinstance(expected[0], Exception)
        if asks_jax and (faults := _differences_from_jax(case, call, actual[0])):
            return faults[0]
    return None


def _differences(actual, expected, is_signed):
    (ours, our_arguments, our_memories), (theirs, arguments, memories) = actual, expected
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        if not isinstance(theirs, Exception) or not isinstance(ours, _public(type(theirs))):
            yield _wrong_exception(ours, theirs)
    else:
        for k, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _result_differences(f"result {k}", *pair, is_signed)
        if _sharing(ours, our_arguments) != _sharing(theirs, arguments):
            yield Fault(
                "aliasing", f"{_sharing(ours, our_arguments)} is not {_sharing(theirs, arguments)}"
            )
    for name, memory in memories.items():
        yield from _value_differences(
            f"the memory of {name}", our_memories[name], memory, is_signed
        )


def _public(kind):
    return next(each for each in kind.__mro__ if each.__module__ == "builtins")


def _wrong_exception(ours, theirs):
    expected = repr(theirs) if isinstance(theirs, Exception) else "returns"
    if not isinstance(ours, Exception):
        return Fault("no exception", f"NumPy {expected}")
    frames = traceback.extract_tb(ours.__traceback__)[-3:]
    place = " < ".join(f"{os.path.basename(f.filename)}:{f.lineno}" for f in reversed(frames))
    return Fault(type(ours).__name__, f"{ours} ({place}), where NumPy {expected}")


def _result_differences(label, ours, theirs, is_signed):
    if type(ours) is not type(theirs):
        yield Fault("type", f"{label} is a {type(ours)}, not a {type(theirs)}")
    yield from _value_differences(label, np.asarray(ours), np.asarray(theirs), is_signed)
    if _memory_order(ours) != _memory_order(theirs):
        yield Fault("memory order", f"{label} has strides {ours.strides}, not {theirs.strides}")


def _value_differences(label, ours, theirs, is_signed):
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        shown = (f"{each.dtype}{list(each.shape)}" for each in (ours, theirs))
        yield Fault("type", "{} is {}, not {}".format(label, *shown))
    wrong = (ours != theirs) & ((ours == ours) | (theirs == theirs))
    if is_signed and ours.dtype.kind == "f":
        wrong |= (np.signbit(ours) != np.signbit(theirs)) & (theirs == 0)
    if wrong.any():
        place = f"{wrong.sum()} of {wrong.size} places, from {np.argwhere(wrong)[0].tolist()}"
        yield Fault("values", f"{label} has {ours[wrong][:4]}, not {theirs[wrong][:4]}, at {place}")


def _memory_order(array):
    moving = [axis for axis, size in enumerate(np.shape(array)) if size > 1 and array.size]
    return sorted(moving, key=lambda axis: -abs(array.strides[axis]))


def _sharing(results, arguments):
    """The pairs, of a result and another result or an argument, that lie in the same memory."""
    named = {**dict(enumerate(results)), **arguments}
    arrays = {name: each for name, each in named.items() if isinstance(each, np.ndarray)}
    return [
        (k, name)
        for k in range(len(results))
        for name, other in arrays.items()
        if k in arrays and name != k and np.may_share_memory(arrays[k], other)
    ]


def _differences_from_jax(case, call, ours):
    import jax

    function, arguments = case.function(jax.numpy), call.make()[0]
    arrays = {name: each for name, each in arguments.items() if isinstance(each, np.ndarray)}

    def run(arrays):
        return function(**arguments | arrays)

    def differences(theirs):
        return [
            fault._replace(kind=f"{fault.kind} against JAX")
            for k, pair in enumerate(zip(ours, theirs, strict=True))
            for fault in _value_differences(f"result {k}", *map(np.asarray, pair), is_signed=False)
        ]

    # XLA's fusions can be wrong, as of a uint8 sum that wraps and a `min`. Op by op is slower.
    with jax.enable_x64():
        is_in_doubt = differences(jax.jit(run)(arrays))
        return differences(run(jax.tree.map(jax.numpy.asarray, arrays))) if is_in_doubt else []
