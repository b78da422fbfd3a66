"""Values, ops, blocks and functions.

An op is a dataclass. Its annotations say what each field is: `Value` and `Values` are operands,
`Block` and `Blocks` are regions, and the rest are attributes. Attributes that hold sizes stand for
MLIR's `index` operands, which exist as ops only in printed text and in generated code.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar, dataclass_transform

from .sizes import Expr, Size, Sizes, Symbol, substitute, symbols_in
from .support.records import declare_fields, define_init, entity, record
from .types import Element, Index, MemRef, Shaped, Tensor, Type, Types, sizes_of, substitute_type


class Location(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class VerifyError(ValueError):
    """An op breaks one of its constraints."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyError(message)


class Value:
    """The result of an op, or the argument of a block (which has no producer)."""

    __slots__ = ("producer", "type")

    def __init__(self, type: Type, producer: Op | None = None) -> None:
        self.type, self.producer = type, producer

    @property
    def tensor(self) -> Tensor:
        if not isinstance(self.type, Tensor):
            raise VerifyError(f"expected a tensor, got {self.type}")
        return self.type

    @property
    def memref(self) -> MemRef:
        if not isinstance(self.type, MemRef):
            raise VerifyError(f"expected a memref, got {self.type}")
        return self.type

    @property
    def symbol(self) -> Symbol:
        if not isinstance(self.type, Index):
            raise VerifyError(f"expected an index, got {self.type}")
        return self.type.symbol

    @property
    def shape(self) -> Sizes:
        return self.type.shape if isinstance(self.type, Shaped) else ()

    @property
    def element(self) -> Element:
        return self.type.element

    def __repr__(self) -> str:
        return f"<{self.producer.name if self.producer else 'argument'}: {self.type}>"


Values: TypeAlias = tuple[Value, ...]


def types_of(values: Iterable[Value]) -> Types:
    return tuple([value.type for value in values])


class Block:
    """The one block of a region. `results` are the operands of its terminator."""

    __slots__ = ("arguments", "ops", "results")

    def __init__(self, argument_types: Iterable[Type] = ()) -> None:
        self.arguments: Values = tuple(map(Value, argument_types))
        self.ops: list[Op] = []
        self.results: Values = ()

    def walk(self) -> Iterator[Op]:
        """Every op, each before those in its regions."""
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()


Blocks: TypeAlias = tuple[Block, ...]


class Op:
    name: ClassVar[str]
    operand_fields: ClassVar[tuple[str, ...]]
    region_fields: ClassVar[tuple[str, ...]]
    attribute_fields: ClassVar[tuple[str, ...]]

    operands: Values
    regions: Blocks
    results: Values = ()
    location: Location | None = None
    # Why a pass made this kernel or buffer, for `explain`.
    reason: str = ""

    def infer(self) -> Type | Types:
        """Check the op's constraints, raising VerifyError, and give its result types."""
        raise NotImplementedError(self.name)

    def check_sizes(self) -> None:
        """Check the constraints that hold only if the op is reached, such as a slice's bounds.

        The verifier asks for these and the builder does not: once a pass has put numbers for
        symbols, code behind a failing run-time check may break them.
        """

    def evaluate(self, *operands: Any) -> Any:
        """The reference meaning, on NumPy arrays, once every size is static.

        Regions follow the operands, as functions from arrays to a tuple of arrays.
        """
        raise NotImplementedError(f"{self.name} has no reference meaning")

    @property
    def has_effects(self) -> bool:
        """Whether the op must run, and in order, even if nothing uses its results."""
        return any(op.has_effects for region in self.regions for op in region.ops)

    @property
    def destinations(self) -> Values:
        """The operands, if any, of which the results are updated versions, in the same order."""
        return ()

    @property
    def writes_in_place(self) -> bool:
        """Whether the update is of the caller's own array, and so must not go to a copy."""
        return False

    @property
    def defined_symbols(self) -> tuple[Symbol, ...]:
        """The symbols that take their values from this op's results or its regions' arguments."""
        return ()

    @property
    def attributes(self) -> tuple[Any, ...]:
        return tuple([getattr(self, field) for field in self.attribute_fields])

    @property
    def sizes_used(self) -> Sizes:
        """The sizes among its attributes that are not plain integers."""
        found: list[Size] = []
        for name in self.attribute_fields:
            _find_sizes(getattr(self, name), found)
        return tuple(found)

    @property
    def used_symbols(self) -> frozenset[Symbol]:
        sizes = self.sizes_used
        return symbols_in(*sizes).difference(self.defined_symbols) if sizes else frozenset()

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    def nested(self) -> Iterator[Op]:
        """The ops in its regions, however deep."""
        for region in self.regions:
            yield from region.walk()

    def because(self: AnOp, reason: str) -> AnOp:
        self.reason = reason
        return self

    def rebuilt(
        self: AnOp,
        value: Callable[[Value], Value],
        sizes: Mapping[Symbol, Size],
        region: Callable[[Block], Block],
    ) -> AnOp:
        """A copy with other operands, sizes and regions, not yet in any block."""
        fields: dict[str, Any] = {}
        for names, convert in ((self.operand_fields, value), (self.region_fields, region)):
            for name in names:
                fields[name] = _map_field(convert, getattr(self, name))
        for name in self.attribute_fields:
            attribute = getattr(self, name)
            fields[name] = _substitute_in(attribute, sizes) if sizes else attribute
        copy = type(self)(**fields)
        copy.location, copy.reason = self.location, self.reason
        return copy


AnOp = TypeVar("AnOp", bound=Op)


def _map_field(convert: Callable[[Any], Any], field: Any) -> Any:
    return tuple(map(convert, field)) if type(field) is tuple else convert(field)


def _find_sizes(attribute: object, found: list[Size]) -> None:
    if type(attribute) is tuple:
        for item in attribute:
            if type(item) is not int:
                _find_sizes(item, found)
    elif isinstance(attribute, Expr):
        found.append(attribute)
    elif isinstance(attribute, Shaped):
        found += sizes_of(attribute)


def _substitute_in(attribute: Any, sizes: Mapping[Symbol, Size]) -> Any:
    if isinstance(attribute, Expr):
        return substitute(attribute, sizes)
    if type(attribute) is tuple:
        return tuple([x if type(x) is int else _substitute_in(x, sizes) for x in attribute])
    if isinstance(attribute, Shaped):
        return substitute_type(attribute, sizes)
    return attribute


OPS: dict[str, type[Op]] = {}
_VARIADIC = ("Values", "Blocks")


@dataclass_transform(eq_default=False)
def op(name: str | None = None) -> Callable[[type[AnOp]], type[AnOp]]:
    """Declare an op. A class without a name is a base class, or names each instance itself."""

    def declare(cls: type[AnOp]) -> type[AnOp]:
        kinds = {field.name: field.type for field in declare_fields(cls)}
        cls.operand_fields = tuple(f for f in kinds if kinds[f] in ("Value", "Values"))
        cls.region_fields = tuple(f for f in kinds if kinds[f] in ("Block", "Blocks"))
        cls.attribute_fields = tuple(
            f for f in kinds if f not in cls.operand_fields + cls.region_fields
        )

        def gathered(fields: tuple[str, ...]) -> str:
            return "".join(f"*{f}, " if kinds[f] in _VARIADIC else f"{f}, " for f in fields)

        operands, regions = gathered(cls.operand_fields), gathered(cls.region_fields)
        define_init(cls, [f"self.operands = ({operands})", f"self.regions = ({regions})"])
        if name:
            cls.name = name
            OPS[name] = cls
        return cls

    return declare


class Effect(Op):
    """An op that always has effects."""

    has_effects = True


@record
class Returned:
    """A result that the caller gets as a new array, its axes laid out in `order` (or C order).

    A hidden one is needed only to make the caller's views.
    """

    order: tuple[int, ...] | None = None
    hidden: bool = False


@record
class Viewed:
    """A result that the caller gets as a view of an argument or of another result."""


@record
class Written:
    """The final value of an argument that the function writes to."""

    argument: int


Role: TypeAlias = Returned | Viewed | Written


@entity
class Function:
    """`strides` has each tensor argument's strides in elements, or None if it is C-contiguous.

    The arguments at the `packed` positions are not aligned, and their strides are in bytes.
    """

    name: str
    body: Block
    strides: tuple[Sizes | None, ...]
    roles: tuple[Role, ...]
    packed: tuple[int, ...] = ()

    def with_body(self, body: Block) -> Function:
        return dataclasses.replace(self, body=body)

    def find(self, kind: type[AnOp]) -> list[AnOp]:
        return [op for op in self.body.walk() if isinstance(op, kind)]
