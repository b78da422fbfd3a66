"""Stages 2 to 6, each as the passes that it runs. A pass that gives nothing works in place."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

from ..ir.core import Function
from ..ir.dialects import func, memref
from . import selections, vectorize
from .bufferize import bufferize
from .dead_carries import remove_dead_carries
from .expand_memrefs import expand_memrefs
from .fuse import group_kernels
from .hoist import hoist_invariants
from .legalize import legalize
from .loops import lower_to_loops
from .merge_kernels import merge_kernels
from .outline import inlining, outline
from .recurrences import carry_stored_elements
from .siblings import merge_sibling_reductions
from .simplify import keep_computed_results, simplify
from .sink import sink_into_branches

__all__ = ["PASSES", "expand", "fuse", "lower_to_loops", "optimize", "to_buffers"]

rewrite = simplify + legalize + selections.rules + vectorize.rules + inlining


def optimize(function: Function) -> Function:
    function = rewrite(outline(keep_computed_results(function)))
    remove_dead_carries(function)
    hoist_invariants(function.body)
    sink_into_branches(function.body)
    merge_sibling_reductions(function.body)
    return _in_callees(optimize, function)


def fuse(function: Function) -> Function:
    return _in_callees(fuse, group_kernels(function))


def to_buffers(function: Function) -> Function:
    function = bufferize(function, functools.cache(to_buffers))
    merge_kernels(function)
    carry_stored_elements(function.body)
    return function


def expand(function: Function) -> Function:
    has_reshape = memref.Reshape in map(type, func.walk_with_callees(function.body))
    return _in_callees(expand, expand_memrefs(function)) if has_reshape else function


def _in_callees(stage: Callable[[Function], Function], function: Function) -> Function:
    """Run a stage once on each callee of a function that the stage has just made."""
    once = functools.cache(stage)
    for call in function.find(func.Call):
        call.callee = once(call.callee)
    return function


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
