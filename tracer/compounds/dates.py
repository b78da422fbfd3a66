"""Arrays and scalars of `datetime64` and `timedelta64`, which compiled code holds as ticks."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import ClassVar, Self, cast

import numpy as np

from ...ir.sizes import Sizes
from ...ir.types import Array
from ..arrays.declining import assume_size
from ..arrays.types import DType
from ..arrays.values import Traced, TracedArray, as_array, copy_of, new_array
from ..capture import COMPOUNDS, Recipe, World
from ..costs import priced
from ..outputs import recipe_for
from ..places import Place
from ..python.calls import Arguments, Keywords, call
from ..python.items import Items, items_of
from ..python.operations import get_item, set_item
from ..python.scalars import type_of
from .base import ArrayCompound, Model, on_options
from .date_arithmetic import TICKS, converted, formula_for, unit_of

_OPERATORS: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "eq": np.equal, "ne": np.not_equal},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
}
# Roughly the nanoseconds in which Python makes a scalar of ticks.
_SCALAR_COST = 1000
# Other text may name the present time, or have a time zone, which warns.
_FIXED_TEXT = r"(?i)nat|-?\d+(-\d\d){0,2}([T ]\d\d(:\d\d){0,2}(\.\d+)?)?"


class TracedDates(ArrayCompound):
    """`ticks` are int64s, which count the unit of the dtype. The lowest stands for NaT."""

    models: ClassVar[dict[object, Model]] = {}
    noun = "dates or durations"

    def __init__(self, ticks: TracedArray, dtype: DType) -> None:
        self.ticks, self.dtype = ticks, dtype
        self.python_type = dtype.type if ticks.is_scalar else np.ndarray

    @classmethod
    def constant(cls, given: Array | np.generic) -> Self:
        ticks = as_array(np.asarray(given).view(TICKS))
        return cls(ticks if isinstance(given, np.ndarray) else ticks[()], given.dtype)

    @property
    def form(self) -> Hashable:
        return self.dtype.str

    @property
    def sizes(self) -> Sizes:
        return self.ticks.sizes

    def parts(self) -> tuple[TracedArray]:
        return (self.ticks,)

    def with_parts(self, parts: Sequence[object]) -> Self:
        (ticks,) = parts
        return self if ticks is self.ticks else type(self)(cast(TracedArray, ticks), self.dtype)

    def as_item(self) -> type | None:
        return _item_class(self.dtype.str) if self.ticks.is_scalar else None

    def ticks_as(self, dtype: DType) -> TracedArray:
        """Its ticks in another unit. They are its own if there is nothing to convert."""
        return converted(self.ticks, self.dtype, dtype)

    @classmethod
    def call_function(cls, function: object, args: Arguments, kwargs: Keywords) -> object:
        if type(function) is np.ufunc and len(args) == function.nin and not kwargs:
            return on_options(functools.partial(apply, function), args, kwargs)
        if type(owner := getattr(function, "__self__", None)) is np.ufunc:
            function = owner, getattr(function, "__name__", "")
        return cls.call_model(function, args, kwargs)

    def attribute(self, name: str) -> object:
        if name in ("dtype", "itemsize"):
            return self.dtype if name == "dtype" else self.dtype.itemsize
        if name == "T" and not self.ticks.is_scalar:
            return self.with_parts([call(np.transpose, self.ticks)])
        return super().attribute(name)

    def model_operator(self, name: str, left: object, right: object, in_place: bool) -> object:
        if name not in _OPERATORS:
            raise self.unsupported("this operator")
        result = apply(_OPERATORS[name], left, right)
        if not in_place or type_of(left) is not np.ndarray:
            return result
        if type(left) is not TracedDates or type(result) is not TracedDates:
            raise self.unsupported("this operator in place")
        is_castable = np.can_cast(result.dtype, left.dtype, "same_kind")
        if not is_castable or len(result.sizes) > len(left.sizes):
            raise self.unsupported("this operator in place")
        left.ticks[...] = result.ticks_as(left.dtype)
        return left

    def model_getitem(self, key: object) -> object:
        return TracedDates(cast(TracedArray, get_item(self.ticks, key)), self.dtype)

    def model_setitem(self, key: object, value: object) -> None:
        set_item(self.ticks, key, ticks_to_store(value, self.dtype))

    def model_bool(self) -> object:
        return call(bool, self.ticks)

    def model_contains(self, item: object) -> object:
        return call(np.any, apply(np.equal, self, item)) if self.sizes else self.refuse()

    def model_neg(self) -> object:
        return apply(np.negative, self)

    def model_pos(self) -> object:
        return apply(np.positive, self)

    def model_abs(self) -> object:
        return apply(np.absolute, self)


class _Item:
    """Makes the items of a buffered list from their ticks, while tracing and after a call."""

    dtype: ClassVar[DType]

    @classmethod
    def _make(cls, parts: Iterable[TracedArray | np.int64]) -> object:
        (ticks,) = parts
        if isinstance(ticks, TracedArray):
            return TracedDates(ticks, cls.dtype)
        return ticks.view(cls.dtype)


@functools.cache
def _item_class(dtype: str) -> type:
    return type(np.dtype(dtype).name, (_Item,), {"dtype": np.dtype(dtype)})


def listed_dates(thing: object) -> TracedDates | None:
    """The array that NumPy makes of a buffered list of dates. None for anything else."""
    items = items_of(thing)
    if type(items) is not Items or not issubclass(kind := items.form.python_type, _Item):
        return None
    assume_size(items.length, "GE", 1, "an empty list, which does not give an array of dates,")
    return TracedDates(copy_of(new_array(items.used[0])), kind.dtype)


def apply(ufunc: np.ufunc, *inputs: object) -> TracedArray | TracedDates:
    """NumPy says which loop serves, and in what units."""
    try:
        *loop, dtype = ufunc.resolve_dtypes((*map(_dtype_or_type, inputs), *[None] * ufunc.nout))
    except (TypeError, OverflowError):
        raise TracedDates.unsupported(f"this `{ufunc.__name__}`") from None
    formula = formula_for(ufunc, loop)
    result = formula(*map(_in_loop_type, inputs, loop))
    return TracedDates(result, dtype) if dtype.kind in "mM" else result


def _dtype_or_type(operand: object) -> DType | type:
    if isinstance(operand, TracedDates | TracedArray):
        return operand.dtype
    kind = type_of(operand)
    if kind is int and not isinstance(operand, Traced) and abs(cast(int, operand)) >= 2**63:
        raise TypeError
    if kind is bool or issubclass(kind, np.number | np.bool_):
        return np.dtype(kind)
    if kind not in (int, float):
        raise TypeError
    return kind


def _in_loop_type(operand: object, dtype: DType) -> TracedArray:
    if isinstance(operand, TracedDates):
        return operand.ticks_as(dtype)
    return as_array(operand).astype(TICKS if dtype.kind in "mM" else dtype, copy=False)


def is_fixed(given: object) -> bool:
    """Whether this is constant text or an int, or a list of those, that always means one thing."""
    if type(given) is list or type(given) is tuple:
        return all(map(is_fixed, given))
    return type(given) is int or (type(given) is str and bool(re.fullmatch(_FIXED_TEXT, given)))


def ticks_to_store(value: object, dtype: DType) -> object:
    """What assigning a value to an array of a dtype writes."""
    if type(value) is TracedDates:
        if np.can_cast(value.dtype, dtype, "same_kind"):
            return value.ticks_as(dtype)
    elif is_fixed(value):
        return TracedDates.constant(np.array(value, dtype)).ticks.unboxed()
    elif isinstance(value, Traced) and unit_of(dtype)[0] != "generic":
        takes_scalars = dtype.kind == "m" or value.python_type in (int, np.ndarray)
        if value.element.kind == "i" and takes_scalars:
            return value
    raise TracedDates.unsupported(f"assigning a {type_of(value).__name__} to an array")


@recipe_for.register(TracedDates)
def _dates_recipe(made: TracedDates) -> Recipe:
    view = priced(np.generic.view, _SCALAR_COST) if made.ticks.is_scalar else np.ndarray.view
    return Recipe(view, (made.ticks, made.dtype))


def _capture(world: World, given: Array | np.generic, place: Place) -> TracedDates | None:
    if type(given) not in (np.ndarray, np.datetime64, np.timedelta64):
        return None
    if (dtype := given.dtype).kind not in "mM" or not dtype.isnative:
        return None
    world.expect_type(place, given)
    # Dtypes with different units can be equal, as those of seconds and of 1,000 ms are.
    world.expect_equal(place.attribute("dtype").attribute("str"), dtype.str)
    if isinstance(given, np.ndarray):
        ticks = world.inputs.array(given.view(TICKS), place.then(np.ndarray.view, TICKS))
    else:
        ticks = world.inputs.ticks(given, place.term)
    made = TracedDates(ticks, dtype)
    return world.remember(made, given, place, shared=not ticks.is_scalar)


COMPOUNDS.append(_capture)
