"""The Python function behind a method, a partial or a callable object."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import TypeVar, cast

from ..capture.kinds import in_class

T = TypeVar("T")


def function_in(callee: object) -> FunctionType | None:
    if type(callee) is MethodType:
        return function_in(callee.__func__)
    if type(callee) is functools.partial:
        return function_in(callee.func)
    function = callee if type(callee) is FunctionType else in_class(type(callee), "__call__")
    return function if type(function) is FunctionType else None


def with_function(callee: T, replace: Callable[[FunctionType], FunctionType]) -> T:
    """A callable that does the same, through a replacement for its function if it has one."""
    made: object = callee
    if type(made) is MethodType:
        made = MethodType(with_function(made.__func__, replace), made.__self__)
    elif type(made) is functools.partial:
        made = functools.partial(with_function(made.func, replace), *made.args, **made.keywords)
    elif function := function_in(made):
        made = replace(function) if function is made else MethodType(replace(function), made)
    return cast(T, made)
