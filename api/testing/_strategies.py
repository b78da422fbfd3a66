"""Hypothesis strategies for shapes, dtypes, special values, layouts and arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.typing import DTypeLike

from ..ir.types import Array
from ._samples import DTYPES, LAYOUTS, awkward_values, laid_out, sample

T = TypeVar("T")
Given: TypeAlias = T | st.SearchStrategy[T]
Shape: TypeAlias = tuple[int, ...]

# Enough for a few whole vectors and a tail.
LARGEST_SIZE = 40
# Which of an example's calls is being drawn. A named size has one value in each.
_call: ContextVar[int] = ContextVar("call", default=0)


def drawn(draw: st.DrawFn, given: Given[T]) -> T:
    return draw(given) if isinstance(given, st.SearchStrategy) else given


@st.composite
def calls(draw: st.DrawFn, arguments: st.SearchStrategy[T], most: int) -> list[T]:
    """The arguments of one call or more."""
    found = []
    for number in range(draw(st.integers(1, most))):
        token = _call.set(number)
        try:
            found.append(draw(arguments))
        finally:
            _call.reset(token)
    return found


def _sizes(min_size: int, max_size: int) -> st.SearchStrategy[int]:
    """Zero comes last, since Hypothesis favours what is first and an empty array shows little."""
    return st.sampled_from([*range(max(min_size, 1), max_size + 1), *range(min_size, 1)])


def shapes(
    min_rank: int = 0, max_rank: int = 3, min_size: int = 0, max_size: int = LARGEST_SIZE
) -> st.SearchStrategy[Shape]:
    """Shapes within these bounds."""
    return st.lists(_sizes(min_size, max_size), min_size=min_rank, max_size=max_rank).map(tuple)


def broadcast_shapes(
    count: int, max_rank: int = 3, max_size: int = LARGEST_SIZE
) -> st.SearchStrategy[tuple[Shape, ...]]:
    """Tuples of `count` shapes that broadcast together."""
    groups = hnp.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=max_rank, min_side=0, max_side=max_size
    )
    return groups.map(lambda group: group.input_shapes)


def dtypes(kinds: str = "biufc") -> st.SearchStrategy[np.dtype[Any]]:
    """The dtypes of these kinds, by the letters of `np.dtype.kind`."""
    if not kinds or not set(kinds) <= set("biufc"):
        raise ValueError(f"kinds must be letters from 'biufc', got {kinds!r}")
    return st.sampled_from([dtype for dtype in DTYPES if dtype.kind in kinds])


def special_values(dtype: DTypeLike) -> st.SearchStrategy[np.generic]:
    """Zeros of both signs, NaN, infinities, subnormal numbers, extremes and their like."""
    return st.sampled_from(list(awkward_values(dtype)))


def layouts(*names: str, writable: bool = False) -> st.SearchStrategy[str]:
    """The named memory layouts, or else all of them. `writable` leaves out the read-only ones."""
    for name in set(names) - set(LAYOUTS):
        raise ValueError(f"unknown layout {name!r}: choose from {', '.join(LAYOUTS)}")
    chosen = names or LAYOUTS
    return st.sampled_from(
        [name for name in chosen if not writable or laid_out(np.ones(1), name).flags.writeable]
    )


def _shape(draw: st.DrawFn, shape: Given[Sequence[int | str]], sizes: Given[int]) -> Shape:
    def size(entry: int | str) -> int:
        if not isinstance(entry, str):
            return entry
        named = draw(st.shared(st.builds(dict), key=(__name__, _call.get())))
        if entry not in named:
            named[entry] = drawn(draw, sizes)
        return int(named[entry])

    return tuple(map(size, drawn(draw, shape)))


def _values(draw: st.DrawFn, shape: Shape, dtype: Any, special: bool) -> Array:
    """They shrink to 1, 2, 3 and so on, and to as few special values as still matter."""
    count, seed = math.prod(shape), draw(st.integers(0, 999))
    values = sample(count, dtype, seed) if seed else (np.arange(count) % 9 + 1).astype(dtype)
    if special and count:
        planted = st.tuples(st.integers(0, count - 1), special_values(dtype))
        for position, value in draw(st.lists(planted, max_size=count)):
            values[position] = value
    return values.reshape(shape)


@st.composite
def arrays(
    draw: st.DrawFn,
    shape: Given[Sequence[int | str]] = shapes(),  # noqa: B008
    dtype: Given[DTypeLike] = np.float64,
    *,
    layout: Given[str] = layouts(),  # noqa: B008
    special: bool = False,
    sizes: Given[int] = _sizes(0, LARGEST_SIZE),  # noqa: B008
) -> Array:
    """Arrays of small numbers, with some `special_values` among them if `special` is set.

    A string in a shape names a size, which is drawn from `sizes` and is the same in every array of
    one call: `arrays(("m", "n"))` and `arrays(("n",))` can be multiplied.
    """
    values = _values(draw, _shape(draw, shape, sizes), drawn(draw, dtype), special)
    return laid_out(values, draw(layouts(layout) if isinstance(layout, str) else layout))


@st.composite
def overlapping_arrays(
    draw: st.DrawFn,
    count: int,
    shape: Given[Sequence[int | str]] = shapes(min_rank=1),  # noqa: B008
    dtype: Given[DTypeLike] = np.float64,
    *,
    special: bool = False,
    sizes: Given[int] = _sizes(0, LARGEST_SIZE),  # noqa: B008
) -> tuple[Array, ...]:
    """Tuples of `count` writable views of one array: the same, shifted, stepped or reversed."""
    extents = _shape(draw, shape, sizes)
    whole = _values(draw, tuple(2 * n + 3 for n in extents), drawn(draw, dtype), special)

    def span(size: int) -> slice:
        first, step = draw(st.integers(1, 3)), draw(st.sampled_from([1, -1, 2]))
        stop = first + size * abs(step)
        return slice(first, stop, step) if step > 0 else slice(stop - 1, first - 1, step)

    def view() -> Array:
        key: Any = (*map(span, extents), ...)
        return np.asarray(whole[key])

    return tuple(view() for _ in range(count))
