"""python -m judges [WORD ...]: run the suites whose names hold a word, and show what differs."""

import argparse
import sys

from judges import SUITES, differences

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", nargs="*", default=[""])
parser.add_argument("--mode", choices=("default", "eager"), default="eager")
parser.add_argument("--share", type=float, default=1.0, help="of each suite's tests")
parser.add_argument("--seed", type=int, default=0)
options, count = parser.parse_args(), 0
for suite in (name for name in SUITES if any(word in name for word in options.words)):
    failures, passed, compiles = differences(suite, options.mode, options.share, options.seed)
    print(f"{suite}: {passed} pass, {len(failures)} differ, {compiles} compilations", flush=True)
    for test, said in failures.items():
        print(f"---- {test}\n{said}", flush=True)
    count += len(failures)
sys.exit(count > 0)
