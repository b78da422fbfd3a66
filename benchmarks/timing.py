"""Timing of several contenders side by side."""

import math
import statistics
import time

ROUNDS = 7
SECONDS_PER_TURN = 0.1
# Long enough for the last contender's spinning threads to go to sleep.
PAUSE = 0.12


def median_seconds(contenders):
    """The median time of one call of each, over interleaved rounds of repeated calls."""
    samples = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            time.sleep(PAUSE)
            call()
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < SECONDS_PER_TURN:
                call()
                calls += 1
            samples[name].append(elapsed / calls)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def geometric_mean(ratios):
    return math.exp(statistics.fmean(map(math.log, ratios)))
