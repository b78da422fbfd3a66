"""What ten times the data, or ten times the program, costs over the smaller one."""

import functools
import runpy
import tempfile
from pathlib import Path

import numpy as np
from startup import first_call_less_second
from throughput import peak_bytes
from timing import Call, interleaved
from workloads import WORKLOADS

import stridewise as sw

# Workloads whose work is proportional to their size, at sizes beyond the cache.
SIZES = {"black_scholes": 2_000_000, "nearest_centroid": 600_000, "crc32": 1_000_000}
# A program repeats one of these, with a different constant `k` each time.
STATEMENTS = {
    "elementwise chain": "a = np.tanh(a * {k}) + b",
    "reductions": "a = a - a.mean(axis=0) * {k} + b.max(axis=1)[:, None]; a, b = b, a",
    "stencil writes": "a[1:-1] = {k} * (b[2:] - b[:-2]); a, b = b, a",
    "element loops": "for i in range(1, len(a)): a[i, 0] += {k} * a[i - 1, 0]",
}
REPEATS = 20


def with_data():
    return {name: _ten_times_the_data(WORKLOADS[name], size) for name, size in SIZES.items()}


def _ten_times_the_data(workload, size):
    function = sw.jit(workload.function, dynamic=False, fallback=False)
    small, large = (Call(function, workload.arguments(n)) for n in (size, 10 * size))
    short, long = interleaved({"small": small.turn, "large": large.turn}).values()
    return {"time": long.median / short.median, "memory": peak_bytes(large) / peak_bytes(small)}


def with_program():
    return {name: _ten_times_the_program(statement) for name, statement in STATEMENTS.items()}


def _ten_times_the_program(statement):
    turns = {n: functools.partial(_compile_seconds, statement, n) for n in (REPEATS, 10 * REPEATS)}
    short, long = interleaved(turns, rounds=3, pause=0).values()
    return long.median / short.median


def _compile_seconds(statement, repeats):
    body = "".join(f"    {statement.format(k=1 / (k + 3))}\n" for k in range(repeats))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(f"import numpy as np\n\ndef program(a, b):\n{body}    return a\n")
        program = sw.jit(runpy.run_path(str(path))["program"], fallback=False)
        return first_call_less_second(program, (np.ones((64, 64)), np.ones((64, 64))))
