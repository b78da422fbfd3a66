"""Gaussian elimination on the single elements of a small matrix, which stay in registers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from ....ir.core import Value, Values, types_of
from ....ir.dialects import mhlo, tensor
from ....ir.sizes import Size, Sizes, Symbol, all_static, estimate, product
from ....ir.types import BOOL, C128, F64
from ...arrays.elements import Elements, reduce_values
from ...context import current_trace

LARGEST_ORDER = 4
FEWEST_STACKED_MATRICES = 256
# If a pivot is below this share of the largest element, rounding would show, so LAPACK is called.
_LEAST_PIVOT = 1e-5
_LEAST_INVERTIBLE = 1e-300

_Rows = list[list[Elements]]
_Routine = Callable[[Sequence[Value]], Values]


def is_small(name: str, inputs: Sequence[Value]) -> bool:
    """For a few matrices outside of a loop, the calls cost less than compiling this would."""
    trace, batch = current_trace(), inputs[0].shape[:-2]
    build, is_differentiated = trace.build, trace.derivative_depth
    is_in_loop = any(block.arguments for block in (*build.enclosing, build.block)[1:])
    fits = all(n in range(1, LARGEST_ORDER + 1) for x in inputs for n in x.shape[-2:])
    is_repeated = is_in_loop or estimate(product(batch)) >= FEWEST_STACKED_MATRICES
    # A derivative of a whole stack is far simpler than that of a loop over it.
    is_plain = inputs[0].element in (F64, C128) and not (
        batch and (0 in batch or is_differentiated)
    )
    return name in ("det", "inv", "solve") and fits and is_repeated and is_plain


def eliminated(name: str, inputs: Sequence[Value], by_lapack: _Routine) -> Values:
    """What `by_lapack` gives: the result, and for all but `det` whether a matrix is singular."""
    if len(inputs[0].shape) > 2:
        return _for_each(name, inputs, by_lapack)
    build, rows = current_trace().build, _elements(inputs[0])
    order, zero = len(rows), rows[0][0].like(0)
    largest = functools.reduce(_larger, (_magnitude(x) for row in rows for x in row))
    identity = [[zero.like(i == j) for j in range(order)] for i in range(order)]
    sides = _elements(inputs[1]) if name == "solve" else identity if name == "inv" else [[]] * order
    rows, sign = _triangular([[*row, *side] for row, side in zip(rows, sides, strict=True)])
    pivots = [row[k] for k, row in enumerate(rows)]
    least = _larger(largest * _LEAST_PIVOT, largest.like(_LEAST_INVERTIBLE))
    is_sound = functools.reduce(operator.and_, (_magnitude(x) > least for x in pivots))

    def finish() -> Values:
        if name == "det":
            return (functools.reduce(operator.mul, pivots, sign).value,)
        return _matrix(_solutions(rows)), build(mhlo.constant(False, is_sound.element))

    paths = build.region((), finish), build.region((), lambda: by_lapack(inputs))
    return build.emit(mhlo.If(is_sound.value, paths, types_of(paths[1].results)))


def _for_each(name: str, stacks: Sequence[Value], by_lapack: _Routine) -> Values:
    """A loop over the first axis. Each item has its own flag, so that the items are independent."""
    build, (count, *rest) = current_trace().build, stacks[-1].shape
    types = [((count, *rest[:-2]), stacks[0].element)]
    if name != "det":
        types = [((count, *rest), stacks[0].element), ((count,), BOOL)]
    inits = (tensor.size_value(build, 0), *(build(tensor.Empty(*type)) for type in types))

    def item(stack: Value, index: Size) -> tuple[Sizes, Sizes, Sizes, tuple[int]]:
        shape = stack.shape[1:]
        return (index, *(0 for _ in shape)), (1, *shape), (1,) * len(stack.shape), (0,)

    def goes_on(counter: Value, *_: Value) -> list[Value]:
        return [build(mhlo.Compare(counter, tensor.size_value(build, count), "LT"))]

    def step(counter: Value, *results: Value) -> list[Value]:
        i = tensor.as_size(build, counter, Symbol("i", 0, count - 1, estimate(count) // 2))
        inputs = [build(tensor.ExtractSlice(stack, *item(stack, i))) for stack in stacks]
        pairs = zip(eliminated(name, inputs, by_lapack), results, strict=True)
        written = [build(tensor.InsertSlice(x, stack, *item(stack, i))) for x, stack in pairs]
        return [(Elements(counter) + 1).value, *written]

    regions = (build.region(types_of(inits), each) for each in (goes_on, step))
    _, result, *flags = build.emit(mhlo.While(inits, *regions))
    return result, *(flags and reduce_values(flags, [False], [0], lambda a, b: [a | b]))


def _magnitude(x: Elements) -> Elements:
    """That by which LAPACK chooses its pivots."""
    return abs(x.real) + abs(x.imag) if x.kind == "c" else abs(x)


def _divider(pivot: Elements) -> Callable[[Elements], Elements]:
    """A complex division is long, so there is one for each pivot."""
    if pivot.kind != "c":
        return lambda x: x / pivot
    return (pivot.like(1) / pivot).__mul__


def _larger(one: Elements, other: Elements) -> Elements:
    return one.apply(mhlo.MAXIMUM, other)


def _triangular(rows: _Rows) -> tuple[_Rows, Elements]:
    """Elimination with partial pivoting, and the sign of its exchanges."""
    sign = rows[0][0].like(1)
    for k in range(len(rows)):
        others = range(k + 1, len(rows))
        for i in others:
            swaps, pairs = (
                _magnitude(rows[i][k]) > _magnitude(rows[k][k]),
                list(zip(rows[k], rows[i], strict=True))[k:],
            )
            rows[k][k:] = [swaps.select(theirs, own) for own, theirs in pairs]
            rows[i][k:] = [swaps.select(own, theirs) for own, theirs in pairs]
            sign = swaps.select(-sign, sign)
        divided = _divider(rows[k][k])
        for i in others:
            factor, pairs = (
                divided(rows[i][k]),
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
        solved[k] = list(map(_divider(rows[k][k]), rest))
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
    matrix = build(tensor.Empty((len(rows), len(rows[0])), rows[0][0].element))
    for i, row in enumerate(rows):
        for j, element in enumerate(row):
            matrix = build(tensor.InsertSlice(element.value, matrix, *_box(i, j)))
    return matrix
