"""Time tiling: run many steps of a loop of stencils on one part of the arrays, then on the next."""

from __future__ import annotations

from collections.abc import Callable

from ....ir.builder import Builder, Copier
from ....ir.core import Block, Op, Value, Values
from ....ir.dialects import lmhlo, scf
from ....ir.sizes import Size, Symbol, estimate, minimum, mod, product, symbols_in
from ..tasks import Surroundings, named
from . import costs
from .body import Body, boxes_of, inner_symbols, is_plain
from .exchange import FixedLoop, with_fixed_buffers
from .rows import align
from .skew import skews_of
from .tiles import Tiler, repeat, when_less
from .updates import FEWEST_EXCHANGED_ELEMENTS, updates_to_exchange

FEWEST_TILED_STEPS = 2

# Runs the steps from one index to another on the carries, and gives the next carries.
Steps = Callable[[Size, Size, Values], Values]


def tile_in_time(op: Op, around: Surroundings) -> list[Op] | None:
    """The ops that take a loop's place, if it gains from tiles or from exchanging buffers."""
    return _in_blocks(op, around) if isinstance(op, scf.For) and _is_time_loop(op) else None


def _is_time_loop(loop: scf.For) -> bool:
    """Whether a loop is plain, and some kernel in it fills as many elements in each step."""
    kernels = [op for op in loop.body.ops if isinstance(op, lmhlo.Fusion)]
    sizes = (product(view.shape) for op in kernels for view in op.outputs)
    return (
        loop.step == 1
        and len(kernels) <= costs.MOST_STATEMENTS
        and 2 * max(map(estimate, sizes), default=0) >= FEWEST_EXCHANGED_ELEMENTS
        and estimate(loop.upper - loop.lower) >= FEWEST_TILED_STEPS
        and all(map(is_plain, loop.body.ops))
    )


def _in_blocks(original: scf.For, around: Surroundings) -> list[Op] | None:
    build = Builder(Block())
    build.location = original.location
    fixed = with_fixed_buffers(original, updates_to_exchange(original), build)
    if fixed is None or not costs.keeps_the_peak(original, build.block.ops):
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
        steps = loop.upper - loop.lower
        tiling, length = costs.choose_tiling(build, alignment, skews, steps, least, around)
        results = _run(build, fixed, length, work, Tiler(build, loop, body, tiling).run)
    elif fixed.shadows and costs.is_worth_exchanging(original, body.statements, around.target):
        length = costs.steps_in_a_block(build, work, [], least)
        results = _run(build, fixed, length, work, _untiled(build, loop))
    else:
        return None
    # What follows goes on using the original's results.
    for old, new in zip(original.results, fixed.finish(build, results), strict=True):
        blocks = new.producer
        assert blocks
        blocks.results = tuple(old if each is new else each for each in blocks.results)
        old.producer = blocks
    return build.block.ops


def _stays_in_place(op: Op, loop: scf.For) -> bool:
    written = (box.offsets for box in boxes_of(op) if box.writes and set(box.sizes) != {1})
    return any(inner_symbols(loop).isdisjoint(symbols_in(*offsets)) for offsets in written)


def _untiled(build: Builder, loop: scf.For) -> Steps:
    def run(start: Size, stop: Size, inits: Values) -> Values:
        return Copier(build).copy(scf.For(start, stop, 1, inits, loop.body))

    return run


def _run(build: Builder, fixed: FixedLoop, length: Size, work: Size, steps: Steps) -> Values:
    """Between blocks of steps, each field is in its own buffer, as Python would have left it."""
    loop = fixed.loop

    def block(start: Symbol, *carries: Value) -> Values:
        count = named(build, minimum(length, loop.upper - start), 1)

        def whole() -> Values:
            results = steps(start, start + count, carries)
            if fixed.displaced:
                when_less(build, 0, mod(count, 2), lambda: fixed.bring_home(build))
            return results

        results = build.emit(lmhlo.Uninterrupted(build.region((), whole)))
        build.emit(lmhlo.Poll(count * work))
        return results

    bounds = loop.lower, loop.upper
    return repeat(build, bounds, block, loop.inits, length, loop.index.renewed({}))
