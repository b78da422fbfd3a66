"""Questions about how values flow, which several passes ask."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import TypeVar

from .core import Block, Op, Value
from .dialects.bases import View
from .sizes import Symbol

T = TypeVar("T")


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


def arguments_needed(block: Block, names: Sequence[T]) -> list[list[T]]:
    """For each result of a block, the names of the arguments that it is computed from."""
    bits: dict[Value | Symbol, int] = {value: 1 << k for k, value in enumerate(block.arguments)}
    for op in block.ops:
        sources: set[Value | Symbol] = {*inputs_of(op), *op.used_symbols}
        sources.update(*(each.used_symbols for each in op.nested()))
        needed = functools.reduce(operator.or_, (bits.get(source, 0) for source in sources), 0)
        bits.update(dict.fromkeys((*op.results, *op.defined_symbols), needed))
    return [[names[k] for k in _set_bits(bits.get(result, 0))] for result in block.results]


def _set_bits(number: int) -> Iterator[int]:
    while number:
        yield (position := number.bit_length() - 1)
        number ^= 1 << position


def viewed_base(value: Value) -> Value:
    """The tensor that a value is a view of, through any number of views."""
    while isinstance(value.producer, View) and value.shape:
        value = value.producer.operand
    return value
