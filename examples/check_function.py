"""Check that compiling a function changes nothing, on inputs that Hypothesis generates."""

import numpy as np

import stridewise as sw
from stridewise.testing import arrays, check


@sw.jit
def weighted_deviations(samples, weights):
    deviations = samples - samples.mean(axis=0)
    return (np.abs(deviations) * weights).sum(axis=1)


if __name__ == "__main__":
    # The arrays come in every layout, and "columns" is one size in both.
    samples, weights = arrays(("rows", "columns")), arrays(("columns",))
    check(weighted_deviations, samples, weights, against="both", scale=40, examples=10)
    print("weighted_deviations agrees with NumPy and JAX")
