"""Compare the magnitude of a complex number without its square root, as in `abs(z) < 2`."""

from __future__ import annotations

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import lmhlo, mhlo
from ...ir.rewrite import Rules

rules = Rules()

_MIRRORED = {"LT": "GT", "LE": "GE", "GT": "LT", "GE": "LE"}


@rules.rule(mhlo.Compare)
def compare_magnitude_by_squares(op: mhlo.Compare, build: Builder) -> Value | None:
    if op.total_order or op.direction not in _MIRRORED or not op.result.shape:
        return None
    sides = (op.lhs, op.rhs, op.direction), (op.rhs, op.lhs, _MIRRORED[op.direction])
    for length, limit, direction in sides:
        match length.producer:
            case mhlo.Elementwise(primitive=mhlo.ABS, inputs=[z]) if z.element.kind == "c":
                return build(lmhlo.CompareMagnitude(z, limit, direction))
    return None
