"""Running a program with exits or a break forced into it. The result must never change."""

import ast
import contextlib
import functools
import io
import linecache
import logging
import random
import traceback
from typing import NamedTuple
from unittest import mock

import numpy as np

import stridewise as sw
from stridewise._regions import RegionVersions
from stridewise._versions import Versions
from stridewise.tracer.context import current_trace
from stridewise.tracer.errors import unmodelled
from stridewise.tracer.python.effects import effects
from stridewise.tracer.python.frames import Frame, progress
from stridewise.tracer.python.points import Points
from stridewise.tracer.python.scalars import as_value, constant, equals, negated, number_of

from .programs import PRELUDE, source_of

MODES = ("plain", "exits", "break", "each")


def exits_at(lines, lap, is_fresh):
    """Fail a check before each statement on the lines: within a loop, in one iteration."""
    at_statement = Points.at_statement

    def forcing(self, frame):
        at_statement(self, frame)
        if frame.is_users and frame.statement and frame.statement.lineno in lines:
            if is_fresh:
                self.take(frame)
            if effects().can_resume():
                laps = effects().laps
                goes_on = laps and as_value(negated(equals(number_of(laps[-1][0], int), lap)))
                current_trace().assume(goes_on or constant(False), "forced")

    return mock.patch.object(Points, "at_statement", forcing)


def break_at(line):
    run = Frame.run

    def forcing(self, node, *given):
        if self.is_users and isinstance(node, ast.stmt) and node.lineno == line:
            progress().note(error := unmodelled("forced"), self, node, 0.0)
            raise error
        return run(self, node, *given)

    return mock.patch.object(Frame, "run", forcing)


class _Faults(logging.Handler):
    def emit(self, record):
        assert "fault in Stridewise" not in record.getMessage(), record.getMessage()


@contextlib.contextmanager
def _eagerly():
    """Compile whatever can be, whether or not that pays, and let no fault pass."""
    logger, handler = logging.getLogger("stridewise"), _Faults()
    with contextlib.ExitStack() as stack:
        for kind in (Versions, RegionVersions):
            stack.enter_context(mock.patch.object(kind, "_pays", lambda *_: True))
        stack.enter_context(mock.patch("stridewise._regions._LONGEST_WAIT", 0))
        stack.enter_context(mock.patch.multiple(logger, handlers=[handler], propagate=False))
        yield


def _shown(thing):
    if isinstance(thing, np.ndarray):
        return thing.dtype.name, thing.tolist()
    return [_shown(each) for each in thing] if type(thing) in (tuple, list) else repr(thing)


def observe(source, decorate, seed):
    """All that three calls give, raise, print and change, in order, and the function."""
    name, output, rng = f"<program {seed}>", io.StringIO(), np.random.default_rng(seed)
    linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
    opaque = functools.lru_cache(0)(lambda n: print("opaque", n) or n % 13)
    exec(compile(source, name, "exec"), names := {"__name__": "program", "opaque": opaque})
    function, seen = decorate(names["f"]), []
    for _ in range(3):
        x, y = rng.integers(0, 20, (2, 6))
        state = names["Tally"](int(rng.integers(9))), [], {"k": 2}
        try:
            with contextlib.redirect_stdout(output):
                result = function(x, y, int(rng.integers(1, 30)), *state)
            seen.append((_shown(result), type(result) is tuple and result[3] is x))
        except (ArithmeticError, IndexError, ValueError) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            seen.append((repr(error), [(x.name, x.lineno) for x in frames if x.name[0] != "<"]))
        changed = x, y, state[0].count, state[0].seen, state[1], state[2]["k"], names["total"]
        seen += [_shown(changed), output.getvalue()]
    return seen, function


class Verdict(NamedTuple):
    """`difference` is None if there is none."""

    difference: str | None
    is_whole: bool
    exits: int


def examine(source, seed, forced=None, backend="reference"):
    expected, _ = observe(source, lambda plain: plain, seed)
    with _eagerly(), forced or contextlib.nullcontext():
        actual, function = observe(source, sw.jit(backend=backend), seed)
    pairs = (pair for pair in zip(actual, expected, strict=True) if pair[0] != pair[1])
    difference = next((f"got {ours},\nnot {theirs}" for ours, theirs in pairs), None)
    return Verdict(difference, not function._router.splits, function._router.exits.counts.total())


def _forcings(seed, mode, lines):
    rng = random.Random(seed)
    if mode == "exits":
        chosen = [*rng.sample(lines, 1 + len(lines) // 6), rng.randrange(lines[0])]
        return [exits_at(chosen, rng.randrange(3), rng.random() < 0.7)]
    if mode == "break":
        return [break_at(rng.choice(lines))]
    if mode == "each":
        exits = (exits_at([line], rng.randrange(3), rng.random() < 0.7) for line in lines)
        return [*exits, *map(break_at, lines)]
    return [None]


def examine_seed(seed, mode, before_run=lambda: None):
    """One program in four is compiled natively. It is whole if it is so in its first run."""
    source, verdicts = source_of(seed), []
    for forced in _forcings(seed, mode, range(PRELUDE.count("\n") + 4, source.count("\n") + 1)):
        before_run()
        verdicts.append(examine(source, seed, forced, "reference" if seed % 4 else "cpu"))
    difference = next((each.difference for each in verdicts if each.difference), None)
    return Verdict(difference, verdicts[0].is_whole, sum(each.exits for each in verdicts))
