"""The `memref` dialect: buffers, views of them, and scalar access."""

from __future__ import annotations

from ..core import Effect, Op, Value, op, require
from ..sizes import Size, Sizes, Symbol, dot, is_at_most
from ..types import INDEX, Array, Element, Index, MemRef, Types, element_of
from .bases import check_shape
from .tensor import Slice


def check_index(memref: Value, index: Sizes) -> None:
    rank = memref.memref.rank
    require(len(index) == rank, f"expected {rank} indices, got {len(index)}")


def strided(source: Value, shape: Sizes, strides: Sizes, offset: Size) -> MemRef:
    check_shape(shape)
    require(len(shape) == len(strides), f"has {len(shape)} sizes but {len(strides)} strides")
    return MemRef(shape, source.memref.element, (strides, offset), source.memref.is_packed)


@op("memref.alloc")
class Alloc(Effect):
    """Raises MemoryError if the memory cannot be had. What is not released goes on return."""

    shape: Sizes
    element: Element

    def infer(self) -> MemRef:
        check_shape(self.shape)
        return MemRef(self.shape, self.element)


@op("memref.alloca")
class Alloca(Alloc):
    """A small buffer of static size on the stack."""

    def infer(self) -> MemRef:
        require(all(isinstance(size, int) for size in self.shape), "needs static sizes")
        return super().infer()


def temporary(shape: Sizes, element: Element) -> Alloc:
    """A kernel's working buffer: on the stack if it takes at most 64 KiB."""
    return (Alloca if is_at_most(shape, 2**16 / element.dtype.itemsize) else Alloc)(shape, element)


@op("memref.dealloc")
class Dealloc(Effect):
    """Releases the allocation under a view. Does nothing to memory that `alloc` did not give."""

    memref: Value

    def infer(self) -> Types:
        require(self.memref.memref, "needs a memref")
        return ()


@op("memref.get_global")
class GetGlobal(Op):
    """A read-only buffer that holds a constant."""

    value: Array

    def infer(self) -> MemRef:
        element = element_of(self.value.dtype)
        require(element.stored is element, f"{element} cannot be the element of a buffer")
        return MemRef(self.value.shape, element)


@op("memref.load")
class Load(Effect):
    memref: Value
    index: Sizes

    def infer(self) -> Element:
        check_index(self.memref, self.index)
        return self.memref.element


@op("memref.prefetch")
class Prefetch(Effect):
    """Asks for an element to be cached. It has no other effect, wherever the index points."""

    memref: Value
    index: Sizes
    is_write: bool = False
    locality_hint: int = 3
    is_data_cache: bool = True

    def infer(self) -> Types:
        check_index(self.memref, self.index)
        return ()


@op("memref.store")
class Store(Effect):
    value: Value
    memref: Value
    index: Sizes

    def infer(self) -> Types:
        check_index(self.memref, self.index)
        require(self.value.type is self.memref.element, "the value must be of the element type")
        return ()


@op()
class LoadSize(Effect):
    """Defines a symbol from an entry of a shape buffer."""

    name = "memref.load"
    memref: Value
    index: Sizes
    symbol: Symbol

    @property
    def defined_symbols(self) -> tuple[Symbol]:
        return (self.symbol,)

    def infer(self) -> Index:
        check_index(self.memref, self.index)
        require(self.memref.element is INDEX, "the buffer must hold indices")
        return Index(self.symbol)


@op()
class StoreSize(Effect):
    """Sets an entry of a shape buffer."""

    name = "memref.store"
    size: Size
    memref: Value
    index: Sizes

    def infer(self) -> Types:
        check_index(self.memref, self.index)
        require(self.memref.element is INDEX, "the buffer must hold indices")
        return ()


@op("memref.subview")
class Subview(Slice, Op):
    source: Value
    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    dropped: tuple[int, ...] = ()

    def infer(self) -> MemRef:
        source = self.source.memref
        self.check_entries(source.shape)
        strides = tuple(
            source.strides[axis] * stride
            for axis, stride in enumerate(self.strides)
            if axis not in self.dropped
        )
        offset = source.offset + dot(self.offsets, source.strides)
        return strided(self.source, self.slice_shape, strides, offset)

    def check_sizes(self) -> None:
        self.check_within(self.source.shape)


@op("memref.reshape")
class Reshape(Op):
    """`shape` is what the buffer `shape_buffer` holds when the op runs."""

    source: Value
    shape_buffer: Value
    shape: Sizes

    def infer(self) -> MemRef:
        buffer = self.shape_buffer.memref
        require(self.source.memref.layout is None, "the source must have the identity layout")
        require(buffer.rank == 1 and buffer.element.kind == "i", "needs a rank-1 integer shape")
        (length,) = buffer.shape
        require(
            not isinstance(length, int) or length == len(self.shape),
            f"a shape of length {length} cannot give a result of rank {len(self.shape)}",
        )
        return MemRef(self.shape, self.source.element)


@op("memref.reinterpret_cast")
class ReinterpretCast(Op):
    """Sets the offset, sizes and strides. `type` says what is known of them."""

    source: Value
    offset: Size
    sizes: Sizes
    strides: Sizes
    type: MemRef

    def infer(self) -> MemRef:
        given = strided(self.source, self.sizes, self.strides, self.offset)
        require(given.rank == self.type.rank, f"expected {self.type.rank} sizes and strides")
        require(given.element is self.type.element, "cannot change the element type")
        require(given.is_packed == self.type.is_packed, "cannot change the memory space")
        return self.type


@op("memref.cast")
class Cast(Op):
    """The same descriptor, under a type that says more or less about it."""

    source: Value
    type: MemRef

    def infer(self) -> MemRef:
        source = self.source.memref
        require(source.rank == self.type.rank, "must keep the rank")
        require(source.element is self.type.element, "cannot change the element type")
        require(source.is_packed == self.type.is_packed, "cannot change the memory space")
        return self.type
