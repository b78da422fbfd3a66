"""Calling a function on values that are marked as the variables of a derivative."""

from __future__ import annotations

import dataclasses
import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

from ...ir.core import Block, Value, Values
from ...ir.dialects import derivatives
from ..arrays.values import TracedArray
from ..capture import Instance
from ..context import current_trace
from ..host_calls.rules import Call
from ..python.effects import Path, effects, is_repeatable
from ..python.flags import Flags
from ..python.frames import progress
from ..python.items import plain
from ..python.objects import all_attributes
from ..python.state import contents, fill, is_unchanged, staging
from ..restart import Restart, is_marked
from .trees import Leaf, Tree, branches_of, container, flatten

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
def without_exits() -> Iterator[None]:
    """Python cannot go on from the middle of a derivative, so a failure ends the statement."""
    trace, state = current_trace(), effects()
    if (calls := state.calls) is None:
        yield
        return
    flags, ops = trace.part(Flags), trace.build.block.ops
    armed = None if staging().is_probing else calls.throwing()
    start = len(ops)
    try:
        with state.arming(armed):
            start, state.calls = len(ops), None
            was_enabled, flags.is_enabled = flags.is_enabled, False
            try:
                yield
            finally:
                state.calls, flags.is_enabled = calls, was_enabled
    finally:
        (added := Block()).ops = ops[start:]
        if any(x.has_effects and not (x.regions or is_repeatable(x)) for x in added.walk()):
            state.path = Path(None, state.path.effects + 1)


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
        self._undoing: list[Callable[[], None]] = []

    def values(self) -> Values:
        pairs = zip(self.forms, self.leaves, strict=True)
        return tuple(form.read(leaf) for form, leaf in pairs if form.is_inexact)

    def call(self, run: Callable[[Sequence[object]], object], inner_depth: int) -> object:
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
                return run(given)
            finally:  # An error may be handled, and what was written before it be read.
                pairs = zip(self._watched, before, strict=True)
                marks = {k for (k, thing), held in pairs if not is_unchanged(held, contents(thing))}
                for undo in reversed(self._undoing):
                    undo()
                if marks:
                    trace.marks.update(marks)
                    raise Restart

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
        made = container(tree.kind, dict[Hashable, object](others) | marked)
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

        def undo() -> None:
            if storage.value is variable:
                storage.value = before

        self._undoing.append(undo)

    def _refill(self, entries: object, marked: dict[Hashable, object]) -> None:
        """Put the copies in a container, and afterwards the originals of those still there."""
        for key, item in marked.items():
            operator.setitem(cast("dict[Hashable, object]", entries), key, item)

        def original(item: object) -> object:
            return self._originals.get(id(item), (None, item))[1]

        def undo() -> None:
            if isinstance(held := contents(entries), dict):
                fill(entries, {key: original(item) for key, item in held.items()})
            elif isinstance(held, tuple):
                fill(entries, tuple(map(original, held)))

        self._undoing.append(undo)


def _entries(thing: object) -> object:
    return thing.names if type(thing) is Instance else plain(thing)


def _is_whole(array: TracedArray, form: Leaf) -> bool:
    """Whether the array is all of its storage, and no other storage is to repeat its writes."""
    storage = array.storage
    is_linked = any(storage in (link.merged, link.source) for link in staging().links)
    return array.view_of_storage.stored_order(storage.value.shape) == form.order and not is_linked
