"""Where paths meet: the state that stands for the states at the ends of them all.

What differs between the paths becomes *slots*, the results of a branch or the carries of a loop.
Planning gives *makers*, which build the joined objects once the slots have values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar, cast

from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import LARGEST_EXTENT, Size, Sizes, Symbol, estimate
from ...ir.types import I64, Element, Tensor
from ..arrays.values import Storage, TracedArray
from ..context import current_trace
from .compound import Compound
from .items import plain
from .pools.base import pool_of, reference_of
from .state import (
    Contents,
    Dead,
    Edge,
    Snapshot,
    completed,
    contents,
    fixed_parts,
    items_in,
    staging,
)

T = TypeVar("T")
Maker: TypeAlias = Callable[[], T]
# Something as it is on each edge that has it, by the edge's position.
OnEdges: TypeAlias = dict[int, T]


class Slot(NamedTuple):
    type: Tensor
    on_edge: Callable[[int], Value]
    is_size: bool


class Join:
    """Two joins of a loop's edges have equal `outline`s if the same carries serve for both."""

    def __init__(self, snapshot: Snapshot, edges: Sequence[Edge], site: Hashable = None) -> None:
        self.snapshot, self.edges, self.site = snapshot, edges, site
        self.slots: list[Slot] = []
        self.outline: list[Hashable] = []
        self.values: Values = ()
        self.list_count = 0
        self.survivors: dict[int, object] = {}
        self._shared: dict[Hashable, tuple[int, Maker[object]]] = {}
        self._extents: dict[Hashable, Symbol] = {}
        self._made: dict[Maker[object], object] = {}
        for root in staging().all_roots():
            self._keep(root)

    def held_by(self, thing: object, edge: int) -> Contents:
        """A mutable object's contents on an edge."""
        held = self.edges[edge].changed.get(id(thing))
        return completed(thing, cast(Contents, contents(thing)) if held is None else held)

    def on_live_edges(self, thing: object) -> OnEdges[Contents]:
        is_callers = type(thing) is Storage and thing.origin is not None
        edges = (k for k, edge in enumerate(self.edges) if is_callers or not edge.has_raised)
        return {k: self.held_by(thing, k) for k in edges}

    def _keep(self, thing: object) -> None:
        """Note an object from before the region that is still in the same place on every edge."""
        key = id(thing)
        if key in self.survivors or key not in self.snapshot.objects:
            return
        self.survivors[key] = thing
        for part in fixed_parts(thing):
            self._keep(part)
        if key not in self.snapshot.saved or type(thing) is Storage:
            return
        if any(key in edge.changed for edge in self.edges):
            for values in by_key(self.on_live_edges(thing)).values():
                self._keep_common(list(values.values()))
        else:
            for item in items_in(completed(thing, self.snapshot.saved[key])):
                self._keep(item)

    def _keep_common(self, values: list[object]) -> None:
        first, kinds = plain(values[0]), set(map(type, values))
        if all(plain(value) is first for value in values):
            self._keep(first)
        elif (
            len(pools := {id(x): x for x in map(_pool_behind, values)}) == 1
            and id(None) not in pools
        ):
            self._keep(*pools.values())
        elif all(issubclass(kind, TracedArray) for kind in kinds):
            storage, *others = {cast(TracedArray, value).storage for value in values}
            if not others:
                self._keep(storage)
        elif all(issubclass(kind, Compound) for kind in kinds):
            self._keep_common([cast(Compound, value).parts() for value in values])
        elif all(issubclass(kind, tuple) for kind in kinds):
            rows = cast("list[tuple[object, ...]]", values)
            for column in zip(*rows, strict=True) if len(set(map(len, rows))) == 1 else ():
                self._keep_common(list(column))

    def survives(self, thing: object) -> bool:
        return id(thing) in self.survivors

    def slot(
        self, type: Tensor, on_edge: Callable[[int], Value], is_size: bool = False
    ) -> Maker[Value]:
        position = len(self.slots)
        self.slots.append(Slot(type, on_edge, is_size))
        fresh = list(self._extents.values())
        shape = tuple((fresh.index(size),) if size in fresh else size for size in type.shape)
        self.outline.append((shape, type.element))
        return lambda: self.values[position]

    def shared(self, key: Hashable, plan: Callable[[], Maker[T]]) -> Maker[T]:
        """What is one thing on every edge is one thing afterwards."""
        if key not in self._shared:
            make = plan()

            def once() -> object:
                if make not in self._made:
                    self._made[make] = make()
                return self._made[make]

            self._shared[key] = len(self._shared), once
        number, maker = self._shared[key]
        self.outline.append(("shared", number))
        return cast(Maker[T], maker)

    def common_size(self, sizes: OnEdges[Size]) -> Size | None:
        first, *others = dict.fromkeys(sizes.values())
        facts = current_trace().facts
        is_common = self.snapshot.can_see(first) and all(facts.equal(first, s) for s in others)
        return first if is_common else None

    def size(self, sizes: OnEdges[Size], lower: int = 0) -> Maker[Size]:
        """A size that is not that of a tensor, so that it needs a slot if it varies."""
        if (common := self.common_size(sizes)) is not None:
            self.outline.append(common)
            return lambda: common
        build = current_trace().build
        return self.computed_size(
            tuple(sizes.items()), lambda k: tensor.size_value(build, sizes.get(k, 0)), lower
        )

    def computed_size(
        self, key: Hashable, on_edge: Callable[[int], Value], lower: int
    ) -> Maker[Size]:
        build = current_trace().build

        def plan() -> Maker[Size]:
            value = self.slot(Tensor((), I64), on_edge, is_size=True)
            return lambda: tensor.as_size(build, value(), Symbol("k", lower, LARGEST_EXTENT))

        return self.shared((lower, key), plan)

    def tensor(
        self, shapes: OnEdges[Sizes], element: Element, read: Callable[[int], Value]
    ) -> Maker[Value]:
        """Sizes that differ between the edges become new symbols. An edge without one gets junk."""
        trace, joined = current_trace(), []
        for column in zip(*shapes.values(), strict=True):
            sizes = dict(zip(shapes, column, strict=True))
            size = self.common_size(sizes)
            if size is None:
                fresh = Symbol(hint=max(*map(estimate, column), 16))
                size = self._extents.setdefault(tuple(sizes.items()), fresh)
            joined.append(size)

        def on_edge(edge: int) -> Value:
            own: Sizes = shapes.get(edge, (0,) * len(joined))
            fresh = self._extents.values()
            shape = tuple(a if b in fresh else b for a, b in zip(own, joined, strict=True))
            if edge in shapes:
                return trace.reshaped_as(read(edge), shape)
            return trace.build(tensor.Empty(shape, element)) if shape else zero(element)

        return self.slot(Tensor(tuple(joined), element), on_edge)

    def results_on(self, edge: int) -> Values:
        """Build the slots' values, in the block with which the edge ends."""
        self.snapshot.advance(self.edges[edge])
        current_trace().build.block.ops += self.edges[edge].last_ops
        with self.snapshot.open():
            results = tuple(slot.on_edge(edge) for slot in self.slots)
            self.snapshot.rewind()
        return results

    def take(self, values: Sequence[Value]) -> None:
        self.values = tuple(values)
        self._made.clear()


def _pool_behind(thing: object) -> object:
    return pool_of(thing) if (found := reference_of(thing)) is None else found.pool


def by_key(held: Mapping[int, Contents]) -> dict[Hashable, OnEdges[object]]:
    """The values of each entry of a container, from the container's contents on each edge."""
    entries: dict[Hashable, OnEdges[object]] = {}
    for edge, items in held.items():
        for key, item in items.items() if type(items) is dict else enumerate(items_in(items)):
            if item is not Dead.VALUE:
                entries.setdefault(key, {})[edge] = item
    return entries


def zero(element: Element) -> Value:
    return current_trace().build(mhlo.constant(0, element))
