"""Compute the kernels on either side of a matrix product within it, so that they need no temporary.

The kernel that follows becomes its *epilogue*, which takes each tile of totals as it is finished.
One that gives an operand becomes its *prologue*, and is computed as that operand is packed.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects import lmhlo, memref, mhlo
from ...ir.dialects.bases import Routine
from ...ir.layouts import inverse, memory_order, permute, reshaped_strides
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Sizes, estimate, is_at_most, product
from ...ir.types import Tensor, dense_strides
from ..analysis.buffers import VIEWS, buffer_under, repeats_no_element
from ..analysis.costs import cost
from ..schedule import blocking
from ..schedule.slicing import is_pointwise, restricted

# A prologue is computed again for each job, and across a wider product there are many.
WIDEST_PRODUCT_WITH_PROLOGUE = 128
HEAVIEST_PROLOGUE = 8
# An operand this small stays in the cache, where a kernel of its own is quicker.
SMALLEST_PROLOGUE = 2**14


def fuse_products(function: Function) -> None:
    """Changes the function in place."""
    if function.find(mhlo.DotGeneral):
        _Fuser(function).within(function.body)


def _product_of(op: Op) -> mhlo.DotGeneral | None:
    """The product that a kernel stores, if it is sure to be tiled."""
    if not isinstance(op, lmhlo.Fusion) or not op.outputs:
        return None
    if not isinstance(root := op.body.results[0].producer, mhlo.DotGeneral):
        return None
    views = dict(zip(op.body.arguments, op.inputs, strict=True))
    layouts = ([views[x].memref.strides] if x in views else [] for x in root.operands)
    axes = blocking.ProductAxes.of(root, *layouts, [op.outputs[0].memref.strides])
    return root if root.result.element.kind == "f" and estimate(axes.margin_for_blas) < 0 else None


class _Fuser:
    def __init__(self, function: Function) -> None:
        ops = list(function.body.walk())
        used = [
            x for op in ops if not isinstance(op, (*VIEWS, memref.Dealloc)) for x in op.operands
        ]
        blocks = (function.body, *(region for op in ops for region in op.regions))
        self.uses = Counter(map(buffer_under, [*used, *(x for b in blocks for x in b.results)]))

    def within(self, block: Block) -> None:
        for op in list(block.ops):
            for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
                self.within(region)
            if isinstance(op, lmhlo.Fusion) and op in block.ops and _product_of(op):
                while fused := self._merge(block, op, -1, self._with_prologue):
                    op = fused
                self._merge(block, op, 1, self._with_epilogue)

    def _merge(
        self,
        block: Block,
        kernel: lmhlo.Fusion,
        direction: int,
        join: Callable[[Builder, lmhlo.Fusion, lmhlo.Fusion], lmhlo.Fusion | None],
    ) -> lmhlo.Fusion | None:
        """The earlier of two neighbours moves down to the later, and the releases between too."""
        here = block.ops.index(kernel)
        beyond = range(here + direction, len(block.ops) if direction > 0 else -1, direction)
        there = next((k for k in beyond if not _may_pass(block.ops[k])), here)
        other, build = block.ops[there], Builder(Block())
        if there == here or not (isinstance(other, lmhlo.Fusion) and _is_plain(other)):
            return None
        build.location = other.location
        if not (both := join(build, kernel, other)):
            return None
        both.location = kernel.location
        first, last = sorted((here, there))
        between = block.ops[first + 1 : last]
        releases = [op for op in between if isinstance(op, memref.Dealloc)]
        kept = [op for op in between if op not in releases]
        block.ops[first : last + 1] = [*kept, *build.block.ops, both, *releases]
        self.uses.subtract(map(buffer_under, kernel.operands + other.operands))
        self.uses.update(map(buffer_under, both.operands))
        unused = {x for x in map(buffer_under, kernel.outputs + other.outputs) if not self.uses[x]}
        block.ops = [
            op
            for op in block.ops
            if unused.isdisjoint(map(buffer_under, op.operands[:1] + op.results[:1]))
        ]
        return both

    def _is_private(self, view: Value, *kernels: lmhlo.Fusion) -> bool:
        """Whether a view is of a temporary that only these kernels use."""
        buffer = buffer_under(view)
        own = sum(buffer_under(x) is buffer for kernel in kernels for x in kernel.operands)
        return isinstance(buffer.producer, memref.Alloc) and self.uses[buffer] == own

    def _with_prologue(
        self, build: Builder, kernel: lmhlo.Fusion, before: lmhlo.Fusion
    ) -> lmhlo.Fusion | None:
        op, (stored, *others) = _product_of(kernel), before.outputs
        if not op or others or not self._is_private(stored, kernel, before):
            return None
        written = {buffer_under(view) for view in (stored, *kernel.outputs)}
        is_light = sum(map(cost, before.body.ops)) <= HEAVIEST_PROLOGUE
        if not is_light or not written.isdisjoint(map(buffer_under, before.inputs)):
            return None
        views = dict(zip(kernel.body.arguments, kernel.inputs, strict=True))
        computed = [x for x in views if buffer_under(views[x]) is buffer_under(stored)]
        widths = (
            estimate(product(permute(other.shape, axes[1])))
            for own, other, axes in ((op.lhs, op.rhs, op.rhs_axes), (op.rhs, op.lhs, op.lhs_axes))
            if own in computed
        )
        is_thin = max(widths, default=0) <= WIDEST_PRODUCT_WITH_PROLOGUE
        is_large = estimate(product(stored.shape)) >= SMALLEST_PROLOGUE
        if not (computed and set(computed) <= set(op.operands) and is_thin and is_large):
            return None
        body, simple = _Body(), _simplified(build, before)
        arguments = []
        for argument, view in views.items():
            if argument not in computed:
                arguments.append(body.argument(view, argument))
            elif operands := _rearranged(build, simple.inputs, stored, view):
                arguments += body.inline(simple, operands, view.shape, {})
            else:
                return None
        return body.kernel(body.build.inline(kernel.body, arguments), kernel.outputs)

    def _with_epilogue(
        self, build: Builder, kernel: lmhlo.Fusion, after: lmhlo.Fusion
    ) -> lmhlo.Fusion | None:
        (totals,), op = kernel.outputs, _product_of(kernel)
        buffer, written = buffer_under(totals), set(map(buffer_under, after.outputs))
        if not op or not written.isdisjoint(map(buffer_under, kernel.inputs)):
            return None
        simple = _simplified(build, after)
        shown = [view for view in simple.operands if buffer_under(view) is buffer]
        if buffer not in map(buffer_under, simple.inputs) or len({x.type for x in shown}) > 1:
            return None
        if not (operands := _rearranged(build, simple.operands, shown[0], totals)):
            return None
        inputs, outputs = operands[: len(simple.inputs)], operands[len(simple.inputs) :]
        body = _Body()
        arguments = list(map(body.argument, kernel.inputs, kernel.body.arguments))
        (total,) = body.build.inline(kernel.body, arguments)
        pairs = list(
            zip(outputs, body.inline(simple, inputs, totals.shape, {buffer: total}), strict=True)
        )
        read = set(map(buffer_under, inputs)) - {buffer}
        # The first output holds the totals from one block of terms to the next.
        pairs.sort(key=lambda pair: buffer_under(pair[0]) is not buffer)
        can_hold = pairs[0][1].element is total.element and buffer_under(pairs[0][0]) not in read
        is_one_block = is_at_most(permute(op.lhs.shape, op.lhs_axes[2]), blocking.DEPTH_BLOCK)
        is_private = self._is_private(totals, kernel, after)
        keeps_buffer = buffer not in written and not (is_private and (can_hold or is_one_block))
        views, values = zip(*[(totals, total)] * keeps_buffer, *pairs, strict=True)
        epilogue = lmhlo.Epilogue(total, values, has_scratch=keeps_buffer and is_private)
        return body.kernel(body.build.emit(epilogue), views)


def _may_pass(op: Op) -> bool:
    is_harmless = isinstance(op, memref.Alloc | memref.Dealloc | memref.StoreSize)
    return is_harmless or not (op.has_effects or op.regions)


def _is_plain(kernel: lmhlo.Fusion) -> bool:
    """Complex and packed arrays are left out, since their strides count something else."""
    arrays = (view for view in kernel.operands if view.shape)
    return (
        is_pointwise(kernel)
        and not any(isinstance(op, Routine) for op in kernel.body.ops)
        and all(map(repeats_no_element, kernel.outputs))
        and not any(view.memref.is_packed or view.element.kind == "c" for view in arrays)
    )


def _simplified(build: Builder, kernel: lmhlo.Fusion) -> lmhlo.Fusion:
    """The same kernel, with operands that all have the shape of its results."""
    shape = kernel.outputs[0].shape
    return restricted(build, kernel, (0,) * len(shape), shape)


def _rearranged(build: Builder, operands: Values, old: Value, new: Value) -> Values | None:
    """Operands with the shape of `old`, reshaped and transposed as that is to give `new`."""
    first, last = (memory_order(view.memref.strides) for view in (old, new))
    source, target = permute(old.shape, first), permute(new.shape, last)
    is_same = product(source) == product(target) and old.memref.offset == new.memref.offset
    if not (is_same and _is_dense(old, first) and _is_dense(new, last)):
        return None
    found = []
    for operand in operands:
        if operand.shape:
            strides = reshaped_strides(source, permute(operand.memref.strides, first), target)
            if strides is None:
                return None
            operand = build(lmhlo.memref_cast(operand, new.shape, permute(strides, inverse(last))))
        found.append(operand)
    return tuple(found)


def _is_dense(view: Value, order: tuple[int, ...]) -> bool:
    shape, strides = permute(view.shape, order), permute(view.memref.strides, order)
    return all(
        n == 1 or a == b for n, a, b in zip(shape, strides, dense_strides(shape), strict=True)
    )


class _Body:
    """The body of a merged kernel, and its inputs."""

    def __init__(self) -> None:
        self.build, self.inputs = Builder(Block()), list[Value]()

    def argument(self, operand: Value, like: Value) -> Value:
        self.inputs.append(operand)
        self.build.block.arguments += (Value(Tensor(operand.shape, like.element)),)
        return self.build.block.arguments[-1]

    def inline(
        self, kernel: lmhlo.Fusion, inputs: Values, shape: Sizes, known: dict[Value, Value]
    ) -> Values:
        """A simplified kernel's results in another shape, given the contents of some buffers."""
        pairs = zip(kernel.body.arguments, inputs, strict=True)
        values = {x: known.get(buffer_under(view)) or self.argument(view, x) for x, view in pairs}
        for op in kernel.body.ops:
            copy = op.rebuilt(values.__getitem__, {}, lambda region: region)
            if isinstance(copy, mhlo.BroadcastInDim):
                copy = dataclasses.replace(copy, shape=shape)
            values.update(zip(op.results, self.build.emit(copy), strict=True))
        return tuple(values[result] for result in kernel.body.results)

    def kernel(self, results: Sequence[Value], outputs: Sequence[Value]) -> lmhlo.Fusion:
        self.build.block.results = tuple(results)
        remove_dead_code(self.build.block)
        return lmhlo.Fusion(tuple(self.inputs), tuple(outputs), self.build.block)
