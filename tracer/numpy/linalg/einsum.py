"""`np.einsum`, as products of two operands at a time."""

from __future__ import annotations

import itertools
import string
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from ....ir.core import Value
from ....ir.dialects import mhlo
from ....ir.sizes import Size, estimate, product
from ....ir.types import Array, Element
from ...arrays.arguments import require_equal
from ...arrays.broadcasting import broadcast_out, broadcast_shape, read_as, writable
from ...arrays.declining import Unsupported
from ...arrays.layouts import is_c_contiguous, reduced_order
from ...arrays.types import (
    Casting,
    DTypeLike,
    Operand,
    Order,
    Out,
)
from ...arrays.values import TracedArray, as_array, as_int, compilable, new_array, new_result
from ...context import current_trace
from ..indexing import diagonal_view
from ..manipulation.shapes import transpose
from ..registry import implements

# A letter's code, or a negative number for an axis of the ellipsis, counted from its end.
Labels = tuple[int, ...]
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class Factor(NamedTuple):
    value: Value
    labels: Labels


@implements(np.einsum)
def einsum(
    *operands: str | Operand | Sequence[int | EllipsisType],
    out: Out = None,
    dtype: DTypeLike = None,
    order: Order = "K",
    casting: Casting = "safe",
    optimize: bool | str | list[str | tuple[int, ...]] = False,
) -> TracedArray:
    subscripts, given = _subscripts(operands)
    arrays = list(map(as_array, given))
    # NumPy itself checks the subscripts, the dtypes and the options.
    samples = [np.zeros((1,) * array.ndim, array.element.dtype) for array in arrays]
    target = None if out is None else writable(out)
    sample_out = None if target is None else np.zeros((1,) * target.ndim, target.dtype)
    check: Callable[..., Array] = np.einsum
    options = {"dtype": dtype, "order": order, "casting": casting, "optimize": optimize}
    sample = check(subscripts, *samples, out=sample_out, **options)
    inputs, output = _labels(subscripts, [array.ndim for array in arrays])
    arrays, inputs = map(list, zip(*map(_diagonals, arrays, inputs), strict=True))
    if len(arrays) == 1 and len(output) == len(inputs[0]) > 0 and out is None:
        return arrays[0].transposed([inputs[0].index(label) for label in output])
    value = sum_of_products(arrays, inputs, output, compilable(sample.dtype))
    layout = _layout(order, arrays, inputs, output)
    made = new_array if isinstance(sample, np.ndarray) else new_result
    return broadcast_out(made(mhlo.Transpose(value, layout), layout), target)


def _subscripts(operands: Sequence[object]) -> tuple[str, Sequence[object]]:
    """The string form of a call, which may instead follow each operand by a list of labels."""
    if not operands:
        raise Unsupported
    if isinstance(operands[0], str):
        return operands[0].replace(" ", ""), operands[1:]

    def letter(label: object) -> str:
        if as_int(label) not in range(len(_LETTERS)):
            raise Unsupported
        return _LETTERS[as_int(label)]

    def term(labels: object) -> str:
        if not isinstance(labels, Iterable):
            raise Unsupported
        return "".join("..." if label is ... else letter(label) for label in labels)

    paired = len(operands) // 2 * 2
    output = "".join(f"->{term(labels)}" for labels in operands[paired:])
    return ",".join(map(term, operands[1::2])) + output, operands[:paired:2]


def _labels(subscripts: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    def expanded(term: str, hidden: int) -> Labels:
        before, dots, after = term.partition("...")
        return (*map(ord, before), *range(-hidden if dots else 0, 0), *map(ord, after))

    left, arrow, right = subscripts.partition("->")
    terms = left.split(",")
    hidden = [rank - len(term.replace(".", "")) for term, rank in zip(terms, ranks, strict=True)]
    if not arrow:
        counts = Counter(left)
        right = "..." + "".join(sorted(x for x in counts if x.isalpha() and counts[x] == 1))
    return list(map(expanded, terms, hidden)), expanded(right, max(hidden))


def _diagonals(array: TracedArray, labels: Labels) -> tuple[TracedArray, Labels]:
    """A view in which each label has one axis."""
    for first, second in itertools.combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            sizes = array.sizes[first], array.sizes[second]
            message = "dimensions in operand for a repeated index don't match ({} != {})"
            require_equal(sizes[0], sizes[1], message, *sizes)
            view = diagonal_view(array, 0, (first, second), is_read_only=False)
            rest = (label for axis, label in enumerate(labels) if axis not in (first, second))
            return _diagonals(view, (*rest, labels[first]))
    return array, labels


def _layout(
    order: Order, arrays: list[TracedArray], inputs: list[Labels], output: Labels
) -> Labels:
    """The memory order of the result: for "K", that in which NumPy would visit its axes."""
    axes = tuple(range(len(output)))
    if (letter := order or "K") == "A":
        letter = "F" if all(is_c_contiguous(transpose(each)) for each in arrays) else "C"
    if letter != "K":
        return axes if letter == "C" else axes[::-1]
    every = (*output, *sorted(set().union(*inputs) - set(output)))
    spread = [
        array.transposed([labels.index(label) if label in labels else None for label in every])
        for array, labels in zip(arrays, inputs, strict=True)
    ]
    visited = reduced_order(spread, len(every))
    return tuple(axis for axis in visited if axis in axes)


def sum_of_products(
    arrays: Sequence[TracedArray], inputs: Sequence[Labels], output: Labels, element: Element
) -> Value:
    """Contract labelled operands, each time the two that give the smallest product."""
    sizes: dict[int, Size] = {}
    for array, labels in zip(arrays, inputs, strict=True):
        for label, size in zip(labels, array.sizes, strict=True):
            (sizes[label],) = broadcast_shape([(sizes.get(label, 1),), (size,)])
    factors = [
        Factor(read_as(array, tuple(map(sizes.__getitem__, own)), range(len(own)), element), own)
        for array, own in zip(arrays, inputs, strict=True)
    ]

    def needed_beyond(*used: Factor) -> set[int]:
        others = (factor for factor in factors if not any(factor is each for each in used))
        return set(output).union(*(factor.labels for factor in others))

    def product_size(pair: tuple[Factor, Factor]) -> int:
        kept = needed_beyond(*pair) & {*pair[0].labels, *pair[1].labels}
        return estimate(product(sizes[label] for label in kept))

    factors = [_summed(factor, needed_beyond(factor)) for factor in factors]
    while len(factors) > 1:
        left, right = min(itertools.combinations(factors, 2), key=product_size)
        merged = _multiplied(left, right, needed_beyond(left, right))
        factors = [merged, *(each for each in factors if each is not left and each is not right)]
    ((value, labels),) = factors
    return current_trace().build(mhlo.Transpose(value, tuple(map(labels.index, output))))


def _summed(factor: Factor, needed: set[int]) -> Factor:
    axes = tuple(axis for axis, label in enumerate(factor.labels) if label not in needed)
    if not axes:
        return factor
    total = new_array(factor.value).sum(axes, dtype=factor.value.element.dtype)
    return Factor(total.read(), tuple(label for label in factor.labels if label in needed))


def _multiplied(left: Factor, right: Factor, needed: set[int]) -> Factor:
    shared = [label for label in left.labels if label in right.labels]
    batch = [label for label in shared if label in needed]
    contracted = [label for label in shared if label not in needed]
    axes = (tuple(map(x.labels.index, each)) for each in (contracted, batch) for x in (left, right))
    free = (label for label in (*left.labels, *right.labels) if label not in shared)
    value = current_trace().build(mhlo.DotGeneral(left.value, right.value, *axes))
    return Factor(value, (*batch, *free))
