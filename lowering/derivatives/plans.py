"""Decide how the backward sweep gets each value that the linear ops need.

Outside loops and branches it is simply kept. Inside, it is

- *recomputed*, if that is cheap and needs less to be saved;
- *restored*, if it is a version of an array of which the loop overwrites little. The backward loop
  starts from the last version, and undoes each write from the elements that it replaced;
- or else *saved* on a tape.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from ...ir.analysis import inputs_of
from ...ir.core import Block, Op, Value
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.bases import Pointwise, View
from ...ir.sizes import Size, estimate, floordiv, maximum, product, substitute, total
from ...ir.types import Tensor, Type
from ..analysis.costs import cost
from .regions import Loop, Structured, bodies, carries, symbols_defined, trip_count

# Most of a body is computed from its carries, so each value that needs one pays this share of it.
CARRY_SHARE = 0.25
# In vector instructions. An array costs more to save than a scalar, whose tape stays in the cache.
DEAREST_RECOMPUTED_SCALAR = 8
DEAREST_RECOMPUTED_ARRAY = 64
# Undoing a write costs a second one, so it must shorten the tape to this share.
UNDONE_SHARE = 0.75
# An inner loop or branch saves what it reads of an array, if that is under this share of it.
SAVED_READS_SHARE = 0.5
# A branch is taken once in so many times. One that alone needs an array then saves it itself.
BRANCH_RARITY = 3
TYPICAL_WHILE_TRIPS = 64

# The arrays from around a block that would have to be saved whole for it.
Lost: TypeAlias = frozenset[Value]

_CHEAP = (
    *(Pointwise, View, mhlo.Constant, mhlo.Iota, mhlo.Gather, mhlo.Concatenate, mhlo.Pad),
    *(tensor.Empty, tensor.Extract, tensor.FromElements, arith.FromIndex, arith.Constant),
)


def bytes_of(value: Value) -> Size:
    return product(value.shape) * value.element.dtype.itemsize


class Plan:
    """For one block. `captured` is what it needs from around it."""

    def __init__(self) -> None:
        self.saved: dict[Value, None] = {}
        self.recomputed: set[Op] = set()
        self.captured: dict[Value, None] = {}
        # For each write, loop or branch, the results that are restored to their earlier versions.
        self.undone: dict[Op, frozenset[int]] = {}
        self.inner: dict[Op, RegionPlan] = {}
        # The types of the values, here or further in, that would have let others be recomputed.
        self.missed: set[Type] = set()
        self.tape_bytes: Size = 0


class RegionPlan(NamedTuple):
    """For a loop or a branch. The bytes are typical, and of one iteration and of them all."""

    bodies: Sequence[Plan]
    restored: Sequence[int]
    needs: Sequence[Value]
    step_bytes: Size
    tape_bytes: Size


class Planner:
    def __init__(self, linear: set[Value]) -> None:
        self.linear = linear
        self.region = functools.cache(self._region)
        self.earlier = functools.cache(self._earlier)
        self.positions = functools.cache(self._positions)

    def is_linear(self, op: Op) -> bool:
        """Of a loop or a branch, whether some of it is."""
        return not self.linear.isdisjoint(op.results)

    def needs(self, op: Op) -> list[Value]:
        """What a linear op's transpose reads. A write's other operand is zero."""
        inputs = () if isinstance(op, tensor.Update) else inputs_of(op)
        return [value for value in inputs if value not in self.linear]

    def outermost(self, ops: Iterable[Op]) -> Plan:
        plan = Plan()
        for op in ops:
            if isinstance(op, Structured) and self.is_linear(op):
                plan.inner[op] = self.region(op)
        return plan

    def _positions(self, block: Block) -> dict[Value, int]:
        defined = {value: k for k, op in enumerate(block.ops) for value in op.results}
        return defined | dict.fromkeys(block.arguments, -1)

    def versions(self, block: Block, value: Value) -> list[Value]:
        """An array, and then those that the block has written to in order to make it."""
        found, positions = [value], self.positions(block)
        while (position := positions.get(found[-1], -1)) >= 0:
            op = block.ops[position]
            if (earlier := self.earlier(op, op.results.index(found[-1]))) is None:
                break
            found.append(earlier)
        return found

    def _earlier(self, op: Op, result: int) -> Value | None:
        if isinstance(op, tensor.Update):
            return op.dest
        if not isinstance(op, Structured):
            return None
        first, *others = (self.versions(each, each.results[result])[-1] for each in bodies(op))
        if isinstance(op, Loop):
            others, found = [carries(op)[result]], op.inits[result]
        else:
            found = first
        return found if others == [first] and found.type == op.results[result].type else None

    def _region(
        self, op: Structured, restored: frozenset[int] = frozenset(), lost: Lost = frozenset()
    ) -> RegionPlan:
        """The plan that saves least, of those that restore at least these results."""
        best = self._restoring(op, restored, lost)
        if isinstance(op, scf.If):
            return best
        for k, result in enumerate(op.results):
            if k in restored or result in self.linear or not result.shape:
                continue
            if result.type in best.bodies[0].missed and self.earlier(op, k):
                other = self._restoring(op, frozenset([*best.restored, k]), lost)
                spared = estimate(best.tape_bytes) - estimate(other.tape_bytes)
                written = estimate(total(self._overwritten(op, k)))
                if UNDONE_SHARE * (spared + written) > written + estimate(bytes_of(result)):
                    best = other
        return best

    def _overwritten(self, op: Structured, result: int) -> Iterable[Size]:
        """The bytes that undoing the writes to one array takes."""
        for body in bodies(op):
            for version in self.versions(body, body.results[result])[:-1]:
                write = body.ops[self.positions(body)[version]]
                if isinstance(write, Structured):
                    each = total(self._overwritten(write, write.results.index(version)))
                else:
                    each = bytes_of(write.operands[0])
                yield each * _trips(op)

    def _restoring(self, op: Structured, restored: frozenset[int], lost: Lost) -> RegionPlan:
        plans = [
            _BlockPlanner(self, body, [body.results[k] for k in restored], lost).plan
            for body in bodies(op)
        ]
        order = sorted(restored)
        needs = [*(value for plan in plans for value in plan.captured)]
        needs += [op.results[k] for k in order] + [*op.operands] * isinstance(op, scf.If)
        step = total(plan.tape_bytes for plan in plans)
        if isinstance(op, scf.If):
            step = floordiv(step, BRANCH_RARITY)
        if isinstance(op, scf.For):
            step = substitute(step, {op.index: floordiv(op.lower + op.upper, 2)})
        step = substitute(step, {symbol: symbol.hint for symbol in op.defined_symbols})
        return RegionPlan(plans, order, needs, step, step * _trips(op))


def _trips(op: Structured) -> Size:
    if isinstance(op, scf.For):
        return maximum(trip_count(op), 0)
    return TYPICAL_WHILE_TRIPS if isinstance(op, scf.While) else 1


class _BlockPlanner:
    """Goes through a block in the order of the backward sweep."""

    def __init__(
        self, planner: Planner, block: Block, restored: Iterable[Value], lost: Lost
    ) -> None:
        self.planner, self.lost, self.plan = planner, lost, Plan()
        self.positions, self.present = planner.positions(block), set(restored)
        self.available: set[Value] = set()
        self.is_branch = not block.arguments
        plan, sizes = self.plan, list[Size]()
        for op in reversed(block.ops):
            undone = frozenset(
                k
                for k, result in enumerate(op.results)
                if result in self.present and planner.earlier(op, k)
            )
            if isinstance(op, Structured) and (undone or planner.is_linear(op)):
                plan.inner[op] = inner = self._inner(op, undone)
                sizes.append(inner.tape_bytes)
                plan.missed.update(*(each.missed for each in inner.bodies))
                self._need(inner.needs)
            elif undone:
                sizes.append(bytes_of(op.operands[0]))
            elif planner.is_linear(op):
                self._need(planner.needs(op))
            if undone:
                plan.undone[op] = undone
                self.present -= {op.results[k] for k in undone}
                self.present.update(filter(None, (planner.earlier(op, k) for k in undone)))
        local = {symbol: symbol.hint for symbol in symbols_defined(block.ops)}
        plan.tape_bytes = substitute(total([*sizes, *map(bytes_of, plan.saved)]), local)

    def _inner(self, op: Structured, undone: frozenset[int]) -> RegionPlan:
        """The op may be given the arrays that it reads, or else save what it reads of them."""

        def dear(plan: RegionPlan) -> list[Value]:
            needs = (x for x in plan.needs if x.shape and not self._is_at_hand(x))
            return [x for x in dict.fromkeys(needs) if x in self.positions and x not in op.results]

        def price(plan: RegionPlan) -> int:
            return estimate(plan.tape_bytes + total(map(bytes_of, dear(plan))))

        lost = self.lost - self.present
        given = self.planner.region(op, undone, lost)
        if not (arrays := dear(given)):
            return given
        self.plan.missed.update(array.type for array in arrays)
        saving = self.planner.region(op, undone, lost.union(arrays))
        return saving if price(saving) < SAVED_READS_SHARE * price(given) else given

    def _is_at_hand(self, value: Value) -> bool:
        return value in self.present or value in self.available

    def _can_save(self, value: Value) -> bool:
        """A loop would save an array from around it again and again."""
        return value in self.positions or (self.is_branch and value in self.lost)

    def _need(self, values: Iterable[Value]) -> None:
        for value in values:
            if self._is_at_hand(value):
                continue
            ops, sources = self._recomputation(value)
            self.plan.recomputed.update(ops)
            self.available.update(sources, (op.result for op in ops))
            for source in sources:
                (self.plan.saved if self._can_save(source) else self.plan.captured)[source] = None

    def _recomputation(self, value: Value) -> tuple[Sequence[Op], Sequence[Value]]:
        """The ops that are to give a value, and what must be saved or captured for them."""
        # A broadcast is larger than its operand, and a tape holds only tensors.
        op = value.producer
        is_derived = isinstance(op, mhlo.BroadcastInDim) or not isinstance(value.type, Tensor)
        if op and is_derived and value in self.positions:
            self._need(op.operands)
            return [op], []
        ops, sources, seen, pending = list[Op](), list[Value](), {value}, [value]
        allowance: float = estimate(bytes_of(value))
        while pending:
            each = pending.pop()
            if each in self.positions and each.producer and _is_cheap(each.producer):
                ops.append(each.producer)
                operands = dict.fromkeys(each.producer.operands)
                pending += [x for x in operands if x not in seen and not self._is_at_hand(x)]
                seen.update(operands)
                continue
            sources.append(each)
            if self._can_save(each):
                self.plan.missed.add(each.type)
                is_input = self.positions.get(each, -1) < 0
                allowance -= estimate(bytes_of(each)) * (CARRY_SHARE if is_input else 1)
            elif each in self.lost:
                allowance = -1
        return (ops, sources) if allowance >= 0 else ([], [value])


def _is_cheap(op: Op) -> bool:
    if not isinstance(op, _CHEAP):
        return False
    return cost(op) <= (DEAREST_RECOMPUTED_ARRAY if op.result.shape else DEAREST_RECOMPUTED_SCALAR)
