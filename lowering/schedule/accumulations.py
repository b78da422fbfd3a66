"""Run a loop that adds terms to a matrix, or to one row after another, as a matrix product runs.

In `for i: for k: c[i, :i] += a[i, k] * b[k, :i]`, each total stays in a register for many terms,
and each factor serves a whole tile. A total takes the same terms in the same order, so its bits are
NumPy's, whatever the arithmetic is.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref, mhlo, scf
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    dot,
    estimate,
    maximum,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ...ir.types import Index, Tensor
from ..analysis.buffers import VIEWS, buffer_under, repeats_no_element
from ..analysis.costs import cost
from ..analysis.dependence import carries_dependence, footprints, locate
from ..analysis.indexing import Read
from .slicing import is_pointwise, view_at

# Shorter sides would not fill a tile, or repay packing the factors.
SHORTEST_ACCUMULATED_SIDE = 12
# A heavier term is bound by arithmetic however it is tiled, and a tile would repeat its code.
HEAVIEST_TERM = 10
MOST_FACTORS_ON_A_SIDE = 2


class _Unsuited(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Unsuited


def tile_accumulations(function: Function) -> None:
    """Changes the function in place."""
    _tile_within(function.body)


def _tile_within(block: Block) -> None:
    pending, block.ops = block.ops[::-1], []
    while pending:
        op = pending.pop()
        if isinstance(op, scf.For) and (replacement := _tiled(op)):
            pending += reversed(replacement)
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _tile_within(region)
        block.ops.append(op)


def _tiled(loop: scf.For) -> list[Op] | None:
    """The loop is over terms, or over rows with a loop over terms inside."""
    for terms in (loop, *(op for op in loop.body.ops if isinstance(op, scf.For))):
        kernel = _only_kernel(terms)
        if kernel and len(kernel.outputs[0].shape) == (2 if terms is loop else 1):
            build = Builder(Block())
            build.location = kernel.location
            try:
                tiled = _Accumulation(build, loop, terms, kernel).kernel()
            except _Unsuited:
                continue
            if terms is loop:
                return [*build.block.ops, tiled, *_passed_on(loop)]
            if not terms.inits and (parts := _distributed(loop, terms)):
                return [*parts[0], *build.block.ops, tiled, *parts[1]]
    return None


def _passed_on(loop: scf.For) -> Iterator[Op]:
    """The buffers that a loop carries, and has only written in place, as its results."""
    for init, result in zip(loop.inits, loop.results, strict=True):
        type = result.memref
        result.producer = same = memref.ReinterpretCast(init, 0, type.shape, type.strides, type)
        same.results, same.location = (result,), loop.location
        yield same


def _only_kernel(loop: scf.For) -> lmhlo.Fusion | None:
    """The one elementwise kernel of a loop that otherwise only finds its operands."""
    match [op for op in loop.body.ops if not _only_reads(op)]:
        case [lmhlo.Fusion(outputs=[_]) as kernel] if loop.step == 1:
            is_in_place = loop.body.results == loop.carries and all(x.shape for x in loop.carries)
            return kernel if is_in_place and is_pointwise(kernel) else None
    return None


def _only_reads(op: Op) -> bool:
    return isinstance(op, lmhlo.Load) or not (op.has_effects or op.regions or op.defined_symbols)


def _distributed(loop: scf.For, terms: scf.For) -> tuple[list[Op], list[Op]] | None:
    """Loops for what comes before the terms in each row, and for what comes after."""
    ops = loop.body.ops
    if loop.inits or loop.step != 1 or not all(map(_cannot_fail, loop.body.walk())):
        return None
    if any(
        each.is_written and carries_dependence(loop, each) for each in footprints(loop).values()
    ):
        return None
    before, after = ops[: ops.index(terms)], ops[ops.index(terms) + 1 :]
    made = {value for op in before if not isinstance(op, VIEWS) for value in op.results}
    if any(not made.isdisjoint(each.operands) for op in after for each in (op, *op.nested())):
        return None

    def part(ops: list[Op]) -> list[Op]:
        body = Block([Index(loop.index)])
        body.ops, build = ops, Builder(Block())
        build.location = loop.location
        if not all(map(_only_reads, ops)):
            Copier(build).copy(scf.For(loop.lower, loop.upper, 1, (), body))
        return build.block.ops

    return part(before), part([op for op in before if isinstance(op, VIEWS)] + after)


def _cannot_fail(op: Op) -> bool:
    if isinstance(op, lmhlo.Fusion):
        return all(isinstance(x, Pointwise | View | mhlo.Reduce) for x in op.body.ops)
    return isinstance(op, scf.For | lmhlo.Store | mhlo.Reduce) or _only_reads(op)


class _Side(NamedTuple):
    """The counters that a factor may vary with, and their extents."""

    counters: tuple[Symbol, ...]
    shape: Sizes


class _Accumulation:
    """Takes a kernel's arithmetic apart: into that of rows, that of columns, and that of terms."""

    def __init__(self, build: Builder, loop: scf.For, terms: scf.For, kernel: lmhlo.Fusion) -> None:
        self.build, self.body, self.inputs = build, Builder(Block()), list[Value]()
        self.operands = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))
        self.inits = dict(zip(terms.carries, terms.inits, strict=True))
        _require(len(terms.defined_symbols) == 1)
        self.inner = {value for op in loop.body.walk() for value in op.results}
        self.written = {x for x, each in footprints(loop).items() if each.is_written}
        self.written.update(map(buffer_under, terms.inits))
        row, column, term = (Symbol("i", None, None) for _ in range(3))
        (output,), (self.result,) = kernel.outputs, kernel.body.results
        self.sizes: dict[Symbol, Size] = {
            loop.index: loop.lower + row,
            terms.index: terms.lower + term,
        }
        _require(loop.index not in symbols_in(terms.lower, terms.upper))
        self.starts: Sizes
        self.stops: Sizes
        if terms is loop:
            (rows, columns), self.at = output.shape, tuple[Size, ...]((row, column))
            self.starts, self.stops = (0, 0), (columns, 0)
        else:
            rows = maximum(loop.upper - loop.lower, 0)
            columns = self._place_columns(output, loop, row, column)
        depth = maximum(terms.upper - terms.lower, 0)
        _require(symbols_in(rows, columns).isdisjoint(self.sizes))
        _require(min(map(estimate, (rows, columns, depth))) >= SHORTEST_ACCUMULATED_SIDE)
        self.totals = _Side((row, column), (rows, columns))
        self.sides = _Side((row, term), (rows, depth)), _Side((term, column), (depth, columns))
        self.total = self._located(output, self.at)
        self._is_own_element_for_each_total()

    def _place_columns(self, output: Value, loop: scf.For, row: Symbol, column: Symbol) -> Size:
        """Count columns from the leftmost that any row has, and give their number."""
        counter = Symbol("i", None, None)
        moving = [at for at in locate(output, (counter,)).at if counter in symbols_in(at)]
        _require(len(moving) == 1 and slope(moving[0], counter) == 1)
        length = output.shape[0]
        start, stop = (slope(at, loop.index) for at in (moving[0], moving[0] + length))
        _require((start, stop) in ((0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)))
        assert isinstance(start, int) and isinstance(stop, int)
        first, last = (substitute(length, {loop.index: i}) for i in (loop.lower, loop.upper - 1))
        margin = last - first if start < 0 else 0
        self.at = (column - margin - start * row,)
        self.starts, self.stops = (margin, start), (margin + first, stop)
        return maximum(last if stop > start else first, 0)

    def _is_own_element_for_each_total(self) -> None:
        array, at = self.total
        moving = [symbols_in(entry).intersection(self.totals.counters) for entry in at]
        _require(self._counters(self.total) == set(self.totals.counters))
        _require(repeats_no_element(array) and all(len(each) < 2 for each in moving))

    def _located(self, view: Value, at: Sizes) -> Read:
        array, index = locate(view, at)
        _require(array not in self.inner and not array.memref.is_packed)
        return Read(self.inits.get(array, array), substitute_all(index, self.sizes))

    def _counters(self, element: Read) -> set[Symbol]:
        position = dot(element.at, element.value.memref.strides)
        counters = {*self.sides[0].counters, *self.sides[1].counters}
        slopes = [slope(position, i) for i in counters]
        _require(all(x is not None and counters.isdisjoint(symbols_in(x)) for x in slopes))
        return counters & symbols_in(*element.at)

    def _source(self, value: Value, at: Sizes) -> Read:
        """What a value is once views, loads and the kernel's arguments have been seen through."""
        op = value.producer
        if value in self.operands:
            operand = self.operands[value]
            return self._located(operand, at) if at else self._source(operand, ())
        if value in self.inner and isinstance(op, lmhlo.Load):
            return self._located(op.memref, op.index)
        if value in self.inner and isinstance(op, View):
            return self._source(op.operand, op.source_index(at) or ())
        return Read(value, at)

    def _parts(self, node: Read) -> list[Read]:
        """The operands of a node that is computed in the loop."""
        op = node.value.producer
        if node.value not in self.inner:
            return []
        _require(isinstance(op, Pointwise | mhlo.Constant) and isinstance(node.value.type, Tensor))
        return [self._source(x, node.at if x.shape else ()) for x in op.operands] if op else []

    def kernel(self) -> lmhlo.Fusion:
        body, step = self.body, Builder(Block())
        factors: list[dict[Read, Value]] = [{}, {}]
        total = Value(Tensor((), self.result.element))

        @functools.cache
        def varies_with(node: Read) -> frozenset[Symbol]:
            _require(node.value.element.kind != "c")
            if isinstance(node.value.type, Tensor):
                return frozenset().union(*map(varies_with, self._parts(node)))
            _require(node == self.total or buffer_under(node.value) not in self.written)
            return frozenset(self._counters(node))

        @functools.cache
        def spread(node: Read, side: _Side, element: Tensor) -> Value:
            """A node's values for all of a side's counters."""
            if not isinstance(node.value.type, Tensor):
                view = view_at(self.build, node, side.counters, side.shape)
                return self._argument(view, element.with_shape(side.shape))
            op = node.value.producer
            if op and node.value in self.inner and op.operands:
                parts = dict(zip(op.operands, self._parts(node), strict=True))
                return body(op.rebuilt(lambda x: spread(parts[x], side, _scalar(x)), {}, _same))
            return body(mhlo.BroadcastInDim(scalar(node), side.shape, ()))

        @functools.cache
        def scalar(node: Read) -> Value:
            op = node.value.producer
            if op and node.value in self.inner:
                return body(op.rebuilt(lambda x: x, {}, _same))
            return self._argument(node.value, node.value.tensor)

        @functools.cache
        def in_step(node: Read, element: Tensor) -> Value:
            """A node for one total and one term."""
            if node == self.total:
                return total
            if isinstance(node.value.type, Tensor) and not self._parts(node):
                return scalar(node)
            for side, found in zip(self.sides, factors, strict=True):
                if varies_with(node) <= set(side.counters):
                    found[node] = spread(node, side, element)
                    arguments[node] = Value(element)
                    return arguments[node]
            op = node.value.producer
            _require(isinstance(node.value.type, Tensor))
            assert op
            parts = dict(zip(op.operands, self._parts(node), strict=True))
            return step(op.rebuilt(lambda x: in_step(parts[x], _scalar(x)), {}, _same))

        arguments: dict[Read, Value] = {}
        root = self._source(self.result, self.at)
        varies_with(root)
        step.block.results = (in_step(root, total.tensor),)
        step.block.arguments = (total, *(arguments[node] for each in factors for node in each))
        _require(all(0 < len(each) <= MOST_FACTORS_ON_A_SIDE for each in factors))
        _require(sum(map(cost, step.block.ops)) <= HEAVIEST_TERM)
        left, right = (tuple(each.values()) for each in factors)
        old = spread(self.total, self.totals, total.tensor)
        op = lmhlo.Accumulate(old, left, right, self.starts, self.stops, step.block)
        body.block.results = body.emit(op)
        tiled = lmhlo.Fusion(tuple(self.inputs), (self.inputs[-1],), body.block)
        tiled.location = self.build.location
        return tiled

    def _argument(self, operand: Value, type: Tensor) -> Value:
        self.inputs.append(operand)
        self.body.block.arguments += (Value(type),)
        return self.body.block.arguments[-1]


def _scalar(value: Value) -> Tensor:
    return Tensor((), value.element)


def _same(block: Block) -> Block:
    return block
