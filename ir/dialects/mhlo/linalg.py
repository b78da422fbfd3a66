"""Convolutions, Fourier transforms, and triangular matrices."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np

from ...core import Op, Value, op, require
from ...layouts import inverse, permute
from ...sizes import Size, Sizes, all_static, floordiv, mod, static
from ...types import F32, F64, Array, Tensor, complex_of
from ..bases import differ, is_negative
from .slicing import dilated_size
from .windows import window_counts


class ConvDimensionNumbers(NamedTuple):
    input_batch_dimension: int
    input_feature_dimension: int
    input_spatial_dimensions: tuple[int, ...]
    kernel_input_feature_dimension: int
    kernel_output_feature_dimension: int
    kernel_spatial_dimensions: tuple[int, ...]
    output_batch_dimension: int
    output_feature_dimension: int
    output_spatial_dimensions: tuple[int, ...]


@op("mhlo.convolution")
class Convolution(Op):
    """Each window attribute has an entry for each spatial axis; `padding` has (low, high)."""

    lhs: Value
    rhs: Value
    window_strides: tuple[int, ...]
    padding: tuple[tuple[Size, Size], ...]
    lhs_dilation: tuple[int, ...]
    rhs_dilation: tuple[int, ...]
    window_reversal: tuple[bool, ...]
    dimension_numbers: ConvDimensionNumbers
    feature_group_count: int = 1
    batch_group_count: int = 1

    @property
    def axes(self) -> tuple[tuple[int, ...], ...]:
        """Of the input, kernel and output: the two other axes, and then the spatial ones."""
        numbers = self.dimension_numbers
        return tuple((*numbers[k : k + 2], *numbers[k + 2]) for k in (0, 3, 6))  # type: ignore[arg-type,misc]

    def padded_sizes(self) -> Sizes:
        sizes = permute(self.lhs.shape, self.axes[0][2:])
        return tuple(
            low + dilated_size(size, dilation) + high
            for size, dilation, (low, high) in zip(
                sizes, self.lhs_dilation, self.padding, strict=True
            )
        )

    def _group_counts(self) -> list[tuple[Size, int]]:
        """Each size that is split into groups, and into how many."""
        batch, outputs = self.lhs.shape[self.axes[0][0]], self.rhs.shape[self.axes[1][1]]
        groups = self.feature_group_count * self.batch_group_count
        return [(batch, self.batch_group_count), (outputs, groups)]

    def infer(self) -> Tensor:
        lhs, rhs = self.lhs.tensor, self.rhs.tensor
        require(lhs.element is rhs.element, f"cannot multiply {lhs.element} by {rhs.element}")
        require(lhs.rank == rhs.rank >= 2, "the operands must have one rank, of at least 2")
        for what, axes in zip(("input", "kernel", "output"), self.axes, strict=True):
            require(
                sorted(axes) == list(range(lhs.rank)),
                f"the {what} dimensions {list(axes)} must name each of {lhs.rank} axes once",
            )
        steps = ("window_strides", "lhs_dilation", "rhs_dilation")
        for what in (*steps, "padding", "window_reversal"):
            entries = getattr(self, what)
            require(len(entries) == lhs.rank - 2, f"{what} must have {lhs.rank - 2} entries")
            require(what not in steps or all(n > 0 for n in entries), f"{what} must be positive")
        groups = self.feature_group_count, self.batch_group_count
        require(min(groups) == 1, "group counts must be positive, and one of them must be 1")
        batch, features, *_ = permute(lhs.shape, self.axes[0])
        depth, outputs, *window = permute(rhs.shape, self.axes[1])
        require(
            features == depth * groups[0],
            f"{features} input features do not make {groups[0]} groups of {depth}",
        )
        for size, count in self._group_counts():
            require(not differ(mod(size, count), 0), f"{size} does not split into {count} groups")
        counts = window_counts(
            self.padded_sizes(), tuple(window), self.window_strides, self.rhs_dilation
        )
        shape = (floordiv(batch, groups[1]), outputs, *counts)
        return lhs.with_shape(permute(shape, inverse(self.axes[2])))

    def evaluate(self, *operands: Array) -> Array:
        wide = {"f": np.float64, "c": np.complex128}.get(self.lhs.element.kind, operands[0].dtype)
        lhs, rhs = (
            each.transpose(axes).astype(wide)
            for each, axes in zip(operands, self.axes, strict=False)
        )
        result = np.zeros(permute(all_static(self.infer().shape), self.axes[2]), wide)
        rhs = np.flip(rhs, tuple(axis for axis, flip in enumerate(self.window_reversal, 2) if flip))
        is_by_batch = self.batch_group_count > 1
        groups = self.feature_group_count * self.batch_group_count
        lows = np.array([static(low) for low, _ in self.padding], int)
        for inputs, kernel, outputs in zip(
            np.split(lhs, groups, 0 if is_by_batch else 1),
            np.split(rhs, groups, 1),
            np.split(result, groups, 1),
            strict=True,
        ):
            for at in np.ndindex(result.shape[2:]):
                start = np.multiply(at, self.window_strides) - lows
                for tap in np.ndindex(rhs.shape[2:]):
                    source, between = np.divmod(
                        start + np.multiply(tap, self.rhs_dilation), self.lhs_dilation
                    )
                    is_hole = any((between != 0) | (source < 0) | (source >= lhs.shape[2:]))
                    found = np.zeros(inputs.shape[:2], wide) if is_hole else inputs[..., *source]
                    outputs[..., *at] += found @ kernel[..., *tap]
        return result.transpose(inverse(self.axes[2]))


@op("mhlo.fft")
class Fft(Op):
    """Transforms the last `len(fft_length)` axes."""

    operand: Value
    fft_type: str
    fft_length: Sizes

    def infer(self) -> Tensor:
        source, kind, lengths = self.operand.tensor, self.fft_type, self.fft_length
        require(kind in ("FFT", "IFFT", "RFFT", "IRFFT"), f"{kind} is not a kind of FFT")
        require(1 <= len(lengths) <= min(3, source.rank), "transforms 1 to 3 of the operand's axes")
        require(not any(map(is_negative, lengths)), "fft_length must not be negative")
        halved = (*lengths[:-1], floordiv(lengths[-1], 2) + 1 if lengths[-1] != 0 else 0)
        expected = halved if kind == "IRFFT" else lengths
        batch, found = source.shape[: -len(lengths)], source.shape[-len(lengths) :]
        require(found == expected, f"the last sizes must be {list(expected)}, not {list(found)}")
        if kind == "RFFT":
            require(source.element in (F32, F64), "RFFT takes f32 or f64")
            return Tensor(batch + halved, complex_of(source.element))
        require(source.element.kind == "c", f"{kind} takes complex numbers")
        return Tensor(batch + lengths, source.element.real if kind == "IRFFT" else source.element)

    def evaluate(self, *operands: Array) -> Array:
        lengths = all_static(self.fft_length)
        if 0 in lengths:
            return np.zeros(all_static(self.infer().shape))
        transform = getattr(np.fft, f"{self.fft_type.lower()}n")
        return np.asarray(transform(operands[0], lengths, range(-len(lengths), 0)))


def _check_square(matrices: Tensor) -> None:
    require(matrices.element.kind in "fc", f"is not defined on {matrices.element}")
    require(matrices.rank >= 2, "needs a matrix")
    require(matrices.shape[-1] == matrices.shape[-2], "the matrices must be square")


@op("mhlo.cholesky")
class Cholesky(Op):
    """Reads one triangle, and zeroes the other. A matrix that has no such factor gives NaNs."""

    a: Value
    lower: bool = False

    def infer(self) -> Tensor:
        _check_square(self.a.tensor)
        return self.a.tensor

    def evaluate(self, *operands: Array) -> Array:
        a = operands[0].astype(np.complex128 if self.a.element.kind == "c" else np.float64)
        result = np.full_like(a, np.nan)
        for index in np.ndindex(a.shape[:-2]):
            with contextlib.suppress(np.linalg.LinAlgError):
                result[index] = np.linalg.cholesky(a[index], upper=not self.lower)
        return result


@op("mhlo.triangular_solve")
class TriangularSolve(Op):
    """The `x` of `op(a) @ x == b`, or of `x @ op(a) == b`, where `op` is `transpose_a`."""

    a: Value
    b: Value
    left_side: bool = True
    lower: bool = False
    unit_diagonal: bool = False
    transpose_a: str = "NO_TRANSPOSE"

    def infer(self) -> Tensor:
        a, b = self.a.tensor, self.b.tensor
        _check_square(a)
        require(
            self.transpose_a in ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
            f"{self.transpose_a} is not a kind of transpose",
        )
        require(a.element is b.element, f"cannot solve {a.element} for {b.element}")
        require(a.rank == b.rank and a.shape[:-2] == b.shape[:-2], "the batch sizes must be equal")
        shared = b.shape[-2 if self.left_side else -1]
        require(a.shape[-1] == shared, f"sizes {a.shape[-1]} and {shared} must be equal")
        return b

    @property
    def is_transposed(self) -> bool:
        """Whether `a` is transposed once it stands on the left: x a = b is a' x' = b'."""
        return (self.transpose_a != "NO_TRANSPOSE") == self.left_side

    def evaluate(self, *operands: Array) -> Array:
        a, b = (x.astype(complex if self.a.element.kind == "c" else float) for x in operands)
        a = a.conj() if self.transpose_a == "ADJOINT" else a
        a, x = a.mT if self.is_transposed else a, b if self.left_side else b.mT
        rows = list(range(a.shape[-1]))[:: 1 if self.lower != self.is_transposed else -1]
        for count, row in enumerate(rows):
            solved = rows[:count]
            x[..., row, :] -= (a[..., row, solved, None] * x[..., solved, :]).sum(axis=-2)
            if not self.unit_diagonal:
                x[..., row, :] /= a[..., row, row, None]
        return b
