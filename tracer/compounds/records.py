"""Arrays of records, and single records, which are views of their arrays as in NumPy."""

from __future__ import annotations

import copy
import operator
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar, Self, cast

import numpy as np

from ...ir.sizes import Sizes
from ...ir.types import Array
from ..arrays.broadcasting import uninitialized
from ..arrays.indexing import Index, is_basic
from ..arrays.types import DType
from ..arrays.values import TracedArray, copy_of, python_type_of
from ..capture import COMPOUNDS, Recipe, World
from ..context import current_trace
from ..outputs import recipe_for
from ..places import Place
from ..python.library import as_operand
from ..python.operations import as_key, get_item, set_item
from ..python.scalars import type_of
from .base import ArrayCompound, Model
from .dates import TracedDates
from .record_layouts import (
    Leaf,
    NewRecords,
    field_in,
    flattened,
    gather_fields,
    is_modelled,
    leaves_of,
    new_fields,
    view_recipe,
)

_INDEX = np.dtype(np.intp)


class TracedRecords(ArrayCompound):
    """`fields` has an array for each leaf of the dtype, with the records' axes and then its own."""

    models: ClassVar[dict[object, Model]] = {}
    noun = "records"

    def __init__(self, dtype: DType, fields: Sequence[TracedArray], python_type: type) -> None:
        self.dtype, self.fields, self.python_type = dtype, tuple(fields), python_type
        self.leaves = leaves_of(dtype)

    @classmethod
    def holding(cls, dtype: DType, arrays: Sequence[TracedArray], python_type: type) -> Self:
        """New records in C order, with copies of the arrays as their fields."""
        leaves, shape = leaves_of(dtype), arrays[0].sizes
        shape = shape[: len(shape) - len(leaves[0].shape)]
        values = [
            current_trace().reshaped_as(copy_of(array, range(array.ndim)).read(), shape + x.shape)
            for x, array in zip(leaves, arrays, strict=True)
        ]
        return cls(dtype, list(new_fields(dtype, values)), python_type)

    @property
    def form(self) -> Hashable:
        return self.dtype, self.dtype.type, self.python_type

    @property
    def sizes(self) -> Sizes:
        sizes = self.fields[0].sizes
        return sizes[: len(sizes) - len(self.leaves[0].shape)]

    @property
    def is_scalar(self) -> bool:
        return issubclass(self.python_type, np.void)

    def parts(self) -> tuple[TracedArray, ...]:
        return self.fields

    def with_parts(self, parts: Sequence[object]) -> Self:
        fields = cast("Sequence[TracedArray]", parts)
        if not any(field.storage.field for field in fields):
            gather_fields(self.dtype, [field.storage for field in fields])
        return type(self)(self.dtype, fields, self.python_type)

    def viewed(self, dtype: DType, python_type: type, fields: Sequence[TracedArray] = ()) -> Self:
        views = [field.viewed(field.view_of_storage) for field in fields or self.fields]
        return type(self)(dtype, views, python_type)

    # ---- Fields

    def _fields_under(self, name: str) -> Sequence[TracedArray]:
        names = self.dtype.names or ()
        if name not in names:
            raise self.unsupported(f"the missing field {name!r}")
        dtypes = (field_in(self.dtype, each)[0] for each in names[: names.index(name) + 1])
        *before, count = (len(leaves_of(dtype)) for dtype in dtypes)
        return self.fields[sum(before) :][:count]

    def field(self, name: str) -> TracedArray | TracedDates | TracedRecords:
        """A view of a field. That of a single record is an array too."""
        fields, (dtype, _) = self._fields_under(name), field_in(self.dtype, name)
        if dtype.names:
            if self.python_type not in (np.ndarray, np.void):
                raise self.unsupported("a nested field")
            return self.viewed(dtype, self.python_type, fields)
        if (leaf := leaves_of(dtype)[0]).is_bytes:
            raise self.unsupported(f"a field of dtype {dtype}")
        view = fields[0].viewed(fields[0].view_of_storage)
        return view if leaf.dtype == leaf.stored else TracedDates(view, leaf.dtype)

    def _name_for(self, key: object) -> str | None:
        if type_of(key) is str:
            return cast(str, as_key(key))
        if not self.is_scalar:
            return None
        names = self.dtype.names or ()
        if type(key) is not int or not -len(names) <= key < len(names):
            raise self.unsupported("this subscript")
        return names[key]

    def _selected(self, key: object) -> TracedRecords | None:
        """The view that a list of names gives."""
        if type(key) is not list or not key or any(type(name) is not str for name in key):
            return None
        if self.python_type is not np.ndarray or len(set(key)) < len(key):
            raise self.unsupported("this list of fields")
        fields = [field for name in key for field in self._fields_under(name)]
        return self.viewed(np.empty(0, self.dtype)[key].dtype, np.ndarray, fields)

    def attribute(self, name: str) -> object:
        if self._is_field_attribute(name):
            return self.model_getitem(name)
        if name in ("dtype", "itemsize"):
            return self.dtype if name == "dtype" else self.dtype.itemsize
        return super().attribute(name)

    def _is_field_attribute(self, name: str) -> bool:
        has_attributes = self.python_type in (np.recarray, np.record)
        is_field = has_attributes and name in (self.dtype.names or ())
        return is_field and not hasattr(self.python_type, name)

    def model_setattr(self, name: str, value: object) -> None:
        if not self._is_field_attribute(name):
            raise self.unsupported(f"assigning to `{name}`")
        self.model_setitem(name, value)

    # ---- Subscripts

    def _keys(self, key: object) -> tuple[list[tuple[Index, ...]], bool]:
        """A key for each field, which leaves its own axes alone, and whether they give views."""
        given = as_operand(key, _INDEX)
        entries: tuple[Index, ...] = given if type(given) is tuple else (given,)
        for entry in entries:
            is_rank_zero = isinstance(entry, TracedArray) and not entry.is_scalar and not entry.ndim
            if is_rank_zero or type(entry) is str:
                raise self.unsupported("this subscript")
        is_view = all(map(is_basic, entries))
        full = entries if any(entry is ... for entry in entries) else (*entries, ...)
        keys = [
            (*full, *(slice(None),) * len(leaf.shape)) if leaf.shape or is_view else entries
            for leaf in self.leaves
        ]
        return keys, is_view

    def model_getitem(self, key: object) -> object:
        if (name := self._name_for(key)) is not None:
            field = self.field(name)
            is_element = self.is_scalar and not field.sizes and type(field) is not TracedRecords
            return get_item(field, ()) if is_element else field
        if (selected := self._selected(key)) is not None:
            return selected
        keys, is_view = self._keys(key)
        fields = [field[each] for field, each in zip(self.fields, keys, strict=True)]
        made = TracedRecords(self.dtype, fields, self.python_type)
        if not is_view:
            return made.copied()
        if not made.sizes and not any(x is ... for x in (key if type(key) is tuple else [key])):
            made.python_type = self.dtype.type
        return made

    def copied(self) -> TracedRecords:
        """A copy in the same memory order, which must be C's."""
        order = [axis for axis in self.fields[0].memory_order if axis < len(self.sizes)]
        if order != sorted(order):
            raise self.unsupported("a copy that is not in C order")
        return self.holding(self.dtype, self.fields, self.python_type)

    def model_setitem(self, key: object, value: object) -> None:
        if (name := self._name_for(key)) is not None:
            field = self.field(name)
            if type(field) is TracedRecords:
                field.store((), value)
            else:
                set_item(field, () if self.is_scalar and not field.sizes else ..., value)
        elif (selected := self._selected(key)) is not None:
            selected.store((), value)
        else:
            self.store(key, value)

    def store(self, key: object, value: object) -> None:
        """All of the value is read and converted before the first field is written."""
        keys, _ = self._keys(key)
        sources = self._converted(value)
        for field, each, source in zip(self.fields, keys, sources, strict=True):
            field[each] = source

    def _converted(self, value: object) -> list[TracedArray]:
        if type(value) is TracedRecords:
            ours, theirs = (_outline(each.dtype) for each in (self, value))
            if ours != theirs:
                raise self.unsupported("a cast")
            return list(map(copy_of, value.fields))
        names = self.dtype.names or ()
        if type(value) is tuple and len(value) == len(names) and not _is_nested(self.dtype):
            return [_as_leaf(*pair) for pair in zip(value, self.leaves, strict=True)]
        if type(value) in (int, float, bool):
            return [_as_leaf(value, leaf) for leaf in self.leaves]
        raise self.unsupported(f"assigning a {python_type_of(value).__name__} to the fields")

    def model_len(self) -> object:
        return len(self.dtype.names or ()) if self.is_scalar else super().model_len()

    def __len__(self) -> int:
        return len(self.dtype.names or ()) if self.is_scalar else super().__len__()

    def model_iter(self) -> tuple[object, ...]:
        names = self.dtype.names or ()
        return tuple(map(self.model_getitem, names)) if self.is_scalar else self.refuse()

    def __iter__(self) -> Iterator[object]:
        return iter(self.model_iter()) if self.is_scalar else super().__iter__()


def _outline(dtype: DType) -> object:
    """Equal for the dtypes between which NumPy assigns field by field, with no cast."""
    return [_outline(field_in(dtype, name)[0]) for name in dtype.names] if dtype.names else dtype


def _is_nested(dtype: DType) -> bool:
    return any(field_in(dtype, name)[0].names for name in dtype.names or ())


def _as_leaf(value: object, leaf: Leaf) -> TracedArray:
    if leaf.is_bytes:
        if type(value) not in (str, bytes) or leaf.dtype.kind not in "SU":
            raise TracedRecords.unsupported(f"a field of dtype {leaf.dtype}")
        value = np.array([value], leaf.dtype).view(np.uint8).tolist()
    held = uninitialized(leaf.shape, leaf.stored)
    is_dates = leaf.dtype != leaf.stored and not leaf.is_bytes
    set_item(TracedDates(held, leaf.dtype) if is_dates else held, ... if leaf.shape else (), value)
    return held


@recipe_for.register(TracedRecords)
def _records_recipe(made: TracedRecords) -> Recipe:
    first, rank = made.fields[0], len(made.sizes)
    _, *others = {x.storage.field and id(x.storage.field.records) for x in made.fields}
    if others or not (within := first.storage.field):
        raise made.unsupported("handing Python this view")
    array: object = view_recipe(first, made.dtype, rank, made.leaves[0].offset)
    dtypes = made.dtype, made.dtype.type
    if type(new := within.records) is NewRecords and (new.dtype, new.dtype.type) == dtypes:
        order = first.view_of_storage.stored_order(first.storage.value.shape)
        array = new if order == tuple(range(first.ndim)) else array
    if made.is_scalar:
        return Recipe(operator.getitem, (array, ()))
    return Recipe(_as_class, (array, made.python_type))


def _as_class(records: Array, cls: type[Array]) -> Array:
    return records if cls is np.ndarray else records.view(cls)


def _capture(world: World, given: Array | np.void, place: Place) -> TracedRecords | None:
    kind, is_scalar = type(given), isinstance(given, np.void)
    if kind not in (np.ndarray, np.recarray, np.void, np.record) or not is_modelled(given.dtype):
        return None
    # Its names can be assigned to.
    dtype = copy.deepcopy(given.dtype)
    is_apart = any(stride % dtype.itemsize for stride in given.strides)
    if is_apart or (is_scalar and given.base is None) or dtype.type not in (np.void, np.record):
        return None
    world.expect_type(place, given)
    world.expect_equal(place.attribute("dtype"), dtype)
    world.expect(place.attribute("dtype").attribute("type"), dtype.type)
    if is_scalar:  # NumPy views only a record that is part of an array.
        world.expect(place.attribute("base").then(operator.is_, None), False)
    plain, at = np.asarray(given), place if kind is np.ndarray else place.then(np.asarray)
    if not plain.ndim:
        world.expect_equal(at.attribute("ndim"), 0)
        plain, at = plain[None], at.item(None)
    leaves = leaves_of(dtype)
    if any(x.dtype != x.stored for x in leaves) or _is_nested(dtype):
        plain, at = plain.view(flat := flattened(dtype)), at.then(np.ndarray.view, flat)
    fields = world.inputs.fields(plain, at)
    fields = fields if given.ndim else [field[0, ...] for field in fields]
    return world.remember(TracedRecords(dtype, fields, kind), given, place)


COMPOUNDS.append(_capture)
