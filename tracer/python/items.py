"""Like items in buffers: what a list holds once its length or its indices depend on the data."""

from __future__ import annotations

import dataclasses
import operator
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np

from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.sizes import Size, Sizes, Symbol, fits_i64
from ...ir.support.records import entity
from ...ir.types import I64, Array, Element, Tensor, element_of
from ..arrays.types import DType
from ..arrays.values import Traced, TracedArray, as_array, compilable, new_array
from ..capture.world import current_world
from ..context import current_trace
from ..errors import TraceError, refusal, user_location
from ..pooling import want_pool
from ..restart import is_marked, restart
from .compound import Compound
from .either import Either
from .listed import Lines, lines_of, note_listed, note_placed, note_taken
from .mixed import by_tag, code_of, is_any_number, mixed, promoted, tag_of, variants, widened
from .scalars import common_type, constant, converted, number_of, type_of
from .state import Holder, Link, contents, staging

BUFFERABLE = (list, deque)
T = TypeVar("T")
UNROLL = "unroll"
_SMALLEST_CAPACITY = 8


class Column(NamedTuple):
    """A number, an array or a list of numbers in each item. It has a buffer to itself.

    Mixed numbers have one for their promoted values, one for their tags, and one for each type
    whose dtype is not the promoted one.
    """

    python_type: type
    element: Element
    shape: Sizes = ()
    # Those that put arrays in it.
    lines: Lines = frozenset()
    # For a list, the type of its items, then of theirs.
    inner_types: tuple[type, ...] = ()
    # The types of mixed numbers.
    variants: tuple[type, ...] = ()
    # The memory orders of its arrays. The buffer has C's.
    orders: frozenset[tuple[int, ...]] = frozenset()

    @property
    def kinds(self) -> tuple[type, ...]:
        """The types that its numbers may have."""
        return self.variants or (self.python_type, *self.inner_types)[-1:]

    @property
    def apart(self) -> list[type]:
        return [kind for kind in self.variants if np.dtype(kind) != self.element.dtype]

    def of_numbers(self, numbers: Column) -> Column:
        """This with the types of another column's numbers."""
        first, *inner = *(self.python_type, *self.inner_types)[:-1], numbers.python_type
        return Column(first, numbers.element, self.shape, self.lines, (*inner,), numbers.variants)

    def taken(self, buffers: Iterator[T]) -> tuple[T, T | None, dict[type, T]]:
        """Its share of the buffers: the promoted values, any tags, and the values of each type."""
        wide, tags = next(buffers), next(buffers) if self.variants else None
        return (
            wide,
            tags,
            {kind: next(buffers) if kind in self.apart else wide for kind in self.kinds},
        )


class Record(NamedTuple):
    python_type: type
    fields: tuple[Form, ...]
    keys: tuple[Hashable, ...] = ()

    def made_of(self, values: Iterable[Any]) -> Any:
        kind: Any = self.python_type
        if kind is dict:
            return dict(zip(self.keys, values, strict=True))
        return getattr(kind, "_make", kind)(values)


Form: TypeAlias = Column | Record


def unlike_items() -> TraceError:
    return refusal(
        "a list that changes or is indexed at run time holds items of different kinds or shapes",
        "Give it numbers, arrays of one shape and dtype, or tuples or dicts of those.",
    )


def is_numeric(item: Any) -> bool:
    """Whether an item is immutable, so that a copy in a buffer is as good as the item."""
    return is_any_number(item) or (issubclass(type(item), tuple) and all(map(is_numeric, item)))


def form_of(item: Any, line: Hashable = None) -> Form:
    """Its arrays are put in a list by a `line`, which by default is the present one."""
    kind = type_of(item)
    if is_any_number(item):
        return _numbers(type_of(promoted(item)), variants(item))
    if isinstance(item, Compound) and (maker := item.as_item()):
        return Record(maker, tuple(map(form_of, item.parts())), (item.form,))
    if (rows := items_of(item)) is not None:
        if type(rows) is not Items:
            want_pool(list)
        if not isinstance(rows.form, Column):
            raise unlike_items()
        inner = rows.form
        shape, types = (rows.length, *inner.shape), (inner.python_type, *inner.inner_types)
        return Column(list, inner.element, shape, inner.lines, types, inner.variants)
    if kind is np.ndarray:
        array = as_array(item)
        earlier = lines_of([array.storage]) & staging().taken_lines
        lines, orders = earlier | {line or user_location()}, frozenset([array.memory_order])
        return Column(kind, array.element, array.sizes, lines, orders=orders)
    if type(item) is dict:
        return Record(dict, tuple(form_of(each, line) for each in item.values()), tuple(item))
    if issubclass(type(item), tuple | list):
        return Record(kind, tuple(form_of(each, line) for each in item))
    raise unlike_items()


def _numbers(wide: type, kinds: Collection[type]) -> Column:
    several = tuple(sorted(kinds, key=code_of)) if len(kinds) > 1 else ()
    return Column(wide, compilable(np.dtype(wide)), variants=several)


def _promoted(columns: Sequence[Column]) -> Column:
    kinds = {kind for column in columns for kind in column.kinds}
    return _numbers(common_type(list(kinds)), kinds)


def common_form(forms: Sequence[Form]) -> Form:
    first, facts = forms[0], current_trace().facts
    kinds = list(dict.fromkeys(form.python_type for form in forms))
    columns = [form for form in dict.fromkeys(forms) if isinstance(form, Column)]
    records = [form for form in forms if isinstance(form, Record)]
    if not columns and len({(r.python_type, len(r.fields), r.keys) for r in records}) == 1:
        fields = zip(*(record.fields for record in records), strict=True)
        return records[0]._replace(fields=tuple(map(common_form, fields)))
    if not records and not {np.ndarray, list} & set(kinds):
        return _promoted(columns)
    if records or len(kinds) > 1 or not isinstance(first, Column):
        raise unlike_items()
    for column in columns:
        is_alike = _outline(column) == _outline(first)
        if not is_alike or not all(map(facts.equal, column.shape, first.shape)):
            raise unlike_items()
    if first.inner_types and first.inner_types[-1] is not np.ndarray:
        return first.of_numbers(_promoted(columns))
    return first._replace(
        lines=frozenset(line for column in columns for line in column.lines),
        orders=frozenset(order for column in columns for order in column.orders),
    )


def _outline(column: Column) -> Hashable:
    holds_arrays = column.kinds == (np.ndarray,)
    return holds_arrays and column.element, len(column.shape), column.inner_types.count(list)


def columns_of(form: Form) -> list[Column]:
    return [form] if isinstance(form, Column) else [c for f in form.fields for c in columns_of(f)]


def buffer_types(form: Form) -> list[tuple[Sizes, Element]]:
    """The shape of a row of each buffer, and its element type."""
    return [
        (each.shape, element)
        for each in columns_of(form)
        for element in (each.element, *[I64] * bool(each.variants), *map(element_of, each.apart))
    ]


def _in_column(buffers: Iterator[Value], old: Column, new: Column) -> list[Value]:
    """A column's buffers, as those of one that has the same types or more."""
    wide, tags, values = old.taken(buffers)
    if not new.variants:
        return [wide]
    build = current_trace().build
    tags = tags or build(mhlo.BroadcastInDim(constant(code_of(old.kinds[0])), wide.shape, ()))
    if wide.element is not new.element:
        wide = by_tag(tags, values, new.element)
    others = (values.get(x) or build(tensor.Empty(wide.shape, element_of(x))) for x in new.apart)
    return [wide, tags, *others]


def _holds_lists(form: Form) -> bool:
    is_record = isinstance(form, Record)
    return form.python_type is list or (is_record and any(map(_holds_lists, form[1])))  # type: ignore[arg-type]


def _require_fit(constants: Iterable[object]) -> None:
    if not all(fits_i64(each) for each in constants if type(each) is int):
        raise refusal("a list that is indexed at run time holds a huge int", "Use an array.")


def _is_constant(item: Any) -> bool:
    if issubclass(type(item), tuple):
        return all(map(_is_constant, item))
    _require_fit([item])
    return is_any_number(item) and not isinstance(item, Traced | Either)


def arrays_of(items: Collection[Any], form: Form) -> list[Array]:
    """What the buffers hold, for real numbers or tuples of them that have the form."""
    if isinstance(form, Record):
        fields = ([*map(operator.itemgetter(k), items)] for k in range(len(form.fields)))
        return [array for each in map(arrays_of, fields, form.fields) for array in each]
    if not form.variants:
        return [np.fromiter(items, form.element.dtype, len(items))]
    codes = {kind: code_of(kind) for kind in form.variants}
    tags = np.fromiter(map(codes.__getitem__, map(type, items)), np.int64, len(items))
    apart: list[Array] = [
        np.array([x if type(x) is k else 0 for x in items], k) for k in form.apart
    ]
    with np.errstate(all="ignore"):
        return [np.array(list(items)).astype(form.element.dtype), tags, *apart]


def _note_copied(container: Any) -> None:
    staging().listed_containers[id(container)] = container, contents(container)


def _fields(item: Any, form: Record) -> Iterator[tuple[Any, Form]]:
    values = item.parts() if isinstance(item, Compound) else item.values() if form.keys else item
    return zip(values, form.fields, strict=True)


def _arrays_in(item: Any, form: Form) -> Iterator[tuple[TracedArray, Lines]]:
    if isinstance(form, Record):
        for field in _fields(item, form):
            yield from _arrays_in(*field)
    elif form.python_type is np.ndarray:
        yield as_array(item), form.lines


def note_arrays(item: object, form: Form, links: tuple[Link, ...]) -> None:
    """Note that the arrays in an item are copied to buffers."""
    for array, lines in _arrays_in(item, form):
        current_world().marks.check_copy(array)
        note_listed(array.storage, lines, links)
        if array.view_of_storage.is_read_only:
            staging().inexact_lines |= lines


def note_place(item: object, form: Form, place: Hashable = None, is_real: bool = True) -> None:
    """By default the place is a new one, except that all probing passes count as one."""
    if place is None:
        place = "probing" if staging().is_probing else object()
    for number, (array, lines) in enumerate(_arrays_in(item, form)):
        note_placed(array.storage, (place, number), lines, is_real)


def _entries(item: Any, form: Form) -> list[Value]:
    """What each column's buffer gets of an item."""
    if form.python_type in (list, dict):
        _note_copied(plain(item))
    if isinstance(form, Record):
        return [value for field in _fields(item, form) for value in _entries(*field)]
    if form.python_type not in (np.ndarray, list):
        options, tags = variants(item), [tag_of(item)] if form.variants else []
        others = (converted(options.get(kind, 0), kind) for kind in form.apart)
        return [widened(item, form.python_type), *tags, *others]
    rows = items_of(item)
    values = _in_column(iter(rows.used), columns_of(rows.form)[0], form) if rows else None
    return [current_trace().reshaped_as(x, form.shape) for x in values or [as_array(item).read()]]


def _item(entries: Iterator[Value], form: Form) -> Any:
    if isinstance(form, Record):
        record = form.made_of([_item(entries, each) for each in form.fields])
        if form.python_type is dict:
            _note_copied(record)
        return record
    if form.python_type is not np.ndarray:
        wide, tag, values = form.taken(entries)
        number = number_of(wide, form.python_type)
        return mixed(tag, map(number_of, values.values(), values), number) if tag else number
    (order,) = form.orders
    array = new_array(new_array(next(entries)).transposed(order).read(), order)
    note_taken(array.storage, form.lines)
    return array


def _rows(buffer: Value, first: Size, count: Size | None) -> tuple[Any, ...]:
    """The box of `count` rows, or with None that of one row, which lacks the first axis."""
    rest = buffer.shape[1:]
    sizes, dropped = ((1, *rest), (0,)) if count is None else ((count, *rest), ())
    return (first, *(0,) * len(rest)), sizes, (1,) * len(sizes), dropped


@entity
class Items:
    """The first `length` rows of each buffer are in use. `loops` are those that have added some."""

    form: Form
    buffers: Values
    length: Size
    loops: frozenset[Hashable] = frozenset()

    def __deepcopy__(self, memo: object) -> Items:
        return self

    @staticmethod
    def empty(form: Form, capacity: Size) -> Items:
        build = current_trace().build
        shapes = (((capacity, *shape), element) for shape, element in buffer_types(form))
        return Items(form, tuple(build(tensor.Empty(*each)) for each in shapes), 0)

    @staticmethod
    def of(items: Sequence[Any], form: Form | None = None) -> Items:
        form = form or common_form(list(map(form_of, items)))
        if items and all(map(_is_constant, items)):
            buffers = map(current_trace().build, map(mhlo.Constant, arrays_of(items, form)))
            return Items(form, tuple(buffers), len(items))
        result = dataclasses.replace(Items.empty(form, len(items)), length=len(items))
        for index, item in enumerate(items):
            result = result.with_item(index, item)
        return result

    @property
    def used(self) -> Values:
        build = current_trace().build
        return tuple(build(tensor.ExtractSlice(b, *_rows(b, 0, self.length))) for b in self.buffers)

    def field(self, number: int) -> Items:
        """For items that are records."""
        assert isinstance(self.form, Record)
        *before, count = (len(buffer_types(each)) for each in self.form.fields[: number + 1])
        buffers = self.buffers[sum(before) :][:count]
        return Items(self.form.fields[number], buffers, self.length, self.loops)

    @property
    def lines(self) -> Lines:
        return frozenset(line for column in columns_of(self.form) for line in column.lines)

    @property
    def is_in_c_order(self) -> bool:
        return all(list(x) == sorted(x) for column in columns_of(self.form) for x in column.orders)

    def in_form(self, form: Form) -> Items:
        trace, old = current_trace(), iter(self.buffers)
        buffers = [
            trace.reshaped_as(buffer, (buffer.shape[0], *column.shape))
            for before, column in zip(columns_of(self.form), columns_of(form), strict=True)
            for buffer in _in_column(old, before, column)
        ]
        return Items(form, tuple(buffers), self.length, self.loops)

    def unmixed(self, dtype: DType) -> Items:
        """With each mixed number as a NumPy scalar of a dtype."""
        element, old, buffers = compilable(dtype), iter(self.buffers), list[Value]()

        def plain_form(form: Form) -> Form:
            if isinstance(form, Record):
                return form._replace(fields=tuple(map(plain_form, form.fields)))
            wide, tags, values = form.taken(old)
            is_ready = wide.element is element and (element.kind in "fc" or not form.apart)
            buffers.append(by_tag(tags, values, element) if tags and not is_ready else wide)
            return form.of_numbers(_numbers(dtype.type, ())) if tags else form

        return Items(plain_form(self.form), tuple(buffers), self.length, self.loops)

    def needs_python(self, what: str) -> NoReturn:
        """Trace again with the loops that made the list unrolled, so that it is a plain one."""
        for site in self.loops:
            if not is_marked((UNROLL, site)):
                restart((UNROLL, site))
        raise refusal(
            f"{what} needs a list whose length is known before the function runs",
            "Turn the list into an array with `np.array` first.",
        )

    def fetched(self, index: Size) -> Any:
        if _holds_lists(self.form):
            want_pool(self.form.python_type)
            self.needs_python("taking a list out of a list")
        if any(len(column.orders) > 1 for column in columns_of(self.form)):
            self.needs_python("taking one of arrays with several memory orders")
        build = current_trace().build
        rows = (build(tensor.ExtractSlice(b, *_rows(b, index, None))) for b in self.buffers)
        return _item(rows, self.form)

    def with_item(self, index: Size, item: Any) -> Items:
        build, wide = current_trace().build, self.in_form(common_form([self.form, form_of(item)]))
        note_arrays(item, wide.form, staging().links)
        buffers = tuple(
            build(tensor.InsertSlice(entry, buffer, *_rows(buffer, index, None)))
            for entry, buffer in zip(_entries(item, wide.form), wide.buffers, strict=True)
        )
        return dataclasses.replace(wide, buffers=buffers)

    def appended(self, item: Any) -> Items:
        """Full buffers double, so an item costs the same on average however many there are."""
        trace, capacity = current_trace(), self.buffers[0].shape[0]
        build = trace.build

        def doubled() -> Iterator[Value]:
            larger = Items.empty(self.form, 2 * capacity + _SMALLEST_CAPACITY).buffers
            for old, new in zip(self.buffers, larger, strict=True):
                yield build(tensor.InsertSlice(old, new, *_rows(new, 0, capacity)))

        either = Symbol()
        types = tuple(Tensor((either, *each.shape[1:]), each.element) for each in self.buffers)
        paths = (build.region((), doubled), build.region((), lambda: self.buffers))
        buffers = build.emit(mhlo.If(trace.compare(self.length, "GE", capacity), paths, types))
        longer = Items(self.form, buffers, self.length + 1, self.loops).with_item(self.length, item)
        note_place(item, longer.form)
        return longer


class Presented(Holder):
    """Stands for a container whose only item holds its contents, so that its identity lasts."""

    def __init__(self, held: Any) -> None:
        self.held, self.python_type = held, type(held)


class Buffered(Presented):
    """Stands for a list or deque whose only element is an `Items`."""

    @property
    def items(self) -> Items:
        items: Items = self.held[0]
        return items


def items_of(thing: Any) -> Items | None:
    """What a buffered list holds."""
    if issubclass(type(thing), Buffered):
        thing = thing.held
    is_buffered = (
        type(thing) in (*BUFFERABLE, tuple)
        and len(thing) == 1
        and issubclass(type(thing[0]), Items)
    )
    return thing[0] if is_buffered else None


def plain(thing: Any) -> Any:
    return thing.held if issubclass(type(thing), Presented) else thing
