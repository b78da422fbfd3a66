"""The rules of `grad`, `jvp` and `vjp`: one call of the function, and queries."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Mapping, Sequence
from types import MethodType
from typing import NamedTuple, cast

from ...ir.core import Op, Value, Values
from ...ir.dialects import mhlo
from ...ir.dialects.derivatives import CustomVjp, PullBack, PushForward
from ...ir.dialects.draws import Draw
from ..capture import Function, Wrapper
from ..capture.kinds import package_of
from ..context import current_trace
from ..python.calls import call
from ..python.effects import Path, effects, is_repeatable
from ..python.either import Either, without
from ..python.frames import Closure
from ..python.scalars import as_value, equals, negated, type_of
from ..python.state import Holder, staging
from ..syntax.scopes import own_nodes
from ..syntax.source import definition_of
from .python_calls import python_calls
from .trees import Leaf, Tree, filled, flatten, is_leaf, misuse
from .variables import Marked, depth, without_resuming


class Options(NamedTuple):
    name: str
    argnums: int | tuple[int, ...] = 0
    has_aux: bool = False
    holomorphic: bool = False
    allow_int: bool = False


class Side(NamedTuple):
    """The inputs or the outputs of a function. It has a value for each leaf, inexact or not."""

    tree: Tree
    forms: Sequence[Leaf]
    values: Values

    @staticmethod
    def of(thing: object, what: str) -> Side:
        leaves, tree = flatten(thing, what)
        forms = list(map(Leaf.of, leaves))
        return Side(tree, forms, tuple(map(Leaf.read, forms, leaves)))

    @property
    def inexact(self) -> Values:
        return tuple(value for value in self.values if value.element.kind in "fc")

    def seeds(self, given: object, what: str) -> Values:
        """What a tree of tangents or cotangents has for the inexact leaves."""
        parts = zip(self.forms, self.tree.leaves_in(given, what), self.values, strict=True)
        return tuple(form.seed(x, like, what) for form, x, like in parts if form.is_inexact)

    def showing(self, derivatives: Iterable[Value]) -> object:
        """A tree like this one, from a value for each inexact leaf."""
        found, build = iter(derivatives), current_trace().build
        leaves = (
            form.showing(build(mhlo.COPY(next(found)))) if form.is_inexact else form.zeros(x.shape)
            for form, x in zip(self.forms, self.values, strict=True)
        )
        return self.tree.filled(leaves)


class Linearized(Holder):
    """One call of a function, of which derivatives can be asked. `argnums` has the inputs."""

    def __init__(self, options: Options, args: Sequence[object]) -> None:
        self.options, self._args = options, args
        self._positions = _positions(options, len(args))
        self._marked = marked = Marked([args[k] for k in self._positions], "an argument")
        tree = marked.tree.branches[0][1] if type(options.argnums) is int else marked.tree
        self.inputs = Side(tree, marked.forms, tuple(map(Leaf.read, marked.forms, marked.leaves)))
        for form in marked.forms:
            _check_input(options, form)
        for _, branch in marked.tree.branches:
            if branch.kind is None and branch.kept is not None:
                raise misuse(TypeError, f"{options.name} cannot differentiate in {branch.kept!r}")

    def parts(self) -> Iterable[object]:
        return ()

    def run(self, function: object, kwargs: Mapping[str, object]) -> tuple[object, ...]:
        """Gives the result, and then with `has_aux` what comes beside it."""

        self.name = described(function)

        def run(marked: Sequence[object]) -> tuple[object, ...]:
            given = dict(enumerate(self._args)) | dict(zip(self._positions, marked, strict=True))
            result = returned(call(function, *given.values(), **kwargs))
            complaint = f"with has_aux=True, {self.name} must return a pair"
            results = as_pair(result, complaint) if self.options.has_aux else (result,)
            # A result may be a view of an argument, which is a variable only until the call ends.
            with staging().holding(results):
                self.outputs = Side.of(results[0], f"the result of {self.name}")
            return results

        with staging().holding(function, tuple(self._args), dict(kwargs)), without_resuming():
            start = len(ops := current_trace().build.block.ops)
            results = self._marked.call(run, depth() + 1)
        inner = [each for op in ops[start:] for each in op.nested()]
        rules = (each for each in (*ops[start:], *inner) if isinstance(each, CustomVjp))
        in_rules = (each for rule in rules for each in rule.nested() if not each.regions)
        self._backward_effects = [each for each in in_rules if each.has_effects]
        # Whether its loops and branches can be run again, with no draw or host call to repeat.
        self.is_repeatable = not any(map(_gives_by_effect, inner))
        if calls := python_calls():
            values = tuple(map(calls.with_hidden_writes, self.outputs.values))
            self.outputs = self.outputs._replace(values=values)
        return results

    @property
    def variables(self) -> Values:
        return self._marked.variables

    def push(self, tangents: Values) -> Values:
        return current_trace().build.emit(
            PushForward(self.variables, self.outputs.inexact, tangents)
        )

    def pull(self, cotangents: Values) -> Values:
        """The backward rules of `custom_vjp` run here, so this is where they may fail."""
        state, query = effects(), PullBack(self.variables, self.outputs.inexact, cotangents)
        may_fail = self._backward_effects and not staging().is_probing
        with state.arming(state.calls.throwing() if may_fail and state.calls else None):
            results = current_trace().build.emit(query)
        if not all(map(is_repeatable, self._backward_effects)):
            state.path = Path(None, state.path.effects + 1)
        return results


def _gives_by_effect(op: Op) -> bool:
    return isinstance(op, Draw | mhlo.CustomCall) and bool(op.results) and not is_repeatable(op)


def returned(result: object) -> object:
    """A function that returns from within a loop may seem to fall off its end, and give None."""
    if type(result) is not Either:
        return result
    for tag in (tag for tag, option in result.options.items() if option is None):
        is_given = as_value(negated(equals(result.tag, tag)))
        current_trace().check(is_given, TypeError, "the differentiated function returns None")
    return without(result, None)


def as_pair(result: object, complaint: str) -> tuple[object, object]:
    if type(result) not in (tuple, list) or len(pair := cast("Sequence[object]", result)) != 2:
        raise misuse(TypeError, complaint)
    return pair[0], pair[1]


def _positions(options: Options, count: int) -> list[int]:
    numbers = (options.argnums,) if isinstance(options.argnums, int) else options.argnums
    if not all(-count <= number < count for number in numbers):
        given = f"{count} positional argument{'s' * (count != 1)}"
        raise misuse(TypeError, f"argnums is {options.argnums}, but the call has {given}")
    if len(set(positions := [number % count for number in numbers])) < len(numbers):
        raise misuse(ValueError, f"argnums is {options.argnums}, which names an argument twice")
    return positions


def _check_input(options: Options, form: Leaf) -> None:
    name, dtype = options.name, form.element.dtype
    if options.holomorphic and dtype.kind != "c":
        raise misuse(TypeError, f"with holomorphic=True, {name} needs complex inputs, not {dtype}")
    if not (form.is_inexact or options.allow_int):
        raise misuse(
            TypeError,
            f"{name} needs float or complex inputs, not an integer or a bool ({dtype})."
            " Convert it to a float, or leave it out of argnums",
        )


def described(function: object) -> str:
    """A function's name, with the line of its last `return`."""
    if type(function) is functools.partial:
        is_transformed = package_of(function.func) == "stridewise" and function.args[1:]
        return described(function.args[1] if is_transformed else function.func)
    if type(function) is Wrapper:
        return described(function.wrapped)
    if type(function) is MethodType:
        return described(function.__func__)
    found = function.definition if type(function) is Closure else None
    if not (found := definition_of(function.code) if type(function) is Function else found):
        return "the function"
    returns = (x.lineno for x in own_nodes(*found.body) if type(x) is ast.Return and x.value)
    line = max(returns, default=found.location.line)
    return f"`{found.name}` ({found.location.file}:{line})"


def value_and_gradient(
    options: Options, function: object, /, *args: object, **kwargs: object
) -> tuple[object, object]:
    results = (linear := Linearized(options, args)).run(function, kwargs)
    outputs, kind = linear.outputs, "c" if options.holomorphic else "f"
    if not is_leaf(result := results[0]):
        given = "several kinds of value" if type(result) is Either else type_of(result).__name__
    elif (value := outputs.values[0]).shape:
        given = f"an array with {len(value.shape)} ax{'es' if value.shape[1:] else 'is'}"
    elif value.element.kind != kind:
        given = str(value.element.dtype)
    else:
        gradient = linear.inputs.showing(linear.pull((filled(1, (), value.element),)))
        return results if options.has_aux else result, gradient
    wanted = "a complex scalar" if options.holomorphic else "a real scalar"
    raise misuse(TypeError, f"{options.name} needs {wanted}, but {linear.name} returns {given}")


def gradient(options: Options, function: object, /, *args: object, **kwargs: object) -> object:
    value, found = value_and_gradient(options, function, *args, **kwargs)
    return (found, value[1]) if options.has_aux and isinstance(value, tuple) else found


def push_forward(
    has_aux: bool, function: object, tangents: object, /, *primals: object
) -> tuple[object, ...]:
    linear = Linearized(Options("jvp", tuple(range(len(primals))), has_aux), primals)
    seeds = linear.inputs.seeds(tangents, "tangents")
    result, *aux = linear.run(function, {})
    return result, linear.outputs.showing(linear.push(seeds)), *aux


def pull_back(has_aux: bool, function: object, /, *primals: object) -> tuple[object, ...]:
    linear = Linearized(Options("vjp", tuple(range(len(primals))), has_aux), primals)
    result, *aux = linear.run(function, {})
    return result, functools.partial(_pulled, linear), *aux


def _pulled(linear: Linearized, cotangents: object) -> object:
    return linear.inputs.showing(linear.pull(linear.outputs.seeds(cotangents, "the cotangent")))


def tangent_along(
    argnums: tuple[int, ...], function: object, tangents: object, /, *args: object
) -> object:
    """Just the derivative that `jvp` gives, in some of the arguments."""
    seeds = (linear := Linearized(Options("jvp", argnums), args)).inputs.seeds(tangents, "tangents")
    linear.run(function, {})
    return linear.outputs.showing(linear.push(seeds))


def cotangents_for(
    argnums: tuple[int, ...], function: object, cotangent: object, /, *args: object
) -> object:
    """Just what the pullback of `vjp` gives, for some of the arguments."""
    (linear := Linearized(Options("vjp", argnums), args)).run(function, {})
    return _pulled(linear, cotangent)
