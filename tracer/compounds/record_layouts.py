"""Where the fields of records lie. Each is a traced array of its own, with a storage of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...ir.core import Value
from ...ir.signature import array_at
from ...ir.sizes import Sizes, minimum, product
from ...ir.support.records import entity
from ...ir.types import Array, dense_strides, element_of
from ..arrays.arguments import python_ints
from ..arrays.declining import Unsupported
from ..arrays.layouts import byte_layout, field_strides
from ..arrays.types import DType
from ..arrays.values import Field, Storage, TracedArray, new_array, python_int
from ..arrays.views import Strided, View
from ..capture import Recipe
from ..costs import priced
from ..outputs import recipe_for

_BYTE, _TICKS = np.dtype(np.uint8), np.dtype(np.int64)
# Roughly the nanoseconds in which Python makes a view, and copies a field into new records.
_VIEW_COST, _FIELD_COST, _ELEMENT_COST = 4000, 500, 3


class Leaf(NamedTuple):
    """A field that has none of its own. Compiled code holds it as a subarray of `stored` numbers.

    Dates are held as their ticks. Text and the like are held as bytes, which can only be copied.
    """

    offset: int
    dtype: DType
    stored: DType
    shape: tuple[int, ...]

    @property
    def is_bytes(self) -> bool:
        return self.stored != self.dtype and self.stored == _BYTE


def leaves_of(dtype: DType, offset: int = 0) -> list[Leaf]:
    if dtype.names:
        parts = (field_in(dtype, name) for name in dtype.names)
        return [leaf for inner, start in parts for leaf in leaves_of(inner, offset + start)]
    base = dtype.base
    if base.isnative and base.kind in "mM":
        return [Leaf(offset, base, _TICKS, dtype.shape)]
    with contextlib.suppress(KeyError):
        if base.isnative and element_of(base):
            return [Leaf(offset, base, base, dtype.shape)]
    return [Leaf(offset, dtype, _BYTE, (dtype.itemsize,))]


def field_in(dtype: DType, name: str) -> tuple[DType, int]:
    assert dtype.fields
    return dtype.fields[name][:2]


def is_modelled(dtype: DType) -> bool:
    """Whether it has fields, of which none is empty, holds objects or overlaps another."""
    if not dtype.names or dtype.hasobject or len(dtype.fields or ()) != len(dtype.names):
        return False
    end = 0
    for leaf in sorted(leaves_of(dtype), key=lambda leaf: leaf.offset):
        size = leaf.stored.itemsize * int(np.prod(leaf.shape))
        if leaf.offset < end or not size:
            return False
        end = leaf.offset + size
    return True


def flattened(dtype: DType) -> DType:
    """The dtype of the same size whose fields are the leaves, as compiled code holds them."""
    leaves = leaves_of(dtype)
    return np.dtype(
        {
            "names": [f"f{position}" for position in range(len(leaves))],
            "formats": [np.dtype((leaf.stored, leaf.shape)) for leaf in leaves],
            "offsets": [leaf.offset for leaf in leaves],
            "itemsize": dtype.itemsize,
        }
    )


@entity
class NewRecords:
    """Records that the function has made. They are put together only when Python needs them."""

    dtype: DType
    shape: Sizes
    storages: Sequence[Storage]


def gather_fields(dtype: DType, storages: Sequence[Storage]) -> None:
    """Make storages the fields of new records, which are dense in the order of their axes."""
    leaves, stored = leaves_of(dtype), storages[0].value.shape
    records = NewRecords(dtype, stored[: len(stored) - len(leaves[0].shape)], storages)
    outer = tuple(dtype.itemsize * stride for stride in dense_strides(records.shape))
    for leaf, storage in zip(leaves, storages, strict=True):
        inner = (leaf.stored.itemsize * stride for stride in dense_strides(leaf.shape))
        storage.field = Field(records, Strided(leaf.offset, storage.value.shape, (*outer, *inner)))


def new_fields(dtype: DType, values: Sequence[Value]) -> Iterator[TracedArray]:
    """The fields of new records in C order. They are stored apart, but have NumPy's strides."""
    storages = list(map(Storage, values))
    gather_fields(dtype, storages)
    for leaf, storage in zip(leaves_of(dtype), storages, strict=True):
        shape = storage.value.shape
        outer = dense_strides(shape[: len(shape) - len(leaf.shape)])
        strides = field_strides(outer, dtype.itemsize, leaf.stored.itemsize, leaf.shape)
        yield TracedArray(storage, View.of(shape, range(len(shape)), strides))


@recipe_for.register(NewRecords)
def _assembly(made: NewRecords) -> Recipe:
    fields = (new_array(storage.value) for storage in made.storages)
    cost = sum(_FIELD_COST + _ELEMENT_COST * product(each.value.shape) for each in made.storages)
    assemble = priced(_assembled, _VIEW_COST + cost)
    return Recipe(assemble, (made.dtype, flattened(made.dtype), python_ints(made.shape), *fields))


def _assembled(dtype: DType, flat: DType, shape: tuple[int, ...], *fields: Array) -> Array:
    records = np.zeros(shape, dtype)
    leaves: Array = records.view(flat)
    for name, field in zip(flat.names or (), fields, strict=True):
        leaves[name] = field
    return records


def view_recipe(field: TracedArray, dtype: DType, rank: int, offset: int = 0) -> Recipe:
    """A view of records, with a field's first `rank` axes. The field lies `offset` bytes in."""
    within, layout = field.storage.field, byte_layout(field)
    if within is None or layout is None:
        raise Unsupported("handing this view of records to Python")
    field.check_plain()
    shape, strides = layout.shape[:rank], layout.strides[:rank]
    first = (layout.offset - offset) * minimum(product(shape), 1)  # An empty view's may be wild.
    position = python_int(first), python_ints(shape), python_ints(strides)
    parts = within.records, dtype, *position, field.view_of_storage.is_read_only
    return Recipe(priced(_view, _VIEW_COST), parts)


@recipe_for.register(TracedArray)
def _field_recipe(made: TracedArray) -> Recipe:
    return view_recipe(made, made.dtype, made.ndim)


def _view(
    records: Array,
    dtype: DType,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    is_read_only: bool,
) -> Array:
    is_writable = records.flags.writeable and not is_read_only
    return array_at(records.ctypes.data + offset, shape, strides, dtype, records, is_writable)
