"""`jax.lax`'s control flow. It is plain Python, which is staged as any other is."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core import Block
from ..context import current_trace, is_tracing
from ..errors import refusal
from .calls import call, interpreted
from .regions import Unreachable
from .state import Snapshot


@interpreted
def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands)` if `pred` holds, and otherwise `false_fun(*operands)`."""
    if np.ndim(pred):
        raise TypeError("the predicate of `cond` must be a scalar")
    return true_fun(*operands) if pred else false_fun(*operands)


@interpreted
def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Apply `body_fun` to the value for as long as `cond_fun` of it holds."""
    while cond_fun(init_val):
        init_val = body_fun(init_val)
    return init_val


@interpreted
def fori_loop(
    lower: Any,
    upper: Any,
    body_fun: Callable[[Any, Any], Any],
    init_val: Any,
    *,
    unroll: int | bool | None = None,
) -> Any:
    """Apply `body_fun(i, value)` for each `i` in `range(lower, upper)`. `unroll` is ignored."""
    for index in range(lower, upper):
        init_val = body_fun(index, init_val)
    return init_val


@interpreted
def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` along the first axis of `xs`, and stack the `y`s.

    `init`, `xs` and `y` may be nested in tuples, lists and dicts. `unroll` is ignored.
    """
    xs = _mapped(np.asarray, xs)
    lengths = [len(leaf) for leaf in _leaves(xs)] + ([] if length is None else [length])
    if not lengths:
        raise ValueError("`scan` needs either `xs` or `length`")
    count = lengths[0]
    if any([other != count for other in lengths[1:]]):  # noqa: C419
        raise ValueError("`scan` got different lengths to scan over")
    ys = _results_for(f, init, xs, count)
    for step in range(count):
        index = count - 1 - step if reverse else step
        init, y = f(init, _row(xs, index))
        ys = _stacks_of(y, count) if ys is None else ys
        for stack, leaf in zip(_leaves(ys), _leaves(y), strict=True):
            if np.shape(leaf) != stack.shape[1:] or np.result_type(stack, leaf) != stack.dtype:
                raise TypeError("each step of `scan` must give results of one shape and dtype")
            stack[index] = leaf
    return init, ys


def _results_for(f: Callable[..., Any], init: Any, xs: Any, count: Any) -> Any:
    """Arrays for the results, or None if the first step can say what they are to be like."""
    if is_tracing():
        return _stacks_like(lambda: call(_sample, f, init, xs), count)
    with np.errstate(all="ignore"):
        return None if count else _stacks_of(_sample(f, copy.deepcopy(init), xs), 0)


def _stacks_like(sample: Callable[[], Any], count: Any) -> Any:
    """Trace a step only to see its results, and keep nothing else of it."""
    snapshot = Snapshot()
    with current_trace().build.inside(Block()), snapshot.open():
        try:
            y = sample()
        except Unreachable:  # The check that raises is among what is not kept.
            raise refusal("each step of `scan` raises an error", "Check the arguments.") from None
        finally:
            snapshot.rewind()
    if not snapshot.can_see(*(n for leaf in _leaves(y) for n in getattr(leaf, "sizes", ()))):
        raise refusal("the shape of a result of `scan` depends on the data", "Pad it to one size.")
    return call(_stacks_of, y, count)


@interpreted
def _sample(f: Callable[..., Any], carry: Any, xs: Any) -> Any:
    """The second step, by which a carry that starts as a Python number has its lasting type."""
    x = _mapped(lambda leaf: np.ones(leaf.shape[1:], leaf.dtype)[()], xs)
    return f(f(carry, x)[0], x)[1]


@interpreted
def _stacks_of(y: Any, count: Any) -> Any:
    return _mapped(lambda leaf: np.empty((count, *np.shape(leaf)), np.result_type(leaf)), y)


@interpreted
def _row(xs: Any, index: Any) -> Any:
    return _mapped(lambda leaf: leaf[index], xs)


@interpreted
def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _mapped(function, item) for key, item in tree.items()}
    if isinstance(tree, tuple | list):
        items = [_mapped(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return None if tree is None else function(tree)


@interpreted
def _leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        return [leaf for key in sorted(tree) for leaf in _leaves(tree[key])]
    if isinstance(tree, tuple | list):
        return [leaf for item in tree for leaf in _leaves(item)]
    return [] if tree is None else [tree]
