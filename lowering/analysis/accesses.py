"""What a kernel computes and where it reads and writes, for one index of its loops."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...ir.core import Op, Value, Values
from ...ir.dialects import lmhlo, mhlo
from ...ir.sizes import Size, Sizes, dot, slope, symbols_in
from ...ir.support.records import record
from ...ir.types import BOOL, Element, dense_strides
from .costs import cost
from .indexing import KernelIndex, Read, loops_in, reads

# In vector instructions.
LANE_REDUCTION_COST = 16
# Up to this many scalars apart, a wider load and a shuffle beat a gather.
WIDEST_SHUFFLED_STEP = 4
# In bytes.
CACHE_LINE = 64


def part_count(element: Element) -> int:
    return 2 if element.kind == "c" else 1


@record
class Layout:
    """Where an array's elements lie. Strides and positions count real scalars, or packed bytes."""

    strides: Sizes
    element: Element
    origin: Size

    def position(self, index: Sizes) -> Size:
        return self.origin + dot(index, self.strides)


def layout_of(buffer: Value, element: Element) -> Layout:
    scale = 1 if buffer.memref.is_packed else part_count(element)
    return Layout(tuple(scale * stride for stride in buffer.memref.strides), element, 0)


def dense_layout(shape: Sizes, element: Element) -> Layout:
    return Layout(tuple(part_count(element) * step for step in dense_strides(shape)), element, 0)


def layouts_of(buffers: Values, contents: Values) -> dict[Value, Layout]:
    pairs = zip(buffers, contents, strict=True)
    return {inner: layout_of(buffer, inner.element) for buffer, inner in pairs if inner.shape}


class Work(NamedTuple):
    """Something that a kernel does at `at`: computing an element, or accessing `position`."""

    at: Sizes
    cost: int
    bits: int
    position: Size | None = None
    needs_scalar_loops: bool = False
    # Reads jump where this changes sign, so a vector must not straddle that place.
    overshoot: Size = 0
    # Whether it joins conditions that are themselves joined, as in `a & b | c`.
    joins_masks: bool = False


def access(array: Layout, index: Sizes) -> Work:
    return Work(index, 1, array.element.real.stored.bits, array.position(index))


def work_for(wanted: Iterable[Read], arrays: Mapping[Value, Layout]) -> list[Work]:
    """The work that some elements take, less what is hoisted out of the loops being planned."""
    found: list[Work] = []
    pending = list(wanted)
    seen: set[object] = set()
    while pending:
        value, at = pending.pop()
        op, bits = value.producer, value.element.real.stored.bits
        if (op or value, at) in seen or not loops_in(at):
            continue
        seen.add((op or value, at))
        if op is None:
            found.append(access(arrays[value], at))
            continue
        if isinstance(op, lmhlo.RowCache):
            row, rest = at[: op.leading_axes], at[op.leading_axes :]
            found.append(Work(at, 1, bits, dot(rest, dense_strides(value.shape[len(row) :]))))
            found.append(Work(row, 0, bits, needs_scalar_loops=True))
            if (op, row) in seen:
                continue
            seen.add((op, row))
        elif isinstance(op, lmhlo.Rotate):
            found.append(Work(at, 0, bits, at[op.axis], overshoot=op.overshoot(at)))
            pending.append(Read(op.operand, at))
            continue
        elif isinstance(op, mhlo.Iota):
            found.append(Work(at, 1, bits, at[op.iota_dimension]))
        elif isinstance(op, mhlo.Reduce):
            terms = reads(op, at) or []
            found.append(Work(at, LANE_REDUCTION_COST, bits, joins_masks=joins_masks(op)))
            # A plain sum takes no longer than loading its terms.
            if (extra := len(op.body.ops) - len(terms)) > 0:
                found.append(Work(terms[0].at, extra, bits))
            pending += terms
            continue
        else:
            found.append(Work(at, cost(op), bits, joins_masks=joins_masks(op)))
        pending += reads(op, at) or ()
    return found


def joins_masks(op: Op) -> bool:
    def is_logical(op: Op | None) -> bool:
        is_bitwise = isinstance(op, mhlo.Elementwise) and op.primitive in (mhlo.AND, mhlo.OR)
        return is_bitwise and op is not None and op.result.element is BOOL

    if op.regions:
        return any(map(joins_masks, op.nested()))
    return is_logical(op) and any(is_logical(each.producer) for each in op.operands)


def step_of(position: Size, counter: KernelIndex) -> Size | None:
    """How far a position moves with each step of a loop, or None if not evenly."""
    loaded = (s for s in symbols_in(position) if isinstance(s, KernelIndex) and s is not counter)
    return None if any(counter in s.sources for s in loaded) else slope(position, counter)
