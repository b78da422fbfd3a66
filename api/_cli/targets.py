"""From a function and its arguments' types, as named on the command line, to its trace."""

from __future__ import annotations

import ast
import importlib.util
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._jit import Jitted, jit
from .._mlir import compile_mlir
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


def read_mlir(file: str) -> str:
    contents = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    return contents.decode("utf-8-sig")


def load_function(target: str) -> Jitted[..., Any]:
    function: Any
    if target.endswith(".mlir") or target == "-":
        function = compile_mlir(read_mlir(target))
        return function  # type: ignore[no-any-return]
    file, _, name = target.rpartition(":")
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    if not (name and spec and spec.loader):
        raise ValueError(f"expected FILE.py:FUNCTION or FILE.mlir, got {target!r}")
    sys.path.insert(0, str(Path(file).resolve().parent))
    function = module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    for part in name.split("."):
        function = getattr(function, part, None)
    if not callable(function):
        raise ValueError(f"{file} has no function named {name!r}")
    return function if isinstance(function, Jitted) else jit(function)


class Declared(History):
    """Arguments made from their types. Just the sizes that have names are symbolic."""

    def __init__(self, types: Sequence[str]) -> None:
        super().__init__(dynamic=False)
        self.types = types
        self._examples: dict[str, int] = {}
        self._is_named: dict[object, list[bool]] = {}
        self.arguments = tuple(map(self._argument, range(len(types))))

    def _argument(self, position: int) -> object:
        text = self.types[position].strip()
        if text in _DTYPES:
            return np.dtype(_DTYPES[text]).type(1)
        if text in ("int", "float"):
            return _FIRST_EXAMPLE if text == "int" else 1.0
        if (found := _ARRAY.fullmatch(text)) and found[1] in _DTYPES:
            sizes = found[2].replace(",", " ").split()
            self._is_named["argument", position] = [not size.isdecimal() for size in sizes]
            return np.zeros(list(map(self._size, sizes)), _DTYPES[found[1]])
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            kinds = ", ".join(_DTYPES)
            raise ValueError(
                f"{text!r} is no type, such as 'f32[n,128]', of one of {kinds}"
            ) from None

    def _size(self, size: str) -> int:
        if size.isdecimal():
            return int(size)
        return self._examples.setdefault(size, _FIRST_EXAMPLE + len(self._examples))

    def varying_sizes(self, place: Place, array: Array) -> list[bool]:
        return self._is_named.get(place.path) or [False] * array.ndim

    def is_varying_int(self, place: Place, value: int) -> bool:
        return place.is_passed and self.is_typed(int(str(place.path[1])))

    def is_typed(self, position: int) -> bool:
        """Whether an argument is given by its type, rather than as a constant."""
        text = self.types[position].strip()
        return text in (*_DTYPES, "int", "float") or ("argument", position) in self._is_named

    @staticmethod
    def typical_size(array: Array, axis: int) -> int:
        return TYPICAL_EXTENT

    def lower(self, function: Jitted[..., Any]) -> Lowered:
        try:
            recording = trace(function.__wrapped__, self.arguments, {}, self, Policy())
        except Break as found:
            raise found.as_error() from None
        return function._router.whole.lowered(recording)._made_for(self.arguments, {})
