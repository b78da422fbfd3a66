"""Tile a chain of kernels as one step of a loop, so that what they share stays in the cache."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ....ir.builder import Builder
from ....ir.core import Block, Op, Value, Values
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import Symbol, estimate, maximum
from ....ir.types import Index
from ...analysis.boxes import touches
from ...analysis.buffers import VIEWS, buffer_under, touched_by
from ..tasks import Surroundings, named
from . import costs
from .body import Body, Statement, is_plain
from .exchange import with_fixed_buffers
from .rows import align, can_be_cut, shape_of
from .skew import skews_of
from .tiles import Tiler
from .windows import Windows, can_slide

# A chain's arrays must fill the second cache so many times, which is at least that of each thread.
LEAST_CACHE_FILLS = 4
# Run one by one, its kernels must move so many times the bytes that it must move in any case.
LEAST_TRAFFIC_RATIO = 2


def tile_chains(ops: list[Op], around: Surroundings) -> list[Op]:
    if sum(isinstance(op, lmhlo.Fusion) for op in ops) < 2:
        return ops
    done: list[Op] = []
    chain: list[Op] = []
    changed: set[Value] = set()
    for op in ops:
        if _can_join(op, changed):
            chain.append(op)
            changed.update(buffer_under(view) for view, writes in touched_by(op) if writes)
            changed.update(op.results if isinstance(op, memref.Alloc) else ())
        else:
            done += [*_tiled_in_parts(chain, around), op]
            chain, changed = [], set()
    return done + _tiled_in_parts(chain, around)


def _can_join(op: Op, changed: set[Value]) -> bool:
    """Scalars are computed ahead of the chain, so they cannot come from what it changes."""
    if isinstance(op, lmhlo.Load):
        return buffer_under(op.memref) not in changed
    if isinstance(op, lmhlo.Fusion):
        return is_plain(op) and can_be_cut(op)
    return is_plain(op) and not (op.regions and op.has_effects)


def _tiled_in_parts(ops: list[Op], around: Surroundings) -> list[Op]:
    """If the whole chain cannot be tiled, its halves may be."""
    positions = [k for k, op in enumerate(ops) if isinstance(op, Statement)]
    if len(positions) < 2 or not _saves_traffic(ops, around):
        return ops
    if len(positions) <= costs.MOST_STATEMENTS and (tiled := _tiled(ops, around)):
        return tiled
    middle = positions[len(positions) // 2]
    return _tiled_in_parts(ops[:middle], around) + _tiled_in_parts(ops[middle:], around)


def _temporaries(ops: Sequence[Op]) -> set[Value]:
    released = {op.memref for op in ops if isinstance(op, memref.Dealloc)}
    return released.intersection(op.result for op in ops if isinstance(op, memref.Alloc))


def _saves_traffic(ops: Sequence[Op], around: Surroundings) -> bool:
    kernels = [op for op in ops if isinstance(op, lmhlo.Fusion) and len(shape_of(op)) > 1]
    touched = estimate(costs.footprint(kernels))
    if len(kernels) < 2 or touched < LEAST_CACHE_FILLS * around.target.second_cache:
        return False
    moved = sum(estimate(costs.footprint([op])) for op in kernels)
    needed = touched - sum(map(costs.bytes_under, _temporaries(ops)))
    return moved >= LEAST_TRAFFIC_RATIO * needed


def _tiled(ops: list[Op], around: Surroundings) -> list[Op] | None:
    temporaries, step = _temporaries(ops), Block([Index(Symbol("i", 0, 0, 0))])
    before: list[Op] = []
    after: list[Op] = []
    for op in ops:
        is_of_a_buffer = isinstance(op, (*VIEWS, memref.Alloc, memref.Dealloc))
        is_own = is_of_a_buffer and buffer_under((op.operands + op.results)[0]) in temporaries
        is_late = isinstance(op, memref.Dealloc) and touches(step.ops, buffer_under(op.memref))
        outside = after if is_late else before
        (step.ops if is_own or isinstance(op, Statement) else outside).append(op)
    setup = Builder(Block())
    setup.location = step.ops[0].location
    fixed = with_fixed_buffers(scf.For(0, 1, 1, (), step), [], setup)
    if fixed is None:
        return None
    # With one step, each spare stays where it is.
    loop = fixed.loop
    loop.body.results = loop.carries
    alignment = align(loop, body := Body(loop.body))
    skews = alignment and skews_of(loop, alignment.statements, repeats=False)
    if not (alignment and skews and costs.is_worth_tiles(alignment, skews, 1)):
        return None
    build = Builder(Block())
    build.location = setup.location
    tiling, _ = costs.choose_tiling(build, alignment, skews, 1, 1, around)
    sliding = [carry for carry in loop.carries if can_slide(carry, loop, alignment)]
    if sliding:
        height = maximum(tiling.height, Windows.least_height(tiling))
        tiling = tiling._replace(height=named(build, height, 1))
    windows = Windows(build, tiling)
    buffers = {
        carry: windows.allocate(carry) if carry in sliding else _allocated(build, init)
        for carry, init in zip(loop.carries, loop.inits, strict=True)
    }
    if _peak([*before, *build.block.ops]) > _peak(ops):
        return None

    def phases() -> Values:
        inits = functools.partial(windows.views, buffers, sliding)
        Tiler(build, loop, body, tiling).run_phases(0, 1, inits)
        return ()

    build.emit(lmhlo.Uninterrupted(build.region((), phases)))
    for buffer in buffers.values():
        build.emit(memref.Dealloc(buffer))
    return [*before, *build.block.ops, *after]


def _allocated(build: Builder, spare: Value) -> Value:
    assert spare.producer
    return build(spare.producer)


def _peak(ops: Sequence[Op]) -> int:
    """Beyond what is held at the start. A stencil in place counts as a temporary."""
    held = peak = 0
    for op in ops:
        if type(op) is memref.Alloc:
            held += costs.bytes_under(op.result)
        elif isinstance(op, memref.Dealloc):
            held -= costs.bytes_under(op.memref)
        is_late = isinstance(op, lmhlo.Fusion) and op.reach
        peak = max(peak, held + (costs.bytes_under(op.operands[-1]) if is_late else 0))
    return peak
