"""A quick run of the fuzzer of stateful programs."""

from unittest import mock

import pytest

from stridewise.tracer.python import effects, rests
from stridewise.tracer.split import continuations

from .forcing import break_at, examine, examine_seed, exits_at
from .programs import PRELUDE, source_of

PROGRAM = f"""{PRELUDE}
def f(x, y, a, o, log, d):
    global total
    z = x * 2
    for i, (p, q) in enumerate(zip(x, reversed(y))):
        for k in steps(z, 3):
            print(i, k)
            try:
                o.count += o.add(k + a) + int(y[(p + k) % 7])
            except IndexError:
                continue
            total += k
        log.append(int(p + q))
    return a, i, total, x, z
"""
LINES = range(PRELUDE.count("\n") + 4, PROGRAM.count("\n") + 1)


def test_random_programs_do_what_python_does():
    verdicts = {seed: examine_seed(seed, "exits") for seed in range(16)}
    assert not {source_of(seed): x.difference for seed, x in verdicts.items() if x.difference}
    assert sum(each.is_whole for each in verdicts.values()) >= 10
    assert sum(each.exits for each in verdicts.values()) >= 20


ONCE_DIFFERED = {
    "an error with no resume point": (510051, "plain"),
    "an error in finally": (510068, "plain"),
    "the text and line of a division by zero": (2000067, "plain"),
    "an error in a helper": (2000619, "plain"),
    "an error in a generator's loop": (2002060, "break"),
    "an exit at the rest of a loop": (2001985, "exits"),
    "a raise after an exit in a branch": (4000447, "exits"),
    "the name of a nested function": (3000629, "plain"),
    "an error that a host call raises": (24004984, "plain"),
    "the same within a `try`": (24021225, "plain"),
    "the same in a region": (24052530, "break"),
    "a rare break that flattening cannot help": (24001134, "break"),
}


@pytest.mark.parametrize(("seed", "mode"), ONCE_DIFFERED.values(), ids=ONCE_DIFFERED)
def test_programs_that_once_differed(seed, mode):
    assert examine_seed(seed, mode).difference is None


@pytest.mark.parametrize("line", LINES)
def test_an_exit_or_a_break_at_any_statement_changes_nothing(line):
    assert examine(PROGRAM, 0, exits_at([line], 1, is_fresh=True)).difference is None
    assert examine(PROGRAM, 0, break_at(line)).difference is None


def test_a_random_program_is_interrupted_at_each_statement():
    verdict = examine_seed(2, "each")
    assert verdict.difference is None
    assert verdict.exits > examine_seed(2, "plain").exits


def _ignoring_effects(self, op, emit, real=effects.Effects.emit):
    before = self.path
    results = real(self, op, emit)
    self.path = before
    return results


@pytest.mark.parametrize(
    "bug",
    [
        mock.patch.object(effects.Effects, "emit", _ignoring_effects),
        mock.patch.object(
            continuations, "_once", lambda body, _, once=continuations._once: once(body, [])
        ),
        mock.patch.object(continuations, "items_from", lambda x, _: rests.items_from(x, 0)),
        mock.patch("stridewise.tracer.capture.world.World.watch_count", 0),
    ],
    ids=["effects are repeated", "loops are cut short", "items are repeated", "stores are lost"],
)
@pytest.mark.slow
def test_a_planted_bug_is_found(bug):
    with bug:
        assert any(examine_seed(seed, "exits").difference for seed in range(1, 60) if seed % 4)
