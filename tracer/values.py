"""What stands for an array or a number while a function is traced. `numpy/` gives them methods."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir.core import Value
from ..ir.dialects import mhlo, tensor
from ..ir.layouts import memory_order
from ..ir.signature import ArrayInput, Term
from ..ir.sizes import Size, Sizes, Symbol
from ..ir.types import I64, Element, element_of
from .context import Trace, current_trace, escaped
from .errors import refusal
from .views import View, Window


@dataclass(eq=False)
class Origin:
    """The caller's array behind a storage."""

    term: Term
    position: int
    guard: ArrayInput | None
    is_writable: bool


@dataclass(eq=False)
class Storage:
    """An array's memory. `value` is its present contents, with its axes in memory order."""

    value: Value
    origin: Origin | None = None


class Traced:
    """`python_type` is what the undecorated function would have had here."""

    python_type: type

    def __init__(self) -> None:
        self._trace = current_trace()

    @property
    def trace(self) -> Trace:
        if current_trace() is not self._trace:
            raise escaped()
        return self._trace

    @property
    def element(self) -> Element:
        raise NotImplementedError

    def read(self) -> Value:
        """The present contents."""
        raise NotImplementedError


class TracedArray(Traced):
    """An ndarray or a NumPy scalar."""

    def __init__(self, storage: Storage, view: View, python_type: type = np.ndarray) -> None:
        super().__init__()
        self.storage, self.view_of_storage, self.python_type = storage, view, python_type

    @property
    def element(self) -> Element:
        return self.storage.value.element

    @property
    def sizes(self) -> Sizes:
        return self.view_of_storage.shape

    @property
    def memory_order(self) -> tuple[int, ...]:
        return memory_order(self.view_of_storage.layout.strides)

    def viewed(self, view: View) -> TracedArray:
        return TracedArray(self.storage, view)

    def windowed(self, window: Window) -> TracedArray:
        return self.viewed(self.view_of_storage.then(window))

    def transposed(self, order: Sequence[int]) -> TracedArray:
        return self.viewed(self.view_of_storage.transposed(order))

    def read(self) -> Value:
        return self.view_of_storage.read(self.trace.build, self.storage.value)

    def write(self, value: Value) -> None:
        """Overwrite the whole of this view with a value of its own shape and element type."""
        origin = self.storage.origin
        if origin and origin.guard:
            origin.guard.writable = origin.is_writable
        if self.view_of_storage.is_read_only or (origin and not origin.is_writable):
            raise ValueError("assignment destination is read-only")
        if origin and origin.guard:
            origin.guard.is_written = True
        build, storage = self.trace.build, self.storage
        storage.value = self.view_of_storage.write(build, storage.value, value, origin is not None)


class TracedNumber(Traced):
    """A Python bool, int, float or complex. An int may be held as a symbolic size."""

    def __init__(self, python_type: type, held: Value | Size) -> None:
        super().__init__()
        self.python_type, self.held = python_type, held

    @property
    def element(self) -> Element:
        return element_of(self.python_type)

    def read(self) -> Value:
        build = self.trace.build
        return self.held if isinstance(self.held, Value) else tensor.size_value(build, self.held)


def new_array(value: Value, order: Sequence[int] | None = None) -> TracedArray:
    """A new ndarray. `value` has the array's axes in memory order `order`, by default C's."""
    order = range(len(value.shape)) if order is None else order
    return TracedArray(Storage(value), View.of(value.shape, order))


def new_result(value: Value, order: Sequence[int] | None = None) -> TracedArray:
    """As `new_array`, but a NumPy scalar at rank 0, as ufuncs and reductions give."""
    result = new_array(value, order)
    if not value.shape:
        result.python_type = value.element.dtype.type
    return result


def compilable(dtype: np.dtype[Any]) -> Element:
    try:
        return element_of(dtype.newbyteorder("=") if not dtype.isnative else dtype)
    except KeyError:
        raise refusal(
            f"arrays of dtype {dtype} cannot be compiled",
            "Use a bool, integer, float or complex dtype of up to 64 bits for each part.",
        ) from None


def as_array(operand: Any) -> TracedArray:
    """What `np.asarray` gives. An array that is not traced becomes a constant."""
    if isinstance(operand, TracedArray):
        return operand
    if isinstance(operand, TracedNumber):
        return new_array(operand.read())
    array = np.asarray(operand)
    element, order = compilable(array.dtype), memory_order(array.strides)
    contents = np.array(array.transpose(order), element.dtype, order="C")
    return new_array(current_trace().build(mhlo.Constant(contents)), order)


def python_int(size: Size) -> int | TracedNumber:
    """A size as user code sees it."""
    return size if isinstance(size, int) else TracedNumber(int, size)


def as_size(integer: Any) -> Size:
    """What `operator.index` gives, but symbolic for a traced integer."""
    if not isinstance(integer, Traced):
        return operator.index(integer)
    if isinstance(integer, TracedNumber) and not isinstance(integer.held, Value):
        return integer.held
    value, build = integer.read(), integer.trace.build
    if value.shape or value.element.kind not in ("biu" if integer.python_type is bool else "iu"):
        name = integer.python_type.__name__
        raise TypeError(f"'{name}' object cannot be interpreted as an integer")
    wide = value if value.element is I64 else build(mhlo.Convert(value, I64))
    return tensor.as_size(build, wide, Symbol("k", -(2**63), 2**63 - 1))
