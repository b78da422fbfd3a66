"""Steps of a view that show the same memory as elements of another type."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.records import record
from ...ir.sizes import Sizes
from ...ir.types import BOOL, I32, U8, Element


@record
class Part:
    """The real or the imaginary parts of complex numbers."""

    element: Element
    is_imaginary: bool

    def read(self, build: Builder, source: Value) -> Value:
        return build((mhlo.IMAG if self.is_imaginary else mhlo.REAL)(source))

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        if self.is_imaginary:
            return build(mhlo.COMPLEX(build(mhlo.REAL(source)), value))
        return build(mhlo.COMPLEX(value, build(mhlo.IMAG(source))))


@record
class Reinterpreted:
    """The same bits. `shape` is given only where the elements change their size."""

    element: Element
    shape: Sizes | None = None

    def read(self, build: Builder, source: Value) -> Value:
        shape = source.shape if self.shape is None else self.shape
        return _reinterpreted(build, source, self.element, shape)

    def restore(self, build: Builder, source: Value, value: Value) -> Value:
        return _reinterpreted(build, value, source.element, source.shape)


def _reinterpreted(build: Builder, value: Value, element: Element, shape: Sizes) -> Value:
    """`bitcast_convert` takes neither bools nor complex numbers, so go through their parts."""
    if element is BOOL:
        return build(mhlo.Convert(_reinterpreted(build, value, U8, shape), BOOL))
    if element.kind == "c":
        pairs, rank = _reinterpreted(build, value, element.real, (*shape, 2)), len(shape)
        box = (*shape, 1), (1,) * (rank + 1), (rank,)
        parts = (build(tensor.ExtractSlice(pairs, (0,) * rank + (k,), *box)) for k in (0, 1))
        return build(mhlo.COMPLEX(*parts))
    if value.element is BOOL:
        value = build(mhlo.Convert(value, U8))
    if value.element.kind == "c":
        value = _interleaved_parts(build, value)
    if element.bits > value.element.bits:
        value = build(mhlo.Reshape(value, (*shape, element.bits // value.element.bits)))
    value = build(mhlo.BitcastConvert(value, element))
    return value if value.shape == shape else build(mhlo.Reshape(value, shape))


def _interleaved_parts(build: Builder, value: Value) -> Value:
    shape, axes = (*value.shape, 2), tuple(range(len(value.shape)))
    imag, real = (
        build(mhlo.BroadcastInDim(build(part(value)), shape, axes))
        for part in (mhlo.IMAG, mhlo.REAL)
    )
    is_second = build(mhlo.Convert(build(mhlo.Iota(shape, I32, len(axes))), BOOL))
    return build(mhlo.Select(is_second, imag, real))
