"""What reads a concatenated or padded array reads its sources, with no temporary between."""

import numpy as np
import pytest
from fuzz import thresholds
from support import counting, strict
from support.compare import check

A, B = np.random.default_rng(0).integers(-9, 9, (2, 7, 10)).astype(float)


@pytest.fixture(autouse=True)
def _small_arrays_are_split():
    with thresholds.lowering(["ELEMENTS_FOR_A_PIECE", "LARGEST_STACK_BUFFER"]):
        yield


def laplacian(a, b, mode="constant"):
    p = np.pad(a, 1, mode)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * b


def wide_filter(a, b, mode):
    p = np.pad(a, ((0, 0), (2, 1)), mode)
    return p[:, 3:] - 2 * p[:, 1:-2] * p[:, :-3]


def into_an_argument(a, b):
    b[::-1] = np.diff(a, axis=1, append=a[:, :1]) * 2


def by_hand(a, b):
    flux = np.zeros((len(a) + 1, a.shape[1]))
    flux[1:-1] = a[1:] * b[:-1]
    return flux[1:] - flux[:-1]


CASES = {
    "laplacian": laplacian,
    "periodic": lambda a, b: laplacian(a, b, "wrap"),
    "edge": lambda a, b: wide_filter(a, b, "edge"),
    "reflect": lambda a, b: wide_filter(a, b, "reflect"),
    "symmetric": lambda a, b: wide_filter(a, b, "symmetric"),
    "diff": lambda a, b: np.diff(a, axis=0, prepend=0.5),
    "scaled": lambda a, b: np.hstack([a + 1, b]) * np.hstack([b[:, :3], a, b[:, 3:]]),
    "reversed": lambda a, b: np.vstack([a, b[:2]]).T[:, ::-1] * a[0, :, None],
    "stacked": lambda a, b: (np.stack([a, b, a * b], axis=-1) ** 2).sum(axis=-1),
    "rows": lambda a, b: np.concatenate([a, b]).max(axis=1),
    "total": lambda a, b: np.concatenate([a, b, [a[0]]]).sum(),
    "nested": lambda a, b: np.vstack([np.hstack([a, b]), np.hstack([b, -a])]),
    "written": into_an_argument,
    "by_hand": by_hand,
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_result_is_allocated(name):
    results = name not in ("total", "written")
    assert counting.count(CASES[name], A, B).allocations == results


@pytest.mark.parametrize("name", ["edge", "diff", "reversed", "stacked", "total", "by_hand"])
def test_symbolic_pieces_may_be_empty(name):
    function = CASES[name]
    compiled = strict.jit(function, dynamic=True)
    assert counting.count_stages(compiled.lower(A, B)).allocations == (name != "total")
    for rows, columns in ((7, 10), (1, 1), (2, 1), (1, 5), (2, 2), (3, 0), (0, 3)):
        a, b = A[:rows, :columns].copy(), B[:rows, :columns].copy()
        check(function, a, b, compiled=compiled, raises=None)


def test_guards_keep_a_symbolic_stencil_to_as_few_kernels():
    fixed, symbolic = (strict.jit(laplacian, dynamic=each).lower(A, B) for each in (False, True))
    assert counting.count_stages(symbolic).kernels == counting.count_stages(fixed).kernels


def test_array_that_is_overwritten_or_returned_is_assembled():
    def in_place(a, b):
        a += laplacian(a, b)

    def returned(a, b):
        both = np.concatenate([a, b])
        return both, both * 2

    def changed(a, b):
        both = np.concatenate([a, b])
        a += 1
        return both * 2

    assert [counting.count(each, A, B).kernels for each in (in_place, returned)] == [3, 3]
    check(changed, A, B)
