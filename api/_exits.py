"""What follows a run that has failed: its exit's stores, then the rest of the call in Python."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol, cast

import numpy as np

from .backends.signals import is_handlers
from .backends.version import view_for
from .ir import signature as sig
from .ir.core import Location
from .ir.support.tracebacks import is_stand_in
from .tracer import Recording
from .tracer.errors import hide_own_frames
from .tracer.exits import RESTART, Exit, Resumption, Stop, Suspended
from .tracer.split.continuations import Resumer

# Roughly in nanoseconds: what an exit costs, and how far behind Python one may fall by repeats.
_EXIT, _MOST_LOST = 15_000, 150_000


class Owner(Protocol):
    """The versions among which one has failed."""

    def restart(self, signature: sig.Signature, arguments: Sequence[object]) -> object:
        """The result of a call that Python is to run from its start."""

    def fail(self, error: BaseException) -> object:
        """End the call with an error whose traceback has a frame for the function already."""

    def judge(self, signature: sig.Signature, location: Location | None, is_costly: bool) -> None:
        """Python has finished a call after an exit, which is costly if it loses time overall."""


class Taken:
    """How often Python has taken over at each line, and why it first did."""

    def __init__(self) -> None:
        self.counts, self.causes = Counter[Location | None](), dict[Location | None, str]()
        # What the versions with each exit have gained on Python, less what the exit has cost.
        self.savings = Counter[Location | None]()

    def note(self, failure: sig.Failure) -> None:
        self.counts[failure.location] += 1
        if failure.location not in self.causes:
            self.causes[failure.location] = str(failure.error())


def handle_failures(recording: Recording, owner: Owner, resumer: Resumer, taken: Taken) -> None:
    """Give a recording's signature its `on_failure`, if Python could go on after one."""
    signature = recording.signature
    if recording.may_fail or recording.exits:
        handler = _Handler(recording, owner, resumer, taken)
        terms = (sig.Caught(), *map(sig.Argument, range(handler.count)), *handler.given)
        signature.on_failure = sig.Computed(handler, terms)


class _Handler:
    """It is called with the failure, `count` arguments, and the objects of the `given` terms."""

    def __init__(self, recording: Recording, owner: Owner, resumer: Resumer, taken: Taken) -> None:
        self._signature, self._exits = recording.signature, recording.exits
        self._is_pure, self._work = recording.is_pure, recording.costs.work
        self._owner, self._resumer, self._taken = owner, resumer, taken
        self.count = self._signature.positional_count + len(self._signature.keywords)
        self.given = list(dict.fromkeys(x for each in self._exits.values() for x in each.given))
        self._programs: dict[int, ExitProgram] = {}
        self._failed = self._completed = 0

    def __call__(self, failure: sig.Failure, /, *objects: object) -> object:
        try:
            return self._go_on(failure, objects)
        except BaseException as error:
            hide_own_frames(error)
            del failure, objects
            raise

    def _go_on(self, failure: sig.Failure, objects: Sequence[object]) -> object:
        number = RESTART if failure.number is None and self._is_pure else failure.number
        if number is None or (number == RESTART and not failure.is_check):
            return self._end(failure)
        self._failed += 1
        if failure.is_check:
            self._taken.note(failure)
        if number == RESTART:
            result = self._owner.restart(self._signature, objects[: self.count])
            self._note(failure, -self._work // 8)
            return result
        if number not in self._programs:
            self._programs[number] = ExitProgram(self._exits[number], self.given)
        call, laps = self._programs[number].run(failure.state, objects[self.count :])
        failure.state = ()
        if call is None:
            return self._end(failure)
        if self._exits[number].throws or not (failure.is_check or _is_repeatable(failure.error())):
            return self._resumer.resume(call, _from_below(failure.error(), call))
        saved = sum([count * work for count, work in laps])
        result = self._resumer.resume(call)
        self._note(failure, saved)
        return result

    def _end(self, failure: sig.Failure) -> object:
        """Python cannot go on, or has nothing to go on with."""
        error = failure.error()
        has_own_frame = error.__traceback__ and is_stand_in(error.__traceback__.tb_frame.f_code)
        return (self._owner.fail if has_own_frame else raise_as_is)(error)

    def _note(self, failure: sig.Failure, saved: int) -> None:
        """Count an exit that has not ended in an error."""
        completed, savings = self._signature.run_count - self._failed, self._taken.savings
        savings[failure.location] += saved - _EXIT + (completed - self._completed) * self._work
        self._completed, is_costly = completed, savings[failure.location] < -_MOST_LOST
        self._owner.judge(self._signature, failure.location, is_costly)


def raise_as_is(error: BaseException) -> object:
    traceback = error.__traceback__
    try:
        raise error
    except BaseException:
        error.with_traceback(traceback)
        del error
        raise


def _is_repeatable(error: BaseException) -> bool:
    """Whether Python would come to this error too, as it would not to a signal's."""
    return isinstance(error, MemoryError) or (
        isinstance(error, Exception)
        and bool(frames := error.__traceback__)
        and not is_handlers(frames)
    )


def _from_below(error: BaseException, call: Suspended | None) -> BaseException:
    """An error without the frames that stand for calls which will now be under way again."""
    while call:
        first = error.__traceback__
        position = call.position
        # A failed statement may be a branch, in which the error has a line of its own.
        is_within = (
            position.stop is Stop.FAILED and first and first.tb_lineno != position.statement.lineno
        )
        if first and first.tb_frame.f_code.co_name == position.definition.name and not is_within:
            error.with_traceback(first.tb_next)
        call = call.inner
    return error


class ExitProgram:
    """An exit's terms as one Python function of its state and the given objects."""

    def __init__(self, exit: Exit, given: Sequence[sig.Term]) -> None:
        self._late = exit.signature.late_sizes
        self._names = {term: f"given[{k}]" for k, term in enumerate(given)}
        self._known: dict[str, object] = {}
        self._lines = ["def run(state, given):"]
        result = self._name(exit.signature.result)
        exec("\n    ".join([*self._lines, f"return {result}"]), self._known)
        self.run = cast("Callable[..., Resumption]", self._known["run"])

    def _constant(self, value: object) -> str:
        self._known[name := f"known{len(self._known)}"] = value
        return name

    def _name(self, term: sig.Term) -> str:
        if isinstance(term, sig.Known):
            return self._constant(term.value)
        if term not in self._names:
            value = self._value(term)
            self._names[term] = name = f"term{len(self._names)}"
            self._lines.append(f"{name} = {value}")
        return self._names[term]

    def _value(self, term: sig.Term) -> str:
        if isinstance(term, sig.Computed):
            arguments = "".join(f"{self._name(each)}, " for each in term.arguments)
            return (
                f"{'' if term.function is sig.pack else self._constant(term.function)}({arguments})"
            )
        if isinstance(term, sig.ArrayView):
            sizes = (f"{self._constant(x)}: int(state[{k}])" for x, k in self._late.items())
            view = self._constant(functools.partial(view_for, term))
            return f"{view}({self._name(term.base)}, {{{', '.join(sizes)}}})"
        assert isinstance(term, sig.Output)
        value = f"state[{term.position}]"
        if term.python_type is not np.ndarray:
            return f"{self._constant(term.python_type)}({value})"
        if term.axes == tuple(sorted(term.axes)):
            return value if term.axes else f"{self._constant(np.array)}({value})"
        return f"{value}.transpose({term.axes})"
