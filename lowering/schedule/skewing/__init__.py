"""Run the rows of a recurrence in two dimensions side by side, each a little behind the last.

That is the shape of a Gauss-Seidel sweep and of most dynamic programs. Threads take the tiles of a
wavefront, and within a tile a few rows are in flight at once, which hides the recurrence's latency.
"""

from __future__ import annotations

import functools
import operator

from ....ir.builder import Builder
from ....ir.core import Block, Function, Value
from ....ir.dialects import lmhlo, scf
from ....ir.numbers import Number
from ....ir.rewrite import remove_dead_code
from ....ir.target import Target
from ..kernels import inside
from ..tasks import Surroundings
from .jam import is_worth_jamming, unroll_and_jam
from .rows import Rows
from .stages import fused_stages
from .wavefront import is_worth_a_wavefront, run_in_wavefront


def skew_nests(function: Function, target: Target) -> None:
    if _skew_in(function.body, set(function.body.arguments), Surroundings(target)):
        remove_dead_code(function.body)


def _skew_in(block: Block, arguments: set[Value], around: Surroundings) -> bool:
    ops, block.ops, build, has_changed = block.ops, [], Builder(block), False
    for op in ops:
        build.location = op.location
        if isinstance(op, scf.For) and _skewed(op, build, arguments, around):
            has_changed = True
            continue
        is_closed = isinstance(op, lmhlo.Fusion) or (isinstance(op, scf.For) and op.lanes > 1)
        for region in () if is_closed else op.regions:
            has_changed |= _skew_in(region, arguments, inside(op, around))
        block.ops.append(op)
    return has_changed


def _skewed(loop: scf.For, build: Builder, arguments: set[Value], around: Surroundings) -> bool:
    fused, gaps = fused_stages(loop) or (loop, [])
    rows = Rows.of(fused, arguments)
    if not rows or not (is_worth_jamming(rows) or is_worth_a_wavefront(rows, around)):
        return False

    def skewed() -> tuple[()]:
        rows.emit_row_effects(build)
        if is_worth_a_wavefront(rows, around):
            run_in_wavefront(build, rows)
        else:
            unroll_and_jam(build, rows, (loop.lower, loop.upper), rows.columns)
        return ()

    if not gaps:
        skewed()
        return True
    first, *others = (Number.of_size(build, gap).eq(0) for gap in gaps)
    are_equal = functools.reduce(operator.and_, others, first)
    original = Block()
    original.ops.append(loop)
    build.emit(scf.If(are_equal.value, (build.region((), skewed), original), ()))
    return True
