"""Gather, which fuses and vectorizes as any element rule does, and scatter."""

import itertools
from collections.abc import Sequence

from ...ir.core import Values
from ...ir.dialects import mhlo
from ...ir.layouts import inverse, permute
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, estimate, maximum, minimum, product
from ...ir.types import BOOL, I64, U64
from ..analysis.accesses import Work, access, work_for
from ..analysis.indexing import Read
from ..schedule.planning import plan_nest
from .kernel import Kernel, compute
from .nests import for_each
from .routines import run_routine
from .rows import in_order, output_arrays, store_all, when
from .scalars import Scalar, real_number

# Updates of a scatter whose operands are computed together.
PREPARED_UPDATES = 256


def _start_vector(kernel: Kernel, addressing: mhlo.Addressing, batch: Sizes) -> list[Number]:
    positions = addressing.start_positions(batch)
    return [real_number(kernel.element(addressing.indices, at)) for at in positions]


@compute.register
def _(op: mhlo.Gather, kernel: Kernel, index: Sizes) -> list[Scalar]:
    batch, window = op.addressing.split(index)

    def clamped(start: Number, last: Size) -> Size:
        wide = start.to(U64) if start.element.kind == "u" else start.to(I64).maximum(0)
        limit = Number.of_size(kernel.build, last).to(wide.element)
        return kernel.as_index(wide.minimum(limit).to(I64), last + 1, batch)

    with kernel.hoisted(batch):
        found = _start_vector(kernel, op.addressing, batch)
        starts = list(map(clamped, found, op.last_starts(op.operand.shape)))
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
        is_long = bool(ordered) and estimate(ordered[-1]) >= PREPARED_UPDATES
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
        """Only the writes need be in order, so their operands are computed in vectors first."""
        kernel, length = self.kernel, self.shape[self.ordered[-1]]
        values = [read.value for read in self._operands((*leading, 0))]
        buffers = [kernel.scratch((PREPARED_UPDATES,), value.element) for value in values]

        def run_block(first: Size) -> None:
            count = kernel.named(minimum(length - first, PREPARED_UPDATES), hint=PREPARED_UPDATES)

            def wanted(at: Sizes) -> list[Read]:
                return self._operands((*leading, first + at[0]))

            def probe(at: Sizes) -> list[Work]:
                return [access(each, at) for each in buffers] + work_for(wanted(at), kernel.arrays)

            def prepare(at: Sizes) -> None:
                store_all(kernel, [kernel.element(*read) for read in wanted(at)], buffers, at)

            def update(k: Size) -> None:
                for read, buffer in zip(wanted((k,)), buffers, strict=True):
                    kernel.provide(*read, kernel.load(buffer, (k,)))
                self._window((*leading, first + k))

            if buffers:
                for_each(kernel, plan_nest((count,), probe, kernel.target), prepare)
            kernel.each(0, count, update)

        kernel.each(0, length, run_block, PREPARED_UPDATES)

    def _index(self, outer: Sizes, inner: Sizes) -> Sizes:
        return permute(outer + inner, inverse(self.shared + self.ordered + self.inner))

    def _window(self, outer: Sizes) -> None:
        kernel, addressing, build = self.kernel, self.addressing, self.kernel.build
        batch, _ = addressing.split(self._index(outer, (0,) * len(self.inner)))
        found = [start.to(I64) for start in _start_vector(kernel, addressing, batch)]
        spans = zip(self.op.inputs[0].shape, addressing.spans(self.op.window_shape), strict=True)
        counts = [maximum(extent - span + 1, 0) for extent, span in spans]
        starts = dict(zip(addressing.start_dims, found, strict=True))
        fits = Number.constant(build, True, BOOL)
        for axis, count in enumerate(counts):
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
