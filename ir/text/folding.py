"""The ops of MLIR that the IR does without: index arithmetic, calls and tuples."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core import Value, VerifyError, require
from ..dialects import func, mhlo, tensor
from ..dialects.bases import check_axes
from ..sizes import Size, floordiv, maximum, minimum, mod
from ..types import I32, INDEX, Tensor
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
    size = _extent(reader.operands(node, 1)[0], integer(node.attribute("dimension")))
    value = reader.build(mhlo.Convert(tensor.size_value(reader.build, size), I32))
    return reader.as_results(node, [value])


@folds("memref.extract_strided_metadata")
def _metadata(reader: Reader, node: Node) -> list[Any]:
    type = reader.operands(node, 1)[0].memref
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
    return [reader.operands(node, 1)[0]] if "sw.implicit" in node.attributes else None


@folds("mhlo.constant")
def _implicit_shape(reader: Reader, node: Node) -> list[Any] | None:
    return [integers(node.attribute("value"))] if "sw.implicit" in node.attributes else None


@folds("func.call", "mhlo.composite")
def _call(reader: Reader, node: Node) -> list[Any]:
    callee = reader.member(node.attributes.get("decomposition") or node.attribute("callee"))
    declared = callee.attribute("function_type")
    require(declared == node.signature, f"the callee is {declared}, not {node.signature}")
    if reader.read_callee is None or "no_inline" not in callee.attributes:
        return reader.call(callee, reader.flattened(node.operands))
    count = node.signature.inputs.count(INDEX)
    sizes, inputs = map(reader.size, node.operands[:count]), reader.flattened(node.operands[count:])
    call = func.Call(tuple(sizes), inputs, reader.read_callee(callee))
    return reader.as_results(node, reader.emit(call))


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
