import pytest
from support.threads import use_default_threads

import stridewise as sw


@pytest.fixture
def many_threads():
    sw.set_num_threads(16)
    yield
    use_default_threads()
