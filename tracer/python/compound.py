"""What the interpreter knows of a stand-in that is made of plain arrays. `compounds/` has them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Self

from ...ir.sizes import Sizes
from .state import Holder


class Compound(Holder):
    """Stands for records, dates, or another kind of array that compiled code has no type for.

    Its `parts` are joined one by one where paths meet, if all paths have one of the same `form`.
    """

    python_type: type

    @property
    def form(self) -> Hashable:
        raise NotImplementedError

    @property
    def sizes(self) -> Sizes:
        raise NotImplementedError

    def parts(self) -> tuple[object, ...]:
        raise NotImplementedError

    def with_parts(self, parts: Sequence[object]) -> Self:
        raise NotImplementedError

    def attribute(self, name: str) -> object:
        raise NotImplementedError

    def special(self, name: str) -> Callable[..., object]:
        """The model of a special method, such as `__getitem__`."""
        raise NotImplementedError

    def operate(self, name: str, left: object, right: object, in_place: bool) -> object:
        """A binary operator, of which this is an operand."""
        raise NotImplementedError

    def as_item(self) -> type | None:
        """For one that a list may hold in buffers, a class whose `_make` takes its parts."""
        return None

    def as_operand(self) -> object:
        """The plain array that serves as well in a plain array's subscript or assignment."""
        raise NotImplementedError


# Each takes a library's function, arguments and keywords. NotImplemented leaves the call to others.
INTERCEPTORS: list[Callable[..., object]] = []
