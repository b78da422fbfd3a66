"""Ops over sliding windows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core import Block, Op, Value, Values, op, require, types_of
from ...sizes import Size, Sizes, all_static, floordiv, maximum
from ...types import Array, Tensor, Types
from ..bases import Routine, View, check_axes
from .control import PREDICATE
from .indexed import check_combiner
from .reduction import check_reducer
from .slicing import check_lengths, check_positive, dilated_size, padded

# The low and the high padding of each axis.
Padding = tuple[tuple[Size, Size], ...]


def window_counts(shape: Sizes, dimensions: Sizes, strides: Sizes, dilations: Sizes) -> Sizes:
    """How many windows fit on each axis."""
    return tuple(
        maximum(floordiv(extent - (size - 1) * dilation - 1, stride) + 1, 0)
        for extent, size, stride, dilation in zip(
            shape, dimensions, strides, dilations, strict=True
        )
    )


def _padded_shape(shape: Sizes, dilations: Sizes, padding: Padding) -> Sizes:
    entries = zip(shape, dilations, padding, strict=True)
    return tuple(low + dilated_size(size, step) + high for size, step, (low, high) in entries)


def _check_window(rank: int, **attributes: Sizes) -> None:
    check_lengths(rank, **attributes)
    check_positive(**attributes)


def _windows(array: Array, *window: Sizes) -> Array:
    shape = all_static(window_counts(array.shape, *window) + window[0])
    steps = all_static(window[1] + window[2])
    strides = [step * stride for step, stride in zip(steps, array.strides * 2, strict=True)]
    return np.lib.stride_tricks.as_strided(array, shape, strides)


def _padded(array: Array, value: Array, dilations: Sizes, padding: Padding) -> Array:
    lows, highs = (all_static(pair[side] for pair in padding) for side in (0, 1))
    return padded(array, value, lows, highs, all_static(step - 1 for step in dilations))


@op("sw.sliding_windows")
class SlidingWindows(View):
    """Has twice the operand's axes: first those that pick a window, then those within it."""

    window_dimensions: Sizes
    window_strides: Sizes
    window_dilations: Sizes

    def infer(self) -> Tensor:
        source = self.operand.tensor
        _check_window(source.rank, **dict(zip(self.attribute_fields, self.attributes, strict=True)))
        counts = window_counts(source.shape, *self.attributes)
        return source.with_shape(counts + self.window_dimensions)

    def source_index(self, index: Sizes) -> Sizes:
        rank = len(self.window_strides)
        return tuple(
            index[k] * self.window_strides[k] + index[rank + k] * self.window_dilations[k]
            for k in range(rank)
        )

    def evaluate(self, *operands: Array) -> Array:
        return _windows(operands[0], *self.attributes)


@op("mhlo.reduce_window")
class ReduceWindow(Op):
    """The init values fill the padding and the gaps that base dilation opens."""

    inputs: Values
    init_values: Values
    window_dimensions: Sizes
    window_strides: Sizes
    base_dilations: Sizes
    window_dilations: Sizes
    padding: Padding
    body: Block

    @property
    def window(self) -> tuple[Sizes, Sizes, Sizes]:
        return self.window_dimensions, self.window_strides, self.window_dilations

    def infer(self) -> Types:
        scalars = check_reducer(self.inputs, self.init_values, self.body)
        source = self.inputs[0].tensor
        check_lengths(source.rank, padding=self.padding)
        _check_window(
            source.rank,
            window_dimensions=self.window_dimensions,
            window_strides=self.window_strides,
            base_dilations=self.base_dilations,
            window_dilations=self.window_dilations,
        )
        shape = _padded_shape(source.shape, self.base_dilations, self.padding)
        return tuple(Tensor(window_counts(shape, *self.window), each.element) for each in scalars)

    def evaluate(self, *operands: Any) -> list[Array]:
        *arrays, body = operands
        inputs, inits = arrays[: len(self.inputs)], arrays[len(self.inputs) :]
        windows = [
            _windows(_padded(each, init, self.base_dilations, self.padding), *self.window)
            for each, init in zip(inputs, inits, strict=True)
        ]
        results = [np.empty(each.shape[: inputs[0].ndim], each.dtype) for each in windows]
        for index in np.ndindex(results[0].shape):
            totals = inits
            for elements in zip(*(each[(*index, ...)].flat for each in windows), strict=True):
                totals = body(*totals, *elements)
            for result, total in zip(results, totals, strict=True):
                result[index] = total
        return results


@op("mhlo.select_and_scatter")
class SelectAndScatter(Routine):
    """Combines each element of `source` into the place that its window of `operand` selects.

    Going through a window, `select(best, next)` says whether to keep `best`. As in XLA, padding is
    never selected.
    """

    operand: Value
    source: Value
    init_value: Value
    window_dimensions: Sizes
    window_strides: Sizes
    padding: Padding
    select: Block
    scatter: Block

    @property
    def streamed(self) -> Values:
        return (self.source,)

    @property
    def source_shape(self) -> Sizes:
        shape, sizes, strides = self.operand.shape, self.window_dimensions, self.window_strides
        check_lengths(len(shape), padding=self.padding)
        _check_window(len(shape), window_dimensions=sizes, window_strides=strides)
        ones = (1,) * len(shape)
        return window_counts(_padded_shape(shape, ones, self.padding), sizes, strides, ones)

    def infer(self) -> Tensor:
        type = self.operand.tensor
        (scalar,) = check_reducer((self.operand,), (self.init_value,), self.scatter)
        require(types_of(self.select.arguments) == (scalar,) * 2, f"select must take two {scalar}")
        require(types_of(self.select.results) == (PREDICATE,), "select must return one tensor<i1>")
        expected, source = type.with_shape(self.source_shape), self.source.type
        require(source == expected, f"source must be a {expected}, got {source}")
        return type

    def evaluate(self, *operands: Any) -> Array:
        operand, source, init, select, scatter = operands
        ones, result = (1,) * operand.ndim, np.full(operand.shape, init, operand.dtype)
        places = np.arange(operand.size).reshape(operand.shape)
        places = _padded(places, np.array(-1), ones, self.padding)
        windows = _windows(places, self.window_dimensions, self.window_strides, ones)
        for index in np.ndindex(source.shape):
            best = -1
            for place in (each for each in windows[(*index, ...)].flat if each >= 0):
                if best < 0 or not select(operand.flat[best], operand.flat[place])[0]:
                    best = place
            if best >= 0:
                (result.flat[best],) = scatter(result.flat[best], source[index])
        return result


@op("sw.cumulative")
class Cumulative(Routine):
    """The running totals along an axis, each `body(total so far, element)`, taken in sequence.

    Without init values, the first total is the first element. `reverse` starts from the far end.
    """

    inputs: Values
    dimension: int
    body: Block
    reverse: bool = False
    init_values: Values = ()

    @property
    def streamed(self) -> Values:
        return self.inputs

    def infer(self) -> Types:
        if self.init_values:
            check_reducer(self.inputs, self.init_values, self.body)
        check_combiner(self.inputs, self.body)
        check_axes([self.dimension], self.inputs[0].tensor.rank, "dimension")
        return types_of(self.inputs)

    def evaluate(self, *operands: Any) -> list[Array]:
        *arrays, body = operands
        results, inits = (
            [each.copy() for each in arrays[: len(self.inputs)]],
            arrays[len(self.inputs) :],
        )
        step = -1 if self.reverse else 1
        rows = [np.moveaxis(each, self.dimension, -1)[..., ::step] for each in results]
        totals = inits
        for index in np.ndindex(rows[0].shape):
            earlier, elements = totals if index[-1] else inits, [row[index] for row in rows]
            totals = body(*earlier, *elements) if earlier else elements
            for row, total in zip(rows, totals, strict=True):
                row[index] = total
        return results
