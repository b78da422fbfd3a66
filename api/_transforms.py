"""Derivatives and batching, with JAX's signatures."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar, cast

from ._derived import DerivativeRouter, Derived, router_for
from ._versions import Options
from .tracer.capture.kinds import Transformed
from .tracer.context import is_tracing
from .tracer.errors import unseen
from .tracer.python.calls import substitutes
from .tracer.split.callables import function_in
from .tracer.transforms import Transform, batching, custom, derivatives, jacobians, pullbacks
from .tracer.transforms.batching import Axes

if TYPE_CHECKING:
    from ._explain import Explanation
    from ._jit import CacheInfo
    from ._pipeline import Lowered

T = TypeVar("T")
Function = Callable[..., Any]
Argnums = int | Sequence[int]


class Compiled(Protocol):
    """A transformed function. Its arguments and results are trees, which no type describes."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def lower(self, /, *args: object, **kwargs: object) -> Lowered: ...
    def explain(self, /, *args: object, **kwargs: object) -> Explanation: ...
    def cache_info(self) -> CacheInfo: ...


def _traced_too(function: T) -> T:
    """It takes stand-ins when a compiled function calls it."""
    substitutes(function, always=True)(cast(Function, function))
    return function


def _check_callable(name: str, function: object) -> None:
    if not callable(function):
        raise TypeError(f"{name} takes a function, got {function!r}")


def _transformed(transform: Transform, function: object) -> Compiled:
    _check_callable(transform.name, function)
    made = transform.stand_in(function) if is_tracing() else Derived(transform, function)
    return cast(Compiled, made)


def _applied(transform: Transform, function: object, *args: object) -> Any:
    _check_callable(transform.name, function)
    if is_tracing():
        return transform.stand_in(function)(*args)
    return router_for(transform, function).entry(function, *args)


def _index(number: object, name: str) -> int:
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise TypeError(f"{name} must hold integers, got {number!r}")
    return operator.index(number)


def _derivative(
    name: str, rule: Function, function: object, argnums: Argnums, *flags: bool
) -> Compiled:
    numbers: int | tuple[int, ...]
    if isinstance(argnums, Sequence):
        numbers = tuple(_index(each, "argnums") for each in argnums)
    else:
        numbers = _index(argnums, "argnums")
    options = derivatives.Options(name, numbers, *map(bool, flags))
    return _transformed(Transform(name, rule, options), function)


@_traced_too
def grad(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Compiled:
    """The gradient of a function that returns a real scalar, by reverse mode.

    A call has the function's effects once, and the gradient is at the values on entry.

    Args:
        argnums: The position of the argument, or several for a tuple of gradients.
        has_aux: The function returns `(scalar, aux)`, and the gradient function `(gradient, aux)`.
        holomorphic: The function is holomorphic, and its inputs and result are complex.
        allow_int: Give zeros for integer inputs, rather than an error.
    """
    return _derivative("grad", derivatives.gradient, fun, argnums, has_aux, holomorphic, allow_int)


@_traced_too
def value_and_grad(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Compiled:
    """As `grad`, but it gives `(value, gradient)`, or `((value, aux), gradient)`."""
    rule = derivatives.value_and_gradient
    return _derivative("value_and_grad", rule, fun, argnums, has_aux, holomorphic, allow_int)


@_traced_too
def jacfwd(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Compiled:
    """The Jacobian, a column at a time. Each block has the result's axes, then the input's."""
    return _derivative("jacfwd", jacobians.jacobian, fun, argnums, has_aux, holomorphic)


@_traced_too
def jacrev(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Compiled:
    """As `jacfwd`, but a row at a time, which is quicker if there are fewer results than inputs."""
    rule = jacobians.jacobian
    return _derivative("jacrev", rule, fun, argnums, has_aux, holomorphic, allow_int)


@_traced_too
def hessian(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Compiled:
    """The second derivatives, as `jacfwd(jacrev(fun))`."""
    return _derivative("hessian", jacobians.hessian, fun, argnums, has_aux, holomorphic)


@_traced_too
@unseen
def jvp(
    fun: Function, primals: Sequence[object], tangents: Sequence[object], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fun(*primals)` and its derivative along the tangents, then with `has_aux` its aux."""
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("the primals and the tangents of jvp must be tuples or lists")
    transform = Transform("jvp", derivatives.push_forward, bool(has_aux), leading=1)
    return cast("tuple[Any, ...]", _applied(transform, fun, tuple(tangents), *primals))


@_traced_too
@unseen
def vjp(fun: Function, *primals: object, has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)` and its pullback, and with `has_aux` its second result.

    The pullback takes a cotangent of the result, and gives a tuple of one for each primal. Calling
    it repeats none of the function's effects.
    """
    transform = Transform("vjp", derivatives.pull_back, bool(has_aux))
    if not is_tracing():
        options = bool(has_aux), _pullback_maker
        transform = Transform("vjp", pullbacks.detached_pull_back, options, is_replayed=True)
    return cast("tuple[Any, ...]", _applied(transform, fun, *primals))


class _Pullback(Derived):
    """Its `function` is what the call of `vjp` has saved."""

    journal: object

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pullback cannot be pickled: call vjp in the other process")

    def __repr__(self) -> str:
        return "<pullback>"


def _pullback_maker(template: pullbacks.Template) -> Function:
    transform = Transform("pullback", pullbacks.pulled, template)

    @functools.cache
    def router() -> DerivativeRouter:
        made = DerivativeRouter(transform, None, Options(None, "cpu", False, False))
        made.policy.has_python = False  # There is no function to run, only saved ops.
        return made

    def make(arrays: object, sizes: object, addresses: object, journal: object) -> _Pullback:
        made = _Pullback(transform, (arrays, sizes, addresses), router())
        made.journal = journal
        return made

    return make


def _axes(given: object, name: str) -> Axes:
    if isinstance(given, tuple | list):
        return tuple(_axes(each, name) for each in given)
    if dataclasses.is_dataclass(given):
        fields = (x.name for x in dataclasses.fields(given) if not x.metadata.get("static"))
        given = {field: getattr(given, field) for field in fields}
    if isinstance(given, dict):
        return {key: _axes(each, name) for key, each in given.items()}
    return None if given is None else _index(given, name)


@_traced_too
def vmap(
    fun: Function, in_axes: object = 0, out_axes: object = 0, *, axis_size: int | None = None
) -> Compiled:
    """The loop that calls a function on each item of a batch, and stacks the results.

    Args:
        in_axes: The axis to go along, or None to pass an argument whole. It may be a tuple with an
            entry for each argument, and so on into them. Keyword arguments go along their first.
        out_axes: Where the batch's axis is in each result.
        axis_size: The number of items, if no argument gives it.
    """
    count = None if axis_size is None else _index(axis_size, "axis_size")
    if count is not None and count < 0:
        raise ValueError(f"axis_size must not be negative, got {count}")
    options = batching.Options(_axes(in_axes, "in_axes"), _axes(out_axes, "out_axes"), count)
    return _transformed(Transform("vmap", batching.batched, options), fun)


class custom_vjp(Transformed):
    """A function whose reverse-mode derivative is given by rules, which need not compile.

    The arguments at `nondiff_argnums` are not differentiated, and come first in the backward rule.
    """

    def __init__(self, fun: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        _check_callable("custom_vjp", fun)
        functools.update_wrapper(self, fun, updated=())
        has_source = function_in(inspect.unwrap(fun))
        given = list(inspect.signature(fun).parameters.values()) if has_source else []
        given = [each for each in given if each.kind <= each.POSITIONAL_OR_KEYWORD]
        defaults = tuple(each.default for each in given if each.default is not each.empty)
        options = custom.Options(_numbers(nondiff_argnums), tuple(each.name for each in given))
        self.transform = Transform("custom_vjp", custom.customized, options)
        self.function: tuple[Function, object, object, object] = fun, None, None, defaults

    def defvjp(self, fwd: Function, bwd: Function) -> None:
        """Give the rules.

        `fwd(*args)` returns `(result, residuals)`. `bwd(residuals, cotangent)` returns a tuple with
        a cotangent, or None, for each argument.
        """
        _check_callable("defvjp", fwd)
        _check_callable("defvjp", bwd)
        self.function = self.function[0], fwd, bwd, self.function[3]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function[0](*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Function, tuple[object, ...]]:
        from ._pickling import reduce

        return reduce(self)


def _numbers(given: Sequence[int]) -> tuple[int, ...]:
    return tuple(_index(each, "nondiff_argnums") for each in given)


@substitutes(custom_vjp, always=True)
def _custom_vjp(fun: object, nondiff_argnums: Sequence[int] = ()) -> custom.Custom:
    return custom.Custom(fun, _numbers(nondiff_argnums))


@_traced_too
def stop_gradient(x: T) -> T:
    """A copy of an array, a number or a tree of them, which derivatives take as a constant."""
    return custom.stopped(x) if is_tracing() else cast(T, batching.map_leaves(copy.copy, x))
