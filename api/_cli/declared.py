"""From the types of a function's arguments, as given on the command line, to its trace."""

from __future__ import annotations

import ast
import ctypes
import math
import mmap
import re
import sys
import weakref
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._jit import Jitted
from .._pipeline import Lowered
from ..ir.sizes import TYPICAL_EXTENT
from ..ir.types import Array
from ..tracer import Policy, trace
from ..tracer.errors import Break
from ..tracer.history import History
from ..tracer.places import Place

_DTYPES = {
    **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
    **{"bool": "?", "c64": "c8", "c128": "c16"},
}
_ARRAY = re.compile(r"(\w+)\[([\w\s,]*)\]", re.ASCII)
# A symbolic size is traced with an example, from this one up. It also stands for an `int`.
_FIRST_EXAMPLE = 64
# Examples take only addresses, of which a process has 128 TiB.
_MOST_EXAMPLE_BYTES = 2**45


class _ArrayType(NamedTuple):
    dtype: np.dtype[np.generic]
    sizes: list[str]

    @staticmethod
    def parse(text: str) -> _ArrayType | None:
        if (found := _ARRAY.fullmatch(text)) and found[1] in _DTYPES:
            return _ArrayType(np.dtype(_DTYPES[found[1]]), found[2].replace(",", " ").split())
        return None

    def shape(self, examples: Mapping[str, int]) -> list[int]:
        return [examples.get(size) or int(size) for size in self.sizes]

    def bytes(self, examples: Mapping[str, int]) -> int:
        return self.dtype.itemsize * math.prod(self.shape(examples))

    def example(self, examples: Mapping[str, int]) -> Array:
        """Zeros that take no memory, since a trace does not touch them."""
        try:
            return np.zeros(self.shape(examples), self.dtype)
        except MemoryError:
            return np.ndarray(self.shape(examples), self.dtype, _addresses(self.bytes(examples)))


def _addresses(size: int) -> memoryview:
    """A range of them, with no memory behind it."""
    if sys.platform != "win32":
        no_reserve = 0x4000 if sys.platform == "linux" else 0
        return memoryview(mmap.mmap(-1, size, mmap.MAP_PRIVATE | no_reserve))
    reserve, read_write, release, kind = 0x2000, 0x4, 0x8000, ctypes.c_char * size
    system = ctypes.WinDLL("kernel32")
    system.VirtualAlloc.restype = ctypes.c_void_p
    if not (start := system.VirtualAlloc(None, ctypes.c_size_t(size), reserve, read_write)):
        raise ctypes.WinError()
    reserved = kind.from_address(start)
    weakref.finalize(reserved, system.VirtualFree, ctypes.c_void_p(start), None, release)
    return memoryview(reserved)


def _examples_for(arrays: Sequence[_ArrayType]) -> dict[str, int]:
    """A different value for each named size: the usual ones, or less if the arrays need that."""
    names = dict.fromkeys(size for each in arrays for size in each.sizes if not size.isdecimal())
    for first in range(_FIRST_EXAMPLE, 1, -1):
        examples = {name: value for value, name in enumerate(names, first)}
        if sum(each.bytes(examples) for each in arrays) <= _MOST_EXAMPLE_BYTES:
            break
    return examples


class Declared(History):
    """Arguments made from their types. Just the sizes that have names are symbolic."""

    def __init__(self, types: Sequence[str]) -> None:
        super().__init__(dynamic=False)
        self.types = [text.strip() for text in types]
        parsed = enumerate(map(_ArrayType.parse, self.types))
        self._arrays = {position: array for position, array in parsed if array}
        self._examples = _examples_for(list(self._arrays.values()))
        self._is_named: dict[object, list[bool]] = {
            ("argument", position): [size in self._examples for size in array.sizes]
            for position, array in self._arrays.items()
        }
        self.arguments = tuple(map(self._argument, range(len(types))))

    def _argument(self, position: int) -> object:
        text = self.types[position]
        if text in _DTYPES:
            return np.dtype(_DTYPES[text]).type(1)
        if text in ("int", "float"):
            return _FIRST_EXAMPLE if text == "int" else 1.0
        if position in self._arrays:
            try:
                return self._arrays[position].example(self._examples)
            except (OSError, OverflowError, ValueError):
                raise ValueError(
                    f"{text!r} is larger than any array that this process could address"
                ) from None
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            kinds = ", ".join(_DTYPES)
            raise ValueError(
                f"{text!r} is no type, such as 'f32[n,128]', of one of {kinds}"
            ) from None

    def varying_sizes(self, place: Place, array: Array) -> list[bool]:
        return self._is_named.get(place.path) or [False] * array.ndim

    def is_varying_int(self, place: Place, value: int) -> bool:
        return place.is_passed and self.is_typed(int(str(place.path[1])))

    def is_typed(self, position: int) -> bool:
        """Whether an argument is given by its type, rather than as a constant."""
        return self.types[position] in (*_DTYPES, "int", "float") or position in self._arrays

    @staticmethod
    def typical_size(array: Array, axis: int, largest: int) -> int:
        return TYPICAL_EXTENT

    def lower(self, function: Jitted[..., object]) -> Lowered:
        try:
            recording = trace(
                function.__wrapped__, self.arguments, {}, self, Policy(watches_flags=False)
            )
        except Break as found:
            raise found.as_error() from None
        return function._router.whole.lowered(recording)._made_for(self.arguments, {})
