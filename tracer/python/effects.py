"""Which resume point serves each op that may fail, given the effects that have come since."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from ...ir.analysis import viewed_base
from ...ir.core import Block, Location, Op, Value, Values
from ...ir.dialects import mhlo
from ...ir.dialects.derivatives import Variables
from ...ir.dialects.draws import Draw
from ..context import ASSUMED, FINAL, current_trace
from ..errors import Break, refusal, unmodelled, user_location
from ..exits import RESTART
from .state import staging

# The number of an exit that the next attempt will make, once it has flattened a statement.
UNSETTLED = -1
# Checks that are this many ops apart may share the code that arms their exit.
_LOOK_BACK = 256
ARMING = (mhlo.ArmExit, mhlo.DisarmExit)


class Armed(NamedTuple):
    number: int
    state: Values = ()


class Point:
    """Python can go on from here for as long as no effect follows. This one is the entry."""

    # Its arrays. Once one is written, a later point saves the copy that this would need.
    arrays: Container[Value] = ()
    is_stale = False
    # Whether that copy would be of a whole hash table, in each iteration of a loop.
    is_spoilt = False
    is_in_loop = False

    def exit(self) -> Armed | None:
        """None if Python cannot be given its state."""
        return Armed(RESTART)


class Calls(Protocol):
    """What is known of the interpreted calls that are under way."""

    is_strict: bool
    # The lines whose exits have been taken too often.
    frequent: Container[object]

    @property
    def catches(self) -> bool:
        """Whether a `try` is around the present statement."""

    @property
    def catches_interrupts(self) -> bool: ...

    def flatten(self) -> bool:
        """Have the next attempt flatten the present statements. False if they are flat."""

    def check_raising(self) -> None:
        """Refuse to stage an error that the tracer's own code is there to catch."""

    def origin_of(self, error: Exception) -> Location | None:
        """The line that has raised an error, with the calls that lead to it."""

    def throwing(self) -> Armed | None:
        """An exit that raises the error here, in the present state. None if it needs no state."""


class Path(NamedTuple):
    """How things stand at one place on a path. `effects` counts those on the way."""

    point: Point | None
    effects: int


class Effects:
    def __init__(self, calls: Calls | None) -> None:
        self.calls, self.path = calls, Path(Point(), 0)
        # The point that is armed around the loop being traced, and whether that has been needed.
        self.cover: Point | None = None
        self.is_cover_used = False
        # For each staged loop around the present op, its counter and the work of an iteration.
        self.laps: tuple[tuple[Value, int], ...] = ()
        # The first break in the loop being traced that has become an exit.
        self.rare: Break | None = None
        self._own_blocks = {current_trace().body}

    def emit(self, op: Op, emit: Callable[[Op], Values]) -> Values:
        if self.calls is None or isinstance(op, ARMING):
            return emit(op)
        if isinstance(op, mhlo.Check):
            return self.armed(self._exit_for(op, self.calls), lambda: emit(op))
        may_raise = op.has_effects and not op.writes_in_place and not isinstance(op, Draw)
        is_call = may_raise and not staging().is_probing
        results = self.armed(self.calls.throwing() if is_call else None, lambda: emit(op))
        if op.has_effects and not is_repeatable(op):
            self.path = Path(None, self.path.effects + 1)
        elif (point := self.path.point) and op.destinations:
            point.is_stale |= any(_may_be_among(each, point.arrays) for each in op.destinations)
        return results

    def note_overwritten(self, buffers: Values) -> None:
        """A hash table is about to be replaced by one that is made in its buffers."""
        if (point := self.path.point) and any(each in point.arrays for each in buffers):
            point.is_stale, point.is_spoilt = True, point.is_in_loop

    def _exit_for(self, check: mhlo.Check, calls: Calls) -> Armed | None:
        if user_location() in calls.frequent:
            raise unmodelled(f"compiled code often has to stop here ({check.message})")
        if check.reason is FINAL:
            return calls.throwing()
        build = current_trace().build
        # An effect may come later in a loop that is not the interpreter's.
        is_seen = all(
            not x.arguments or x in self._own_blocks for x in (*build.enclosing, build.block)
        )
        point = self.path.point
        point = point if is_seen and point and not point.is_spoilt else None
        if point is None and calls.flatten():
            return Armed(UNSETTLED)
        if staging().is_probing:
            return None
        if point and (armed := self.exit_of(point)):
            self.is_cover_used |= point is self.cover
            return None if point is self.cover else armed
        if check.reason is ASSUMED and not calls.is_strict:
            raise refusal(
                f"Python could not take over here, in case {check.message}",
                "Give what writes or prints a statement of its own, in a plain `for`.",
            )
        return calls.throwing()

    @staticmethod
    def exit_of(point: Point) -> Armed | None:
        return current_trace().once(point, point.exit)

    def armed(self, armed: Armed | None, emit: Callable[[], Values], polls: bool = False) -> Values:
        with self.arming(armed, polls):
            return emit()

    @contextmanager
    def arming(self, armed: Armed | None, polls: bool = False) -> Iterator[None]:
        build = current_trace().build
        if armed and not _extend(build.block, armed.number):
            types = tuple(x.tensor.with_shape((0,) * len(x.shape)) for x in armed.state)
            build.emit(mhlo.ArmExit(armed.state, armed.number, types))
        try:
            yield
        finally:
            if armed:
                build.emit(mhlo.DisarmExit(tuple(x for x in armed.state if x.shape), polls))

    def can_resume(self) -> bool:
        if self.calls is None or (point := self.path.point) is None or point.is_spoilt:
            return False
        return staging().is_probing or self.exit_of(point) is not None

    @contextmanager
    def following(self, path: Path, block: Block) -> Iterator[None]:
        """Build in a block that goes on from a path, and then come back to the present one."""
        before, self.path = self.path, path
        self._own_blocks.add(block)
        try:
            with current_trace().build.inside(block):
                yield
        finally:
            self.path = before

    def join(self, *paths: Path) -> None:
        count = max((path.effects for path in paths), default=0)
        if count > self.path.effects:
            self.path = Path(None, count)


def _may_be_among(value: Value, arrays: Container[Value]) -> bool:
    """A branch may pass an array on, as that of an `append` does unless the buffer is full."""
    if (base := viewed_base(value)) in arrays or not isinstance(branch := base.producer, mhlo.If):
        return base in arrays
    return any(arm.results[branch.results.index(base)] in arrays for arm in branch.regions)


def is_repeatable(op: Op) -> bool:
    """Whether an op's only effect is that it may fail."""
    is_pure = isinstance(op, mhlo.CustomCall) and op.is_pure
    return is_pure or isinstance(op, (mhlo.Check, Variables, *ARMING))


def _extend(block: Block, number: int) -> bool:
    """Keep the block's last exit armed, if it is this one and nothing has had an effect since."""
    for position in reversed(range(max(len(block.ops) - _LOOK_BACK, 0), len(block.ops))):
        if (op := block.ops[position]).has_effects:
            armed = (x for x in reversed(block.ops) if isinstance(x, mhlo.ArmExit))
            is_same = isinstance(op, mhlo.DisarmExit) and next(armed).number == number
            if is_same:
                del block.ops[position]
            return is_same
    return False


def effects() -> Effects:
    return current_trace().part(Effects)
