"""Stop carrying what no iteration needs from the last, so that loops can be taken apart."""

from __future__ import annotations

from collections.abc import Callable

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Value
from ...ir.dialects import lmhlo, mhlo, scf, tensor
from ...ir.numbers import Number
from ...ir.types import Tensor


def drop_unchanged_carries(block: Block) -> None:
    """Changes the block in place."""
    _drop(block, {})


def _last_values(
    loop: scf.For, build: Builder, renamed: Callable[[Value], Value]
) -> dict[Value, Value]:
    """For the scalar results that each iteration just sets to one value, as a flag is."""
    ops = list(loop.body.walk())
    own = {*loop.body.arguments, *(value for op in ops for value in op.results)}
    used = {*loop.body.results, *(value for op in ops for value in inputs_of(op))}
    found = {}
    for init, carry, last, result in _rows(loop):
        if isinstance(carry.type, Tensor) and carry not in used and last not in own:
            runs = Number.of_size(build, loop.lower) < Number.of_size(build, loop.upper)
            pred = build(tensor.FromElements(runs.value))
            found[result] = build(mhlo.Select(pred, renamed(last), init))
    return found


def _rows(loop: scf.For) -> list[tuple[Value, Value, Value, Value]]:
    return list(zip(loop.inits, loop.carries, loop.body.results, loop.results, strict=True))


def _drop(block: Block, same: dict[Value, Value]) -> None:
    def renamed(value: Value) -> Value:
        return same.get(value, value)

    ops, block.ops = block.ops, []
    for op in ops:
        if not same.keys().isdisjoint(op.operands):
            vars(op).update(vars(op.rebuilt(renamed, {}, lambda body: body)))
        if isinstance(op, scf.For) and op.inits and len(op.defined_symbols) == 1:
            same |= _last_values(op, Builder(block), renamed)
            for init, carry, last, result in _rows(op):
                # A kernel that overwrites a spent carry passes the same buffer on.
                if carry is last and init.type == carry.type:
                    same[carry] = same[result] = init
            kept = [row for row in _rows(op) if row[3] not in same]
            op.inits, carries, op.body.results, op.results = (
                tuple(row[k] for row in kept) for k in range(4)
            )
            op.operands, op.body.arguments = op.inits, (op.body.arguments[0], *carries)
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _drop(region, same)
        block.ops.append(op)
    block.results = tuple(map(renamed, block.results))
