"""Putting sizes in place of the `?` in types that were parsed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..core import require
from ..sizes import Expr, Size, Sizes, Symbol
from ..types import MemRef, Tensor, Type, sizes_of
from .tree import UNKNOWN


def count(types: Iterable[Type]) -> int:
    return sum(sizes_of(type).count(UNKNOWN) for type in types)


def filled(types: Sequence[Type], sizes: Sequence[Size]) -> list[Any]:
    require(len(sizes) == count(types), f"expected {count(types)} size expressions")
    remaining = iter(sizes)

    def fill(*entries: Size) -> Sizes:
        return tuple([next(remaining) if entry is UNKNOWN else entry for entry in entries])

    def complete(type: Type) -> Type:
        if not isinstance(type, MemRef):
            return type.with_shape(fill(*type.shape)) if isinstance(type, Tensor) else type
        shape = fill(*type.shape)
        layout = type.layout and (fill(*type.strides), fill(type.offset)[0])
        return MemRef(shape, type.element, layout, type.is_packed)

    return list(map(complete, types))


def filled_like(types: Sequence[Type], models: Sequence[Type]) -> list[Any]:
    """Each `?` is the size that the models have there, or a new symbol if they do not fit."""
    if [len(_entries(type)) for type in types] != [len(_entries(type)) for type in models]:
        return filled(types, [Symbol() for _ in range(count(types))])
    entries, sizes = ([x for type in each for x in _entries(type)] for each in (types, models))
    return filled(types, [b for a, b in zip(entries, sizes, strict=True) if a is UNKNOWN])


def _entries(type: Type) -> Sizes:
    return sizes_of(type) if isinstance(type, Tensor | MemRef) else ()


def may_be(found: Type, written: Type) -> bool:
    """Whether two types agree wherever both are static."""
    if isinstance(found, MemRef) and isinstance(written, MemRef):
        found, written = (
            MemRef(x.shape, x.element, (x.strides, x.offset)) for x in (found, written)
        )
    elif not isinstance(found, Tensor) or not isinstance(written, Tensor):
        return found == written
    pairs = zip(sizes_of(found), sizes_of(written), strict=False)
    return (found.rank, found.element) == (written.rank, written.element) and all(
        a == b or isinstance(a, Expr) or isinstance(b, Expr) for a, b in pairs
    )
