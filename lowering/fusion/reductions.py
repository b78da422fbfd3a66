"""Merge reductions over the same data, such as a minimum and a maximum, into one pass."""

from __future__ import annotations

from typing import TypeGuard

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, types_of
from ...ir.dialects import mhlo
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Symbol, symbols_in
from ..analysis.combiners import can_regroup
from ..optimize.hoist import needs_no_check

# More totals than this would not stay in registers.
MOST_MERGED_TOTALS = 8
# How many earlier reductions are tried, and how far back from one its data is looked for.
_CANDIDATES, _DEEPEST_SOURCE = 4, 12


def merge_reductions(function: Function) -> None:
    _merge_in(function.body)


def _merge_in(block: Block) -> None:
    ops, block.ops = block.ops, []
    candidates: list[mhlo.Reduce] = []
    for op in ops:
        if isinstance(op, mhlo.Reduce) and can_regroup(op.body):
            merged = (k for k, each in enumerate(candidates) if _merge(block, candidates, k, op))
            if next(merged, None) is not None:
                continue
            candidates = [op, *candidates[: _CANDIDATES - 1]]
        else:
            for region in op.regions:
                _merge_in(region)
        block.ops.append(op)


def _merge(block: Block, candidates: list[mhlo.Reduce], k: int, later: mhlo.Reduce) -> bool:
    earlier = candidates[k]
    if (
        (earlier.inputs[0].shape, earlier.dimensions) != (later.inputs[0].shape, later.dimensions)
        or len(earlier.results + later.results) > MOST_MERGED_TOTALS
        or _sources(earlier).isdisjoint(_sources(later))
    ):
        return False
    position = block.ops.index(earlier)
    between = block.ops[position:]
    if (moved := _producers_among(between, later)) is None:
        return False
    candidates[k] = both = _joined(earlier, later)
    block.ops[position:] = [*moved, both, *(op for op in between[1:] if op not in moved)]
    return True


def _sources(op: Op, depth: int = _DEEPEST_SOURCE) -> set[Value]:
    """The full-sized arrays that an op's operands are computed from."""
    found: set[Value] = set()
    latest = set(op.operands)
    for _ in range(depth):
        found |= (latest := {value for value in latest if value.shape} - found)
        producers = (value.producer for value in latest)
        latest = {x for each in producers if _passes_data_on(each) for x in each.operands}
    return {value for value in found if not isinstance(value.producer, mhlo.BroadcastInDim)}


def _passes_data_on(op: Op | None) -> TypeGuard[Op]:
    return isinstance(op, Pointwise | View | mhlo.Gather) and not isinstance(
        op, mhlo.BroadcastInDim
    )


def _producers_among(ops: list[Op], consumer: Op) -> list[Op] | None:
    """Those of the ops that the consumer needs, if they can all go before the first."""
    needed: set[Value | Symbol] = set(inputs_of(consumer))
    moved: list[Op] = []
    for op in reversed(ops):
        if not needed.isdisjoint((*op.results, *op.defined_symbols)):
            if op.regions or op.has_effects or op.defined_symbols or op.destinations:
                return None
            moved.append(op)
            needed.update(op.operands, op.used_symbols, symbols_in(*op.results[0].shape))
        elif op.has_effects and not all(map(needs_no_check, moved)):
            return None
    return moved[::-1]


def _joined(first: mhlo.Reduce, second: mhlo.Reduce) -> mhlo.Reduce:
    build, count = Builder(Block()), len(first.results)

    def body(*arguments: Value) -> list[Value]:
        totals, terms = arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]
        return [
            *build.inline(first.body, totals[:count] + terms[:count]),
            *build.inline(second.body, totals[count:] + terms[count:]),
        ]

    inits = first.init_values + second.init_values
    region = build.region(types_of(inits) * 2, body)
    both = mhlo.Reduce(first.inputs + second.inputs, inits, first.dimensions, region)
    both.location, both.results = first.location, first.results + second.results
    for result in both.results:
        result.producer = both
    return both
