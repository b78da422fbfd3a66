"""Whole programs under the default `sw.jit`: speed, compile time, regions and exits.

Run as a script with a program's name, it prints that program's row as JSON.
"""

import functools
import json
import logging
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import programs
from timing import Timing, check, interleaved

import stridewise as sw
from stridewise._survey import survey


def leaves(result):
    """The arrays and numbers of a result, however they nest."""
    if isinstance(result, dict):
        result = list(result.items())
    if isinstance(result, list | tuple):
        return [leaf for part in result for leaf in leaves(part)]
    return [np.array(result)]


def check_result(actual, expected, name):
    check(*(SimpleNamespace(first_result=leaves(each)) for each in (actual, expected)), name)


def measure_here(name):
    """The first call is this process's first compilation."""
    case = programs.load(name).case
    function, arguments = case()
    expected, compiled = function(*arguments), sw.jit(function)

    def seconds(callee):
        _, arguments = case()
        start = time.perf_counter()
        result = callee(*arguments)
        elapsed = time.perf_counter() - start
        check_result(result, expected, name)
        return elapsed

    def exits():
        return compiled._router.exits.counts.total()

    first, callees = seconds(compiled), {"stridewise": compiled, "numpy": function}
    times = interleaved({key: functools.partial(seconds, each) for key, each in callees.items()})
    before = exits()
    seconds(compiled)
    found = survey(compiled._router, case()[1], {})
    return {
        "seconds": times,
        "compile_seconds": max(first - times["stridewise"].median, 0.0),
        "is_whole": found.is_whole,
        "regions": len(found.parts),
        "exits": exits() - before,
    }


def measure(name):
    environment = {**os.environ, "STRIDEWISE_CACHE": "0"}
    row = json.loads(subprocess.check_output([sys.executable, __file__, name], env=environment))
    return {**row, "seconds": {key: Timing(**each) for key, each in row["seconds"].items()}}


if __name__ == "__main__":
    logging.getLogger("stridewise").setLevel(logging.ERROR)
    print(json.dumps(measure_here(sys.argv[1]), default=vars))
