"""One call of a function whose syntax tree is being interpreted."""

from __future__ import annotations

import ast
import builtins
import enum
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from types import CellType, CodeType, FunctionType, GeneratorType
from typing import Any, NamedTuple, Protocol, TypeVar

from ...ir.core import Location, Value
from ...ir.support.tracebacks import Called
from ..budget import Budget
from ..capture.kinds import Missing, is_constant, is_installed
from ..capture.namespaces import Cells, Namespace, contents_of
from ..context import current_trace
from ..errors import Break, Kind, Site, is_users_error, refusal, unmodelled
from ..restart import is_marked
from ..syntax import scopes
from ..syntax.definitions import Definition
from ..syntax.scopes import Names
from .either import Either, Lost, options_of, usable
from .items import items_of
from .regions import branch
from .scalars import as_value, equals, negated
from .state import Holder, Scoped, Snapshot, Variables, note_advanced, prepare_store, staging

Handler = TypeVar("Handler", bound=Callable[..., Any])

# Two variables that every frame has. No program can name them.
JUMP, RESULT = ".jump", ".result"
HANDLERS: dict[type[ast.AST], Callable[..., object]] = {}
FLATTEN = "is traced as several simple statements"
_BUILTINS = {name: each for name, each in vars(builtins).items() if is_constant(each)}
# An installed package gets this many statements in which to come to the next array operation.
_MOST_IDLE_STATEMENTS = 200


class Jump(enum.IntEnum):
    """Why statements are being skipped. Like any variable, it may be known only at run time."""

    NONE, CONTINUE, BREAK, RETURN = range(4)
    # A region that Python has finished may also have an error, or have its loop to go on with.
    RAISE, AGAIN = range(4, 6)


def interprets(*kinds: type[ast.AST]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def unsupported(node: ast.AST) -> Break:
    text = ast.unparse(node).partition("\n")[0]
    return unmodelled(f"`{text}` cannot be compiled")


class _Left(NamedTuple):
    """A frame that an error has left. It is heavy if its site has spent most of the budget."""

    frame: Frame
    site: Site
    is_heavy: bool


class Progress:
    """How far one trace has come, and may go. Code of the package `home` counts as the user's."""

    def __init__(self, home: str, budget: Budget, plain_calls: set[CodeType | ast.AST]) -> None:
        self.home, self.budget, self.plain_calls = home, budget, plain_calls
        self.failed_loops = 0
        # What the trace has called, its frame, and the frame whose statement is being traced.
        self.function: object = None
        self.root: Frame | None = None
        self.running: Frame | None = None
        self.at_statement: Callable[[Frame], None] = lambda frame: None
        self.handlers: Mapping[type[ast.AST], Callable[..., object]] = HANDLERS
        self._idle = self._ops = 0
        self._unwound: dict[int, tuple[Exception, list[_Left]]] = {}
        # The line that raised each of those errors, with the calls that led to it.
        self.origins: dict[int, Location | None] = {}

    def check_entry(self, code: CodeType) -> None:
        if code in self.plain_calls:
            raise unmodelled(f"`{code.co_qualname}` cannot be compiled")

    def check_recursion(self, outermost: Frame) -> None:
        """What has been too much to unroll at one depth is not unrolled at any other."""
        definition = outermost.definition
        is_too_much = self.budget.ends_recursion(outermost.spent_before)
        if is_too_much or definition.node in self.plain_calls:
            self.plain_calls.add(definition.node)
            cause = f"unrolling the calls of `{definition.name}` gives too much code"
            raise unmodelled(cause, "Write the recursion as a loop.")

    def count(self, frame: Frame) -> None:
        self.budget.count_statement()
        ops = current_trace().build.count
        self._idle = self._idle + 1 if frame.is_installed and ops == self._ops else 0
        self._ops = ops
        if self._idle > _MOST_IDLE_STATEMENTS:
            raise unmodelled("it does little with arrays")

    def note(self, error: Exception, frame: Frame, node: ast.stmt | ast.expr, spent: float) -> None:
        """Note that an error is leaving a node, before which so much had been spent."""
        _, left = self._unwound.setdefault(id(error), (error, []))
        self.origins.setdefault(id(error), current_trace().line)
        is_heavy = False
        if isinstance(error, Break) and error.kind is Kind.OVER_BUDGET:
            is_heavy = error.is_certain or 2 * spent < self.budget.spent()
        if left and left[-1].frame is frame and is_heavy > left[-1].is_heavy:
            left.pop()
        if not left or left[-1].frame is not frame:
            left.append(_Left(frame, Site(frame.definition.code, node), is_heavy))

    def blame_loop(self, error: Exception) -> None:
        """Forget the way into a loop's body, where the fault is the whole loop's."""
        self._unwound.pop(id(error), None)
        self.origins.pop(id(error), None)

    def _left_by(self, error: Exception) -> list[_Left]:
        return self._unwound.get(id(error), (error, []))[1]

    def stack_of(self, error: Exception) -> list[Site]:
        """The user's frames that an error has left, outermost first."""
        return [each.site for each in reversed(self._left_by(error)) if each.frame.is_users]

    def heavy_frames_of(self, error: Exception) -> int:
        return sum(each.is_heavy and each.frame.is_users for each in self._left_by(error))

    def package_entered_by(self, error: Exception) -> CodeType | None:
        """The installed function that the user's code had called, if the error came from it."""
        inner = list(itertools.takewhile(lambda x: not x.frame.is_users, self._left_by(error)))
        return next((x.site.code for x in reversed(inner) if x.frame.is_installed), None)


def progress() -> Progress:
    return current_trace().part(Progress)


class Stretched(Protocol):
    """Some of a function's statements, which assign the `bound` variables."""

    bound: Names


class Frame(Holder, Scoped):
    """`outer` is the frame in which the function was defined, or the cells of a real function."""

    def __init__(
        self,
        definition: Definition,
        arguments: dict[str, object],
        outer: Frame | Cells,
        namespace: dict[str, Any],
    ) -> None:
        self.definition, self.outer, self.namespace = definition, outer, namespace
        self.variables = Variables(dict.fromkeys(sorted(definition.locals), Missing.NAME))
        self.variables.update(arguments)
        self.jump = Jump.NONE
        self.real_globals = namespace.original if isinstance(namespace, Namespace) else namespace
        module = str(self.real_globals.get("__name__"))
        is_at_home = module.partition(".")[0] == progress().home
        is_ours = not isinstance(namespace, Namespace)
        self.is_installed = not (is_ours or is_at_home) and is_installed(definition.code)
        self.is_users = not (is_ours or self.is_installed)
        is_nested = isinstance(outer, Frame) and not isinstance(definition.node, scopes.Callable)
        self._caller: Location | None = outer._caller if is_nested else current_trace().line  # type: ignore[union-attr]
        # A comprehension is a part of the function around it.
        self._name: str = outer._name if is_nested else definition.name  # type: ignore[union-attr]
        self._progress = progress()
        self.loop_depth, self.spent_before = 0, self._progress.budget.spent()
        # A generator hands each item to this, which says whether it wants another.
        self.consumer: Callable[[Any], bool | Value] | None = None
        self.handling: list[BaseException] = []
        # Where the call has come to, for a resume point. `calling` has a call's node and callee.
        self.stretch: Stretched | None = None
        self.statement: ast.stmt | None = None
        self.calling: tuple[ast.Call, object] | None = None
        self.callee: Frame | None = None
        self.feeding: Frame | None = None
        self.rests: dict[str, Generator | Callable[[], object]] = {}
        self.is_done = False
        # How many `try` statements it is in, and how many blocks that Python could not go on in.
        self.catching = self.barriers = 0
        self.catches_interrupts = False

    def parts(self) -> Iterable[Any]:
        return self.variables, self.outer

    @property
    def jump(self) -> Any:
        return self.variables[JUMP]

    @jump.setter
    def jump(self, reason: Any) -> None:
        self.variables[JUMP] = int(reason) if isinstance(reason, Jump) else reason

    def run(self, node: ast.stmt | ast.expr, *given: object) -> Any:
        """A value stays alive until what it is a part of ends, as another part may write to it."""
        spent = self._progress.budget.spent()
        try:
            if (handler := self._progress.handlers.get(type(node))) is None:
                raise unsupported(node)
            with (state := staging()).holding():
                value = handler(node, self, *given)
        except Exception as error:
            self._progress.note(error, self, node, spent)
            raise
        if value is not None:
            state.roots.append(value)
        return value

    def at(self, node: ast.stmt | ast.expr) -> None:
        if self.is_users:
            code = self.definition.code
            line = Called((code.co_filename, node.lineno), self._name, self._caller)
            line.namespace, current_trace().line = self.real_globals, line

    def keep_only(self, live: Names) -> None:
        """Forget the variables that will not be read, so that no region has to pass them on."""
        for name in [n for n in self.variables if n not in live and n not in (JUMP, RESULT)]:
            del self.variables[name]

    def drop_after_return(self) -> None:
        if not self.catching:  # A `finally` may yet read them.
            self.keep_only(self.definition.always_live)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Trace this frame's statements for a while."""
        state = progress()
        before, state.running = state.running, self
        try:
            with self.setting("callee", None):
                yield
        finally:
            state.running = before

    def scope_of(self, name: str) -> Frame | Cells | None:
        """The frame that has a variable, or the cells that may. None if it is declared global."""
        scope: Frame | Cells = self
        while isinstance(scope, Frame) and name not in scope.definition.locals:
            if name in scope.definition.globals:
                return None
            if name.startswith(".p"):  # It is a temporary of `parts_of`.
                return scope
            scope = scope.outer
        return scope

    def _home(self, name: str) -> dict[str, Any] | CellType:
        if isinstance(scope := self.scope_of(name), Frame):
            return scope.variables
        if scope is None or (cell := scope.get(name)) is None:
            return self.namespace
        staging().notice_captures()
        return cell

    def load(self, name: str) -> Any:
        home = self._home(name)
        if isinstance(home, CellType):
            return _bound(contents_of(home), name, NameError)
        if home is not self.namespace:
            value = home.get(name, Lost("variable"))
            return _bound(value, name, UnboundLocalError if home is self.variables else NameError)
        with suppress(KeyError):
            value = home[name]
            staging().notice_captures()
            return value
        if name in _BUILTINS:
            return _BUILTINS[name]
        if hasattr(builtins, name):
            raise unmodelled(f"`{name}` cannot be compiled")
        raise NameError(f"name {name!r} is not defined")

    def store(self, name: str, value: Any) -> None:
        home = self._home(name)
        if isinstance(home, CellType):
            home.cell_contents = value
        else:
            prepare_store(home, name)
            home[name] = value


def _bound(value: Any, name: str, error: type[NameError]) -> Any:
    if value is not Missing.NAME and type(value) not in (Either, Lost):
        return value
    kind = "local" if error is UnboundLocalError else "free"
    message = f"cannot access {kind} variable {name!r} where it is not associated with a value"
    if value is Missing.NAME:
        raise error(message)
    for key, option in options_of(usable(value, f"`{name}`")).items():
        if option is Missing.NAME:
            current_trace().check(as_value(negated(equals(value.tag, key))), error, message)
            return _bound(value.without(key), name, error)
    return value


class Closure(Holder):
    """A function that the traced function has defined."""

    # The function's own attributes are all that is not in a slot.
    __slots__ = ("__defaults__", "__kwdefaults__", "definition", "outer")
    python_type = FunctionType

    def __init__(self, definition: Definition, outer: Frame, defaults: Any, keywords: Any) -> None:
        self.definition, self.outer = definition, outer
        self.__defaults__, self.__kwdefaults__ = defaults, keywords
        self.__name__ = definition.name

    def parts(self) -> Iterable[Any]:
        return self.outer, self.__defaults__, self.__kwdefaults__, vars(self)

    def name_in(self, snapshot: Snapshot) -> Hashable:
        is_plain = id(self.outer) in snapshot.objects and not self.__defaults__
        return (self.definition, self.outer) if is_plain and not self.__kwdefaults__ else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return enter(
            Frame(self.definition, self.bound(args, kwargs), self.outer, self.outer.namespace)
        )

    def bound(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
        return self.definition.binder(self.__defaults__, self.__kwdefaults__)(*args, **kwargs)

    def __deepcopy__(self, memo: object) -> Closure:
        return self


class Generator(Holder):
    """It is never suspended: it runs once, and the loop that takes its items runs within it."""

    python_type = GeneratorType

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def feed(self, consumer: Callable[[Any], bool | Value]) -> None:
        if self.frame.consumer:
            raise refusal("a generator is used more than once", "Make a list of its items.")
        self.frame.consumer = consumer
        run_body(self.frame, self.frame.definition.body)

    def __iter__(self) -> Any:
        if isinstance(self.frame.definition.node, ast.FunctionDef) and self.frame.is_users:
            raise refusal(
                "a generator can only be used by a `for`, `enumerate`, `sum`, `list` and the like",
                "Make a list of its items.",
            )
        sources = list(self.frame.variables.values())
        items = self.items()
        note_advanced(*sources)
        return iter(items)

    def items(self) -> list[object]:
        items: list[object] = []
        with staging().setting("must_unroll", True), staging().holding(items):
            self.feed(lambda item: items.append(item) is None)  # type: ignore[func-returns-value]
        if items_of(items):
            raise refusal(
                "how many items a generator gives is known only at run time",
                "Go through them with a `for`.",
            )
        return items


def enter(frame: Frame) -> Any:
    return (
        Generator(frame)
        if frame.definition.is_generator
        else run_body(frame, frame.definition.body)
    )


def run_body(frame: Frame, body: list[ast.stmt], live_after: Names | None = None) -> Any:
    trace = current_trace()
    line, state = trace.line, progress()
    state.root, caller = state.root or frame, state.running
    called = caller.setting("callee", frame) if caller else nullcontext()
    with staging().holding(frame), called, frame.running():
        try:
            run_block(body, frame, live_after)
        except RecursionError as error:
            if is_users_error(error):
                raise
            raise unmodelled(
                "a function calls itself too deeply, or to a depth that is known only at run time",
                "Write it as a loop, with a list for a stack.",
            ) from None
        finally:
            trace.line, frame.is_done = line, True
    return usable(frame.variables.get(RESULT))


def run_block(block: list[ast.stmt], frame: Frame, live_after: Names | None = None) -> None:
    """Statements that follow a jump which may have been taken run under a test of `frame.jump`."""
    block = [part for statement in block for part in _parts(statement, frame)]
    for position, statement in enumerate(block):
        if type(frame.jump) is not int:
            rest = block[position:]
            unless_jumped(frame, lambda: run_block(rest, frame, live_after))  # noqa: B023
            return
        if frame.jump:
            return
        frame.keep_only(frame.definition.live.before[statement])
        frame.at(statement)
        progress().count(frame)
        with frame.setting("statement", statement):
            progress().at_statement(frame)
            if isinstance(statement, ast.If) and (joined := _with_rest(statement, block, position)):
                frame.run(statement, *joined, live_after)
                return
            frame.run(statement)
    if live_after is not None and type(frame.jump) is int and not frame.jump:
        frame.keep_only(live_after)


def _parts(statement: ast.stmt, frame: Frame) -> list[ast.stmt]:
    is_flattened = is_marked((FLATTEN, statement))
    return (is_flattened and frame.definition.parts_of(statement)) or [statement]


def _with_rest(
    node: ast.If, block: list[ast.stmt], position: int
) -> tuple[list[ast.stmt], list[ast.stmt]] | None:
    """If one arm always jumps, the rest of the block belongs to the other, and needs no test."""
    rest = block[position + 1 :]
    if _jumps(node.body):
        return node.body, node.orelse + rest
    return (node.body + rest, node.orelse) if _jumps(node.orelse) else None


def _jumps(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Return | ast.Break | ast.Continue)


def unless_jumped(frame: Frame, run: Callable[[], object]) -> None:
    def going_on() -> None:
        frame.jump = Jump.NONE
        frame.variables.pop(RESULT, None)
        run()

    def jumped() -> None:
        if not frame.loop_depth:
            frame.jump = Jump.RETURN
            frame.drop_after_return()

    branch(equals(frame.jump, Jump.NONE.value), going_on, jumped)
