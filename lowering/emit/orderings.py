"""Calls of NumPy's own sorts and partitions, which take dense rows."""

from collections.abc import Sequence

from ...ir.core import Value, Values
from ...ir.dialects import calls
from ...ir.dialects.orderings import Partition, Sort
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, product
from .access import Array
from .kernel import Kernel
from .nests import fill, for_each
from .routines import run_routine
from .rows import in_order, output_arrays, when
from .scalars import Scalar

# Elements from which other Python threads may run during a sort.
LONG_SORT = 2**15


def dense_copy(kernel: Kernel, value: Value) -> Array:
    copy = kernel.scratch(value.shape, value.element)
    fill(kernel, [(copy, value)], value.shape)
    return copy


def dense_array(kernel: Kernel, value: Value) -> Array:
    """An operand that is in memory and is only read, or else its copy."""
    is_dense = kernel.buffers[value].memref.is_dense
    return kernel.arrays[value] if is_dense else dense_copy(kernel, value)


@run_routine.register
def _sort(op: Sort, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (result,), source = output_arrays(kernel, outputs, op.results), op.operand
    *rows, length = source.shape

    def call(arrays: list[Array], starts: Sizes) -> None:
        buffers = tuple(each.flat for each in arrays)
        kernel.build.emit(calls.SortRow(buffers, starts, length, op.dtype, op.is_stable))

    def sort_values(row: Sizes) -> None:
        call([result], (result.position((*row, 0)),))

    def sort_indices(row: Sizes) -> None:
        def number(position: Size, _: list[Scalar]) -> list[Scalar]:
            kernel.store(kernel.number(position), result, (*row, position))
            return []

        keys = kernel.scratch((length,), source.element)
        fill(kernel, [(keys, source)], (length,), lambda at: row + at)
        kernel.vectorized(0, length, kernel.target.vector_bits // 64, [], number)
        call([keys, result], (0, result.position((*row, 0))))

    if not kernel.around.is_in_task:
        is_long = Number.of_size(kernel.build, product(source.shape)) >= LONG_SORT
        when(is_long, lambda: kernel.build.emit(calls.ReleaseGil()))
    if not op.gives_indices:
        fill(kernel, [(result, source)], source.shape)
    nest = in_order(tuple(rows), length)
    for_each(kernel, nest, sort_indices if op.gives_indices else sort_values)
    return ()


@run_routine.register
def _partition(op: Partition, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (result,), source = output_arrays(kernel, outputs, op.results), op.operand
    *rows, length = source.shape
    arrays = [result, dense_copy(kernel, op.kth)]
    if op.gives_indices:
        arrays = [dense_array(kernel, source), arrays[1], result]
    else:
        fill(kernel, [(result, source)], source.shape)
    buffers, dtype = tuple(each.flat for each in arrays), source.element.dtype.name
    kernel.build.emit(calls.PartitionRows(buffers, product(rows), length, dtype))
    return ()
