"""Products, convolutions, transforms and triangular matrices."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ..ir.core import Value, require
from ..ir.dialects import mhlo
from ..ir.sizes import floordiv, mod
from ._building import Axes, are_equal, builder, fitted, ints, one, shape_of, tied, value
from ._reductions import Padding, Steps, padding_of, steps_of


@builder
def dot_general(
    lhs: Any,
    rhs: Any,
    lhs_contracting_dimensions: Axes,
    rhs_contracting_dimensions: Axes,
    lhs_batching_dimensions: Axes = (),
    rhs_batching_dimensions: Axes = (),
) -> Value:
    """The result's axes are the batch axes, then the free axes of `lhs`, then those of `rhs`."""
    contracted = ints(lhs_contracting_dimensions), ints(rhs_contracting_dimensions)
    batch = ints(lhs_batching_dimensions), ints(rhs_batching_dimensions)
    lhs = value(lhs)
    rhs = tied(value(rhs), contracted[1] + batch[1], lhs, contracted[0] + batch[0])
    return one(mhlo.DotGeneral(lhs, rhs, *contracted, *batch))


@builder
def convolution(
    lhs: Any,
    rhs: Any,
    window_strides: Steps = None,
    padding: Padding = None,
    lhs_dilation: Steps = None,
    rhs_dilation: Steps = None,
    window_reversal: Sequence[bool] | None = None,
    dimension_numbers: mhlo.ConvDimensionNumbers | None = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
) -> Value:
    """By default the input and output are [batch, feature, ...], and the kernel [out, in, ...]."""
    lhs, rhs = value(lhs), value(rhs)
    spatial = tuple(range(2, len(lhs.shape)))
    given = dimension_numbers or (0, 1, spatial, 1, 0, spatial, 0, 1, spatial)
    require(len(given) == 9, "dimension_numbers must be a ConvDimensionNumbers")
    entries: list[Any] = [ints(x) if isinstance(x, Sequence) else operator.index(x) for x in given]
    numbers, count = mhlo.ConvDimensionNumbers(*entries), len(spatial)
    groups = ints([feature_group_count, batch_group_count])
    if 0 <= (axis := numbers.kernel_input_feature_dimension) < len(rhs.shape):
        lhs = fitted(lhs, [(numbers.input_feature_dimension, rhs.shape[axis] * groups[0])])
    op = mhlo.Convolution(
        lhs,
        rhs,
        steps_of(window_strides, count),
        padding_of(padding, count),
        steps_of(lhs_dilation, count),
        steps_of(rhs_dilation, count),
        (False,) * count if window_reversal is None else tuple(map(bool, window_reversal)),
        numbers,
        *groups,
    )
    op.infer()
    for size, parts in (
        (lhs.shape[numbers.input_batch_dimension], groups[1]),
        (rhs.shape[numbers.kernel_output_feature_dimension], groups[0] * groups[1]),
    ):
        constraint = f"a size does not split into {parts} groups"
        require(are_equal(mod(size, parts), 0, constraint), constraint)
    return one(op)


@builder
def fft(operand: Any, fft_type: str, fft_length: Sequence[int]) -> Value:
    """Transform the last `len(fft_length)` axes: "FFT", "IFFT", "RFFT" or "IRFFT"."""
    source, lengths = value(operand), shape_of(fft_length)
    expected = list(lengths)
    if fft_type == "IRFFT" and lengths:
        expected[-1] = floordiv(lengths[-1], 2) + 1 if lengths[-1] != 0 else 0
    source = fitted(source, enumerate(expected, len(source.shape) - len(lengths)))
    return one(mhlo.Fft(source, fft_type, lengths))


def _square(matrices: Value) -> Value:
    last = len(matrices.shape) - 1
    return tied(matrices, [last], matrices, [last - 1])


@builder
def cholesky(a: Any, lower: bool = False) -> Value:
    """Reads one triangle and zeroes the other. A matrix that has no such factor gives NaNs."""
    return one(mhlo.Cholesky(_square(value(a)), bool(lower)))


@builder
def triangular_solve(
    a: Any,
    b: Any,
    left_side: bool = True,
    lower: bool = False,
    unit_diagonal: bool = False,
    transpose_a: str = "NO_TRANSPOSE",
) -> Value:
    """The `x` of `a @ x == b` or `x @ a == b`. `transpose_a` may be "TRANSPOSE" or "ADJOINT"."""
    a = _square(value(a))
    *batch, rows, columns = range(max(len(a.shape), 2))
    b = tied(value(b), [*batch, rows if left_side else columns], a, [*batch, rows])
    flags = bool(left_side), bool(lower), bool(unit_diagonal)
    return one(mhlo.TriangularSolve(a, b, *flags, transpose_a))
