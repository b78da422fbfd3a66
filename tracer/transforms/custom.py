"""`custom_vjp` and `stop_gradient`: derivatives that the user decides."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar, cast

import numpy as np

from ...ir.core import Block, Op, Values, types_of
from ...ir.dialects import mhlo
from ...ir.dialects.derivatives import CustomVjp, StopGradient
from ...ir.types import Array
from ..arrays.values import new_array
from ..capture import Function
from ..context import FINAL, current_trace
from ..errors import Break, unmodelled, user_location
from ..python.calls import call, call_of
from ..python.effects import effects
from ..python.frames import Closure
from ..python.regions import Unreachable
from ..python.state import Holder, Snapshot, staging
from ..restart import Restart
from .derivatives import Side, as_pair, described, returned
from .python_calls import python_calls
from .trees import Leaf, Tree, filled, misuse
from .variables import Emit, Marked, at_depth, depth, intercepting

T = TypeVar("T")


class Options(NamedTuple):
    nondiff_argnums: tuple[int, ...]
    # The function's positional parameters, of which the last may have defaults.
    parameters: tuple[str, ...]


class Custom(Holder):
    """A function that the traced code has given to `custom_vjp`."""

    def __init__(self, function: object, nondiff_argnums: tuple[int, ...]) -> None:
        self._function, self._nondiff_argnums = function, nondiff_argnums
        self._rules: list[object] = [None, None]

    def parts(self) -> Iterable[object]:
        return self._function, self._rules

    def defvjp(self, fwd: object, bwd: object) -> None:
        self._rules[:] = fwd, bwd

    def __call__(self, /, *args: object) -> object:
        return customized(
            Options(self._nondiff_argnums, ()), (self._function, *self._rules, ()), *args
        )


def custom_of(function: object, nondiff_argnums: tuple[int, ...] = ()) -> Custom:
    return Custom(function, nondiff_argnums)


def customized(
    options: Options, parts: Sequence[object], /, *args: object, **kwargs: object
) -> object:
    """`parts` are the function, its two rules and its defaults."""
    function, forward, backward, defaults = parts
    if not depth():
        return call(function, *args, **kwargs)
    if forward is None:
        raise misuse(TypeError, f"{described(function)} has no rules: call its `defvjp`")
    given = _by_position(options.parameters, args, kwargs, cast("Sequence[object]", defaults))
    fixed = sorted(number % max(len(given), 1) for number in options.nondiff_argnums)
    moving = [k for k in range(len(given)) if k not in fixed]
    marked = Marked([given[k] for k in moving])

    def run(arguments: Sequence[object]) -> tuple[Side, object]:
        chosen = dict(enumerate(given)) | dict(zip(moving, arguments, strict=True))
        pair = returned(_call_forward(forward, list(chosen.values())))
        complaint = f"{described(forward)} must return a result and residuals"
        result, residuals = as_pair(pair, complaint)
        with staging().holding(pair):
            return Side.of(result, f"the result of {described(forward)}"), residuals

    with staging().holding(tuple(parts), given):
        inputs = Side(marked.tree, marked.forms, tuple(map(Leaf.read, marked.forms, marked.leaves)))
        outputs, residuals = marked.call(run, depth() - 1)
        with staging().holding(residuals):
            leading = [*(given[k] for k in fixed), residuals]
            region = _backward(backward, leading, inputs, outputs)
    found = iter(current_trace().build.emit(CustomVjp(marked.variables, outputs.inexact, region)))
    values = (
        next(found) if x.is_inexact else old
        for x, old in zip(outputs.forms, outputs.values, strict=True)
    )
    return outputs.tree.filled(map(Leaf.showing, outputs.forms, values))


def _by_position(
    names: Sequence[str],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    defaults: Sequence[object],
) -> list[object]:
    rest = names[len(args) :]
    known = dict(zip(names[::-1], defaults[::-1], strict=False)) | dict(kwargs)
    if not known.keys() >= set(rest) or not kwargs.keys() <= set(rest):
        raise misuse(TypeError, f"a function with custom_vjp takes {', '.join(names)} by position")
    return [*args, *map(known.__getitem__, rest)]


def _backward(rule: object, leading: Sequence[object], inputs: Side, outputs: Side) -> Block:
    """The rule runs later, and only if a derivative needs it, so it may change no stand-in."""
    block, snapshot, state = Block(types_of(outputs.inexact)), Snapshot(), effects()
    what = f"the result of {described(rule)}"
    with state.following(state.path, block), snapshot.open(), at_depth(depth() - 1):
        calls, state.calls = state.calls, None  # The exit is that of the query.
        try:
            with staging().holding(), intercepting(_as_final), _or_in_python(rule) as is_traced:
                args = [*leading, outputs.showing(block.arguments)]
                if is_traced:
                    found = inputs.tree.leaves_in(call(rule, *args), what, allows_none=True)
                    if _has_changed_anything(snapshot):
                        raise unmodelled("a backward rule changes what outlasts it")
                else:
                    found = _backward_in_python(rule, args, inputs, what)
                block.results = tuple(
                    filled(0, x.shape, x.element) if given is None else form.seed(given, x, what)
                    for form, given, x in zip(inputs.forms, found, inputs.values, strict=True)
                    if form.is_inexact
                )
        except Unreachable:  # It is sure to raise.
            block.results = tuple(filled(0, x.shape, x.element) for x in inputs.inexact)
        finally:
            state.calls = calls
            snapshot.rewind()
    return block


def _as_final(op: Op, emit: Emit) -> Values:
    """Running the function in Python would not show the error of a backward rule."""
    return emit(op.because(FINAL) if isinstance(op, mhlo.Check) and not op.reason else op)


def _has_changed_anything(snapshot: Snapshot) -> bool:
    snapshot.advance(edge := snapshot.rewind())
    return bool(edge.changed)


def _backward_in_python(
    rule: object, args: Sequence[object], inputs: Side, what: str
) -> list[object]:
    """The types of its results are those of the inputs, so no run is needed to learn them."""
    calls, tree, forms = python_calls(), inputs.tree, inputs.forms
    assert calls
    what = f"{user_location()}: {what}"

    def run(function: Callable[..., object], likes: Sequence[Array], *given: object) -> object:
        found = zip(forms, _leaves_in(tree, function(*given), what), likes, strict=True)
        return tuple(_like(like, x, what) for form, x, like in found if form.is_inexact)

    likes = tuple(new_array(x, form.order) for form, x in zip(forms, inputs.values, strict=True))
    inexact = [x for x, form in zip(likes, forms, strict=True) if form.is_inexact]
    found = iter(calls.call_backward(run, [rule, likes, *args], inexact))
    return [next(found) if form.is_inexact else None for form in forms]


def _leaves_in(tree: Tree, thing: object, what: str) -> list[object]:
    """As `Tree.leaves_in`, for real objects."""
    if thing is None or tree.kind is None:
        return [thing] * tree.size
    is_sequence = issubclass(tree.kind, tuple | list)
    if is_sequence and not (isinstance(thing, tuple | list) and len(thing) == len(tree.branches)):
        raise TypeError(f"{what} must be a {tree.kind.__name__} with length {len(tree.branches)}")
    is_keyed = is_sequence or issubclass(tree.kind, dict)
    get = cast("Callable[..., object]", operator.getitem if is_keyed else getattr)
    return [x for key, own in tree.branches for x in _leaves_in(own, get(thing, key), what)]


def _like(like: Array, given: object, what: str) -> Array:
    array = np.zeros_like(like) if given is None else np.asarray(given)
    if array.shape != like.shape:
        raise ValueError(f"{what} has shape {array.shape}, not {like.shape}")
    return array.astype(like.dtype, casting="same_kind")


def _call_forward(rule: object, args: Sequence[object]) -> object:
    with _or_in_python(rule) as is_traced:
        if is_traced:
            return call(rule, *args)
    calls = python_calls()
    assert calls
    return calls.call(_name_of(rule), operator.call, [rule, *args], has_state=False)


@contextmanager
def _or_in_python(rule: object) -> Iterator[bool]:
    """Says whether to trace a rule. After a break in it, the trace restarts, and that is False."""
    if (calls := python_calls()) is None:
        yield True
    elif found := calls.lessons.untraced.get(name := _name_of(rule)):
        calls.note(found)
        yield False
    else:
        calls.rules += 1
        try:
            yield True
        except Break as found:
            if found.error:
                raise
            calls.lessons.untraced[name] = found.without_frames()
            raise Restart from None
        finally:
            calls.rules -= 1


def _name_of(rule: object) -> Hashable:
    """What names a rule in every trace."""
    if type(rule) is Function:
        return rule.code
    return rule.definition.node if type(rule) is Closure else (user_location(), described(rule))


def stopped(tree: T) -> T:
    """A copy of a tree, on which no derivative depends."""
    side, build = Side.of(tree, "the argument of stop_gradient"), current_trace().build
    values = (build(mhlo.COPY(each)) for each in build.emit(StopGradient(side.values)))
    return cast(T, side.tree.filled(map(Leaf.showing, side.forms, values)))


call_of.register(Custom, lambda custom, args, kwargs: custom(*args, **kwargs))
