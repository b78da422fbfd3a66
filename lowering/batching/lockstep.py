"""Choose the loops whose iterations run side by side, each in one lane of the vectors.

This is for what whole-array ops serve badly: an iteration that has loops, branches or small arrays
of its own. Its state then stays in registers, and a slow one holds up only its own few lanes.
The loop is marked here, emitted as scalar code, and then widened.
"""

from __future__ import annotations

from typing import NamedTuple

from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import arith, lmhlo, memref, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, View
from ...ir.dialects.flow import Branch
from ...ir.dialects.loops import Loop, Loops
from ...ir.sizes import Sizes, ceildiv, dot, estimate, is_at_most, is_nonnegative, product, slope
from ...ir.target import Target
from ...ir.types import MemRef, sizes_of
from ..analysis.buffers import VIEWS, buffer_under, touched_by
from ..analysis.costs import cost
from ..analysis.indexing import reduced_shape
from ..analysis.work import TYPICAL_WHILE
from ..schedule.parallelize import can_parallelize
from .divergence import Divergence

FEWEST_LOCKSTEP_ITERATIONS = 6
# Lockstep must be expected to be this many times as fast, and to save this many instructions.
LEAST_LOCKSTEP_GAIN = 1.3
LEAST_LOCKSTEP_SAVING = 2000
# One chain of dependent steps leaves the processor idle, so this many vectors go side by side.
INTERLEAVE = 2
# Twice as many do if they never wait for each other, in a loop with this many items and so few ops.
FEWEST_WIDE_ITERATIONS, LONGEST_WIDE_BODY = 256, 256
# What one lane pays to reach memory that the next lane's element is not next to, in instructions.
LANE_LOAD_COST, LANE_STORE_COST = 3, 4
# Scalar integers have units of their own, so a step on them or a check is less than an instruction.
SCALAR_INTEGER_COST = 0.4
# How much longer the slowest lane takes than the average one, in a loop that they leave apart.
IDLE_LANES = 1.5
# A kernel with this many elements fills vectors by itself. It pays for its masked end and for
# waiting on the last kernel's stores, and for each sum across a vector.
SHORTEST_VECTOR_KERNEL = 8
KERNEL_COST, VECTOR_SUM_COST = 24, 6
LARGEST_UNROLLED_KERNEL = 16
# Each lane has its own copy of an iteration's temporaries, in elements.
LARGEST_LANE_TEMPORARY = 2**13

_SCALAR = (Pointwise, mhlo.Constant, tensor.Extract, tensor.FromElements, mhlo.Check)
_ADDRESSING = (*VIEWS, arith.ToIndex, arith.FromIndex, memref.GetGlobal, memref.StoreSize)
_MEMORY = (lmhlo.Load, lmhlo.Store, memref.Alloc, memref.Dealloc)
_IN_KERNELS = (Pointwise, View, mhlo.Constant, mhlo.Iota, mhlo.Reduce, mhlo.Gather, lmhlo.Rotate)


class _Choice(NamedTuple):
    loops: list[scf.For]
    saving: float


def choose_lockstep_loops(function: Function, target: Target) -> None:
    """Changes the function in place."""
    for loop in _best_in(function.body, set(function.body.arguments), target, 1).loops:
        _load_first(loop, _steady_loads(loop))
        loop.lanes = _interleave(loop) * _native_lanes(loop, target)
        for kernel in (op for op in loop.body.walk() if isinstance(op, lmhlo.Fusion)):
            inner = (reduced_shape(op) for op in kernel.body.ops if isinstance(op, mhlo.Reduce))
            kernel.nests = tuple(map(_scalar_loops, (kernel.body.results[0].shape, *inner)))


def _steady_loads(loop: scf.For) -> list[Op]:
    """The loads in an iteration's inner loops that are of one element, which is sure to exist."""
    ops = list(loop.body.walk())
    inner = {x for op in ops for x in (*op.results, *op.defined_symbols)}
    written = {buffer_under(view) for op in ops for view, writes in touched_by(op) if writes}
    loops = (op for op in ops if isinstance(op, scf.For | scf.While))
    repeated = dict.fromkeys(op for each in loops for op in each.nested())
    return [
        op
        for op in repeated
        if isinstance(op, lmhlo.Load)
        and inner.isdisjoint([op.memref, *op.used_symbols])
        and buffer_under(op.memref) not in written
        and all(
            is_nonnegative(i) and is_nonnegative(size - 1 - i)
            for i, size in zip(op.index, op.memref.shape, strict=True)
        )
    ]


def _load_first(loop: scf.For, loads: list[Op]) -> None:
    """Each would otherwise be a gather in every step."""
    for block in [region for op in loop.body.walk() for region in op.regions]:
        block.ops = [op for op in block.ops if op not in loads]
    loop.body.ops[:0] = loads


def _interleave(loop: scf.For) -> int:
    ops = (op for op in loop.body.walk() if isinstance(op, Pointwise))
    length = sum(cost(op) * estimate(product(op.result.shape)) for op in ops)
    is_wide = _trips(loop) >= FEWEST_WIDE_ITERATIONS and length <= LONGEST_WIDE_BODY
    has_chain = any(isinstance(op, scf.For) for op in loop.body.ops)
    return INTERLEAVE * (2 if is_wide and has_chain and not Divergence(loop).divergent else 1)


def _scalar_loops(shape: Sizes) -> Loops:
    """Unrolled, they address a small array by constants, which lets LLVM keep it in registers."""
    is_small = is_at_most(shape, LARGEST_UNROLLED_KERNEL)
    return tuple(Loop((k,), is_unrolled=is_small) for k, size in enumerate(shape) if size != 1)


def _best_in(block: Block, arguments: set[Value], target: Target, runs: int) -> _Choice:
    """Of each nest in a block that runs so many times, the loops that save the most."""
    chosen = []
    for op in (each for each in block.ops if isinstance(each, scf.For | scf.While | Branch)):
        best = _all_of([_best_in(x, arguments, target, runs * _trips(op)) for x in op.regions])
        if isinstance(op, scf.For) and _is_candidate(op):
            before, after = (runs * each for each in _instructions(op, target))
            least = best.saving if best.loops else LEAST_LOCKSTEP_SAVING
            is_better = before >= LEAST_LOCKSTEP_GAIN * after and before - after >= least
            if is_better and can_parallelize(op, arguments):
                best = _Choice([op], before - after)
        chosen.append(best)
    return _all_of(chosen)


def _all_of(choices: list[_Choice]) -> _Choice:
    return _Choice([x for each in choices for x in each.loops], sum(x.saving for x in choices))


def _trips(op: Op) -> int:
    if isinstance(op, scf.For):
        return max(estimate(op.upper - op.lower) // max(estimate(op.step), 1), 1)
    return TYPICAL_WHILE if isinstance(op, scf.While) else 1


def _is_candidate(loop: scf.For) -> bool:
    is_long = not loop.inits and _trips(loop) >= FEWEST_LOCKSTEP_ITERATIONS
    return is_long and _can_widen(loop.body)


def _can_widen(block: Block) -> bool:
    return all(map(_has_wide_form, block.ops))


def _has_wide_form(op: Op) -> bool:
    if any(isinstance(x.type, MemRef) and x.type.is_packed for x in op.operands):
        return False
    if isinstance(op, lmhlo.Fusion):
        return not (op.nests or op.reach) and all(isinstance(x, _IN_KERNELS) for x in op.body.ops)
    if isinstance(op, scf.For | scf.While | Branch):
        passes_buffers = any(isinstance(value.type, MemRef) for value in op.results)
        return not passes_buffers and all(map(_can_widen, op.regions))
    if isinstance(op, memref.Alloc):
        return estimate(product(op.shape)) <= LARGEST_LANE_TEMPORARY
    return isinstance(op, _SCALAR + _ADDRESSING + _MEMORY)


def _native_lanes(loop: scf.For, target: Target) -> int:
    """Those of the widest floats in the loop. Its integers are mostly counters and indices."""
    elements = {value.element.real for op in loop.body.walk() for value in op.results}
    return target.vector_bits // max(
        (max(x.bits, 32) for x in elements if x.kind == "f"), default=64
    )


def _instructions(loop: scf.For, target: Target) -> tuple[float, float]:
    """Those of one run of a loop: as it is, and in lockstep."""
    native, trips = _native_lanes(loop, target), _trips(loop)
    before, after = _Costs(loop, native).of(loop.body)
    lanes = INTERLEAVE * native
    return before * trips, after * lanes * estimate(ceildiv(trips, lanes))


def _is_integral(op: Op) -> bool:
    return all(value.element.kind in "biu" for value in op.operands + op.results)


class _Costs:
    """The instructions for one iteration: as it is, and as its share of the lanes' work."""

    def __init__(self, loop: scf.For, native: int) -> None:
        self.index, self.native, self.divergence = loop.index, native, Divergence(loop)
        self.steady = set(_steady_loads(loop))
        self.own = {op.result for op in loop.body.walk() if isinstance(op, memref.Alloc)}

    def of(self, block: Block) -> tuple[float, float]:
        costs = list(map(self._op, block.ops))
        return sum(before for before, _ in costs), sum(after for _, after in costs)

    def _op(self, op: Op) -> tuple[float, float]:
        if isinstance(op, memref.Alloc) and self.divergence.moves(*op.shape):
            return 0, float("inf")
        if isinstance(op, lmhlo.Fusion):
            return self._kernel(op)
        if op.regions:
            return self._control(op)
        if op in self.steady:
            return 1, 0
        if isinstance(op, lmhlo.Load | lmhlo.Store):
            return 1, self._access(op.memref, op.index, isinstance(op, lmhlo.Store))
        if not isinstance(op, Pointwise | mhlo.Check):
            return 0, 0
        before = cost(op) * (SCALAR_INTEGER_COST if _is_integral(op) else 1)
        return before, cost(op) * self._share(op) if self.divergence.affects(op) else before / 8

    def _share(self, op: Op) -> float:
        """Vectors cannot divide integers, and few can multiply or convert wide ones."""
        primitive = op.primitive if isinstance(op, mhlo.Elementwise) else None
        if not _is_integral(op):
            is_mixed = {x.element.kind for x in op.operands + op.results} & set("iu")
            return 1 if isinstance(op, mhlo.Convert) and is_mixed else 1 / self.native
        if primitive in (mhlo.DIVIDE, mhlo.REMAINDER, mhlo.POWER):
            return 2
        return 1 if primitive is mhlo.MULTIPLY else max(1 / self.native, 0.25)

    def _control(self, op: Op) -> tuple[float, float]:
        costs = list(map(self.of, op.regions))
        before, after = sum(x for x, _ in costs) + 1, sum(x for _, x in costs)
        if diverges := op in self.divergence.divergent:
            after += (2 + len(op.results)) / self.native
        if isinstance(op, Branch):
            longest = max(costs)
            return longest[0] + 1, after if diverges else longest[1]
        return before * _trips(op), after * _trips(op) * (IDLE_LANES if diverges else 1)

    def _kernel(self, op: lmhlo.Fusion) -> tuple[float, float]:
        sizes = [estimate(product(x.shape)) for inner in op.body.ops for x in inner.results]
        sizes += (estimate(product(view.shape)) for view, _ in touched_by(op))
        before = after = 0.0
        for inner in op.body.ops:
            count = max(estimate(product(x.shape)) for x in (*inner.operands[:1], *inner.results))
            before += count * cost(inner)
            is_gather = isinstance(inner, mhlo.Gather)
            after += count * cost(inner) * (LANE_LOAD_COST if is_gather else self._share(inner))
        for view, writes in touched_by(op):
            count = estimate(product(view.shape))
            before += count
            after += count * self._access(view, (), writes)
        if max(sizes, default=0) >= SHORTEST_VECTOR_KERNEL:
            sums = (x.results[0].shape for x in op.body.ops if isinstance(x, mhlo.Reduce))
            across = sum(min(estimate(product(shape)), SHORTEST_VECTOR_KERNEL) for shape in sums)
            before = before / self.native + KERNEL_COST + VECTOR_SUM_COST * across
        is_ragged = any(self.divergence.moves(*view.shape) for view, _ in touched_by(op))
        return before, after * (IDLE_LANES if is_ragged else 1)

    def _access(self, view: Value, index: Sizes, writes: bool) -> float:
        type = view.memref
        position = type.offset + (dot(index, type.strides) if index else 0)
        step = slope(position, self.index)
        others = () if step is None else (position - step * self.index, *sizes_of(type)[:-1])
        if step is None or self.divergence.moves(*others) or step not in (0, 1):
            return LANE_STORE_COST if writes else LANE_LOAD_COST
        is_own = buffer_under(view) in self.own
        return (1 if is_own or not writes else LANE_STORE_COST) / self.native
