"""Gathers and their checked indices, which fuse and vectorize as any element rule does."""

from ...ir.core import Value
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, is_nonnegative
from ...ir.types import I64, U64
from .kernel import Kernel, compute
from .scalars import Scalar, real_number

# How many ops back the range of an index is looked for.
_DEEPEST_BOUND = 8


def start_vector(kernel: Kernel, addressing: mhlo.Addressing, batch: Sizes) -> list[Number]:
    positions = addressing.start_positions(batch)
    return [real_number(kernel.element(addressing.indices, at)) for at in positions]


@compute.register
def _(op: lmhlo.CheckedIndex, kernel: Kernel, index: Sizes) -> list[Scalar]:
    given, loop = real_number(kernel.element(op.operand, index)), kernel.vector_loop(index)
    extent = Number.of_size(kernel.build, op.extent)

    def is_outside(position: Number) -> Number:
        found = position.to(U64) >= extent.to(U64)
        return found & loop.mask if loop and loop.mask and found.lanes else found

    def wrapped() -> Number:
        position = (given < 0).select(given + extent, given)
        fails = is_outside(position)
        shown = _greatest(fails.select(given, -(2**63))).value, extent.value
        check = lmhlo.Assert((~fails.any()).value, shown, IndexError, op.message)
        kernel.build.emit(check.because("a kernel checks its indices"))
        return position

    return [is_outside(given).patch(given, wrapped)]


def _greatest(number: Number) -> Number:
    while (lanes := number.lanes or 1) > 1:
        low, high = (number.shuffle(range(k, k + lanes // 2)) for k in (0, lanes // 2))
        number = low.maximum(high)
    return number.lane(0) if number.lanes else number


def _upper_bound(kernel: Kernel, value: Value, depth: int = _DEEPEST_BOUND) -> Size | None:
    """For integers that are made of checked indices and sizes, and so are never negative."""
    if value.element is not I64 or not depth:
        return None
    match value.producer:
        case lmhlo.CheckedIndex(extent=extent):
            return extent - 1
        case View(operand):
            return _upper_bound(kernel, operand, depth - 1)
        case mhlo.Elementwise(primitive=mhlo.ADD | mhlo.MULTIPLY as primitive, inputs=inputs):
            left, right = (_upper_bound(kernel, each, depth - 1) for each in inputs)
            if left is not None and right is not None:
                return left + right if primitive is mhlo.ADD else left * right
        case None if isinstance(number := kernel.scalars.get(value), Number):
            size = tensor.known_size(number.value) if number.known is None else int(number.known)
            return size if size is not None and is_nonnegative(size) else None
    return None


def starts_within(kernel: Kernel, addressing: mhlo.Addressing, lasts: Sizes) -> bool:
    bound = _upper_bound(kernel, addressing.indices)
    return bound is not None and all(is_nonnegative(last - bound) for last in lasts)


@compute.register
def _(op: mhlo.Gather, kernel: Kernel, index: Sizes) -> list[Scalar]:
    batch, window = op.addressing.split(index)
    lasts = op.last_starts(op.operand.shape)

    def clamped(start: Number, last: Size) -> Size:
        if starts_within(kernel, op.addressing, lasts):
            return kernel.as_index(start, last + 1, batch)
        wide = start.to(U64) if start.element.kind == "u" else start.to(I64).maximum(0)
        limit = Number.of_size(kernel.build, last).to(wide.element)
        return kernel.as_index(wide.minimum(limit).to(I64), last + 1, batch)

    with kernel.hoisted(batch):
        found = start_vector(kernel, op.addressing, batch)
        starts = list(map(clamped, found, lasts))
    return [kernel.element(op.operand, op.addressing.operand_index(batch, starts, window))]
