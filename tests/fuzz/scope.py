"""What a program being written can name, and views of it in any shape that is wanted."""

from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

SIZES = ("n", "m", "k")


class Extent(NamedTuple):
    """The length of `range(size - trim)[part]`."""

    size: str
    trim: int = 0
    part: str = ""

    @property
    def length(self):
        whole = shifted(self.size, -self.trim)
        return f"len(range({whole})[{self.part}])" if self.part else whole

    def holds(self, other):
        is_longer = self.size == other.size and self.trim <= other.trim
        return self == other or (is_longer and not self.part)


class Variable(NamedTuple):
    """An array, or a NumPy scalar if it has no axes."""

    name: str
    dtype: str
    shape: tuple[Extent, ...]
    is_view: bool = False


class Index(NamedTuple):
    """A loop's variable, with `low <= name < size - high`."""

    name: str
    size: str
    low: int = 0
    high: int = 0


def shifted(text, amount):
    return f"{text} {'+' if amount > 0 else '-'} {abs(amount)}" if amount else text


def subscript(text, entries):
    entries = list(entries)
    while entries and entries[-1] == ":":
        entries.pop()
    return f"{text}[{', '.join(entries)}]" if entries else text


class Scope:
    overrun_chance = 0.003  # Of an index near a loop's variable.

    def __init__(self, rng):
        self.rng = rng
        self.variables, self.indices, self.names = [], [], Counter()
        self.favourite = None  # What is being written: reading it too makes dependences.
        self.factors = {size: (size,) for size in (*SIZES, "steps")}  # Bounds for every size.
        self.work = Counter()  # Operations, by the sizes of the loops around them and their own.

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def fresh(self, prefix):
        self.names[prefix] += 1
        return f"{prefix}{self.names[prefix]}"

    def charge(self, shape):
        loops, own = (
            tuple(factor for each in sized for factor in self.factors[each.size])
            for sized in (self.indices, shape)
        )
        self.work[loops, own] += 1

    @contextmanager
    def nested(self, *indices):
        outer = self.variables, self.indices
        self.variables, self.indices = [*self.variables], [*self.indices, *indices]
        self.charge(())  # A body costs something even if it reads no array.
        yield
        self.variables, self.indices = outer

    def candidates(self):
        """The variables at random, but recent ones and the favourite tend to come first."""

        def rank(entry):
            position, variable = entry
            return self.rng.random() + 0.04 * position + 0.35 * (variable == self.favourite)

        return [variable for _, variable in sorted(enumerate(self.variables), key=rank)][::-1]

    def view(self, variable, shape):
        """Basic indexing that gives the variable this shape, or None."""
        axes = []
        for extent in shape:
            fitting = [k for k, own in enumerate(variable.shape) if own.holds(extent)]
            if not (free := [axis for axis in fitting if axis not in axes]):
                return None
            axes.append(free[0] if self.chance(0.8) else self.rng.choice(free))
        entries, parts, unused = [], [], list(self.indices)
        for axis, own in enumerate(variable.shape):
            if axis in axes:
                entry, part = self._window(own, shape[axes.index(axis)])
                parts.append(part)
            elif (entry := self.position(own, unused)) is None:
                return None
            entries.append(entry)
        text = subscript(subscript(variable.name, entries), parts)
        text = subscript(text, ("::-1" if self.chance(0.04) else ":" for _ in shape))
        if axes == sorted(axes):
            return text
        order = tuple(map(sorted(axes).index, axes))
        return f"{text}.T" if len(axes) == 2 else f"{text}.transpose{order}"

    def _window(self, own, wanted):
        """Two slices to take in turn."""
        part, slack = "" if own.part else wanted.part, wanted.trim - own.trim
        if not slack:
            return part or ":", ":"
        start = slack // 2 if self.chance(0.4) else self.rng.randint(0, slack)
        return f"{start or ''}:{start - slack or ''}", part or ":"

    def position(self, extent, unused):
        """An index into an axis. It prefers the loop variables in `unused`, and takes one out."""
        if extent.part:
            return None
        fitting = [i for i in self.indices if i.size == extent.size]
        fitting = [i for i in fitting if -i.low <= i.high - extent.trim]
        if fitting and self.chance(0.93):
            index = self.rng.choice(fitting)
            if self.chance(0.6):
                index = next((each for each in unused if each in fitting), index)
            unused[:] = [each for each in unused if each != index]
            return self._near(index, extent)
        if extent.size not in SIZES:
            return None
        if self.chance(0.75 - 0.4 * bool(self.indices)):
            return self.rng.choice(["0", "0", "-1", "1", f"({extent.length}) // 2"])
        return self.wrapped(self.integer(), extent)

    def _near(self, index, extent):
        least, most = -index.low, index.high - extent.trim
        offset = min(0, most) if self.chance(0.5) else self.rng.randint(least, most)
        if self.chance(0.02):
            offset -= 1  # Wraps around in the first iteration.
        elif self.chance(self.overrun_chance):
            offset += 1  # May raise in the last.
        text = shifted(index.name, offset)
        return self.pick({text: 40, f"-1 - ({text})": 1, f"({text}) // 2": 1})

    def wrapped(self, integers, extent):
        return integers if self.chance(0.01) else f"({integers}) % ({extent.length})"

    def integer(self):
        """A Python int."""
        names = [index.name for index in self.indices] * 3 + ["shift", *SIZES]
        first, second = self.rng.choice(names), self.rng.choice(names)
        forms = [f"{first} + {second}", f"2 * {first} + 1", f"{first} - 1", f"{first} * {second}"]
        return self.rng.choice([first, first, *forms])
