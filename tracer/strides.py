"""Which of an input's strides a version is compiled for, and which it takes at run time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..ir.signature import Condition
from ..ir.sizes import Size, Sizes, Symbol, magnitude, maximum, product, total
from ..ir.types import Array, dense_strides
from .facts import SizeFacts

# From this many elements on, dense data is worth a version of its own.
_LEAST_SIZE_TO_SPECIALIZE = 2**16


def axis_order(given: Array) -> tuple[int, ...]:
    """The axes from the widest stride to the narrowest. One with no stride stays where it is."""
    moving = [axis for axis, stride in enumerate(given.strides) if stride]
    by_stride = iter(sorted(moving, key=lambda k: (-abs(given.strides[k]), given.shape[k] == 1)))
    return tuple(next(by_stride) if axis in moving else axis for axis in range(given.ndim))


def input_layout(
    given: Array, shape: Sizes, facts: SizeFacts, is_steady_step: Callable[[int], bool]
) -> tuple[tuple[int, ...], Sizes]:
    """The memory order, and the strides: static where they are 0, 1 or follow from the sizes.

    NumPy's flags ignore axes of size 1 and empty arrays, but a size that varies will not stay so.
    The strides of such axes are therefore taken as signs of what later calls will bring.
    """
    c_order = tuple(range(given.ndim))
    is_static = all(isinstance(size, int) for size in shape)
    if 0 in shape or (given.flags.c_contiguous and (is_static or given.base is None)):
        return c_order, dense_strides(shape)
    order = axis_order(given)
    axes = [axis for axis in order if shape[axis] != 1]
    strides: list[Size] = [0] * given.ndim
    inner: list[int] = []
    dense: Size = 1
    dense_example = 1
    for axis in reversed(axes):
        found, rest = divmod(given.strides[axis], given.itemsize)
        is_idle = given.shape[axis] == 1 or not given.size
        if found == 0 and not is_idle:
            continue
        is_doubtful = axis == axes[0] and (given.shape[axis] == 0 or (found != 0 and is_idle))
        if is_idle and (rest or not found):
            found = dense_example
        # Rows with gaps in them follow one another only by chance.
        has_gaps = bool(inner) and not is_static and strides[inner[0]] not in (1, -1)
        if found == dense_example and not is_doubtful and not has_gaps:
            strides[axis] = dense
        elif not inner and not is_doubtful and is_steady_step(found):
            strides[axis] = found
        else:
            strides[axis] = stride = Symbol("s", -(2**60), 2**60, 2 * magnitude(dense))
            facts.examples[stride] = given.strides[axis] // given.itemsize
            # The order of the strides is that of the results.
            for least in [_absolute(strides[other]) for other in inner] or [1]:
                _assume(facts, _absolute(stride) - least, shape, axis, *inner[-1:])
            if is_doubtful or not inner:
                slack = _LEAST_SIZE_TO_SPECIALIZE - product(shape) if is_doubtful else -1
                _assume(facts, maximum(_absolute(stride - dense) - 1, slack), shape, axis)
        inner.append(axis)
        dense, dense_example = strides[axis] * shape[axis], found * max(given.shape[axis], 1)
    if all(strides[axis] == dense_strides(shape)[axis] for axis in axes):
        return c_order, dense_strides(shape)
    return order, tuple(strides)


def has_distinct_elements(
    shape: Sizes, strides: Sizes, order: Sequence[int], facts: SizeFacts
) -> bool:
    """Whether each step along an axis clears all the narrower axes. If so, that is guarded."""
    margins = list(_margins(shape, strides, order))
    if any((facts.example(margin) or 0) < 0 for margin in margins):
        return False
    for margin in margins:
        _guard(facts, margin)
    return True


def _margins(shape: Sizes, strides: Sizes, order: Sequence[int]) -> Iterator[Size]:
    dense: Size = 1
    for position, axis in reversed(list(enumerate(order))):
        if strides[axis] not in (dense, -dense):
            inner = order[position + 1 :]
            reach = total((shape[other] - 1) * _absolute(strides[other]) for other in inner)
            yield _unless_idle(_absolute(strides[axis]) - reach - 1, shape, axis)
        if strides[axis] != 0:
            dense = strides[axis] * shape[axis]


def _absolute(size: Size) -> Size:
    return maximum(size, -size)


def _unless_idle(margin: Size, shape: Sizes, *axes: int) -> Size:
    """A size that is not negative if `margin` is not, or if the strides of the axes are unused."""
    for excuse in (-product(shape), *(1 - shape[axis] for axis in axes)):
        if not isinstance(excuse, int) or excuse >= 0:
            margin = maximum(margin, excuse)
    return margin


def _assume(facts: SizeFacts, margin: Size, shape: Sizes, *axes: int) -> None:
    """Guard what holds of nearly every array like the example, unless the example is unusual."""
    margin = _unless_idle(margin, shape, *axes)
    if (facts.example(margin) or 0) >= 0:
        _guard(facts, margin)


def _guard(facts: SizeFacts, margin: Size) -> None:
    if not isinstance(margin, int):
        facts.conditions.setdefault(Condition(margin, "ge"))
