"""Joining arrays. A name that is bound to other memory on each path gets a storage of its own.

That storage is a copy, so it is linked to each array that it may really be. `aliases` repeats
writes along the links.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import permute
from ...ir.sizes import LARGEST_EXTENT, Size, Sizes
from ...ir.types import BOOL, Tensor, dense_strides
from ..arrays.layouts import numpy_layout
from ..arrays.values import Storage, TracedArray, new_array
from ..arrays.views import Strided, View, Window
from ..capture.world import current_world
from ..context import current_trace
from ..pooling import give_up
from ..restart import is_marked
from .joins import Join, Maker, OnEdges
from .links import WHOLE_STORAGES, is_ruled_out, is_whole, relays_writes, seen_through
from .listed import Lines, lines_of, note_listed, note_placed
from .pools.merging import PoolJoin
from .scalars import as_value, constant
from .state import Link, remade, staging


class _Merged(NamedTuple):
    sources: dict[int, TracedArray]
    order: tuple[int, ...]
    make: Maker[TracedArray]


class _Alias(NamedTuple):
    view: View | None
    is_active: bool | Value


# The views that an array may be on each edge, of one storage.
_OnPaths: TypeAlias = dict[int, list[_Alias]]
# The storage that a link leads to, and the view of it.
_Source: TypeAlias = tuple[Storage, View | None]


class _Target(NamedTuple):
    """What one link leads to. A storage that relays writes has links for each form of view."""

    storage: Storage
    form: View | None = None


class ArrayJoin:
    def __init__(self, join: Join, pools: PoolJoin) -> None:
        self.join, self._pools = join, pools
        self._merged: list[_Merged] = []
        self._links: list[Maker[Link]] = []

    def links(self) -> tuple[Link, ...]:
        return tuple(make() for make in self._links)

    def listings(self) -> Hashable:
        return tuple((_lines(each.sources), _is_placed(each.sources)) for each in self._merged)

    def kind(self, array: TracedArray) -> Hashable:
        """Equal for the arrays that one can stand for."""
        storage = id(array.storage) if self.join.survives(array.storage) else None
        frame = self._local_frame(array)
        if not staging().keeps_orders:
            return "array", array.element
        return "array", array.element, array.memory_order, frame and (frame, storage)

    def _local_frame(self, array: TracedArray) -> Hashable:
        """The form of a view that is to stay one, of an array that is not the caller's."""
        stored, view = array.storage.value, array.view_of_storage
        is_local = not (array.storage.origin or array.storage.field)
        if not is_marked(WHOLE_STORAGES) or not is_local or _is_whole(array):
            return None
        if array.storage.pool is not None:
            return None
        frame = _without_position(view)
        return (frame, len(stored.shape), stored.element) if self._can_see(frame) else None

    def merge(self, arrays: OnEdges[TracedArray]) -> Maker[TracedArray]:
        first, *others = arrays.values()
        is_one_storage = all(each.storage is first.storage for each in others)
        if is_one_storage and self.join.survives(first.storage) and self._are_alike(arrays):
            self.join.outline.append(id(first.storage))
            return self._viewed(lambda: first, arrays)
        pooled = [each.storage for each in arrays.values() if each.storage.pool is not None]
        if not all(map(self.join.survives, pooled)):
            if len(pooled) < len(arrays) or not self._are_alike(arrays):
                give_up("an array that is in a list on only some paths")
            return self._viewed(self._pools.stack(arrays), arrays)
        if staging().keeps_orders and self._local_frame(first):
            return self._viewed(self._storages(arrays), arrays)
        return self._copy(arrays)

    def _are_alike(self, arrays: OnEdges[TracedArray]) -> bool:
        """Whether the views differ only in their positions."""
        frames = {_without_position(each.view_of_storage) for each in arrays.values()}
        is_alike = len(frames) == len({each.memory_order for each in arrays.values()}) == 1
        return is_alike and self._can_see(*frames)

    def _viewed(self, base: Maker[TracedArray], arrays: OnEdges[TracedArray]) -> Maker[TracedArray]:
        view = self._moving_view({k: [_Alias(x.view_of_storage, True)] for k, x in arrays.items()})
        return lambda: remade(base().viewed(view()))

    def _storages(self, arrays: OnEdges[TracedArray]) -> Maker[TracedArray]:
        """The join of all that the arrays are views of."""
        wholes = {
            k: TracedArray(
                each.storage, View.of(shape := each.storage.value.shape, range(len(shape)))
            )
            for k, each in arrays.items()
        }
        key = ("storages", *((k, id(each.storage)) for k, each in arrays.items()))
        return self.join.shared(key, lambda: self._copy(wholes))

    def _moving_view(self, aliases: _OnPaths) -> Maker[View]:
        """Windows on one storage differ only in their starts, sizes and strides."""
        first = next(iter(aliases.values()))[0].view
        assert first is not None
        makers = [
            self._coordinate(aliases, k, -LARGEST_EXTENT * (k >= len(first.shape)))
            for k in range(len(_position(first)))
        ]
        return lambda: _moved(first, [make() for make in makers])

    def _coordinate(self, aliases: _OnPaths, number: int, lower: int) -> Maker[Size]:
        """One size of a view's position. An edge with several views has that of the active one."""
        build = current_trace().build
        options = {
            k: tuple((_position(view)[number], is_active) for view, is_active in each if view)
            for k, each in aliases.items()
        }
        if all(size == each[0][0] for each in options.values() for size, _ in each):
            return self.join.size({k: each[0][0] for k, each in options.items()}, lower)

        def on_edge(edge: int) -> Value:
            chosen = tensor.size_value(build, 0)
            for size, is_active in options.get(edge, ()):
                value = tensor.size_value(build, size)
                chosen = build(mhlo.Select(as_value(is_active), value, chosen))
            return chosen

        return self.join.computed_size(tuple(options.items()), on_edge, lower)

    def _copy(self, arrays: OnEdges[TracedArray]) -> Maker[TracedArray]:
        join, first = self.join, next(iter(arrays.values()))
        order = first.memory_order if staging().keeps_orders else tuple(range(len(first.sizes)))
        marks = current_world().marks
        join.outline.append((order, mark := marks.of(*arrays.values())))
        shapes = {k: permute(each.sizes, order) for k, each in arrays.items()}
        value = join.tensor(shapes, first.element, lambda k: arrays[k].transposed(order).read())
        strides = self._strides(
            shapes, {k: numpy_layout(a).strides for k, a in arrays.items()}, order
        )

        def make() -> TracedArray:
            array = new_array(value(), order)
            array.storage.strides_on_path = strides()
            marks.add(array, mark)
            if lines := _lines(arrays):
                note_listed(array.storage, lines)
            if _is_placed(arrays):
                note_placed(array.storage, "earlier", lines)
            return array

        merged = _Merged(arrays, order, join.shared(("copy", len(self._merged)), lambda: make))
        self._link(merged)
        self._merged.append(merged)
        return merged.make

    def _strides(
        self, shapes: OnEdges[Sizes], strides: OnEdges[Sizes], order: tuple[int, ...]
    ) -> Maker[Sizes | None]:
        stored = {k: permute(each, order) for k, each in strides.items()}
        if all(_is_dense(shapes[k], each) for k, each in stored.items()):
            return lambda: None
        makers = [
            self.join.size(dict(zip(stored, column, strict=True)), -LARGEST_EXTENT)
            for column in zip(*stored.values(), strict=True)
        ]
        return lambda: tuple(make() for make in makers)

    def _link(self, merged: _Merged) -> None:
        join = self.join
        aliases = {k: self._aliases(array, k) for k, array in merged.sources.items()}
        targets = dict.fromkeys(each for found in aliases.values() for each in found)
        if any(x.storage.pool is not None and not join.survives(x.storage) for x in targets):
            give_up("an array that is in a list on only some paths")
        for target in (each for each in targets if join.survives(each.storage)):
            on_edges = {k: found[target] for k, found in aliases.items() if target in found}
            self._add(merged, on_edges, self._source(target, on_edges, merged.order))
        for number, earlier in enumerate(self._merged):
            on_edges = {
                k: aliases[k][_Target(array.storage)]
                for k, array in earlier.sources.items()
                if _Target(array.storage) in aliases.get(k, ())
            }
            if on_edges:
                is_same = all(
                    alias.view == earlier.sources[k].view_of_storage
                    for k, each in on_edges.items()
                    for alias in each
                )
                join.outline.append((number, is_same))
                self._add(merged, on_edges, functools.partial(_whole, earlier, merged, is_same))

    def _source(self, target: _Target, aliases: _OnPaths, order: tuple[int, ...]) -> Maker[_Source]:
        stored = {
            k: [_Alias(view and view.transposed(order), is_active) for view, is_active in each]
            for k, each in aliases.items()
        }
        if target.form:
            self.join.outline.append((id(target.storage), target.form))
            moving = self._moving_view(stored)
            return lambda: (target.storage, moving())
        first, *others = {alias.view for each in stored.values() for alias in each}
        view = first if not others and self._can_see(first) else None
        self.join.outline.append((id(target.storage), view))
        return lambda: (target.storage, view)

    def _add(self, merged: _Merged, aliases: _OnPaths, source: Maker[_Source]) -> None:
        build = current_trace().build

        def on_edge(edge: int) -> Value:
            tests = [as_value(alias.is_active) for alias in aliases.get(edge, ())]
            return functools.reduce(lambda *pair: build(mhlo.OR(*pair)), tests or [constant(False)])

        is_active = self.join.slot(Tensor((), BOOL), on_edge)
        self._links.append(lambda: Link._make((merged.make().storage, *source(), is_active())))

    def _aliases(self, array: TracedArray, edge: int) -> dict[_Target, list[_Alias]]:
        """The storages of which the array may be a view."""
        found: dict[_Target, list[_Alias]] = {}

        def add(storage: Storage, view: View | None, is_active: bool | Value) -> None:
            target = _Target(storage)
            if view and relays_writes(storage) and self._can_see(form := _without_position(view)):
                target = _Target(storage, form)
            found.setdefault(target, []).append(_Alias(view, is_active))

        add(array.storage, array.view_of_storage, True)
        for link in self.join.edges[edge].links:
            if link.merged is array.storage:
                if not is_ruled_out(link, array):
                    add(link.source, seen_through(link, array), link.is_active)
            elif link.source is array.storage and not relays_writes(link.source):
                add(link.merged, array.view_of_storage if is_whole(link) else None, link.is_active)
        return found

    def _can_see(self, *views: object) -> bool:
        return self.join.snapshot.can_see(*_sizes_in(views))


def _lines(arrays: OnEdges[TracedArray]) -> Lines:
    return lines_of(each.storage for each in arrays.values())


def _is_placed(arrays: OnEdges[TracedArray]) -> bool:
    return any(any(staging().placed.get(each.storage, {}).values()) for each in arrays.values())


def _is_whole(array: TracedArray) -> bool:
    return array.view_of_storage.stored_order(array.storage.value.shape) is not None


def _whole(earlier: _Merged, later: _Merged, is_same: bool) -> _Source:
    array = earlier.make()
    return array.storage, array.view_of_storage.transposed(later.order) if is_same else None


def _is_dense(shape: Sizes, strides: Sizes) -> bool:
    axes = zip(shape, strides, dense_strides(shape), strict=True)
    return all(size == 1 or stride == dense for size, stride, dense in axes)


def _sizes_in(part: object) -> list[Size]:
    if dataclasses.is_dataclass(part):
        part = tuple(getattr(part, each.name) for each in dataclasses.fields(part))
    if isinstance(part, tuple):
        return [size for each in part for size in _sizes_in(each)]
    return [part] if isinstance(part, Size) else []


def _position(view: View) -> list[Size]:
    last = view.last
    starts = (
        last.starts
        if isinstance(last, Window)
        else (last.offset, *last.strides, *view.layout.strides)
    )
    return [*view.shape, view.layout.offset, *starts]


def _moved(view: View, position: list[Size]) -> View:
    rank, last, strides = len(view.shape), view.last, view.layout.strides
    shape, (offset, *starts) = tuple(position[:rank]), position[rank:]
    if isinstance(last, Window):
        axes = (axis._replace(size=size) for axis, size in zip(last.axes, shape, strict=True))
        last = Window(tuple(starts), tuple(axes))
    else:
        last, strides = (
            Strided(starts[0], shape, tuple(starts[1 : rank + 1])),
            tuple(starts[rank + 1 :]),
        )
    return dataclasses.replace(view, layout=Strided(offset, shape, strides), last=last)


def _without_position(view: View) -> View:
    return _moved(view, [0] * len(_position(view)))
