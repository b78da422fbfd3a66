"""Calls that Python makes in the middle of a derivative, which cannot be split around them.

The first run to reach such a call finds the type of its result, and stops. The function is then
traced again, and run again with its journal, so that no effect is repeated.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import field
from typing import cast

import numpy as np

from ...ir.core import Location, Value, Values
from ...ir.dialects import mhlo
from ...ir.dialects.derivatives import Surrogate
from ...ir.host.targets import PythonTarget
from ...ir.sizes import Symbol
from ...ir.support.records import entity
from ...ir.support.tracebacks import Called
from ...ir.types import F64, Array, Tensor, element_of
from ..arrays.elements import Elements
from ..arrays.values import TracedArray, TracedNumber, as_array, new_array
from ..context import current_trace
from ..errors import Break, TraceError, no_derivative, user_location
from ..python.regions import Unreachable
from ..python.scalars import constant, number_of
from ..python.state import Variables, staging
from ..restart import Restart
from . import forms
from .forms import Container, Form, Numbers, Shapes
from .journal import Journal, Journaling
from .passing import ALL_STATE, Delivery, InPython, Maker, Passing
from .pending import Conflict, PendingStores
from .reads import Dependence
from .trees import container


class Unforeseen(BaseException):
    """A call in Python has given a result of a type for which the code was not compiled."""


@entity
class Lessons:
    """What all traces of one derivative have found out about the code that is left to Python."""

    # The operations and the rules that are not to be traced, with the breaks that say why.
    untraced: dict[Hashable, Break] = field(default_factory=dict)
    forms: dict[Hashable, Form] = field(default_factory=dict)
    # Why each line has a call in Python.
    causes: dict[Location | None, Break] = field(default_factory=dict)
    # What the latest trace depends on, and whether it assigns to anything that outlasts a call.
    dependence: Dependence = field(default_factory=Dependence)
    has_stores: bool = False


class PythonCalls:
    """Those of one trace."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons, self.is_journaled = lessons, bool(lessons.causes)
        # How many rules of `custom_vjp` are being traced, each of which is left to Python whole.
        self.rules = 0
        # For each object with state, a float that depends on all that it has been given.
        self._states = cast("dict[Hashable, object]", Variables())
        staging().roots.append(self._states)

    def with_hidden_writes(self, output: Value) -> Value:
        """An output may depend on what the user's code has stored while it ran in Python."""
        if (state := self._states.get(ALL_STATE)) is None or output.element.kind not in "fc":
            return output
        build, hidden = current_trace().build, Elements(as_array(state).read()).to(output.element)
        spread = build(mhlo.BroadcastInDim(hidden.value, output.shape, ()))
        return build(Surrogate(output, build(mhlo.ADD(output, spread))))

    def note(self, found: Break) -> None:
        self.lessons.causes.setdefault(user_location(), found)
        if not self.is_journaled:  # The host calls before this one must be in the journal too.
            raise Restart

    def call(
        self,
        site: Hashable,
        function: Callable[..., object],
        args: Sequence[object],
        is_used: bool = True,
        has_state: bool = True,
        expected: Form = None,
        method: str = "",
        is_shared: bool = False,
        is_harmless: bool = False,
    ) -> object:
        """`function(*args)`. The `site` names the call in every trace.

        Args:
            has_state: Whether the objects that it is given may keep what else it is given.
            expected: The form of its result, if that is known without a run.
            method: The method of the first argument that it calls.
            is_shared: Whether its result is a part of another object.
            is_harmless: Whether it is known to change nothing that compiled code reads.
        """
        passing, learnt = Passing(), self.lessons.forms
        makers = list(map(passing.maker, args))
        if method:
            passing.note_method(args[0], method)
        types = tuple((value.element, len(value.shape)) for value in passing.values)
        key = _position(site), types, tuple(_lines_to(user_location()))
        if expected:
            learnt.setdefault(key, expected)
        owners = passing.owners if has_state else set()
        for state in (each for owner, each in self._states.items() if owner in owners):
            passing.operand(as_array(state).read(), float)
        is_known, form = not is_used or key in learnt, learnt.get(key) if is_used else None

        def encode(result: object, shapes: Shapes, journal: Journal) -> list[object]:
            if is_used and not (is_known and forms.fits(result, form, shapes)):
                found = forms.form_of(result, shapes[: len(types)], is_shared)
                learnt[key] = forms.joined(learnt.get(key, found), found)
                raise Unforeseen
            return [np.float64(0), *forms.encoded(result, form, journal.number_for)]

        results = Tensor((), F64), *_types(form, passing.values)
        pending = None if is_harmless else PendingStores(passing)
        state, *values = _emit(site, function, passing, makers, results, encode, pending)
        if not is_known:
            current_trace().check(constant(False), TraceError, "this call has no known result")
            raise Unreachable
        self._states.update(dict.fromkeys(owners, TracedNumber(float, state)))
        return _decoded(form, iter(values), frozenset([site, *owners] if has_state else ()))

    @staticmethod
    def call_backward(
        function: Callable[..., object], args: Sequence[object], likes: Sequence[TracedArray]
    ) -> list[TracedArray]:
        """For a backward rule, which is sure to give a tuple of arrays like these."""
        passing, types = Passing(), [Tensor(each.sizes, each.element) for each in likes]
        makers = list(map(passing.maker, args))
        pending = PendingStores(passing, is_last=True)
        values = _emit("backward", function, passing, makers, types, lambda x, *_: x, pending)
        return list(map(new_array, values))


def _emit(
    site: Hashable,
    function: Callable[..., object],
    passing: Passing,
    makers: Sequence[Maker],
    types: Sequence[Tensor],
    encode: Callable[[object, Shapes, Journal], object],
    pending: PendingStores | None,
) -> Values:
    trace, location = current_trace(), user_location()
    passing.operand(trace.part(Journaling).address, object)
    name = ast.unparse(site.func) if isinstance(site, ast.Call) else "Python"
    site = location, _position(site)
    are_arrays = [box is np.ndarray for box in passing.boxes]

    def first_time(delivery: Delivery) -> object:
        args = [make(delivery) for make in makers]
        try:
            with ExitStack() as stack:
                if pending:
                    stack.enter_context(delivery.journal.watching(location))
                    stack.enter_context(pending.in_place(delivery))
                result = function(*args)
            if delivery.has_changed():
                raise Conflict("changes an array or an object that it is given")
        except Conflict as conflict:
            cause = f"this runs in Python, and {conflict}"
            raise no_derivative(cause, location).as_error() from None
        return forms.frozen(result)

    def run(*operands: object) -> object:
        delivery = Delivery(journal := cast(Journal, operands[-1]), operands)
        shapes = [
            cast(Array, x).shape if y else () for x, y in zip(operands, are_arrays, strict=True)
        ]
        del operands  # They are lent, and a traceback would keep them.
        try:
            return encode(journal.once(site, lambda: first_time(delivery)), shapes, journal)
        finally:
            delivery.operands = ()

    known = {size for value in passing.values for size in value.shape}
    sizes = (size for each in types for size in each.shape if size not in known)
    new_sizes = tuple(size for size in sizes if isinstance(size, Symbol))
    callee = PythonTarget(run, tuple(passing.boxes))
    inputs = tuple(passing.values)
    return trace.build.emit(mhlo.CustomCall(inputs, name, tuple(types), new_sizes, callee=callee))


def _position(site: Hashable) -> Hashable:
    """A recursive function that is traced as a loop has copies of its nodes."""
    if isinstance(site, ast.expr | ast.stmt):
        return site.lineno, site.col_offset, site.end_lineno, site.end_col_offset
    return site


def _lines_to(location: Location | None) -> Iterator[Location]:
    while isinstance(location, Called):
        yield location
        location = location.caller


def _types(form: Form, operands: Sequence[Value]) -> Iterator[Tensor]:
    if type(form) is Container:
        for item in form.items:
            yield from _types(item, operands)
    elif type(form) is Numbers:
        extents = (Symbol() if x is None else x for x in map(forms.chosen, form.axes))
        sizes = (operands[x[0]].shape[x[1]] if isinstance(x, tuple) else x for x in extents)
        yield Tensor(tuple(sizes), element_of(form.dtype))
    elif form:
        yield Tensor((), F64)


def _decoded(form: Form, values: Iterator[Value], owners: frozenset[Hashable]) -> object:
    if type(form) is Container:
        items = (_decoded(item, values, owners) for item in form.items)
        return container(form.python_type, dict(zip(form.keys, items, strict=True)))
    if not isinstance(form, Numbers):
        return (
            InPython(TracedNumber(float, next(values)), owners, form)
            if isinstance(form, type)
            else None
        )
    if form.python_type is np.ndarray:
        return new_array(next(values))
    return number_of(next(values), form.python_type)


def python_calls() -> PythonCalls | None:
    """None in a trace that can be split instead."""
    trace = current_trace()
    return trace.part(PythonCalls) if trace.has_part(PythonCalls) else None
