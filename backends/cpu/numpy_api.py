"""All that generated code assumes about the C structures of CPython and NumPy."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from ...ir.targets import find_ufunc, loop_position

# Byte offsets of fields. `runtime/python.ll` spells out the whole of an ndarray.
OBJECT_TYPE = 8
SCALAR_VALUE = 16
LIST_ITEMS = 24
ARRAY_DATA = 16
ARRAY_SHAPE = 32
ARRAY_STRIDES = 40

ALIGNED = 0x100
WRITEABLE = 0x400
FASTCALL_WITH_KEYWORDS = 0x82

_API_SLOTS = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}


class MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Ufunc(ctypes.Structure):
    _fields_ = (
        ("header", ctypes.c_void_p * 2),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


def python_function(name: str, returns: Any, *parameters: Any) -> Any:
    """A function of CPython's C API."""
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


def addresses() -> dict[str, int]:
    """What the runtime links to in NumPy."""
    unwrap = python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    table = ctypes.cast(unwrap(_multiarray_umath._ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p))
    return {"PyArray_Type": id(np.ndarray)} | {name: table[k] for name, k in _API_SLOTS.items()}


def inner_loop(name: str, dtypes: Sequence[np.dtype[Any]]) -> tuple[str, int, int | None]:
    """A symbol for a ufunc's loop over these operand types, its address, and its data's."""
    ufunc, codes = find_ufunc(name), "".join(dtype.char for dtype in dtypes)
    position = ufunc and loop_position(ufunc, dtypes)
    assert position is not None, f"{name} has no loop for {codes}"
    fields = _Ufunc.from_address(id(ufunc))
    data = fields.data[position] if fields.data else None
    return f"numpy.{name}.{codes}", fields.functions[position], data
