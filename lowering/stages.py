"""Stages 2 to 6, each as the passes that it runs. A pass that gives nothing works in place."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..ir.core import Function
from ..ir.dialects import memref
from . import selections, vectorize
from .bufferize import bufferize
from .dead_carries import remove_dead_carries
from .expand_memrefs import expand_memrefs
from .fuse import fuse
from .hoist import hoist_invariants
from .legalize import legalize
from .loops import lower_to_loops
from .merge_kernels import merge_kernels
from .recurrences import carry_stored_elements
from .siblings import merge_sibling_reductions
from .simplify import keep_computed_results, simplify
from .sink import sink_into_branches

__all__ = ["PASSES", "expand", "fuse", "lower_to_loops", "optimize", "to_buffers"]

rewrite = simplify + legalize + selections.rules + vectorize.rules


def optimize(function: Function) -> Function:
    function = rewrite(keep_computed_results(function))
    remove_dead_carries(function)
    hoist_invariants(function.body)
    sink_into_branches(function.body)
    merge_sibling_reductions(function.body)
    return function


def to_buffers(function: Function) -> Function:
    function = bufferize(function)
    merge_kernels(function)
    carry_stored_elements(function.body)
    return function


def expand(function: Function) -> Function:
    return expand_memrefs(function) if function.find(memref.Reshape) else function


class Pass(NamedTuple):
    """A pass as `stridewise opt` runs it, on a function and the bits of a vector."""

    takes: str
    run: Callable[[Function, int], Function]


PASSES = {
    "canonicalize": Pass("tensors", lambda function, _: simplify(function)),
    "legalize": Pass("tensors", lambda function, _: (simplify + legalize)(function)),
    "simplify": Pass("the mhlo stage", lambda function, _: optimize(function)),
    "fuse": Pass("what simplify gives", lambda function, _: fuse(function)),
    "bufferize": Pass("what fuse gives", lambda function, _: to_buffers(function)),
    "lower-to-loops": Pass("the lhlo stage", lambda function, bits: lower_to_loops(function, bits)),
    "expand-memrefs": Pass("buffers", lambda function, _: expand(function)),
}
