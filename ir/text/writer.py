"""From the IR to the tree. Sizes become `index` values, or else `sw.*` attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core import Block, Function, Op, Returned, Role, Value, Viewed
from ..dialects import mhlo, scf
from ..dialects.flow import Branch
from ..sizes import Size, Sizes, Symbol, floordiv, symbols_in
from ..types import I64, INDEX, Array, Element, Index, MemRef, Tensor, Type, sizes_of
from .attributes import dense, number
from .expressions import Expressions, TextExpander
from .syntax import syntax_of
from .tree import Attribute, IntegerArray, Name, Node, Reference, Region

INDEX_OPS = {
    "add": "arith.addi",
    "multiply": "arith.muli",
    "floordiv": "arith.floordivsi",
    "minimum": "arith.minsi",
    "maximum": "arith.maxsi",
}


class _Indices(TextExpander[Name]):
    def __init__(self, writer: Writer) -> None:
        super().__init__()
        self.helper = writer.helper

    def constant(self, value: int) -> Name:
        return self.helper("arith.constant", [], INDEX, f"c{value}", value=number(value, INDEX))

    def combine(self, function: str, left: Size, right: Size) -> Name:
        operands = [self(left), self(right)]
        if function != "mod":
            return self.helper(INDEX_OPS[function], operands, INDEX)
        # `arith` has no remainder that takes the divisor's sign.
        quotient = self.helper(INDEX_OPS[floordiv.__name__], operands, INDEX)
        whole = self.helper(INDEX_OPS["multiply"], [quotient, operands[1]], INDEX)
        return self.helper("arith.subi", [operands[0], whole], INDEX)


class Writer:
    """`dialect` is "mhlo" or "stablehlo", whose ops differ only in how they are written."""

    def __init__(self, dialect: str) -> None:
        self.dialect = dialect
        self.index, self.expressions = _Indices(self), Expressions()
        self._names: dict[Value, Name] = {}
        self._region = Region()
        self._helpers: set[Node] = set()
        self._globals: list[Node] = []
        self._callees: list[Function] = []

    def name(self, value: Value) -> Name:
        """A value that is not defined gets a name too, so that faulty IR can be looked at."""
        return self._names.setdefault(value, Name(value.type, "undefined"))

    def helper(
        self, name: str, operands: list[Name], type: Type, hint: str = "", **attributes: Attribute
    ) -> Name:
        """An op that only the text needs. It is dropped if nothing comes to use it."""
        node = Node(name, [operands], attributes, [Name(type, hint)])
        self._helpers.add(node)
        self._region.nodes.append(node)
        return node.results[0]

    def _implicit(self, helper: Name) -> Name:
        """Mark the latest helper, which would otherwise read back as an op of the program."""
        self._region.nodes[-1].attributes["sw.implicit"] = None
        return helper

    def shape(self, sizes: Sizes, element: Element) -> Name:
        if self.dialect == "stablehlo":
            value = dense(np.array(sizes, I64.dtype))
            return self._implicit(self.helper("stablehlo.constant", [], value.type, value=value))
        entries = list(map(self.index, sizes))
        shape = self.helper("tensor.from_elements", entries, Tensor((len(sizes),), INDEX))
        if element is INDEX:
            return shape
        return self.helper("arith.index_cast", [shape], Tensor((len(sizes),), element))

    def reveal(self, node: Node, key: str, names: Iterable[Name]) -> None:
        if sizes := self.expressions.hidden_in(name.type for name in names):
            node.attributes[key] = sizes

    def new_global(self, array: Array) -> Reference:
        name, value = f"constant{len(self._globals)}", dense(array)
        attributes = {"sym_name": name, "sym_visibility": "private", "constant": None}
        details = {"type": MemRef(array.shape, value.type.element), "initial_value": value}
        self._globals.append(Node("memref.global", attributes=attributes | details))
        return Reference(name)

    def callee(self, function: Function) -> Reference:
        """It is written after the function that is under way."""
        if function not in self._callees:
            self._callees.append(function)
        return Reference(f"outlined{self._callees.index(function)}")

    def module(self, function: Function) -> Node:
        functions = [self._function(function, "main")]
        for callee in self._callees:
            functions.append(node := self._function(callee, self.callee(callee).name))
            node.attributes |= {"sym_visibility": "private", "no_inline": None}
        members = Region(nodes=[*functions, *self._globals])
        self._drop_unused_helpers(members, set())
        return Node("builtin.module", attributes={"sym_name": function.name}, regions=[members])

    def _function(self, function: Function, name: str) -> Node:
        body, main = function.body, Node("func.func")
        strides = (stride for each in function.strides for stride in each or ())
        sizes = [*(size for each in body.arguments for size in sizes_of(each.type)), *strides]
        symbols = dict.fromkeys(size for size in sizes if isinstance(size, Symbol))
        symbols |= dict.fromkeys(sorted(symbols_in(*sizes), key=hash))
        self._declare(main, list(symbols))
        region = self._block(body, list(symbols), "func.return")
        self._define_function(main, name, region)
        main.attributes["res_attrs"] = list(map(_role_attributes, function.roles))
        for attributes, argument, layout in zip(
            main.attributes["arg_attrs"], body.arguments, function.strides, strict=True
        ):
            if hidden := self.expressions.hidden_in([argument.type]):
                attributes["sw.sizes"] = hidden
            if layout is not None:
                attributes["sw.strides"] = list(map(self.expressions.text, layout))
        for position in function.packed:
            main.attributes["arg_attrs"][position]["sw.packed"] = None
        return main

    @staticmethod
    def _define_function(node: Node, name: str, body: Region) -> None:
        signature = body.signature
        node.regions = [body]
        node.attributes |= {
            "sym_name": name,
            "function_type": signature,
            "arg_attrs": [{} for _ in signature.inputs],
            "res_attrs": [{} for _ in signature.results],
        }

    def _drop_unused_helpers(self, region: Region, used: set[Name]) -> None:
        kept = []
        for node in reversed(region.nodes):
            if node not in self._helpers or not used.isdisjoint(node.results):
                kept.append(node)
                used.update(node.operands)
                for inner in node.regions:
                    self._drop_unused_helpers(inner, used)
        region.nodes = kept[::-1]

    def _declare(self, node: Node, symbols: Sequence[Symbol]) -> None:
        for symbol in symbols:
            self.index.introduce(symbol)
        if symbols:
            node.attributes["sw.symbols"] = list(map(self.expressions.declare, symbols))

    def _bind(self, values: Sequence[Value], names: list[Name], symbols: Sequence[Symbol]) -> None:
        """Name the values, and take each of the symbols from where it first stands in a type."""
        self._names.update(zip(values, names, strict=True))
        unbound = set(symbols)
        for value, name in zip(values, names, strict=True):
            metadata = None
            for position, size in enumerate(sizes_of(value.type)):
                if not isinstance(size, Symbol) or size not in unbound:
                    continue
                unbound.remove(size)
                hint, rank = self.expressions(size), len(value.shape)
                if isinstance(value.type, Index):
                    source, name.hint = name, hint
                elif position < rank:
                    dialect = "memref" if isinstance(value.type, MemRef) else "tensor"
                    operands = [name, self.index(position)]
                    source = self.helper(f"{dialect}.dim", operands, INDEX, hint)
                else:
                    metadata = metadata or self._metadata(name, value.memref)
                    source = metadata[2 + position if position < 2 * rank else 1]
                self.index.bind(size, source)

    def _metadata(self, name: Name, type: MemRef) -> list[Name]:
        """The base buffer, the offset, the sizes and the strides."""
        base = MemRef((), type.element, is_packed=type.is_packed)
        self.helper("memref.extract_strided_metadata", [name], base)
        results = self._region.nodes[-1].results
        results += [Name(INDEX) for _ in range(1 + 2 * type.rank)]
        return results

    @contextmanager
    def _inside(self, region: Region) -> Iterator[None]:
        outer, self._region = self._region, region
        with self.index.scope(), self.expressions.scope():
            yield
        self._region = outer

    def _block(
        self, block: Block, symbols: Sequence[Symbol], terminator: str, types: Sequence[Any] = ()
    ) -> Region:
        region = Region([Name(argument.type) for argument in block.arguments])
        with self._inside(region):
            self._bind(block.arguments, region.arguments, symbols)
            for op in block.ops:
                self._op(op)
            results = self._passed(list(map(self.name, block.results)), types)
            region.nodes.append(Node(terminator, [results]))
        return region

    def _passed(self, names: list[Name], types: Sequence[Any]) -> list[Name]:
        """The values, the last of them cast to the types. MLIR passes on only identical types."""
        passed = list(names)
        for k, type in enumerate(types, len(names) - len(types)):
            if str(names[k].type) != str(type):
                dialect = "memref" if isinstance(type, MemRef) else "tensor"
                passed[k] = self._implicit(self.helper(f"{dialect}.cast", [names[k]], type))
        return passed

    def _op(self, op: Op) -> None:
        syntax, symbols = syntax_of(op), op.defined_symbols
        name = syntax.name.replace("mhlo.", f"{self.dialect}.", syntax.name.startswith("mhlo."))
        node = Node(name, results=[Name(result.type) for result in op.results], source=op.location)
        self._declare(node, symbols)
        syntax.write(self, op, node)
        is_loop = isinstance(op, mhlo.While | scf.While | scf.For)
        carried = [each.type for each in op.results] if is_loop or isinstance(op, Branch) else []
        if is_loop:
            node.groups[-1] = self._passed(node.groups[-1], carried)
        for k, block in enumerate(op.regions):
            types = () if isinstance(op, mhlo.While) and k == 0 else carried
            node.regions.append(self._block(block, symbols, self._terminator(op, k), types))
        self.reveal(node, "sw.arguments", (x for each in node.regions for x in each.arguments))
        if syntax.is_custom_call:
            self._make_custom_call(node, op)
        self._region.nodes.append(node)
        self._bind(op.results, node.results, symbols)

    def _terminator(self, op: Op, region: int) -> str:
        if isinstance(op, scf.While) and region == 0:
            return "scf.condition"
        if isinstance(op, scf.Parallel):
            return "scf.reduce"
        return "scf.yield" if op.name.startswith("scf.") else f"{self.dialect}.return"

    def _make_custom_call(self, node: Node, op: Op) -> None:
        node.attributes["call_target_name"], node.name = node.name, f"{self.dialect}.custom_call"
        if op.has_effects:
            node.attributes["has_side_effect"] = True
        if not node.regions:
            return
        # A custom call has no regions: it calls functions, which take what they need from outside.
        inner = [each for region in node.regions for each in region.walk()]
        regions = [*node.regions, *(region for each in inner for region in each.regions)]
        defined = {x for each in inner for x in each.results}
        defined.update(x for each in regions for x in each.arguments)
        captured = list(
            dict.fromkeys(x for each in inner for x in each.operands if x not in defined)
        )
        if captured:
            node.groups.append(captured)
            node.attributes["sw.captured"] = number(len(captured))
        node.attributes["called_computations"] = []
        for region in node.regions:
            region.arguments += captured
            region.nodes[-1].name, name = "func.return", f"region{len(self._globals)}"
            self._globals.append(Node("func.func"))
            self._define_function(self._globals[-1], name, region)
            node.attributes["called_computations"].append(Reference(name))
        node.regions = []


def _role_attributes(role: Role) -> dict[str, Attribute]:
    if isinstance(role, Viewed):
        return {"sw.view": None}
    if not isinstance(role, Returned):
        return {"sw.writes": number(role.argument)}
    is_permuted = role.order and role.order != tuple(sorted(role.order))
    order = {"sw.order": IntegerArray(role.order)} if role.order and is_permuted else {}
    return order | dict.fromkeys(["sw.hidden"] * role.hidden)
