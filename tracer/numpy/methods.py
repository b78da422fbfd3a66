"""The attributes, remaining methods and NumPy protocols of a traced array."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...ir.layouts import permute
from ...ir.sizes import Sizes, product
from ..arrays.values import Traced, TracedArray, as_array, new_result, python_int
from ..context import current_trace
from ..errors import refusal
from .conversions import only_element, to_python
from .registry import attribute, call, fall_back, implements, method
from .shapes import is_contiguous, set_shape
from .strides import numpy_layout

_LIKE_FUNCTIONS = (
    *("argpartition", "argsort", "choose", "cumprod", "cumsum", "diagonal", "nonzero", "put"),
    *("repeat", "searchsorted", "take", "trace"),
)
_ON_HOST = ("byteswap", "dump", "dumps", "getfield", "partition", "sort", "tobytes", "tofile")
_OF_REAL_MEMORY = ("base", "ctypes", "data", "resize", "setfield", "setflags")


@method("__array_function__", of=Traced)
def _array_function(
    self: Traced, function: Callable[..., Any], types: Any, args: Any, kwargs: Any
) -> Any:
    self.owner  # noqa: B018  (refuses a value that has outlived its trace)
    return call(function, *args, **kwargs)


@method("__array_namespace__")
def _array_namespace(self: TracedArray, *, api_version: str | None = None) -> Any:
    return np.empty(0).__array_namespace__(api_version=api_version)  # type: ignore[arg-type]


def _sizes(a: Any) -> Sizes:
    if isinstance(a, TracedArray):
        return a.sizes
    return () if np.isscalar(a) else as_array(a).sizes


@implements(np.shape)
@attribute("shape", setter=set_shape)
def _shape(a: Any) -> tuple[Any, ...]:
    return tuple(map(python_int, _sizes(a)))


@implements(np.ndim)
@attribute("ndim")
def _ndim(a: Any) -> int:
    return len(_sizes(a))


@implements(np.size)
@attribute("size")
def _size(a: Any, axis: Any = None) -> Any:
    shape = _sizes(a)
    counted = shape if axis is None else permute(shape, normalize_axis_tuple(axis, len(shape)))
    return python_int(product(counted))


attribute("dtype")(lambda a: a.element.dtype)
attribute("itemsize")(lambda a: a.element.dtype.itemsize)
attribute("nbytes")(lambda a: python_int(product(a.sizes) * a.itemsize))
attribute("strides")(lambda a: tuple(python_int(n * a.itemsize) for n in numpy_layout(a).strides))
attribute("device")(lambda a: "cpu")


@method("to_device")
def _to_device(a: TracedArray, device: Any, /, *, stream: Any = None) -> TracedArray:
    np.empty(0).to_device(device, stream=stream)
    return a


@attribute("flags")
class _Flags:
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

    def __setattr__(self, name: str, value: Any) -> None:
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
def _iterate(a: Any) -> Iterator[TracedArray]:
    if not a.sizes:
        raise TypeError("iteration over a 0-d array")
    return (a[index] for index in range(_length(a)))


@method("__contains__")
def _contains(a: Any, value: Any) -> bool:
    return bool((a == value).any())


@method("__delitem__")
def _delete(a: TracedArray, key: Any) -> None:
    raise ValueError("cannot delete array elements")


@method("item")
def _item(a: Any, *index: Any) -> Any:
    index = index[0] if len(index) == 1 and isinstance(index[0], tuple) else index
    if index:
        if len(index) not in (1, a.ndim):
            raise ValueError("incorrect number of indices for array")
        return to_python(a.flat[index[0]] if len(index) == 1 else a[index])
    message = "can only convert an array of size 1 to a Python scalar"
    return to_python(new_result(only_element(a, message)))


@method("tolist")
def _tolist(a: Any) -> Any:
    return [_tolist(row) for row in a] if a.sizes else _item(a)


@method("compress")
def _compress(a: TracedArray, condition: Any, *args: Any, **kwargs: Any) -> Any:
    return call(np.compress, condition, a, *args, **kwargs)


def _delegate(name: str) -> None:
    def like_function(*args: Any, **kwargs: Any) -> Any:
        return call(getattr(np, name), *args, **kwargs)

    def on_host(*args: Any, **kwargs: Any) -> Any:
        return fall_back(getattr(np.ndarray, name), args, kwargs)

    if name in _OF_REAL_MEMORY:
        attribute(name)(lambda a: _refuse_memory(name))
    else:
        method(name)(on_host if name in _ON_HOST else like_function)


for _name in (*_LIKE_FUNCTIONS, *_ON_HOST, *_OF_REAL_MEMORY):
    _delegate(_name)
