"""What every builder does: take the user's operands, check sizes, and build one op."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import DTypeLike

from ..backends.reference import interpret
from ..ir.core import Function, Op, Returned, Value, Values, VerifyError, require
from ..ir.dialects import mhlo
from ..ir.signature import Signature
from ..ir.sizes import LARGEST_EXTENT, Size, Sizes, floordiv, maximum, symbols_in
from ..ir.types import Element
from ..tracer.arrays.promotion import cast_operand
from ..tracer.arrays.values import TracedNumber, as_array, as_size, compilable, new_array
from ..tracer.context import FINAL, Trace, current_trace, is_tracing
from ..tracer.errors import refusal, user_location

P = ParamSpec("P")
Axes = Sequence[int]

# The kinds of element that each kind of Python number may stand for.
_ADAPTS_TO = {bool: "b", int: "iufc", float: "fc", complex: "c"}


def builder(function: Callable[P, Value | Values]) -> Callable[P, Any]:
    """Makes a function that gives values into one that gives arrays, within a trace or not."""

    def built(*args: P.args, **kwargs: P.kwargs) -> Value | Values:
        try:
            return function(*args, **kwargs)
        except VerifyError as error:
            advice = "StableHLO's specification gives each op's constraints."
            raise refusal(f"sw.hlo.{call.__name__}: {error}", advice) from None

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        if is_tracing():
            results = built(*args, **kwargs)
            arrays: list[Any] = list(map(new_array, several(results)))
        else:
            with Trace(Signature(0, ())).active() as trace:
                results = built(*args, **kwargs)
            trace.body.results = several(results)
            roles = (Returned(),) * len(trace.body.results)
            arrays = list(map(np.array, interpret(Function("main", trace.body, (), roles))))
        return tuple(arrays) if isinstance(results, tuple) else arrays[0]

    return call


def emit(op: Op) -> Values:
    build = current_trace().build
    build.prepare(op)
    op.check_sizes()
    for margin, constraint in op.margins() if isinstance(op, mhlo.Bounded) else ():
        require_margin(margin, constraint)
    return build.emit(op)


def one(op: Op) -> Value:
    (result,) = emit(op)
    return result


def several(items: Any) -> tuple[Any, ...]:
    """A variadic argument, which is a tuple, a list, or one item alone."""
    return tuple(items) if isinstance(items, tuple | list) else (items,)


def as_given(items: Any, results: Values) -> Value | Values:
    """One result for an item given alone, and otherwise a tuple."""
    return results if isinstance(items, tuple | list) else results[0]


def _number_type(operand: Any) -> type | None:
    kind = operand.python_type if isinstance(operand, TracedNumber) else type(operand)
    return kind if kind in _ADAPTS_TO else None


def value(operand: Any, like: Element | None = None) -> Value:
    """A Python number has no dtype of its own, so it takes that of `like` if it can."""
    kind = _number_type(operand)
    if kind and like and like.kind in _ADAPTS_TO[kind]:
        return cast_operand(operand, like.dtype).read()
    return as_array(operand).read()


def peers(*operands: Any) -> Values:
    """Operands that must have one element type."""
    typed = {k: value(each) for k, each in enumerate(operands) if not _number_type(each)}
    like = next((each.element for each in typed.values()), None)
    return tuple(typed.get(k) or value(each, like) for k, each in enumerate(operands))


def element(dtype: DTypeLike) -> Element:
    return compilable(np.dtype(dtype))


def ints(items: Iterable[Any]) -> tuple[int, ...]:
    return tuple(map(operator.index, items))


def sizes(items: Iterable[Any]) -> Sizes:
    """Integers that may be traced, and that are small enough to add without overflow."""
    found = tuple(map(as_size, items))
    for size in filter(_is_free_standing, found):
        for margin in (LARGEST_EXTENT - size, LARGEST_EXTENT + size):
            require_margin(margin, "a size or an index is too large")
    return found


def shape_of(items: Iterable[Any]) -> Sizes:
    shape = sizes(items)
    count: Size = 1
    for size in shape:
        require_margin(size, "sizes must not be negative")
        if any(map(_is_free_standing, shape)):
            require_margin(floordiv(LARGEST_EXTENT, count) - size, "the shape is too large")
        count *= maximum(size, 1)
    return shape


def _is_free_standing(size: Size) -> bool:
    """Whether a size may be huge. One that comes from arrays' sizes is bounded by memory."""
    if isinstance(size, int):
        return abs(size) > 2**20
    return not symbols_in(size) <= current_trace().facts.array_sizes


def require_margin(margin: Size, constraint: str) -> None:
    """Refuse a size that is below zero: now if that is known, and otherwise when it is reached."""
    trace = current_trace()
    holds = trace.facts.at_least(margin, 0)
    require(holds is not False, constraint)
    if holds is None:
        _check(trace.compare(margin, "GE", 0), constraint)


def are_equal(left: Size, right: Size, constraint: str) -> bool:
    """Whether two sizes are equal from here on, if need be because a run-time check says so."""
    trace = current_trace()
    equal = trace.facts.equal(left, right)
    if equal is None:
        _check(trace.compare(left, "EQ", right), constraint)
    return equal is not False


def _check(pred: Value, constraint: str) -> None:
    message = f"{user_location()}: {constraint}".replace("{", "{{").replace("}", "}}")
    current_trace().build.emit(mhlo.Check(pred, (), ValueError, message).because(FINAL))


def fitted(operand: Value, wanted: Iterable[tuple[int, Size]]) -> Value:
    """The operand, with the wanted size on each given axis where it is equal to that.

    Symbolic sizes must be spelled alike before an op takes them for equal. What does not fit is
    left as it is, for the op to say which constraint it breaks.
    """
    shape = list(operand.shape)
    for axis, size in wanted:
        constraint = f"the operands' sizes do not fit on axis {axis}"
        if 0 <= axis < len(shape) and are_equal(shape[axis], size, constraint):
            shape[axis] = size
    return current_trace().reshaped_as(operand, tuple(shape))


def tied(operand: Value, axes: Axes, other: Value, other_axes: Axes) -> Value:
    """The operand, fitted on some of its axes to some of another's."""
    pairs = zip(axes, other_axes, strict=False)
    return fitted(operand, ((a, other.shape[b]) for a, b in pairs if 0 <= b < len(other.shape)))


def alike(operands: Iterable[Value]) -> Values:
    """Operands that must have one shape, unless they have rank 0."""
    operands = tuple(operands)
    shape = max((each.shape for each in operands), key=len, default=())
    return tuple(fitted(each, enumerate(shape)) for each in operands)
