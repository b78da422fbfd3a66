"""Share the iterations of the user's own loops out among threads."""

from __future__ import annotations

from functools import partial

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects import func, lmhlo, mhlo, scf
from ...ir.dialects.loops import Loop
from ...ir.sizes import Size, Symbol, estimate, maximum, symbols_in
from ...ir.target import Target
from ...ir.types import Index
from ..analysis.dependence import carries_dependence, footprints
from ..analysis.work import calls_library, can_run_on_a_worker, work_of, work_of_op
from .nest import Nest
from .tasks import TASK_WORK, Split, Surroundings, named, parallelize, split

FEWEST_SHARED_ITERATIONS = 8


def parallelize_loops(function: Function, target: Target) -> None:
    _parallelize_in(function.body, set(function.body.arguments), Surroundings(target))


def _parallelize_in(block: Block, arguments: set[Value], around: Surroundings) -> None:
    ops, block.ops, build = block.ops, [], Builder(block)
    for op in ops:
        build.location = op.location
        if isinstance(op, scf.For) and _is_long(op) and _shared(op, build, arguments, around):
            continue
        for region in () if isinstance(op, scf.Parallel | lmhlo.Fusion) else op.regions:
            _parallelize_in(region, arguments, around)
        is_last_resort = isinstance(op, scf.For) and not _is_long(op) and _has_no_threads(op)
        if not (is_last_resort and _shared(op, build, arguments, around)):
            block.ops.append(op)


def _shared(loop: Op, build: Builder, arguments: set[Value], around: Surroundings) -> bool:
    """Build a loop's tasks, if it may have them and repays them."""
    assert isinstance(loop, scf.For)
    if loop.inits or estimate(work := work_of_loop(loop)) < TASK_WORK:
        return False
    if not can_parallelize(loop, arguments):
        return False
    whole = Nest((maximum(loop.upper - loop.lower, 0),), (Loop((0,), loop.lanes),), work)
    if tasks := split(parallelize(whole, around), around, partial(named, build)):
        _run_in_tasks(loop, tasks, build)
    return bool(tasks)


def _run_in_tasks(loop: scf.For, tasks: Split, build: Builder) -> None:
    def share(task: Value) -> Values:
        start, stop = (loop.lower + bound for bound in tasks.bounds(task.symbol))
        return build.emit(scf.For(start, stop, 1, (), loop.body, loop.lanes))

    task = Index(Symbol("task", 0, tasks.count - 1, 0))
    build.emit(scf.Parallel(tasks.count, build.region([task], share)))


def work_of_loop(loop: scf.For) -> Size:
    each = work_of(loop.body, with_loops=True)
    trips = maximum(loop.upper - loop.lower, 0)
    return trips * (estimate(each) if loop.index in symbols_in(each) else each)


def _is_long(loop: scf.For) -> bool:
    return estimate(loop.upper - loop.lower) >= FEWEST_SHARED_ITERATIONS


def _has_no_threads(loop: scf.For) -> bool:
    """A short loop keeps its plain form if anything in it may use threads, and so more of them."""
    ops = list(func.walk_with_callees(loop.body))
    kernels = (op for op in ops if isinstance(op, lmhlo.Fusion))
    return scf.Parallel not in map(type, ops) and all(
        estimate(work_of_op(op)) < TASK_WORK // 2 for op in kernels
    )


def can_parallelize(loop: scf.For, arguments: set[Value]) -> bool:
    ops = list(loop.body.walk())
    if loop.inits or loop.step != 1 or mhlo.ArmExit in map(type, ops):
        return False
    if not all(map(can_run_on_a_worker, ops)):
        return False
    written = {buffer: found for buffer, found in footprints(loop).items() if found.is_written}
    # After an error, the caller's arrays must hold exactly the earlier iterations' writes.
    every = list(func.walk_with_callees(loop.body))
    if mhlo.Check in map(type, every) and not arguments.isdisjoint(written):
        return False
    # If one of NumPy's loops raises on a worker, the caller runs that task again.
    can_repeat = all(access.writes for found in written.values() for access in found.accesses)
    if not can_repeat and any(map(calls_library, every)):
        return False
    return not any(carries_dependence(loop, found) for found in written.values())
