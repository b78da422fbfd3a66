"""The body of a loop as statements, each with the scalars and views that it is computed from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ....ir.analysis import inputs_of
from ....ir.core import Block, Op, Value
from ....ir.dialects import lmhlo, memref, scf
from ....ir.dialects.flow import Branch
from ....ir.sizes import Symbol, symbols_in
from ....ir.types import INDEX, sizes_of
from ...analysis.work import can_run_on_a_worker

Statement = lmhlo.Fusion | lmhlo.Store


def is_plain(op: Op, is_in_branch: bool = False) -> bool:
    """Whether an op only computes on arrays: it cannot fail, loop, or be seen by Python."""
    if isinstance(op, lmhlo.Fusion):
        is_native = all(map(can_run_on_a_worker, op.body.walk()))
        may_fail = any(isinstance(each, lmhlo.CheckedIndex) for each in op.body.ops)
        return is_native and not may_fail and not op.nests and not (op.reach and is_in_branch)
    if isinstance(op, Branch):
        gives_buffers = any(value.shape for value in op.results)
        ops = (each for branch in op.branches for each in branch.ops)
        return not gives_buffers and all(is_plain(each, True) for each in ops)
    if isinstance(op, memref.Alloc | memref.Dealloc | memref.StoreSize):
        return is_shape_buffer(op) or not is_in_branch
    return isinstance(op, lmhlo.Load | lmhlo.Store) or not (op.has_effects or op.regions)


def is_shape_buffer(op: Op) -> bool:
    """Whether an op only prepares the operand of a `memref.reshape`."""
    is_buffer = isinstance(op, memref.Alloca) and op.element is INDEX
    return is_buffer or isinstance(op, memref.StoreSize)


def inner_symbols(loop: scf.For) -> set[Symbol]:
    return {loop.index, *(symbol for op in loop.body.walk() for symbol in op.defined_symbols)}


def ops_in(block: Block) -> Iterator[Op]:
    """In order, with those in branches but not those in kernels."""
    for op in block.ops:
        yield op
        for branch in op.branches if isinstance(op, Branch) and op.has_effects else ():
            yield from ops_in(branch)


class Body:
    def __init__(self, block: Block) -> None:
        self.positions = {op: position for position, op in enumerate(ops_in(block))}
        self.statements = [op for op in self.positions if isinstance(op, Statement)]
        self.branches = [op for op in self.positions if isinstance(op, Branch) and op.has_effects]
        self._definers: dict[Value | Symbol, Op] = {}
        for op in self.positions:
            self._definers.update(dict.fromkeys((*op.results, *op.defined_symbols), op))

    def sources(self, wanted: Iterable[Value | Symbol]) -> list[Op]:
        """The ops of the body that some values are computed by, in order."""
        found: set[Op] = set()
        pending = list(wanted)
        while pending:
            if (op := self._definers.get(pending.pop())) and op not in found:
                found.add(op)
                pending += needs_of(op)
        return sorted(found, key=self.positions.__getitem__)


def needs_of(op: Op) -> list[Value | Symbol]:
    values = list(inputs_of(op))
    in_types = symbols_in(*(size for value in values for size in sizes_of(value.type)))
    in_attributes = (symbol for each in (op, *op.nested()) for symbol in each.used_symbols)
    return [*values, *in_types, *in_attributes]
