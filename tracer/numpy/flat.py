"""`ndarray.flat`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...ir.sizes import Size, floordiv, mod, product
from ...ir.types import dense_strides
from ..arrays.values import ArrayLike, TracedArray, as_array, as_size, python_int, python_type_of
from ..arrays.views import Window
from ..context import current_trace
from .broadcasting import assign
from .indexing import checked_index
from .registry import attribute, call
from .shapes import flatten, is_contiguous, ravel, reshape


class TracedFlat(ArrayLike):
    """Indexes an array of any layout by position in C order."""

    def __init__(self, base: TracedArray) -> None:
        self.base = base

    def __len__(self) -> int:
        return int(python_int(product(self.base.sizes)))  # type: ignore[arg-type]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> Any:
        return self.copy() == _as_copy(other)

    def __ne__(self, other: object) -> Any:
        return self.copy() != _as_copy(other)

    def copy(self) -> TracedArray:
        return flatten(self.base)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return call(function, *map(_as_copy, args), **kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, how)(*map(_as_copy, inputs), **options)

    def _element(self, key: Any) -> Any:
        shape = self.base.sizes
        position: Size = checked_index(as_size(key), product(shape), 0)
        steps = zip(shape, dense_strides(shape), strict=True)
        index = tuple(mod(floordiv(position, stride), size) for size, stride in steps)
        return self.base.windowed(Window(index, ()))

    def __getitem__(self, key: Any) -> Any:
        if issubclass(python_type_of(key), int | np.integer):
            return self._element(key)[()]
        everything: Any = self.copy()
        return everything[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if issubclass(python_type_of(key), int | np.integer):
            self._element(key)[()] = value
            return
        is_view = is_contiguous(self.base)
        everything: Any = ravel(self.base) if is_view else self.copy()
        if call(np.ndim, value):
            shape, value = everything[key].shape, flatten(as_array(value))
            count = product(map(as_size, shape))
            # NumPy repeats the values, or drops some, to fill the selection.
            fits = current_trace().facts.assume_equal(value.sizes[0], count)
            value = reshape(value, shape) if fits else call(np.resize, value, shape)
        everything[key] = value
        if not is_view:
            assign(self.base, reshape(everything, tuple(map(python_int, self.base.sizes))))


def _as_copy(operand: Any) -> Any:
    return operand.copy() if isinstance(operand, TracedFlat) else operand


@attribute("flat", setter=lambda array, value: TracedFlat(array).__setitem__(slice(None), value))
def _flat(array: TracedArray) -> TracedFlat:
    return TracedFlat(as_array(array))
