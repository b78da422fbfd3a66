"""Many threads in one function. Without a GIL they are truly at once, and these tests mean most."""

import gc
import random
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
from support import strict
from support.processes import run_script

import stridewise as sw

THREADS = 8


def at_once(work):
    start = threading.Barrier(THREADS)

    def begin(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(begin, range(THREADS)))


def test_small_kernels_with_results_writes_and_attributes():
    @strict.jit
    def step(model, x, k):
        x += k
        model.steps += 1
        model.last = x * 2
        return x[::-1], x.sum()

    def work(number):
        model, x = SimpleNamespace(steps=0, last=np.zeros(5)), np.zeros(5)
        for turn in range(1, 3001):
            view, total = step(model, x, float(number))
            assert view.base is x and total == 5 * number * turn == 2.5 * model.last[0]
        return model.steps

    assert at_once(work) == [3000] * THREADS
    assert not step._router.exits.counts


def test_the_chain_of_versions_changes_under_its_callers(monkeypatch):
    monkeypatch.setattr("stridewise._versions.MOST_VERSIONS", 3)
    total, is_over = strict.jit(lambda x: (x + 1).sum(), dynamic=False), threading.Event()

    def work(number):
        if number:
            while not is_over.wait(0):
                assert total(np.ones(1 + number % 2)) == 2 * (1 + number % 2)
            return
        try:
            for size in range(3, 9):
                assert total(np.ones(size)) == 2 * size
                gc.collect()
        finally:
            is_over.set()

    at_once(work)
    assert total.cache_info().compiles >= 8


def test_a_global_is_replaced_under_its_guards():
    shared = SimpleNamespace(weights=np.ones(50))
    spread = strict.jit(lambda: shared.weights.max() - shared.weights.min())

    def work(number):
        for turn in range(2000):
            shared.weights = np.full(50, float(turn))
            assert spread() == 0

    spread()
    at_once(work)
    assert spread.cache_info().compiles == 1


def test_exits_and_regions():
    @sw.jit
    def tally(x, picks, log):
        for _ in range(20):
            x += 1
        log.append(repr(picks))
        try:
            return x[picks].sum()
        except IndexError:
            return -x[0]

    def work(number):
        x, log = np.zeros(200), []
        for turn in range(1, 101):
            is_bad = (turn + number) % 9 == 0
            assert tally(x, np.array([200 * is_bad]), log) == (-20 if is_bad else 20) * turn
        return len(log)

    assert at_once(work) == [100] * THREADS
    assert tally.cache_info().compiles


def test_each_draw_of_a_shared_generator_goes_to_one_thread():
    @strict.jit
    def draw(generator, out):
        for k in range(len(out)):
            out[k] = generator.random()

    for make in (random.Random, np.random.default_rng):
        shared, alone, drawn = make(1), make(1), np.empty((THREADS, 20_000))
        at_once(lambda number, shared=shared, drawn=drawn: draw(shared, drawn[number]))
        assert sorted(drawn.flat) == sorted(alone.random() for _ in drawn.flat)


def test_the_gil_stays_as_it_was(tmp_path):
    script = """
        import sys, numpy as np, stridewise as sw

        sw.grad(sw.jit(lambda x: np.sin(x).sum(), fallback=False))(np.ones(3))
        print(getattr(sys, "_is_gil_enabled", lambda: True)())
    """
    assert run_script(tmp_path, script) == f"{not sysconfig.get_config_var('Py_GIL_DISABLED')}\n"
