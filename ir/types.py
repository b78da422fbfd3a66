"""The types of values. Shapes and layouts hold symbolic sizes, which print as `?`."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .sizes import Size, Sizes, Symbol, product, substitute, substitute_all
from .support.records import entity, record

Array: TypeAlias = NDArray[Any]


@entity
class Element:
    """An element type, which is also the type of a scalar. `kind` is one of "biufc"."""

    name: str
    kind: str
    bits: int

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return element_of, (self.dtype,)

    @property
    def element(self) -> Element:
        return self

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        code: DTypeLike = bool if self is BOOL else f"{self.kind}{self.bits // 8}"
        if self is BF16:
            code = _ml_dtypes().bfloat16
        dtype: np.dtype[Any] = np.dtype(code)
        return dtype

    @property
    def float_limits(self) -> Any:
        """What `np.finfo` gives."""
        return (_ml_dtypes() if self is BF16 else np).finfo(self.dtype)

    @property
    def real(self) -> Element:
        """The type of each part of a complex number; any other type is its own."""
        return {C64: F32, C128: F64}.get(self, self)

    @property
    def signless(self) -> Element:
        """The type that `arith` knows this one by."""
        return integer(self.bits) if self.kind == "u" else self

    @property
    def stored(self) -> Element:
        """The element type of a memref that holds this one."""
        return I8 if self.kind == "b" else self.signless


def _ml_dtypes() -> Any:
    """It takes ten times as long to import as NumPy, so only a use of bfloat16 does."""
    return importlib.import_module("ml_dtypes")


BOOL = Element("i1", "b", 1)
I8, I16, I32, I64 = (Element(f"i{bits}", "i", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Element(f"ui{bits}", "u", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Element(f"f{bits}", "f", bits) for bits in (16, 32, 64))
BF16 = Element("bf16", "f", 16)
C64, C128 = (Element(f"complex<f{bits}>", "c", 2 * bits) for bits in (32, 64))
INDEX = Element("index", "i", 64)
NUMPY_ELEMENTS = (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128)
ELEMENTS = (*NUMPY_ELEMENTS, BF16)
_BY_DTYPE = {element.dtype: element for element in NUMPY_ELEMENTS}


def element_of(dtype: DTypeLike) -> Element:
    """Raises KeyError for a dtype that cannot be compiled."""
    dtype = np.dtype(dtype)
    is_bfloat16 = dtype.type.__name__ == "bfloat16" and dtype == BF16.dtype
    return BF16 if is_bfloat16 else _BY_DTYPE[dtype]


def integer(bits: int, signed: bool = True) -> Element:
    return element_of(f"{'int' if signed else 'uint'}{bits}")


def complex_of(real: Element) -> Element:
    return C128 if real is F64 else C64


def _entry(size: Size) -> str:
    return str(size) if isinstance(size, int) else "?"


def _shaped(shape: Sizes, element: Element) -> str:
    return "x".join([*map(_entry, shape), element.name])


@record
class Tensor:
    shape: Sizes
    element: Element

    @property
    def rank(self) -> int:
        return len(self.shape)

    def with_shape(self, shape: Iterable[Size]) -> Tensor:
        return Tensor(tuple(shape), self.element)

    def with_element(self, element: Element) -> Tensor:
        return Tensor(self.shape, element)

    def __str__(self) -> str:
        return f"tensor<{_shaped(self.shape, self.element)}>"


def dense_strides(shape: Sizes) -> Sizes:
    """The strides of a C-contiguous array, in elements."""
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


# The memory space that stands for `MemRef.is_packed` in text.
PACKED_SPACE = '"packed"'


@record
class MemRef:
    """A view of memory. `layout` is (strides, offset) in elements; None is the identity layout.

    Packed memory, such as a field of records, is not aligned. Its layout counts bytes.
    """

    shape: Sizes
    element: Element
    layout: tuple[Sizes, Size] | None = None
    is_packed: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def strides(self) -> Sizes:
        return self.layout[0] if self.layout else dense_strides(self.shape)

    @property
    def offset(self) -> Size:
        return self.layout[1] if self.layout else 0

    @property
    def is_dense(self) -> bool:
        """Whether the elements provably follow one another in row-major order."""
        return not self.is_packed and all(
            size == 1 or stride == dense
            for size, stride, dense in zip(
                self.shape, self.strides, dense_strides(self.shape), strict=True
            )
        )

    def __str__(self) -> str:
        space = f", {PACKED_SPACE}" if self.is_packed else ""
        if self.layout is None:
            return f"memref<{_shaped(self.shape, self.element)}{space}>"
        strides = ", ".join(map(_entry, self.strides))
        offset = f", offset: {_entry(self.offset)}" if self.offset != 0 else ""
        return f"memref<{_shaped(self.shape, self.element)}, strided<[{strides}]{offset}>{space}>"


@record
class Vector:
    lanes: int
    element: Element

    def __str__(self) -> str:
        return f"vector<{self.lanes}x{self.element}>"


@record
class Index:
    """The type of a value of MLIR's `index` type, which defines a symbol."""

    symbol: Symbol

    @property
    def element(self) -> Element:
        return INDEX

    def __str__(self) -> str:
        return "index"


Shaped: TypeAlias = Tensor | MemRef
Type: TypeAlias = Element | Tensor | MemRef | Vector | Index
Types: TypeAlias = tuple[Type, ...]


def sizes_of(type: Type) -> Sizes:
    """Every size that a type mentions."""
    if isinstance(type, MemRef) and type.layout:
        return (*type.shape, *type.strides, type.offset)
    if isinstance(type, Shaped):
        return type.shape
    return (type.symbol,) if isinstance(type, Index) else ()


def substitute_type(type: Type, replacements: Mapping[Symbol, Size]) -> Type:
    if isinstance(type, Tensor):
        return type.with_shape(substitute_all(type.shape, replacements))
    if isinstance(type, MemRef):
        layout = type.layout and (
            substitute_all(type.strides, replacements),
            substitute(type.offset, replacements),
        )
        return MemRef(
            substitute_all(type.shape, replacements), type.element, layout, type.is_packed
        )
    if isinstance(type, Index):
        symbol = substitute(type.symbol, replacements)
        assert isinstance(symbol, Symbol)
        return Index(symbol)
    return type
