"""Stop carrying a buffer that a loop passes on as it is, as when a kernel has overwritten it."""

from __future__ import annotations

from ...ir.core import Block, Value
from ...ir.dialects import lmhlo, scf


def drop_unchanged_carries(block: Block) -> None:
    """Changes the block in place."""
    _drop(block, {})


def _drop(block: Block, same: dict[Value, Value]) -> None:
    def renamed(value: Value) -> Value:
        return same.get(value, value)

    for op in block.ops:
        if not same.keys().isdisjoint(op.operands):
            vars(op).update(vars(op.rebuilt(renamed, {}, lambda body: body)))
        if isinstance(op, scf.For) and len(op.defined_symbols) == 1:
            rows = list(zip(op.inits, op.carries, op.body.results, op.results, strict=True))
            kept = [row for row in rows if row[1] is not row[2] or row[0].type != row[1].type]
            same |= {x: row[0] for row in rows if row not in kept for x in row[2:]}
            op.inits, carries, op.body.results, op.results = (
                tuple(row[k] for row in kept) for k in range(4)
            )
            op.operands, op.body.arguments = op.inits, (op.body.arguments[0], *carries)
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _drop(region, same)
    block.results = tuple(map(renamed, block.results))
