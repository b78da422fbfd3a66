"""From the tree to the IR. It inlines most calls, flattens tuples and folds index arithmetic."""

from __future__ import annotations

import dataclasses
import functools
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from ..builder import Builder
from ..constants import constant_array
from ..core import Block, Function, Location, Op, Value, Values, VerifyError, require, types_of
from ..dialects import scf, tensor
from ..dialects.flow import Branch
from ..sizes import Size, Sizes, Symbol
from ..types import INDEX, Index, Tensor, Type
from . import expansions, folding, unknowns
from .attributes import expect, integer, number
from .expressions import read_declaration, read_size
from .syntax import syntax_named
from .tree import (
    Attribute,
    MLIRError,
    Name,
    Node,
    Position,
    Reference,
    Region,
    as_mhlo,
    leaves,
    nested,
)
from .untrusted import Undecided, admit

# What an SSA name stands for: a value, a size, or a tuple of them.
Meaning: TypeAlias = Any

_TERMINATORS = ("func.return", "mhlo.return", "scf.yield", "scf.condition", "scf.reduce")
_MOST_OPS = 100_000


class SizeMismatch(MLIRError):
    """An op is ill-typed unless some of the sizes behind its `?` are equal."""


class TextLocation(Location):
    """The location of an op that was read from text."""

    position: Position

    def __str__(self) -> str:
        return str(self.position)


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    """Give a broken constraint the node's position, unless it has one."""
    try:
        yield
    except MLIRError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        # Ops trust their builders to give them fields of the right kinds. Text may not.
        problem = str(error) if isinstance(error, VerifyError) else f"is malformed ({error})"
        kind = SizeMismatch if isinstance(error, Undecided) else MLIRError
        raise kind(node.position, f"'{node.name}' op: {problem.split(' op: ', 1)[-1]}") from None
    except RecursionError:
        raise MLIRError(node.position, "the text is nested too deeply") from None


class Reader:
    """Unless the text is `trusted`, it must be of the mhlo stage, and its claims are checked."""

    def __init__(self, members: Mapping[str, Node], trusted: bool) -> None:
        self.build, self._members, self._trusted = Builder(Block()), members, trusted
        self.meanings: dict[Name, Meaning] = {}
        self.declared: dict[Node, list[Symbol]] = {}
        self.symbols: ChainMap[str, Size] = ChainMap()
        self._captured: dict[Node, Values] = {}
        self._callers: list[Node] = []
        self._count = 0
        # Without it, every call is inlined.
        self.read_callee: Callable[[Node], Function] | None = None

    def member(self, reference: Attribute) -> Node:
        name = expect(reference, Reference).name
        require(name in self._members, f"@{name} is not defined")
        return self._members[name]

    def call(self, callee: Node, values: Iterable[Value]) -> list[Meaning]:
        """Inline a function, given its arguments with their tuples flattened."""
        has_body = callee.name == "func.func" and callee.regions and callee.regions[0].nodes
        require(has_body, "the function has no body")
        require(callee not in self._callers, "recursive calls are unsupported")
        self._callers.append(callee)
        results = self._inline(body := callee.regions[0], values)
        self._callers.pop()
        declared, end = callee.attribute("function_type"), body.nodes[-1]
        with blaming(end):
            require(as_mhlo(end.name) in _TERMINATORS, "a function must end with a return")
            found = body.signature
            require(found == declared, f"the function is declared as {declared}, but is {found}")
        return results

    def _inline(self, region: Region, values: Iterable[Value]) -> list[Meaning]:
        given = iter([x.symbol if isinstance(x.type, Index) else x for x in values])
        self.meanings.update({name: nested(name.type, given) for name in region.arguments})
        self.symbols, results = self.symbols.new_child(), []
        for node in region.nodes:
            with blaming(node):
                if as_mhlo(node.name) in _TERMINATORS:
                    require(node is region.nodes[-1], "must come last in its region")
                    self.flattened(node.operands)
                    results = [self.meanings[name] for name in node.operands]
                else:
                    self._node(node)
        self.symbols = self.symbols.parents
        return results

    def declare(self, node: Node) -> None:
        self.declared[node] = []
        for declaration in expect(node.attributes.get("sw.symbols", []), list):
            name, symbol = read_declaration(declaration, self.symbols)
            if not self._trusted and node.name != "arith.index_cast":
                symbol = Symbol()  # Only a cast checks its range. Any other symbol is an extent.
            self.symbols[name] = symbol
            self.declared[node].append(symbol)

    def _node(self, node: Node) -> None:
        self._count += 1
        require(self._count < _MOST_OPS, f"there are over {_MOST_OPS:,} ops once calls are inlined")
        self.declare(node)
        self.build.location = location = TextLocation("<mlir>", node.position.line)
        location.position = node.position
        results = folding.fold(self, node)
        if results is None:
            op = self._op(node)
            self.build.location = location
            results = self.as_results(node, expansions.widened(self, node, op))
        require(len(results) == len(node.results), f"gives {len(results)} results")
        self.meanings.update(zip(node.results, results, strict=True))

    def _op(self, node: Node) -> Op:
        name, target = as_mhlo(node.name), folding.target_of(node)
        if target.startswith("sw."):
            # What its functions take from around it is no operand of the op itself.
            count = len(node.operands) - integer(node.attributes.get("sw.captured", number(0)))
            own = dataclasses.replace(node, groups=[node.operands[:count]])
            self._captured[own] = self.flattened(node.operands[count:])
            name, node, self.declared[own] = target, own, self.declared[node]
        if (syntax := syntax_named(name, node)) is None:
            what = f"custom-call target '{target}'" if target else f"op '{node.name}'"
            raise MLIRError(node.position, f"the {what} is unknown or unsupported")
        return syntax.read(self, node)

    def emit(self, op: Op) -> Values:
        return self.build.emit(op) if self._trusted else admit(op, self.build)

    def as_results(self, node: Node, values: Sequence[Value]) -> list[Meaning]:
        """The values, once they have the types that the text gives the node's results."""
        types = node.result_leaves
        require(len(values) == len(types), f"gives {len(values)} results, not {len(types)}")
        meanings = iter(list(map(self._conformed, values, types)))
        return [nested(name.type, meanings) for name in node.results]

    def _conformed(self, value: Value, written: Type) -> Meaning:
        if isinstance(value.type, Index) and written is INDEX:
            return value.symbol
        fits = unknowns.may_be(value.type, written)
        require(fits, f"the result has type {value.type}, not {written}")
        if isinstance(written, Tensor):
            shape = unknowns.filled_like([written], [value.type])[0].shape
            return value if shape == value.shape else self.emit(tensor.Cast(value, shape))[0]
        return value

    def value(self, name: Name) -> Value:
        if not isinstance(meaning := self.meanings[name], Value):
            raise VerifyError(f"cannot take a {name.type} here")
        return meaning

    def operands(self, node: Node, count: int) -> Values:
        require(len(node.operands) == count, f"takes {count} operands")
        return tuple(map(self.value, node.operands))

    def flattened(self, names: Iterable[Name]) -> Values:
        values = tuple(leaves([self.meanings[name] for name in names]))
        require(all(isinstance(each, Value) for each in values), "cannot pass on an index")
        return values

    def size(self, name: Name) -> Size:
        require(name.type is INDEX, f"expected an index, got {name.type}")
        size: Size = self.meanings[name]
        return size

    def shape(self, name: Name) -> Sizes:
        require(isinstance(name.type, Tensor) and name.type.rank == 1, "a shape must have rank 1")
        if isinstance(meaning := self.meanings[name], tuple):
            return meaning
        require(meaning.element.kind in "iu", "a shape must hold integers")
        if (sizes := constant_array(meaning)) is None:
            raise Undecided("the shape must be known before the call")
        return tuple(sizes.tolist())

    def expression(self, text: Attribute) -> Size:
        return read_size(text, self.symbols)

    def revealed(
        self, types: Sequence[Any], expressions: Attribute, likely: Sequence[Type] = ()
    ) -> list[Any]:
        """The types, with each `?` as the expressions have it, or else as in the likely types."""
        if expressions is None:
            return unknowns.filled_like(types, likely)
        return unknowns.filled(types, list(map(self.expression, expect(expressions, list))))

    def result_types(self, node: Node) -> tuple[Any, ...]:
        """Unless the text says more, a cast keeps its sizes, as do branches that agree on them."""
        sources = [each.nodes[-1].operands for each in node.regions if each.nodes]
        sources += [node.operands] if node.name.endswith(".cast") else []
        options = {types_of(self.flattened(names)) for names in sources}
        likely = options.pop() if len(options) == 1 else ()
        return tuple(self.revealed(node.result_leaves, node.attributes.get("sw.results"), likely))

    def regions(self, node: Node, kind: type[Op]) -> list[Block]:
        regions, captured = node.regions, self._captured.get(node, ())
        if kind.region_fields and "called_computations" in node.attributes:
            callees = map(self.member, node.attributes["called_computations"])
            regions = [callee.regions[0] for callee in callees]
        written = [list(leaves(region.signature.inputs)) for region in regions]
        written = [types[: len(types) - len(captured)] for types in written]
        # Unless the text says more, what a region takes has the sizes of what the op passes it.
        passed: list[Type] = []
        if issubclass(kind, scf.For | scf.Parallel):
            lower, upper = map(self.size, node.operands[:2])
            passed.append(Index((*self.declared[node], Symbol("i", lower, upper - 1))[0]))
        if regions and not issubclass(kind, Branch):
            passed += types_of(self.flattened(x for x in node.operands if x.type is not INDEX))
        stated = node.attributes.get("sw.arguments")
        types = iter(self.revealed(list(leaves(written)), stated, passed * len(regions)))

        def body(region: Region, *values: Value) -> Iterable[Value]:
            return leaves(self._inline(region, values + captured))

        return [
            self.build.region(
                [
                    passed[0] if type is INDEX else type
                    for _, type in zip(each, types, strict=False)
                ],
                functools.partial(body, region),
            )
            for region, each in zip(regions, written, strict=True)
        ]
