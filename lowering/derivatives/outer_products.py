"""Make one matrix product of the outer products that a backward loop adds up.

The cotangent of a matrix that multiplies a vector at each step, as a recurrent network's does,
would be read and written whole at each step. The loop keeps the two vectors instead.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Value, Values
from ...ir.dialects import mhlo, scf, tensor
from ...ir.sizes import estimate, maximum, product
from ...ir.types import Tensor
from .regions import remake_loop

# In elements. A smaller matrix stays in registers or in the nearest cache.
SMALLEST_DEFERRED_MATRIX = 128
# The matrix must have this many times the elements of the two vectors.
LEAST_MATRIX_RATIO = 4


class _Sum(NamedTuple):
    """What a body adds to a carry: outer products of these pairs, and nothing else."""

    position: int
    pairs: list[tuple[Value, Value]]


def emit_with_deferred_sums(build: Builder, loop: scf.For) -> Values:
    """The loop must count from zero in steps of one."""
    build.prepare(loop)
    sums = _sums_in(loop)
    if not sums:
        build.block.ops.append(loop)
        return loop.results
    trips, added = maximum(loop.upper, 0), []
    for vector in (vector for each in sums for pair in each.pairs for vector in pair):
        rows = Value(Tensor((trips, *vector.shape), vector.element))
        box = (loop.index, 0), (1, *vector.shape), (1, 1), (0,)
        write = tensor.InsertSlice(vector, rows, *box)
        build.prepare(write)
        # At once, since the vector may be a view of an array that the body goes on to change.
        ops = loop.body.ops
        ops.insert(ops.index(vector.producer) + 1 if vector.producer in ops else 0, write)
        added.append((build(tensor.Empty(rows.shape, rows.element)), rows, write.result))
    passed, results = list(loop.body.results), list(loop.results)
    for each in sums:
        passed[each.position] = loop.carries[each.position]
    loop.body.results = tuple(passed)
    stacks = iter(remake_loop(build, loop, range(len(passed)), loop.body.ops, added))
    for position, pairs in sums:
        for _ in pairs:
            total = build(mhlo.DotGeneral(next(stacks), next(stacks), (0,), (0,)))
            results[position] = build(mhlo.ADD(results[position], total))
    return tuple(results)


def _sums_in(loop: scf.For) -> list[_Sum]:
    matrices = [k for k, carry in enumerate(loop.carries) if _is_large(carry, loop.inits[k])]
    if not matrices:
        return []
    uses = Counter([*(x for op in loop.body.ops for x in inputs_of(op)), *loop.body.results])
    found = []
    for k in matrices:
        value, pairs = loop.body.results[k], []
        while uses[value] == 1 and isinstance(op := value.producer, mhlo.Elementwise):
            if op.primitive is not mhlo.ADD or not (pair := _factors(op.inputs[1])):
                break
            value = op.inputs[0]
            pairs.append(pair)
        if pairs and value is loop.carries[k] and uses[value] == 1:
            found.append(_Sum(k, pairs))
    return found


def _is_large(carry: Value, init: Value) -> bool:
    if len(carry.shape) != 2 or carry.type != init.type:
        return False
    least = max(SMALLEST_DEFERRED_MATRIX, LEAST_MATRIX_RATIO * sum(map(estimate, carry.shape)))
    return estimate(product(carry.shape)) >= least


def _factors(matrix: Value) -> tuple[Value, Value] | None:
    match matrix.producer:
        case mhlo.Transpose(operand, permutation) if pair := _factors(operand):
            return pair[permutation[0]], pair[permutation[1]]
        case mhlo.DotGeneral(left, right) if len(left.shape) == len(right.shape) == 1:
            return left, right
    return None
