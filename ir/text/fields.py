"""The ways in which a field of an op appears in MLIR. Each both writes the field and reads it."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import VerifyError, require
from ..sizes import Expr, Size, Symbol
from ..types import BOOL, F64, I64, Element, MemRef, Tensor, element_of
from .tree import DYNAMIC, UNKNOWN, Attribute, IntegerArray, Literal, Name, Node, Opaque

if TYPE_CHECKING:
    from .reader import Reader
    from .writer import Writer

# What a field reads as if the text leaves it out.
ABSENT: Any = object()


class Field:
    """By default a field is left out of the text."""

    # Whether the field can show only sizes that are integers.
    is_static = False

    def count(self, node: Node) -> int | None:
        """How many operands the field takes; None if that depends on how many there are."""
        return 0

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        pass

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        return ABSENT


@dataclass
class Operands(Field):
    """A value or a size, or with `many` a tuple of them."""

    many: bool = False
    are_sizes: bool = False

    def count(self, node: Node) -> int | None:
        return None if self.many else 1

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        name = writer.index if self.are_sizes else writer.name
        node.groups.append([name(item) for item in (value if self.many else [value])])

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        if self.many and not self.are_sizes:
            return reader.flattened(operands)
        items = tuple(map(reader.size if self.are_sizes else reader.value, operands))
        return items if self.many else items[0]


@dataclass
class Mixed(Field):
    """Sizes, the static ones in the attribute `static` and the others as operands."""

    static: str
    many: bool = True

    def count(self, node: Node) -> int:
        return integers(node.attribute(self.static)).count(DYNAMIC)

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        sizes = value if self.many else (value,)
        node.groups.append([writer.index(size) for size in sizes if isinstance(size, Expr)])
        entries = (size if isinstance(size, int) else DYNAMIC for size in sizes)
        node.attributes[self.static] = IntegerArray(tuple(entries))

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        dynamic, entries = map(reader.size, operands), integers(node.attribute(self.static))
        sizes = tuple(next(dynamic) if entry == DYNAMIC else entry for entry in entries)
        require(self.many or len(sizes) == 1, f"{self.static} must have one entry")
        return sizes if self.many else sizes[0]


class DynamicSizes(Field):
    """The result's shape, with an operand for each `?`."""

    def count(self, node: Node) -> int:
        return shaped(node).shape.count(UNKNOWN)

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.groups.append([writer.index(size) for size in value if isinstance(size, Expr)])

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        dynamic = map(reader.size, operands)
        return tuple(next(dynamic) if size is UNKNOWN else size for size in shaped(node).shape)


class ShapeOperand(Field):
    """Sizes, as one rank-1 tensor."""

    def count(self, node: Node) -> int:
        return 1

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.groups.append([writer.shape(value)])

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        return reader.shape(operands[0])


@dataclass
class FromResults(Field):
    """Part of the result types. With `hides_sizes`, `sw.results` says what each `?` stands for."""

    pick: Callable[[tuple[Any, ...]], Any]
    hides_sizes: bool = False
    is_static: bool = False

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if self.hides_sizes:
            writer.reveal(node, "sw.results", node.results)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        types = reader.result_types(node) if self.hides_sizes else reader.written_types(node)
        try:
            picked = self.pick(types)
        except (IndexError, AttributeError):
            raise VerifyError(f"cannot give {node.signature.results or 'no result'}") from None
        require(not self.is_static or UNKNOWN not in picked, "needs a static result type")
        return picked


@dataclass
class Coded(Field):
    """An attribute, under the field's own name unless `key` gives another.

    If it is missing, the field is what `default` gives for the op's first operand.
    """

    encode: Callable[[Any, Writer], Attribute]
    decode: Callable[[Attribute, Reader], Any]
    key: str | None = None
    default: Callable[[Any], Any] | None = None
    is_static: bool = True

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        if (attribute := self.encode(value, writer)) is not ABSENT:
            node.attributes[self.key or key] = attribute

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        if (key := self.key or key) not in node.attributes:
            return self.default(node.operands[0].type) if self.default else ABSENT
        try:
            return self.decode(node.attributes[key], reader)
        except VerifyError as error:
            raise VerifyError(f"{key}: {error}") from None


@dataclass
class Member(Field):
    """An axis, or with `many` a list of axes, within an attribute such as `#mhlo.dot<...>`."""

    key: str
    kind: str
    many: bool = True

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        entries = [node.attributes[self.key].body] if self.key in node.attributes else []
        entries.append(f"{key} = {list(value) if self.many else value}" if value != () else "")
        body = ", ".join(filter(None, entries))
        node.attributes[self.key] = Opaque(f"{writer.dialect}.{self.kind}", body)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        found = member(expect(node.attribute(self.key), Opaque).body, key)
        return found if self.many else (*found, 0)[0]


def member(body: str, key: str) -> tuple[int, ...]:
    found = re.search(rf"\b{key}\s*=\s*(\[[^\]]*\]|-?\d+)", body)
    return tuple(map(int, re.findall(r"-?\d+", found[1]))) if found else ()


def shaped(node: Node) -> Tensor | MemRef:
    if not isinstance(type := node.result_type, Tensor | MemRef):
        raise VerifyError(f"cannot give a {type}")
    return type


def expect(attribute: Attribute, kind: type) -> Any:
    names = {Literal: "number or dense value", Opaque: "dialect attribute", str: "string"}
    require(isinstance(attribute, kind), f"expected a {names.get(kind, kind.__name__)}")
    return attribute


def integers(attribute: Attribute) -> tuple[int, ...]:
    """From any of the ways in which MLIR has written a list of integers."""
    if isinstance(attribute, IntegerArray):
        return attribute.values
    if isinstance(attribute, list):
        return tuple(map(integer, attribute))
    is_integers = isinstance(attribute, Literal) and attribute.type.element.kind in "biu"
    require(is_integers and attribute.value.size < 2**16, "expected integers")
    return tuple(attribute.value.ravel().tolist())


def integer(attribute: Attribute) -> int:
    is_number = isinstance(attribute, Literal) and isinstance(attribute.type, Element)
    require(is_number and attribute.type.kind in "iu", "expected an integer")
    return int(attribute.value)


def number(value: float, element: Element = I64) -> Literal:
    return Literal(np.array(value, element.dtype), element)


def dense(array: Any) -> Literal:
    return Literal(array, Tensor(array.shape, element_of(array.dtype)))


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


def case_of(attribute: Attribute) -> str:
    """The `LT` of `#stablehlo<comparison_direction LT>`."""
    words = re.findall(r"\w+", expect(attribute, Opaque).body)
    require(words, "expected one of an enumeration's cases")
    return str(words[-1])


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
            return writer.expressions(value)
        case bool() | np.bool_():
            return bool(value)
        case int() | float():
            return number(value, I64 if isinstance(value, int) else F64)
        case np.ndarray():
            return dense(value)
    return value


def _decode_data(attribute: Attribute, reader: Reader) -> Any:
    match attribute:
        case list():
            return tuple(_decode_data(item, reader) for item in attribute)
        case str():
            return reader.expression(attribute)
        case Literal(value, type):
            return value.item() if isinstance(type, Element) else value
    return attribute


def _decode_size(attribute: Attribute, reader: Reader) -> Size:
    return reader.expression(attribute) if isinstance(attribute, str) else integer(attribute)


def _as_is(kind: type) -> Coded:
    return Coded(lambda value, _: value, lambda attribute, _: expect(attribute, kind))


class Declared(Field):
    """The symbol, or the symbols, that `sw.symbols` declares."""

    def __init__(self, many: bool) -> None:
        self.many = many

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        symbols = reader.declared[node]
        return tuple(symbols) if self.many else (*symbols, Symbol("k", -(2**63), 2**63 - 1))[0]


OMITTED = Field()
STATIC_SHAPE = FromResults(lambda types: types[-1].shape, is_static=True)
HIDDEN_SHAPE = FromResults(lambda types: types[0].shape, hides_sizes=True)
SHAPE_OPERAND = ShapeOperand()
BOOLEAN = Coded(lambda value, _: bool(value), lambda attribute, _: expect(attribute, bool))
STRING = _as_is(str)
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
