"""The passes in order, under the name of the stage that they give."""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..ir.core import Function, Op
from ..ir.dialects import func, lmhlo, memref, mhlo, scf, tensor
from ..ir.dialects.derivatives import REQUESTS, asks_for_derivatives
from ..ir.dialects.flow import Branch
from ..ir.target import Target


class Pass(NamedTuple):
    """`source` names a function that gives a new function, or else changes the one that it takes.

    It is given each callee in turn, unless it follows calls itself, and the `target` if it has such
    a parameter. It is imported only once a function has an op that it `needs`, since importing all
    the passes takes longer than running them.
    """

    name: str
    source: str
    needs: type[Op] | tuple[type[Op], ...] = ()
    follows_calls: bool = False
    # Whether that op must be in a loop.
    in_loop: bool = False

    def applies_to(self, function: Function) -> bool:
        ops = function.body.walk()
        if self.in_loop:
            ops = (op for loop in ops if isinstance(loop, _LOOPS) for op in loop.nested())
        return not self.needs or any(isinstance(op, self.needs) for op in ops)


_LOOPS = (scf.For, scf.While)
_ROUTINES = (mhlo.DotGeneral, mhlo.Ufunc)
_STENCILS = (*_LOOPS, memref.Subview, lmhlo.Rotate)

STAGES = {
    "canonical": [
        Pass("keep-computed-results", "canonical.simplify:keep_computed_results"),
        Pass("differentiate", "derivatives:differentiate", REQUESTS),
        Pass("outline", "optimize.outline:outline"),
        Pass("structure-loops", "canonical.structure:structure_loops"),
    ],
    "simplified": [
        Pass("drop-counter-checks", "optimize.counters:drop_counter_checks", _LOOPS),
        Pass("vectorize-scalar-loops", "optimize.scalar_loops:vectorize_scalar_loops", _LOOPS),
        Pass("batch-routines", "batching.routines:batch_routines", _ROUTINES, in_loop=True),
        Pass("legalize", "optimize.rules:legalize_and_optimize"),
        Pass("remove-dead-carries", "canonical.dead_carries:remove_dead_carries"),
        Pass("distribute-loops", "optimize.distribution:distribute_loops", _LOOPS),
        Pass("split-consumers", "optimize.splitting:split_consumers", tensor.InsertSlice),
        Pass("hoist", "optimize.hoist:hoist_invariants", _LOOPS),
        Pass("sink", "optimize.sink:sink_into_branches", Branch),
        Pass("fuse-index-checks", "optimize.index_checks:fuse_index_checks", mhlo.Check),
        Pass("merge-reductions", "fusion.reductions:merge_reductions", mhlo.Reduce),
        Pass("jam-reductions", "optimize.jam:jam_reductions", _LOOPS),
    ],
    "fused": [
        Pass("fuse", "fusion.kernels:group_kernels"),
    ],
    "lhlo": [
        Pass("place-buffers", "bufferize:bufferize", follows_calls=True),
        Pass("merge-kernels", "fusion.neighbors:merge_kernels"),
        Pass("fuse-products", "fusion.products:fuse_products", mhlo.DotGeneral),
    ],
    "schedule": [
        Pass("tile-accumulations", "schedule.accumulations:tile_accumulations", _LOOPS),
        Pass("move-steps-inside", "schedule.steps:move_steps_inside", lmhlo.Fusion, in_loop=True),
        Pass("inspect-checks", "schedule.inspection:inspect_checks", mhlo.Check, in_loop=True),
        Pass("choose-lockstep", "batching.lockstep:choose_lockstep_loops", _LOOPS),
        Pass("parallelize", "schedule.parallelize:parallelize_loops", _LOOPS),
        Pass("block-pivots", "schedule.pivot_blocks:block_pivots", lmhlo.Fusion, in_loop=True),
        Pass("tile-sweeps", "schedule.sweeps:tile_sweeps", lmhlo.Fusion, in_loop=True),
        Pass("skew-nests", "schedule.skewing:skew_nests", lmhlo.Store, in_loop=True),
        Pass("replace-scalars", "schedule.scalar_replacement:carry_stored_elements", lmhlo.Store),
        Pass("trim-fills", "schedule.fills:trim_fills", memref.Subview),
        Pass("tile-stencils", "schedule.stencils:tile_stencils", _STENCILS),
        Pass("merge-traversals", "schedule.traversals:merge_traversals", mhlo.Reduce),
        Pass("schedule-kernels", "schedule.kernels:schedule_kernels"),
        Pass("version-kernels", "schedule.versioning:version_kernels"),
    ],
    "loops": [
        Pass("emit-loops", "emit:lower_to_loops", follows_calls=True),
        Pass("widen", "batching.widen:widen_lockstep_loops", _LOOPS),
    ],
    "memref": [
        Pass("expand-memrefs", "expand_memrefs:expand_memrefs", memref.Reshape),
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
        result = (each.applies_to(source) and _loaded(each.source)(source, target)) or source
        for call in () if each.follows_calls else result.find(func.Call):
            call.callee = transformed(call.callee)
        return result

    return transformed(function)


@functools.cache
def _loaded(source: str) -> Callable[[Function, Target], Function | None]:
    module, name = source.split(":")
    run = getattr(importlib.import_module(f".{module}", __package__), name)
    takes_target = "target" in inspect.signature(run).parameters
    return run if takes_target else lambda function, _: run(function)


# What `stridewise opt` runs for each name: one pass, or several.
NAMED = {each.name: [each] for each in itertools.chain(*STAGES.values())} | {
    "canonicalize": [Pass("canonicalize", "canonical.simplify:simplify")],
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


def without_derivatives(function: Function) -> Function:
    """The traced function in ops that the reference back end and the export know."""
    if not asks_for_derivatives(function):
        return function
    from .derivatives import differentiate, unstructure

    # The last of a loop's segments is shorter, and an export has only static sizes.
    return unstructure.rules(differentiate(function, may_checkpoint=False))
