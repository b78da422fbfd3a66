"""Reasoning about strides that the tracer and bufferization must agree on."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from .sizes import Size, Sizes, estimate, product
from .types import dense_strides

T = TypeVar("T")


def permute(items: Sequence[T], permutation: Sequence[int]) -> tuple[T, ...]:
    return tuple([items[axis] for axis in permutation])


def inverse(permutation: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def reshape_groups(old: Sizes, new: Sizes) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of old and of new axes that hold equally many elements, less unit axes."""
    olds, news = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    groups: list[tuple[list[int], list[int]]] = []
    while olds or news:
        counts = ((a, b) for a in range(1, len(olds) + 1) for b in range(1, len(news) + 1))
        a, b = next(
            (
                (a, b)
                for a, b in counts
                if product(permute(old, olds[:a])) == product(permute(new, news[:b]))
            ),
            (len(olds), len(news)),
        )
        groups.append((olds[:a], news[:b]))
        olds, news = olds[a:], news[b:]
    return groups


def reshaped_strides(
    shape: Sizes,
    strides: Sizes,
    new_shape: Sizes,
    equal: Callable[[Size, Size], bool] = operator.eq,
) -> Sizes | None:
    """The strides that view the same elements in a new shape, or None if it takes a copy."""
    result = list(dense_strides(new_shape))
    for olds, news in reshape_groups(shape, new_shape):
        for outer, inner in itertools.pairwise(olds):
            if not equal(strides[outer], strides[inner] * shape[inner]):
                return None
        for axis, stride in zip(news, dense_strides(permute(new_shape, news)), strict=True):
            result[axis] = stride * (strides[olds[-1]] if olds else 1)
    return tuple(result)


def memory_order(strides: Sizes) -> tuple[int, ...]:
    """The axes from the widest typical stride to the narrowest."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(estimate(strides[axis]))))
