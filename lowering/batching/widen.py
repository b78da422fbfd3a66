"""Turn the scalar code of a lockstep loop into vector code, with an iteration in each lane.

What all lanes share stays scalar. Where they go different ways, each way runs under a mask, and
only if some lane takes it. A failed check leaves at once, as it does on one of several threads.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ...ir.builder import Builder
from ...ir.core import Block, Function, Op, Value, Values, types_of
from ...ir.dialects import arith, lmhlo, memref, scf
from ...ir.dialects.flow import Branch
from ...ir.numbers import Number
from ...ir.rewrite import remove_dead_code
from ...ir.sizes import Symbol, estimate
from ...ir.types import BOOL, INDEX, Element, Index, Type, Vector
from ..analysis.buffers import VIEWS
from .divergence import Divergence
from .items import Unsuited, require
from .lanes import Lanes

# A branch with no more ops than this, and no effects, runs without asking whether a lane takes it.
LONGEST_SPECULATED_BRANCH = 16

_ARITHMETIC = (arith.Apply, arith.Cast, arith.CmpI, arith.CmpF, arith.Select)
_DIVISIONS = ("arith.divsi", "arith.divui", "arith.remsi", "arith.remui")
_SHARED = (*_ARITHMETIC, arith.Constant, arith.FromIndex, arith.ToIndex, memref.GetGlobal)


def widen_lockstep_loops(function: Function) -> None:
    """Changes the function in place. A loop with something that has no wide form stays scalar."""
    if not any(loop.lanes > 1 for loop in function.find(scf.For)):
        return
    for block in [function.body, *(region for op in function.body.walk() for region in op.regions)]:
        for position, op in enumerate(block.ops):
            if isinstance(op, scf.For) and op.lanes > 1:
                with suppress(Unsuited):
                    block.ops[position] = _Widener(op).loop()
                op.lanes = 1
    remove_dead_code(function.body)


class _Widener:
    def __init__(self, loop: scf.For) -> None:
        self.source, self.build, self.count = loop, Builder(Block()), loop.lanes
        self.divergence = Divergence(loop)
        self.values: dict[Value, Value] = {}
        self.lanes = Lanes(self.build, loop, self.divergence)

    def loop(self) -> scf.For:
        source, lanes = self.source, self.lanes
        require(not source.inits and source.step == 1)

        def body(_: Value) -> Values:
            lanes.start()
            return self._block(source.body)

        self.build.location = source.location
        block = self.build.region([Index(lanes.first)], body)
        self.build.emit(wide := scf.For(source.lower, source.upper, self.count, (), block))
        return wide

    def _block(self, block: Block, arguments: Sequence[Value] = ()) -> Values:
        """`arguments` are for the block's last ones."""
        self.values.update(zip(block.arguments[::-1], arguments[::-1], strict=False))
        with self.lanes.scope():
            for op in block.ops:
                self.build.location = op.location
                self.values.update(zip(op.results, self._op(op), strict=False))
        return tuple(map(self._same, block.results))

    def _same(self, value: Value) -> Value:
        return self.values.get(value, value)

    def _number(self, value: Value) -> Number:
        return Number(self.build, self._same(value))

    def _spread(self, value: Value) -> Value:
        return self._number(value).spread(self.count).value

    def _like(self, models: Sequence[Value], values: Sequence[Value]) -> Values:
        """The values, as vectors where the old ones that they are passed as vary."""
        pairs = zip(models, values, strict=True)
        return tuple(self._spread(x) if self.divergence.varies(m) else x for m, x in pairs)

    def _type(self, value: Value) -> Type:
        return Vector(self.count, value.element) if self.divergence.varies(value) else value.type

    @contextmanager
    def _under(self, mask: Number) -> Iterator[None]:
        outer, self.lanes.mask = self.lanes.mask, mask
        yield
        self.lanes.mask = outer

    def _op(self, op: Op) -> Sequence[Value]:
        require(not any(isinstance(value.type, Vector) for value in op.results))
        if isinstance(op, scf.For | scf.While | Branch):
            require(all(isinstance(value.type, Element) for value in op.results))
            return self._control(op)
        if isinstance(op, (*VIEWS, lmhlo.FlatView, memref.StoreSize, memref.Prefetch)):
            return ()  # Loads and stores go straight to what is viewed.
        if isinstance(op, _SHARED) and not self.divergence.affects(op):
            results = self.build.emit(op.rebuilt(self._same, {}, lambda block: block))
            if isinstance(op, memref.GetGlobal):
                self.lanes.replace(op.result, results[0])
            return results
        return self._varying(op)

    def _varying(self, op: Op) -> Sequence[Value]:
        build, lanes = self.build, self.lanes
        match op:
            case arith.Apply(opcode, (left, right)) if opcode in _DIVISIONS:
                divisor = self._number(right)
                safe = divisor if divisor.known not in (None, -1) else lanes.mask.select(divisor, 1)
                return [self._number(left).apply(opcode, safe).spread(self.count).value]
            case arith.Apply() | arith.Cast() | arith.CmpI() | arith.CmpF() | arith.Select():
                return build.emit(op.rebuilt(self._spread, {}, lambda block: block))
            case arith.FromIndex(size):
                return [lanes.number(size).spread(self.count).value]
            case arith.ToIndex(operand, symbol):
                named = operand.producer
                meaning = named.size if isinstance(named, arith.FromIndex) else None
                lanes.define(symbol, self._number(operand) if meaning is None else meaning)
            case memref.Alloc():
                if op.element is not INDEX:
                    lanes.allocate(op)
            case memref.Dealloc(buffer):
                lanes.release(buffer)
            case memref.Load(buffer, index):
                loaded = lanes.load(buffer, index)
                return [
                    loaded.spread(self.count if self.divergence.varies(op.result) else None).value
                ]
            case memref.Store(value, buffer, index):
                lanes.store(self._number(value).spread(self.count), buffer, index)
            case lmhlo.Poll(work):
                build.emit(lmhlo.Poll(estimate(work) if self.divergence.moves(work) else work))
            case lmhlo.Assert():
                self._check(op)
            case _:
                raise Unsuited
        return ()

    def _check(self, op: lmhlo.Assert) -> None:
        build, lanes = self.build, self.lanes
        failing = lanes.among(~self._number(op.condition))

        def fail() -> Values:
            shown = (self._first(failing, self._number(value)).value for value in op.shown)
            never = Number.constant(build, False, BOOL).value
            return build.emit(
                lmhlo.Assert(never, tuple(shown), op.error, op.message).because(op.reason)
            )

        build.emit(
            scf.If(failing.any().value, (build.region((), fail), build.region((), tuple)), ())
        )

    def _first(self, mask: Number, number: Number) -> Number:
        """The number in the first lane of a mask."""
        number = number.spread(self.count)
        found = number.lane(self.count - 1)
        for lane in reversed(range(self.count - 1)):
            found = mask.lane(lane).select(number.lane(lane), found)
        return found

    def _control(self, op: scf.For | scf.While | Branch) -> Sequence[Value]:
        build, diverges = self.build, op in self.divergence.divergent
        if isinstance(op, Branch) and diverges:
            return self._both_branches(op)
        if isinstance(op, Branch):
            branches = tuple(
                build.region((), lambda each=each: self._like(op.results, self._block(each)))
                for each in op.branches
            )
            types = tuple(map(self._type, op.results))
            return build.emit(type(op)(self._same(op.selector), branches, types))
        inits = self._like(op.carries, list(map(self._same, op.inits)))
        if isinstance(op, scf.While):
            require(op.cond.results[1:] == op.carries)
            return self._divergent_while(op, inits) if diverges else self._while(op, inits)
        if diverges:
            return self._divergent_for(op, inits)
        types = Index(op.index), *types_of(inits)
        body = build.region(
            types, lambda _, *state: self._like(op.carries, self._block(op.body, state))
        )
        return build.emit(scf.For(op.lower, op.upper, op.step, inits, body))

    def _both_branches(self, op: Branch) -> Sequence[Value]:
        require(isinstance(op, scf.If))
        condition = self._number(op.selector)
        on_true = self._branch(op.branches[0], self.lanes.among(condition))
        on_false = self._branch(op.branches[1], self.lanes.among(~condition))
        pairs = zip(on_true, on_false, strict=True)
        return [condition.select(*map(self._number, pair)).value for pair in pairs]

    def _branch(self, block: Block, mask: Number) -> Values:
        build = self.build
        is_pure = all(isinstance(op, _SHARED) and op.name not in _DIVISIONS for op in block.ops)
        with self._under(mask):
            if is_pure and len(block.ops) <= LONGEST_SPECULATED_BRANCH:
                return self._block(block)
            taken = build.region((), lambda: map(self._spread, self._block(block)))
        zeros = (Number.constant(build, 0, x.element, self.count).value for x in block.results)
        paths = taken, build.region((), lambda: zeros)
        return build.emit(scf.If(mask.any().value, paths, types_of(taken.results)))

    def _while(self, op: scf.While, inits: Values) -> Values:
        build, types = self.build, types_of(inits)
        cond = build.region(types, lambda *state: self._block(op.cond, state))
        body = build.region(
            types, lambda *state: self._like(op.carries, self._block(op.body, state))
        )
        return build.emit(scf.While(inits, cond, body))

    def _with_finals(self, inits: Values) -> Values:
        """The state, and then a vector for each shared carry: its value when each lane has left."""
        return (*inits, *(self._spread(x) for x in inits if not isinstance(x.type, Vector)))

    def _step(self, op: scf.For | scf.While, mask: Number, state: Sequence[Value]) -> Values:
        """Run the body once. A lane that has left keeps its state."""
        carries, finals = state[: len(op.inits)], iter(state[len(op.inits) :])
        with self._under(mask):
            following = self._like(op.carries, self._block(op.body, carries))
        kept = [
            mask.select(
                *map(self._number, (new, old if isinstance(old.type, Vector) else next(finals)))
            )
            for new, old in zip(following, carries, strict=True)
        ]
        pairs = list(zip(following, kept, strict=True))
        return (
            *(x.value if isinstance(new.type, Vector) else new for new, x in pairs),
            *(x.value for new, x in pairs if not isinstance(new.type, Vector)),
        )

    @staticmethod
    def _finals(count: int, state: Sequence[Value]) -> list[Value]:
        finals = iter(state[count:])
        return [x if isinstance(x.type, Vector) else next(finals) for x in state[:count]]

    def _divergent_while(self, op: scf.While, inits: Values) -> list[Value]:
        build, state = self.build, (self.lanes.mask.value, *self._with_finals(inits))

        def cond(mask: Value, *state: Value) -> Values:
            with self._under(Number(build, mask)):
                proceeds = self._block(op.cond, state[: len(inits)])[0]
                remaining = self.lanes.among(self._number(proceeds))
            return remaining.any().value, remaining.value, *state

        def body(mask: Value, *state: Value) -> Values:
            return mask, *self._step(op, Number(build, mask), state)

        regions = (build.region(types_of(state), each) for each in (cond, body))
        return self._finals(len(inits), build.emit(scf.While(state, *regions))[1:])

    def _divergent_for(self, op: scf.For, inits: Values) -> list[Value]:
        """It counts the steps of the lane that has the most."""
        build, lanes = self.build, self.lanes
        require(not self.divergence.moves(op.step))
        spans = lanes.mask.select(lanes.number(op.upper - op.lower), 0)
        longest = functools.reduce(Number.maximum, map(spans.lane, range(self.count)))
        most, done = Symbol("n", None, None, estimate(op.upper - op.lower)), Symbol("i")
        build(arith.ToIndex(longest.value, most))
        state = self._with_finals(inits)

        def body(_: Value, *state: Value) -> Values:
            if self.divergence.moves(op.lower):
                lanes.define(op.index, op.lower + done)
            else:
                build(arith.ToIndex(build(arith.FromIndex(op.lower + done)), op.index))
            return self._step(op, spans > Number.of_size(build, done), state)

        block = build.region([Index(done), *types_of(state)], body)
        return self._finals(len(inits), build.emit(scf.For(0, most, op.step, state, block)))
