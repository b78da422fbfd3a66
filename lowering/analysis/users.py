"""Which ops of a block use each value."""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from ...ir.analysis import inputs_of
from ...ir.core import Block, Op, Value

# None stands for the block's results.
Users: TypeAlias = dict[Value, list[Op | None]]


def users_in(block: Block) -> Users:
    """A loop or a branch uses whatever its regions do."""
    users: Users = defaultdict(list)
    for op in block.ops:
        for value in inputs_of(op):
            users[value].append(op)
    for value in block.results:
        users[value].append(None)
    return users
