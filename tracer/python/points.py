"""Resume points: where each interpreted call is, and the state with which Python would go on."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Container, Hashable, Iterator
from types import FunctionType, MethodType
from typing import NamedTuple

from ...ir import signature as sig
from ...ir.core import Location, Returned, Value
from ...ir.dialects import mhlo
from ..arrays.values import Storage, TracedNumber
from ..capture import Function, Instance, Recipe, Wrapper
from ..capture.kinds import in_class
from ..capture.world import current_world
from ..context import AMORTIZED, current_trace
from ..errors import Break, refusal
from ..exits import RESTART, Exit, Position, Resumption, Stop, Suspended
from ..outputs import Outputs
from ..restart import is_marked
from .calls import SUBSTITUTES
from .closures import StateRecipes
from .effects import UNSETTLED, Armed, Path, Point, effects
from .either import usable
from .frames import FLATTEN, Closure, Frame, Generator, progress
from .items import Items
from .pools.tracing import pool_exit_costs
from .rests import pinned
from .returned import as_returned
from .state import Snapshot, staging
from .table_passing import exit_costs


class _Call(NamedTuple):
    """A frame as it was at a point, less its variables, which a snapshot keeps."""

    frame: Frame
    statement: ast.stmt
    stop: Stop
    rests: dict[str, object]
    inner: _Call | None

    def recipe(self, recipes: StateRecipes) -> Recipe:
        frame, live = self.frame, self.frame.definition.live
        needed = live.before[self.statement]
        if self.stop is Stop.FAILED:
            needed = live.around[self.statement].always
        elif (
            self.stop is Stop.IN_CALL
        ):  # Its arguments may be of kinds that Python cannot be given.
            targets = map(frame.definition.reads, getattr(self.statement, "targets", ()))
            needed = (needed & live.after[self.statement]).union(*targets)
            needed |= live.around[self.statement].always
        elif self.stop is not Stop.BEFORE:
            needed = live.at_head.get(self.statement, live.after[self.statement])
        cells = recipes.cells_of(frame, needed)
        own = needed | (frame.stretch.bound if frame.stretch else frozenset())
        values = {x: usable(v) for x, v in frame.variables.items() if x in own and x not in cells}
        generators = tuple(name for name, rest in self.rests.items() if type(rest) is _Call)
        values |= {x: v.recipe(recipes) if type(v) is _Call else v for x, v in self.rests.items()}
        where = frame.definition, frame.real_globals, frame.stretch, self.statement, self.stop
        position = Position(*where, tuple(values), tuple(cells), generators)
        inner = self.inner and self.inner.recipe(recipes)
        return Recipe(Suspended, (position, tuple(values.values()), tuple(cells.values()), inner))


class _Unresumable(Exception):
    pass


def _call_of(frame: Frame, last: Frame, end: Stop) -> _Call:
    """The calls from one frame down to another, which has come to `end`."""
    statement, callee, inner, stop = frame.statement, frame.callee, None, end
    if statement is None or frame.barriers:
        raise _Unresumable
    rests = {name: _rest(each) for name, each in frame.rests.items()}
    if frame is not last:
        value = statement.value if isinstance(statement, _WITH_VALUE) else None
        if callee and frame.feeding is callee:
            stop = Stop.IN_GENERATOR
        elif (
            callee
            and frame.calling
            and frame.calling[0] is value
            and _runs(frame.calling[1], callee)
        ):
            stop = Stop.IN_CALL
        else:
            raise _Unresumable
        inner = _call_of(callee, last, end)
    return _Call(frame, statement, stop, rests, inner)


_WITH_VALUE = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return)


def _rest(rest: Generator | Callable[[], object]) -> object:
    if not isinstance(rest, Generator):
        if (made := rest()) is None:
            raise _Unresumable
        return pinned(made)
    if not isinstance(getattr(rest.frame.statement, "value", None), ast.Yield):
        raise _Unresumable
    return _call_of(rest.frame, rest.frame, Stop.AFTER)


def _runs(function: object, frame: Frame) -> bool:
    """Whether the result of a call of the function is just that of the frame."""
    if type(function) is Function:
        return frame.outer is function.cells
    if type(function) is Closure:
        return frame.outer is function.outer and frame.definition.name == function.definition.name
    if type(function) is Wrapper:
        return _runs(function.wrapped, frame)
    if type(function) is MethodType:
        return _runs(function.__func__, frame)
    if type(function) is functools.partial:
        return _runs(function.func, frame)
    if type(function) is Instance:
        function = in_class(function.python_type, "__call__")
    function = SUBSTITUTES.get(function, function)
    return type(function) is FunctionType and function.__code__ == frame.definition.code


class _Statement(Point):
    def __init__(self, points: Points, call: _Call, frame: Frame) -> None:
        self._points, self._call, self.frame, self._laps = points, call, frame, effects().laps
        self.is_in_loop = bool(self._laps)
        if not staging().is_probing:
            self._snapshot, self._watched = Snapshot(), current_world().watch_count
            things = self._snapshot.objects.values()
            self.arrays = {array for thing in things for array in _arrays_of(thing)}

    def exit(self) -> Armed | None:
        later = self._snapshot.rewind()
        try:
            return self._points.exit(self._call, self._laps, self._watched, throws=False)
        except Break:
            return None
        finally:
            self._snapshot.advance(later)


def _arrays_of(thing: object) -> tuple[Value, ...]:
    if type(thing) is Storage:
        return () if thing.origin else (thing.value,)
    return thing.buffers if type(thing) is Items else ()


class Points:
    """The resume points of one trace, and the exits that are made of them."""

    def __init__(self, is_strict: bool, frequent: Container[object], watches_flags: bool) -> None:
        self.is_strict, self.frequent, self.watches_flags = is_strict, frequent, watches_flags
        self.exits: dict[int, Exit] = {}
        # The marks that this attempt has added. Asking again for an older one would never end.
        self._to_flatten: set[Hashable] = set()

    def at_statement(self, frame: Frame) -> None:
        """Take a point before a frame's statement, unless the last one will do as well."""
        point = effects().path.point
        # With the handler of a loop's `try`, Python should not have to redo earlier iterations.
        is_due = point is None or (isinstance(frame.statement, ast.Try) and bool(effects().laps))
        if is_due or (type(point) is _Statement and (point.is_stale or point.frame.is_done)):
            self.take(frame)

    def take(self, frame: Frame) -> bool:
        try:
            point = _Statement(self, self._calls_to(frame), frame)
        except _Unresumable:
            return False
        effects().path = Path(point, effects().path.effects)
        return True

    def _calls_to(self, last: Frame, stop: Stop = Stop.BEFORE) -> _Call:
        root, function = progress().root, progress().function
        if root is None or not (root.stretch or _runs(function, root)):
            raise _Unresumable
        return _call_of(root, last, stop)

    @staticmethod
    def _frames() -> Iterator[Frame]:
        frame = progress().root
        while frame:
            yield frame
            frame = frame.callee

    @property
    def catches(self) -> bool:
        return any(frame.catching for frame in self._frames())

    @property
    def catches_interrupts(self) -> bool:
        return any(frame.catches_interrupts for frame in self._frames())

    def check_raising(self) -> None:
        if any(frame.catching and not frame.is_users for frame in self._frames()):
            raise refusal(
                "whether an error is raised and caught here is known only at run time",
                "Test for the condition with `if`.",
            )

    def origin_of(self, error: Exception) -> Location | None:
        return progress().origins.get(id(error), current_trace().line)

    def flatten(self) -> bool:
        found = {
            mark
            for frame in self._frames()
            if frame.statement and not frame.barriers and frame.definition.parts_of(frame.statement)
            if (mark := (FLATTEN, frame.statement)) in self._to_flatten or not is_marked(mark)
        }
        self._to_flatten |= found
        current_trace().marks.update(found)
        return bool(found)

    def throwing(self) -> Armed | None:
        world, call = current_world(), None
        catching = [frame for frame in self._frames() if frame.catching]
        if not catching and not world.write_backs():
            return None
        try:
            call = self._calls_to(catching[-1], Stop.FAILED) if catching else None
        except _Unresumable:
            if self.flatten():
                return Armed(UNSETTLED)
            raise refusal(
                "Python could not take over here, to handle an error",
                "Put the `try` around a plain call, or in the function that may raise.",
            ) from None
        return self.exit(call, (), world.watch_count, throws=True)

    def exit(
        self, call: _Call | None, laps: tuple[tuple[Value, int], ...], watched: int, throws: bool
    ) -> Armed:
        world, build = current_world(), current_trace().build
        outputs = Outputs(world, signature := sig.Signature(0, ()), (), recipes := StateRecipes())
        start = len(build.block.ops)
        gains = ((TracedNumber(int, counter), work) for counter, work in laps)
        costs = (*gains, *exit_costs(), *pool_exit_costs())
        # Telling which arrays are views of which changes the state.
        before = Snapshot() if staging().links else None
        try:
            state = as_returned(
                Recipe(Resumption, (call and call.recipe(recipes), costs)), is_final=False
            )
            signature.result = outputs.deliver(state, world.write_backs(watched))
        finally:
            if before:
                before.rewind()
        values = [
            build(mhlo.Transpose(value, role.order)) if role.order else value
            for value, role in outputs.results
            if isinstance(role, Returned)
        ]
        build.count += len(values)
        for op in build.block.ops[start:]:  # They run only if the exit is taken.
            op.reason = op.reason or AMORTIZED
        self.exits[number := RESTART + 1 + len(self.exits)] = Exit(
            signature, tuple(outputs.given), throws
        )
        return Armed(number, tuple(values))
