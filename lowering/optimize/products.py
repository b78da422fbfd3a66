"""Write a sum of products as a `dot_general` of views, whose tiles stay in registers."""

from __future__ import annotations

from collections.abc import Mapping

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import (
    Size,
    Sizes,
    Symbol,
    estimate,
    is_nonnegative,
    maximum,
    product,
    slope,
    static,
    substitute,
    total,
)
from ..analysis.contractions import Contraction
from ..legalize.products import is_worth_tiles

rules = Rules()

# With fewer rows or columns, an operand that is computed gains more from staying in the kernel.
NARROWEST_TILED_SUM = 8
SMALLEST_TILED_SUM = 2**18


@rules.rule(mhlo.Reduce)
def sum_of_products_to_dot(op: mhlo.Reduce, build: Builder) -> Value | None:
    """As in `(a[:, :, None] * b).sum(axis=1)`, or a nest of loops that has been vectorized."""
    if len(op.results[0].shape) < 2 or not (found := Contraction.of(op)):
        return None
    groups = found.free(0), found.free(1), found.summed
    sides = [product(maximum(found.extent(i), 0) for i in group) for group in groups]
    is_wide = min(map(estimate, sides[:2])) >= NARROWEST_TILED_SUM
    is_large = found.volume(tuple(found.ranges)) >= SMALLEST_TILED_SUM
    if not (is_wide and is_large and is_worth_tiles(*sides) and has_views(found)):
        return None
    return build(mhlo.Reshape(build_product(build, found), op.result.shape))


def has_views(found: Contraction, never_empty: Symbol | None = None) -> bool:
    """Whether each factor is a slice of its array, or windows on one."""
    for side, (_, at) in enumerate(found.factors):
        counters = found.counters_of(side)
        if not all(isinstance(slope(position, i), int) for position in at for i in counters):
            return False
        moving = [_steps(position, counters) for position in at]
        if sum(map(len, moving)) > len(counters) or any(len(steps) > 2 for steps in moving):
            return False
        sliding = (i for steps in moving if len(steps) > 1 for i in steps if i is not never_empty)
        if not all(is_nonnegative(found.extent(i) - 1) for i in sliding):
            return False
    return True


def _steps(position: Size, counters: tuple[Symbol, ...]) -> dict[Symbol, int]:
    return {i: static(step) for i in counters if (step := slope(position, i))}


def build_product(build: Builder, found: Contraction) -> Value:
    """The sums, with an axis for each kept counter."""
    left, right = found.counters_of(0), found.counters_of(1)
    batch = tuple(i for i in found.kept if i in left and i in right)
    lhs, rhs = (_view(build, found, side) for side in (0, 1))
    axes = (
        tuple(map(own.index, group)) for group in (found.summed, batch) for own in (left, right)
    )
    order = batch + found.free(0) + found.free(1)
    dot = build(mhlo.DotGeneral(lhs, rhs, *axes))
    return build(mhlo.Transpose(dot, tuple(map(order.index, found.kept))))


def _view(build: Builder, found: Contraction, side: int) -> Value:
    """A factor, with an axis for each of its counters."""
    (array, at), counters = found.factors[side], found.counters_of(side)
    moving = [_steps(position, counters) for position in at]
    steps = {i: step for each in moving for i, step in each.items()}
    extents = {i: maximum(found.extent(i), 0) for i in counters}
    lowest = {i: found.ranges[i][0] + (extents[i] - 1 if steps[i] < 0 else 0) for i in counters}
    offsets = tuple(substitute(position, lowest) for position in at)
    if all(len(each) < 2 for each in moving):
        axes = [next(iter(each), None) for each in moving]
        strides = tuple(abs(steps[i]) if i else 1 for i in axes)
    else:
        pairs = [[*each, None, None][:2] for each in moving]
        axes = [pair[k] for k in (0, 1) for pair in pairs]
        spans = (1 + total((extents[i] - 1) * abs(steps[i]) for i in each) for each in moving)
        array = build(tensor.ExtractSlice(array, offsets, tuple(spans), (1,) * len(at)))
        paces = tuple(abs(steps[i]) if i else 1 for i in axes)
        window = _sizes(axes[len(at) :], extents)
        array = build(mhlo.SlidingWindows(array, window, paces[: len(at)], paces[len(at) :]))
        offsets, strides = (0,) * len(axes), (1,) * len(axes)
    dropped = tuple(k for k, i in enumerate(axes) if not i)
    box = build(tensor.ExtractSlice(array, offsets, _sizes(axes, extents), strides, dropped))
    ordered = build(mhlo.Transpose(box, tuple(map([i for i in axes if i].index, counters))))
    return build(mhlo.Reverse(ordered, tuple(k for k, i in enumerate(counters) if steps[i] < 0)))


def _sizes(axes: list[Symbol | None], extents: Mapping[Symbol, Size]) -> Sizes:
    return tuple(extents[i] if i else 1 for i in axes)
