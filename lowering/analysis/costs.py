"""What one element of each op costs, for the cost models of fusion and of loop nests."""

from functools import singledispatch

from ...ir.core import Op
from ...ir.dialects import mhlo
from ...ir.dialects.bases import View

# Costs are in vector instructions.
_COSTS = {
    **dict.fromkeys([mhlo.DIVIDE, mhlo.SQRT, mhlo.RSQRT], 6),
    **dict.fromkeys([mhlo.EXPONENTIAL, mhlo.EXP2, mhlo.LOGISTIC, mhlo.REMAINDER], 18),
    **dict.fromkeys([mhlo.LOG, mhlo.LOG2, mhlo.LOG10, mhlo.LOG_PLUS_ONE, mhlo.CBRT], 28),
    **dict.fromkeys([mhlo.SINE, mhlo.COSINE, mhlo.TAN, mhlo.ASIN, mhlo.ACOS, mhlo.ATAN], 32),
    **dict.fromkeys([mhlo.EXPONENTIAL_MINUS_ONE, mhlo.SINH, mhlo.COSH, mhlo.TANH], 32),
    **dict.fromkeys([mhlo.ASINH, mhlo.ACOSH, mhlo.ATANH, mhlo.ATAN2], 48),
    **dict.fromkeys([mhlo.ERF, mhlo.ERFC, mhlo.ERF_INV], 48),
    **dict.fromkeys([mhlo.POWER, mhlo.LGAMMA, mhlo.DIGAMMA, mhlo.BESSEL_I1E], 100),
    **dict.fromkeys([mhlo.ZETA, mhlo.POLYGAMMA], 2500),
}


@singledispatch
def cost(op: Op) -> int:
    """The work in one element of the result, apart from that of the elements that it reads."""
    return 0 if isinstance(op, View) else 1


@cost.register
def _(op: mhlo.Elementwise) -> int:
    if op.primitive is mhlo.POWER and mhlo.constant_value(op.inputs[1]) in range(5):
        return 3
    is_complex = op.inputs[0].element.kind == "c"
    return _COSTS.get(op.primitive, 1) * (4 if is_complex else 1)
