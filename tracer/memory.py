"""What a call does, in Python, for arrays that generated code cannot take as they are."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ..ir.signature import array_at
from ..ir.types import Array


def needs_copy(array: Array) -> bool:
    """Whether an array is unaligned, byte-swapped, or has strides of part of an element."""
    is_whole = not array.size or _stride_unit(array) % array.itemsize == 0
    return not (array.flags.aligned and array.dtype.isnative and is_whole)


def _stride_unit(array: Array) -> int:
    used = (stride for size, stride in zip(array.shape, array.strides, strict=True) if size > 1)
    return math.gcd(*used) or array.itemsize


def _copy_unit(array: Array) -> int:
    """What a stride unit becomes in the copy, which has gaps if the array does."""
    return array.itemsize * (2 if _stride_unit(array) > array.itemsize else 1)


def native_copy(array: Array) -> Array:
    """A copy with strides in proportion, so that just the same reshapes of it are views."""
    if type(array) is not np.ndarray or not needs_copy(array):
        raise TypeError("this array needs no copy")
    unit, scale = _stride_unit(array), _copy_unit(array)
    strides = [stride // unit * scale for stride in array.strides]
    reaches = [max(size - 1, 0) * stride for size, stride in zip(array.shape, strides, strict=True)]
    memory = np.empty(sum(map(abs, reaches)) + array.itemsize, np.uint8)
    first = -sum(reach for reach in reaches if reach < 0)
    copy: Array = np.ndarray(array.shape, array.dtype.newbyteorder("="), memory, first, strides)
    copy[...] = array
    copy.setflags(write=array.flags.writeable)
    return copy


def view_of_original(original: Array, copy: Array, view: Array) -> Array:
    """The part of an array that a view of its `native_copy` stands for."""
    unit, scale = _stride_unit(original), _copy_unit(original)

    def unscaled(distance: int) -> int:
        whole, within_element = divmod(distance, scale)
        return whole * unit + within_element

    address = original.ctypes.data + unscaled(view.ctypes.data - copy.ctypes.data)
    dtype = view.dtype if original.dtype.isnative else view.dtype.newbyteorder()
    strides = tuple(map(unscaled, view.strides))
    return array_at(address, view.shape, strides, dtype, original, view.flags.writeable)


def span(*arrays: Array) -> Array:
    """One flat array over the memory of overlapping arrays. It is writable if any of them is."""
    dtype = arrays[0].dtype
    for array in arrays:
        if type(array) is not np.ndarray or array.dtype != dtype or needs_copy(array):
            raise ValueError("these arrays are not alike")
    bounds = sorted(map(byte_bounds, arrays))
    low, high = bounds[0]
    for start, stop in bounds:
        if start >= min(high, stop) or (start - low) % dtype.itemsize:
            raise ValueError("these arrays are not parts of one array")
        high = max(high, stop)
    is_writable = any(array.flags.writeable for array in arrays)
    return array_at(low, ((high - low) // dtype.itemsize,), None, dtype, arrays, is_writable)


def layout_in(flat: Array, array: Array) -> tuple[int, tuple[int, ...], list[int]]:
    """An array's offset, shape and strides within its `span`, in elements."""
    offset = (array.ctypes.data - flat.ctypes.data) // flat.itemsize
    return offset, array.shape, [stride // flat.itemsize for stride in array.strides]


def view_of_memmap(original: np.memmap, view: Array) -> Array:
    """A plain view of a memmap, as NumPy would have made it: with its file, unless it is empty."""
    if not view.size:
        return view
    file = original._mmap  # type: ignore[attr-defined]
    offset = view.ctypes.data - np.frombuffer(file, np.uint8).ctypes.data
    mapped = np.ndarray.__new__(np.memmap, view.shape, view.dtype, file, offset, view.strides)
    mapped.__array_finalize__(original)
    mapped.setflags(write=view.flags.writeable)
    return mapped
