"""Other kinds of array, which a function sees as ndarrays over the same memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.types import Array
from ..errors import refusal

# Python's own meaning for these differs too much from an array's.
_NOT_ARRAYS = (np.ndarray, np.generic, bytes, bytearray, str)


def _of_buffer(given: Any) -> Array:
    return np.asarray(memoryview(given))


def _of_dlpack(given: Any) -> Array:
    return np.from_dlpack(given)


def ndarray_view(given: Any) -> Callable[[Any], Array] | None:
    """The function that views such an object without a copy, if it is an array."""
    if type(given) is np.memmap:
        return np.asarray
    if issubclass(type(given), _NOT_ARRAYS) or callable(given):
        return None
    if hasattr(type(given), "__dlpack__"):
        try:
            _of_dlpack(given)
        except (BufferError, RuntimeError, TypeError) as error:
            raise refusal(
                f"NumPy cannot view this {type(given).__name__} ({str(error).rstrip('.')})",
                "Pass an array that is in the CPU's memory.",
            ) from None
        return _of_dlpack
    try:
        _of_buffer(given)
    except (BufferError, TypeError, ValueError):
        return None
    return _of_buffer
