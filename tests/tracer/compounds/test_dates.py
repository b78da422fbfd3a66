"""`datetime64` and `timedelta64`, with their units and NaT."""

import itertools

import numpy as np
import pytest
from support import strict
from support.compounds import agree, agree_somehow, function_of, uses

from stridewise.tracer.compounds import date_arithmetic

NAT = -(2**63)
TICKS = np.array([7, -7, 0, NAT, 86_399, -86_401, 1, 59, 10**9, -(10**9), 7, 2**40])
SECOND = np.timedelta64(1, "s")


def times():
    """Dates, and durations in a finer unit."""
    return [TICKS.view("M8[s]").copy(), np.roll(TICKS, 2).view("m8[ms]").copy()]


ARITHMETIC = """t + d, t - d, t - t[::-1], d + d[::-1], t + 3, 2 - d, -d, +d, abs(d), t[:, None] - t
d * 3, 1.5 * d, d * np.inf, d / 2, d // -2, d / 0, d / 0.3, d * np.arange(12), d / np.float32(3)
d / d[:, None], d // d[:, None], d % d[:, None], d[2] / np.timedelta64(1, 'h')
t < t[:, None], t <= t[:, None], t > t[:, None], t >= t[:, None], t == t[:, None], t != t[:, None]
np.maximum(t, t[:, None]), np.minimum(t, t[:, None]), np.fmax(d, d[::-1]), np.fmin(d, d[::-1])
np.isnat(t), np.isfinite(d), d > 0, t[0] in t, bool(d[4]), t > np.datetime64('1970-01-02')
t.astype(int), d.astype('f4'), t.view('i8'), np.arange(3).astype('m8[h]'), (d / d).astype('m8[s]')
t.min(), t.max(), t[4:].min(), t[4:].max(), t.argmin(), t.argmax(), np.ptp(t[4:]), np.diff(t, 2)
d.sum(), d[6:].sum(), d[6:].mean(), d.cumsum(), d.reshape(3, 4).sum(0), np.maximum.accumulate(t)
d.reshape(3, 4).cumsum(1), d.reshape(3, 4).T.cumsum(0), d[:0].cumsum(), d[6:].cumsum()"""
SELECTION = """t, t[1], t[1:], t[t > t[0]], t[[2, 0]], t.reshape(3, 4).T, t.copy(), np.asarray(t)
np.sort(t), t.argsort(kind='stable'), np.unique(t), np.searchsorted(np.sort(t), t + d, 'right')
np.where(d > d[2], t, t + d), np.concatenate([t, t + d]), np.array([t[0], t[1] + d[2]])
np.clip(t, t[1], t[0]), np.roll(t, 2), np.append(t, t[0]), t.dtype, t.shape, hasattr(t, 'mask')
np.median(d), np.median(d[6:]), np.median(d[7:]), np.isin(t, t[2:5]), np.diff(t, prepend=t[1])
np.zeros(2, 'm8[D]'), np.full(2, t[0]), np.full_like(t, 'NaT'), np.zeros_like(t, float)
np.timedelta64(len(t), 'D'), np.datetime64(t[4], 'h'), np.array(['2020-02'], 'M8'), SECOND * 2
np.arange(t[1], t[0]), np.arange(t[7], t[1], -5 * SECOND), np.arange(1, 9, dtype='M8[M]')"""


@pytest.mark.parametrize("use", uses(ARITHMETIC))
def test_arithmetic(use):
    exits = "np.inf" in use and date_arithmetic.checks_overflow()
    agree(function_of("t, d", use), times, exits, backend="cpu" if "/" in use else "reference")


@pytest.mark.parametrize("use", uses(SELECTION))
def test_making_and_selecting(use):
    agree(function_of("t, d", use, SECOND=SECOND), times, backend="reference")


@pytest.mark.parametrize("source", ["Y", "3M", "W", "D", "15m", "ns"])
def test_units_are_converted_by_the_calendar(source):
    def convert(t):
        return [t.astype(f"M8[{unit}]") for unit in ("2Y", "M", "W", "D", "7h", "us")]

    scale = 10**13 if source == "ns" else 1
    ticks = [*range(-800, 800), *range(-200_000, 200_000, 97), 11_016, 11_017, 47_540, 47_541]
    dates = np.append(np.array(ticks) * scale, NAT).view(f"M8[{source}]")
    # So many years come near the end of the range of microseconds.
    exits = source == "Y" and date_arithmetic.checks_overflow()
    agree(convert, lambda: [dates], exits, backend="cpu" if source == "D" else "reference")


def sessions(t, limit):
    count, longest, total, start = 0, limit, np.timedelta64(0, "s"), None
    ends = np.full(len(t), np.datetime64("NaT"), "M8[s]")
    for i, (before, now) in enumerate(itertools.pairwise(t)):
        if np.isnat(gap := now - before):
            continue
        total += gap
        if gap > limit:
            longest, start = max(longest, gap), now
            ends[count] = before
            count += 1
        t[i] += limit
    return count, longest, total, start, ends, min(t[4:])


def test_a_loop_carries_dates_whose_units_change():
    agree(sessions, lambda: [times()[0], np.timedelta64(1, "m")])


def test_lists_of_dates_grow_in_a_loop():
    def outages(t, d):
        starts, found = [], []
        for i in range(len(t)):
            if d[i] > 0:
                starts.append(t[i])
                found.append((starts[0], d[i], i))
        return np.array(starts), found, starts[-1]

    agree(outages, times)


def test_writes_in_place():
    def shift(t, d):
        early = t[:6]
        early += d[:6]
        t[t > t[0]] = "2001-02-03"
        d[0], d[1:3] = 5, np.timedelta64(2, "h")
        d *= 1.5
        d.sort()
        return early

    agree(shift, times)


def test_overlapping_arguments_and_swaps():
    def leapfrog(a, b, steps):
        for _ in range(steps):
            a += SECOND
            a, b = b, a
        return a.copy()

    agree(leapfrog, lambda: [(t := times()[0])[1:], t[:-1], 5], backend="reference")


def test_each_unit_has_its_own_version():
    compiled = strict.jit(lambda d, one: d + one)
    for unit in ("s", "1000ms", "D"):
        d = np.arange(3).astype(f"m8[{unit}]")
        assert repr(compiled(d, d[1])) == repr(d + d[1])


def test_an_exit_hands_over_dates():
    def walk(t, d):
        last, view, big = t[0], t[2:], 1
        for i in range(len(t)):
            t[i] = last
            big *= 2**20
            last = view[0] + SECOND
        return last, view, big

    agree(walk, times, exits=True)


def test_the_error_state_is_numpys():
    compiled, (_, d) = strict.jit(lambda d: d // SECOND), times()
    with np.errstate(invalid="ignore"):
        assert compiled(d).tolist() == (d // SECOND).tolist()
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        compiled(d)


def test_an_overflow_is_left_to_a_numpy_that_checks_for_one(monkeypatch):
    monkeypatch.setattr(date_arithmetic, "checks_overflow", lambda: True)
    function = function_of("t, d", "t + d, 3 * d, d.sum()")
    agree(function, times, backend="reference")
    agree(function, lambda: [times()[0] + 2**60, times()[1]], exits=True, backend="reference")


def long_gaps(t, limit):
    count = 0
    for i in range(1, len(t)):
        if t[i] - t[i - 1] >= limit:
            count += 1
    return count


def test_a_branch_on_a_difference_sees_each_nat():
    t = np.resize(times()[0], 10_003)
    compiled = agree(long_gaps, lambda: [t, 0 * SECOND])
    for limit in (np.timedelta64("NaT", "s"), -(2**41) * SECOND):
        assert compiled(t, limit) == long_gaps(t, limit)


LEFT = """t + t; t * 2; d + 1.5; d.astype('m8[M]'); t.sum(); t[0].item(); str(t[0]); t == None
np.datetime64('now').dtype; np.nanmax(d); int(d[0]); t.astype(str); math.sqrt(d[0]); t[d]
np.arange(9)[d[0]]; np.random.default_rng(0).shuffle(t); divmod(d, d[0]); d + 2**70; {t[0]: 1}
operator.iadd(np.arange(12), d); np.datetime64(np.int64(3), 's'); t.astype('M8[as]')"""


@pytest.mark.parametrize("use", uses(LEFT))
def test_other_uses_are_left_to_numpy(use):
    agree_somehow(function_of("t, d", use), times, backend="reference")
