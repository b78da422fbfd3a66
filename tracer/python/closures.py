"""How an exit gives Python the functions that the traced code has defined, and their cells."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from types import CellType, CodeType, FunctionType

from ..capture import Recipe
from ..capture.kinds import Missing
from ..capture.namespaces import Cells, fill_cell
from ..exits import Position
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


class StateRecipes:
    """`recipe_for`, for one exit's state. A result may be no closure: it lacks annotations."""

    def __init__(self) -> None:
        self._variable = functools.cache(_Variable)

    def __call__(self, made: object) -> Recipe | None:
        if type(made) is _Variable:
            return Recipe(_cell, (usable(made.frame.variables.get(made.name, Missing.NAME)),))
        if type(made) is Closure:
            return self._closure(made)
        return None if type(made) is Position else recipe_for(made)

    def cells_of(self, frame: Frame, read: Iterable[str]) -> dict[str, object]:
        """What stands for the cell of each shared variable that a frame reads, or may assign."""
        definition = frame.definition
        private = definition.locals - definition.always_live
        return self._cells(frame, scopes.bound_in(*definition.body).union(read) - private)

    def _cells(self, frame: Frame, names: Iterable[str]) -> dict[str, object]:
        cells: dict[str, object] = {}
        for name in sorted(each for each in names if not each.startswith(".")):
            scope = frame.scope_of(name)
            if isinstance(scope, Frame):
                cells[name] = self._variable(scope, name)
            elif isinstance(scope, Cells) and (place := scope.place_of(name)):
                cells[name] = place
        return cells

    def _closure(self, made: Closure) -> Recipe:
        definition = made.definition
        free = scopes.kept_by_closures([definition.node]) | scopes.bound_in(*definition.body)
        cells = self._cells(made.outer, free - definition.locals - definition.globals)
        make = functools.partial(_function, definition, made.outer.real_globals)
        return Recipe(make, (cells, made.__defaults__, made.__kwdefaults__, dict(vars(made))))


def _cell(value: object) -> CellType:
    fill_cell(cell := CellType(), value)
    return cell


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
