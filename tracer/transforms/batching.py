"""`vmap` is the loop over the batch. It is plain Python, which is staged as any other is."""

from __future__ import annotations

import copy
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...ir.core import Block
from ...ir.types import Array
from ..arrays.values import as_array
from ..context import is_tracing
from ..errors import break_for, is_users_error, refusal, user_location
from ..python.calls import call, interpreted
from ..python.effects import effects
from ..python.regions import Unreachable
from ..python.state import Snapshot, staging
from .trees import flatten

# An axis or None for all of a tree, or else one of these for each of its branches.
Axes: TypeAlias = "int | tuple[Axes, ...] | dict[Hashable, Axes] | None"


class Options(NamedTuple):
    in_axes: Axes
    out_axes: Axes
    axis_size: int | None


@interpreted
def batched(
    options: Options, function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    axes = options.in_axes, 0
    rows = _mapped(_batch_first, (args, kwargs), axes, "in_axes")
    count = _batch_size(rows, axes, options.axis_size)
    stacks = _stacks_for(function, rows, axes, count) if is_tracing() else None
    for index in range(count):
        item = _item(rows, axes, index)
        result = function(*item[0], **item[1])
        stacks = _stored(stacks, result, index, count)
    if not is_tracing() and not count:
        raise ValueError(
            "vmap cannot tell the results of an empty batch, as the body is not compiled"
        )
    return _mapped(_batch_placed, stacks, options.out_axes, "out_axes")


@interpreted
def _branches(tree: Any) -> dict[Hashable, object] | None:
    if isinstance(tree, dict):
        return dict(tree)
    if isinstance(tree, tuple | list):
        return {k: tree[k] for k in range(len(tree))}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        fields = dataclasses.fields(tree)
        return {x.name: getattr(tree, x.name) for x in fields if not _is_static(x)}
    return None


def _is_static(field: dataclasses.Field[object]) -> bool:
    return bool(field.metadata.get("static"))


@interpreted
def _rebuilt(tree: Any, branches: dict[Hashable, object]) -> object:
    if isinstance(tree, defaultdict):
        return type(tree)(tree.default_factory, branches)
    if isinstance(tree, dict):
        return branches if type(tree) is dict else type(tree)(branches)
    if isinstance(tree, tuple | list):
        make: Callable[..., object] = type(tree)
        items = list(branches.values())
        return make(*items) if hasattr(tree, "_fields") else make(items)
    made = copy.copy(tree)
    for name, item in branches.items():
        object.__setattr__(made, str(name), item)
    return made


@interpreted
def _mapped(function: Callable[..., object], tree: Any, axes: Axes, name: str) -> Any:
    """`function(leaf, axis)` for each leaf. A branch that is not mapped is the same object."""
    if tree is None or isinstance(tree, str) or (axes is None and name == "in_axes"):
        return tree
    branches = _branches(tree)
    if branches is None:
        if isinstance(axes, tuple | dict):
            raise ValueError(f"{name} has several axes where there is just one array")
        return function(tree, axes)
    spread = _spread(axes, tuple(branches), name)
    return _rebuilt(tree, {k: _mapped(function, x, spread[k], name) for k, x in branches.items()})


def _spread(axes: Axes, keys: Sequence[Hashable], name: str) -> dict[Hashable, Axes]:
    if not isinstance(axes, tuple | dict):
        return dict.fromkeys(keys, axes)
    found: dict[Hashable, Axes] = dict(axes) if isinstance(axes, dict) else dict(enumerate(axes))
    if found.keys() != set(keys):
        raise ValueError(f"{name} has entries for {list(found)}, but there are {list(keys)}")
    return found


@interpreted
def _batch_first(leaf: Array, axis: int) -> Array:
    array = np.asarray(leaf)
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(f"vmap cannot map axis {axis} of an argument with {array.ndim} axes")
    return np.moveaxis(array, axis, 0) if axis else array


@interpreted
def _batch_size(rows: object, axes: Axes, axis_size: int | None) -> int:
    sizes = [] if axis_size is None else [axis_size]
    _mapped(lambda leaf, _: sizes.append(len(leaf)), rows, axes, "in_axes")
    if not sizes:
        raise ValueError("vmap needs an argument to map over, or else axis_size")
    for size in sizes[1:]:
        if size != sizes[0]:
            raise ValueError(f"vmap got batches of unequal lengths: {sizes[0]} and {size}")
    return sizes[0]


@interpreted
def _item(rows: object, axes: Axes, index: int) -> Any:
    return _mapped(lambda leaf, _: leaf[index], rows, axes, "in_axes")


@interpreted
def _sample(function: Callable[..., object], rows: object, axes: Axes) -> object:
    item = _mapped(lambda x, _: np.empty_like(x, shape=x.shape[1:])[()], rows, axes, "in_axes")
    return function(*item[0], **item[1])


def _stacks_for(function: object, rows: object, axes: Axes, count: int) -> object:
    """Trace an item only to see its results, and keep nothing else of it."""
    snapshot, state = Snapshot(), effects()
    with state.following(state.path, Block()), snapshot.open(), staging().holding():
        calls, state.calls = state.calls, None
        try:
            leaves, tree = flatten(call(_sample, function, rows, axes), "a result of vmap")
            arrays = list(map(as_array, leaves))
        except Unreachable:
            raise refusal("each item of `vmap` raises an error", "Check the arguments.") from None
        except Exception as error:  # No handler may take it, as the item's effects are not kept.
            raise (break_for(error, user_location()) if is_users_error(error) else error) from None
        finally:
            state.calls = calls
            snapshot.rewind()
    if not snapshot.can_see(*(size for array in arrays for size in array.sizes)):
        raise refusal("the shape of a result of `vmap` depends on the data", "Pad it to one size.")
    return tree.filled(call(np.empty, (count, *x.shape), x.dtype) for x in arrays)


@interpreted
def _stored(stacks: Any, result: Any, index: int, count: int) -> Any:
    """The stacks with one more item. In Python, the first item makes them."""
    if result is None or isinstance(result, str):
        return result
    branches = _branches(result)
    if branches is None:
        if not is_tracing():
            stacks = _widened(stacks, np.asarray(result), count)
        if np.shape(result) != stacks.shape[1:]:
            raise ValueError("each item of vmap must give results of the same shapes")
        stacks[index] = result
        return stacks
    held = dict.fromkeys(branches) if stacks is None else _branches(stacks)
    if held is None or set(held) != set(branches):
        raise ValueError("each item of vmap must give results of the same structure")
    filled = {k: _stored(held[k], item, index, count) for k, item in branches.items()}
    return stacks if is_tracing() else _rebuilt(result, filled)


def _widened(stack: Array | None, item: Array, count: int) -> Array:
    if stack is None:
        return np.zeros((count, *item.shape), item.dtype)
    return stack.astype(np.result_type(stack, item), copy=False)


@interpreted
def _batch_placed(stack: Array, axis: int | None) -> object:
    if axis is None:
        if ((stack != stack[0]) & ((stack == stack) | (stack[0] == stack[0]))).any():
            raise ValueError("out_axes is None for a result that differs within the batch")
        return stack[0].copy()
    if not -stack.ndim <= axis < stack.ndim:
        raise ValueError(f"out_axes is {axis} for a result with {stack.ndim} axes")
    return np.moveaxis(stack, 0, axis) if axis else stack


def map_leaves(function: Callable[[Any], object], tree: object) -> object:
    """For a real tree, outside of any trace."""
    return _mapped(lambda leaf, _: function(leaf), tree, 0, "")
