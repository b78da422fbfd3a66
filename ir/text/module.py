"""A parsed module, and its main function as a function of the IR."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from ..core import Function, Returned, Role, Viewed, Written, require
from ..sizes import Sizes, symbols_in
from ..types import INDEX, Index, Tensor
from ..verify import Fault, verify
from .attributes import expect, integer, integers
from .reader import Reader, TextLocation, blaming
from .tree import Attribute, FunctionType, MLIRError, Node, leaves


class Module:
    """`main` is the function of that name, or else the only public one."""

    def __init__(self, node: Node) -> None:
        self.name = str(node.attributes.get("sym_name", "main"))
        self._members: dict[str, Node] = {}
        self._callees: dict[Node, Function] = {}
        for member in node.regions[0].nodes:
            with blaming(member):
                name = expect(member.attribute("sym_name"), str)
                require(name not in self._members, f"@{name} is defined twice")
            self._members[name] = member
        functions = {key: each for key, each in self._members.items() if each.name == "func.func"}
        public = [x for x in functions.values() if x.attributes.get("sym_visibility") != "private"]
        if "main" not in functions and len(public) != 1:
            raise MLIRError(node.position, "expected a function named @main")
        self.main = functions.get("main") or public[0]
        with blaming(self.main):
            self.signature: FunctionType = expect(
                self.main.attribute("function_type"), FunctionType
            )

    def read(self, trusted: bool, shapes: Sequence[Sizes] | None = None) -> Function:
        """The verified main function. `shapes` replaces what it says of its arguments' sizes."""
        reader = self._reader(trusted)
        with blaming(self.main):
            reader.declare(self.main)
            types, strides, packed = self._arguments(reader)
            if not trusted:
                self._check_boundary(types)
                strides, packed = [None] * len(types), []
            if shapes is not None:
                given = dict(zip(leaves([x.shape for x in types]), leaves(shapes), strict=True))
                reader.symbols.update({key: given.get(x, x) for key, x in reader.symbols.items()})
                types = list(map(Tensor.with_shape, types, shapes))
            body = reader.build.region(
                types, lambda *values: leaves(reader.call(self.main, values))
            )
            results = zip(self.signature.results, _attributes(self.main, "res_attrs"), strict=False)
            roles = (_role(attributes) for type, attributes in results for _ in leaves(type))
            function = Function(self.name, body, tuple(strides), tuple(roles), tuple(packed))
            try:
                verify(function)
            except Fault as fault:
                where = fault.location if isinstance(fault.location, TextLocation) else self.main
                raise MLIRError(where.position, fault.problem) from None
        return function

    def _reader(self, trusted: bool) -> Reader:
        reader = Reader(self._members, trusted)
        reader.read_callee = self._callee if trusted else None
        return reader

    def _callee(self, node: Node) -> Function:
        """An outlined function. Its indices are the symbols that it declares."""
        if node not in self._callees:
            (reader := self._reader(trusted=True)).declare(node)
            indices = list(map(Index, reader.declared[node]))
            written = expect(node.attribute("function_type"), FunctionType).inputs
            stated = zip(written, _attributes(node, "arg_attrs"), strict=False)
            arrays = [reader.revealed([type], each.get("sw.sizes"))[0] for type, each in stated]
            types = [*indices, *arrays[len(indices) :]]
            body = reader.build.region(types, lambda *values: leaves(reader.call(node, values)))
            roles = (Returned(),) * len(body.results)
            self._callees[node] = Function("outlined", body, (None,) * len(types), roles)
        return self._callees[node]

    def _arguments(self, reader: Reader) -> tuple[list[Any], list[Sizes | None], list[int]]:
        types: list[Any] = []
        strides: list[Sizes | None] = []
        packed: list[int] = []
        for type, stated in zip(
            self.signature.inputs, _attributes(self.main, "arg_attrs"), strict=False
        ):
            found = reader.revealed(list(leaves(type)), stated.get("sw.sizes"))
            layout = tuple(map(reader.expression, expect(stated.get("sw.strides", []), list)))
            packed += [len(types)] * ("sw.packed" in stated)
            types += found
            strides += [layout or None] * len(found)
        return types, strides, packed

    def _check_boundary(self, arguments: list[Any]) -> None:
        for type in leaves([arguments, self.signature.results]):
            is_array = isinstance(type, Tensor) and type.element is not INDEX
            require(is_array, f"can take and return only tensors of numbers, not {type}")
        sizes = [size for type in arguments for size in type.shape]
        require(symbols_in(*sizes) <= set(sizes), "each symbol must be the size of some argument")


def _attributes(function: Node, key: str) -> Iterator[dict[str, Attribute]]:
    """Those of each argument or each result, and then none for ever."""
    stated = expect(function.attributes.get(key, []), list)
    return itertools.chain((expect(each, dict) for each in stated), itertools.repeat({}))


def _role(attributes: dict[str, Attribute]) -> Role:
    if "sw.writes" in attributes:
        return Written(integer(attributes["sw.writes"]))
    order = integers(attributes["sw.order"]) if "sw.order" in attributes else None
    return Viewed() if "sw.view" in attributes else Returned(order, "sw.hidden" in attributes)
