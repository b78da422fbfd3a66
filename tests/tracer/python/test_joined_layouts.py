"""A name that holds arrays of other layouts on other paths is a view or a copy as in NumPy."""

import numpy as np
import pytest
from support import strict

from stridewise.testing import check

LAYOUTS = {
    "dense": lambda n: np.arange(4.0 * n).reshape(n, 4),
    "padded": lambda n: np.arange(8.0 * n).reshape(n, 8)[:, :4],
    "columns": lambda n: np.arange(4.0 * n).reshape(4, n).T,
}
JOINS = {
    "reversed": lambda a, flag: a if flag else a[::-1],
    "fresh": lambda a, flag: a if flag else a + 1,
    "part": lambda a, flag: a[:, :2] if flag else np.zeros((len(a), 2)),
    "transposed": lambda a, flag: (a.T if flag else a.T.copy()).T,
    "stepped": lambda a, flag: a[:, ::2] if flag else a[:, ::2].copy(),
    "reversed on both": lambda a, flag: (a[::-1] if flag else (a + 1)[::-1])[::-1],
    "local": lambda a, flag: (a + 1)[::-1, ::-1] if flag else a + 2,
}
VIEWS_OR_COPIES = {
    "ravel": lambda x: x.ravel(),
    "reshape": lambda x: x.reshape(-1),
    "reshape F": lambda x: x.reshape(-1, order="F"),
    "ascontiguousarray": lambda x: np.ascontiguousarray(x),
    "astype": lambda x: x.astype(float, order="F", copy=False),
}


def on_each_path(function, layout, paths, dynamic=False):
    compiled = strict.jit(function, dynamic=dynamic)
    for n in (3, 5) if dynamic else (3,):
        for path in paths:
            expected, actual = LAYOUTS[layout](n), LAYOUTS[layout](n)
            np.testing.assert_equal(
                compiled(actual, np.int64(path)), function(expected, np.int64(path))
            )
            np.testing.assert_equal(actual, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("join", JOINS.values(), ids=JOINS)
@pytest.mark.parametrize("derive", VIEWS_OR_COPIES.values(), ids=VIEWS_OR_COPIES)
def test_writes_are_shared_on_just_the_paths_that_give_a_view(derive, join, layout):
    def write_to_both(a, flag):
        x = join(a, flag)
        y = derive(x)
        y[1] = -1
        x[-1, -1] = -2
        return x + 0, y + 0

    on_each_path(write_to_both, layout, (0, 1), dynamic=layout == "padded")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["ravel", "reshape"])
def test_a_loop_rebinds_a_name_to_a_reshaped_view_of_itself(name, layout, dynamic):
    flatten = VIEWS_OR_COPIES[name]

    def turn_round(a, turns):
        for _ in range(turns):
            a = flatten(a)[::-1].reshape(a.shape)
        a[0, 1] = -1
        return a + 0

    on_each_path(turn_round, layout, range(4), dynamic)


@pytest.mark.parametrize("flag", [np.True_, np.False_])
def test_strides_and_errors_are_those_of_the_path_taken(flag):
    def strides(a, flag):
        return (a if flag else a[::-1])[:, ::2].strides

    def never_copy(a, flag):
        return (a if flag else a[::-1]).reshape(-1, copy=False) + 0

    check(strides, LAYOUTS["dense"](3), flag)
    check(never_copy, LAYOUTS["dense"](3), flag)
