"""One-dimensional Fourier transforms, as calls of NumPy's inner loops."""

from __future__ import annotations

from collections.abc import Callable

from ..builder import Builder
from ..core import Value
from ..dialects import mhlo, tensor
from ..sizes import Size, floordiv, minimum, mod
from ..types import Tensor, complex_of


def fourier_transform(
    build: Builder, name: str, source: Value, axis: int, length: Size, scale: Value
) -> Value:
    """`scale` times the "fft", "ifft", "rfft" or "irfft" of `length` points along an axis.

    The source is cut or padded with zeros to fit. With no points, the result is unspecified.
    """
    if len(source.shape) == 1:
        rows = build(mhlo.Reshape(source, (1, *source.shape)))
        result = fourier_transform(build, name, rows, 1, length, scale)
        return build(mhlo.Reshape(result, result.shape[1:]))
    before, after = source.shape[:axis], source.shape[axis + 1 :]
    count = floordiv(length, 2) + 1 if name == "rfft" else length
    element = scale.element if name == "irfft" else complex_of(scale.element)
    type = Tensor((*before, count, *after), element)
    operands = source, build(mhlo.BroadcastInDim(scale, before + after, ()))

    def loop(suffix: str = "") -> Value:
        return build(mhlo.Ufunc(operands, f"fft.{name}{suffix}", (type,), axis))

    def by_bit(bit: Size, zero: Callable[[], Value], one: Callable[[], Value]) -> Value:
        if isinstance(bit, int):
            return one() if bit else zero()
        is_zero = mhlo.Compare(tensor.size_value(build, bit), tensor.size_value(build, 0), "EQ")
        branches = build.region((), lambda: [zero()]), build.region((), lambda: [one()])
        return build(mhlo.If(build(is_zero), branches, (type,)))

    def real_loop() -> Value:
        return by_bit(mod(length, 2), lambda: loop("_n_even"), lambda: loop("_n_odd"))

    def nothing() -> Value:
        return build(tensor.Empty(type.shape, element))

    return by_bit(minimum(length, 1), nothing, real_loop if name == "rfft" else loop)
