"""Calls of SciPy's LAPACK routines, and the loops of sparse products."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from ...ir.core import Values
from ...ir.dialects import calls, mhlo
from ...ir.dialects.solvers import Lapack, SparseProduct
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, estimate, maximum, minimum, product
from ...ir.types import I64, U64
from . import scalars
from .access import Array
from .kernel import Kernel
from .nests import fill, for_each
from .orderings import dense_array, dense_copy
from .pointwise import elementwise
from .routines import run_routine
from .rows import in_order, output_arrays
from .scalars import Scalar, real_number

# For each term of a sparse product, in the units of `Nest.work`.
TERM_WORK = 6
MOST_TOTALS = 4


@run_routine.register
def _call_lapack(op: Lapack, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    matrix, last, n = op.inputs[0], op.inputs[-1], op.order
    result = Array.of(kernel.build, outputs[0], last.element)
    fill(kernel, [(result, last)], last.shape)
    # Each array is followed by its leading dimension.
    count, overwritten = last.shape[0], (result, maximum(n, 1))
    arguments: tuple[Array | Size, ...]
    match op.routine:
        case "potrf":
            arguments = (n, *overwritten)
        case "gtsv":
            rows = dense_copy(kernel, matrix)
            upper = dataclasses.replace(rows, origin=rows.strides[1])
            arguments = (n, count, rows.row(2), rows.row(1), upper, *overwritten)
        case "gbsv":
            band, pivots = dense_copy(kernel, matrix), kernel.scratch((n,), I64)
            arguments = (n, *op.bands, count, band, matrix.shape[1], pivots, *overwritten)
        case _:
            arguments = (n, count, dense_array(kernel, matrix), maximum(n, 1), *overwritten)
    call = calls.LapackCall(
        tuple(each.flat for each in arguments if isinstance(each, Array)),
        tuple(each.origin if isinstance(each, Array) else each for each in arguments),
        tuple(k for k, each in enumerate(arguments) if isinstance(each, Array)),
        op.symbol,
        op.options,
        product(matrix.shape) * count,
    )
    return [Number(kernel.build, kernel.build(call))]


@run_routine.register
def _multiply_sparse(op: SparseProduct, kernel: Kernel, outputs: Values) -> Sequence[Scalar]:
    (result,), element = output_arrays(kernel, outputs, op.results), op.dense.element
    (majors, extent), (stored,), width = op.extents, op.indices.shape, op.dense.shape[1:]
    zero = scalars.constant(kernel.build, np.zeros((), element.dtype), element)
    usable = kernel.named(stored * minimum(extent, 1))
    most, last = (Number.of_size(kernel.build, size) for size in (usable, extent - 1))

    def bound(major: Size) -> Size:
        pointer = real_number(kernel.element(op.pointers, (major,))).to(I64)
        return kernel.as_index(pointer.maximum(0).minimum(most), usable + 1, ())

    def minor_at(place: Size) -> Size:
        index = real_number(kernel.element(op.indices, (place,))).to(I64)
        return kernel.as_index(index.to(U64).minimum(last.to(U64)).to(I64), extent, ())

    def plus_term(total: Scalar, place: Size, source: Sizes) -> Scalar:
        factors = kernel.element(op.entries, (place,)), kernel.element(op.dense, source)
        return elementwise(mhlo.ADD, total, elementwise(mhlo.MULTIPLY, *factors))

    def across(body: Callable[[Sizes], None]) -> None:
        """Run the body at each index within a row of the result."""

        def step(at: Size, _: list[Scalar]) -> list[Scalar]:
            body((at,))
            return []

        if not width:
            body(())
        elif lanes := _lanes_across(kernel, op):
            kernel.vectorized(0, width[0], lanes, [], step)
        else:
            kernel.loop(0, width[0], [], step)

    def clear(row: Size) -> None:
        across(lambda at: kernel.store(zero, result, (row, *at)))

    def add_column(column: Size) -> None:
        def add_term(place: Size) -> None:
            def update(at: Sizes) -> None:
                total = plus_term(kernel.load(result, (row, *at)), place, (column, *at))
                kernel.store(total, result, (row, *at))

            row = minor_at(place)
            across(update)

        kernel.each(bound(column), bound(column + 1), add_term)

    def compute_row(index: Sizes) -> None:
        def compute(at: Sizes) -> None:
            def add_term(place: Size, totals: list[Scalar]) -> list[Scalar]:
                return [plus_term(totals[0], place, (minor_at(place), *at))]

            zeros = scalars.spread(zero, _lanes_across(kernel, op))
            kernel.store(kernel.loop(start, stop, [zeros], add_term)[0], result, index + at)

        start, stop = bound(index[0]), bound(index[0] + 1)
        across(compute)

    if op.by_columns:
        kernel.each(0, op.rows, clear)
        kernel.each(0, majors, add_column)
    else:
        work = TERM_WORK * stored * product(width)
        for_each(kernel, dataclasses.replace(in_order((majors,)), work=work), compute_row)
    return ()


def _lanes_across(kernel: Kernel, op: SparseProduct) -> int | None:
    """Totals in registers may take several vectors. One in memory would wait for a masked store."""
    lanes = kernel.target.vector_bits // op.dense.element.real.bits
    vectors = estimate(product(op.dense.shape[1:])) // lanes
    if op.dense.tensor.rank == 1 or (op.by_columns and vectors < 2):
        return None
    is_wide = not op.by_columns and vectors >= MOST_TOTALS and op.dense.element.real.bits >= 32
    return lanes * MOST_TOTALS if is_wide else lanes
