"""The custom forms of ops. Each is one template, which both prints and parses.

In a template, `$name` or `$name(argument)` is a class in `pieces`, and the rest is literal.
An op that has no template takes MLIR's generic form.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..core import require
from ..dialects import arith, mhlo
from ..types import BOOL, INDEX, Element
from .pieces import Piece, Unprinted
from .tree import Name, Node, as_mhlo

if TYPE_CHECKING:
    from .parser import Parser
    from .printer import Printer


class Format:
    """`result` gives the result's type from the first operand's, if the text leaves it out."""

    def __init__(self, template: str, result: Callable[[Any], Any] | None = None) -> None:
        self.result = result
        self.pieces = [
            Piece(literal) if literal else Piece.by_name[name](argument)
            for name, argument, literal in re.findall(r"\$(\w+)(?:\(([\w-]+)\))?|([^$]+)", template)
        ]

    def print(self, printer: Printer, node: Node) -> str:
        rest = Unprinted(node, list(node.groups), dict(node.attributes))
        name = {"builtin.module": "module", "func.return": "return"}.get(node.name, node.name)
        return (name + "".join(piece.print(printer, rest) for piece in self.pieces)).rstrip()

    def parse(self, parser: Parser, node: Node) -> None:
        for piece in self.pieces:
            piece.parse(parser, node)
        if len(node.groups) > 1:
            node.record_segments()
        if self.result:
            require(node.operands, "needs an operand")
            node.results = [Name(self.result(node.operands[0].type))]


def _element(type: Any) -> Element:
    require(hasattr(type, "element"), f"{type} has no elements")
    element: Element = type.element
    return element


def _truth(type: Any) -> Any:
    return arith.with_element(type, BOOL)


_SAME = Format(" $all$attributes : $signature(same)")
_CHLO = Format(" $all$attributes$types -> $result")
_CAST = Format(" $operand$attributes : $type(0) to $result")
_BOX = "$mixed(static_offsets)$mixed(static_sizes)$mixed(static_strides)$attributes"
_FORMATS = {
    name: form
    for names, form in {
        "builtin.module": Format(" $module"),
        "func.func": Format(" $function"),
        "func.call": Format(" $symbol(callee)($all)$attributes : $signature"),
        "func.return mhlo.return scf.yield": Format(" $all$types"),
        "arith.constant mhlo.constant": Format(" $constant"),
        "mhlo.custom_call": Format(" $symbol(call_target_name)($all)$attributes : $signature"),
        "mhlo.compare": Format(" $direction$attributes : $signature"),
        "mhlo.convert": _SAME,
        "mhlo.reshape mhlo.dynamic_reshape mhlo.bitcast_convert mhlo.select mhlo.clamp": Format(
            " $all$attributes : $signature"
        ),
        " ".join([*arith.SIGNATURES, "arith.floordivsi"]): _SAME,
        " ".join(
            [*arith.CASTS, "arith.index_cast tensor.cast memref.cast vector.broadcast"]
        ): _CAST,
        "arith.cmpi": Format(" $predicate(i), $all$attributes : $type(0)", _truth),
        "arith.cmpf": Format(" $predicate(f), $all$attributes : $type(0)", _truth),
        "arith.select": Format(" $all$attributes : $type(0), $result"),
        "scf.for": Format(" $loop$attributes"),
        "scf.if": Format(" $operand$branches$attributes"),
        "tensor.dim memref.dim": Format(" $all : $type(0)", lambda _: INDEX),
        "tensor.empty memref.alloc memref.alloca": Format("($all)$attributes : $result"),
        "tensor.extract memref.load": Format(
            " $operand[$operands]$attributes : $type(0)", _element
        ),
        "tensor.from_elements vector.create_mask": Format(" $all$attributes : $result"),
        "tensor.extract_slice memref.subview": Format(f" $operand{_BOX} : $type(0) to $result"),
        "tensor.insert_slice": Format(f" $operand into $operand{_BOX} : $type(0) into $result"),
        "lmhlo.static_memref_cast": Format(" $operand$attributes : $type(0) -> $result"),
        "lmhlo.dynamic_memref_cast": Format(
            " $operand($operands)[$operands]$attributes : $type(0) -> $result"
        ),
        "memref.dealloc": Format(" $operand$attributes : $type(0)"),
        "memref.get_global": Format(" $symbol(name) : $result"),
        "memref.store": Format(" $operand, $operand[$operands]$attributes : $type(1)"),
        "memref.reshape": Format(" $operand($operand)$attributes : $signature"),
        "memref.reinterpret_cast": Format(
            " $operand to offset: $mixed(static_offsets), sizes: $mixed(static_sizes),"
            " strides: $mixed(static_strides)$attributes : $type(0) to $result"
        ),
        "vector.load": Format(" $operand[$operands]$attributes : $type(0), $result"),
        "vector.store": Format(" $operand, $operand[$operands]$attributes : $type(1), $type(0)"),
        "vector.maskedload": Format(
            " $operand[$operands], $operand, $operand$attributes"
            " : $type(0), $type(-2), $type(-1) into $result"
        ),
        "vector.maskedstore": Format(
            " $operand[$operands], $operand, $operand$attributes : $type(0), $type(-2), $type(-1)"
        ),
    }.items()
    for name in names.split()
}


def format_of(name: str) -> Format | None:
    name = as_mhlo(name)
    if name in mhlo.PRIMITIVES:
        return _CHLO if name.startswith("chlo.") else _SAME
    return _FORMATS.get(name)
