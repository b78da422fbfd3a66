"""Memmaps and byte-swapped arrays, which compiled code computes with as if they were plain.

What is made from one may have its type or byte order too, by rules that differ from function to
function. Such an array is marked. Compiled code may use its elements, but a use that would show the
difference is a break. `python/marking.py` passes marks on.
"""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable

from ...ir import signature as sig
from ..arrays.values import Storage, TracedArray
from ..errors import Break, Kind, user_location
from ..memory import view_of_memmap


class Mark(enum.Flag):
    NONE = 0
    MEMMAP = enum.auto()
    SWAPPED = enum.auto()


class Marks:
    def __init__(self) -> None:
        self._marks: dict[Storage, Mark] = {}
        # The storages whose views are all known to be as the caller's array is, and its term.
        self._originals: dict[Storage, sig.Term] = {}

    def __bool__(self) -> bool:
        return bool(self._marks)

    def of(self, *arrays: TracedArray) -> Mark:
        """What any of them may be."""
        marks = (self._marks.get(x.storage, Mark.NONE) for x in arrays if not x.is_scalar)
        return functools.reduce(operator.or_, marks, Mark.NONE)

    def is_certain(self, array: TracedArray) -> bool:
        return array.storage in self._originals

    def add(self, array: TracedArray, mark: Mark, original: sig.Term | None = None) -> None:
        """Without the term of the caller's array, it only may be so."""
        if mark and not array.is_scalar:
            self._marks[array.storage] = self.of(array) | mark
            self._originals.pop(array.storage, None)
            if original:
                self._originals[array.storage] = original

    def check_copy(self, array: TracedArray) -> None:
        """A buffered list's copy of an array would have no mark."""
        if mark := self.of(array):
            raise shown(mark)

    def check_lent(self, array: TracedArray, callee: str) -> None:
        """A host call gets a plain array. What NumPy makes of it is marked, but text is not."""
        mark = self.of(array)
        if Mark.SWAPPED in mark or (mark and not callee.startswith(("numpy.", "scipy."))):
            raise shown(mark)

    def restored(
        self, array: TracedArray, term: sig.Term, read: Callable[[sig.Term], sig.Term]
    ) -> sig.Term:
        """What Python is to get in place of a plain array. `read` notes the inputs used."""
        if (mark := self.of(array)) and not self.is_certain(array):
            raise shown(mark)
        if Mark.MEMMAP in mark:
            return sig.Computed(view_of_memmap, (read(self._originals[array.storage]), term))
        return term


def shown(mark: Mark) -> Break:
    """The break for a use that would show what a mark stands for."""
    if Mark.SWAPPED in mark:
        cause = "the outcome depends on the byte order of an array"
        advice = 'Convert it first, with `x.astype(x.dtype.newbyteorder("="))`.'
    else:
        cause = "the outcome depends on whether an array is a memmap"
        advice = "Take `np.asarray(x)` first."
    return Break(cause, advice, user_location(), Kind.LIBRARY)
