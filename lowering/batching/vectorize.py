"""Run a user's loop as whole-array ops, if no iteration depends on another.

Each value that varies gets a new first axis, with one entry for each iteration. Inner loops go
first, so a nest of element loops becomes one kernel. Fusion and loop planning then choose its
vectors and threads as they do for any array code.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable
from functools import partial

from ...ir.analysis import captured_by
from ...ir.builder import Builder
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine
from ...ir.numbers import comparison
from ...ir.rewrite import Rules
from ...ir.sizes import estimate, is_nonnegative, product, slope
from ...ir.types import I64, Index
from ..analysis.dependence import Access, are_independent
from .items import Items, Unsuited, require
from .rules import batch, has_rule
from .sweeps import Sweep, is_within

rules = Rules()

FEWEST_VECTORIZED_ITERATIONS = 8
# An iteration with more elements than this fills vectors already, and its data stays in the cache.
LARGEST_VECTORIZED_ITERATION = 4096

_SOURCES = (mhlo.Constant, mhlo.Iota, tensor.Empty)
_PLAIN = (mhlo.Constant, mhlo.Iota, arith.FromIndex, tensor.Extract, tensor.FromElements, Pointwise)
_MOVING = (
    tensor.Slice,
    tensor.Cast,
    mhlo.BroadcastInDim,
    mhlo.Transpose,
    mhlo.Reverse,
    mhlo.Reshape,
)
_FUSING = (*_PLAIN, *_MOVING, mhlo.Reduce, scf.If)

# Whether an op that varies is worth batching.
Policy = Callable[[Op], bool]


@rules.rule(scf.For)
def independent_iterations_to_array_ops(op: scf.For, build: Builder) -> Values | None:
    """Only if they fuse into kernels, so that nothing is stored for the whole batch."""
    if not is_long(op) or not all(isinstance(each, _FUSING) for each in _ops_in(op.body)):
        return None
    users = Counter(value for each in _ops_in(op.body) for value in set(each.operands))

    def fuses(inner: Op) -> bool:
        match inner:
            case tensor.InsertSlice() | arith.FromIndex() | tensor.ExtractSlice():
                return _is_plain(inner, op)
            case mhlo.Reshape() if inner.source_index((0,) * len(inner.shape)) is None:
                return False
            # A large value that is computed once and read twice would have to be stored.
            case Pointwise() if users[inner.result] > 1 and len(inner.result.shape) > 1:
                return False
        return True

    return batched(op, build, fuses, LARGEST_VECTORIZED_ITERATION)


def _is_plain(op: Op, loop: scf.For) -> bool:
    """Whether it is a view or a count, rather than a copy, a gather or a division for each."""
    if isinstance(op, arith.FromIndex):
        return isinstance(slope(op.size, loop.index), int)
    return isinstance(op, tensor.ExtractSlice) and loop.index not in op.used_symbols


def is_long(loop: scf.For) -> bool:
    trips = estimate(loop.upper - loop.lower)
    return loop.step == 1 and trips >= FEWEST_VECTORIZED_ITERATIONS and bool(loop.inits)


def batched(loop: scf.For, build: Builder, allows: Policy, largest: int) -> Values | None:
    """A loop's results from whole-array ops, if none of an iteration's values is too large."""
    try:
        body = build.region((), _Vectorizer(loop, build, allows, largest).emit)
    except Unsuited:
        return None
    if is_nonnegative(loop.upper - loop.lower - 1):
        return build.inline(body, ())
    # Slices are known to be in bounds only if an iteration reaches them.
    ends = loop.lower, loop.upper
    first, stop = (build(tensor.Extract(tensor.size_value(build, n))) for n in ends)
    runs = build(comparison(first, stop, "lt", I64))
    branches = body, build.region((), lambda: loop.inits)
    return build.emit(scf.If(runs, branches, types_of(loop.inits)))


def _without_exits(block: Block) -> list[Op]:
    """A loop with no checks arms an exit only for its poll, and a kernel has none."""
    return [op for op in block.ops if not isinstance(op, mhlo.ArmExit | mhlo.DisarmExit)]


def _ops_in(block: Block) -> list[Op]:
    """The ops of a block, and of its branches and `for` loops."""
    found = []
    for op in _without_exits(block):
        regions = op.regions if isinstance(op, scf.If | scf.For) else ()
        found += [*(each for region in regions for each in _ops_in(region)), op]
    return found


def _always_reached(block: Block) -> set[object]:
    """The slices that every path takes, each with the shape that it is of."""
    found: set[object] = set()
    for op in block.ops:
        if isinstance(op, tensor.Slice):
            found.add((op.operands[-1].shape, op.box))
        elif isinstance(op, scf.If):
            found |= set.intersection(*map(_always_reached, op.branches))
    return found


def can_batch(loop: scf.For) -> bool:
    """Whether every op has a rule, and a failure of any would leave nothing half done."""
    ops = _ops_in(loop.body)
    structured = (op for op in (loop, *ops) if isinstance(op, scf.For | scf.If))
    if any(len(op.defined_symbols) > isinstance(op, scf.For) for op in structured):
        return False
    if not all(has_rule(op) or isinstance(op, (*_SOURCES, scf.If, scf.For)) for op in ops):
        return False
    may_stop = any(isinstance(op, mhlo.Check | scf.For) for op in ops)
    is_seen = any(op.writes_in_place or isinstance(op, mhlo.ArmExit) for op in loop.body.walk())
    return all(carry.shape for carry in loop.carries) and not (may_stop and is_seen)


class _Vectorizer:
    def __init__(self, loop: scf.For, build: Builder, allows: Policy, largest: int) -> None:
        require(can_batch(loop))
        self.loop, self.build, self.allows, self.largest = loop, build, allows, largest
        self.items = Items(loop, build)
        # For each version of a carried array, which one it is. Only the latest may be used.
        self.carried = {carry: k for k, carry in enumerate(loop.carries)}
        self.arrays, self.latest = list(loop.inits), list(loop.carries)
        self.accesses: list[list[Access]] = [[] for _ in loop.carries]
        self.always_reached = _always_reached(loop.body)

    def emit(self) -> list[Value]:
        self._block(self.loop.body)
        require(list(self.loop.body.results) == self.latest)
        require(all(are_independent(each, self.loop.index) for each in self.accesses))
        return self.arrays

    def _block(self, block: Block) -> None:
        for op in _without_exits(block):
            self.build.location = op.location
            is_carried = any(value in self.carried for value in op.operands)
            if isinstance(op, scf.If):
                self._branch(op)
            elif isinstance(op, tensor.ExtractSlice):
                self._read(op)
            elif isinstance(op, tensor.InsertSlice) and op.dest in self.carried:
                self._write(op)
            elif is_carried:
                raise Unsuited
            elif isinstance(op, scf.For):
                self._inner_loop(op)
            else:
                self._op(op)

    def _op(self, op: Op) -> None:
        items, is_masked = self.items, self.items.mask is not None
        if items.affects(op) or (is_masked and isinstance(op, mhlo.Check)):
            # Under a mask, only the iterations that take the branch have checked its sizes.
            needs_sizes = isinstance(op, Routine | mhlo.Gather | mhlo.Pad | mhlo.SlidingWindows)
            require(self.allows(op) and not (is_masked and needs_sizes))
            self._define(op, batch(op, items))
        else:
            require(not (op.writes_in_place or (is_masked and any(x.shape for x in op.operands))))
            self._define(op, self.build.emit(op.rebuilt(items.same, {}, items.region)))

    def _define(self, op: Op, results: Values) -> None:
        for old, new in zip(op.results, results, strict=True):
            self.items.define(old, new)
            require(old not in self.items.varying or estimate(product(old.shape)) <= self.largest)

    def _accessed(self, op: tensor.ExtractSlice | tensor.InsertSlice, array: Value) -> Value:
        """The present contents of the array that a slice is of."""
        require(not self.items.moves(*op.sizes, *op.strides))
        is_reached = self.items.mask is None or (array.shape, op.box) in self.always_reached
        require(is_reached or is_within(op, array.shape))
        if array not in self.carried:
            return self.items.same(array)
        k = self.carried[array]
        require(array is self.latest[k])
        self.accesses[k].append(Access(*op.box[:3], isinstance(op, tensor.InsertSlice)))
        return self.arrays[k]

    def _read(self, op: tensor.ExtractSlice) -> None:
        items, source = self.items, self._accessed(op, op.operand)
        if not items.affects(op):
            items.values[op.result] = self.build(dataclasses.replace(op, operand=source))
        elif op.operand not in items.varying and (sweep := Sweep.of(op, items)):
            self._define(op, (sweep.read(self.build, source),))
        else:
            require(op.operand not in self.carried)
            self._op(op)

    def _write(self, op: tensor.InsertSlice) -> None:
        build, items, k = self.build, self.items, self.carried[op.dest]
        dest, sweep = self._accessed(op, op.dest), Sweep.of(op, items)
        if op.source in self.carried or not sweep:
            raise Unsuited
        source = items.spread(op.source)
        if items.mask is not None:
            mask = build(mhlo.BroadcastInDim(items.mask, source.shape, (0,)))
            source = build(mhlo.Select(mask, source, sweep.read(build, dest)))
        self.arrays[k] = sweep.write(build, source, dest, op.in_place)
        self.carried[op.result], self.latest[k] = k, op.result

    def _own_region(self, block: Block, *arguments: Value) -> list[Value]:
        """One that has nothing to do with the carried arrays."""
        require(self.carried.keys().isdisjoint(captured_by(block)))
        for old, new in zip(block.arguments, arguments, strict=True):
            self.items.define(old, new)
        self._block(block)
        return list(map(self.items.spread, block.results))

    def _inner_loop(self, op: scf.For) -> None:
        items = self.items
        require(self.allows(op) and items.mask is None and not items.moves(*op.used_symbols))
        inits = tuple(map(items.spread, op.inits))
        types = Index(op.index), *types_of(inits)
        body = self.build.region(types, partial(self._own_region, op.body))
        self._define(op, self.build.emit(scf.For(op.lower, op.upper, op.step, inits, body)))

    def _branch(self, op: scf.If) -> None:
        items = self.items
        is_shared = items.mask is None and op.selector not in items.varying
        if is_shared and any(isinstance(each, Routine | scf.For) for each in op.nested()):
            branches = tuple(
                self.build.region((), partial(self._own_region, b)) for b in op.branches
            )
            whole = scf.If(items.same(op.selector), branches, types_of(branches[0].results))
            self._define(op, self.build.emit(whole))
            return
        if is_shared and op.results and all(result.shape for result in op.results):
            self._branch_once(op)
        else:
            self._run_both_branches(op)
        for result, *choices in zip(op.results, *(b.results for b in op.branches), strict=True):
            (k, other) = map(self.carried.get, choices)
            require(k == other)
            if k is not None:
                self.carried[result], self.latest[k] = k, result
                continue
            mask = items.spread(op.selector, result.shape)
            items.define(result, self.build(mhlo.Select(mask, *map(items.spread, choices))))

    def _run_branch(self, branch: Block) -> None:
        before = list(self.latest)
        self._block(branch)
        given = {value for value in branch.results if value in self.carried}
        require(set(self.latest) - set(before) <= given <= set(self.latest))
        self.latest = before

    def _run_both_branches(self, op: scf.If) -> None:
        """Each writes only in the iterations that take it."""
        build, items = self.build, self.items
        outer, taken = items.mask, items.spread(op.selector)
        for branch, mask in zip(op.branches, (taken, build(mhlo.NOT(taken))), strict=True):
            items.mask = mask if outer is None else build(mhlo.AND(outer, mask))
            self._run_branch(branch)
        items.mask = outer

    def _branch_once(self, op: scf.If) -> None:
        before = self.arrays

        def arrays_after(branch: Block) -> list[Value]:
            self.arrays = list(before)
            self._run_branch(branch)
            require(all(value in self.carried for value in branch.results))
            return self.arrays

        branches = tuple(self.build.region((), partial(arrays_after, b)) for b in op.branches)
        selector = self.items.same(op.selector)
        self.arrays = list(self.build.emit(scf.If(selector, branches, types_of(before))))
