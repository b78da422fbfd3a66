from pathlib import Path

import pytest
from support.platforms import only_on_linux
from support.processes import run_script

SCRIPT = """
    import re, numpy as np, stridewise as sw

    result = sw.jit(lambda n: np.ones(n), fallback=False)(2**21)
    maps = open("/proc/self/smaps").read()
    for low, high, flags in re.findall(r"^(\\w+)-(\\w+) .*?^VmFlags:(.*?)$", maps, re.M | re.S):
        if int(low, 16) <= result[2**20 :].ctypes.data < int(high, 16):
            print(int("hg" in flags.split()))
"""


@only_on_linux("transparent huge pages")
@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="has none")
@pytest.mark.parametrize("switch", [0, 1])
def test_huge_pages_follow_numpys_switch(switch, tmp_path):
    assert run_script(tmp_path, SCRIPT, NUMPY_MADVISE_HUGEPAGE=switch) == f"{switch}\n"
