"""Python's data model, for plain classes: attributes, descriptors, `super` and construction.

All that is read from one of the user's classes is guarded, and all of its code is interpreted.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import operator
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, cast

import numpy as np

from ..capture import Instance, Opaque, is_captured, kinds
from ..capture.kinds import Inlined, Missing, Transformed, in_class, is_library
from ..capture.namespaces import Attributes, Fields, Namespace, is_slot
from ..capture.world import current_world
from ..errors import is_users_error, refusal, unmodelled
from ..places import Place
from .absent import is_unsettled, settled
from .calls import Arguments, Keywords, call, call_of, captured, substitutes
from .compound import Compound
from .constants import admitted, is_constant
from .either import absence_of
from .library import call_library
from .scalars import type_of
from .state import Holder, prepare_store, staging

# Models of the methods that `dataclass` writes. Each takes the method's class, then its code.
GENERATED: dict[str, Callable[..., object]] = {}
_ATTRIBUTE_HOOKS = ("__setattr__", "__delattr__")


class Member(NamedTuple):
    """What a class holds under a name. A descriptor is the real one, and data is a stand-in."""

    owner: type
    value: Any
    is_descriptor: bool


def member_of(cls: type, name: str, after: type | None = None) -> Member | None:
    world, bases = current_world(), cls.__mro__
    for base in bases[bases.index(after) + 1 if after else 0 :]:
        space, is_fixed = vars(base), is_library(base)
        place = Place.of(space, identity=base)
        if name not in space:
            if not is_fixed:
                world.expect(place.then(operator.contains, name), False)
        elif in_class(type(found := space[name]), "__get__") is not Missing.NAME:
            if not is_fixed:
                world.expect(place.item(name), found)
            return Member(base, found, True)
        else:
            return Member(base, captured(found, place.item(name)), False)
    return None


def _bound(member: Member, name: str, instance: object, cls: type) -> Any:
    """`member.__get__(instance, cls)`, where `Missing.NAME` is no instance."""
    found, is_on_class = member.value, instance is Missing.NAME
    kind = type(found)
    if not member.is_descriptor:
        return found
    if kind is staticmethod:
        return captured(found.__func__)
    if kind is classmethod:
        return MethodType(captured(found.__func__), cls)
    if kind is FunctionType or issubclass(kind, Inlined | Transformed):
        is_generated = kind is FunctionType and found.__code__.co_qualname.startswith("__create_fn")
        if is_generated and name in GENERATED:
            function: Any = _Model(functools.partial(GENERATED[name], member.owner, found))
        else:
            function = captured(found)
        return function if is_on_class else MethodType(function, instance)
    if not is_library(kind):
        descriptor = captured(found)
        if getter := special_method(descriptor, "__get__"):
            return call(getter, None if is_on_class else instance, cls)
    elif is_on_class:
        if kinds.is_constant(found):
            return found
    elif kind is property and found.fget:
        return call(captured(found.fget), instance)
    elif kind is functools.cached_property and type(instance) is Instance:
        _store(instance.names, name, value := call(captured(found.func), instance))
        return value
    elif kinds.is_constant(found) and type(instance) is Instance:
        return MethodType(found, instance)
    elif not kinds.is_stand_in(type(instance)) and _only_fetches(member):
        part = found.__get__(instance, cls)
        is_outside = isinstance(instance, enum.Enum) and not (callable(part) or is_constant(part))
        return captured(part) if is_outside else part
    raise unmodelled(f"`{cls.__name__}.{name}`, a {kind.__name__}, cannot be compiled")


def _only_fetches(member: Member) -> bool:
    kind = type(member.value)
    is_native = kinds.is_constant(member.value) or is_slot(member.value)
    return is_native or is_library(member.owner) or kind.__name__ == "_tuplegetter"


class _Model(Holder):
    """A function of the compiler's that stands for one of the user's."""

    python_type = FunctionType

    def __init__(self, function: Callable[..., object]) -> None:
        self.__call = function

    def parts(self) -> tuple[()]:
        return ()

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self.__call(*args, **kwargs)


call_of.register(_Model, lambda model, args, kwargs: model(*args, **kwargs))


def special_method(thing: object, name: str) -> Any:
    """The bound special method that one of the user's classes defines, or None."""
    kind = type(thing)
    if issubclass(kind, Compound):
        return cast(Compound, thing).special(name)
    is_instance = issubclass(kind, Instance)
    if not is_instance and (kinds.is_stand_in(kind) or is_library(kind)):
        return None
    member = member_of(cls := type_of(thing), name)
    if member is None or member.owner is object:
        return None
    if not is_library(member.owner) and member.value is not None:
        return _bound(member, name, thing, cls)
    if is_instance and name not in _ATTRIBUTE_HOOKS:
        raise unmodelled(f"`{cls.__name__}.{name}` cannot be compiled")
    return None


def attribute_of_object(owner: object, name: str) -> Any:
    """For an object of one of the user's classes."""
    if is_unsettled(owner, name):
        return settled(owner, name, lambda: attribute_of_object(owner, name))
    try:
        return generic_attribute(owner, name)
    except AttributeError as error:
        if not is_users_error(error) or not (hook := special_method(owner, "__getattr__")):
            raise
    return call(hook, name)


@substitutes(object.__getattribute__, always=True)
def generic_attribute(owner: Any, name: str, holder: Instance | None = None) -> Any:
    """An owner that is no `Instance` may have a `holder` for its own attributes."""
    cls, own = type_of(owner), owner if holder is None else holder
    if name in ("__class__", "__dict__"):
        return cls if name == "__class__" else attributes_of(owner)
    if is_unsettled(own, name):
        return settled(own, name, lambda: generic_attribute(owner, name, holder))
    raw, is_instance = in_class(cls, name), isinstance(owner, Instance)
    is_stored = is_instance and is_slot(raw)
    may_be_own = is_stored or not _is_data_descriptor(raw)
    if may_be_own and (found := _own_attribute(own, name, raw)) is not Missing.NAME:
        return found
    if not is_stored and (member := member_of(cls, name)):
        return _bound(member, name, owner, cls)
    if cls is ModuleType and "__getattr__" in owner.names.original:
        raise unmodelled(f"`{name}` comes from a module's `__getattr__`")
    raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")


def _is_data_descriptor(member: object) -> bool:
    return any(in_class(type(member), x) is not Missing.NAME for x in ("__set__", "__delete__"))


def _own_attribute(owner: Any, name: str, inherited: object) -> object:
    if isinstance(owner, enum.Enum) and name in vars(owner):
        return captured(vars(owner)[name], Place.of(owner).attribute(name))
    if not isinstance(owner, Instance):
        return vars(owner).get(name, Missing.NAME) if type(owner).__dictoffset__ else Missing.NAME
    names = owner.names
    is_data = inherited is not Missing.NAME and in_class(type(inherited), "__get__") is Missing.NAME
    if is_data and type(names) is Attributes and names.lacks(name):
        # One version serves, whether or not the object shadows it.
        return captured(inherited, names.place.then(object.__getattribute__, name))
    with contextlib.suppress(KeyError):
        found = names[name]
        staging().notice_captures()
        return found
    return Missing.NAME


@substitutes(vars, always=True)
def attributes_of(*owner: Any) -> Fields:
    cls = type_of(owner[0]) if owner else object
    has_slots = any(vars(base).get("__slots__") for base in cls.__mro__)
    if not owner or type(owner[0]) is not Instance or has_slots or cls is ModuleType:
        raise unmodelled("this use of `vars` or `__dict__` cannot be compiled")
    (names := all_attributes(owner[0])).is_exposed = True
    return names


def all_attributes(instance: Instance) -> Fields:
    if isinstance(names := instance.names, Attributes):
        names.load_all()
        staging().notice_captures()
    if any(x is Missing.NAME or absence_of(x) is not None for x in names.values()):
        raise refusal(
            "which attributes this object has is known only at run time",
            "Give it all of them in `__init__`.",
        )
    return names


def attribute_of_class(cls: type, name: str) -> Any:
    """For one of the user's classes."""
    meta = in_class(type(cls), name)
    is_enumerated = isinstance(cls, enum.EnumType) and name in cls.__members__
    if not (is_enumerated or _is_data_descriptor(meta)) and (member := member_of(cls, name)):
        return _bound(member, name, Missing.NAME, cls)
    if name in ("__name__", "__qualname__", "__module__", "__doc__"):
        return captured(getattr(cls, name), Place.of(cls).attribute(name))
    if meta is Missing.NAME or name in ("__bases__", "__mro__"):
        return admitted(getattr(cls, name), name)
    raise unmodelled(f"`{cls.__name__}.{name}` cannot be compiled")


def store_in_object(owner: object, name: str, value: object) -> None:
    """Assign to an attribute, or with `Missing.NAME` delete it."""
    is_deletion = value is Missing.NAME
    if hook := special_method(owner, _ATTRIBUTE_HOOKS[is_deletion]):
        call(hook, name, *[value] * (not is_deletion))
    else:
        generic_store(owner, name, value)


@substitutes(object.__setattr__, object.__delattr__, always=True)
def generic_store(owner: Any, name: str, value: object = Missing.NAME) -> None:
    cls, given = type_of(owner), () if value is Missing.NAME else (value,)
    raw = in_class(cls, name)
    if _is_data_descriptor(raw) or not is_captured(owner):
        member_of(cls, name)
    if type(raw) is property and (function := raw.fset if given else raw.fdel):
        call(captured(function), owner, *given)
    elif _is_data_descriptor(raw) and not is_library(type(raw)):
        method = special_method(captured(raw), "__set__" if given else "__delete__")
        call(method, owner, *given)
    elif (names := _storage(owner, name, raw)) is None:
        raise unmodelled(
            f"assigning to `{name}` of this {cls.__name__} cannot be compiled",
            "Keep what changes in an attribute of an instance, or in a global of your own.",
        )
    elif given:
        _store(names, name, value)
    elif is_unsettled(owner, name):
        settled(owner, name, lambda: generic_store(owner, name))
    elif _own_attribute(owner, name, Missing.NAME) is Missing.NAME:
        raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
    else:
        del names[name]


def _storage(owner: Any, name: str, inherited: object) -> dict[str, Any] | None:
    """The dict in which a plain assignment ends, if it is modelled."""
    is_instance = isinstance(owner, Instance)
    if name.startswith("__") and name.endswith("__"):
        return None
    if _is_data_descriptor(inherited):
        return owner.names if type(owner) is Instance and is_slot(inherited) else None
    if not type_of(owner).__dictoffset__:
        return None
    if is_instance or isinstance(owner, BaseException):
        return owner.names if is_instance else vars(owner)  # type: ignore[no-any-return]
    return owner if isinstance(owner, dict) and vars(owner) is owner else None


def _store(names: dict[str, Any], name: str, value: object) -> None:
    if isinstance(names, Namespace):
        prepare_store(names, name)
    names[name] = value


class Super(Holder):
    python_type = super

    def __init__(self, after: type, owner: object) -> None:
        self.after, self.owner = after, owner

    def attribute(self, name: str) -> Any:
        is_class = isinstance(self.owner, type)
        cls: Any = self.owner if is_class else type_of(self.owner)
        if member := member_of(cls, name, self.after):
            if name == "__new__":
                return (
                    attribute_of_class(member.owner, name) if member.is_descriptor else member.value
                )
            return _bound(member, name, Missing.NAME if is_class else self.owner, cls)
        raise AttributeError(f"'super' object has no attribute {name!r}")


@substitutes(super, always=True)
def _super(*given: Any) -> Super:
    if len(given) != 2 or type(given[1]) is Opaque:
        raise unmodelled("this use of `super` cannot be compiled")
    after, owner = given
    if after not in (owner if isinstance(owner, type) else type_of(owner)).__mro__:
        raise TypeError("super(type, obj): obj must be an instance or subtype of type")
    return Super(after, owner)


@call_of.register
def _call_instance(instance: Instance, args: Arguments, kwargs: Keywords) -> object:
    if method := special_method(instance, "__call__"):
        return call_of(method, args, kwargs)
    raise TypeError(f"{instance.python_type.__name__!r} object is not callable")


@call_of.register(type)
def _construct(cls: Any, args: Arguments, kwargs: Keywords) -> object:
    if kinds.is_plain_class(cls):
        return _construct_plain(cls, args, kwargs)
    if (is_library(cls) and not kinds.is_named_tuple_class(cls)) or issubclass(cls, np.ndarray):
        return call_library(cls, args, kwargs)
    if kinds.is_named_tuple_class(cls) and kinds.is_value(cls.__new__.__defaults__ or ()):
        return cls(*args, **kwargs)
    if issubclass(cls, enum.Enum) and len(args) == 1 and is_constant(args):
        with contextlib.suppress(KeyError, TypeError):
            return cls._value2member_map_[args[0]]
    if issubclass(cls, Exception) and is_library(_member(cls, "__new__").owner):
        error = cls.__new__(cls, *args)
        with staging().holding(error):
            call_of(_bound(_member(cls, "__init__"), "__init__", error, cls), args, kwargs)
        return error
    raise unmodelled(f"making a {cls.__name__} cannot be compiled")


def _member(cls: type, name: str) -> Member:
    member = member_of(cls, name)
    assert member, "`object` has it"
    return member


def _construct_plain(cls: type, args: Arguments, kwargs: Keywords) -> object:
    new = _member(cls, "__new__")
    made: object
    if is_library(new.owner):
        made = new_instance(cls)
    else:
        made = call_of(_bound(new, "__new__", Missing.NAME, cls), (cls, *args), kwargs)
    if type(made) is not Instance or cls not in made.python_type.__mro__:
        return made
    init = _member(made.python_type, "__init__")
    if not is_library(init.owner):
        with staging().holding(made):
            returned = call_of(_bound(init, "__init__", made, made.python_type), args, kwargs)
        if returned is not None:
            raise TypeError("__init__() should return None")
    elif init.owner is not object and not args:
        made.names.update(kwargs)  # It is a namespace.
    elif (args or kwargs) and is_library(new.owner):
        raise unmodelled(f"`{cls.__name__}` takes no such arguments")
    return made


@substitutes(object.__new__, always=True)
def new_instance(cls: type) -> Instance:
    is_abstract = getattr(cls, "__abstractmethods__", None)
    if not kinds.is_plain_class(cls) or is_abstract or hasattr(cls, "__del__"):
        raise unmodelled(f"making a {cls.__name__} cannot be compiled")
    return Instance(cls, Fields())


@substitutes(object.__init__, always=True)
def _initialize(instance: object) -> None:
    pass
