"""Timing of several contenders side by side."""

import itertools
import math
import statistics
import time
from dataclasses import dataclass

import numpy as np

ROUNDS = 5
SECONDS_PER_TURN = 0.05
# Long enough for the last contender's spinning threads to go to sleep.
PAUSE = 0.12


@dataclass(frozen=True)
class Timing:
    """Seconds a call: the median of the rounds, and their interquartile range over it."""

    median: float
    spread: float

    @classmethod
    def of(cls, samples):
        low, median, high = statistics.quantiles(samples, method="inclusive")
        return cls(median, (high - low) / median)


class Call:
    """A function and its arguments. Those that it writes are restored, untimed, before a call."""

    def __init__(self, function, arguments):
        self.function, self.arguments = function, arguments
        saved = [(x, x.copy()) for x in arguments if isinstance(x, np.ndarray)]
        self.first_result = copied(function(*arguments))
        self.written = [(x, before) for x, before in saved if not np.array_equal(x, before)]

    def restore(self):
        for argument, before in self.written:
            argument[...] = before

    def seconds(self, repeats=1):
        function, arguments = self.function, self.arguments
        self.restore()
        start = time.perf_counter()
        for _ in itertools.repeat(None, repeats):
            function(*arguments)
        return (time.perf_counter() - start) / repeats

    def turn(self):
        """The median of as many calls as fit in a turn. Very short ones are timed in batches."""
        is_short = self.seconds() < 1e-4 and not self.written
        samples, end = [], time.perf_counter() + SECONDS_PER_TURN
        while not samples or time.perf_counter() < end:
            samples.append(self.seconds(100 if is_short else 1))
        return statistics.median(samples)


def copied(result):
    return [np.array(part) for part in (result if isinstance(result, tuple) else [result])]


def check(call, reference, name):
    """Peers contract and reorder arithmetic, so floats agree to half of their digits."""
    for actual, expected in zip(call.first_result, reference.first_result, strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), name
        if expected.dtype.kind in "fc":
            tolerance = np.sqrt(np.finfo(expected.dtype).eps) * np.abs(expected).max()
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=name)


def interleaved(turns, rounds=ROUNDS, pause=PAUSE):
    """Times each named turn, a function that returns seconds, once in every round."""
    samples = {name: [] for name in turns}
    for _ in range(rounds):
        for name, turn in turns.items():
            time.sleep(pause)
            samples[name].append(turn())
    return {name: Timing.of(seconds) for name, seconds in samples.items()}


def geometric_mean(ratios):
    return math.exp(statistics.fmean(map(math.log, ratios)))
