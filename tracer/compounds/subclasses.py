"""Subclasses of ndarray that leave NumPy's behaviour as it is, and add methods and attributes."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Hashable, Sequence
from typing import ClassVar, Self, cast

import numpy as np

from ...ir.sizes import Sizes
from ...ir.types import Array
from ..arrays.values import TracedArray, as_array, compilable
from ..capture import COMPOUNDS, Instance, Opaque, Recipe, World
from ..capture.kinds import Missing, in_class, is_library
from ..capture.namespaces import Attributes, Fields
from ..costs import priced
from ..host_calls import name_of
from ..outputs import recipe_for
from ..places import Place
from ..python import objects
from ..python.attributes import get_attribute
from ..python.calls import Arguments, Keywords, call, captured
from ..python.compound import Compound
from ..python.library import break_at
from ..python.operations import binary, contains, get_item, set_item
from ..restart import is_marked, restart
from .base import ArrayCompound, Model, compounds_in, on_options
from .subclass_rules import copied_attributes

# NumPy's functions and methods, by what they give if their first argument is of a subclass:
# that subclass, even in place of a scalar;
KEEPING = """all amax amin any argsort astype clip conj conjugate copy cumprod cumsum diagonal diff
empty_like expand_dims flatten flip full_like max mean min moveaxis ones_like prod ravel repeat
reshape roll sort squeeze std sum swapaxes tile transpose var zeros_like"""
# or what they give for a plain array, whichever argument it is.
PLAIN = """allclose array array_equal asarray ascontiguousarray asfortranarray bincount column_stack
concatenate convolve count_nonzero fill flatnonzero frombuffer hstack interp item ndim nonzero outer
shape size stack tolist vstack where"""
_KEEPING, _PLAIN = set(KEEPING.split()), {*PLAIN.split(), "linalg.norm"}
_OF_ARRAY = ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides")
_ASSIGNED = "assigns to attributes of the arrays that it makes"
# Roughly the nanoseconds in which Python gives a result its class.
_VIEW_COST = 1000
_RETYPING = {"out", "subok", "like", "copy", "prepend", "append"}
_OPTIONS = {"axis", "dtype", "keepdims"}


class TracedSubclass(ArrayCompound):
    """A plain array, and an `instance` that holds the attributes.

    Until the function assigns to an attribute of an array that it has made, those are values, which
    paths can join whoever else refers to the array.
    """

    models: ClassVar[dict[object, Model]] = {}
    noun = "a subclass of ndarray"

    def __init__(self, array: TracedArray, instance: Instance) -> None:
        self.array, self.instance, self.python_type = array, instance, instance.python_type
        is_mutable = type(instance.names) is Attributes or is_marked(_ASSIGNED)
        self._attributes = instance if is_mutable else tuple(instance.names.values())

    @classmethod
    def derived(cls, array: object, source: object, kind: type) -> Self:
        """What NumPy makes of a result, with the attributes that it gets from its source."""
        if (attributes := copied_attributes(kind)) is None or type(array) is not TracedArray:
            raise cls.unsupported()
        names = Fields({name: call(getattr, source, name, x) for name, x in attributes.items()})
        return cls(as_array(array), Instance(kind, names))

    def like(self, array: object) -> Self:
        return self if array is self.array else self.derived(array, self, self.python_type)

    @property
    def form(self) -> Hashable:
        return self.python_type, type(self._attributes) is tuple and tuple(self.instance.names)

    @property
    def sizes(self) -> Sizes:
        return self.array.sizes

    def parts(self) -> tuple[TracedArray, object]:
        return self.array, self._attributes

    def with_parts(self, parts: Sequence[object]) -> Self:
        array, held = parts
        if type(held) is tuple:
            held = Instance(self.python_type, Fields(zip(self.instance.names, held, strict=True)))
        return type(self)(cast(TracedArray, array), cast(Instance, held))

    def as_operand(self) -> TracedArray:
        return self.array.viewed(self.array.view_of_storage)

    # ---- Attributes

    def attribute(self, name: str) -> object:
        if not hasattr(np.ndarray, name) or name == "__class__":
            return objects.generic_attribute(self, name, self.instance)
        if name in _OF_ARRAY:
            return get_attribute(self.array, name)
        if name in ("T", "real", "imag"):
            return self.like(get_attribute(self.array, name))
        if name in (*_KEEPING, *_PLAIN, "argmax", "argmin", "dot", "view"):
            return functools.partial(_call_method, self, name)
        raise self.unsupported(f"`{name}`")

    def model_setattr(self, name: str, value: object) -> None:
        member = in_class(self.python_type, name)
        if type(member) is property and member.fset:
            objects.member_of(self.python_type, name)
            call(captured(member.fset), self, value)
        elif in_class(type(member), "__get__") is Missing.NAME:
            if self._attributes is not self.instance:
                restart(_ASSIGNED)
            objects.generic_store(self.instance, name, value)
        else:
            raise self.unsupported(f"assigning to `{name}`")

    # ---- Operators

    def model_operator(self, name: str, left: object, right: object, in_place: bool) -> object:
        source = _source_among(left, right)
        if name == "divmod" or isinstance(left, list | tuple | str):
            raise self.unsupported("this operator")
        result = binary(name, _plain(left), _plain(right), in_place)
        return left if result is _plain(left) else source.like(result)

    def model_getitem(self, key: object) -> object:
        item = get_item(self.array, key)
        return item if isinstance(item, TracedArray) and item.is_scalar else self.like(item)

    def model_setitem(self, key: object, value: object) -> None:
        set_item(self.array, key, value)

    def model_contains(self, item: object) -> object:
        return contains(self.array, item)

    def special(self, name: str) -> Model:
        if name in ("__neg__", "__pos__", "__abs__", "__invert__"):
            return functools.partial(_unary, self, name)
        if kind := {"__bool__": bool, "__int__": int, "__float__": float}.get(name):
            return functools.partial(kind, self.array)
        return super().special(name)

    # ---- Calls

    @classmethod
    def call_function(cls, function: object, args: Arguments, kwargs: Keywords) -> object:
        return on_options(functools.partial(_call_function, function), args, kwargs)


def _unary(operand: TracedSubclass, name: str) -> TracedSubclass:
    return operand.like(getattr(operator, name)(operand.array))


def _plain(thing: object) -> object:
    if type(thing) is tuple or type(thing) is list:
        return type(thing)(map(_plain, thing)) if compounds_in(thing) else thing
    if isinstance(thing, Instance | Opaque):
        raise break_at(thing)
    if isinstance(thing, Compound) and type(thing) is not TracedSubclass:
        raise TracedSubclass.unsupported()
    return thing.array if type(thing) is TracedSubclass else thing


def _source_among(*operands: object) -> TracedSubclass:
    """The operand of a ufunc that its result is made like."""
    found = [each for each in operands if type(each) is TracedSubclass]
    if len({each.python_type for each in found}) != 1:
        raise TracedSubclass.unsupported("this mixture")
    return found[0]


def _call_plain(function: object, args: Arguments, kwargs: Keywords) -> object:
    return call(function, *map(_plain, args), **{name: _plain(x) for name, x in kwargs.items()})


def _call_ufunc(function: object, args: Arguments, kwargs: Keywords) -> object:
    if kwargs.keys() - {*_OPTIONS, "out"}:
        raise TracedSubclass.unsupported(f"this form of `{name_of(function)}`")
    result = _call_plain(function, args, kwargs)
    given = (*args, *kwargs.values())
    if outs := [each for each in given if _plain(each) is result]:
        return outs[0]
    if "out" in kwargs:
        raise TracedSubclass.unsupported("this `out`")
    return _source_among(*args).like(result)


def _call_function(function: object, /, *args: object, **kwargs: object) -> object:
    name = name_of(function) if type(function) is not str else f"numpy.{function}"
    owner = getattr(function, "__self__", None)
    if isinstance(function, type) and issubclass(function, np.ndarray):
        return _construct(function, args, kwargs)
    if function == "view":
        return _view(*args, **kwargs)
    if type(function) is np.ufunc or (type(owner) is np.ufunc and name.endswith(".reduce")):
        return _call_ufunc(function, args, kwargs)
    if name.startswith(("math.", "cmath.")):
        return _call_plain(function, args, kwargs)
    if function is np.asanyarray and len(args) == 1 and type(args[0]) is TracedSubclass:
        return args[0] if not kwargs else args[0].refuse()
    if function is copy.copy and type(first := args[0]) is TracedSubclass:
        return first.like(call(function, first.array))
    key = "array" if function is np.copy else name.removeprefix("numpy.")
    if type(function) is str or not name.startswith("numpy."):
        raise TracedSubclass.unsupported(f"`{name}`")
    return _call_listed(key, function, args, kwargs, args)


def _call_method(owner: TracedSubclass, name: str, /, *args: object, **kwargs: object) -> object:
    def given(*args: object, **kwargs: object) -> object:
        if name == "view":
            return _view(owner, *args, **kwargs)
        method = get_attribute(owner.array, name)
        return _call_listed(
            "fill" if name == "sort" else name, method, args, kwargs, (owner, *args)
        )

    return on_options(given, args, kwargs)


def _call_listed(
    name: str, function: object, args: Arguments, kwargs: Keywords, operands: Arguments
) -> object:
    """The `operands` are the arguments, with the owner of a method in front."""
    first = operands[0] if operands else None
    is_first = type(first) is TracedSubclass
    is_alone = is_first and not compounds_in([*operands[1:], *kwargs.values()])
    is_listed = name in _PLAIN or (is_alone and name in (*_KEEPING, "argmax", "argmin"))
    is_product = name == "dot" and list(map(_has_axes, operands)) == [True, True] and not kwargs
    # A flag may be `subok`, and what `diff` prepends makes its result plain.
    has_options = kwargs.keys() & _RETYPING or bool in map(type, args)
    if has_options or (name == "diff" and args[3:]) or not (is_listed or is_product):
        raise TracedSubclass.unsupported(f"this form of `{name}`")
    result = _call_plain(function, args, kwargs)
    arrays = [_plain(each) for each in operands]
    if any(result is each for each in arrays[1:]):
        raise TracedSubclass.unsupported("this `out`")
    if type(first) is not TracedSubclass:
        return result
    if name in _PLAIN:
        return first.as_operand() if result is first.array else result
    is_scalar = isinstance(result, TracedArray) and result.is_scalar
    return (
        result if is_scalar and name in ("argmax", "argmin", "dot", "flip") else first.like(result)
    )


def _has_axes(operand: object) -> bool:
    return isinstance(operand, TracedArray | TracedSubclass) and bool(operand.sizes)


def _view(source: object, *args: object, **kwargs: object) -> object:
    array, given = _plain(source), [*args, *kwargs.values()]
    kind = given[0] if given else getattr(source, "python_type", None)
    is_class = isinstance(kind, type) and issubclass(kind, np.ndarray)
    if given[1:] or not is_class or type(array) is not TracedArray or array.is_scalar:
        raise TracedSubclass.unsupported("this view")
    view = array.viewed(array.view_of_storage)
    return view if kind is np.ndarray else TracedSubclass.derived(view, source, cast(type, kind))


def _construct(cls: type, args: Arguments, kwargs: Keywords) -> object:
    new, init = (objects.member_of(cls, name) for name in ("__new__", "__init__"))
    if copied_attributes(cls) is None or not new or is_library(new.owner):
        raise TracedSubclass.unsupported("this making")
    made = call(objects.attribute_of_class(cls, "__new__"), cls, *args, **kwargs)
    if type(made) is not TracedSubclass or made.python_type is not cls:
        raise TracedSubclass.unsupported("this making")
    if init and not is_library(init.owner):
        returned = call(objects.attribute_of_class(cls, "__init__"), made, *args, **kwargs)
        return made if returned is None else made.refuse()
    return made


@recipe_for.register(TracedSubclass)
def _subclass_recipe(made: TracedSubclass) -> Recipe:
    view = priced(_as_subclass, _VIEW_COST)
    return Recipe(view, (made.array, made.python_type, dict(made.instance.names)))


def _as_subclass(array: Array, cls: type[Array], attributes: dict[str, object]) -> Array:
    made = array.view(cls)
    vars(made).update(attributes)
    return made


def _capture(world: World, given: Array, place: Place) -> TracedSubclass | None:
    kind = type(given)
    if is_library(kind) or not issubclass(kind, np.ndarray) or copied_attributes(kind) is None:
        return None
    if not given.dtype.isnative or any(hasattr(np.ndarray, name) for name in vars(given)):
        return None
    compilable(given.dtype)
    world.expect_type(place, given)
    array = world.inputs.array(np.asarray(given), place.then(np.asarray))
    names = Attributes(world, given, place)
    made = world.remember(TracedSubclass(array, Instance(kind, names)), given, place)
    world.watch(made, lambda: names.changes(made))
    return made


COMPOUNDS.append(_capture)
