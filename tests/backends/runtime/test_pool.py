import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import strict
from support.platforms import only_on_linux
from support.processes import run_script
from support.threads import use_default_threads

import stridewise as sw

LONG = np.random.default_rng(0).standard_normal(3_000_001, dtype=np.float32)


@pytest.fixture
def restore_threads():
    yield
    use_default_threads()


def test_sums_have_the_same_bits_for_any_thread_count(restore_threads):
    total = strict.jit(lambda x: ((x * x).sum(), x[1:].reshape(-1, 1000).sum(axis=0)))
    outcomes = set()
    for threads in (1, 2, 5):
        sw.set_num_threads(threads)
        outcomes.add(b"".join(each.tobytes() for each in total(LONG)))
    assert len(outcomes) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_are_as_accurate_as_pairwise_ones(dtype):
    x = np.full((500_000, 4), 0.1, dtype)
    exact, epsilon = math.fsum(x[:, 0].tolist()), np.finfo(dtype).eps
    whole, columns = strict.jit(lambda x: (x.sum(), x.sum(axis=0)))(x)
    np.testing.assert_allclose([whole / 4, *columns], exact, rtol=4 * epsilon)


def test_infinite_terms_survive_compensated_sums():
    x = np.ones((3, 5000))
    x[0, 7], x[1, 4000], x[2, :2] = np.inf, -np.inf, (np.inf, -np.inf)
    np.testing.assert_array_equal(strict.jit(lambda x: x.sum(axis=1))(x), [np.inf, -np.inf, np.nan])


def test_concurrent_callers_share_the_pool():
    square = strict.jit(lambda x, k: x * x + k)
    with ThreadPoolExecutor(8) as threads:
        for k, result in enumerate(threads.map(lambda k: square(LONG, float(k)), range(24))):
            np.testing.assert_array_equal(result, LONG * LONG + k)


def test_ctrl_c_stops_an_endless_loop(tmp_path):
    script = """
import signal, threading, numpy as np, stridewise as sw
spin = sw.jit(lambda x, limit: sw.while_loop(lambda y: y < limit, lambda y: y * 2.0, x))
spin(np.float64(1), 4.0)
threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
try:
    spin(np.float64(0), 4.0)
except KeyboardInterrupt:
    print(spin(np.float64(1), 4.0))
"""
    assert run_script(tmp_path, script) == "4.0\n"


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("length", [2**25, 2**31])
def test_impossible_allocation_raises_memory_error(length, dynamic):
    outer = strict.jit(lambda x: x[:, None] * x, dynamic=dynamic)
    with pytest.raises(MemoryError):
        outer(np.broadcast_to(1.0, length))
    np.testing.assert_array_equal(outer(np.ones(2)), np.ones((2, 2)))


def test_results_can_be_resized_in_place():
    result = strict.jit(lambda x: x + 1)(np.arange(3.0))
    result.resize(1000, refcheck=False)
    assert result[:4].tolist() == [1, 2, 3, 0]


@only_on_linux("a count of one thread's page faults")
def test_warm_calls_take_no_fresh_pages():
    import resource

    def smooth_twice(u):
        once = u[2:] + u[1:-1] + u[:-2] + np.sin(u[2:])
        return once[2:] + once[1:-1] + once[:-2]

    compiled, u = strict.jit(smooth_twice), np.ones(300_000)
    for _ in range(3):
        compiled(u)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(20):
        compiled(u)
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < u.nbytes / 4096
