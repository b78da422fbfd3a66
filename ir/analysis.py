"""Questions about how values flow, which several passes ask."""

from __future__ import annotations

from collections.abc import Iterator

from .core import Block, Op, Value
from .dialects.bases import View


def inputs_of(op: Op) -> Iterator[Value]:
    """The op's operands, and the values that its regions take from around it."""
    yield from op.operands
    for region in op.regions:
        yield from captured_by(region)


def captured_by(block: Block) -> list[Value]:
    """The values that a block uses and does not define, in order of first use."""
    defined, used = set(block.arguments), list[Value]()
    for op in block.ops:
        used += inputs_of(op)
        defined.update(op.results)
    return [value for value in dict.fromkeys([*used, *block.results]) if value not in defined]


def last_uses(block: Block) -> dict[Value, int]:
    """The position of the last op to use each value; the terminator follows the last op."""
    last = {value: position for position, op in enumerate(block.ops) for value in inputs_of(op)}
    return last | dict.fromkeys(block.results, len(block.ops))


def viewed_base(value: Value) -> Value:
    """The tensor that a value is a view of, through any number of views."""
    while isinstance(value.producer, View) and value.shape:
        value = value.producer.operand
    return value
