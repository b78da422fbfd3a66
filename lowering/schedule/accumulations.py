"""Run a loop that adds terms to a matrix, or to one row after another, as a matrix product runs.

In `for i: for k: c[i, :i] += a[i, k] * b[k, :i]`, each total stays in a register for many terms,
and each factor serves a whole tile. A total takes the same terms in the same order, so its bits are
NumPy's, whatever the arithmetic is.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref, mhlo, scf
from ...ir.dialects.bases import Pointwise, View
from ...ir.numbers import Number
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    ceildiv,
    dot,
    estimate,
    maximum,
    minimum,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ...ir.types import Index, MemRef, Tensor
from ..analysis.buffers import VIEWS, buffer_under, repeats_no_element
from ..analysis.costs import cost
from ..analysis.dependence import carries_dependence, footprints, locate
from ..analysis.indexing import Read
from .scalar_nests import in_row_form
from .slicing import is_pointwise, view_at

# Shorter sides would not fill a tile, or repay packing the factors.
SHORTEST_ACCUMULATED_SIDE = 12
# A heavier term is bound by arithmetic however it is tiled, and a tile would repeat its code.
HEAVIEST_TERM = 10
MOST_FACTORS_ON_A_SIDE = 2
# Iterations of the user's loop from one poll for signals to the next.
UNPOLLED_ITERATIONS = 512


class _Unsuited(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Unsuited


def tile_accumulations(function: Function) -> None:
    """Changes the function in place."""
    _tile_within(function.body)


def _tile_within(block: Block) -> None:
    ops, block.ops = block.ops, []
    for op in ops:
        if isinstance(op, scf.For) and (replacement := _in_runs(op) or _as_rows(op)):
            block.ops += replacement
            continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _tile_within(region)
        block.ops.append(op)


def _as_rows(loop: scf.For) -> list[Op] | None:
    form = in_row_form(loop)
    if not (form and (ops := _in_runs(form.loop))):
        return None
    if not form.conditions:
        return ops
    build, tiled, original = Builder(Block()), Block(), Block()
    build.location, tiled.ops, original.ops = loop.location, ops, [loop]
    holds = functools.reduce(operator.and_, (Number(build, each) for each in form.conditions))
    build.emit(scf.If(holds.value, (tiled, original), ()))
    return build.block.ops


def _in_runs(loop: scf.For) -> list[Op] | None:
    """Tile a run of iterations at a time. Between runs, the arrays are as Python leaves them."""
    if loop.step != 1 or not (candidates := list(_loops_over_terms(loop))):
        return None
    count = ceildiv(loop.upper - loop.lower, UNPOLLED_ITERATIONS)
    number = Symbol("run", 0, count - 1, max(estimate(count) - 1, 0) // 2)
    first = loop.lower + UNPOLLED_ITERATIONS * (0 if count == 1 else number)
    run = scf.For(first, minimum(first + UNPOLLED_ITERATIONS, loop.upper), 1, loop.inits, loop.body)
    run.location, build, body = loop.location, Builder(Block()), Block()
    for terms, kernel in candidates:
        with contextlib.suppress(_Unsuited):
            body.ops = _tiled(run, run if terms is loop else terms, kernel)
            build.location, runs = loop.location, Block([Index(number)])
            with build.inside(build.block if count == 1 else runs):
                build.emit(lmhlo.Uninterrupted(body))
            if count != 1:
                build.emit(scf.For(0, count, 1, (), runs))
            return [*build.block.ops, *_passed_on(loop)]
    return None


def _loops_over_terms(loop: scf.For) -> Iterator[tuple[scf.For, lmhlo.Fusion]]:
    """The loop itself if it adds to a matrix, or those within it that add to a row."""
    for terms in (loop, *(op for op in loop.body.ops if isinstance(op, scf.For))):
        kernel = _only_kernel(terms)
        if kernel and len(kernel.outputs[0].shape) == (2 if terms is loop else 1):
            yield terms, kernel


def _tiled(loop: scf.For, terms: scf.For, kernel: lmhlo.Fusion) -> list[Op]:
    build = Builder(Block())
    build.location = kernel.location
    tiled = _Factoring(build, _Accumulation(loop, terms, kernel)).kernel()
    before, after = ([], []) if terms is loop else _distributed(loop, terms)
    return [*before, *build.block.ops, tiled, *after]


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


def _distributed(loop: scf.For, terms: scf.For) -> tuple[list[Op], list[Op]]:
    """Loops for what comes before the terms in each row, and for what comes after."""
    ops = loop.body.ops
    _require(not (loop.inits or terms.inits) and all(map(_cannot_fail, loop.body.walk())))
    written = (each for each in footprints(loop).values() if each.is_written)
    _require(not any(carries_dependence(loop, each) for each in written))
    before, after = ops[: ops.index(terms)], ops[ops.index(terms) + 1 :]
    made = {value for op in before if not isinstance(op, VIEWS) for value in op.results}
    _require(all(made.isdisjoint(x.operands) for op in after for x in (op, *op.nested())))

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
    """A kernel in its loops, as a graph of the elements for one row, column and term."""

    def __init__(self, loop: scf.For, terms: scf.For, kernel: lmhlo.Fusion) -> None:
        self.operands = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))
        self.inits = dict(zip(terms.carries, terms.inits, strict=True))
        _require(len(terms.defined_symbols) == 1)
        self.inner = {value for op in loop.body.walk() for value in op.results}
        self.written = {x for x, each in footprints(loop).items() if each.is_written}
        self.written.update(map(buffer_under, terms.inits))
        row, column, term = (Symbol("i", None, None) for _ in range(3))
        (output,), (result,) = kernel.outputs, kernel.body.results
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
        # With no terms or no columns, the loop touches nothing, and the rest may be out of bounds.
        rows *= minimum(minimum(depth, columns), 1)
        self.totals = _Side((row, column), (rows, columns))
        self.sides = _Side((row, term), (rows, depth)), _Side((term, column), (depth, columns))
        self.total = self._located(output, self.at)
        self._require_distinct_totals()
        self.root, self.type = self.source(result, self.at), _scalar(result)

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

    def _require_distinct_totals(self) -> None:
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

    def source(self, value: Value, at: Sizes) -> Read:
        """What a value is once views, loads and the kernel's arguments have been seen through."""
        op = value.producer
        if value in self.operands:
            operand = self.operands[value]
            return self._located(operand, at) if at else self.source(operand, ())
        if value in self.inner and isinstance(op, lmhlo.Load):
            return self._located(op.memref, op.index)
        if value in self.inner and isinstance(op, View):
            return self.source(op.operand, op.source_index(at) or ())
        return Read(value, at)

    def parts(self, node: Read) -> dict[Value, Read]:
        """The operands of a node that the loop computes."""
        if not (op := node.value.producer) or node.value not in self.inner:
            return {}
        _require(isinstance(op, Pointwise | mhlo.Constant) and isinstance(node.value.type, Tensor))
        return {x: self.source(x, node.at if x.shape else ()) for x in op.operands}

    def varies_with(self, node: Read) -> set[Symbol]:
        """Nothing but the total may be read from an array that the loop writes."""
        found, pending, seen = set[Symbol](), [node], {node}
        while pending:
            _require((node := pending.pop()).value.element.kind != "c")
            if isinstance(node.value.type, MemRef):
                _require(node == self.total or buffer_under(node.value) not in self.written)
                found |= self._counters(node)
            pending += (parts := set(self.parts(node).values()) - seen)
            seen |= parts
        return found


class _Factoring:
    """Takes the arithmetic apart: into that of the rows, that of the columns, and the step's."""

    def __init__(self, build: Builder, graph: _Accumulation) -> None:
        self.build, self.graph, self.inputs = build, graph, list[Value]()
        self.body, self.step = Builder(Block()), Builder(Block())
        self.total = Value(graph.type)
        # For each side: from the step's arguments to the matrices that they are elements of.
        self.factors: tuple[dict[Value, Value], ...] = {}, {}
        self.in_step, self.spread = functools.cache(self._in_step), functools.cache(self._spread)

    def kernel(self) -> lmhlo.Fusion:
        graph, step, (left, right) = self.graph, self.step.block, self.factors
        step.results = (self.in_step(graph.root, self.total.tensor),)
        step.arguments = (self.total, *left, *right)
        _require(all(0 < len(each) <= MOST_FACTORS_ON_A_SIDE for each in self.factors))
        _require(sum(map(cost, step.ops)) <= HEAVIEST_TERM)
        old = self._spread(graph.total, graph.totals, self.total.tensor)
        matrices = tuple(left.values()), tuple(right.values())
        op = lmhlo.Accumulate(old, *matrices, graph.starts, graph.stops, step)
        self.body.block.results = self.body.emit(op)
        tiled = lmhlo.Fusion(tuple(self.inputs), (self.inputs[-1],), self.body.block)
        tiled.location = self.build.location
        return tiled

    def _in_step(self, node: Read, type: Tensor) -> Value:
        """A node for one total and one term."""
        counters, parts = self.graph.varies_with(node), self.graph.parts(node)
        if node == self.graph.total:
            return self.total
        if isinstance(node.value.type, Tensor) and not parts:
            return self._invariant(node.value)
        for side, found in zip(self.graph.sides, self.factors, strict=True):
            if counters <= set(side.counters):
                found[argument := Value(type)] = self.spread(node, side, type)
                return argument
        if not (parts and (op := node.value.producer)):
            raise _Unsuited
        return self.step(op.rebuilt(lambda x: self.in_step(parts[x], _scalar(x)), {}, _same))

    def _spread(self, node: Read, side: _Side, type: Tensor) -> Value:
        """A node for all of a side's counters."""
        if isinstance(node.value.type, MemRef):
            view = view_at(self.build, node, side.counters, side.shape)
            return self._argument(view, type.with_shape(side.shape))
        if (op := node.value.producer) and (parts := self.graph.parts(node)):
            return self.body(
                op.rebuilt(lambda x: self.spread(parts[x], side, _scalar(x)), {}, _same)
            )
        return self.body(mhlo.BroadcastInDim(self._invariant(node.value), side.shape, ()))

    def _invariant(self, scalar: Value) -> Value:
        if scalar.producer and scalar in self.graph.inner:
            return self.body(scalar.producer.rebuilt(lambda same: same, {}, _same))
        return self._argument(scalar, scalar.tensor)

    def _argument(self, operand: Value, type: Tensor) -> Value:
        self.inputs.append(operand)
        self.body.block.arguments += (Value(type),)
        return self.body.block.arguments[-1]


def _scalar(value: Value) -> Tensor:
    return Tensor((), value.element)


def _same(block: Block) -> Block:
    return block
