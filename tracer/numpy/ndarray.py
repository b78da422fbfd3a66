"""The attributes and protocols of an ndarray, and its methods that no chapter's function covers."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Literal, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.layouts import permute
from ...ir.sizes import Size, Sizes, floordiv, mod, product
from ...ir.types import dense_strides
from ..arrays.arguments import python_ints
from ..arrays.broadcasting import assign, overlaps
from ..arrays.declining import Unsupported, assume_size
from ..arrays.indexing import Key, checked_index
from ..arrays.layouts import byte_layout, is_contiguous, numpy_layout
from ..arrays.types import (
    Axes,
    Integer,
    Ndarray,
    Number,
    Operand,
    Scalar,
)
from ..arrays.values import (
    ArrayLike,
    Traced,
    TracedArray,
    TracedNumber,
    as_array,
    as_int,
    as_size,
    new_result,
    python_int,
)
from ..arrays.views import Window
from ..context import current_trace
from ..errors import refusal
from .conversions import only_element, to_python
from .manipulation.joining import resize
from .manipulation.shapes import flatten, ravel, reshape, set_shape
from .parameters import kind_of
from .registry import Function, attribute, call, fall_back, implements, method

_LIKE_FUNCTIONS = (
    *("argpartition", "argsort", "cumprod", "cumsum", "diagonal", "nonzero", "put"),
    *("repeat", "searchsorted", "take", "trace"),
)
_ON_HOST = ("byteswap", "dump", "dumps", "getfield", "tobytes", "tofile")
_OF_REAL_MEMORY = ("base", "ctypes", "data", "resize", "setfield", "setflags")


@method("__array_function__", of=Traced)
def _array_function(
    x: Traced, function: Function, types: object, args: Sequence[object], kwargs: dict[str, object]
) -> object:
    x.owner  # noqa: B018  (refuses a value that has outlived its trace)
    return call(function, *args, **kwargs)


@method("__array_namespace__")
def _array_namespace(self: TracedArray, **options: object) -> object:
    return operator.methodcaller("__array_namespace__", **options)(np.empty(0))


def _sizes(a: Operand) -> Sizes:
    if isinstance(a, TracedArray):
        return a.sizes
    return () if np.isscalar(a) else as_array(a).sizes


@implements(np.shape)
@attribute("shape", setter=set_shape)
def _shape(a: Operand) -> tuple[int | TracedNumber, ...]:
    return python_ints(_sizes(a))


@implements(np.ndim)
@attribute("ndim")
def _ndim(a: Operand) -> int:
    return len(_sizes(a))


@implements(np.size)
@attribute("size")
def _size(a: Operand, axis: Axes = None) -> int | TracedNumber:
    shape = _sizes(a)
    counted = shape if axis is None else permute(shape, normalize_axis_tuple(axis, len(shape)))
    return python_int(product(counted))


attribute("dtype")(lambda a: a.element.dtype)
attribute("itemsize")(lambda a: a.element.dtype.itemsize)
attribute("nbytes")(lambda a: python_int(product(a.sizes) * a.itemsize))
attribute("device")(lambda a: "cpu")


@attribute("strides")
def _strides(a: TracedArray) -> tuple[int | TracedNumber, ...]:
    if not a.storage.field:
        return python_ints([stride * a.itemsize for stride in numpy_layout(a).strides])
    if a.storage.strides_on_path is not None or (layout := byte_layout(a)) is None:
        _refuse_memory("strides")
    return python_ints(layout.strides)


@method("to_device")
def _to_device(
    a: TracedArray, device: Literal["cpu"], /, *, stream: int | None = None
) -> TracedArray:
    np.empty(0).to_device(device, stream=stream)
    return a


@attribute("flags")
class _Flags:
    python_type = type(np.empty(0).flags)

    def __init__(self, array: TracedArray) -> None:
        self._array = array

    def __getitem__(self, name: str) -> bool:
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        return bool(getattr(self, short.get(name, name.lower())))

    def __getattr__(self, name: str) -> bool:
        axes, answer = range(len(self._array.sizes)), None
        if name in ("c_contiguous", "contiguous", "f_contiguous", "fortran"):
            answer = is_contiguous(self._array, axes[::-1] if name[0] == "f" else axes)
        elif name == "writeable":
            answer = self._array.is_writable()
        if answer is None:
            _refuse_memory(f"flags.{name}")
        return answer

    def __setattr__(self, name: str, value: object) -> None:
        if name != "_array":
            _refuse_memory(f"flags.{name}")
        super().__setattr__(name, value)


def _refuse_memory(name: str) -> NoReturn:
    raise refusal(
        f"ndarray.{name} cannot be compiled, as a traced array has no memory yet",
        "Use it outside the function.",
    )


@method("__len__")
def _length(a: TracedArray) -> int:
    if not a.sizes:
        raise TypeError("len() of unsized object")
    length = current_trace().facts.concrete(a.sizes[0])
    if length is None:
        raise refusal(
            "the length of this array is known only at run time",
            "Use x.shape[0], or define the function where its source can be read.",
        )
    return length


@method("__iter__")
def _iterate(a: TracedArray) -> Iterator[TracedArray]:
    if not a.sizes:
        raise TypeError("iteration over a 0-d array")
    return (a[index] for index in range(_length(a)))


@method("__contains__")
def _contains(a: TracedArray, value: Operand) -> bool:
    return bool((a == value).any())


@method("__delitem__")
def _delete(a: TracedArray, key: Key) -> None:
    raise ValueError("cannot delete array elements")


@implements(method="item")
def _item(a: TracedArray, *given: Integer | tuple[Integer, ...]) -> Number:
    index = given[0] if len(given) == 1 and isinstance(given[0], tuple) else given
    if index:
        if len(index) not in (1, a.ndim):
            raise ValueError("incorrect number of indices for array")
        return to_python(_flat(a)[index[0]] if len(index) == 1 else a[index])
    message = "can only convert an array of size 1 to a Python scalar"
    return to_python(new_result(only_element(a, message)))


@method("tolist")
def _tolist(a: TracedArray) -> object:
    return [_tolist(row) for row in a] if a.sizes else _item(a)


@method("choose")
def _choose(a: TracedArray, *choices: object, **options: object) -> object:
    return call(np.choose, a, choices[0] if len(choices) == 1 else choices, **options)


@method("compress")
def _compress(a: TracedArray, condition: Operand, *args: object, **kwargs: object) -> object:
    return call(np.compress, condition, a, *args, **kwargs)


def _delegate(name: str) -> None:
    def like_function(*args: object, **kwargs: object) -> object:
        return call(getattr(np, name), *args, **kwargs)

    def on_host(*args: object, **kwargs: object) -> object:
        return fall_back(getattr(np.ndarray, name), args, kwargs)

    if name in _OF_REAL_MEMORY:
        attribute(name)(lambda a: _refuse_memory(name))
    else:
        method(name)(on_host if name in _ON_HOST else like_function)


for _name in (*_LIKE_FUNCTIONS, *_ON_HOST, *_OF_REAL_MEMORY):
    _delegate(_name)


@implements(method="fill")
def _fill(a: Ndarray, value: Scalar, /) -> None:
    assign(a, value)


class TracedFlat(ArrayLike):
    """Indexes an array of any layout by position in C order."""

    def __init__(self, base: TracedArray) -> None:
        self.base = base

    def __len__(self) -> int:
        return as_int(self.base.size)

    def __iter__(self) -> Iterator[TracedArray]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> TracedArray:  # type: ignore[override]
        return self.copy() == _as_copy(other)

    def __ne__(self, other: object) -> TracedArray:  # type: ignore[override]
        return self.copy() != _as_copy(other)

    def copy(self) -> TracedArray:
        return flatten(self.base)

    def __array_function__(
        self, function: Function, types: object, args: Sequence[object], kwargs: dict[str, object]
    ) -> object:
        return call(function, *map(_as_copy, args), **kwargs)

    def __array_ufunc__(
        self, ufunc: np.ufunc, how: str, *inputs: object, **options: object
    ) -> object:
        return getattr(ufunc, how)(*map(_as_copy, inputs), **options)

    def _element(self, key: Key) -> TracedArray:
        shape = self.base.sizes
        position: Size = checked_index(as_size(key), product(shape), 0)
        steps = zip(shape, dense_strides(shape), strict=True)
        index = tuple(mod(floordiv(position, stride), size) for size, stride in steps)
        return self.base.windowed(Window(index, ()))

    def __getitem__(self, key: Key) -> TracedArray:
        if _is_position(key):
            return self._element(key)[()]
        return self.copy()[key].copy()

    def __setitem__(self, key: Key, value: Operand) -> None:
        if _is_position(key):
            self._element(key)[()] = value
            return
        if overlaps(self.base, [key, value]):
            raise Unsupported("assigning to `flat` from a view of the same array")
        assume_size(product(self.base.sizes), "GE", 1, "assigning to `flat` of no elements")
        is_view = is_contiguous(self.base)
        everything = ravel(self.base) if is_view else self.copy()
        if _ndim(value):
            shape, value = everything[key].shape, flatten(as_array(value))
            count = product(map(as_size, shape))
            # NumPy repeats the values, or drops some, to fill the selection.
            fits = current_trace().facts.assume_equal(value.sizes[0], count)
            value = reshape(value, shape) if fits else resize(value, shape)
        everything[key] = value
        if not is_view:
            assign(self.base, reshape(everything, self.base.shape))


def _is_position(key: Key) -> bool:
    """Whether a key of `flat` is an integer. It may also be a slice, indices or one flat mask."""
    if kind_of("Integer").accepts(key):
        return True
    is_mask = isinstance(key, TracedArray) and key.dtype == bool and key.ndim == 1
    is_indices = kind_of("Indices").accepts(key) and not isinstance(key, tuple)
    if not (isinstance(key, slice) or is_mask or is_indices):
        raise Unsupported("this key of `flat`")
    return False


def _as_copy(operand: object) -> object:
    return operand.copy() if isinstance(operand, TracedFlat) else operand


@attribute("flat", setter=lambda array, value: TracedFlat(array).__setitem__(slice(None), value))
def _flat(array: TracedArray) -> TracedFlat:
    return TracedFlat(as_array(array))
