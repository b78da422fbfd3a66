"""How an op of the IR corresponds to an op of MLIR. By default that follows from its fields."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..core import OPS, Op, require
from ..sizes import Expr
from . import codecs, fields
from .attributes import integers
from .fields import ABSENT, Field
from .tree import SEGMENTS, Name, Node

if TYPE_CHECKING:
    from .reader import Reader
    from .writer import Writer

_BY_ANNOTATION = {
    "Value": fields.Operands(),
    "Values": fields.Operands(many=True),
    "int": codecs.an_integer(),
    "bool": codecs.BOOLEAN,
    "str": codecs.STRING,
    "tuple[int, ...]": codecs.ARRAY,
    "Symbol": fields.Declared(many=False),
    "tuple[Symbol, ...]": fields.Declared(many=True),
    "type[BaseException]": codecs.ERROR,
}
_BY_NAME = {
    "element": fields.FromResults(lambda types: types[-1].element),
    "type": fields.FromResults(lambda types: types[0], hides_sizes=True),
    "types": fields.FromResults(tuple, hides_sizes=True),
    "lanes": fields.FromResults(lambda types: types[0].lanes),
    "in_place": dataclasses.replace(codecs.BOOLEAN, key="sw.in_place"),
    "callee": fields.OMITTED,
}
# MHLO's sizes are static attributes, those of other dialects are operands of type `index`, and
# those of a custom call are expressions.
_IN_MHLO = {
    "Size": codecs.an_integer(),
    "Sizes": codecs.integer_list(),
    "Axes": codecs.integer_list(),
    "tuple[int, ...]": codecs.integer_list(),
}
_IN_CUSTOM_CALLS = {"Size": codecs.SIZE, "Sizes": codecs.SIZES}
_ELSEWHERE = {
    "Size": fields.Operands(are_sizes=True),
    "Sizes": fields.Operands(many=True, are_sizes=True),
}


def is_symbolic(value: Any) -> bool:
    return any(map(is_symbolic, value)) if isinstance(value, tuple) else isinstance(value, Expr)


class Syntax:
    """One way to write one kind of op. A name that starts with `sw.` is a custom call's target.

    `given` holds the fields that the name implies. `when` and `matches` choose between several ways
    to write an op, and between several ops of one name. With `segments`, MLIR wants to be told how
    the operands are grouped.
    """

    def __init__(
        self,
        kind: type[Op],
        name: str,
        /,
        given: dict[str, Any] | None = None,
        when: Callable[[Any], bool] = lambda op: True,
        matches: Callable[[Node], bool] = lambda node: True,
        segments: bool | None = None,
        **chosen: Field,
    ) -> None:
        self.kind, self.name, self.given = kind, name, given or {}
        self.when, self.matches = when, matches
        self.is_custom_call = name.startswith("sw.")
        is_mhlo = name.startswith(("mhlo.", "chlo."))
        local = _IN_CUSTOM_CALLS if self.is_custom_call else _IN_MHLO if is_mhlo else _ELSEWHERE
        self._declared = {each.name: each for each in dataclasses.fields(kind)}  # type: ignore[arg-type]
        self.fields = {
            key: chosen.get(key)
            or _BY_NAME.get(key)
            or (_BY_ANNOTATION | local).get(str(each.type), codecs.DATA)
            for key, each in self._declared.items()
            if key not in (*self.given, *kind.region_fields)
        }
        variadic = sum(getattr(each, "many", False) for each in self._operand_fields())
        # MHLO's ops split their operands evenly between their lists.
        self.segments = variadic > 1 and not is_mhlo if segments is None else segments

    def _operand_fields(self) -> Iterator[Field]:
        return (each for each in self.fields.values() if isinstance(each, fields.Operands))

    def _key(self, key: str) -> str:
        return f"sw.{key}" if self.is_custom_call else key

    def fits(self, op: Op) -> bool:
        static = (key for key, each in self.fields.items() if each.is_static)
        return self.when(op) and not any(is_symbolic(getattr(op, key)) for key in static)

    def write(self, writer: Writer, op: Op, node: Node) -> None:
        for key, each in self.fields.items():
            value, default = getattr(op, key), self._declared[key].default
            is_extra = self.is_custom_call or key in ("in_place", "reach", "nests", "lanes")
            if not (is_extra and isinstance(each, fields.Coded) and value is default):
                each.write(writer, node, self._key(key), value)
        if self.segments:
            node.record_segments("sw.segments" if self.is_custom_call else SEGMENTS)

    def read(self, reader: Reader, node: Node) -> Op:
        values = dict(self.given)
        remaining = iter(reader.regions(node, self.kind))
        for (key, each), operands in zip(self.fields.items(), self._split(node), strict=True):
            value = each.read(reader, node, self._key(key), operands)
            if value is not ABSENT:
                values[key] = value
            elif self._declared[key].default is dataclasses.MISSING:
                node.attribute(getattr(each, "key", None) or self._key(key))
        for key in self.kind.region_fields:
            many = self._declared[key].type == "Blocks"
            values[key] = tuple(remaining) if many else next(remaining, None)
        is_complete = None not in (values[key] for key in self.kind.region_fields)
        require(is_complete and not any(remaining), "has the wrong number of regions")
        return self.kind(**values)

    def _split(self, node: Node) -> Iterator[list[Name]]:
        operands, counts = node.operands, [each.count(node) for each in self.fields.values()]
        spare, lists = len(operands) - sum(filter(None, counts)), counts.count(None)
        shares = [spare // lists] * lists if lists else []
        segments = node.attributes.get("sw.segments", node.attributes.get(SEGMENTS))
        if lists > 1 and segments is not None:
            grouped = [each.count(node) for each in self._operand_fields()]
            pairs = zip(integers(segments), grouped, strict=False)
            shares = [length for length, count in pairs if count is None]
        require(
            len(shares) == lists and sum(shares) == spare and min(shares, default=0) >= 0,
            f"cannot take {len(operands)} operands",
        )
        for count in counts:
            length = shares.pop(0) if count is None else count
            yield operands[:length]
            operands = operands[length:]


_WRITTEN: dict[type[Op], list[Syntax]] = {}
_READ: dict[str, list[Syntax]] = {}
_derived: Callable[..., Syntax] = functools.cache(Syntax)


def declare(kind: type[Op], name: str | None = None, /, **details: Any) -> None:
    """Of several declarations that fit, the first is used."""
    syntax = Syntax(kind, name or kind.name, **details)
    _WRITTEN.setdefault(kind, []).append(syntax)
    _READ.setdefault(syntax.name, []).append(syntax)


def _dynamic_name(name: str) -> str:
    return f"sw.dynamic.{name}"


def syntax_of(op: Op) -> Syntax:
    """An op whose sizes are too dynamic for MHLO's attributes is a custom call."""
    options = _WRITTEN.get(type(op)) or [_derived(type(op), op.name)]
    found = next((syntax for syntax in options if syntax.fits(op)), None)
    return found or _derived(type(op), _dynamic_name(op.name))


def syntax_named(name: str, node: Node) -> Syntax | None:
    if name in _READ:
        return next((syntax for syntax in _READ[name] if syntax.matches(node)), None)
    kind = OPS.get(name.removeprefix(_dynamic_name("")))
    return _derived(kind, name) if kind else None
