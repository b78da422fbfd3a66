"""Damage MLIR at random, and run whatever still verifies on arrays beside unreadable pages.

`python -m fuzz.mlir SEED COUNT` prints how many texts were refused, and how many were run.
"""

import contextlib
import random
import re
import sys

import numpy as np
from support import strict
from support.fences import fenced
from support.signals import soon

import stridewise as sw
from stridewise.ir.text import MLIRError

ARGUMENTS = np.arange(48.0).reshape(6, 8), np.array([3, 0, 1])
CALL_ERRORS = TypeError, ValueError, IndexError, OverflowError, MemoryError, TimeoutError


def moves(x, picks):
    y = x[1:, ::2].T[picks] + np.roll(x, 2, 0)[:5, 3]
    return np.concatenate([y.reshape(-1), np.pad(x[2], 2)]), x[:3, :4] @ x[2:6, 1:]


def loops(x, picks):
    y = x.copy()
    for i in range(1, 6):
        y[i, 2:5] = y[i - 1, :3] + y[:, picks[0]].max()
    np.add.at(y, picks, x[3])
    return np.cumsum(y, axis=1), np.sort(y[:, ::3])


def mutated(text, rng):
    pattern = rng.choice([r"(?<![\w%#.])-?\d+(?![\w.])"] * 3 + [r"%\w+", r"\d+(?=x)", r"\w+|."])
    tokens = list(re.finditer(pattern, text))
    old, other = rng.choice(tokens), rng.choice(tokens)[0]
    new = (
        rng.choice([other, "-1", "0", "7", "999", str(2**63 - 1)]) if other[-1].isdigit() else other
    )
    if rng.random() < 0.2:
        return re.sub(rf"(?<!\d){re.escape(old[0])}(?!\d)", lambda _: new, text)
    return text[: old.start()] + new + text[old.end() :]


def give_up(*_):
    raise TimeoutError("the damage has made a loop endless")


def main(seed, count):
    rng, refused = random.Random(seed), 0
    lowered = [
        strict.jit(f, dynamic=d).lower(*ARGUMENTS) for f in (moves, loops) for d in (False, True)
    ]
    texts = [each.text("mhlo") for each in lowered] + [lowered[0].text("stablehlo", generic=True)]
    for _ in range(count):
        try:
            compiled = sw.compile_mlir(mutated(rng.choice(texts), rng))
        except MLIRError as error:
            assert re.match(r"line \d+, column \d+", str(error))
            refused += 1
            continue
        with contextlib.suppress(*CALL_ERRORS), soon(give_up, 2):
            for at_end in (False, True):
                compiled(*(fenced(x, at_end) for x in ARGUMENTS))
    print(refused, count - refused)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
