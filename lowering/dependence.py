"""Whether the iterations of a loop touch each other's elements of an array."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..ir.sizes import Size, Sizes, Symbol, is_nonnegative, substitute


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
