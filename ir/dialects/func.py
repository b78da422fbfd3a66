"""Calls of the functions that are outlined from a program."""

from __future__ import annotations

from collections.abc import Iterator

from ..core import Block, Effect, Function, Op, Values, op, require, types_of
from ..sizes import Size, Sizes, Symbol
from ..types import Index, Types, substitute_type


@op("func.call")
class Call(Effect):
    """The callee takes an index for each of `sizes`, and then the inputs, which it only reads.

    It is no region, so a pass sees it once however many calls there are.
    """

    sizes: Sizes
    inputs: Values
    callee: Function

    @property
    def bindings(self) -> dict[Symbol, Size]:
        indices = self.callee.body.arguments[: len(self.sizes)]
        return {index.symbol: size for index, size in zip(indices, self.sizes, strict=True)}

    @property
    def parameters(self) -> Types:
        return types_of(self.callee.body.arguments[len(self.sizes) :])

    def infer(self) -> Types:
        given, taken = (
            [(type(x), x.element, getattr(x, "rank", 0)) for x in types]
            for types in (types_of(self.inputs), self.parameters)
        )
        require(given == taken, "the operands do not fit the callee")
        require(Index not in map(type, self.parameters), "an index must be passed as a size")
        return tuple(substitute_type(x.type, self.bindings) for x in self.callee.body.results)


def callees_in(block: Block) -> list[Function]:
    """The functions that a block calls directly, each once."""
    return list(dict.fromkeys(each.callee for each in block.walk() if type(each) is Call))


def walk_with_callees(block: Block) -> Iterator[Op]:
    yield from block.walk()
    for callee in callees_in(block):
        yield from walk_with_callees(callee.body)
