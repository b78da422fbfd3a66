"""Python's built-in functions, and a few of its library's, on values known only at run time."""

from __future__ import annotations

import copy
import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core import Value
from ...ir.dialects import mhlo
from ...ir.sizes import maximum, minimum
from ..arrays.values import Traced, TracedArray, TracedNumber, as_size, copy_of, python_int
from ..capture import Instance, Opaque
from ..capture.containers import checked_factory
from ..capture.kinds import Missing, in_class
from ..context import current_trace
from ..errors import refusal, unmodelled
from ..numpy import conversions
from . import prelude, searching
from .calls import call, interpreted, substitutes
from .constants import is_constant
from .dicts import as_sort_key
from .frames import Generator
from .identity import is_identical
from .items import Items
from .lists import TracedList
from .mixed import dtype_of, is_any_number, selected
from .objects import special_method
from .opaque import length_of_opaque
from .operations import binary, text, truth
from .pools.rows import Row
from .regions import branch
from .scalars import converted, negated, python_bool, type_of
from .sequences import (
    Counted,
    Range,
    all_counted,
    backwards,
    counted,
    enumerated,
    length_of,
    walked,
    zipped,
)
from .table_walks import size_of
from .tables import Hashed, TracedTable


@substitutes(len)
def _len(thing: Any, /) -> Any:
    if method := special_method(thing, "__len__"):
        return call(method)
    if type(thing) is Opaque:
        return length_of_opaque(thing)
    length = length_of(thing) if (size := size_of(thing)) is None else size
    return NotImplemented if length is None else python_int(length)


@substitutes(range)
def _range(*bounds: Any) -> Range:
    start, stop, step = slice(*bounds).start, slice(*bounds).stop, slice(*bounds).step
    return Range(
        as_size(0 if start is None else start), as_size(stop), as_size(1 if step is None else step)
    )


@substitutes(enumerate, always=True)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if (source := counted(iterable)) is not None:
        return enumerated(source, start)
    is_plain = type(iterable) not in (Generator, Instance) and not isinstance(start, Traced)
    return NotImplemented if is_plain else call(prelude.numbered, iterable, start)


@substitutes(zip, always=True)
def _zip(*iterables: Any, strict: bool = False) -> Any:
    sources = all_counted(iterables)
    return NotImplemented if sources is None else zipped(sources, strict)


@substitutes(reversed, always=True)
def _reversed(sequence: Any, /) -> Any:
    if isinstance(sequence, Hashed):
        sequence.refuse()
    source = counted(sequence)
    return NotImplemented if source is None else backwards(source)


@substitutes(itertools.product, always=True)
def _product(*iterables: Any, repeat: int = 1) -> Any:
    if all_counted(iterables) is None:
        return NotImplemented
    return call(prelude.product_of, *list(map(_pool, iterables)) * repeat)


@substitutes(itertools.combinations, always=True)
def _combinations(iterable: Any, r: Any) -> Any:
    is_indexed = type_of(iterable) in (range, list, np.ndarray) and counted(iterable) is not None
    return call(prelude.subsets_of, _pool(iterable), 0, int(r)) if is_indexed else NotImplemented


def _pool(iterable: Any) -> object:
    """`itertools` takes all of the items before it gives any. The rows of an array are views."""
    if isinstance(iterable, TracedArray):
        return copy_of(iterable) if len(iterable.sizes) == 1 else iterable
    if type(iterable) in (list, TracedList, Row):
        return iterable.copy()
    if isinstance(iterable, Hashed):
        return call(list, iterable)
    source = counted(iterable)
    return source.taken_whole() if source is not None and source.is_iterator else iterable


@substitutes(itertools.pairwise)
def _pairwise(iterable: Any, /) -> Any:
    if (source := counted(iterable)) is None:
        return NotImplemented
    count = maximum(source.count - 1, 0)
    return Counted(
        itertools.pairwise, count, lambda k: (source.item(k), source.item(k + 1)), source
    )


@substitutes(np.ndindex, always=True)
def _ndindex(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
    return call(prelude.product_of, *map(_range, sizes))


@substitutes(np.ndenumerate)
@interpreted
def _ndenumerate(arr: Any) -> Any:
    array = np.asarray(arr)
    for index in np.ndindex(array.shape):
        yield index, array[index]


@substitutes(list)
def _list(iterable: Any, /) -> Any:
    if type(iterable) is TracedList:
        return TracedList([iterable.items])
    is_staged = type(iterable) in (Generator, Instance) or counted(iterable) is not None
    return call(prelude.list_of, iterable) if is_staged else NotImplemented


@substitutes(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = call(prelude.list_of, iterable)
    keys = items if key is None else call(list, call(map, as_sort_key(key), items))
    if type(keys) is list and any(map(_holds_an_object, keys)):
        return call(searching.in_their_own_order, items, keys, reverse)
    if not is_constant(keys):
        return call(searching.in_order, items, keys, reverse)
    return [items[k] for k in sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)]


def _holds_an_object(key: Any) -> bool:
    if issubclass(type(key), tuple | list):
        return any(map(_holds_an_object, key))
    return isinstance(key, Instance)


@substitutes(iter)
def _iter(iterable: object, /, *sentinel: object) -> object:
    entries = None if sentinel else walked(iterable, in_turn=True)
    return NotImplemented if entries is None else call(prelude.each_of, entries)


@substitutes(next)
def _next(iterator: Any, /, *default: Any) -> Any:
    if type(iterator) is Generator:
        return call(prelude.first_of, iterator, *default)
    if isinstance(iterator, Counted):
        raise refusal("`next` cannot be compiled for this iterator", "Use a `for`, or an index.")
    return NotImplemented


def _extreme(name: str, *operands: Any, **options: Any) -> Any:
    items = operands[0] if len(operands) == 1 else operands
    if type(items) in (list, tuple) and items and not options and all(map(is_any_number, items)):
        return functools.reduce(functools.partial(_better, name), items)
    if "key" in options:
        options["key"] = as_sort_key(options["key"])
    return call(prelude.extreme, name, items, **options)


def _better(name: str, best: Any, other: Any) -> Any:
    """A choice between two numbers needs no branch, and one between two sizes no guard."""
    pair = (other, best)
    if all(type(x) is int or (type_of(x) is int and not isinstance(x.held, Value)) for x in pair):
        return python_int((minimum if name == "min" else maximum)(*map(as_size, pair)))
    wins = truth(binary("lt" if name == "min" else "gt", other, best))
    if isinstance(wins, bool) or any(dtype_of(each).kind == "b" for each in pair):
        return branch(wins, lambda: other, lambda: best)
    return selected([lambda: wins], pair)


substitutes(min)(functools.partial(_extreme, "min"))
substitutes(max)(functools.partial(_extreme, "max"))


def _conversion(kind: type, convert: Callable[[Any], Any]) -> None:
    @substitutes(kind)
    def conversion(thing: Any, /, *rest: Any) -> Any:
        if method := special_method(thing, f"__{kind.__name__}__"):
            return call(method)
        return convert(thing) if isinstance(thing, Traced) and not rest else NotImplemented


_conversion(int, conversions.to_int)
_conversion(float, conversions.to_float)


@substitutes(bool)
def _bool(thing: Any, /) -> Any:
    return python_bool(truth(thing))


@substitutes(complex)
def _complex(real: Any, imag: Any = None) -> Any:
    if imag is None:
        return conversions.to_complex(real) if isinstance(real, Traced) else NotImplemented
    if any(issubclass(type_of(part), complex | np.complexfloating) for part in (real, imag)):
        return _complex(real + imag * 1j)
    parts = (converted(part, float) for part in (real, imag))
    return TracedNumber(complex, current_trace().build(mhlo.COMPLEX(*parts)))


@substitutes(abs)
def _abs(thing: Any, /) -> Any:
    method = special_method(thing, "__abs__")
    return call(method) if method else NotImplemented


@substitutes(type, always=True)
def _type(thing: object, /, *rest: object) -> type:
    if rest:
        raise unmodelled("making a class cannot be compiled")
    return type_of(thing)


@substitutes(isinstance, always=True)
def _isinstance(thing: object, kinds: Any, /) -> bool:
    if isinstance(kinds, tuple):
        return any(_isinstance(thing, each) for each in kinds)
    # A protocol asks the object itself, and a class with a metaclass of its own is opaque.
    if not is_constant(kinds) or getattr(kinds, "_is_protocol", False):
        raise unmodelled("this use of `isinstance` cannot be compiled")
    return issubclass(type_of(thing), kinds)


@substitutes(callable, always=True)
def _callable(thing: object, /) -> bool:
    return in_class(type_of(thing), "__call__") is not Missing.NAME


@substitutes(defaultdict, always=True)
def _defaultdict(factory: object = None, /, *args: Any, **named: object) -> object:
    return defaultdict(checked_factory(factory), *args, **named)


substitutes(operator.is_, always=True)(is_identical)


@substitutes(operator.not_)
def _not(thing: object, /) -> object:
    return python_bool(negated(truth(thing)))


@substitutes(copy.copy, copy.deepcopy)
def _copy(thing: Any) -> Any:
    if type(thing) is TracedList and type(thing.items) is Items:
        return thing.copy()
    if type(thing) is TracedTable and thing.python_type is not set:
        return thing.held.copy()
    is_array = isinstance(thing, TracedArray) and thing.python_type is np.ndarray
    return thing.copy(order="K") if is_array else NotImplemented


for _function in (str, repr, ascii, format):
    substitutes(_function)(functools.partial(text, _function))
