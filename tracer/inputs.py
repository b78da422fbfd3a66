"""The arguments of the compiled function: a traced value and a guard for each number or array."""

from __future__ import annotations

import functools
from typing import TypeAlias

import numpy as np

from ..ir import signature as sig
from ..ir.builder import Builder
from ..ir.core import Block, Value
from ..ir.dialects import mhlo, tensor
from ..ir.layouts import permute
from ..ir.sizes import LARGEST_EXTENT, TYPICAL_EXTENT, Size, Sizes, Symbol, magnitude, symbols_in
from ..ir.support.records import entity
from ..ir.types import I64, Array, Tensor, dense_strides
from . import memory
from .arrays.layouts import field_strides
from .arrays.values import (
    Field,
    Origin,
    Storage,
    Traced,
    TracedArray,
    TracedNumber,
    compilable,
    new_array,
    new_result,
)
from .arrays.views import Strided, View
from .context import Trace
from .errors import refusal
from .history import History
from .places import Path, Place
from .restart import Restart, is_marked, restart
from .strides import axis_order, has_distinct_elements, input_layout

# An int in this range can be a size, and a product of two cannot overflow.
_SMALL_INTS = range(-(2**31), 2**31)

# Arrays that share memory, of which one is written, by their paths.
Group: TypeAlias = dict[Path, tuple[Array, Place]]


@entity
class ArrayArgument:
    """An array that the compiled function takes, and the caller's arrays that it stands for."""

    traced: TracedArray
    origin: Origin
    initial: Value
    members: Group
    # The caller's memory, and its term. They differ from the origin's if that is a copy.
    memory: Array
    source: sig.Term

    def is_beside(self, other: ArrayArgument) -> bool:
        """Whether both are fields of the same records, which are the memory of each."""
        one, another = self.traced.storage.field, other.traced.storage.field
        return one is not None and another is not None and one.records is another.records

    def whole(self) -> TracedArray:
        """An array for the function, which may assign to its shape."""
        return self.traced.viewed(self.traced.view_of_storage)

    @property
    def is_written(self) -> bool:
        guard = self.origin.guard
        return guard.is_written if guard else self.traced.storage.value is not self.initial


class Inputs:
    """Arguments may be added at any point of a trace, since their ops go into `prologue`."""

    def __init__(self, trace: Trace, history: History, groups: list[Group]) -> None:
        self.trace, self.history, self.groups = trace, history, groups
        self.prologue = Builder(Block())
        self.strides: list[Sizes | None] = []
        self.packed: list[int] = []
        self.arrays: list[ArrayArgument] = []
        # The number of elements in the largest array that is passed directly.
        self.largest = 0
        self._flats: dict[int, ArrayArgument] = {}

    def guard(self, guard: sig.Guard) -> None:
        self.trace.signature.guards.append(guard)

    def scalar(self, given: complex | np.generic, term: sig.Term) -> Traced:
        """A Python int, float or complex, or a NumPy scalar."""
        kind, dtype = type(given), np.asarray(given).dtype
        if type(given) is int and given in _SMALL_INTS:
            symbol = Symbol("k", _SMALL_INTS[0], _SMALL_INTS[-1], given)
            return TracedNumber(int, self._integer(given, term, symbol))
        value = self._argument(Tensor((), compilable(dtype)))
        self.guard(sig.ScalarInput(term, kind, dtype))
        if kind in (int, float, complex):
            return TracedNumber(kind, value)
        scalar = new_array(value)
        scalar.python_type = kind
        return scalar

    def ticks(self, given: np.generic, term: sig.Term) -> TracedArray:
        """The int64 in a datetime64 or a timedelta64."""
        self.guard(sig.ScalarInput(term, type(given), I64.dtype))
        return new_result(self._argument(Tensor((), I64)))

    def address(self, term: sig.Term) -> Value:
        """The address of an object, which the call keeps alive."""
        self.guard(sig.ScalarInput(sig.Computed(id, (term,)), int, I64.dtype))
        return self._argument(Tensor((), I64))

    def array(self, given: Array, place: Place) -> TracedArray:
        compilable(given.dtype)
        for group in self.groups:
            if place.path in group:
                return self._member(given, place, group)
        taken, term = given, place.term
        if memory.needs_copy(given):
            self.guard(sig.Equal(place.attribute("dtype").term, given.dtype))
            taken, term = memory.native_copy(given), place.then(memory.native_copy).term
        members = {place.path: (given, place)}
        if not given.ndim:
            return self._rank_zero(taken, term, place, members).whole()
        shape = self._shape(given, place)
        is_steady = functools.partial(self.history.is_steady_step, place, taken)
        order, strides = input_layout(taken, shape, self.trace.facts, is_steady)
        guard = sig.ArrayInput(term, taken.dtype, shape, strides, memory=place.term)
        return self._add(guard, order, given, place.term, members).whole()

    def fields(self, given: Array, place: Place) -> list[TracedArray]:
        """An input for each field of records, which is used where it is, even if unaligned."""
        shape, size = self._shape(given, place), given.itemsize
        is_steady = functools.partial(self.history.is_steady_step, place, given)
        order, steps = input_layout(given, shape, self.trace.facts, is_steady)
        free = [axis for axis, step in enumerate(steps) if not symbols_in(step) <= set(shape)]
        for axis in free:
            self._take_step(given, place, axis, steps)
        arrays = []
        for name, (dtype, offset, *_) in (given.dtype.fields or {}).items():
            width, term, sizes = dtype.base.itemsize, place.item(name).term, (*shape, *dtype.shape)
            strides = field_strides(steps, size, width, dtype.shape)
            in_bytes = (*(size * x for x in steps), *(width * x for x in strides[len(shape) :]))
            is_packed = bool(size % width) or not given[name].flags.aligned
            taken = list(in_bytes if is_packed else strides)
            for axis in free:  # Compiled code takes a stride only as a symbol of the input's own.
                taken[axis] = stride = Symbol("s", -(2**60), 2**60, magnitude(taken[axis]))
                self.trace.facts.examples[stride] = given.strides[axis] // (is_packed or width)
            guard = sig.ArrayInput(term, dtype.base, sizes, tuple(taken), memory=place.term)
            guard.is_packed = is_packed
            axes = (*order, *range(len(shape), len(sizes)))
            array = self._add(guard, axes, given, term, {}, strides).traced
            layout = Strided(offset, permute(sizes, axes), permute(in_bytes, axes))
            array.storage.field = Field(place, layout)
            arrays.append(array.viewed(array.view_of_storage))
        return arrays

    def _take_step(self, records: Array, place: Place, axis: int, steps: Sizes) -> None:
        """Define the symbol for a stride that counts whole records."""
        if not isinstance(step := steps[axis], Symbol) or steps.count(step) > 1:
            raise refusal("the strides of these records are too irregular", "Pass a copy.")
        parts = place.attribute("strides").item(axis).then(divmod, records.itemsize)
        self.guard(sig.Equal(parts.item(1).term, 0))
        self._integer(records.strides[axis] // records.itemsize, parts.item(0).term, step)

    @staticmethod
    def is_merged(given: Array) -> bool:
        """Whether all places that hold this array are to get one traced value, under a guard."""
        return is_marked(("is passed twice", id(given)))

    def _argument(self, type: Tensor, strides: Sizes | None = None) -> Value:
        value = Value(type)
        self.trace.body.arguments += (value,)
        self.strides.append(strides)
        return value

    def _integer(self, given: int, term: sig.Term, symbol: Symbol) -> Symbol:
        self.trace.facts.examples[symbol] = given
        self.guard(sig.ScalarInput(term, int, I64.dtype, symbol))
        tensor.as_size(self.prologue, self._argument(Tensor((), I64)), symbol)
        return symbol

    def _size(self, example: int, hint: int = TYPICAL_EXTENT) -> Symbol:
        symbol = Symbol(hint=hint)
        self.trace.facts.examples[symbol] = example
        self.trace.facts.array_sizes.add(symbol)
        return symbol

    def _shape(self, given: Array, place: Place) -> Sizes:
        varying, typical = self.history.varying_sizes(place, given), self.history.typical_size
        return tuple(
            self._size(size, typical(given, axis, self.largest)) if varying[axis] else size
            for axis, size in enumerate(given.shape)
        )

    def _add(
        self,
        guard: sig.ArrayInput,
        order: tuple[int, ...],
        given: Array,
        source: sig.Term,
        members: Group,
        in_elements: Sizes | None = None,
    ) -> ArrayArgument:
        origin = Origin(guard.term, len(self.strides), guard, given.flags.writeable)
        self.guard(guard)
        self.packed += [origin.position] * guard.is_packed
        is_dense = guard.strides == dense_strides(guard.shape) and not guard.is_packed
        strides = None if is_dense else guard.strides
        value = self._argument(Tensor(guard.shape, compilable(guard.dtype)), strides)
        if order != tuple(sorted(order)):
            value = self.prologue(mhlo.Transpose(value, order))
        view = View.of(permute(guard.shape, order), order, in_elements or guard.strides)
        return self._keep(origin, value, view, members, given, source)

    def _keep(
        self,
        origin: Origin,
        value: Value,
        view: View,
        members: Group,
        given: Array,
        source: sig.Term,
    ) -> ArrayArgument:
        traced = TracedArray(Storage(value, origin), view)
        self.arrays.append(ArrayArgument(traced, origin, value, members, given, source))
        return self.arrays[-1]

    def _rank_zero(
        self, taken: Array, term: sig.Term, place: Place, members: Group
    ) -> ArrayArgument:
        """It is passed in a register. If it is written, the next attempt makes it a group."""
        self.guard(sig.ScalarInput(term, np.ndarray, taken.dtype))
        if not taken.flags.writeable:
            self._guard_flag(taken, place, "writeable")
        origin = Origin(term, len(self.strides), None, taken.flags.writeable)
        value = self._argument(Tensor((), compilable(taken.dtype)))
        given, _ = members[place.path]
        return self._keep(origin, value, View.of((), ()), members, given, place.term)

    def _guard_flag(self, given: Array, place: Place, name: str) -> None:
        flag = place.attribute("flags").attribute(name)
        self.guard(sig.Same(flag.term, getattr(given.flags, name)))

    def _flat(self, group: Group) -> ArrayArgument:
        if id(group) not in self._flats:
            flat = memory.span(*(array for array, _ in group.values()))
            term = sig.Computed(memory.span, tuple(place.term for _, place in group.values()))
            guard = sig.ArrayInput(term, flat.dtype, (self._size(flat.size),), (1,))
            self._flats[id(group)] = self._add(guard, (0,), flat, term, group)
        return self._flats[id(group)]

    def _member(self, given: Array, place: Place, group: Group) -> TracedArray:
        """A view of the group's flat array, whose offset, sizes and strides are integer inputs."""
        flat = self._flat(group)
        offset, sizes, steps = memory.layout_in(flat.memory, given)
        at = Place(sig.Computed(memory.layout_in, (flat.source, place.term)), ())
        self.guard(sig.Equal(place.attribute("ndim").term, given.ndim))
        self._guard_flag(given, place, "writeable")
        self._guard_flag(given, place, "c_contiguous")

        def entry(example: int, at: Place, varies: bool, lower: int = 0, scale: int = 1) -> Size:
            if varies:
                symbol = Symbol("n", lower, LARGEST_EXTENT, scale * example)
                return self._integer(example, at.term, symbol)
            self.guard(sig.Equal(at.term, example))
            return example

        varying = self.history.varying_sizes(place, given)
        shape = tuple(entry(n, at.item(1).item(k), varying[k]) for k, n in enumerate(sizes))
        strides = dense_strides(shape)
        if not given.flags.c_contiguous:
            # Results are ordered by these strides' hints, which are doubled as 1 would count as 2.
            self.guard(sig.Equal(place.then(axis_order).term, axis_order(given)))
            strides = tuple(
                entry(step, at.item(2).item(k), step != 0, -LARGEST_EXTENT, scale=2)
                for k, step in enumerate(steps)
            )
        layout = Strided(entry(offset, at.item(0), True), shape, strides)
        return flat.traced.viewed(View(layout, (), layout, is_read_only=not given.flags.writeable))

    def settle_writes(self) -> None:
        """Restart if a write could be seen through another array. Copy written copies back."""
        for written in filter(lambda each: each.is_written, self.arrays):
            overlapping = [
                other
                for other in self.arrays
                if other is not written and not other.is_beside(written)
                if sig.share_memory(written.memory, other.memory)
            ]
            for other in overlapping:
                if other.memory is written.memory and not self.is_merged(other.memory):
                    restart(("is passed twice", id(other.memory)))
            if overlapping or not self._has_distinct_elements(written):
                self._group([written, *overlapping])
                raise Restart
            if written.origin.term is not written.source:
                self.trace.signature.afterwards.append(
                    sig.Computed(np.copyto, (written.source, written.origin.term))
                )

    def _has_distinct_elements(self, argument: ArrayArgument) -> bool:
        guard = argument.origin.guard
        return guard is not None and has_distinct_elements(
            guard.shape, guard.strides, argument.traced.memory_order, self.trace.facts
        )

    def _group(self, arguments: list[ArrayArgument]) -> None:
        group = {path: member for each in arguments for path, member in each.members.items()}
        arrays = [array for array, _ in group.values()]
        if any(each.traced.storage.field for each in arguments):
            raise refusal(
                "records share memory with another array or with each other, and one is written",
                "Pass the records just once, and take views of them in the function.",
            )
        try:
            memory.span(*arrays)
        except ValueError:
            raise refusal(
                "an array that is written shares memory with one of another dtype or alignment",
                "Pass a copy of one of them.",
            ) from None
        self.groups[:] = [*(each for each in self.groups if group.keys().isdisjoint(each)), group]
