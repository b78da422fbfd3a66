"""From text to the tree."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Sequence

from ..core import require
from .formats import format_of
from .scanner import STRING, WORD, Scanner
from .tree import MLIRError, Name, Node, Position, Region, TextType

_VALUE = re.compile(r"%[\w$.-]+", re.ASCII)
_LABEL = re.compile(r"\^[\w$.-]+", re.ASCII)
_FOREIGN_DIALECTS = ("mhlo.", "stablehlo.", "chlo.", "sdy.")
LONGEST_TEXT = 2**28


class ForeignSyntax(MLIRError):
    """A custom form that is not one of ours, though it may be one that jaxlib knows."""


class Parser(Scanner):
    """With `reprinted`, an op's position is the one that its `loc` gives in the original text."""

    def __init__(self, text: str, reprinted: bool = False) -> None:
        super().__init__(text)
        self._reprinted = reprinted
        self._scope: ChainMap[str, list[Name]] = ChainMap()

    def module(self) -> Node:
        nodes = []
        if len(self.text) > LONGEST_TEXT:
            raise MLIRError(self.position, f"the text has over {LONGEST_TEXT:,} characters")
        try:
            while self.offset < len(self.text):
                if self.accept("#"):
                    alias = self.take(WORD, "an alias")
                    self.expect("=")
                    self.aliases[alias] = self.attribute()
                else:
                    nodes.append(self._node())
        except RecursionError:
            raise MLIRError(self.position, "the text is nested too deeply") from None
        if [node.name for node in nodes] == ["builtin.module"] and nodes[0].regions:
            return nodes[0]
        return Node("builtin.module", regions=[Region(nodes=nodes)])

    def label(self) -> str:
        return self.take(_VALUE, "a value, such as %0")

    def operand(self) -> Name:
        with self.blaming_what_follows():
            label = self.label()
            number = self.integer() if self.accept("#") else 0
            require(label in self._scope, f"{label} is not defined here")
            require(0 <= number < len(self._scope[label]), f"{label} has no result {number}")
        return self._scope[label][number]

    def operands(self) -> list[Name]:
        return self.separated(self.operand) if self.at("%") else []

    def check_types(self, operands: Sequence[Name], types: Sequence[TextType]) -> None:
        require(len(operands) == len(types), f"{len(operands)} operands have {len(types)} types")
        for k, (operand, type) in enumerate(zip(operands, types, strict=True)):
            require(operand.type == type, f"operand {k} has type {operand.type}, not {type}")

    def argument(self) -> tuple[str, Name]:
        label = self.label()
        self.expect(":")
        return label, Name(self.type())

    def location(self) -> Position | None:
        origin = self.balanced() if self.accept("loc") else ""
        found = re.fullmatch(r'"-":(\d+):(\d+)', origin)
        return Position(int(found[1]), int(found[2])) if found and self._reprinted else None

    def _define(self, label: str, names: list[Name]) -> None:
        require(label not in self._scope, f"{label} is defined twice")
        self._scope[label] = names

    def region(self, arguments: Sequence[tuple[str, Name]] = ()) -> Region:
        def block_argument() -> tuple[str, Name]:
            argument = self.argument()
            self.location()
            return argument

        self.expect("{")
        if self.match(_LABEL):
            arguments = self.enclosed("()", block_argument) if self.at("(") else ()
            self.expect(":")
        self._scope = self._scope.new_child()
        for label, name in arguments:
            self._define(label, [name])
        region = Region([name for _, name in arguments])
        while not self.accept("}"):
            require(not self.at("^"), "a region can have only one block")
            region.nodes.append(self._node())
        self._scope = self._scope.parents
        return region

    def _result_group(self) -> tuple[str, int]:
        return self.label(), self.integer() if self.accept(":") else 1

    def _node(self) -> Node:
        with self.blaming_what_follows():
            groups = self.separated(self._result_group) if self.at("%") else []
            if groups:
                self.expect("=")
            node = Node("", position=self.position)
            with self.blaming_what_follows():
                (self._generic if self.at('"') else self._custom)(node)
            node.position = self.location() or node.position
            named, results = sum(count for _, count in groups), node.results
            require(not groups or named == len(results), f"the op has {len(results)} results")
            for label, count in groups:
                self._define(label, results[:count])
                results = results[count:]
        for result in node.results:
            result.producer = node
        return node

    def _generic(self, node: Node) -> None:
        node.name = self.take(STRING, "an op")[1:-1]
        node.groups = [self.enclosed("()", self.operand)]
        if self.accept("<"):
            node.attributes = self.dictionary()
            self.expect(">")
        if self.at("("):
            node.regions = self.enclosed("()", self.region)
        node.attributes |= self.dictionary()
        self.expect(":")
        signature = self.function_type()
        self.check_types(node.operands, signature.inputs)
        node.results = [Name(type) for type in signature.results]

    def _custom(self, node: Node) -> None:
        name = self.take(WORD, "an op")
        short = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
        node.name = short.get(name, name)
        try:
            form = format_of(node.name)
            if form is None:
                raise MLIRError(node.position, f"the op '{name}' is unknown, or has no custom form")
            with self.blaming_what_follows():
                form.parse(self, node)
        except MLIRError as error:
            if name.startswith(_FOREIGN_DIALECTS):
                raise ForeignSyntax(error.position, error.problem) from None
            raise
