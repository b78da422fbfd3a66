"""All that generated code assumes about the C structures of CPython and NumPy."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from ...ir.host.targets import find_ufunc, loop_position
from ...ir.types import Array
from .support import UnsupportedPlatform

T = TypeVar("T")

IS_CPYTHON = sys.implementation.name == "cpython"
# Byte offsets of fields, which follow a header whose size depends on how Python was built.
# `runtime/python/objects.h` spells out the whole of an ndarray.
HEADER = object.__basicsize__ if IS_CPYTHON else 0
OBJECT_TYPE = HEADER - 8
SCALAR_VALUE = HEADER
LIST_ITEMS = HEADER + 8
TYPE_FLAGS = HEADER + 152
ARRAY_DATA = HEADER
ARRAY_RANK = HEADER + 8
ARRAY_SHAPE = HEADER + 16
ARRAY_STRIDES = HEADER + 24
ARRAY_DTYPE = HEADER + 40
ARRAY_FLAGS = HEADER + 48
ARRAY_HANDLER = HEADER + 72
DTYPE_ITEM_SIZE = HEADER + 24
CAPSULE_POINTER = HEADER

ABI_MAJOR = 2
OWNS_DATA = 0x4
ALIGNED = 0x100
WRITEABLE = 0x400
FASTCALL_WITH_KEYWORDS = 0x82

ERROR_STATE = _multiarray_umath._extobj_contextvar

API_SLOTS = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}
# Slots of the C API that only some code needs, and of a dtype's `PyArray_ArrFuncs`.
PARTITION, ARGPARTITION, _FUNCTIONS_OF_DTYPE = 296, 297, 365
_SORTS, _ARGSORTS, _STABLE = 33, 36, 2


class MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class Ufunc(ctypes.Structure):
    _fields_ = (
        ("header", ctypes.c_char * HEADER),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


def require_cpython() -> None:
    if not IS_CPYTHON:
        raise UnsupportedPlatform(
            f"Stridewise needs CPython, and this is {sys.implementation.name}"
        )


def immortal(resource: T) -> T:
    """Never free an object: native code may use it even while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(resource))
    return resource


def stop_counting(thing: object) -> None:
    """Spare threads the fight over an immortal object's count. Python 3.15 makes this public."""
    name = "PyUnstable_SetImmortal" if sys.version_info >= (3, 15) else "_Py_SetImmortal"
    python_function(name, None, ctypes.py_object)(thing)


def python_function(name: str, returns: Any, *parameters: Any) -> Any:
    """A function of CPython's C API."""
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


def method_def(name: bytes, address: int) -> MethodDef:
    """It is never freed: the collector reads it after clearing whatever else could own it."""
    return immortal(MethodDef(name, address, FASTCALL_WITH_KEYWORDS))


def native_function(method: MethodDef, itself: object) -> Callable[..., object]:
    pointer, anything = ctypes.c_void_p, ctypes.py_object
    new_function = python_function("PyCFunction_NewEx", anything, pointer, anything, pointer)
    function: Callable[..., object] = new_function(ctypes.addressof(method), itself, None)
    return function


@functools.cache
def function_table() -> Any:
    unwrap = python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    return ctypes.cast(unwrap(_multiarray_umath._ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p))


def addresses() -> dict[str, int]:
    """What the runtime links to in NumPy."""
    table = function_table()
    return {"PyArray_Type": id(np.ndarray)} | {name: table[k] for name, k in API_SLOTS.items()}


def api_function(slot: int) -> int:
    return int(function_table()[slot])


def sort_function(dtype: str, gives_indices: bool, is_stable: bool) -> int:
    """The address of the function with which NumPy sorts one row."""
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object)
    functions = signature(api_function(_FUNCTIONS_OF_DTYPE))(np.dtype(dtype))
    return int(functions[(_ARGSORTS if gives_indices else _SORTS) + _STABLE * is_stable])


def wants_huge_pages() -> bool:
    return bool(_multiarray_umath._get_madvise_hugepage())


def reporting_bits(kinds: Collection[str]) -> int:
    """Each kind of error has three bits for its mode, in which 0 ignores and 1 warns."""
    order = ("divide", "over", "under", "invalid")
    return sum(0o6 << 3 * k for k, kind in enumerate(order) if kind in kinds)


def data_address(array: Array) -> int:
    return array.ctypes.data


def _loop(name: str, dtypes: Sequence[np.dtype[Any]]) -> tuple[Ufunc, int]:
    ufunc = find_ufunc(name)
    position = ufunc and loop_position(ufunc, dtypes)
    assert position is not None, f"{name} has no loop for {dtypes}"
    return Ufunc.from_address(id(ufunc)), position


def inner_loop(name: str, dtypes: Sequence[np.dtype[Any]]) -> int:
    """The address of a ufunc's loop over these operand types."""
    fields, position = _loop(name, dtypes)
    return int(fields.functions[position])


def loop_data(name: str, dtypes: Sequence[np.dtype[Any]]) -> int:
    """The address that such a loop is to be passed, which may be null."""
    fields, position = _loop(name, dtypes)
    return int(fields.data[position] or 0) if fields.data else 0
