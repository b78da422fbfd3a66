"""LHLO: kernels on buffers, and the casts that make views free.

Upstream has retired this dialect, so these definitions are our own.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from ..core import Block, Effect, Op, Value, Values, op, require, types_of
from ..sizes import Size, Sizes, maximum, minimum, static
from ..types import BOOL, I64, Array, Element, MemRef, Tensor, Types
from .bases import Pointwise, Routine, check_axes
from .loops import Loops
from .memref import check_index, strided
from .mhlo import DIRECTIONS, DotGeneral, Reduce


@op()
class MemRefCast(Op):
    """Sets the sizes and strides of a view, keeping its pointers and its offset."""

    source: Value
    sizes: Sizes
    strides: Sizes

    def infer(self) -> MemRef:
        return strided(self.source, self.sizes, self.strides, self.source.memref.offset)


@op("lmhlo.static_memref_cast")
class StaticMemRefCast(MemRefCast):
    def infer(self) -> MemRef:
        entries = (*self.sizes, *self.strides)
        require(all(isinstance(entry, int) for entry in entries), "needs a static result type")
        return super().infer()


@op("lmhlo.dynamic_memref_cast")
class DynamicMemRefCast(MemRefCast):
    pass


def memref_cast(source: Value, sizes: Sizes, strides: Sizes) -> MemRefCast:
    is_static = all(isinstance(entry, int) for entry in (*sizes, *strides))
    return (StaticMemRefCast if is_static else DynamicMemRefCast)(source, sizes, strides)


@op("lmhlo.flat_view")
class FlatView(Op):
    """The memory around a view as a row of scalars, in which the view's first element is at 0.

    Negative strides give negative positions. The element type may differ from the view's, which
    is how a complex number is read as its two parts. In packed memory, positions count bytes.
    """

    source: Value
    element: Element
    length: Size

    def infer(self) -> MemRef:
        return MemRef((self.length,), self.element, is_packed=self.source.memref.is_packed)


@op("lmhlo.fusion")
class Fusion(Effect):
    """Evaluates its body on the inputs' contents, and stores each result in the next output.

    Rank-0 tensors are registers: they are passed as they are, and returned as the op's results.
    With a `reach`, an element depends on the output's old contents up to that many rows away.

    Once it is scheduled, `nests` has its own loops, and then those of each of its `nested_loops`.
    """

    inputs: Values
    outputs: Values
    body: Block
    reach: int = 0
    nests: tuple[Loops, ...] = ()

    @property
    def nested_loops(self) -> list[Op]:
        """The ops of the body that have loops of their own."""
        return [each for each in self.body.ops if isinstance(each, Reduce | RowCache)]

    def infer(self) -> Types:
        require(
            not self.nests or len(self.nests) == 1 + len(self.nested_loops),
            "the nests must fit the body",
        )
        arrays = [result for result in self.body.results if result.shape]
        for buffers, tensors in ((self.inputs, self.body.arguments), (self.outputs, arrays)):
            require(len(buffers) == len(tensors), "the operands must fit the body")
            for buffer, tensor in zip(buffers, tensors, strict=True):
                require(
                    len(buffer.shape) == len(tensor.shape)
                    and buffer.element.stored is tensor.element.stored,
                    f"{buffer.type} cannot hold a {tensor.type}",
                )
        return types_of(result for result in self.body.results if not result.shape)


@op("lmhlo.load")
class Load(Effect):
    """One element of a buffer, as a rank-0 tensor."""

    memref: Value
    index: Sizes
    element: Element

    def infer(self) -> Tensor:
        check_index(self.memref, self.index)
        require(self.element.stored is self.memref.element, f"the buffer has no {self.element}")
        return Tensor((), self.element)


@op("lmhlo.store")
class Store(Effect):
    value: Value
    memref: Value
    index: Sizes

    def infer(self) -> Types:
        check_index(self.memref, self.index)
        require(self.value.tensor.rank == 0, "the value must have rank 0")
        require(self.value.element.stored is self.memref.element, "the buffer cannot hold it")
        return ()


@op("lmhlo.row_cache")
class RowCache(Op):
    """Within a kernel: compute the operand once for each index of its leading axes, and keep it."""

    operand: Value
    leading_axes: int

    def infer(self) -> Tensor:
        require(0 < self.leading_axes < self.operand.tensor.rank, "needs leading and trailing axes")
        return self.operand.tensor

    def evaluate(self, *operands: object) -> object:
        return operands[0]


@op("lmhlo.rotate")
class Rotate(Op):
    """Within a kernel: one axis of the operand from `start` to its end, and then up to `start`."""

    operand: Value
    axis: int
    start: Size

    def infer(self) -> Tensor:
        check_axes([self.axis], self.operand.tensor.rank, "the axis")
        return self.operand.tensor

    def overshoot(self, index: Sizes) -> Size:
        """Not negative for the elements that come from the operand's beginning."""
        return index[self.axis] + self.start - self.operand.shape[self.axis]

    def source_index(self, index: Sizes, overshoot: Size) -> Sizes:
        laps = minimum(maximum(overshoot + 1, 0), 1)
        moved = index[self.axis] + self.start - laps * self.operand.shape[self.axis]
        return (*index[: self.axis], moved, *index[self.axis + 1 :])

    def evaluate(self, *operands: Array) -> Array:
        return np.roll(operands[0], -static(self.start), self.axis)


@op("lmhlo.checked_index")
class CheckedIndex(Op):
    """Within a kernel: indices in `range(extent)`, from those that may count from the end.

    Computing one that is out of bounds raises IndexError, whose message shows it and the extent.
    """

    operand: Value
    extent: Size
    message: str

    def infer(self) -> Tensor:
        require(self.operand.element is I64, "the indices must be i64")
        return self.operand.tensor

    def evaluate(self, *operands: Array) -> Array:
        (given,), extent = operands, static(self.extent)
        for index in given[(given < -extent) | (given >= extent)]:
            raise IndexError(self.message.format(index, extent))
        return np.where(given < 0, given + extent, given)


@op("lmhlo.compare_magnitude")
class CompareMagnitude(Pointwise):
    """Compares `abs(operand)` with a real limit, which seldom needs the square root."""

    operand: Value
    limit: Value
    direction: str

    def infer(self) -> Tensor:
        type = self.operand.tensor
        require(type.element.kind == "c", "the operand must be complex")
        require(self.limit.type == type.with_element(type.element.real), "needs a real limit")
        require(self.direction in DIRECTIONS, f"{self.direction} is not a comparison direction")
        return type.with_element(BOOL)

    def evaluate(self, *operands: Array) -> Array:
        return np.asarray(DIRECTIONS[self.direction](np.abs(operands[0]), operands[1]))


@op("lmhlo.traversal")
class Traversal(Routine):
    """Within a kernel: its operands, all computed in one pass down the rows of a matrix.

    Each has an element for each row, or for each row and column, or, if its position is among the
    `column_totals`, for each column. A block of rows goes through the `phases` in turn.
    """

    values: Values
    rows: Size
    columns: Size
    phases: tuple[int, ...]
    column_totals: tuple[int, ...]

    def infer(self) -> Types:
        require(0 < len(self.values) == len(self.phases), "needs a phase for each operand")
        for k, value in enumerate(self.values):
            ranks = (1,) if k in self.column_totals else (1, 2)
            require(value.tensor.rank in ranks, f"cannot give a {value.type}")
        return types_of(self.values)

    def evaluate(self, *operands: object) -> object:
        return operands


@op("lmhlo.epilogue")
class Epilogue(Routine):
    """Within a kernel: operands that are computed from each tile of a product as it is finished.

    If the product is summed in blocks, the first output holds its totals in the meantime. With
    `has_scratch` that is all that it is for, and it is left unfinished.
    """

    product: Value
    values: Values
    has_scratch: bool

    def infer(self) -> Types:
        require(isinstance(self.product.producer, DotGeneral), "needs a product")
        require({x.tensor.shape for x in self.values} == {self.product.shape}, "needs one shape")
        return types_of(self.values)

    def evaluate(self, *operands: object) -> object:
        return operands[1:]


@op("lmhlo.accumulate")
class Accumulate(Routine):
    """Within a kernel: `total[i, j] = body(total[i, j], *left[i, k], *right[k, j])`, for each `k`.

    The kernel's output holds the totals, of which only some in each row change. `starts` and
    `stops` give the first row's columns, and then how far those move with each row.
    """

    total: Value
    left: Values
    right: Values
    starts: Sizes
    stops: Sizes
    body: Block

    lhs_axes: ClassVar[tuple[tuple[int, ...], ...]] = (), (0,), (1,)
    rhs_axes: ClassVar[tuple[tuple[int, ...], ...]] = (), (1,), (0,)

    @property
    def lhs(self) -> Value:
        return self.left[0]

    @property
    def rhs(self) -> Value:
        return self.right[0]

    def infer(self) -> Tensor:
        matrices = (self.total, *self.left, *self.right)
        require(self.left and self.right, "needs a matrix on each side")
        require(all(each.tensor.rank == 2 for each in matrices), "the operands must be matrices")
        require(len(self.starts) == len(self.stops) == 2, "needs a column and a slope for each end")
        scalars = tuple(each.tensor.with_shape(()) for each in matrices)
        require(types_of(self.body.arguments) == scalars, "the body must take an element of each")
        require(types_of(self.body.results) == scalars[:1], "the body must give the total")
        return self.total.tensor


@op("lmhlo.assert")
class Assert(Effect):
    """`sw.check` on scalars: leaves the function with an error unless the condition holds."""

    condition: Value
    shown: Values
    error: type[BaseException]
    message: str

    def infer(self) -> Types:
        require(self.condition.type is BOOL, "the condition must be an i1")
        require(all(value.type is I64 for value in self.shown), "can show only i64 values")
        return ()


@op("lmhlo.poll")
class Poll(Effect):
    """Counts about `work` operations done. After enough of them, the host may interrupt."""

    work: Size

    def infer(self) -> Types:
        return ()


@op("lmhlo.uninterrupted")
class Uninterrupted(Effect):
    """Runs its body with no polls, since it passes through states that Python would never leave."""

    body: Block

    def infer(self) -> Types:
        require(not self.body.arguments, "the body takes no arguments")
        return types_of(self.body.results)


@op("lmhlo.thread_count")
class ThreadCount(Effect):
    """How many threads would share work that repays so many tasks: at least one.

    It may decide how work is cut, but only where that changes no result.
    """

    tasks: Size

    def infer(self) -> Element:
        return I64


@op("lmhlo.ufunc_loop")
class UfuncLoop(Effect):
    """Runs the inner loop of one of NumPy's generalized ufuncs, such as `matmul`, on buffers.

    Each buffer has one leading batch axis, then its core axes. The outputs come last.
    """

    buffers: Values
    ufunc: str
    core_sizes: Sizes

    def infer(self) -> Types:
        require(all(buffer.memref.rank for buffer in self.buffers), "buffers need a batch axis")
        return ()
