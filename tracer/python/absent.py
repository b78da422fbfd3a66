"""Attributes that exist on only some paths. One is an `Either` with the option `Missing.NAME`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeGuard, TypeVar

from ..capture import Instance
from ..capture.kinds import Missing
from ..capture.namespaces import Fields
from .either import absence_of
from .regions import branch
from .scalars import equals
from .state import staging

T = TypeVar("T")


def is_unsettled(owner: object, name: str) -> TypeGuard[Instance]:
    if not isinstance(owner, Instance) or not isinstance(owner.names, Fields):
        return False
    return absence_of(owner.names.get(name)) is not None


def settled(owner: Instance, name: str, use: Callable[[], T]) -> T:
    """Branch on whether an attribute exists, and `use` the object as it is on each path."""
    names, either = owner.names, owner.names[name]
    tag = absence_of(either)
    assert tag is not None

    def given(value: object) -> T:
        names[name] = value
        result = use()
        if names.get(name) is value:
            names[name] = either
        return result

    with staging().holding(owner, either):
        is_absent = equals(either.tag, tag)
        return branch(is_absent, lambda: given(Missing.NAME), lambda: given(either.without(tag)))
