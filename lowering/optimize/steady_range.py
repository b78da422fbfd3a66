"""The part of a loop's range in which its checks pass and its conditions on the index are settled.

In `if w <= j: t[j] = t[j - w]` that is from `w` on, provided that `w` is not negative. There the
body is straight code whose indices are affine. Integers that do not change in the loop are assumed
to be small and not negative; where they are not, the range is empty.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.sizes import (
    TYPICAL_EXTENT,
    Size,
    Symbol,
    ceildiv,
    estimate,
    fits,
    floordiv,
    interval,
    is_nonnegative,
    maximum,
    minimum,
    nesting,
    slope,
    substitute,
    substitute_all,
    symbols_in,
)
from ...ir.types import BOOL, I64, Tensor
from .ranges import new_loop

LARGEST_ASSUMED_INTEGER = 2**30
# A range that turns out to be shorter is left to the scalar loop, which needs no masks.
SHORTEST_STEADY_RANGE = 24
_ARITHMETIC = {
    mhlo.ADD: lambda a, b: a + b,
    mhlo.SUBTRACT: lambda a, b: a - b,
    mhlo.MULTIPLY: lambda a, b: a * b,
}


class _Known(NamedTuple):
    """What a scalar equals, if each of the sizes that it `needs` is at least 0."""

    size: Size
    needs: tuple[Size, ...] = ()


def _unknowns(size: Size) -> set[Symbol]:
    return {x for x in symbols_in(size) if x.hint == TYPICAL_EXTENT and interval(x)[0] < 0}


def is_segment(loop: scf.For) -> bool:
    """Whether both ends of a loop come from data, as those of a sparse row do."""
    return 0 < len(shorteners(loop)) < len(_unknowns(loop.upper - loop.lower))


def shorteners(loop: scf.For) -> dict[Symbol, Size]:
    """The integers of unknown size that make a loop shorter, each with a small value."""
    trips = loop.upper - loop.lower
    unknown = _unknowns(trips)
    return {x: 1 for x in unknown if estimate(substitute(trips, {x: 1})) > estimate(trips)}


class SteadyRange:
    def __init__(self, loop: scf.For) -> None:
        self.loop = loop
        self.inner = {*loop.body.arguments, *(x for op in loop.body.walk() for x in op.results)}
        # The symbols that stand for integers from outside, and for those that the loop loads.
        self.assumed: dict[Value | Symbol, Symbol] = {}
        self.sizes: dict[Symbol, Size] = {}
        self.decided: dict[Value, bool] = {}
        self.needs: dict[Size, None] = {}
        own = {symbol for op in loop.body.walk() for symbol in op.defined_symbols}
        used = symbols_in(loop.lower, loop.upper).union(*(x.used_symbols for x in loop.body.walk()))
        for symbol in sorted(used - own - {loop.index}, key=hash):
            if not fits(symbol, 62) or symbol in shorteners(loop):
                is_long = symbol in symbols_in(loop.upper) and symbol not in shorteners(loop)
                self.sizes[symbol] = self._assume(symbol, symbol.hint if is_long else 1)
        lower, upper = (substitute(size, self.sizes) for size in (loop.lower, loop.upper))
        middle = (estimate(lower) + estimate(upper)) // 2
        self.index = self.sizes[loop.index] = Symbol("i", lower, upper - 1, middle).renewed({})
        self.relied_on = symbols_in(*self.sizes.values()) - {self.index}
        self.varying = {loop.index, *own}
        self._known = functools.cache(self._find)

    @staticmethod
    def of(loop: scf.For) -> SteadyRange | None:
        """None if that would leave a check, or gain nothing."""
        steady = SteadyRange(loop)
        return steady if steady._settle(loop.body) and steady.relied_on else None

    def _assume(self, integer: Value | Symbol, hint: int = 1) -> Symbol:
        return self.assumed.setdefault(integer, Symbol("k", 0, LARGEST_ASSUMED_INTEGER, hint))

    def _settle(self, block: Block) -> bool:
        for op in block.ops:
            if isinstance(op, mhlo.Check):
                if not self._holds(op.pred):
                    return False
            elif isinstance(op, arith.ToIndex):
                if not ((known := self._known(op.operand)) and self._take(known)):
                    return False
                self.sizes[op.symbol] = known.size
            elif isinstance(op, mhlo.Compare):
                known = self._known(op.result)
                if known and self._is_settled_by(known.needs[-1]) and self._take(known):
                    self.decided[op.result] = bool(known.size)
            elif isinstance(op, scf.If) and not all(map(self._settle, self.branches(op))):
                return False
        return True

    def _is_settled_by(self, need: Size) -> bool:
        """A condition on the index, or one that fails only on an edge, as `i > 0` does."""
        is_on_an_edge = is_nonnegative(need + 1) and not nesting(need)
        is_of_loops = symbols_in(need).isdisjoint(self.assumed.values())
        return self.index in symbols_in(need) or (is_on_an_edge and is_of_loops)

    def branches(self, op: scf.If) -> tuple[Block, ...]:
        """Those that may be taken."""
        outcome = self._outcome(op.selector)
        return op.branches if outcome is None else (op.branches[not outcome],)

    def _outcome(self, condition: Value) -> bool | None:
        match condition.producer:
            case tensor.Extract(operand=inner):
                return self._outcome(inner)
            case mhlo.Constant(value=value):
                return bool(value)
            case scf.If() as op if len(taken := self.branches(op)) == 1:
                return self._outcome(taken[0].results[op.results.index(condition)])
            case mhlo.Elementwise(primitive=mhlo.AND | mhlo.OR | mhlo.NOT) as op:
                outcomes = list(map(self._outcome, op.inputs))
                return None if None in outcomes else bool(op.evaluate(*map(np.asarray, outcomes)))
        return self.decided.get(condition)

    def _holds(self, condition: Value) -> bool:
        match condition.producer:
            case mhlo.Elementwise(primitive=mhlo.AND, inputs=inputs):
                return all(map(self._holds, inputs))
            case mhlo.Compare() as op if self.decided.get(condition) is not False:
                known = self._compared(op, wanted=True)
                self.decided[condition] = True
                return bool(known and known.size and self._take(known))
        return bool(self._outcome(condition))

    def _take(self, known: _Known) -> bool:
        needs = [need for need in known.needs if not is_nonnegative(need)]
        is_usable = all(isinstance(slope(x, self.index), int) and fits(x, 63) for x in needs)
        if is_usable:
            self.needs.update(dict.fromkeys(needs))
            self.relied_on |= symbols_in(known.size, *known.needs)
        return is_usable

    def _find(self, value: Value) -> _Known | None:
        op, kind = value.producer, value.element.kind
        if isinstance(op, mhlo.Compare):
            return self._compared(op, wanted=None)
        if kind not in "iu":
            return None
        if isinstance(op, mhlo.Constant):
            return _Known(int(op.value))
        if (size := tensor.known_size(value)) is not None:
            is_settled = (symbols_in(size) & self.varying) <= self.sizes.keys()
            return _Known(substitute(size, self.sizes)) if is_settled else None
        if isinstance(op, tensor.Extract):
            return self._known(op.operand)
        if value not in self.inner:
            return _Known(self._assume(value)) if kind == "i" else None
        if isinstance(op, tensor.ExtractSlice):
            offsets = substitute_all(op.offsets, self.sizes)
            is_fixed = symbols_in(*offsets).isdisjoint([self.index, *self.varying])
            can_load = is_fixed and op.operand not in self.inner and kind == "i"
            return _Known(self._assume(value), offsets) if can_load else None
        if not isinstance(op, mhlo.Select | mhlo.Convert | mhlo.Elementwise):
            return None
        operands = [known for each in op.operands if (known := self._known(each))]
        if len(operands) < len(op.operands):
            return None
        if isinstance(op, mhlo.Select):
            operands = [operands[0], chosen := operands[1 if operands[0].size else 2]]
            size = chosen.size
        elif isinstance(op, mhlo.Convert):
            size = operands[0].size
        elif op.primitive in _ARITHMETIC:
            size = _ARITHMETIC[op.primitive](*(each.size for each in operands))
        else:
            return None
        limits, needs = np.iinfo(value.element.dtype), [x for each in operands for x in each.needs]
        return _Known(size, (*needs, size - int(limits.min), int(limits.max) - size))

    def _compared(self, op: mhlo.Compare, wanted: bool | None) -> _Known | None:
        """Without a `wanted` outcome, it is that of a typical iteration."""
        lhs, rhs = map(self._known, op.operands)
        if not (lhs and rhs) or op.lhs.element.kind not in "iu":
            return None
        gap, relation = lhs.size - rhs.size, mhlo.DIRECTIONS[op.direction]
        if op.direction in ("EQ", "NE"):
            outcome, need = op.direction == "NE", gap - 1 if estimate(gap) >= 0 else -gap - 1
        else:
            outcome = bool(relation(estimate(gap), 0)) if wanted is None else wanted
            is_strict = bool(relation(0, 0)) != outcome
            need = (gap if relation(1, 0) == outcome else -gap) - is_strict
        return _Known(int(outcome), (*lhs.needs, *rhs.needs, need))

    def bounds(self, build: Builder) -> tuple[Size, Size]:
        """Builds what defines the range, which lies within that of a loop that runs."""
        assumed = (pair for pair in self.assumed.items() if pair[1] in self.relied_on)
        tests = [self._define(build, *pair) for pair in assumed]
        tests += (_at_least_0(build, x) for x in self.needs if self.index not in symbols_in(x))
        (first, last), loop = self._limits(), self.loop
        is_from_the_start = first == self.index.lower
        start = loop.lower if is_from_the_start else minimum(maximum(first, loop.lower), loop.upper)
        stop = maximum(start, minimum(last, loop.upper))
        if not tests:
            return start, stop
        tests.append(_at_least_0(build, last - first - SHORTEST_STEADY_RANGE))
        ends = (tensor.size_value(build, size) for size in (stop, start))
        chosen = build(mhlo.Select(_all(build, tests), *ends))
        hint = estimate(start) + max(estimate(last - first), 0)
        return start, tensor.as_size(build, chosen, Symbol("n", start, loop.upper, hint))

    def _limits(self) -> tuple[Size, Size]:
        first, last = (substitute(size, self.sizes) for size in (self.loop.lower, self.loop.upper))
        for need in self.needs:
            step, rest = slope(need, self.index), substitute(need, {self.index: 0})
            if isinstance(step, int) and step > 0:
                first = maximum(first, ceildiv(-rest, step))
            elif isinstance(step, int) and step < 0:
                last = minimum(last, floordiv(rest, -step) + 1)
        return first, last

    def _define(self, build: Builder, integer: Value | Symbol, symbol: Symbol) -> Value:
        """Gives whether the symbol equals the integer, rather than just being within its range."""
        if isinstance(integer, Symbol):
            value = tensor.size_value(build, integer)
        elif integer in self.inner and isinstance(op := integer.producer, tensor.ExtractSlice):
            offsets = substitute_all(op.offsets, self.sizes)
            value = _load_if_within(build, replace(op, offsets=offsets))
        else:
            value = (
                integer if isinstance(integer.type, Tensor) else build(tensor.FromElements(integer))
            )
        value = build(mhlo.Convert(value, I64))
        mask = tensor.size_value(build, LARGEST_ASSUMED_INTEGER - 1)
        masked = build(mhlo.AND(value, mask))
        tensor.as_size(build, masked, symbol)
        return build(mhlo.Compare(masked, value, "EQ"))

    def simpler_loop(self, build: Builder, bounds: tuple[Size, Size], inits: Values) -> scf.For:
        def body(index: Symbol, carries: Values) -> Values:
            sizes = {old: substitute(new, {self.index: index}) for old, new in self.sizes.items()}
            arguments = (self.loop.body.arguments[0], *carries)
            return _Settled(build, sizes, self).inline(self.loop.body, arguments)

        return new_loop(build, bounds, inits, body, self._limits())


def _at_least_0(build: Builder, size: Size) -> Value:
    return build(mhlo.Compare(tensor.size_value(build, size), tensor.size_value(build, 0), "GE"))


def _all(build: Builder, tests: Iterable[Value]) -> Value:
    return functools.reduce(lambda a, b: build(mhlo.AND(a, b)), tests)


def _load_if_within(build: Builder, load: tensor.ExtractSlice) -> Value:
    """The loop may never come to the load, or only after a check."""
    rooms = (n - 1 - i for i, n in zip(load.offsets, load.operand.shape, strict=True))
    is_within = _all(build, (_at_least_0(build, size) for size in (*load.offsets, *rooms)))
    if mhlo.constant_value(is_within):
        return build(load)
    loaded = build.region((), lambda: build.emit(load))
    unused = build.region((), lambda: build.emit(mhlo.constant(0, load.operand.element)))
    selector = build(tensor.Extract(is_within))
    return build(scf.If(selector, (loaded, unused), types_of(loaded.results)))


class _Settled(Copier):
    def __init__(self, build: Builder, sizes: dict[Symbol, Size], steady: SteadyRange) -> None:
        super().__init__(build, sizes)
        self.steady = steady

    def copy(self, op: Op) -> Values:
        if isinstance(op, mhlo.Check | arith.ToIndex):
            return op.results
        if isinstance(op, mhlo.Compare) and op.result in self.steady.decided:
            return (self.build(mhlo.constant(self.steady.decided[op.result], BOOL)),)
        if isinstance(op, scf.If) and len(taken := self.steady.branches(op)) == 1:
            return self.inline(taken[0], ())
        return super().copy(op)
