"""Strip-mine a loop of products, and compute what a strip's iterations share as one product.

In `for i: c[i, i:] = a[:, i] @ a[:, i:]`, one operand moves on and the other is read again. A strip
takes the columns that any of its iterations wants, and the terms that all of them sum. Each
iteration then adds its few other terms, so triangular solves and factorizations are blocked too.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import mhlo, scf, tensor
from ...ir.rewrite import Rules
from ...ir.sizes import (
    LARGEST_EXTENT,
    Size,
    Sizes,
    Symbol,
    ceildiv,
    estimate,
    floordiv,
    interval,
    is_nonnegative,
    maximum,
    minimum,
    product,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ...ir.types import Index
from ..analysis.contractions import Contraction
from ..analysis.indexing import Read
from ..legalize.products import is_worth_tiles
from .products import build_product, has_views

rules = Rules()

# A shorter loop, or a shorter sum, would not repay the code.
FEWEST_STRIP_MINED, SHORTEST_SHARED_SUM = 16, 16
# A strip repays packing the operand that stays with this many rows, and threads with this work.
STRIP_ROWS, STRIP_WORK = 96, 2**23
# A strip of a triangle wastes products beyond its edge, or leaves terms to each iteration.
RAGGED_STRIP, SPLIT_STRIP = 48, 24
# Dot products take a strip as a matrix times a vector, and add the terms left over one by one.
DOTS_IN_A_STRIP, SPLIT_DOTS = 64, 16
# Those along rows are quick as they are, unless they are this many times longer than the shortest.
LONG_DOT = 12
# A strip's results are memory that NumPy does not need.
STRIP_BYTES, SHORTEST_STRIP = 2**19, 4

_STRIP_MINED = "its products are computed a strip of iterations at a time"


class _Product(NamedTuple):
    """Only the first factor moves with the loop's index. The ranges of counters may move too."""

    op: Op
    terms: Contraction
    # How far each range's start and stop move in an iteration, if they do.
    slopes: dict[Symbol, Sizes]
    # Whether every iteration is sure to compute it, so that its slices are in bounds.
    is_reached: bool

    @property
    def split(self) -> Symbol | None:
        return next((i for i in self.terms.summed if i in self.slopes), None)


class _Strip(NamedTuple):
    """The `length` iterations from `first`. In one of them, the index is `first + step`."""

    first: Size
    length: Size
    step: Symbol


@rules.rule(scf.For)
def strip_mine_products(loop: scf.For, build: Builder) -> Values | None:
    trips = loop.upper - loop.lower
    if loop.step != 1 or estimate(trips) < FEWEST_STRIP_MINED or len(loop.defined_symbols) > 1:
        return None
    # The loop of strips would poll too, with no state to leave by.
    if loop.reason is _STRIP_MINED or any(getattr(op, "polls", False) for op in loop.body.ops):
        return None
    found = (_as_product(loop, *each) for each in _sums_in(loop.body))
    lengths = {each.op: (each, _strip_length(each)) for each in found if each}
    products = [each for each, length in lengths.values() if length >= SHORTEST_STRIP]
    if not products:
        return None
    most = min(lengths[each.op][1] for each in products)
    count = ceildiv(trips, most)
    number = Symbol("strip", 0, count - 1, estimate(count) // 2)
    first = loop.lower + most * (0 if count == 1 else number)
    is_even = isinstance(trips, int) and not trips % most
    length = most if is_even else minimum(most, loop.upper - first)
    strip = _Strip(first, length, Symbol("i", 0, length - 1, most // 2))
    if not (products := [each for each in products if _can_share(loop, each, strip)]):
        return None

    def in_strips() -> Values:
        if count == 1:
            return _run_strip(build, loop, products, strip, loop.inits)
        body = build.region(
            [Index(number), *types_of(loop.carries)],
            lambda _, *carries: _run_strip(build, loop, products, strip, carries),
        )
        return build.emit(scf.For(0, count, 1, loop.inits, body).because(_STRIP_MINED))

    margin = functools.reduce(maximum, (_length_to_spare(loop, each) for each in products))
    if interval(margin)[1] < LARGEST_EXTENT // 4 or is_nonnegative(margin):
        return in_strips()
    # Only hints said that the dots are long.
    spare, zero = (tensor.size_value(build, size) for size in (margin, 0))
    are_long = build(tensor.Extract(build(mhlo.Compare(spare, zero, "GE"))))
    branches = (
        build.region((), in_strips),
        build.region((), lambda: Copier(build).copy(loop.because(_STRIP_MINED))),
    )
    return build.emit(scf.If(are_long, branches, types_of(loop.inits)))


def _length_to_spare(loop: scf.For, each: _Product) -> Size:
    """Negative if it is a dot along rows, and is too short halfway through the loop."""
    if not _is_dot_along_rows(each.terms):
        return 0
    depth = product(map(each.terms.extent, each.terms.summed))
    middle = floordiv(loop.lower + loop.upper, 2)
    return substitute(depth, {loop.index: middle}) - LONG_DOT * SHORTEST_SHARED_SUM


def _is_dot_along_rows(terms: Contraction) -> bool:
    return not terms.kept and terms.summed[-1] in symbols_in(terms.factors[0].at[-1])


def _sums_in(block: Block, is_reached: bool = True) -> Iterator[tuple[Op, bool]]:
    for op in block.ops:
        if isinstance(op, mhlo.Reduce | mhlo.DotGeneral):
            yield op, is_reached and not any(map(_may_leave, block.walk()))
        for branch in op.branches if isinstance(op, scf.If) else ():
            yield from _sums_in(branch, is_reached=False)


def _may_leave(op: Op) -> bool:
    is_harmless = op.regions or isinstance(op, tensor.Update | mhlo.ArmExit | mhlo.DisarmExit)
    return op.has_effects and not is_harmless


def _as_product(loop: scf.For, op: Op, is_reached: bool) -> _Product | None:
    if not (found := Contraction.of(op)):
        return None
    index, inner = loop.index, {s for each in loop.body.walk() for s in each.defined_symbols}
    sizes = [*(x for _, at in found.factors for x in at), *(n for _, n in found.ranges.values())]
    if not inner.isdisjoint(symbols_in(*sizes)):
        return None
    for factors in (found.factors, found.factors[::-1]):
        terms = _with_second_factor_still(replace(found, factors=factors), index)
        if not terms or index not in symbols_in(*terms.factors[0].at):
            continue
        slopes = {i: tuple(slope(n, index) for n in ends) for i, ends in terms.ranges.items()}
        ragged = {i: (a or 0, b or 0) for i, (a, b) in slopes.items() if (a, b) != (0, 0)}
        is_triangle = all(slopes[i] in ((0, 1), (0, -1), (1, 0), (-1, 0)) for i in ragged)
        is_simple = (
            len(set(ragged) - set(terms.free(1))) <= len(set(ragged) & set(terms.summed)) < 2
        )
        if is_triangle and is_simple:
            return _Product(op, terms, dict(ragged), is_reached)
    return None


def _with_second_factor_still(terms: Contraction, index: Symbol) -> Contraction | None:
    """Let the counters of `a[:, i:]` start at `i`, so that they alone say which element is read."""
    for axis in range(len(terms.factors[1].at)):
        position = terms.factors[1].at[axis]
        if (pace := slope(position, index)) == 0:
            continue
        counters = [i for i in terms.ranges if i in symbols_in(position)]
        if pace not in (1, -1) or len(counters) != 1 or slope(position, counters[0]) != 1:
            return None
        old, shift = counters[0], pace * index
        new = Symbol("i", None, None)
        terms = terms.substituted({old: new - shift})
        ranges = {
            new if i is old else i: (start + shift, stop + shift) if i is old else (start, stop)
            for i, (start, stop) in terms.ranges.items()
        }
        terms = Contraction(
            terms.factors, tuple(new if i is old else i for i in terms.kept), ranges
        )
    return None if index in symbols_in(*terms.factors[1].at) else terms


def _strip_length(each: _Product) -> int:
    """0 if strips would gain nothing."""
    terms = each.terms
    rows, columns, depth = map(terms.volume, (terms.free(0), terms.free(1), terms.summed))
    if depth < SHORTEST_SHARED_SUM or (each.split and depth < 2 * SHORTEST_SHARED_SUM):
        return 0
    if not terms.kept:
        if _is_dot_along_rows(terms) and depth < LONG_DOT * SHORTEST_SHARED_SUM:
            return 0
        return SPLIT_DOTS if each.split else DOTS_IN_A_STRIP
    results = max(terms.volume(terms.kept), 1)
    length = max(STRIP_ROWS // max(rows, 1), STRIP_WORK // (results * depth))
    if each.slopes:
        length = SPLIT_STRIP if each.split else RAGGED_STRIP
    length = min(length, STRIP_BYTES // (results * each.op.result.element.dtype.itemsize))
    # Whole tiles are 4 or 6 rows high.
    length -= length % 12 if length > 12 else 0
    return length if is_worth_tiles(length * rows, columns, depth) else 0


def _shared_terms(each: _Product, index: Symbol, strip: _Strip) -> Contraction:
    """For one iteration's results, the terms that the whole strip has."""
    own = each.terms.substituted({index: strip.first + strip.step})
    if not each.split:
        return own
    return own.over({each.split: _range_at_end(each, each.split, index, strip, is_widest=False)})


def _range_at_end(
    each: _Product, counter: Symbol, index: Symbol, strip: _Strip, is_widest: bool
) -> Sizes:
    start, stop = each.slopes[counter]
    is_last = (stop - start == 1) == is_widest
    end = strip.first + (strip.length - 1 if is_last else 0)
    return substitute_all(each.terms.ranges[counter], {index: end})


def _strip_product(each: _Product, index: Symbol, strip: _Strip) -> Contraction:
    """It has a first axis for the iterations, and the results that any of them wants."""
    terms = _shared_terms(each, index, strip)
    ragged = (i for i in each.slopes if i in terms.kept)
    ranges = {i: _range_at_end(each, i, index, strip, is_widest=True) for i in ragged}
    whole = terms.over({strip.step: (0, strip.length), **ranges})
    whole = replace(whole, kept=(strip.step, *terms.kept))
    return whole if each.is_reached else whole.within_arrays()


def _can_share(loop: scf.For, each: _Product, strip: _Strip) -> bool:
    """Whether the strip's product can be computed before its first iteration."""
    whole = _strip_product(each, loop.index, strip)
    if not has_views(whole, never_empty=strip.step if each.is_reached else None):
        return False
    if each.split and not has_views(_other_terms(each, loop.index, strip)):
        return False
    for array, at in () if each.is_reached else whole.bounded_factors():
        pairs = zip(at, array.shape, strict=True)
        if not all(is_nonnegative(k) and is_nonnegative(n - 1 - k) for k, n in pairs):
            return False
    shared = _shared_terms(each, loop.index, strip)
    return all(_is_unchanged(loop, read, strip) for read in shared.bounded_factors())


def _is_unchanged(loop: scf.For, read: Read, strip: _Strip) -> bool:
    """Whether an iteration finds an element as it was when the strip began."""
    carry, so_far = _history(loop, read.value)
    if carry is None or carry not in loop.carries:
        return carry is read.value
    origin, each_time = _history(loop, loop.body.results[loop.carries.index(carry)])
    earlier = Symbol("i", 0, strip.step - 1)
    return origin is carry and all(
        _misses(loop, write, strip.first + step, read.at)
        for writes, step in ((so_far, strip.step), (each_time, earlier))
        for write in writes
    )


def _history(loop: scf.For, array: Value) -> tuple[Value | None, list[tensor.InsertSlice]]:
    """The array from before an iteration that one is a version of, and the writes between."""
    ops = set(loop.body.walk())
    pending, seen, writes, origins = [array], {array}, list[tensor.InsertSlice](), list[Value]()
    while pending:
        value = pending.pop()
        if (op := value.producer) is None or op not in ops:
            origins.append(value)
            continue
        k = op.results.index(value)
        if isinstance(op, tensor.InsertSlice):
            writes.append(op)
            earlier = [op.dest]
        elif isinstance(op, scf.For):
            seen.add(op.carries[k])
            earlier = [op.inits[k], op.body.results[k]]
        elif isinstance(op, scf.If):
            earlier = [branch.results[k] for branch in op.branches]
        else:
            return None, []
        pending += (each for each in dict.fromkeys(earlier) if each not in seen)
        seen.update(earlier)
    return origins[0] if len(origins) == 1 else None, writes


def _misses(loop: scf.For, write: tensor.InsertSlice, when: Size, at: Sizes) -> bool:
    sizes: dict[Symbol, Size] = {loop.index: when}
    for symbol in sorted((s for op in loop.body.walk() for s in op.defined_symbols), key=hash):
        sizes[symbol] = symbol.renewed(sizes)
    for position, offset, size, stride in zip(at, *write.box[:3], strict=True):
        first, last = substitute_all((offset, offset + (size - 1) * stride), sizes)
        if is_nonnegative(first - position - 1) or is_nonnegative(position - last - 1):
            return True
    return False


def _other_terms(each: _Product, index: Symbol, strip: _Strip) -> Contraction:
    """Those that an iteration sums and its strip does not, with the latest to join them last."""
    counter = each.split
    assert counter
    own = each.terms.substituted({index: strip.first + strip.step})
    (start, stop), (low, high) = (
        own.ranges[counter],
        _shared_terms(each, index, strip).ranges[counter],
    )
    if each.slopes[counter][1]:
        return own.over({counter: (high, stop)})
    return own.substituted({counter: low - 1 - counter}).over({counter: (0, low - start)})


def _run_strip(
    build: Builder, loop: scf.For, products: list[_Product], strip: _Strip, carries: Values
) -> Values:
    arrays = dict(zip(loop.carries, carries, strict=True))
    shared: dict[Op, tuple[_Product, Contraction, Value]] = {}
    for each in products:
        whole = _strip_product(each, loop.index, strip)
        origins = {array: _history(loop, array)[0] or array for array, _ in whole.factors}
        before = _reading(whole, {old: arrays.get(new, new) for old, new in origins.items()})
        build.location = each.op.location
        shared[each.op] = each, whole, build_product(build, before)
    build.location = loop.location
    copier = _Iteration(build, loop.index, strip, shared)
    types = [Index(strip.step), *types_of(loop.carries)]
    body = build.region(types, lambda *arguments: copier.inline(loop.body, arguments))
    return build.emit(scf.For(0, strip.length, 1, carries, body).because(_STRIP_MINED))


def _reading(terms: Contraction, arrays: Mapping[Value, Value]) -> Contraction:
    factors = tuple(Read(arrays.get(array, array), at) for array, at in terms.factors)
    return replace(terms, factors=factors)


class _Iteration(Copier):
    """Copies the loop's body, which takes its part of each of the strip's products."""

    def __init__(
        self,
        build: Builder,
        index: Symbol,
        strip: _Strip,
        shared: Mapping[Op, tuple[_Product, Contraction, Value]],
    ) -> None:
        super().__init__(build, {index: strip.first + strip.step})
        self.index, self.strip, self.shared = index, strip, shared

    def copy(self, op: Op) -> Values:
        if op not in self.shared:
            return super().copy(op)
        build, (each, whole, results) = self.build, self.shared[op]
        own = each.terms.substituted(self.sizes)
        offsets = (self.strip.step, *(own.ranges[i][0] - whole.ranges[i][0] for i in own.kept))
        sizes = (1, *(maximum(own.extent(i), 0) for i in own.kept))
        total = build(tensor.ExtractSlice(results, offsets, sizes, (1,) * len(sizes), (0,)))
        if each.split:
            others = _reading(_other_terms(each, self.index, self.strip), self.values)
            total = build(mhlo.ADD(total, build_product(build, others)))
        shape = tuple(substitute(size, self.sizes) for size in op.result.shape)
        total = build(
            tensor.Cast(
                total,
                tuple(size for size, old in zip(shape, op.result.shape, strict=True) if old != 1),
            )
        )
        return (build(mhlo.Reshape(total, shape)),)
