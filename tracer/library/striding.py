"""Views with any strides, such as sliding windows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.layouts import permute
from ...ir.records import record
from ...ir.sizes import Sizes, floordiv, maximum, minimum, mod, product, total
from ...ir.types import dense_strides
from ..arrays.values import TracedArray, as_size, python_int
from ..arrays.views import Reshaped, Strided, View, Window
from ..context import current_trace
from ..errors import refusal
from ..numpy.registry import implements
from ..numpy.strides import has_dense_storage
from .basics import NDArray, count, entries, operand, require_at_least

# From the layout of an array to that of a view of it.
Restride = Callable[[Strided], Strided]


@record
class _Restrided:
    """A step of a view, for a source with gaps in memory. It goes through a dense copy."""

    layout: Strided

    @property
    def shape(self) -> Sizes:
        return self.layout.shape

    def is_whole(self, source: Value) -> bool:
        return False

    def read(self, build: Builder, source: Value) -> Value:
        return self.layout.read(build, Reshaped((product(source.shape),)).read(build, source))

    def write(self, build: Builder, source: Value, value: Value, in_place: bool) -> Value:
        flat = Reshaped((product(source.shape),))
        updated = self.layout.write(build, flat.read(build, source), value, False)
        whole = Window.whole(source.shape)
        return whole.write(build, source, flat.restore(build, source, updated), in_place)


def restrided(array: TracedArray, restride: Restride, is_read_only: bool = True) -> NDArray:
    view = array.view_of_storage
    layout = restride(view.layout)
    if has_dense_storage(array):
        result = View.general(array.storage.value.shape, layout)
    else:
        step: Any = _Restrided(restride(Strided(0, view.shape, dense_strides(view.shape))))
        result = View(
            layout, (*view.steps, view.last, *view.lenses, step), Window.whole(layout.shape)
        )
    is_read_only = is_read_only or view.is_read_only
    return array.viewed(dataclasses.replace(result, is_read_only=is_read_only))


@implements(sliding_window_view)
def sliding_windows(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> NDArray:
    array, message = operand(x), "`window_shape` cannot contain negative values"
    widths = [count(width, message) for width in entries(window_shape)]
    axes = normalize_axis_tuple(range(array.ndim) if axis is None else axis, array.ndim, None, True)
    if len(widths) != len(axes):
        raise ValueError(f"got {len(widths)} window_shape elements for {len(axes)} axes")
    shape = list(array.sizes)
    for along, width in zip(axes, widths, strict=True):
        require_at_least(
            shape[along], width, "window shape cannot be larger than input array shape"
        )
        shape[along] = count(python_int(shape[along] - width + 1))

    def restride(layout: Strided) -> Strided:
        strides = layout.strides + permute(layout.strides, axes)
        return Strided(layout.offset, (*shape, *widths), strides)

    return restrided(array, restride, not writeable)


@implements(as_strided)
def any_strides(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> NDArray:
    """Unlike NumPy's, it raises ValueError rather than reach outside the array's memory."""
    array, trace = operand(x), current_trace()
    if not has_dense_storage(array):
        raise refusal(
            "as_strided cannot be compiled for an array with gaps between its elements",
            "Use sliding_window_view, or pass a contiguous array.",
        )
    sizes = array.sizes if shape is None else tuple(map(count, entries(shape)))
    steps, offset = dense_strides(sizes), array.view_of_storage.layout.offset
    if strides is not None or not array.flags.c_contiguous:
        in_bytes = [as_size(each) for each in (array.strides if strides is None else strides)]
        for stride in in_bytes:
            message = "strides must be multiples of the item size"
            trace.require(mod(stride, array.itemsize), "EQ", 0, ValueError, message)
        steps = tuple(floordiv(stride, array.itemsize) for stride in in_bytes)
    is_used, message = minimum(product(sizes), 1), "the strides reach outside the array's memory"
    available = product(array.storage.value.shape)
    for size, step in zip(sizes, steps, strict=True):
        # By division, as the product of a huge size and stride would wrap round.
        reach = is_used * minimum(size - 1, 1) * maximum(step, -step)
        require_at_least(floordiv(available, maximum(size - 1, 1)), reach, message)
    spans = [(size - 1) * step for size, step in zip(sizes, steps, strict=True)]
    first, last = (offset + total(pick(x, 0) for x in spans) for pick in (minimum, maximum))
    require_at_least(is_used * first, 0, message)
    require_at_least(available, is_used * (last + 1), message)
    return restrided(array, lambda _: Strided(offset, sizes, steps), not writeable)


@implements(np.frombuffer)
def frombuffer(buffer: Any, dtype: Any = float, count: Any = -1, offset: Any = 0) -> Any:
    if not isinstance(buffer, TracedArray) or type(count) is not int or (count, offset) != (-1, 0):
        return NotImplemented
    array: Any = buffer
    if not array.flags.c_contiguous:
        raise ValueError("ndarray is not C-contiguous")
    return array.reshape(-1).view(dtype)
