"""Flags that end a loop. Another thread or a signal's handler may set one while the loop runs."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.host.targets import PythonTarget
from ...ir.types import BOOL, Tensor
from ..capture import Instance, handle, is_captured
from ..capture.kinds import in_class
from ..capture.namespaces import contents_of
from ..capture.world import current_world
from ..context import current_trace
from ..errors import refusal
from .effects import effects
from .frames import Frame
from .points import Points
from .scalars import constant
from .state import staging

# Roughly the nanoseconds that NumPy would take between two looks at a flag.
_WORK_BETWEEN_LOOKS = 2**23


class _Flag(NamedTuple):
    """A bool from outside. `read` finds it in the object that `owner` stands for."""

    owner: object
    key: object
    read: Callable[..., object]
    value: bool


class Flags:
    """Those that the test in progress has read, if it could end a staged loop."""

    def __init__(self, is_enabled: bool) -> None:
        self.is_enabled = is_enabled
        self.read: list[_Flag] | None = None


def note_read(value: object, frame: Frame, key: object, owner: object = None) -> None:
    """The value is that of an attribute, of an item, or with no `owner` of a variable."""
    if type(value) is not bool or (flags := current_trace().part(Flags).read) is None:
        return
    read: Callable[..., object] = operator.itemgetter(key)
    if owner is None:
        if isinstance(scope := frame.scope_of(str(key)), Frame):
            return
        cell = scope and scope.get(str(key))
        owner, read = (frame.namespace, read) if cell is None else (cell, contents_of)
    elif type(owner) is Instance and not hasattr(in_class(owner.python_type, str(key)), "fget"):
        read = operator.attrgetter(str(key))
    elif type(owner) not in (dict, list) or type(key) not in (str, int):
        return
    if is_captured(owner):
        flags.append(_Flag(owner, key, read, value))


@contextmanager
def watching_flags(node: ast.If | ast.While, frame: Frame) -> Iterator[None]:
    """Around a test. Now and then, the loop is to exit if one of the test's flags has changed."""
    state, flags = effects(), current_trace().part(Flags)
    ends = (type(arm[-1]) in (ast.Break, ast.Return) for arm in (node.body, node.orelse) if arm)
    may_end = isinstance(node, ast.While) or (frame.loop_depth and any(ends))
    if not (may_end and state.laps and flags.is_enabled):
        yield
        return
    before, outer, flags.read = state.path.effects, flags.read, []
    try:
        yield
    finally:
        read, flags.read = flags.read, outer
    if not read or state.path.effects > before or staging().is_probing:
        return
    points = current_trace().part(Points)
    if any(map(_is_assigned, read)):
        if not points.is_strict:
            cause = "another thread could not see this flag's assignment until the loop is over"
            raise refusal(cause, "Assign it before the call.")
    elif points.take(frame) and state.can_resume():  # Python will make the test again.
        _look_at(read, *state.laps[-1])


def _is_assigned(flag: _Flag) -> bool:
    stores = (each.parts for each in current_world().write_backs() if each.parts[0] is flag.owner)
    return any(flag.read is contents_of or parts[1:2] == (flag.key,) for parts in stores)


def _look_at(flags: Sequence[_Flag], counter: Value, work: int) -> None:
    trace = current_trace()
    build, mask = trace.build, constant((1 << (_WORK_BETWEEN_LOOKS // work).bit_length()) - 1)
    is_due = build(mhlo.Compare(build(mhlo.AND(counter, mask)), mask, "EQ"))
    owners = tuple(handle(flag.owner) for flag in flags)
    expected = [(flag.read, flag.value) for flag in flags]
    target = PythonTarget(functools.partial(_are_unchanged, expected), (object,) * len(flags), bool)
    call = mhlo.CustomCall(owners, "stop flags", (Tensor((), BOOL),), callee=target)
    with build.unobserved():  # Python may repeat the call, but a loop must too.
        paths = (
            build.region((), lambda: build.emit(call)),
            build.region((), lambda: [constant(True)]),
        )
    trace.assume(build(mhlo.If(is_due, paths, call.types)), "a flag has changed")


def _are_unchanged(expected: Sequence[tuple[Callable[..., object], bool]], *owners: object) -> bool:
    try:
        return all(read(x) is value for (read, value), x in zip(expected, owners, strict=True))
    except (AttributeError, LookupError):
        return False
