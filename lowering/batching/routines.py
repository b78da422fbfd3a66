"""Batch a loop whose iterations each call a routine that is far better at many than at one.

Products of one matrix with many vectors become a product of matrices, and calls of LAPACK one call
on a stack. What lies between the routines is then stored, so the items go a chunk at a time.
"""

from __future__ import annotations

from ...ir.analysis import captured_by, inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.derivatives import Variables
from ...ir.layouts import permute
from ...ir.rewrite import Rules
from ...ir.sizes import Symbol, ceildiv, estimate, is_at_most, maximum, minimum, product
from ...ir.types import Index
from ..canonical.simplify import simplify
from .divergence import Divergence
from .items import Unsuited
from .vectorize import LARGEST_VECTORIZED_ITERATION, batched, can_batch, is_long

# A smaller matrix stays in the first cache, where a vector's products with it fuse.
SMALLEST_SHARED_MATRIX = 1024
# With this many rows, an iteration's own product is a good one already.
FEWEST_GOOD_ROWS = 16
# Beyond this many elements, a call of a library costs little beside its work.
LARGEST_BATCHED_CALL = 256
# Elements of a chunk's largest value, and the fewest items that make a good product.
CHUNK_ELEMENTS = 2**16
FEWEST_CHUNK_ITEMS = 32
LARGEST_ITEM = 2**14

_rules = Rules()


def batch_routines(function: Function) -> Function:
    return (simplify + _rules)(function) if any(map(_gains, function.find(scf.For))) else function


def _size(value: Value) -> int:
    return estimate(product(value.shape))


def _gains(loop: scf.For) -> bool:
    routines = [op for op in loop.body.walk() if isinstance(op, mhlo.DotGeneral | mhlo.Ufunc)]
    if not (routines and is_long(loop) and can_batch(loop)):
        return False
    divergence = Divergence(loop)
    has_exit = any(isinstance(op, mhlo.ArmExit) for op in loop.body.walk())
    return not has_exit and any(_is_better_batched(op, divergence) for op in routines)


def _is_better_batched(op: Op, divergence: Divergence) -> bool:
    if not isinstance(op, mhlo.DotGeneral):
        return divergence.affects(op) and max(map(_size, op.operands)) <= LARGEST_BATCHED_CALL
    sides = (op.lhs, op.lhs_axes[1]), (op.rhs, op.rhs_axes[1])
    return op.result.element.kind in "fc" and any(
        divergence.varies(own)
        and estimate(product(permute(own.shape, rows))) < FEWEST_GOOD_ROWS
        and not divergence.varies(shared)
        and _size(shared) >= SMALLEST_SHARED_MATRIX
        and bool(columns)
        for (own, rows), (shared, columns) in (sides, sides[::-1])
    )


@_rules.rule(scf.For)
def batch_in_chunks(loop: scf.For, build: Builder) -> Values | None:
    if not _gains(loop):
        return None
    divergence, trips = Divergence(loop), maximum(loop.upper - loop.lower, 0)
    own = (
        x
        for op in loop.body.walk()
        if not isinstance(op, tensor.Update | scf.If)
        for x in op.results
    )
    largest = max((_size(value) for value in own if divergence.varies(value)), default=1)
    length = max(CHUNK_ELEMENTS // max(largest, 1), FEWEST_CHUNK_ITEMS)
    if is_at_most([trips], length):
        return batched(loop, build, _anything, LARGEST_ITEM)
    count = ceildiv(trips, length)
    chunk = Symbol("chunk", 0, count - 1, 0)
    first = loop.lower + chunk * length

    def run(_: Value, *arrays: Value) -> Values:
        left = minimum(length, loop.upper - first)
        size = Symbol("n", 1, left, min(length, estimate(trips)))
        build(arith.ToIndex(build(arith.FromIndex(left)), size))
        index = Symbol("i", first, first + size - 1, estimate(first))
        types = Index(index), *types_of(arrays)
        plain = Builder(Block())
        body = plain.region(
            types, lambda *given: plain.inline(loop.body, given, {loop.index: index})
        )
        results = batched(
            scf.For(first, first + size, 1, arrays, body), build, _anything, LARGEST_ITEM
        )
        if results is None:
            raise Unsuited
        return results

    try:
        body = build.region([Index(chunk), *types_of(loop.inits)], run)
    except Unsuited:
        return None
    return build.emit(scf.For(0, count, 1, loop.inits, body))


def _anything(op: Op) -> bool:
    return True


def batch_all_at_once(loop: scf.For, build: Builder) -> Values | None:
    """For a loop that is to be differentiated, whose tape would hold every item's values anyway.

    Items with loops of their own do better in lockstep, unless their transposes add to one place.
    """
    if not (is_long(loop) and can_batch(loop)):
        return None
    if _gains(loop):
        return batched(loop, build, _anything, LARGEST_ITEM)
    has_loops = any(isinstance(op, scf.For) for op in loop.nested())
    if has_loops and not _shares_a_variable(loop):
        return None
    return batched(loop, build, _anything, LARGEST_VECTORIZED_ITERATION)


def _shares_a_variable(loop: scf.For) -> bool:
    """Whether all iterations may read one value that is being differentiated."""
    shared = (op for op in loop.nested() if loop.index not in op.used_symbols or op.regions)
    used = {value for op in shared for value in op.operands}
    pending = [value for value in captured_by(loop.body) if value in used]
    seen = set(pending)
    while pending:
        value = pending.pop()
        if isinstance(value.producer, Variables):
            return True
        if value.producer and value.element.kind in "fc":
            pending += (found := set(inputs_of(value.producer)) - seen)
            seen |= found
    return False
