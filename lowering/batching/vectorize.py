"""Run a user's loop as whole-array ops, if no iteration depends on another.

Each value that varies gets a new first axis, with one entry for each iteration. Inner loops go
first, so a nest of element loops becomes one kernel. Fusion and loop planning then choose its
vectors and threads as they do for any array code.
"""

import dataclasses
from collections import Counter
from functools import partial, singledispatchmethod
from typing import Any

from ...ir.builder import Builder
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, other_axes
from ...ir.layouts import inverse
from ...ir.numbers import comparison
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Sizes, estimate, is_nonnegative, product, slope, static, substitute
from ...ir.types import I64, Tensor
from ..analysis.dependence import Access, are_independent

rules = Rules()

FEWEST_VECTORIZED_ITERATIONS = 8
# An iteration with more elements than this fills vectors already, and its data stays in the cache.
LARGEST_VECTORIZED_ITERATION = 4096

_PLAIN = (mhlo.Constant, arith.FromIndex, tensor.Extract, tensor.FromElements, Pointwise)
_MOVING = (
    tensor.ExtractSlice,
    tensor.InsertSlice,
    mhlo.BroadcastInDim,
    mhlo.Transpose,
    mhlo.Reverse,
)
_SUPPORTED = (*_PLAIN, *_MOVING, mhlo.Reshape, mhlo.Reduce, tensor.Cast, mhlo.Iota, scf.If)


class _Unsuited(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Unsuited


@rules.rule(scf.For)
def independent_iterations_to_array_ops(op: scf.For, build: Builder) -> Values | None:
    trips = op.upper - op.lower
    if op.step != 1 or estimate(trips) < FEWEST_VECTORIZED_ITERATIONS or not op.inits:
        return None
    try:
        batch = _Batch(op, build)
        body = build.region((), batch.emit)
    except _Unsuited:
        return None
    if is_nonnegative(trips - 1):
        return build.inline(body, ())
    # Slices are known to be in bounds only if an iteration reaches them.
    first, stop = (build(tensor.Extract(tensor.size_value(build, n))) for n in (op.lower, op.upper))
    branches = body, build.region((), lambda: op.inits)
    return build.emit(
        scf.If(build(comparison(first, stop, "lt", I64)), branches, types_of(op.inits))
    )


def _without_exits(block: Block) -> list[Op]:
    """A loop with no checks arms an exit only for its poll, and a kernel has none."""
    return [op for op in block.ops if not isinstance(op, mhlo.ArmExit | mhlo.DisarmExit)]


def _ops_in(block: Block) -> list[Op]:
    """The ops of a block and of its branches."""
    return [
        each
        for op in _without_exits(block)
        for each in (*(x for b in op.regions if isinstance(op, scf.If) for x in _ops_in(b)), op)
    ]


def _always_reached(block: Block) -> set[object]:
    """The slices that every path takes, each with the shape that it is of."""
    found: set[object] = set()
    for op in block.ops:
        if isinstance(op, tensor.Slice):
            found.add((op.operands[-1].shape, op.box))
        elif isinstance(op, scf.If):
            found |= set.intersection(*map(_always_reached, op.branches))
    return found


class _Batch:
    def __init__(self, loop: scf.For, build: Builder) -> None:
        self.loop, self.build, self.index = loop, build, loop.index
        self.trips, ops = loop.upper - loop.lower, _ops_in(loop.body)
        _require(len(loop.defined_symbols) == 1 and all(carry.shape for carry in loop.carries))
        _require(all(isinstance(op, _SUPPORTED) and not op.defined_symbols for op in ops))
        # For each version of a carried array, which one it is. Only the latest may be used.
        self.carried = {carry: k for k, carry in enumerate(loop.carries)}
        self.arrays, self.latest = list(loop.inits), list(loop.carries)
        self.values: dict[Value, Value] = {}
        self.varying: set[Value] = set()
        self.accesses: list[list[Access]] = [[] for _ in loop.carries]
        self.mask: Value | None = None
        self.users = Counter(value for op in ops for value in set(op.operands))
        self.always_reached = _always_reached(loop.body)

    def emit(self) -> list[Value]:
        self._block(self.loop.body)
        _require(list(self.loop.body.results) == self.latest)
        _require(all(are_independent(each, self.index) for each in self.accesses))
        return self.arrays

    def _block(self, block: Block) -> None:
        for op in _without_exits(block):
            self.build.location = op.location
            is_carried = any(value in self.carried for value in op.operands)
            _require(not is_carried or isinstance(op, tensor.Slice))
            varies = self.index in op.used_symbols or not self.varying.isdisjoint(op.operands)
            if isinstance(op, scf.If | tensor.Slice) or varies:
                self._define(op)
            else:
                self._copy(op)

    def _copy(self, op: Op) -> None:
        _require(self.mask is None or not any(value.shape for value in op.operands))
        copy = op.rebuilt(self._same, {}, self._region)
        self.values.update(zip(op.results, self.build.emit(copy), strict=True))

    def _region(self, block: Block) -> Block:
        own = {*block.arguments, *(value for op in block.ops for value in op.results)}
        _require(all(own.issuperset(op.operands) and not op.used_symbols for op in block.ops))
        _require(own.issuperset(block.results))
        return block

    def _define(self, op: Op) -> None:
        results = self._batched(op)
        if results is None:
            return
        for old, new in zip(op.results, results, strict=True):
            _require(all(slope(size, self.index) == 0 for size in old.shape))
            _require(estimate(product(old.shape)) <= LARGEST_VECTORIZED_ITERATION)
            self.values[old] = new
            self.varying.add(old)

    def _same(self, value: Value) -> Value:
        return self.values.get(value, value)

    def _spread(self, value: Value, shape: Sizes | None = None) -> Value:
        """A value with an entry for each iteration. A scalar may be given more axes too."""
        new, shape = self._same(value), value.shape if shape is None else shape
        if value not in self.varying and not isinstance(new.type, Tensor):
            new = self.build(tensor.FromElements(new))
        axes = range(value not in self.varying, len(value.shape) + 1)
        return self.build(mhlo.BroadcastInDim(new, (self.trips, *shape), tuple(axes)))

    def _steps(self, size: Size) -> tuple[Size, int]:
        """A size's first value, and what each iteration adds."""
        step = slope(size, self.index)
        if not isinstance(step, int):
            raise _Unsuited
        return substitute(size, {self.index: self.loop.lower}), step

    @singledispatchmethod
    def _batched(self, op: Op) -> Values | None:
        """The op's results for all iterations, or None if it has defined them itself."""
        raise _Unsuited

    @_batched.register
    def _(self, op: Pointwise) -> Values:
        # NumPy rounds the product of two complex scalars otherwise than that of two arrays.
        _require(op.result.shape or op.result.element.kind != "c")
        # A large value that is computed once and read twice would have to be stored.
        _require(self.users[op.result] < 2 or len(op.result.shape) < 2)
        copy = op.rebuilt(lambda value: self._spread(value, op.result.shape), {}, self._region)
        return self.build.emit(copy)

    @_batched.register(tensor.Extract)
    @_batched.register(tensor.FromElements)
    def _(self, op: Op) -> Values:
        return (self._spread(op.operands[0]),)

    @_batched.register
    def _(self, op: arith.FromIndex) -> Values:
        build, shape = self.build, (self.trips,)
        first, step = (
            build(mhlo.BroadcastInDim(tensor.size_value(build, size), shape, ()))
            for size in self._steps(op.size)
        )
        return (
            build(mhlo.ADD(first, build(mhlo.MULTIPLY(step, build(mhlo.Iota(shape, I64, 0)))))),
        )

    @_batched.register(mhlo.BroadcastInDim)
    @_batched.register(mhlo.Reshape)
    @_batched.register(tensor.Cast)
    @_batched.register(mhlo.Transpose)
    def _(self, op: Op) -> Values:
        _require(self.index not in op.used_symbols)
        fields: dict[str, Any] = {
            name: (self.trips, *entries) if name == "shape" else (0, *(k + 1 for k in entries))
            for name, entries in zip(op.attribute_fields, op.attributes, strict=True)
        }
        if isinstance(op, mhlo.Reshape):
            _require(op.source_index((0,) * len(op.shape)) is not None)
        return self.build.emit(type(op)(self._spread(op.operands[0]), **fields))  # type: ignore[call-arg]

    @_batched.register
    def _(self, op: mhlo.Reverse) -> Values:
        axes = tuple(axis + 1 for axis in op.dimensions)
        return self.build.emit(mhlo.Reverse(self._spread(op.operand), axes))

    @_batched.register
    def _(self, op: mhlo.Reduce) -> Values:
        _require(self.varying.isdisjoint(op.init_values))
        inputs, inits = tuple(map(self._spread, op.inputs)), tuple(map(self._same, op.init_values))
        axes = tuple(axis + 1 for axis in op.dimensions)
        return self.build.emit(mhlo.Reduce(inputs, inits, axes, self._region(op.body)))

    def _accessed(self, op: tensor.ExtractSlice | tensor.InsertSlice, array: Value) -> Value:
        """The present contents of the array that a slice is of."""
        _require(all(slope(size, self.index) == 0 for size in op.sizes + op.strides))
        is_reached = self.mask is None or (array.shape, op.box) in self.always_reached
        _require(is_reached or _is_within(op, array.shape))
        if array not in self.carried:
            return self._same(array)
        k = self.carried[array]
        _require(array is self.latest[k])
        self.accesses[k].append(Access(*op.box[:3], isinstance(op, tensor.InsertSlice)))
        return self.arrays[k]

    @_batched.register
    def _(self, op: tensor.ExtractSlice) -> Values | None:
        build, source = self.build, self._accessed(op, op.operand)
        firsts, steps = zip(*map(self._steps, op.offsets), strict=True)
        if op.operand in self.varying:
            _require(not any(steps))
            box = (0, *firsts), (self.trips, *op.sizes), (1, *op.strides)
            return build.emit(tensor.ExtractSlice(source, *box, tuple(k + 1 for k in op.dropped)))
        if any(steps):
            return (_Sweep(op, self.trips, firsts, steps).read(build, source),)
        self.values[op.result] = build(dataclasses.replace(op, operand=source))
        return None

    @_batched.register
    def _(self, op: tensor.InsertSlice) -> None:
        _require(op.dest in self.carried and op.source not in self.carried)
        build, dest, k = self.build, self._accessed(op, op.dest), self.carried[op.dest]
        sweep = _Sweep(op, self.trips, *zip(*map(self._steps, op.offsets), strict=True))
        source = self._spread(op.source)
        if self.mask is not None:
            mask = build(mhlo.BroadcastInDim(self.mask, source.shape, (0,)))
            source = build(mhlo.Select(mask, source, sweep.read(build, dest)))
        self.arrays[k] = sweep.write(build, source, dest, op.in_place)
        self.carried[op.result], self.latest[k] = k, op.result

    @_batched.register
    def _(self, op: scf.If) -> None:
        only_writes = bool(op.results) and all(result.shape for result in op.results)
        if only_writes and self.mask is None and op.selector not in self.varying:
            self._branch_once(op)
        else:
            self._run_both_branches(op)
        for result, *choices in zip(op.results, *(b.results for b in op.branches), strict=True):
            (k, other) = map(self.carried.get, choices)
            _require(k == other)
            if k is not None:
                self.carried[result], self.latest[k] = k, result
                continue
            mask = self._spread(op.selector, result.shape)
            self.values[result] = self.build(mhlo.Select(mask, *map(self._spread, choices)))
            self.varying.add(result)

    def _run_branch(self, branch: Block) -> None:
        before = list(self.latest)
        self._block(branch)
        given = {value for value in branch.results if value in self.carried}
        _require(set(self.latest) - set(before) <= given <= set(self.latest))
        self.latest = before

    def _run_both_branches(self, op: scf.If) -> None:
        """Each writes only in the iterations that take it."""
        build, outer, taken = self.build, self.mask, self._spread(op.selector)
        for branch, mask in zip(op.branches, (taken, build(mhlo.NOT(taken))), strict=True):
            self.mask = mask if outer is None else build(mhlo.AND(outer, mask))
            self._run_branch(branch)
        self.mask = outer

    def _branch_once(self, op: scf.If) -> None:
        before = self.arrays

        def arrays_after(branch: Block) -> list[Value]:
            self.arrays = list(before)
            self._run_branch(branch)
            _require(all(value in self.carried for value in branch.results))
            return self.arrays

        branches = tuple(self.build.region((), partial(arrays_after, b)) for b in op.branches)
        self.arrays = list(
            self.build.emit(scf.If(self._same(op.selector), branches, types_of(before)))
        )


def _is_within(box: tensor.Slice, shape: Sizes) -> bool:
    return all(
        is_nonnegative(first) and is_nonnegative(extent - 1 - first - (size - 1) * stride)
        for first, size, stride, extent in zip(*box.box[:3], shape, strict=True)
    )


class _Sweep:
    """A slice that moves along one axis, as a view with an entry for each iteration."""

    def __init__(self, box: tensor.Slice, trips: Size, firsts: Sizes, steps: Sizes) -> None:
        moving = [axis for axis, step in enumerate(steps) if step]
        _require(len(moving) == 1)
        (axis,) = moving
        self.axis, self.trips, self.original, self.step = axis, trips, box, static(steps[axis])
        self.is_window = axis not in box.dropped
        pace, size, stride = abs(self.step), box.sizes[axis], box.strides[axis]
        _require(not self.is_window or is_nonnegative(size - 1))
        lowest = firsts[axis] + min(self.step, 0) * (trips - 1)
        span = (
            ((trips - 1) * pace + (size - 1) * stride + 1, 1) if self.is_window else (trips, pace)
        )
        offsets, sizes, strides = (
            (*entries[:axis], entry, *entries[axis + 1 :])
            for entries, entry in zip(
                (firsts, box.sizes, box.strides), (lowest, *span), strict=True
            )
        )
        dropped = tuple(k for k in box.dropped if k != axis)
        self.box = offsets, sizes, strides, dropped
        kept = other_axes(len(sizes), dropped)
        self.position = kept.index(axis)
        self.order = (self.position, *other_axes(len(kept), [self.position]))

    def _in_loop_order(self, build: Builder, value: Value) -> Value:
        return build(mhlo.Reverse(value, (0,))) if self.step < 0 else value

    def read(self, build: Builder, array: Value) -> Value:
        swept = build(tensor.ExtractSlice(array, *self.box))
        if not self.is_window:
            return self._in_loop_order(build, build(mhlo.Transpose(swept, self.order)))
        shape, rank = self.original.slice_shape, len(swept.shape)
        paces, gaps = (
            tuple(entry if k == self.position else 1 for k in range(rank))
            for entry in (abs(self.step), self.original.strides[self.axis])
        )
        windows = build(mhlo.SlidingWindows(swept, shape, paces, gaps))
        counts = tuple(self.trips if k == self.position else 1 for k in range(rank))
        whole = (0,) * 2 * rank, counts + shape, (1,) * 2 * rank
        return self._in_loop_order(
            build, build(tensor.ExtractSlice(windows, *whole, self.order[1:]))
        )

    def write(self, build: Builder, source: Value, array: Value, in_place: bool) -> Value:
        if self.is_window:
            _require(self.original.sizes[self.axis] == 1)
            shape = self.original.slice_shape
            rest = (self.trips, *shape[: self.position], *shape[self.position + 1 :])
            source = build(mhlo.Reshape(source, rest))
            _require(abs(self.step) == 1)
        ordered = build(mhlo.Transpose(self._in_loop_order(build, source), inverse(self.order)))
        return build(tensor.InsertSlice(ordered, array, *self.box, in_place))
