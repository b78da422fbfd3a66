"""What splitting costs: entering a region, a call that gains nothing, a long script, new values."""

import decimal
import functools
import io
import json
import linecache
import logging
import re

import numpy as np
from startup import first_call_less_second
from timing import Call, interleaved

import stridewise as sw

LAPS, EXITS = 10_000, 200


def region_seconds():
    """A lap of a loop that stays in Python, with a region for its body, less an empty lap."""

    def with_region(laps, a, b, c):
        for _ in laps():
            c[:] = a * b + c

    def without(laps, a, b, c):
        for _ in laps():
            pass

    arguments = functools.partial(io.StringIO, "\n" * LAPS), *np.zeros((3, 4))
    split = Call(compiled := sw.jit(with_region), arguments)
    assert compiled.cache_info().compiles == 1 and compiled._router.splits
    times = interleaved({"full": split.turn, "empty": Call(without, arguments).turn}, 15, 0)
    return (times["full"].median - times["empty"].median) / LAPS


def exit_seconds():
    """What an exit adds to a scalar loop, with the way back in and Python's iteration."""

    def marking(out, x):
        level = 0.0
        for i in range(len(x)):
            level = 0.5 * level + x[i]
            out[i] = level
            if x[i] > 1.0:
                level = float(decimal.Decimal(i))
        return level

    calm, compiled = np.zeros(EXITS * 1000), sw.jit(marking)
    (rough := calm.copy())[500::1000] = 2.0
    calls = {
        "rough": Call(compiled, (calm.copy(), rough)),
        "calm": Call(compiled, (calm.copy(), calm)),
    }
    times = interleaved({name: call.turn for name, call in calls.items()}, 15, 0)
    assert not compiled._router.splits
    return (times["rough"].median - times["calm"].median) / EXITS


def _words(text):
    return sorted(set(re.findall(r"\w+", text.lower())))


def _interest(amount, years):
    for _ in range(years):
        amount = (amount * decimal.Decimal("1.03")).quantize(decimal.Decimal("0.01"))
    return amount


def _evens(limit):
    yield from range(0, limit, 2)


def _leaves(tree):
    return sum(map(_leaves, tree.values())) if isinstance(tree, dict) else 1


def _summary(x, name="run"):
    return json.dumps({"name": name, "top": float(x.max()), "size": x.size})


def _first(items):
    return items[0]


# Calls that compiling can do little or nothing for.
UNPROMISING = {
    "nothing": (lambda: None, ()),
    "regular expression": (_words, ("The quick brown fox jumps over the lazy dog",)),
    "decimals": (_interest, (decimal.Decimal(100), 30)),
    "generator": (_evens, (10,)),
    "nested dicts": (_leaves, ({k: dict.fromkeys("abcd") for k in range(50)},)),
    "array to JSON": (_summary, (np.ones(8),)),
    "first of a long list": (_first, ([1.5] * 10_000,)),
}


def warm_calls():
    """The seconds that each takes beyond 1.1 times the plain function's."""

    def excess(function, arguments):
        compiled = sw.jit(function)
        for _ in range(100):
            compiled(*arguments)
        turns = {"ours": Call(compiled, arguments).turn, "plain": Call(function, arguments).turn}
        ours, plain = interleaved(turns, rounds=9, pause=0).values()
        return ours.median - 1.1 * plain.median

    return {name: excess(*call) for name, call in UNPROMISING.items()}


_SET_UP = """
    rate_{k} = settings.get("rate_{k}", 0.01 * {k} + 0.02)
    center_{k} = rng.uniform(0.3, 0.7, size=2)
    distance = np.hypot(x - center_{k}[0], y - center_{k}[1])
    c_{k} = np.exp(-(distance**2) / (0.01 + 0.002 * {k}))
    c_{k} += 0.01 * rng.normal(size=c_{k}.shape)
    c_{k} = np.clip(c_{k}, 0.0, None)
    c_{k} /= c_{k}.sum()
    if not np.isfinite(c_{k}).all():
        raise ValueError("species {k} has no finite start")
    totals["species {k}"] = [float(c_{k}.sum())]
    log.write(f"species {k}: rate {{rate_{k}:.3f}}, peak {{c_{k}.max():.2e}}\\n")
"""
_STEP = """
        c_{k}[1:-1] += rate_{k} * (c_{k}[2:] + c_{k}[:-2] - 2 * c_{k}[1:-1])
        c_{k} -= dt * c_{k} * c_{before}
"""
_PLOT = """
    figure, (left, right) = plt.subplots(1, 2, figsize=(6, 3))
    profile = c_{k}.mean(axis=0)
    spread = np.sqrt(np.sum(profile * (line - np.sum(profile * line)) ** 2))
    left.imshow(np.log10(np.abs(c_{k}) + 1e-12), origin="lower")
    left.set_title(f"species {k}, spread {{spread:.3f}}")
    right.plot(line, profile / profile.max())
    right.set_xlabel("x")
    totals["species {k}"].append(float(c_{k}.sum()))
    change = abs(totals["species {k}"][-1] / totals["species {k}"][0] - 1)
    log.write(f"species {k} has changed by {{change:.1%}}\\n")
    plt.close(figure)
"""
_MAIN = """
def main(settings):
    log, totals = io.StringIO(), {{}}
    rng = np.random.default_rng(settings["seed"])
    size, steps, dt = settings["size"], settings["steps"], 0.1
    line = np.linspace(0.0, 1.0, size)
    x, y = np.meshgrid(line, line)
{set_up}
    for step in trange(steps, file=log):
{step}
        if step % 100 == 0:
            log.write(f"step {{step}}\\n")
{plot}
    return totals
"""


def script_seconds(species=13):
    """The first call of a 300-line `main`, less the second: species that diffuse and react."""
    import matplotlib.pyplot as plt
    from tqdm import trange

    def repeated(lines):
        parts = (lines.format(k=k, before=(k - 1) % species).strip("\n") for k in range(species))
        return "\n".join(parts)

    text = _MAIN.format(set_up=repeated(_SET_UP), step=repeated(_STEP), plot=repeated(_PLOT))
    main = _defined(text, {"io": io, "np": np, "plt": plt, "trange": trange})["main"]
    settings = {"seed": 0, "size": 128, "steps": 1000}
    plt.switch_backend("agg")
    expected = main(settings)
    seconds = first_call_less_second(compiled := sw.jit(main), (settings,))
    assert compiled.cache_info().compiles and text.count("\n") >= 300
    np.testing.assert_allclose(list(compiled(settings).values()), list(expected.values()))
    return seconds


def _defined(text, names):
    linecache.cache["<main>"] = len(text), None, text.splitlines(keepends=True), "<main>"
    exec(compile(text, "<main>", "exec"), names)
    return names


def compilations():
    """How often a function is compiled when one value is new in each of 1,000 calls."""
    values = {
        "label": lambda k: f"run {k}",
        "tuple's length": lambda k: ("a",) * k,
        "dict's keys": lambda k: {f"key {k}": 1.0},
    }

    def count(value):
        compiled, x = sw.jit(lambda x, new: np.tanh(x) * len(new)), np.ones(1000)
        for k in range(1000):
            compiled(x, value(k))
        return compiled.cache_info().compiles

    return {name: count(value) for name, value in values.items()}


def measure():
    logging.getLogger("stridewise").setLevel(logging.ERROR)
    parts = (region_seconds, exit_seconds, warm_calls, script_seconds, compilations)
    return {part.__name__: part() for part in parts}
