"""Hash tables: what a dict or set holds once its keys depend on the data.

The real dict or set then has a `Table` as its only item, so that its identity lasts.
"""

from __future__ import annotations

import dataclasses
import enum
import gc
import sys
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import Size, Symbol
from ...ir.support.records import entity
from ...ir.types import I64
from ..arrays.elements import Elements
from ..arrays.values import TracedNumber, python_int
from ..capture.world import current_world
from ..context import current_trace
from ..errors import TraceError, refusal
from ..places import Place
from ..restart import is_marked, restart
from . import hashing, probing
from .hashing import NO_HASH, is_key
from .items import (
    Column,
    Form,
    Items,
    Presented,
    Record,
    common_form,
    form_of,
)
from .optionals import as_item, common_value_form, is_storable, value_form, values_in_form
from .partial_dicts import WITH_PARTIAL_DICTS, is_partial
from .probing import DUMMY, EMPTY, Probe, index, number, store
from .set_orders import set_orders
from .state import Holder, contents, fixed_parts, is_native_iterator, items_in, reach, reachable

# A trace that has made a table and then broken is tried once more without any.
WITH_TABLES, WITHOUT_TABLES = "has hash tables", "is traced without hash tables"
FROM_OUTSIDE = "is passed as a hash table"
KEEPS_HISTORIES = "gives tables to the plain sets that it combines"
DICTS = (dict, defaultdict, Counter)
VIEWS = {type(getattr({}, name)()): name for name in ("keys", "values", "items")}
INTEGER = Column(int, I64)
# An `Event`, its argument, and how many entries the set had then.
LOGGED = Record(tuple, (INTEGER,) * 3)
# `probing.py` has the algorithm of these versions of CPython.
_KNOWS_SETS = sys.version_info < (3, 15)


class _Key(enum.Enum):
    TABLE = enum.auto()


class Event(enum.IntEnum):
    """What a set's history has, besides the adding of members."""

    # The argument is the position of the entry.
    DISCARDS = enum.auto()
    POPS = enum.auto()
    DROPS_DUMMIES = enum.auto()
    BEGINS_MERGE = enum.auto()
    # The argument is how many members the other set has.
    ENDS_MERGE = enum.auto()


class Search(NamedTuple):
    is_found: bool | Value
    # The position of the key's entry, or else a negative number.
    entry: Elements


@entity
class Table(Holder):
    """Entries in the order of their insertion, and slots that lead to them.

    `keys` has each one's hash and its key. The hash of one that has been removed is `NO_HASH`.
    A dict drops those as it grows. A set keeps them, and has a `log` as well, since repeating its
    history is the only way to give a real set the same order.
    """

    keys: Items
    # None for a set.
    values: Items | None
    slots: Value
    # How many entries have not been removed, and how many slots are not empty.
    used: Size
    fill: Size
    has_removals: bool = False
    log: Items | None = None
    # For a set from outside the function, how many members it had. Its history is unknown.
    given: Size | None = None
    # The slot at which `set.pop` begins to look.
    finger: Size = 0

    def __deepcopy__(self, memo: object) -> Table:
        if self.values is None:
            raise refusal("a set whose members depend on the data is copied", "Copy a list.")
        return self

    @staticmethod
    def of(
        keys: Sequence[object],
        values: Sequence[object] | None,
        like: Forms,
        given: Size | None = None,
    ) -> Table:
        """For keys that are constants."""
        hashes = list(map(hash, keys))
        slots = current_trace().build(mhlo.Constant(np.array(probing.constant_slots(hashes))))
        entries = Items.of(list(zip(hashes, keys, strict=True)), like.entry)
        stored = like.value and Items.of([as_item(x, like.value) for x in values or ()], like.value)
        return Table(entries, stored, slots, len(keys), len(keys), given=given)

    @property
    def forms(self) -> Forms:
        assert isinstance(self.keys.form, Record)
        return Forms(self.keys.form.fields[1], self.values.form if self.values else None)

    @property
    def hashes(self) -> Value:
        return self.keys.buffers[0]

    @property
    def nesting(self) -> Hashable:
        return _nesting(self.forms.key)

    def search(self, key: object) -> Search:
        """The key must be nested as the table's are."""
        if known := current_trace().recall(self._name(Search, key)):
            return cast(Search, known)
        entry = self._probe(key).entry
        return Search(self.fill != 0 and (entry >= 0).value, entry)

    def note(self, key: object, found: Search) -> Search:
        """Spare the code that follows a search for a key that is sure to be there."""
        return current_trace().once(self._name(Search, key), lambda: found)

    def _name(self, what: type, key: object) -> Hashable:
        return what, self.slots, self.hashes, hashing.name_of(key)

    def _probe(self, key: object) -> Probe:
        def matches(entry: Elements) -> Elements:
            its_hash, its_key = self.keys.fetched(self.position(entry))
            return hashing.are_equal(key, its_key, hashed, Elements(its_hash.read()))

        hashed = _hash(key)
        if self.fill == 0:
            return Probe(hashed & number(self.slots.shape[0] - 1), number(EMPTY), number(-1))
        name = self._name(Probe, key)
        return current_trace().once(name, lambda: probing.probe(self.slots, hashed, matches))

    def position(self, entry: Elements) -> Size:
        return index(entry, self.keys.length)

    def value_at(self, found: Search | None) -> object:
        assert found and self.values
        return self.values.fetched(self.position(found.entry))

    def with_value(self, found: Search, value: object) -> Table:
        return dataclasses.replace(self, values=self._stored(self.position(found.entry), value))

    def _stored(self, position: Size, value: object) -> Items:
        assert self.values
        form = common_value_form([self.values.form, value_form(value)])
        return values_in_form(self.values, form).with_item(position, as_item(value, form))

    def _lengthened(self) -> Table:
        """With one more entry, which is junk. Full buffers double."""
        keys, values, length = self.keys, self.values, self.keys.length
        buffers = probing.with_room(keys.buffers + (values.buffers if values else ()), length)
        return self._with_buffers(buffers, length + 1)

    def _with_buffers(self, buffers: Values, length: Size) -> Table:
        split = len(self.keys.buffers)
        values = self.values and Items(self.values.form, buffers[split:], length)
        return dataclasses.replace(
            self, keys=Items(self.keys.form, buffers[:split], length), values=values
        )

    def with_entry(self, key: object, value: object) -> Table:
        """For a new key. A dict leaves dummies alone, or it would never drop removed entries."""
        (slot, _, dummy), fill = self._probe(key), self.fill + 1
        if self.values is None and self.has_removals:
            slot, grown = (dummy < 0).select(slot, dummy), number(self.fill) + (dummy < 0).to(I64)
            fill = tensor.as_size(current_trace().build, grown.value, Symbol("k"))
        longer, position = self._lengthened(), self.keys.length
        return dataclasses.replace(
            self,
            slots=store(self.slots, index(slot, self.slots.shape[0]), number(position)),
            keys=longer.keys.with_item(position, (TracedNumber(int, _hash(key).value), key)),
            values=longer.values and longer._stored(position, value),
            used=self.used + 1,
            fill=fill,
        )

    def without(self, key: object) -> Table:
        """For a key that is there."""
        slot, entry, _ = self._probe(key)
        return self._removed(slot, entry, Event.DISCARDS)

    def _removed(self, slot: Elements, entry: Elements, event: Event) -> Table:
        position = self.position(entry)
        buffers = (store(self.hashes, position, number(NO_HASH)), *self.keys.buffers[1:])
        return dataclasses.replace(
            self if self.values else self.logged(event, position),
            slots=store(self.slots, index(slot, self.slots.shape[0]), number(DUMMY)),
            keys=dataclasses.replace(self.keys, buffers=buffers),
            used=self.used - 1,
            has_removals=True,
        )

    def logged(self, event: Event, argument: Size = 0) -> Table:
        log = self.log or Items.empty(LOGGED, 0)
        log = Items(LOGGED, probing.with_room(log.buffers, log.length), log.length + 1)
        record = event.value, python_int(argument), python_int(self.keys.length)
        return dataclasses.replace(self, log=log.with_item(log.length - 1, record))

    def resized(self, incoming: Size | None = None) -> Table:
        table, keys, values = self, self.keys, self.values
        if values and self.has_removals:
            kept = probing.compacted(keys.buffers + values.buffers, keys.length, _is_hash)
            table = self._with_buffers(kept, self.used)
        order = None if values else self._by_slot()
        slots = probing.new_slots(table.hashes, self.used, order, incoming)
        return dataclasses.replace(table, slots=slots, fill=self.used)

    def _by_slot(self) -> Value:
        return probing.compacted((self.slots,), self.slots.shape[0], _is_entry)[0]

    @property
    def goes_by_slots(self) -> bool:
        """Whether Python's order is that of the slots. Otherwise it is that of the entries."""
        if self.values is None and self.given is None and _KNOWS_SETS:
            return True
        if self.values is None and self.given != self.keys.length:
            raise refusal(
                "the order of a set from outside the function is not known once it has grown",
                "Use a dict, or go through the set after the call.",
            )
        return False

    def has_gaps(self) -> bool:
        return self.goes_by_slots or self.has_removals

    def order(self) -> Value:
        """The positions of the entries as Python goes through them."""
        if self.goes_by_slots:
            return self._by_slot()
        positions = current_trace().build(mhlo.Iota(self.hashes.shape, I64, 0))
        return probing.compacted((self.hashes, positions), self.keys.length, _is_hash)[1]

    def next_entry(self, start: Elements) -> tuple[Elements, Elements]:
        """The first slot or entry in use from a place on, which must exist, and its position."""
        if self.goes_by_slots:
            return probing.first_kept(self.slots, start, _is_entry)
        place, _ = probing.first_kept(self.hashes, start, _is_hash)
        return place, place

    def popped(self) -> tuple[object, Table]:
        """`set.pop`, for a set that is not empty."""
        slot, entry = self.next_entry(number(self.finger) & number(self.slots.shape[0] - 1))
        finger = tensor.as_size(current_trace().build, (slot + 1).value, Symbol("k"))
        rest = dataclasses.replace(self._removed(slot, entry, Event.POPS), finger=finger)
        return self.keys.field(1).fetched(self.position(entry)), rest


def _is_entry(slot: Elements) -> Elements:
    return slot >= 0


def _hash(key: object) -> Elements:
    return current_trace().once((hash, hashing.name_of(key)), lambda: hashing.hash_of(key))


def _nesting(form: Form) -> Hashable:
    return tuple(map(_nesting, form.fields)) if isinstance(form, Record) else None


def _is_hash(hashed: Elements) -> Elements:
    return hashed.ne(NO_HASH)


class Forms(NamedTuple):
    key: Form
    value: Form | None

    @property
    def entry(self) -> Form:
        return Record(tuple, (INTEGER, self.key))

    @staticmethod
    def of(key: object, *value: object) -> Forms:
        """For a set's member, or for a dict's key and value."""
        if not (is_key(key) and all(map(is_storable, value))):
            raise unlike_entries()
        return Forms(form_of(key), value_form(*value) if value else None)

    @staticmethod
    def common(forms: Collection[Forms]) -> Forms:
        keys, values = zip(*dict.fromkeys(forms), strict=True)
        try:
            return Forms(common_form(keys), values[0] and common_value_form(values))
        except TraceError:
            raise unlike_entries() from None


def unlike_entries() -> TraceError:
    return refusal(
        "a dict or set whose keys depend on the data holds things of different kinds",
        "Give it real numbers or like tuples of them as keys, and such or None as values.",
    )


def table_in(held: object) -> Table | None:
    """For a dict or set, or for what a snapshot has saved of one."""
    if type(held) in DICTS:
        assert isinstance(held, dict)
        return held.get(_Key.TABLE)
    if type(held) in (set, tuple):
        assert isinstance(held, set | tuple)
        only = next(iter(held)) if len(held) == 1 else None
        return only if type(only) is Table else None
    return None


def contents_for(table: Table) -> dict[Hashable, object] | tuple[Table]:
    return (table,) if table.values is None else {_Key.TABLE: table}


class Entries(NamedTuple):
    """Those of a plain dict or set, in the order in which they were added."""

    keys: list[object]
    values: list[object] | None

    @property
    def forms(self) -> list[Forms]:
        return list(map(Forms.of, self.keys, *[self.values] * bool(self.values)))


def entries_of(owner: object, held: Collection[Any]) -> Entries | None:
    """None if a table could not stand for what a plain dict or set holds."""
    if is_marked(WITHOUT_TABLES) or type(owner) not in (*DICTS, set) or not all(map(is_key, held)):
        return None
    if isinstance(held, Mapping):
        return Entries([*held], [*held.values()]) if all(map(is_storable, held.values())) else None
    is_given = (captured := current_world().behind(owner)) and captured.original
    order = list(held) if is_given else set_orders().of(owner, held)
    if captured and order is None:
        pass_from_outside(captured.place)
    if order is None and not is_marked(KEEPS_HISTORIES):
        restart(KEEPS_HISTORIES)
    return None if order is None else Entries([*order], None)


def pass_from_outside(place: Place) -> None:
    """Trace again with a table for the dict or set at a place, unless that has been tried."""
    if not is_marked((FROM_OUTSIDE, place.path)):
        restart((FROM_OUTSIDE, place.path))


def given_members(owner: object) -> int | None:
    """`Table.given`, for a set that is plain so far."""
    return 0 if current_world().behind(owner) else None


def prepare_table(owner: object) -> None:
    """Before a plain dict or set is given a table."""
    current_trace().marks.add(WITH_TABLES)
    if captured := current_world().behind(owner):
        pass_from_outside(captured.place)
        if captured.original:
            raise unlike_entries()
    iterators = filter(is_native_iterator, reachable().values())
    if any(part is owner for each in iterators for part in fixed_parts(each)):
        raise refusal(
            "a dict or set changes at a run-time key while a loop goes through it",
            "Go through a list of its keys.",
        )


class Hashed(Holder):
    """What stands for a table. Code that is not interpreted can do nothing with it."""

    python_type: type

    def refuse(self, *_: object) -> NoReturn:
        raise refusal(
            "this use of a dict or set whose keys depend on the data cannot be compiled",
            "Go through it with a `for`, or make a list of it.",
        )

    __len__ = __iter__ = __contains__ = __getitem__ = __setitem__ = __delitem__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __repr__ = __array__ = refuse
    __or__ = __and__ = __sub__ = __xor__ = __ror__ = __rand__ = __rsub__ = __rxor__ = refuse
    __add__ = __radd__ = __neg__ = __pos__ = __reduce_ex__ = __hash__ = keys = items = refuse


class TracedTable(Hashed, Presented):
    """Stands for a dict or set that holds a table."""

    @property
    def table(self) -> Table:
        return table_in(self.held) or self.refuse()


class TracedView(Hashed):
    """The `keys`, `values` or `items` of one."""

    def __init__(self, owner: TracedTable, python_type: type) -> None:
        self.owner, self.python_type = owner, python_type


KEYED = frozenset([*DICTS, set, *VIEWS])


def presented_table(thing: object) -> object:
    """Anything else stays as it is. A view may be older than its dict's table."""
    if type(thing) in VIEWS:
        (owner,) = gc.get_referents(thing)
        return TracedView(TracedTable(owner), type(thing)) if table_in(owner) else thing
    return TracedTable(thing) if type(thing) is not tuple and table_in(thing) else thing


def check_no_tables(*things: object) -> None:
    """Before Python's own code looks deep into containers."""
    if is_marked(WITH_TABLES) or is_marked(WITH_PARTIAL_DICTS):
        reach(things, seen := dict[int, object](), lambda thing: items_in(contents(thing)))
        if any(type(each) is Table or is_partial(each) for each in seen.values()):
            Hashed().refuse()
