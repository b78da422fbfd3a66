"""Unroll a loop that reduces the same large arrays again and again, and jam its reductions.

    for i in range(n):                       for i in range(0, n, 4):
        out[i] = y[x < edge[i]].sum()   ->       a, b, c, d = four sums in one pass over x and y
                                                 out[i] = a; out[i + 1] = b; ...

Only the reductions come early, so checks and writes keep their order.
"""

from __future__ import annotations

import itertools

from ...ir.analysis import inputs_of
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Values
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, View
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Symbol, estimate, floordiv, maximum, product, symbols_in
from ..analysis.combiners import can_regroup
from ..analysis.costs import cost
from ..fusion.reductions import MOST_MERGED_TOTALS, merge_reductions
from .ranges import new_loop

MOST_JAMMED_ITERATIONS, FEWEST_JAMMED_GROUPS = 4, 2
# Smaller arrays stay in the second cache, and a heavier term hides the time of loading them.
LEAST_REREAD_BYTES, HEAVIEST_JAMMED_TERM = 2**19, 12
# In ops. The body is there once more for each jammed iteration.
LONGEST_JAMMED_BODY = 96

_SCALAR = (mhlo.Constant, arith.FromIndex, tensor.Extract, tensor.FromElements)


def jam_reductions(function: Function) -> None:
    """Changes the function in place."""
    if _jam_in(function.body):
        remove_dead_code(function.body)
        merge_reductions(function)


def _jam_in(block: Block) -> bool:
    ops, block.ops, has_changed = block.ops, [], False
    for op in ops:
        if isinstance(op, scf.For) and (early := _early_ops(op)) and _is_worth_it(op, early):
            _jam(op, early, Builder(block))
            has_changed = True
        else:
            for region in op.regions:
                has_changed |= _jam_in(region)
        block.ops.append(op)
    return has_changed


def _early_ops(loop: scf.For) -> list[Op]:
    """The first reduction and what it needs, if that owes nothing to any carry or check."""
    ops = list(itertools.takewhile(_guards_nothing, loop.body.ops))
    reduce = next((op for op in ops if isinstance(op, mhlo.Reduce)), None)
    if not reduce or loop.step != 1 or len(loop.defined_symbols) != 1:
        return []
    early, wanted = list[Op]([reduce]), set(inputs_of(reduce))
    for op in reversed(ops[: ops.index(reduce)]):
        if not wanted.isdisjoint(op.results):
            early.insert(0, op)
            wanted.update(op.operands)
    is_plain = all(isinstance(op, (Pointwise, View, *_SCALAR)) for op in early[:-1])
    return early if is_plain and wanted.isdisjoint(loop.body.arguments) else []


def _guards_nothing(op: Op) -> bool:
    return isinstance(op, mhlo.ArmExit) or not (op.has_effects or op.defined_symbols)


def _group(reduce: Op) -> int:
    return min(MOST_JAMMED_ITERATIONS, MOST_MERGED_TOTALS // len(reduce.results))


def _is_worth_it(loop: scf.For, early: list[Op]) -> bool:
    reduce, own = early[-1], {value for op in early for value in op.results}
    assert isinstance(reduce, mhlo.Reduce)
    arrays = [op for op in early[:-1] if op.results[0].shape]
    shared = {x for op in (*arrays, reduce) for x in op.operands if x.shape} - own
    size = sum(estimate(product(x.shape)) * x.element.dtype.itemsize for x in shared)
    rest = (op for op in loop.body.walk() if op not in early)
    return (
        not reduce.results[0].shape
        and can_regroup(reduce.body)
        and 1 < _group(reduce) <= estimate(loop.upper - loop.lower) // FEWEST_JAMMED_GROUPS
        and size >= LEAST_REREAD_BYTES
        and sum(map(cost, arrays)) <= HEAVIEST_JAMMED_TERM
        and not any(isinstance(op, View) and op.operand.shape for op in arrays)
        and loop.index not in symbols_in(*reduce.inputs[0].shape)
        and len(list(loop.body.walk())) <= LONGEST_JAMMED_BODY
        and all(map(_is_light, rest))
    )


def _is_light(op: Op) -> bool:
    """The rest of the body must not take the time that the reduction saves."""
    touched = [op.source] if isinstance(op, tensor.InsertSlice) else op.results
    is_loop = isinstance(op, scf.For | scf.While | mhlo.Reduce)
    return not is_loop and not any(value.shape for value in touched)


def _jam(loop: scf.For, early: list[Op], build: Builder) -> None:
    """The loop itself is left with the last few iterations."""
    group, late = _group(early[-1]), [op for op in loop.body.ops if op not in early]
    count = floordiv(maximum(loop.upper - loop.lower, 0), group)

    def run(copier: Copier, ops: list[Op]) -> None:
        for op in ops:
            build.location = op.location
            copier.values.update(zip(op.results, copier.copy(op), strict=True))

    def body(number: Symbol, carries: Values) -> Values:
        first = loop.lower + group * number
        copiers = [Copier(build, {loop.index: first + k}) for k in range(group)]
        for copier in copiers:
            run(copier, early)
        for copier in copiers:
            copier.values.update(zip(loop.carries, carries, strict=True))
            run(copier, late)
            carries = tuple(map(copier.value, loop.body.results))
        build.location = loop.location
        return carries

    build.location = loop.location
    loop.inits = loop.operands = build.emit(new_loop(build, (0, count), loop.inits, body))
    loop.lower += group * count
