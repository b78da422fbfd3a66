"""The Python function that finishes a call from a resume point.

It runs the rest of each block around the point. Once the interrupted iteration of a loop is over,
the rest of that loop is a region.
"""

from __future__ import annotations

import ast
import copy
import functools
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import CellType, FunctionType
from typing import TypeAlias, cast

from ...ir.support.tracebacks import is_stand_in
from ..capture.kinds import Missing
from ..errors import hide_own_frames
from ..exits import Position, Stop, Suspended, rest_name
from ..python import Stretch
from ..python.frames import Jump
from ..python.rests import items_from
from ..syntax.flattening import assign, name, placed
from ..syntax.scopes import blocks_of, bound_in, own_nodes
from ..syntax.source import code_of, compiled_within
from .calling import HELPERS, assigned, compare, entered, is_none, item, jumped, tidied
from .regions import Entry

# A statement, with the block that it is in.
Place: TypeAlias = tuple[Sequence[ast.stmt], ast.stmt]

_KEEP_IN_PYTHON = (ast.Yield, ast.YieldFrom, ast.Delete)


class Resumer:
    """Finishes the calls of one decorated function. `compile` gives the entry of a loop's rest."""

    def __init__(self, compile: Callable[[Stretch], Entry]) -> None:
        self._compile = compile
        self._continuations: dict[Position, _Continuation] = {}
        self._loops: dict[Hashable, tuple[Stretch, Entry]] = {}

    def resume(self, call: Suspended, error: BaseException | None = None) -> object:
        """What the function or the region gives. An `error` is raised in the innermost call."""
        position, values, cells, inner = call
        if (continuation := self._continuations.get(position)) is None:
            continuation = self._continuations[position] = _Continuation(position, self._rest)
        if position.generators:
            values = tuple(
                ((next, self.resume(cast(Suspended, x))), 0) if name in position.generators else x
                for name, x in zip(position.variables, values, strict=True)
            )
        awaited = functools.partial(self.resume, inner, error) if inner else error
        function = continuation.function(cells)
        if not isinstance(stretch := position.stretch, Stretch):
            return function(*values, awaited)
        variables: dict[str, object] = {}
        try:
            result, jump = function(*values, awaited, variables), variables[".jump"]
        except BaseException as raised:
            hide_own_frames(raised)
            result, jump = raised, Jump.RAISE
        outputs = [variables.get(each, Missing.NAME) for each in stretch.outputs]
        variables.clear()
        return *outputs, result, jump

    def _rest(self, loop: ast.For | ast.While, position: Position) -> tuple[Stretch, Entry]:
        live, namespace = position.definition.live, position.namespace
        if (key := (loop.body[0], live, id(namespace), position.cells)) not in self._loops:
            stretch = _rest_of(loop, position)
            self._loops[key] = stretch, self._compile(stretch)
        return self._loops[key]


def _rest_of(loop: ast.For | ast.While, position: Position) -> Stretch:
    definition, rest = copy.copy(position.definition), copy.copy(loop)
    live, hidden = definition.live, set[str]()
    if isinstance(rest, ast.For):
        rest.iter = _items(ast.Constant(items_from), rest)  # type: ignore[arg-type]
        hidden = {rest_name(rest)}
    live.analyze([rest], live.after[loop], live.around[loop])
    temporaries = (x for x in bound_in(rest) | definition.reads(rest) if x.startswith(".p"))
    definition.cells = frozenset(position.cells)
    definition.locals = definition.locals.union(hidden, temporaries) - definition.cells
    stretch = Stretch(definition, [rest], position.namespace, bound_in(rest) | hidden)
    # An exit from it gives back all that it needs to be entered again.
    stretch.outputs = sorted(
        {*stretch.outputs, *hidden, *stretch.bound.intersection(stretch.inputs)}
    )
    stretch.is_caught = not live.around[loop].always.isdisjoint(stretch.bound & definition.locals)
    stretch.is_rest = True
    return stretch


def _items(function: ast.expr, loop: ast.For) -> ast.expr:
    return placed(ast.Call(function, [ast.Starred(name(rest_name(loop)), ast.Load())], []), loop)


class _Continuation:
    """Its parameters are the position's variables, then the awaited call or an error or None.

    That of a stretch also takes a dict for its variables, among which `.jump` says how it ended.
    """

    def __init__(
        self,
        position: Position,
        rest_of: Callable[[ast.For | ast.While, Position], tuple[Stretch, Entry]],
    ) -> None:
        self._position, self._rest_of, self._entries = position, rest_of, list[Entry]()
        definition = position.definition
        self._stretch = stretch = cast("Stretch | None", position.stretch)
        path = next(self._paths(stretch.body if stretch else definition.body))
        body, parameters = self._from(path), [*position.variables, ".awaited"]
        if stretch:
            body, parameters = [_recording(body)], [*parameters, ".variables"]
        hidden = HELPERS | {".entries": self._entries, ".items": items_from, ".locals": locals}
        hidden[".drop_repeated_frame"] = drop_repeated_frame
        self._hidden = {key: CellType(value) for key, value in hidden.items()}
        given = ast.arguments([], list(map(ast.arg, parameters)), None, [], [], None, [])
        _Undeclarer().generic_visit(own := ast.Module(copy.deepcopy(body), []))
        body = [*self._declarations(), *own.body]
        node = ast.copy_location(ast.FunctionDef("continuation", given, body, []), definition.node)
        like = code_of(definition)
        node = ast.fix_missing_locations(tidied(node, like))
        code = compiled_within(node, [*position.cells, *hidden], like)
        self._code = code.replace(co_consts=(*code.co_consts, _MARK))
        self._plain = None if position.cells else self._made(())

    def function(self, cells: Sequence[object]) -> FunctionType:
        return self._plain or self._made(cells)

    def _made(self, cells: Sequence[object]) -> FunctionType:
        by_name = self._hidden | dict(zip(self._position.cells, cells, strict=True))
        own = cast("tuple[CellType, ...]", tuple(map(by_name.get, self._code.co_freevars)))
        return FunctionType(self._code, self._position.namespace, None, None, own)

    def _declarations(self) -> Iterator[ast.stmt]:
        position, definition = self._position, self._position.definition
        if definition.globals:
            yield ast.Global(sorted(definition.globals))
        if position.cells:
            yield ast.Nonlocal(list(position.cells))
        absent = definition.locals.difference(position.variables, position.cells)
        # These make each name a local one, and keep a generator one.
        never: list[ast.stmt] = [assign(each, ast.Constant(None)) for each in sorted(absent)]
        is_generator = definition.is_generator
        yield ast.If(
            ast.Constant(False), [*never, ast.Expr(ast.Yield()) if is_generator else ast.Pass()], []
        )
        for each in position.variables:
            is_unbound = ast.Compare(name(each), [ast.Is()], [name(".missing")])
            yield ast.If(is_unbound, [ast.Delete([name(each, ast.Del)])], [])

    def _paths(self, block: Sequence[ast.stmt]) -> Iterator[list[Place]]:
        """The ways down from a block to the position."""
        for node in block:
            if node is self._position.statement:
                yield [(block, node)]
            for inner in (*blocks_of(node), self._position.definition.parts.get(node, ())):
                yield from ([(block, node), *path] for path in self._paths(inner))

    def _from(self, path: Sequence[Place]) -> list[ast.stmt]:
        (block, node), *within = path
        first = self._around(node, within) if within else self._at(node)
        first = [each if hasattr(each, "lineno") else placed(each, node) for each in first]
        return [*first, *block[block.index(node) + 1 :]]

    def _at(self, node: ast.stmt) -> list[ast.stmt]:
        awaited, stop = placed(ast.Call(name(".awaited"), [], []), node), self._position.stop
        raising = ast.Raise(name(".awaited"))
        if stop is Stop.FAILED:
            tidy = ast.Expr(ast.Call(name(".drop_repeated_frame"), [], []))
            return [
                ast.Try([raising], [ast.ExceptHandler(None, None, [tidy, ast.Raise()])], [], [])
            ]
        if stop is Stop.BEFORE:
            return [ast.If(is_none(name(".awaited")), [ast.Pass()], [raising]), node]
        if stop is Stop.AFTER:
            return [ast.Pass()]
        field = "value" if stop is Stop.IN_CALL else "iter"
        setattr(rest := copy.copy(node), field, ast.copy_location(awaited, getattr(node, field)))
        return [rest]

    def _around(self, node: ast.stmt, within: Sequence[Place]) -> list[ast.stmt]:
        inner, block = self._from(within), within[0][0]
        if isinstance(node, ast.For | ast.While) and block is node.body:
            return [_once(inner, self._later_iterations(node))]
        if isinstance(node, ast.Try) and block is node.body:
            return [ast.Try(inner, node.handlers, node.orelse, node.finalbody)]
        if isinstance(node, ast.Try) and block is node.orelse and node.finalbody:
            return [ast.Try(inner, [], [], node.finalbody)]
        if isinstance(node, ast.With) and block is node.body:
            return [ast.With([ast.withitem(each.context_expr) for each in node.items], inner)]
        return inner

    def _later_iterations(self, loop: ast.For | ast.While) -> list[ast.stmt]:
        if self._stretch and self._stretch.is_rest and loop is self._stretch.body[0]:
            return _ending(Jump.AGAIN)
        plain = copy.copy(loop)
        if isinstance(plain, ast.For):
            plain.iter = _items(name(".items"), plain)
        if any(isinstance(each, _KEEP_IN_PYTHON) for each in own_nodes(loop)):
            return [plain]
        stretch, entry = self._rest_of(loop, self._position)
        call = entered(stretch, item(".entries", len(self._entries)), stretch.inputs)
        self._entries.append(entry)
        is_over = compare(item(".out", -1), ast.NotEq(), Jump.AGAIN)
        body = [*assigned(stretch), ast.If(is_over, [ast.Break()], [])]
        entering = ast.While(ast.UnaryOp(ast.Not(), is_none(call)), body, [])
        return [entering, ast.If(is_none(name(".out")), [plain], jumped(stretch, is_bare=False))]


def _once(body: list[ast.stmt], following: list[ast.stmt]) -> ast.stmt:
    """One iteration of a loop. The following statements run unless it ends in a `break`."""
    return ast.For(name(".once", ast.Store), ast.Constant((None,)), body, following)  # type: ignore[arg-type]


def _ending(jump: Jump) -> list[ast.stmt]:
    return [assign(".jump", ast.Constant(int(jump))), ast.Return(None)]


def _recording(body: list[ast.stmt]) -> ast.stmt:
    """A stretch's statements, which leave their variables and their jump in `.variables`."""
    start = assign(".jump", ast.Constant(int(Jump.RETURN)))
    loop = _once([*body, *_ending(Jump.NONE)], _ending(Jump.CONTINUE))
    update = ast.Attribute(name(".variables"), "update", ast.Load())
    record = ast.Expr(ast.Call(update, [ast.Call(name(".locals"), [], [])], []))
    return ast.Try([start, loop, *_ending(Jump.BREAK)], [], [], [record])


class _Undeclarer(ast.NodeTransformer):
    """A continuation declares its names at its start, and a shared one may have no annotation."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.AnnAssign) and node.value:
            return ast.copy_location(ast.Assign([node.target], node.value), node)
        if isinstance(node, ast.Global | ast.Nonlocal | ast.AnnAssign):
            return ast.copy_location(ast.Pass(), node)
        match node:
            case ast.For(iter=ast.Call(func=ast.Constant()) as rest):
                rest.func = placed(name(".items"), node)
        is_scope = isinstance(
            node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr
        )
        return node if is_scope else self.generic_visit(node)


_MARK = "This code is a continuation."


def drop_repeated_frame() -> None:
    """If the error being handled has a second frame for this call: a region's, or a stand-in."""
    error = sys.exception()
    first = error.__traceback__ if error else None
    if error and first and first.tb_next:
        own, following = first.tb_frame.f_code, first.tb_next.tb_frame.f_code
        goes_on = following.co_consts[-1:] == (_MARK,) and ".variables" in following.co_varnames
        if goes_on or is_stand_in(following):
            error.with_traceback(first.tb_next if own.co_name == following.co_name else first)
