"""Drop the overflow check of a loop's `count += 1`, which would take centuries to fail.

Its exit would keep the loop's temporaries alive, and stop steps from being run together.
"""

from __future__ import annotations

from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.sizes import fits
from ...ir.types import I64, Tensor


def drop_counter_checks(function: Function) -> None:
    """Changes the function in place."""
    for loop in function.body.walk():
        if isinstance(loop, scf.For | scf.While) and (counters := _counters(loop)):
            _drop_checks(loop.body, counters)


def _counters(loop: scf.For | scf.While) -> set[Value]:
    """The carries that start far from overflowing, and grow by one in each iteration."""
    carries = loop.carries if isinstance(loop, scf.For) else loop.body.arguments
    if isinstance(loop, scf.While) and loop.cond.results[1:] != loop.carries:
        return set()
    return {
        carry
        for init, carry, following in zip(loop.inits, carries, loop.body.results, strict=True)
        if carry.type == Tensor((), I64)
        if (start := tensor.known_size(init)) is not None and fits(start, 62)
        if _incremented(following) is carry or _is_next_size(following, carry, loop.body)
    }


def _incremented(value: Value) -> Value | None:
    match value.producer:
        case mhlo.Elementwise(primitive=mhlo.ADD, inputs=(left, right)):
            return left if tensor.known_size(right) == 1 else None
    return None


def _is_next_size(value: Value, carry: Value, body: Block) -> bool:
    symbols = (op for op in body.ops if isinstance(op, arith.ToIndex))
    return any(
        isinstance(source := op.operand.producer, tensor.Extract)
        and source.operand is carry
        and tensor.known_size(value) == op.symbol + 1
        for op in symbols
    )


def _checked_counter(op: Op) -> Value | None:
    """The `x` of a check that `x + 1` does not differ in sign from both its terms."""
    test = op.pred.producer if isinstance(op, mhlo.Check) else None
    if not isinstance(test, mhlo.Compare) or (test.direction, tensor.known_size(test.rhs)) != (
        "GE",
        0,
    ):
        return None
    match test.lhs.producer:
        case mhlo.Elementwise(primitive=mhlo.AND, inputs=(left, right)):
            match left.producer, right.producer:
                case (
                    mhlo.Elementwise(primitive=mhlo.XOR, inputs=(term, total)),
                    mhlo.Elementwise(primitive=mhlo.XOR, inputs=(one, same)),
                ) if same is total and tensor.known_size(one) == 1:
                    return term if _incremented(total) is term else None
    return None


def _drop_checks(body: Block, counters: set[Value]) -> None:
    kept: list[Op] = []
    for op in body.ops:
        is_idle = isinstance(op, mhlo.DisarmExit) and not op.polls
        if is_idle and kept and isinstance(kept[-1], mhlo.ArmExit):
            kept.pop()
        elif _checked_counter(op) not in counters:
            kept.append(op)
    body.ops = kept
