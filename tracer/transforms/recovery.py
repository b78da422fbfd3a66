"""In a derivative, an operation that breaks becomes a call in Python, and the trace goes on."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
import importlib
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import cast

from ..arrays.values import TracedArray
from ..capture import Instance, Opaque
from ..capture.kinds import in_class, is_installed
from ..context import current_trace
from ..errors import Break, Kind, unmodelled
from ..host_calls import name_of
from ..host_calls.rules import Call
from ..places import Place
from ..python.calls import call
from ..python.frames import HANDLERS, Frame, progress, run_block
from ..python.items import plain
from ..python.objects import special_method
from ..python.state import staging
from ..python.statements import assign
from ..restart import Restart
from .forms import BOOL
from .iteration import items_of, shown_by
from .journal import Journal, Journaling
from .passing import InPython
from .python_calls import Lessons, PythonCalls
from .reads import Reads

_OPERATIONS = (
    *(ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare),
    *(ast.FormattedValue, ast.JoinedStr),
)
_DISPLAYS = (ast.List, ast.Dict)
_ASK_FOR_TYPES = (isinstance, type, hasattr, callable)


def leave_to_python(lessons: Lessons, found: Break) -> bool:
    """Have later traces leave out the innermost operation around a break. False if none is left."""
    if found.kind in (Kind.OVER_BUDGET, Kind.UNPAID):
        return False
    for site in reversed(found.stack):
        if _is_operation(site.node) and site.node not in lessons.untraced:
            lessons.untraced[site.node] = found.without_frames()
            return True
    return False


def _is_operation(node: ast.AST) -> bool:
    """Whether Python can carry a node out on the values of its operands."""
    match node:
        case ast.Assign(targets=[target]) | ast.Delete(targets=[target]) | ast.AugAssign(target):
            return isinstance(target, ast.Attribute | ast.Subscript)
    return isinstance(node, _OPERATIONS)


def _operands(node: ast.AST) -> list[ast.expr]:
    """The parts of an operation that are traced, in the order of their evaluation."""
    match node:
        case ast.Call(func=ast.Attribute(value=owner)):
            parts: Sequence[ast.AST] = [owner, *node.args, *node.keywords]
        case ast.Assign(targets=[target]):
            parts = [node.value, *ast.iter_child_nodes(target)]
        case ast.AugAssign(target=target):
            parts = [*ast.iter_child_nodes(target), node.value]
        case ast.Delete(targets=[target]):
            parts = list(ast.iter_child_nodes(target))
        case ast.FormattedValue(format_spec=spec):
            parts = [node.value, *([spec] if spec else [])]
        case _:
            parts = list(ast.iter_child_nodes(node))
    parts = [x.value if isinstance(x, ast.Starred | ast.keyword) else x for x in parts]
    return [each for each in parts if isinstance(each, ast.expr)]


def _as_function(node: ast.expr | ast.stmt, frame: Frame) -> Callable[..., object]:
    """A function of the operands, whose frame is the user's to tracebacks, warnings and logs."""
    operands = _operands(node)
    names = [f".a{k}" for k in range(len(operands))]
    replaced = {
        id(old): ast.Name(name, ast.Load()) for old, name in zip(operands, names, strict=True)
    }
    own = copy.deepcopy(node, replaced)
    if isinstance(own, ast.JoinedStr):
        own.values = [ast.FormattedValue(each, -1) for each in own.values]
    elif isinstance(own, ast.FormattedValue):
        spec = own.format_spec and ast.JoinedStr([ast.FormattedValue(own.format_spec, -1)])
        own = ast.JoinedStr([ast.FormattedValue(own.value, own.conversion, spec)])
    (function,) = (module := ast.parse("def call(): pass")).body
    assert isinstance(function, ast.FunctionDef)
    function.args.args = list(map(ast.arg, names))
    function.body = [ast.Return(own) if isinstance(own, ast.expr) else own]
    for each in ast.walk(module):
        vars(each).update(
            lineno=node.lineno, end_lineno=node.lineno, col_offset=-1, end_col_offset=-1
        )
    defined: dict[str, Callable[..., object]] = {}
    exec(compile(module, frame.definition.code.co_filename, "exec"), frame.real_globals, defined)
    made = defined["call"]
    made.__code__ = made.__code__.replace(co_name=frame.definition.name)
    return made


class Recovery:
    """Takes the place of each handler of the interpreter."""

    def __init__(self, calls: PythonCalls) -> None:
        self._calls, self._budget = calls, progress().budget
        # What each operand of the nodes under way has given, and how many statements had begun.
        self._evaluated: list[dict[ast.AST, tuple[object, int]]] = [{}]
        self.reads, self._left_to_python = Reads(), set[ast.AST]()
        self._passing: Break | None = None
        # The empty containers that the user's code has made, with the nodes that made them.
        self._displays: dict[int, tuple[object, ast.AST]] = {}

    def run(self, node: ast.expr | ast.stmt, frame: Frame, *given: object) -> object:
        if not frame.is_users or self._calls.rules:
            return HANDLERS[type(node)](node, frame, *given)
        self._evaluated.append({})
        try:
            value = self._in_context(self._outcome(node, frame, given), node, frame)
        except Break as found:
            self._passing = found
            raise
        finally:
            operands = {part: each for part, (each, _) in self._evaluated.pop().items()}
            if self._calls.is_journaled:
                self.reads.note(node, operands, is_compiled=node not in self._left_to_python)
        self._evaluated[-1][node] = value, self._budget.statements
        return value

    def _outcome(self, node: ast.expr | ast.stmt, frame: Frame, given: Sequence[object]) -> object:
        if found := self._calls.lessons.untraced.get(node):
            return self._in_python(node, frame, found)
        evaluated, first = self._evaluated[-1], self._budget.statements
        try:
            value = HANDLERS[type(node)](node, frame, *given)
        except Break as found:
            # Once a statement of a callee has begun, the state may have changed.
            last = max((count for _, count in evaluated.values()), default=first)
            is_own = found is not self._passing and self._budget.statements == last
            if not is_own or found.error or found.kind not in (Kind.UNMODELLED, Kind.LIBRARY):
                raise
            return self._recovered(node, frame, found)
        values = [each for each, _ in evaluated.values()]
        if isinstance(node, _DISPLAYS) and not values:
            self._displays[id(value)] = value, node
        is_asking = any(each is question for each in values[:1] for question in _ASK_FOR_TYPES)
        if (is_asking or isinstance(node, ast.Compare)) and InPython in map(type, values):
            return self._in_python(node, frame, None)
        return value

    def _recovered(self, node: ast.expr | ast.stmt, frame: Frame, found: Break) -> object:
        values = [each for each, _ in self._evaluated[-1].values()]
        match node:
            case ast.Name() if not frame.definition.locals & {node.id}:
                return self._in_python(node, frame, found)
            case ast.Import(names=aliases):
                for alias in aliases:
                    importlib.import_module(alias.name)
                return HANDLERS[ast.Import](node, frame)
            case ast.ImportFrom(module=str(name), level=0):
                __import__(name, fromlist=[alias.name for alias in node.names])
                return HANDLERS[ast.ImportFrom](node, frame)
            case ast.With(items=[item, *others]) if len(values) == 1:
                self._with(node, item, others, values[0], frame, found)
                return None
            case ast.Assign(targets=[ast.Tuple() | ast.List() as target]) if len(values) == 1:
                self._unpack(target, values[0], frame)
                return None
        if _is_operation(node):
            return self._in_python(node, frame, found)
        raise found

    def _in_python(self, node: ast.expr | ast.stmt, frame: Frame, found: Break | None) -> object:
        self._left_to_python.add(node)
        evaluated = self._evaluated[-1]
        args = [evaluated[x][0] if x in evaluated else frame.run(x) for x in _operands(node)]
        frame.at(node)
        if found:
            self._calls.note(found.without_frames())
        statement = frame.statement
        is_dropped = isinstance(node, ast.stmt) or (
            isinstance(statement, ast.Expr) and statement.value is node
        )
        source, method = None, ""
        if isinstance(node, ast.Call):
            source, method = shown_by(node, args), getattr(node.func, "attr", "")
        if method or isinstance(node, ast.stmt):
            self._move_to_python(args[isinstance(node, ast.Assign)], found)
        is_lookup = isinstance(node, ast.Attribute | ast.Subscript)
        is_object = source is not None or isinstance(node, _DISPLAYS)
        is_object |= is_lookup and _is_stored_into(node, statement)
        scaled = _scaled_draw(node, args) if isinstance(node, ast.Call) and method else None
        result = self._calls.call(
            node,
            _as_function(node, frame),
            args,
            is_used=not is_dropped,
            has_state=not scaled,
            expected=object if is_object else None,
            method=method,
            is_shared=is_lookup,
        )
        result = scaled(result) if scaled else result
        if isinstance(result, TracedArray) and is_lookup:
            # It is a copy, so a write would not reach the object.
            result = result.viewed(dataclasses.replace(result.view_of_storage, is_read_only=True))
        if type(result) is InPython:
            result.source = source
        return result

    def _move_to_python(self, owner: object, found: Break | None) -> None:
        """A list or dict that Python is to change must be Python's from its making."""
        _, display = self._displays.get(id(plain(owner)), (None, None))
        if found and display:
            self._calls.lessons.untraced[display] = found.without_frames()
            raise Restart

    def _in_context(self, value: object, node: ast.AST, frame: Frame) -> object:
        """What a `for` can go through, and an `if` can test, in place of an object of Python's."""
        statement = frame.statement
        if type(value) is InPython and getattr(statement, "test", None) is node:
            return self._calls.call((node, bool), bool, [value], expected=BOOL)
        is_pythons = type(value) in (InPython, Opaque) or _is_installed_object(value)
        if is_pythons and getattr(statement, "iter", None) is node:
            self._calls.note(unmodelled("only Python can go through this"))
            return items_of(self._calls, node, value)
        return value

    def _unpack(self, target: ast.expr, value: object, frame: Frame) -> None:
        if isinstance(target, ast.Tuple | ast.List) and type(value) is InPython:
            value = self._calls.call((target, tuple), tuple, [value])
        parts = target.elts if isinstance(target, ast.Tuple | ast.List) else []
        is_flat = type(value) is tuple and len(value) == len(parts)
        if not parts or not is_flat or ast.Starred in map(type, parts):
            return assign(target, value, frame)
        with staging().holding(value):
            for part, item in zip(parts, cast("tuple[object, ...]", value), strict=True):
                self._unpack(part, item, frame)

    def _with(
        self,
        node: ast.With,
        item: ast.withitem,
        others: list[ast.withitem],
        manager: object,
        frame: Frame,
        found: Break,
    ) -> None:
        if type(manager) not in (InPython, Opaque, Instance):
            raise found
        calls, journal = self._calls, Place(current_trace().part(Journaling).term, ())
        if type(manager) is Instance:
            entered = call(special_method(manager, "__enter__"))
        else:
            calls.note(found.without_frames())
            entered = calls.call(item, Journal.enter, [journal, manager], bool(item.optional_vars))
        if item.optional_vars:
            assign(item.optional_vars, entered, frame)
        # The journal leaves a block that Python has entered, but no other.
        with frame.setting("catching", frame.catching + (type(manager) is Instance)):
            if others:
                frame.run(ast.copy_location(ast.With(others, node.body), node))
            else:
                run_block(node.body, frame)
        frame.at(node)
        if type(manager) is Instance:
            call(special_method(manager, "__exit__"), None, None, None)
        else:
            calls.call((item, "exit"), Journal.leave, [journal], is_used=False)


def _scaled_draw(node: ast.Call, args: Sequence[object]) -> Callable[[object], object] | None:
    """For a draw from a generator that Python has made, what gives it its derivative."""
    owner, count = args[0], 1 + len(node.args)
    names = [each.arg for each in node.keywords if each.arg]
    is_plain = ast.Starred not in map(type, node.args) and len(names) == len(node.keywords)
    if type(owner) is not InPython or not is_plain:
        return None
    from .formulas.registry import has_formula, with_derivative

    site = Call(f"{name_of(owner.kind)}.{getattr(node.func, 'attr', '')}", None)
    keywords = dict(zip(names, args[count:], strict=True))
    apply = functools.partial(with_derivative, site, args[1:count], keywords)
    return apply if has_formula(site) else None


def _is_stored_into(node: ast.AST, statement: ast.stmt | None) -> bool:
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    return any(getattr(target, "value", None) is node for target in targets)


def _is_installed_object(thing: object) -> bool:
    method = in_class(thing.python_type, "__iter__") if type(thing) is Instance else None
    return type(method) is FunctionType and is_installed(method.__code__)
