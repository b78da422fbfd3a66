"""Calls of Python's, NumPy's and SciPy's functions. One that is on no list here is a break."""

import bisect
import builtins
import copy
import dataclasses
import functools
import heapq
import operator
import re
import typing
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from ..arrays.broadcasting import assume_fit
from ..arrays.declining import Unsupported
from ..arrays.types import DType
from ..arrays.values import Traced, TracedArray, as_array, first_traced
from ..capture import Function, Instance, Opaque, Wrapper, kinds
from ..error_state import fold
from ..errors import Break, Kind, refusal, unmodelled, user_location
from ..host_calls import Method, host_call, is_library_call, name_of
from ..numpy import registry
from ..numpy.ufuncs import apply_method
from .calls import (
    ALWAYS_SUBSTITUTED,
    SUBSTITUTES,
    Arguments,
    Keywords,
    call,
    call_of,
    call_own,
    interpreted,
)
from .compound import INTERCEPTORS, Compound
from .constants import CONTAINERS, HARMLESS_CONTEXTS, admitted, is_constant
from .either import Either, without
from .frames import Frame, Generator
from .items import BUFFERABLE, items_of
from .list_dtypes import array_of, by_dtype, holds_mixed, unmixed
from .lists import JOINERS, TracedList, presented
from .marking import through_calls
from .mixed import as_index, dtype_of, is_mixed, promoted, serves
from .mixed_arithmetic import UFUNC, computed, for_numpy
from .partial_dicts import settled
from .pools.rows import detached
from .regions import distribute
from .scalars import is_number
from .sequences import Range
from .state import is_native_iterator, reach, staging
from .tables import KEYED, Hashed, check_no_tables, presented_table


def _members(module: ModuleType, names: str) -> set[object]:
    return {getattr(module, name) for name in names.split()}


# These have no effects of their own, and reach their arguments only through Python's protocols.
# So they can run while tracing, on stand-ins too. So can `itertools` and most of `operator`.
_TRANSPARENT = {
    *_members(builtins, "abs all any ascii bin bool bytes chr complex dict divmod enumerate"),
    *_members(builtins, "filter float format frozenset hex int issubclass iter len list map max"),
    *_members(builtins, "min next oct ord pow range repr reversed round set slice sorted str sum"),
    *_members(heapq, "heapify heappop heappush heappushpop heapreplace nlargest nsmallest"),
    *_members(bisect, "bisect_left bisect_right insort_left insort_right"),
    *(copy.copy, copy.deepcopy, functools.partial, functools.reduce, operator.itemgetter),
    *(tuple, zip, Counter, OrderedDict, deque, dataclasses.fields, typing.cast, *HARMLESS_CONTEXTS),
}
_NOT_BY_PROTOCOL = _members(operator, "attrgetter call is_ is_not methodcaller")
# Those of them that call an argument.
_HIGHER_ORDER = (
    "accumulate|dropwhile|filter(false)?|groupby|iter|map|max|min|n(larg|small)est|reduce"
    "|sort(ed)?|starmap|takewhile|(bisect|insort)_(left|right)"
)
# Those that take all of their argument's items at once.
_EAGER = {tuple, set, frozenset, dict, deque, Counter, OrderedDict}
# These are pure, and are folded if their arguments are constants. So are NumPy's native functions.
_FOLDED = (
    r"(c?math|ufunc|ml_dtypes|scipy\.special(?!\.([gs]eterr|errstate)))\.[\w.]+|builtins\.hash"
    r"|scipy\.(signal\.(windows\.\w+|butter|firwin)|fft\.(r?fftfreq|next_fast_len))"
    r"|fractions\.Fraction|statistics\.[a-z_]+|numpy\.polynomial\.\w+\.\w+gauss"
    r"|numpy\.(dtype|[fi]info|issubdtype|isdtype|promote_types|min_scalar_type|broadcast_shapes"
    r"|geomspace|vander|kaiser|bartlett|ravel_multi_index|iterable|lib\.array_utils\.normalize\w+)"
)
# What these give cannot leave a branch, so they take an `Either` apart only when it is looped over.
_LAZY = "combinations|enumerate|filter|map|ndindex|pairwise|product|reversed|zip"
# Of a mixed number, these see just its value, and NumPy's others just how it is promoted.
_SEES_VALUES = (
    r"builtins\.(bool|complex|float|int)|c?math\.(?!comb|factorial|gcd|isqrt|lcm|p[er][ro]).+"
)
_PROMOTES = r"(ufunc|scipy|numpy(?!\.(real|imag|is(real|complex)|can_cast|min_\w+|.+shuffle)$))\..+"
_TAKE_MIXED = (min, max, str, repr, format, heapq.heappush)
_CACHED = type(functools.cache(abs))


@call_of.register
def _call_method(method: MethodType, args: Arguments, kwargs: Keywords) -> object:
    if kinds.is_stand_in(type(function := method.__func__)) or function in SUBSTITUTES:
        return call_of(function, (method.__self__, *args), kwargs)
    return call_library(method, args, kwargs)


@call_of.register(object)
@through_calls
def call_library(function: Any, args: Arguments, kwargs: Keywords) -> object:
    if not callable(function):
        raise TypeError(f"{type(function).__name__!r} object is not callable")
    with staging().holding(function, args, kwargs):
        result = _call(function, args, kwargs)
    staging().notice_captures()
    return presented(result)


def _call(function: Any, args: Arguments, kwargs: Keywords) -> object:
    is_bound = type(function) in (MethodType, BuiltinMethodType, MethodWrapperType)
    owner = function.__self__ if is_bound and not kinds.is_constant(function) else None
    if type(owner) in BUFFERABLE and items_of(owner):
        function = getattr(owner := TracedList(owner), function.__name__)
    args = tuple(map(presented_table, args))
    if type(owner) not in BUFFERABLE and not _is_primitive(function):
        args = tuple(map(settled, args))
    if (
        type(owner) in KEYED
        and (made := _call_keyed(function, owner, args, kwargs)) is not NotImplemented
    ):
        return made
    if _only_stores(function, owner):
        return function(*args, **kwargs)
    for intercept in INTERCEPTORS:
        if (made := intercept(function, args, kwargs)) is not NotImplemented:
            return made
    has_mixed = holds_mixed((*args, *kwargs.values()))
    if has_mixed and (made := _with_mixed(function, owner, args, kwargs)) is not NotImplemented:
        return made
    buffers_either = type(owner) is TracedList and Either in map(type, args)
    if _is_primitive(function) and not buffers_either:
        return _call_primitive(function, owner, args, kwargs)
    operands, is_transparent = (*args, *kwargs.values()), _is_transparent(function, owner)
    for position, operand in enumerate(operands):
        # Options within a list are tried on copies of it, which suits only what just reads it.
        is_within = not is_transparent and type(operand) in (tuple, list)
        if type(operand) is Either or (is_within and Either in map(type, operand)):
            return _call_on_options(function, args, kwargs, position)
    is_fixed = is_constant(operands)
    is_free = type(function) is not MethodType and (owner is None or isinstance(owner, type))
    if is_free and function in SUBSTITUTES and (not is_fixed or function in ALWAYS_SUBSTITUTED):
        result = call_own(SUBSTITUTES[function], args, kwargs)
        if result is not NotImplemented:
            return result
    if is_transparent:
        return _call_transparent(function, args, kwargs)
    name = name_of(function)
    if name.startswith(("ufunc.", "ml_dtypes.", "numpy.", "scipy.")) and not _objects_in(operands):
        return _call_numpy(function, owner, args, kwargs, is_fixed)
    if is_fixed and re.fullmatch(_FOLDED, name):
        return admitted(function(*args, **kwargs), name)
    return call_on_host(function, args, kwargs)


def _call_keyed(method: Any, owner: object, args: Arguments, kwargs: Keywords) -> object:
    """A method of a dict or set. NotImplemented if Python's own is to be called."""
    model = SUBSTITUTES.get(kinds.in_class(type(owner), method.__name__))
    result = call_own(model, (owner, *args), kwargs) if model else NotImplemented
    if result is NotImplemented and isinstance(table := presented_table(owner), Hashed):
        table.refuse()
    return result


def _with_mixed(function: Any, owner: object, args: Arguments, kwargs: Keywords) -> object:
    """A call with no branch on the types of mixed numbers, if it can do without."""
    operands = (*args, *kwargs.values())
    is_free = owner is None and type(function) is not MethodType
    if type(owner) is TracedList and function.__name__ == "append":
        return function(*args, **kwargs)
    if is_free and function in _TAKE_MIXED and not any(map(_is_choice, operands)):
        return call_own(SUBSTITUTES[function], args, kwargs)
    if function is print:
        return call_on_host(function, args, kwargs)
    is_ufunc = type(function) is np.ufunc and function.nout == 1 and len(args) == function.nin
    if (is_ufunc or function is abs) and not kwargs and not any(map(holds_mixed, args)):
        return computed(UFUNC if is_ufunc else "abs", functools.partial(call, function), *args)
    new, name = operands, name_of(function)
    if re.fullmatch(_SEES_VALUES, name):
        new = tuple(promoted(x) if is_mixed(x) and _is_real_value(x) else x for x in operands)
    elif function is range:
        new = tuple(map(as_index, operands))
    elif isinstance(owner, TracedArray) or re.fullmatch(_PROMOTES, name):
        new = tuple(for_numpy(each, (owner, *operands)) for each in operands)
        if _target_of(function, args, kwargs) is None:
            new = tuple(by_dtype(each) if _is_array_like(each) else each for each in new)
        elif holds_mixed(new[0]):
            new = (unmixed(new[0], _target_of(function, args, kwargs)), *new[1:])
    if all(map(operator.is_, new, operands)):
        return NotImplemented
    return call(function, *new[: len(args)], **dict(zip(kwargs, new[len(args) :], strict=True)))


def _is_choice(thing: object) -> bool:
    return type(thing) is Either and not is_mixed(thing)


def _is_real_value(number: object) -> bool:
    return serves(number) and dtype_of(number).kind != "c"


def _is_array_like(operand: Any) -> bool:
    """For one that holds mixed numbers. A pair may be bounds, which NumPy promotes one by one."""
    is_pair = type(operand) is tuple and len(operand) <= 2 and not any(map(holds_mixed, operand))
    return holds_mixed(operand) and not is_pair


def _target_of(function: object, args: Arguments, kwargs: Keywords) -> DType | None:
    """The dtype to which a call converts its first argument, if it is given one."""
    dtype = kwargs.get("dtype", args[1] if args[1:] else None)
    is_given = args and dtype is not None and is_constant(dtype)
    return np.dtype(dtype) if is_given and function in (np.array, np.asarray) else None


def _only_stores(function: Any, owner: object) -> bool:
    """Whether a call keeps its arguments without looking at them."""
    if type(owner) in (list, deque, dict):
        return function.__name__ in ("append", "setdefault")
    return function is without


def _is_primitive(function: object) -> bool:
    """Whether this is one of Stridewise's own functions that take stand-ins."""
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is not FunctionType:
        return False
    module = function.__globals__.get("__name__")
    if module in ("stridewise._jax", "stridewise._mlir"):
        return "<locals>" in function.__code__.co_qualname
    return str(module).startswith(("stridewise.tracer.", "stridewise.hlo._"))


def _call_primitive(function: Any, owner: object, args: Arguments, kwargs: Keywords) -> object:
    takes_any = type(function) is FunctionType and ".tracer." in function.__globals__["__name__"]
    operands = (*args, *kwargs.values())
    if not takes_any and Either in map(type, operands):
        return _call_on_options(function, args, kwargs, list(map(type, operands)).index(Either))
    if issubclass(type(owner), Traced):
        args, kwargs = _as_operands(function, args, kwargs)
    return call_own(function, args, kwargs)


def _is_transparent(function: Any, owner: object) -> bool:
    home = getattr(function, "__objclass__", None)
    if owner is None and home is None:
        if type(function) is operator.itemgetter or function in _TRANSPARENT:
            return True
        if isinstance(function, type) and issubclass(function, BaseException):
            return True
        is_listed = kinds.package_of(function) in ("itertools", "_operator")
        return is_listed and function not in _NOT_BY_PROTOCOL
    if type(owner) is Opaque:  # It has `__next__` only to refuse that, and is no iterator.
        return False
    if owner is not None and (kinds.is_value(owner) or isinstance(owner, Iterator)):
        return not issubclass(type(owner), np.generic)
    cls = owner if isinstance(owner, type) else home if owner is None and home else type(owner)
    modelled = (*CONTAINERS, dict, typing.MappingView, str, bytes, int, float, BaseException)
    is_iterator = kinds.package_of(cls) == "itertools"
    return is_iterator or (issubclass(cls, modelled) and not issubclass(cls, np.generic))


def _call_transparent(function: Any, args: Arguments, kwargs: Keywords) -> object:
    name = getattr(function, "__name__", "")
    for operand in (getattr(function, "__self__", None), *args, *kwargs.values()):
        check_iterator(operand)
    if name in ("from_iterable", "count", "index", "remove", "update"):
        check_no_tables(getattr(function, "__self__", None), args)
    if re.fullmatch(_HIGHER_ORDER, name):
        args = tuple(map(_traced_callee, args))
        kwargs = {keyword: _traced_callee(x) for keyword, x in kwargs.items()}
    elif name == "join" or (isinstance(function, type) and function in _EAGER):
        args = tuple(map(expanded, args))
    return admitted(function(*args, **kwargs), name)


def _traced_callee(operand: object) -> object:
    is_data = kinds.is_stand_in(type(operand)) or isinstance(operand, Iterable)
    return functools.partial(call, operand) if callable(operand) and not is_data else operand


def expanded(thing: Any) -> Any:
    """For code that takes all of the items at once, and is not interpreted."""
    if type(thing) is Instance and not hasattr(thing.python_type, "keys"):
        thing = call(iter, thing)
    check_iterator(thing)
    return thing.items() if type(thing) is Generator else thing


def check_iterator(iterable: object) -> None:
    if not is_native_iterator(iterable):
        return
    snapshots, within = staging().snapshots, dict[int, object]()
    reach([iterable], within, lambda _: ())
    if not staging().used.keys().isdisjoint(within):
        raise refusal(
            "how far an iterator has been taken is known only at run time",
            "Keep the items in an array, and an index into it.",
        )
    if snapshots and id(iterable) in snapshots[-1].objects:
        raise refusal(
            "an iterator from before a compiled loop or branch is advanced within it",
            "Keep the items in an array, and an index into it.",
        )


def _call_on_options(function: Any, args: Arguments, kwargs: Keywords, position: int) -> object:
    operands = [*args, *kwargs.values()]
    operand = operands[position]

    def with_options(_: object, *chosen: object) -> object:
        given = [*operands]
        given[position] = chosen[0] if type(operand) is Either else type(operand)(chosen)
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        return call(function, *given[: len(args)], **named)

    if type(operand) is Either and re.fullmatch(_LAZY, getattr(function, "__name__", "")):
        choice = Either(operand.tag, {tag: (each,) for tag, each in operand.options.items()})
        return call(_items_on_options, with_options, (function, operands), choice)
    parts = (operand,) if type(operand) is Either else operand
    return distribute(with_options, (function, operands), *parts)


@interpreted
def _items_on_options(source: Callable[..., Any], kept: object, choice: Any) -> Iterator[object]:
    for chosen in choice:
        yield from source(kept, chosen)


def _objects_in(thing: object) -> list[Instance | Opaque]:
    if type(thing) is tuple or type(thing) is list or type(thing) is dict:
        items = thing.values() if isinstance(thing, dict) else thing
        return [found for item in items for found in _objects_in(item)]
    return [thing] if type(thing) is Instance or type(thing) is Opaque else []


def as_operand(thing: Any, target: DType | None = None) -> Any:
    """What NumPy can take in place of one of the interpreter's values, which may have a `target`
    dtype."""
    thing = unmixed(thing, target) if holds_mixed(thing) else detached(thing)
    kind = type(thing := presented(thing))
    if kind is TracedList:
        array = array_of(thing, target)
        if target is not None and target.kind in "iu":
            assume_fit(as_array(array), target)
        return array
    if kind is Range:
        return registry.FUNCTIONS[np.arange](thing.start, thing.stop, thing.step)
    if kind in (Instance, Opaque):
        raise break_at(thing)
    if issubclass(kind, Compound):
        return thing.as_operand()
    if kind in (list, tuple) and not is_constant(thing):
        return kind(as_operand(each, target) for each in thing)
    return thing


def _as_operands(function: object, args: Arguments, kwargs: Keywords) -> tuple[Arguments, Keywords]:
    target = _target_of(function, args, kwargs)
    named = {name: as_operand(each) for name, each in kwargs.items()}
    return tuple(as_operand(each, target) for each in args), named


def _call_numpy(
    function: Any, owner: object, args: Arguments, kwargs: Keywords, is_fixed: bool
) -> object:
    is_ufunc = np.ufunc in (type(function), type(owner))
    lowering = None if owner is not None and not is_ufunc else registry.FUNCTIONS.get(function)
    if is_fixed:
        is_scalar_type = isinstance(function, type) and issubclass(function, np.generic)
        if lowering and not is_ufunc and not is_scalar_type:
            if (result := lowering(*args, **kwargs)) is NotImplemented:  # It may warn.
                return call_on_host(function, args, kwargs)
            if not isinstance(result, Traced) or result.python_type is np.ndarray:
                return result
        is_pure = lowering or is_scalar_type or isinstance(owner, np.generic)
        if is_pure or re.fullmatch(_FOLDED, name_of(function)):
            # Scalars stay constants, and arrays are traced.
            return admitted(fold(function, *args, **kwargs), name_of(function))
    elif lowering or is_ufunc:
        if function in JOINERS and args and type(args[0]) is TracedList:
            return JOINERS[function](*args, **kwargs)
        args, kwargs = _as_operands(function, args, kwargs)
        if is_ufunc:
            ufunc, how = (function, "__call__") if owner is None else (owner, function.__name__)
            return _call_ufunc(ufunc, how, args, kwargs)
        return registry.call(function, *args, **kwargs)
    is_in_place = name_of(function).endswith(".shuffle")  # It must not get a list's copy.
    return call_on_host(function, args if is_in_place else tuple(map(as_operand, args)), kwargs)


def _call_ufunc(ufunc: Any, how: str, args: Arguments, kwargs: Keywords) -> object:
    """A ufunc finds the tracer by itself, but does not pass `out=...` on."""
    if not is_constant((kwargs.get("casting"), kwargs.get("order"))):
        raise Unsupported("this option")
    args = tuple(
        x if (how, k, type(x)) == ("at", 1, tuple) else _unnested(x) for k, x in enumerate(args)
    )
    if kwargs.get("out") is ... and (traced := first_traced(args)) is not None:
        return apply_method(traced, ufunc, how, *args, **kwargs)
    return getattr(ufunc, how)(*args, **kwargs)


def _unnested(operand: Any) -> object:
    """A ufunc does not look for traced values within a list."""
    is_nested = type(operand) is list or (type(operand) is tuple and all(map(is_number, operand)))
    return as_array(operand) if is_nested and not is_constant(operand) else operand


def call_on_host(function: object, args: Arguments, kwargs: Keywords) -> object:
    """A host call if a rule gives its result's type, and otherwise a break."""
    try:
        return host_call(function, args, kwargs)
    except Break:
        if not is_library_call(function):
            name = name_of(function).removeprefix("builtins.")
            raise unmodelled(f"`{name}` cannot be compiled") from None
        # Only a function with no native form is expected to take objects, and arrays never are.
        is_native = type(function) is np.ufunc or function in registry.FUNCTIONS
        for thing in _objects_in((args, dict(kwargs))):
            if (is_native or _is_array(thing)) and not _is_librarys(thing):
                raise break_at(thing) from None
        raise


def _is_array(thing: Instance | Opaque) -> bool:
    return type(thing) is Opaque and issubclass(type(thing.example), np.ndarray | np.generic)


def _is_librarys(thing: Instance | Opaque) -> bool:
    """Whether `fallback=False` lets any library function take this: as its own, or a callback."""
    if isinstance(thing, Instance):
        is_callable = kinds.in_class(thing.python_type, "__call__") is not kinds.Missing.NAME
        return is_callable or isinstance(thing, Function | Wrapper)
    if not _is_array(thing):
        return (kind := type(thing.example)) is _CACHED or is_library_call(Method(kind, "method"))
    # A region's input that is no parameter of its function is the result of some earlier break.
    outermost = next((x.definition for x in staging().roots if type(x) is Frame), None)
    names = outermost.locals.difference(outermost.parameters) if outermost else ()
    return thing.place.is_in_argument and thing.place.path[1] in names


def break_at(thing: Instance | Opaque) -> Break:
    """The break for a use of an object that is not modelled."""
    if isinstance(thing, Instance):
        return unmodelled(f"this use of a {thing.python_type.__name__} object cannot be compiled")
    kind = Kind.LIBRARY if thing.is_typed and _is_librarys(thing) else Kind.UNMODELLED
    return Break(thing.why, thing.advice, user_location(), kind)
