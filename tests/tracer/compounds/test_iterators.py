"""`np.nditer` and `np.frompyfunc`."""

import numpy as np
import pytest
from support.compounds import agree, agree_somehow, function_of, uses


def grid():
    return np.arange(24.0).reshape(2, 3, 4)


def visit(a, b):
    seen = np.zeros((a.size, 5))
    it = np.nditer([a, b], ["multi_index", "f_index"])
    for k, (x, y) in enumerate(it):
        seen[k] = x, y, it.multi_index[0], it.multi_index[-1], it.index
    return seen, it.finished


@pytest.mark.parametrize(
    "use", uses("a, a + 1; a.T, a.T + 1; a[:, ::-1], a[0, 0]; a[::-1, :, ::2].swapaxes(0, 1), 2.0")
)
def test_elements_come_in_memory_order(use):
    agree(visit, lambda: function_of("a", use)(grid()), backend="reference")


def scale(a):
    with np.nditer(a, op_flags=["readwrite"]) as it:
        for x in it:
            x[...] = 2 * x if x > 3 else 0
    return sum(x for x in np.nditer(a.T, order="C"))


def by_hand(a):
    it, total = np.nditer(a[:, 1:], flags=["multi_index"], op_flags=[["readwrite"]]), 0.0
    while not it.finished:
        total = 0.5 * total + it[0]
        it[0] = it.multi_index[1] - it.multi_index[2]
        it.iternext()
    return total


def allocating(a):
    it = np.nditer([a.T, None])
    for x, y in it:
        y[...] = x * x
    return it.operands[1]


def left_early(a):
    it = np.nditer(a)
    for x in it:
        if x > 4:
            break
    return it.iterindex, it.finished, it[0]


@pytest.mark.parametrize("function", [scale, by_hand, allocating, left_early])
def test_programs(function):
    agree(function, lambda: [grid()])


def test_python_goes_on_with_a_real_iterator():
    def overflow(a):
        it, big = np.nditer(a, ["c_index"], ["readwrite"]), 1
        for x in it:
            x[...] = -it.index
            big *= 2**20
        return big, it.finished

    agree(overflow, lambda: [grid().T], exits=True)


def test_a_second_loop_goes_on_where_the_first_has_stopped():
    def twice(a):
        it = np.nditer(a)
        for x in it:
            if x > 20:
                break
        return [float(x) for x in it]

    agree_somehow(twice, lambda: [grid()], backend="reference")


def test_a_loop_may_skip_elements():
    def skipping(a):
        it, total = np.nditer(a), 0.0
        for x in it:
            total += x
            if x == 5:
                it.iternext()
        return total

    agree_somehow(skipping, lambda: [grid()], backend="reference")


RAMP = np.frompyfunc(lambda x, least: x if x > least else 0, 2, 1)
CALLBACKS = """RAMP(a, a[1]).astype(float), np.frompyfunc(math.floor, 1, 1)(a[0] / 3).astype(int)
RAMP(a[0], 2), RAMP(a[0, 1], 0), np.asarray(RAMP(a[0, :0], 1), dtype='f4')"""


@pytest.mark.parametrize("use", uses(CALLBACKS))
def test_frompyfunc_traces_its_callback(use):
    agree(function_of("a", use, RAMP=RAMP), lambda: [grid()[0]], backend="reference")


LEFT = """RAMP(a, 1) + 1; RAMP(a.T, 1); RAMP.reduce(a); np.frompyfunc(str, 1, 1)(a)
list(np.nditer(a, ['external_loop'])); list(np.nditer(a[:0])); np.nditer(a).multi_index"""


@pytest.mark.parametrize("use", uses(LEFT))
def test_other_uses_are_left_to_numpy(use):
    agree_somehow(function_of("a", use, RAMP=RAMP), lambda: [grid()], backend="reference")
