"""Checking derivatives: reverse mode against forward mode, and both against differences.

The program is made a scalar function of its float arrays, and is differentiated along a random
direction. Its data is moved off the integers, where the kinks and the steps are.
"""

import os
import traceback
import warnings

import numpy as np
from support import strict

import stridewise as sw

from .cases import Array

STEP = 1e-6
# Of the sum of the magnitudes of the terms.
MODES_TOLERANCE, DIFFERENCES_TOLERANCE = 1e-9, 1e-5
# The loss's own rounding, as a difference sees it.
NOISE = 1e-13 / STEP
LARGEST_ARGUMENTS = 20_000


def _is_inexact(value):
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc"


def _loss_of(function):
    def loss(*arguments):
        total = 0.0
        for value in [*function(*arguments), *arguments]:
            if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fc":
                total = total + (value.real * (value.real + 1) + value.imag * value.imag).sum()
        return total

    return loss


def _noise(rng, like):
    parts = rng.uniform(-0.4, 0.4, (2, *like.shape))
    return parts[0] + 1j * parts[1] if like.dtype.kind == "c" else parts[0]


def _arguments(call, distance=0.0):
    """Fresh ones, that far along the direction, and the direction. No two share memory."""
    apart = {
        name: each._replace(memory=name, steps=tuple(step or 1 for step in each.steps))
        for name, each in call.arguments.items()
        if isinstance(each, Array)
    }
    arguments = list(call._replace(arguments=call.arguments | apart).make()[0].values())
    rng, direction = np.random.default_rng(call.seed), {}
    for k, each in enumerate(arguments):
        if _is_inexact(each):
            direction[k] = _noise(rng, each)
            each += _noise(rng, each) + distance * direction[k]
    return arguments, direction


def _slope(function, call):
    """By differences, with a bound on its error. None if the function is not smooth there."""
    try:
        near = [function(*_arguments(call, k * STEP)[0]) for k in (-2, -1, 0, 1, 2)]
    except Exception:
        return None
    slopes = np.diff(near) / STEP
    bound = NOISE * abs(near[2]) + DIFFERENCES_TOLERANCE * abs(slopes).max()
    is_smooth = np.isfinite(slopes).all() and np.ptp(slopes) <= 100 * bound
    return (slopes[1:3].mean(), bound + np.ptp(slopes)) if is_smooth else None


def _calls(case):
    """Those that are small, and at which the loss is smooth, each with its slope."""
    loss = _loss_of(case.function())
    for call in case.calls:
        arrays = [each for each in call.arguments.values() if isinstance(each, Array)]
        if sum(each.end for each in arrays) <= LARGEST_ARGUMENTS:
            # An infinity that is later dropped has a zero cotangent, and their product is NaN.
            with np.errstate(all="ignore", over="raise"), warnings.catch_warnings(action="ignore"):
                slope = _slope(loss, call)
            if slope and slope[0]:
                yield call, slope


def is_worth_differentiating(case):
    """An early return gives another number of results, which the loss cannot add up."""
    return "return [None" not in case.source and any(_calls(case))


def _along(function, positions):
    """The derivative along a direction in forward mode, and in reverse mode as the sum's terms."""

    def forward(direction, *arguments):
        def of_arrays(*arrays):
            given = dict(zip(positions, arrays, strict=True))
            return function(*[given.get(k, each) for k, each in enumerate(arguments)])

        return sw.jvp(of_arrays, tuple(arguments[k] for k in positions), direction)[1]

    def reverse(direction, *arguments):
        gradients = sw.grad(function, positions)(*arguments)
        return [(g * v).real for g, v in zip(gradients, direction, strict=True)]

    return forward, reverse


def _derivatives(case, positions):
    """Each takes the direction and then the arguments."""
    forward, reverse = _along(_loss_of(case.function()), positions)
    if case.order == 1:
        return forward, reverse

    def slope(direction, *arguments):
        return sum([terms.sum() for terms in reverse(direction, *arguments)])

    pair = _along(slope, tuple(k + 1 for k in positions))
    return [lambda v, *arguments, each=each: each(v, v, *arguments) for each in pair] + [slope]


def _faults(case):
    compiled = None
    for number, (call, slope) in enumerate(_calls(case)):
        direction = _arguments(call)[1]
        if not compiled:
            functions = _derivatives(case, tuple(direction))
            compiled = [strict.jit(each, dynamic=case.dynamic) for each in functions]
        vectors = tuple(direction.values())
        forward, terms = (each(vectors, *_arguments(call)[0]) for each in compiled[:2])
        reverse, scale = (sum(of(each).sum() for each in terms) for of in (np.asarray, np.abs))
        if case.order == 2:
            slope = _slope(lambda *arguments, v=vectors, f=compiled[2]: f(v, *arguments), call)
        # A root of zero has no finite slope, even where nothing reaches it.
        if "sqrt" in case.source and not np.isfinite(forward + reverse):
            continue
        if not abs(forward - reverse) <= MODES_TOLERANCE * (scale + 1):
            yield "modes", f"in call {number}, forward gives {forward} and reverse {reverse}"
        if slope and not abs(reverse - slope[0]) <= slope[1] + MODES_TOLERANCE * scale:
            yield "differences", f"in call {number}, they give {slope[0]}, not {reverse}"


def first_fault(case):
    """Its kind and its details, or None."""
    try:
        with np.errstate(all="ignore"):
            return next(_faults(case), None)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[:-4:-1]
        place = " < ".join(f"{os.path.basename(f.filename)}:{f.lineno}" for f in frames)
        return type(error).__name__, f"{error} ({place})"
