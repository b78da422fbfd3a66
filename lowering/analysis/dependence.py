"""Whether the iterations of a loop touch each other's elements of an array."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...ir.core import Op, Value
from ...ir.dialects import lmhlo, memref, scf
from ...ir.sizes import Size, Sizes, Symbol, is_nonnegative, substitute
from .buffers import VIEWS, buffer_under, repeats_no_element, touched_by


class Access(NamedTuple):
    offsets: Sizes
    sizes: Sizes
    strides: Sizes
    writes: bool

    def ends(self, axis: int) -> tuple[Size, Size]:
        first = self.offsets[axis]
        return first, first + (self.sizes[axis] - 1) * self.strides[axis]


def are_independent(
    accesses: Sequence[Access], index: Symbol, inner: Collection[Symbol] = ()
) -> bool:
    """Whether no iteration accesses what another writes. `inner` symbols differ between them."""
    later: dict[Symbol, Size] = {index: Symbol("i", index + 1, index.upper)}
    for symbol in sorted(inner, key=hash):
        later[symbol] = symbol.renewed(later)

    def are_apart(early: Access, late: Access) -> bool:
        for axis in range(len(early.offsets)):
            low, high = early.ends(axis)
            first, last = (substitute(end, later) for end in late.ends(axis))
            if is_nonnegative(first - high - 1) or is_nonnegative(low - last - 1):
                return True
        return False

    distinct = set(accesses)
    return all(are_apart(a, b) for a in distinct for b in distinct if a.writes or b.writes)


class Footprint(NamedTuple):
    """The accesses to one buffer in a loop's body, through views from outside the loop."""

    views: set[Value]
    accesses: list[Access]

    @property
    def is_written(self) -> bool:
        return any(each.writes for each in self.accesses)

    @property
    def is_exact(self) -> bool:
        """Whether different indices in the accesses are different elements."""
        return len(self.views) == 1 and all(map(repeats_no_element, self.views))


def footprints(loop: scf.For) -> dict[Value, Footprint]:
    """For each buffer that outlasts an iteration."""
    ops = list(loop.body.walk())
    own = {value for op in ops for value in op.results}
    own.update(value for op in ops for region in op.regions for value in region.arguments)
    found: dict[Value, Footprint] = defaultdict(lambda: Footprint(set(), []))
    for op in ops:
        for view, writes in touched_by(op):
            if (buffer := buffer_under(view)) not in own:
                outer, access = _access(op, view, writes, own)
                found[buffer].views.add(outer)
                found[buffer].accesses.append(access)
    return found


def carries_dependence(loop: scf.For, footprint: Footprint) -> bool:
    inner = [symbol for op in loop.body.walk() for symbol in op.defined_symbols]
    return not (footprint.is_exact and are_independent(footprint.accesses, loop.index, inner))


def _access(op: Op, view: Value, writes: bool, own: set[Value]) -> tuple[Value, Access]:
    """The view from outside the loop that an access goes through, and a box in it around that."""
    box: tuple[Sizes, Sizes, Sizes] | None = None
    if isinstance(op, lmhlo.Load | lmhlo.Store):
        box = op.index, (1,) * len(op.index), (1,) * len(op.index)
    is_viewed_again = False
    while view in own and isinstance(step := view.producer, VIEWS):
        # A cast that follows a subview of one element moves on from it, as a reversal does.
        is_left = is_viewed_again and set(step.results[0].shape) == {1}
        box = step.box[:3] if isinstance(step, memref.Subview) and not is_left else None
        view, is_viewed_again = step.source, True
    whole = (0,) * len(view.shape), view.shape, (1,) * len(view.shape)
    return view, Access(*(box or whole), writes)
