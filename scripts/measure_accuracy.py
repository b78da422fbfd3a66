"""Print the table of docs/accuracy.md: each math function's largest error over many arguments.

Run `python scripts/measure_accuracy.py [arguments for each range] [step between float32s]`.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.accuracy import FUNCTIONS, largest_errors, swept_error

if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    step = int(sys.argv[2]) if len(sys.argv) > 2 else 61
    single, double = (largest_errors(dtype, count) for dtype in (np.float32, np.float64))
    print("| Function | float32 | float64 |\n|---|---|---|")
    for name in FUNCTIONS:
        print(
            f"| `{name}` | {max(single[name], swept_error(name, step)):.1f} | {double[name]:.1f} |"
        )
