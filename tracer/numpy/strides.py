"""The strides that NumPy would have, which decide whether a reshape is a view or a copy.

They are a view's layout, unless its storage joins arrays that were not dense on every path.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TypeAlias

from ...ir.layouts import reshaped_strides
from ...ir.sizes import Size, Sizes, product
from ...ir.types import dense_strides
from ..arrays.values import TracedArray
from ..arrays.views import Reshaped, Strided, View, Window
from ..context import current_trace

Equal: TypeAlias = Callable[[Size, Size], bool]
# Pairs of sizes that must be equal for something to be a view.
Needs: TypeAlias = list[tuple[Size, Size]]


def strides_by_pieces(
    old: Sizes, strides: Sizes, new: Sizes, same_count: Equal, same_stride: Equal
) -> Sizes | None:
    """As `reshaped_strides`, but it also finds the runs of axes that only a guard shows equal."""
    for i, j in itertools.product(range(1, len(old)), range(1, len(new))):
        if same_count(product(old[:i]), product(new[:j])):
            head = strides_by_pieces(old[:i], strides[:i], new[:j], same_count, same_stride)
            tail = strides_by_pieces(old[i:], strides[i:], new[j:], same_count, same_stride)
            return None if head is None or tail is None else head + tail
    return reshaped_strides(old, strides, new, same_stride)


def with_ones(shape: Sizes) -> Sizes:
    facts = current_trace().facts
    return tuple(1 if facts.equal(size, 1) else size for size in shape)


def reshaped_if(layout: Strided, shape: Sizes) -> tuple[Strided, Needs]:
    facts, needs = current_trace().facts, []

    def same_count(left: Size, right: Size) -> bool:
        return bool(facts.equal(left, right))

    def suppose(left: Size, right: Size) -> bool:
        needs.append((left, right))
        return True

    old, new = with_ones(layout.shape), with_ones(shape)
    strides = strides_by_pieces(old, layout.strides, new, same_count, suppose)
    assert strides is not None
    return Strided(layout.offset, shape, strides), needs


def followed(view: View, layout: Strided) -> tuple[Strided, Needs] | None:
    """The layout that a view of slices and reshapes has, if its storage has the one given."""
    needs: Needs = []
    for step in (*view.steps, view.last, *view.lenses):
        if isinstance(step, Window):
            layout = layout.then(step)
        elif isinstance(step, Reshaped):
            layout, more = reshaped_if(layout, step.shape)
            needs += [pair for pair in more if pair[0] != pair[1]]
        else:
            return None
    return layout, needs


def numpy_layout(array: TracedArray) -> Strided:
    storage, view = array.storage, array.view_of_storage
    if storage.strides_on_path is None:
        return view.layout
    found = followed(view, Strided(0, storage.value.shape, storage.strides_on_path))
    return found[0] if found else view.layout


def has_dense_storage(array: TracedArray) -> bool:
    """Whether the array's layout gives positions in its storage, flattened."""
    stored, origin = array.storage.value, array.storage.origin
    if array.element is not stored.element:
        return False
    if origin is None or array.view_of_storage.last == array.view_of_storage.layout:
        return True
    guard = origin.guard
    if guard is None:
        return False
    dense = zip(stored.shape, dense_strides(stored.shape), strict=True)
    found = zip(guard.shape, guard.strides, strict=True)
    return {pair for pair in dense if pair[0] != 1} == {pair for pair in found if pair[0] != 1}
