"""The passes in order, under the name of the stage that they give."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from ..ir.core import Function
from ..ir.dialects import func
from ..ir.dialects.derivatives import asks_for_derivatives
from ..ir.target import Target
from .batching import vectorize
from .batching.lockstep import choose_lockstep_loops
from .batching.routines import batch_routines
from .batching.widen import widen_lockstep_loops
from .bufferize import bufferize
from .canonical import control
from .canonical.dead_carries import remove_dead_carries
from .canonical.simplify import keep_computed_results, simplify
from .emit import lower_to_loops
from .expand_memrefs import expand_memrefs
from .fusion.kernels import group_kernels
from .fusion.neighbors import merge_kernels
from .fusion.products import fuse_products
from .fusion.reductions import merge_reductions
from .legalize import legalize
from .optimize import accumulations, early_exits, product_loops, products, selections
from .optimize.counters import drop_counter_checks
from .optimize.distribution import distribute_loops
from .optimize.hoist import hoist_invariants
from .optimize.index_checks import fuse_index_checks
from .optimize.outline import inlining, outline
from .optimize.scalar_loops import vectorize_scalar_loops
from .optimize.sink import sink_into_branches
from .optimize.splitting import split_consumers
from .schedule.accumulations import tile_accumulations
from .schedule.fills import trim_fills
from .schedule.inspection import inspect_checks
from .schedule.kernels import schedule_kernels
from .schedule.parallelize import parallelize_loops
from .schedule.pivot_blocks import block_pivots
from .schedule.scalar_replacement import carry_stored_elements
from .schedule.skewing import skew_nests
from .schedule.stencils import tile_stencils
from .schedule.steps import move_steps_inside
from .schedule.sweeps import tile_sweeps
from .schedule.traversals import merge_traversals
from .schedule.versioning import version_kernels

# It gives a new function, or else changes the one that it takes.
Transform: TypeAlias = Callable[[Function, Target], Function | None]


class Pass(NamedTuple):
    """`run` takes each callee in turn, unless the pass follows calls itself."""

    name: str
    run: Transform
    follows_calls: bool = False


def _anywhere(transform: Callable[[Function], Function | None]) -> Transform:
    """For a pass that does the same for every target."""
    return lambda function, _: transform(function)


def _differentiate(function: Function) -> Function:
    if not asks_for_derivatives(function):
        return function
    from .derivatives import differentiate  # Only those who use the rules pay for importing them.

    return differentiate(function)


def without_derivatives(function: Function) -> Function:
    """The traced function in ops that the reference back end and the export know."""
    if not asks_for_derivatives(function):
        return function
    from .derivatives import differentiate, unstructure

    # The last of a loop's segments is shorter, and an export has only static sizes.
    return unstructure.rules(differentiate(function, may_checkpoint=False))


_canonical = simplify + control.rules
_products = products.rules + product_loops.rules
_legal = (
    _canonical
    + accumulations.rules
    + legalize
    + selections.rules
    + early_exits.rules
    + vectorize.rules
    + _products
    + inlining
)

STAGES = {
    "canonical": [
        Pass("keep-computed-results", _anywhere(keep_computed_results)),
        Pass("differentiate", _anywhere(_differentiate)),
        Pass("outline", _anywhere(outline)),
        Pass("structure-loops", _anywhere(_canonical + inlining)),
    ],
    "simplified": [
        Pass("drop-counter-checks", _anywhere(drop_counter_checks)),
        Pass("vectorize-scalar-loops", _anywhere(vectorize_scalar_loops)),
        Pass("batch-routines", _anywhere(batch_routines)),
        Pass("legalize", _anywhere(_legal)),
        Pass("remove-dead-carries", _anywhere(remove_dead_carries)),
        Pass("distribute-loops", _anywhere(distribute_loops)),
        Pass("split-consumers", _anywhere(split_consumers)),
        Pass("hoist", lambda function, _: hoist_invariants(function.body)),
        Pass("sink", lambda function, _: sink_into_branches(function.body)),
        Pass("fuse-index-checks", _anywhere(fuse_index_checks)),
        Pass("merge-reductions", lambda function, _: merge_reductions(function.body)),
    ],
    "fused": [
        Pass("fuse", _anywhere(group_kernels)),
    ],
    "lhlo": [
        Pass("place-buffers", _anywhere(bufferize), follows_calls=True),
        Pass("merge-kernels", _anywhere(merge_kernels)),
        Pass("fuse-products", _anywhere(fuse_products)),
    ],
    "schedule": [
        Pass("tile-accumulations", _anywhere(tile_accumulations)),
        Pass("move-steps-inside", move_steps_inside),
        Pass("inspect-checks", _anywhere(inspect_checks)),
        Pass("choose-lockstep", choose_lockstep_loops),
        Pass("parallelize", parallelize_loops),
        Pass("block-pivots", block_pivots),
        Pass("tile-sweeps", tile_sweeps),
        Pass("skew-nests", skew_nests),
        Pass("replace-scalars", lambda function, _: carry_stored_elements(function.body)),
        Pass("trim-fills", lambda function, _: trim_fills(function.body)),
        Pass("tile-stencils", tile_stencils),
        Pass("merge-traversals", _anywhere(merge_traversals)),
        Pass("schedule-kernels", schedule_kernels),
        Pass("version-kernels", version_kernels),
    ],
    "loops": [
        Pass("emit-loops", lower_to_loops, follows_calls=True),
        Pass("widen", _anywhere(widen_lockstep_loops)),
    ],
    "memref": [
        Pass("expand-memrefs", _anywhere(expand_memrefs)),
    ],
}


def passes_between(first: str, last: str) -> list[Pass]:
    """Those that make one stage of an earlier one. The trace is the stage "mhlo"."""
    names = ["mhlo", *STAGES]
    later = names[names.index(first) + 1 : names.index(last) + 1]
    return [each for name in later for each in STAGES[name]]


def run_passes(passes: Iterable[Pass], function: Function, target: Target) -> Function:
    for each in passes:
        function = run_pass(each, function, target)
    return function


def run_pass(each: Pass, function: Function, target: Target) -> Function:
    @functools.cache
    def transformed(source: Function) -> Function:
        result = each.run(source, target) or source
        for call in () if each.follows_calls else result.find(func.Call):
            call.callee = transformed(call.callee)
        return result

    return transformed(function)


# What `stridewise opt` runs for each name: one pass, or several.
NAMED = {each.name: [each] for each in itertools.chain(*STAGES.values())} | {
    "canonicalize": [Pass("canonicalize", _anywhere(simplify))],
    "simplify": passes_between("mhlo", "simplified"),
    "bufferize": passes_between("fused", "lhlo"),
    "schedule": passes_between("lhlo", "schedule"),
    "lower-to-loops": passes_between("lhlo", "loops"),
}


def input_of(name: str) -> str:
    """What a named pass takes, for the message when it is given something else."""
    order = list(itertools.chain(*STAGES.values()))
    position = order.index(first) if (first := NAMED[name][0]) in order else 0
    if not position:
        return "the mhlo stage"
    earlier = order[position - 1]
    stages = (f"the {stage} stage" for stage, passes in STAGES.items() if passes[-1] is earlier)
    return next(stages, f"what {earlier.name} gives")
