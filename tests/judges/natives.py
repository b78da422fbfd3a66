"""NumPy's own tests, with the decorator on each call that they make of a native function.

    python -m judges.natives [WORD ...] [--share 0.1] [--seed 1] [--backend cpu]

This is the pytest plugin too. Only the test module sees the decorated functions, so that NumPy and
the tracer still call the real ones.
"""

import argparse
import functools
import json
import os
import random
import sys
import tempfile
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from support.processes import run

import stridewise as sw
from judges import Verdict, empty_settings
from stridewise.tracer.numpy.registry import FUNCTIONS

_TESTS = {
    "numpy._core": "einsum function_base numeric shape_base",
    "numpy.fft": "helper pocketfft",
    "numpy.lib": """arraypad arraysetops function_base histograms index_tricks nanfunctions
        shape_base stride_tricks twodim_base type_check ufunclike""",
    "numpy.linalg": "linalg",
}
SUITES = [f"{home}.tests.test_{name}" for home, names in _TESTS.items() for name in names.split()]
# Each call is compiled afresh, so a test's later calls, and those on large arrays, are not.
_MOST_CALLS, _MOST_ELEMENTS = 12, 2000

REQUEST = json.loads(os.environ.get("JUDGE", "{}"))
failures, passed, compiles, calls = {}, [], [], []


def _size(thing):
    if type(thing) in (list, tuple):
        return len(thing) + sum(map(_size, thing[:_MOST_ELEMENTS]))
    if type(thing) is int:  # It may be the size of the result.
        return abs(thing) // 100
    return thing.size if type(thing) is np.ndarray else 1


def decorated(function):
    def native(*args, **kwargs):
        return function(*args, **kwargs)

    @functools.wraps(function)
    def call(*args, **kwargs):
        if len(calls) >= _MOST_CALLS or _size((*args, *kwargs.values())) > _MOST_ELEMENTS:
            return function(*args, **kwargs)
        calls.append(compiled := sw.jit(native, backend=REQUEST["backend"]))
        return compiled(*args, **kwargs)

    return call


class Decorating:
    """A module of NumPy's, with its native functions decorated."""

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return replaced(getattr(self._module, name))


_DECORATED = {
    id(each): decorated(each) for each in FUNCTIONS if not isinstance(each, type | np.ufunc)
}


def replaced(thing):
    if type(thing) is ModuleType and thing in (np, np.linalg, np.fft):
        return Decorating(thing)
    return _DECORATED.get(id(thing), thing)


def pytest_collection_modifyitems(items):
    chance = random.Random(REQUEST["seed"])
    items[:] = [item for item in items if chance.random() < REQUEST["share"]]
    items[:] = [item for item in items if not item.get_closest_marker("slow")]
    for item in items if REQUEST["backend"] else ():
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        for names in (vars(item.module), parameters):
            names.update({name: replaced(thing) for name, thing in names.items()})
        # A test may loop over its class's list of functions, and ask which one it has.
        for functions in (x for x in vars(item.cls or object).values() if type(x) is list):
            functions[:] = map(replaced, functions)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    compiles.extend(each.cache_info().compiles for each in calls)
    calls.clear()
    if report.failed:
        failures[report.nodeid] = report.longreprtext[-1500:]
    elif report.passed and report.when == "call":
        passed.append(report.nodeid)


def pytest_sessionfinish(session):
    verdict = json.dumps([failures, len(passed), sum(compiles)])
    Path(session.config.rootpath, "verdict.json").write_text(verdict)


def judge(suites, backend, share, seed):
    """With no back end, nothing is decorated."""
    with tempfile.TemporaryDirectory() as folder:
        request = json.dumps({"backend": backend, "share": share, "seed": seed})
        options = ("-p", "judges.natives", "-p", "no:cacheprovider", "-c", empty_settings(folder))
        arguments = ("-m", "pytest", *options, "--tb=short", "--rootdir", folder, "--pyargs")
        done = run(*arguments, *suites, cwd=folder, timeout=3600, JUDGE=request)
        report = Path(folder, "verdict.json")
        assert report.exists(), done.stdout + done.stderr
        return Verdict(*json.loads(report.read_text()))


def differences(suites, backend="reference", share=1.0, seed=0):
    """The verdict, less the tests that fail without the decorator too."""
    verdict = judge(suites, backend, share, seed)
    expected = judge(suites, None, share, seed).failures if verdict.failures else {}
    failures = {test: said for test, said in verdict.failures.items() if test not in expected}
    return verdict._replace(failures=failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--backend", choices=("reference", "cpu"), default="reference")
    parser.add_argument("--share", type=float, default=1.0, help="of each suite's tests")
    parser.add_argument("--seed", type=int, default=0)
    options, count = parser.parse_args(), 0
    for suite in (name for name in SUITES if any(word in name for word in options.words)):
        differing, passes, made = differences([suite], options.backend, options.share, options.seed)
        print(f"{suite}: {passes} pass, {len(differing)} differ, {made} compilations", flush=True)
        for test, said in differing.items():
            print(f"---- {test}\n{said}", flush=True)
        count += len(differing)
    return count > 0


if __name__ == "__main__":
    sys.exit(main())
