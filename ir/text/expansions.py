"""Ops of other producers that we build from our own."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

from ..builder import Builder
from ..core import Op, Value, Values, require
from ..dialects import mhlo
from ..dialects.bases import same_type
from ..host.lapack import import_lapack
from ..types import U64, Element, integer
from . import attributes
from .fields import shaped
from .folding import folds, target_of
from .tree import Node, as_mhlo

if TYPE_CHECKING:
    from .reader import Reader

_RENAMED = {"mhlo.erf": mhlo.ERF, "chlo.tan": mhlo.TAN}
_CALLED_ON_CPUS = {"cpu_lgamma_ffi": mhlo.LGAMMA, "cpu_digamma_ffi": mhlo.DIGAMMA}


def _converted(build: Builder, value: Value, element: Element) -> Value:
    return value if value.element is element else build(mhlo.Convert(value, element))


def _width(element: Element) -> tuple[bool, bool, int]:
    return element.kind == "c", element.kind == "f", element.bits


def widened(reader: Reader, node: Node, op: Op) -> Values:
    """Build an op. MLIR lets a few compute in a wider type than their operands', unlike ours."""
    build = reader.build
    if isinstance(op, mhlo.DotGeneral | mhlo.Convolution):
        wanted = shaped(node).element
        widest = max(wanted, op.lhs.element, op.rhs.element, key=_width)
        lhs, rhs = (_converted(build, each, widest) for each in op.operands)
        (product,) = reader.emit(dataclasses.replace(op, lhs=lhs, rhs=rhs))
        return (_converted(build, product, wanted),)
    if isinstance(op, mhlo.Reduce | mhlo.ReduceWindow):
        wider = {k: each.element for k, each in enumerate(op.body.results)}

        def promoted(values: Values) -> Values:
            return tuple(
                _converted(build, each, wider[k]) if _promotes(each.element, wider.get(k)) else each
                for k, each in enumerate(values)
            )

        op = dataclasses.replace(
            op, inputs=promoted(op.inputs), init_values=promoted(op.init_values)
        )
    return reader.emit(op)


def _promotes(element: Element, to: Element | None) -> bool:
    return to is not None and element.kind == to.kind and element.bits < to.bits


def _as_op(reader: Reader, node: Node, op: Op) -> list[Any]:
    return reader.as_results(node, widened(reader, node, op))


@folds(*_RENAMED)
def _renamed(reader: Reader, node: Node) -> list[Any]:
    primitive = _RENAMED[as_mhlo(node.name)]
    return _as_op(reader, node, primitive(*reader.flattened(node.operands)))


@folds("chlo.constant")
def _constant(reader: Reader, node: Node) -> list[Any]:
    return _as_op(reader, node, mhlo.Constant(attributes.literal(node.attribute("value")).value))


@folds("mhlo.dot")
def _dot(reader: Reader, node: Node) -> list[Any]:
    lhs, rhs = reader.operands(node, 2)
    return _as_op(reader, node, mhlo.DotGeneral(lhs, rhs, (lhs.tensor.rank - 1,), (0,)))


@folds("mhlo.broadcast")
def _broadcast(reader: Reader, node: Node) -> list[Any]:
    (operand,), added = (
        reader.operands(node, 1),
        attributes.integers(node.attribute("broadcast_sizes")),
    )
    shape = added + operand.shape
    return _as_op(
        reader, node, mhlo.BroadcastInDim(operand, shape, tuple(range(len(added), len(shape))))
    )


@folds("chlo.mulhi")
def _high_half_of_product(reader: Reader, node: Node) -> list[Any]:
    build, (x, y) = reader.build, reader.operands(node, 2)
    element = same_type(x, y).element
    require(element.kind in "iu", f"is not defined on {element}")
    wide = U64 if element.bits == 64 else integer(64, element.kind == "i")
    x, y = (_converted(build, each, wide) for each in (x, y))

    def apply(primitive: mhlo.Primitive, left: Value, right: Value | int) -> Value:
        if isinstance(right, int):
            right = build(mhlo.BroadcastInDim(build(mhlo.constant(right, wide)), x.shape, ()))
        return build(primitive(left, right))

    def halves(word: Value) -> tuple[Value, Value]:
        return apply(mhlo.SHIFT_RIGHT_LOGICAL, word, 32), apply(mhlo.AND, word, 2**32 - 1)

    def multiply_add(left: Value, right: Value, addend: Value | int) -> Value:
        return apply(mhlo.ADD, apply(mhlo.MULTIPLY, left, right), addend)

    if element.bits < 64:
        high = apply(mhlo.SHIFT_RIGHT_LOGICAL, apply(mhlo.MULTIPLY, x, y), element.bits)
    else:
        (a, b), (c, d) = halves(x), halves(y)
        carry, middle = halves(multiply_add(a, d, halves(multiply_add(b, d, 0))[0]))
        high = apply(mhlo.ADD, multiply_add(a, c, carry), halves(multiply_add(b, c, middle))[0])
        # Read as unsigned, a negative factor is too large by 2**64.
        for one, other in ((x, y), (y, x)) if element.kind == "i" else ():
            excess = apply(mhlo.AND, apply(mhlo.SHIFT_RIGHT_ARITHMETIC, one, 63), other)
            high = apply(mhlo.SUBTRACT, high, excess)
    return reader.as_results(node, [_converted(build, high, element)])


@folds("sdy.sharding_constraint")
def _on_one_device(reader: Reader, node: Node) -> list[Any]:
    return reader.as_results(node, reader.operands(node, 1))


@folds("mhlo.custom_call")
def _call_from_jax(reader: Reader, node: Node) -> list[Any] | None:
    target = target_of(node)
    given = node.attributes.get("mhlo.backend_config", node.attributes.get("backend_config"))
    config = given if isinstance(given, dict) else {}
    if target == "Sharding":
        return _on_one_device(reader, node)
    if target == "ApproxTopK":
        return _exact_top_k(reader, node, attributes.integer(config.get("reduction_dim")))
    if target in _CALLED_ON_CPUS:
        operand = reader.operands(node, 1)
        return reader.as_results(node, reader.emit(_CALLED_ON_CPUS[target](*operand)))
    if not target.startswith("lapack_"):
        return None
    numbers = {key: int(attributes.literal(value).value) for key, value in config.items()}
    operands = reader.flattened(node.operands)
    values = import_lapack(reader.build, target, operands, node.result_leaves, numbers)
    return None if values is None else reader.as_results(node, values)


def _exact_top_k(reader: Reader, node: Node, axis: int) -> list[Any]:
    (comparator,), shape = reader.regions(node, mhlo.Sort), shaped(node).shape
    inputs = reader.flattened(node.operands[: len(node.results)])
    box = (0,) * len(shape), shape, (1,) * len(shape)
    ordered = reader.emit(mhlo.Sort(inputs, axis, comparator))
    return reader.as_results(node, [reader.emit(mhlo.Slice(each, *box))[0] for each in ordered])
