"""MHLO's ops, for what NumPy has no name for. StableHLO's specification defines each of them.

Within `sw.jit` a builder adds its op to the trace. Elsewhere it interprets the op at once.
"""

import typing as _typing

from ..ir.dialects.mhlo import ConvDimensionNumbers
from ..ir.host.targets import infeed_queue, outfeed_queue, register_custom_call
from . import _elementwise
from ._control import call, case, get_tuple_element, if_, tuple, while_
from ._elementwise import bitcast_convert, clamp, compare, convert, reduce_precision, select
from ._host import after_all, create_token, custom_call, infeed, outfeed, rng, rng_bit_generator
from ._indexed import gather, scatter
from ._linalg import cholesky, convolution, dot_general, fft, triangular_solve
from ._movement import (
    broadcast_in_dim,
    concatenate,
    constant,
    dynamic_slice,
    dynamic_update_slice,
    iota,
    optimization_barrier,
    pad,
    reshape,
    reverse,
    slice,
    transpose,
)
from ._reductions import reduce, reduce_window, select_and_scatter, sort, top_k

__all__ = [
    "ConvDimensionNumbers",
    "after_all",
    "bitcast_convert",
    "broadcast_in_dim",
    "call",
    "case",
    "cholesky",
    "clamp",
    "compare",
    "concatenate",
    "constant",
    "convert",
    "convolution",
    "create_token",
    "custom_call",
    "dot_general",
    "dynamic_slice",
    "dynamic_update_slice",
    "fft",
    "gather",
    "get_tuple_element",
    "if_",
    "infeed",
    "infeed_queue",
    "iota",
    "optimization_barrier",
    "outfeed",
    "outfeed_queue",
    "pad",
    "reduce",
    "reduce_precision",
    "reduce_window",
    "register_custom_call",
    "reshape",
    "reverse",
    "rng",
    "rng_bit_generator",
    "scatter",
    "select",
    "select_and_scatter",
    "slice",
    "sort",
    "top_k",
    "transpose",
    "triangular_solve",
    "tuple",
    "while_",
]

# `add`, `exponential`, `and_`, `erf` and the rest come from the table of elementwise ops.
globals().update(_elementwise.FUNCTIONS)
__all__ += _elementwise.FUNCTIONS

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Callable[..., _typing.Any]: ...
