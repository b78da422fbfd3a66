"""Taking a host call's result apart: the probe's for the trace, and each call's own to match."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.layouts import memory_order
from ...ir.records import entity
from ...ir.types import Element, element_of
from ..arrays.values import TracedNumber, new_array
from ..capture.kinds import is_named_tuple


class Mismatch(Exception):
    """A result does not have the form of the probe's."""


@entity
class Form:
    """A `kind` of object, which is one of five things.

    It is a sequence of `items`, numbers of type `element` with their axes in memory order `order`,
    the operand at `position`, an object that is `kept` in a slot, or else None.
    """

    kind: type
    items: list[Form] | None = None
    element: Element | None = None
    order: tuple[int, ...] = ()
    position: int | None = None
    kept: int | None = None

    def walk(self) -> Iterator[Form]:
        yield self
        for item in self.items or ():
            yield from item.walk()

    def pair(self, result: Any) -> Iterator[tuple[Form, Any]]:
        """Each part of the form that is no sequence, with that part of a result."""
        if (kind := type(result)) is not self.kind:
            raise Mismatch(f"gave a {kind.__name__}, not a {self.kind.__name__}")
        if self.items is None:
            yield self, result
            return
        found: Any = result
        if len(found) != len(self.items):
            raise Mismatch(f"gave {len(found)} items, not {len(self.items)}")
        for item, part in zip(self.items, found, strict=True):
            yield from item.pair(part)

    def arrays(self, result: Any, operands: Sequence[Any] = (), slots: Any = None) -> list[Any]:
        """The arrays and numbers in a result. Its objects go to their slots."""
        arrays = []
        for form, part in self.pair(result):
            if form.element:
                if len(form.order) > 1 and part.ndim == len(form.order):
                    part = part.transpose(form.order)
                arrays.append(part)
            elif form.kept is not None and slots is not None:
                slots[form.kept] = part
            elif form.position is not None and operands and part is not operands[form.position]:
                raise Mismatch("gave a new array, not its operand")
        return arrays

    def sizes(self, result: Any) -> list[int]:
        return [size for array in self.arrays(result) for size in np.shape(array)]

    def traced(self, values: Iterator[Value], operands: Sequence[Any], objects: Any) -> Any:
        if self.items is not None:
            items = [item.traced(values, operands, objects) for item in self.items]
            return items if self.kind is list else tuple.__new__(self.kind, items)
        if self.element is None:
            return objects.get(self.kept) if self.position is None else operands[self.position]
        if self.kind in (bool, int, float, complex):
            return TracedNumber(self.kind, next(values))
        array = new_array(next(values), self.order)
        array.python_type = self.kind
        return array


def form_of(result: Any, operands: Sequence[Any], keep: Callable[[Any], int]) -> Form:
    kind = type(result)
    if kind in (tuple, list) or (is_named_tuple(result) and not getattr(result, "__dict__", ())):
        return Form(kind, items=[form_of(item, operands, keep) for item in result])
    if kind is np.ndarray:
        for position, operand in enumerate(operands):
            if operand is result:
                return Form(kind, position=position)
    if kind in (bool, int, float, complex):
        return Form(kind, element=element_of(kind))
    if kind is np.ndarray or isinstance(result, np.generic):
        is_plain = result.flags.c_contiguous
        order = tuple(range(result.ndim)) if is_plain else memory_order(result.strides)
        with contextlib.suppress(KeyError):
            return Form(kind, element=element_of(result.dtype), order=order)
    return Form(kind, kept=None if result is None else keep(result))
