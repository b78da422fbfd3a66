"""Fields that hold one of a few constants, such as a state's name. Their columns hold positions.

An attempt that meets a new constant marks it for the next.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple, NoReturn

from ....ir.dialects import mhlo
from ...arrays.values import TracedNumber
from ...capture.kinds import Missing, is_constant
from ...context import current_trace
from ...pooling import give_up
from ...restart import Restart
from ..either import Either, options_of
from ..scalars import as_value, constant, equals

_MOST_LABELS = 8


class _Label(NamedTuple):
    order: int
    owner: type
    key: Hashable
    value: Hashable


def is_label(value: object) -> bool:
    is_hashed = type(value) is str or (is_constant(value) and isinstance(value, Hashable))
    return is_hashed and not isinstance(value, int | float) and value is not Missing.NAME


def labels_of(owner: type, key: Hashable) -> tuple[Hashable, ...]:
    marks = sorted(each for each in current_trace().marks if type(each) is _Label)
    return tuple(each.value for each in marks if each.owner is owner and each.key == key)


def add_labels(owner: type, key: Hashable, values: Iterable[object]) -> NoReturn:
    known, marks, values = labels_of(owner, key), current_trace().marks, list(values)
    new = [x for x in dict.fromkeys(values) if x not in known] if all(map(is_label, values)) else []
    if not new or len(known) + len(new) > _MOST_LABELS:
        give_up(f"`{key}`, which is of another kind in some objects")
    for value in new:
        marks.add(_Label(len(marks), owner, key, value))
    raise Restart


def encoded(owner: type, key: Hashable, value: object) -> object:
    labels, options = labels_of(owner, key), options_of(value)
    if not all(is_label(each) and each in labels for each in options.values()):
        add_labels(owner, key, options.values())
    if type(value) is not Either:
        return labels.index(value)
    code = constant(0)
    for tag, option in options.items():
        is_chosen = as_value(equals(value.tag, tag))
        code = current_trace().build(mhlo.Select(is_chosen, constant(labels.index(option)), code))
    return TracedNumber(int, code)


def decoded(labels: tuple[Hashable, ...], code: TracedNumber) -> object:
    return Either(code, dict(enumerate(labels))) if labels[1:] else labels[0]
