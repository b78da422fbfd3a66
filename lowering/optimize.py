"""Stage 2 as a whole."""

from __future__ import annotations

from ..ir.core import Function
from . import selections, vectorize
from .dead_carries import remove_dead_carries
from .hoist import hoist_invariants
from .legalize import legalize
from .siblings import merge_sibling_reductions
from .simplify import keep_computed_results, simplify

_rules = simplify + legalize + selections.rules + vectorize.rules


def optimize(function: Function) -> Function:
    function = _rules(keep_computed_results(function))
    remove_dead_carries(function)
    hoist_invariants(function.body)
    merge_sibling_reductions(function.body)
    return function
