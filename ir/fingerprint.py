"""A digest of all that a function's compiled code depends on, which is the same in any process."""

from __future__ import annotations

import hashlib
import itertools
from typing import Any

import numpy as np

from .core import Block, Function, Returned, Value, Viewed, Written
from .dialects import mhlo
from .host.targets import CTarget, PythonTarget
from .sizes import Application, Expr, Symbol, inner_first, maximum, minimum
from .types import Element, Index, Tensor


class Fingerprint:
    """`objects` are those, such as host functions, whose contents the code does not depend on."""

    def __init__(self, function: Function, with_locations: bool = True) -> None:
        self._with_locations = with_locations
        self.objects: list[Any] = []
        self._positions: dict[int, int] = {}
        self._numbers: dict[Value, int] = {}
        self._callees: dict[Function, int] = {}
        self._sizes: dict[Expr, str] = {}
        self._hash, self._serials = hashlib.sha256(), itertools.count()
        self._block(function.body)
        self._add(function.strides, function.roles, function.packed)
        self.digest = self._hash.hexdigest()

    def _add(self, *things: object) -> None:
        self._hash.update(self._text(things).encode())

    def _block(self, block: Block) -> None:
        self._add(len(block.ops), block.arguments)
        for op in block.ops:
            callee = op.target() if isinstance(op, mhlo.CustomCall) else None
            self._add(op.name, type(op).__name__, op.operands, op.attributes, op.results, callee)
            location = op.location if self._with_locations else None
            self._add(len(op.regions), location and self._place(location))
            for region in op.regions:
                self._block(region)
        self._add(block.results)

    def _text(self, thing: object) -> str:
        match thing:
            case Value() if thing in self._numbers:
                return f"%{self._numbers[thing]}"
            case Value():
                self._numbers[thing] = len(self._numbers)
                return f"%{self._text(thing.type)}"
            case tuple():
                return f"({','.join(map(self._text, thing))})"
            case None | int() | float() | str() | Element() | Returned() | Viewed() | Written():
                return repr(thing)
            case Tensor():
                return f"{thing.element}{self._text(thing.shape)}"
            case Expr():
                for part in inner_first(thing, self._sizes.__contains__):
                    self._size(part)
                return self._size(thing)
            case Index():
                return self._size(thing.symbol)
            case mhlo.Primitive():
                return thing.name
            case np.ndarray() | np.generic():
                return f"{thing.dtype}{thing.shape}{hashlib.sha256(thing.tobytes()).hexdigest()}"
            case PythonTarget():
                parts = self._place(thing), self._place(thing.function), thing.boxes, thing.scalar
                return self._text((*parts, thing.is_pure))
            case CTarget():
                return f"{self._place(thing)}C"
            case type():
                return f"{self._place(thing)}{thing.__module__}.{thing.__qualname__}"
            case Function():
                return self._callee(thing)
        # A key that left out what the code depends on would serve stale code.
        raise TypeError(f"an attribute of type {type(thing).__name__} has no fingerprint")

    def _callee(self, function: Function) -> str:
        if function not in self._callees:
            self._callees[function] = len(self._callees)
            self._block(function.body)
        return f"function{self._callees[function]}"

    def _place(self, thing: object) -> str:
        position = self._positions.setdefault(id(thing), len(self.objects))
        self.objects[position : position + 1] = [thing]
        return f"@{position}"

    def _size(self, size: Expr) -> str:
        """Terms are sorted, since their order comes from hashes that differ between processes."""
        if size in self._sizes:
            return self._sizes[size]
        if isinstance(size, Symbol):
            self._add(size.lower, size.upper, size.hint)
            text = f"${next(self._serials)}"
        elif isinstance(size, Application):
            sides = [self._text(size.left), self._text(size.right)]
            commutes = size.function in (minimum, maximum)
            text = f"{size.function.__name__}{sorted(sides) if commutes else sides}"
        else:
            terms = ([factor, *sorted(map(self._size, x))] for x, factor in size.terms.items())
            text = "+".join(sorted(map(str, terms)))
        self._sizes[size] = text = hashlib.sha256(text.encode()).hexdigest()[:32]
        return text
