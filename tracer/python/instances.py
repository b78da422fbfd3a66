"""The operators of an `Instance`. Python's own code finds them, and they call the interpreter."""

from __future__ import annotations

import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import capture
from ..arrays.values import TracedArray
from ..capture import Instance
from ..capture.kinds import Missing, in_class, is_librarys_member
from ..capture.namespaces import Fields
from ..capture.world import current_world
from ..numpy.registry import method
from ..pooling import give_up
from .calls import call, substitutes
from .library import break_at
from .objects import all_attributes, special_method
from .pools.base import are_one, reference_of, resolved
from .scalars import negated, python_bool, type_of

ARITHMETIC = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
_REFLECTED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_FORWARDED = "getitem setitem delitem contains neg pos abs invert round next reversed".split()  # noqa: SIM905
_CONVERSIONS = ("index", "int", "float", "complex")
_COPYING_HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__new__")


def operate(name: str, left: Any, right: Any, in_place: bool = False) -> Any:
    """A binary operator, of which at least one operand is an `Instance`."""
    instance = left if isinstance(left, Instance) else right
    left = _deferring(name, left, right)
    is_comparison, kinds = name in _REFLECTED, (type_of(left), type_of(right))
    reflected = f"__{_REFLECTED[name]}__" if is_comparison else f"__r{name}__"
    attempts = [(left, f"__{name}__", right), (right, reflected, left)]
    if kinds[0] is kinds[1]:
        del attempts[1 + is_comparison :]
    elif kinds[0] in kinds[1].__mro__:
        is_overridden = in_class(kinds[0], reflected) is not in_class(kinds[1], reflected)
        attempts = attempts[::-1] if is_comparison or is_overridden else attempts
    for owner, special, other in [(left, f"__i{name}__", right)] * in_place + attempts:
        if (result := _attempt(owner, special, other)) is not NotImplemented:
            return result
    if name in ("eq", "ne") and not isinstance(right, TracedArray | capture.Opaque):
        if (is_same := are_one(left, right)) is None:
            is_same = capture.identical(left, right)
        return python_bool(is_same if name == "eq" else negated(is_same))
    if is_comparison and type(left) is type(right) is Instance:
        raise TypeError(f"a {kinds[0].__name__} and a {kinds[1].__name__} have no order")
    raise break_at(instance)


def _deferring(name: str, left: Any, right: Any) -> Any:
    """The left operand as the right one's reflected method gets it, if that is called at all."""
    if type(left) is capture.Opaque or (type(left) in (str, bytes) and name == "mod"):
        raise break_at(right)
    if not issubclass(type_of(left), np.ndarray | np.generic):
        return left
    cls = right.python_type
    if in_class(cls, "__array_ufunc__") is None:
        return left
    is_array_like = any(x.startswith(("__array", "__len__", "__getitem__")) for x in dir(cls))
    if is_array_like or type_of(left) is np.ndarray:
        raise break_at(right)
    return left.item()  # NumPy's loop for objects has converted it.


def _attempt(owner: object, special: str, other: object) -> Any:
    if found := special_method(owner, special):
        return call(found, other)
    if special == "__ne__" and (equal := _attempt(owner, "__eq__", other)) is not NotImplemented:
        return call(operator.not_, equal)
    return NotImplemented


def _define_binary(name: str) -> None:
    method(f"__{name}__", of=Instance)(lambda self, other: operate(name, self, other))
    if name in ARITHMETIC:
        method(f"__r{name}__", of=Instance)(lambda self, other: operate(name, other, self))
        method(f"__i{name}__", of=Instance)(lambda self, other: operate(name, self, other, True))


def _forwarder(name: str) -> Callable[..., object]:
    def forward(self: Instance, /, *args: object) -> object:
        if found := special_method(self, name):
            return call(found, *args)
        raise break_at(self)

    return forward


def _refuse(self: Instance, /, *args: object, **kwargs: object) -> object:
    raise break_at(self)


for _name in (*ARITHMETIC, *_REFLECTED):
    _define_binary(_name)
for _name in (*_FORWARDED, *_CONVERSIONS):
    method(f"__{_name}__", of=Instance)(_forwarder(f"__{_name}__"))
method("__repr__", "__format__", "__array__", of=Instance)(_refuse)
method("__call__", of=Instance)(call)


@method("__len__", of=Instance)
def _length(self: Instance) -> int:
    if found := special_method(self, "__len__"):
        return operator.index(call(found))
    raise TypeError(f"object of type {self.python_type.__name__!r} has no len()")


@method("__bool__", of=Instance)
def _truth(self: Instance) -> bool:
    found = special_method(self, "__bool__")
    return bool(call(found)) if found else not special_method(self, "__len__") or _length(self) > 0


@method("__hash__", of=Instance)
def _hash(self: Instance) -> int:
    if found := special_method(self, "__hash__"):
        return hash(call(found))
    if reference_of(resolved(self)) is not None:
        give_up("the hash of an object that is in a list")
    current_world().tell_apart(self)
    return id(self)


@substitutes(iter)
def iterator_of(iterable: object, /, *sentinel: object) -> Any:
    is_own = isinstance(iterable, Instance) and not sentinel
    return _forwarder("__iter__")(iterable) if is_own else NotImplemented


@method("__iter__", of=Instance)
def _iterate(self: Instance) -> Iterator[object]:
    iterator: Iterator[object] = iterator_of(self)
    return iterator if isinstance(iterator, Instance) else iter(iterator)


@method("__copy__", "__deepcopy__", of=Instance)
def _copy(self: Instance, memo: dict[int, object] | None = None) -> object:
    if type(self) is not Instance:
        return self  # It is a function.
    if memo is None and (own := special_method(self, "__copy__")):
        return call(own)
    cls = self.python_type
    hooks = (*_COPYING_HOOKS, *["__deepcopy__"] * (memo is not None))
    members = (in_class(cls, name) for name in hooks)
    if not all(x is Missing.NAME or is_librarys_member(x) for x in members):
        raise break_at(self)
    names, made = dict(all_attributes(self)), Instance(cls, Fields())
    if memo is not None:
        memo[id(self)] = made
    made.names.update(names if memo is None else copy.deepcopy(names, memo))
    return made
