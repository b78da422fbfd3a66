"""The table of rules. A rule gives the type of a call's result from the types of its arguments.

Nothing recovers from a wrong rule, so it declines whatever it is not sure of for all data. It need
not look for invalid arguments, for which the library raises its own error when the code runs.
"""

from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from ...ir.sizes import Size, Symbol, product
from ..arrays.values import TracedArray, as_array, as_size, python_type_of
from ..context import current_trace

# Sets of dtypes, by their character codes.
REALS, NUMBERS = "bBhHiIlLqQfd", "?bBhHiIlLqQefdFD"
_ARRAYS = range(1, 65)


class Declined(Exception):
    """A rule does not cover these arguments."""


def require(condition: object) -> None:
    if not condition:
        raise Declined


def at_least(size: Size, least: int) -> bool:
    return bool(current_trace().facts.at_least(size, least))


def is_integer(thing: object) -> bool:
    return python_type_of(thing) is int or issubclass(python_type_of(thing), np.signedinteger)


def constant(integer: object) -> int:
    """An integer that is known when a call begins."""
    known = current_trace().facts.concrete(as_size(integer)) if is_integer(integer) else None
    if known is None:
        raise Declined
    return known


def extent(integer: object) -> Size:
    """An argument that gives the size of an axis."""
    require(is_integer(integer))
    size = as_size(integer)
    current_trace().require(size, "GE", 0, ValueError, "negative dimensions are not allowed")
    return size


class Call(dict[str, object]):
    """A call's arguments by name, and what its rule says of them. `owner` is a method's object."""

    rest: Sequence[object] = ()
    written: TracedArray | None = None
    # A size of the results that the data decide.
    new_size: Symbol | None = None
    # Whether the callee may keep an array, or cannot take one that is read-only.
    needs_copies = False

    def __init__(self, name: str, owner: object) -> None:
        self.name, self.function, self.owner = name, name.rpartition(".")[2], owner

    def bind(self, parameters: str, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Names after `*` are keywords only. `...` takes more positions, and `**` more keywords."""
        positional = parameters.partition("*")[0].replace("...", "").split()
        self.update(zip(positional, args, strict=False))
        self.rest = args[len(positional) :]
        require((not self.rest or "..." in parameters) and self.keys().isdisjoint(kwargs))
        require("**" in parameters or set(kwargs) <= set(parameters.split()))
        self.update(kwargs)

    def given(self, *names: str) -> list[str]:
        return [name for name in names if self.get(name) is not None]

    def array(self, name: str, dtypes: str, ranks: Container[int] = _ARRAYS) -> TracedArray:
        array = as_array(self[name])
        require(array.element.dtype.char in dtypes and len(array.sizes) in ranks)
        return array

    def in_c_order(self, name: str, dtypes: str, ranks: Container[int] = _ARRAYS) -> TracedArray:
        """For the functions whose result may follow an array's layout."""
        order = (array := self.array(name, dtypes, ranks)).memory_order
        require(list(order) == sorted(order))
        return array

    def nonempty(self, name: str, dtypes: str, ranks: Container[int] = _ARRAYS) -> TracedArray:
        """For the functions that treat an empty array in some way of their own."""
        require(at_least(product((array := self.array(name, dtypes, ranks)).sizes), 1))
        return array

    def option(self, name: str, default: object, *others: object) -> object:
        """An argument that is one of these constants."""
        given = self.get(name, default)
        require(any(type(given) is type(each) and given == each for each in (default, *others)))
        return given

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.option(name, default, not default, 0, 1))


# It gives None, a `Result`, or a tuple or list of `Result`s and of constants.
Rule = Callable[[Call], object]
RULES: dict[str, tuple[str, Rule]] = {}


def rule(homes: str, *table: str) -> Callable[[Rule], Rule]:
    """Register a rule. Each row is "functions: parameters", for each module or class in `homes`."""

    def register(infer: Rule) -> Rule:
        for names, _, parameters in (row.partition(":") for row in table):
            keys = (f"{home}.{name}" for home in homes.split() for name in names.split())
            RULES.update(dict.fromkeys(keys, (parameters, infer)))
        return infer

    return register


def always(result: object, homes: str, *table: str) -> None:
    """Register functions whose result has one type, whatever their arguments."""
    rule(homes, *table)(lambda call: result)
