"""Give a kernel a second version, for the sizes that its short symbolic axes are expected to have.

A short loop of unknown length is masked, and is never unrolled. Such an axis, like the channels of
an image, seldom changes from call to call.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value, Values, VerifyError, types_of
from ...ir.dialects import lmhlo, mhlo, scf
from ...ir.numbers import Number
from ...ir.sizes import Size, Sizes, Symbol, estimate, product, substitute_all, symbols_in
from ...ir.target import Target
from ..analysis.indexing import is_computable, reduced_shape
from .kernels import schedule_kernels
from .nest import Nest

LONGEST_VERSIONED_AXIS = 32
# Each version takes as long to compile as its kernel, so only the largest kernels get one.
SMALLEST_VERSIONED_KERNEL, MOST_VERSIONS = 2**13, 6


def version_kernels(function: Function, target: Target) -> None:
    given = symbols_in(*(size for each in function.body.arguments for size in each.shape))
    short = {symbol for symbol in given if symbol.hint <= LONGEST_VERSIONED_AXIS}
    found = [
        (block, op, symbols)
        for block in (_blocks_in(function.body) if short else ())
        for op in block.ops
        if isinstance(op, lmhlo.Fusion) and _elements(op) >= SMALLEST_VERSIONED_KERNEL
        if (symbols := short & symbols_in(*_short_extents(op)))
    ]
    for block, op, symbols in sorted(found, key=lambda each: -_elements(each[1]))[:MOST_VERSIONS]:
        if ops := _versioned(op, {symbol: symbol.hint for symbol in sorted(symbols, key=hash)}):
            position = block.ops.index(op)
            block.ops[position : position + 1] = ops
    if found:
        schedule_kernels(function, target)


def _blocks_in(block: Block) -> Iterator[Block]:
    yield block
    for op in block.ops:
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            yield from _blocks_in(region)


def _elements(kernel: lmhlo.Fusion) -> int:
    values = (*kernel.body.arguments, *(value for op in kernel.body.ops for value in op.results))
    return max(estimate(product(value.shape)) for value in values)


def _short_extents(kernel: lmhlo.Fusion) -> Iterator[Size]:
    """Of the innermost loops. A kernel that runs the user's loop must stay directly in it."""
    if not kernel.nests or kernel.reach or any(not loop.axes for loop in kernel.nests[0]):
        return
    shapes = [kernel.body.results[0].shape, *map(_shape_of_loops, kernel.nested_loops)]
    for shape, loops in zip(shapes, kernel.nests, strict=True):
        if (
            loops
            and estimate(extent := Nest(shape, loops).extent(loops[-1])) <= LONGEST_VERSIONED_AXIS
        ):
            yield extent


def _shape_of_loops(op: Op) -> Sizes:
    if isinstance(op, lmhlo.RowCache):
        return op.operand.shape[op.leading_axes :]
    assert isinstance(op, mhlo.Reduce)
    return reduced_shape(op)


def _versioned(kernel: lmhlo.Fusion, sizes: dict[Symbol, Size]) -> list[Op] | None:
    build = Builder(Block())
    build.location = kernel.location

    def cast(operand: Value) -> Value:
        if not operand.shape:
            return operand
        shape, strides = (substitute_all(x, sizes) for x in (operand.shape, operand.memref.strides))
        return build(lmhlo.memref_cast(operand, shape, strides))

    def special() -> Values:
        body = Copier(build, sizes).region(kernel.body)
        for op in body.ops:
            op.check_sizes()
        if not all(map(is_computable, body.ops)):
            raise VerifyError("a reshape is no longer linear")
        inputs, outputs = (tuple(map(cast, each)) for each in (kernel.inputs, kernel.outputs))
        return build.emit(lmhlo.Fusion(inputs, outputs, body).because(kernel.reason))

    try:
        expected = build.region((), special)
    except VerifyError:  # With these sizes, a check before the kernel fails.
        return None
    results = kernel.results
    tests = (Number.of_size(build, symbol - size).eq(0) for symbol, size in sizes.items())
    is_expected = functools.reduce(operator.and_, tests).value
    branches = expected, build.region((), lambda: build.emit(kernel))
    build.emit(choice := scf.If(is_expected, branches, types_of(results)))
    choice.results = results
    for result in results:
        result.producer = choice
    return build.block.ops
