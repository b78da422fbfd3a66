"""Gather, which fuses and vectorizes as any element rule does, and scatter."""

import itertools
from collections.abc import Sequence

from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import View
from ...ir.layouts import inverse, permute
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, estimate, floordiv, is_nonnegative, maximum, product
from ...ir.types import BOOL, I64, U64
from ..analysis.accesses import Work, access, work_for
from ..analysis.indexing import Read
from ..schedule.planning import plan_nest
from .kernel import Kernel, compute, without_carries
from .nests import for_each
from .routines import run_routine
from .rows import in_order, output_arrays, store_all, when
from .scalars import Scalar, from_parts, parts, real_number

# A scatter with a row this long computes the operands of several updates at a time.
SHORTEST_VECTOR_SCATTER, UPDATES_AT_A_TIME = 256, 8
# How many ops back the range of an index is looked for.
_DEEPEST_BOUND = 8


def _start_vector(kernel: Kernel, addressing: mhlo.Addressing, batch: Sizes) -> list[Number]:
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
        kernel.build.emit(lmhlo.Assert((~fails.any()).value, shown, IndexError, op.message))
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


def _starts_within(kernel: Kernel, addressing: mhlo.Addressing, lasts: Sizes) -> bool:
    bound = _upper_bound(kernel, addressing.indices)
    return bound is not None and all(is_nonnegative(last - bound) for last in lasts)


@compute.register
def _(op: mhlo.Gather, kernel: Kernel, index: Sizes) -> list[Scalar]:
    batch, window = op.addressing.split(index)
    lasts = op.last_starts(op.operand.shape)

    def clamped(start: Number, last: Size) -> Size:
        if _starts_within(kernel, op.addressing, lasts):
            return kernel.as_index(start, last + 1, batch)
        wide = start.to(U64) if start.element.kind == "u" else start.to(I64).maximum(0)
        limit = Number.of_size(kernel.build, last).to(wide.element)
        return kernel.as_index(wide.minimum(limit).to(I64), last + 1, batch)

    with kernel.hoisted(batch):
        found = _start_vector(kernel, op.addressing, batch)
        starts = list(map(clamped, found, lasts))
    return [kernel.element(op.operand, op.addressing.operand_index(batch, starts, window))]


@run_routine.register
def _(op: mhlo.Scatter, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    _Scattering(op, kernel, outputs).emit()
    return ()


class _Scattering:
    """Loops over the updates, whose axes fall into three groups.

    Iterations over `shared` axes write apart, so threads share them out. Those over `ordered` axes
    may write to one element. The `inner` axes lie within one window, and are vectorized.
    """

    def __init__(self, op: mhlo.Scatter, kernel: Kernel, outputs: Values) -> None:
        self.op, self.kernel, self.addressing = op, kernel, op.addressing
        self.arrays = output_arrays(kernel, outputs, op.results)
        self.shape, addressing = op.updates[0].shape, op.addressing
        last = max((dim for dim in addressing.batch_dims if self.shape[dim] != 1), default=0)
        windows = zip(addressing.window_dims, addressing.window_axes, strict=True)
        apart = [dim for dim, axis in windows if dim < last and axis not in addressing.start_dims]
        outer = sorted([*addressing.batch_dims, *apart])
        batches = zip(addressing.batch_dims, addressing.batch_axes, strict=True)
        apart += [dim for dim, axis in batches if axis in addressing.indices_batching_dims]
        self.shared = list(itertools.takewhile(apart.__contains__, outer))
        self.ordered = outer[len(self.shared) :]
        self.inner = [dim for dim in addressing.window_dims if dim not in outer]

    def emit(self) -> None:
        kernel, ordered = self.kernel, permute(self.shape, self.ordered)
        is_long = bool(ordered) and estimate(ordered[-1]) >= SHORTEST_VECTOR_SCATTER
        prepares = is_long and not self.inner and self.addressing.batch_dims[-1] == self.ordered[-1]
        run, within = (self._row, ordered[:-1]) if prepares else (self._window, ordered)
        steps = product(permute(self.shape, self.ordered + self.inner))
        for_each(
            kernel,
            in_order(permute(self.shape, self.shared), steps),
            lambda shared: for_each(kernel, in_order(within), lambda rest: run(shared + rest)),
        )

    def _operands(self, outer: Sizes) -> list[Read]:
        """The elements that an update of a single place takes, and that must be computed."""
        index = self._index(outer, ())
        positions = self.addressing.start_positions(self.addressing.split(index)[0])
        starts = [Read(self.addressing.indices, at) for at in positions]
        wanted = starts + [Read(each, index) for each in self.op.updates]
        return [read for read in wanted if (op := read.value.producer) and len(op.results) == 1]

    def _row(self, leading: Sizes) -> None:
        """Only the writes need be in order, so their operands are computed in vectors."""
        kernel, length = self.kernel, self.shape[self.ordered[-1]]

        def probe(at: Sizes) -> list[Work]:
            return work_for(self._operands(leading + at), kernel.arrays)

        nest = plan_nest((length,), probe, kernel.target)
        is_plain = not any(loop.is_cut or loop.tile for loop in nest.loops)
        lanes = UPDATES_AT_A_TIME if nest.lanes and is_plain else 1

        def update_lanes(first: Size) -> None:
            vectors = [kernel.element(*read) for read in self._operands((*leading, first))]
            for lane in range(lanes):
                at = (
                    *leading,
                    kernel.as_index(Number.of_size(kernel.build, first + lane), length, ()),
                )
                for read, each in zip(self._operands(at), vectors, strict=True):
                    kernel.provide(
                        *read, from_parts(x.spread(lanes).lane(lane) for x in parts(each))
                    )
                self._window(at)

        whole = lanes * floordiv(length, lanes) if lanes > 1 else 0
        kernel.vectorized(0, whole, lanes, [], without_carries(update_lanes))
        if whole != length:
            kernel.each(whole, length, lambda k: self._window((*leading, k)))

    def _index(self, outer: Sizes, inner: Sizes) -> Sizes:
        return permute(outer + inner, inverse(self.shared + self.ordered + self.inner))

    def _window(self, outer: Sizes) -> None:
        kernel, addressing, build = self.kernel, self.addressing, self.kernel.build
        batch, _ = addressing.split(self._index(outer, (0,) * len(self.inner)))
        found = [start.to(I64) for start in _start_vector(kernel, addressing, batch)]
        spans = zip(self.op.inputs[0].shape, addressing.spans(self.op.window_shape), strict=True)
        counts = [maximum(extent - span + 1, 0) for extent, span in spans]
        lasts = tuple(counts[axis] - 1 for axis in addressing.start_dims)
        is_checked = _starts_within(kernel, addressing, lasts)
        starts = dict(zip(addressing.start_dims, found, strict=True))
        fits = Number.constant(build, True, BOOL)
        for axis, count in enumerate(counts):
            if is_checked and axis in starts:
                continue
            # Read as unsigned, a negative start is too large.
            start = starts.get(axis) or Number.of_size(build, 0)
            fits &= start.to(U64) < Number.of_size(build, count).to(U64)

        def update() -> None:
            indices = [kernel.as_index(starts[axis], counts[axis], ()) for axis in starts]
            self._update(outer, indices)

        when(fits, update)

    def _update(self, outer: Sizes, starts: Sequence[Size]) -> None:
        kernel, op = self.kernel, self.op

        def target(inner: Sizes) -> Sizes:
            batch, window = self.addressing.split(self._index(outer, inner))
            return self.addressing.operand_index(batch, starts, window)

        def probe(inner: Sizes) -> list[Work]:
            wanted = [Read(each, self._index(outer, inner)) for each in op.updates]
            stores = [access(array, target(inner)) for array in self.arrays]
            return stores + work_for(wanted, kernel.arrays)

        def combine(inner: Sizes) -> None:
            updates = [kernel.element(each, self._index(outer, inner)) for each in op.updates]
            olds = [kernel.load(array, target(inner)) for array in self.arrays]
            news = kernel.call(op.update_computation, olds + updates)
            store_all(kernel, news, self.arrays, target(inner))

        nest = plan_nest(permute(self.shape, self.inner), probe, kernel.target)
        for_each(kernel, nest, combine)
