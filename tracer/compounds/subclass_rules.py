"""Which subclasses of ndarray are modelled, and which attributes NumPy's results get from them."""

from __future__ import annotations

import ast
from types import FunctionType

import numpy as np

from ..capture import current_world
from ..capture.kinds import Missing, in_class, is_library, is_plain_class
from ..places import Place
from ..syntax.source import definition_of

_FINALIZE = "__array_finalize__"
# NumPy calls none of these while it computes.
_HARMLESS = {
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__firstlineno__"),
    *("__static_attributes__", "__new__", "__init__", "__repr__", "__str__", "__reduce__"),
    *("__setstate__", _FINALIZE),
}


def copied_attributes(cls: type) -> dict[str, object] | None:
    """What `__array_finalize__` copies, with the defaults. None if the class does more than that.

    It runs once or several times for a result, which no other kind of method would bear.
    """
    world, own = current_world(), [x for x in cls.__mro__ if x not in (np.ndarray, object)]
    if type(cls) is not type or not all(map(_only_adds, own)):
        return None
    copied: dict[str, object] = {}
    finalizers = [base for base in own if _FINALIZE in vars(base)]
    for base in finalizers:
        if (steps := _steps_of(vars(base)[_FINALIZE])) is None:
            return None
        if finalizers[1:] or cls.__mro__.index(base) > cls.__mro__.index(np.ndarray):
            return None
        copied |= steps
        world.expect(Place.of(vars(base), base).item(_FINALIZE), vars(base)[_FINALIZE])
    if any(in_class(type(in_class(cls, x)), "__get__") is not Missing.NAME for x in copied):
        return None
    for base in own:  # A method that is added later may be one of NumPy's.
        world.expect_equal(Place.of(vars(base), base).then(len), len(vars(base)))
    return copied


def _only_adds(cls: type) -> bool:
    if is_library(cls) or not (issubclass(cls, np.ndarray) or is_plain_class(cls)):
        return False
    added = vars(cls).keys() - _HARMLESS
    return not any(name.startswith("__") or hasattr(np.ndarray, name) for name in added)


def _steps_of(finalize: object) -> dict[str, object] | None:
    if type(finalize) is not FunctionType or "getattr" in finalize.__globals__:
        return None
    definition = definition_of(finalize.__code__)
    if not definition or type(definition.node) is not ast.FunctionDef:
        return None
    if len(definition.parameters) != 2:
        return None
    (new, source), copied = definition.parameters, {}
    idle = ("pass", f"if {source} is None:\n    return", f"super().{_FINALIZE}({source})")
    for statement in definition.node.body:
        match statement:
            case ast.Assign(
                [ast.Attribute(ast.Name(owner), name)],
                ast.Call(ast.Name("getattr"), [ast.Name(read), ast.Constant(key), default], []),
            ) if (owner, read, key) == (new, source, name) and isinstance(default, ast.Constant):
                copied[name] = default.value
            case ast.Expr(ast.Constant()):
                pass
            case _ if ast.unparse(statement) not in idle:
                return None
    return dict(copied)
