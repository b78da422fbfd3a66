"""Try the programs of a range of seeds, and shrink those that fail."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from .focuses import FOCUSES
from .generation import generate
from .sandbox import Sandbox
from .shrinking import shrink

REPORT_EVERY = 100


def work(seeds, options):
    """Takes seeds from an iterator that other workers share, and gives those that fail."""
    failed, start = [], time.monotonic()
    with closing(Sandbox()) as sandbox:
        for seed in seeds:
            if seed % REPORT_EVERY == 0:
                print(f"# at seed {seed}, after {time.monotonic() - start:.0f} s", flush=True)
            if not (fault := sandbox.examine(case := generate(seed, options.focus, options.order))):
                continue
            failed.append(seed)
            print(f"# seed {seed} FAILS: {fault}", flush=True)
            if options.shrink:
                case = shrink(
                    case, lambda c, fault=fault: (sandbox.examine(c) or [0])[0] == fault.kind
                )
                print(
                    f"# seed {seed}, shrunk: {sandbox.examine(case)}\n{case.script()}", flush=True
                )
            if options.stop:
                break
    return failed


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1, help="how many programs")
    parser.add_argument("--focus", choices=FOCUSES, default="ordinary", help="what kind to write")
    parser.add_argument("--order", type=int, default=0, choices=range(3), help="of derivatives")
    parser.add_argument("--workers", type=int, default=1, help="how many to try at once")
    parser.add_argument("--shrink", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--stop", action="store_true", help="stop a worker at its first failure")
    parser.add_argument("--show", action="store_true", help="print the cases, and run nothing")
    options = parser.parse_args()
    seeds = iter(range(options.first, options.first + options.count))
    if options.show:
        print(*(generate(seed, options.focus, options.order).script() for seed in seeds), sep="\n")
        return 0
    with ThreadPoolExecutor(options.workers) as pool:
        runs = [pool.submit(work, seeds, options) for _ in range(options.workers)]
    failed = sorted(seed for run in runs for seed in run.result())
    print(f"# {len(failed)} of {options.count} programs fail", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
