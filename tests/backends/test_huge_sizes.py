"""Arrays too large to exist raise, however their sizes wrap around in 64 bits."""

import pytest
from support.processes import run_script

SCRIPT = """
    import numpy as np, stridewise as sw

    @sw.jit(dynamic=True, fallback={fallback})
    def compiled(n):
        return {expression}

    # A large result that has been freed is kept, and must not pass for a block of any size.
    before = np.sum(compiled(40))
    for n in (2**31 - 1, 2**30, 2**22):
        try:
            print(n, "gave", np.shape(compiled(n)))
        except (ValueError, MemoryError):
            pass
    print(compiled.cache_info().compiles > 0, np.sum(compiled(40)) == before)
"""


@pytest.mark.parametrize(
    "expression",
    [
        "np.full((n, n, 8), 1.5)",
        "np.full((n, n, n), 1.5).flatten()",
        "np.sort(np.ones((n, n, n)), axis=None)",
        "np.pad(np.ones((n, n, n)).ravel(), 1)",
        "np.nonzero(np.ones((n, n, n)))[0]",
        "np.ones((n, n, n)).sum()",
    ],
)
def test_an_impossible_array_raises(expression, tmp_path):
    script = SCRIPT.format(expression=expression, fallback=False)
    assert run_script(tmp_path, script) == "True True\n"


def test_a_guard_that_overflows_leaves_the_call_to_numpy(tmp_path):
    script = SCRIPT.format(expression="np.cumsum(np.ones((n, n, n)).ravel()[::2])", fallback=True)
    assert run_script(tmp_path, script) == "True True\n"
