"""Stage 1: run a Python function on traced values, and record it as MHLO."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from ..ir import signature as sig
from ..ir.builder import Builder
from ..ir.core import Block, Function, Value, VerifyError
from ..ir.dialects import mhlo, tensor
from ..ir.rewrite import Rules
from . import capture, host_calls, numpy, python  # noqa: F401  (they register)
from .arrays.values import python_int
from .capture import Recipe, World
from .capture.kinds import is_value
from .capture.number_lists import expand
from .context import Trace
from .errors import TraceError
from .history import History
from .inputs import Group, Inputs
from .outputs import Outputs
from .places import Place
from .restart import with_restarts

_finishing = Rules()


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
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], history: History
) -> tuple[Function, sig.Signature]:
    groups: list[Group] = []
    return with_restarts(lambda: _attempt(function, args, kwargs, history, groups))


def _attempt(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    history: History,
    groups: list[Group],
) -> tuple[Function, sig.Signature]:
    signature = sig.Signature(len(args), tuple(kwargs))
    active = Trace(signature)
    inputs = Inputs(active, history, groups)
    with active.active(), World(inputs, capture.stand_in_for, python.call).active() as world:
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        traced = [world.capture(x, Place.argument(k, name)) for k, (name, x) in enumerate(given)]
        keywords = dict(zip(kwargs, traced[len(args) :], strict=True))
        twin = world.capture(function, Place.of(function))
        try:
            outcome = python.call(twin, *traced[: len(args)], **keywords)
        except TraceError:
            # The function may need the value of a number that it took from a long list.
            if world.indexed_lists:
                expand(world.indexed_lists[-1])
            raise
        except (VerifyError, RecursionError):
            raise
        except Exception as error:
            if not _has_effects(world) and is_value(_contents(error)):
                raise
            outcome = _raising(active, error)
        host_calls.refuse_stale_reads(world)
        capture.pin_unseen_reads(world)
        inputs.settle_writes()
        is_written = any(argument.is_written for argument in inputs.arrays)
        outputs = Outputs(world)
        result, *stores = outputs.deliver([outcome, *world.write_backs()])
    signature.result = _last(*stores, result) if stores else result
    if stores and _can_only_fail(active.body) and not is_written:
        # A failed run has no results to store, and has done nothing. Python can redo it exactly.
        arguments = tuple(map(sig.Argument, range(len(given))))
        signature.on_failure = sig.Computed(partial(_call, function, tuple(kwargs)), arguments)
    signature.conditions = list(active.facts.conditions)
    active.body.ops[:0] = inputs.prologue.block.ops
    active.body.results = tuple(value for value, _ in outputs.results)
    roles = tuple(role for _, role in outputs.results)
    name = getattr(function, "__name__", "main")
    traced_function = Function(name, active.body, tuple(inputs.strides), roles)
    return _finishing(traced_function, active.facts.equalities), signature


def _has_effects(world: World) -> bool:
    """Whether anything must happen before an error that the trace has come to."""
    inputs = world.inputs
    return (
        any(op.has_effects for op in inputs.trace.body.ops)
        or any(argument.is_written for argument in inputs.arrays)
        or bool(world.write_backs())
    )


def _can_only_fail(body: Block) -> bool:
    """Whether there are run-time checks, and no other effects."""
    effects = {type(op) for op in body.walk() if op.has_effects and not op.regions}
    return effects == {mhlo.Check}


def _call(function: Callable[..., Any], keywords: tuple[str, ...], /, *arguments: Any) -> Any:
    count = len(arguments) - len(keywords)
    return function(*arguments[:count], **dict(zip(keywords, arguments[count:], strict=True)))


def _contents(error: Exception) -> tuple[object, ...]:
    return *error.args, *(each for name, each in vars(error).items() if name != "__notes__")


def _raising(active: Trace, error: Exception) -> Recipe:
    """Each call raises an error of its own, which shows its own sizes and values."""
    message, shown = active.wording(error)
    text = Recipe(message.format, tuple(map(python_int, shown)))
    return Recipe(_raise, (Recipe(type(error), (text,)) if shown else error,))


def _raise(error: Exception) -> NoReturn:
    raise error


def _last(*terms: sig.Term) -> sig.Term:
    """Evaluates the terms in order, and gives the last."""
    return sig.Computed(operator.getitem, (sig.Computed(sig.pack, terms), sig.Known(-1)))
