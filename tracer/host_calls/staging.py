"""From a call in the traced function to an `mhlo.custom_call`."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...ir import signature as sig
from ...ir.core import Values
from ...ir.dialects import mhlo
from ...ir.sizes import Size, Symbol
from ...ir.targets import PythonTarget, on_copies
from ...ir.types import Tensor
from ..arrays.values import TracedArray
from ..context import current_trace
from ..errors import TraceError, refusal, user_location
from ..numpy.registry import fallback
from ..numpy.special import call_special, is_special
from .callbacks import Callbacks
from .catalog import DRAWS, EFFECTS, FICKLE, HARMLESS, Method, is_generator, name_of
from .expressions import Expression, HostObject
from .fickle import expect_last_dtypes
from .probing import Probe, Prober
from .results import Form, Mismatch, form_of
from .shapes import foreseen_sizes, has_steady_shape, object_sizes
from .state import host_state
from .surprises import global_generators, note_print, pass_the_point_of_no_return

Function = Callable[..., Any]


def host_effect(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Stage a call that is made only when the code runs, and whose result is dropped."""
    expression = Expression(function, args, kwargs)
    call, is_printed = expression.function(), function is print and "file" not in kwargs
    note = functools.partial(note_print, len(args)) if is_printed else pass_the_point_of_no_return

    def run(*operands: Any) -> None:
        note()
        call(*operands)

    _emit(name_of(function), expression, _guarded(run, expression, may_keep=True))


@fallback
def host_call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Stage a call, and give traced values for its result."""
    if is_special(function) and (done := call_special(function, args, kwargs)) is not None:
        return done
    name = name_of(function)
    if EFFECTS.fullmatch(name):
        return host_effect(function, args, kwargs)
    if not isinstance(function, Method) and not HARMLESS.fullmatch(name):
        raise refusal(f"{name} cannot be compiled", "Call it outside the function.")
    if name.endswith(".shuffle") and any(type(each) is list for each in args):
        raise refusal("shuffling a list cannot be compiled", "Shuffle an array.")
    # Leave to overwrite an operand is no promise to, and some callees ignore a read-only flag.
    kwargs = {key: False if key.startswith("overwrite_") else x for key, x in kwargs.items()}
    expression = Expression(function, args, kwargs)
    others = object_sizes(expression)
    callbacks = Callbacks(name, expression)
    prober = Prober(expression, callbacks, _watch_generators(name, function, expression))
    try:
        probe = prober.first_success()
    except TraceError:
        raise
    except Exception:
        callbacks.check(())
        _stage_failure(name, expression, callbacks)
        raise
    callbacks.check(probe.updated)
    objects: dict[int, HostObject] = {}

    def keep(example: Any) -> int:
        is_steady = has_steady_shape(example, expression, kwargs, probe, others)
        made = HostObject(example, is_steady, expression.loans(probe.arguments))
        objects[made.slot] = made
        return made.slot

    form = form_of(probe.result, probe.arguments, keep)
    _refuse_views(name, form, probe)
    sizes = foreseen_sizes(name, prober, probe, others, form.sizes)
    observe: Callable[[Any], None] | None = None
    if FICKLE.fullmatch(name):
        host_state().recovery.expect()
        observe = expect_last_dtypes(name, expression, form)
    elif isinstance(function, Method) and _changes_its_owner(args[0], probe):
        observe = lambda result: pass_the_point_of_no_return()  # noqa: E731
    values = _emit_call(name, expression, callbacks, form, sizes, probe, observe)
    sources = [operand.source for operand in expression.operands]
    for position, value in zip(probe.updated, values, strict=False):
        if not isinstance(sources[position], TracedArray):
            raise refusal(f"{name} changes a list, which cannot be compiled", "Pass an array.")
        sources[position].write(value)
    return form.traced(iter(values[len(probe.updated) :]), sources, objects)


def _changes_its_owner(owner: Any, probe: Probe) -> bool:
    """Whether a method seems to change one of the caller's objects, other than a generator."""
    if type(owner) is HostObject or is_generator(owner.example):
        return False
    return probe.result is None or probe.result is host_state().spare(owner.example)


def _watch_generators(name: str, function: Any, expression: Expression) -> bool:
    """Have the caller's generators saved. Gives whether a global one may be drawn from."""
    recovery = host_state().recovery
    for each in expression.objects:
        if type(each) is not HostObject and is_generator(each.example):
            recovery.watch_generator(each.place.path, each.place.term)
    is_own = isinstance(function, Method) and type(expression.objects[0]) is HostObject
    makes_one = name.endswith(("default_rng", "RandomState")) or isinstance(function, type)
    if (
        DRAWS.fullmatch(name)
        and not makes_one
        and not (is_own and is_generator(expression.objects[0]))
    ):
        for generator in global_generators():
            recovery.watch_generator(id(generator), sig.Known(generator))
    return bool(DRAWS.fullmatch(name)) or name.startswith("scipy.")


def _stage_failure(name: str, expression: Expression, callbacks: Callbacks) -> None:
    """The real data may suit a function that no probe did. If so, plain Python takes over."""
    host_state().recovery.expect()
    call, surprise = callbacks.function(), _surprise(name)

    def run(*operands: Any) -> None:
        call(*operands)
        raise surprise("gave a result, which it did for none of the data that it was tried on")

    _emit(name, expression, _guarded(run, expression, may_keep=True))


def _refuse_views(name: str, form: Form, probe: Probe) -> None:
    lent = [each for each in probe.arguments if type(each) is np.ndarray]
    for array in form.arrays(probe.result):
        if any(np.may_share_memory(array, each) for each in lent):
            raise refusal(
                f"{name} gives a view of its operand, which cannot be compiled",
                "Make the view with slices, or call it outside the function.",
            )


def _surprise(name: str) -> Callable[[str], BaseException]:
    return functools.partial(host_state().recovery.surprise, name, user_location())


def _emit_call(
    name: str,
    expression: Expression,
    callbacks: Callbacks,
    form: Form,
    sizes: list[Size | None],
    probe: Probe,
    observe: Callable[[Any], None] | None,
) -> Values:
    found = form.sizes(probe.result)
    new = {k: Symbol(hint=max(found[k], 16)) for k, size in enumerate(sizes) if size is None}
    remaining = (new[k] if size is None else size for k, size in enumerate(sizes))
    types = tuple(
        Tensor(tuple(next(remaining) for _ in part.order), part.element)
        for part in form.walk()
        if part.element
    )
    keeps = any(part.kept is not None for part in form.walk())
    slots = expression.slots_position() if keeps else None
    call, surprise = callbacks.function(), _surprise(name)

    def run(*operands: Any) -> list[Any]:
        result = call(*operands)
        try:
            if observe:
                observe(result)
            return form.arrays(result, operands, None if slots is None else operands[slots])
        except Mismatch as mismatch:
            raise surprise(str(mismatch)) from None

    is_bare = form.element and len(form.order) < 2 and not observe
    is_scalar = is_bare and form.kind is not np.ndarray
    may_keep = keeps or callbacks.exist or (form.element is None and bool(expression.objects))
    function = _guarded(call if is_bare else run, expression, may_keep)
    scalar = form.kind if is_scalar else None
    return _emit(name, expression, function, types, tuple(new.values()), probe.updated, scalar)


def _guarded(function: Function, expression: Expression, may_keep: bool) -> Function:
    """Lent memory must not outlive the call: in what the callee keeps, or in a traceback."""
    if all(operand.box is not np.ndarray for operand in expression.operands):
        return function

    def on_views(*operands: Any) -> Any:
        try:
            return function(*operands)
        except BaseException as error:
            del operands
            _clear_frames(error)
            raise

    return on_copies(function) if may_keep else on_views


def _clear_frames(error: BaseException | None) -> None:
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _emit(
    name: str,
    expression: Expression,
    function: Function,
    types: tuple[Tensor, ...] = (),
    new_sizes: tuple[Symbol, ...] = (),
    updated: tuple[int, ...] = (),
    scalar: type | None = None,
) -> Values:
    operands = expression.operands
    callee = PythonTarget(function, tuple(each.box for each in operands), scalar, _surprise(name))
    inputs = tuple(each.value for each in operands)
    call = mhlo.CustomCall(inputs, name, types, new_sizes, updated, callee=callee)
    return current_trace().build.emit(call)
