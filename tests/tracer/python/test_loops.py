"""Loops stay loops, and carry whatever they change."""

import itertools

import numpy as np
import pytest
from support import strict
from support.compare import check
from support.sources import defined

import stridewise as sw
from stridewise.tracer.python import loops

X = np.array([3.0, -1.0, 4.0, -1.5, 5.0, 9.0, -2.0, 6.0])
GRID = np.arange(42.0).reshape(6, 7) % 5


def check_steps(function, *args, steps=(0, 1, 2, 5), **options):
    compiled = strict.jit(function, dynamic=True)
    for count in steps:
        check(function, *args, count, compiled=compiled, raises=None, **options)
    assert compiled.cache_info().compiles == 1


def test_a_new_step_count_does_not_recompile():
    def f(x, steps):
        t = np.float64(0)
        for i in range(steps):
            x[1:-1] = 0.5 * (x[2:] + x[:-2])
            t += x[1] * i
        return t

    compiled = strict.jit(f)
    for steps in (500, 0, 1, 7):
        check(f, X, steps, compiled=compiled)
    assert compiled.cache_info().compiles == 1


def test_the_size_of_the_code_does_not_depend_on_the_trip_count():
    def lines(n):
        def f(a):
            total = 0
            for i in range(n):
                for j in reversed(range(n)):
                    for k, _ in enumerate(range(n)):
                        total += a[i % 6, j % 7] * k
            return total

        return len(strict.jit(f).lower(GRID).text("mhlo").splitlines())

    assert lines(100) < 100 and lines(10**6) < 100


def test_a_nest_is_traced_about_once_for_each_level(monkeypatch):
    from stridewise.tracer.numpy.registry import FUNCTIONS

    passes = []
    monkeypatch.setitem(FUNCTIONS, np.i0, lambda x: passes.append(x) or x)

    def f(x, n):
        total = 0
        for _ in range(n):
            for _ in range(n):
                for _ in range(n):
                    for _ in range(n):
                        for i in range(n):
                            total += np.i0(x[i])
        return total

    strict.jit(f).lower(X, 3)
    assert len(passes) == 6


def test_kinds_of_iteration():
    def f(a, x, n):
        total = 0.0
        for i in range(n, 0, -2):
            total += i
        for i, (row, weight) in enumerate(zip(a, reversed(x), strict=False), 1):
            row *= weight
            total += i * row[0]
        for i, j in itertools.product(range(n), range(2, 7)):
            total += a[i, j]
        for index, value in np.ndenumerate(a):
            total += value * index[1]
        for i, j in itertools.combinations(range(n), 2):
            total += x[i] - x[j]
        for left, right in itertools.pairwise(x.tolist()):
            total += left * right
        for k in itertools.count(1):
            if k * k > total:
                break
        for value in a.flat:
            total += value * k
        for name, scale in {"a": 1, "bc": 2.5}.items():
            total += len(name) * scale
        return total

    check_steps(f, GRID, X)


def test_jumps():
    def f(a, limit):
        found = -1
        for i in range(len(a)):
            if a[i, 0] == 2:
                continue
            for j in range(a.shape[1]):
                a[i, j] += 1
                if a[i, j] > limit:
                    break
                if i * j == 5 * limit:
                    return i, j
            else:
                found = i
                continue
            if i > limit:
                break
        else:
            return "all", found
        return found, i

    check_steps(f, GRID, steps=range(8))


def test_while_loops():
    def f(n):
        steps, size = 0, 1
        while size < 100:
            size *= 2
        while True:
            if n <= 1:
                break
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        while (size := size - 30) > steps:
            pass
        else:
            steps += 1000
        return steps, size

    compiled = strict.jit(f)
    for n in (27, 1, 6):
        check(f, n, compiled=compiled)


def test_types_reach_a_fixed_point():
    def f(x, small, steps):
        total, wrapped, last, before = 0, 0, 0, 0
        y, previous = small, None
        for i in range(steps):
            before, last = last, total
            total += x[i]
            wrapped += small[i]
            y = y // 2 + 0.5
            if previous is not None:
                y -= previous
            previous = x[i] * small
        return float(total), int(wrapped), float(before), y, previous

    check_steps(f, X.astype(np.float32), np.arange(100, 108, dtype=np.uint8))


def test_arrays_that_shrink_and_grow():
    def f(x, steps):
        y, z, window = x * 1, np.ones(1), x
        for _ in range(steps):
            y = y[1:] + y[:-1]
            z = np.concatenate([z, y[:2]])
            window = window[1:]
            window[0] += 1
        return y, z, window

    check_steps(f, X)


def test_a_variable_first_bound_in_the_loop():
    def f(x, steps):
        for i in range(steps):
            y = x * i
        return y, i

    compiled = strict.jit(f)
    check(f, X, 3, compiled=compiled)
    with pytest.raises(UnboundLocalError):
        compiled(X, 0)


def test_an_error_in_a_later_iteration_keeps_the_earlier_writes():
    def f(x, steps):
        for i in range(steps):
            x[i] = i
            if i == 3 and x[7] > 0 and steps == 6:
                raise ValueError("three")

    compiled = strict.jit(f)
    for steps in (3, 6, 12):
        check(f, X, steps, compiled=compiled, raises=None)


def test_swapped_arguments_each_get_their_writes():
    def f(a, b, steps):
        for _ in range(steps):
            b[1:-1] = 0.5 * (a[2:] + a[:-2])
            for i in range(len(a)):
                b[i] += a[i]
            a, b = b, a
        a[0] = -7.0
        return a, {"tail": b[1:]}

    check_steps(f, X, np.zeros(8))


def test_a_rebound_argument_is_written_only_while_it_is_bound():
    def f(u, steps):
        for _ in range(steps):
            u[0] += 1
            u = u * 2
        u[1] = 0
        return u

    check_steps(f, X)


def test_names_that_become_one_array():
    def f(x, steps):
        u, new = x.copy(), np.zeros_like(x)
        best = kept = x * 3
        for i in range(steps):
            new[1:] = u[:-1] + 1
            new[0] = u[1]
            u = new
            if x[i] > 3:
                best = u
        kept[0] = 50
        return u + 0, best + 0, new + 0

    check_steps(f, X)


def test_a_row_that_is_carried_stays_a_view():
    def f(table, steps):
        above, state = table[0], table[5]
        for i in range(1, steps):
            row = table[i]
            row += above
            above = row
            table[5, 0] += 1
            state = state * 2
        above[:] = 0
        return state + 0

    check_steps(f, GRID)


def best_row(table, steps):
    best = np.zeros(7)
    for i in range(int(table[0, 3]) + steps - 2):
        if table[i, 0] > 1:
            best = table[i]
        table[:, 1] += 1
        best[2] -= best[1]
    return best


def test_a_name_that_may_be_any_row_of_an_argument_is_that_row():
    check_steps(best_row, GRID)


def test_an_overlap_that_cannot_be_followed_is_refused():
    with pytest.raises(sw.TraceError, match=r"test_loops.py:\d+: .*shares memory.*copy"):
        strict.jit(lambda table: best_row(table + 0, 2))(GRID)


@pytest.mark.parametrize("length", [len, lambda x: 8], ids=["symbolic", "constant"])
def test_a_range_is_indexed_and_sliced_by_a_loops_index(length):
    def f(x, steps):
        total = 0
        for i in range(steps + int(x[1])):
            whole = range(2, 3 * length(x), 3)
            total += whole[i // 2] - whole[-1 - i // 2]
            for part in (whole[:i], whole[i + 1 :: 2], whole[-i::-1], whole[::-3], whole[9:i:-2]):
                for k in part:
                    total = (3 * total + k + len(part)) % 1009
        return total

    check_steps(f, X, steps=(0, 1, 5, 12, 20))


def test_a_loop_that_needs_its_index_is_unrolled():
    def f(x, params, depth):
        outputs = {}
        for i in range(depth):
            x = np.maximum(x[:, None] * params[f"w{i}"], 0).sum(axis=0)
            outputs[i] = x
        return [outputs[i].sum() for i in range(depth)]

    params = {f"w{i}": np.arange(i + 2.0) for i in range(6)}
    check(f, X, params, 6, ulps=4)


def test_parameters_and_objects_from_the_caller():
    class Particle:
        def __init__(self):
            self.x, self.time = np.zeros(2), 0.0

        def move(self, v, dt):
            self.x += v * dt
            self.time += dt

    def f(particle, params, steps):
        for _ in range(steps):
            for name in params:
                params[name] -= 0.25 * params[name]
            particle.move(params["v"], params["dt"])

    states = []
    for function in (f, strict.jit(f)):
        particle, params = Particle(), {"v": np.array([1.0, 2.0]), "dt": 0.5}
        x = particle.x
        for steps in (3, 6):
            function(particle, params, steps)
        assert particle.x is x
        states.append((*x, particle.time, *params["v"], params["dt"]))
    assert states[0] == states[1]


def test_a_dict_that_is_rebuilt_in_each_step():
    def f(params, steps):
        for _ in range(steps):
            params = {name: value * 0.5 + 1 for name, value in params.items()}
        return params["a"] + params["b"]

    check_steps(f, {"a": X, "b": 2.0}, steps=(1, 2, 7))


def test_lax_control_flow():
    def f(x, n):
        total = sw.fori_loop(1, n, lambda i, s: {"sum": s["sum"] + x[i]}, {"sum": x[0]})
        count, y = sw.while_loop(lambda c: c[1].max() > 1, lambda c: (c[0] + 1, c[1] / 2), (0, x))
        chosen = sw.cond(x[n] > 0, lambda a, b: a + b, lambda a, b: a - b, x, y)
        step = lambda carry, row: (carry + row["a"], (carry * row["b"], None))  # noqa: E731
        forward = sw.scan(step, x[0], {"a": x[:n], "b": GRID[:n]})
        backward = sw.scan(lambda c, _: (c * 2, c), x, length=n, reverse=True)
        return total, count, chosen, forward, backward[1]

    check_steps(f, X)
    last, stacked = sw.scan(lambda c, v: (c + v, c), 0.0, X, reverse=True)
    np.testing.assert_array_equal(stacked, np.cumsum(X[::-1])[::-1] - X)
    assert last == X.sum()
    with pytest.raises(ValueError, match="different lengths"):
        sw.scan(lambda c, v: (c, c), 0, X, length=3)


def test_a_deep_nest_is_not_traced_twice_for_each_level(monkeypatch):
    def f(x):
        for a in range(5):
            for b in range(5):
                for c in range(5):
                    for d in range(5):
                        for e in range(5):
                            for g in range(5):
                                x[a, b] += c * d - e * g

    bodies, run_body = [], loops._Loop.run_body
    monkeypatch.setattr(loops._Loop, "run_body", lambda *a: bodies.append(1) or run_body(*a))
    check(f, np.zeros((5, 5)))
    assert len(bodies) < 120


def test_a_nest_whose_types_are_slow_to_settle_is_not_traced_twice_for_each_level(monkeypatch):
    lines = ["def f(x):", " s = 0"]
    for k in range(1, 9):
        lines += [" " * k + text for text in (f"t{k} = 0", f"while t{k} < x[0]:", f" t{k} += 0.75")]
    f = defined("\n".join([*lines, " " * 9 + "s += x[1]", " return s"]), {})["f"]
    bodies, run_body = [], loops._Loop.run_body
    monkeypatch.setattr(loops._Loop, "run_body", lambda *a: bodies.append(1) or run_body(*a))
    check(f, np.ones(2))
    assert len(bodies) < 200


def test_a_step_of_scan_that_is_sure_to_raise_does():
    def step(carry, x):
        raise ValueError(x)

    with pytest.raises(ValueError, match=r"^1\.0$"):
        sw.jit(lambda xs: sw.scan(step, 0.0, xs))(np.ones(9))
