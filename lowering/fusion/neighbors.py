"""Run neighbouring kernels of one shape in one loop nest, so that what they share is read once.

This follows bufferization, since it must know which results take the place of which inputs.
"""

from __future__ import annotations

from collections import Counter

from ...ir.core import Block, Function, Op, Value, Values
from ...ir.dialects import lmhlo, memref, mhlo
from ...ir.dialects.bases import Routine, View
from ...ir.layouts import memory_order
from ...ir.rewrite import Rewriter, Rules, remove_dead_code
from ..analysis.buffers import VIEWS, buffer_under, elements_shown, repeats_no_element, touched_by
from ..analysis.dependence import Access, are_apart, box_of
from ..analysis.overlap import is_elementwise_on

# Beyond these, a loop body spills registers, and has more streams than the processor prefetches.
MOST_MERGED_OPS = 96
MOST_MERGED_OUTPUTS = 6


def merge_kernels(function: Function) -> None:
    """Changes the function in place."""
    blocks = [function.body, *(region for op in function.body.walk() for region in op.regions)]
    if any([_merge_within(block) for block in blocks]):  # noqa: C419  (every block is done)
        _drop_unread_outputs(blocks)


def _merge_within(block: Block) -> bool:
    """The earlier kernel moves down to the later, and takes the releases between them along."""
    ops, block.ops = block.ops, []
    earlier: lmhlo.Fusion | None = None
    for op in ops:
        if not (isinstance(op, lmhlo.Fusion) and _is_mergeable(op)):
            earlier = earlier if earlier and _can_pass(earlier, op) else None
            block.ops.append(op)
        elif earlier and (both := _merged(earlier, op)):
            position = block.ops.index(earlier)
            between = block.ops[position + 1 :]
            releases = [each for each in between if isinstance(each, memref.Dealloc)]
            block.ops[position:] = [*(x for x in between if x not in releases), both, *releases]
            earlier = both
        else:
            block.ops.append(earlier := op)
    return len(block.ops) < len(ops)


def _is_mergeable(kernel: lmhlo.Fusion) -> bool:
    is_plain = not any(isinstance(op, Routine) for op in kernel.body.ops)
    return (
        is_plain
        and not (kernel.results or kernel.reach)
        and all(map(repeats_no_element, kernel.outputs))
    )


def _can_pass(kernel: lmhlo.Fusion, op: Op) -> bool:
    if isinstance(op, lmhlo.Load):
        return buffer_under(op.memref) not in map(buffer_under, kernel.outputs)
    return not op.regions and (
        not op.has_effects or isinstance(op, memref.Alloc | memref.Dealloc | memref.StoreSize)
    )


def _merged(first: lmhlo.Fusion, second: lmhlo.Fusion) -> lmhlo.Fusion | None:
    outputs, kernels = first.outputs + second.outputs, (first, second)
    layouts = {(view.shape, memory_order(view.memref.strides)) for view in outputs}
    ops = [op for kernel in kernels for op in kernel.body.ops if not isinstance(op, View)]
    if len(layouts) > 1 or len(ops) > MOST_MERGED_OPS or len(outputs) > MOST_MERGED_OUTPUTS:
        return None
    # A reduction that is hoisted or tiled has planned the loops around it for itself.
    if any(isinstance(op, mhlo.Reduce | lmhlo.RowCache) for op in ops):
        return None
    ours, theirs = ({_rows_of(view) for view, _ in touched_by(each)} for each in kernels)
    if all(are_apart(one, other) for one in ours for other in theirs):
        return None
    return _joined(first, second) if is_elementwise_on(outputs, kernels) else None


def _rows_of(view: Value) -> Access:
    """Kernels on different rows share nothing, and once merged could not be tiled by rows."""
    box = box_of(view)
    assert box.array
    whole = 0, box.array.shape[-1], 1
    offsets, sizes, strides = ((*x[:-1], last) for x, last in zip(box[:3], whole, strict=True))
    return Access(offsets, sizes, strides, False, box.array)


def _joined(first: lmhlo.Fusion, second: lmhlo.Fusion) -> lmhlo.Fusion | None:
    """The second kernel takes what the first stores straight from it."""
    build, inputs = Rewriter(Rules()), list[Value]()
    contents: dict[object, Value] = {}
    stored: dict[object, tuple[Value, Value]] = {}
    for kernel in (first, second):
        arguments = []
        for operand, argument in zip(kernel.inputs, kernel.body.arguments, strict=True):
            if (key := elements_shown(operand)) not in contents:
                contents[key] = Value(argument.type)
                build.block.arguments += (contents[key],)
                inputs.append(operand)
            if contents[key].type != argument.type:
                return None
            arguments.append(contents[key])
        for view, result in zip(kernel.outputs, build.inline(kernel.body, arguments), strict=True):
            contents[elements_shown(view)], stored[elements_shown(view)] = result, (view, result)
    outputs, build.block.results = zip(*stored.values(), strict=True)
    both = lmhlo.Fusion(tuple(inputs), outputs, build.block)
    both.location = first.location
    return both


def _drop_unread_outputs(blocks: list[Block]) -> None:
    """A temporary that only passed values from one of the merged kernels to the next."""
    ops = [op for block in blocks for op in block.ops]
    used = [x for op in ops if not isinstance(op, (*VIEWS, memref.Dealloc)) for x in op.operands]
    uses = Counter(map(buffer_under, [*used, *(x for block in blocks for x in block.results)]))
    dropped = set()
    for kernel in (op for op in ops if isinstance(op, lmhlo.Fusion) and _is_mergeable(op)):
        for k, view in reversed(list(enumerate(kernel.outputs))):
            buffer = buffer_under(view)
            is_unread = isinstance(buffer.producer, memref.Alloc) and uses[buffer] == 1
            if is_unread and len(kernel.outputs) > 1:
                dropped.add(buffer)
                kernel.outputs = _without(kernel.outputs, k)
                kernel.body.results = _without(kernel.body.results, k)
                kernel.operands = kernel.inputs + kernel.outputs
                remove_dead_code(kernel.body)
    for block in blocks:
        block.ops = [
            op
            for op in block.ops
            if dropped.isdisjoint(map(buffer_under, op.operands[:1] + op.results[:1]))
        ]


def _without(values: Values, position: int) -> Values:
    return values[:position] + values[position + 1 :]
