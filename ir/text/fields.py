"""The ways in which a field of an op appears in MLIR. Each both writes the field and reads it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..core import VerifyError, require
from ..sizes import Expr, Sizes, Symbol
from ..types import INDEX, Element, MemRef, Tensor
from .attributes import expect, integers, member
from .tree import DYNAMIC, UNKNOWN, Attribute, IntegerArray, Name, Node, Opaque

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
        entries = self.entries(node, sizes)
        pairs = zip(sizes, entries, strict=True)
        node.groups.append([writer.index(size) for size, entry in pairs if entry == DYNAMIC])
        node.attributes[self.static] = IntegerArray(entries)

    def entries(self, node: Node, sizes: Sizes) -> tuple[int, ...]:
        return tuple(size if isinstance(size, int) else DYNAMIC for size in sizes)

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


@dataclass
class ShapeOperand(Field):
    """Sizes, as one rank-1 tensor."""

    element: Element = INDEX

    def count(self, node: Node) -> int:
        return 1

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.groups.append([writer.shape(value, self.element)])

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
        types = reader.result_types(node) if self.hides_sizes else node.result_leaves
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


def shaped(node: Node) -> Tensor | MemRef:
    if not isinstance(type := node.result_type, Tensor | MemRef):
        raise VerifyError(f"cannot give a {type}")
    return type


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
