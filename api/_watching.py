"""Compiled code reads at entry and stores at the end, so Python may change neither meanwhile."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np

from ._exits import ExitProgram
from ._misses import Namer
from .ir import signature as sig
from .ir.core import Location
from .tracer.errors import no_derivative
from .tracer.exits import Exit
from .tracer.transforms.journal import Journal
from .tracer.transforms.reads import Dependence

# A larger array that is only read is compared once, at the end, and not around each call in Python.
_MOST_BYTES = 2**16


class Watched:
    """What a version depends on: the objects of its guards and stores, and then its inputs."""

    def __init__(self, signature: sig.Signature, dependence: Dependence, namer: Namer) -> None:
        guards = (x.term for x in signature.guards if isinstance(x, sig.Same | sig.Equal))
        objects = [*filter(functools.partial(_is_read, dependence), guards), *dependence.assigned]
        inputs = [each for each in signature.inputs if _is_read(dependence, each.term)]
        self.terms, self.namer = (*objects, *(each.term for each in inputs)), namer
        self.first_input = len(objects)
        self.written = {x.term for x in inputs if isinstance(x, sig.ArrayInput) and x.is_written}
        self._given = list(dict.fromkeys(x for term in self.terms for x in _arguments_in(term)))

    @functools.cached_property
    def _program(self) -> ExitProgram:
        (signature := sig.Signature(0, ())).result = sig.Computed(sig.pack, self.terms)
        return ExitProgram(Exit(signature, (), False), self._given)

    def read(self, arguments: Sequence[object]) -> Sequence[object]:
        given = [arguments[each.position] for each in self._given]
        return cast("Sequence[object]", self._program.run((), given))


def _arguments_in(term: sig.Term) -> Iterator[sig.Argument]:
    if isinstance(term, sig.Argument):
        yield term
    for part in term.arguments if isinstance(term, sig.Computed) else ():
        yield from _arguments_in(part)


def _is_read(dependence: Dependence, term: sig.Term) -> bool:
    is_ours = type(term) is sig.Computed and term.function in (id, Journal.begun)
    return not is_ours and dependence.unread_container(term) is None


class Watch:
    """One call's. It raises an error once Python has changed what is watched."""

    def __init__(self, watched: Watched, journal: Journal, *arguments: object) -> None:
        self._watched, self._arguments = watched, arguments
        # The contents of the large arrays before the first call in Python, and where that was.
        self._large: dict[int, bytes] = {}
        self._first: Location | None = None
        journal.watching = self._around

    @contextmanager
    def _around(self, location: Location | None) -> Iterator[None]:
        watched, before = self._watched, self._watched.read(self._arguments)
        contents: dict[int, bytes] = {}
        for k in range(watched.first_input, len(before)):
            array = np.asarray(before[k])
            if array.nbytes <= _MOST_BYTES or watched.terms[k] in watched.written:
                contents[k] = array.tobytes()
            elif k not in self._large:
                self._large[k], self._first = array.tobytes(), location
        yield
        self._compare(before[: watched.first_input], contents, "this runs in Python, and", location)

    def finish(self) -> None:
        if self._large:
            self._compare((), self._large, "a call in Python, here or later,", self._first)

    def _compare(
        self, objects: Sequence[object], contents: dict[int, bytes], who: str, at: Location | None
    ) -> None:
        try:
            now = self._watched.read(self._arguments)
        except (AttributeError, LookupError, TypeError, ValueError):
            name = "an object"
        else:
            changed = [k for k, old in enumerate(objects) if not _is_same(old, now[k])]
            changed += [k for k, old in contents.items() if old != np.asarray(now[k]).tobytes()]
            if not changed:
                return
            name = f"`{self._watched.namer(_subject(self._watched.terms[changed[0]]))}`"
        cause = f"{who} changes {name}, which compiled code also reads or assigns"
        raise no_derivative(cause, at).as_error()


def _is_same(old: object, new: object) -> bool:
    is_value = type(old) is type(new) and type(old) in (int, str, bytes, tuple)
    if is_value and isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_is_same, old, new))
    return old is new or (is_value and old == new)


def _subject(term: sig.Term) -> sig.Term:
    """The object that a guard's term says something of."""
    questions: tuple[Callable[..., object], ...] = type, len, repr, tuple
    while type(term) is sig.Computed and term.function in questions:
        term = term.arguments[0]
    return term
