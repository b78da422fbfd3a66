"""A function as a tree of steps, each of which is either in a region or run by Python."""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import field

from ...ir.support.records import entity
from ..syntax import scopes
from ..syntax.definitions import Definition
from ..syntax.flattening import Flattener, placed
from ..syntax.liveness import Continuations
from ..syntax.scopes import Loop, all_nodes, blocks_of, own_nodes

_WORK = (ast.BinOp, ast.AugAssign, ast.Call, ast.Subscript, ast.Compare, ast.UnaryOp)
_PYTHONS_OWN = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Import, ast.ImportFrom, ast.Raise)


@entity
class Step:
    """`node` is traced, and `form` is run, with `blocks` in place of its own.

    They are a part of `statement`. Steps are numbered in the order of the text, so those within
    this one are before `end`.
    """

    node: ast.stmt
    form: ast.stmt
    statement: ast.stmt
    parent: Step | None
    block: list[Step]
    number: int
    end: int = 0
    blocks: list[list[Step]] = field(default_factory=list)
    # All steps of the statement.
    group: list[Step] = field(default_factory=list)

    def outward(self) -> Iterator[Step]:
        step: Step | None = self
        while step:
            yield step
            step = step.parent

    @property
    def call(self) -> ast.Call | None:
        value = self.node.value if isinstance(self.node, ast.Assign | ast.Expr) else None
        return value if isinstance(value, ast.Call) else None

    @property
    def is_lookup(self) -> bool:
        """Whether this only finds, for a later step, what a name or an attribute stands for."""
        value = self.node.value if isinstance(self.node, ast.Assign) else None
        return self is not self.group[-1] and isinstance(value, ast.Name | ast.Attribute)

    @functools.cached_property
    def has_work(self) -> bool:
        return any(isinstance(node, _WORK) for node in all_nodes(self.node))


class Outline:
    def __init__(self, source: Definition) -> None:
        self.definition = definition = Definition(source.node, source.code)
        definition.body = source.body
        shared = definition.always_live & definition.locals
        definition.cells = shared.union(source.code.co_freevars)
        definition.locals -= shared
        self.steps: list[Step] = []
        self._step_of: dict[ast.AST, Step] = {}
        self._flattener = Flattener(definition.locals)
        self.body = self._block(definition.body, None)
        definition.locals = definition.locals.union(self._flattener.temporaries)
        own = list(own_nodes(*definition.body))
        deleted = (x for x in own if isinstance(x, ast.Delete | ast.ExceptHandler))
        unset = definition.live.before[definition.body[0]].difference(definition.parameters)
        self.maybe_unbound = unset | scopes.bound_in(*deleted)

    def _block(self, statements: Sequence[ast.stmt], parent: Step | None) -> list[Step]:
        block, live = list[Step](), self.definition.live
        for statement in statements:
            parts, group = self._flattener.flatten(statement), list[Step]()
            if len(parts) > 1:
                live.analyze([x for x, _ in parts], live.after[statement], live.around[statement])
            for node, origin in parts:
                step = Step(node, self._form(node), statement, parent, block, len(self.steps))
                step.group = group
                for steps in (self.steps, block, group):
                    steps.append(step)
                step.blocks = [self._block(each, step) for each in blocks_of(step.form)]
                step.end = len(self.steps)
                self._claim(step, origin, node)
        return block

    def _form(self, node: ast.stmt) -> ast.stmt:
        """The test of a `while` goes into its body, where it can be a part of a region."""
        if not isinstance(node, ast.While) or node.orelse or isinstance(node.test, ast.Constant):
            return node
        test = placed(ast.If(node.test, [ast.Pass()], [ast.Break()]), node.test)
        (form := copy.copy(node)).body = [test, *node.body]
        form.test, live = placed(ast.Constant(True), node.test), self.definition.live
        around = Continuations(live.after[node], live.at_head[node], live.around[node].always)
        live.analyze([test], live.before[node.body[0]], around)
        return form

    def _claim(self, step: Step, *roots: ast.AST) -> None:
        """Give a step those of the nodes that no earlier or inner step has."""
        pending = list(roots)
        while pending:
            node = pending.pop()
            if node not in self._step_of or node in roots:
                self._step_of[node] = step
                pending += ast.iter_child_nodes(node)

    def step_of(self, node: ast.stmt | ast.expr) -> Step | None:
        """A statement that a trace has flattened has new nodes, which lie where the old did."""
        if node in self._step_of:
            return self._step_of[node]
        around = (step for step in reversed(self.steps) if _lies_in(node, step.node))
        return next(around, None)

    def is_pythons_own(self, step: Step) -> bool:
        """Whether no region could hand back what a step does."""
        nodes = own_nodes(step.node)
        deleted = scopes.bound_in(*(each for each in nodes if isinstance(each, ast.Delete)))
        is_seen = deleted & self.definition.live.after[step.node]
        return isinstance(step.node, _PYTHONS_OWN) or bool(is_seen)


def _lies_in(node: ast.stmt | ast.expr, outer: ast.stmt) -> bool:
    first = outer.lineno, outer.col_offset
    last = outer.end_lineno or 0, outer.end_col_offset or 0
    return first <= (node.lineno, node.col_offset) < last


def code_of(steps: Sequence[Step]) -> list[ast.stmt]:
    """Consecutive steps as statements: the user's own, where all of its steps are among them."""
    code = []
    for step in steps:
        if not (steps[0].number <= step.group[0].number and step.group[-1].end <= steps[-1].end):
            code.append(step.node)
        elif step is step.group[-1]:
            code.append(step.statement)
    return code


def jumps_out_of(*statements: ast.stmt, is_in_loop: bool = False) -> set[type[ast.stmt]]:
    jumps: set[type[ast.stmt]] = set()
    for node in statements:
        if isinstance(node, ast.Return if is_in_loop else ast.Return | ast.Break | ast.Continue):
            jumps.add(type(node))
        for block in blocks_of(node):
            is_body = isinstance(node, Loop) and block is node.body
            jumps |= jumps_out_of(*block, is_in_loop=is_in_loop or is_body)
    return jumps
