"""Reading and changing a dict or set at a key that depends on the data.

`held` is the real dict or set. One that is empty gets its table along with its first key.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.sizes import Size, symbols_in
from ..arrays.values import Traced, TracedNumber, as_size
from ..capture import NumberList
from ..capture.world import current_world
from ..context import AMORTIZED, current_trace
from ..errors import TraceError
from ..restart import is_marked
from .calls import call, substitutes
from .effects import effects
from .either import Either
from .hashing import has_no_nan, is_key, is_known, nesting_of, numbers_in
from .items import Form, plain
from .mixed import dtype_of, is_mixed
from .optionals import is_storable
from .probing import is_crowded, number
from .regions import Unreachable, branch, distribute
from .scalars import as_value, negated, python_bool
from .sequences import Counted
from .state import fill, staging
from .tables import (
    DICTS,
    WITHOUT_TABLES,
    Entries,
    Forms,
    Hashed,
    Search,
    Table,
    contents_for,
    entries_of,
    given_members,
    pass_from_outside,
    prepare_table,
    table_in,
    unlike_entries,
)

# A dict or set from outside the function is passed as arrays if it has more items than this.
_MOST_GUARDED = 32
_MOST_UNROLLED = 16
# A set's history takes memory. After this many removals Python makes a real set of it.
_MOST_REMOVALS = 2**24
_CHANGES_SIZE = "a dict or set changes size while a loop goes through it"


def for_reading(owner: object, key: object) -> Any:
    """The dict or set to search, or a copy that has a table. None if it is not to be searched."""
    if table_in(held := plain(owner)):
        return held
    if not _is_hashed(held, key := _as_tuple(key)) or (held and _is_settled(key)):
        return None
    if not held:
        return held
    is_set = type(held) is set and all(map(is_key, held))
    if (entries := Entries([*held], None) if is_set else entries_of(held, held)) is None:
        return None
    captured = current_world().behind(held)
    if captured and (len(held) > _MOST_GUARDED or keeps_changing(held)):
        pass_from_outside(captured.place)
    try:
        forms = Forms.common(entries.forms)
    except TraceError:
        return None
    fill(copy := held.copy(), contents_for(Table.of(*entries, forms)))
    return copy


def keeps_changing(held: object) -> bool:
    """Whether a dict or set from outside the function has had other keys in an earlier call."""
    world = current_world()
    captured = world.behind(held)
    return bool(
        captured and world.history.has_changed(captured.place, "keys", [*captured.original])
    )


def for_writing(owner: object, key: object) -> Any:
    """The dict or set, which is given a table if it needs one. None if it is to stay plain."""
    if table_in(held := plain(owner)):
        return held
    key = _as_tuple(key)
    if not _is_hashed(held, key) or (current_world().behind(held) and _is_settled(key)):
        return None
    return None if _counts_a_short_loop(key) else with_table(held)


def with_table(held: Any, member: Form | None = None) -> Any:
    """A plain dict or set, once it has been given a table. None if it cannot have one.

    One that is empty stays plain, unless it is a set and the form of a `member` is known.
    """
    if (entries := entries_of(held, held)) is None:
        return None
    if forms := entries.forms or ([Forms(member, None)] if member else []):
        _give_table(held, entries, Forms.common(forms))
    return held


def _give_table(held: object, entries: Entries, forms: Forms) -> None:
    prepare_table(held)
    put(held, Table.of(*entries, forms, given_members(held)))


def _as_tuple(key: object) -> object:
    """A row of a long list of tuples is otherwise a view of an array."""
    return tuple(key) if type(key) is NumberList and key.python_type is tuple else key


def _is_hashed(held: object, key: object) -> bool:
    is_suited = type(held) in (*DICTS, set) and not is_marked(WITHOUT_TABLES)
    return is_suited and is_key(key) and not is_known(key)


def _is_settled(key: object) -> bool:
    """Whether a guard could make it a constant. A loop's first pass sees only its first value."""
    facts = current_trace().facts
    unknown = [each for each in numbers_in(key) if not is_known(each)]
    is_integral = all(isinstance(x, Traced) and dtype_of(x).kind in "iu" for x in unknown)
    has_examples = is_integral and all(facts.example(as_size(x)) is not None for x in unknown)
    return has_examples and not staging().is_probing


def _counts_a_short_loop(key: object) -> bool:
    """Such a key is a constant once its loop is unrolled, which takes less code than a table."""
    unknown = [each for each in numbers_in(key) if not is_known(each)]
    sizes = [x.held for x in unknown if type(x) is TracedNumber and not isinstance(x.held, Value)]
    lasts = [each.upper if each.name == "i" else None for each in symbols_in(*sizes)]
    counts = [last + 1 if isinstance(last, int) else math.inf for last in lasts]
    return len(sizes) == len(unknown) and math.prod(counts) <= _MOST_UNROLLED


def table_of(held: object) -> Table:
    table = table_in(held)
    assert table
    return table


def put(held: object, table: Table) -> None:
    if old := table_in(held):
        effects().note_overwritten(old.keys.buffers + (old.values.buffers if old.values else ()))
    fill(held, contents_for(table))


def _search(held: object, key: object) -> Search | None:
    """None if the key cannot be there."""
    if (table := table_in(held)) is None or key is None or type(key) is str:
        return None
    if not is_key(key):
        raise unlike_entries()
    return table.search(key) if nesting_of(key) == table.nesting else None


def _is_found(search: Search | None) -> bool | Value:
    return search is not None and search.is_found


def _on_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of a dict or set and a key, whose kind may depend on the path."""

    @functools.wraps(function)
    def on_options(held: object, key: object, *rest: object) -> object:
        with staging().holding(held, rest):
            if type(key) is Either and not is_mixed(key):
                return distribute(lambda each: on_options(held, each, *rest), key)
            return function(held, _as_tuple(key), *rest)

    return on_options


@_on_options
def has(held: object, key: object) -> object:
    return python_bool(_is_found(_search(held, key)))


@_on_options
def value_or(held: object, key: object, otherwise: Callable[[], object]) -> object:
    search = _search(held, key)
    return branch(_is_found(search), lambda: table_of(held).value_at(search), otherwise)


@_on_options
def value_of(held: Any, key: object) -> object:
    """`held[key]`."""
    if type(held) is Counter:
        return value_or(held, key, lambda: 0)
    if type(held) is defaultdict and held.default_factory is not None:
        return value_or_new(held, key, lambda: call(held.default_factory))
    search = required(held, key)
    return table_of(held).value_at(search)


def required(held: object, key: object, is_error: bool = True) -> Search:
    """Where a key is. If it is not there, that is a `KeyError` or else is left to Python."""
    trace, search = current_trace(), _search(held, key)
    if search is None or search.is_found is False:
        raise KeyError(key) if is_error else unlike_entries()
    if isinstance(search.is_found, Value):
        if is_error:
            trace.check(search.is_found, KeyError, f"the key is not in the {type(held).__name__}")
        else:
            trace.assume(search.is_found, "a key that is sorted by `get` is not in the dict")
    return table_of(held).note(key, search._replace(is_found=True))


@_on_options
def value_or_new(held: object, key: object, make: Callable[[], object]) -> object:
    """`setdefault`."""
    search = _store(held, key, lambda _: None, make)
    return table_of(held).value_at(search)


@_on_options
def store(held: object, key: object, value: object) -> None:
    def replace(search: Search) -> None:
        table = table_of(held)
        Forms.common([table.forms, Forms.of(key, value)._replace(key=table.forms.key)])
        put(held, table.with_value(search, value))

    if type(value) is Either and not is_storable(value):
        distribute(lambda each: store(held, key, each), value)
    else:
        _store(held, key, replace, lambda: value)


@_on_options
def add(held: object, member: object) -> None:
    _store(held, member, lambda _: None, lambda: None)


def _store(
    held: object, key: object, if_found: Callable[[Search], object], make: Callable[[], object]
) -> Search:
    """Make sure that the key has an entry, and say where that is."""
    if not is_key(key):
        raise unlike_entries()
    search = _search(held, key)
    if search and search.is_found is not True and is_walked(held):
        current_trace().assume(as_value(search.is_found), _CHANGES_SIZE)
        search = search._replace(is_found=True)
    on_found = functools.partial(if_found, search) if search else bool
    branch(_is_found(search), on_found, lambda: _insert(held, key, make()))
    _amortize(search)
    table = table_of(held)
    entry = number(table.keys.length - 1)
    if search and search.is_found is not False:
        entry = (
            search.entry
            if search.is_found is True
            else (search.entry >= 0).select(search.entry, entry)
        )
    return table.note(key, Search(True, entry))


def _amortize(search: Search | None) -> None:
    """Tell the cost model that the branch just built is one quick step for Python."""
    if isinstance(_is_found(search), Value):
        ops = current_trace().build.block.ops
        next((op for op in reversed(ops) if type(op) is mhlo.If), ops[-1]).because(AMORTIZED)


def _insert(held: object, key: object, value: object) -> None:
    forms = Forms.of(key) if type(held) is set else Forms.of(key, value)
    if table_in(held) is None:
        if held:  # A `defaultdict`'s factory has filled it.
            raise unlike_entries()
        _give_table(held, Entries([], None if type(held) is set else []), forms)
    Forms.common([table_of(held).forms, forms])
    staging().insertions += 1
    if (is_ordinary := has_no_nan(key)) is not None:
        current_trace().assume(is_ordinary, "a NaN is a key only by its identity")
    put(held, table_of(held).with_entry(key, value))
    make_room(held)


def make_room(held: object, incoming: Size | None = None) -> None:
    """Resize the table if it is crowded, or would be with so many more entries."""
    table = table_of(held)
    is_due = is_crowded(table.fill + (incoming or 0), table.slots.shape[0])
    branch(is_due, lambda: put(held, table.resized(incoming)), bool)


@_on_options
def take(held: object, key: object, otherwise: Callable[[], object] | None) -> object:
    """Remove an entry, and give its value. Without `otherwise`, it must be there."""
    search = _search(held, key) if otherwise else required(held, key)
    if search and is_walked(held):
        current_trace().assume(as_value(negated(search.is_found)), _CHANGES_SIZE)
        if not otherwise:
            raise Unreachable
        return otherwise()

    def remove() -> object:
        _limit_history(table := table_of(held))
        value = table.values and table.value_at(search)
        put(held, table.without(key))
        return value

    return branch(_is_found(search), remove, otherwise or bool)


def pop_member(held: object) -> object:
    table = table_of(held)
    if is_walked(held) or not table.goes_by_slots:
        Hashed().refuse()
    current_trace().require(table.used, "GE", 1, KeyError, "pop from an empty set")
    _limit_history(table)
    member, rest = table.popped()
    put(held, rest)
    return member


def _limit_history(table: Table) -> None:
    if table.log:
        is_short = current_trace().compare(table.log.length, "LT", _MOST_REMOVALS)
        current_trace().assume(is_short, "a set has had too many members removed")


def is_walked(held: object) -> bool:
    walks = (each for each in staging().roots if isinstance(each, Counted))
    return any(part is held for each in walks for part in each.parts_within())


@substitutes(dict.clear, set.clear)
def _clear(owner: object, /) -> object:
    if (table := table_in(held := plain(owner))) is None:
        return NotImplemented
    if is_walked(held) or table.finger != 0 or (table.values is None and table.given is not None):
        Hashed().refuse()
    empty = Table.of([], [], table.forms)
    put(held, dataclasses.replace(empty, has_removals=table.values is not None))
    return None
