"""From what a traced function returns to the compiled function's results and the Python result."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..ir import signature as sig
from ..ir.core import Returned, Role, Value, Viewed, Written
from ..ir.dialects import tensor
from ..ir.layouts import inverse
from ..ir.sizes import symbols_in
from .context import Trace
from .values import Storage, Traced, TracedArray
from .views import Window


class Outputs:
    """The results are the returned values in order, then hidden ones, then the written arguments."""

    def __init__(self, trace: Trace, arguments: list[TracedArray]) -> None:
        self.trace, self.arguments = trace, arguments
        self._terms: dict[int, sig.Term] = {
            id(each): each.storage.origin.term for each in arguments if each.storage.origin
        }
        self._bases: dict[Storage, sig.Term] = {}
        self.results: list[tuple[Value, Role]] = []

    def deliver(self, returned: Any) -> sig.Term:
        leaves = list(_leaves(returned))
        views = [leaf for leaf in leaves if not self._add_result(leaf)]
        for leaf in views:
            if id(leaf) not in self._terms and isinstance(leaf, TracedArray):
                self._terms[id(leaf)] = self._view(leaf)
        for argument in self.arguments:
            origin = argument.storage.origin
            if origin and origin.guard and origin.guard.is_written:
                self.results.append((argument.read(), Written(origin.position)))
        return self._term(returned)

    def _output(self, value: Value, role: Returned, python_type: type) -> sig.Output:
        outputs = self.trace.signature.outputs
        axes = inverse(role.order or range(len(value.shape)))
        outputs.append(sig.Output(len(outputs), python_type, value.element.dtype, axes))
        self.results.append((value, role))
        return outputs[-1]

    def _add_result(self, leaf: Traced) -> bool:
        """Add a returned value to the results. False if the caller gets it as a view."""
        order = None
        is_array = isinstance(leaf, TracedArray) and leaf.python_type is np.ndarray
        if isinstance(leaf, TracedArray) and is_array:
            order = _stored_order(leaf)
            if order is None or leaf.storage.origin or leaf.storage in self._bases:
                self.results.append((leaf.read(), Viewed()))
                return False
        self._terms[id(leaf)] = output = self._output(
            leaf.read(), Returned(order), leaf.python_type
        )
        if isinstance(leaf, TracedArray) and is_array:
            self._bases[leaf.storage] = output
        return True

    def _view(self, array: TracedArray) -> sig.Term:
        storage, view, dtype = array.storage, array.view_of_storage, array.element.dtype
        if storage.origin is None and storage not in self._bases:
            self._bases[storage] = self._output(storage.value, Returned(hidden=True), np.ndarray)
        layout, signature = view.layout, self.trace.signature
        for symbol in sorted(symbols_in(layout.offset, *layout.shape, *layout.strides), key=hash):
            if symbol not in self.trace.facts.examples and symbol not in signature.late_sizes:
                size = tensor.size_value(self.trace.build, symbol)
                signature.late_sizes[symbol] = self._output(
                    size, Returned(hidden=True), int
                ).position
        base = storage.origin.term if storage.origin else self._bases[storage]
        strides = tuple(dtype.itemsize * stride for stride in layout.strides)
        return sig.ArrayView(
            base, dtype, dtype.itemsize * layout.offset, layout.shape, strides, view.is_read_only
        )

    def _term(self, returned: Any) -> sig.Term:
        if isinstance(returned, Traced):
            return self._terms[id(returned)]
        if type(returned) is tuple:
            return sig.Computed(sig.pack, tuple(map(self._term, returned)))
        return sig.Known(returned)


def _leaves(returned: Any) -> list[Traced]:
    if type(returned) is tuple:
        return [leaf for item in returned for leaf in _leaves(item)]
    return [returned] if isinstance(returned, Traced) else []


def _stored_order(array: TracedArray) -> tuple[int, ...] | None:
    """The memory order of an array that is its whole storage with the axes permuted."""
    view, stored = array.view_of_storage, array.storage.value.shape
    if view.steps or view.is_read_only or not isinstance(view.last, Window):
        return None
    sources = [axis.source for axis in view.last.axes if axis.source is not None]
    return (
        inverse(sources)
        if len(sources) == len(stored) and view.last == Window.whole(stored, sources)
        else None
    )
