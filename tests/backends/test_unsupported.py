"""Where no code can be compiled, functions run in Python, and the log says why once."""

import textwrap

import pytest
from support.processes import run_script

OTHER_INTERPRETER = """
    import ctypes, sys, types
    sys.implementation = types.SimpleNamespace(**vars(sys.implementation) | {"name": "pypy"})
    del ctypes.pythonapi
"""
LLVM = "import llvmlite.binding as llvm\n"
CPU = "from stridewise.backends.cpu import numpy_api, runtime\n"
BROKEN_IR = """
def broken(name, target, whole=runtime.text):
    return whole(name, target) + "?" * (name == "hosted")
runtime.text = broken
"""
SYSTEMS = {
    "needs CPython, and this is pypy": OTHER_INTERPRETER,
    "llvmlite 0.50 cannot be imported": "import sys; sys.modules['llvmlite'] = None",
    "llvmlite has LLVM 20": LLVM + "llvm.llvm_version_info = 20, 1, 0",
    "for s390x-ibm-linux": LLVM + "llvm.get_process_triple = lambda: 's390x-ibm-linux'",
    "PermissionError": LLVM
    + "llvm.check_jit_execution = lambda: (_ for _ in '').throw(PermissionError)",
    "an ndarray is not as Stridewise expects": CPU + "numpy_api.ARRAY_FLAGS += 4",
    "LLVM IR parsing error": CPU + BROKEN_IR,
    "sw_missing": CPU + "runtime._EXPORTS += ('sw_missing',)",
}
PROGRAM = """
import logging, sys
import pytest, stridewise as sw

logging.basicConfig(stream=sys.stdout, format="%(message)r")

@sw.jit
def double(x):
    for _ in range(3):
        x += x
    return x.sum()

class Model:
    @sw.jit
    def run(self, x):
        return double(x) + 1

assert [double(np.ones(n)) for n in (1, 2, 3)] == [8, 16, 24]
assert Model().run(np.ones(1)) == 9
assert sw.vmap(double)(np.ones((2, 2))).tolist() == [16, 16]
sw.set_num_threads(2)
assert sys.argv[1][1:] in " ".join(str(double.explain(np.ones(3))).split())
for compiled in (sw.jit(double.__wrapped__, fallback=False), sw.grad(double)):
    with pytest.raises(sw.TraceError, match=sys.argv[1]):
        compiled(np.ones(2))
"""


@pytest.mark.parametrize("cause", SYSTEMS)
def test_python_runs_it(cause, tmp_path):
    script = f"import numpy as np\n{textwrap.dedent(SYSTEMS[cause])}\n{PROGRAM}"
    (logged,) = run_script(tmp_path, script, cause).splitlines()
    assert "Functions run in Python, as " in logged
    assert cause in logged
