"""Ops that combine or order elements with a Python callable."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ..ir.core import Value, Values, require
from ..ir.dialects import mhlo
from ..ir.sizes import Sizes
from ._building import (
    Axes,
    alike,
    as_given,
    builder,
    emit,
    fitted,
    ints,
    one,
    peers,
    require_margin,
    several,
    sizes,
    value,
)
from ._regions import Region, reducer, scalar_region

Steps = Sequence[int] | None
Padding = Sequence[Sequence[int]] | None


def steps_of(steps: Steps, rank: int) -> tuple[int, ...]:
    return (1,) * rank if steps is None else ints(steps)


def padding_of(padding: Padding, rank: int) -> mhlo.Padding:
    pairs = [(0, 0)] * rank if padding is None else list(map(sizes, padding))
    require(all(len(pair) == 2 for pair in pairs), "padding must hold pairs of low and high")
    return tuple((low, high) for low, high in pairs)


def _window_of(window_dimensions: Sequence[int]) -> Sizes:
    window = sizes(window_dimensions)
    for size in window:
        require_margin(size - 1, "window_dimensions must be positive")
    return window


def _with_inits(inputs: Any, init_values: Any) -> tuple[Values, Values]:
    arrays, inits = alike(map(value, several(inputs))), several(init_values)
    require(0 < len(arrays) == len(inits), "needs as many init values as inputs")
    return arrays, tuple(map(value, inits, [each.element for each in arrays]))


@builder
def reduce(inputs: Any, init_values: Any, dimensions: Axes, body: Region) -> Value | Values:
    """Combine elements as `body(*totals, *elements)`, in any order and grouping."""
    arrays, inits = _with_inits(inputs, init_values)
    op = mhlo.Reduce(arrays, inits, ints(dimensions), reducer(body, arrays))
    return as_given(inputs, emit(op))


@builder
def reduce_window(
    inputs: Any,
    init_values: Any,
    body: Region,
    window_dimensions: Sequence[int],
    window_strides: Steps = None,
    base_dilations: Steps = None,
    window_dilations: Steps = None,
    padding: Padding = None,
) -> Value | Values:
    """Reduce each window. The init values fill the padding and the gaps of base dilation."""
    arrays, inits = _with_inits(inputs, init_values)
    rank = len(arrays[0].shape)
    op = mhlo.ReduceWindow(
        arrays,
        inits,
        _window_of(window_dimensions),
        steps_of(window_strides, rank),
        steps_of(base_dilations, rank),
        steps_of(window_dilations, rank),
        padding_of(padding, rank),
        reducer(body, arrays),
    )
    return as_given(inputs, emit(op))


@builder
def select_and_scatter(
    operand: Any,
    source: Any,
    init_value: Any,
    select: Region,
    scatter: Region,
    window_dimensions: Sequence[int],
    window_strides: Steps = None,
    padding: Padding = None,
) -> Value:
    """Combine each element of `source` into the place that its window of `operand` selects.

    `select(best, next)` says whether to keep `best`. Padding is never selected.
    """
    operand, source, init = peers(operand, source, init_value)
    rank = len(operand.shape)
    window = (
        _window_of(window_dimensions),
        steps_of(window_strides, rank),
        padding_of(padding, rank),
    )
    regions = scalar_region(select, [operand] * 2), reducer(scatter, (operand,))
    counts = mhlo.SelectAndScatter(operand, source, init, *window, *regions).source_shape
    source = fitted(source, enumerate(counts))
    return one(mhlo.SelectAndScatter(operand, source, init, *window, *regions))


@builder
def sort(
    inputs: Any, comparator: Region, dimension: int = -1, is_stable: bool = False
) -> Value | Values:
    """`comparator(a_left, a_right, b_left, b_right, ...)` says whether the left goes first.

    Every sort is stable.
    """
    arrays = alike(map(value, several(inputs)))
    region = scalar_region(comparator, [each for each in arrays for _ in range(2)])
    op = mhlo.Sort(arrays, operator.index(dimension), region, bool(is_stable))
    return as_given(inputs, emit(op))


@builder
def top_k(operand: Any, k: int) -> Values:
    """The `k` largest elements on the last axis, largest first, and their int32 indices."""
    return emit(mhlo.TopK(value(operand), *sizes([k])))
