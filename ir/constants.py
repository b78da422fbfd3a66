"""Small values that are computed from constants alone."""

from __future__ import annotations

import numpy as np

from .core import Value
from .sizes import all_static, product
from .types import Array

LARGEST_EVALUATED = 1024


def constant_array(value: Value) -> Array | None:
    known: dict[Value, Array] = {}
    pending = [value]
    while pending:
        op, shape = pending[-1].producer, pending[-1].shape
        if op is None or op.regions or op.has_effects or op.used_symbols or len(op.results) != 1:
            return None
        if not isinstance(count := product(shape), int) or count > LARGEST_EVALUATED:
            return None
        if missing := [operand for operand in op.operands if operand not in known]:
            pending.append(missing[0])
            continue
        with np.errstate(all="ignore"):
            result = np.asarray(op.evaluate(*map(known.get, op.operands)), op.result.element.dtype)
        known[pending.pop()] = result.reshape(all_static(shape))
    return known[value]
