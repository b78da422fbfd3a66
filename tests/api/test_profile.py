import inspect
import json
import re
import sys
import threading
import traceback

import numpy as np
import pytest
from support import strict
from support.explanations import line_of, section

import stridewise as sw

MATRIX = np.random.default_rng(0).random((400, 400))
TIME = r"[\d.]+ (?:s|ms|us)"


def relax(u, steps):
    for _ in range(steps):
        u[1:] += 0.1 * np.exp(-u[:0:-1])
    if steps > 100 * u[0, 0] + 100:
        u *= 2
    return np.nanmedian(u, axis=0)


def logged(u, steps, log):
    for step in range(steps):
        u[1:] += 0.1 * np.exp(-u[:-1])
        log.append(json.dumps(step))
    return u


def timed_rows(profile):
    """The rows of `Time`, without their figures."""
    return re.findall(rf"^ +{TIME} +\d+%  ((?:Python|compiled) .*)", str(profile), re.MULTILINE)


def test_a_whole_function_runs_once_and_each_kernel_is_timed():
    u, expected = MATRIX.copy(), MATRIX.copy()
    profile = strict.jit(relax).profile(u, steps=3)
    np.testing.assert_allclose(profile.result, relax(expected, 3))
    np.testing.assert_allclose(u, expected)
    (row,) = timed_rows(profile)
    assert row.endswith("the whole function, 1 run")
    text = str(profile)
    assert re.search(rf"Loop 1 \({TIME}, 1 run\)", text)
    assert re.search(rf"Kernel 1 \({TIME}, 3 runs\)", text)
    assert re.search(r"Kernel \d \(not run\): .*\n.*u \*= 2", text)
    assert re.search(rf"Host call 1 \({TIME}, 1 run\)", text)
    assert section(text, "Within compiled code")


def test_a_tiled_loop_is_timed_as_one():
    def spread(u, steps):
        for _ in range(steps):
            u[1:] += 0.1 * u[:-1]

    text = str(strict.jit(spread).profile(MATRIX.copy(), 4))
    assert re.search(rf"Loop 1 \({TIME}, 1 run\): .* tile", text)
    assert re.search("Kernel 1: .* threaded with its loop", text)


def test_a_split_function_has_times_for_its_regions_and_python_lines(tmp_path):
    u, log = MATRIX.copy(), []
    profile = sw.jit(logged).profile(u, 4, log)
    assert profile.result is u
    assert log == ["0", "1", "2", "3"]
    rows, update = timed_rows(profile), line_of(logged, "+=")
    assert any(
        re.match(rf"compiled  test_profile.py:{update}\b.*region 1, 4 runs", x) for x in rows
    )
    assert f"Python    test_profile.py:{update + 1}  log.append(json.dumps(step))" in rows
    assert not any("u[1:]" in row or "encoder.py" in row for row in rows)
    profile.save(page := tmp_path / "page.html")
    assert re.search(rf"<time>{TIME}</time><i>{update + 1}</i>", page.read_text())


def test_other_calls_keep_their_own_code():
    f = sw.jit(logged)
    f(expected := MATRIX.copy(), 4, [])
    before = f.cache_info(), f.lower(MATRIX.copy(), 4, []).text("llvm")
    profile = f.profile(MATRIX.copy(), 4, [])
    np.testing.assert_array_equal(profile.result, expected)
    text = str(profile)
    f(MATRIX.copy(), 4, [])
    assert str(profile) == text
    assert (f.cache_info(), f.lower(MATRIX.copy(), 4, []).text("llvm")) == before
    assert before[0].compiles == 1
    assert "clock_gettime" not in before[1]


def test_a_region_that_has_finished_waiting_is_profiled_as_compiled():
    @sw.jit
    def f(x):
        y = np.exp(x)
        json.dumps(1)
        return y

    assert any(row.endswith("y = np.exp(x)") for row in timed_rows(f.profile(MATRIX)))
    while not f.cache_info().compiles:
        f(MATRIX)
    assert any(row.endswith("region 1, 1 run") for row in timed_rows(f.profile(MATRIX)))


def test_each_version_of_a_region_counts_only_the_runs_that_it_serves():
    @sw.jit
    def f(arrays):
        for x in arrays:
            x[:] = np.exp(-x)
            json.dumps(1)

    profile = f.profile([np.ones(size) for size in (3000, 4000, 5000, 5000)])
    assert any(row.endswith("region 1, 4 runs") for row in timed_rows(profile))
    assert re.findall(r"version (\d)\n +Kernel \d \(.*, (\d) runs?\)", str(profile)) == [
        ("1", "1"),
        ("2", "3"),
    ]


def test_brief_kernels_are_all_counted_and_a_shared_loop_is_timed_as_one():
    @strict.jit
    def windows(x):
        total = 0.0
        for k in range(len(x) - 4):
            total = 0.5 * total + x[k : k + 4].sum()
        return total

    @strict.jit
    def rows(a):
        for i in range(len(a)):
            for j in range(1, a.shape[1]):
                a[i, j] += np.sin(a[i, j - 1])

    profile = windows.profile(x := MATRIX.ravel())
    assert profile.result == windows(x)
    assert re.search(r"Kernel 1 \(.*, 159,996 runs\)", str(profile))
    text = str(rows.profile(MATRIX.copy()))
    assert re.search(rf"Loop 1 \({TIME}, 1 run\): its iterations are shared", text)
    assert "Loop 2: " in text


def test_a_method_is_profiled():
    class Counter:
        calls = 0

        @strict.jit
        def step(self, x):
            self.calls += 1
            return x + self.calls

    profile = (counter := Counter()).step.profile(MATRIX)
    np.testing.assert_array_equal(profile.result, MATRIX + 1)
    assert counter.calls == 1
    assert re.search(rf"Kernel 1 \({TIME}, 1 run\)", str(profile))


def test_a_generator_stays_lazy_and_is_timed_as_it_is_consumed():
    @sw.jit
    def waves(x, log):
        try:
            while True:
                x = np.sin(x) + 1
                log.append((yield x))
        finally:
            log.append("closed")

    profile = waves.profile(MATRIX, log := [])
    assert inspect.isgenerator(profile.result)
    assert not timed_rows(profile)
    next(profile.result), profile.result.send(7)
    profile.result.close()
    assert log == [7, "closed"]
    assert any(row.endswith("2 runs") for row in timed_rows(profile))
    assert any(row.endswith("log.append((yield x))") for row in timed_rows(profile))


def test_a_function_without_source_is_timed_by_line_number(caplog):
    exec("def f(x):\n    y = x + 1\n    return y * 2", namespace := {})
    (f := sw.jit(namespace["f"]))(MATRIX)
    profile = f.profile(MATRIX)
    assert len(caplog.records) == 1
    np.testing.assert_array_equal(profile.result, (MATRIX + 1) * 2)
    assert sorted(timed_rows(profile)) == ["Python    <string>:2", "Python    <string>:3"]


def test_the_reference_back_end_is_timed_as_a_whole():
    profile = strict.jit(relax, backend="reference").profile(MATRIX.copy(), 2)
    assert timed_rows(profile)[0].endswith("the whole function, 1 run")
    assert "Kernel 1: " in str(profile)


def test_a_disabled_function_is_profiled_as_plain_python(monkeypatch):
    monkeypatch.setenv("STRIDEWISE_DISABLE", "1")
    profile = sw.jit(relax).profile(MATRIX.copy(), 2)
    assert str(profile).startswith("relax: nothing is compiled\n")
    assert any(row.endswith("np.exp(-u[:0:-1])") for row in timed_rows(profile))


@pytest.mark.parametrize("is_split", [False, True])
def test_an_error_leaves_with_the_users_frames_and_the_trace_function_is_put_back(is_split):
    @sw.jit
    def f(x, indices):
        if is_split:
            json.dumps(1)
        for k in indices:
            x[k] += 1

    def trace(frame, event, argument):
        return None

    previous, x = sys.gettrace(), np.zeros(3)
    sys.settrace(trace)
    try:
        with pytest.raises(IndexError) as raised:
            f.profile(x, np.array([0, 7]))
        assert sys.gettrace() is trace
    finally:
        sys.settrace(previous)
    assert x.tolist() == [1, 0, 0]
    assert {each.filename for each in traceback.extract_tb(raised.tb)} == {__file__}


def test_another_threads_calls_are_not_counted():
    @sw.jit
    def f(x, meanwhile):
        for _ in range(3):
            x = np.exp(-x)
            meanwhile()
        return x

    def call_from_a_thread():
        (thread := threading.Thread(target=f, args=(MATRIX, threading.get_ident))).start()
        thread.join()

    rows = timed_rows(f.profile(MATRIX, call_from_a_thread))
    assert any(row.endswith("region 1, 3 runs") for row in rows)
    assert any(row.endswith("thread.join()") for row in rows)
    assert f.cache_info().compiles == 1
