"""The versions of a derivative. Python cannot finish a call of one, so they end it themselves."""

from __future__ import annotations

import functools
import operator
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._exits import ExitProgram, raise_as_is
from ._misses import Namer
from ._versions import Arguments, Keywords, Versions
from ._watching import Watch, Watched
from .backends.version import Call, Version
from .ir import signature as sig
from .ir.core import Location
from .ir.dialects import mhlo
from .ir.error_state import ErrorState
from .ir.support.tracebacks import is_stand_in
from .tracer import Recording
from .tracer.errors import Break, Kind, TraceError, no_derivative, unseen
from .tracer.exits import RESTART
from .tracer.python.effects import is_repeatable
from .tracer.transforms.journal import Journal, journal_of, objects_of
from .tracer.transforms.python_calls import Unforeseen
from .tracer.transforms.recovery import leave_to_python

if TYPE_CHECKING:
    from ._derived import DerivativeRouter


class DerivativeVersions(Versions):
    shared: DerivativeRouter

    def serve(self, args: Arguments, kwargs: Keywords) -> Version:
        """A container that only Python uses, such as a log, is no reason to compile again."""
        failure = self._newest and Call(self._newest.signature, args, kwargs).first_failure()
        dependence = self.shared.lessons.dependence
        if isinstance(failure, sig.Same | sig.Equal):
            container = dependence.unread_container(failure.term)
            read = (x.arguments[0] for x in dependence.items if isinstance(x, sig.Computed))
            if container and container not in read:
                self.history.opaque[dependence.containers[container]] = "Python changes it", True
        return super().serve(args, kwargs)

    def record(self, args: Arguments, kwargs: Keywords) -> Recording:
        first: Break | None = None
        while True:
            try:
                return super().record(args, kwargs)
            except Break as found:
                if found.error and found.kind is not Kind.FAULT:
                    raise
                first = first or found
                if not leave_to_python(self.shared.lessons, found):
                    raise (first if first.error else _for_derivative(first)) from None

    def add(self, recording: Recording) -> None:
        try:
            super().add(recording)
        except Break as found:
            cause = self.shared.lessons.causes.get(found.location)
            raise _for_derivative(cause) if cause and not found.error else found from None

    def _location(self) -> Location | None:
        code = self.shared.inner and self.shared.inner.__code__
        return code and Location(code.co_filename, code.co_firstlineno)

    def accept(self, recording: Recording) -> None:
        signature, lessons = recording.signature, self.shared.lessons
        count = signature.positional_count + len(signature.keywords)
        arguments = tuple(map(sig.Argument, range(count)))
        nothing: sig.Term = sig.Known(None)
        journal, watch = journal_of(signature) or nothing, nothing
        if lessons.causes and journal is not nothing:
            watched = Watched(signature, lessons.dependence, Namer(self.code, signature))
            watch = sig.Computed(Watch, (sig.Known(watched), journal, *arguments))
            signature.guards.append(sig.Same(sig.Computed(type, (watch,)), Watch))
            signature.result = _between(
                sig.Computed(unseen(Watch.finish), (watch,)),
                signature.result,
                sig.Computed(Journal.order_appends, (journal,)),
            )
        if state := signature.error_state:
            instead = functools.partial(self._reporting, recording, lessons.has_stores)
            signature.error_state = ErrorState(state.kinds, unseen(instead))
        given = tuple(dict.fromkeys(x for each in recording.exits.values() for x in each.given))
        groups = (sig.Computed(sig.pack, terms) for terms in (arguments, given))
        handler = functools.partial(self._failed, recording, given)
        signature.on_failure = sig.Computed(
            unseen(handler), (sig.Caught(), journal, watch, *groups)
        )

    def _reporting(
        self, recording: Recording, has_stores: bool, /, *args: object, **kwargs: object
    ) -> object:
        """NumPy is to report floating-point errors, so it runs the function first.

        If that raises nothing, its writes and draws are undone, for the derivative to repeat.
        """
        signature, ops = recording.signature, recording.function.body.walk()
        calls = [op for op in ops if isinstance(op, mhlo.CustomCall) and not is_repeatable(op)]
        if calls or has_stores:
            raise Break(
                "compiled code cannot report floating-point errors, and Python cannot run the"
                " function as well, since it prints, calls Python or assigns to an object",
                'Take the derivative under `np.errstate(all="warn")`, and test it with'
                " `np.isfinite`.",
                calls[0].location if calls else self._location(),
                Kind.UNMODELLED,
            ).as_error()
        written = signature.memories()[0]
        terms = (*written, *objects_of(signature).values())
        things = map(Call(signature, args, kwargs).evaluate, terms)
        Journal.begun(len(written), journal := Journal(), *things)
        self.shared.run_plain(args, kwargs)
        journal.undo()
        with np.errstate(all="ignore"):
            return self.shared.entry(*args, **kwargs)

    def _failed(
        self,
        recording: Recording,
        given: Sequence[sig.Term],
        failure: sig.Failure,
        journal: Journal | None,
        watch: Watch | None,
        arguments: Arguments,
        objects: Sequence[object],
    ) -> object:
        signature, error = recording.signature, failure.error()
        count = signature.positional_count
        args = arguments[:count]
        kwargs = dict(zip(signature.keywords, arguments[count:], strict=True))
        if journal and watch and isinstance(error, Unforeseen):
            watch.finish()
            with self.shared.locked():
                self._keep([each for each in self.kept if each.signature is not signature])
            return journal.run_again(lambda: self.shared.entry(*args, **kwargs))
        taken = recording.exits.get(failure.number) if failure.number else None
        if taken:
            ExitProgram(taken, given).run(failure.state, objects)
        is_handled = bool(taken and not taken.throws)
        if journal:
            if taken:
                journal.order_appends()
            is_handled |= journal.abandon(error)
        is_rerun = failure.is_check and (recording.is_pure or failure.number == RESTART)
        if is_rerun:
            self.shared.run_plain(args, kwargs)
        # The checks of the tangents are outside of the function.
        if is_rerun and hasattr(failure.location, "function") and type(error) is not TraceError:
            cause = f"only Python can go on here ({error})"
            error = no_derivative(cause, failure.location).as_error()
        elif is_handled and isinstance(error, Exception) and not isinstance(error, TraceError):
            cause = f"this raises {type(error).__name__} in a `try` or a `with`, and only Python"
            found = no_derivative(f"{cause} can go on from there", _origin(failure, error))
            raise found.as_error() from error
        return raise_as_is(error)


def _origin(failure: sig.Failure, error: Exception) -> Location | None:
    """The line of a check, or else that of a host call."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [Location(x.f_code.co_filename, line) for x, line in frames if is_stand_in(x.f_code)]
    return failure.location or (lines[-1] if lines else None)


def _between(before: sig.Term, result: sig.Term, after: sig.Term) -> sig.Term:
    in_order = sig.Computed(sig.pack, (before, result, after))
    return sig.Computed(operator.getitem, (in_order, sig.Known(1)))


def _for_derivative(found: Break) -> Break:
    made = no_derivative(found.cause, found.location)
    made.stack = found.stack
    return made
