"""The cost model that says whether compiling pays. It goes by counts and sizes, not a clock."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..ir import signature as sig
from ..ir.core import Block, Effect, Op, Value
from ..ir.dialects import mhlo, tensor
from ..ir.dialects.bases import Pointwise, View
from ..ir.dialects.draws import Draw
from ..ir.sizes import Size, estimate, product
from .capture import World
from .context import AMORTIZED
from .facts import SizeFacts
from .places import Path

# Roughly in nanoseconds: what CPython and NumPy take for each of these,
_STATEMENT, _SCALAR_OP, _INDEXING, _ARRAY_OP, _ELEMENT = 15, 20, 100, 300, 1
# (one of Python's operations on ints takes several of ours)
_INTEGER_OP = 7
# what the call of a compiled version takes,
_CALL, _TERM, _ITEM, _FIELD, _OVERLAP_TEST = 80, 20, 40, 150, 4
# and what making one takes.
_COMPILATION, _COMPILED_OP = 30_000_000, 1_000_000
_STAKE = 1000
_CHECKING = (mhlo.Check, mhlo.ArmExit, mhlo.DisarmExit)
_FREE = (mhlo.Constant, Effect, mhlo.BroadcastInDim, mhlo.Convert)


class _Trips(NamedTuple):
    """How often a loop runs at least: if a call's own count can be seen, and if not."""

    seen: int
    unseen: int


# A first call may be a small trial, so more trips are likely than can be counted on.
_LIKELY, _LEAST = _Trips(64, 64), _Trips(1, 8)


class Costs(NamedTuple):
    """The work that leaves Python in a call, the way into compiled code and out, and compiling."""

    work: int
    least_work: int
    entry: int
    has_loop: bool
    compiling: int
    # The items that each call must go through, by the places of their containers.
    item_counts: Mapping[Path, int]

    @property
    def gain(self) -> int:
        """What a call saves. Little is staked on loops that have not been seen to be long."""
        return min(self.work, self.least_work + _STAKE) - self.entry


class Priced(functools.partial[object]):
    """The function of a term that takes far longer than most."""

    nanoseconds: Size


def priced(function: Callable[..., object], nanoseconds: Size) -> Priced:
    (made := Priced(function)).nanoseconds = nanoseconds
    return made


def costs_of(world: World, statements: int) -> Costs:
    trace = world.inputs.trace
    terms, signature = set[sig.Term](), trace.signature
    pending = [signature.result, *(guard.term for guard in signature.guards)]
    while pending:
        if (term := pending.pop()) not in terms and not isinstance(term, sig.Known):
            terms.add(term)
            pending += term.arguments if isinstance(term, sig.Computed) else ()
    entry = _CALL + _TERM * len(terms) + _ITEM * sum(world.item_counts.values())
    functions = (term.function for term in terms if isinstance(term, sig.Computed))
    entry += sum(_size(x.nanoseconds, trace.facts) for x in functions if type(x) is Priced)
    entry += _FIELD * sum(bool(x.traced.storage.field) for x in world.inputs.arrays)
    written, others = map(len, signature.memories())
    entry += _OVERLAP_TEST * written * (written // 2 + others)
    copied = (x.memory for x in world.inputs.arrays if x.origin.term is not x.source)
    entry += sum(_ELEMENT * array.size for array in copied)
    ops = list(trace.body.walk())
    has_loop = any(type(op) is mhlo.While and op.reason is not AMORTIZED for op in ops)
    work, least_work = (
        _STATEMENT * statements + work_of(trace.body, trace.facts, trips)
        for trips in (_LIKELY, _LEAST)
    )
    compiling = _COMPILATION + _COMPILED_OP * len(ops)
    return Costs(work, least_work, entry, has_loop, compiling, world.item_counts)


def work_of(block: Block, facts: SizeFacts, least_trips: _Trips = _LIKELY) -> int:
    own = _for_checks(block)
    ops = (op for op in block.ops if type(op) is Draw or not (isinstance(op, _FREE) or op in own))
    return sum(_work_of(op, facts, least_trips) for op in ops)


def _for_checks(block: Block) -> set[Op]:
    """The scalar ops and views that only checks and exits use. Python has no such work."""
    found, checked, used = set[Op](), set[Value](), set(block.results)
    for op in reversed(block.ops):
        is_light = isinstance(op, View) or (isinstance(op, Pointwise) and not op.result.shape)
        if type(op) in _CHECKING or (is_light and op.result in checked and op.result not in used):
            found.add(op)
            checked.update(op.operands)
        else:
            used.update(op.operands, *(each.operands for each in op.nested()))
    return found


def _work_of(op: Op, facts: SizeFacts, least_trips: _Trips) -> int:
    if op.reason is AMORTIZED:
        return _SCALAR_OP
    if isinstance(op, Draw):
        return _ARRAY_OP
    if isinstance(op, mhlo.If):
        return max(work_of(region, facts, least_trips) for region in op.regions)
    if isinstance(op, mhlo.While):
        tests = (each for each in op.regions[0].ops if isinstance(each, mhlo.Compare))
        count = next((tensor.known_size(test.operands[1]) for test in tests), None)
        is_seen = count is not None and facts.example(count) is not None
        least = least_trips.seen if is_seen else least_trips.unseen
        trips = count if isinstance(count, int) else max(_size(count or 0, facts), least)
        return trips * work_of(op.regions[1], facts, least_trips)
    # A slice reads only what it gives, and an assignment to one writes only what it is given.
    is_slice = isinstance(op, tensor.ExtractSlice | tensor.InsertSlice)
    values = (*op.operands, *op.results)
    sizes = [_size(product(each.shape), facts) for each in values if each.shape]
    if not sizes or (is_slice and len(sizes) < len(values)):
        is_inexact = any(each.element.kind in "fc" for each in values)
        return _INDEXING if is_slice else _SCALAR_OP if is_inexact else _INTEGER_OP
    return _ARRAY_OP + _ELEMENT * (min(sizes) if is_slice else max(sizes))


def _size(size: Size, facts: SizeFacts) -> int:
    return max(estimate(size) if (example := facts.example(size)) is None else example, 0)
