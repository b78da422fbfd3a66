"""From the status with which generated code has failed to a `Failure` for Python."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....ir.core import Location
from ....ir.signature import Failure, array_at
from ....ir.support.tracebacks import traceback_to
from ....ir.types import Array, Tensor
from ...signals import interruption_behind
from ..llvm import Code, Ref, i64

OUT_OF_MEMORY = 1
PYTHON_EXCEPTION = 2
FIRST_CHECK = 3
# The context is the runtime's `Context`, which ends in the integers of an error.
SHOWN_OFFSET = 32
# The scalars of an exit that are read as Python's. Others go through NumPy.
_STRUCT_CODES = {"int64": "q", "float64": "d", "bool": "?7x"}


class Check(NamedTuple):
    error: type[BaseException]
    message: str
    # How many integers the message shows.
    shown_count: int
    location: Location | None

    def exception(self, shown: bytes) -> BaseException:
        integers = np.frombuffer(shown, np.int64, self.shown_count).tolist()
        error = self.error(self.message.format(*integers))
        return error.with_traceback(traceback_to(self.location))


def failure_of(
    checks: Sequence[Check], status: int, shown: bytes, pending: BaseException
) -> Failure:
    if status == PYTHON_EXCEPTION:
        return Failure.of(interruption_behind(pending))
    if status == OUT_OF_MEMORY:
        return Failure.of(MemoryError("unable to allocate an array"))
    check = checks[status - FIRST_CHECK]
    return Failure(functools.partial(check.exception, shown), True, check.location)


def emit_failure(code: Code, maker: Ref, status: Ref, context: Ref, most_shown: int) -> Ref:
    """Call `maker`, which is `failure_of` for some checks. It takes over any pending exception."""
    code.call("void", "sw_retake_gil", context)
    pending = code.call("ptr", "sw_take_exception")
    number = code.call("ptr", "PyLong_FromLongLong", code.cast("zext", status, "i64"))
    shown = code.offset(context, "i8", SHOWN_OFFSET), i64(8 * most_shown)
    arguments = [number, code.call("ptr", "PyBytes_FromStringAndSize", *shown), pending]
    return code.call("ptr", "sw_call_and_drop", maker, code.array(arguments), i64(3))


class ExitLayout:
    """Where an exit's state is in memory. An array is its address, sizes and byte strides."""

    def __init__(self, number: int, types: Sequence[Tensor]) -> None:
        self._number, self._types = number, [(each.rank, each.element.dtype) for each in types]
        codes = [
            f"{8 + 16 * rank}s" if rank else _STRUCT_CODES.get(dtype.name, "16s")
            for rank, dtype in self._types
        ]
        self._format = f"={''.join(codes)}"
        self._others = [k for k, each in enumerate(codes) if each.endswith("s")]
        self.sizes = [struct.calcsize(f"={each}") for each in codes]
        self._size = sum(self.sizes)

    def __call__(self, failure: Failure, address: int) -> None:
        """Raise the failure with the state, while the arrays are still allocated."""
        state = list(struct.unpack(self._format, ctypes.string_at(address, self._size)))
        for k in self._others:
            state[k] = _copy(state[k], *self._types[k])
        failure.number, failure.state = self._number, state
        raise failure


def _copy(raw: bytes, rank: int, dtype: np.dtype[np.generic]) -> Array | np.generic:
    if not rank:
        return np.frombuffer(raw, dtype, 1)[0]  # type: ignore[no-any-return]
    address, *sizes = struct.unpack(f"={1 + 2 * rank}q", raw)
    if 0 in (shape := tuple(sizes[:rank])):
        return np.empty(shape, dtype)
    strides = tuple(step * (n > 1) for n, step in zip(shape, sizes[rank:], strict=True))
    return array_at(address, shape, strides, dtype, None, False).copy()
