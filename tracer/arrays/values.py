"""What stands for an array or a number while a function is traced.

`numpy/` attaches their operators, methods and NumPy attributes, which are only declared here.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike

from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import other_axes
from ...ir.layouts import memory_order
from ...ir.signature import ArrayInput, Term
from ...ir.sizes import Size, Sizes, Symbol, magnitude
from ...ir.support.records import entity
from ...ir.types import I64, Element, element_of
from ..context import Trace, current_trace, escaped
from ..errors import refusal
from ..restart import restart
from .declining import decline_lossy
from .views import Axis, Change, Strided, View, Window


@entity
class Origin:
    """The caller's array behind a storage."""

    term: Term
    position: int
    guard: ArrayInput | None
    is_writable: bool


@entity
class PossibleView:
    """A copy is as good as a view until either side is written. The trace then restarts."""

    source: Storage
    contents: Value
    mark: Hashable


@entity
class Field:
    """Where NumPy has a storage's elements: within `records`, with a layout that counts bytes."""

    records: object
    layout: Strided


@entity
class Storage:
    """An array's memory. `value` is its present contents, with its axes in memory order."""

    value: Value
    origin: Origin | None = None
    # Set if this is a copy where NumPy, for some sizes that are known only when run, has a view.
    may_be_view: PossibleView | None = None
    # NumPy's strides for its axes, if it joins arrays that are not dense on every path.
    strides_on_path: Sizes | None = None
    # The pool whose arrays are stacked in this, if there is one.
    pool: object = None
    # The block that was being built when this was made.
    home: Block = dataclasses.field(default_factory=lambda: current_trace().build.block)
    field: Field | None = None


class Traced:
    """A value of the trace. `python_type` is the type that the undecorated function would see."""

    python_type: type

    def __init__(self) -> None:
        self._trace = current_trace()

    @property
    def owner(self) -> Trace:
        if current_trace() is not self._trace:
            raise escaped()
        return self._trace

    @property
    def element(self) -> Element:
        raise NotImplementedError

    def read(self) -> Value:
        """The present contents."""
        raise NotImplementedError

    if TYPE_CHECKING:

        def __index__(self) -> int: ...
        def __int__(self) -> int: ...
        def __float__(self) -> float: ...
        def __array_function__(self, *call: object) -> TracedArray: ...


class TracedArray(Traced):
    """An ndarray or a NumPy scalar."""

    dtype: np.dtype[np.generic]
    ndim: int
    itemsize: int
    size: int | TracedNumber
    shape: tuple[int | TracedNumber, ...]
    strides: tuple[int | TracedNumber, ...]
    real: TracedArray
    imag: TracedArray

    def __init__(self, storage: Storage, view: View, python_type: type = np.ndarray) -> None:
        super().__init__()
        self.storage, self.view_of_storage, self.python_type = storage, view, python_type
        # The only block in which this object's shape may be set. None for the caller's own.
        self.home = None if storage.origin else self._trace.build.block

    @property
    def element(self) -> Element:
        return self.view_of_storage.element(self.storage.value.element)

    @property
    def sizes(self) -> Sizes:
        return self.view_of_storage.shape

    @property
    def typical_strides(self) -> list[int]:
        """Magnitudes by which to order the axes."""
        return list(map(magnitude, self.view_of_storage.layout.strides))

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The axes from the widest stride to the narrowest. Unit axes stay where they are."""
        by_stride = memory_order(tuple(self.typical_strides))
        moving = (axis for axis in by_stride if self.sizes[axis] != 1)
        return tuple(axis if size == 1 else next(moving) for axis, size in enumerate(self.sizes))

    @property
    def is_scalar(self) -> bool:
        return self.python_type is not np.ndarray

    def viewed(self, view: View) -> TracedArray:
        # A NumPy scalar never changes, so its views are of a copy.
        storage = Storage(self.storage.value) if self.is_scalar else self.storage
        array = TracedArray(storage, view)
        array.home = self.owner.build.block
        return array

    def windowed(self, window: Window) -> TracedArray:
        return self.viewed(self.view_of_storage.then(window))

    def transposed(self, order: Sequence[int | None]) -> TracedArray:
        """A view with these axes. None adds one of size 1, and one of size 1 may be left out."""
        return self.viewed(self.view_of_storage.transposed(order))

    def with_unit_axes(self, places: Sequence[int]) -> TracedArray:
        """A view with new axes of size 1, which have these places in it."""
        kept, rank = iter(range(self.ndim)), self.ndim + len(places)
        return self.transposed([None if axis in places else next(kept) for axis in range(rank)])

    def without_axes(self, dropped: Sequence[int]) -> TracedArray:
        return self.transposed(other_axes(self.ndim, dropped))

    def sliced(self, axis: int, start: Size, length: Size) -> TracedArray:
        """A view of `length` elements along an axis, which must all exist."""
        starts = tuple(start if k == axis else 0 for k in range(self.ndim))
        axes = (Axis(length if k == axis else size, k) for k, size in enumerate(self.sizes))
        return self.windowed(Window(starts, tuple(axes)))

    def unboxed(self) -> TracedArray:
        """A NumPy scalar if this has rank 0, and otherwise this array."""
        return self if self.ndim else self[()]

    def read(self) -> Value:
        if (copied := self.storage.may_be_view) and copied.source.value is not copied.contents:
            restart(copied.mark)
        return self.view_of_storage.read(self.owner.build, self.storage.value)

    def is_writable(self) -> bool:
        """`flags.writeable`, which becomes a guard if the array is the caller's."""
        self.check_plain()
        origin = self.storage.origin
        if origin and origin.guard:
            origin.guard.writable = origin.is_writable
        return not self.view_of_storage.is_read_only and (origin is None or origin.is_writable)

    def check_writable(self, message: str = "assignment destination is read-only") -> None:
        if not self.is_writable():
            raise ValueError(message)

    def check_plain(self) -> None:
        """Before this is written or returned, which could show how it differs from NumPy's."""
        self.view_of_storage.check_plain()
        if self.storage.may_be_view:
            restart(self.storage.may_be_view.mark)

    def write(self, value: Value) -> None:
        """Overwrite the whole of this view with a value of its own shape and element type."""
        build = self.owner.build
        self.modify(lambda last, old, in_place: last.write(build, old, value, in_place), value)

    def modify(self, change: Change, contents: Value | None = None) -> None:
        """Apply a change through this view. `contents` are what it then holds, if at hand."""
        self.check_writable()
        storage, origin = self.storage, self.storage.origin
        if origin and origin.guard:
            origin.guard.is_written = True
        view, trace = self.view_of_storage, self.owner
        storage.value = view.modify(trace.build, storage.value, change, origin is not None)
        if trace.after_write:
            trace.after_write(self, contents or self.read())

    if TYPE_CHECKING:

        def __getitem__(self, key: object) -> TracedArray: ...
        def __setitem__(self, key: object, value: object) -> None: ...
        def __iter__(self) -> Iterator[TracedArray]: ...
        def __neg__(self) -> TracedArray: ...
        def __add__(self, other: object) -> TracedArray: ...
        def __eq__(self, other: object) -> TracedArray: ...  # type: ignore[override]
        def __ne__(self, other: object) -> TracedArray: ...  # type: ignore[override]
        def __hash__(self) -> int: ...
        def astype(self, dtype: DTypeLike | None, **options: object) -> TracedArray: ...
        def copy(self, order: str | None = ...) -> TracedArray: ...
        def reshape(self, shape: object) -> TracedArray: ...
        def view(self, dtype: DTypeLike | None) -> TracedArray: ...
        def clip(self, min: object = ..., max: object = ...) -> TracedArray: ...
        def sort(self, axis: int, *args: object, **options: object) -> None: ...
        def sum(self, axis: object = ..., *args: object, **options: object) -> TracedArray: ...

        __invert__ = __abs__ = conj = __neg__
        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __and__ = __or__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__
        ravel = flatten = copy
        max = min = any = all = mean = cumsum = sum


class TracedNumber(Traced):
    """A Python bool, int, float or complex. An int may be held as a symbolic size."""

    real: TracedNumber
    imag: TracedNumber

    def __init__(self, python_type: type, held: Value | Size) -> None:
        super().__init__()
        self.python_type, self.held = python_type, held

    @property
    def element(self) -> Element:
        return element_of(self.python_type)

    def read(self) -> Value:
        build = self.owner.build
        return self.held if isinstance(self.held, Value) else tensor.size_value(build, self.held)

    if TYPE_CHECKING:
        # Where a result is known, it is a plain number in fact.
        def __neg__(self) -> TracedNumber: ...
        def __add__(self, other: complex | TracedNumber) -> TracedNumber: ...

        __pos__ = __abs__ = __neg__
        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __lt__ = __gt__ = __add__


class Undecided:
    """A value that depends on the data, and so refuses to be compared, hashed or tested."""

    python_type: type

    def _refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "this compares, hashes or tests a string, range or object that depends on the data",
            "Use the numbers that decide it instead.",
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __bool__ = _refuse


class ArrayLike:
    """Stands for an object, other than an array or a number, that NumPy converts to an array."""

    def copy(self) -> TracedArray:
        raise NotImplementedError


def new_array(value: Value | Op, order: Sequence[int] | None = None) -> TracedArray:
    """A new ndarray that holds a value, or the result of an op, which this builds.

    The value has the array's axes in memory order `order`, by default C's.
    """
    value = current_trace().build(value) if isinstance(value, Op) else value
    if not value.shape:
        current_trace().numpy_scalars.append(value)
    order = range(len(value.shape)) if order is None else order
    return TracedArray(Storage(value), View.of(value.shape, order))


def new_result(value: Value | Op, order: Sequence[int] | None = None) -> TracedArray:
    """As `new_array`, but a NumPy scalar at rank 0, as ufuncs and reductions give."""
    result = new_array(value, order)
    if not result.sizes:
        result.python_type = result.element.dtype.type
    return result


def copy_of(
    array: TracedArray, order: Sequence[int] | None = None, element: Element | None = None
) -> TracedArray:
    """A new ndarray, by default with the same memory order and element type."""
    order = array.memory_order if order is None else order
    value = array.transposed(order).read()
    to = element or value.element
    decline_lossy(value.element, to)
    return new_array(mhlo.COPY(value) if to is value.element else mhlo.Convert(value, to), order)


def python_type_of(operand: object) -> type:
    return operand.python_type if isinstance(operand, Traced) else type(operand)


def compilable(given: DTypeLike | None) -> Element:
    """The element type of a dtype. One that has none is refused."""
    dtype = np.dtype(given)
    try:
        return element_of(dtype.newbyteorder("=") if not dtype.isnative else dtype)
    except KeyError:
        raise refusal(
            f"arrays of dtype {dtype} cannot be compiled",
            "Use a bool, integer, float or complex dtype of up to 64 bits for each part.",
        ) from None


def as_array(operand: object) -> TracedArray:
    """What `np.asarray` gives. An array that is not traced becomes a constant."""
    if isinstance(operand, TracedArray) and not operand.is_scalar:
        return operand
    if isinstance(operand, Traced):
        return new_array(operand.read())
    if isinstance(operand, ArrayLike):
        return operand.copy()
    if (traced := first_traced(operand)) is not None:
        return traced.__array_function__(np.array, (), (operand,), {})
    if isinstance(operand, np.ndarray) and type(operand) is not np.ndarray:
        raise refusal(
            f"{type(operand).__name__} is a subclass of ndarray, and cannot be compiled",
            "Convert it with np.asarray.",
        )
    array = np.asarray(operand)
    element, order = compilable(array.dtype), memory_order(array.strides)
    contents = np.array(array.transpose(order), element.dtype, order="C")
    return new_array(mhlo.Constant(contents), order)


def first_traced(nested: object) -> Traced | None:
    if isinstance(nested, Traced):
        return nested
    items = nested if isinstance(nested, list | tuple) else ()
    return next((found for found in map(first_traced, items) if found is not None), None)


def python_int(size: Size) -> int | TracedNumber:
    """A size as user code sees it."""
    return size if isinstance(size, int) else TracedNumber(int, size)


def as_int(integer: object) -> int:
    """What `operator.index` gives. The value of a traced integer becomes a guard."""
    return operator.index(cast(SupportsIndex, integer))


def as_size(integer: object) -> Size:
    """What `operator.index` gives, but symbolic for a traced integer."""
    if not isinstance(integer, Traced):
        return as_int(integer)
    if isinstance(integer, TracedNumber) and not isinstance(integer.held, Value):
        return integer.held
    trace, value = integer.owner, integer.read()
    if value.shape or value.element.kind not in ("biu" if integer.python_type is bool else "iu"):
        name = integer.python_type.__name__
        raise TypeError(f"'{name}' object cannot be interpreted as an integer")
    return trace.once(value, lambda: _integer_as_size(trace, value))


def _integer_as_size(trace: Trace, value: Value) -> Size:
    element = value.element
    limits = np.iinfo(element.dtype if element.kind != "b" and element.bits < 64 else np.int64)
    lower, upper = (0, 1) if element.kind == "b" else (limits.min, limits.max)
    wide = value if element is I64 else trace.build(mhlo.Convert(value, I64))
    return tensor.as_size(trace.build, wide, Symbol("k", lower, upper))
