"""Comparing a function that is split with the plain one, and asking which lines are compiled."""

import json
import re
from pathlib import Path

import numpy as np

import stridewise as sw
from stridewise.testing._compare import Comparison, Outcome

from .explanations import line_of


def field(size=5000):
    """Large enough for a region to pay, and exact in any order of summation."""
    return np.arange(float(size)) % 64


def opaque(value):
    """A break."""
    return json.loads(json.dumps(value))


def agreed(function, *args, raises=False):
    """Its parts, once it has done as the plain function does in more calls than a region waits."""
    compiled = sw.jit(function)
    for _ in range(10):
        actual, expected = Outcome.of(compiled, args), Outcome.of(function, args)
        assert (expected.error is not None) == raises, expected.error
        Comparison(0, 0.0, True).outcomes(actual, expected)
    return Parts(compiled, *args)


class Parts:
    """What `explain` says of a call."""

    def __init__(self, compiled, *args):
        self.compiled, self.text = compiled, str(compiled.explain(*args))

    def has(self, words, function=None, under="Compiled"):
        """Whether the line that has these words, by default the decorated function's, is listed."""
        function = function or self.compiled.__wrapped__
        file, line = Path(function.__code__.co_filename).name, line_of(function, words)
        listed = "\n".join(each for each in self.text.split("\n\n") if each.startswith(under))
        spans = re.findall(rf"^ +{re.escape(file)}:(\d+)(?:-(\d+))?", listed, re.MULTILINE)
        return any(int(first) <= line <= int(last or first) for first, last in spans)

    def breaks_at(self, words, function=None):
        return self.has(words, function, "Breaks")
