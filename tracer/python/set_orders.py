"""The order in which the members of plain sets were added, on which their own order depends."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import TypeAlias

from ..context import current_trace

# For each of the states that a set has had on some path. None where the paths disagree.
_Orders: TypeAlias = dict[frozenset[Hashable], tuple[Hashable, ...] | None]


class SetOrders:
    """It knows the sets that began empty, and have since had nothing done to them but `add`."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, _Orders]] = {}

    def new_set(self, members: Iterable[Hashable] = ()) -> set[Hashable]:
        order = tuple(dict.fromkeys(members))
        made = set(order)
        self._known[id(made)] = made, {frozenset(order): order}
        return made

    def add(self, owner: set[Hashable], *members: Hashable) -> None:
        before = self.of(owner, owner)
        owner.update(members)
        if before is not None:
            order = tuple(dict.fromkeys((*before, *members)))
            orders, state = self._known[id(owner)][1], frozenset(owner)
            if orders.setdefault(state, order) != order:
                orders[state] = None

    def forget(self, owner: object) -> None:
        self._known.pop(id(owner), None)

    def in_order(self, owner: object, members: Collection[Hashable]) -> Collection[Hashable]:
        """What to add to an empty set, to make it as the owner is on some path."""
        return self.of(owner, members) or members

    def of(self, owner: object, members: Collection[Hashable]) -> list[Hashable] | None:
        """The members that a set has on some path, in the order in which they were added."""
        _, orders = self._known.get(id(owner), (owner, {}))
        if not orders or (order := orders.get(frozenset(members))) is None:
            return None
        return sorted(members, key={member: k for k, member in enumerate(order)}.__getitem__)


def set_orders() -> SetOrders:
    return current_trace().part(SetOrders)
