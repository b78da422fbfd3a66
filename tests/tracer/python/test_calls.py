"""Helpers, classes, built-in functions, and the statements that are not control flow."""

import collections
import functools
import importlib.util
import linecache
import math
import subprocess
import sys
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from support import strict
from support.compare import check

import stridewise as sw

X = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0, -2.0, 6.0])
Point = collections.namedtuple("Point", "x y")


@dataclass
class Vector:
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __post_init__(self):
        if self.x > 1e3:
            raise ValueError("too far")

    def __rmul__(self, scale):
        return replace(self, x=self.x * scale if scale > 0 else self.x)

    def __abs__(self):
        return math.hypot(self.x, self.y)

    @property
    def larger(self):
        return self.x if self.x > self.y else self.y


class Base:
    def __init__(self, size):
        self.__buffer = np.zeros(size)

    def __call__(self, x):
        for i in range(len(x)):
            self.__buffer[i] = max(x[i], 0)
        return self.__buffer


class Doubled(Base):
    def __call__(self, x, *, scale=2):
        return scale * super().__call__(x)


@strict.jit
def clipped(value, low=0.0):
    return low if value < low else value


def test_helpers_of_every_kind():
    def f(x, *rest, **named):
        count = 0

        def tally(value, by=1):
            nonlocal count
            if value > 0:
                count += by
            return value

        position, point = Vector(0.0, 0.0), Point(x[0], 0)
        for value in x:
            position = position + Vector(tally(value), functools.partial(tally, by=2)(-value))
            point = point._replace(y=point.y + clipped(value))
        position = float(x[0]) * position
        shift = (lambda v: v + 1) if x[1] > 0 else (lambda v: v - 1)
        first, *middle, last = shift(x[:4])
        scaled = list(map(clipped, filter(lambda v: v < 5, middle)))
        return count, abs(position), position.larger, point, Doubled(8)(x), scaled, first - last

    check(f, X, ulps=1)


def test_a_decorator_within_the_function():
    def f(x):
        def doubled(function):
            @functools.wraps(function)
            def wrapper(*args):
                return 2 * function(*args)

            return wrapper

        @doubled
        def positive(v):
            return v if v > 0 else 0 * v

        return sum(map(positive, x)), f"{positive.__name__} {x[0]:.1f}"

    check(f, X)


@functools.cache
def weights(size):
    return np.arange(size) / 4


@dataclass
class Histogram:
    counts: np.ndarray = field(default_factory=lambda: np.zeros(2))


def test_helpers_that_python_itself_calls():
    def f(x):
        histogram = Histogram()
        for value, weight in zip(x, weights(8), strict=True):
            histogram.counts[0] += 1
            histogram.counts[1] += value * weight
        return histogram.counts

    check(f, X)


def test_match():
    def f(x):
        total = 0
        for value in x:
            match int(value):
                case 3 | 4:
                    total += 1
                case k if k < 0:
                    total += 10 * k
                case _:
                    continue
            total *= 2
        return total

    check(f, X)


def test_types_are_as_undecorated():
    def f(x, n, t):
        values = (x, x[0], x.sum() > 0, n, t, t > 0, len(x), range(n), [v for v in x], lambda: 0)  # noqa: C416
        kinds = (np.ndarray, float, int, bool, np.generic, list, range)
        return (
            [type(value) for value in values],
            [[isinstance(value, kind) for kind in kinds] for value in values],
            [(np.isscalar(v), hasattr(v, "shape"), callable(v)) for v in values],
        )

    check(f, X, 3, 0.5)


def test_builtins():
    def f(x, t, n):
        return (
            (int(t), float(n), bool(t), complex(t, n), abs(t), round(t), round(t, 1), pow(t, 2)),
            (divmod(n, 3), min(n, 4), max(x[0], x[1], x[2]), min(t, 1.0), sum(x), len(x[:n])),
            (math.floor(t), math.ceil(t), math.trunc(t), math.gcd(n, 12), math.isqrt(n)),
            (math.isclose(t, 2.5), math.isnan(t), math.prod([n, t]), math.copysign(1, t)),
            (math.dist((t, 0), (1, n)), math.log(n, 2), math.erf(t), math.atan2(t, n)),
            (math.factorial(n), math.fsum(x), n in range(1, 100, 4)),
        )

    compiled = strict.jit(f)
    for t, n in ((2.5, 9), (-3.75, 2)):
        check(f, X, t, n, compiled=compiled, ulps=4)


def test_math_raises_pythons_errors():
    def f(a, b, c, d):
        return math.log(a) + math.exp(b) + math.pow(c, d) + math.acos(d / 4)

    compiled = strict.jit(f)
    good = (2.0, 1.0, 2.0, 0.5)
    for position, value in enumerate((0.0, 1e3, -1.0, 8.0)):
        args = (*good[:position], value, *good[position + 1 :])
        check(f, *args, compiled=compiled, raises=True)
    check(f, math.inf, math.inf, math.nan, 1.0, compiled=compiled)
    check(f, *good, compiled=compiled, ulps=4)


def test_generators():
    def windows(x, size):
        for start in range(len(x) - size + 1):
            yield x[start : start + size]
        yield from (x[:size] * k for k in range(2))

    def f(x, limit):
        total = np.zeros(3)
        for i, window in enumerate(windows(x, 3)):
            if window[0] > limit:
                break
            total += i * window
        return total

    compiled = strict.jit(f)
    for limit in (4.5, 100.0):
        check(f, X, limit, compiled=compiled)


def test_try_and_with():
    def f(x, options):
        try:
            scale = options["scale"]
        except KeyError:
            scale = 2
        else:
            scale += 1
        finally:
            options = None
        with np.errstate(divide="ignore"):
            return scale / (x - 3)

    check(f, X, {})
    check(f, X, {"scale": 1.5})


def test_print_happens_on_every_call(capsys):
    @strict.jit
    def f(x):
        for i in range(len(x)):
            if x[i] > 5:
                print(f"{i:2d}: {x[i]:.2f}", "%d" % i, "{}!".format(i), str(i) + "?")  # noqa: UP031, UP032

    f(X), f(X)
    assert capsys.readouterr().out == " 5: 9.00 5 5! 5?\n 7: 6.00 7 7! 7?\n" * 2


def asks_for_floating_point_errors(x):
    with np.errstate(all="raise"):
        return 1 / x


def adds_keys_at_run_time(x):
    seen = {}
    seen[int(x[0])] = x


def defines_a_class(x):
    class Local:
        pass


@pytest.mark.parametrize(
    ("function", "offset", "cause"),
    [
        (asks_for_floating_point_errors, 1, "floating-point"),
        (adds_keys_at_run_time, 2, "run time"),
        (defines_a_class, 1, "class Local"),
    ],
)
def test_a_refusal_names_the_line(function, offset, cause):
    line = function.__code__.co_firstlineno + offset
    with pytest.raises(sw.TraceError, match=rf"test_calls.py:{line}: .*{cause}"):
        strict.jit(function)(X)


def test_lambdas_on_one_line_are_told_apart():
    for f in (lambda x: x[0] if x[1] > 0 else x[2], lambda x: x[3] if x[1] > 0 else x[4]):
        check(f, X)


SOURCE = "def f(x):\n    return x + 1 if x[0] > 0 else x\n"


def test_a_notebook_cell(monkeypatch):
    name, namespace = "<cell 1>", {}
    monkeypatch.setitem(linecache.cache, name, (len(SOURCE), None, SOURCE.splitlines(True), name))
    exec(compile(SOURCE, name, "exec"), namespace)
    check(namespace["f"], X)


def test_a_function_without_source_is_just_called(caplog):
    function = eval("lambda x: x * 2 if x[0] > 0 else -x")
    check(function, X, compiled=sw.jit(function))
    assert ["source" in message for message in caplog.messages] == [True]
    with pytest.raises(sw.TraceError, match="source"):
        strict.jit(function)(X)


def test_the_text_of_a_command_is_source():
    script = "import stridewise as sw\nprint(sw.jit(lambda x: x + 1, fallback=False)(2))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\n"


def test_a_file_that_was_edited_after_its_import_is_not_believed(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x + 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x):\n    return x - 1\n")
    check(module.f, X, compiled=sw.jit(module.f))


def test_cached_arrays_are_never_stale():
    @functools.cache
    def window(n):
        return np.ones(n)

    @strict.jit
    def apply(x):
        for _ in range(10):
            x = x + window(4)
        return x * window(4)

    x = np.arange(4.0)
    np.testing.assert_array_equal(apply(x), x + 10)
    window(4)[:] = 3
    np.testing.assert_array_equal(apply(x), 3 * (x + 30))
    window.cache_clear()
    np.testing.assert_array_equal(apply(x), x + 10)
    assert window.cache_info()[:2] == (10, 1) and apply.cache_info().compiles
