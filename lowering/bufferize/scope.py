"""Where each tensor of a block lives, what is still needed, and who may write where."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ...ir.analysis import captured_by, last_uses
from ...ir.builder import Builder, Copier
from ...ir.core import Block, Function, Op, Value
from ...ir.dialects import lmhlo, memref, mhlo
from ...ir.sizes import is_at_most
from ...ir.support.dispatch import Dispatched
from ...ir.support.records import entity
from ...ir.types import MemRef, Tensor

LARGEST_REGISTER_ARRAY = 256  # Bytes.
_ORIGINAL_STAYS = "the copy is written to, and the original must not change"
_SETTLES = "the new contents go back into the array that they belong to"


@entity
class Buffer:
    """One allocation. The caller's own arrays take only the writes that were meant for them."""

    memref: Value
    is_callers: bool = False


class Placed(NamedTuple):
    """A view of a buffer. It is whole if it shows each of the buffer's elements exactly once."""

    memref: Value
    buffer: Buffer
    is_whole: bool = True


@Dispatched
def bufferize_op(op: Op, scope: Scope) -> None:
    """Emit an op on buffers and place its results. An op on scalars is only copied."""
    if any(value.shape for value in op.operands + op.results):
        raise NotImplementedError(f"{op.name} cannot be bufferized")
    copier = Copier(scope.build)
    copier.values = scope.values
    copy = op.rebuilt(copier.value, {}, copier.region)
    scope.values.update(zip(op.results, scope.build.emit(copy), strict=True))


class Scope:
    lower_callee: Callable[[Function], Function]

    def __init__(self, build: Builder, block: Block, outer: Scope | None = None) -> None:
        self.build, self.block = build, block
        self.values: dict[Value, Value] = outer.values if outer else {}
        self.callers: set[Value] = outer.callers if outer else set()
        if outer:
            self.lower_callee = outer.lower_callee
        self.placed: dict[Value, Placed] = {}
        self.writable: set[Buffer] = set()
        self.owned: dict[Buffer, None] = {}
        self.position = 0
        self.armed: mhlo.ArmExit | None = None
        self._last_use = last_uses(block)
        self._dying: dict[int, list[Value]] = defaultdict(list)
        for value, position in self._last_use.items():
            self._dying[position].append(value)
        self._residents: dict[Buffer, dict[Value, None]] = defaultdict(dict)
        for value in captured_by(block) if outer else ():
            if outer and value.shape:
                self.place(value, outer.placed[value])

    def run(self) -> None:
        self._retire(self.block.arguments, before=0)
        for position, op in enumerate(self.block.ops):
            self.position = position
            self.build.location = op.location
            bufferize_op(op, self)
            self._retire(op.results, before=self.position + 1)
        self.position = len(self.block.ops)

    def _retire(self, values: Iterable[Value], before: int) -> None:
        """Forget the values that have had their last use, and release the buffers left empty."""
        for value in [*values, *self._dying.pop(before - 1, ())]:
            if value in self.placed and self._last_use.get(value, -1) < before:
                self._residents[self.placed[value].buffer].pop(value, None)
        for buffer in [buffer for buffer in self.owned if not self._residents[buffer]]:
            self._release(buffer)

    def _release(self, buffer: Buffer) -> None:
        del self.owned[buffer]
        self.build.emit(memref.Dealloc(buffer.memref))

    def release_all(self) -> None:
        for buffer in list(self.owned):
            self._release(buffer)

    @property
    def next_op(self) -> Op | None:
        return next(iter(self.block.ops[self.position + 1 : self.position + 2]), None)

    def is_last_use(self, value: Value, ahead: int = 0) -> bool:
        return self._last_use.get(value, -1) <= self.position + ahead

    def postpone(self, values: Iterable[Value]) -> None:
        """Keep values until the next op, which does the present one's work."""
        for value in values:
            self._last_use[value] = max(self._last_use[value], self.position + 1)
            self._dying[self.position + 1].append(value)

    def needed_in(self, buffer: Buffer, also: Collection[Value] = ()) -> list[Value]:
        """The values in a buffer that are used after the present op, or are among `also`."""
        residents = self._residents[buffer]
        return [value for value in residents if value in also or not self.is_last_use(value)]

    def operand(self, value: Value) -> Value:
        return self.placed[value].memref if value.shape else self.values[value]

    def place(self, value: Value, placed: Placed) -> None:
        if value in self.placed:
            self._residents[self.placed[value].buffer].pop(value, None)
        self.placed[value] = placed
        self._residents[placed.buffer][value] = None

    def adopt(self, allocation: Value) -> Placed:
        """Take ownership of a buffer."""
        buffer = Buffer(allocation)
        self.owned[buffer] = None
        self.writable.add(buffer)
        return Placed(allocation, buffer)

    def allocate(self, type: Tensor | MemRef, reason: str) -> Placed:
        return self.adopt(self.build(memref.Alloc(type.shape, type.element.stored).because(reason)))

    def in_registers(self, type: Tensor) -> Placed | None:
        """A home on the stack for a tiny array, from which LLVM can move it to registers."""
        if not is_at_most(type.shape, LARGEST_REGISTER_ARRAY / type.element.dtype.itemsize):
            return None
        buffer = Buffer(self.build(memref.Alloca(type.shape, type.element.stored)))
        self.writable.add(buffer)
        return Placed(buffer.memref, buffer)

    def copy_to(self, source: Value, target: Value, reason: str) -> None:
        body = self.build.region([Tensor(target.shape, source.element)], lambda same: [same])
        self.build.emit(lmhlo.Fusion((source,), (target,), body).because(reason))

    def copied(self, value: Value, reason: str) -> Placed:
        copy = self.allocate(value.tensor, "it holds a copy")
        if isinstance(fill := value.producer, mhlo.Fusion) and _is_fill(fill):
            scalars = tuple(map(self.operand, fill.inputs))
            body = Copier(self.build).region(fill.body)
            self.build.emit(lmhlo.Fusion(scalars, (copy.memref,), body))
        else:
            self.copy_to(self.placed[value].memref, copy.memref, reason)
        return copy

    def claim(self, value: Value, in_place: bool, also_needed: Collection[Value] = ()) -> Placed:
        """Memory that holds a value and may be overwritten: its own if possible, or else a copy.

        With `in_place` it is the old contents that move, wherever they are still needed.
        """
        placed = self.placed[value]
        needed = self.needed_in(placed.buffer, also_needed)
        if placed.buffer not in self.writable or not placed.is_whole:
            return self.copied(value, _ORIGINAL_STAYS)
        if not in_place and (
            placed.buffer.is_callers or any(self.placed[other].is_whole for other in needed)
        ):
            return self.copied(value, _ORIGINAL_STAYS)
        self._move_out(needed)
        return placed

    def vacate(self, value: Value) -> None:
        """Let a value's buffer be passed on, if only views of its parts are needed afterwards."""
        if self.can_give(placed := self.placed[value]):
            needed = self.needed_in(placed.buffer)
            if not any(self.placed[other].is_whole for other in needed):
                self._move_out(needed)

    def _move_out(self, needed: list[Value]) -> None:
        for other in needed:
            self.place(other, self.copied(other, "the old contents are needed after a write"))
        if self.armed and not set(needed).isdisjoint(self.armed.state):
            self.arm(self.armed)

    def arm(self, op: mhlo.ArmExit) -> None:
        """Point an exit at where its state is now."""
        self.armed = op
        self.build.emit(mhlo.ArmExit(tuple(map(self.operand, op.state)), op.number, op.types))

    def can_give(self, placed: Placed) -> bool:
        """Whether a view can pass for a buffer of its own, as results and carries must."""
        type = placed.memref.memref
        return (
            placed.buffer in self.owned and placed.is_whole and type.is_dense and type.offset == 0
        )

    def give(self, placed: Placed) -> Value:
        """Give up ownership of a buffer."""
        del self.owned[placed.buffer]
        self.writable.discard(placed.buffer)
        return self.plain(placed)

    def plain(self, placed: Placed) -> Value:
        """A dense view that starts where its buffer does, with no layout in its type."""
        type = MemRef(placed.memref.shape, placed.memref.element)
        if placed.memref.type == type:
            return placed.memref
        return self.build(memref.ReinterpretCast(placed.memref, 0, type.shape, type.strides, type))

    def give_away(self, value: Value) -> Value:
        """A result of the block, in a buffer that the receiver will own."""
        if not value.shape:
            return self.values[value]
        placed = self.placed[value]
        reason = "what is returned or passed on needs memory of its own"
        return self.give(placed if self.can_give(placed) else self.copied(value, reason))

    def settle(self, destinations: list[tuple[Value, Placed]]) -> None:
        """End the block with each value in its home, where in-place writes have usually left it."""
        homes = {home.buffer for _, home in destinations}
        moves = []
        for value, home in destinations:
            placed = self.placed[value]
            if placed.buffer is not home.buffer or not _is_same_view(placed, home):
                is_in_the_way = placed.buffer in homes
                moves.append((self.copied(value, _SETTLES) if is_in_the_way else placed, home))
        for placed, home in moves:
            self.copy_to(placed.memref, home.memref, _SETTLES)
        self.release_all()


def _is_fill(kernel: mhlo.Fusion) -> bool:
    """Arrays of zeros are merged into one, which is quicker to fill again than to copy."""
    only_spreads = all(isinstance(op, mhlo.BroadcastInDim) for op in kernel.body.ops)
    return only_spreads and len(kernel.results) == 1 and not any(x.shape for x in kernel.inputs)


def _is_same_view(one: Placed, other: Placed) -> bool:
    left, right = one.memref.memref, other.memref.memref
    return left.offset == right.offset and all(
        size == 1 or a == b
        for size, a, b in zip(left.shape, left.strides, right.strides, strict=True)
    )
