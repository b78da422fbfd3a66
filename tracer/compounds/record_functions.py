"""NumPy's functions that make, copy and join arrays of records."""

from __future__ import annotations

import copy
from collections.abc import Callable

import numpy as np

from ..arrays.arguments import counts, python_ints
from ..arrays.types import DType, DTypeLike, ShapeLike
from ..python.calls import call
from ..python.library import as_operand
from .base import define_queries
from .record_layouts import is_modelled, leaves_of
from .records import TracedRecords

implements, unsupported = TracedRecords.implements, TracedRecords.unsupported
define_queries(TracedRecords)


def _array(given: object) -> TracedRecords:
    if type(given) is not TracedRecords or given.is_scalar:
        raise unsupported("making an array")
    return given


def _allocated(
    allocate: Callable[..., object], shape: ShapeLike, dtype: DTypeLike, cls: type = np.ndarray
) -> TracedRecords:
    records = np.dtype(dtype)
    if not is_modelled(records) or records.type not in (np.void, np.record):
        raise unsupported("this dtype")
    sizes = python_ints(counts(as_operand(shape)))
    arrays = [call(allocate, (*sizes, *leaf.shape), leaf.stored) for leaf in leaves_of(records)]
    return TracedRecords.holding(records, arrays, cls)


def _define_allocation(allocate: Callable[..., object], like: Callable[..., object]) -> None:
    def allocated_like(a: object, /) -> TracedRecords:
        model = _array(a).copied()
        return _allocated(allocate, python_ints(model.sizes), model.dtype, model.python_type)

    implements(allocate)(lambda shape, dtype: _allocated(allocate, shape, dtype))
    implements(like)(allocated_like)


_define_allocation(np.zeros, np.zeros_like)
_define_allocation(np.empty, np.empty_like)


def _as_records(dtype: DTypeLike) -> DType:
    """The dtype that a recarray takes, whose elements have their fields as attributes."""
    records: DType = np.empty(0, dtype).view(np.recarray).dtype
    return records


@implements(np.recarray)
def _recarray(shape: ShapeLike, dtype: DTypeLike) -> TracedRecords:
    return _allocated(np.empty, shape, _as_records(dtype), np.recarray)


@implements("copy")
def _copy(self: TracedRecords) -> TracedRecords:
    return TracedRecords.holding(self.dtype, self.fields, self.python_type)


@implements(copy.copy, copy.deepcopy)
def _copy_in_order(x: object) -> TracedRecords:
    return _array(x).copied()


@implements(np.asarray)
def _asarray(a: object, /) -> TracedRecords:
    records = _array(a)
    return records if records.python_type is np.ndarray else _view(records, np.ndarray)


@implements(np.array, np.copy)
def _new_array(a: object, /) -> TracedRecords:
    return _asarray(a).copied()


@implements("view")
def _view(self: object, cls: object, /) -> TracedRecords:
    records = _array(self)
    if cls is not np.ndarray and cls is not np.recarray:
        raise unsupported("this view")
    return records.viewed(records.dtype if cls is np.ndarray else _as_records(records.dtype), cls)


@implements(np.concatenate)
def _concatenate(arrays: object, /) -> TracedRecords:
    pieces = list(map(_array, arrays if isinstance(arrays, list | tuple) else [None]))
    dtype = pieces[0].dtype
    is_alike = all(x.form == pieces[0].form and len(x.sizes) == 1 for x in pieces)
    # NumPy drops the gaps between fields, and puts them in order.
    if not is_alike or np.result_type(dtype, dtype) != dtype or dtype.type is not np.void:
        raise unsupported("joining unlike arrays")
    columns = zip(*(each.fields for each in pieces), strict=True)
    return TracedRecords.holding(dtype, [call(np.concatenate, x) for x in columns], np.ndarray)
