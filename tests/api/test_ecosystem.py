import pickle

import jax
import jax.numpy as jnp
import joblib
import numpy as np
import pytest
import xarray
from scipy import integrate, optimize
from support import strict
from support.processes import run_script

import stridewise as sw
from stridewise.backends.cpu import cores


@strict.jit
def doubled(x):
    return x * 2


def test_a_jax_array_is_read_where_it_lies():
    tail, x = strict.jit(lambda x: (np.asarray(x)[1:], np.asarray(x).sum())), jnp.arange(4.0)
    assert tail(x)[0].ctypes.data == x.unsafe_buffer_pointer() + x.dtype.itemsize
    assert (tail(x + 1)[1], tail.cache_info().compiles) == (10, 1)


def test_a_jitted_function_is_the_plain_one_to_jax(caplog):
    cubes = sw.jit(lambda x: (x * x).sum() * x[0])
    assert jax.grad(cubes)(np.array([1.0, 2.0])).tolist() == [7, 4]
    assert "fault" not in caplog.text


def test_a_buffer_can_still_be_given_to_numpy():
    total = strict.jit(lambda raw: np.frombuffer(raw, np.uint8).sum())
    assert [total(kind(b"\1\2\3")) for kind in (bytes, memoryview)] == [6, 6]


def test_scipy_and_xarray_call_jitted_functions():
    @strict.jit
    def bowl(x, centre):
        return ((x - centre) ** 2).sum()

    np.testing.assert_allclose(optimize.minimize(bowl, np.zeros(3), (2.0,)).x, 2, atol=1e-5)
    swing = strict.jit(lambda t, y: np.array([y[1], -y[0]]))
    path = integrate.solve_ivp(swing, (0, np.pi), [1.0, 0.0], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(path.y[:, -1], [-1, 0], atol=1e-6)
    assert max(bowl.cache_info().compiles, swing.cache_info().compiles) <= 2

    field = xarray.DataArray(np.arange(6.0).reshape(2, 3), dims=("x", "y"))
    norms = strict.jit(lambda v: np.sqrt((v * v).sum(axis=-1)))
    found = xarray.apply_ufunc(norms, field, input_core_dims=[["x"]])
    xarray.testing.assert_allclose(found, np.sqrt((field * field).sum("x")))


def test_a_function_pickles_by_name_or_else_by_value():
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    scale = 3.0

    @strict.jit(dynamic=True)
    def power(x, count):
        return scale * x if count is None else power(x, None) * x

    copy = pickle.loads(pickle.dumps(power))
    assert (copy(2.0, True), copy.__name__, copy._router.options) == (
        12,
        "power",
        power._router.options,
    )
    assert pickle.loads(pickle.dumps(power)) is copy
    scale = 4.0
    assert pickle.loads(pickle.dumps(power))(2.0, True) == 16


def test_joblib_workers_get_a_lambda():
    square = strict.jit(lambda x: (x * x).sum())
    assert joblib.Parallel(2)(joblib.delayed(square)(np.ones(n)) for n in (3, 4)) == [3, 4]


def test_a_script_spawns_workers(tmp_path):
    script = """
        import multiprocessing, numpy as np, stridewise as sw

        @sw.jit(fallback=False)
        def total(n):
            return np.arange(n).sum()

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(total(4), pool.apply(total, (5,)))
    """
    assert run_script(tmp_path, script) == "6 10\n"


@pytest.mark.slow
def test_a_script_uses_a_dask_cluster(tmp_path):
    script = """
        import dask.array as da, distributed, numpy as np
        import stridewise as sw

        @sw.jit
        def smooth(u):
            return (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + u) / 4

        @sw.jit
        def soften(u):
            return np.abs(u) / (1 + u * u)

        def state(functions):
            from stridewise.backends.cpu.runtime import thread_count
            return [f.cache_info().compiles for f in functions], thread_count()

        if __name__ == "__main__":
            u = np.random.default_rng(0).random((210, 150))
            chunks = da.from_array(u, ((10, 20, 30, 40, 50, 60), (10, 20, 30, 40, 50)))
            cluster = distributed.LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            )
            with cluster, distributed.Client(cluster) as client:
                assert np.array_equal(chunks.map_blocks(soften).compute(), soften.__wrapped__(u))
                smoothed = chunks.map_overlap(smooth, depth=1, boundary="periodic")
                assert np.array_equal(smoothed.compute(), smooth.__wrapped__(u))
                print(list(client.run(state, (soften, smooth)).values()))
    """
    workers = eval(run_script(tmp_path, script))
    assert [threads for _, threads in workers] == [1, 1]
    counts = np.array([compiles for compiles, _ in workers])
    assert counts.max() <= 3
    assert counts.sum(axis=0).min() >= 1


@pytest.fixture
def limits(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "_GROUPS", tmp_path)
    monkeypatch.setattr(cores, "_OWN_GROUPS", tmp_path / "own")
    for name in ("OMP_NUM_THREADS", "STRIDEWISE_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "threads"),
    [
        ({}, cores.MOST_THREADS),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "64"}, 64),
        ({"OMP_NUM_THREADS": "many"}, cores.MOST_THREADS),
        ({"OMP_NUM_THREADS": "1", "STRIDEWISE_NUM_THREADS": "20"}, 20),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, cores.MOST_THREADS),
        ({"own": "0::/jobs/ours\n", "jobs/cpu.max": "200000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        (
            {
                "own": "5:memory:/other\n4:cpu,cpuacct:/jobs/ours\n",
                "cpu/jobs/cpu.cfs_quota_us": "400000",
                "cpu/jobs/cpu.cfs_period_us": "100000",
            },
            4,
        ),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, cores.MOST_THREADS),
    ],
)
def test_the_pool_respects_its_limits(limits, monkeypatch, settings, threads):
    for name, value in settings.items():
        if name.isupper():
            monkeypatch.setenv(name, value)
        else:
            (limits / name).parent.mkdir(parents=True, exist_ok=True)
            (limits / name).write_text(value)
    assert cores.default_threads() == (threads, "STRIDEWISE_NUM_THREADS" not in settings)


def test_a_bad_thread_count_is_named(limits, monkeypatch):
    monkeypatch.setenv("STRIDEWISE_NUM_THREADS", "0")
    with pytest.raises(ValueError, match="STRIDEWISE_NUM_THREADS"):
        cores.default_threads()
