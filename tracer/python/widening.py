"""Finding in three passes the types that would spread along a loop's numbers at one a pass.

With `a, b, c = b, c, x[i]`, each pass widens just one more carry. So types are guessed from what
depends on what, and a guess is kept only if a pass derives it from guesses that have been kept.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import TypeAlias

from ...ir.analysis import arguments_needed
from ...ir.core import Block, Value
from ...ir.types import Tensor, element_of
from ..arrays.values import Traced
from .joins import by_key
from .mixed import dtype_of, is_any_number, mixed, promoted, variants
from .scalars import common_type, number_of, type_of
from .state import Contents, Edge, Snapshot, contents, fill

# The id of a container, and the key of a number in it.
_Entry: TypeAlias = tuple[int, Hashable]
_Types: TypeAlias = dict[_Entry, type]
# Traces the body into a block, from the head of the loop, between two functions.
Trial: TypeAlias = Callable[[Block, Callable[[], object], Callable[[], object]], object]


def foreseen_edge(snapshot: Snapshot, last: Edge, trial: Trial) -> Edge:
    """An edge on which numbers have the types that many more passes would give them."""
    numbers = _numbers(last.changed)
    kinds = {entry: set(variants(each)) for entry, each in numbers.items()}
    varying = {e: type_of(promoted(x)) for e, x in numbers.items() if _varies(x)}
    # A constant that has yet to vary has most likely begun as those that do.
    first = _numbers({key: snapshot.saved[key] for key in last.changed})
    starts = {first[e] for e in varying if e in first and not _varies(first[e])}
    types = varying | {e: type(x) for e, x in numbers.items() if e not in varying and x in starts}

    def run(assumed: _Types) -> tuple[_Types, dict[_Entry, list[_Entry]]]:
        """The types of the numbers that vary after a pass, and the assumed ones that each needs."""
        block, after = Block(map(_scalar, assumed.values())), dict[_Entry, Traced]()
        given = dict(zip(assumed, map(number_of, block.arguments, assumed.values()), strict=True))

        def now() -> dict[int, Contents]:
            return {key: contents(snapshot.objects[key]) or () for key in last.changed}

        def start() -> None:
            for key, held in _replaced(now(), given).items():
                fill(snapshot.objects[key], held)

        def finish() -> None:
            found = ((entry, promoted(each)) for entry, each in _numbers(now()).items())
            after.update((entry, each) for entry, each in found if isinstance(each, Traced))
            block.results = tuple(each.read() for each in after.values())

        trial(block, start, finish)
        needed = zip(after, arguments_needed(block, list(assumed)), strict=True)
        return {entry: type_of(each) for entry, each in after.items()}, dict(needed)

    guesses, is_odd = _guesses(types, list(varying), sources := run(types)[1])
    # Each guess is tried while those next to it in its chain are assumed, but it is not.
    trials = [run({e: t for e, t in guesses.items() if is_odd[e] != odd}) for odd in (False, True)]
    kept: dict[_Entry, object] = {}
    for entry, kind in guesses.items():
        found, needs = trials[is_odd[entry]]
        if found.get(entry) is kind and all(each in kept for each in needs[entry]):
            kinds[entry].update([kind], *(kinds[each] for each in sources[entry]))
            kept[entry] = _any_of(kinds[entry], kind)
    return Edge(_replaced(last.changed, kept), last.links)


def _guesses(
    types: _Types, reached: list[_Entry], needs: Mapping[_Entry, list[_Entry]]
) -> tuple[_Types, dict[_Entry, bool]]:
    """Wider types, in the order in which they spread, and which are an odd number of steps on."""
    readers: dict[_Entry, list[_Entry]] = {entry: [] for entry in types}
    for entry in types:
        for source in needs.get(entry, ()):
            readers[source].append(entry)
    guesses, varying, is_odd = _Types(), {e: types[e] for e in reached}, dict.fromkeys(types, False)
    for source in reached:
        for entry in readers[source]:
            kind = common_type([varying.get(entry, types[entry]), varying[source]])
            if kind is not varying.get(entry):
                guesses.pop(entry, None)
                guesses[entry], varying[entry], is_odd[entry] = kind, kind, not is_odd[source]
                reached.append(entry)
    return guesses, is_odd


def _varies(number: object) -> bool:
    return isinstance(promoted(number), Traced)


def _any_of(kinds: Collection[type], wide: type) -> object:
    """A number that is only for a join to see the types of."""
    numbers = {kind: number_of(Value(_scalar(kind)), kind) for kind in kinds}
    return mixed(Value(_scalar(int)), numbers.values(), numbers[wide])


def _scalar(kind: type) -> Tensor:
    return Tensor((), element_of(kind))


def _numbers(holders: Mapping[int, Contents]) -> dict[_Entry, object]:
    entries = by_key(holders)
    # The interpreter's own variables begin with a dot.
    found = ((name, each) for name, each in entries.items() if not str(name).startswith("."))
    numbers = (
        ((key, name), x) for name, each in found for key, x in each.items() if is_any_number(x)
    )
    return {entry: number for entry, number in numbers if dtype_of(number).kind != "b"}


def _replaced(
    holders: Mapping[int, Contents], numbers: Mapping[_Entry, object]
) -> dict[int, Contents]:
    def replaced(key: int, held: Contents) -> Contents:
        if isinstance(held, tuple):
            return tuple(numbers.get((key, k), item) for k, item in enumerate(held))
        if isinstance(held, dict):
            return {name: numbers.get((key, name), item) for name, item in held.items()}
        return held

    return {key: replaced(key, held) for key, held in holders.items()}
