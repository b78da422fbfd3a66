"""Runs the benchmarks, prints their tables, and saves them with a JSON file and a chart."""

import argparse
import compileall
import json
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

import chart
import contenders
import features
import gradients
import limits
import operations
import products
import programs
import report
import roofline
import scaling
import scans
import splitting
import startup
import threadpoolctl
import throughput
import whole_programs
from workloads import WORKLOADS

from stridewise.backends.cpu.runtime import thread_count

PACKAGES = ("numpy", "jax", "numba", "numexpr", "pythran", "llvmlite")


def machine():
    return {
        "processor": re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1],
        "cores": thread_count(),
        "blas kernel": threadpoolctl.threadpool_info()[0]["architecture"],
        "python": platform.python_version(),
        **{package: version(package) for package in PACKAGES},
    }


def parts(workloads, peers, program_names):
    def for_each(measure, *arguments):
        return lambda: {workload.label: measure(workload, *arguments) for workload in workloads}

    return {
        "roofline": roofline.limits,
        "throughput": for_each(throughput.measure, peers),
        "programs": lambda: {name: whole_programs.measure(name) for name in program_names},
        "features": lambda: {name: features.measure(name) for name in features.FEATURES},
        "compile": lambda: {
            x.name: startup.compile_seconds(x) for x in workloads if not x.is_large
        },
        "import": startup.import_seconds,
        "operations": operations.speedups,
        "products": products.speedups,
        "gradients": lambda: gradients.measure(workloads),
        "streaming": limits.streaming,
        "call": limits.call_seconds,
        "data": scaling.with_data,
        "program": scaling.with_program,
        "splitting": splitting.measure,
        "scans": scans.seconds,
        # Last, since it sets the number of threads.
        "threads": limits.two_threads,
    }


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = {
        "parts": list(parts([], [], [])),
        "workloads": list(WORKLOADS),
        "programs": programs.NAMES,
        "peers": [peer.__name__ for peer in contenders.PEERS],
    }
    for name, values in choices.items():
        help = f"only these, of: {', '.join(values)}"
        parser.add_argument(
            f"--{name}", nargs="+", choices=values, default=values, metavar="NAME", help=help
        )
    parser.add_argument(
        "--output", type=Path, default=contenders.BUILD, help="a folder for the results"
    )
    return parser.parse_args()


def main():
    options = parse_options()
    os.environ["STRIDEWISE_CACHE"] = "0"
    # An installed package has its bytecode, as NumPy and the peers do.
    for package in ("api", "ir", "tracer", "lowering", "backends"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    workloads = [WORKLOADS[name] for name in options.workloads]
    peers = [peer for peer in contenders.PEERS if peer.__name__ in ("numpy", *options.peers)]
    options.output.mkdir(parents=True, exist_ok=True)
    results = {"machine": machine()}
    for name, measure in parts(workloads, peers, options.programs).items():
        if name in options.parts:
            print(f"Measuring {name}", file=sys.stderr)
            results[name] = measure()
            (options.output / "results.json").write_text(
                json.dumps(results, indent=1, default=vars)
            )
    tables = report.tables(results)
    (options.output / "results.md").write_text(tables)
    if "throughput" in results:
        chart.draw(results["throughput"], options.output / "speedups.svg")
    print(tables)


if __name__ == "__main__":
    main()
