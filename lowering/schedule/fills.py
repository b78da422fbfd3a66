"""Fill or copy only the border of a new array, if a kernel then overwrites the rest.

That is how stencils are written: `out = np.zeros_like(u)`, and then `out[1:-1, 1:-1] = ...`.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref
from ...ir.dialects.bases import Routine, View
from ...ir.sizes import estimate, product, symbols_in
from ..analysis.boxes import faces_around, is_box, touches
from ..analysis.buffers import buffer_under
from ..analysis.dependence import Access, box_of
from .slicing import is_pointwise, restricted

# Each face is a kernel to compile, which a small array does not repay.
FEWEST_TRIMMED_ELEMENTS = 2**14
# The overwritten box is at least this share of the array.
LEAST_OVERWRITTEN_SHARE = 0.75
_FARTHEST_OVERWRITE = 64


def trim_fills(function: Function) -> None:
    _trim_in(function.body)


def _trim_in(block: Block) -> None:
    ops, block.ops, build = block.ops, [], Builder(block)
    for position, op in enumerate(ops):
        if isinstance(op, lmhlo.Fusion) and _is_large_fill(op):
            (array,), later = op.outputs, ops[position + 1 : position + _FARTHEST_OVERWRITE]
            if box := _overwritten_box(array, later):
                build.location = op.location
                for face in faces_around(box, array):
                    build.emit(restricted(build, op, face.offsets, face.sizes))
                continue
        for region in () if isinstance(op, lmhlo.Fusion) else op.regions:
            _trim_in(region)
        block.ops.append(op)


def _is_large_fill(kernel: lmhlo.Fusion) -> bool:
    """Or a copy. It writes the whole of a buffer of the function's own."""
    match kernel.outputs:
        case [array] if isinstance(array.producer, memref.Alloc):
            is_large = estimate(product(array.shape)) >= FEWEST_TRIMMED_ELEMENTS
            only_moves = all(isinstance(op, View) for op in kernel.body.ops)
            is_apart = array not in map(buffer_under, kernel.inputs)
            return is_large and only_moves and is_apart and is_pointwise(kernel)
    return False


def _overwritten_box(array: Value, later: Sequence[Op]) -> Access | None:
    """What the next kernel to touch an array writes, if nothing can have seen it before."""
    for position, op in enumerate(later):
        if not isinstance(
            op, lmhlo.Fusion | lmhlo.Load | lmhlo.Store | memref.Alloc | memref.Dealloc
        ):
            if op.has_effects or op.regions:
                return None
        elif found := touches([op], array):
            if found != [True] or not isinstance(op, lmhlo.Fusion):
                return None
            view = next(each for each in op.outputs if buffer_under(each) is array)
            box, defined = box_of(view), {x for op in later[:position] for x in op.defined_symbols}
            size, whole = (estimate(product(each.shape)) for each in (view, array))
            is_most = box.array is array and size >= LEAST_OVERWRITTEN_SHARE * whole
            is_known = defined.isdisjoint(symbols_in(*box.offsets, *box.sizes))
            # A routine, such as a scatter, may update its output.
            is_plain = not any(isinstance(each, Routine) for each in op.body.ops)
            return box if is_most and is_known and is_plain and is_box(view) else None
    return None
