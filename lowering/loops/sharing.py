"""Which of the user's own loops can share their iterations out among threads."""

from __future__ import annotations

from collections import defaultdict

from ...ir.core import Block, Op, Value
from ...ir.dialects import calls, func, lmhlo, memref, mhlo, scf
from ...ir.dialects.flow import Branch
from ...ir.dialects.orderings import Ordering, Partition
from ...ir.dialects.solvers import Lapack
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    interval,
    maximum,
    product,
    slope,
    substitute,
    symbols_in,
    total,
)
from ...ir.targets import CTarget
from ..buffers import VIEWS, buffer_under, repeats_no_element, touched_by
from ..costs import cost
from ..dependence import Access, are_independent

LONGEST_BRIEF_LOOP = 2**16
# Iterations that a `while` loop is taken to run.
TYPICAL_WHILE = 32
FEWEST_SHARED_ITERATIONS = 8
# Each thread has its own temporaries, so they must not add much to the peak.
LARGEST_THREAD_TEMPORARY = 2**16
# How long foreign code takes is unknown. These bring a poll after 64 calls of a C function, after
# 512 values of a special function, and after 2**19 elements that any other library has worked on.
C_CALL_WORK = 2**19
SPECIAL_FUNCTION_WORK = 2**16
LIBRARY_ELEMENT_WORK = 2**6

_ALLOWED_EFFECTS = (
    *(lmhlo.Fusion, lmhlo.Load, lmhlo.Store, lmhlo.Assert),
    *(mhlo.Check, mhlo.ArmExit, mhlo.DisarmExit),
    *(memref.Alloc, memref.Dealloc, memref.StoreSize, scf.For, scf.While, Branch),
)


def can_share(loop: scf.For, arguments: set[Value]) -> bool:
    if loop.inits or loop.step != 1 or estimate(loop.upper - loop.lower) < FEWEST_SHARED_ITERATIONS:
        return False
    ops = list(loop.body.walk())
    if not all(map(_can_run_on_a_worker, ops)) or mhlo.ArmExit in map(type, ops):
        return False
    own = {value for op in ops for value in op.results}
    own.update(value for op in ops for region in op.regions for value in region.arguments)
    touches = defaultdict(list)
    for op in ops:
        for view, writes in touched_by(op):
            if (buffer := buffer_under(view)) not in own:
                touches[buffer].append(_access(op, view, writes, own))
    written = {buffer: each for buffer, each in touches.items() if any(x.writes for _, x in each)}
    # After an error, the caller's arrays must hold exactly the earlier iterations' writes.
    if not arguments.isdisjoint(written) and mhlo.Check in map(
        type, func.walk_with_callees(loop.body)
    ):
        return False
    inner = [symbol for op in ops for symbol in op.defined_symbols]
    for found in written.values():
        (view, *others) = {view for view, _ in found}
        if others or not repeats_no_element(view):
            return False
        if not are_independent([access for _, access in found], loop.index, inner):
            return False
    return True


def _can_run_on_a_worker(op: Op) -> bool:
    if isinstance(op, func.Call):
        return all(map(_can_run_on_a_worker, op.callee.body.walk()))
    if isinstance(op, memref.Alloc):
        return estimate(product(op.shape)) <= LARGEST_THREAD_TEMPORARY
    calls_numpy = isinstance(op, mhlo.Ufunc | mhlo.DotGeneral | calls.FreshKey | Partition | Lapack)
    return not calls_numpy and (
        not op.has_effects or isinstance(op, _ALLOWED_EFFECTS) or op.writes_in_place
    )


def _access(op: Op, view: Value, writes: bool, own: set[Value]) -> tuple[Value, Access]:
    """The view from outside the loop that an access goes through, and a box in it around that."""
    box: tuple[Sizes, Sizes, Sizes] | None = None
    if isinstance(op, lmhlo.Load | lmhlo.Store):
        box = op.index, (1,) * len(op.index), (1,) * len(op.index)
    is_viewed_again = False
    while view in own and isinstance(step := view.producer, VIEWS):
        # A cast that follows a subview of one element moves on from it, as a reversal does.
        is_left = is_viewed_again and set(step.results[0].shape) == {1}
        box = step.box[:3] if isinstance(step, memref.Subview) and not is_left else None
        view, is_viewed_again = step.source, True
    whole = (0,) * len(view.shape), view.shape, (1,) * len(view.shape)
    return view, Access(*(box or whole), writes)


def work_of(block: Block, with_loops: bool) -> Size:
    """Roughly what a block does, in the units of `Nest.work`. Its own sizes are estimated."""
    inner = {symbol for op in block.walk() for symbol in op.defined_symbols}
    return total(_work(op, inner, with_loops) for op in block.ops)


def _work(op: Op, inner: set[Symbol], with_loops: bool) -> Size:
    def outside(size: Size) -> Size:
        return estimate(size) if symbols_in(size) & inner else size

    if isinstance(op, lmhlo.Fusion):
        largest = max((product(x.shape) for x in op.operands), key=estimate, default=0)
        each = len(op.body.ops) + 2 if with_loops else 2 + sum(map(_worst_cost, op.body.ops))
        return outside(largest) * each
    if isinstance(op, func.Call):
        return outside(substitute(work_of(op.callee.body, with_loops), op.bindings))
    if isinstance(op, calls.CustomCall) and not with_loops:
        largest = max((product(x.shape) for x in op.operands + op.results), key=estimate, default=0)
        per_call = C_CALL_WORK if isinstance(op.callee, CTarget) else 1
        return per_call + outside(largest) * LIBRARY_ELEMENT_WORK
    if isinstance(op, scf.For | scf.While) and not (with_loops or is_brief(op)):
        return 1
    trips: Size = TYPICAL_WHILE if isinstance(op, scf.While) else 1
    if isinstance(op, scf.For):
        trips = maximum(outside(op.upper - op.lower), 0)
    nested = (_work(each, inner, with_loops) for region in op.regions for each in region.ops)
    return 1 + trips * total(nested)


def _worst_cost(op: Op) -> int:
    """The work in one element, for polls, which had better come too often than too seldom."""
    if isinstance(op, mhlo.Ufunc):
        return SPECIAL_FUNCTION_WORK if op.ufunc.startswith("special.") else LIBRARY_ELEMENT_WORK
    return LIBRARY_ELEMENT_WORK if isinstance(op, Ordering | Lapack) else max(cost(op), 1)


def is_brief(loop: Op) -> bool:
    """Whether a loop does a few scalar steps at most once for each element of an array."""
    if not isinstance(loop, scf.For) or any(
        (op.regions and not isinstance(op, Branch)) or type(op) is func.Call
        for op in loop.body.walk()
    ):
        return False
    accesses = (op for op in loop.body.ops if isinstance(op, lmhlo.Load | lmhlo.Store))
    is_bounded = any(slope(entry, loop.index) in (1, -1) for op in accesses for entry in op.index)
    is_native = all(map(_can_run_on_a_worker, loop.body.walk()))
    return is_native and (is_bounded or interval(loop.upper - loop.lower)[1] <= LONGEST_BRIEF_LOOP)
