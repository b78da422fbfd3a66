"""Rewrite a time loop so that its steps only exchange a fixed set of buffers.

Temporaries become spare carries. A stencil that updates a field in place writes to a second buffer
instead, and the two change places, so that each element is stored once in a step.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ....ir.builder import Builder, Copier
from ....ir.core import Block, Op, Value, Values
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import symbols_in
from ....ir.types import Index, MemRef, Tensor, Type
from ...analysis.boxes import boxes_of, faces_around
from ...analysis.buffers import VIEWS, buffer_under
from ...analysis.dependence import Access, are_apart, box_of
from .body import inner_symbols, is_shape_buffer
from .updates import Update, is_overwritten, snapshots_in

_BORDER = "the stencil writes to a second buffer, which needs the border too"
_GOES_HOME = "after an odd number of steps, the field is in its second buffer"
_STORED_LATE = "its kernel writes over these elements while it still needs them"


class FixedLoop(NamedTuple):
    """A loop, in no block, that allocates nothing and whose buffer carries are a permutation.

    Its carries are the original's, then each field with its second buffer, and then the spares.
    """

    loop: scf.For
    original_carries: int
    # The second buffer of each field.
    shadows: dict[Value, Value]

    @property
    def displaced(self) -> list[Value]:
        """The fields that one step leaves in their second buffers."""
        steps = zip(self.loop.inits, self.loop.carries, self.loop.body.results, strict=True)
        return [init for init, old, new in steps if init in self.shadows and old is not new]

    def bring_home(self, build: Builder) -> None:
        for field in self.displaced:
            copy(build, self.shadows[field], field, _GOES_HOME)

    def finish(self, build: Builder, results: Values) -> Values:
        """Release what the original loop did not have, and give the results that it had."""
        spares = results[self.original_carries + 2 * len(self.shadows) :]
        for buffer in (*self.shadows.values(), *spares):
            build.emit(memref.Dealloc(buffer))
        return results[: self.original_carries]


def with_fixed_buffers(loop: scf.For, updates: list[Update], build: Builder) -> FixedLoop | None:
    """The buffers are allocated with `build`, whose block is to be dropped if there is no loop."""
    inner = inner_symbols(loop)
    allocations = [op for op in loop.body.ops if isinstance(op, memref.Alloc)]
    pairs = zip(loop.carries, loop.body.results, strict=True)
    if (
        len(loop.defined_symbols) > 1
        or any(inner & symbols_in(*op.shape) for op in allocations)
        or any(carry.type != buffer_under(result).type for carry, result in pairs)
    ):
        return None
    return _Exchanger(loop, updates, build).rewritten()


def copy(build: Builder, source: Value, target: Value, reason: str) -> None:
    body = build.region([Tensor(target.shape, source.element)], lambda same: [same])
    build.emit(lmhlo.Fusion((source,), (target,), body).because(reason))


class _Exchanger(Copier):
    """Copies a loop's body. Views are made anew at each use, of the buffer that is current then."""

    def __init__(self, loop: scf.For, updates: list[Update], setup: Builder) -> None:
        index = loop.index.renewed({})
        self.body = Block([Index(index)])
        super().__init__(Builder(self.body), {loop.index: index})
        self.loop, self.updates, self.setup = loop, updates, setup
        self.own, self.snapshots = set(loop.body.walk()), snapshots_in(loop, updates)
        # The temporaries that are no longer needed.
        self.skipped = {value for each in updates for value in each.first.results}
        self.skipped.update(op.outputs[0] for op in self.snapshots)
        self.inits: list[Value] = []
        # For each field, the buffer that does not hold it at present.
        self.idle: dict[Value, Value] = {}
        self.shadows: dict[Value, Value] = {}
        self.free: dict[Type, list[Value]] = defaultdict(list)

    def rewritten(self) -> FixedLoop | None:
        loop = self.loop
        carries = [self.body.arguments[0], *map(self._carried, loop.inits)]
        for field in dict.fromkeys(each.field for each in self.updates):
            self.shadows[field] = self._allocated(field.memref, "the steps exchange two buffers")
            self.values[field], self.idle[field] = map(self._carried, (field, self.shadows[field]))
        first_spare = len(self.inits)
        results = list(self.inline(loop.body, carries))
        results += (x for field, idle in self.idle.items() for x in (self.values[field], idle))
        for op in loop.body.ops:
            if isinstance(op, memref.Alloca) and op.result in self.values.keys() - self.skipped:
                self._release(self.values[op.result])
        for spare in self.inits[first_spare:]:
            results += self.free[spare.type][-1:]
            del self.free[spare.type][-1:]
        self.body.results = tuple(results)
        if {x for x in results if x.shape} != {x for x in self.body.arguments if x.shape}:
            return None
        fixed = scf.For(loop.lower, loop.upper, 1, tuple(self.inits), self.body)
        return FixedLoop(fixed, len(loop.inits), self.shadows)

    def _carried(self, init: Value) -> Value:
        self.inits.append(init)
        self.body.arguments += (Value(init.type),)
        return self.body.arguments[-1]

    def _allocated(self, type: MemRef, reason: str) -> Value:
        return self.setup(memref.Alloc(type.shape, type.element).because(reason))

    def _take(self, type: MemRef, reason: str) -> Value:
        free = self.free[type]
        return free.pop() if free else self._carried(self._allocated(type, reason))

    def _release(self, buffer: Value) -> None:
        self.free[buffer.type].append(buffer)

    def value(self, value: Value) -> Value:
        buffer = buffer_under(value)
        is_current = value.producer not in self.own and buffer not in self.values
        return value if is_current else self._view(value, self.values.get(buffer, buffer))

    def _view(self, view: Value, buffer: Value) -> Value:
        """The same view of another buffer."""
        if not isinstance(op := view.producer, VIEWS):
            return buffer
        source = self._view(op.source, buffer)
        if isinstance(op, memref.Reshape):
            op = lmhlo.memref_cast(source, op.shape, view.memref.strides)
        return self.build(op.rebuilt(lambda _: source, self.sizes, self.region))

    def inline(self, block: Block, arguments: Sequence[Value]) -> Values:
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            self.build.location = op.location or self.build.location
            self.values.update(zip(op.results, self.copy(op), strict=False))
        return tuple(self.value(buffer_under(result)) for result in block.results)

    def copy(self, op: Op) -> Values:
        """Gives no results for what is left out."""
        if isinstance(op, VIEWS) or is_shape_buffer(op):
            return ()
        starting = (self._view(x.target, self.idle[x.field]) for x in self.updates if x.first is op)
        diverted = next(starting, None)
        if isinstance(op, memref.Alloc) and op.result in self.skipped:
            return (diverted,) if diverted else ()
        if isinstance(op, memref.Alloc):
            return (self._take(op.result.memref, op.reason),)
        if isinstance(op, memref.Dealloc):
            if op.memref not in self.skipped:
                self._release(self.value(buffer_under(op.memref)))
            return ()
        if not isinstance(op, lmhlo.Fusion):
            return super().copy(op)
        if op in self.snapshots:
            self.values[op.outputs[0]] = self.value(op.inputs[0])
            return ()
        ending = [each for each in self.updates if each.copy is op]
        results = () if ending and not op.reach else self._kernel(op, diverted)
        for update in ending:
            self._exchange(update)
        return results

    def _kernel(self, op: lmhlo.Fusion, diverted: Value | None) -> Values:
        """One with a reach writes to the second buffer, or else to a spare that is then copied."""
        spare = None
        if op.reach and not diverted:
            spare = self._take(MemRef(op.outputs[0].shape, op.outputs[0].element), _STORED_LATE)
        output = diverted or spare
        outputs = (output,) if output else tuple(map(self.value, op.outputs))
        inputs = tuple(map(self.value, op.inputs))
        body = Copier(self.build, self.sizes).region(op.body)
        results = self.build.emit(lmhlo.Fusion(inputs, outputs, body).because(op.reason))
        if spare:
            copy(self.build, spare, self.value(op.outputs[0]), _STORED_LATE)
            self._release(spare)
        return results

    def _exchange(self, update: Update) -> None:
        field, box = update.field, box_of(update.target, writes=True)
        writes = {x for op in self.loop.body.walk() for x in boxes_of(op) if x.writes} - {box}
        for face in faces_around(box, field):
            if all(are_apart(face, each) for each in writes):
                _copy_face(self.setup, face, field, self.shadows[field])
            elif not is_overwritten(face, update, self.loop, self.updates):
                _copy_face(self.build, face, self.values[field], self.idle[field])
        self.values[field], self.idle[field] = self.idle[field], self.values[field]


def _copy_face(build: Builder, face: Access, source: Value, target: Value) -> None:
    views = (
        build(memref.Subview(x, face.offsets, face.sizes, face.strides)) for x in (source, target)
    )
    copy(build, next(views), next(views), _BORDER)
