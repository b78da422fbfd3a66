"""The syntax of the ops that call out of compiled code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...core import Op, require
from ...dialects import calls, derivatives, func, mhlo
from .. import codecs
from ..attributes import expect, member
from ..fields import ABSENT, Coded, Field, FromResults
from ..syntax import declare, is_symbolic
from ..tree import Attribute, Name, Node, Opaque, Reference

if TYPE_CHECKING:
    from ..reader import Reader
    from ..writer import Writer


class _Aliases(Field):
    """The operands that a custom call updates, which are its first results."""

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.attributes["has_side_effect"] = True
        if value:
            node.attributes["output_operand_aliases"] = [
                Opaque(
                    "mhlo.output_operand_alias",
                    f"output_tuple_indices = {[k] if len(node.results) > 1 else []}, "
                    f"operand_index = {position}, operand_tuple_indices = []",
                )
                for k, position in enumerate(value)
            ]

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        aliases = expect(node.attributes.get("output_operand_aliases", []), list)
        updated = sorted(
            (
                (*member(body, "output_tuple_indices"), 0)[0],
                member(body, "operand_index"),
            )
            for body in (expect(each, Opaque).body for each in aliases)
        )
        leading = [result for result, _ in updated] == list(range(len(updated)))
        require(leading, "only the first results can be updated operands")
        return tuple((*operand, 0)[0] for _, operand in updated)


class _ReturnedTypes(FromResults):
    """The results of a custom call, less its updated operands."""

    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        updated = expect(node.attributes.get("output_operand_aliases", []), list)
        return super().read(reader, node, key, operands)[len(updated) :]


class _Callee(Field):
    """`folding.py` reads it, with the rest of the call."""

    def write(self, writer: Writer, node: Node, key: str, value: Any) -> None:
        node.attributes[key] = writer.callee(value)


declare(func.Call, segments=False, callee=_Callee())


def _target_name(attribute: Attribute, reader: Reader) -> str:
    return str(attribute.name if isinstance(attribute, Reference) else expect(attribute, str))


declare(
    mhlo.CustomCall,
    call_target_name=Coded(lambda name, _: name, _target_name),
    types=_ReturnedTypes(tuple, hides_sizes=True),
    updated=_Aliases(),
    backend_config=Coded(
        lambda config, _: config or ABSENT, lambda found, _: found if isinstance(found, str) else ""
    ),
)


def _moves_static_shapes(op: Op) -> bool:
    return not any(is_symbolic(value.shape) for value in (*op.operands, *op.results))


_RECEIVED = FromResults(lambda types: types[:-1], hides_sizes=True)
declare(mhlo.Infeed, when=_moves_static_shapes, types=_RECEIVED)
declare(mhlo.Infeed, "sw.dynamic.mhlo.infeed", types=_RECEIVED)
declare(mhlo.Outfeed, when=_moves_static_shapes)
declare(calls.CustomCall, types=codecs.DATA)
declare(mhlo.ArmExit, types=codecs.DATA)


class _UfuncTypes(FromResults):
    def read(self, reader: Reader, node: Node, key: str, operands: list[Name]) -> Any:
        types = super().read(reader, node, key, operands)
        return types[:-1] if node.attributes.get("sw.reports_invalid") else types


declare(mhlo.Ufunc, types=_UfuncTypes(tuple, hides_sizes=True))
declare(derivatives.PushForward)
declare(derivatives.PullBack)
declare(derivatives.CustomVjp)
