"""Products: small ones become reductions, which fuse, and large ones are arranged for BLAS."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.layouts import permute
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Sizes, estimate, is_at_most, product
from ...ir.types import C64, C128, F32, F64, Tensor

rules = Rules()

# Multiplications up to which a product is over before BLAS would have packed its operands.
LARGEST_INLINE_PRODUCT = 4096
# With so few terms and so small a right operand, storing the result costs more than computing it.
DEEPEST_FUSED_PRODUCT = 16
LARGEST_FUSED_FACTOR = 1024
# A left operand must be smaller, since the right one is read again for each of its rows.
LARGEST_FUSED_LEFT_FACTOR = 32


def _product_shapes(op: mhlo.DotGeneral) -> tuple[Sizes, Sizes, Sizes, Sizes]:
    """The batch, row, column and contracted sizes."""
    batch, rows, depth = (permute(op.lhs.shape, axes) for axes in op.lhs_axes)
    return batch, rows, permute(op.rhs.shape, op.rhs_axes[1]), depth


def is_worth_tiles(*sides: Size) -> bool:
    """Given the rows, columns and depth. Products with a vector are bound by memory, and fuse."""
    rows, columns, depth = map(estimate, sides)
    is_shallow = depth <= DEEPEST_FUSED_PRODUCT and depth * columns <= LARGEST_FUSED_FACTOR
    is_shallow |= depth * rows <= LARGEST_FUSED_LEFT_FACTOR
    has_vector = 1 in (rows, columns, sides[-1])
    return not (is_shallow or has_vector or is_at_most(sides, LARGEST_INLINE_PRODUCT))


@rules.rule(mhlo.DotGeneral)
def small_product_to_reduction(op: mhlo.DotGeneral, build: Builder) -> Value | None:
    batch, rows, columns, depth = _product_shapes(op)
    element = op.result.element
    if element in (F32, F64, C64, C128) and is_worth_tiles(*map(product, (rows, columns, depth))):
        return None
    accumulated = F32 if element.kind == "f" and element.bits < 32 else element
    shape = batch + rows + columns + depth
    contracted = tuple(range(len(shape) - len(depth), len(shape)))

    def spread(operand: Value, axes: tuple[tuple[int, ...], ...], first_free: int) -> Value:
        free = range(first_free, first_free + len(axes[1]))
        operand = build(mhlo.Convert(operand, accumulated))
        targets = (*range(len(batch)), *contracted, *free)
        # With its free axes last, an operand that is hoisted from a loop suits vectors best.
        ordered = build(mhlo.Transpose(operand, axes[0] + axes[2] + axes[1]))
        return build(mhlo.BroadcastInDim(ordered, shape, targets))

    lhs = spread(op.lhs, op.lhs_axes, len(batch))
    rhs = spread(op.rhs, op.rhs_axes, len(batch + rows))
    add = build.region([Tensor((), accumulated)] * 2, lambda a, b: [build(mhlo.ADD(a, b))])
    products, zero = build(mhlo.MULTIPLY(lhs, rhs)), build(mhlo.constant(0, accumulated))
    return build(mhlo.Convert(build(mhlo.Reduce((products,), (zero,), contracted, add)), element))


@rules.rule(mhlo.DotGeneral)
def large_product_to_matmul(op: mhlo.DotGeneral, build: Builder) -> Value | None:
    """Arrange the operands as `np.matmul` takes them: [batch..., m, k] and [batch..., k, n]."""
    if op.result.element.kind != "c":
        return None
    batch, rows, columns, depth = _product_shapes(op)
    leading, m, k = tuple(range(len(batch))), len(batch), len(batch) + 1
    if (op.lhs_axes, op.rhs_axes) == ((leading, (m,), (k,)), (leading, (k,), (m,))):
        return None

    def matrices(operand: Value, axes: tuple[int, ...], first: Sizes, second: Sizes) -> Value:
        ordered = build(mhlo.Transpose(operand, axes))
        return build(mhlo.Reshape(ordered, (*batch, product(first), product(second))))

    rhs_batch, rhs_free, rhs_depth = op.rhs_axes
    lhs = matrices(op.lhs, sum(op.lhs_axes, ()), rows, depth)
    rhs = matrices(op.rhs, rhs_batch + rhs_depth + rhs_free, depth, columns)
    matmul = build(mhlo.DotGeneral(lhs, rhs, (k,), (m,), leading, leading))
    return build(mhlo.Reshape(matmul, op.result.shape))
