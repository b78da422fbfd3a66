"""Stand-ins for the user's objects and modules, and for objects that only Python can work on."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any, NoReturn

from ..errors import refusal
from ..places import Place
from .kinds import Inlined, Missing, is_library
from .namespaces import Attributes, Namespace, globals_of, in_class, is_own
from .world import World

# Descriptors that only bind or fetch, so that a guard may run them.
_PASSIVE = (types.FunctionType, types.MemberDescriptorType, classmethod, staticmethod, Inlined)
_NOT_FORWARDED = {"__class_getitem__", "__del__", "__delattr__", "__getattr__", "__init__"}
_NOT_FORWARDED |= {"__init_subclass__", "__new__", "__setattr__", "__subclasshook__"}
# Python and NumPy look these up on an object's type.
_COPIED = ("__array_priority__", "__array_ufunc__", "__dataclass_fields__", "__hash__")


class Mirrored:
    """Behaves as an object does, but holds stand-ins and leaves the object itself alone."""

    def __getattribute__(self, name: str) -> Any:
        names = _names(self)
        cls = type(names.original)
        if name == "__class__":
            return cls
        if name == "__dict__":
            return _loaded_whole(names)
        try:
            return _attribute(self, name, in_class(cls, name))
        except AttributeError:
            if in_class(cls, "__getattr__") is Missing.NAME:
                raise
        return _call_special(self, "__getattr__", name)

    def __setattr__(self, name: str, value: Any) -> None:
        names = _names(self)
        cls = type(names.original)
        found = in_class(cls, name)
        if isinstance(in_class(cls, "__setattr__"), types.FunctionType):
            _call_special(self, "__setattr__", name, value)
        elif isinstance(found, property):
            if found.fset is None:
                raise AttributeError(f"property {name!r} of {cls.__name__!r} object has no setter")
            _call(self, found.fset, value)
        elif hasattr(type(found), "__set__") and not isinstance(found, _PASSIVE):
            _call(self, lambda this: _use_descriptor(this, found, "__set__", value))
        elif found is Missing.NAME and not hasattr(names.original, "__dict__"):
            raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
        else:
            names[name] = value

    def __delattr__(self, name: str) -> None:
        names = _names(self)
        if isinstance(in_class(type(names.original), "__delattr__"), types.FunctionType):
            _call_special(self, "__delattr__", name)
            return
        getattr(self, name)
        if names.pop(name, Missing.NAME) is Missing.NAME:
            raise AttributeError(name)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """Lets `copy` make a real object that holds the stand-ins."""
        names = _loaded_whole(_names(self))
        has_dict = hasattr(names.original, "__dict__")
        state: object = dict(names) if has_dict else (None, dict(names))
        cls = type(names.original)
        if isinstance(in_class(cls, "__getstate__"), types.FunctionType):
            state = _call_special(self, "__getstate__")
        return cls.__new__, (cls,), state


def _names(mirrored: Mirrored) -> Namespace:
    names: Namespace = object.__getattribute__(mirrored, "__dict__")
    return names


def _loaded_whole(names: Namespace) -> Namespace:
    original = names.original
    keys = list(getattr(original, "__dict__", ()))
    if hasattr(original, "__dict__"):
        names.world.capture(" ".join(keys), names.place.then(vars).then(" ".join))
    slots = [name for name in dir(type(original)) if is_own(original, name) and name != "__dict__"]
    for name in (*keys, *slots):
        with contextlib.suppress(KeyError):
            # They take the original's order, and not that in which they were read.
            names[name] = names.pop(name, names[name])
    return names


def _attribute(mirrored: Mirrored, name: str, found: Any) -> Any:
    names = _names(mirrored)
    kind, cls = type(found), type(names.original)
    if name in vars(object) and found is vars(object)[name] and name != "__doc__":
        return object.__getattribute__(mirrored, name)
    if isinstance(found, property) and found.fget:
        getter = names.world.capture(found.fget, Place.of(cls).attribute(name).attribute("fget"))
        return names.world.call(getter, mirrored)
    is_active = hasattr(kind, "__get__") and not isinstance(found, _PASSIVE)
    is_shadowed = not hasattr(kind, "__set__") and (name in names or is_own(names.original, name))
    if is_active and not is_shadowed:
        names.world.capture(False, names.place.then(_is_shadowed, name))
        if isinstance(found, functools.cached_property):
            return names.setdefault(name, _call(mirrored, found.func))
        return _use_descriptor(mirrored, found, "__get__", cls)
    try:
        return names[name]
    except KeyError:
        raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}") from None


def _is_shadowed(thing: object, name: str) -> bool:
    return is_own(thing, name) and not hasattr(in_class(type(thing), name), "__set__")


def _use_descriptor(mirrored: Mirrored, descriptor: Any, how: str, argument: object) -> Any:
    if not is_library(type(descriptor)):
        descriptor = _names(mirrored).world.capture(descriptor, Place.of(descriptor))
    return getattr(descriptor, how)(mirrored, argument)


def _call(mirrored: Mirrored, function: Callable[..., Any], *args: Any) -> Any:
    world = _names(mirrored).world
    return world.call(world.capture(function, Place.of(function)), mirrored, *args)


def _call_special(mirrored: Mirrored, name: str, /, *args: Any, **kwargs: Any) -> Any:
    names = _names(mirrored)
    cls, world = type(names.original), names.world
    function = world.capture(getattr(cls, name), Place.of(cls).attribute(name))
    return world.call(function, mirrored, *args, **kwargs)


def _forwarder(name: str) -> Callable[..., Any]:
    return lambda self, /, *args, **kwargs: _call_special(self, name, *args, **kwargs)


def _mirror_of(cls: type, names: Namespace) -> Mirrored:
    """Python finds operators on the type, so each class has a mirror class that forwards them."""
    members = {name: getattr(cls, name) for name in _COPIED if hasattr(cls, name)}
    members |= {
        name: _forwarder(name)
        for name in dir(cls)
        if name.startswith("__")
        and name not in _NOT_FORWARDED
        and isinstance(in_class(cls, name), types.FunctionType | Inlined)
    }
    members["__new__"] = lambda _, /, *args, **kwargs: cls(*args, **kwargs)
    mirrored: Mirrored = object.__new__(type(cls.__name__, (Mirrored,), members))
    object.__setattr__(mirrored, "__dict__", names)
    return mirrored


def capture_object(world: World, given: object, place: Place) -> Any:
    world.expect_type(place, given)
    names = Attributes(world, given, place)
    mirrored = world.remember(_mirror_of(type(given), names), given, place)
    world.watch(mirrored, lambda: names.changes(mirrored))
    return mirrored


class MirroredModule:
    """Shares its names with the functions of the module."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return types.ModuleType

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)[name]
        except KeyError:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}") from None


def capture_module(world: World, given: types.ModuleType, place: Place) -> Any:
    world.expect(place, given)
    module = MirroredModule()
    module.__dict__ = globals_of(world, vars(given))
    return world.remember(module, given, Place.of(given))


class Opaque:
    """An object that only Python can work on, such as a random generator, a file or a deque.

    It may be another object of the same type in each call. Host calls give it its behaviour.
    """

    def __init__(self, example: Any, place: Place) -> None:
        vars(self).update(example=example, place=place)

    example: Any
    place: Place

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.example)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise refusal(
            f"this use of a {type(self.example).__name__} object cannot be compiled",
            "Take the arrays and numbers that are needed out of it before the call.",
        )


_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
for _name in (
    *(side + name for name in _OPERATORS.split() for side in ("", "r")),
    *"getattr setattr delattr getitem setitem delitem call iter next len bool contains".split(),  # noqa: SIM905
    *"enter exit eq ne lt le gt ge neg abs int float index str format array".split(),  # noqa: SIM905
):
    setattr(Opaque, f"__{_name}__", Opaque._refuse)
