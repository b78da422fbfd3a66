"""MHLO's control flow as `scf`. A loop that counts becomes `scf.for`, and its index a size."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Block, Blocks, Value, Values, types_of
from ...ir.dialects import arith, mhlo, scf, tensor
from ...ir.dialects.flow import bindings
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Symbol, estimate, is_nonnegative, maximum
from ...ir.types import I64, Index, Types, substitute_type

rules = Rules()


def _without(values: Values, dropped: set[int]) -> Values:
    return tuple(value for k, value in enumerate(values) if k not in dropped)


def _with(values: Values, inserted: dict[int, Value]) -> Values:
    remaining = iter(values)
    return tuple(inserted.get(k) or next(remaining) for k in range(len(values) + len(inserted)))


@rules.rule(mhlo.While)
def pass_invariants_around_the_loop(op: mhlo.While, build: Builder) -> Values | None:
    invariant = {
        k: init
        for k, (init, carry, next_value) in enumerate(
            zip(op.inits, op.body.arguments, op.body.results, strict=True)
        )
        if next_value is carry and carry.type == init.type
    }
    if not invariant:
        return None
    dropped = set(invariant)
    types = types_of(_without(op.results, dropped))
    cond = build.region(types, lambda *rest: build.inline(op.cond, _with(rest, invariant)))
    body = build.region(
        types, lambda *rest: _without(build.inline(op.body, _with(rest, invariant)), dropped)
    )
    return _with(build.emit(mhlo.While(_without(op.inits, dropped), cond, body)), invariant)


@rules.rule(mhlo.While)
def counting_loop_to_for(op: mhlo.While, build: Builder) -> Values | None:
    """`while i < bound: ...; i += 1`, where the loop does not change the bound."""
    test = op.cond.results[0].producer
    if not isinstance(test, mhlo.Compare) or (test.direction, test.lhs.element.kind) != ("LT", "i"):
        return None
    if test.lhs not in op.cond.arguments or any(inner.has_effects for inner in op.cond.ops):
        return None
    k = op.cond.arguments.index(test.lhs)
    if not _counts_up(op.body, k) or _varies(test.rhs, op):
        return None
    bound = Block()
    bound.arguments, bound.ops, bound.results = op.cond.arguments, op.cond.ops, (test.rhs,)
    initial = bindings(types_of(op.results), op.defined_symbols, types_of(op.inits))
    lower, upper = (
        _as_size(build, x) for x in (op.inits[k], *build.inline(bound, op.inits, initial))
    )

    def counter(size: Size) -> dict[int, Value]:
        return {k: build(mhlo.Convert(tensor.size_value(build, size), test.lhs.element))}

    index = Symbol("i", lower, upper - 1, (estimate(lower) + estimate(upper)) // 2)
    body = build.region(
        [Index(index), *types_of(_without(op.results, {k}))],
        lambda _, *rest: _without(build.inline(op.body, _with(rest, counter(index))), {k}),
    )
    results = build.emit(scf.For(lower, upper, 1, _without(op.inits, {k}), body))
    return _with(results, counter(maximum(lower, upper)))


def _counts_up(body: Block, carry: int) -> bool:
    counter, value = body.arguments[carry], body.results[carry]
    match value.producer:
        case mhlo.Elementwise(primitive=mhlo.ADD, inputs=(left, right)):
            return counter in (left, right) and 1 in map(tensor.known_size, (left, right))
    size = tensor.known_size(value)
    return size is not None and any(
        isinstance(op, arith.ToIndex)
        and op.operand.producer is not None
        and op.operand.producer.operands == (counter,)
        and size == op.symbol + 1
        for op in body.ops
    )


def _varies(value: Value, loop: mhlo.While) -> bool:
    """Whether a value that the condition computes depends on the carries."""
    changing: set[Value | Symbol] = {*loop.cond.arguments, *loop.defined_symbols}
    for op in loop.cond.ops:
        if op.regions or not changing.isdisjoint([*op.operands, *op.used_symbols]):
            changing.update(op.results, op.defined_symbols)
    return value in changing


def _as_size(build: Builder, integer: Value) -> Size:
    limit = 2 ** (integer.element.bits - 1)
    return tensor.as_size(build, build(mhlo.Convert(integer, I64)), Symbol("n", -limit, limit - 1))


@rules.rule(mhlo.While)
def while_to_scf(op: mhlo.While, build: Builder) -> Values:
    def cond(*carries: Value) -> Values:
        (proceed,) = build.inline(op.cond, carries)
        return (build(tensor.Extract(proceed)), *carries)

    return build.emit(scf.While(op.inits, build.region(types_of(op.results), cond), op.body))


@rules.rule(scf.For)
def drop_loop_that_never_runs(op: scf.For, build: Builder) -> Values | None:
    return op.inits if is_nonnegative(op.lower - op.upper) else None


@rules.rule(mhlo.If)
def if_to_scf(op: mhlo.If, build: Builder) -> Values:
    known = mhlo.constant_value(op.selector)
    if known is not None:
        return build.inline(op.branches[0 if known else 1], ())
    return build.emit(scf.If(build(tensor.Extract(op.selector)), op.branches, op.types))


@rules.rule(mhlo.Case)
def case_to_ifs(op: mhlo.Case, build: Builder) -> Values:
    def choose(first: int, branches: Blocks, types: Types) -> Values:
        if len(branches) == 1:
            return build.inline(branches[0], ())
        renewed = {symbol: symbol.renewed({}) for symbol in op.defined_symbols}
        inner = tuple(substitute_type(type, renewed) for type in op.types)
        rest = build.region((), lambda: choose(first + 1, branches[1:], inner))
        position = build(mhlo.constant(first, op.selector.element))
        is_first = build(mhlo.Compare(op.selector, position, "EQ"))
        return build.emit(mhlo.If(is_first, (branches[0], rest), types))

    return choose(0, op.branches, op.types)
