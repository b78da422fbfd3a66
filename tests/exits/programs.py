"""Random programs of classes, closures, iterators, callbacks, `try`, opaque calls and big ints."""

import random

PRELUDE = """\
import itertools, math
import numpy as np

total = 0

class Tally:
    def __init__(self, count):
        self.count, self.seen = count, np.zeros(6, int)
    def add(self, n):
        self.seen[n % 7] += 1
        self.count += n
        return self.count % 11
    def __call__(self, n):
        print("called", n)
        return n + self.count
    @property
    def half(self):
        self.seen[0] += 1
        return self.count // 2

def steps(x, n):
    for k in range(n):
        x[k % 6] += 1
        yield k * n

def twice(function, n):
    return function(n) + function(n + 1)
"""
INTS, ARRAYS = ("a", "b", "c"), ("x", "y", "z")
ERRORS = ("IndexError", "ZeroDivisionError", "ValueError", "(IndexError, ZeroDivisionError)")


def indented(lines):
    return [f"    {line}" for line in lines]


class Writer:
    """Every function has the same names, so that any statement fits in any of them."""

    def __init__(self, rng):
        self.rng, self.helpers, self.closures = rng, [], []
        self.loops, self.depth, self.serial = [], 0, 0
        self.opacity = rng.choice([0, 0, 0.3, 1])

    def pick(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def fill(self, form, depth=0):
        parts = {
            "i": lambda: self.integer(depth),
            "n": lambda: self.rng.choice(INTS),
            "x": lambda: self.rng.choice(ARRAYS),
            "k": lambda: self.index(depth),
            "t": lambda: self.test(depth),
            "h": lambda: self.rng.choice(self.helpers),
            "c": lambda: self.rng.choice(self.closures),
        }
        first, *rest = form.split("$")
        return first + "".join(parts[each[0]]() + each[1:] for each in rest)

    def integer(self, depth):
        if depth <= 0:
            names = [*INTS, *INTS, *self.loops, "o.count", "total", "d['k']", "len(log)"]
            return self.rng.choice([*names, str(self.rng.randint(1, 9))])
        forms = {"($i + $i)": 6, "($i - $i)": 2, "($i * $i % 1009)": 3, "($i // ($i % 9))": 0.5}
        forms |= {"int($x[$k])": 5, "int($x.sum())": 1, "($i * 2**58 % 97)": 1, "o.half": 0.3}
        forms |= {"($i if $t else $i)": 1, "o.add($i)": 0.7, "o($i)": 0.2, "max($i, $i)": 0.5}
        forms |= {"$h($x, $x, $i, o, log, d)": 2 * bool(self.helpers), "math.isqrt($i % 50)": 0.2}
        forms |= {"$c($i)": bool(self.closures), "twice($c, $i)": 0.5 * bool(self.closures)}
        forms |= {"sum(int(v) * $i for v in $x)": 0.4, "sum([o.add(v) for v in range(5)])": 0.2}
        forms |= {"opaque($i)": 0.4 * self.opacity}
        return self.fill(self.pick(forms), depth - 1)

    def index(self, depth):
        return f"{self.integer(depth)} % {self.pick({6: 12, 7: 1})}"

    def test(self, depth):
        forms = {"$i % 3 == 0": 3, "$i > $i": 2, "$x[$k] % 2": 2}
        return self.fill(self.pick(forms | {"($t and $t)": 0.7, "($t or $t)": 0.7}), depth)

    def block(self, count):
        self.depth += 1
        closures, lines = list(self.closures), []
        while len(lines) < count:
            lines += self.statement(count - len(lines))
        self.depth, self.closures = self.depth - 1, closures
        return indented(lines)

    def statement(self, room):
        nests = room > 1 and self.depth < 5
        loops = nests * (len(self.loops) < 2)
        forms = {self.simple: 10, self.for_loop: 3 * loops, self.while_loop: loops}
        forms |= {self.branch: 2 * nests, self.handler: 1.5 * nests, self.jump: 0.7}
        forms |= {self.closure: 0.7 * (self.depth == 1), self.context: 0.2 * nests}
        return self.pick(forms)(self.rng.randint(1, max(min(room - 1, 6), 1)))

    def simple(self, _):
        forms = {"$n = $i % 1009": 4, "$n += $i": 2, "$x[$k] = $i % 100": 4, "$x[$k] += 1": 3}
        forms |= {"$x += $x % 3": 1.5, "z = ($x + $x) % 50": 1, "x, y = y, x": 0.3, "$i": 1}
        forms |= {"o.count = $i % 1009": 1.5, "total += $i % 5": 1, "d['k'] = $i % 1009": 0.7}
        forms |= {"print($i, $n)": 1, "log.append($i % 100)": 0.7, "o.seen = $x % 5": 0.3}
        forms |= {"$x[$k], $n = $i % 100, $i % 1009": 0.5, "$x[1:] = $x[::-1][1:] + 1": 0.5}
        forms |= {"$x[$x % 6] += 1": 0.4, "opaque($i)": self.opacity}
        return [self.fill(self.pick(forms), self.rng.randint(0, 2))]

    def fresh(self):
        self.serial += 1
        return f"v{self.serial}"

    def loop_body(self, name, count):
        self.loops.append(name)
        lines = self.block(count)
        self.loops.pop()
        return lines + (["else:", *self.block(1)] if self.rng.random() < 0.15 else [])

    def for_loop(self, count):
        heads = {"@ in range($i % 9)": 6, "@ in range(7, 0, -1)": 1, "@ in (3, 1, $n % 5)": 1}
        heads |= {"@, _ in enumerate($x, 2)": 1, "_, @ in zip($x, range(1, 9))": 1}
        heads |= {"@ in reversed(range($i % 7))": 0.7, "@ in steps($x, 5)": 1}
        heads |= {"@, _ in itertools.product(range(3), range($n % 3))": 0.5}
        heads |= {"@ in map(int, $x)": 0.5, "_, @ in {'p': 1, 'q': $n % 7}.items()": 0.4}
        head = self.fill(self.pick(heads)).replace("@", name := self.fresh())
        return [f"for {head}:", *self.loop_body(name, count)]

    def while_loop(self, count):
        name = self.fresh()
        head = f"while {name} < 6 and {self.fill('$i % 8', 1)}:"
        return [f"{name} = 0", head, f"    {name} += 1", *self.loop_body(name, count)]

    def branch(self, count):
        lines = [f"if {self.test(self.rng.randint(0, 1))}:", *self.block(count)]
        return lines + (["else:", *self.block(1)] if self.rng.random() < 0.4 else [])

    def jump(self, _):
        jumps = {"break": 3 * bool(self.loops), "continue": 3 * bool(self.loops), "return a": 0.5}
        jumps |= {"raise ValueError(a)": 0.3, "opaque(b)": 4 * self.opacity}
        return [self.fill("if $i % 5 == 1:"), f"    {self.pick(jumps)}"]

    def handler(self, count):
        lines = ["try:", *self.block(count)]
        if is_handled := self.rng.random() < 0.8:
            lines += [f"except {self.rng.choice(ERRORS)}:", *self.block(1)]
            lines += ["else:", *self.block(1)] if self.rng.random() < 0.2 else []
        if not is_handled or self.rng.random() < 0.2:
            lines += ["finally:", *indented(self.simple(1))]
        return lines

    def context(self, count):
        return ["with np.errstate(all='ignore'):", *self.block(count)]

    def closure(self, _):
        body = [f"b = (b + {self.integer(1)}) % 1009", self.fill("$x[$k] += 1"), "return n * b"]
        self.closures.append(name := self.fresh())
        return [f"def {name}(n):", *indented(["nonlocal b", *body])]

    def function(self, name, count, result):
        start = ["global total", "b, c, z = a % 7, 3, x * 2"]
        lines = [f"def {name}(x, y, a, o, log, d):", *indented(start), *self.block(count)]
        self.helpers.append(name)
        return [*lines, f"    return {result}", ""]


def source_of(seed):
    """It defines `f`, and calls `opaque`."""
    writer = Writer(rng := random.Random(seed))
    lines = []
    for number in range(rng.choice([0, 0, 1, 2])):
        lines += writer.function(f"helper{number}", rng.randint(2, 6), "(a + b * c) % 1009")
    count = 100 if rng.random() < 0.01 else 3 + int(rng.expovariate(1 / 7))
    return PRELUDE + "\n" + "\n".join(lines + writer.function("f", count, "a, b, c, x, z"))
