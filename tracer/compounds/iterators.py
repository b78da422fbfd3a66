"""`np.nditer`, without buffers or external loops: a position, and views of the operands there."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple, Self, cast

import numpy as np

from ...ir.layouts import inverse, permute
from ...ir.sizes import Size, Sizes, dot, floordiv, minimum, mod, product
from ...ir.types import Array, dense_strides
from ..arrays.arguments import python_ints
from ..arrays.broadcasting import broadcast_shape, broadcast_view, uninitialized
from ..arrays.declining import assume_shape, assume_size
from ..arrays.layouts import result_order
from ..arrays.scatter_gather import merged
from ..arrays.values import TracedArray, as_array, as_size, python_int
from ..arrays.views import Window
from ..capture import Recipe
from ..context import current_trace
from ..outputs import recipe_for
from ..python.calls import Arguments, Keywords, call, interpreted
from ..python.constants import is_constant
from ..python.library import as_operand
from ..python.operations import binary, set_item
from .base import ArrayCompound, Model, compounds_in

_INDEX_FLAGS = {"multi_index", "c_index", "f_index"}
_ACCESS = ("readonly", "readwrite", "writeonly")


class _Options(NamedTuple):
    flags: tuple[str, ...]
    access: tuple[str, ...]
    order: str
    # The axes from the outermost to the innermost, and those that are gone through backwards.
    axes: tuple[int, ...]
    flipped: tuple[int, ...]


class TracedIterator(ArrayCompound):
    """The `state` has the `position`, whether `next` has `started` there, and if it is `closed`."""

    models: ClassVar[dict[object, Model]] = {}
    noun, python_type = "`np.nditer`", np.nditer

    def __init__(
        self, options: _Options, operands: Sequence[TracedArray], state: dict[str, object]
    ) -> None:
        self.options, self.operands, self.state = options, tuple(operands), state

    @property
    def form(self) -> Hashable:
        return self.options

    @property
    def sizes(self) -> Sizes:
        return ()

    def parts(self) -> tuple[object, ...]:
        return self.state, *self.operands

    def with_parts(self, parts: Sequence[object]) -> Self:
        state, operands = parts[0], cast("Sequence[TracedArray]", parts[1:])
        return type(self)(self.options, operands, cast("dict[str, object]", state))

    @classmethod
    def call_function(cls, function: object, args: Arguments, kwargs: Keywords) -> object:
        if function in (enumerate, list) and args and type(args[0]) is cls:
            return call(function, args[0].model_iter(), *args[1:], **kwargs)
        return cls.call_model(function, args, kwargs)

    @property
    def _shape(self) -> Sizes:
        if self.state["closed"] is not False:
            raise self.unsupported("a use after the end")
        return broadcast_shape([operand.sizes for operand in self.operands])

    @property
    def _position(self) -> Size:
        position = as_size(self.state["position"])
        assume_size(product(self._shape) - 1, "GE", position, "an iterator that is past its end")
        return position

    def _index(self) -> Sizes:
        """Where the present element is."""
        (*_, axes, flipped), shape, position = self.options, self._shape, self._position
        sizes = permute(shape, axes)
        steps = [floordiv(position, stride) for stride in dense_strides(sizes)]
        index = permute([*steps[:1], *map(mod, steps[1:], sizes[1:])], inverse(axes))
        return tuple(shape[k] - 1 - x if k in flipped else x for k, x in enumerate(index))

    def _element(self, number: int) -> TracedArray:
        operand, (*_, axes, flipped) = self.operands[number], self.options
        if self.options.access[number] == "readonly":
            operand = broadcast_view(operand, self._shape)
        # Where the strides allow it, the position is an index, and nothing need be divided.
        flat = merged(operand.transposed(axes), 0, len(axes)) if axes[1:] and not flipped else None
        if flat is not None:
            return flat.windowed(Window((self._position,), ()))
        return operand.windowed(Window(self._index(), ()))

    def attribute(self, name: str) -> object:
        flags, shape = self.options.flags, self._shape
        match name:
            case "value":
                elements = tuple(map(self._element, range(len(self.operands))))
                return elements if elements[1:] else elements[0]
            case "finished":
                return binary("ge", self.state["position"], python_int(product(shape)))
            case "multi_index" if name in flags:
                return python_ints(self._index())
            case "index" if "c_index" in flags or "f_index" in flags:
                way = 1 if "c_index" in flags else -1
                return python_int(dot(self._index()[::way], dense_strides(shape[::way])))
            case "iterindex":
                return python_int(self._position)
            case "itersize":
                return python_int(product(shape))
            case "operands":
                return self.operands
            case "iternext" | "reset" | "close":
                return super().attribute(name)
        raise self.unsupported(f"`{name}`")

    def check_idle(self) -> None:
        """A `for` counts the positions itself, so nothing else may move the iterator within one."""
        if self.state["started"] is not False:
            raise self.unsupported("a step within or after a `for`")

    def model_setattr(self, name: str, value: object) -> None:
        if name != "iterindex":
            raise self.unsupported(f"assigning to `{name}`")
        self.check_idle()
        assume_size(position := as_size(value), "GE", 0, "a negative `iterindex`")
        assume_size(product(self._shape) - 1, "GE", position, "an `iterindex` past the end")
        self.state.update(position=python_int(position))

    def model_getitem(self, key: object) -> TracedArray:
        if type(key) is not int or not -len(self.operands) <= key < len(self.operands):
            raise self.unsupported("this subscript")
        return self._element(key)

    def model_setitem(self, key: object, value: object) -> None:
        if (element := self.model_getitem(key)).view_of_storage.is_read_only:
            raise self.unsupported("a write to a read-only operand")
        set_item(element, ..., as_array(as_operand(value)))

    def model_next(self) -> object:
        self.check_idle()
        self.state["started"] = True
        return self.attribute("value")

    def model_iter(self) -> object:
        self.check_idle()
        if type(position := self.state["position"]) is not int or position:
            raise self.unsupported("a loop that does not begin at the start")
        return call(_values, self)

    def model_enter(self) -> Self:
        return self if self._shape is not None else self.refuse()

    def model_exit(self) -> None:
        self.state["closed"] = True

    def __next__(self) -> object:
        return self.model_next()


@interpreted
def _values(iterator: np.nditer) -> Iterator[object]:
    """After an exit, Python runs the rest of this on a real iterator, which the body may move."""
    for position in range(iterator.itersize):
        value = _next_at(iterator, position)
        if value is None:
            return
        yield value
    yield from _rest(iterator)


def _next_at(iterator: np.nditer | TracedIterator, position: int) -> object:
    if not isinstance(iterator, TracedIterator):
        return next(iterator, None)
    iterator.state.update(position=position, started=True)
    return iterator.attribute("value")


def _rest(iterator: np.nditer | TracedIterator) -> Iterable[object]:
    if not isinstance(iterator, TracedIterator):
        return iterator
    iterator.state.update(position=iterator.attribute("itersize"), started=False)
    return ()


@TracedIterator.implements("iternext")
def _advance(self: TracedIterator) -> object:
    self.check_idle()
    count = as_size(self.attribute("itersize"))
    self.state["position"] = python_int(minimum(as_size(self.state["position"]) + 1, count))
    return binary("lt", self.state["position"], python_int(count))


TracedIterator.implements("reset")(lambda self: self.model_setattr("iterindex", 0))
TracedIterator.implements("close")(TracedIterator.model_exit)


def _access_to(given: Sequence[object], op_flags: object) -> tuple[str, ...]:
    if op_flags is None:
        return tuple("writeonly" if each is None else "readonly" for each in given)
    rows = op_flags if isinstance(op_flags, list | tuple) else ()
    rows = [rows] * len(given) if all(type(each) is str for each in rows) else rows
    if len(rows) != len(given) or not all(isinstance(row, list | tuple) for row in rows):
        raise TracedIterator.unsupported("these `op_flags`")
    access = []
    for operand, row in zip(given, rows, strict=True):
        modes = [flag for flag in row if flag != "allocate"]
        may_allocate = "allocate" in row and modes != ["readonly"]
        if len(modes) != 1 or modes[0] not in _ACCESS or (operand is None) != may_allocate:
            raise TracedIterator.unsupported("these `op_flags`")
        access += modes
    return tuple(access)


def _is_backwards(arrays: Sequence[TracedArray], axis: int) -> bool:
    """Whether some strides along an axis, counted from the last, are negative and none positive."""
    facts, signs = current_trace().facts, set()
    for array in arrays:
        if array.ndim >= -axis and not facts.equal(array.sizes[axis], 1):
            stride = array.view_of_storage.layout.strides[axis]
            is_forwards = facts.at_least(stride, 0)
            if is_forwards is None or array.storage.strides_on_path is not None:
                raise TracedIterator.unsupported("an array of unknown strides")
            signs |= {is_forwards} if stride != 0 else set()
    return signs == {False}


@TracedIterator.implements(np.nditer)
def _make(
    op: object, flags: object = None, op_flags: object = None, *, order: object = "K"
) -> TracedIterator:
    given, names = op if isinstance(op, list | tuple) else [op], () if flags is None else flags
    is_known = is_constant((flags, op_flags, order)) and isinstance(names, list | tuple)
    if not is_known or order not in ("C", "F", "K") or compounds_in(op):
        raise TracedIterator.unsupported("this form")
    names, access = tuple(cast("Sequence[str]", names)), _access_to(given, op_flags)
    arrays = [as_array(as_operand(each)) for each in given if each is not None]
    if not arrays or not _INDEX_FLAGS.issuperset(names) or {"c_index", "f_index"} <= set(names):
        raise TracedIterator.unsupported("this form")
    shape = broadcast_shape([array.sizes for array in arrays])
    assume_size(product(shape), "GE", 1, "an iterator over no elements")
    rank = len(shape)
    axes = tuple(
        {"C": range(rank), "F": range(rank)[::-1]}.get(order) or result_order(arrays, rank)
    )
    flipped = tuple(k for k in range(rank) if order == "K" and _is_backwards(arrays, k - rank))
    operands, inputs = [], iter(arrays)
    for each, mode in zip(given, access, strict=True):
        is_simple = not flipped and access.count("writeonly") + len(arrays) == len(given)
        if each is None and not (is_simple and mode == "writeonly"):
            raise TracedIterator.unsupported("this allocation")
        operand = next(inputs) if each is not None else uninitialized(shape, _common(arrays), axes)
        if mode != "readonly":
            if (each is not None and operand is not each) or not operand.is_writable():
                raise TracedIterator.unsupported("a write to this operand")
            assume_shape(operand.sizes, shape, "a write to an operand that is broadcast")
        operands.append(operand)
    options = _Options(names, access, order, axes, flipped)
    return TracedIterator(options, operands, {"position": 0, "started": False, "closed": False})


def _common(arrays: Sequence[TracedArray]) -> np.dtype[np.generic]:
    return np.result_type(*(array.dtype for array in arrays))


@recipe_for.register(TracedIterator)
def _iterator_recipe(made: TracedIterator) -> Recipe:
    flags, access, order, *_ = made.options
    return Recipe(_iterator_at, (made.operands, flags, access, order, *made.state.values()))


def _iterator_at(
    operands: Sequence[Array],
    flags: Sequence[str],
    access: Sequence[str],
    order: str,
    position: int,
    started: bool,
    closed: bool,
) -> np.nditer:
    modes = [[mode] for mode in access]
    iterator: np.nditer = np.nditer(operands, flags, modes, order=order)  # type: ignore[call-overload]
    iterator.iterindex = min(position, iterator.itersize - 1)  # type: ignore[misc]
    if started:
        next(iterator)
    if position >= iterator.itersize:
        iterator.iternext()
    if closed:
        iterator.close()
    return iterator
