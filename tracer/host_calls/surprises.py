"""When a host call's result is not of the foreseen type: undo the call, and run plain Python."""

from __future__ import annotations

import contextlib
import functools
import random
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TextIO, cast

import numpy as np

from ...ir import signature as sig
from ...ir.core import Location
from ...ir.types import Array
from ..errors import TraceError, refusal


class _Journal:
    """How to undo what the present call has done, if that is possible."""

    def __init__(self) -> None:
        self.undoings: list[Callable[[], object]] = []
        self.is_final = False
        # How many times `print` has called the `write` of standard output.
        self.writes = 0


_journal: ContextVar[_Journal] = ContextVar("journal")


class Surprise(TraceError):
    can_start_again = False


class Recovery:
    """Saves what a version changes, at the start of each call, once a surprise is `expected`."""

    def __init__(self, signature: sig.Signature) -> None:
        self._signature, self._is_expected = signature, False
        self._saved: set[int] = set()
        self._generators: set[object] = set()

    def expect(self) -> None:
        self._is_expected = True
        for guard in self._arrays():
            if id(guard) not in self._saved:
                self._saved.add(id(guard))
                self._on_entry(functools.partial(_save_array, guard), guard.term)

    def watch_generator(self, key: object, term: sig.Term) -> None:
        if key not in self._generators:
            self._generators.add(key)
            self._on_entry(self._save_generator, term)

    def surprise(self, name: str, location: Location | None, fault: str) -> Surprise:
        advice = "Call it outside the function, or before its other side effects."
        surprise = Surprise(*refusal(f"for these data {name} {fault}", advice, location).args)
        surprise.can_start_again = (
            not _journal.get(_Journal()).is_final
            and not self._signature.afterwards
            and (self._is_expected or not self._generators)
            and all(id(guard) in self._saved for guard in self._arrays() if guard.is_written)
        )
        return surprise

    def _arrays(self) -> list[sig.ArrayInput]:
        return [guard for guard in self._signature.guards if isinstance(guard, sig.ArrayInput)]

    def _on_entry(self, save: Callable[[Any], None], term: sig.Term) -> None:
        self._signature.guards.append(sig.Same(sig.Computed(save, (term,)), None))

    def _save_generator(self, generator: Any) -> None:
        if self._is_expected:
            _note(restorer(generator))


def restorer(generator: Any) -> Callable[[], object]:
    """What puts a random generator back in its present state."""
    if isinstance(generator, random.Random):
        return functools.partial(generator.setstate, generator.getstate())
    if isinstance(generator, np.random.RandomState):
        return functools.partial(generator.set_state, generator.get_state(legacy=False))
    bits = getattr(generator, "bit_generator", generator)
    return functools.partial(setattr, bits, "state", bits.state)


def global_generators() -> list[Any]:
    return [np.random.rand.__self__, random.random.__self__]  # type: ignore[attr-defined]


def _save_array(guard: sig.ArrayInput, array: Array) -> None:
    if guard.is_written:
        _note(np.copyto, array, array.copy("K"))


def _note(undo: Callable[..., object], *args: object) -> None:
    _journal.get(_Journal()).undoings.append(functools.partial(undo, *args))


def note_print(argument_count: int) -> None:
    """Each argument is written, and then a separator or the end."""
    _journal.get(_Journal()).writes += max(2 * argument_count, 1)


class _Resumed:
    """Standard output, less the writes of this thread that have been made once already."""

    def __init__(self, writes: int) -> None:
        self._stream, self._thread, self._remaining = sys.stdout, threading.get_ident(), writes

    def write(self, text: str) -> int:
        if self._remaining and threading.get_ident() == self._thread:
            self._remaining -= 1
            return len(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def pass_the_point_of_no_return() -> None:
    _journal.get(_Journal()).is_final = True


def restartable(entry: Callable[..., Any], function: Callable[..., Any]) -> Callable[..., Any]:
    """The entry of a version that makes host calls, with `function` to fall back on."""

    def call(*args: Any, **kwargs: Any) -> Any:
        token = _journal.set(journal := _Journal())
        try:
            return entry(*args, **kwargs)
        except Surprise as surprise:
            if not surprise.can_start_again:
                raise
        finally:
            _journal.reset(token)
        for undo in reversed(journal.undoings):
            undo()
        if not journal.writes:
            return function(*args, **kwargs)
        with contextlib.redirect_stdout(cast(TextIO, _Resumed(journal.writes))):
            return function(*args, **kwargs)

    return call
