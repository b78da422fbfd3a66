"""MLIR's own picture of a program: named ops with operands, attributes and regions.

It stands between the text and the IR, and knows nothing of what any op means.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from ..core import Location, VerifyError
from ..sizes import Symbol
from ..types import Array, Element, Tensor, Type, Vector
from .messages import abridged

# Every `?` in a type that was parsed.
UNKNOWN = Symbol("?", None, None)
# How `static_sizes` and its kin mark an entry that is an operand.
DYNAMIC = -(2**63)
SEGMENTS = "operandSegmentSizes"


class Position(NamedTuple):
    line: int
    column: int

    def __str__(self) -> str:
        return f"line {self.line}, column {self.column}"


class MLIRError(VerifyError):
    """Text that is malformed or ill-typed."""

    def __init__(self, position: Position, problem: str) -> None:
        problem = abridged(problem)
        super().__init__(position, problem)
        self.position, self.problem = position, problem

    def __str__(self) -> str:
        return f"{self.position}: {self.problem}"


@dataclass(frozen=True)
class TupleType:
    items: tuple[TextType, ...]

    def __str__(self) -> str:
        return f"tuple<{', '.join(map(str, self.items))}>"


TextType: TypeAlias = Type | TupleType


def leaves(tree: Any) -> Iterator[Any]:
    """The values in nested tuples, or the types in nested tuple types."""
    if isinstance(tree, tuple | list | TupleType):
        for item in tree.items if isinstance(tree, TupleType) else tree:
            yield from leaves(item)
    else:
        yield tree


def nested(type: TextType, items: Iterator[Any]) -> Any:
    """The next items, in tuples that nest as the type does."""
    if isinstance(type, TupleType):
        return tuple([nested(item, items) for item in type.items])
    return next(items)


@dataclass(frozen=True)
class FunctionType:
    inputs: tuple[TextType, ...]
    results: tuple[TextType, ...]

    def __str__(self) -> str:
        results = ", ".join(map(str, self.results))
        results = results if len(self.results) == 1 else f"({results})"
        return f"({', '.join(map(str, self.inputs))}) -> {results}"


@dataclass(frozen=True)
class Literal:
    """`3 : i64`, or `dense<[1, 2]> : tensor<2xi64>`."""

    value: Array
    type: Element | Tensor | Vector


@dataclass(frozen=True)
class IntegerArray:
    """`array<i64: 1, 2>`."""

    values: tuple[int, ...]
    element: str = "i64"


@dataclass(frozen=True)
class Opaque:
    """A dialect's own attribute, `#name<body>`."""

    name: str
    body: str


@dataclass(frozen=True)
class Reference:
    """`@name`."""

    name: str


# Also a bool, a string, a type, a list or dict of attributes, or None for the unit attribute.
Attribute: TypeAlias = Any


@dataclass(eq=False)
class Name:
    """An SSA value. It prints as `hint`, or else as a number."""

    type: TextType
    hint: str = ""
    producer: Node | None = None


@dataclass(eq=False)
class Region:
    arguments: list[Name] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)

    @property
    def signature(self) -> FunctionType:
        given = self.nodes[-1].signature.inputs if self.nodes else ()
        return FunctionType(tuple(argument.type for argument in self.arguments), given)

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()


@dataclass(eq=False)
class Node:
    """An op. Its operands come in `groups`, one for each that its definition names."""

    name: str
    groups: list[list[Name]] = field(default_factory=list)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    results: list[Name] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    position: Position = Position(1, 1)  # noqa: RUF009
    # The user's line that a written op came from.
    source: Location | None = None

    @property
    def operands(self) -> list[Name]:
        return [name for group in self.groups for name in group]

    @property
    def signature(self) -> FunctionType:
        operands, results = self.operands, self.results
        return FunctionType(tuple(x.type for x in operands), tuple(x.type for x in results))

    @property
    def result_type(self) -> TextType:
        if not self.results:
            raise VerifyError("needs a result")
        return self.results[0].type

    @property
    def result_leaves(self) -> tuple[Any, ...]:
        """The types of the results, with their tuples flattened."""
        return tuple(leaves([result.type for result in self.results]))

    def attribute(self, key: str) -> Attribute:
        if key not in self.attributes:
            raise VerifyError(f"needs the attribute '{key}'")
        return self.attributes[key]

    def record_segments(self, key: str = SEGMENTS) -> None:
        self.attributes[key] = IntegerArray(tuple(map(len, self.groups)), "i32")


def as_mhlo(name: str) -> str:
    """StableHLO's ops go by the names of their MHLO counterparts."""
    return name.replace("stablehlo.", "mhlo.", 1)
