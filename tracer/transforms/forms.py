"""The type of what a call in Python gives. No rule says it, so it is learnt from the results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from ...ir.types import Array, element_of
from ..arrays.types import DType
from ..capture.kinds import is_named_tuple
from ..host_calls.expressions import GENERATORS

# A longer container is passed on as it is.
_MOST_ITEMS = 32
# What the size of an axis has always been: this number, or that of this axis of this operand.
Extent: TypeAlias = int | tuple[int, int]
Shapes: TypeAlias = Sequence[tuple[int, ...]]


class Numbers(NamedTuple):
    """An array or a scalar. An axis with no extent left has a size that depends on the data."""

    python_type: type
    dtype: DType
    axes: tuple[frozenset[Extent], ...] = ()


class Container(NamedTuple):
    python_type: type
    keys: tuple[Hashable, ...]
    items: tuple[Form, ...]


# None is always None. An object stays in Python, and its class is noted if it is a generator.
Form: TypeAlias = Numbers | Container | type[object] | None
BOOL = Numbers(bool, np.dtype(bool))


def _items_of(value: object) -> dict[Hashable, object] | None:
    if type(value) in (tuple, list) or is_named_tuple(value):
        return dict(enumerate(cast("Sequence[object]", value)))
    is_plain = type(value) is dict and all(type(key) in (str, int) for key in value)
    return cast("dict[Hashable, object]", value) if is_plain else None


def _as_numbers(value: object) -> Array | None:
    if type(value) not in (bool, int, float, complex, np.ndarray) and not isinstance(
        value, np.number | np.bool_
    ):
        return None
    array = np.asarray(value)
    try:
        element_of(array.dtype)
    except KeyError:
        return None
    return None if type(value) is int and array.dtype != np.int64 else array


def form_of(value: object, shapes: Shapes, is_shared: bool) -> Form:
    """`shapes` are those of the call's operands. A shared list or dict is not to be copied."""
    if is_shared and isinstance(value, list | dict):
        return object
    if (array := _as_numbers(value)) is not None:
        sizes = [((k, axis), n) for k, shape in enumerate(shapes) for axis, n in enumerate(shape)]
        axes = (frozenset([n, *(at for at, size in sizes if size == n)]) for n in array.shape)
        return Numbers(type(value), array.dtype, tuple(axes))
    if (items := _items_of(value)) is not None and len(items) <= _MOST_ITEMS:
        forms = tuple(form_of(each, shapes, is_shared) for each in items.values())
        return Container(type(value), tuple(items), forms)
    return None if value is None else type(value) if type(value) in GENERATORS else object


def joined(one: Form, other: Form) -> Form:
    """The narrowest form that takes in both."""
    if type(one) is Numbers and type(other) is Numbers and len(one.axes) == len(other.axes):
        dtype, kinds = np.result_type(one.dtype, other.dtype), (one.python_type, other.python_type)
        kind = kinds[0] if kinds[0] is kinds[1] else dtype.type
        return Numbers(kind, dtype, tuple(map(frozenset.intersection, one.axes, other.axes)))
    if type(one) is Container and type(other) is Container and one[:2] == other[:2]:
        return one._replace(items=tuple(map(joined, one.items, other.items)))
    return one if one is other else object


def chosen(extents: frozenset[Extent]) -> Extent | None:
    """An operand's size is preferred to a number, since it may be symbolic."""
    return min(extents, key=lambda x: (-1, x) if isinstance(x, tuple) else (0, (x,)), default=None)


def fits(value: object, form: Form, shapes: Shapes) -> bool:
    if type(form) is Container:
        items = _items_of(value) if type(value) is form.python_type else None
        if items is None or tuple(items) != form.keys:
            return False
        return all(fits(x, own, shapes) for x, own in zip(items.values(), form.items, strict=True))
    if type(form) is not Numbers:
        return form in (object, type(value) if value is not None else None)
    if (array := _as_numbers(value)) is None or array.ndim != len(form.axes):
        return False
    is_like = type(value) is form.python_type or form.python_type is form.dtype.type
    sizes = (shapes[x[0]][x[1]] if isinstance(x, tuple) else x for x in map(chosen, form.axes))
    return (
        is_like
        and np.result_type(array.dtype, form.dtype) == form.dtype
        and all(size in (None, found) for size, found in zip(sizes, array.shape, strict=True))
    )


def encoded(value: object, form: Form, number: Callable[[object], float]) -> Iterator[Array]:
    """An array for each leaf of the form. An object is given by its `number`."""
    if type(form) is Container:
        for item, own in zip((_items_of(value) or {}).values(), form.items, strict=True):
            yield from encoded(item, own, number)
    elif type(form) is Numbers:
        yield np.asarray(value, form.dtype)
    elif form:
        yield np.asarray(number(value))


def frozen(value: object) -> object:
    """A result as it is now, although Python may later write to its arrays."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy()
    if type(value) is tuple or is_named_tuple(value):
        items = cast("tuple[object, ...]", value)
        return tuple.__new__(type(items), map(frozen, items))
    return value
