"""The one way by which traced code calls anything."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import deque
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from ...ir.types import element_of
from .. import capture
from ..arrays.values import ArrayLike, Traced, as_array
from ..capture.functions import nested_codes
from ..capture.kinds import Inlined, is_library, is_plain_class
from ..capture.namespaces import in_class
from ..errors import refusal
from ..host_calls import HostText, belongs_to_host, host_call, needs_host
from ..numpy import registry
from .either import Either, without
from .frames import Closure, Frame, enter
from .items import BUFFERABLE, Items, items_of
from .lists import JOINERS, TracedList, presented
from .regions import distribute
from .scalars import PYTHON_NUMBERS, is_number
from .sequences import Range
from .source import definition_of
from .state import Holder, staging

Function = TypeVar("Function", bound=Callable[..., Any])

# What takes a function's place when an argument is not a constant. NotImplemented declines.
SUBSTITUTES: dict[Any, Callable[..., Any]] = {}
# Functions of this package that are traced as the user's are.
_INTERPRETED: set[Any] = set()
_LIBRARIES = {"ml_dtypes", "numpy", "scipy"}
# Modules that only compute, and that do so through their arguments' own methods.
_PURE = {
    *"_abc _bisect _collections _functools _heapq _operator abc bisect builtins cmath".split(),  # noqa: SIM905
    *"collections contextlib copy dataclasses decimal enum fractions functools heapq".split(),  # noqa: SIM905
    *"itertools math numbers operator re statistics string stridewise types typing".split(),  # noqa: SIM905
}
# These are replaced even for constants, so that a loop over what they give stays a loop.
_LOOP_SOURCES = {enumerate, reversed, zip, itertools.combinations, itertools.product, np.ndindex}
# What these give cannot leave a branch, so they take an `Either` apart only when it is looped over.
_LAZY = (*_LOOP_SOURCES, filter, map, itertools.pairwise)
_IMPURE_NAMES = {"default_rng", "perf_counter", "print", "rand", "randn", "random"}
_CACHED = type(functools.cache(abs))
_REFUSED = (eval, exec, globals, input, locals, open, __import__)


def interpreted(function: Function) -> Function:
    _INTERPRETED.add(function)
    return function


def substitutes(*functions: Any) -> Callable[[Function], Function]:
    def register(substitute: Function) -> Function:
        SUBSTITUTES.update(dict.fromkeys(functions, substitute))
        return substitute

    return register


def is_constant(thing: Any) -> bool:
    """Whether a library may be given this while tracing, and what it returns be kept."""
    kind = type(thing)
    if issubclass(kind, tuple | list | set | deque):
        return all(map(is_constant, thing))
    if issubclass(kind, dict):
        return all(map(is_constant, thing.values()))
    if kind is slice:
        return is_constant((thing.start, thing.stop, thing.step))
    if kind is FunctionType:
        return is_library(thing)
    if kind not in PYTHON_NUMBERS and is_plain_class(kind):
        return False
    is_ours = (Traced, ArrayLike, Holder, Items, HostText, capture.Opaque, capture.Mirrored)
    return not issubclass(kind, (*is_ours, Iterator, MethodType, functools.partial))


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    kind = type(function)
    if kind is Closure:
        return function(*args, **kwargs)
    if kind is Either:
        return distribute(lambda chosen, *_: call(chosen, *args, **kwargs), function, args, kwargs)
    if kind is MethodType and not _is_library_code(function.__func__):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if kind is functools.partial:
        return call(function.func, *function.args, *args, **(function.keywords | kwargs))
    if issubclass(kind, Inlined) or (kind is FunctionType and not _is_library_code(function)):
        return _call_source(function, args, kwargs)
    if issubclass(kind, type) and _is_made_in_python(function):
        return _construct(function, args, kwargs)
    if kind is _CACHED:
        if is_constant((args, kwargs)):
            cached = capture.outcome(functools.partial(function, *args, **kwargs))
            staging().notice_captures()
            return presented(cached)
        return call(function.__wrapped__, *args, **kwargs)
    if is_plain_class(kind) and not issubclass(kind, capture.Mirrored) and callable(function):
        return call(in_class(kind, "__call__"), function, *args, **kwargs)
    with staging().holding(function, args, kwargs):
        result = _call_library(function, args, kwargs)
    staging().notice_captures()
    return presented(result)


def _is_library_code(function: Any) -> bool:
    return type(function) is FunctionType and function not in _INTERPRETED and is_library(function)


def _is_made_in_python(cls: Any) -> bool:
    if type(cls.__init__) is not FunctionType or type(cls.__new__) is FunctionType:
        return False
    is_users = not is_library(cls) if issubclass(cls, Exception) else is_plain_class(cls)
    return is_users and type(cls).__call__ is type.__call__


def _construct(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A dataclass's `__init__` has no source, so what it calls and makes is caught here."""
    instance = cls.__new__(cls, *args) if issubclass(cls, Exception) else object.__new__(cls)
    attributes = getattr(instance, "__dict__", {})
    if hasattr(cls, "__post_init__"):
        attributes["__post_init__"] = functools.partial(call, cls.__post_init__, instance)
    with staging().holding(instance):
        call(cls.__init__, instance, *args, **kwargs)
    attributes.pop("__post_init__", None)
    attributes.update({name: with_traced_arrays(each) for name, each in attributes.items()})
    return instance


def _call_source(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A function without source is traced through its arguments' operators alone."""
    if function not in _INTERPRETED:
        function = capture.mirror(function)
        staging().notice_captures()
    if type(function) is not FunctionType or _is_library_code(function):
        return call(function, *args, **kwargs)
    code = function.__code__
    if (definition := definition_of(code)) is None:
        _check_is_pure(function)
        return with_traced_arrays(function(*args, **kwargs))
    bound = definition.binder(function.__defaults__, function.__kwdefaults__)(*args, **kwargs)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    return enter(Frame(definition, bound, cells, function.__globals__))


def _check_is_pure(function: FunctionType) -> None:
    """The calls in a function without source are not seen, so they would be made only once."""
    for name in (name for code in nested_codes(function.__code__) for name in code.co_names):
        if name in _IMPURE_NAMES:
            raise refusal(
                f"`{function.__name__}` uses `{name}`, and its source cannot be read",
                "Define it in a file or in a notebook cell.",
            )


def _call_library(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    owner = function.__self__ if type(function) in (MethodType, BuiltinMethodType) else None
    if type(owner) in BUFFERABLE and items_of(owner):
        function, owner = getattr(TracedList(owner), function.__name__), None
    if issubclass(type(function), capture.Mirrored) or _only_stores(function, owner):
        return function(*args, **kwargs)
    operands = (*args, *kwargs.values())
    package = _package(function, owner)
    # Options within a list are tried on copies of it, which suits only functions that just read it.
    only_reads = package not in _PURE or package == "math" or function is print
    for position, operand in enumerate(operands):
        if type(operand) is Either or (only_reads and _holds_options(operand)):
            return _call_on_options(function, args, kwargs, position)
    if any(function is each for each in _REFUSED):
        raise refusal(f"`{function.__name__}` cannot be compiled", "Call it outside the function.")
    is_fixed = is_constant(operands) and not issubclass(type(owner), Traced | Holder)
    is_hashable = type(function).__hash__ is not None and is_constant(function)
    if is_hashable and function in SUBSTITUTES and (not is_fixed or function in _LOOP_SOURCES):
        result = _call_substitute(function, args, kwargs)
        if result is not NotImplemented:
            return result
    if package in _LIBRARIES or issubclass(type(owner), Traced):
        if is_hashable and function in JOINERS and args and type(args[0]) is TracedList:
            return JOINERS[function](*args, **kwargs)
        args, kwargs = as_operand(args), {name: as_operand(x) for name, x in kwargs.items()}
    is_foreign = package in _LIBRARIES and any(issubclass(type(x), capture.Opaque) for x in args)
    if is_foreign or needs_host(function) or (package not in _PURE and package not in _LIBRARIES):
        return host_call(function, args, kwargs)
    if package in ("math", "cmath") and not is_fixed:
        return host_call(function, args, kwargs)
    if package not in _LIBRARIES:
        return function(*args, **kwargs)
    if np.ufunc in (type(function), type(owner)) and not is_fixed:
        # A ufunc finds the tracer by itself, if a traced value is not within a list.
        return function(*map(_unnested, args), **kwargs)
    if not is_fixed:
        return registry.call(function, *args, **kwargs)
    return _call_on_constants(function, args, kwargs, is_hashable)


def _call_substitute(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    substitute = SUBSTITUTES[function]
    if substitute in _INTERPRETED:
        return _call_source(substitute, args, kwargs)
    return substitute(*args, **kwargs)


def _only_stores(function: Any, owner: Any) -> bool:
    """Whether a call keeps its arguments without looking at them."""
    if type(owner) in (list, deque, dict):
        return function.__name__ in ("append", "setdefault")
    return function is without or (isinstance(function, type) and not is_library(function))


def _package(function: Any, owner: Any) -> str:
    if isinstance(function, np.ufunc) or isinstance(owner, np.ufunc):
        return "numpy"
    home = getattr(function, "__objclass__", None) or type(function if owner is None else owner)
    is_method = owner is not None and not isinstance(owner, type | type(np))
    module = None if is_method else getattr(function, "__module__", None)
    if is_method and not is_library(home):
        return "builtins"
    return str(module or (owner if isinstance(owner, type) else home).__module__).partition(".")[0]


def _holds_options(operand: Any) -> bool:
    return type(operand) in (tuple, list) and any(type(each) is Either for each in operand)


def _call_on_options(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], position: int
) -> Any:
    operands = [*args, *kwargs.values()]
    operand = operands[position]

    def with_options(_: Any, *chosen: Any) -> Any:
        given = [*operands]
        given[position] = chosen[0] if type(operand) is Either else type(operand)(chosen)
        return call(function, *given[: len(args)], **dict(zip(kwargs, given[len(args) :])))  # noqa: B905

    if type(operand) is Either and any(function is each for each in _LAZY):
        choice = Either(operand.tag, {tag: (each,) for tag, each in operand.options.items()})
        return call(_items_on_options, with_options, (function, operands), choice)
    parts = (operand,) if type(operand) is Either else operand
    return distribute(with_options, (function, operands), *parts)


@interpreted
def _items_on_options(source: Callable[..., Any], kept: Any, choice: Any) -> Iterator[Any]:
    for chosen in choice:
        yield from source(kept, chosen)


def as_operand(thing: Any) -> Any:
    """What NumPy can take in place of one of the interpreter's sequences."""
    kind = type(thing := presented(thing))
    if kind is TracedList:
        return thing.as_array()
    if kind is Range:
        return registry.FUNCTIONS[np.arange](thing.start, thing.stop, thing.step)
    if kind in (list, tuple) and not is_constant(thing):
        return kind(map(as_operand, thing))
    return thing


def _unnested(operand: Any) -> Any:
    is_nested = type(operand) is list or (type(operand) is tuple and all(map(is_number, operand)))
    return as_array(operand) if is_nested and not is_constant(operand) else operand


def _call_on_constants(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_hashable: bool
) -> Any:
    """Scalars stay constants. Arrays are traced, so that they can be written to."""
    lowering = registry.FUNCTIONS.get(function) if is_hashable else None
    if lowering and not isinstance(function, np.ufunc) and not _is_scalar_type(function):
        result = lowering(*args, **kwargs)
        is_scalar = isinstance(result, Traced) and result.python_type is not np.ndarray
        if result is not NotImplemented and not is_scalar:
            return result
    with np.errstate(all="ignore"):
        result = function(*args, **kwargs)
    if belongs_to_host(result):
        return host_call(function, args, kwargs)
    return with_traced_arrays(result)


def _is_scalar_type(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, np.generic)


def with_traced_arrays(result: Any) -> Any:
    kind: Any = type(result)
    if kind is np.ndarray:
        try:
            element_of(result.dtype)
        except KeyError:
            return result
        return as_array(result)
    if issubclass(kind, tuple) or (kind is list and not capture.is_captured(result)):
        items = list(map(with_traced_arrays, result))
        if any(map(operator.is_not, items, result)):
            return items if kind is list else tuple.__new__(kind, items)
    return result
