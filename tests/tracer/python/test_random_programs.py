"""Random nests of loops and branches that rebind, alias and write arrays, against plain Python."""

import linecache
import random

import numpy as np
import pytest
from support import strict
from support.compare import assert_same

import stridewise as sw

ARRAYS, NUMBERS = "abcd", "st"
SIMPLE = (
    "{x} = {y}",
    "{x}, {y} = {y}, {x}",
    "{x} = ({y} + {z}) % 7",
    "{x} = {y}.copy()",
    "{x} = {y} if {test} else {z}",
    "{x}[{k}] = {m} + 1",
    "{x}[1:] = {y}[:-1]",
    "{x} += 1",
    "{x} = table[{k}]",
    "table[{k}, 1] += 2",
    "{m} = ({n} + {x}[{k}]) % 5",
    "{m} = {m} + 1",
    "box['v'], {x} = {x}, box['v']",
    "log.append({m} * 1.0)",
)
WITH_LISTS = (
    *SIMPLE[:6],
    "{x} += 1",
    "{x} = {y} + 1",
    "rows.append({x})",
    "rows.append({x} + 1)",
    "rows = rows + [{x}[::-1]]",
    "rows = [{x}]",
    "rows = [{x}, {y} + 1]",
    "rows = [{x} for _ in range(int({m}) % 3 + 1)]",
    "rows[-1] = {x}",
    "{x} = rows[-1]",
    "{x} = np.array(rows).sum(axis=0) % 7",
    "{x} = np.array([{y} for _ in range(int({m}) % 3 + 1)]).sum(axis=0) % 7",
    "entry = {{'v': {m}}}",
    "entry['v'] += 1",
    "entries.append(entry)",
    "{m} = entries[-1]['v'] + 0.0",
)
WITH_OPERANDS = (
    *SIMPLE[:8],
    "{x} = (({y} if {test} else {z}) + bump({x}, {m})) % 7",
    "{x} = 1.0 * (({x} if {test} else {y}) > bump({z}, {m}) + 3)",
    "{m} = ({x} if {test} else {y})[bump({z}, {n})]",
    "{x} = np.maximum({x} if {test} else {y}, bump({z}, {m}))",
    "{x} = last({x} if {test} else {y}, {z} + 1, {m})",
    "({x} if {test} else {y})[{k} if {m} > 2 else 0] = {n}",
    "({x} if {test} else {y})[1:] += 1 if {m} > 2 else 2",
    "({x} if {test} else {y}).fill(bump({z}, {m}))",
    "{x}[{k}], {y} = {m}, ({z} if {test} else {x})",
    "{x} = {y}[:] = ({z} if {test} else {x} + 1)",
    "box['v'] += bump({x}, {m})",
    "for row in ({x} if {test} else {y} for _ in range(2)): row += bump({z}, {m})",
)
TESTS = ("{x}[{k}] % 2", "{m} > 2", "{x}.sum() % 3 == 0 and {m} < 4", "not {x}[{k}] > {y}[0]")
CAUSES = (
    "shares memory",
    "a list which grows",
    "a list that grows",
    "whether two names",
    "different kinds",
)


def bump(array, number):
    if number > 1:
        array += 1
    return 1


def last(array, other, count):
    for _ in range(int(count) % 3):
        array, other = other, array
        array[0] += 1
    return array


def filled(template, rng, **more):
    x, y, z = (rng.choice(ARRAYS) for _ in range(3))
    m, n = rng.choice(NUMBERS), rng.choice(NUMBERS)
    return template.format(x=x, y=y, z=z, m=m, n=n, k=rng.randrange(4), **more)


def block(rng, simple, depth, in_loop):
    def nested(in_loop=in_loop):
        return ["    " + line for line in block(rng, simple, depth + 1, in_loop)]

    lines = []
    for _ in range(rng.randint(1, 3) + 2 * (depth == 0)):
        test, kind = filled(rng.choice(TESTS), rng), rng.random() if depth < 3 else 1
        if kind < 0.15:
            lines += [f"if {test}:", *nested()]
            lines += ["else:", *nested()] * (kind < 0.07)
        elif kind < 0.3:
            lines += [f"for _ in range(int({rng.choice(NUMBERS)}) % 4):", *nested(True)]
        elif kind < 0.35:
            counter = f"i{depth}"
            lines += [f"{counter} = 0", f"while {counter} < 3 and ({test}):", f"    {counter} += 1"]
            lines += nested(True)
        elif kind < 0.45:
            jumps = ["return a + 0, s + 0.0", "raise ValueError('stop')"]
            lines += [f"if {test}: {rng.choice(jumps + ['break', 'continue'] * 2 * in_loop)}"]
        else:
            lines.append(filled(rng.choice(simple), rng, test=test))
    return lines


def program(seed, simple):
    body = [
        "c, d, box, log = a * 2, b.copy(), {'v': a + b}, []",
        "rows, entry = [c + 1], {'v': s}",
        "entries = [dict(entry)]",
        *block(random.Random(seed), simple, 0, False),
        "log += [np.array(rows).sum(), sum(each['v'] for each in entries) + 0.0]",
        "return a + 0, b + 0, c + 0, d + 0, box['v'] + 0, s + 0.0, t + 0.0, log",
    ]
    lines = ["def f(a, b, table, s, t):\n", *(f"    {line}\n" for line in body)]
    name, namespace = (
        f"<program {seed} of {len(simple)} forms>",
        {"np": np, "bump": bump, "last": last},
    )
    linecache.cache[name] = (0, None, lines, name)
    exec(compile("".join(lines), name, "exec"), namespace)
    return namespace["f"]


def outcome(function, seed):
    rng = np.random.default_rng(seed)
    arrays = [rng.integers(0, 7, shape).astype(float) for shape in (4, 4, (4, 4))]
    try:
        return function(*arrays, *rng.integers(0, 5, 2).astype(float)), arrays
    except ValueError as error:
        return str(error), arrays


def compare(seed, simple=SIMPLE):
    """False if the program is refused, as one whose overlaps cannot be followed is."""
    function = program(seed, simple)
    compiled = strict.jit(function)
    try:
        for data in range(8):
            assert_same(outcome(compiled, data), outcome(function, data), label=f"program {seed}")
    except sw.TraceError as error:
        assert any(cause in str(error) for cause in CAUSES), error
        return False
    return True


@pytest.mark.parametrize("first", range(0, 60, 20))
@pytest.mark.slow
def test_random_programs(first):
    assert sum(map(compare, range(first, first + 20))) >= 16


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_random_programs_with_lists(first):
    assert sum(compare(seed, WITH_LISTS) for seed in range(first, first + 20)) >= 14


@pytest.mark.parametrize("first", range(0, 40, 20))
@pytest.mark.slow
def test_random_programs_with_operands_that_wait(first):
    assert sum(compare(seed, WITH_OPERANDS) for seed in range(first, first + 20)) >= 16
