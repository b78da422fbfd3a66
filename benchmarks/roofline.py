"""The least time that a workload's arithmetic and its data could take on this machine."""

import functools
import math

import numpy as np
from timing import Call, copied

import stridewise as sw
from stridewise.ir.dialects import func, mhlo, scf
from stridewise.ir.sizes import estimate

# Data of up to this many bytes is taken to stream from the last cache.
CACHED_BYTES = 2**24


def demands(workload):
    """Operations, in those on 64 bits, or None if a `while` decides; and bytes in and out."""
    arguments = workload.arguments()
    compiled = sw.jit(workload.function, fallback=False)
    operations = _operations(compiled.lower(*arguments)._at("canonical").body)
    arrays = [x for x in arguments if isinstance(x, np.ndarray)] + copied(compiled(*arguments))
    return None if math.isnan(operations) else operations, sum(x.nbytes for x in arrays)


def _operations(block):
    return sum(map(_operations_of, block.ops))


def _operations_of(op):
    def count(value):
        return math.prod(map(estimate, value.shape)) * value.element.real.stored.bits / 64

    match op:
        case scf.For():
            return max(estimate(op.upper - op.lower), 0) / estimate(op.step) * _operations(op.body)
        case scf.While():
            return math.nan
        case scf.If():
            return min(map(_operations, op.branches))
        case func.Call():
            return _operations(op.callee.body)
        case mhlo.Elementwise() if op.primitive is not mhlo.COPY:
            return count(op.result) * op.primitive.cost
        case mhlo.Reduce():
            return sum(map(count, op.inputs))
        case mhlo.DotGeneral():
            terms = math.prod(estimate(op.lhs.shape[axis]) for axis in op.lhs_axes[2])
            return 2 * terms * count(op.result)
    return 0


@functools.cache
def limits():
    """Operations a second in NumPy's `matmul`, and bytes a second in and beyond the last cache."""

    def best(function, *arguments):
        call = Call(function, arguments)
        return min(call.turn() for _ in range(5))

    negate = sw.jit(lambda x: np.negative(x, out=x), fallback=False)
    cached, beyond = (2 * size / best(negate, np.zeros(size // 8)) for size in (2**23, 2**28))
    square = np.ones((1536, 1536))
    arithmetic = 2 * len(square) ** 3 / best(np.matmul, square, square)
    return {"operations": arithmetic, "cached bytes": cached, "bytes": beyond}


def bound(operations, size):
    """The seconds that the slower of the two needs, and which that is."""
    rates = limits()
    moving = size / rates["cached bytes" if size <= CACHED_BYTES else "bytes"]
    return max((moving, "bandwidth"), ((operations or 0) / rates["operations"], "arithmetic"))
