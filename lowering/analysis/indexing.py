"""Which elements an op reads to give one of its own.

An op with a `reads` rule can be computed wherever one of its elements is wanted, so it fuses.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...ir.core import Op, Value
from ...ir.dialects import lmhlo, mhlo
from ...ir.dialects.bases import Pointwise, View
from ...ir.dialects.searches import SearchSorted
from ...ir.layouts import inverse, permute
from ...ir.sizes import Size, Sizes, Symbol, estimate, product, slope, substitute, symbols_in
from ...ir.support.dispatch import Dispatched


class KernelIndex(Symbol):
    """An index within a kernel, which takes `trips` values in all while the kernel runs.

    `sources` are the loop indices that it varies with: itself, or those that it is loaded by.
    """

    __slots__ = ("extent", "sources", "trips")

    def __init__(self, extent: Size, trips: Size, loaded_at: Sizes | None = None) -> None:
        super().__init__("i", 0, extent - 1, estimate(extent) // 2)
        self.extent, self.trips = extent, trips
        self.sources = frozenset([self]) if loaded_at is None else loops_in(loaded_at)


class Read(NamedTuple):
    value: Value
    at: Sizes


def _kernel_indices(index: Sizes) -> Iterator[KernelIndex]:
    return (symbol for symbol in symbols_in(*index) if isinstance(symbol, KernelIndex))


def loops_in(index: Sizes) -> frozenset[KernelIndex]:
    return frozenset().union(*(symbol.sources for symbol in _kernel_indices(index)))


def evaluations(index: Sizes) -> Size:
    """How often an element at this index is computed: each loop that it ignores is hoisted from."""
    innermost = max(loops_in(index), key=hash, default=None)
    return innermost.trips if innermost else 1


def loop_nest(shape: Sizes, within: Sizes = ()) -> Sizes:
    """The indices of new nested loops over a shape, which run once for each index `within`."""
    trips = evaluations(within)
    return tuple(
        0 if extent == 1 else KernelIndex(extent, trips * product(shape[: axis + 1]))
        for axis, extent in enumerate(shape)
    )


def loaded_index(extent: Size, at: Sizes) -> KernelIndex:
    """An index that is itself an array's element at `at`."""
    return KernelIndex(extent, evaluations(at), at)


@Dispatched
def reads(op: Op, index: Sizes) -> list[Read] | None:
    """The elements that the op's element at `index` depends on, or None if it has no such rule."""
    return None


@reads.register
def _(op: Pointwise, index: Sizes) -> list[Read]:
    return [Read(operand, index if operand.shape else ()) for operand in op.operands]


@reads.register
def _(op: lmhlo.CheckedIndex, index: Sizes) -> list[Read]:
    return [Read(op.operand, index)]


@reads.register
def _(op: View, index: Sizes) -> list[Read] | None:
    source = op.source_index(index)
    return None if source is None else [Read(op.operand, source)]


@reads.register
def _(op: mhlo.Iota, index: Sizes) -> list[Read]:
    return []


@reads.register
def _(op: mhlo.Reduce, index: Sizes) -> list[Read]:
    source = reduced_index(op, index, loop_nest(reduced_shape(op), index))
    return [Read(each, source) for each in op.inputs]


@reads.register
def _(op: mhlo.Gather, index: Sizes) -> list[Read]:
    addressing = op.addressing
    batch, window = addressing.split(index)
    positions = addressing.start_positions(batch)
    starts = [loaded_index(last + 1, batch) for last in op.last_starts(op.operand.shape)]
    source = addressing.operand_index(batch, starts, window)
    return [Read(op.operand, source), *(Read(op.start_indices, at) for at in positions)]


@reads.register
def _(op: lmhlo.RowCache, index: Sizes) -> list[Read]:
    row = index[: op.leading_axes]
    return [Read(op.operand, row + loop_nest(op.operand.shape[len(row) :], row))]


@reads.register
def _(op: lmhlo.Rotate, index: Sizes) -> list[Read]:
    return [Read(op.operand, op.source_index(index, op.overshoot(index)))]


@reads.register
def _(op: SearchSorted, index: Sizes) -> list[Read]:
    (length,) = op.table.shape
    steps = loop_nest((max(estimate(length).bit_length(), 2),), index)
    return [Read(op.keys, index), Read(op.table, (loaded_index(length, index + steps),))]


def reduced_shape(op: mhlo.Reduce) -> Sizes:
    return permute(op.inputs[0].shape, sorted(op.dimensions))


def reduced_index(op: mhlo.Reduce, kept: Sizes, reduced: Sizes) -> Sizes:
    """The index into a reduction's inputs."""
    return permute(kept + reduced, inverse([*op.kept_axes, *sorted(op.dimensions)]))


def is_computable(op: Op) -> bool:
    """Whether single elements of the op's results can be computed."""
    return bool(op.results) and reads(op, (0,) * len(op.results[0].shape)) is not None


def sign_change(size: Size, counter: Symbol) -> Size | None:
    """The first count at which `size >= 0` has its other answer, if the size moves by one."""
    step = slope(size, counter)
    if step not in (1, -1):
        return None
    at_zero = substitute(size, {counter: 0})
    return -at_zero if step == 1 else at_zero + 1
