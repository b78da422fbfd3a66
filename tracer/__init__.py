"""Stage 1: run a Python function on traced values, and record it as MHLO."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..ir.core import Function
from ..ir.rewrite import Rules
from ..ir.signature import Argument, Signature
from . import library, linalg, numpy  # noqa: F401  (they register what they can trace)
from .context import Trace
from .history import SizeHistory
from .inputs import Inputs
from .outputs import Outputs


def trace(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    history: SizeHistory,
) -> tuple[Function, Signature]:
    signature = Signature(len(args), tuple(kwargs))
    with Trace(signature).active() as active:
        inputs = Inputs(active, history)
        given = [*enumerate(args), *kwargs.items()]
        traced = [
            inputs.capture(value, Argument(k), (key,)) for k, (key, value) in enumerate(given)
        ]
        returned = function(
            *traced[: len(args)], **dict(zip(kwargs, traced[len(args) :], strict=True))
        )
        outputs = Outputs(active, inputs.arrays)
        signature.result = outputs.deliver(returned)
    signature.conditions = list(active.facts.conditions)
    active.body.results = tuple(value for value, _ in outputs.results)
    roles = tuple(role for _, role in outputs.results)
    name = getattr(function, "__name__", "main")
    traced_function = Function(name, active.body, tuple(inputs.strides), roles)
    return Rules()(traced_function, active.facts.equalities), signature
