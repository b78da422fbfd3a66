"""What all compounds have in common. Each has a closed list of uses, and any other is a break."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import ClassVar, NoReturn, TypeAlias, TypeVar

import numpy as np

from ...ir.sizes import product
from ..arrays.arguments import python_ints
from ..arrays.declining import Unsupported
from ..arrays.values import TracedArray, python_int
from ..errors import Break
from ..numpy.registry import method
from ..python.calls import Arguments, Keywords
from ..python.compound import Compound
from ..python.instances import ARITHMETIC
from ..python.regions import distribute
from ..python.sequences import counted

Model: TypeAlias = Callable[..., object]
_Registered = TypeVar("_Registered", bound=Model)

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_PROTOCOLS = (
    "getitem setitem delitem contains neg pos abs invert round next reversed index int float"
    " complex bool hash repr format array copy deepcopy"
)


class ArrayCompound(Compound):
    """The model of `__getitem__` is the method `model_getitem`, and so on."""

    # The models of NumPy's functions, and of methods by their names.
    models: ClassVar[dict[object, Model]]
    # What to call this kind of value, in the cause of a break.
    noun: ClassVar[str]

    @classmethod
    def implements(cls, *functions: object) -> Callable[[_Registered], _Registered]:
        def register(model: _Registered) -> _Registered:
            cls.models.update(dict.fromkeys(functions, model))
            return model

        return register

    @classmethod
    def unsupported(cls, use: str = "this use") -> Break:
        return Unsupported(f"{use} of {cls.noun}")

    @classmethod
    def call_model(cls, key: object, args: Arguments, kwargs: Keywords) -> object:
        """A call with arguments that the model does not name is left to NumPy."""
        name = f"`{getattr(key, '__name__', key)}`"
        if (model := cls.models.get(key)) is None:
            raise cls.unsupported(name)
        try:
            inspect.signature(model).bind(*args, **kwargs)
        except TypeError:
            raise cls.unsupported(f"this form of {name}") from None
        return on_options(model, args, kwargs)

    @classmethod
    def call_function(cls, function: object, args: Arguments, kwargs: Keywords) -> object:
        """A call of a library's function, among whose arguments is a compound of this class."""
        return cls.call_model(function, args, kwargs)

    def attribute(self, name: str) -> object:
        if name in self.models and hasattr(self.python_type, name):
            return functools.partial(_call_method, self, name)
        match name:
            case "__class__":
                return self.python_type
            case "shape":
                return python_ints(self.sizes)
            case "ndim":
                return len(self.sizes)
            case "size":
                return python_int(product(self.sizes))
        if not hasattr(kind := self.python_type, name) and kind not in (np.recarray, np.record):
            raise AttributeError(f"'numpy.{kind.__name__}' object has no attribute {name!r}")
        raise self.unsupported(f"`{name}`")

    def special(self, name: str) -> Model:
        return getattr(self, f"model_{name.strip('_')}", self.refuse)

    def operate(self, name: str, left: object, right: object, in_place: bool) -> object:
        # `min` and `max` start from a marker, on a path that no call takes to their comparison.
        if object in (type(left), type(right)) and name not in ("eq", "ne"):
            raise TypeError("unsupported operand types")
        return self.model_operator(name, left, right, in_place)

    def model_operator(self, name: str, left: object, right: object, in_place: bool) -> object:
        raise self.unsupported("this operator")

    def as_operand(self) -> object:
        self.refuse()

    def refuse(self, /, *args: object, **kwargs: object) -> NoReturn:
        raise self.unsupported()

    def model_len(self) -> object:
        return python_int(self.sizes[0]) if self.sizes else self.refuse()

    def __len__(self) -> int:
        return len(items) if (items := counted(self)) is not None else self.refuse()

    def __iter__(self) -> Iterator[object]:
        return iter(items) if (items := counted(self)) is not None else self.refuse()


def _call_method(owner: ArrayCompound, name: str, /, *args: object, **kwargs: object) -> object:
    return owner.call_model(name, (owner, *args), kwargs)


def on_options(model: Model, args: Arguments, kwargs: Keywords) -> object:
    """Call a model on whichever option each `Either` among its arguments turns out to be."""

    def given(*chosen: object) -> object:
        return model(*chosen[: len(args)], **dict(zip(kwargs, chosen[len(args) :], strict=True)))

    return distribute(given, *args, *kwargs.values())


def compounds_in(thing: object) -> list[ArrayCompound]:
    if type(thing) is tuple or type(thing) is list:
        return [found for item in thing for found in compounds_in(item)]
    return [thing] if isinstance(thing, ArrayCompound) else []


def define_queries(cls: type[ArrayCompound]) -> None:
    for function in (np.shape, np.ndim, np.size):
        cls.implements(function)(functools.partial(_query, cls, function.__name__))


def _query(cls: type[ArrayCompound], name: str, a: object) -> object:
    if not isinstance(a, cls):
        raise cls.unsupported("a list")
    return ArrayCompound.attribute(a, name)


def _define_operator(name: str) -> None:
    """Only code that is not interpreted, such as the `operator` module's, comes this way."""

    def reflected(self: ArrayCompound, other: object) -> object:
        # The operator may have been one that works in place.
        is_array = isinstance(other, TracedArray) and not other.is_scalar
        return self.refuse() if is_array else self.operate(name, other, self, False)

    define = functools.partial(method, of=ArrayCompound)
    define(f"__{name}__")(lambda self, other: self.operate(name, self, other, False))
    if name in ARITHMETIC:
        define(f"__r{name}__")(reflected)
        define(f"__i{name}__")(lambda self, other: self.operate(name, self, other, True))


def _define_protocol(name: str) -> None:
    def forward(self: ArrayCompound, /, *args: object, **kwargs: object) -> object:
        is_traced = name in ("__getitem__", "__setitem__", "__neg__", "__pos__", "__abs__")
        return self.special(name)(*args) if is_traced or name == "__invert__" else self.refuse()

    method(name, of=ArrayCompound)(forward)


for _name in (*ARITHMETIC, *_COMPARISONS):
    _define_operator(_name)
for _name in _PROTOCOLS.split():
    _define_protocol(f"__{_name}__")
