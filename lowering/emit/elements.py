"""How to compute one element of each op that needs no loop of its own."""

from ...ir.dialects import lmhlo, mhlo
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Sizes
from ..analysis.indexing import reads
from .kernel import Kernel, compute
from .nests import fill
from .pointwise import convert, lower_pointwise
from .scalars import Scalar


@compute.register
def _(op: Pointwise, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return [lower_pointwise(op, *[kernel.element(*read) for read in reads(op, index) or ()])]


@compute.register
def _(op: View, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return [kernel.element(*read) for read in reads(op, index) or ()]


@compute.register
def _(op: mhlo.Iota, kernel: Kernel, index: Sizes) -> list[Scalar]:
    return [convert(kernel.number(index[op.iota_dimension]), op.element)]


@compute.register
def _(op: lmhlo.RowCache, kernel: Kernel, index: Sizes) -> list[Scalar]:
    row, rest = index[: op.leading_axes], index[op.leading_axes :]
    if kernel.vector_loop(row):
        return [kernel.element(op.operand, index)]
    with kernel.hoisted(row) as level:
        if (op, row) not in level.buffers:
            shape = op.operand.shape[len(row) :]
            cache = kernel.scratch(shape, op.operand.element)
            loops = kernel.scheduled.get(op)
            fill(kernel, [(cache, op.operand)], shape, lambda within: row + within, loops)
            level.buffers[op, row] = [cache]
    return [kernel.load(cache, rest) for cache in level.buffers[op, row]]


@compute.register
def _(op: lmhlo.Rotate, kernel: Kernel, index: Sizes) -> list[Scalar]:
    overshoot = kernel.with_same_sign(op.overshoot(index))
    return [kernel.element(op.operand, op.source_index(index, overshoot))]
