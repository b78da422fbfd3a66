"""Dataclasses that are quick to declare. The compiler has hundreds, and a program uses a few.

`@dataclass` compiles up to six methods for each class, which would double the time of our import.
Here only `__init__` is compiled, and only for a class that gets an instance.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that is never changed, and is compared and hashed by its fields."""
    kind: Any = entity(cls)
    compared = (each.name for each in dataclasses.fields(kind) if each.compare)
    key = operator.attrgetter("__class__", *compared)
    kind.__eq__ = lambda self, other: type(other) is type(self) and key(self) == key(other)
    kind.__hash__ = lambda self: hash(key(self))
    return cls


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def entity(cls: type[T]) -> type[T]:
    """A dataclass whose instances are equal only to themselves."""
    declare_fields(cls)
    if cls.__repr__ is object.__repr__:
        cls.__repr__ = _show  # type: ignore[method-assign]
    define_init(cls, ["self.__post_init__()"] if hasattr(cls, "__post_init__") else [])
    return cls


def declare_fields(cls: Any) -> tuple[dataclasses.Field[Any], ...]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or else `dataclass` would work one out, slowly.
    dataclass(init=False, repr=False, eq=False)(cls)
    return dataclasses.fields(cls)


def define_init(cls: Any, afterwards: Sequence[str]) -> None:
    """Give a class an `__init__` that stores its fields, and then runs some statements."""

    def first_init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        cls.__init__ = _compile_init(dataclasses.fields(cls), afterwards)
        cls.__init__(self, *args, **kwargs)

    cls.__init__ = first_init


def _compile_init(fields: Sequence[dataclasses.Field[Any]], afterwards: Sequence[str]) -> Any:
    scope: dict[str, Any] = {"_fields": fields, "_MISSING": MISSING}
    parameters, body = ["self"], []
    for k, each in enumerate(fields):
        name, has_factory = each.name, each.default_factory is not MISSING
        is_optional = has_factory or each.default is not MISSING
        parameters.append(f"{name}=_fields[{k}].default" if is_optional else name)
        made = f"_fields[{k}].default_factory() if {name} is _MISSING else " if has_factory else ""
        body.append(f"self.{name} = {made}{name}")
    exec(f"def __init__({', '.join(parameters)}): {'; '.join([*body, *afterwards, 'pass'])}", scope)
    return scope["__init__"]


def _show(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self))
    return f"{type(self).__name__}({', '.join(shown)})"
