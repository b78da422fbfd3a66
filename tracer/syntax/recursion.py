"""A function that calls itself, rewritten as a loop with stacks of its own.

Its code is cut at each such call. A *segment* runs from the start, or from just after one call, up
to the next call or `return`. A loop runs one segment after another.
"""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Iterator, Sequence

from . import scopes
from .definitions import Definition, bare
from .flattening import Flattener, assign, name, placed
from .scopes import blocks_of, bound_in

# The one parameter that the new function has beyond the old: how deep the calls may go.
LIMIT = "_sw_limit"
_CALLEE = "_sw_callee"

_LOOP = f"""
while True:
    if _sw_calls:
        if len(_sw_sites) >= {LIMIT}:
            raise RecursionError("maximum recursion depth exceeded")
        _sw_calls = _sw_segment0()
    elif not _sw_sites:
        _sw_value = _sw_result
        if _sw_value is not ...:
            return _sw_value
        raise AssertionError
    else:
        _sw_site = _sw_sites.pop()
"""


class Unsuited(Exception):
    pass


@functools.lru_cache(maxsize=64)
def as_loop(definition: Definition, callee: str) -> Definition | None:
    """`callee` is the text by which the function names itself. None if it cannot be rewritten."""
    try:
        return _Rewriter(definition, callee).definition()
    except Unsuited:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise Unsuited


def _parsed(text: str, like: ast.AST) -> list[ast.stmt]:
    statements = ast.parse(text).body
    for node in (each for statement in statements for each in ast.walk(statement)):
        ast.copy_location(node, like)
    return statements


def _is_call(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == _CALLEE


def _has_call(node: ast.AST) -> bool:
    return any(map(_is_call, ast.walk(node)))


class _Rewriter:
    def __init__(self, source: Definition, callee: str) -> None:
        node = source.node
        _require(isinstance(node, ast.FunctionDef) and not source.is_generator)
        assert isinstance(node, ast.FunctionDef)
        _require(not (node.args.vararg or node.args.kwarg or source.always_live & source.locals))
        self._source, self._node, self._bound = source, node, bound_in(*source.body)
        self._callee = callee
        owner, *method = callee.split(".")
        self._owner = source.parameters[: len(method)]
        _require(self._owner == [owner][: len(method)] and owner not in self._bound)
        body = copy.deepcopy(source.body)
        for call in (x for each in body for x in ast.walk(each) if isinstance(x, ast.Call)):
            if ast.unparse(call.func) == callee:
                call.func = placed(name(_CALLEE), call)
        everything = frozenset(x.id for each in body for x in ast.walk(each) if type(x) is ast.Name)
        self._flattener = Flattener(everything - (self._bound - source.locals), "_sw_t")
        # Each call's statement, with the value that it gives each parameter.
        self._calls: dict[ast.stmt, dict[str, ast.expr]] = {}
        self._body = self._flattened(body)
        self._varying = [
            each
            for each in source.parameters
            if each in self._bound
            or any(getattr(x[each], "id", "") != each for x in self._calls.values())
        ]

    def _flattened(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The block, with each call a statement of its own, and around it only `if` and `while`."""
        made: list[ast.stmt] = []
        for node in block:
            parts = [part for part, _ in self._flattener.flatten(node)] if _has_call(node) else []
            if isinstance(node, ast.For) and parts:
                made += self._flattened(self._counting(node))
            elif parts[1:]:
                made += self._flattened(parts)
            else:
                made.append(self._simple(node) if parts else node)
        return made

    def _simple(self, node: ast.stmt) -> ast.stmt:
        if isinstance(node, ast.If | ast.While):
            _require(not _has_call(node.test))
            node.body, node.orelse = self._flattened(node.body), self._flattened(node.orelse)
            return node
        call = node.value if isinstance(node, ast.Assign | ast.Expr) else None
        _require(_is_call(call) and sum(map(_is_call, ast.walk(node))) == 1)
        assert isinstance(call, ast.Call)
        self._calls[node] = self._arguments(call)
        return node

    def _arguments(self, call: ast.Call) -> dict[str, ast.expr]:
        given, parameters = self._node.args, self._source.parameters
        positional = [each.arg for each in (*given.posonlyargs, *given.args)]
        defaults = [*zip(reversed(positional), reversed(given.defaults), strict=False)]
        defaults += [
            (x.arg, y) for x, y in zip(given.kwonlyargs, given.kw_defaults, strict=True) if y
        ]
        values = [*map(name, self._owner), *call.args]
        passed = dict(zip(positional, values, strict=False)) | {
            str(x.arg): x.value for x in call.keywords
        }
        _require(
            len(passed) == len(values) + len(call.keywords) and ast.Starred not in map(type, values)
        )
        found = {key: value for key, value in defaults if type(value) is ast.Constant} | passed
        _require(found.keys() == set(parameters))
        return found

    def _counting(self, loop: ast.For) -> list[ast.stmt]:
        """A `for` as a `while`, whose state can be put on a stack."""
        number = f"{loop.lineno}_{loop.col_offset}"
        done, parts = f"_sw_done{number}", [loop.iter]
        is_range = isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func) == "range"
        if isinstance(loop.iter, ast.Call) and is_range:
            parts = loop.iter.args
        names = [f"_sw_part{number}_{k}" for k in range(len(parts))]
        start = [placed(assign(*pair), loop) for pair in zip(names, parts, strict=True)]
        items = f"range({', '.join(names)})" if is_range else names[0]
        is_steady = self._bound.isdisjoint(scopes.read_in(loop.iter))
        if is_steady and isinstance(loop.iter, ast.Name | ast.Tuple):
            start, items = [], ast.unparse(loop.iter)
        text = f"{done} = 0\nwhile {done} < len({items}):\n item = {items}[{done}]\n {done} += 1"
        reset, counting = _parsed(text, loop)
        assert isinstance(counting, ast.While)
        assert isinstance(counting.body[0], ast.Assign)
        counting.body[0].targets, counting.orelse = [loop.target], loop.orelse
        counting.body += loop.body
        return [*start, reset, counting]

    def definition(self) -> Definition:
        node = self._node
        (flat := copy.copy(node)).body = self._body
        flattened = Definition(flat, self._source.code)
        steady = set(self._source.parameters).difference(self._varying)
        unset = flattened.live.before[self._body[0]].difference(flattened.parameters)
        self._saved: dict[ast.stmt, str] = {}
        for number, call in enumerate(self._calls, 1):
            needed = flattened.live.after[call] - bound_in(call) | flattened.reads(_taking(call))
            _require(unset.isdisjoint(kept := needed & flattened.locals - steady))
            self._saved[call] = f"({''.join(f'{each}, ' for each in sorted(kept))})"
            call.site = number  # type: ignore[attr-defined]
        start = "".join(f"{each} = _sw_given_{each}\n" for each in self._varying)
        segments = [[*_parsed(start, node), *self._body], *map(self._after, self._calls)]
        # Reading the function's own name guards it.
        set_up = f"{self._callee}\n_sw_sites, _sw_calls, _sw_result = [], True, ...\n"
        set_up += "".join(f"_sw_given_{each} = {each}\n" for each in self._varying)
        set_up += "".join(f"_sw_stack{k} = []\n" for k in range(1, len(segments)))
        choices = (
            f"if _sw_site == {k}: _sw_calls = _sw_segment{k}()" for k in range(1, len(segments))
        )
        loop = _LOOP + " " * 8 + f"\n{' ' * 8}el".join(choices)
        body = [*_parsed(set_up, node), *map(self._segment, range(len(segments)), segments)]
        given = bare(node.args)
        given.kwonlyargs.append(ast.copy_location(ast.arg(LIMIT), node))
        given.kw_defaults.append(None)
        whole = ast.FunctionDef(node.name, given, [*body, *_parsed(loop, node)], [])
        return Definition(ast.fix_missing_locations(placed(whole, node)), self._source.code)

    def _after(self, call: ast.stmt) -> list[ast.stmt]:
        saved, site = self._saved[call], list(self._calls).index(call) + 1
        restoring = _parsed(f"{saved} = _sw_stack{site}.pop()" if saved != "()" else "", call)
        # The test tells the tracer that the result is no longer what it was before the first.
        text = "_sw_value = _sw_result\nif _sw_value is not ...: pass\nraise AssertionError"
        taking, test, never = _parsed(text, call)
        test.body = [*restoring, *next(self._rests(self._body, call))]  # type: ignore[attr-defined]
        return [taking, test, never]

    def _rests(self, block: Sequence[ast.stmt], call: ast.stmt) -> Iterator[list[ast.stmt]]:
        """What is left to do in a block once a call within it has returned."""
        for position, node in enumerate(block):
            if node is call:
                yield [_taking(call), *block[position + 1 :]]
            for inner in blocks_of(node):
                for rest in self._rests(inner, call):
                    if isinstance(node, ast.While) and inner is node.body:
                        (once,) = _parsed("for _sw_once in (0,): pass", node)
                        once.body, once.orelse = rest, [node]  # type: ignore[attr-defined]
                        rest = [once]
                    yield [*rest, *block[position + 1 :]]

    def _segment(self, number: int, body: list[ast.stmt]) -> ast.stmt:
        """It returns whether it has ended in a call."""
        source = self._source
        shared = ["_sw_result", *(f"_sw_given_{each}" for each in self._varying)]
        shared += sorted(self._bound - source.locals - source.globals)
        declared = f"nonlocal {', '.join(shared)}" + "".join(
            f"; global {x}" for x in source.globals
        )
        (segment,) = _parsed(f"def _sw_segment{number}(): {declared}", self._node)
        assert isinstance(segment, ast.FunctionDef)
        segment.body += self._ended(body)
        return segment

    def _ended(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        """A copy in which each call and each `return` ends the segment."""
        made: list[ast.stmt] = []
        for node in block:
            if node in self._calls:
                return [*made, *self._calling(node)]
            if isinstance(node, ast.Return):
                result = placed(
                    assign("_sw_result", copy.deepcopy(node.value) or ast.Constant(None)), node
                )
                return [*made, result, *_parsed("return False", node)]
            if isinstance(node, ast.Global | ast.Nonlocal):
                node = ast.copy_location(ast.Pass(), node)
            made.append(own := copy.deepcopy(node))
            for (part, field), inner in zip(scopes.block_fields(own), blocks_of(node), strict=True):
                setattr(part, field, self._ended(inner))
        return made

    def _calling(self, call: ast.stmt) -> list[ast.stmt]:
        saved, site = self._saved[call], list(self._calls).index(call) + 1
        values = copy.deepcopy(self._calls[call])
        # In the order of the call's own text.
        order = sorted(
            self._varying,
            key=lambda x: (getattr(values[x], "lineno", 0), getattr(values[x], "col_offset", 0)),
        )
        passing = [placed(assign(f"_sw_given_{each}", values[each]), call) for each in order]
        saving = f"_sw_stack{site}.append({saved})\n" * (saved != "()")
        return [*passing, *_parsed(f"{saving}_sw_sites.append({site})\nreturn True", call)]


def _taking(call: ast.stmt) -> ast.stmt:
    """The statement of a call, with its result in the call's place."""
    (taking := copy.copy(call)).value = placed(name("_sw_value"), call)  # type: ignore[attr-defined]
    return taking
