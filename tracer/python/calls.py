"""The one way by which traced code calls anything. Each kind of callee registers how."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import Any, TypeAlias, TypeVar

from ..capture import Function, Wrapper
from ..capture.namespaces import Cells, globals_of
from ..capture.objects import Default
from ..capture.world import current_world
from ..error_state import error_watch
from ..errors import unmodelled
from ..places import Place
from ..syntax.definitions import Definition
from ..syntax.source import definition_of
from .either import Either
from .frames import Closure, Frame, enter, progress
from .recursion import enter_function
from .regions import distribute
from .state import staging

Model = TypeVar("Model", bound=Callable[..., object])
Arguments: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = Mapping[str, Any]

# What takes a library function's place when an argument is no constant. NotImplemented declines.
SUBSTITUTES: dict[object, Callable[..., object]] = {}
# The functions that are replaced even for constants.
ALWAYS_SUBSTITUTED: set[object] = set()
# Functions of this package that are traced as the user's are.
_INTERPRETED: set[object] = set()
_ASYNCHRONOUS = 0x80 | 0x200


def interpreted(function: Model) -> Model:
    _INTERPRETED.add(function)
    return function


def substitutes(*functions: object, always: bool = False) -> Callable[[Model], Model]:
    def register(substitute: Model) -> Model:
        SUBSTITUTES.update(dict.fromkeys(functions, substitute))
        ALWAYS_SUBSTITUTED.update(functions if always else ())
        return substitute

    return register


def captured(given: object, place: Place | None = None) -> Any:
    """The stand-in for an object from outside, by default one that is the same in every call."""
    stand_in = current_world().capture(given, place or Place.of(given))
    staging().notice_captures()
    return stand_in


def call(function: object, /, *args: object, **kwargs: object) -> Any:
    return call_of(function, args, kwargs)


@functools.singledispatch
def call_of(function: object, args: Arguments, kwargs: Keywords) -> object:
    """`library.py` registers the meaning for all other kinds."""
    raise NotImplementedError


def call_own(function: Callable[..., object], args: Arguments, kwargs: Keywords) -> object:
    """Call one of this package's functions: by interpreting it, if it is meant for that."""
    if not isinstance(function, FunctionType) or function not in _INTERPRETED:
        return function(*args, **kwargs)
    definition = source_of(function.__code__)
    bind = definition.binder(function.__defaults__ or (), function.__kwdefaults__ or {})
    cells = Cells((), (), Place.of(None))
    return enter(Frame(definition, bind(*args, **kwargs), cells, function.__globals__))


def source_of(code: CodeType) -> Definition:
    if (definition := definition_of(code)) is None:
        raise unmodelled(
            f"the source of `{code.co_qualname}` cannot be read, or has changed since its import",
            "Define it in a file or in a notebook cell.",
        )
    return definition


@call_of.register
def _call_function(function: Function, args: Arguments, kwargs: Keywords) -> object:
    progress().check_entry(function.code)
    if function.code.co_flags & _ASYNCHRONOUS:
        raise unmodelled(f"`{function.code.co_name}` is asynchronous")
    definition = source_of(function.code)
    bound = definition.binder(function.defaults, function.keyword_defaults)(*args, **kwargs)
    bound |= {name: function.default(x.key) for name, x in bound.items() if type(x) is Default}
    namespace = globals_of(current_world(), function.globals)
    staging().notice_captures()
    return enter_function(definition, bound, function.cells, namespace)


@call_of.register
def _call_wrapper(function: Wrapper, args: Arguments, kwargs: Keywords) -> object:
    with error_watch().within(function.error_state):
        return call_of(function.wrapped, args, kwargs)


@call_of.register
def _call_closure(function: Closure, args: Arguments, kwargs: Keywords) -> object:
    bound, outer = function.bound(args, kwargs), function.outer
    return enter_function(function.definition, bound, outer, outer.namespace)


@call_of.register
def _call_either(function: Either, args: Arguments, kwargs: Keywords) -> object:
    return distribute(lambda chosen, *_: call_of(chosen, args, kwargs), function, args, kwargs)


@call_of.register(functools.partial)
def _call_partial(function: functools.partial[object], args: Arguments, kwargs: Keywords) -> object:
    return call_of(function.func, (*function.args, *args), {**function.keywords, **kwargs})
