"""Interchange a triangle of loops whose inner one folds down a column, so that it runs along a row.

    for j in range(i + 1, n):                  for j in range(i + 1, n):
        for k in range(i, j):            ->        for m in range(j, n):
            t[i, j] = max(t[i, j],                     best[m] = max(best[m],
                t[i, k] + t[k + 1, j])                     t[i, j - 1] + t[j, m])
                                                   t[i, j] = max(t[i, j], best[j])

Each iteration has one more term than the last. It folds that term in for all later iterations too.
"""

from __future__ import annotations

from ...ir.analysis import captured_by
from ...ir.builder import Builder
from ...ir.core import Block, Value, Values
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.numbers import Number
from ...ir.sizes import (
    Size,
    Symbol,
    estimate,
    floordiv,
    is_nonnegative,
    maximum,
    minimum,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ..analysis.dependence import are_apart
from ..analysis.folds import Fold, fold_of
from ..analysis.versions import Versions, access_of
from .ranges import new_loop

# Shorter rows are too few vectors to repay a second array.
SHORTEST_TRIANGLE_ROW = 24


def interchange_triangles(block: Block) -> None:
    """Changes the block in place."""
    ops, block.ops = block.ops, []
    for op in ops:
        for region in op.regions:
            interchange_triangles(region)
        if isinstance(op, scf.For):
            for inner in [each for each in op.body.ops if isinstance(each, scf.For)]:
                fold = fold_of(inner) if _is_triangle(op, inner) else None
                if fold:
                    _take_in_scalars(fold.step, op.body)
                if fold and _is_worth_it(op, inner, fold) and _can_interchange(op, inner, fold):
                    _interchange(op, inner, fold, Builder(block))
        block.ops.append(op)


def _is_triangle(outer: scf.For, inner: scf.For) -> bool:
    first_trips = substitute(inner.upper - inner.lower, {outer.index: outer.lower})
    grows = (slope(inner.lower, outer.index), slope(inner.upper, outer.index)) == (0, 1)
    is_plain = outer.step == 1 and len(outer.defined_symbols) == 1
    return is_plain and grows and is_nonnegative(1 - first_trips)


def _take_in_scalars(step: Block, body: Block) -> None:
    """Let the step compute for itself what it takes from the body around it, but for arrays."""
    wanted, arrays = set(captured_by(step)), {*body.arguments}
    arrays.update(value for op in body.ops for value in op.results if value.shape)
    for op in reversed(body.ops):
        is_scalar = not any(value in arrays for value in op.operands + op.results)
        if is_scalar and not (op.regions or op.has_effects or wanted.isdisjoint(op.results)):
            step.ops.insert(0, op)
            wanted.update(op.operands)


def _loads(fold: Fold) -> list[tensor.ExtractSlice]:
    return [op for op in fold.step.walk() if isinstance(op, tensor.ExtractSlice)]


def _is_worth_it(outer: scf.For, inner: scf.For, fold: Fold) -> bool:
    """Whether only the inner loop goes across rows, which are taken to be the last axis."""
    across = symbols_in(*(entry for op in _loads(fold) for entry in op.offsets[:-1]))
    is_long = estimate(outer.upper - outer.lower) >= SHORTEST_TRIANGLE_ROW
    return is_long and inner.index in across and outer.index not in across


def _can_interchange(outer: scf.For, inner: scf.For, fold: Fold) -> bool:
    """Whether a term is the same when it first arises as in each later iteration."""
    if len(fold.totals) > 1:
        return False
    own = {*outer.body.arguments, *(x for op in outer.body.walk() for x in op.results)}
    changing = {symbol for op in outer.body.walk() for symbol in op.defined_symbols}
    used = symbols_in(inner.lower, inner.upper).union(*(op.used_symbols for op in fold.step.walk()))
    versions = Versions(outer)
    if not (changing - {inner.index}).isdisjoint(used):
        return False
    for value in own.intersection(captured_by(fold.step)):
        carry = versions.carry_of.get(value)
        if not (carry and versions.is_tracked(carry)):
            return False
    reader, writer = (Symbol("i", outer.index, outer.upper - 1) for _ in range(2))
    for load in _loads(fold):
        offsets = substitute_all(load.offsets, {outer.index: reader, inner.index: inner.upper - 1})
        read, carry = access_of(load)._replace(offsets=offsets), versions.carry_of.get(load.operand)
        # The bounds of later iterations' reads can be found only for loads that are always made.
        if load not in fold.step.ops or not all(isinstance(slope(x, reader), int) for x in offsets):
            return False
        for write in versions.writes(carry) if carry else ():
            offsets = substitute_all(write.offsets, {outer.index: writer})
            is_plain = changing.isdisjoint(write.used_symbols) and not write.source.shape
            if not (is_plain and are_apart(read, access_of(write)._replace(offsets=offsets))):
                return False
    return True


def _interchange(outer: scf.For, inner: scf.For, fold: Fold, before: Builder) -> None:
    (total,), count = fold.totals, maximum(outer.upper - outer.lower, 0)
    before.location = inner.location
    nothing = before(mhlo.BroadcastInDim(total.identity(before), (count,), ()))
    pending, build = Value(nothing.type), Builder(Block())
    build.location = inner.location

    def entry(index: Size) -> tuple[tuple[Size], tuple[int], tuple[int], tuple[int]]:
        return (index - outer.lower,), (1,), (1,), (0,)

    def fold_term(later: Symbol, totals: Values) -> list[Value]:
        so_far = build(tensor.ExtractSlice(totals[0], *entry(later)))
        sizes = {outer.index: later, inner.index: inner.upper - 1}
        (grown,) = build.inline(fold.step, [so_far], sizes)
        return [build(tensor.InsertSlice(grown, totals[0], *entry(later)))]

    def step() -> list[Value]:
        bounds = outer.index, _end_of_reads(outer, inner, fold)
        grown = build(new_loop(build, bounds, (pending,), fold_term))
        term, (init,) = build(tensor.ExtractSlice(grown, *entry(outer.index))), inner.inits
        joined = total.joined(build, total.read(build, init), term)
        return [total.written(build, joined, init), grown]

    lower, upper = (build(arith.FromIndex(size)) for size in (inner.lower, inner.upper))
    runs = (Number(build, lower) < Number(build, upper)).value
    branches = build.region((), step), build.region((), lambda: (*inner.inits, pending))
    _, grown = build.emit(branch := scf.If(runs, branches, (inner.result.type, pending.type)))
    branch.results, inner.result.producer = (inner.result, grown), branch
    position = outer.body.ops.index(inner)
    outer.body.ops[position : position + 1] = build.block.ops
    outer.inits = outer.operands = (*outer.inits, nothing)
    outer.body.arguments += (pending,)
    outer.body.results += (grown,)
    outer.results += (Value(nothing.type, outer),)


def _end_of_reads(outer: scf.For, inner: scf.For, fold: Fold) -> Size:
    """A check may stop the loop before its reads leave their arrays, so these stop there too."""
    end = outer.upper
    for load in _loads(fold):
        for offset, extent in zip(load.offsets, load.operand.shape, strict=True):
            step = slope(offset, outer.index)
            if isinstance(step, int) and step:
                now = substitute(offset, {inner.index: inner.upper - 1})
                room = extent - 1 - now if step > 0 else now
                end = minimum(end, outer.index + 1 + floordiv(room, abs(step)))
    return end
