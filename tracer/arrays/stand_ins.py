"""Giving a result the derivative of another formula for it.

A formula that matches NumPy to the bit may choose a constant at a special point, or go through
integers. Its own derivative would be wrong there. Outside of derivatives, nothing is added.
"""

from __future__ import annotations

from collections.abc import Callable

from ...ir.dialects.derivatives import StopGradient, Surrogate
from ..context import current_trace
from .broadcasting import read_as
from .elements import Elements
from .values import TracedArray, new_array


def differentiated_as(exact: Elements, stand_in: Callable[[], Elements]) -> Elements:
    if exact.kind not in "fc" or not current_trace().derivative_depth:
        return exact
    return Elements(current_trace().build(Surrogate(exact.value, stand_in().value)))


def array_differentiated_as(exact: TracedArray, stand_in: Callable[[], TracedArray]) -> TracedArray:
    if not current_trace().derivative_depth:
        return exact

    def read(array: TracedArray) -> Elements:
        return Elements(read_as(array, exact.sizes, exact.memory_order, exact.element))

    result = new_array(
        differentiated_as(read(exact), lambda: read(stand_in())).value, exact.memory_order
    )
    result.python_type = exact.python_type
    return result


def held_constant(x: Elements) -> Elements:
    return Elements(current_trace().build(StopGradient((x.value,))))


def constant_array(array: TracedArray) -> TracedArray:
    return new_array(held_constant(Elements(array.read())).value)
