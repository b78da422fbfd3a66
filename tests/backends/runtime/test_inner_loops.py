"""What NumPy's and SciPy's inner loops raise reaches the caller, from any thread."""

import errno
import warnings

import numpy as np
import pytest
from scipy import special
from support import strict
from support.c import compile_c
from support.platforms import only_on_linux
from support.processes import run_script
from support.threads import use_default_threads

import stridewise as sw

LONG = 300_000
PLACES = [0, LONG // 3, LONG // 2 + 5, LONG - 1]


@pytest.fixture(autouse=True)
def four_threads():
    sw.set_num_threads(4)
    yield
    use_default_threads()


def with_one(size, usual, place, odd):
    x = np.full(size, usual)
    x[place] = odd
    return x


@pytest.mark.parametrize(("size", "place"), [(3, 1), *((LONG, place) for place in PLACES)])
def test_scipys_error_state_holds_on_every_thread(size, place):
    gamma, x = strict.jit(lambda x: special.gamma(x) + 1), with_one(size, 2.0, place, -3.0)
    expected = special.gamma(x) + 1
    np.testing.assert_array_equal(gamma(x), expected)
    with special.errstate(singular="raise"), pytest.raises(special.SpecialFunctionError):
        gamma(x)
    with special.errstate(singular="warn"), pytest.warns(special.SpecialFunctionWarning):
        np.testing.assert_array_equal(gamma(x), expected)
    np.testing.assert_array_equal(gamma(x), expected)


def test_an_error_state_that_a_host_call_sets_is_seen():
    sw.hlo.register_custom_call("be_strict", lambda: special.seterr(singular="raise") and None)

    @strict.jit
    def f(x):
        for _ in range(2):
            x = special.gamma(x)
            sw.hlo.custom_call("be_strict", results=[])
            x[-1] = -1.0
        return x

    with special.errstate(singular="ignore"), pytest.raises(special.SpecialFunctionError):
        f(np.ones(LONG))


@pytest.mark.parametrize("place", PLACES)
def test_a_warning_that_is_an_error_is_raised_from_any_thread(place):
    bessel, x = strict.jit(lambda n, x: special.kn(n, x)), np.ones(LONG)
    with warnings.catch_warnings(action="error"):
        with pytest.raises(RuntimeWarning, match="truncated"):
            bessel(with_one(LONG, 1.0, place, 1.5), x)
        np.testing.assert_array_equal(bessel(x, x), special.kn(1, 1.0))


def test_a_task_that_a_worker_gives_back_is_done_once_by_the_caller(tmp_path):
    script = """
        import threading, warnings, numpy as np, stridewise as sw
        from scipy import special

        def raise_on_workers(*warning):
            if threading.get_ident() != threading.main_thread().ident:
                raise MemoryError

        @sw.jit(fallback=False)
        def update(n, x):
            special.kn(n, x, out=x)

        n = np.ones(100_000)
        n[::5000] = 1.5
        warnings.simplefilter("always")
        warnings.showwarning = raise_on_workers
        update(n, x := np.ones(len(n)))
        print((x == special.kn(1, 1.0)).all())
    """
    assert run_script(tmp_path, script, STRIDEWISE_NUM_THREADS=4) == "True\n"


@only_on_linux("LD_PRELOAD")
def test_an_allocator_that_sets_errno_and_succeeds_is_no_failure(tmp_path):
    source = f"""
        #include <errno.h>
        #include <stddef.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) {{ errno = {errno.ENOMEM}; return __libc_malloc(size); }}
    """
    library = tmp_path / "noisy_malloc.so"
    (tmp_path / "noisy_malloc.c").write_text(source)
    compile_c("-shared", "-fPIC", tmp_path / "noisy_malloc.c", "-o", library)
    script = """
        import numpy as np, stridewise as sw

        x = np.arange(2.0**16).reshape(256, 256) + 0j
        print(np.allclose(sw.jit(lambda x: np.fft.fft(x), fallback=False)(x), np.fft.fft(x)))
    """
    assert run_script(tmp_path, script, LD_PRELOAD=library, STRIDEWISE_NUM_THREADS=4) == "True\n"


def test_the_process_exits_while_workers_are_in_special_functions(tmp_path):
    script = """
        import threading, time, numpy as np, stridewise as sw
        from scipy import special

        @sw.jit(fallback=False, dynamic=True)
        def churn(x, steps):
            for _ in range(steps):
                x = special.expit(x)
            return x

        churn(x := np.ones(100_000), 2)
        threading.Thread(target=churn, args=(x, 2**30), daemon=True).start()
        time.sleep(0.1)
        print("leaving")
    """
    assert run_script(tmp_path, script, STRIDEWISE_NUM_THREADS=4) == "leaving\n"
