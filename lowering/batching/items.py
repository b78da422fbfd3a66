"""The values of a loop's body for all its iterations at once."""

from __future__ import annotations

from ...ir.analysis import captured_by
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Op, Value
from ...ir.dialects import mhlo, scf, tensor
from ...ir.size_expansion import SizeExpander
from ...ir.sizes import Size, Sizes, Symbol, slope, substitute, symbols_in
from ...ir.types import I64, Tensor


class Unsuited(Exception):
    """A loop has something that cannot be batched."""


def require(condition: object) -> None:
    if not condition:
        raise Unsuited


class Items:
    """A value that *varies* has a new first axis, with an entry for each of `count` iterations.

    Within a branch that only some of them take, `mask` says which.
    """

    def __init__(self, loop: scf.For, build: Builder) -> None:
        self.build, self.index, self.first = build, loop.index, loop.lower
        self.count = loop.upper - loop.lower
        self.values: dict[Value, Value] = {}
        self.varying: set[Value] = set()
        # The entries of each symbol that is read from varying data.
        self.loaded: dict[Symbol, Value] = {}
        self.mask: Value | None = None

    def moves(self, *sizes: Size) -> bool:
        """Whether any of the sizes varies."""
        return any(each is self.index or each in self.loaded for each in symbols_in(*sizes))

    def affects(self, op: Op) -> bool:
        return self.moves(*op.used_symbols) or not self.varying.isdisjoint(op.operands)

    def define(self, old: Value, new: Value) -> None:
        """A result with no more axes than before is the same for all."""
        self.values[old] = new
        if len(new.shape) > len(old.shape):
            require(not self.moves(*old.shape))
            self.varying.add(old)

    def same(self, value: Value) -> Value:
        return self.values.get(value, value)

    def spread(self, value: Value, shape: Sizes | None = None) -> Value:
        """A value with an entry for each iteration. A scalar may be given more axes too."""
        new, shape = self.same(value), value.shape if shape is None else shape
        if value not in self.varying and not isinstance(new.type, Tensor):
            new = self.build(tensor.FromElements(new))
        axes = range(value not in self.varying, len(value.shape) + 1)
        return self.build(mhlo.BroadcastInDim(new, (self.count, *shape), tuple(axes)))

    def region(self, block: Block) -> Block:
        """A copy of a region on scalars, which must be the same for all."""
        require(self.varying.isdisjoint(captured := captured_by(block)))
        require(not any(self.moves(*op.used_symbols) for op in block.walk()))
        copier = Copier(self.build)
        copier.values = {value: self.same(value) for value in captured}
        return copier.region(block)

    def steps(self, size: Size) -> tuple[Size, int] | None:
        """A size's first value, and what each iteration adds, if that is a constant."""
        step, first = slope(size, self.index), substitute(size, {self.index: self.first})
        return (first, step) if isinstance(step, int) and not self.moves(first) else None

    def filled(self, size: Size) -> Value:
        scalar = tensor.size_value(self.build, size)
        return self.build(mhlo.BroadcastInDim(scalar, (self.count,), ()))

    def numbers(self, size: Size) -> Value:
        """A size's value in each iteration."""
        build = self.build
        if steps := self.steps(size):
            first, step = map(self.filled, steps)
            places = build(mhlo.Iota((self.count,), I64, 0))
            return build(mhlo.ADD(first, build(mhlo.MULTIPLY(step, places))))
        expander = _Expander(self)
        for symbol in sorted(symbols_in(size), key=hash):
            expander.bind(symbol, self.loaded.get(symbol) or self.numbers(symbol))
        return expander(size)


class _Expander(SizeExpander[Value]):
    """Divisors are positive, as they are in any index."""

    def __init__(self, items: Items) -> None:
        super().__init__()
        self.items = items

    def constant(self, value: int) -> Value:
        return self.items.filled(value)

    def combine(self, function: str, left: Size, right: Size) -> Value:
        build, a, b = self.items.build, self(left), self(right)
        if function not in ("floordiv", "mod"):
            return build(mhlo.PRIMITIVES[f"mhlo.{function}"](a, b))
        rest = build(mhlo.REMAINDER(a, b))
        is_negative = build(mhlo.Compare(rest, self.constant(0), "LT"))
        rest = build(mhlo.Select(is_negative, build(mhlo.ADD(rest, b)), rest))
        return rest if function == "mod" else build(mhlo.DIVIDE(build(mhlo.SUBTRACT(a, rest)), b))
