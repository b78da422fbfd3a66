"""Reading and writing at arrays of indices, which address the leading axes of an array."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise, View, other_axes
from ...ir.dialects.searches import Compress
from ...ir.layouts import inverse, reshaped_strides
from ...ir.sizes import Size, Sizes, estimate, fits, floordiv, is_nonnegative, minimum, product
from ...ir.types import I64, U64, Element, Tensor
from ..context import current_trace
from .arguments import as_extent, constant_of, iota, require_at_least
from .broadcasting import broadcast_shape, filled, read_as, select
from .elements import Elements, reduce_values
from .layouts import result_order
from .types import DTypeLike, Integer, Operand
from .values import TracedArray, as_array, new_array, python_int
from .views import Strided, Window

# The rows and the columns of flags that are summed in a vector of bytes.
COUNTED_BLOCK, FEWEST_COUNTED_BLOCKS = (64, 32), 4

Combine: TypeAlias = Callable[[TracedArray, TracedArray], TracedArray] | np.ufunc


def combiner(combine: Combine, old: Element, new: Element | None = None) -> Block:
    """A region that gives `combine` of two scalars, in the type of the first."""
    return current_trace().build.region(
        [Tensor((), old), Tensor((), new or old)],
        lambda x, y: [combine(new_array(x), new_array(y)).astype(old.dtype).read()],
    )


def extremes(integers: TracedArray) -> tuple[TracedArray, TracedArray]:
    """The least of the integers and 0, and the greatest of them and -1, in one pass."""
    is_narrow = integers.dtype.kind == "i" or integers.dtype.itemsize < 4
    wide = integers.astype(np.promote_types(integers.dtype, np.int8) if is_narrow else np.int64)
    if not wide.ndim:
        return wide.astype(np.int64).clip(max=0), wide.astype(np.int64).clip(min=-1)

    def choose(low: Elements, high: Elements, low2: Elements, high2: Elements) -> list[Elements]:
        return [(low < low2).select(low, low2), (high > high2).select(high, high2)]

    value = wide.transposed(wide.memory_order).read()
    least, most = reduce_values([value, value], [0, -1], range(wide.ndim), choose)
    return new_array(least).astype(np.int64), new_array(most).astype(np.int64)


def _static_range(indices: TracedArray) -> tuple[Size, Size]:
    """Bounds on integers that take no pass over them."""
    if (contents := constant_of(indices)) is not None:
        signed = contents.astype(np.int64)
        return int(signed.min(initial=0)), int(signed.max(initial=-1))
    source = indices.storage.value.producer
    if indices.element is I64 and isinstance(source, mhlo.Iota) and source.element is I64:
        return 0, source.shape[source.iota_dimension] - 1
    if indices.element is I64 and isinstance(source, Compress) and source.gives_positions:
        return 0, source.mask.shape[0] - 1
    limits = np.iinfo((I64 if indices.element is U64 else indices.element).dtype)
    return limits.min, limits.max


def in_bounds(indices: TracedArray, size: Size, axis: int) -> TracedArray:
    """Indices from 0 up. One that is out of bounds raises IndexError."""
    trace, (least, most) = current_trace(), _static_range(indices)
    if trace.facts.assume_equal(size, 0) and trace.facts.assume_at_least(product(indices.sizes), 1):
        raise IndexError(f"every index is out of bounds for axis {axis} with size 0")
    if not (is_nonnegative(size + least) and is_nonnegative(size - 1 - most)):
        message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
        (low, high), extent = extremes(indices), tensor.size_value(trace.build, size)
        for index, holds in ((high, high < python_int(size)), (low, low >= python_int(-size))):
            trace.build.emit(mhlo.Check(holds.read(), (index.read(), extent), IndexError, message))
        # Wrapping changes no unsigned index, but it is where a kernel can take over the check.
        least = -1 if indices.dtype.kind == "u" else least
    wide = indices.astype(np.int64, copy=False)
    return wide if is_nonnegative(least) else select(wide < 0, wide + python_int(size), wide)


def same_contents(one: Value, other: Value, depth: int = 8) -> bool:
    """Whether two values are evidently computed alike."""
    if one is other:
        return True
    first, second = one.producer, other.producer
    if isinstance(first, mhlo.Constant) and isinstance(second, mhlo.Constant):
        return one.type == other.type and first.value.tobytes() == second.value.tobytes()
    return (
        depth > 0
        and isinstance(first, Pointwise | View)
        and isinstance(second, Op)
        and type(first) is type(second)
        and first.attributes == second.attributes
        and all(
            same_contents(x, y, depth - 1)
            for x, y in zip(first.operands, second.operands, strict=True)
        )
    )


def count_in_bytes(mask: TracedArray) -> TracedArray | None:
    """The number of true flags, if they are many and in memory. Bytes hold the partial counts."""
    rows, lanes = COUNTED_BLOCK
    is_long = estimate(product(mask.sizes)) >= FEWEST_COUNTED_BLOCKS * rows * lanes
    if mask.dtype != bool or mask.storage.value.producer or not (is_long and mask.ndim):
        return None
    if (flat := merged(mask, 0, mask.ndim)) is None:
        return None
    blocks = floordiv(flat.sizes[0], rows * lanes)
    whole = blocks * rows * lanes
    counts = flat.sliced(0, 0, whole).reshape((python_int(blocks), rows, lanes)).sum(1, np.uint8)
    return counts.sum(dtype=np.intp) + flat.sliced(0, whole, flat.sizes[0] - whole).sum()


def _true_count(mask: TracedArray) -> Size:
    """The number of true flags. Equal masks give one size, so their selections need no check."""
    if (contents := constant_of(mask)) is not None:
        return int(np.count_nonzero(contents))
    flags, (length,) = mask.read(), mask.sizes
    for op in reversed(current_trace().build.block.ops):
        if isinstance(op, Compress) and same_contents(op.mask, flags):
            return op.count
    narrow = np.int32 if fits(length, 32) else np.int64
    total = mask.sum(dtype=narrow) if (quick := count_in_bytes(mask)) is None else quick
    return as_extent(total, length, estimate(length) // 2)


def compressed(array: TracedArray, mask: TracedArray) -> TracedArray:
    """`array[mask]`, for a mask that is known to have as many elements."""
    trace, flags = current_trace(), mask.astype(bool, copy=False).ravel()
    source = trace.reshaped_as(array.ravel().read(), flags.sizes)
    return new_array(Compress(flags.read(), source, _true_count(flags)))


def true_positions(mask: TracedArray) -> TracedArray:
    """`np.flatnonzero`."""
    if (contents := constant_of(mask)) is not None:
        return as_array(np.flatnonzero(contents))
    return compressed(iota(product(mask.sizes)), mask)


def merged(array: TracedArray, first: int, number: int) -> TracedArray | None:
    """A view with `number` neighbouring axes as one, if their strides allow it."""
    sizes, view = array.sizes, array.view_of_storage
    shape = (*sizes[:first], product(sizes[first : first + number]), *sizes[first + number :])
    strides = reshaped_strides(sizes, view.layout.strides, shape)
    return None if strides is None else array.viewed(view.reshaped(shape, strides))


def unravel(flat: TracedArray, shape: Sizes) -> list[TracedArray]:
    """The index along each axis, for positions in row-major order."""
    indices = []
    for size in map(python_int, shape[:0:-1]):
        quotient = flat // size
        indices.append(flat - quotient * size)
        flat = quotient
    return [flat, *reversed(indices)]


def ravel_indices(indices: Sequence[TracedArray], shape: Sizes) -> TracedArray:
    flat = indices[0]
    for index, size in zip(indices[1:], shape[1:], strict=False):
        flat = flat * python_int(size) + index
    return flat


def _flattened(
    array: TracedArray, indices: Sequence[TracedArray]
) -> tuple[TracedArray, Sequence[TracedArray]]:
    """One flat index for several, if possible: it can fuse, where several must be stored."""
    flat = merged(array, 0, len(indices)) if len(indices) > 1 else None
    return (array, indices) if flat is None else (flat, [ravel_indices(indices, array.sizes)])


def _index_vectors(indices: Sequence[TracedArray], batch: Sizes, order: Sequence[int]) -> Value:
    build = current_trace().build
    values = [read_as(index, batch, order, I64) for index in indices]
    if len(values) == 1:
        return values[0]
    columns = tuple(build(mhlo.Reshape(value, (*value.shape, 1))) for value in values)
    return build(mhlo.Concatenate(columns, len(batch)))


def index_shape(indices: Sequence[TracedArray]) -> Sizes:
    try:
        return broadcast_shape([index.sizes for index in indices])
    except ValueError:
        raise IndexError(
            "shape mismatch: indexing arrays could not be broadcast together"
        ) from None


def _index_order(indices: Sequence[TracedArray], rank: int, slice_size: Size) -> Sequence[int]:
    """The order of a gather's index axes: the indices' own only if each picks one element."""
    order, in_c = result_order(indices, rank), tuple(range(rank))
    return order if order != in_c and current_trace().facts.equal(slice_size, 1) else in_c


def _gather(source: Value, vectors: Value, rank: int, axes: Sequence[int]) -> mhlo.Gather:
    """Index some neighbouring axes, whose place the `rank` axes of the indices take."""
    return mhlo.Gather(
        source,
        vectors,
        offset_dims=other_axes(
            len(source.shape) + rank - len(axes), range(axes[0], axes[0] + rank)
        ),
        collapsed_slice_dims=tuple(axes),
        start_index_map=tuple(axes),
        index_vector_dim=rank,
        slice_sizes=tuple(1 if k in axes else size for k, size in enumerate(source.shape)),
    )


def take_along(array: TracedArray, indices: TracedArray, axis: int) -> TracedArray:
    """`np.take`, for indices that are in bounds."""
    return new_array(_gather(array.read(), indices.read(), indices.ndim, [axis]))


def gather(
    array: TracedArray, indices: Sequence[TracedArray], written: Sequence[TracedArray] = ()
) -> TracedArray:
    """`array[*indices]`, laid out as NumPy does. An index that is out of bounds is clamped.

    If the indices were computed from those `written` in a key, the layout follows these.
    """
    batch = index_shape(indices)
    outer = _index_order(written or indices, len(batch), product(array.sizes[len(indices) :]))
    array, indices = _flattened(array, indices)
    number, rank = len(indices), len(batch)
    inner = [axis for axis in array.memory_order if axis >= number]
    source = array.transposed([*range(number), *inner]).read()
    op = _gather(source, _index_vectors(indices, batch, outer), rank, range(number))
    return new_array(op, [*outer, *(rank + k - number for k in inner)])


def scatter(
    array: TracedArray,
    indices: Sequence[TracedArray],
    updates: TracedArray,
    combine: Combine | None = None,
) -> None:
    """`array[*indices] = updates` in order, or `combine` of the old elements and the updates.

    The updates have the array's element type. An index that is out of bounds is skipped, if the
    array is no part of a larger one.
    """
    batch, build = index_shape(indices), current_trace().build
    if product(array.sizes) == product(array.storage.value.shape):
        array, indices = _flattened(array, indices)
    number, rank = len(indices), len(batch)
    shape = batch + array.sizes[number:]
    body = combiner(combine or (lambda _, new: new), array.element)

    def scattered(target: Value, window: Window, in_place: bool) -> Value:
        """Scatter straight into what a window views, so that nothing else is touched."""
        sources = [axis.source for axis in window.axes if axis.source is not None]
        starts: dict[int, Integer] = {
            k: python_int(n) for k, n in enumerate(window.starts) if n != 0
        }
        for index, axis, source in zip(indices, window.axes, sources, strict=False):
            index = index if axis.signed_step == 1 else index * python_int(axis.signed_step)
            starts[source] = index + starts[source] if source in starts else index
        inner = inverse(sources[number:])
        order = [*range(rank), *(rank + k for k in inner)]
        op = mhlo.Scatter(
            (target,),
            _index_vectors(list(map(as_array, starts.values())), batch, range(rank)),
            (read_as(updates, shape, order, array.element),),
            update_window_dims=tuple(range(rank, len(shape))),
            inserted_window_dims=other_axes(len(target.shape), sources[number:]),
            scatter_dims_to_operand_dims=tuple(starts),
            index_vector_dim=rank,
            update_computation=body,
            in_place=in_place,
        )
        return build(op)

    def change(last: Window | Strided, stored: Value, in_place: bool) -> Value:
        if isinstance(last, Window) and _is_addressable(last, number):
            return scattered(stored, last, in_place)
        copy = scattered(last.read(build, stored), Window.whole(last.shape), False)
        return last.write(build, stored, copy, in_place)

    array.modify(change)


def _is_addressable(window: Window, indexed: int) -> bool:
    """Whether a scatter can name the window's elements: its own windows have unit steps."""
    has_sources = all(axis.source is not None for axis in window.axes)
    return has_sources and all(axis.signed_step == 1 for axis in window.axes[indexed:])


def bin_totals(bins: TracedArray, length: Size, weights: TracedArray | None = None) -> TracedArray:
    """The count or the total weight in each bin. What is in none of them is left out."""
    terms = as_array(1) if weights is None else weights.astype(np.result_type(weights.dtype, float))
    totals = filled((length,), 0, terms.dtype)
    scatter(totals, [bins], terms, np.add)
    return totals


def cycled(values: Operand, positions: TracedArray, dtype: DTypeLike) -> TracedArray | None:
    """The flattened values, repeated without end, at some positions. None if there are none."""
    flat = filled(as_array(values).sizes, values, dtype).ravel()
    (length,) = flat.sizes
    if length == 1:
        return flat[0]
    if (is_empty := current_trace().facts.equal(length, 0)) is None:
        require_at_least(length, minimum(product(positions.sizes), 1), "no values were given")
    return None if is_empty else gather(flat, [positions % python_int(length)])
