"""Bufferization of writes, into which the kernel that gives the new elements is merged."""

from ...ir.analysis import viewed_base
from ...ir.core import Value, Values
from ...ir.dialects import lmhlo, mhlo, tensor
from ...ir.dialects.bases import Routine, View
from ...ir.sizes import Sizes, estimate, minimum, product
from ...ir.types import MemRef, dense_strides
from ..analysis.overlap import reach
from .scope import Scope, bufferize_op
from .views import view_of

# Elements from which a stencil writes in place, a little behind what it reads.
SMALLEST_DELAYED_WRITE = 4096
FEWEST_REACHES = 8
# A broadcast input that is in the way is copied, if the result is so many times larger.
LEAST_STRETCH = 8
_IN_THE_WAY = "its kernel writes over these elements while it still needs them"


@bufferize_op.register
def _(op: tensor.Update, scope: Scope) -> None:
    kernel = op.source.producer
    is_deferred = bool(op.source.shape) and op.source not in scope.placed
    inputs: Values = ()
    if isinstance(kernel, mhlo.Fusion) and is_deferred:
        inputs, rows = _inputs_and_reach(kernel, op, scope)
    dest = scope.claim(op.dest, op.writes_in_place)
    scope.place(op.result, dest)
    if not op.source.shape:
        index = op.target().source_index(())
        assert index is not None
        scope.build.emit(lmhlo.Store(scope.values[op.source], dest.memref, index))
        return
    target = view_of(scope.build, op.target(), dest.memref)
    assert target is not None
    if isinstance(kernel, mhlo.Fusion) and is_deferred:
        scope.build.emit(lmhlo.Fusion(inputs, (target,), kernel.body, rows))
    else:
        scope.copy_to(scope.placed[op.source].memref, target, "a stored result is assigned")


def _inputs_and_reach(
    kernel: mhlo.Fusion, write: tensor.Update, scope: Scope
) -> tuple[Values, int]:
    copied = inputs_to_copy(kernel, write.target(), scope)
    inputs = tuple(
        compact_copy(scope.operand(each), scope) if each in copied else scope.operand(each)
        for each in kernel.inputs
    )
    return inputs, reach(kernel, write.target(), copied) or 0


def can_defer(kernel: mhlo.Fusion, write: tensor.Update, scope: Scope) -> bool:
    """Whether the kernel can run as part of the write that follows it, with no temporary."""
    is_only_use = kernel.results == (write.source,) and scope.is_last_use(write.source, ahead=1)
    if not (is_only_use and write.source.shape) or write.dest is write.source:
        return False
    if isinstance(kernel.body.results[0].producer, Routine):
        return False
    rows = reach(kernel, write.target(), inputs_to_copy(kernel, write.target(), scope))
    return _is_near_enough(rows, write.source.shape)


def _is_near_enough(rows: int | None, shape: Sizes) -> bool:
    """A small result is simply stored and copied, since it stays in the cache."""
    if not rows:
        return rows == 0
    is_large = estimate(product(shape)) >= SMALLEST_DELAYED_WRITE
    return is_large and estimate(shape[0]) >= FEWEST_REACHES * rows


def inputs_to_copy(kernel: mhlo.Fusion, target: View, scope: Scope) -> set[Value]:
    """The row and the column of `a -= np.outer(a[:, k], a[k])`, say."""
    base, size = viewed_base(target.operand), estimate(product(kernel.result.shape))
    stretched = {
        each
        for each in kernel.inputs
        if each.shape and viewed_base(each) is base
        if LEAST_STRETCH * estimate(product(_distinct(scope.operand(each).memref))) <= size
    }
    return stretched if stretched and reach(kernel, target) is None else set()


def _distinct(type: MemRef) -> Sizes:
    """The shape of a view without its repeats."""
    pairs = zip(type.shape, type.strides, strict=True)
    return tuple(minimum(size, 1) if stride == 0 else size for size, stride in pairs)


def compact_copy(view: Value, scope: Scope) -> Value:
    type, shape = view.memref, _distinct(view.memref)
    copy = scope.allocate(MemRef(shape, type.element), "it holds a copy").memref
    scope.copy_to(scope.build(lmhlo.memref_cast(view, shape, type.strides)), copy, _IN_THE_WAY)
    pairs = zip(type.strides, dense_strides(shape), strict=True)
    strides = tuple(0 if old == 0 else new for old, new in pairs)
    return scope.build(lmhlo.memref_cast(copy, type.shape, strides))
