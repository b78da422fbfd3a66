"""Move scalar arithmetic into the one branch that needs it, so that the others do without."""

from __future__ import annotations

from ...ir.analysis import inputs_of
from ...ir.core import Block, Function, Value
from ...ir.dialects import scf
from ...ir.dialects.bases import Pointwise


def sink_into_branches(function: Function) -> None:
    _sink_in(function.body)


def _sink_in(block: Block) -> None:
    # For each value that later ops use, the innermost of this block's branches with all the uses.
    users: dict[Value, Block] = dict.fromkeys(block.results, block)
    kept = []
    for op in reversed(block.ops):
        is_scalar = isinstance(op, Pointwise) and not op.result.shape and not op.has_effects
        home = users.get(op.result, block) if is_scalar else block
        (kept.append(op) if home is block else home.ops.insert(0, op))
        uses = [(value, home) for value in op.operands]
        for region in op.regions:
            inner = [*region.results, *(x for each in region.ops for x in inputs_of(each))]
            uses += ((value, region if isinstance(op, scf.If) else block) for value in inner)
        for value, user in uses:
            users[value] = user if users.get(value, user) is user else block
    block.ops = kept[::-1]
    for op in block.ops:
        for region in op.regions if isinstance(op, scf.If | scf.For | scf.While) else ():
            _sink_in(region)
