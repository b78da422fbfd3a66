"""Values that no one type describes, because they depend on the path that a call takes."""

from __future__ import annotations

import copy
from typing import Any

from ...ir.support.records import record
from ..arrays.values import TracedNumber, Undecided
from ..capture import Recipe
from ..capture.kinds import Missing
from ..errors import refusal
from ..outputs import Hidden, recipe_for
from .scalars import type_of
from .state import Holder


class Either(Holder, Undecided):
    """One of several unlike values, such as None and an array. `tag` gives its key in `options`.

    Numbers of several types also have their `promoted` value, as `mixed.py` describes.
    """

    def __init__(self, tag: TracedNumber, options: dict[int, Any], promoted: object = None) -> None:
        self.tag, self.options, self.promoted = tag, options, promoted

    __index__ = __float__ = __array__ = Undecided._refuse

    def parts(self) -> list[Any]:
        return list(self.options.values())

    def without(self, key: int) -> Any:
        rest = {k: option for k, option in self.options.items() if k != key}
        return Either(self.tag, rest, self.promoted) if len(rest) > 1 else next(iter(rest.values()))

    def __deepcopy__(self, memo: dict[int, object]) -> Either:
        return Either(self.tag, copy.deepcopy(self.options, memo), self.promoted)


def options_of(value: Any) -> dict[int, Any]:
    """A number of several types counts as one."""
    return value.options if type(value) is Either and value.promoted is None else {0: value}


def absence_of(value: object) -> int | None:
    """The tag with which a value is not there, if that depends on the path."""
    options = options_of(value).items() if type(value) is Either else ()
    return next((tag for tag, option in options if option is Missing.NAME), None)


def without(value: Any, excluded: Any) -> Any:
    """A value that is known not to be the excluded option."""
    options = value.options if type(value) is Either else {}
    keys = [key for key, option in options.items() if option is excluded]
    return value.without(keys[0]) if keys else value


@record
class Lost:
    """An object that was made in a region, and cannot be taken out of it."""

    type_name: str


def usable(value: Any, name: str = "a value here") -> Any:
    """Only a variable may hold a `Lost`, in the hope that it is not read."""
    for option in options_of(value).values():
        if type(option) is Lost:
            raise refusal(
                f"{name} is a {option.type_name} that was made in a compiled loop or branch",
                "Only numbers, arrays and containers of them can be used after one.",
            )
    return value


@recipe_for.register(Either)
def _chosen_option(made: Either) -> Recipe:
    """Within an option that is not chosen, the tag is junk. An export has the promoted number."""
    if (wide := made.promoted) is None:
        return Recipe(dict.get, (made.options, made.tag))
    options = {k: wide if type_of(x) is type_of(wide) else x for k, x in made.options.items()}
    return Recipe(_second, (wide, Hidden(dict.get, (options, made.tag))))


def _second(_: object, chosen: object) -> object:
    return chosen
