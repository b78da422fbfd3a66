"""Loops and branches, as the derivative transforms see them.

The transforms keep the values and the symbols of the ops that they are given, so whatever follows
those ops needs no change. A loop that gains or loses carries is a new op with the old results.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from ...ir.analysis import inputs_of
from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.sizes import Size, Symbol, ceildiv, symbols_in
from ...ir.types import Tensor, sizes_of
from ..canonical.dead_carries import remove_dead_carries

Loop: TypeAlias = scf.For | scf.While
Structured: TypeAlias = scf.For | scf.While | scf.If
# Whether an op's result depends on one of its inputs: (op, input, result).
Follows: TypeAlias = Callable[[Op, Value, Value], bool]


def bodies(op: Structured) -> Sequence[Block]:
    return op.branches if isinstance(op, scf.If) else [op.body]


def carries(op: Loop) -> Values:
    """As the body takes them."""
    return op.carries if isinstance(op, scf.For) else op.body.arguments


def trip_count(op: scf.For) -> Size:
    """It is negative for some loops that do not run."""
    return ceildiv(op.upper - op.lower, op.step)


def block_of(arguments: Iterable[Value], ops: Iterable[Op], results: Iterable[Value]) -> Block:
    block = Block()
    block.arguments, block.ops, block.results = tuple(arguments), list(ops), tuple(results)
    return block


def symbols_of(values: Iterable[Value]) -> frozenset[Symbol]:
    return symbols_in(*(size for value in values for size in sizes_of(value.type)))


def symbols_defined(ops: Iterable[Op]) -> Iterator[Symbol]:
    """Those that the ops define for what follows them."""
    for op in ops:
        if defined := op.defined_symbols:
            yield from symbols_of(op.results).intersection(defined)


def define(build: Builder, symbol: Symbol, integer: Value) -> Symbol:
    build(arith.ToIndex(build(tensor.Extract(integer)), symbol))
    return symbol


def is_below(build: Builder, left: Size, right: Size) -> Value:
    """An `i1` for a branch or a loop's condition."""
    lhs, rhs = (tensor.size_value(build, size) for size in (left, right))
    return build(tensor.Extract(build(mhlo.Compare(lhs, rhs, "LT"))))


def cast_like(build: Builder, value: Value, like: Value) -> Value:
    return value if value.type == like.type else build(tensor.Cast(value, like.shape))


def with_new_sizes(type: Tensor, changes: Callable[[Size], bool]) -> Tensor:
    return type.with_shape(Symbol() if changes(size) else size for size in type.shape)


def take_results(op: Op, results: Values) -> Values:
    """Make these the op's first results, and give the rest."""
    rest = op.results[len(results) :]
    op.results = results + rest
    for result in results:
        result.producer = op
    return rest


def alias(build: Builder, value: Value, source: Value) -> None:
    """Define a value anew, as a copy that the simplifier will drop."""
    build.emit(copy := mhlo.COPY(source))
    take_results(copy, (value,))


def remake_loop(
    build: Builder,
    op: Loop,
    kept: Sequence[int],
    ops: list[Op],
    added: Sequence[tuple[Value, Value, Value]],
) -> Values:
    """Emit a loop with the kept carries and more, each (initial, taken, passed on). Gives those."""

    def joined(values: Values, role: int) -> Values:
        return (*(values[k] for k in kept), *(each[role] for each in added))

    inits, taken, passed = joined(op.inits, 0), joined(carries(op), 1), joined(op.body.results, 2)
    loop: Loop
    if isinstance(op, scf.For):
        body = block_of((op.body.arguments[0], *taken), ops, passed)
        loop = scf.For(op.lower, op.upper, op.step, inits, body)
    else:
        tested = (*(op.carries[k] for k in kept), *(Value(each[1].type) for each in added))
        cond = block_of(tested, op.cond.ops, (op.cond.results[0], *tested))
        loop = scf.While(inits, cond, block_of(taken, ops, passed))
    build.location = op.location
    build.emit(loop)
    return take_results(loop, tuple(op.results[k] for k in kept))


def remake_branch(
    build: Builder, op: scf.If, kept: Sequence[int], blocks: list[Block], added: Sequence[Tensor]
) -> Values:
    """Emit a branch with the kept results, and then those that the new blocks have. Gives those."""
    for block, old in zip(blocks, op.branches, strict=True):
        block.results = (*(old.results[k] for k in kept), *block.results)
    results = tuple(op.results[k] for k in kept)
    build.location = op.location
    build.emit(branch := scf.If(op.selector, tuple(blocks), (*types_of(results), *added)))
    return take_results(branch, results)


def dependents(
    ops: Iterable[Op], sources: Iterable[Value], follows: Follows = lambda *_: True
) -> set[Value]:
    """The sources, and the values that are computed from them, in loops and branches too."""
    users: dict[Value, list[tuple[Op | None, Value]]] = defaultdict(list)

    def link(ops: Iterable[Op]) -> None:
        for op in ops:
            if not isinstance(op, Structured):
                for value in inputs_of(op):
                    users[value] += [(op, result) for result in op.results]
                continue
            groups = [body.results for body in bodies(op)]
            if not isinstance(op, scf.If):
                for init, carry, passed in zip(op.inits, carries(op), groups[0], strict=True):
                    users[init].append((None, carry))
                    users[passed].append((None, carry))
                groups = [carries(op)]
            for group in groups:
                for value, result in zip(group, op.results, strict=True):
                    users[value].append((None, result))
            for body in bodies(op):
                link(body.ops)

    link(ops)
    found = set(sources)
    pending = list(found)
    while pending:
        value = pending.pop()
        for op, result in users[value]:
            if result not in found and (op is None or follows(op, value, result)):
                found.add(result)
                pending.append(result)
    return found


def pruned(ops: Iterable[Op], needed: Iterable[Value]) -> list[Op]:
    """Without the ops and the carries that have no effect, and that those values do not need."""
    block = block_of((), ops, needed)
    remove_dead_carries(Function("", block, (), ()))
    return block.ops
