import os
import signal

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ["STRIDEWISE_CACHE"] = "0"
pytest.register_assert_rewrite("support")
# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would wait forever.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=1000, derandomize=False
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_without_avx((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_without_avx((yield))


def _skipped_without_avx(report):
    """JAX refuses to be imported on such a processor, in a test or in a process that it starts."""
    if report.failed and "jaxlib was built using AVX instructions" in report.longreprtext:
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, "JAX needs AVX")
    return report


@pytest.fixture(params=["cpu", "reference"])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def _balanced_heap():
    from support.heap import take_unaccounted_bytes

    yield
    assert take_unaccounted_bytes() == 0
