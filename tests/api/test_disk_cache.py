import dataclasses
import errno
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import llvmlite
import numpy as np
import pytest
from support import strict
from support.compare import check
from support.platforms import needs_modes
from support.processes import run_script

from stridewise import _cache, _disk
from stridewise.backends.cpu import jit

X = np.random.default_rng(0).random((40, 40))
AXIS = 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    strict.jit(lambda x: -x)(X)
    monkeypatch.setenv("STRIDEWISE_CACHE", "1")
    monkeypatch.setenv("STRIDEWISE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiles(folder, monkeypatch):
    """Says whether a call, which is checked against NumPy, has had to run LLVM."""
    runs, real = [], jit.object_code
    monkeypatch.setattr(jit, "object_code", lambda *given: runs.append(1) or real(*given))

    def call(function, *arguments, **options):
        runs.clear()
        check(function, *arguments, ulps=64, scale=40.0, **options)
        return bool(runs)

    return call


def helper(x):
    return x + 1


def program(x):
    return helper(x).sum(axis=AXIS)


def with_everything(x, k):
    if x[0, 0] > k:
        raise ValueError("too large")
    table = np.array([3.0, 1.0, 2.0] * 20)
    return (
        np.linalg.inv(x + 40 * np.eye(40)),
        np.percentile(x, 30, axis=0),
        table[:40] * x[1:][::-1],
    )


def test_constants_errors_host_calls_and_inner_loops_survive(compiles):
    for dynamic in (False, True):
        assert compiles(with_everything, X, 1.0, dynamic=dynamic)
        assert not compiles(with_everything, X, 1.0, dynamic=dynamic)
        assert not compiles(with_everything, X, -1.0, dynamic=dynamic, raises=True)


def test_a_host_call_is_this_traces_own(compiles):
    for method in ("lower", "higher"):
        check(lambda x, method=method: np.percentile(x, 30, axis=0, method=method), X)


OTHER_HOST = dataclasses.replace(jit.host(), last_cache=jit.host().last_cache + 64)


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (globals(), "helper", lambda x: x + 2),
        (globals(), "AXIS", 1),
        (vars(np), "__version__", "2.99.0"),
        (vars(llvmlite), "__version__", "0.99.0"),
        (vars(_cache), "_own_sources", lambda: "another release"),
        (vars(jit), "host", lambda: OTHER_HOST),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_any_change_is_a_miss(owner, name, value, compiles, monkeypatch):
    assert compiles(program, X)
    assert not compiles(program, X)
    monkeypatch.setitem(owner, name, value)
    assert compiles(program, X)


def test_options_layouts_and_constants_are_part_of_the_key(compiles):
    assert compiles(program, X)
    assert compiles(program, X, fastmath=True)
    assert compiles(program, X.T)
    assert compiles(lambda x: x * np.array([0.0] * 39 + [1.0]), X)
    assert compiles(lambda x: x * np.array([-0.0] * 39 + [1.0]), X)
    assert compiles(lambda x: (x + 1,), X)
    assert compiles(lambda x: [x + 1], X)


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-1] + b"!"]
)
def test_a_damaged_entry_is_replaced(damage, compiles):
    assert compiles(program, X)
    for entry in _disk.entries():
        entry.write_bytes(damage(entry.read_bytes()))
    assert compiles(program, X)
    assert not compiles(program, X)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
@pytest.mark.parametrize("step", ["mkdir", "replace"])
def test_a_full_or_read_only_disk_costs_a_compilation(step, code, compiles, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, step, fail)
    assert compiles(program, X)
    assert not _disk.entries()


@needs_modes
def test_entries_are_private_and_no_others_are_trusted(compiles, folder):
    assert compiles(program, X)
    assert {stat.S_IMODE(each.stat().st_mode) for each in (folder, *folder.rglob("*"))} == {
        0o700,
        0o600,
    }
    for entry in _disk.entries():
        entry.chmod(0o666)
    assert compiles(program, X)


def test_the_size_is_bounded_and_the_newest_stay(folder, monkeypatch):
    monkeypatch.setattr(_disk, "LARGEST_CACHE_BYTES", 16 * 3000)
    for number in range(200):
        _disk.write(str(number), bytes(1000))
    assert sum(each.stat().st_size for each in _disk.entries()) <= 16 * 3000
    assert len(_disk.entries()) >= 16


def test_it_can_be_turned_off(compiles, folder, monkeypatch):
    monkeypatch.setenv("STRIDEWISE_CACHE", "0")
    assert compiles(program, X)
    assert not folder.exists()


SCRIPT = """
    import sys, numpy as np, stridewise as sw
    def f(x):
        for i in range(1, len(x)):
            x[i, : i // 2] += np.sort(x[i - 1])[: i // 2]
        return x.sum()
    print(sw.jit(f, dynamic=True)(np.ones((9, 30))), "stridewise.lowering.pipeline" in sys.modules)
"""


def test_processes_share_it_even_while_they_fill_it(tmp_path):
    chosen = "" if sys.platform == "linux" else tmp_path / "stridewise"

    def output(name):
        (own := tmp_path / name).mkdir()
        settings = {
            "STRIDEWISE_CACHE": "",
            "STRIDEWISE_CACHE_DIR": chosen,
            "XDG_CACHE_HOME": tmp_path,
        }
        return run_script(own, SCRIPT, **settings).split()

    with ThreadPoolExecutor(3) as pool:
        (total,) = {total for total, _ in pool.map(output, "abc")}
    assert output("later") == [total, "False"]
    assert list((tmp_path / "stridewise").iterdir())
