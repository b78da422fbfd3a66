"""The Python function that calls a plan's regions and runs the steps between them.

Steps that no call has reached yet ask, as they come, whether a region starts with them. The next
driver has the answers built in, and the user's own statements wherever nothing is compiled.
"""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Iterable, Iterator, Sequence
from types import CellType, FunctionType
from typing import Protocol

from ..syntax import scopes
from ..syntax.definitions import bare
from ..syntax.flattening import assign, name, placed
from ..syntax.scopes import Loop, blocks_of, bound_in
from ..syntax.source import compiled_within
from .calling import (
    HELPERS,
    assigned,
    closure,
    compare,
    entered,
    is_none,
    item,
    jumped,
    jumps,
    tidied,
)
from .regions import Entry, Region
from .steps import Outline, Step, code_of

# A step's number plus this is beyond all steps. `Run.at` gives it, plus a `Jump`, for a jump.
BEYOND = 1 << 24


class Decisions(Protocol):
    """What a driver is made from. Its code also calls `begin`, `callee`, `reach` and `leave`."""

    outline: Outline
    in_python: list[bool]
    regions: dict[Step, Region]

    def is_worth_exploring(self, steps: Sequence[Step]) -> bool: ...
    def has_helper(self, step: Step) -> bool: ...


class Driver:
    def __init__(self, plan: Decisions) -> None:
        self._plan, self._definition = plan, plan.outline.definition
        self._entries: list[Entry] = []
        self._explored: list[Step] = []
        body, source = self._block(plan.outline.body), self._definition.node
        if self._explored:
            leave = ast.Expr(_call(".plan", "leave"))
            begin = assign(".run", _call(".plan", "begin", closure(self._variables())))
            body = [placed(x, body[0]) for x in (begin, ast.Try(body, [], [], [leave]))]
        assert isinstance(source, scopes.Callable)
        kind = type(source) if isinstance(source, ast.AsyncFunctionDef) else ast.FunctionDef
        node = placed(kind("driver", bare(source.args), body, []), source)
        node.lineno = min(self._definition.code.co_firstlineno, node.lineno)
        hidden = {".plan": plan, ".python": plan.in_python, ".entries": self._entries}
        hidden |= HELPERS
        like = self._definition.code
        self._code = compiled_within(tidied(node, like), [*like.co_freevars, *hidden], like)
        self._cells = {key: CellType(value) for key, value in hidden.items()}

    def of(self, function: FunctionType) -> FunctionType:
        """The driver for one of the closures of the plan's code."""
        own = zip(self._definition.code.co_freevars, function.__closure__ or (), strict=True)
        cells = tuple(map((dict(own) | self._cells).__getitem__, self._code.co_freevars))
        driver = FunctionType(self._code, function.__globals__, None, function.__defaults__, cells)
        driver.__name__, driver.__qualname__ = function.__name__, function.__qualname__
        driver.__kwdefaults__ = function.__kwdefaults__
        return driver

    def _variables(self) -> list[str]:
        definition = self._definition
        nodes = [node for step in self._explored for node in (step.node, step.statement)]
        used = bound_in(*nodes).union(*map(definition.reads, nodes))
        return sorted(used & (definition.locals | definition.cells))

    def _block(self, block: Sequence[Step], is_explored: bool = False) -> list[ast.stmt]:
        plan, code, position = self._plan, list[ast.stmt](), 0
        while position < len(block):
            step = block[position]
            if region := plan.regions.get(step):
                steps, made = region.steps, [self._region(region)]
            elif not plan.in_python[step.number]:
                rest = itertools.islice(block, position, None)
                steps = list(itertools.takewhile(self._is_open, rest))
                made = self._unreached(steps, is_explored)
            elif step is step.group[0] and all(map(self._is_plain, step.group)):
                code.append(step.statement)
                position += len(step.group)
                continue
            else:
                steps, made = [step], [self._python(step, is_explored)]
            code += (placed(each, step.node) for each in (*made, *_release(steps)))
            position += len(steps)
        return code

    def _is_open(self, step: Step) -> bool:
        return not self._plan.in_python[step.number] and step not in self._plan.regions

    def _is_plain(self, step: Step) -> bool:
        plan, within = self._plan, self._plan.outline.steps[step.number : step.end]
        return all(plan.in_python[each.number] and not plan.has_helper(each) for each in within)

    def _region(self, region: Region) -> ast.stmt:
        stretch, entry = region.stretch, item(".entries", len(self._entries))
        self._entries.append(region.entry)
        result = entered(stretch, entry, self._plan.outline.maybe_unbound)
        done: list[ast.stmt] = [assign(x, ast.Constant(None)) for x in region.dropped]
        done += [*assigned(stretch), *jumped(stretch, self._is_bare)]
        return ast.If(is_none(result), stretch.body, done)

    @property
    def _is_bare(self) -> bool:
        """Whether a `return` may have no value."""
        definition = self._definition
        return definition.is_generator and type(definition.node) is ast.AsyncFunctionDef

    def _unreached(self, steps: list[Step], is_explored: bool) -> list[ast.stmt]:
        if not is_explored and not self._plan.is_worth_exploring(steps):
            return [ast.Expr(_call(".plan", "reach", steps[0].number)), *code_of(steps)]
        self._explored += steps
        code: list[ast.stmt] = [restart := assign(".next", ast.Constant(0))]
        for step in steps:
            at = _call(".run", "at", step.number, steps[-1].end)
            asked = compare(ast.NamedExpr(name(".next", ast.Store), at), ast.Eq(), step.number)
            is_pythons = ast.BoolOp(ast.Or(), [item(".python", step.number), asked])
            is_due = ast.BoolOp(
                ast.And(), [compare(name(".next"), ast.LtE(), step.number), is_pythons]
            )
            code.append(placed(ast.If(is_due, [self._python(step, True)], []), step.node))
            code += (placed(each, step.node) for each in _release([step]) if step is not steps[-1])
        nodes, result = [step.node for step in steps], _call(".run", "result")
        return [*code, *jumps(nodes, name(".next"), BEYOND, result, [restart], self._is_bare)]

    def _python(self, step: Step, is_explored: bool) -> ast.stmt:
        node = copy.copy(step.form)
        if (call := step.call) and (is_explored or self._plan.has_helper(step)):
            callee = placed(_call(".plan", "callee", step.number, call.func), call)
            node.value = placed(ast.Call(callee, call.args, call.keywords), call)  # type: ignore[attr-defined]
        for field in {"handlers", "cases"}.intersection(node._fields):
            setattr(node, field, list(map(copy.copy, getattr(node, field))))
        count = len(self._explored)
        for (part, field), block in zip(scopes.block_fields(node), step.blocks, strict=True):
            setattr(part, field, self._block(block, is_explored))
        if len(self._explored) > count and isinstance(node, Loop):
            node.body.insert(0, placed(ast.Expr(_call(".run", "lap", step.number)), node))
        elif len(self._explored) > count and isinstance(node, ast.With | ast.AsyncWith):
            managers = (_call(".run", "manager", step.number, x.context_expr) for x in node.items)
            pairs = zip(managers, node.items, strict=True)
            node.items = [
                ast.withitem(placed(new, old.context_expr), old.optional_vars) for new, old in pairs
            ]
        return node


def _release(steps: Iterable[Step]) -> Iterator[ast.stmt]:
    """Python lets go of the parts of an expression once its statement is done."""
    for step in steps:
        if step is step.group[-1] and step is not step.group[0]:
            own = bound_in(*(x.node for x in step.group[:-1] if not blocks_of(x.node)))
            if temporaries := [name(each, ast.Store) for each in sorted(own)]:
                yield ast.Assign(list(temporaries), ast.Constant(None))


def _call(owner: str, method: str, *args: ast.expr | int) -> ast.Call:
    given = [ast.Constant(each) if isinstance(each, int) else each for each in args]
    return ast.Call(ast.Attribute(name(owner), method, ast.Load()), given, [])
