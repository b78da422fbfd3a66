"""Other people's test suites, run on their modules with the decorator on every function."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from support.processes import run

_STANDARD = """argparse calendar colorsys configparser difflib fnmatch fractions graphlib ipaddress
pprint random sched shlex statistics string textwrap"""

# The modules to decorate, by the test module that judges them.
SUITES = {
    **{f"test.test_{name}": [name] for name in _STANDARD.split()},
    "numpy.lib.tests.test_arraypad": ["numpy.lib._arraypad_impl"],
    "numpy.lib.tests.test_arraysetops": ["numpy.lib._arraysetops_impl"],
    "numpy.lib.tests.test_function_base": ["numpy.lib._function_base_impl"],
    "numpy.lib.tests.test_histograms": ["numpy.lib._histograms_impl"],
    "numpy.lib.tests.test_polynomial": ["numpy.lib._polynomial_impl"],
    "numpy.lib.tests.test_shape_base": ["numpy.lib._shape_base_impl"],
    "numpy.lib.tests.test_twodim_base": ["numpy.lib._twodim_base_impl"],
    **{
        f"numpy.polynomial.tests.test_{name}": [f"numpy.polynomial.{name}"]
        for name in ("chebyshev", "hermite", "laguerre", "legendre", "polynomial")
    },
    "scipy.integrate.tests.test_quadrature": ["scipy.integrate._quadrature"],
    "scipy.linalg.tests.test_special_matrices": ["scipy.linalg._special_matrices"],
    "scipy.signal.tests.test_waveforms": ["scipy.signal._waveforms"],
    "scipy.signal.tests.test_windows": ["scipy.signal.windows._windows"],
}


class Verdict(NamedTuple):
    """What each test that failed said, how many passed, and how many compilations there were."""

    failures: dict
    passed: int
    compiles: int


def empty_settings(folder):
    """A file that keeps pytest from finding anyone else's."""
    (path := Path(folder, "pytest.ini")).touch()
    return path


def judge(suite, mode, share=1.0, seed=0):
    """Run a seeded share of a suite's tests. `judges.plugin` describes the modes."""
    with tempfile.TemporaryDirectory() as folder:
        request = {"modules": SUITES[suite], "mode": mode, "share": share, "seed": seed}
        options = ("-p", "judges.plugin", "-p", "no:cacheprovider", "-c", empty_settings(folder))
        arguments = ("-m", "pytest", *options, "--rootdir", folder, "--pyargs", suite)
        done = run(*arguments, cwd=folder, timeout=3600, JUDGE=json.dumps(request))
        report = Path(folder, "verdict.json")
        assert report.exists(), done.stdout + done.stderr
        return Verdict(*json.loads(report.read_text()))


def differences(suite, mode, share=1.0, seed=0):
    """The verdict, less the tests that fail without the decorator too."""
    verdict = judge(suite, mode, share, seed)
    expected = judge(suite, "plain", share, seed).failures if verdict.failures else {}
    failures = {test: said for test, said in verdict.failures.items() if test not in expected}
    return verdict._replace(failures=failures)
