"""A `for`, within a derivative, over an object that only Python can go through."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import ModuleType

from ..capture import Opaque
from ..capture.kinds import package_of
from ..capture.world import current_world
from ..python.calls import call, interpreted
from .forms import BOOL, Form
from .passing import InPython
from .python_calls import PythonCalls

Stage = Callable[[Callable[..., object], object, bool], object]


def items_of(calls: PythonCalls, site: ast.AST, iterable: object) -> object:
    """A generator of its items, which the interpreter can stage."""
    stage = functools.partial(_staged, calls, site)
    source = iterable.source if type(iterable) is InPython else None
    return (
        call(_items, stage, iterable) if source is None else call(_beside, stage, iterable, source)
    )


def shown_by(node: ast.Call, args: Sequence[object]) -> object:
    """If a call makes a progress bar of `tqdm`'s, what that goes through. Otherwise None.

    The loop can then keep its count, and the items their derivatives.
    """
    callee = captured.original if (captured := current_world().behind(args[0])) else args[0]
    if isinstance(node.func, ast.Attribute):
        callee = vars(callee).get(node.func.attr) if type(callee) is ModuleType else None
    if not node.args or ast.Starred in map(type, node.args) or package_of(callee) != "tqdm":
        return None
    name = getattr(callee, "__name__", "")
    if name == "trange":
        return call(range, *args[1 : 1 + len(node.args)])
    is_traced = name.startswith("tqdm") and type(args[1]) not in (InPython, Opaque)
    return args[1] if is_traced else None


class _Walk:
    """An iterator, with its latest item."""

    def __init__(self, iterable: Iterable[object]) -> None:
        self._iterator = iter(iterable)
        self._item: object = None

    def advance(self) -> bool:
        self._item = next(self._iterator, self)
        return self._item is not self

    def item(self) -> object:
        return self._item


_FORMS: dict[object, Form] = {_Walk: object, _Walk.advance: BOOL}


def _staged(
    calls: PythonCalls, site: ast.AST, function: Callable[..., object], thing: object, is_used: bool
) -> object:
    """A step whose result is not used is a progress bar's."""
    form = _FORMS.get(function)
    return calls.call(
        (site, function), function, [thing], is_used, expected=form, is_harmless=not is_used
    )


@interpreted
def _items(stage: Stage, iterable: object) -> Iterator[object]:
    walk = stage(_Walk, iterable, True)
    while stage(_Walk.advance, walk, True):
        yield stage(_Walk.item, walk, True)


@interpreted
def _beside(stage: Stage, bar: object, source: Iterable[object]) -> Iterator[object]:
    walk = stage(_Walk, bar, True)
    for item in source:
        stage(_Walk.advance, walk, False)
        yield item
    stage(_Walk.advance, walk, False)
