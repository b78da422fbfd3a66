"""What one element of each op costs in vector instructions, for fusion and schedules."""

from ...ir.core import Op
from ...ir.dialects import lmhlo, mhlo
from ...ir.dialects.bases import View
from ...ir.support.dispatch import Dispatched


@Dispatched
def cost(op: Op) -> int:
    """The work in one element of the result, apart from that of the elements that it reads."""
    return 0 if isinstance(op, View) else 1


@cost.register
def _(op: mhlo.Elementwise) -> int:
    if op.primitive is mhlo.POWER and mhlo.constant_value(op.inputs[1]) in range(5):
        return 3
    is_complex = op.inputs[0].element.kind == "c"
    return op.primitive.cost * (4 if is_complex else 1)


@cost.register
def _(op: lmhlo.CompareMagnitude) -> int:
    return 10
