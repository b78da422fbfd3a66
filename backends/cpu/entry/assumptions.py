"""A quick look at sample objects, to see that they lie in memory as generated code expects."""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import numpy_api as api
from ..support import UnsupportedPlatform


def check_assumptions() -> None:
    for what, holds in _assumptions():
        require_assumption(what, holds)


def require_assumption(what: str, holds: bool) -> None:
    if not holds:
        versions = f"Python {platform.python_version()} and NumPy {np.__version__}"
        raise UnsupportedPlatform(f"{what} is not as Stridewise expects, with {versions}")


def _field(thing: object, offset: int, kind: Any = ctypes.c_ssize_t) -> Any:
    return kind.from_address(id(thing) + offset).value


def _assumptions() -> Iterator[tuple[str, bool]]:
    """A pointer is followed only once the fields on both sides of it have been found."""
    yield "the object header", _field(1.5, api.OBJECT_TYPE) == id(float)
    for number in (1.5, np.float64(1.5), 1.5 + 0j):
        yield "a scalar", _field(number, api.SCALAR_VALUE, ctypes.c_double) == 1.5
    items = [None, ..., None]
    yield "a list", _field(items, api.LIST_ITEMS - 8) == len(items)
    yield "a list", (ctypes.c_ssize_t * 3).from_address(_field(items, api.LIST_ITEMS))[1] == id(...)

    table = api.function_table()
    yield "NumPy's ABI version", ctypes.CFUNCTYPE(ctypes.c_uint)(table[0])() >> 24 == api.ABI_MAJOR
    yield "NumPy's function table", table[2] == id(np.ndarray)
    array = np.empty((3, 5), np.float32)
    found = [_field(array, api.ARRAY_DATA), _field(array, api.ARRAY_DTYPE)]
    found += [_field(array, offset, ctypes.c_int) for offset in (api.ARRAY_RANK, api.ARRAY_FLAGS)]
    yield "an ndarray", found == [array.ctypes.data, id(array.dtype), 2, array.flags.num]
    for offset, expected in ((api.ARRAY_SHAPE, array.shape), (api.ARRAY_STRIDES, array.strides)):
        entries = (ctypes.c_ssize_t * 2).from_address(_field(array, offset))
        yield "an ndarray", tuple(entries) == expected
    flags = api.OWNS_DATA | api.ALIGNED | api.WRITEABLE
    yield "an ndarray's flags", array.flags.num & flags == flags
    yield "an ndarray's size", np.ndarray.__basicsize__ >= api.ARRAY_HANDLER + 8
    has_handler = [_field(each, api.ARRAY_HANDLER) != 0 for each in (array, array.T)]
    yield "an ndarray's memory handler", has_handler == [True, False]
    yield "a dtype", _field(array.dtype, api.DTYPE_ITEM_SIZE) == array.itemsize
    yield "a ufunc", list(api.Ufunc.from_address(id(np.matmul)).counts)[:3] == [2, 1, 3]
    with np.errstate(divide="ignore", over="warn", under="raise", invalid="log"):
        capsule = api.ERROR_STATE.get()
    unwrap = api.python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    state = unwrap(capsule, b"numpy.ufunc.extobj")
    yield "a capsule", _field(capsule, api.CAPSULE_POINTER) == state
    yield "NumPy's error state", ctypes.c_int.from_address(state).value == 0o5210
