"""From what a traced function returns to the compiled function's results and the Python result."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict, deque
from collections.abc import Callable, Container, Sequence
from numbers import Number
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from ..ir import signature as sig
from ..ir.core import Returned, Role, Value, Viewed
from ..ir.dialects import tensor
from ..ir.layouts import inverse
from ..ir.sizes import Symbol, minimum, product, symbols_in
from .arrays.values import Storage, Traced, TracedArray
from .capture import Instance, NumberList, Recipe, World
from .capture.kinds import DICTS, Missing, is_constant, is_library, is_named_tuple, is_value
from .errors import refusal
from .memory import view_of_original
from .places import Place
from .restart import restart


@functools.singledispatch
def recipe_for(made: Any) -> Recipe | None:
    """How each call makes its own copy of something that the function made. None if it need not."""
    kind = type(made)
    if kind is tuple:
        return Recipe(sig.pack, made)
    if is_named_tuple(made):
        return Recipe(tuple.__new__, (kind, tuple(made)))
    if kind in (list, set, frozenset):
        return Recipe(kind, (tuple(made),))
    if kind is deque:
        return Recipe(kind, (tuple(made), made.maxlen))
    if kind in DICTS:
        leading = (made.default_factory,) if kind is defaultdict else ()
        items = tuple(made.items()) if kind is dict else dict(made)
        return Recipe(kind, (*leading, items))
    if kind is slice:
        return Recipe(slice, (made.start, made.stop, made.step))
    if kind is MethodType:
        return Recipe(MethodType, (made.__func__, made.__self__))
    if kind is BuiltinMethodType and not is_constant(made):
        return Recipe(getattr, (made.__self__, made.__name__))
    if kind is Instance:
        return Recipe(_instance, (made.python_type, dict(made.names)))
    if issubclass(kind, BaseException):
        return Recipe(_exception, (kind, made.args, dict(vars(made))))
    is_ours = kind is FunctionType and made.__module__.startswith("stridewise.tracer")
    if (is_constant(made) or is_value(made)) and not is_ours:
        return None
    raise refusal(
        f"a {getattr(made, 'python_type', kind).__name__} that the function makes cannot be"
        " returned or stored",
        "Return arrays and numbers, in tuples, lists, dicts or plain objects.",
    )


@recipe_for.register(Recipe)
def _as_it_is(made: Recipe) -> Recipe:
    return made


def _instance(cls: type, state: dict[str, object]) -> object:
    """An instance for which none of the user's code has run."""
    base: type[object] = next(filter(is_library, cls.__mro__))
    instance: object = base.__new__(cls)
    for name, value in state.items():
        if value is not Missing.NAME:
            object.__setattr__(instance, name, value)
    return instance


def _exception(cls: type[Exception], args: tuple[object, ...], state: dict[str, object]) -> object:
    base = next(x for x in cls.__mro__ if is_library(x) and issubclass(x, BaseException))
    error = base.__new__(cls, *args)
    base.__init__(error, *args)
    vars(error).update(state)
    return error


recipe_for.register(NumberList, NumberList.recipe)


class Hidden(Recipe):
    """A recipe whose parts are no results of an exported function."""


class Outputs:
    """The results are the returned values in order, then hidden ones.

    They become the outputs of a signature. Where that is carried out, the `known` sizes are.
    """

    def __init__(
        self,
        world: World,
        signature: sig.Signature,
        known: Container[Symbol],
        recipe_for: Callable[[object], Recipe | None] = recipe_for,
    ) -> None:
        self.world, self.trace = world, world.inputs.trace
        self._signature, self._known, self._recipe_for = signature, known, recipe_for
        self.results: list[tuple[Value, Role]] = []
        # The terms of the caller's objects that are needed.
        self.given: dict[sig.Term, None] = {}
        self._terms: dict[int, sig.Term] = {}
        self._bases: dict[Storage, sig.Term] = {}
        # Each object is kept beside its recipe, so that no other can take its id.
        self._recipes: dict[int, tuple[object, Recipe | None]] = {}
        self._unfinished: set[int] = set()
        self._hidden: list[Traced] = []

    def deliver(self, result: object, stores: Sequence[Recipe]) -> sig.Term:
        """The term that makes the stores, and gives a call's own counterpart of the result."""
        leaves = [leaf for thing in (result, *stores) for leaf in self._leaves(thing)]
        views = [leaf for leaf in leaves if not self._add_result(leaf)]
        for leaf in self._hidden:
            self._terms[id(leaf)] = self._output(
                leaf.read(), Returned(hidden=True), leaf.python_type
            )
        for leaf in views:
            if isinstance(leaf, TracedArray) and not self.world.behind(leaf):
                self._terms[id(leaf)] = self._view(leaf)
        for leaf in leaves:
            if isinstance(leaf, TracedArray) and not self.world.behind(leaf):
                term = self.world.marks.restored(leaf, self._terms[id(leaf)], self._given)
                self._terms[id(leaf)] = term
        for given in self.world.readings.values():
            # A number that is passed through is the same object.
            if id(given.stand_in) in self._terms and isinstance(given.original, Number):
                self._terms[id(given.stand_in)] = self._given(given.place.term)
        if not stores:
            return self._term(result)
        in_order = sig.Computed(sig.pack, tuple(map(self._term, (*stores, result))))
        return sig.Computed(operator.getitem, (in_order, sig.Known(-1)))

    def _given(self, term: sig.Term) -> sig.Term:
        if not isinstance(term, sig.Known):
            self.given[term] = None
        return term

    def _leaves(self, thing: object) -> list[Traced]:
        """The traced values in a thing that have not been met before."""
        if id(thing) in self._unfinished:
            raise refusal(
                "an object that holds itself cannot be returned or stored",
                "Link the objects after the call.",
            )
        if id(thing) in self._recipes:
            return []
        pooled = self.trace.pooled_recipe(thing)
        is_leaf = isinstance(thing, Traced) and not (pooled or thing.python_type in (list, tuple))
        is_leaf &= not (isinstance(thing, TracedArray) and thing.storage.field)
        is_given = type(thing) is Place or self.world.behind(thing)
        recipe = None if is_leaf or is_given else pooled or self._recipe_for(thing)
        self._recipes[id(thing)] = thing, recipe
        if isinstance(thing, Traced) and is_leaf:
            return [thing]
        self._unfinished.add(id(thing))
        leaves = [leaf for part in (recipe.parts if recipe else ()) for leaf in self._leaves(part)]
        self._unfinished.remove(id(thing))
        if type(thing) is Hidden:
            self._hidden += leaves
            return []
        return leaves

    def _term(self, thing: object) -> sig.Term:
        if id(thing) not in self._terms:
            _, recipe = self._recipes[id(thing)]
            term: sig.Term = sig.Known(thing)
            if captured := self.world.behind(thing):
                term = self._given(captured.place.term)
            elif type(thing) is Place:
                term = self._given(thing.term)
            elif recipe:
                term = sig.Computed(recipe.function, tuple(map(self._term, recipe.parts)))
            self._terms[id(thing)] = term
        return self._terms[id(thing)]

    def _output(self, value: Value, role: Returned, python_type: type) -> sig.Output:
        outputs = self._signature.outputs
        axes = inverse(role.order or range(len(value.shape)))
        dtype = np.dtype(
            python_type if issubclass(python_type, np.generic) else value.element.dtype
        )
        outputs.append(sig.Output(len(outputs), python_type, dtype, axes))
        self.results.append((value, role))
        return outputs[-1]

    def _add_result(self, leaf: Traced) -> bool:
        """Add a returned value to the results. False if the caller gets it as a view."""
        if not isinstance(leaf, TracedArray) or leaf.python_type is not np.ndarray:
            self._terms[id(leaf)] = self._output(leaf.read(), Returned(), leaf.python_type)
            return True
        storage = leaf.storage
        if storage.may_be_view:  # The caller could tell.
            restart(storage.may_be_view.mark)
        order = leaf.view_of_storage.stored_order(storage.value.shape)
        if order is None or storage.origin or storage in self._bases:
            self.results.append((leaf.read(), Viewed()))
            return False
        output = self._output(leaf.read(), Returned(order), np.ndarray)
        self._terms[id(leaf)] = self._bases[storage] = output
        return True

    def _view(self, array: TracedArray) -> sig.Term:
        storage, view, dtype = array.storage, array.view_of_storage, array.element.dtype
        if storage.origin is None and storage not in self._bases:
            self._bases[storage] = self._output(storage.value, Returned(hidden=True), np.ndarray)
        layout, signature = view.layout, self._signature
        for symbol in sorted(symbols_in(layout.offset, *layout.shape, *layout.strides), key=hash):
            if symbol not in self._known and symbol not in signature.late_sizes:
                size = tensor.size_value(self.trace.build, symbol)
                output = self._output(size, Returned(hidden=True), int)
                signature.late_sizes[symbol] = output.position
        base = self._given(storage.origin.term) if storage.origin else self._bases[storage]
        first = layout.offset * minimum(product(layout.shape), 1)  # An empty view's may be wild.
        offset, *strides = (dtype.itemsize * size for size in (first, *layout.strides))
        term = sig.ArrayView(base, dtype, offset, layout.shape, tuple(strides), view.is_read_only)
        for argument in self.world.inputs.arrays:
            if argument.origin is storage.origin and argument.source is not base:
                return sig.Computed(view_of_original, (self._given(argument.source), base, term))
        return term
