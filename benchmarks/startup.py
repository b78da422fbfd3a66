"""What a fresh process pays: imports, and the first call of a workload.

Run as a script with a contender and a workload, it prints the seconds spent compiling.
"""

import functools
import os
import subprocess
import sys
import time

import contenders
from timing import interleaved
from workloads import WORKLOADS

COMPILERS = ("stridewise", "jax", "numba")
IMPORTS = {"numpy": "numpy", "stridewise": "stridewise, llvmlite.binding"}


def compile_seconds(workload):
    return {name: _printed_by(__file__, name, workload.name) for name in COMPILERS}


def import_seconds():
    script = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    turns = {
        name: functools.partial(_printed_by, "-c", script.format(modules))
        for name, modules in IMPORTS.items()
    }
    return interleaved(turns, rounds=15, pause=0)


def _printed_by(*arguments):
    environment = {**os.environ, "STRIDEWISE_CACHE": "0"}
    return float(subprocess.check_output([sys.executable, *arguments], env=environment))


def first_call_less_second(function, arguments):
    start = time.perf_counter()
    function(*arguments)
    between = time.perf_counter()
    function(*arguments)
    return (between - start) - (time.perf_counter() - between)


if __name__ == "__main__":
    contender, name = sys.argv[1:]
    print(first_call_less_second(*getattr(contenders, contender)(WORKLOADS[name])))
