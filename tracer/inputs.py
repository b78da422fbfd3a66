"""From the arguments of a call to traced values, and the guards that say when they still apply."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ..ir import signature as sig
from ..ir.core import Value
from ..ir.dialects import mhlo, tensor
from ..ir.layouts import memory_order, permute
from ..ir.sizes import Size, Sizes, Symbol, estimate, maximum
from ..ir.types import Array, Tensor, dense_strides
from .context import Trace
from .history import Path, SizeHistory
from .values import Origin, Storage, TracedArray, TracedNumber, compilable, new_array
from .views import View

# An int argument in this range can be a size, and a product of two cannot overflow.
_SMALL_INTS = range(-(2**31), 2**31)


class Inputs:
    def __init__(self, trace: Trace, history: SizeHistory) -> None:
        self.trace, self.history = trace, history
        self.strides: list[Sizes | None] = []
        self.arrays: list[TracedArray] = []

    def capture(self, given: Any, term: sig.Term, path: Path) -> Any:
        """What the traced function sees in place of an object that `term` gives."""
        kind = type(given)
        if kind is np.ndarray and given.ndim:
            return self._array(given, term, path)
        if kind in (int, float, complex, np.ndarray) or isinstance(given, np.number | np.bool_):
            return self._scalar(given, term)
        if kind in (tuple, list, dict):
            return self._container(given, term, path)
        self._guard(sig.Same(term, given))
        return given

    def _guard(self, guard: sig.Guard) -> None:
        self.trace.signature.guards.append(guard)

    def _container(self, given: Any, term: sig.Term, path: Path) -> Any:
        self._guard(sig.Same(sig.Computed(type, (term,)), type(given)))
        is_dict = isinstance(given, dict)
        keys = tuple(given if is_dict else range(len(given)))
        self._guard(
            sig.Equal(
                sig.Computed(tuple if is_dict else len, (term,)), keys if is_dict else len(keys)
            )
        )
        items = [
            self.capture(
                given[key], sig.Computed(operator.getitem, (term, sig.Known(key))), (*path, key)
            )
            for key in keys
        ]
        return dict(zip(keys, items, strict=True)) if is_dict else type(given)(items)

    def _argument(self, type: Tensor, strides: Sizes | None = None) -> Value:
        value = Value(type)
        self.trace.body.arguments += (value,)
        self.strides.append(strides)
        return value

    def _scalar(self, given: Any, term: sig.Term) -> Any:
        kind, dtype = type(given), np.asarray(given).dtype
        value = self._argument(Tensor((), compilable(dtype)))
        symbol = None
        if kind is int and given in _SMALL_INTS:
            symbol = Symbol("k", _SMALL_INTS[0], _SMALL_INTS[-1], given)
            self.trace.facts.examples[symbol] = given
        self._guard(sig.ScalarInput(term, kind, dtype, symbol))
        if kind in (int, float, complex):
            return TracedNumber(
                kind, tensor.as_size(self.trace.build, value, symbol) if symbol else value
            )
        scalar = new_array(value)
        scalar.python_type = kind
        return scalar

    def _array(self, given: Array, term: sig.Term, path: Path) -> TracedArray:
        element = compilable(given.dtype)
        shape = tuple(
            self._size(size) if varies else size
            for size, varies in zip(
                given.shape, self.history.varying_sizes(path, given), strict=True
            )
        )
        order = (
            tuple(range(given.ndim)) if given.flags.c_contiguous else memory_order(given.strides)
        )
        strides = (
            dense_strides(shape)
            if given.flags.c_contiguous
            else self._strides(given, shape, order, path)
        )
        guard = sig.ArrayInput(term, given.dtype, shape, strides)
        self._guard(guard)
        origin = Origin(term, len(self.strides), guard, given.flags.writeable)
        value = self._argument(
            Tensor(shape, element), None if given.flags.c_contiguous else strides
        )
        if order != tuple(sorted(order)):
            value = self.trace.build(mhlo.Transpose(value, order))
        array = TracedArray(Storage(value, origin), View.of(permute(shape, order), order, strides))
        self.arrays.append(array)
        return array

    def _size(self, example: int) -> Symbol:
        symbol = Symbol()
        self.trace.facts.examples[symbol] = example
        self.trace.facts.array_sizes.add(symbol)
        return symbol

    def _strides(self, given: Array, shape: Sizes, order: tuple[int, ...], path: Path) -> Sizes:
        """Static for a unit or zero stride, or one that follows from the sizes. Otherwise a symbol."""
        facts = self.trace.facts
        strides: list[Size] = [0] * given.ndim
        inner: int | None = None
        for axis in reversed(order):
            found = given.strides[axis] // given.itemsize
            dense = 1 if inner is None else strides[inner] * shape[inner]
            if found == 0 or given.shape[axis] == 1 == shape[axis]:
                continue
            if facts.example(dense) == found:
                strides[axis] = dense
            elif inner is None and self.history.is_steady_step(path, found):
                strides[axis] = found
            else:
                strides[axis] = stride = Symbol("s", -(2**60), 2**60, 2 * abs(estimate(dense)))
                facts.examples[stride] = found
                # The order of the strides is that of results, and a unit stride deserves better code.
                least = 2 if inner is None else maximum(strides[inner], -strides[inner])
                facts.at_least(maximum(stride, -stride), least)
            inner = axis
        return tuple(strides)
