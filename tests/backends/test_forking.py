"""Forking while another thread uses the compiler."""

import textwrap

import pytest
from support.processes import run_script

PRELUDE = """
import gc, os, signal, threading, time, warnings, numpy as np, stridewise as sw
warnings.simplefilter("ignore", DeprecationWarning)
x, reached = np.ones(400_000), threading.Event()

def linger():
    reached.set()
    time.sleep(0.3)

def fork_and_try(function=lambda x: x + 1):
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(int(sw.jit(function)(x).sum() != 800_000 or not gc.isenabled()))
    print(os.waitpid(child, 0)[1], end="", flush=True)
"""


def printed_by(script, folder):
    return run_script(folder, PRELUDE + textwrap.dedent(script))


def test_beside_threads_that_keep_compiling(tmp_path):
    script = """
        def keep_compiling():
            while not reached.is_set():
                sw.jit(lambda x: np.tanh(x).sum())(x)

        for _ in range(3):
            threading.Thread(target=keep_compiling).start()
        for _ in range(6):
            fork_and_try()
        reached.set()
    """
    assert printed_by(script, tmp_path) == "000000"


def test_beside_a_thread_that_frees_compiled_code(tmp_path):
    script = """
        import llvmlite.binding as llvm

        kept = [sw.jit(np.sin)]
        kept[0](x)
        llvm.ffi.register_lock_callback(lambda: reached.is_set() or linger(), lambda: None)
        threading.Thread(target=lambda: (kept.clear(), gc.collect())).start()
        assert reached.wait(20)
        fork_and_try()
    """
    assert printed_by(script, tmp_path) == "0"


@pytest.mark.parametrize("use", ["f", "f.lower", "f.explain"])
def test_beside_a_thread_that_imports_while_it_traces(use, tmp_path):
    script = f"""
        import sys
        sys.addaudithook(lambda event, args: event == "import" and on_import(args[0]))

        def on_import(name):
            if name == "numpy.polynomial.legendre" and not reached.is_set():
                linger()

        def add(x):
            import numpy.polynomial
            return x + 1

        f = sw.jit(add)
        threading.Thread(target={use}, args=(x,)).start()
        assert reached.wait(20)
        fork_and_try(add)
    """
    assert printed_by(script, tmp_path) == "0"


def test_an_import_may_wait_for_a_thread_that_forks(tmp_path):
    (tmp_path / "forks.py").write_text(
        "import os, concurrent.futures as futures\n"
        "fork = lambda: os.waitpid(os.fork() or os._exit(0), 0)[1]\n"
        "STATUS = futures.ThreadPoolExecutor().submit(fork).result()\n"
    )
    script = """
        def add(x):
            import forks
            return x + forks.STATUS

        print(sw.jit(add)(x).sum(), end="")
    """
    assert printed_by(script, tmp_path) == "400000.0"
