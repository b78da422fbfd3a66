"""How much work the user's loops do, and which of it a worker thread may do."""

from __future__ import annotations

from ...ir.core import Block, Op
from ...ir.dialects import calls, func, lmhlo, memref, mhlo, scf
from ...ir.dialects.bases import Routine
from ...ir.dialects.flow import Branch
from ...ir.dialects.orderings import Ordering, Partition
from ...ir.dialects.solvers import Lapack
from ...ir.host.targets import CTarget
from ...ir.sizes import (
    Size,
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
from .buffers import repeats_no_element
from .costs import cost
from .dependence import Access, box_of

LONGEST_BRIEF_LOOP = 2**16
# Iterations that a `while` loop is taken to run.
TYPICAL_WHILE = 32
# Each thread has its own temporaries, so they must not add much to the peak.
LARGEST_THREAD_TEMPORARY = 2**16
# How long foreign code takes is unknown. These bring a poll after 64 calls of a C function, after
# 512 values of a special function, and after 2**19 elements that any other library has worked on.
C_CALL_WORK = 2**19
SPECIAL_FUNCTION_WORK = 2**16
LIBRARY_ELEMENT_WORK = 2**6

# From this many elements on, OpenBLAS factorizes with threads of its own.
LARGEST_SERIAL_LAPACK = 10_000
# Multiplications up to which it does a complex product alone, and we a real one; and points.
LARGEST_SERIAL_BLAS, LARGEST_SERIAL_PRODUCT, LARGEST_SERIAL_TRANSFORM = 2**17, 2**20, 2**13
LIBRARY_CALL_WORK, LAPACK_ELEMENT_WORK, TRANSFORM_POINT_WORK = 1000, 32, 32

_FACTORIZATIONS = {
    f"linalg.{name}" for name in ("solve", "inv", "det", "slogdet", "cholesky_lo", "cholesky_up")
}
_ALLOWED_EFFECTS = (
    *(lmhlo.Fusion, lmhlo.Load, lmhlo.Store, lmhlo.Assert, lmhlo.Uninterrupted),
    *(mhlo.Check, mhlo.ArmExit, mhlo.DisarmExit),
    *(memref.Alloc, memref.Dealloc, memref.StoreSize, scf.For, scf.While, scf.Parallel, Branch),
)


def can_run_on_a_worker(op: Op) -> bool:
    if isinstance(op, func.Call):
        return all(map(can_run_on_a_worker, op.callee.body.walk()))
    if isinstance(op, memref.Alloc):
        return estimate(product(op.shape)) <= LARGEST_THREAD_TEMPORARY
    if isinstance(op, mhlo.Ufunc | mhlo.DotGeneral):
        return _is_for_one_thread(op)
    calls_numpy = isinstance(op, calls.FreshKey | Partition | Lapack)
    return not calls_numpy and (
        not op.has_effects or isinstance(op, _ALLOWED_EFFECTS) or op.writes_in_place
    )


def _is_for_one_thread(op: mhlo.Ufunc | mhlo.DotGeneral) -> bool:
    """Whether a routine is too small for threads of its own, be they ours or its library's."""
    if isinstance(op, mhlo.DotGeneral):
        most = LARGEST_SERIAL_BLAS if op.lhs.element.kind == "c" else LARGEST_SERIAL_PRODUCT
        return estimate(_multiplications(op)) <= most
    if op.ufunc.startswith("fft."):
        return estimate(product(op.results[0].shape)) <= LARGEST_SERIAL_TRANSFORM
    return is_small_factorization(op)


def calls_library(op: Op) -> bool:
    is_product = isinstance(op, mhlo.DotGeneral)
    return isinstance(op, mhlo.Ufunc) or (is_product and op.operands[0].element.kind == "c")


def is_small_factorization(op: mhlo.Ufunc) -> bool:
    """Whether it is one that LAPACK does on the thread that calls it."""
    core = op.batch_and_core_sizes()[1] if op.ufunc in _FACTORIZATIONS else None
    return core is not None and estimate(core[0] * core[-1]) < LARGEST_SERIAL_LAPACK


def _multiplications(op: mhlo.DotGeneral) -> Size:
    return product(op.result.shape) * product(op.lhs.shape[axis] for axis in op.lhs_axes[2])


def routine_work(op: Op) -> Size:
    """That of a product, a transform or a factorization, or else 0."""
    if isinstance(op, mhlo.DotGeneral):
        return _multiplications(op) * (4 if op.lhs.element.kind == "c" else 1)
    if isinstance(op, mhlo.Ufunc) and op.ufunc.startswith("fft."):
        return LIBRARY_CALL_WORK + TRANSFORM_POINT_WORK * product(op.results[0].shape)
    if isinstance(op, mhlo.Ufunc) and op.ufunc in _FACTORIZATIONS:
        batch, core = op.batch_and_core_sizes()
        each = LIBRARY_CALL_WORK + core[0] * core[-1] * (core[0] + LAPACK_ELEMENT_WORK)
        return product(batch) * each
    return 0


def work_of(block: Block, with_loops: bool) -> Size:
    """Roughly what a block does, in the units of `Nest.work`. Its own sizes are estimated."""
    inner = {symbol for op in block.walk() for symbol in op.defined_symbols}
    return total(_work(op, inner, with_loops) for op in block.ops)


def work_of_op(op: Op) -> Size:
    return _work(op, set(), with_loops=True)


def _work(op: Op, inner: set[Symbol], with_loops: bool) -> Size:
    def outside(size: Size) -> Size:
        return estimate(size) if symbols_in(size) & inner else size

    if isinstance(op, lmhlo.Fusion):
        largest = max((product(x.shape) for x in op.operands), key=estimate, default=0)
        each = len(op.body.ops) + 2 if with_loops else 2 + sum(map(_worst_cost, op.body.ops))
        routines = total(map(routine_work, op.body.ops)) if with_loops else 0
        return outside(largest) * each + outside(routines)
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
    elif isinstance(op, scf.Parallel):
        trips = outside(op.count)
    with_loops = with_loops or isinstance(op, lmhlo.Uninterrupted)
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
    is_native = all(map(can_run_on_a_worker, loop.body.walk()))
    return is_native and (is_bounded or interval(loop.upper - loop.lower)[1] <= LONGEST_BRIEF_LOOP)


def is_sweep(loop: scf.For) -> bool:
    """Whether a loop of simple kernels takes a new slice of an array each time, as large as any."""
    kernels: list[lmhlo.Fusion] = []
    for op in loop.body.walk():
        if isinstance(op, lmhlo.Fusion):
            kernels.append(op)
        elif (
            (op.regions and not isinstance(op, Branch))
            or isinstance(op, Routine | func.Call)
            or not (isinstance(op, memref.Alloc) or can_run_on_a_worker(op))
        ):
            return False
    views = [view for kernel in kernels for view in kernel.operands if view.shape]
    moving = (box_of(view) for view in views if loop.index in symbols_in(view.memref.offset))
    slices = (box.sizes for box in moving if _takes_a_new_slice(box, loop.index))
    largest = max((estimate(product(view.shape)) for view in views), default=0)
    return any(estimate(product(sizes)) >= largest for sizes in slices)


def _takes_a_new_slice(box: Access, index: Symbol) -> bool:
    steps = (slope(at, index) for at, n in zip(box.offsets, box.sizes, strict=True) if n == 1)
    is_plain = box.array is not None and repeats_no_element(box.array)
    return is_plain and any(isinstance(step, int) and step for step in steps)
