"""Give each tensor a place in memory. Views cost nothing and writes are in place.

A block owns the buffers that it allocates and releases each after its last use. A write goes in
place unless something later needs the old contents. Rank-0 tensors stay values: they are registers.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from ...ir.builder import Builder
from ...ir.core import Block, Function, Returned, Value, Written
from ...ir.dialects import memref
from ...ir.sizes import Sizes, is_at_most, product, static
from ...ir.types import MemRef, Type
from . import control, exits, host, ops  # noqa: F401  (they register their rules)
from .scope import Buffer, Placed, Scope

# Stack space in bytes: for one buffer, and for all of a function's.
LARGEST_STACK_BUFFER = 2048
STACK_BUDGET = 65536


def bufferize(function: Function) -> Function:
    @functools.cache
    def once(callee: Function) -> Function:
        return _bufferize(callee, once)

    return once(function)


def _bufferize(function: Function, lower_callee: Callable[[Function], Function]) -> Function:
    build, source = Builder(Block()), function.body

    def body(*arguments: Value) -> list[Value]:
        scope = Scope(build, source)
        scope.callers, scope.lower_callee = control.callers_versions(source), lower_callee
        homes = [Placed(argument, Buffer(argument, is_callers=True)) for argument in arguments]
        for old, home in zip(source.arguments, homes, strict=True):
            if old.shape:
                scope.place(old, home)
                scope.writable.add(home.buffer)
            else:
                scope.values[old] = home.memref
        scope.run()
        outcomes = list(zip(source.results, function.roles, strict=True))
        results = [scope.give_away(value) for value, role in outcomes if isinstance(role, Returned)]
        scope.settle(
            [(value, homes[role.argument]) for value, role in outcomes if isinstance(role, Written)]
        )
        return results

    are_packed = (position in function.packed for position in range(len(source.arguments)))
    block = build.region(map(_argument_type, source.arguments, function.strides, are_packed), body)
    _move_small_buffers_to_the_stack(block)
    roles = tuple(role for role in function.roles if isinstance(role, Returned))
    return Function(function.name, block, (None,) * len(block.arguments), roles)


def _argument_type(argument: Value, strides: Sizes | None, is_packed: bool) -> Type:
    if not argument.shape:
        return argument.type
    layout = (strides, 0) if strides else None
    return MemRef(argument.shape, argument.element.stored, layout, is_packed)


def _move_small_buffers_to_the_stack(body: Block) -> None:
    """A buffer that is released by the block that allocates it does not outlive that block."""
    budget = STACK_BUDGET
    for block in [body, *(region for op in body.walk() for region in op.regions)]:
        releases = {op.memref: op for op in block.ops if isinstance(op, memref.Dealloc)}
        dropped = set()
        for position, op in enumerate(block.ops):
            if type(op) is memref.Alloc and op.result in releases:
                item_size = op.element.dtype.itemsize
                if is_at_most(op.shape, min(LARGEST_STACK_BUFFER, budget) / item_size):
                    budget -= item_size * static(product(op.shape))
                    dropped.add(releases[op.result])
                    block.ops[position] = alloca = memref.Alloca(op.shape, op.element)
                    alloca.results, alloca.location = op.results, op.location
                    op.result.producer = alloca
        block.ops = [op for op in block.ops if op not in dropped]
