"""What a signal's handler raises is never lost, and never waits for a loop to end."""

import functools
import signal
import sys

import numpy as np
import pytest
from support import strict
from support.processes import run_script

from stridewise.ir.signature import share_memory


class Expired(Exception):
    pass


def expire(*arguments):
    raise Expired


class Deadline:
    def __call__(self, number, frame):
        raise KeyError("a guard might raise this too")


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (signal.default_int_handler, KeyboardInterrupt),
        (lambda *_: sys.exit(), SystemExit),
        (expire, Expired),
        (functools.partial(expire, "late"), Expired),
        (Deadline(), KeyError),
        (Deadline().__call__, KeyError),
    ],
)
def test_a_signal_during_a_guard_is_not_taken_for_a_miss(handler, error, backend, monkeypatch):
    @strict.jit(backend=backend)
    def push(x, v):
        x += v

    def interrupted(*arrays, **options):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGTERM)

    x, v = np.ones((5, 2)).T
    push(x, v)
    assert not share_memory(x, v)
    monkeypatch.setattr(np, "shares_memory", interrupted)
    former = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(error):
            push(x, v)
    finally:
        signal.signal(signal.SIGTERM, former)
    push(x, v)
    assert (x.tolist(), push.cache_info().compiles) == ([3] * 5, 1)


def test_a_guard_that_raises_by_itself_is_a_miss(monkeypatch):
    @strict.jit
    def push(x, v):
        x += v

    def fail_once(*arrays, **options):
        monkeypatch.undo()
        expire()

    x, v = np.ones((5, 2)).T
    push(x, v)
    monkeypatch.setattr(np, "shares_memory", fail_once)
    push(x, v)
    assert x.tolist() == [3] * 5


INTERRUPTED = """
    import ctypes, os, warnings, numpy as np, stridewise as sw
    from scipy import special
    from support.signals import soon

    library = ctypes.cdll.ucrtbase if os.name == "nt" else ctypes.CDLL(None)
    sw.hlo.register_custom_call("rand", library.rand)

    @sw.jit(fallback=False, dynamic=True)
    def spin(x, done, steps):
        for _ in range(steps):
            x = {step}
            done[0] += 1
        return x

    warnings.simplefilter("ignore")
    first = spin(x := np.linspace(0.1, 0.9, {size}), done := np.zeros(2, int), 2)
    for _ in range(3):
        try:
            with soon():
                spin(x, done, {steps})
        except KeyboardInterrupt:
            print(done[0] < {steps})
        done[0] = 0
    print((spin(x, done, 2) == first).all())
"""


@pytest.mark.parametrize(
    ("step", "size", "steps"),
    [
        ("np.tanh(special.kn(x + 1, x + 1))", 40_000, 2**30),
        # A count of elements alone would bring no poll within these steps.
        ("special.stdtrit(3.5, special.betaincinv(2.5, 3.5, 0.5 + np.sin(x) / 4))", 500, 10_000),
        ("sw.hlo.custom_call('rand', x, results=[((), 'f8')]) and x", 3, 2**30),
    ],
    ids=["workers that need the GIL", "slow special functions", "a C function"],
)
def test_ctrl_c_ends_a_loop_of_foreign_code(step, size, steps, tmp_path):
    script = INTERRUPTED.format(step=step, size=size, steps=steps)
    assert run_script(tmp_path, script, timeout=60, STRIDEWISE_NUM_THREADS=4) == "True\n" * 4


@pytest.mark.parametrize("interrupted", ["runtime.object_code", "runtime.require_assumption"])
def test_ctrl_c_while_the_runtime_starts_leaves_it_usable(interrupted, tmp_path):
    script = f"""
        import numpy as np, stridewise as sw
        from support.signals import soon
        from stridewise.backends.cpu import runtime

        def signalled(*arguments, plain={interrupted}):
            {interrupted} = plain
            with soon(seconds=0.002):
                plain(*arguments)
                while True:
                    pass

        {interrupted} = signalled
        try:
            sw.set_num_threads(1)
        except KeyboardInterrupt:
            sw.set_num_threads(1)
            print(sw.jit(lambda x: x + 1, fallback=False)(np.ones(1)))
    """
    assert run_script(tmp_path, script) == "[2.]\n"
