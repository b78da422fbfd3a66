"""How each op is done for a whole batch of operands, which have the batch as their first axis."""

from collections.abc import Iterable
from dataclasses import replace

from ...ir.core import Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, orderings, tensor
from ...ir.dialects.bases import Pointwise, other_axes
from ...ir.dialects.derivatives import StopGradient
from ...ir.dialects.searches import SearchSorted
from ...ir.sizes import Sizes, is_nonnegative
from ...ir.support.dispatch import Dispatched
from ...ir.types import I64
from .items import Items, Unsuited, require


@Dispatched
def batch(op: Op, items: Items) -> Values:
    """Emit an op of which something varies, and give its results for all iterations."""
    raise Unsuited


def has_rule(op: Op) -> bool:
    return batch.rule_for(type(op)) is not batch.rule_for(Op)


def _later(axes: Iterable[int]) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in axes)


def _spread(items: Items, values: Values) -> Values:
    return tuple(map(items.spread, values))


def _shared(items: Items, values: Values) -> Values:
    require(items.varying.isdisjoint(values))
    return tuple(map(items.same, values))


@batch.register
def pointwise(op: Pointwise, items: Items) -> Values:
    # NumPy rounds the product of two complex scalars otherwise than that of two arrays.
    require(op.result.shape or op.result.element.kind != "c")
    shape = None if isinstance(op, mhlo.BitcastConvert) else op.result.shape
    return items.build.emit(op.rebuilt(lambda value: items.spread(value, shape), {}, items.region))


@batch.register(tensor.Extract)
@batch.register(tensor.FromElements)
def scalar_is_a_vector(op: Op, items: Items) -> Values:
    return _spread(items, op.operands)


@batch.register
def stop_gradient(op: StopGradient, items: Items) -> Values:
    return items.build.emit(StopGradient(_spread(items, op.inputs)))


@batch.register
def size(op: arith.FromIndex, items: Items) -> Values:
    return (items.numbers(op.size),)


@batch.register
def load_size(op: arith.ToIndex, items: Items) -> Values:
    items.loaded[op.symbol] = items.spread(op.operand)
    return op.results


@batch.register
def broadcast(op: mhlo.BroadcastInDim, items: Items) -> Values:
    shape, axes = (items.count, *op.shape), (0, *_later(op.broadcast_dimensions))
    return items.build.emit(mhlo.BroadcastInDim(items.spread(op.operand), shape, axes))


@batch.register(mhlo.Reshape)
@batch.register(tensor.Cast)
def reshape(op: mhlo.Reshape | tensor.Cast, items: Items) -> Values:
    return items.build.emit(type(op)(items.spread(op.operand), (items.count, *op.shape)))


@batch.register
def transpose(op: mhlo.Transpose, items: Items) -> Values:
    return items.build.emit(mhlo.Transpose(items.spread(op.operand), (0, *_later(op.permutation))))


@batch.register
def reverse(op: mhlo.Reverse, items: Items) -> Values:
    return items.build.emit(mhlo.Reverse(items.spread(op.operand), _later(op.dimensions)))


@batch.register
def windows(op: mhlo.SlidingWindows, items: Items) -> Values:
    require(not items.moves(*op.used_symbols))
    geometry = ((1, *entries) for entries in op.attributes)
    found = items.build(mhlo.SlidingWindows(items.spread(op.operand), *geometry))
    rank, count = len(found.shape), items.count
    whole = (0,) * rank, (count, *found.shape[1:]), (1,) * rank
    return items.build.emit(tensor.ExtractSlice(found, *whole, (rank // 2,)))


@batch.register
def concatenate(op: mhlo.Concatenate, items: Items) -> Values:
    return items.build.emit(mhlo.Concatenate(_spread(items, op.inputs), op.dimension + 1))


@batch.register
def pad(op: mhlo.Pad, items: Items) -> Values:
    require(not items.moves(*op.used_symbols))
    (filler,), amounts = _shared(items, (op.padding_value,)), ((0, *x) for x in op.attributes)
    return items.build.emit(mhlo.Pad(items.spread(op.operand), filler, *amounts))


@batch.register
def reduce(op: mhlo.Reduce, items: Items) -> Values:
    operands = _spread(items, op.inputs), _shared(items, op.init_values)
    return items.build.emit(mhlo.Reduce(*operands, _later(op.dimensions), items.region(op.body)))


@batch.register
def cumulative(op: mhlo.Cumulative, items: Items) -> Values:
    inputs, inits = _spread(items, op.inputs), _shared(items, op.init_values)
    body = items.region(op.body)
    return items.build.emit(mhlo.Cumulative(inputs, op.dimension + 1, body, op.reverse, inits))


@batch.register
def sort(op: mhlo.Sort, items: Items) -> Values:
    inputs, comparator = _spread(items, op.inputs), items.region(op.comparator)
    return items.build.emit(mhlo.Sort(inputs, op.axis + 1, comparator, op.is_stable))


@batch.register(orderings.Ordering)
@batch.register(mhlo.TopK)
def by_rows(op: orderings.Ordering | mhlo.TopK, items: Items) -> Values:
    operands = iter((items.spread(op.operand), *_shared(items, op.operands[1:])))
    return items.build.emit(op.rebuilt(lambda _: next(operands), {}, items.region))


@batch.register
def search(op: SearchSorted, items: Items) -> Values:
    (table,) = _shared(items, (op.table,))
    return items.build.emit(SearchSorted(table, items.spread(op.keys), op.after_equals))


@batch.register
def dot_general(op: mhlo.DotGeneral, items: Items) -> Values:
    """If one factor is shared, the batch is more rows of the other, and is no batch axis."""
    build, (lhs, rhs) = items.build, map(items.same, op.operands)
    left = op.lhs_contracting_dimensions, op.lhs_batching_dimensions
    right = op.rhs_contracting_dimensions, op.rhs_batching_dimensions
    if items.varying.issuperset(op.operands):
        batches = (0, *_later(left[1])), (0, *_later(right[1]))
        return build.emit(mhlo.DotGeneral(lhs, rhs, _later(left[0]), _later(right[0]), *batches))
    shared, rows, columns = len(left[1]), len(op.lhs_axes[1]), len(op.rhs_axes[1])
    free = range(shared + 1, shared + 1 + rows + columns)
    if op.lhs in items.varying:
        dot = mhlo.DotGeneral(lhs, rhs, _later(left[0]), right[0], _later(left[1]), right[1])
        order = list(free)
    else:
        dot = mhlo.DotGeneral(rhs, lhs, _later(right[0]), left[0], _later(right[1]), left[1])
        order = [*free[columns:], *free[:columns]]
    return build.emit(mhlo.Transpose(build(dot), (shared, *range(shared), *order)))


@batch.register
def ufunc(op: mhlo.Ufunc, items: Items) -> Values:
    """There is one flag for all, so it may only be checked."""
    types = tuple(type.with_shape((items.count, *type.shape)) for type in op.types)
    inputs, axis = _spread(items, op.inputs), op.axis + (op.axis >= 0)
    return items.build.emit(replace(op, inputs=inputs, types=types, axis=axis))


@batch.register
def gather(op: mhlo.Gather, items: Items) -> Values:
    require(not items.moves(*op.used_symbols))
    own = op.operand in items.varying
    at = _addressing(op.addressing, items, own)
    return items.build.emit(at.gather((1,) * own + op.slice_sizes))


def _addressing(at: mhlo.Addressing, items: Items, own: bool) -> mhlo.Addressing:
    """The batch is one more axis of the indices. With `own`, each iteration has its own array."""
    collapsed, starts, batching = (
        _later(axes) if own else axes
        for axes in (at.collapsed_dims, at.start_dims, at.operand_batching_dims)
    )
    return mhlo.Addressing(
        items.spread(at.operand) if own else items.same(at.operand),
        items.spread(at.indices),
        _later(at.window_dims),
        collapsed,
        starts,
        at.index_vector_dim + 1,
        (0,) * own + batching,
        (0,) * own + _later(at.indices_batching_dims),
    )


@batch.register
def scatter(op: mhlo.Scatter, items: Items) -> Values:
    require(not op.in_place and len(op.inputs) == 1)
    at, body = _addressing(op.addressing, items, own=True), items.region(op.update_computation)
    return items.build.emit(at.scatter(items.spread(op.updates[0]), body))


def _with_batch(box: tensor.Slice, items: Items) -> tuple[Sizes, Sizes, Sizes, tuple[int, ...]]:
    return (0, *box.offsets), (items.count, *box.sizes), (1, *box.strides), _later(box.dropped)


def _starts(box: tensor.Slice, items: Items) -> tuple[Value, tuple[int, ...]]:
    """The index vector of each iteration's slice, and the axes that it is for."""
    require(set(box.strides) == {1})
    axes = tuple(axis for axis, offset in enumerate(box.offsets) if offset != 0)
    columns = (mhlo.Reshape(items.numbers(box.offsets[axis]), (items.count, 1)) for axis in axes)
    vectors = tuple(map(items.build, columns))
    return items.build(mhlo.Concatenate(vectors, 1)) if vectors[1:] else vectors[0], axes


@batch.register
def extract_slice(op: tensor.ExtractSlice, items: Items) -> Values:
    """One that moves is a gather, which stays within an array that is large enough for it."""
    require(not items.moves(*op.sizes, *op.strides))
    build, source, own = items.build, items.same(op.operand), op.operand in items.varying
    if not items.moves(*op.offsets):
        return build.emit(tensor.ExtractSlice(source, *_with_batch(op, items)))
    margins = (extent - size for extent, size in zip(op.operand.shape, op.sizes, strict=True))
    require(items.mask is None or all(map(is_nonnegative, margins)))
    vectors, starts = _starts(op, items)
    collapsed, starts = (_later(op.dropped), _later(starts)) if own else (op.dropped, starts)
    window, batching = other_axes(len(op.result.shape) + 1, [0]), (0,) * own
    axes = window, collapsed, starts, 1
    return build.emit(
        mhlo.Gather(source, vectors, *axes, (1,) * own + op.sizes, batching, batching)
    )


@batch.register
def insert_slice(op: tensor.InsertSlice, items: Items) -> Values:
    """Into an iteration's own array."""
    require(not op.in_place and items.mask is None and not items.moves(*op.sizes, *op.strides))
    build, source = items.build, items.spread(op.source)
    is_new = isinstance(op.dest.producer, tensor.Empty)
    empty = tensor.Empty((items.count, *op.dest.shape), op.dest.element)
    dest = build(empty) if is_new else items.spread(op.dest)
    if not items.moves(*op.offsets):
        return build.emit(tensor.InsertSlice(source, dest, *_with_batch(op, items)))
    vectors, starts = _starts(op, items)
    body = build.region([source.tensor.with_shape(())] * 2, lambda _, new: [new])
    axes = other_axes(len(source.shape), [0]), _later(op.dropped), _later(starts), 1
    return build.emit(mhlo.Scatter((dest,), vectors, (source,), *axes, body, (0,), (0,)))


@batch.register
def check(op: mhlo.Check, items: Items) -> Values:
    """It shows the numbers of the first iteration that fails."""
    build, holds = items.build, items.spread(op.pred)
    if items.mask is not None:
        holds = build(mhlo.OR(holds, build(mhlo.NOT(items.mask))))
    places = build(mhlo.Iota((items.count,), I64, 0))
    shown = [value for value in op.shown if value in items.varying]
    terms = (build(mhlo.Select(holds, items.filled(items.count), places)), *map(items.same, shown))
    count = tensor.size_value(build, items.count)
    inits = (count, *(build(mhlo.constant(0, value.element)) for value in shown))

    def earlier(*pairs: Value) -> list[Value]:
        one, other = pairs[: len(terms)], pairs[len(terms) :]
        is_first = build(mhlo.Compare(other[0], one[0], "LT"))
        return [build(mhlo.Select(is_first, *pair)) for pair in zip(other, one, strict=True)]

    first, *found = build.emit(
        mhlo.Reduce(terms, inits, (0,), build.region(types_of(inits) * 2, earlier))
    )
    numbers = dict(zip(shown, found, strict=True))
    values = tuple(numbers.get(value) or items.same(value) for value in op.shown)
    passed = build(mhlo.Compare(first, count, "EQ"))
    return build.emit(mhlo.Check(passed, values, op.error, op.message).because(op.reason))
