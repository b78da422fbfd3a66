"""Rewrite a time loop so that its steps only exchange a fixed set of buffers.

Temporaries become spare carries. A stencil that updates a field in place writes to a second buffer
instead, and the two change places, so that each element is stored once in a step.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....ir.builder import Builder, Copier
from ....ir.core import Block, Op, Value, Values
from ....ir.dialects import lmhlo, memref, scf
from ....ir.sizes import Size, estimate, is_nonnegative, maximum, minimum, product, symbols_in
from ....ir.types import Index, MemRef, Tensor, Type
from ...analysis.buffers import VIEWS, buffer_under, repeats_no_element
from ...analysis.dependence import Access, are_apart, box_of
from .body import boxes_of, inner_symbols, is_shape_buffer

# Each second buffer adds to the peak. NumPy holds about this many temporaries for a stencil.
MOST_EXCHANGED_FIELDS = 2
# A smaller array may be in registers.
FEWEST_EXCHANGED_ELEMENTS = 256

_BORDER = "the stencil writes to a second buffer, which needs the border too"
_GOES_HOME = "after an odd number of steps, the field is in its second buffer"
_STORED_LATE = "its kernel writes over these elements while it still needs them"


class Update(NamedTuple):
    """`kernel` computes the new contents of `target` in `output`, and `copy` stores them there."""

    kernel: lmhlo.Fusion
    output: Value
    copy: lmhlo.Fusion
    target: Value

    @property
    def field(self) -> Value:
        return buffer_under(self.target)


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


def with_fixed_buffers(loop: scf.For, build: Builder) -> FixedLoop | None:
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
    own = {*loop.carries, *(op.result for op in allocations)}
    updates = [
        each
        for each in _updates_in(loop.body.ops)
        if each.field not in own and _is_exchangeable(each.target)
        if inner.isdisjoint(symbols_in(*box_of(each.target).offsets, *each.target.shape))
    ]
    if len({each.field for each in updates}) > MOST_EXCHANGED_FIELDS:
        updates = []
    return _Exchanger(loop, updates, build).rewritten()


def copy(build: Builder, source: Value, target: Value, reason: str) -> None:
    body = build.region([Tensor(target.shape, source.element)], lambda same: [same])
    build.emit(lmhlo.Fusion((source,), (target,), body).because(reason))


def _updates_in(ops: Sequence[Op]) -> Iterator[Update]:
    """Kernels with a reach, and those whose result is only copied. A field's never overlap."""
    uses = Counter(
        buffer_under(value)
        for op in ops
        for each in (op, *op.nested())
        if not isinstance(each, (*VIEWS, memref.Dealloc))
        for value in each.operands
    )
    writers: dict[Value, tuple[int, lmhlo.Fusion]] = {}
    latest: dict[Value, int] = {}
    for position, op in enumerate(ops):
        if not isinstance(op, lmhlo.Fusion) or not op.outputs:
            continue
        writers.update(dict.fromkeys(op.outputs, (position, op)))
        source = op.outputs[0] if op.reach else _copied_temporary(op, ops)
        if source in writers and source and (op.reach or uses[source] == 2):
            start, kernel = writers[source]
            update = Update(kernel, source, op, op.outputs[0])
            if start > latest.get(update.field, -1):
                latest[update.field] = position
                yield update


def _copied_temporary(kernel: lmhlo.Fusion, ops: Sequence[Op]) -> Value | None:
    """The buffer that a kernel copies, if it is released right afterwards or is on the stack."""
    if kernel.body.ops or len(kernel.inputs) != 1 or len(kernel.outputs) != 1:
        return None
    (source,) = kernel.inputs
    releases = (op.memref for op in ops if isinstance(op, memref.Dealloc))
    is_temporary = isinstance(source.producer, memref.Alloca) or source in releases
    is_own = isinstance(source.producer, memref.Alloc) and source.producer in ops
    return source if is_own and is_temporary else None


def _is_box(view: Value) -> bool:
    box = box_of(view)
    is_full = set(box.strides) == {1} and product(box.sizes) == product(view.shape)
    return is_full and repeats_no_element(view)


def _is_exchangeable(target: Value) -> bool:
    """Whether a view is most of a contiguous array, so that the border costs little to copy."""
    field = buffer_under(target)
    size = estimate(product(field.shape))
    return (
        field.type == MemRef(field.shape, field.element)
        and box_of(target).array is field
        and _is_box(target)
        and FEWEST_EXCHANGED_ELEMENTS <= size <= 2 * estimate(product(target.shape))
    )


def _faces_around(box: Access, field: Value) -> Iterator[Access]:
    """Boxes that hold the rest of a field. An empty slice may start beyond its array."""
    starts: list[Size] = [0] * len(field.shape)
    sizes = list(field.shape)
    for axis, extent in enumerate(field.shape):
        ends = box.offsets[axis], box.offsets[axis] + box.sizes[axis]
        low, high = (minimum(maximum(end, 0), extent) for end in ends)
        for starts[axis], sizes[axis] in ((0, low), (high, extent - high)):
            if 0 not in sizes:
                yield Access(tuple(starts), tuple(sizes), box.strides, True, field)
        starts[axis], sizes[axis] = low, high - low


def _covers(outer: Access, inner: Access) -> bool:
    ends = ((outer.ends(axis), inner.ends(axis)) for axis in range(len(inner.offsets)))
    return outer.array is inner.array and all(
        is_nonnegative(low - first) and is_nonnegative(last - high)
        for (first, last), (low, high) in ends
    )


class _Exchanger(Copier):
    """Copies a loop's body. Views are made anew at each use, of the buffer that is current then."""

    def __init__(self, loop: scf.For, updates: list[Update], setup: Builder) -> None:
        index = loop.index.renewed({})
        self.body = Block([Index(index)])
        super().__init__(Builder(self.body), {loop.index: index})
        self.loop, self.updates, self.setup = loop, updates, setup
        self.own = set(loop.body.walk())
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
            if isinstance(op, memref.Alloca) and op.result in self.values:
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
        skipped = {each.output for each in self.updates if each.kernel is not each.copy}
        if isinstance(op, VIEWS) or is_shape_buffer(op):
            return ()
        if isinstance(op, memref.Alloc):
            return () if op.result in skipped else (self._take(op.result.memref, op.reason),)
        if isinstance(op, memref.Dealloc):
            if op.memref not in skipped:
                self._release(self.value(buffer_under(op.memref)))
            return ()
        if not isinstance(op, lmhlo.Fusion):
            return super().copy(op)
        ending = [each for each in self.updates if each.copy is op]
        results = () if ending and not op.reach else self._kernel(op)
        for update in ending:
            self._exchange(update)
        return results

    def _kernel(self, op: lmhlo.Fusion) -> Values:
        diverted = {
            each.output: self._view(each.target, self.idle[each.field])
            for each in self.updates
            if each.kernel is op
        }
        is_late = bool(op.reach) and not diverted
        if is_late:
            (target,) = op.outputs
            diverted[target] = self._take(MemRef(target.shape, target.element), _STORED_LATE)
        inputs = tuple(map(self.value, op.inputs))
        outputs = tuple(diverted.get(view) or self.value(view) for view in op.outputs)
        body = Copier(self.build, self.sizes).region(op.body)
        results = self.build.emit(lmhlo.Fusion(inputs, outputs, body).because(op.reason))
        if is_late:
            copy(self.build, outputs[0], self.value(target), _STORED_LATE)
            self._release(outputs[0])
        return results

    def _exchange(self, update: Update) -> None:
        field, box = update.field, box_of(update.target, writes=True)
        writes = {x for op in self.loop.body.walk() for x in boxes_of(op) if x.writes} - {box}
        for face in _faces_around(box, field):
            if all(are_apart(face, each) for each in writes):
                _copy_face(self.setup, face, field, self.shadows[field])
            elif not self._is_overwritten(face, update):
                _copy_face(self.build, face, self.values[field], self.idle[field])
        self.values[field], self.idle[field] = self.idle[field], self.values[field]

    def _is_overwritten(self, face: Access, update: Update) -> bool:
        """Whether the rest of the step assigns to all of a face before anything reads it."""
        ops = self.loop.body.ops
        exchanges = {each.copy for each in self.updates if each.field is update.field}
        for op in ops[ops.index(update.copy) + 1 :]:
            reads = (x for each in (op, *op.nested()) for x in boxes_of(each) if not x.writes)
            if op in exchanges or not all(are_apart(face, each) for each in reads):
                return False
            filled = boxes_of(op) if isinstance(op, lmhlo.Store) else []
            if isinstance(op, lmhlo.Fusion):
                filled = [box_of(view) for view in op.outputs if _is_box(view)]
            if any(_covers(each, face) for each in filled):
                return True
        return False


def _copy_face(build: Builder, face: Access, source: Value, target: Value) -> None:
    views = (
        build(memref.Subview(x, face.offsets, face.sizes, face.strides)) for x in (source, target)
    )
    copy(build, next(views), next(views), _BORDER)
