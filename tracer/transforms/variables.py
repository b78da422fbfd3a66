"""Calling a function on values that are marked as the variables of a derivative."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias, TypeVar, cast

from ...ir.core import Op, Value, Values
from ...ir.dialects import derivatives, mhlo
from ..arrays.values import Storage, TracedArray
from ..capture import Instance
from ..context import ASSUMED, current_trace
from ..errors import TraceError, no_derivative, user_location
from ..host_calls.rules import Call
from ..python.effects import effects
from ..python.flags import Flags
from ..python.frames import progress
from ..python.items import plain
from ..python.objects import all_attributes
from ..python.state import contents, fill, is_unchanged, staging
from ..restart import Restart, is_marked
from .trees import Leaf, Tree, branches_of, container, flatten

T = TypeVar("T")
Emit: TypeAlias = Callable[[Op], Values]

_IN_PLACE = "is marked where it is"


def depth() -> int:
    return current_trace().derivative_depth


@contextmanager
def at_depth(count: int) -> Iterator[None]:
    trace, before = current_trace(), depth()
    trace.derivative_depth = count
    hook, trace.after_host_call = trace.after_host_call, _with_derivative if count else None
    try:
        yield
    finally:
        trace.derivative_depth = before
        trace.after_host_call = hook


def _with_derivative(
    site: Call, args: Sequence[object], kwargs: Mapping[str, object], result: object
) -> object:
    from .formulas import with_derivative  # Few functions need them.

    return with_derivative(site, args, kwargs, result)


@contextmanager
def intercepting(intercept: Callable[[Op, Emit], Values]) -> Iterator[None]:
    """Show it each op that has effects or writes, before whatever already sees those."""
    build = current_trace().build
    outer = build.intercept or (lambda op, emit: emit(op))
    before = build.intercept
    build.intercept = lambda op, emit: intercept(op, lambda op: outer(op, emit))
    try:
        yield
    finally:
        build.intercept = before


@contextmanager
def without_resuming() -> Iterator[None]:
    """Python cannot go on from the middle of a derivative, so a failed assumption is an error.

    It may still go back to a point before the derivative.
    """
    flags, calls = current_trace().part(Flags), effects().calls
    was_enabled, flags.is_enabled = flags.is_enabled, False
    was_strict = bool(calls and calls.is_strict)
    if calls:
        calls.is_strict = True
    try:
        with intercepting(_failing_if_assumed):
            yield
    finally:
        flags.is_enabled = was_enabled
        if calls:
            calls.is_strict = was_strict


def _failing_if_assumed(op: Op, emit: Emit) -> Values:
    if isinstance(op, mhlo.Check) and op.reason is ASSUMED:
        place = str(user_location()).replace("{", "{{").replace("}", "}}")
        found = no_derivative(f"{place}: only Python can go on here ({op.message})", None)
        op = mhlo.Check(op.pred, op.shown, TraceError, str(found))
    return emit(op)


class Marked:
    """The arguments of a function, with a variable of one `sw.variables` for each inexact leaf.

    The function gets copies of them, so that what reaches the same array by another way is a
    constant. If it changes a copy or its original, the trace restarts, and that one is marked where
    it is.
    """

    def __init__(self, arguments: Sequence[object], what: str = "") -> None:
        trace = current_trace()
        self._site = trace.line, depth()
        self.leaves, self.tree = flatten(tuple(arguments), what)
        self.forms = list(map(Leaf.of, self.leaves))
        self._arguments = arguments
        self.variables: Values = ()
        # Each copy and its original, with the mark that is for both.
        self._watched: list[tuple[Hashable, object]] = []
        self._originals: dict[int, tuple[object, object]] = {}
        # The containers that hold copies, and the storages that hold variables, during the call.
        self._refilled: list[object] = []
        self._replaced: list[tuple[Storage, Value, Value]] = []

    def values(self) -> Values:
        pairs = zip(self.forms, self.leaves, strict=True)
        return tuple(form.read(leaf) for form, leaf in pairs if form.is_inexact)

    def call(self, run: Callable[[Sequence[object]], T], inner_depth: int) -> T:
        trace, state = current_trace(), staging()
        self.variables = trace.build.emit(derivatives.Variables(self.values()))
        variables, numbers = iter(self.variables), itertools.count()
        pending = ((x, next(variables) if x.is_inexact else None) for x in self.forms)
        # Nothing else can lead to an array that is itself an argument of the compiled function.
        is_alone = progress().running is None and not depth()
        given = [
            self._marked(argument, branch, pending, numbers, is_alone)
            for argument, (_, branch) in zip(self._arguments, self.tree.branches, strict=True)
        ]
        before = [contents(thing) for _, thing in self._watched]
        with state.holding(tuple(self._arguments), given), at_depth(inner_depth):
            try:
                with intercepting(self._with_originals):
                    return run(given)
            finally:  # An error may be handled, and what was written before it be read.
                pairs = zip(self._watched, before, strict=True)
                marks = {k for (k, thing), held in pairs if not is_unchanged(held, contents(thing))}
                self._unmark()
                if marks:
                    trace.marks.update(marks)
                    raise Restart

    def _unmark(self) -> None:
        """The function may have stored or returned a copy, which then shows its original."""
        self._restore_containers()
        for storage, variable, value in reversed(self._replaced):
            if storage.value is variable:
                storage.value = value
        for copy, original in self._originals.values():
            if isinstance(copy, TracedArray) and isinstance(original, TracedArray):
                copy.storage, copy.view_of_storage = original.storage, original.view_of_storage

    def _marked(
        self,
        thing: object,
        tree: Tree,
        pending: Iterator[tuple[Leaf, Value | None]],
        numbers: Iterator[int],
        is_alone: bool = False,
    ) -> object:
        mark = _IN_PLACE, self._site, next(numbers)
        if tree.is_leaf:
            form, variable = next(pending)
            if variable is None:
                return thing
            if not isinstance(thing, TracedArray) or thing.is_scalar:
                return self._copy_of(thing, form.showing(variable))
            if is_marked(mark) or (is_alone and _is_whole(thing, form)):
                self._mark_in_place(thing, form, variable)
                return thing
            copy = cast(TracedArray, form.showing(variable))
            self._watched += [(mark, thing.storage), (mark, copy.storage)]
            return self._copy_of(thing, copy)
        if tree.kind is None:
            return thing
        held = branches_of(thing) or {}
        marked = {key: self._marked(held[key], x, pending, numbers) for key, x in tree.branches}
        if issubclass(tree.kind, tuple):
            return self._copy_of(thing, container(tree.kind, marked))
        if is_marked(mark):
            self._refill(_entries(thing), marked)
            return thing
        others = all_attributes(thing).items() if type(thing) is Instance else ()
        made = container(tree.kind, dict[Hashable, object](others) | marked, tree.kept)
        self._watched += [(mark, _entries(thing)), (mark, _entries(made))]
        return self._copy_of(thing, made)

    def _copy_of(self, original: object, copy: object) -> object:
        self._originals[id(copy)] = copy, original
        return copy

    def _mark_in_place(self, array: TracedArray, form: Leaf, variable: Value) -> None:
        storage, before = array.storage, array.storage.value
        if _is_whole(array, form):
            storage.value = variable
        else:
            view = dataclasses.replace(array.view_of_storage, is_read_only=False)
            array.viewed(view).transposed(form.order).write(variable)
        self._replaced.append((storage, variable, before))

    def _refill(self, entries: object, marked: dict[Hashable, object]) -> None:
        for key, item in marked.items():
            operator.setitem(cast("dict[Hashable, object]", entries), key, item)
        self._refilled.append(entries)

    def _restore_containers(self) -> None:
        """Put the originals in place of the copies that are still there."""

        def original(item: object) -> object:
            return self._originals.get(id(item), (None, item))[1]

        for entries in self._refilled:
            if isinstance(held := contents(entries), dict):
                fill(entries, {key: original(item) for key, item in held.items()})
            elif isinstance(held, tuple):
                fill(entries, tuple(map(original, held)))

    def _with_originals(self, op: Op, emit: Emit) -> Values:
        """If the op fails, its exit must not store the copies in the caller's containers."""
        held = list(map(contents, self._refilled))
        self._restore_containers()
        try:
            return emit(op)
        finally:
            for entries, items in zip(self._refilled, held, strict=True):
                assert items is not None
                fill(entries, items)


def _entries(thing: object) -> object:
    return thing.names if type(thing) is Instance else plain(thing)


def _is_whole(array: TracedArray, form: Leaf) -> bool:
    """Whether the array is all of its storage, and no other storage is to repeat its writes."""
    storage = array.storage
    is_linked = any(storage in (link.merged, link.source) for link in staging().links)
    return array.view_of_storage.stored_order(storage.value.shape) == form.order and not is_linked
