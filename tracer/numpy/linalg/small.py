"""Gaussian elimination on the single elements of a small matrix, which stay in registers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from ....ir.core import Value, Values, types_of
from ....ir.dialects import mhlo, tensor
from ....ir.sizes import Sizes, all_static
from ....ir.types import F64
from ...arrays.elements import Elements
from ...context import current_trace

LARGEST_ORDER = 4
# If a pivot is below this share of the largest element, rounding would show, so LAPACK is called.
_LEAST_PIVOT = 1e-5

_Rows = list[list[Elements]]


def is_small(name: str, inputs: Sequence[Value]) -> bool:
    """Outside of a loop, the call costs less than compiling this would."""
    build = current_trace().build
    is_in_loop = any(block.arguments for block in (*build.enclosing, build.block)[1:])
    fits = (
        len(x.shape) == 2 and all(n in range(1, LARGEST_ORDER + 1) for n in x.shape) for x in inputs
    )
    return name in ("det", "inv", "solve") and is_in_loop and inputs[0].element is F64 and all(fits)


def eliminated(name: str, inputs: Sequence[Value], by_lapack: Callable[[], Values]) -> Values:
    """What `by_lapack` gives: the result, and for all but `det` whether the matrix is singular."""
    build, rows = current_trace().build, _elements(inputs[0])
    order, zero = len(rows), rows[0][0].like(0)
    largest = functools.reduce(_larger, (abs(x) for row in rows for x in row))
    identity = [[zero.like(i == j) for j in range(order)] for i in range(order)]
    sides = _elements(inputs[1]) if name == "solve" else identity if name == "inv" else [[]] * order
    rows, sign = _triangular([[*row, *side] for row, side in zip(rows, sides, strict=True)])
    pivots = [row[k] for k, row in enumerate(rows)]
    is_sound = functools.reduce(operator.and_, (abs(x) > largest * _LEAST_PIVOT for x in pivots))

    def finish() -> Values:
        if name == "det":
            return (functools.reduce(operator.mul, pivots, sign).value,)
        return _matrix(_solutions(rows)), build(mhlo.constant(False, is_sound.element))

    paths = build.region((), finish), build.region((), by_lapack)
    return build.emit(mhlo.If(is_sound.value, paths, types_of(paths[1].results)))


def _larger(one: Elements, other: Elements) -> Elements:
    return one.apply(mhlo.MAXIMUM, other)


def _triangular(rows: _Rows) -> tuple[_Rows, Elements]:
    """Elimination with partial pivoting, and the sign of its exchanges."""
    sign = rows[0][0].like(1)
    for k in range(len(rows)):
        others = range(k + 1, len(rows))
        for i in others:
            swaps, pairs = (
                abs(rows[i][k]) > abs(rows[k][k]),
                list(zip(rows[k], rows[i], strict=True))[k:],
            )
            rows[k][k:] = [swaps.select(theirs, own) for own, theirs in pairs]
            rows[i][k:] = [swaps.select(own, theirs) for own, theirs in pairs]
            sign = swaps.select(-sign, sign)
        for i in others:
            factor, pairs = (
                rows[i][k] / rows[k][k],
                list(zip(rows[k], rows[i], strict=True))[k + 1 :],
            )
            rows[i][k + 1 :] = [theirs - factor * own for own, theirs in pairs]
    return rows, sign


def _solutions(rows: _Rows) -> _Rows:
    order, solved = len(rows), dict[int, list[Elements]]()
    for k in reversed(range(order)):
        rest = rows[k][order:]
        for j, known in solved.items():
            rest = [x - rows[k][j] * y for x, y in zip(rest, known, strict=True)]
        solved[k] = [x / rows[k][k] for x in rest]
    return [solved[k] for k in range(order)]


def _box(row: int, column: int) -> tuple[Sizes, Sizes, Sizes, tuple[int, int]]:
    return (row, column), (1, 1), (1, 1), (0, 1)


def _elements(matrix: Value) -> _Rows:
    build, (height, width) = current_trace().build, all_static(matrix.shape)
    return [
        [Elements(build(tensor.ExtractSlice(matrix, *_box(i, j)))) for j in range(width)]
        for i in range(height)
    ]


def _matrix(rows: _Rows) -> Value:
    build = current_trace().build
    matrix = build(tensor.Empty((len(rows), len(rows[0])), F64))
    for i, row in enumerate(rows):
        for j, element in enumerate(row):
            matrix = build(tensor.InsertSlice(element.value, matrix, *_box(i, j)))
    return matrix
