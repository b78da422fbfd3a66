"""Loops whose step `k` updates each row from that row itself and from row `k`, the pivot row.

All-pairs shortest paths and Gaussian elimination are of this kind.
"""

from __future__ import annotations

from typing import NamedTuple

from ...ir.core import Value
from ...ir.dialects import lmhlo, memref, scf
from ...ir.sizes import Size, Symbol, slope, symbols_in
from .buffers import buffer_under, repeats_no_element
from .dependence import Access, are_apart, box_of, kernel_accesses


class RowAxis(NamedTuple):
    """The index along this axis, of a kernel or a temporary, is the row less the shift."""

    axis: int
    shift: Size


class Pivoting:
    """`axes` has the kernels and temporaries that go row by row. The others serve every row.

    `pivoted` has the arrays whose pivot row is read. That is always as it was when the step began.
    """

    def __init__(self, loop: scf.For) -> None:
        self.loop, ops = loop, loop.body.ops
        self.temporaries = {op.result for op in ops if isinstance(op, memref.Alloc)}
        outputs = (view for op in ops if isinstance(op, lmhlo.Fusion) for view in op.outputs)
        self.updated = set(map(buffer_under, outputs)) - self.temporaries
        self.axes: dict[lmhlo.Fusion | Value, RowAxis] = {x: RowAxis(0, 0) for x in self.updated}
        self.pivoted: dict[Value, None] = {}
        # The temporaries that serve every row, each with the kernels that write it.
        self.shared: dict[Value, list[lmhlo.Fusion]] = {}
        self._writes: list[Access] = []

    @staticmethod
    def of(loop: scf.For) -> Pivoting | None:
        """The loop's kernels must be pointwise, and its only other accesses loads."""
        found = Pivoting(loop)
        for op in loop.body.ops:
            if isinstance(op, lmhlo.Load) and not found._is_shared(Access.at(op.memref, op.index)):
                return None
            if isinstance(op, lmhlo.Fusion) and not found._take(op):
                return None
        return found if found.pivoted and all(map(repeats_no_element, found.updated)) else None

    def is_pivot(self, array: Value, index: tuple[Size, ...]) -> bool:
        return array in self.updated and index[0] == self.loop.index

    def _is_shared(self, read: Access) -> bool:
        """Whether a read gives the same for every row."""
        assert read.array
        if not self.is_pivot(read.array, read.offsets):
            return buffer_under(read.array) not in self.axes
        self.pivoted[read.array], shape = None, read.array.shape
        row = Access((self.loop.index, *(0 for _ in shape[1:])), (1, *shape[1:]), *read[2:])
        return all(are_apart(row, write) for write in self._writes)

    def _take(self, kernel: lmhlo.Fusion) -> bool:
        index = tuple(Symbol("i", None, None) for _ in kernel.outputs[0].shape)
        accesses = kernel_accesses(kernel, index)
        own = [x for x in accesses if x.writes or not self._is_shared(x)]
        self._writes += map(box_of, kernel.outputs)
        if any(x.array not in self.updated | self.temporaries for x in own):
            return False
        known = [(x, self.axes[x.array]) for x in own if x.array in self.axes]
        if not known:
            for view in kernel.outputs:
                self.shared.setdefault(buffer_under(view), []).append(kernel)
            return True
        access, (axis, shift) = known[0]
        row = access.offsets[axis] + shift
        counters = [i for i in index if i in symbols_in(row)]
        if len(counters) != 1 or slope(row, counters[0]) != 1:
            return False
        self.axes[kernel] = RowAxis(index.index(counters[0]), row - counters[0])
        return all(self._goes_by_rows(x, row, index) for x in own)

    def _goes_by_rows(self, access: Access, row: Size, index: tuple[Symbol, ...]) -> bool:
        assert access.array
        for axis, position in enumerate(access.offsets):
            if symbols_in(shift := row - position).isdisjoint(index):
                found = RowAxis(axis, shift)
                is_same = self.axes.setdefault(access.array, found) == found
                return is_same and access.array not in self.shared
        return False
