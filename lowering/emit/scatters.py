"""Scatters, which keep the order of their updates wherever that could be seen."""

import itertools
from collections.abc import Callable, Sequence

from ...ir.core import Values
from ...ir.dialects import mhlo
from ...ir.layouts import inverse, permute
from ...ir.numbers import Number
from ...ir.sizes import (
    Size,
    Sizes,
    ceildiv,
    estimate,
    floordiv,
    maximum,
    minimum,
    product,
)
from ...ir.types import BOOL, I64, U64
from ..analysis.accesses import Work, access, work_for
from ..analysis.combiners import identity_of
from ..analysis.indexing import Read
from ..schedule.nest import Nest
from ..schedule.planning import plan_nest
from ..schedule.tasks import parallelize
from . import scalars
from .indexed import start_vector, starts_within
from .kernel import Kernel, without_carries
from .nests import for_each, tasks_for
from .routines import run_routine
from .rows import in_order, output_arrays, store_all, when
from .scalars import Scalar, from_parts, parts

# A scatter with a row this long computes the operands of several updates at a time.
SHORTEST_VECTOR_SCATTER, UPDATES_AT_A_TIME = 256, 8
# The tasks' own tables share so many entries of the stack, and start so many apart at least.
PRIVATE_ENTRIES, TABLE_ALIGNMENT, MOST_TABLES = 2**13, 16, 16
# The work of an update, in the units of `Nest.work`.
UPDATE_WORK = 4
# With fewer, clearing and adding up the tables would take too much of the time.
UPDATES_FOR_AN_ENTRY = 16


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
        if prepares and not self.shared and len(ordered) == 1 and self._in_private_tables():
            return
        run, within = (self._row, ordered[:-1]) if prepares else (self._window, ordered)
        steps = product(permute(self.shape, self.ordered + self.inner))
        for_each(
            kernel,
            in_order(permute(self.shape, self.shared), steps),
            lambda shared: for_each(kernel, in_order(within), lambda rest: run(shared + rest)),
        )

    def _in_private_tables(self) -> bool:
        """Integers add up alike in any order, so each task may count in a table of its own."""
        kernel, (result, *_), length = self.kernel, self.arrays, self.shape[self.ordered[0]]
        (size, *axes), identity = (
            self.op.inputs[0].shape,
            identity_of(self.op.update_computation, 0),
        )
        is_exact = result.element.kind in "iu" and len(self.arrays) == 1
        largest = min(PRIVATE_ENTRIES / 2, estimate(length) / UPDATES_FOR_AN_ENTRY)
        if axes or identity is None or not is_exact or estimate(size) > largest:
            return False
        nest = parallelize(Nest.over((length,), length * UPDATE_WORK), kernel.around)
        if not (wanted := tasks_for(kernel, nest, most=MOST_TABLES)):
            return False
        stride = kernel.named(TABLE_ALIGNMENT * maximum(ceildiv(size, TABLE_ALIGNMENT), 1), 1)
        count = kernel.named(minimum(wanted.count, floordiv(PRIVATE_ENTRIES, stride)))
        tables = kernel.scratch((PRIVATE_ENTRIES,), result.element)

        def over_table(body: Callable[[Sizes], object]) -> None:
            kernel.each(0, size, lambda k: body((k,)))

        def count_share(task: Size) -> None:
            self.arrays = [table := tables.from_row(task * stride)]
            empty = scalars.constant(kernel.build, identity, result.element)
            over_table(lambda at: kernel.store(empty, table, at))
            share = kernel.named(ceildiv(length, maximum(count, 1)))
            self._row((), task * share, minimum(task * share + share, length))
            self.arrays = [result]

        def add_table(task: Size) -> None:
            def add(at: Sizes) -> None:
                terms = [kernel.load(each, at) for each in (result, tables.from_row(task * stride))]
                store_all(kernel, kernel.call(self.op.update_computation, terms), [result], at)

            over_table(add)

        def share_out() -> None:
            kernel.parallel(count, count_share)
            kernel.each(0, count, add_table)

        if isinstance(count, int):
            share_out()
        else:
            is_shared = Number.of_size(kernel.build, count) > 1
            when(is_shared, share_out)
            when(~is_shared, lambda: self._row(()))
        return True

    def _operands(self, outer: Sizes) -> list[Read]:
        """The elements that an update of a single place takes, and that must be computed."""
        index = self._index(outer, ())
        positions = self.addressing.start_positions(self.addressing.split(index)[0])
        starts = [Read(self.addressing.indices, at) for at in positions]
        wanted = starts + [Read(each, index) for each in self.op.updates]
        return [read for read in wanted if (op := read.value.producer) and len(op.results) == 1]

    def _row(self, leading: Sizes, start: Size = 0, stop: Size | None = None) -> None:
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

        stop = length if stop is None else stop
        whole = start + lanes * floordiv(maximum(stop - start, 0), lanes) * (lanes > 1)
        kernel.vectorized(start, whole, lanes, [], without_carries(update_lanes))
        if whole != stop:
            kernel.each(whole, stop, lambda k: self._window((*leading, k)))

    def _index(self, outer: Sizes, inner: Sizes) -> Sizes:
        return permute(outer + inner, inverse(self.shared + self.ordered + self.inner))

    def _window(self, outer: Sizes) -> None:
        kernel, addressing, build = self.kernel, self.addressing, self.kernel.build
        batch, _ = addressing.split(self._index(outer, (0,) * len(self.inner)))
        found = [start.to(I64) for start in start_vector(kernel, addressing, batch)]
        spans = zip(self.op.inputs[0].shape, addressing.spans(self.op.window_shape), strict=True)
        counts = [maximum(extent - span + 1, 0) for extent, span in spans]
        lasts = tuple(counts[axis] - 1 for axis in addressing.start_dims)
        is_checked = starts_within(kernel, addressing, lasts)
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
