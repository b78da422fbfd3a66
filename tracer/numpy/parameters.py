"""The arguments that a native form takes. Each parameter's annotation is checked when it is called.

NumPy converts its arguments in many ways, and differently in each function: `np.roll` truncates a
float, and `np.zeros` rejects it. So a form gets only the plain kinds that it declares.
"""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..arrays.declining import Unsupported, assume_size
from ..arrays.values import (
    ArrayLike,
    Traced,
    TracedArray,
    as_array,
    as_int,
    as_size,
    python_type_of,
)
from ..errors import is_users_error

_Test: TypeAlias = Callable[[object], bool]


class Kind(NamedTuple):
    accepts: _Test
    convert: Callable[[object], object] = lambda given: given


def _rank(given: object) -> int:
    """That of an array or of a long list of numbers, and 0 for anything else."""
    if isinstance(given, TracedArray | np.ndarray):
        return given.ndim
    is_list = isinstance(given, Traced) and given.python_type in (list, tuple)
    return as_array(given).ndim if is_list else 0


def _holds(given: object, kinds: str) -> bool:
    """Whether this is a number or an array, of one of some kinds of dtype."""
    if isinstance(given, Traced):
        return given.element.kind in kinds
    if isinstance(given, np.ndarray | np.generic):
        return given.dtype.kind in kinds or (given.dtype.name == "bfloat16" and "f" in kinds)
    types = zip("bifc", (bool, int, float, complex), strict=True)
    return next((kind in kinds for kind, each in types if isinstance(given, each)), False)


def _is_operand(given: object, kinds: str = "biufc") -> bool:
    if isinstance(given, list | tuple):
        return all(_is_operand(item, kinds) for item in given)
    return isinstance(given, ArrayLike | range) or _holds(given, kinds)


def _is_scalar(given: object, kinds: str) -> bool:
    is_huge = isinstance(given, int) and "f" not in kinds and abs(given) >= 2**63
    return _holds(given, kinds) and not _rank(given) and not is_huge


def _is_dtype(given: object) -> bool:
    if not isinstance(given, type | str | np.dtype):
        return False
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        return False
    return dtype.isnative and dtype.metadata is None


def _is_span(given: slice) -> bool:
    part = kind_of("WideInteger | Inexact | None")
    return given.stop is not None and all(map(part.accepts, (given.start, given.stop, given.step)))


def _is_flag(given: object) -> bool:
    return python_type_of(given) is bool or (type(given) is int and given in (0, 1))


def _signed(integer: object) -> object:
    if _holds(integer, "u") and _itemsize(integer) == 8:
        if not isinstance(integer, Traced) and as_int(integer) >= 2**63:
            raise Unsupported
        assume_size(as_size(integer), "GE", 0, "a uint64 beyond the largest int64")
    return integer


def _one_of(*values: object) -> Kind:
    return Kind(lambda given: any(type(given) is type(x) and given == x for x in values))


def _either(*kinds: Kind) -> Kind:
    return Kind(
        lambda given: any(kind.accepts(given) for kind in kinds),
        lambda given: next(kind for kind in kinds if kind.accepts(given)).convert(given),
    )


def _sequence_of(item: Kind, *containers: type) -> Kind:
    """An array stands for the sequence of its items. It is passed on as it is."""

    def accepts(given: object) -> bool:
        if not issubclass(python_type_of(given), containers):
            return False
        if isinstance(given, Traced | np.ndarray):
            dtype = given.element.dtype if isinstance(given, Traced) else given.dtype
            return (rank := _rank(given)) > 0 and item.accepts(np.zeros((1,) * (rank - 1), dtype))
        return isinstance(given, Sequence) and all(map(item.accepts, given))

    def convert(given: object) -> object:
        if not isinstance(given, list | tuple):
            return given
        return (list if isinstance(given, list) else tuple)(map(item.convert, given))

    return Kind(accepts, convert)


# Each is the annotation that it is listed under, or else is written in terms of others.
_KINDS: dict[str, Kind | str] = {
    "object": Kind(lambda given: True),
    "None": _one_of(None),
    "Unset": _one_of(np._NoValue),
    "EllipsisType": _one_of(...),
    # A number that is the same in every call.
    "float": Kind(lambda given: _is_scalar(given, "iuf") and not isinstance(given, Traced)),
    "str": Kind(lambda given: type(given) is str),
    **dict.fromkeys(("Function", "_AddedAxes", "_AxisByRank"), Kind(callable)),
    # These two are made constants. That of a traced value becomes a guard.
    "bool": Kind(_is_flag, bool),
    "int": Kind(lambda given: _is_scalar(given, "iu"), as_int),
    "Integer": Kind(lambda given: _is_scalar(given, "iu"), _signed),
    # NumPy computes with it in its own type, in which a narrow one could wrap.
    "WideInteger": Kind(lambda given: _is_scalar(given, "i") and _itemsize(given) >= 4),
    "Real": Kind(lambda given: _is_scalar(given, "iuf")),
    "Inexact": Kind(lambda given: _is_scalar(given, "fc")),
    "Scalar": Kind(lambda given: _is_scalar(given, "biufc")),
    "Operand": Kind(_is_operand),
    "RealOperand": Kind(lambda given: _is_operand(given, "iuf")),
    "Indices": Kind(lambda given: _is_operand(given, "iu")),
    "AsArray": Kind(_is_operand, as_array),
    "TracedArray": Kind(lambda given: isinstance(given, TracedArray)),
    "Ndarray": Kind(lambda given: isinstance(given, TracedArray) and not given.is_scalar),
    "DType": Kind(_is_dtype),
    "DTypeLike": "DType | None",
    "ShapeLike": "Integer | Sequence[Integer]",
    "Axes": "int | Sequence[int] | None",
    "Out": "Ndarray | None",
    "UfuncOut": "Out | tuple[Out, ...] | EllipsisType",
    "Order": "Literal['C', 'F', 'A', 'K'] | None",
    "Casting": "Literal['no', 'equiv', 'safe', 'same_kind', 'unsafe']",
    "Mode": "Literal['raise', 'wrap', 'clip']",
    "Norm": "Literal['backward', 'ortho', 'forward'] | None",
    "slice": Kind(lambda given: type(given) is slice and _is_span(given)),
    **dict.fromkeys(("Key", "np.ufunc", "nd_grid", "AxisConcatenator"), "object"),
    "Unpack[_CastOptions]": "object",
}
_CONTAINERS = {"Sequence": (list, tuple, range, np.ndarray), "list": (list,), "tuple": (tuple,)}


def _itemsize(given: object) -> int:
    return given.itemsize if isinstance(given, TracedArray | np.ndarray | np.generic) else 8


@functools.cache
def kind_of(annotation: str) -> Kind:
    if (kind := _KINDS.get(annotation)) is not None:
        return kind_of(kind) if isinstance(kind, str) else kind
    match ast.parse(annotation, mode="eval").body:
        case ast.BinOp(left, ast.BitOr(), right):
            return _either(kind_of(ast.unparse(left)), kind_of(ast.unparse(right)))
        case ast.Subscript(ast.Name("Literal"), values):
            return _one_of(*ast.literal_eval(f"[{ast.unparse(values).strip('()')}]"))
        case ast.Subscript(ast.Name(name), ast.Tuple([item, _]) | item) if name in _CONTAINERS:
            return _sequence_of(kind_of(ast.unparse(item)), *_CONTAINERS[name])
    raise NotImplementedError(f"a native form cannot declare a parameter as {annotation}")


signature_of = functools.cache(inspect.signature)


def bound(
    function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> inspect.BoundArguments:
    try:
        return signature_of(function).bind(*args, **kwargs)
    except TypeError:
        raise Unsupported("a call with these parameters") from None


def call_checked(
    form: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object]
) -> object:
    """Call a native form, unless an argument is not of the kind that its parameter declares."""
    call = bound(form, args, kwargs)
    first = call.arguments.get("a", call.arguments.get("array"))
    if call.arguments.get("out") is not None and issubclass(python_type_of(first), np.generic):
        raise Unsupported("`out` with a scalar")  # NumPy calls its method, which returns a copy.
    for name, given in call.arguments.items():
        parameter = call.signature.parameters[name]
        if parameter.annotation is parameter.empty or given is parameter.default:
            continue
        kind = kind_of(parameter.annotation)
        if parameter.kind is parameter.VAR_KEYWORD:
            call.arguments[name] = {key: _converted(kind, key, x) for key, x in given.items()}
        elif parameter.kind is parameter.VAR_POSITIONAL:
            call.arguments[name] = tuple(_converted(kind, name, x) for x in given)
        else:
            call.arguments[name] = _converted(kind, name, given)
    try:
        return form(*call.args, **call.kwargs)
    except TypeError as error:
        if is_users_error(error):  # NumPy may take these types all the same.
            raise Unsupported("a call with these types") from None
        raise


def _converted(kind: Kind, name: str, given: object) -> object:
    if not kind.accepts(given):
        raise Unsupported(f"this {python_type_of(given).__name__} as `{name}`")
    return kind.convert(given)
