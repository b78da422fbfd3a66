"""A run of steps that is compiled as one function, and what could see it fail half way."""

from __future__ import annotations

import ast
import contextlib
import dis
import functools
from collections.abc import Callable, Container, Sequence
from types import CodeType, FunctionType

from ..python import Stretch
from ..syntax.definitions import Definition
from ..syntax.scopes import Loop, blocks_of, bound_in, own_nodes, read_in
from ..syntax.source import definition_of
from .steps import Step, code_of

# What a region gives: its `Stretch`'s result, or None if Python is to run its statements this time.
Entry = Callable[..., "tuple[object, ...] | None"]


class Region:
    """`swallowing` are the `with` statements whose managers may stop an exception."""

    entry: Entry
    # It may be waiting until that would pay.
    is_compiled = False

    def __init__(
        self,
        definition: Definition,
        steps: Sequence[Step],
        namespace: dict[str, object],
        swallowing: Container[Step],
    ) -> None:
        self.steps, self.first, self.end = steps, steps[0], steps[-1].end
        around, body = list(self.first.outward())[1:], code_of(steps)
        loops = [step.node for step in around if isinstance(step.node, Loop)]
        self.stretch = stretch = Stretch(definition, body, namespace, bound_in(*loops))
        self.is_repeated = bool(loops)
        # An input that is assigned and then dead must not keep its old value alive.
        self.dropped = sorted(stretch.bound.intersection(stretch.inputs) - set(stretch.outputs))
        catching = [
            x for x in around if x in swallowing or isinstance(x.node, ast.Try | ast.TryStar)
        ]
        early = bound_in(*(body if blocks_of(body[-1]) else body[:-1]))
        stretch.is_caught = bool(catching and early & definition.live.around[body[0]].always)
        stretch.stops_interrupts = any(map(_may_stop_interrupts, catching))


def _may_stop_interrupts(step: Step) -> bool:
    if not isinstance(node := step.node, ast.Try | ast.TryStar) or node.finalbody:
        return True
    names = (read_in(each.type) if each.type else {"BaseException"} for each in node.handlers)
    return any({"KeyboardInterrupt", "BaseException"} & each for each in names)


def may_swallow(manager: object) -> bool:
    """Whether a context manager's `__exit__` could stop an exception."""
    if isinstance(manager, contextlib._GeneratorContextManager):
        source = definition_of(manager.gen.gi_code)  # type: ignore[attr-defined]
        return not source or any(type(x) is ast.ExceptHandler for x in own_nodes(*source.body))
    leave = getattr(type(manager), "__exit__", None)
    return _may_return_true(leave.__code__) if isinstance(leave, FunctionType) else leave is None


@functools.lru_cache(maxsize=256)
def _may_return_true(leave: CodeType) -> bool:
    code = list(dis.get_instructions(leave))
    results = (
        each if each.opname == "RETURN_CONST" else before
        for before, each in zip([code[0], *code], code, strict=False)
        if each.opname in ("RETURN_VALUE", "RETURN_CONST")
    )
    is_joined = any(each.opname == "RETURN_VALUE" and each.is_jump_target for each in code)
    return is_joined or any(each.opcode not in dis.hasconst or each.argval for each in results)
