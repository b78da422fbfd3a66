"""Fuse the kernels on a row into the scalar loop over it, which makes a nest that can be skewed.

for i in range(1, n - 1):
    a[i, 1:-1] += a[i - 1, 1:-1] + a[i, 2:]
    for j in range(1, n - 1):
        a[i, j] = (a[i, j] + a[i, j - 1]) / 4
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace

from ....ir.builder import Builder
from ....ir.core import Block, Op, Value
from ....ir.dialects import lmhlo, memref, scf
from ....ir.dialects.bases import View
from ....ir.sizes import Size, Sizes, symbols_in
from ...analysis.buffers import buffer_under
from ...analysis.dependence import Access, are_comparable, kernel_accesses, locate, never_meet_later
from ..slicing import is_pointwise
from .rows import accesses_in, is_scalar, is_simple, may_conflict


def fused_stages(outer: scf.For) -> tuple[scf.For, list[Size]] | None:
    """A loop that does the same if the sizes that come with it, differences of lengths, are 0."""
    stages: list[Op] = [op for op in outer.body.ops if isinstance(op, lmhlo.Fusion | scf.For)]
    loops = [op for op in stages if isinstance(op, scf.For)]
    if len(loops) != 1 or len(stages) == 1 or not is_simple(outer):
        return None
    (inner,) = loops
    others = [op for op in outer.body.ops if op not in stages]
    if not (all(map(_can_fuse, stages)) and all(map(_can_come_first, others))):
        return None
    trips = inner.upper - inner.lower
    gaps = {op.outputs[0].shape[0] - trips for op in stages if isinstance(op, lmhlo.Fusion)} - {0}
    varying = {outer.index, *(x for op in outer.body.walk() for x in op.defined_symbols)}
    if any(isinstance(gap, int) for gap in gaps) or not varying.isdisjoint(symbols_in(*gaps)):
        return None
    accesses = [_accesses(stage, inner) for stage in stages]
    early = accesses_in(others)
    if any(may_conflict(a, b) for a in early for each in accesses for b in each):
        return None
    # The elements of a kernel all read before any writes, and all come before the next stage.
    pairs = [(b, a) for x, y in itertools.combinations(accesses, 2) for a in x for b in y]
    for stage, each in zip(stages, accesses, strict=True):
        pairs += () if stage is inner else ((a, b) for a in each if a.writes for b in each)
    pairs = [pair for pair in pairs if may_conflict(*pair)]
    own = {op.result for op in others if isinstance(op, memref.Alloc)}
    every = [access for each in accesses for access in each]
    temporaries = [x for x in every if x.array and buffer_under(x.array) in own]
    within = {symbol for op in inner.nested() for symbol in op.defined_symbols}
    if (
        any(x.array not in own or x.offsets != (inner.index - inner.lower,) for x in temporaries)
        or any(x.array and buffer_under(x.array) in own for x in early + _accesses(inner, inner))
        or any(x.array not in own and _is_made_in(x, others) for x in every)
        or not all(are_comparable(*pair) for pair in pairs)
        or not never_meet_later(pairs, inner.index, within)
    ):
        return None
    fused = _fused(outer, inner, stages, own)
    return (fused, sorted(gaps, key=hash)) if fused else None


def _can_fuse(stage: Op) -> bool:
    if isinstance(stage, scf.For):
        return is_simple(stage) and all(map(is_scalar, stage.body.ops))
    assert isinstance(stage, lmhlo.Fusion)
    # NumPy rounds the product of two complex scalars otherwise than that of two arrays.
    is_real = all(x.element.kind != "c" for op in stage.body.ops for x in op.results)
    return is_pointwise(replace(stage, reach=0)) and is_real and len(stage.outputs[0].shape) == 1


def _can_come_first(op: Op) -> bool:
    return is_scalar(op) or isinstance(op, memref.Alloc | memref.Dealloc)


def _is_made_in(access: Access, ops: list[Op]) -> bool:
    return access.array is not None and access.array.producer in ops


def _accesses(stage: Op, inner: scf.For) -> list[Access]:
    if isinstance(stage, lmhlo.Fusion):
        return kernel_accesses(stage, (inner.index - inner.lower,))
    return accesses_in(inner.body.ops)


def _fused(outer: scf.For, inner: scf.For, stages: list[Op], own: set[Value]) -> scf.For | None:
    """It shares symbols and ops with the original, so it is only fit to be copied."""
    build, held = Builder(Block()), dict[Value, Value]()
    build.block.arguments = inner.body.arguments
    for stage in stages:
        build.location = stage.location
        if not isinstance(stage, lmhlo.Fusion):
            build.block.ops += inner.body.ops
        elif any(x.array in own - held.keys() for x in _accesses(stage, inner) if not x.writes):
            return None
        else:
            _scalarize(build, stage, (inner.index - inner.lower,), own, held)
    body = Block()
    body.arguments = outer.body.arguments
    body.ops = [op for op in outer.body.ops if is_scalar(op)]
    body.ops.append(scf.For(inner.lower, inner.upper, 1, (), build.block))
    return scf.For(outer.lower, outer.upper, 1, (), body)


def _scalarize(
    build: Builder, kernel: lmhlo.Fusion, index: Sizes, own: set[Value], held: dict[Value, Value]
) -> None:
    """One element of a kernel. That of each of the row's `own` temporaries is `held` as a value."""
    operands = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))

    @functools.cache
    def element(value: Value, at: Sizes) -> Value:
        op = value.producer
        if op is None:
            if not at:
                return operands[value]
            array, offsets = locate(operands[value], at)
            return held.get(array) or build(lmhlo.Load(array, offsets, value.element))
        if isinstance(op, View):
            return element(op.operand, op.source_index(at) or ())
        copy = op.rebuilt(lambda x: element(x, at if x.shape else ()), {}, lambda body: body)
        return build.emit(copy)[op.results.index(value)]

    results = [element(result, index) for result in kernel.body.results]
    for view, result in zip(kernel.outputs, results, strict=True):
        array, offsets = locate(view, index)
        if array in own:
            held[array] = result
        else:
            build.emit(lmhlo.Store(result, array, offsets))
