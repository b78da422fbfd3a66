"""Real counterparts, for a host call, of what only the interpreter of traced code knows."""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..arrays.values import Storage
from ..capture import Recipe
from ..capture.functions import nested_codes
from ..python.frames import Closure
from ..python.lists import TracedList, presented
from ..python.sequences import Range
from ..python.state import staging


def counterpart(thing: Any, check: Callable[[str, list[CodeType]], None]) -> Recipe | None:
    """`check` is shown the name and the code of a function before that is made."""
    kind = type(thing := presented(thing))
    if kind is TracedList:
        return Recipe(list, (thing.as_array(),))
    if kind is Range:
        return Recipe(range, (thing.start, thing.stop, thing.step))
    if kind is not Closure:
        return None
    cells = _cells(thing)
    make = _factory(thing, list(cells))
    check(thing.__name__, list(nested_codes(make.__code__)))
    parts = (thing.__defaults__, thing.__kwdefaults__, *cells.values())
    return Recipe(functools.partial(_function, make), parts)


def may_overlap(one: Storage, other: Storage) -> bool:
    """Whether two storages are the same memory on some path through the branches so far."""

    def sources(storage: Storage) -> set[Storage]:
        return {storage, *(link.source for link in staging().links if link.merged is storage)}

    return not sources(one).isdisjoint(sources(other))


def _cells(closure: Closure) -> dict[str, Any]:
    """The present values of the variables that a function takes from those around it."""
    definition, outer, cells = closure.definition, closure.outer, {}
    names = {node.id for node in ast.walk(definition.node) if isinstance(node, ast.Name)}
    for name in sorted(names - {*definition.locals, definition.name}):
        if outer._home(name) is not outer.namespace:
            with contextlib.suppress(NameError):
                cells[name] = outer.load(name)
    return cells


def _factory(closure: Closure, cells: list[str]) -> Any:
    """A function from the values of the cells to the function, less its defaults."""
    node: Any = copy.deepcopy(closure.definition.node)
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    node.decorator_list, node.returns = [], None
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    module: Any = ast.parse(f"def make({', '.join(cells)}): pass")
    is_lambda = isinstance(node, ast.Lambda)
    made = node if is_lambda else ast.Name(node.name, ast.Load())
    module.body[0].body = [*([] if is_lambda else [node]), ast.Return(made)]
    namespace, defined = closure.outer.namespace, dict[str, Any]()
    code = compile(ast.fix_missing_locations(module), closure.definition.file, "exec")
    exec(code, getattr(namespace, "original", namespace), defined)
    return defined["make"]


def _function(make: Any, defaults: Any, keywords: Any, *cells: Any) -> Any:
    function = make(*cells)
    function.__defaults__, function.__kwdefaults__ = defaults, keywords
    return function
