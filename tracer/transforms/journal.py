"""The record of one run's effects, by which a second run has the same values and repeats none."""

from __future__ import annotations

import copy
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from ...ir import signature as sig
from ...ir.core import Location, Op, Value, Values
from ...ir.dialects import mhlo
from ...ir.host.targets import PythonTarget
from ...ir.types import Array
from ..capture.world import current_world
from ..context import current_trace
from ..errors import user_location
from ..host_calls.expressions import GENERATORS

_HANDED_ON = threading.local()


class _Entry(NamedTuple):
    """What a call of the host gave, and the states in which it left the random generators."""

    result: object
    states: list[object]


class _Appends:
    """A list to which Python appends at once, and compiled code only when the call ends."""

    def __init__(self, items: list[object]) -> None:
        self.items, self.end = items, len(items)
        # Each time that Python has appended: where, and how many items compiled code had by then.
        self.marks: list[tuple[int, int]] = []

    def order(self) -> None:
        """Move the items that compiled code has stored to where they would have been appended."""
        own = self.items[self.end :]
        del self.items[self.end :]
        done = 0
        for position, count in (*self.marks, (self.end, len(own))):
            self.items[position + done : position + done] = own[done:count]
            done = min(count, len(own))


def _state_of(generator: object) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    assert isinstance(generator, np.random.Generator)
    return generator.bit_generator.state


def _set_state(generator: object, state: object) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state  # type: ignore[assignment]
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)  # type: ignore[arg-type]
    elif isinstance(generator, random.Random):
        generator.setstate(state)  # type: ignore[arg-type]


class Journal:
    """Each call has one. A host call that is in it already gives its result, and does not run.

    Calls are counted for each site, since a later trace may leave more of the function to Python.
    """

    def __init__(self) -> None:
        self._entries = defaultdict[Hashable, list[_Entry]](list)
        self._counts = Counter[Hashable]()
        # What Python has given that compiled code only passes on, by the numbers that stand for it.
        self._objects: list[object] = []
        # The `with` blocks that Python has entered.
        self._managers: list[AbstractContextManager[object]] = []
        self._generators: list[object] = []
        self._first_states: list[object] = []
        self._written: list[tuple[Array, Array]] = []
        self._kept: list[object] = []
        self._is_closed = False
        self._appends: dict[int, _Appends] = {}
        # What goes around each call in Python, to see that it changes nothing that it must not.
        self.watching: Callable[[Location | None], AbstractContextManager[object]] = nullcontext

    @staticmethod
    def begun(count: int, journal: Journal, *things: object) -> None:
        """Note the state at entry of `count` arrays that will be written, and of the generators."""
        if (earlier := getattr(_HANDED_ON, "journal", None)) is not None:
            vars(journal).update(vars(earlier))
        journal._written = [(x, x.copy()) for x in things[:count] if isinstance(x, np.ndarray)]
        known = set(map(id, journal._generators))
        for each in things[count:]:
            if type(each) in GENERATORS and id(each) not in known:
                known.add(id(each))
                journal._generators.append(each)
                journal._first_states.append(_state_of(each))

    def once(self, site: Hashable, run: Callable[[], object]) -> object:
        _HANDED_ON.journal = None
        entries, count = self._entries[site], self._counts[site]
        self._counts[site] += 1
        if count < len(entries):
            for generator, state in zip(self._generators, entries[count].states, strict=False):
                _set_state(generator, state)
            return entries[count].result
        result = run()
        if not self._is_closed:
            entries.append(_Entry(result, list(map(_state_of, self._generators))))
        return result

    def number_for(self, thing: object) -> float:
        self._objects.append(thing)
        return float(len(self._objects) - 1)

    def object_at(self, number: float) -> object:
        return self._objects[int(number)]

    def enter(self, manager: AbstractContextManager[object]) -> object:
        entered = manager.__enter__()
        self._managers.append(manager)
        return entered

    def leave(self) -> None:
        self._managers.pop().__exit__(None, None, None)

    def abandon(self, error: BaseException) -> bool:
        """Leave the `with` blocks that an error has ended. Says whether one has suppressed it."""
        details: tuple[object, ...] = type(error), error, error.__traceback__
        while self._managers:
            if self._managers.pop().__exit__(*details):  # type: ignore[arg-type]
                details = None, None, None
        return details[0] is None

    def note_appends(self, items: list[object], length: int, pending: int) -> None:
        """Python has added to a list of this `length`, when compiled code had `pending` items."""
        appends = self._appends.setdefault(id(items), _Appends(items))
        appends.end = len(items)
        appends.marks.append((length, pending))

    def order_appends(self) -> None:
        while self._appends:
            self._appends.popitem()[1].order()

    def rewind(self) -> None:
        self._counts.clear()
        for generator, state in zip(self._generators, self._first_states, strict=True):
            _set_state(generator, state)

    def undo(self) -> None:
        """Put back the arrays that have been written, and the generators."""
        self.rewind()
        for array, before in self._written:
            array[...] = before

    def run_again(self, call: Callable[[], object]) -> object:
        """Undo what compiled code has done, and make the call anew, with this as its journal."""
        self.undo()
        _HANDED_ON.journal = self
        try:
            return call()
        finally:
            _HANDED_ON.journal = None

    def closed(self, *things: object) -> tuple[np.int64, ...]:
        """End the record. Gives the addresses with which a second run leaves the world alone."""
        self._is_closed, self.watching = True, nullcontext
        copies = {id(each): copy.deepcopy(each) for each in self._generators}
        self._generators, self._written = list(copies.values()), []
        self._kept = [each for each in things if each is not self]
        return tuple(np.int64(id(copies.get(id(each), each))) for each in things)


class Journaling:
    """Makes each host call of a trace go through the journal, if `is_enabled`."""

    def __init__(self, is_enabled: bool) -> None:
        self.term = sig.Computed(Journal, ())
        self._address: Value | None = None
        build = current_trace().build
        self._intercept = build.intercept
        if is_enabled:
            build.intercept = self._emit

    @property
    def is_used(self) -> bool:
        return self._address is not None

    @property
    def address(self) -> Value:
        self._address = self._address or current_world().inputs.address(self.term)
        return self._address

    def _emit(self, op: Op, emit: Callable[[Op], Values]) -> Values:
        if isinstance(op, mhlo.CustomCall) and not op.is_pure and self._address not in op.inputs:
            op = self._journaled(op)
        return self._intercept(op, emit) if self._intercept else emit(op)

    def _journaled(self, op: mhlo.CustomCall) -> mhlo.CustomCall:
        if not isinstance(target := op.target(), PythonTarget):
            return op
        site = op.call_target_name, user_location()
        boxes = (*map(target.box, range(len(op.inputs))), object)
        function = _through_journal(site, target.function, op.updated)
        callee = PythonTarget(function, boxes, target.scalar, target.complaint)
        inputs = (*op.inputs, self.address)
        return mhlo.CustomCall(
            inputs, op.call_target_name, op.types, op.new_sizes, op.updated, callee=callee
        )

    def begin(self, signature: sig.Signature, saves_arrays: bool) -> None:
        """Have each call start its journal, as the last of its guards."""
        written = signature.memories()[0] if saves_arrays else []
        terms = (sig.Known(len(written)), self.term, *written, *objects_of(signature).values())
        signature.guards.append(sig.Same(sig.Computed(Journal.begun, terms), None))


def journal_of(signature: sig.Signature) -> sig.Term | None:
    terms = objects_of(signature).values()
    return next((x for x in terms if type(x) is sig.Computed and x.function is Journal), None)


def objects_of(signature: sig.Signature) -> dict[int, sig.Term]:
    """The objects whose addresses are inputs, by the positions of those."""
    terms = enumerate(each.term for each in signature.inputs)
    return {k: x.arguments[0] for k, x in terms if type(x) is sig.Computed and x.function is id}


def _through_journal(
    site: Hashable, function: Callable[..., object], updated: Sequence[int]
) -> Callable[..., object]:
    def call(*operands: object) -> object:
        *given, journal = operands
        assert isinstance(journal, Journal)
        arrays = [np.asarray(given[position]) for position in updated]
        outcome = journal.once(site, lambda: copy.deepcopy((function(*given), arrays)))
        assert isinstance(outcome, tuple)
        for array, after in zip(arrays, outcome[1], strict=True):
            array[...] = after
        return outcome[0]

    return call
