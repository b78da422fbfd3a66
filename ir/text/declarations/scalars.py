"""The syntax of `arith`, `scf` and `vector`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import require
from ...dialects import arith, scf, vector
from ...types import I64, INDEX, Element, Vector
from .. import codecs
from ..attributes import case_of, integer, integers, literal, number
from ..fields import Coded, Field, FromResults
from ..literals import is_splat
from ..syntax import declare
from ..tree import Attribute, Literal, Name, Node, Opaque

if TYPE_CHECKING:
    from ..reader import Reader
    from ..writer import Writer


for _name in (*arith.SIGNATURES, *arith.CASTS):
    declare(
        arith.Cast if _name in arith.CASTS else arith.Apply,
        _name,
        given={"opcode": _name},
        when=lambda op, opcode=_name: op.opcode == opcode,
    )


def _predicate(cases: tuple[str, ...]) -> Coded:
    def decode(attribute: Attribute, reader: Reader) -> str:
        require(0 <= integer(attribute) < len(cases), "is not a known predicate")
        return cases[integer(attribute)]

    return Coded(lambda case, _: number(cases.index(case)), decode)


declare(arith.CmpI, predicate=_predicate(arith.INTEGER_PREDICATES))
declare(arith.CmpF, predicate=_predicate(arith.FLOAT_PREDICATES))
declare(arith.ToIndex, matches=lambda node: node.signature.results == (INDEX,))
declare(arith.FromIndex)


class _Splat(Field):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        type: Any = node.result_type
        shape = (type.lanes,) if isinstance(type, Vector) else ()
        node.attributes[key] = Literal(np.broadcast_to(value, shape), type)

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        found = literal(node.attribute(key))
        require(isinstance(found.type, Element | Vector), "gives a scalar or a vector")
        require(is_splat(found.value), "every lane must have the same value")
        return found.value.flat[0]


class _LaneNumbers(FromResults):
    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.attributes["value"] = Literal(np.arange(value), Vector(value, I64))


def _counts_lanes(node: Node) -> bool:
    value = literal(node.attribute("value"))
    is_vector = isinstance(value.type, Vector) and value.type.element is I64
    if not is_vector or is_splat(value.value):
        return False
    return bool((value.value == np.arange(value.value.size)).all())


declare(vector.Step, matches=_counts_lanes, lanes=_LaneNumbers(lambda types: types[0].lanes))
declare(arith.Constant, value=_Splat())
declare(
    vector.Extract,
    lane=Coded(
        lambda lane, writer: codecs.ARRAY.encode((lane,), writer),
        lambda found, _: (*integers(found), -1)[0],
        key="static_position",
    ),
)
declare(
    vector.Reduction,
    kind=Coded(lambda kind, _: Opaque("vector.kind", kind), lambda found, _: case_of(found)),
)


class _IterationCount(Field):
    """The bounds and the step of a loop that counts from 0."""

    def count(self, node: Node) -> int:
        return 3

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.groups += [*([writer.index(size)] for size in (0, value, 1)), []]

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        lower, upper, step = map(reader.size, operands)
        require((lower, step) == (0, 1), "must count from 0 in steps of 1")
        return upper


declare(scf.For, lanes=codecs.an_integer(I64, "sw.lanes"))
declare(scf.Parallel, segments=True, count=_IterationCount())
