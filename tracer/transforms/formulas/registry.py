"""The table of formulas, and how one lends its derivative to a host call's result."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ....ir.core import Block
from ....ir.dialects.derivatives import Surrogate
from ...arrays.elements import Elements
from ...arrays.values import as_array
from ...context import current_trace
from ...errors import Break, is_users_error, unmodelled
from ...host_calls.rules import Call
from ...python.calls import call, interpreted
from ...python.regions import attempt
from ...python.state import staging
from ..trees import Leaf, as_leaf, is_leaf

Formula = TypeVar("Formula", bound=Callable[..., object])


class _Entry(NamedTuple):
    """Before the library's arguments, the function may take its result, then a method's object."""

    function: Callable[..., object]
    takes_result: bool
    takes_owner: bool


_FORMULAS: dict[str, _Entry] = {}


def formula(
    homes: str, names: str, takes_result: bool = False, takes_owner: bool = False
) -> Callable[[Formula], Formula]:
    """Register a formula. It must use every float that it takes, and may decline with None."""

    def register(function: Formula) -> Formula:
        keys = (f"{home}.{name}" for home in homes.split() for name in names.split())
        _FORMULAS.update(dict.fromkeys(keys, _Entry(function, takes_result, takes_owner)))
        return interpreted(function)

    return register


def has_formula(site: Call) -> bool:
    return site.name in _FORMULAS


def with_derivative(
    site: Call, args: Sequence[object], kwargs: Mapping[str, object], result: object
) -> object:
    """A host call's result, with the same bits. Without a formula that fits, it is as it was."""
    if (entry := _FORMULAS.get(site.name)) is None:
        return result
    trace, args = (
        current_trace(),
        [*[result] * entry.takes_result, *[site.owner] * entry.takes_owner, *args],
    )
    hook, trace.after_host_call = trace.after_host_call, None
    try:
        with staging().holding(result, tuple(args)), attempt(Block()):
            try:
                return _joined(result, call(entry.function, *args, **kwargs))
            except Exception as error:
                if is_users_error(error):
                    raise unmodelled("the formula does not take these arguments") from None
                raise
    except Break:
        return result
    finally:
        trace.after_host_call = hook


def _joined(result: object, stand_in: object) -> object:
    if isinstance(result, tuple) and isinstance(stand_in, tuple):
        given = (*stand_in, *[None] * len(result))
        return tuple.__new__(type(result), map(_joined, result, given))
    if not (is_leaf(result) and is_leaf(stand_in) and (form := Leaf.of(result)).is_inexact):
        return result
    trace, value, array = current_trace(), form.read(result), as_array(as_leaf(stand_in))
    if array.ndim != len(value.shape):
        raise unmodelled("the formula gives another rank")
    other = trace.reshaped_as(Elements(form.read(array)).to(form.element).value, value.shape)
    return form.showing(trace.build(Surrogate(value, other)))
