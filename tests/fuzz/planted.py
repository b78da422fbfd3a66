"""Plant bugs in a copy of the compiler, one at a time, and count the programs until each shows."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
MOST_PROGRAMS = 2000

# For each bug: a file, a piece of it, and what to put there instead.
BUGS = {
    "a wrong stride in a subview": (
        "ir/dialects/memref.py",
        "source.strides[axis] * stride",
        "source.strides[axis]",
    ),
    "a dropped alias check": (
        "lowering/analysis/overlap.py",
        "viewed_base(operand) is not base for",
        "True for",
    ),
    "an unsafe merge of kernels": (
        "lowering/fusion/neighbors.py",
        "if is_elementwise_on(outputs, kernels)",
        "if True",
    ),
    "a missing guard on sizes": (
        "tracer/facts.py",
        'self._guard(difference if example >= 0 else -difference - 1, "ge")',
        "pass",
    ),
    "an off-by-one tail": (
        "lowering/emit/kernel.py",
        "CreateMask(level.active, lanes)",
        "CreateMask(level.active + 1, lanes)",
    ),
    "a dependent loop vectorized": (
        "lowering/analysis/dependence.py",
        "if a.writes or b.writes",
        "if a.writes and b.writes",
    ),
    "a write over what is still needed": (
        "lowering/bufferize/scope.py",
        "for other in needed:",
        "for other in ():",
    ),
    "a task that stops short": (
        "lowering/schedule/tasks.py",
        "name(ceildiv(iterations, length), 0)",
        "name(floordiv(iterations, length), 0)",
    ),
    "a stencil written too early": (
        "lowering/bufferize/writes.py",
        "reach(kernel, write.target(), copied) or 0",
        "0",
    ),
    "a dropped bounds check": (
        "tracer/arrays/indexing.py",
        "position.to(U64) < extent.to(U64)",
        "position.to(U64) <= extent.to(U64)",
    ),
}


def programs_until_found(file, piece, replacement):
    with tempfile.TemporaryDirectory() as folder:
        package = shutil.copytree(ROOT / "api", Path(folder, "stridewise"))
        for name in ("ir", "tracer", "lowering", "backends"):
            shutil.copytree(ROOT / name, package / name)
        (package / file).write_text((ROOT / file).read_text().replace(piece, replacement))
        command = [sys.executable, "-m", "fuzz", "0", str(MOST_PROGRAMS), "--no-shrink", "--stop"]
        settings = os.environ | {"PYTHONPATH": f"{folder}:{ROOT / 'tests'}"}
        printed = subprocess.run(command, env=settings, capture_output=True, text=True).stdout
    found = re.search(r"seed (\d+) FAILS: ([^:]*)", printed)
    return f"{int(found[1]) + 1} ({found[2]})" if found else f"over {MOST_PROGRAMS}"


if __name__ == "__main__":
    for bug in sys.argv[1:] or BUGS:
        print(f"{bug}: {programs_until_found(*BUGS[bug])}", flush=True)
