"""The ops of MLIR that the IR does without: index arithmetic, calls, tuples and a few aliases."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core import Op, Value, Values, VerifyError, require
from ..dialects import mhlo, tensor
from ..dialects.bases import check_axes
from ..lapack import import_lapack
from ..sizes import Size, floordiv, maximum, minimum, mod
from ..types import I32, INDEX, Element, Tensor
from .attributes import expect, integer, integers, literal
from .fields import shaped
from .tree import Name, Node, Reference, TupleType, as_mhlo

if TYPE_CHECKING:
    from .reader import Reader

# Gives what each result stands for, or None to leave the node to the op of its name.
Fold: TypeAlias = Callable[["Reader", Node], list[Any] | None]

_FOLDS: dict[str, Fold] = {}
_ARITHMETIC: dict[str, Callable[[Size, Size], Size]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.floordivsi": floordiv,
    "arith.ceildivsi": lambda a, b: -floordiv(-a, b),
    "arith.minsi": minimum,
    "arith.maxsi": maximum,
}


def fold(reader: Reader, node: Node) -> list[Any] | None:
    found = _FOLDS.get(as_mhlo(node.name))
    return found(reader, node) if found else None


def folds(*names: str) -> Callable[[Fold], Fold]:
    def register(function: Fold) -> Fold:
        _FOLDS.update(dict.fromkeys(names, function))
        return function

    return register


def target_of(node: Node) -> str:
    """What a custom call calls, or else nothing."""
    if as_mhlo(node.name) != "mhlo.custom_call":
        return ""
    target = node.attribute("call_target_name")
    return str(target.name if isinstance(target, Reference) else expect(target, str))


def _operands(node: Node, count: int) -> list[Name]:
    require(len(node.operands) == count, f"takes {count} operands")
    return node.operands


@folds("arith.constant")
def _constant(reader: Reader, node: Node) -> list[Any] | None:
    value = literal(node.attribute("value"))
    require(value.type == node.result_type, f"the value is not a {node.result_type}")
    if value.type.element is INDEX:
        return [tuple(value.value.ravel().tolist()) if value.value.ndim else int(value.value)]
    return list(reader.emit(mhlo.Constant(value.value))) if isinstance(value.type, Tensor) else None


def _made_by(name: Name, op: str) -> list[Name]:
    return name.producer.operands if name.producer and name.producer.name == op else []


@folds(*_ARITHMETIC)
def _arithmetic(reader: Reader, node: Node) -> list[Any] | None:
    if node.result_type is not INDEX:
        return None
    left, right = _operands(node, 2)
    match node.name, _made_by(right, "arith.muli"):
        case "arith.subi", [quotient, by] if _made_by(quotient, "arith.floordivsi") == [left, by]:
            return [mod(reader.size(left), reader.size(by))]
    return [_ARITHMETIC[node.name](reader.size(left), reader.size(right))]


def _extent(value: Value, axis: Size) -> Size:
    require(isinstance(axis, int), "the axis must be a constant")
    assert isinstance(axis, int)
    check_axes([axis], len(value.shape), "the axis")
    return value.shape[axis]


@folds("tensor.dim", "memref.dim")
def _dim(reader: Reader, node: Node) -> list[Any]:
    source, axis = _operands(node, 2)
    require(node.result_type is INDEX, "gives an index")
    return [_extent(reader.value(source), reader.size(axis))]


@folds("mhlo.get_dimension_size")
def _dimension_size(reader: Reader, node: Node) -> list[Any]:
    size = _extent(reader.value(*_operands(node, 1)), integer(node.attribute("dimension")))
    value = reader.build(mhlo.Convert(tensor.size_value(reader.build, size), I32))
    return reader.as_results(node, [value])


@folds("memref.extract_strided_metadata")
def _metadata(reader: Reader, node: Node) -> list[Any]:
    type = reader.value(*_operands(node, 1)).memref
    return [None, type.offset, *type.shape, *type.strides]


@folds("tensor.from_elements")
def _shape(reader: Reader, node: Node) -> list[Any] | None:
    if shaped(node).element is not INDEX:
        return None
    require(shaped(node).shape == (len(node.operands),), "needs an operand for each element")
    return [tuple(map(reader.size, node.operands))]


@folds("arith.index_cast")
def _cast_shape(reader: Reader, node: Node) -> list[Any] | None:
    is_shape = isinstance(node.result_type, Tensor)
    return [reader.shape(*_operands(node, 1))] if is_shape else None


@folds("tensor.extract")
def _element(reader: Reader, node: Node) -> list[Any] | None:
    if len(node.operands) < 2:
        return None
    source, index = reader.value(node.operands[0]), tuple(map(reader.size, node.operands[1:]))
    ones = (1,) * len(index)
    (element,) = reader.emit(
        tensor.ExtractSlice(source, index, ones, ones, tuple(range(len(index))))
    )
    return reader.as_results(node, [reader.build(tensor.Extract(element))])


@folds("tensor.cast", "memref.cast")
def _implicit_cast(reader: Reader, node: Node) -> list[Any] | None:
    return [reader.value(*_operands(node, 1))] if "sw.implicit" in node.attributes else None


@folds("func.call", "mhlo.composite")
def _call(reader: Reader, node: Node) -> list[Any]:
    callee = reader.member(node.attributes.get("decomposition") or node.attribute("callee"))
    declared = callee.attribute("function_type")
    require(declared == node.signature, f"the callee is {declared}, not {node.signature}")
    return reader.call(callee, reader.flattened(node.operands))


@folds("mhlo.tuple")
def _tuple(reader: Reader, node: Node) -> list[Any]:
    expected = TupleType(node.signature.inputs)
    require(node.result_type == expected, f"the result has type {expected}")
    return [tuple(reader.meanings[name] for name in node.operands)]


@folds("mhlo.get_tuple_element")
def _tuple_element(reader: Reader, node: Node) -> list[Any]:
    (source,), index = _operands(node, 1), integer(node.attribute("index"))
    if not isinstance(source.type, TupleType):
        raise VerifyError(f"expected a tuple, got {source.type}")
    require(0 <= index < len(source.type.items), f"{source.type} has no element {index}")
    expected = source.type.items[index]
    require(node.result_type == expected, f"the result has type {expected}")
    return [reader.meanings[source][index]]


@folds("mhlo.custom_call")
def _call_from_jax(reader: Reader, node: Node) -> list[Any] | None:
    if (target := target_of(node)) == "Sharding":
        return _on_one_device(reader, node)
    if not target.startswith("lapack_"):
        return None
    given = node.attributes.get("mhlo.backend_config", node.attributes.get("backend_config"))
    config = {
        key: int(value) if isinstance(value, bool) else integer(value)
        for key, value in (given if isinstance(given, dict) else {}).items()
    }
    types, operands = node.result_leaves, reader.flattened(node.operands)
    values = import_lapack(reader.build, target, operands, types, config)
    return None if values is None else reader.as_results(node, values)


@folds("sdy.sharding_constraint")
def _on_one_device(reader: Reader, node: Node) -> list[Any]:
    return reader.as_results(node, [reader.value(*_operands(node, 1))])


def _alias(name: str) -> Callable[[Callable[..., Op]], Fold]:
    """An op that is another, which the function gives from the node and its operands."""

    def register(function: Callable[..., Op]) -> Fold:
        def read(reader: Reader, node: Node) -> list[Any]:
            (value,) = widened(reader, node, function(node, *reader.flattened(node.operands)))
            return reader.as_results(node, [value])

        return folds(name)(read)

    return register


@_alias("mhlo.dot")
def _dot(node: Node, lhs: Value, rhs: Value) -> Op:
    return mhlo.DotGeneral(lhs, rhs, (lhs.tensor.rank - 1,), (0,))


@_alias("mhlo.broadcast")
def _broadcast(node: Node, operand: Value) -> Op:
    shape = integers(node.attribute("broadcast_sizes")) + operand.shape
    return mhlo.BroadcastInDim(
        operand, shape, tuple(range(len(shape)))[len(shape) - len(operand.shape) :]
    )


@_alias("mhlo.erf")
def _erf(node: Node, operand: Value) -> Op:
    return mhlo.ERF(operand)


@_alias("chlo.tan")
def _tan(node: Node, operand: Value) -> Op:
    return mhlo.TAN(operand)


@_alias("chlo.constant")
def _chlo_constant(node: Node) -> Op:
    return mhlo.Constant(literal(node.attribute("value")).value)


def _width(element: Element) -> tuple[bool, bool, int]:
    return element.kind == "c", element.kind == "f", element.bits


def widened(reader: Reader, node: Node, op: Op) -> Values:
    """Build an op. MLIR lets a few compute in a wider type than their operands', unlike ours."""

    def converted(value: Value, element: Element) -> Value:
        return value if value.element is element else reader.build(mhlo.Convert(value, element))

    if isinstance(op, mhlo.DotGeneral | mhlo.Convolution):
        wanted = shaped(node).element
        widest = max(wanted, op.lhs.element, op.rhs.element, key=_width)
        op = dataclasses.replace(op, lhs=converted(op.lhs, widest), rhs=converted(op.rhs, widest))
        return (converted(reader.emit(op)[0], wanted),)
    if isinstance(op, mhlo.Reduce | mhlo.ReduceWindow) and len(op.body.results) == len(op.inputs):
        elements = [result.element for result in op.body.results]
        if all(
            a.element.kind == b.kind and a.element.bits <= b.bits
            for a, b in zip(op.inputs, elements, strict=True)
        ):
            inputs, inits = (
                tuple(map(converted, x, elements)) for x in (op.inputs, op.init_values)
            )
            op = dataclasses.replace(op, inputs=inputs, init_values=inits)
    return reader.emit(op)
