"""What differs between the iterations of a loop that run in lockstep, and what they share."""

from __future__ import annotations

from collections.abc import Iterable

from ...ir.core import Block, Op, Value
from ...ir.dialects import memref, scf
from ...ir.dialects.flow import Branch
from ...ir.sizes import Size, Symbol, symbols_in
from ...ir.types import INDEX


class Divergence:
    """A value or a symbol *varies* if it may differ between the lanes that are running.

    A loop or branch *diverges* if the lanes may take different ways through it. A counter in such
    a loop is the same in all lanes that are still in it, and varies only afterwards. A buffer that
    an iteration allocates varies, since each lane has its own.
    """

    def __init__(self, loop: scf.For) -> None:
        self._varying: set[Value | Symbol] = {loop.index}
        self.divergent: set[Op] = set()
        count = 0
        while count < (count := len(self._varying) + len(self.divergent)):
            self._visit(loop.body)

    def varies(self, *values: Value) -> bool:
        return not self._varying.isdisjoint(values)

    def moves(self, *sizes: Size) -> bool:
        """Whether any of the sizes varies."""
        return not self._varying.isdisjoint(symbols_in(*sizes))

    def affects(self, op: Op) -> bool:
        return self.varies(*op.operands) or not self._varying.isdisjoint(op.used_symbols)

    def _visit(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, scf.For):
                self._varying.update([op.index] * self.moves(op.lower, op.step))
                self._join(op, self.moves(op.lower, op.upper, op.step), op.inits, op.body.results)
            elif isinstance(op, scf.While):
                self._join(op, self.varies(op.cond.results[0]), op.inits, op.body.results)
            elif isinstance(op, Branch):
                self._join(op, self.varies(op.selector), *(each.results for each in op.branches))
            elif self.affects(op) or (isinstance(op, memref.Alloc) and op.element is not INDEX):
                self._varying.update(op.results, op.defined_symbols)

    def _join(self, op: Op, diverges: bool, *sources: Iterable[Value]) -> None:
        for position, values in enumerate(zip(*sources, strict=True), -len(op.results)):
            if self.varies(*values):
                taken = (each.arguments[position] for each in op.regions if each.arguments)
                self._varying.update(taken, [op.results[position]])
        if diverges:
            self.divergent.add(op)
            self._varying.update(op.results)
        for region in op.regions:
            self._visit(region)
