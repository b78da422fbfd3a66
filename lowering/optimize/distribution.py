"""Split a loop that accumulates into one that computes the terms and one that adds them in order.

    for i in range(n):                for strip in strips:
        total += f(x[i])      ->          for i in strip: terms[i] = f(x[i])
                                          for i in strip: total += terms[i]

The first has independent iterations, for vectors and threads. The second keeps every bit.
"""

from __future__ import annotations

from typing import NamedTuple

from ...ir.analysis import inputs_of, viewed_base
from ...ir.builder import Builder, Copier
from ...ir.core import Function, Op, Value, Values
from ...ir.dialects import arith, func, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, Routine, View
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Sizes, Symbol, estimate, product, symbols_in
from ...ir.types import Tensor, sizes_of
from ..analysis.costs import cost
from ..analysis.work import TYPICAL_WHILE, can_run_on_a_worker, routine_work
from ..canonical.simplify import simplify
from .ranges import REMAINDER, limits_of, new_loop, strip_mine, vectorized

FEWEST_DISTRIBUTED_ITERATIONS = 16
# A term on scalars gains from vectors if it takes this many instructions, as two divisions do.
LIGHTEST_VECTOR_TERM = 14
# A term on arrays gains from threads if the loop does this much, most of it in the terms.
LEAST_DISTRIBUTED_WORK, TERM_SHARE = 400_000, 3
# The kernels of an iteration with larger arrays than this have threads already.
LARGEST_DISTRIBUTED_ARRAY = 2**14
# A strip's terms are memory that NumPy does not need. Large ones get more, to have a few tasks.
TERM_BYTES, FEWEST_TERMS, MOST_TERM_BYTES = 2**18, 8, 2**20

_CHEAP = (mhlo.Constant, arith.FromIndex, arith.ToIndex, tensor.Extract, tensor.FromElements, View)
_rules = Rules()


class _Split(NamedTuple):
    """The ops of each loop. The cheapest are in both, and the `terms` pass between them."""

    early: list[Op]
    late: list[Op]
    terms: list[Value]

    @property
    def term_bytes(self) -> int:
        return sum(_elements(term) * term.element.dtype.itemsize for term in self.terms)


def distribute_loops(function: Function) -> Function:
    if any(map(_split, function.find(scf.For))):
        return (simplify + _rules)(function)
    return function


def _split(loop: scf.For) -> _Split | None:
    trips = estimate(loop.upper - loop.lower)
    is_plain = loop.step == 1 and len(loop.defined_symbols) == 1 and loop.reason is not REMAINDER
    if not (is_plain and loop.inits and trips >= FEWEST_DISTRIBUTED_ITERATIONS):
        return None
    carried: set[Value | Symbol] = set(loop.carries)
    early, late = list[Op](), list[Op]()
    for op in loop.body.ops:
        is_late = not carried.isdisjoint(_needs(op))
        (late if is_late else early).append(op)
        carried.update((*op.results, *op.defined_symbols) if is_late else ())
    work = sum(map(_work, early))
    if work < LIGHTEST_VECTOR_TERM or not _accumulates(late) or not _can_part(early, late):
        return None
    split = _with_terms(loop, early, late)
    return split if split and _is_worth_it(split, trips, work) else None


def _needs(op: Op) -> set[Value | Symbol]:
    symbols = op.used_symbols.union(*(each.used_symbols for each in op.nested()))
    values = list(inputs_of(op))
    return {*values, *symbols, *symbols_in(*(n for x in values for n in sizes_of(x.type)))}


def _accumulates(late: list[Op]) -> bool:
    """A loop that only stores into arrays may have independent iterations as it is."""
    return any(not isinstance(op, tensor.InsertSlice) for op in late)


def _can_part(early: list[Op], late: list[Op]) -> bool:
    """A check may come before earlier iterations have ended, if Python cannot see their effects."""
    first, second = ([x for op in ops for x in (op, *op.nested())] for ops in (early, late))
    if any(isinstance(op, func.Call) or not can_run_on_a_worker(op) for op in first):
        return False
    effects = [[op for op in ops if op.has_effects and not op.regions] for ops in (first, second)]
    if effects[0]:
        return not effects[1] and all(isinstance(op, mhlo.Check) for op in effects[0])
    return all(op.writes_in_place for op in effects[1])


def _with_terms(loop: scf.For, early: list[Op], late: list[Op]) -> _Split | None:
    wanted = set(loop.body.results).union(*map(_needs, late))
    varying = {loop.index, *(symbol for op in loop.body.walk() for symbol in op.defined_symbols)}
    repeated, terms, first = set(late), list[Value](), set(early)
    for op in reversed(early):
        if _is_repeatable(op, first) and not wanted.isdisjoint((*op.results, *op.defined_symbols)):
            repeated.add(op)
            wanted |= _needs(op)
        elif not wanted.isdisjoint(op.defined_symbols):
            return None
        else:
            terms += (result for result in op.results if result in wanted)
    if all(isinstance(x.type, Tensor) and varying.isdisjoint(symbols_in(*x.shape)) for x in terms):
        return _Split(early, [op for op in loop.body.ops if op in repeated], terms)
    return None


def _is_repeatable(op: Op, early: set[Op]) -> bool:
    """A light function of one array is left to the sum, which may need that array anyway."""
    if isinstance(op, Pointwise) and op.results[0].shape and cost(op) < LIGHTEST_VECTOR_TERM:
        made = {x for x in map(viewed_base, op.operands) if x.shape and x.producer in early}
        return len(made) <= 1
    return isinstance(op, _CHEAP)


def _is_worth_it(split: _Split, trips: int, work: int) -> bool:
    ops = [each for op in split.early for each in (op, *op.nested())]
    made = [x for op in ops if not isinstance(op, View) for x in op.results if x.shape]
    rest = sum(map(_work, split.late)) + sum(map(_elements, split.terms))
    if not split.terms or FEWEST_TERMS * split.term_bytes > MOST_TERM_BYTES:
        return False
    if not made and not any(isinstance(op, scf.For | scf.While | mhlo.Reduce) for op in ops):
        return work >= rest
    # Elementwise terms do better fused into their sum.
    has_loops = any(isinstance(op, scf.For | scf.While | mhlo.Reduce | Routine) for op in ops)
    is_small = max(map(_elements, made), default=0) <= LARGEST_DISTRIBUTED_ARRAY
    is_heavy = work >= TERM_SHARE * rest and trips * work >= LEAST_DISTRIBUTED_WORK
    return has_loops and is_small and is_heavy


def _elements(value: Value) -> int:
    return max(estimate(product(value.shape)), 1)


def _work(op: Op) -> int:
    if isinstance(op, _CHEAP):
        return 0
    if work := estimate(routine_work(op)):
        return work
    if isinstance(op, tensor.Update):
        return _elements(op.source)
    if isinstance(op, Pointwise):
        return cost(op) * _elements(op.results[0])
    inner = sum(_work(each) for region in op.regions for each in region.ops)
    if isinstance(op, scf.For):
        return inner * max(estimate(op.upper - op.lower), 1)
    if isinstance(op, scf.While | scf.If):
        return inner * TYPICAL_WHILE if isinstance(op, scf.While) else inner // 2
    return max(map(_elements, op.operands + op.results), default=0)


@_rules.rule(scf.For)
def _terms_then_sum(loop: scf.For, build: Builder) -> Values | None:
    if not (split := _split(loop)):
        return None

    def copied(ops: list[Op], index: Symbol, values: dict[Value, Value]) -> Copier:
        copier = Copier(build, {loop.index: index})
        copier.values = values
        for op in ops:
            build.location = op.location
            copier.values.update(zip(op.results, copier.copy(op), strict=True))
        return copier

    def strip(start: Size, length: Size, carries: Values) -> Values:
        def entry(term: Value, index: Symbol) -> tuple[Sizes, Sizes, Sizes, tuple[int]]:
            rank = len(term.shape)
            return (index - start, *(0,) * rank), (1, *term.shape), (1,) * (rank + 1), (0,)

        def compute(index: Symbol, arrays: Values) -> list[Value]:
            new = copied(split.early, index, {}).value
            pairs = zip(split.terms, arrays, strict=True)
            return [
                build(tensor.InsertSlice(new(x), array, *entry(x, index))) for x, array in pairs
            ]

        def add(index: Symbol, totals: Values) -> Values:
            pairs = zip(split.terms, arrays, strict=True)
            values = {x: build(tensor.ExtractSlice(array, *entry(x, index))) for x, array in pairs}
            values.update(zip(loop.carries, totals, strict=True))
            return tuple(map(copied(split.late, index, values).value, loop.body.results))

        bounds, limits = (start, start + length), limits_of(loop)
        build.location = loop.location
        empty = tuple(build(tensor.Empty((length, *x.shape), x.element)) for x in split.terms)
        first = new_loop(build, bounds, empty, compute, limits).because(REMAINDER)
        arrays = vectorized(build, first) or build.emit(first)
        return build.emit(new_loop(build, bounds, carries, add, limits).because(REMAINDER))

    return strip_mine(build, loop, max(TERM_BYTES // split.term_bytes, FEWEST_TERMS), strip)
