"""Building ops into blocks, and copying them from one block to another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from .core import Block, Location, Op, Value, Values, VerifyError
from .sizes import Size, Symbol
from .types import Type, substitute_type


class Builder:
    """Appends ops to a block, after inferring and checking their types."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.location: Location | None = None

    def __call__(self, op: Op) -> Value:
        (result,) = self.emit(op)
        return result

    def emit(self, op: Op) -> Values:
        self.prepare(op)
        self.block.ops.append(op)
        return op.results

    def prepare(self, op: Op) -> None:
        """Give the op its location and its results."""
        op.location = op.location or self.location
        try:
            types = op.infer()
        except VerifyError as error:
            raise VerifyError(f"'{op.name}' op: {error}") from None
        op.results = (
            tuple([Value(type, op) for type in types])
            if isinstance(types, tuple)
            else (Value(types, op),)
        )

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def region(self, types: Iterable[Type], body: Callable[..., Iterable[Value]]) -> Block:
        """A block that holds whatever `body` builds from the block's arguments."""
        location = self.location
        with self.inside(Block(types)) as block:
            block.results = tuple(body(*block.arguments))
        self.location = location
        return block

    def inline(
        self,
        block: Block,
        arguments: Sequence[Value],
        sizes: Mapping[Symbol, Size] | None = None,
    ) -> Values:
        """Copy a block's ops to here."""
        return Copier(self, sizes).inline(block, arguments)


class Copier:
    """Copies ops through a builder. Each symbol that a copy defines is a new one."""

    def __init__(self, build: Builder, sizes: Mapping[Symbol, Size] | None = None) -> None:
        self.build = build
        self.values: dict[Value, Value] = {}
        self.sizes = dict(sizes or {})

    def value(self, value: Value) -> Value:
        return self.values.get(value, value)

    def inline(self, block: Block, arguments: Sequence[Value]) -> Values:
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            self.build.location = op.location or self.build.location
            self.values.update(zip(op.results, self.copy(op), strict=True))
        return tuple(map(self.value, block.results))

    def copy(self, op: Op) -> Values:
        for symbol in op.defined_symbols:
            self.sizes[symbol] = symbol.renewed(self.sizes)
        return self.build.emit(op.rebuilt(self.value, self.sizes, self.region))

    def region(self, block: Block) -> Block:
        types = [substitute_type(argument.type, self.sizes) for argument in block.arguments]
        return self.build.region(types, lambda *arguments: self.inline(block, arguments))
