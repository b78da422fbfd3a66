"""Run a loop's checks first, so that threads can share a loop that writes the caller's arrays.

for i in range(n):                    if all(0 <= rows[i] < len(x) for i in range(n)):
    out[i] = f(x[rows[i]])     ->         for i in range(n): ...with no checks
                                      else: ...as it was, which stops where Python would
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects import lmhlo, memref, mhlo, scf, tensor
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Symbol, estimate
from ...ir.types import BOOL
from ..analysis.buffers import buffer_under
from ..analysis.dependence import footprints
from ..analysis.work import work_of
from .parallelize import can_parallelize, work_of_loop

# The loop's code is there twice, which only this much work repays.
LEAST_INSPECTED_WORK = 800_000
# One thread does the checks, so they may be at most one part in this many of the work.
INSPECTION_SHARE = 6


def inspect_checks(function: Function) -> None:
    """Changes the function in place."""
    if function.find(mhlo.ArmExit) and _inspect_in(function.body, set(function.body.arguments)):
        remove_dead_code(function.body)


def _inspect_in(block: Block, arguments: set[Value]) -> bool:
    ops, block.ops, build, has_changed = block.ops, [], Builder(block), False
    for op in ops:
        build.location = op.location
        if isinstance(op, scf.For) and _is_candidate(op) and _inspected(op, build, arguments):
            has_changed = True
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            has_changed |= _inspect_in(region, arguments)
        block.ops.append(op)
    return has_changed


def _is_candidate(loop: scf.For) -> bool:
    exits = [op for op in loop.nested() if isinstance(op, mhlo.DisarmExit)]
    is_plain = bool(exits) and not (loop.inits or any(op.polls for op in exits))
    return is_plain and estimate(work_of_loop(loop)) >= LEAST_INSPECTED_WORK


def _inspected(loop: scf.For, build: Builder, arguments: set[Value]) -> bool:
    needed: set[Op | Value | Symbol] = set()
    unwritten = {buffer for buffer, found in footprints(loop).items() if not found.is_written}
    if not _mark(loop.body, needed, unwritten):
        return False
    with build.inside(Block()) as unchecked:
        _Unchecked(build).copy(loop)
    with build.inside(Block()) as inspection:
        verdict = build(memref.Alloca((1,), BOOL.stored))
        build.emit(lmhlo.Store(build(mhlo.constant(True, BOOL)), verdict, (0,)))
        _Inspector(build, needed, verdict).copy(loop)
        passes = build(tensor.Extract(build(lmhlo.Load(verdict, (0,), BOOL))))
    (copy,), cost = unchecked.ops, estimate(work_of(inspection, with_loops=True))
    assert isinstance(copy, scf.For)
    if INSPECTION_SHARE * cost > estimate(work_of_loop(loop)):
        return False
    if not can_parallelize(copy, arguments):
        return False
    original = Block()
    original.ops.append(loop)
    build.block.ops += inspection.ops
    build.emit(scf.If(passes, (unchecked, original), ()))
    return True


def _mark(block: Block, needed: set[Op | Value | Symbol], unwritten: set[Value]) -> bool:
    """Add what the checks need. Gives whether the loop changes none of that."""
    for op in reversed(block.ops):
        is_used = not needed.isdisjoint(op.results)
        has_check = any(isinstance(each, mhlo.Check) for each in (op, *op.nested()))
        if not (is_used or has_check or not needed.isdisjoint(op.defined_symbols)):
            continue
        if isinstance(op, scf.For | scf.If) and not (has_check and op.results):
            if isinstance(op, scf.For) and op.inits:
                return False
            needed.update(value for region in op.regions for value in region.results)
            if not all(_mark(region, needed, unwritten) for region in op.regions):
                return False
        elif isinstance(op, lmhlo.Load):
            if buffer_under(op.memref) not in unwritten:
                return False
        elif op.regions or (op.has_effects and not isinstance(op, mhlo.Check)):
            return False
        operands = (op.pred,) if isinstance(op, mhlo.Check) else op.operands
        needed.update([op], operands, op.used_symbols)
    return True


class _Unchecked(Copier):
    def copy(self, op: Op) -> Values:
        is_dropped = isinstance(op, mhlo.Check | mhlo.ArmExit | mhlo.DisarmExit)
        return () if is_dropped else super().copy(op)


class _Inspector(Copier):
    """What follows a check may rely on it, and so runs only if it passes."""

    def __init__(self, build: Builder, needed: set[Op | Value | Symbol], verdict: Value) -> None:
        super().__init__(build)
        self.needed, self.verdict = needed, verdict

    def inline(self, block: Block, arguments: Sequence[Value]) -> Values:
        build, outer = self.build, self.build.block
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in (each for each in block.ops if each in self.needed):
            if isinstance(op, mhlo.Check):
                with build.inside(Block()) as failed:
                    build.emit(lmhlo.Store(build(mhlo.constant(False, BOOL)), self.verdict, (0,)))
                selector, rest = build(tensor.Extract(self.value(op.pred))), Block()
                build.emit(scf.If(selector, (rest, failed), ()))
                build.block = rest
            else:
                self.values.update(zip(op.results, self.copy(op), strict=True))
        build.block = outer
        return tuple(map(self.value, block.results))
