"""Forking beside the pool, and while another thread uses the compiler."""

import os
import textwrap

import pytest
from support.platforms import needs_fork, only_on_linux
from support.processes import run_script

pytestmark = needs_fork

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


def printed_by(script, folder, **environment):
    return run_script(folder, PRELUDE + textwrap.dedent(script), **environment)


def test_no_idle_thread_is_left_for_python_to_warn_of(tmp_path):
    script = """
        import psutil, scipy.special

        warnings.simplefilter("always")
        warnings.showwarning = lambda message, *details: print(message)
        count, f = psutil.Process().num_threads, sw.jit(scipy.special.expit, fallback=False)
        alone = count()
        for _ in range(2):
            assert f(np.zeros(5_000_000)).sum() == 2_500_000 and count() > alone + 2
            fork_and_try()
            assert count() == alone
    """
    assert printed_by(script, tmp_path, STRIDEWISE_NUM_THREADS=4, OPENBLAS_NUM_THREADS=1) == "00"


@only_on_linux("sched_setaffinity")
@pytest.mark.parametrize("chosen", ["", "3"])
def test_a_child_counts_its_own_cores(chosen, tmp_path):
    script = """
        from stridewise.backends.cpu import cores, runtime

        cores._quotas, total = list, sw.jit(lambda x: (x + 1).sum(), fallback=False)
        every = os.sched_getaffinity(0)
        for allowed in ({min(every)}, every, {max(every)}):
            os.sched_setaffinity(0, allowed)
            assert total(x) == 800_000
            print(runtime.thread_count(), flush=True)
            if os.fork():
                os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    printed = printed_by(script, tmp_path, STRIDEWISE_NUM_THREADS=chosen, OMP_NUM_THREADS="")
    assert printed.split() == [chosen or str(n) for n in (1, len(os.sched_getaffinity(0)), 1)]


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
