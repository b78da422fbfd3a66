"""Tile the independent axes of a sweep, and move the loop over tiles outside the user's loops.

    for k: c[:, k] = f(c[:, k - 1])          parallel for rows in tiles:
    for k: x[:, -k] = g(c[:, -k], ...)  ->     for k: c[k, :] = f(c[k - 1, :])
                                               for k: x[rows, -k] = g(c[-k, :], ...)

Threads then share the tiles, and a tile's data stays in the cache from one loop to the next. An
array that only these loops use shrinks to one tile, whose columns lie side by side for vectors.
"""

from __future__ import annotations

import math

from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref, scf
from ...ir.dialects.flow import Branch
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Size, Sizes, estimate, minimum, mod, product, slope
from ...ir.target import Target
from ..analysis.accesses import WIDEST_SHUFFLED_STEP
from ..analysis.buffers import buffer_under, touched_by
from ..analysis.columns import Columns
from ..analysis.dependence import carries_dependence, footprints
from ..analysis.work import is_sweep, work_of
from .carries import drop_unchanged_carries
from .kernels import inside
from .slicing import is_pointwise
from .sweep_tiles import Tiling, ops_within
from .tasks import Surroundings, task_pairs

# Where a step takes one element from each of many rows, a tile has enough rows to hide its latency.
STRIDED_TILE = 16
# Rows that are a multiple of one of these many bytes apart compete for the same sets of the first
# or the second cache, and each halves the tile.
CONFLICTING_PACES = (2**11, 2**14)
FEWEST_STRIDED_TILES = 4
# Where a step takes a stretch of a row, in bytes. Short ones are for staying in the cache.
SHORTEST_STRETCH = 512
LONGEST_STRETCH = 4096
# Tiles are cut smaller, down to the shortest stretch, until there are this many.
ENOUGH_TILES = 16


def tile_sweeps(function: Function, target: Target) -> None:
    if any(is_sweep(loop) for loop in function.find(scf.For)):
        drop_unchanged_carries(function.body)
        _tile_in(function.body, Surroundings(target))
        remove_dead_code(function.body)


def _tile_in(block: Block, around: Surroundings) -> None:
    tried: set[Op] = set()
    while loop := next((x for x in block.ops if x.regions and x not in tried), None):
        tried.add(loop)
        if isinstance(loop, scf.For) and (tiling := _plan(loop, block, around)):
            tried.add(tiling.apply(block, around))
        elif not isinstance(loop, lmhlo.Fusion):
            for region in loop.regions:
                _tile_in(region, inside(loop, around))


def _plan(loop: scf.For, block: Block, around: Surroundings) -> Tiling | None:
    if not _can_join(loop):
        return None
    kernels = [op for op in loop.nested() if isinstance(op, lmhlo.Fusion)]
    leader = max(kernels, key=lambda kernel: estimate(product(kernel.outputs[0].shape)))
    names = _carried_together(block)
    axes = _independent_axes(loop, leader.outputs[0].shape, names)
    if not axes:
        return None
    run, axes = _grow(loop, block, axes)
    axes.sort(key=lambda each: -abs(estimate(_pace(loop, each))))
    pace, body = _pace(loop, axes[-1]), Block()
    body.ops = run
    work = work_of(body, with_loops=True)
    narrower: Size | None = None
    if abs(estimate(pace)) > WIDEST_SHUFFLED_STEP:
        rows = _unconflicting(pace * leader.outputs[0].element.dtype.itemsize)
        widths = _fill(axes, rows if isinstance(rows, int) else STRIDED_TILE)
        narrower, fewest = minimum(rows, widths[-1]), FEWEST_STRIDED_TILES
    elif estimate(task_pairs(work, around, lambda size, _: size)) and _is_recurrence(loop):
        widths = _fill(axes, _stretch(run, axes, leader, around.target))
        fewest = 2
    else:
        return None
    if math.prod(each.typical for each in axes) < fewest * math.prod(widths):
        return None
    return Tiling.of(block, run, axes, widths, [*widths[:-1], narrower or widths[-1]], work)


def _can_join(op: Op) -> bool:
    """Whether an op is one that each tile can run its part of, or that can move out of the way."""
    if isinstance(op, lmhlo.Fusion):
        return is_pointwise(op)
    if isinstance(op, scf.For):
        # Ctrl-C must not leave some tiles done and others not, so it has to do without polls.
        is_plain = len(op.defined_symbols) == 1 and is_sweep(op)
        return is_plain and all(map(_can_join_within, op.body.ops))
    movable = memref.Alloc | memref.Dealloc | memref.StoreSize | lmhlo.Load
    return not op.regions and (not op.has_effects or isinstance(op, movable))


def _can_join_within(op: Op) -> bool:
    if isinstance(op, Branch) and not any(result.shape for result in op.results):
        return all(_can_join_within(each) for branch in op.branches for each in branch.ops)
    return _can_join(op) and not isinstance(op, memref.StoreSize)


def _carried_together(block: Block) -> dict[Value, Value]:
    """One name for all the buffers that pass through the same carries of the block's loops."""
    groups: list[set[Value]] = []
    for op in block.ops:
        if isinstance(op, scf.For):
            for row in zip(op.inits, op.carries, op.body.results, op.results, strict=True):
                if row[0].shape:
                    group = set(map(buffer_under, row))
                    group.update(*(each for each in groups if not each.isdisjoint(group)))
                    groups = [*(each for each in groups if each.isdisjoint(group)), group]
    return {member: next(iter(group)) for group in groups for member in group}


def _independent_axes(loop: scf.For, shape: Sizes, names: dict[Value, Value]) -> list[Columns]:
    extents: list[Size] = []
    axes: list[Columns] = []
    for extent in shape:
        tried = [Columns.of(each, names) for each in (*extents, extent)]
        if estimate(extent) > 1 and (found := _joined(tried, loop)):
            axes, extents = found, [*extents, extent]
    return axes


def _joined(axes: list[Columns], op: Op) -> list[Columns] | None:
    """The axes once they take in an op too, if they are still independent."""
    inner = {symbol for each in ops_within([op]) for symbol in each.defined_symbols}
    for each in ops_within([op]):
        if isinstance(each, lmhlo.Fusion | lmhlo.Load):
            grown: list[Columns] = []
            for columns in axes:
                taken = {other.axes[each] for other in grown if each in other.axes}
                free = (
                    x for x in columns.choices(each, inner) if x.axes.get(each, -1) not in taken
                )
                if (choice := next(free, None)) is None:
                    return None
                grown.append(choice)
            axes = grown
    return axes


def _grow(loop: scf.For, block: Block, axes: list[Columns]) -> tuple[list[Op], list[Columns]]:
    """The longest run of ops around a loop that has the same independent axes."""
    ends = [block.ops.index(loop)] * 2
    for side, step in ((1, 1), (0, -1)):
        position = ends[side] + step
        while 0 <= position < len(block.ops) and _can_join(op := block.ops[position]):
            if _is_unrelated(op, axes) or not (grown := _joined(axes, op)):
                break
            axes, ends[side], position = grown, position, position + step
    return block.ops[ends[0] : ends[1] + 1], axes


def _is_unrelated(op: Op, axes: list[Columns]) -> bool:
    """A kernel on other arrays, and larger than a step, is better off whole."""
    return (
        isinstance(op, lmhlo.Fusion)
        and len(op.outputs[0].shape) > len(axes)
        and not any(axes[0].name(view) in axes[0].places for view, _ in touched_by(op))
    )


def _is_recurrence(loop: scf.For) -> bool:
    found = footprints(loop).values()
    return bool(loop.inits) or any(x.is_written and carries_dependence(loop, x) for x in found)


def _pace(loop: scf.For, columns: Columns) -> Size:
    """How far apart the columns are, in the worst of the arrays that the loop moves through."""
    paces: list[Size] = [1]
    for kernel in (op for op in ops_within([loop]) if isinstance(op, lmhlo.Fusion)):
        axis, shape = columns.axes[kernel], kernel.outputs[0].shape
        for view, _ in touched_by(kernel):
            if len(view.shape) == len(shape) and slope(view.memref.offset, loop.index) != 0:
                paces.append(view.memref.strides[axis])
    return max(paces, key=lambda pace: abs(estimate(pace)))


def _unconflicting(pace: Size) -> Size:
    """The rows in a tile, if they are so many bytes apart."""
    rows: Size = STRIDED_TILE
    for halvings, period in enumerate(CONFLICTING_PACES):
        before, after = (max(STRIDED_TILE >> k, 1) for k in (halvings, halvings + 1))
        rows -= (before - after) * (1 - minimum(mod(pace, period), 1))
    return rows


def _stretch(run: list[Op], axes: list[Columns], leader: lmhlo.Fusion, target: Target) -> int:
    """The columns in a tile, where they lie side by side."""
    views = (view for op in ops_within(run) for view, _ in touched_by(op))
    buffers = set(map(buffer_under, views))
    size = sum(estimate(product(x.shape)) * x.element.dtype.itemsize for x in buffers)
    columns = math.prod(each.typical for each in axes)
    item = leader.outputs[0].element.dtype.itemsize
    shortest, longest = (max(length // item, 1) for length in (SHORTEST_STRETCH, LONGEST_STRETCH))
    fitting = target.second_cache * columns // max(size, 1)
    most = min(fitting, longest) if fitting >= shortest else longest
    return max(min(most, columns // ENOUGH_TILES) // shortest, 1) * shortest


def _fill(axes: list[Columns], columns: int) -> list[int]:
    """The widths of a tile of about so many columns. The last axis is filled first."""
    widths: list[int] = []
    for each in reversed(axes):
        widths.insert(0, max(min(columns // math.prod(widths), each.typical), 1))
    return widths
