import pytest

import stridewise as sw
from stridewise.backends.cpu.jit import default_thread_count


@pytest.fixture
def many_threads():
    sw.set_num_threads(16)
    yield
    sw.set_num_threads(default_thread_count())
