"""The rewrite driver. A pass is a list of rules; the driver owns everything else."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from .builder import Builder, Copier
from .core import AnOp, Block, Function, Op, Value, Values, types_of
from .dialects import arith, mhlo, tensor
from .dialects.flow import bindings
from .sizes import Size, Symbol, substitute_all
from .types import sizes_of

Replacement: TypeAlias = Value | Values | None
Rule: TypeAlias = Callable[[AnOp, Builder], Replacement]

_DEEPEST_REWRITE = 64


class Rules:
    """A pass that rebuilds a function, offering each op, and each op that a rule builds, to rules.

    It also merges common subexpressions and removes dead code.
    """

    def __init__(self) -> None:
        self._rules: list[tuple[tuple[type[Op], ...], Rule[Any]]] = []
        self._by_class: dict[type[Op], list[Rule[Any]]] = {}

    def rule(self, *kinds: type[Op]) -> Callable[[Rule[AnOp]], Rule[AnOp]]:
        def register(rule: Rule[AnOp]) -> Rule[AnOp]:
            self._rules.append((kinds, rule))
            self._by_class.clear()
            return rule

        return register

    def __add__(self, other: Rules) -> Rules:
        both = Rules()
        both._rules = self._rules + other._rules
        return both

    def matching(self, kind: type[Op]) -> list[Rule[Any]]:
        if kind not in self._by_class:
            self._by_class[kind] = [rule for kinds, rule in self._rules if issubclass(kind, kinds)]
        return self._by_class[kind]

    def __call__(self, function: Function, sizes: Mapping[Symbol, Size] | None = None) -> Function:
        """Rewrite the function, with the given sizes in place of its arguments' symbols."""
        body = _SizeTracker(Rewriter(self), sizes).region(function.body)
        remove_dead_code(body)
        strides = tuple(each and substitute_all(each, sizes or {}) for each in function.strides)
        return Function(function.name, body, strides, function.roles, function.packed)


class Rewriter(Builder):
    def __init__(self, rules: Rules, block: Block | None = None) -> None:
        super().__init__(block or Block())
        self._rules = rules
        self._seen: dict[Hashable, Values] = {}
        self._depth = 0

    def emit(self, op: Op) -> Values:
        key = _identity(op)
        if (known := self._seen.get(key)) is not None:
            return known
        self.prepare(op)
        results = self._rewrite(op)
        if results is None:
            self.block.ops.append(op)
            results = op.results
        if key is not None:
            self._seen[key] = results
        return results

    def _rewrite(self, op: Op) -> Values | None:
        if self._depth > _DEEPEST_REWRITE:
            raise RecursionError(f"the rules for {op.name} do not converge")
        self._depth += 1
        try:
            for rule in self._rules.matching(type(op)):
                if (replacement := rule(op, self)) is not None:
                    return replacement if isinstance(replacement, tuple) else (replacement,)
            return None
        finally:
            self._depth -= 1

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer = len(self._seen)
        try:
            with super().inside(block):
                yield block
        finally:
            while len(self._seen) > outer:
                self._seen.popitem()

    def inline(
        self, block: Block, arguments: Any, sizes: Mapping[Symbol, Size] | None = None
    ) -> Values:
        return _SizeTracker(self, sizes).inline(block, arguments)


class _SizeTracker(Copier):
    """Where a symbol turns out to be defined by a known size, uses that size instead."""

    def copy(self, op: Op) -> Values:
        if isinstance(op, arith.ToIndex):
            size = tensor.known_size(self.value(op.operand))
            if size is not None:
                self.sizes[op.symbol] = size
                return op.results
        results = super().copy(op)
        if op.regions:
            # A rule may have replaced a loop or a branch by values whose sizes are known.
            self.sizes |= bindings(types_of(op.results), op.defined_symbols, types_of(results))
        return results


def _identity(op: Op) -> Hashable:
    """What two ops share when they compute the same thing, or None if the op is one of a kind."""
    if isinstance(op, mhlo.Reduce):
        return op.operands, op.dimensions, _outline(op.body)
    if op.regions or op.has_effects or op.defined_symbols or isinstance(op, tensor.Empty):
        return None
    return (id(type(op)), op.operands, *map(_hashable, op.attributes))


def _outline(region: Block) -> Hashable:
    """A region's ops, with numbers for the values that it defines."""
    own = [*region.arguments, *(value for op in region.ops for value in op.results)]
    numbers = {value: number for number, value in enumerate(own)}

    def numbered(values: Values) -> Hashable:
        return tuple([numbers.get(value, value) for value in values])

    ops = [
        (id(type(op)), numbered(op.operands), op.regions, *map(_hashable, op.attributes))
        for op in region.ops
    ]
    return tuple(ops), numbered(region.results)


def _hashable(attribute: Any) -> Hashable:
    if isinstance(attribute, np.ndarray | np.generic):
        # A splat from MLIR text repeats one element, and may be too large to expand.
        stored = attribute.flat[:1] if attribute.ndim and not any(attribute.strides) else attribute
        return attribute.dtype, attribute.shape, stored.tobytes()
    return attribute  # type: ignore[no-any-return]


def remove_dead_code(block: Block, live: set[Value | Symbol] | None = None) -> None:
    live = set() if live is None else live
    _keep(block.results, live)
    kept = []
    for op in reversed(block.ops):
        if not live.isdisjoint(op.results + op.defined_symbols) or op.has_effects:
            kept.append(op)
            _keep(op.operands, live)
            live.update(op.used_symbols)
            for region in op.regions:
                remove_dead_code(region, live)
    block.ops = kept[::-1]


def _keep(values: Values, live: set[Value | Symbol]) -> None:
    for value in values:
        if value not in live:
            live.add(value)
            for size in sizes_of(value.type):
                if not isinstance(size, int):
                    live.update(size.symbols)
