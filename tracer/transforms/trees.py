"""Arrays and numbers, nested in tuples, lists, dicts, named tuples and dataclasses."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.sizes import Sizes
from ...ir.types import F64, Element
from ..arrays.elements import Elements
from ..arrays.values import TracedArray, as_array, new_array, new_result
from ..capture import Instance, NumberList, Opaque
from ..capture.kinds import Missing, in_class
from ..capture.namespaces import Fields
from ..context import current_trace
from ..errors import Break, Kind, user_location
from ..pooling import give_up
from ..python.attributes import get_attribute
from ..python.constants import is_constant
from ..python.either import Either
from ..python.items import Items, items_of, plain
from ..python.mixed import is_any_number, is_mixed, promoted
from ..python.pools.base import reference_of
from ..python.regions import distribute
from ..python.scalars import number_of, type_of


def misuse(kind: type[Exception], message: str) -> Break:
    """An error in how a transform is used, which the function's own handlers must not see."""
    found = Break(message, "", location := user_location(), Kind.UNMODELLED)
    found.error = kind(f"{location}: {message}")
    return found


def is_leaf(thing: object) -> bool:
    if type(thing) is Either and not is_mixed(thing):
        return all(map(is_leaf, thing.options.values()))
    return isinstance(thing, TracedArray) or is_any_number(thing)


def as_leaf(thing: object) -> object:
    """One array or number for a value whose type or memory order depends on the path."""
    if type(thing) is not Either or is_mixed(thing):
        return promoted(thing)
    arrays = [as_array(promoted(each)) for each in thing.options.values()]
    if len({each.ndim for each in arrays}) > 1:
        raise misuse(TypeError, "the rank of a value depends on the path taken")
    dtype = np.result_type(*(each.dtype for each in arrays))
    return distribute(lambda x: as_array(promoted(x)).astype(dtype, order="C"), thing)


def branches_of(thing: object) -> dict[Hashable, object] | None:
    """What a container holds, by key, position or field. None for anything else."""
    if type(thing) is NumberList:
        thing.expand()
    if (items := items_of(thing)) is not None or reference_of(thing) is not None:
        if items is None or type(items) is not Items:
            give_up("a transform that goes through their objects")
        items.needs_python("a derivative")
    kind = type(thing := plain(thing))
    if issubclass(kind, dict):
        return dict(cast("dict[Hashable, object]", thing))
    if issubclass(kind, tuple | list):
        return dict(enumerate(cast("Sequence[object]", thing)))
    if type(thing) is Instance and dataclasses.is_dataclass(thing.python_type):
        fields = dataclasses.fields(thing.python_type)
        return {x.name: get_attribute(thing, x.name) for x in fields}
    return None


def is_static(kind: type, key: Hashable) -> bool:
    """Whether this is a field that is marked as no parameter, in the way that JAX has."""
    field = getattr(kind, "__dataclass_fields__", {}).get(key)
    return bool(field and field.metadata.get("static"))


def container(kind: type, branches: dict[Hashable, object], factory: object = None) -> object:
    """The inverse of `branches_of`. It runs none of the class's code."""
    if issubclass(kind, tuple):
        return tuple.__new__(kind, branches.values())
    if kind is list:
        return list(branches.values())
    if issubclass(kind, dict):
        made: dict[Hashable, object] = kind.__new__(kind)
        made.update(branches)
        if isinstance(made, defaultdict):
            made.default_factory = cast("Callable[[], object] | None", factory)
        return made
    return Instance(kind, Fields({str(name): each for name, each in branches.items()}))


def filled(number: int, shape: Sizes, element: Element) -> Value:
    build = current_trace().build
    value = build(mhlo.constant(number, element))
    return build(mhlo.BroadcastInDim(value, shape, ())) if shape else value


class Leaf(NamedTuple):
    """How a value of the IR is shown: as which type, and with its axes in which memory order."""

    python_type: type
    order: tuple[int, ...]
    element: Element

    @staticmethod
    def of(thing: object) -> Leaf:
        array = as_array(thing)
        order = array.view_of_storage.stored_order(array.storage.value.shape)
        return Leaf(type_of(thing), order or array.memory_order, array.element)

    @property
    def is_inexact(self) -> bool:
        return self.element.kind in "fc"

    def read(self, thing: object) -> Value:
        return as_array(thing).transposed(self.order).read()

    def showing(self, value: Value) -> object:
        if self.python_type is np.ndarray:
            return new_array(value, self.order)
        return number_of(value, self.python_type)

    def zeros(self, shape: Sizes) -> object:
        """The derivative of an integer, whose value has this shape in memory order."""
        value = filled(0, shape, F64)
        return new_array(value, self.order) if self.python_type is np.ndarray else new_result(value)

    def seed(self, given: object, like: Value, what: str) -> Value:
        """A tangent or a cotangent, with the type of the value that it is for."""
        array, trace = as_array(as_leaf(given)), current_trace()
        if array.ndim != len(self.order):
            raise misuse(ValueError, f"{what} has {array.ndim} axes, not {len(self.order)}")
        if array.element.kind == "c" and self.element.kind != "c":
            raise misuse(TypeError, f"{what} is complex, and its value is real")
        value = Elements(array.transposed(self.order).read()).to(self.element).value
        for axis, found, size in zip(self.order, value.shape, like.shape, strict=True):
            message = f"axis {axis} of {what} has size {{}}, not {{}}"
            trace.require(found, "EQ", size, ValueError, message, found, size)
        return trace.reshaped_as(value, like.shape)


class Tree(NamedTuple):
    """A structure without its leaves.

    Anything that is neither a leaf nor a container is `kept`, and so is a `defaultdict`'s factory.
    """

    kind: type | None = None
    branches: tuple[tuple[Hashable, Tree], ...] = ()
    is_leaf: bool = False
    kept: object = None

    def filled(self, leaves: Iterator[object]) -> object:
        if self.kind is None:
            return next(leaves) if self.is_leaf else self.kept
        branches = {key: each.filled(leaves) for key, each in self.branches}
        return container(self.kind, branches, self.kept)

    def leaves_in(self, thing: object, what: str, allows_none: bool = False) -> list[object]:
        """Those of another tree of this structure. A None may stand for a whole branch of them."""
        if thing is None and allows_none:
            return [None] * self.size
        if self.kind is None:
            if self.is_leaf and not is_leaf(thing):
                raise misuse(TypeError, f"{what} is a {type_of(thing).__name__}, not an array")
            return [thing] * self.is_leaf
        found = branches_of(thing)
        if found is None or found.keys() != dict(self.branches).keys():
            keys = [key for key, _ in self.branches]
            held = f"length {len(keys)}" if issubclass(self.kind, tuple | list) else keys
            raise misuse(TypeError, f"{what} must be a {self.kind.__name__} with {held}")
        return [
            leaf
            for key, each in self.branches
            for leaf in each.leaves_in(found[key], f"{what}[{key!r}]", allows_none)
        ]

    @property
    def size(self) -> int:
        return self.is_leaf + sum(each.size for _, each in self.branches)


def flatten(thing: object, what: str = "") -> tuple[list[object], Tree]:
    """With `what`, an object that may hide numbers is an error, which calls the tree that."""
    leaves: list[object] = []

    def outline(thing: object, is_kept: bool = False) -> Tree:
        if not is_kept and is_leaf(thing):
            leaves.append(as_leaf(thing))
            return Tree(is_leaf=True)
        if not is_kept and (found := branches_of(thing)) is not None:
            kind = type_of(thing)
            branches = tuple((k, outline(x, is_static(kind, k))) for k, x in found.items())
            factory = plain(thing).default_factory if issubclass(kind, defaultdict) else None
            return Tree(kind, branches, kept=factory)
        is_plain = is_constant(thing)
        if what and not (is_kept or is_plain or is_function(thing)):
            raise misuse(TypeError, f"{what} {_why_refused(thing)}")
        return Tree(kept=thing if is_plain else None)

    return leaves, outline(thing)


def _why_refused(thing: object) -> str:
    if type(thing) is Opaque and type(thing.example) in (np.ndarray, list, tuple, dict):
        return f"cannot be differentiated, as {thing.why}. {thing.advice}"
    if type(thing) is Either:
        name = "value whose type depends on the path"
    elif (kind := type(thing.example) if type(thing) is Opaque else type_of(thing)) is np.ndarray:
        name = "record or datetime array"
    else:
        name = kind.__name__
    return f"holds a {name}. Use arrays and floats, in tuples, lists, dicts and dataclasses"


def is_function(thing: object) -> bool:
    return type(thing) is not Opaque and in_class(type_of(thing), "__call__") is not Missing.NAME
