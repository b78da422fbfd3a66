"""Loops in which a type takes many iterations to reach every variable."""

import numpy as np
import pytest
from support import strict
from support.compare import check

SIGNAL = np.linspace(0.0, 1.0, 3000)


def steps():
    """An iterator, so that the loop over it is unrolled."""
    return iter(range(29))


@pytest.mark.parametrize("start", [int, float])
def test_a_long_delay_line_stays_a_loop(start):
    def program(x):
        line = [start()] * 30
        for v in x:
            for k in steps():
                line[k] = line[k + 1]
            line[-1] = v
        return line[0], line[20]

    compiled = strict.jit(program)
    check(program, SIGNAL, compiled=compiled)
    assert compiled.lower(SIGNAL).text("mhlo").count("mhlo.while") == 1


@pytest.mark.parametrize("convert", [int, float])
def test_a_conversion_stops_a_type_from_spreading(convert):
    def program(x):
        sums = [0] * 30
        for v in x:
            for k in steps():
                sums[k] = sums[k] * 0 + (convert(sums[k + 1]) if k == 2 else sums[k + 1])
            sums[-1] = v * 10
        return sums[0], sums[2], sums[3]

    found, expected = strict.jit(program)(SIGNAL), program(SIGNAL)
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))
