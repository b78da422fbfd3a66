"""Convolutions, transforms and factorizations, in terms of the ops that kernels know."""

from __future__ import annotations

import dataclasses

from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, scf, tensor
from ...ir.host.fourier import fourier_transform
from ...ir.layouts import inverse, permute
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Symbol, estimate, floordiv, minimum, product
from ...ir.types import F32, Element, Index

rules = Rules()

# Rows of a triangular system that are solved one by one between two products by BLAS.
SOLVED_BLOCK = 32
# Elements in the windows of one image, from which its product alone keeps BLAS busy.
LARGE_IMAGE = 2**18


def _zeros(build: Builder, like: Value) -> Value:
    return build(mhlo.BroadcastInDim(build(mhlo.constant(0, like.element)), like.shape, ()))


def _at_least_single(element: Element) -> Element:
    return F32 if element.bits < 32 else element


@rules.rule(mhlo.Convolution, mhlo.Fft, mhlo.Cholesky, mhlo.TriangularSolve)
def nothing_to_compute(op: mhlo.Convolution, build: Builder) -> Value | None:
    is_empty = any(0 in value.shape for value in (*op.operands, op.result))
    return _zeros(build, op.result) if is_empty else None


@rules.rule(mhlo.Convolution)
def convolve_large_images_in_turn(op: mhlo.Convolution, build: Builder) -> Value | None:
    """The windows of one image stay in the cache until BLAS reads them, unlike a whole batch's."""
    input_axes, kernel_axes, output_axes = op.axes
    batch = op.lhs.shape[input_axes[0]]
    per_image = permute(op.lhs.shape, input_axes[1:2]) + permute(op.rhs.shape, kernel_axes[2:])
    per_image += permute(op.result.shape, output_axes[2:])
    if batch == 1 or op.batch_group_count > 1 or estimate(product(per_image)) < LARGE_IMAGE:
        return None
    number = Symbol("i", 0, batch - 1)

    def image(of: Value, batch_axis: int) -> tensor.ExtractSlice:
        offsets = tuple(number if axis == batch_axis else 0 for axis in range(len(of.shape)))
        sizes = tuple(1 if axis == batch_axis else size for axis, size in enumerate(of.shape))
        return tensor.ExtractSlice(of, offsets, sizes, (1,) * len(sizes))

    def body(_: Value, results: Value) -> list[Value]:
        one = build(dataclasses.replace(op, lhs=build(image(op.lhs, input_axes[0]))))
        return [build(tensor.InsertSlice(one, results, *image(results, output_axes[0]).box))]

    empty = build(tensor.Empty(op.result.shape, op.result.element))
    return build(scf.For(0, batch, 1, (empty,), build.region([Index(number), empty.type], body)))


@rules.rule(mhlo.Convolution)
def convolution_to_product(op: mhlo.Convolution, build: Builder) -> Value:
    """A product with a view of the windows. One that goes to BLAS copies the view, as im2col."""
    input_axes, kernel_axes, output_axes = op.axes
    rank, groups = len(input_axes), op.feature_group_count * op.batch_group_count
    spatial = rank - 2
    kernel = build(mhlo.Transpose(op.rhs, kernel_axes))
    flipped = tuple(axis for axis, flip in enumerate(op.window_reversal, 2) if flip)
    depth, outputs, *window = kernel.shape
    kernel = build(mhlo.Reverse(kernel, flipped))
    kernel = build(mhlo.Reshape(kernel, (depth, groups, floordiv(outputs, groups), *window)))

    windows = _windows(op, build, tuple(window))
    batch, _, *rest = windows.shape
    if op.batch_group_count > 1:
        windows = build(mhlo.Reshape(windows, (groups, floordiv(batch, groups), depth, *rest)))
    else:
        windows = build(mhlo.Reshape(windows, (batch, groups, depth, *rest)))
    group = 0 if op.batch_group_count > 1 else 1
    taps, kernel_taps = range(3 + spatial, 3 + 2 * spatial), range(3, 3 + spatial)
    # Whichever of features and positions is contiguous in the input stays innermost.
    if input_axes[1] == rank - 1:
        dot = mhlo.DotGeneral(windows, kernel, (*taps, 2), (*kernel_taps, 0), (group,), (1,))
        order = (1, 0, 2 + spatial, *range(2, 2 + spatial))
    else:
        dot = mhlo.DotGeneral(kernel, windows, (0, *kernel_taps), (2, *taps), (1,), (group,))
        order = (2, 0, 1, *range(3, 3 + spatial))
    grouped = build(mhlo.Transpose(build(dot), order))
    result = build(mhlo.Reshape(grouped, permute(op.result.shape, output_axes)))
    return build(mhlo.Transpose(result, inverse(output_axes)))


def _windows(op: mhlo.Convolution, build: Builder, window: tuple[Size, ...]) -> Value:
    """The padded input as [batch, feature, positions..., taps...]."""
    axes = op.axes[0]
    lows, highs = ([pair[side] for pair in op.padding] for side in (0, 1))
    gaps = [dilation - 1 for dilation in op.lhs_dilation]
    padded = op.lhs
    if any(entry != 0 for entry in (*lows, *highs, *gaps)):
        paddings = (permute((0, 0, *entries), inverse(axes)) for entries in (lows, highs, gaps))
        padded = build(mhlo.Pad(padded, build(mhlo.constant(0, padded.element)), *paddings))
    geometry = ((1, 1, *entries) for entries in (window, op.window_strides, op.rhs_dilation))
    windows = build(mhlo.SlidingWindows(build(mhlo.Transpose(padded, axes)), *geometry))
    rank = len(axes)
    shape = padded.shape[axes[0]], padded.shape[axes[1]], *windows.shape[2:rank], *window
    whole = (0,) * 2 * rank, windows.shape, (1,) * 2 * rank
    return build(tensor.Cast(build(tensor.ExtractSlice(windows, *whole, (rank, rank + 1))), shape))


@rules.rule(mhlo.Fft)
def fft_to_ufuncs(op: mhlo.Fft, build: Builder) -> Value:
    """One pass for each axis. A real transform's own is of the last axis, next to the real data."""
    kind, value = op.fft_type.lower(), op.operand
    first = len(value.shape) - len(op.fft_length)
    passes = [(kind.replace("r", ""), *entry) for entry in enumerate(op.fft_length, first)]
    passes[-1] = (kind, *passes[-1][1:])
    for name, axis, length in passes if kind == "irfft" else passes[::-1]:
        scale = one = build(mhlo.constant(1, value.element.real))
        if name.startswith("i"):
            count = build(mhlo.Convert(tensor.size_value(build, length), one.element))
            scale = build(mhlo.DIVIDE(one, count))
        value = fourier_transform(build, name, value, axis, length, scale)
    return build(tensor.Cast(value, op.result.shape))


@rules.rule(mhlo.Cholesky)
def cholesky_to_ufunc(op: mhlo.Cholesky, build: Builder) -> Value:
    a = build(mhlo.Convert(op.a, _at_least_single(op.a.element)))
    name = "linalg.cholesky_lo" if op.lower else "linalg.cholesky_up"
    (factor,) = mhlo.apply_ufunc(build, name, [a], a.shape[:-2], [(a.shape[-2:], a.element)])
    return build(mhlo.Convert(factor, op.a.element))


@rules.rule(mhlo.TriangularSolve)
def triangular_solve_to_loops(op: mhlo.TriangularSolve, build: Builder) -> Value:
    """Every form is a forward substitution, once the operands are transposed and reversed."""
    rank = len(op.a.shape)
    rows, columns = rank - 2, rank - 1
    swap = (*range(rows), columns, rows)
    a, b = (build(mhlo.Convert(each, _at_least_single(each.element))) for each in op.operands)
    if op.transpose_a == "ADJOINT" and a.element.kind == "c":
        a = build(mhlo.COMPLEX(build(mhlo.REAL(a)), build(mhlo.NEGATE(build(mhlo.IMAG(a))))))
    a = build(mhlo.Transpose(a, swap)) if op.is_transposed else a
    b = b if op.left_side else build(mhlo.Transpose(b, swap))
    is_upper = op.lower == op.is_transposed
    if is_upper:
        a, b = build(mhlo.Reverse(a, (rows, columns))), build(mhlo.Reverse(b, (rows,)))
    x = _forward_substitution(build, a, b, op.unit_diagonal)
    x = build(mhlo.Reverse(x, (rows,))) if is_upper else x
    x = x if op.left_side else build(mhlo.Transpose(x, swap))
    return build(mhlo.Convert(x, op.result.element))


def _forward_substitution(build: Builder, a: Value, b: Value, unit_diagonal: bool) -> Value:
    *batch, order, width = b.shape
    leading, rank = tuple(range(len(batch))), len(b.shape)

    def part(of: Value, row: Size, height: Size, column: Size, length: Size) -> tensor.ExtractSlice:
        offsets = (*(0 for _ in batch), row, column)
        return tensor.ExtractSlice(of, offsets, (*batch, height, length), (1,) * rank)

    def reduced(x: Value, row: Size, height: Size, first: Size) -> Value:
        """Some rows, less what the solved rows from `first` up to them contribute."""
        known = build(part(a, row, height, first, row - first))
        solved = build(part(x, first, row - first, 0, width))
        dot = mhlo.DotGeneral(known, solved, (rank - 1,), (rank - 2,), leading, leading)
        return build(mhlo.SUBTRACT(build(part(x, row, height, 0, width)), build(dot)))

    def written(x: Value, row: Size, rows: Value) -> Value:
        return build(tensor.InsertSlice(rows, x, *part(x, row, rows.shape[-2], 0, width).box))

    def solve_rows(x: Value, first: Size, stop: Size) -> Values:
        row = Symbol("i", first, stop - 1, estimate(first) + SOLVED_BLOCK // 2)

        def body(_: Value, x: Value) -> list[Value]:
            rest = reduced(x, row, 1, first)
            if not unit_diagonal:
                pivot = mhlo.BroadcastInDim(
                    build(part(a, row, 1, row, 1)), rest.shape, tuple(range(rank))
                )
                rest = build(mhlo.DIVIDE(rest, build(pivot)))
            return [written(x, row, rest)]

        return build.emit(scf.For(first, stop, 1, (x,), build.region([Index(row), x.type], body)))

    if width == 1 or estimate(order) <= 2 * SOLVED_BLOCK:
        return solve_rows(b, 0, order)[0]
    start = Symbol("i", 0, order - 1, estimate(order) // 2)
    height = minimum(order - start, SOLVED_BLOCK)

    def block(_: Value, x: Value) -> Values:
        return solve_rows(written(x, start, reduced(x, start, height, 0)), start, start + height)

    return build(scf.For(0, order, SOLVED_BLOCK, (b,), build.region([Index(start), b.type], block)))
