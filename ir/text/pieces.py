"""The pieces that custom forms are made of. Each prints its part of an op, and parses it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..core import require
from ..dialects import arith
from ..types import I64, INDEX
from .attributes import literal
from .scanner import WORD
from .tree import (
    DYNAMIC,
    SEGMENTS,
    Attribute,
    FunctionType,
    IntegerArray,
    Literal,
    Name,
    Node,
    Opaque,
    Reference,
    Region,
)

if TYPE_CHECKING:
    from .parser import Parser
    from .printer import Printer


@dataclass
class Unprinted:
    """What the pieces of a template have yet to print of a node."""

    node: Node
    groups: list[list[Name]]
    attributes: dict[str, Attribute]


class Piece:
    by_name: ClassVar[dict[str, type[Piece]]] = {}

    def __init_subclass__(cls) -> None:
        Piece.by_name[cls.__name__.lower()] = cls

    def __init__(self, argument: str) -> None:
        self.argument = argument

    def print(self, printer: Printer, rest: Unprinted) -> str:
        return self.argument

    def parse(self, parser: Parser, node: Node) -> None:
        for token in re.findall(r"\w+|->|\S", self.argument):
            parser.expect(token)


class Operands(Piece):
    def print(self, printer: Printer, rest: Unprinted) -> str:
        return printer.names(rest.groups.pop(0) if rest.groups else ())

    def parse(self, parser: Parser, node: Node) -> None:
        node.groups.append(parser.operands())


class Operand(Operands):
    def parse(self, parser: Parser, node: Node) -> None:
        node.groups.append([parser.operand()])


class All(Operands):
    """Every operand."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        return printer.names(rest.node.operands)


class Mixed(Piece):
    """A list whose entries are integers or operands."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        operands, entries = iter(rest.groups.pop(0)), rest.attributes.pop(self.argument).values
        texts = (printer.name(next(operands)) if n == DYNAMIC else str(n) for n in entries)
        return f"[{', '.join(texts)}]"

    def parse(self, parser: Parser, node: Node) -> None:
        items = parser.enclosed(
            "[]", lambda: parser.operand() if parser.at("%") else parser.integer()
        )
        node.groups.append([item for item in items if isinstance(item, Name)])
        entries = (item if isinstance(item, int) else DYNAMIC for item in items)
        node.attributes[self.argument] = IntegerArray(tuple(entries))


class Attributes(Piece):
    """Those that no earlier piece shows. The operands' grouping shows itself."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        rest.attributes.pop(SEGMENTS, None)
        return printer.dictionary(rest.attributes)

    def parse(self, parser: Parser, node: Node) -> None:
        node.attributes |= parser.dictionary()


class Constant(Piece):
    """The attribute `value`, which has the result's type."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        value = printer.attribute(rest.attributes.pop("value"))
        return f"{printer.dictionary(rest.attributes)} {value}".lstrip()

    def parse(self, parser: Parser, node: Node) -> None:
        node.attributes |= parser.dictionary()
        value = literal(parser.attribute())
        node.attributes["value"], node.results = value, [Name(value.type)]


class Symbol(Piece):
    """An attribute that names a function or a global."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        name = rest.attributes.pop(self.argument)
        return printer.attribute(Reference(name) if isinstance(name, str) else name)

    def parse(self, parser: Parser, node: Node) -> None:
        node.attributes[self.argument] = Reference(parser.reference())


class Predicate(Piece):
    CASES: ClassVar = {"i": arith.INTEGER_PREDICATES, "f": arith.FLOAT_PREDICATES}

    def print(self, printer: Printer, rest: Unprinted) -> str:
        return self.CASES[self.argument][int(rest.attributes.pop("predicate").value)]

    def parse(self, parser: Parser, node: Node) -> None:
        cases, case = self.CASES[self.argument], parser.take(WORD, "a predicate")
        require(case in cases, f"'{case}' is not one of {', '.join(cases)}")
        node.attributes["predicate"] = Literal(np.array(cases.index(case)), I64)


class Direction(Piece):
    """`LT, %a, %b`, and then perhaps `, TOTALORDER`."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        enums = [rest.attributes.pop(key, None) for key in ("comparison_direction", "compare_type")]
        direction, *kind = (each.body.split()[-1] for each in enums if each)
        return ", ".join([direction, printer.names(rest.node.operands), *kind])

    def parse(self, parser: Parser, node: Node) -> None:
        node.attributes["comparison_direction"] = Opaque("", parser.take(WORD, "a direction"))
        for _ in range(2):
            parser.expect(",")
            node.groups.append([parser.operand()])
        if parser.accept(","):
            node.attributes["compare_type"] = Opaque("", parser.take(WORD, "a comparison type"))


class Type(Piece):
    """The type of the operand with this number."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        return str(rest.node.operands[int(self.argument)].type)

    def parse(self, parser: Parser, node: Node) -> None:
        type, operands = parser.type(), node.operands
        require(operands, "needs an operand")
        found = operands[int(self.argument)].type
        require(found == type, f"the operand has type {found}, not {type}")


class Types(Piece):
    """A colon and the type of each operand, if there are any."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        types = ", ".join(str(operand.type) for operand in rest.node.operands)
        return types and f" : {types}"

    def parse(self, parser: Parser, node: Node) -> None:
        if node.operands:
            parser.expect(":")
            parser.check_types(node.operands, parser.separated(parser.type))


class Result(Piece):
    def print(self, printer: Printer, rest: Unprinted) -> str:
        return str(rest.node.result_type)

    def parse(self, parser: Parser, node: Node) -> None:
        node.results = [Name(parser.type())]


class Signature(Piece):
    """`(operand types) -> result types`. With "same", one type may stand for them all."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        signature = rest.node.signature
        types = {str(type) for type in (*signature.inputs, *signature.results)}
        return types.pop() if self.argument == "same" and len(types) == 1 else str(signature)

    def parse(self, parser: Parser, node: Node) -> None:
        if self.argument == "same" and not parser.at("("):
            type = parser.type()
            signature = FunctionType((type,) * len(node.operands), (type,))
        else:
            signature = parser.function_type()
        parser.check_types(node.operands, signature.inputs)
        node.results = [Name(type) for type in signature.results]


def _print_results(node: Node) -> str:
    types = ", ".join(str(result.type) for result in node.results)
    return types and f" -> ({types})"


def _parse_results(parser: Parser, node: Node) -> None:
    node.results = [Name(type) for type in parser.result_types()] if parser.accept("->") else []


class Loop(Piece):
    """All of `scf.for`."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        node, name = rest.node, printer.name
        (lower, upper, step, *inits), (index, *carries) = node.operands, node.regions[0].arguments
        text = f"{name(index)} = {name(lower)} to {name(upper)} step {name(step)}"
        pairs = ", ".join(f"{name(a)} = {name(b)}" for a, b in zip(carries, inits, strict=True))
        text += pairs and f" iter_args({pairs})"
        return f"{text}{_print_results(node)} {printer.region(node.regions[0])}"

    def parse(self, parser: Parser, node: Node) -> None:
        def after(token: str) -> Name:
            parser.expect(token)
            return parser.operand()

        index, bounds = parser.label(), [after(token) for token in ("=", "to", "step")]
        has_carries = parser.accept("iter_args")
        pairs = parser.enclosed("()", lambda: (parser.label(), after("="))) if has_carries else []
        node.groups = [bounds, [init for _, init in pairs]]
        _parse_results(parser, node)
        carries = [(label, Name(init.type)) for label, init in pairs]
        node.regions = [parser.region([(index, Name(INDEX)), *carries])]


class Branches(Piece):
    """The results and regions of `scf.if`."""

    def print(self, printer: Printer, rest: Unprinted) -> str:
        regions = " else ".join(map(printer.region, rest.node.regions))
        return f"{_print_results(rest.node)} {regions}"

    def parse(self, parser: Parser, node: Node) -> None:
        _parse_results(parser, node)
        node.regions = [parser.region()]
        node.regions.append(parser.region() if parser.accept("else") else Region())


class Module(Piece):
    def print(self, printer: Printer, rest: Unprinted) -> str:
        name = printer.attribute(Reference(rest.attributes["sym_name"]))
        return f"{name} {printer.region(rest.node.regions[0])}"

    def parse(self, parser: Parser, node: Node) -> None:
        if parser.at("@"):
            node.attributes["sym_name"] = parser.reference()
        if parser.accept("attributes"):
            node.attributes |= parser.dictionary()
        node.regions = [parser.region()]


class Function(Piece):
    def print(self, printer: Printer, rest: Unprinted) -> str:
        (body,), take = rest.node.regions, rest.attributes.pop
        arguments = ", ".join(
            f"{printer.name(argument)}: {argument.type}{printer.dictionary(attributes)}"
            for argument, attributes in zip(body.arguments, take("arg_attrs"), strict=True)
        )
        results = [
            f"{type}{printer.dictionary(attributes)}"
            for type, attributes in zip(
                take("function_type").results, take("res_attrs"), strict=True
            )
        ]
        text = f"@{take('sym_name')}({arguments})"
        if results:
            is_plain = len(results) == 1 and not results[0].endswith("}")
            text += f" -> {results[0]}" if is_plain else f" -> ({', '.join(results)})"
        return f"{text}{printer.dictionary(rest.attributes, 'attributes ')} {printer.region(body)}"

    def parse(self, parser: Parser, node: Node) -> None:
        def annotated(item: Callable[[], Any]) -> list[tuple[Any, Attribute]]:
            return [
                (found, attributes)
                for found, attributes, _ in parser.enclosed(
                    "()", lambda: (item(), parser.dictionary(), parser.location())
                )
            ]

        visibility = next(filter(parser.accept, ("public", "private", "nested")), "public")
        name, arguments = parser.reference(), annotated(parser.argument)
        results: list[tuple[Any, Attribute]] = []
        if parser.accept("->"):
            results = annotated(parser.type) if parser.at("(") else [(parser.type(), {})]
        inputs = tuple(argument.type for (_, argument), _ in arguments)
        node.attributes = {
            "sym_name": name,
            "sym_visibility": visibility,
            "function_type": FunctionType(inputs, tuple(type for type, _ in results)),
            "arg_attrs": [attributes for _, attributes in arguments],
            "res_attrs": [attributes for _, attributes in results],
        } | (parser.dictionary() if parser.accept("attributes") else {})
        node.regions = [parser.region([argument for argument, _ in arguments])]
