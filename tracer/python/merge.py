"""Joining Python objects: numbers, containers, and unlike values."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from types import CellType
from typing import Any, NamedTuple

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.types import I64, Element, Tensor
from ..arrays.values import Storage, TracedArray, TracedNumber
from ..capture import Instance
from ..capture.kinds import Missing, is_constant, is_value
from ..capture.namespaces import Attributes, Fields
from ..context import current_trace
from ..errors import refusal
from .compound import Compound
from .either import Either, Lost, options_of, usable
from .items import BUFFERABLE, items_of, plain
from .joins import Join, Maker, OnEdges, by_key
from .merge_arrays import ArrayJoin
from .merge_lists import buffered, need_buffers, suit_buffers
from .merge_tables import joined_table, table_kind
from .mixed import Meeting, dtype_of, is_any_number, promoted, variants
from .partial_dicts import is_viewed, tidied, with_absences
from .pools.base import Members, Pool, pool_of, reference_of
from .pools.merging import PoolJoin, Replan, needs_pool
from .pools.moving import is_moved, moved_contents
from .scalars import as_value, constant, equals, is_boolean, type_of
from .state import (
    Edge,
    Holder,
    Snapshot,
    Variables,
    changed_item,
    fill,
    items_in,
    remade,
    staging,
)
from .tables import KEYED


class _Named(NamedTuple):
    name: Hashable


class Merge(Join):
    def __init__(self, snapshot: Snapshot, edges: Sequence[Edge], site: Hashable = None) -> None:
        groups: list[OnEdges[Pool]] = []
        while True:
            with suppress(Replan):
                super().__init__(snapshot, edges, site)
                self._pools = PoolJoin(self, groups)
                self._plan()
                return

    def _plan(self) -> None:
        snapshot, edges = self.snapshot, self.edges
        self._arrays = ArrayJoin(self, self._pools)
        # Each mutable object that is copied on an edge, and all the objects that it is joined with.
        self._copied: dict[tuple[int, int], Hashable] = {}
        # The options that each choice has on the last edge, and those that it can have now.
        self._last_options: list[Collection[Hashable]] = []
        self._possible: list[Collection[Hashable]] = []
        self._changes: list[tuple[Any, Maker[Any]]] = []
        for key, thing in snapshot.objects.items():
            is_changed = key in self.survivors and any(key in edge.changed for edge in edges)
            if is_changed and (held := self.on_live_edges(thing)):
                self.outline.append(key)
                self._changes.append((thing, self._contents(dict.fromkeys(held, thing), held)))
        self.outline.append(self._arrays.listings())  # Joining lists has added to them.

    def install(self, values: Sequence[Value], reached_by: Merge | None = None) -> None:
        """Make the joined state the present one.

        A loop that is sure to have run ends on the last edge of a join with the same outline.
        """
        self.take(values)
        self._possible = reached_by._last_options if reached_by else []
        for thing, held in [(thing, make()) for thing, make in self._changes]:
            fill(thing, held)
        kept = (
            k for k in self.snapshot.links if self.survives(k.merged) and self.survives(k.source)
        )
        staging().links = (*kept, *self._arrays.links())

    def _contents(self, owners: OnEdges[Any], held: OnEdges[Any]) -> Maker[Any]:
        thing, first = next(iter(owners.values())), next(iter(held.values()))
        if (kind := type(thing)) is Storage:
            shapes = {k: first.shape if thing.pool is None else x.shape for k, x in held.items()}
            return self.tensor(shapes, first.element, held.__getitem__)
        if isinstance(thing, Pool):
            return self._pools.contents(thing, held)
        if any(map(is_moved, held.values())):
            return lambda: moved_contents(thing)
        if kind in KEYED and (table := joined_table(self, owners, held)):
            return table
        is_unbounded = kind is list or (kind is deque and thing.maxlen is None)
        if is_unbounded and need_buffers(held.values()):
            is_pooled = needs_pool(held.values())
            return self._pools.lists(owners, held) if is_pooled else buffered(self, held)
        if kind in (Fields, Attributes) and not thing.is_exposed:
            names = dict.fromkeys((name for each in held.values() for name in each), Missing.NAME)
            held = {edge: names | each for edge, each in held.items()}
        elif (
            kind is dict and _differ(held, tuple) and not is_viewed(thing, self.survivors.values())
        ):
            held = dict(zip(held, with_absences(held.values()) or held.values(), strict=True))
        measure = frozenset if issubclass(kind, Fields) else tuple if type(first) is dict else len
        if kind is not Variables and _differ(held, measure):
            raise refusal(
                f"which entries a {_name(kind)} has, or in what order, is known only at run time",
                "Give it all of its entries before the loop or branch, or use an array.",
            )
        if kind is set and any(set(each) != thing for each in held.values()):
            raise refusal("a set changes in a compiled loop or branch", "Use an array of bools.")
        makers = {key: self._entry(key, values) for key, values in by_key(held).items()}
        if kind in (Variables, CellType):
            return lambda: {key: make() for key, make in makers.items()}
        if kind is dict:
            return lambda: tidied({key: usable(make()) for key, make in makers.items()})
        if type(first) is dict:
            return lambda: {key: usable(make()) for key, make in makers.items()}
        return lambda: tuple(usable(make()) for make in makers.values())

    def _entry(self, key: Hashable, values: OnEdges[Any]) -> Maker[Any]:
        self.outline.append(key)
        return self.merge({edge: plain(value) for edge, value in values.items()})

    def merge(self, values: OnEdges[Any]) -> Maker[Any]:
        first = next(iter(values.values()))
        if all(value is first for value in values.values()) and self.survives(first):
            return self._same(first)
        groups: dict[Hashable, OnEdges[Any]] = {}
        keys: dict[int, dict[int, Hashable]] = {}
        for edge, options in self._classified(values).items():
            counts = Counter[Hashable]()
            for tag, (kind, option) in options.items():
                counts[kind] += 1
                keys.setdefault(edge, {})[tag] = key = (kind, counts[kind])
                groups.setdefault(key, {})[edge] = option
        self.outline.append(len(groups))
        makers = [self._alike(group) for group in groups.values()]
        if len(makers) == 1:
            return makers[0]
        tags = {key: tag for tag, key in enumerate(groups)}

        def tag_on(edge: int) -> Value:
            (_, key), *others = keys[edge].items() if edge in keys else [(0, next(iter(tags)))]
            tag = constant(tags[key])
            for old, key in others:
                is_chosen = as_value(equals(values[edge].tag, old))
                tag = current_trace().build(mhlo.Select(is_chosen, constant(tags[key]), tag))
            return tag

        chosen = self.slot(Tensor((), I64), tag_on)
        possible = self._choice({k: [tags[x] for x in each.values()] for k, each in keys.items()})

        def make() -> object:
            options = {k: m() for k, m in enumerate(makers) if k in possible() or not possible()}
            is_open = len(options) > 1
            return Either(TracedNumber(int, chosen()), options) if is_open else options.popitem()[1]

        return make

    def _classified(self, values: OnEdges[Any]) -> dict[int, dict[int, tuple[Any, Any]]]:
        """Each option on each edge, with its kind. Lists that share no buffers are of several."""
        found = {
            edge: {tag: (self._kind(option), option) for tag, option in options_of(value).items()}
            for edge, value in values.items()
        }
        lists = {
            (edge, tag): tuple(items_in(self.held_by(option, edge)))
            for edge, options in found.items()
            for tag, (kind, option) in options.items()
            if kind is list
        }
        has_members = any(type(items_of(held)) is Members for held in lists.values())
        if has_members or (staging().is_in_loop and needs_pool(lists.values())):
            # Lists of the objects of a pool that stays can be joined with no others.
            pools = {key: pool_of(items_of(held)) for key, held in lists.items() if held}
            kept = {key: self.survives(pool) and id(pool) for key, pool in pools.items()}
            for edge, tag in kept if len(set(kept.values())) > 1 else ():
                found[edge][tag] = (list, kept[edge, tag]), found[edge][tag][1]
        elif need_buffers(lists.values()) and not suit_buffers(self, lists.values()):
            for (edge, tag), held in lists.items():
                outline = items.form if (items := items_of(held)) else len(held)
                found[edge][tag] = (list, outline), found[edge][tag][1]
        return found

    def _kind(self, thing: Any) -> Any:
        """Equal for the things that one traced value can stand for."""
        kind = type(thing)
        if is_any_number(thing):
            return "bool" if is_boolean(type_of(promoted(thing))) else "number"
        if issubclass(kind, TracedArray):
            return self._arrays.kind(thing)
        if issubclass(kind, Compound):
            return kind, thing.form, *map(self._kind, thing.parts())
        if (reference := reference_of(thing)) is not None:
            return Pool, type_of(thing), self.survives(reference.pool) and id(reference.pool)
        if issubclass(kind, tuple):
            return kind, len(thing)
        if kind is slice:  # A step that is known stays known.
            step = thing.step if type(thing.step) is int else None
            return kind, step, *((self._kind(x), _as_bound(x)) for x in _parts(thing))
        if kind is Lost or kind is Missing or (is_value(thing) and not is_constant(thing)):
            return kind, thing
        if self.survives(thing) or is_constant(thing):
            return id(thing)
        if issubclass(kind, Holder) and (name := thing.name_in(self.snapshot)) is not None:
            return _Named(name)
        if kind in BUFFERABLE or kind is Instance:
            return type_of(thing)
        if keyed := table_kind(thing):
            return keyed
        return (kind, *thing) if issubclass(kind, dict) else (Lost, Lost(type_of(thing).__name__))

    def _alike(self, values: OnEdges[Any]) -> Maker[Any]:
        first = next(iter(values.values()))
        kind, identity = type(first), tuple((edge, id(value)) for edge, value in values.items())
        if self.survives(first) and all(value is first for value in values.values()):
            return self._same(first)
        if is_any_number(first):
            return self._number(values)
        if issubclass(kind, TracedArray):
            return self.shared(identity, lambda: self._arrays.merge(values))
        if issubclass(kind, Compound):
            return self.shared(identity, lambda: self._compound(values))
        if reference_of(first) is not None:
            return self._pools.references(values)
        if issubclass(kind, tuple):
            columns = by_key({edge: tuple(each) for edge, each in values.items()})
            makers = [self._entry(*column) for column in columns.items()]
            return lambda: remade(tuple.__new__(kind, [usable(make()) for make in makers]))
        if kind is slice:
            parts = self.merge({edge: _parts(each) for edge, each in values.items()})
            return lambda: remade(slice(*parts()))
        description = self._kind(first)
        if isinstance(description, tuple) and description[0] is Lost:
            return lambda: description[1]
        if isinstance(description, int | _Named) or is_value(first) or kind is Missing:
            return self._same(first)
        return self.shared(identity, lambda: self._mutable(values, identity))

    def _compound(self, values: OnEdges[Compound]) -> Maker[Compound]:
        first, parts = next(iter(values.values())), {k: x.parts() for k, x in values.items()}
        makers = [self._entry(*column) for column in by_key(parts).items()]
        return lambda: remade(first.with_parts([usable(make()) for make in makers]))

    def _same(self, thing: Any) -> Maker[Any]:
        self.outline.append(id(thing))
        return lambda: thing

    def _number(self, values: OnEdges[object]) -> Maker[object]:
        def join(element: Element, reads: Mapping[int, Maker[Value]]) -> Maker[Value]:
            return self.tensor(dict.fromkeys(reads, ()), element, lambda k: reads[k]())

        meeting = Meeting(values, join, self.snapshot.can_see, self.site is not None)
        self.outline.append(meeting.outline)
        possible = self._choice({edge: variants(each) for edge, each in values.items()})
        return lambda: meeting.make(possible())

    def _choice(self, options: Mapping[int, Collection[Hashable]]) -> Maker[Collection[Hashable]]:
        """Which options are possible after the join. None are given where all are."""
        position = len(self._last_options)
        self._last_options.append(options.get(len(self.edges) - 1, ()))
        return lambda: self._possible[position] if self._possible else ()

    def _mutable(self, things: OnEdges[Any], identity: Hashable) -> Maker[Any]:
        """One new object for several that nothing else refers to."""
        first = next(iter(things.values()))
        kind, is_instance = type_of(first), type(first) is Instance
        _refuse_listed(things)
        for edge, thing in things.items():
            is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
            if self._copied.setdefault((edge, id(thing)), identity) != identity and not is_frozen:
                raise refusal(
                    f"whether two names are the same {_name(kind)} is known only at run time",
                    "Give one of them a copy, or use tuples.",
                )
        holders = {k: thing.names for k, thing in things.items()} if is_instance else things
        held = {edge: self.held_by(holder, edge) for edge, holder in holders.items()}
        make_contents = self._contents(holders, held)

        def make() -> Any:
            _refuse_listed(things)  # This very join may have put one in buffers.
            fill(made := Fields() if is_instance else first.copy(), make_contents())
            return Instance(kind, made) if is_instance else made

        return make


def _parts(bounds: slice) -> tuple[Any, ...]:
    return bounds.start, bounds.stop, bounds.step


def _as_bound(bound: object) -> Hashable:
    """Integers of all types are alike, and any other bound fails in a way of its own."""
    return (is_any_number(bound) and dtype_of(bound).kind in "iu") or type_of(bound)


def _refuse_listed(things: OnEdges[Any]) -> None:
    for thing in things.values():
        if id(thing) in staging().listed_containers:
            raise changed_item(thing)


def _differ(held: OnEdges[Any], measure: Any) -> bool:
    return len(set(map(measure, held.values()))) > 1


def _name(kind: type) -> str:
    return "dict or object" if issubclass(kind, dict) else kind.__name__
