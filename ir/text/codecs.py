"""The fields that are one attribute each, by the kind of value that they hold."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import require
from ..sizes import Expr, Size
from ..types import BOOL, F64, I64, Element, Tensor
from .attributes import case_of, dense, expect, integer, integers, number
from .fields import Coded
from .tree import Attribute, IntegerArray, Literal, Opaque

if TYPE_CHECKING:
    from .reader import Reader
    from .writer import Writer


def dense_value(attribute: Attribute, reader: Reader) -> Any:
    require(isinstance(expect(attribute, Literal).type, Tensor), "expected a dense tensor")
    return attribute.value


def an_integer(element: Element = I64, key: str | None = None) -> Coded:
    return Coded(lambda value, _: number(value, element), lambda found, _: integer(found), key)


def integer_list(default: int | None = None, element: Element = I64, skip: int = 0) -> Coded:
    """If it is missing, it has `default` for each but `skip` of the first operand's axes."""

    def encode(values: tuple[int, ...], writer: Writer) -> Attribute:
        if writer.dialect == "mhlo":
            return dense(np.array(values, element.dtype))
        return IntegerArray(values, element.name)

    def missing(type: Tensor) -> tuple[int | None, ...]:
        return (default,) * (type.rank - skip)

    return Coded(
        encode, lambda found, _: integers(found), None, None if default is None else missing
    )


def padding(skip: int = 0) -> Coded:
    def decode(attribute: Attribute, reader: Reader) -> tuple[tuple[int, int], ...]:
        entries = integers(attribute)
        require(len(entries) % 2 == 0, "expected a low and a high entry for each axis")
        return tuple(zip(entries[::2], entries[1::2], strict=True))

    return Coded(
        lambda pairs, _: dense(np.array(pairs, np.int64).reshape(-1, 2)),
        decode,
        default=lambda type: ((0, 0),) * (type.rank - skip),
    )


def enumeration(kind: str, key: str | None = None) -> Coded:
    def encode(case: str, writer: Writer) -> Opaque:
        # MHLO alone writes the enumerations of its random ops as attributes of their own.
        if writer.dialect == "mhlo" and kind.startswith("rng_"):
            return Opaque(f"mhlo.{kind}", case)
        return Opaque(writer.dialect, f"{kind} {case}")

    return Coded(encode, lambda attribute, _: case_of(attribute), key)


# The exception classes that text may name. Printing one adds it, so that it can be read back.
_ERRORS: dict[str, type[BaseException]] = {
    name: found
    for module in (builtins, np.linalg, np.exceptions)
    for name, found in vars(module).items()
    if isinstance(found, type) and issubclass(found, Exception)
}


def _error_name(error: type[BaseException], writer: Writer) -> str:
    name = error.__name__
    while _ERRORS.setdefault(name, error) is not error:
        name += "'"
    return name


def _error_named(attribute: Attribute, reader: Reader) -> type[BaseException]:
    require(expect(attribute, str) in _ERRORS, f"unknown exception class '{attribute}'")
    return _ERRORS[attribute]


def _encode_data(value: Any, writer: Writer) -> Attribute:
    match value:
        case tuple():
            return [_encode_data(item, writer) for item in value]
        case Expr():
            return writer.expressions.text(value)
        case bool() | np.bool_():
            return bool(value)
        case int() | float():
            return number(value, I64 if isinstance(value, int) else F64)
        case np.ndarray():
            return dense(value)
        case Tensor():
            return {"type": value, "sizes": writer.expressions.hidden_in([value])}
    return value


def _decode_data(attribute: Attribute, reader: Reader) -> Any:
    match attribute:
        case list():
            return tuple(_decode_data(item, reader) for item in attribute)
        case str():
            return reader.expression(attribute)
        case {"type": type, "sizes": sizes}:
            return reader.revealed([type], sizes)[0]
        case Literal(value, type):
            return value.item() if isinstance(type, Element) else value
    return attribute


def _decode_size(attribute: Attribute, reader: Reader) -> Size:
    return reader.expression(attribute) if isinstance(attribute, str) else integer(attribute)


BOOLEAN = Coded(lambda value, _: bool(value), lambda attribute, _: expect(attribute, bool))
STRING = Coded(lambda value, _: value, lambda attribute, _: expect(attribute, str))
ERROR = Coded(_error_name, _error_named)
SIZE = Coded(_encode_data, _decode_size, is_static=False)
SIZES = Coded(
    _encode_data,
    lambda attribute, reader: tuple(_decode_size(x, reader) for x in expect(attribute, list)),
    is_static=False,
)
ARRAY = Coded(lambda values, _: IntegerArray(values), lambda found, _: integers(found))
FLAGS = integer_list(False, BOOL, skip=2)
# Numbers, sizes, arrays and types, nested in tuples to any depth.
DATA = Coded(_encode_data, _decode_data, is_static=False)
