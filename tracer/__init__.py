"""Stage 1: run a Python function on traced values, and record it as MHLO."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import field
from types import CodeType
from typing import NamedTuple

import numpy as np

from ..ir import signature as sig
from ..ir.builder import Builder
from ..ir.core import Function, Location, Op, Value, Values, Written
from ..ir.dialects import mhlo, tensor
from ..ir.rewrite import Rules
from ..ir.support.records import entity
from . import compounds, host_calls, numpy, python  # noqa: F401  (they register)
from .budget import Budget
from .capture import World
from .capture.number_lists import expand
from .context import FINAL, Trace
from .costs import Costs, costs_of
from .error_state import ErrorWatch
from .errors import Break, Kind, break_for, logger
from .exits import RESTART, Exit
from .history import History
from .inputs import Group, Inputs
from .outputs import Outputs
from .places import Path, Place
from .python import Points, Progress, Stretch
from .python.effects import ARMING, UNSETTLED, is_repeatable
from .python.pools.tracing import check_pools, final_break, stand_in_or_pool
from .python.tables import WITH_TABLES, WITHOUT_TABLES
from .restart import Restart, restart, withdraw_guesses


@entity
class Policy:
    """What all traces of one decorated function share. The package `home` is the user's code."""

    is_strict: bool = True
    home: str = ""
    # The code of installed functions that have broken, and the trees of too deep recursive ones.
    plain_calls: set[CodeType | ast.AST] = field(default_factory=set)
    # Whether the function can be run in Python, which one that was read from MLIR cannot.
    has_python: bool = True
    # Whether a loop may ask Python for the flags that end it, as exported code may not.
    watches_flags: bool = True
    # The lines whose exits have been taken so often that they are breaks from now on.
    frequent_exits: set[Location | None] = field(default_factory=set)
    # The functions and loops that the user has been told run in Python.
    warned: set[Hashable] = field(default_factory=set)

    def warn(self, what: str, found: Break) -> None:
        key = what, found.location and found.location[0]
        if key not in self.warned and found.kind is not Kind.UNSUPPORTED:
            self.warned.add(key)
            message = "%s: %s runs in Python, as %s. %s"
            logger.warning(message, found.location, what, found.cause, found.advice)


class Recording(NamedTuple):
    function: Function
    signature: sig.Signature
    costs: Costs
    # The places of the objects that each guard is about: a container's, then its item's.
    subjects: Mapping[sig.Term, tuple[Path, ...]]
    exits: Mapping[int, Exit]
    # Whether it has checks or host calls.
    may_fail: bool
    # Whether Python may redo the whole call, for a check with no exit.
    is_pure: bool


_finishing, _unarming = Rules(), Rules()


@_unarming.rule(*ARMING)
def _restarting_needs_no_exit(op: Op, build: Builder) -> Values:
    return ()


@_finishing.rule(tensor.ExtractSlice, tensor.InsertSlice)
def _unreachable_slice(
    op: tensor.ExtractSlice | tensor.InsertSlice, build: Builder
) -> Value | None:
    """An element of an empty axis lies behind a check that fails, and would not verify."""
    array = op.operands[-1]
    if not any(
        extent == 0 and size == 1 for extent, size in zip(array.shape, op.sizes, strict=True)
    ):
        return None
    if isinstance(op, tensor.InsertSlice):
        return array
    return build(tensor.Empty(op.result.shape, op.result.element))


def trace(
    code: Callable[..., object] | Stretch,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    history: History,
    policy: Policy,
) -> Recording:
    """Raises nothing but a `Break`."""
    marks, groups = set[Hashable](), list[Group]()
    if not policy.watches_flags:  # Exported code has no sizes that depend on the data.
        marks.add(WITHOUT_TABLES)
    with_tables: Break | None = None
    while True:
        active = Trace(sig.Signature(len(args), tuple(kwargs)), marks)
        active.facts.unguarded, active.facts.may_guess = history.unguarded, policy.watches_flags
        world = World(Inputs(active, history, groups), stand_in_or_pool, python.call)
        progress = Progress(policy.home, Budget(active, policy.is_strict), policy.plain_calls)
        with contextlib.suppress(Restart), contextlib.closing(world), active.active():
            try:
                return _attempt(code, args, kwargs, active.attach(world), progress, policy)
            except Exception as error:
                withdraw_guesses()
                found = _located(error, progress, active)
                if found.kind is Kind.UNSTAGED and world.indexed_lists:
                    expand(world.indexed_lists[-1])  # It may need the value of one of the numbers.
                found = final_break(world, found)
                may_help = found.kind in (Kind.UNSTAGED, Kind.OVER_BUDGET)
                if may_help and WITH_TABLES in marks and not with_tables:
                    with_tables = found  # Unrolled loops and guards may make the keys constants.
                    restart(WITHOUT_TABLES)
                raise with_tables or found from None


def _located(error: Exception, progress: Progress, active: Trace) -> Break:
    stack = progress.stack_of(error)
    found = break_for(error, stack[-1].location if stack else active.line)
    found.stack, found.heavy_frames = stack, progress.heavy_frames_of(error)
    if (entered := progress.package_entered_by(error)) and found.is_certain:
        progress.plain_calls.add(entered)
        found.cause = f"`{entered.co_qualname}` cannot be compiled"
    return found


def _attempt(
    code: Callable[..., object] | Stretch,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    world: World,
    progress: Progress,
    policy: Policy,
) -> Recording:
    def call() -> object:
        if isinstance(code, Stretch):
            return code.interpret(args)
        given: list[tuple[int | str, object]] = [*enumerate(args), *kwargs.items()]
        traced = [world.capture(x, Place.argument(k, name)) for k, (name, x) in enumerate(given)]
        keywords = dict(zip(kwargs, traced[len(args) :], strict=True))
        progress.function = world.capture(code, Place.of(code))
        return python.call(progress.function, *traced[: len(args)], **keywords)

    inputs, active = world.inputs, world.inputs.trace
    sizes = (x.size for x in (*args, *kwargs.values()) if type(x) is np.ndarray)
    inputs.largest = max(sizes, default=0)
    signature, body = active.signature, active.body
    points = (
        Points(policy.is_strict, policy.frequent_exits, policy.watches_flags)
        if policy.has_python
        else None
    )
    with (watch := active.attach(ErrorWatch(active))).watching():
        outcome = python.interpret(call, progress, points)
    numbers = {op.number for op in body.walk() if isinstance(op, mhlo.ArmExit)}
    if UNSETTLED in numbers:
        raise Restart
    inputs.settle_writes()
    outputs = Outputs(world, signature, active.facts.examples)
    signature.result = outputs.deliver(outcome, stores := world.write_backs())
    written = [each for each in inputs.arrays if each.is_written]
    results = outputs.results + [(x.traced.read(), Written(x.origin.position)) for x in written]
    world.guard_distinctness()
    signature.conditions = list(active.facts.conditions)
    effects = [op for op in body.walk() if not op.regions and op.has_effects]
    is_pure = all(map(is_repeatable, effects)) and numbers <= {RESTART} and not written
    is_pure = is_pure and not any(op.reason is FINAL for op in effects)
    body.ops[:0] = inputs.prologue.block.ops
    body.results = tuple(value for value, _ in results)
    check_pools(world, body)
    roles = tuple(role for _, role in results)
    name = getattr(code, "__name__", "main")
    function = Function(name, body, tuple(inputs.strides), roles, tuple(inputs.packed))
    costs = costs_of(world, progress.budget.statements)
    function = (_finishing + _unarming if is_pure else _finishing)(
        function, active.facts.guaranteed_sizes()
    )
    if policy.has_python:
        signature.error_state = watch.guard(code, function, is_pure and not stores)
    exits = {k: points.exits[k] for k in numbers - {RESTART}} if points else {}
    may_fail = points is not None and any(
        type(op) in (mhlo.Check, mhlo.CustomCall) for op in effects
    )
    return Recording(function, signature, costs, world.subjects, exits, may_fail, is_pure)
