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


@pytest.fixture(params=["cpu", "reference"])
def backend(request):
    return request.param


@pytest.fixture(autouse=True)
def _balanced_heap():
    from support.heap import take_unaccounted_bytes

    yield
    assert take_unaccounted_bytes() == 0
