"""`np.unique` of integers: by counting where they lie close together, as labels do."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.sizes import Size, Symbol, estimate
from ...ir.types import I64, U64, Tensor
from ..arrays.values import TracedArray, new_array, python_int
from ..context import current_trace
from ..numpy.registry import fall_back, implements
from .basics import NDArray, counted, iota, operand
from .creation import filled
from .scatter_gather import compressed, gather, scatter, true_positions

# Counting beats sorting while the table has at most this many entries for each element, or is tiny.
_ENTRIES_FOR_EACH_ELEMENT = 2
_TINY_TABLE = 256


def _by_counting(flat: NDArray, least: NDArray, length: Size) -> list[NDArray]:
    """The values, first indices, inverse and counts. Those that go unused are not computed."""
    entry = flat.astype(np.int64) - least
    counts, firsts = filled((length,), 0, np.intp), filled((length,), 0, np.intp)
    scatter(counts, [entry], operand(1), np.add)
    scatter(firsts, [entry[::-1]], iota(flat.sizes[0])[::-1])
    is_present = counts > 0
    return [
        (true_positions(is_present) + least).astype(flat.dtype),
        compressed(firsts, is_present),
        gather(np.cumsum(is_present) - 1, [entry]),
        compressed(counts, is_present),
    ]


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    **options: Any,
) -> Any:
    if not isinstance(ar, TracedArray) or ar.element.kind not in "iu" or ar.element is U64:
        return NotImplemented
    if axis is not None or options or not ar.sizes:
        return NotImplemented
    trace, flat = current_trace(), operand(ar).ravel()
    (size,), limits = flat.sizes, np.iinfo(flat.dtype)
    flags = (return_index, return_inverse, return_counts)
    wanted = [0, *(k for k, flag in enumerate(flags, 1) if flag)]
    least = flat.min(initial=limits.max).astype(np.int64)
    span = (flat.max(initial=limits.min).astype(np.int64) - least).astype(np.uint64)
    longest = _ENTRIES_FOR_EACH_ELEMENT * size + _TINY_TABLE

    def shapes(distinct: Size) -> list[tuple[Size]]:
        return [(size if k == 2 else distinct,) for k in wanted]

    def yielded(results: Any) -> list[Value]:
        pairs = zip(results, shapes(results[0].sizes[0]), strict=True)
        return [trace.reshaped_as(result.read(), shape) for result, shape in pairs]

    def count() -> list[Value]:
        results = _by_counting(flat, least, counted(span + 1, longest, _TINY_TABLE))
        return yielded([results[k] for k in wanted])

    def sort() -> list[Value]:
        results = fall_back(np.unique, (flat, *flags), {})
        return yielded(results if any(flags) else [results])

    is_dense = span < operand(python_int(longest)).astype(np.uint64)
    branches = trace.build.region((), count), trace.build.region((), sort)
    distinct = Symbol("n", 0, size, min(estimate(size), _TINY_TABLE))
    pairs = zip(shapes(distinct), wanted, strict=True)
    types = tuple(Tensor(shape, I64 if k else flat.element) for shape, k in pairs)
    values = trace.build.emit(mhlo.If(is_dense.read(), branches, types))
    results = [
        operand(new_array(value)).reshape(operand(ar).shape) if k == 2 else new_array(value)
        for k, value in zip(wanted, values, strict=True)
    ]
    return tuple(results) if any(flags) else results[0]
