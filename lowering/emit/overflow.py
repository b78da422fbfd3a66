"""Checks that an array's number of elements fits in 64 bits.

Sizes wrap around, and a flattened array's size is a product. Wrapped, it would make a buffer
smaller than the loops that fill it, or cut short the loop over an array that is never stored.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from ...ir.builder import Builder
from ...ir.dialects import lmhlo, memref
from ...ir.numbers import Number
from ...ir.sizes import (
    SHALLOW,
    Application,
    Atom,
    Size,
    fits_i64,
    floordiv,
    inner_first,
    maximum,
    mod,
    product,
    terms_of,
)
from ...ir.types import F64

_TOO_BIG = (
    "array is too big; `arr.size * arr.dtype.itemsize` is larger than the maximum possible size."
)


def check_allocation(build: Builder, op: memref.Alloc) -> None:
    """The back end multiplies the extents with care, so only each by itself is in question."""
    _check(build, (extent for extent in op.shape if not isinstance(extent, int)))


def check_kernel(build: Builder, op: lmhlo.Fusion) -> None:
    """An array with as many elements as one of the kernel's buffers is known to be possible."""
    stored = {product(buffer.shape) for buffer in op.operands}
    shapes = dict.fromkeys(value.shape for each in op.body.ops for value in each.results)
    _check(build, (count for count in map(product, shapes) if count not in stored))


def _check(build: Builder, counts: Iterable[Size]) -> None:
    for count in dict.fromkeys(counts):
        if not fits_i64(count):
            is_possible = _as_float(build, count) < 2.0**63
            build.emit(lmhlo.Assert(is_possible.value, (), ValueError, _TOO_BIG))


def _as_float(build: Builder, size: Size) -> Number:
    """A size in floating point, which rounds where integers would wrap."""
    wide: dict[Atom, Number] = {}

    def factor(atom: Atom) -> Number:
        return wide[atom] if atom in wide else Number.of_size(build, atom).to(F64)

    def polynomial(size: Size) -> Number:
        terms = (
            functools.reduce(operator.mul, map(factor, atoms), Number.constant(build, k, F64))
            for atoms, k in terms_of(size).items()
        )
        return functools.reduce(operator.add, terms)

    for part in inner_first(size, _is_taken_whole):
        left, right = polynomial(part.left), polynomial(part.right)
        if part.function is floordiv:
            wide[part] = (left / right.at_least(1)).call("floor")
        else:
            wide[part] = left.at_least(right) if part.function is maximum else left.at_most(right)
    return polynomial(size)


def _is_taken_whole(part: Application) -> bool:
    """To look into deep sizes at each use would make the code grow with the program's square."""
    is_exact = fits_i64(part.left) and fits_i64(part.right)
    return is_exact or part.function is mod or part.nesting > SHALLOW
