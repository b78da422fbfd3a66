"""`np.repeat` with a count for each element, as runs that are written one after another."""

from __future__ import annotations

import dataclasses

import numpy as np

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.dialects.searches import ExpandRuns, SearchSorted
from ...ir.rewrite import Rules
from ...ir.types import I64

rules = Rules()


def _counts_up(value: Value) -> bool:
    op = value.producer
    if isinstance(op, mhlo.Constant) and op.value.ndim == 1:
        return bool((op.value == np.arange(len(op.value))).all())
    return isinstance(op, mhlo.Iota) and len(op.shape) == 1 and op.element is I64


@rules.rule(SearchSorted)
def search_for_each_position_to_runs(op: SearchSorted, build: Builder) -> Value | None:
    """The answer changes only at the table's entries, as the source of `np.repeat` does."""
    if not (op.after_equals and op.keys.element is I64 and _counts_up(op.keys)):
        return None
    return build(
        ExpandRuns(build(mhlo.Iota((op.table.shape[0] + 1,), I64, 0)), op.table, *op.keys.shape)
    )


@rules.rule(mhlo.Gather)
def gather_of_runs_to_runs(op: mhlo.Gather, build: Builder) -> Value | None:
    runs = op.start_indices.producer
    if not isinstance(runs, ExpandRuns) or not _counts_up(runs.operand):
        return None
    is_plain = op.start_index_map == (0,) and op.index_vector_dim == 1 and not op.offset_dims
    reaches_all = runs.operand.shape[0] == runs.ends.shape[0] + 1
    if not (is_plain and reaches_all and 0 not in op.operand.shape and len(op.operand.shape) == 1):
        return None
    return build(dataclasses.replace(runs, operand=op.operand))
