"""The benchmark suite's programs give NumPy's answers."""

import pytest
from support import strict
from timing import Call, check
from workloads import WORKLOADS


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", [name for name, each in WORKLOADS.items() if not each.is_large])
def test_workload_agrees_with_numpy(name, dynamic):
    workload = WORKLOADS[name]
    size = min(workload.size, max(workload.size // 3, 16))
    compiled = Call(strict.jit(workload.function, dynamic=dynamic), workload.arguments(size))
    check(compiled, Call(workload.function, workload.arguments(size)), name)
