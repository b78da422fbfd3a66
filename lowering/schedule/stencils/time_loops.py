"""Time tiling: run many steps of a loop of stencils on one part of the arrays, then on the next."""

from __future__ import annotations

from ....ir.builder import Builder
from ....ir.core import Block, Op, Values
from ....ir.dialects import lmhlo, scf
from ....ir.sizes import Size, estimate, product, symbols_in
from ...analysis.boxes import boxes_of
from ...analysis.work import can_run_on_a_worker
from ..tasks import Surroundings
from . import costs
from .blocks import Blocks, TimeLoop
from .body import Body, inner_symbols, is_plain
from .exchange import with_fixed_buffers
from .rows import align
from .skew import skews_of
from .tiles import Tiler
from .updates import FEWEST_EXCHANGED_ELEMENTS, updates_to_exchange

FEWEST_TILED_STEPS = 2


def tile_in_time(op: Op, around: Surroundings) -> list[Op] | None:
    """The ops that take a loop's place, if it gains from tiles or from exchanging buffers."""
    if not (isinstance(op, scf.For | scf.While) and _fills_arrays(op.body)):
        return None
    loop, build = TimeLoop.of(op), Builder(Block())
    build.location = op.location
    if not (loop and (blocks := _in_blocks(loop, build, around))):
        return None
    # What follows goes on using the original's results.
    for old, new in zip(op.results, blocks.fixed.finish(build, blocks.emit()), strict=True):
        outer = new.producer
        assert outer
        outer.results = tuple(old if each is new else each for each in outer.results)
        old.producer = outer
    return build.block.ops


def _fills_arrays(body: Block) -> bool:
    kernels = [op for op in body.ops if isinstance(op, lmhlo.Fusion)]
    sizes = (estimate(product(view.shape)) for op in kernels for view in op.outputs)
    is_large = 2 * max(sizes, default=0) >= FEWEST_EXCHANGED_ELEMENTS
    return is_large and len(kernels) <= costs.MOST_STATEMENTS


def _in_blocks(original: TimeLoop, build: Builder, around: Surroundings) -> Blocks | None:
    steps = original.steps
    count = steps.upper - steps.lower
    if estimate(count) < FEWEST_TILED_STEPS or not all(map(is_plain, steps.body.ops)):
        return None
    # An exchange copies the whole border, which other tasks may be writing.
    fixed = with_fixed_buffers(
        steps, [] if around.is_in_task else updates_to_exchange(steps), build
    )
    if around.is_in_task and not all(map(can_run_on_a_worker, build.block.ops)):
        return None
    if fixed is None or not costs.keeps_the_peak(steps, build.block.ops):
        return None
    loop, body, least = fixed.loop, Body(fixed.loop.body), 2 if fixed.displaced else 1
    work = costs.work_of_step(body.statements)
    if inner_symbols(loop) & symbols_in(work, costs.footprint(body.statements)):
        return None
    # Steps that move on through their arrays gain only threads, which a task already has.
    moves_on = not any(_stays_in_place(op, loop) for op in body.statements)
    alignment = None if moves_on and around.is_in_task else align(loop, body)
    skews = alignment and skews_of(loop, alignment.statements)
    if alignment and skews and costs.is_worth_tiles(alignment, skews, least):
        most = costs.MOST_BLOCK_STEPS if original.cond else count
        tiling, length = costs.choose_tiling(build, alignment, skews, most, least, around)
        tiler = Tiler(build, loop, body, tiling)
        return Blocks(build, original, fixed, length, work, tiler.next_carries, tiler.run)
    if not (fixed.shadows and costs.is_worth_exchanging(steps, body.statements, around.target)):
        return None

    def step(index: Size, carries: Values) -> Values:
        return build.inline(loop.body, (loop.body.arguments[0], *carries), {loop.index: index})

    length = costs.steps_in_a_block(build, work, [], least)
    return Blocks(build, original, fixed, length, work, step)


def _stays_in_place(op: Op, loop: scf.For) -> bool:
    written = (box.offsets for box in boxes_of(op) if box.writes and set(box.sizes) != {1})
    return any(inner_symbols(loop).isdisjoint(symbols_in(*offsets)) for offsets in written)
