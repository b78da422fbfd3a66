"""Stop passing values that nothing needs around loops and out of branches.

A carry that is used only to compute its own next value is dead, so liveness starts from nothing
and spreads from the function's results and effects.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from ...ir.core import Block, Function, Op, Value, Values, types_of
from ...ir.dialects import scf
from ...ir.dialects.flow import Branch
from ...ir.sizes import Symbol, symbols_in
from ...ir.types import sizes_of

Node: TypeAlias = Op | Value | Symbol


def remove_dead_carries(function: Function) -> None:
    """Changes the function in place."""
    needs: dict[Node, list[Node]] = defaultdict(list)
    pending: list[Node] = list(function.body.results)
    for op in function.body.walk():
        _link(op, needs)
        if op.has_effects:
            pending.append(op)
    live: set[Node] = set()
    while pending:
        if (node := pending.pop()) not in live:
            live.add(node)
            pending += needs[node]
            if isinstance(node, Value):
                pending += symbols_in(*sizes_of(node.type))
    _sweep(function.body, live)


def _passed(op: Op) -> list[Values]:
    """For each result of a loop or branch, all the values that are passed in its position."""
    if isinstance(op, scf.For):
        rows = [op.inits, op.carries, op.body.results]
    elif isinstance(op, scf.While):
        rows = [op.inits, op.carries, op.body.arguments, op.body.results]
    elif isinstance(op, Branch):
        rows = [branch.results for branch in op.branches]
    else:
        return []
    return list(zip(op.results, *rows, strict=True))


def _link(op: Op, needs: dict[Node, list[Node]]) -> None:
    needs[op] += op.used_symbols
    _all_need(needs, [*op.results, *op.defined_symbols], op)
    if not isinstance(op, scf.For | scf.While | Branch):
        needs[op] += [*op.operands, *(value for each in op.regions for value in each.results)]
        return
    needs[op] += op.cond.results[:1] if isinstance(op, scf.While) else ()
    needs[op] += [op.selector] if isinstance(op, Branch) else ()
    undefined = set(op.defined_symbols)
    for group in _passed(op):
        result = group[0]
        received = (value for value in group if value.producer is None and _is_argument(value, op))
        defined = symbols_in(*sizes_of(result.type)) & undefined
        undefined -= defined  # The first result that has a symbol is enough to define it.
        _all_need(needs, [*received, *defined], result)
        needs[result] += group


def _all_need(needs: dict[Node, list[Node]], nodes: list[Node], needed: Node) -> None:
    for node in nodes:
        needs[node].append(needed)


def _is_argument(value: Value, op: Op) -> bool:
    return any(value in region.arguments for region in op.regions)


def _sweep(block: Block, live: set[Node]) -> None:
    block.ops = [op for op in block.ops if op in live]
    for op in block.ops:
        if _passed(op):
            _keep_positions(op, [result in live for result in op.results])
        for region in op.regions:
            _sweep(region, live)


def _keep_positions(op: Op, kept: list[bool]) -> None:
    def filtered(values: Values) -> Values:
        """Positions count from the end: an index or a condition may come first."""
        flags: Iterable[bool] = [True] * (len(values) - len(kept)) + kept
        return tuple(value for value, flag in zip(values, flags, strict=True) if flag)

    op.results = filtered(op.results)
    for region in op.regions:
        region.results = filtered(region.results)
    if isinstance(op, Branch):
        op.types = types_of(op.results)
    elif isinstance(op, scf.For | scf.While):
        op.inits = op.operands = filtered(op.inits)
        for region in op.regions:
            region.arguments = filtered(region.arguments)
