"""Small values that are computed from constants alone."""

from __future__ import annotations

import numpy as np

from .core import Value
from .sizes import all_static, product
from .types import Array

LARGEST_EVALUATED = 1024


def constant_array(value: Value, known: dict[Value, Array | None] | None = None) -> Array | None:
    known = {} if known is None else known
    if value not in known:
        known[value] = _evaluated(value, known)
    return known[value]


def _evaluated(value: Value, known: dict[Value, Array | None]) -> Array | None:
    op, count = value.producer, product(value.shape)
    if op is None or op.regions or op.has_effects or op.used_symbols or len(op.results) != 1:
        return None
    if not isinstance(count, int) or count > LARGEST_EVALUATED:
        return None
    operands = []
    for operand in op.operands:
        if (array := constant_array(operand, known)) is None:
            return None
        operands.append(array)
    with np.errstate(all="ignore"):
        result = np.asarray(op.evaluate(*operands), value.element.dtype)
    return result.reshape(all_static(value.shape))
