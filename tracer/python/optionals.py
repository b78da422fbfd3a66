"""The values of a hash table, which may be None. Buffers then hold a flag beside each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...ir.dialects import mhlo
from ...ir.types import BOOL
from ..arrays.values import TracedNumber
from ..context import current_trace
from .either import Either, options_of, without
from .items import Column, Form, Items, Record, columns_of, common_form, form_of, is_numeric
from .scalars import constant, converted, equals, python_bool

_FLAG = Column(bool, BOOL)


class _Optional(tuple[object, ...]):
    """Whether a value is None, and then the value or junk, unless all are None."""

    @classmethod
    def _make(cls, fields: Iterable[object]) -> object:
        """The value that an item of the buffers stands for."""
        is_none, *value = fields
        if not value or is_none is True:
            return None
        if not isinstance(is_none, TracedNumber):
            return value[0]
        return Either(TracedNumber(int, converted(is_none, int)), {1: None, 0: value[0]})


def is_storable(thing: object) -> bool:
    others = [each for each in options_of(thing).values() if each is not None]
    return len(others) < 2 and all(is_numeric(x) and columns_of(form_of(x)) for x in others)


def value_form(value: object) -> Form:
    options = options_of(value).values()
    forms = [form_of(each) for each in options if each is not None]
    return forms[0] if len(forms) == len(options) else Record(_Optional, (_FLAG, *forms))


def _is_optional(form: Form) -> bool:
    return form.python_type is _Optional


def _unless_none(form: Form) -> tuple[Form, ...]:
    return form.fields[1:] if isinstance(form, Record) and _is_optional(form) else (form,)


def common_value_form(forms: Sequence[Form]) -> Form:
    others = [each for form in forms for each in _unless_none(form)]
    common = [common_form(others)] if others else []
    return Record(_Optional, (_FLAG, *common)) if any(map(_is_optional, forms)) else common[0]


def as_item(value: object, form: Form) -> object:
    """What buffers of a form are given for a value."""
    if not _is_optional(form):
        return value
    if value is None:
        return _Optional((True, *map(_junk, _unless_none(form))))
    keys = [key for key, option in options_of(value).items() if option is None]
    is_none = isinstance(value, Either) and bool(keys) and python_bool(equals(value.tag, keys[0]))
    return _Optional((is_none, without(value, None)))


def _junk(form: Form) -> object:
    return form.made_of(map(_junk, form.fields)) if isinstance(form, Record) else form.kinds[0](0)


def values_in_form(values: Items, form: Form) -> Items:
    """For a form that takes in their own."""
    old, buffers, shape = values.form, values.buffers, values.buffers[0].shape
    if _is_optional(form) and not _is_optional(old):
        flags = current_trace().build(mhlo.BroadcastInDim(constant(False), shape, ()))
        old, buffers = Record(_Optional, (_FLAG, old)), (flags, *buffers)
    elif not _unless_none(old) and (others := _unless_none(form)):
        old, buffers = form, (*buffers, *Items.empty(others[0], shape[0]).buffers)
    return Items(old, buffers, values.length).in_form(form)
