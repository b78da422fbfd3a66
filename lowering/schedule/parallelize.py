"""Share the iterations of the user's own loops out among threads."""

from __future__ import annotations

from functools import partial

from ...ir.builder import Builder
from ...ir.core import Block, Function, Value, Values
from ...ir.dialects import func, lmhlo, mhlo, scf
from ...ir.dialects.loops import Loop
from ...ir.sizes import Size, Symbol, estimate, maximum, symbols_in
from ...ir.target import Target
from ...ir.types import Index
from ..analysis.dependence import carries_dependence, footprints
from ..analysis.work import can_run_on_a_worker, work_of
from .nest import Nest
from .tasks import TASK_WORK, Split, Surroundings, named, parallelize, split

FEWEST_SHARED_ITERATIONS = 8


def parallelize_loops(function: Function, target: Target) -> None:
    _parallelize_in(function.body, set(function.body.arguments), Surroundings(target))


def _parallelize_in(block: Block, arguments: set[Value], around: Surroundings) -> None:
    ops, block.ops, build = block.ops, [], Builder(block)
    for op in ops:
        build.location = op.location
        if isinstance(op, scf.For) and _is_worth_threads(op) and can_parallelize(op, arguments):
            whole = Nest((maximum(op.upper - op.lower, 0),), (Loop((0,), op.lanes),), _work(op))
            nest = parallelize(whole, around)
            if tasks := split(nest, around, partial(named, build)):
                _run_in_tasks(op, tasks, build)
                continue
        for region in () if isinstance(op, scf.Parallel | lmhlo.Fusion) else op.regions:
            _parallelize_in(region, arguments, around)
        block.ops.append(op)


def _run_in_tasks(loop: scf.For, tasks: Split, build: Builder) -> None:
    def share(task: Value) -> Values:
        start, stop = (loop.lower + bound for bound in tasks.bounds(task.symbol))
        return build.emit(scf.For(start, stop, 1, (), loop.body, loop.lanes))

    task = Index(Symbol("task", 0, tasks.count - 1, 0))
    build.emit(scf.Parallel(tasks.count, build.region([task], share)))


def _work(loop: scf.For) -> Size:
    each = work_of(loop.body, with_loops=True)
    trips = maximum(loop.upper - loop.lower, 0)
    return trips * (estimate(each) if loop.index in symbols_in(each) else each)


def _is_worth_threads(loop: scf.For) -> bool:
    """A loop that is expected to be short keeps its plain form, whose kernels may use threads."""
    is_long = not loop.inits and estimate(loop.upper - loop.lower) >= FEWEST_SHARED_ITERATIONS
    return is_long and estimate(_work(loop)) >= TASK_WORK


def can_parallelize(loop: scf.For, arguments: set[Value]) -> bool:
    ops = list(loop.body.walk())
    if loop.inits or loop.step != 1 or mhlo.ArmExit in map(type, ops):
        return False
    if not all(map(can_run_on_a_worker, ops)):
        return False
    written = {buffer: found for buffer, found in footprints(loop).items() if found.is_written}
    # After an error, the caller's arrays must hold exactly the earlier iterations' writes.
    kinds = set(map(type, func.walk_with_callees(loop.body)))
    if mhlo.Check in kinds and not arguments.isdisjoint(written):
        return False
    # If one of NumPy's loops raises on a worker, the caller runs that task again.
    if mhlo.Ufunc in kinds and not all(
        x.writes for each in written.values() for x in each.accesses
    ):
        return False
    return not any(carries_dependence(loop, found) for found in written.values())
