"""Tiles across kernels: run a loop or a chain of stencils on some rows, then on the next.

`exchange` gives the statements fixed buffers, `rows` lines them up, `skew` finds which tiles are
legal, `costs` chooses among those, and `tiles` writes the loops.
"""

from __future__ import annotations

from ....ir.core import Block, Function, Op
from ....ir.dialects import lmhlo
from ....ir.target import Target
from ..kernels import inside
from ..tasks import Surroundings
from .chains import tile_chains
from .time_loops import tile_in_time


def tile_stencils(function: Function, target: Target) -> None:
    _tile_in(function.body, Surroundings(target))


def _tile_in(block: Block, around: Surroundings) -> None:
    ops: list[Op] = []
    for op in block.ops:
        if tiled := tile_in_time(op, around):
            ops += tiled
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _tile_in(region, inside(op, around))
        ops.append(op)
    block.ops = ops if around.is_in_task else tile_chains(ops, around)
