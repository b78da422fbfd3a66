"""How an exit gives Python the functions that the traced code has defined, and their cells."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType

from ..capture import Recipe
from ..capture.kinds import Missing
from ..capture.namespaces import Cells, fill_cell
from ..context import current_trace
from ..outputs import recipe_for
from ..syntax import scopes
from ..syntax.definitions import Definition
from ..syntax.source import code_of, compiled_within
from .either import usable
from .frames import Closure, Frame


class _Variable:
    """A frame's variable that is shared with the functions defined in it."""

    def __init__(self, frame: Frame, name: str) -> None:
        self.frame, self.name = frame, name


class _Delivery:
    def __init__(self) -> None:
        self.is_open = False
        self.variable = functools.cache(_Variable)


@contextmanager
def delivering_closures() -> Iterator[None]:
    """A function's own result may not be one, as its annotations would be missing."""
    delivery = current_trace().attach(_Delivery())
    delivery.is_open = True
    try:
        yield
    finally:
        delivery.is_open = False


def cells_of(frame: Frame, read: Iterable[str]) -> dict[str, object]:
    """What stands for the cell of each shared variable that a frame reads, or may assign."""
    definition = frame.definition
    names = scopes.bound_in(*definition.body).union(read)
    shared = (x for x in sorted(names) if x not in definition.locals or x in definition.always_live)
    return _cells(frame, shared)


def _cells(frame: Frame, names: Iterable[str]) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name in names:
        scope = frame.scope_of(name)
        if isinstance(scope, Frame):
            cells[name] = current_trace().part(_Delivery).variable(scope, name)
        elif isinstance(scope, Cells) and (place := scope.place_of(name)):
            cells[name] = place
    return cells


@recipe_for.register
def _cell_recipe(made: _Variable) -> Recipe:
    return Recipe(_cell, (usable(made.frame.variables.get(made.name, Missing.NAME)),))


def _cell(value: object) -> CellType:
    fill_cell(cell := CellType(), value)
    return cell


@recipe_for.register
def _closure_recipe(made: Closure) -> Recipe | None:
    if not current_trace().has(_Delivery) or not current_trace().part(_Delivery).is_open:
        return recipe_for.dispatch(object)(made)
    definition = made.definition
    used = definition.reads(definition.node) | scopes.bound_in(*definition.body)
    nonlocals = scopes.kept_by_closures([definition.node])
    cells = _cells(made.outer, sorted((used | nonlocals) - definition.locals - definition.globals))
    make = functools.partial(_function, definition, made.outer.real_globals)
    return Recipe(make, (cells, made.__defaults__, made.__kwdefaults__, dict(vars(made))))


def _function(
    definition: Definition,
    namespace: dict[str, object],
    cells: dict[str, CellType],
    defaults: tuple[object, ...],
    keywords: dict[str, object],
    attributes: dict[str, object],
) -> FunctionType:
    code = _code(definition, tuple(cells))
    own = tuple(map(cells.__getitem__, code.co_freevars))
    function = FunctionType(code, namespace, None, defaults or None, own)
    function.__kwdefaults__ = keywords or None
    for name, value in attributes.items():
        setattr(function, name, value)
    return function


@functools.lru_cache(maxsize=256)
def _code(definition: Definition, free: tuple[str, ...]) -> CodeType:
    assert isinstance(definition.node, scopes.Callable)
    return compiled_within(definition.node, free, code_of(definition))
