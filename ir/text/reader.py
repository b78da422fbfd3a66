"""From the tree to the IR. Calls are inlined, tuples flattened, and index arithmetic folded."""

from __future__ import annotations

import dataclasses
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from ..builder import Builder
from ..constants import constant_array
from ..core import (
    Block,
    Function,
    Location,
    Op,
    Returned,
    Role,
    Value,
    Values,
    VerifyError,
    Viewed,
    Written,
    require,
)
from ..dialects import scf, tensor
from ..dialects.flow import Branch
from ..sizes import Expr, Size, Sizes, Symbol, symbols_in
from ..types import INDEX, Index, MemRef, Tensor, sizes_of
from ..verify import Fault, verify
from . import folding
from .expressions import filled, read_declaration, read_size, unknown_count
from .fields import expect, integer, integers
from .syntax import syntax_named
from .tree import (
    UNKNOWN,
    Attribute,
    MLIRError,
    Name,
    Node,
    Reference,
    Region,
    TextType,
    TupleType,
    as_mhlo,
)
from .untrusted import Undecided, admit

# What an SSA name stands for: a value, a size, or a tuple of them.
Meaning: TypeAlias = Any

_TERMINATORS = ("func.return", "mhlo.return", "scf.yield", "scf.condition", "scf.reduce")
_MOST_OPS = 10**6


class SizeMismatch(MLIRError):
    """An op is ill-typed unless some of the sizes behind its `?` are equal."""


def leaves(tree: Any) -> Iterator[Any]:
    """The values in nested tuples, or the types in nested tuple types."""
    if isinstance(tree, tuple | list | TupleType):
        for item in tree.items if isinstance(tree, TupleType) else tree:
            yield from leaves(item)
    else:
        yield tree


def nested(type: TextType, items: Iterator[Any]) -> Any:
    if isinstance(type, TupleType):
        return tuple([nested(item, items) for item in type.items])
    return next(items)


class Reader:
    """Unless the text is `trusted`, it must be of the mhlo stage, and its claims are checked."""

    def __init__(self, module: Node, trusted: bool = True) -> None:
        self.build, self._module, self._trusted = Builder(Block()), module, trusted
        self.meanings: dict[Name, Meaning] = {}
        self.declared: dict[Node, list[Symbol]] = {}
        self._symbols: ChainMap[str, Size] = ChainMap()
        self._callers: list[Node] = []
        self._count = 0
        self._nodes: dict[Location, Node] = {}
        self._globals = {
            node.attributes["sym_name"]: node
            for node in module.regions[0].nodes
            if isinstance(node.attributes.get("sym_name"), str)
        }

    @property
    def main(self) -> Node:
        """The function named `main`, or else the only public one."""
        public = [
            node
            for node in self._globals.values()
            if node.name == "func.func" and node.attributes.get("sym_visibility") != "private"
        ]
        if "main" not in self._globals and len(public) != 1:
            raise MLIRError(self._module.position, "expected a function named @main")
        return self._globals.get("main") or public[0]

    def function(self, shapes: Sequence[Sizes] | None = None) -> Function:
        """The main function. `shapes` replaces whatever it says of its arguments' sizes."""
        with self._blaming(main := self.main):
            require(main.name == "func.func" and len(main.regions) == 1, "is not a function")
            self._declare(main)
            types, strides = self._arguments(main, shapes)
            body = self.build.region(types, lambda *values: leaves(self.call(main, values)))
            results = list(
                zip(main.regions[0].nodes[-1].operands, _each(main, "res_attrs"), strict=False)
            )
            roles = (_role(attributes) for name, attributes in results for _ in leaves(name.type))
            name = str(self._module.attributes.get("sym_name", "main"))
            function = Function(name, body, strides, tuple(roles))
            try:
                verify(function)
            except Fault as fault:
                node = self._nodes.get(fault.location or Location("", 0), main)
                raise MLIRError(node.position, fault.problem) from None
        return function

    def _arguments(self, main: Node, shapes: Sequence[Sizes] | None) -> tuple[list[Any], Any]:
        types: list[Any] = []
        strides: list[Sizes | None] = []
        for name, attributes in zip(
            main.regions[0].arguments, _each(main, "arg_attrs"), strict=False
        ):
            found = self._revealed(attributes.get("sw.sizes"), list(leaves(name.type)))
            layout = attributes.get("sw.strides") if self._trusted else None
            types += found
            strides += [layout and tuple(map(self.expression, expect(layout, list)))] * len(found)
        if not self._trusted:
            self._check_boundary(main, types)
        if shapes is None:
            return types, tuple(strides)
        for type, shape in zip(types, shapes, strict=True):
            named = dict(zip(type.shape, shape, strict=True))
            self._symbols.update(
                {key: named.get(size, size) for key, size in self._symbols.items()}
            )
        return list(map(Tensor.with_shape, types, shapes)), (None,) * len(types)

    @staticmethod
    def _check_boundary(main: Node, arguments: list[Any]) -> None:
        for type in (*arguments, *leaves(main.attribute("function_type").results)):
            is_array = isinstance(type, Tensor) and type.element is not INDEX
            require(is_array, f"can take and return only tensors of numbers, not {type}")
        sizes = [size for type in arguments for size in type.shape]
        require(symbols_in(*sizes) <= set(sizes), "each symbol must be the size of some argument")

    @property
    def has_dynamic_arguments(self) -> bool:
        return bool(unknown_count(leaves(self.main.attribute("function_type").inputs)))

    def global_named(self, reference: Attribute) -> Node:
        name = expect(reference, Reference).name
        require(name in self._globals, f"@{name} is not defined")
        return self._globals[name]

    def call(self, callee: Node, values: Iterable[Meaning]) -> list[Meaning]:
        """Inline a function, given its arguments with their tuples flattened."""
        require(callee.name == "func.func" and callee.regions[0].nodes, "the callee has no body")
        require(callee not in self._callers, "recursive calls are unsupported")
        self._callers.append(callee)
        results = self._inline(callee.regions[0], values)
        self._callers.pop()
        declared, end = callee.attribute("function_type"), callee.regions[0].nodes[-1]
        with self._blaming(end):
            require(as_mhlo(end.name) in _TERMINATORS, "a function must end with a return")
            found = dataclasses.replace(declared, results=end.signature.inputs)
            require(found == declared, f"the function is declared as {declared}, but is {found}")
        return results

    def _inline(self, region: Region, values: Iterable[Meaning]) -> list[Meaning]:
        given = (x.symbol if isinstance(x.type, Index) else x for x in values)
        self.meanings.update((name, nested(name.type, given)) for name in region.arguments)
        self._symbols, results = self._symbols.new_child(), []
        for node in region.nodes:
            with self._blaming(node):
                if as_mhlo(node.name) in _TERMINATORS:
                    require(node is region.nodes[-1], "must come last in its region")
                    self.flattened(node.operands)
                    results = [self.meanings[name] for name in node.operands]
                else:
                    self._node(node)
        self._symbols = self._symbols.parents
        return results

    @contextmanager
    def _blaming(self, node: Node) -> Iterator[None]:
        try:
            yield
        except MLIRError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, StopIteration) as error:
            # Ops trust their builders to give them fields of the right kinds. Text may not.
            problem = str(error) if isinstance(error, VerifyError) else f"is malformed ({error})"
            problem = f"'{node.name}' op: {problem.split(' op: ', 1)[-1]}"
            kind = SizeMismatch if isinstance(error, Undecided) else MLIRError
            raise kind(node.position, problem) from None
        except RecursionError:
            raise MLIRError(node.position, "the text is nested too deeply") from None

    def _declare(self, node: Node) -> None:
        self.declared[node] = []
        for declaration in expect(node.attributes.get("sw.symbols", []), list):
            name, symbol = read_declaration(declaration, self._symbols)
            if not self._trusted and node.name != "arith.index_cast":
                symbol = Symbol()  # Only a cast checks its range. Any other symbol is an extent.
            self._symbols[name] = symbol
            self.declared[node].append(symbol)

    def _node(self, node: Node) -> None:
        self._count += 1
        require(self._count < _MOST_OPS, "the program is too large once its calls are inlined")
        self._declare(node)
        location = Location(f"<mlir, column {node.position.column}>", node.position.line)
        self._nodes[location], self.build.location = node, location
        results = folding.fold(self, node)
        if results is None:
            op = self._op(node)
            self.build.location = location
            values = folding.adapt(self, node, op)
            types = self.written_types(node)
            require(len(values) == len(types), f"gives {len(values)} results, not {len(types)}")
            flat = iter([self.conformed(*pair) for pair in zip(values, types, strict=True)])
            results = [nested(name.type, flat) for name in node.results]
        require(len(results) == len(node.results), f"gives {len(results)} results")
        self.meanings.update(zip(node.results, results, strict=True))

    def _op(self, node: Node) -> Op:
        name, target = as_mhlo(node.name), folding.target_of(node)
        if target.startswith("sw."):
            # The values that its functions take from outside are not operands of the op itself.
            count = len(node.operands) - integer(node.attributes.get("sw.captured", folding.ZERO))
            declared, node = self.declared[node], dataclasses.replace(node)
            node.attributes = node.attributes | {"sw.captured": node.operands[count:]}
            name, node.groups, self.declared[node] = target, [node.operands[:count]], declared
        syntax = syntax_named(name, node)
        if syntax is None:
            what = f"custom-call target '{target}'" if target else f"op '{node.name}'"
            raise MLIRError(node.position, f"the {what} is unknown or unsupported")
        return syntax.read(self, node)

    def emit(self, op: Op) -> Values:
        return self.build.emit(op) if self._trusted else admit(op, self.build)

    def conformed(self, value: Value, written: Any) -> Meaning:
        """A result, checked against the type that the text gives it."""
        found = value.type
        if isinstance(found, Index) and written is INDEX:
            return found.symbol
        if found == written:
            return value
        mismatch = f"the result has type {found}, not {written}"
        require(isinstance(found, Tensor | MemRef) and isinstance(written, type(found)), mismatch)
        if isinstance(found, MemRef):
            found, written = (
                MemRef(x.shape, x.element, (x.strides, x.offset)) for x in (found, written)
            )
        require((len(value.shape), value.element) == (written.rank, written.element), mismatch)
        pairs = list(zip(sizes_of(found), sizes_of(written), strict=True))
        stated = tuple(size if isinstance(entry, Expr) else entry for size, entry in pairs)
        require(
            all(a == b or isinstance(a, Expr) for (a, _), b in zip(pairs, stated, strict=True)),
            mismatch,
        )
        if isinstance(found, Tensor) and stated != found.shape:
            return self.emit(tensor.Cast(value, stated))[0]
        return value

    def value(self, name: Name) -> Value:
        meaning = self.meanings[name]
        if not isinstance(meaning, Value):
            raise VerifyError(f"cannot take a {name.type} here")
        return meaning

    def flattened(self, names: Iterable[Name]) -> Values:
        values = tuple(leaves([self.meanings[name] for name in names]))
        require(all(isinstance(each, Value) for each in values), "cannot pass on an index")
        return values

    def size(self, name: Name) -> Size:
        require(name.type is INDEX, f"expected an index, got {name.type}")
        size: Size = self.meanings[name]
        return size

    def shape(self, name: Name) -> Sizes:
        meaning = self.meanings[name]
        require(isinstance(name.type, Tensor) and name.type.rank == 1, "a shape must have rank 1")
        if isinstance(meaning, tuple):
            return meaning
        require(meaning.element.kind in "iu", "a shape must hold integers")
        if (sizes := constant_array(meaning)) is None:
            raise Undecided("the shape must be known before the call")
        return tuple(sizes.tolist())

    def expression(self, text: Attribute) -> Size:
        return read_size(text, self._symbols)

    def _revealed(
        self, expressions: Attribute, types: Sequence[Any], likely: Sequence[Value] = ()
    ) -> list[Any]:
        """The types with what each `?` stands for: as stated, or as in `likely`, or a new symbol."""
        count = unknown_count(types)
        if expressions is not None:
            require(len(expect(expressions, list)) == count, f"expected {count} size expressions")
            sizes = list(map(self.expression, expressions))
        elif [(len(x.shape), x.element) for x in likely] == [_kind(type) for type in types]:
            pairs = (
                zip(a.shape, b.shape, strict=True)
                for a, b in zip(likely, types, strict=True)
                if a.shape
            )
            sizes = [size for pair in pairs for size, entry in pair if entry is UNKNOWN]
        else:
            sizes = []
        remaining = iter([*sizes, *(Symbol() for _ in range(count - len(sizes)))])
        return [filled(type, remaining) for type in types]

    def written_types(self, node: Node) -> tuple[Any, ...]:
        return tuple(leaves([name.type for name in node.results]))

    def result_types(self, node: Node) -> tuple[Any, ...]:
        likely = [self.meanings[name] for name in node.operands[:1]]
        if node.regions and node.regions[0].nodes:
            ends = [self.flattened(each.nodes[-1].operands) for each in node.regions if each.nodes]
            is_agreed = len({tuple(x.type for x in end) for end in ends}) == 1
            likely = list(ends[0]) if is_agreed else []
        elif not node.name.endswith(".cast"):
            likely = []
        stated = node.attributes.get("sw.results")
        return tuple(self._revealed(stated, self.written_types(node), likely))

    def regions(self, node: Node, kind: type[Op]) -> list[Block]:
        regions, captured = node.regions, node.attributes.get("sw.captured", [])
        if kind.region_fields and "called_computations" in node.attributes:
            callees = map(self.global_named, node.attributes["called_computations"])
            regions = [callee.regions[0] for callee in callees]
        own = [region.arguments[: len(region.arguments) - len(captured)] for region in regions]
        written = [list(leaves([name.type for name in names])) for names in own]
        is_counted = issubclass(kind, scf.For | scf.Parallel)
        index = (
            [Index((*self.declared[node], folding.index_of(self, node))[0])] if is_counted else []
        )
        passed = self.flattened(x for x in node.operands if x.type is not INDEX) if regions else ()
        likely = [] if issubclass(kind, Branch) else [*map(Value, index), *passed] * len(regions)
        types = iter(
            self._revealed(node.attributes.get("sw.arguments"), list(leaves(written)), likely)
        )
        extra = self.flattened(captured)
        return [
            self.build.region(
                [index[0] if type is INDEX else type for _, type in zip(each, types, strict=False)],
                lambda *values, region=region: leaves(self._inline(region, values + extra)),
            )
            for region, each in zip(regions, written, strict=True)
        ]


def _kind(type: Any) -> tuple[int, Any]:
    return len(getattr(type, "shape", ())), type.element


def _each(function: Node, key: str) -> Iterator[dict[str, Attribute]]:
    """The attributes of each argument or each result, and then none for ever."""
    yield from (expect(each, dict) for each in expect(function.attributes.get(key, []), list))
    while True:
        yield {}


def _role(attributes: dict[str, Attribute]) -> Role:
    if "sw.writes" in attributes:
        return Written(integer(attributes["sw.writes"]))
    order = integers(attributes["sw.order"]) if "sw.order" in attributes else None
    return Viewed() if "sw.view" in attributes else Returned(order, "sw.hidden" in attributes)
