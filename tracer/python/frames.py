"""One call of a function whose syntax tree is being interpreted."""

from __future__ import annotations

import ast
import builtins
import enum
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from types import CellType, FunctionType, GeneratorType, MethodType
from typing import Any, TypeVar

from ...ir.core import Location, Value
from ..capture.functions import contents_of
from ..capture.kinds import Missing
from ..context import current_trace
from ..errors import TraceError, refusal, running_line
from .definitions import Definition, Names
from .either import Either, Lost, options_of, usable
from .items import items_of
from .regions import branch
from .scalars import as_value, equals, negated
from .state import Holder, Snapshot, Variables, prepare_store, staging

Handler = TypeVar("Handler", bound=Callable[..., Any])

# Two variables that every frame has. No program can name them.
EXIT, RESULT = ".exit", ".result"
HANDLERS: dict[type[ast.AST], Callable[[Any, Frame], Any]] = {}
_PACKAGE = __name__.partition(".")[0] + "."


class Exit(enum.IntEnum):
    """Why statements are being skipped. Like any variable, it may be known only at run time."""

    NONE, CONTINUE, BREAK, RETURN = range(4)


def interprets(*kinds: type[ast.AST]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def unsupported(node: ast.AST) -> TraceError:
    text = ast.unparse(node).partition("\n")[0]
    return refusal(f"`{text}` cannot be compiled", "Move it out of the compiled function.")


class Frame(Holder):
    """`outer` is the frame in which the function was defined, or the cells of a real function."""

    def __init__(
        self,
        definition: Definition,
        arguments: dict[str, Any],
        outer: Frame | dict[str, CellType],
        namespace: dict[str, Any],
    ) -> None:
        self.definition, self.outer, self.namespace = definition, outer, namespace
        self.variables = Variables(dict.fromkeys(sorted(definition.locals), Missing.NAME))
        self.variables.update(arguments)
        self.exit = Exit.NONE
        self.is_users = not str(namespace.get("__name__")).startswith(_PACKAGE)
        self.loop_depth = 0
        # A generator hands each item to this, which says whether it wants another.
        self.consumer: Callable[[Any], bool | Value] | None = None
        self.handling: list[BaseException] = []

    def parts(self) -> Iterable[Any]:
        return self.variables, self.outer

    @property
    def exit(self) -> Any:
        return self.variables[EXIT]

    @exit.setter
    def exit(self, reason: Any) -> None:
        self.variables[EXIT] = int(reason) if isinstance(reason, Exit) else reason

    def run(self, node: ast.AST) -> Any:
        """A value stays alive until what it is a part of ends, as another part may write to it."""
        if (handler := HANDLERS.get(type(node))) is None:
            raise unsupported(node)
        with (state := staging()).holding():
            value = handler(node, self)
        if value is not None:
            state.roots.append(value)
        return value

    def at(self, node: ast.stmt | ast.expr) -> None:
        if self.is_users:
            running_line.set(Location(self.definition.file, node.lineno))

    def keep_only(self, live: Names) -> None:
        """Forget the variables that will not be read, so that no region has to pass them on."""
        for name in [n for n in self.variables if n not in live and n not in (EXIT, RESULT)]:
            del self.variables[name]

    def _home(self, name: str) -> dict[str, Any] | CellType:
        scope: Frame | dict[str, CellType] = self
        while isinstance(scope, Frame):
            if name in scope.definition.globals:
                return self.namespace
            if name in scope.definition.locals:
                return scope.variables
            scope = scope.outer
        return scope.get(name, self.namespace)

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
        if hasattr(builtins, name):
            return getattr(builtins, name)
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

    # `functools.wraps` copies all that is not in a slot.
    __slots__ = ("__defaults__", "__kwdefaults__", "definition", "outer")
    python_type = FunctionType

    def __init__(self, definition: Definition, outer: Frame, defaults: Any, keywords: Any) -> None:
        self.definition, self.outer = definition, outer
        self.__defaults__, self.__kwdefaults__ = defaults, keywords
        self.__name__ = self.__qualname__ = definition.name

    def parts(self) -> Iterable[Any]:
        return self.outer, self.__defaults__, self.__kwdefaults__, vars(self)

    def name_in(self, snapshot: Snapshot) -> Hashable:
        is_plain = id(self.outer) in snapshot.objects and not self.__defaults__
        return (self.definition, self.outer) if is_plain and not self.__kwdefaults__ else None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = self.definition.binder(self.__defaults__, self.__kwdefaults__)(*args, **kwargs)
        return enter(Frame(self.definition, bound, self.outer, self.outer.namespace))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)


class Generator(Holder):
    """It is never suspended: it runs once, and the loop that takes its items runs within it."""

    python_type = GeneratorType

    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def feed(self, consumer: Callable[[Any], bool | Value]) -> None:
        if self.frame.consumer:
            raise refusal("a generator is used more than once", "Make a list of its items.")
        self.frame.consumer = consumer
        _run_body(self.frame)

    def __iter__(self) -> Any:
        if isinstance(self.frame.definition.node, ast.FunctionDef) and self.frame.is_users:
            raise refusal(
                "a generator can only be used by a `for`, `enumerate`, `sum`, `list` and the like",
                "Make a list of its items.",
            )
        items: list[Any] = []
        with staging().setting("must_unroll", True), staging().holding(items):
            self.feed(lambda item: items.append(item) is None)  # type: ignore[func-returns-value]
        if items_of(items):
            raise refusal(
                "how many items a generator gives is known only at run time",
                "Go through them with a `for`.",
            )
        return iter(items)


def enter(frame: Frame) -> Any:
    return Generator(frame) if frame.definition.is_generator else _run_body(frame)


def _run_body(frame: Frame) -> Any:
    line = running_line.get()
    with staging().holding(frame):
        try:
            run_block(frame.definition.body, frame)
        except RecursionError:
            raise refusal(
                "a function calls itself too deeply, or to a depth that is known only at run time",
                "Write it as a loop, with a list for a stack.",
            ) from None
        except Exception as error:
            if not isinstance(error, TraceError):
                _note_line(error)
            raise
        finally:
            running_line.set(line)
    return usable(frame.variables.get(RESULT))


def _note_line(error: Exception) -> None:
    """The traceback shows the interpreter, so say where in the user's code it was."""
    if not hasattr(error, "__notes__") and (line := running_line.get()):
        error.add_note(f"at {line}")


def run_block(block: list[ast.stmt], frame: Frame, live_after: Names | None = None) -> None:
    """Statements that follow a jump which may have been taken run under a test of `frame.exit`."""
    for position, statement in enumerate(block):
        if type(frame.exit) is not int:
            rest = block[position:]
            unless_exited(frame, lambda: run_block(rest, frame, live_after))  # noqa: B023
            return
        if frame.exit:
            return
        frame.keep_only(frame.definition.live_before[statement])
        frame.at(statement)
        if isinstance(statement, ast.If) and (joined := _with_rest(statement, block, position)):
            HANDLERS[ast.If](statement, frame, *joined, live_after)  # type: ignore[call-arg]
            return
        frame.run(statement)
    if live_after is not None and type(frame.exit) is int and not frame.exit:
        frame.keep_only(live_after)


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


def unless_exited(frame: Frame, run: Callable[[], object]) -> None:
    def going_on() -> None:
        frame.exit = Exit.NONE
        frame.variables.pop(RESULT, None)
        run()

    def exited() -> None:
        if not frame.loop_depth:
            frame.exit = Exit.RETURN
            frame.keep_only(frame.definition.always_live)

    branch(equals(frame.exit, Exit.NONE.value), going_on, exited)
