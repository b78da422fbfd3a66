"""The sizes of a host call's results: those that are sure to follow from its operands, or new."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...ir.sizes import Size, Symbol, substitute, symbols_in
from .. import capture
from ..arrays.values import as_size
from ..context import current_trace
from .catalog import COPYING_SIZES, STEADY_SIZES
from .expressions import Expression, HostObject
from .probing import Probe, Prober


def object_sizes(expression: Expression) -> list[Size] | None:
    """The sizes of the sparse matrices and the like among the operands, if they are guarded."""
    sizes: list[Size] = []
    for each in expression.objects:
        if hasattr(each.example, "dtype") and type(each) is not HostObject:
            capture.attribute_of(each, "dtype")
    for each in expression.objects:
        if type(each) is HostObject:
            if not each.is_steady and hasattr(each.example, "shape"):
                return None
        elif type(getattr(each.example, "shape", None)) is tuple:
            sizes += map(as_size, capture.attribute_of(each, "shape"))
    return sizes


def has_steady_shape(
    made: object,
    expression: Expression,
    kwargs: Mapping[str, Any],
    probe: Probe,
    others: list[Size] | None,
) -> bool:
    """Whether an object is a sparse matrix whose shape comes from no symbol, index or mask."""
    arrays = (each.value for each in expression.operands if each.box is np.ndarray)
    return (
        type(made).__module__.startswith("scipy.sparse")
        and not (others is None or symbols_in(*others) or probe.sizes)
        and ("shape" in kwargs or all(array.element.kind in "fc" for array in arrays))
    )


def foreseen_sizes(
    name: str,
    prober: Prober,
    probe: Probe,
    others: list[Size] | None,
    sizes_of: Callable[[Any], list[int]],
) -> list[Size | None]:
    """For each of `sizes_of(probe.result)`, what it is in every call, or None."""
    found = sizes_of(probe.result)
    unknown: list[Size | None] = [None] * len(found)
    if not found or others is None or symbols_in(*others):
        return unknown
    if not probe.sizes and (STEADY_SIZES.fullmatch(name) or COPYING_SIZES.fullmatch(name)):
        return list(found)
    if not COPYING_SIZES.fullmatch(name):
        return unknown
    # A second probe with other sizes tells which is copied. The callee may need some to be equal.
    values = list(dict.fromkeys(probe.sizes.values()))
    fresh = list(
        itertools.islice((n for n in itertools.count(5) if n not in values), len(probe.sizes))
    )
    distinct: dict[Symbol, Size] = dict(zip(probe.sizes, fresh, strict=True))
    tied: dict[Symbol, Size] = {key: fresh[values.index(n)] for key, n in probe.sizes.items()}
    for sizes in (distinct, tied):
        with contextlib.suppress(Exception):
            second = prober.run(sizes, probe.styles)
            pairs = zip(found, sizes_of(second.result), strict=True)
            return [_source(prober, (probe, second), pair) for pair in pairs]
    return unknown


def _source(prober: Prober, probes: tuple[Probe, Probe], found: tuple[int, int]) -> Size | None:
    for size in (found[0], *prober.sizes):
        fits = tuple(substitute(size, probe.sizes) for probe in probes) == found
        if fits and current_trace().facts.at_least(size, 0):
            return size
    return None
