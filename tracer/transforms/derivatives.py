"""The rules of `grad`, `jvp`, `vjp` and the Jacobians: one call of the function, and queries."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MethodType
from typing import NamedTuple

from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.derivatives import PullBack, PushForward
from ...ir.layouts import inverse
from ...ir.sizes import Size, Sizes, product
from ...ir.types import I64
from ..arrays.elements import Elements
from ..arrays.values import TracedArray, as_array, copy_of, new_array
from ..capture import Function, Wrapper
from ..context import current_trace
from ..python.calls import call
from ..python.either import Either
from ..python.frames import Closure
from ..python.regions import loop
from ..python.scalars import as_value, equals, negated, type_of
from ..python.state import Holder, staging
from ..syntax.scopes import own_nodes
from ..syntax.source import definition_of
from .python_calls import python_calls
from .trees import Leaf, Tree, filled, flatten, is_leaf, misuse
from .variables import Marked, depth, without_exits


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

    def parts(self) -> Iterable[object]:
        return ()

    def run(self, function: object, kwargs: Mapping[str, object]) -> tuple[object, ...]:
        """Gives the result, and then with `has_aux` what comes beside it."""

        def run(marked: Sequence[object]) -> object:
            given = dict(enumerate(self._args)) | dict(zip(self._positions, marked, strict=True))
            return call(function, *given.values(), **kwargs)

        with staging().holding(function, tuple(self._args), dict(kwargs)), without_exits():
            result = returned(self._marked.call(run, depth() + 1))
        self.name = described(function)
        if self.options.has_aux and not (type(result) in (tuple, list) and len(result) == 2):
            raise misuse(TypeError, f"with has_aux=True, {self.name} must return a pair")
        results = tuple(result) if self.options.has_aux else (result,)
        with staging().holding(results):
            self.outputs = Side.of(results[0], f"the result of {self.name}")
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
        return current_trace().build.emit(
            PullBack(self.variables, self.outputs.inexact, cotangents)
        )


def returned(result: object) -> object:
    """A function that returns from within a loop may seem to fall off its end, and give None."""
    options = result.options.items() if type(result) is Either else ()
    if (
        type(result) is not Either
        or (tag := next((k for k, x in options if x is None), None)) is None
    ):
        return result
    is_given = as_value(negated(equals(result.tag, tag)))
    current_trace().check(is_given, TypeError, "the function that is differentiated returns None")
    return result.without(tag)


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
        is_transformed = str(getattr(function.func, "__module__", "")).startswith(__package__)
        return described(function.args[1] if is_transformed else function.func)
    if type(function) in (Wrapper, MethodType):
        return described(function.wrapped if type(function) is Wrapper else function.__func__)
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


def jacobian(options: Options, function: object, /, *args: object, **kwargs: object) -> object:
    """It is made a column at a time by `jacfwd`, and a row at a time by `jacrev`."""
    _, *aux = (linear := Linearized(options, args)).run(function, kwargs)
    inputs, outputs, is_forward = linear.inputs, linear.outputs, options.name == "jacfwd"
    seeded, other = (inputs, outputs) if is_forward else (outputs, inputs)
    kind = "c" if options.holomorphic else "f"
    for form in (*seeded.forms, *outputs.forms * options.holomorphic):
        if form.element.kind != kind and (form.is_inexact or options.holomorphic):
            wanted = "complex values" if options.holomorphic else "real"
            side = "" if options.holomorphic else " inputs" if is_forward else " results"
            raise misuse(
                TypeError, f"{options.name} needs {wanted}{side}, not {form.element.dtype}"
            )
    with staging().holding(aux):
        stacks = iter(_on_basis(linear.push if is_forward else linear.pull, seeded, other.inexact))
    columns = [next(stacks) if form.is_inexact else None for form in other.forms]
    counts = (product(x.shape) if x.element.kind in "fc" else 0 for x in seeded.values)
    starts = list(itertools.accumulate(counts, initial=0))

    def block(row: int, column: int) -> object:
        k, j = (column, row) if is_forward else (row, column)
        first, second = seeded.forms[k], other.forms[j]
        shape, stack = (*seeded.values[k].shape, *other.values[j].shape), columns[j]
        if stack is None or not first.is_inexact:
            value = filled(0, shape, as_array(0.0).element)
        else:
            part = stack.sliced(0, starts[k], product(seeded.values[k].shape)).read()
            value = current_trace().build(mhlo.Reshape(part, shape))
        own = inverse(first.order), tuple(len(first.order) + x for x in inverse(second.order))
        axes = (*own[1], *own[0]) if is_forward else (*own[0], *own[1])
        return copy_of(new_array(value).transposed(axes), range(len(axes))).unboxed()

    rows = (
        inputs.tree.filled(block(row, column) for column in range(len(inputs.forms)))
        for row in range(len(outputs.forms))
    )
    found = outputs.tree.filled(rows)
    return (found, *aux) if aux else found


def _on_basis(query: Callable[[Values], Values], seeded: Side, like: Values) -> list[TracedArray]:
    """The results of a query for each unit vector among the seeds, stacked along a first axis."""
    trace = current_trace()
    total: Size = sum((product(each.shape) for each in seeded.inexact), start=0)
    stacks = [new_array(tensor.Empty((total, *x.shape), x.element)) for x in like]

    def unit(index: Size, shape: Sizes) -> Elements:
        positions = Elements(trace.build(mhlo.Iota((product(shape),), I64, 0)))
        here = trace.build(
            mhlo.BroadcastInDim(tensor.size_value(trace.build, index), positions.value.shape, ())
        )
        return Elements(trace.build(mhlo.Reshape(positions.eq(Elements(here)).value, shape)))

    def step(index: Size) -> bool:
        seeds, start = list[Value](), index
        for each in seeded.inexact:
            seeds.append(unit(start, each.shape).to(each.element).value)
            start -= product(each.shape)
        for stack, value in zip(stacks, query(tuple(seeds)), strict=True):
            stack.sliced(0, index, 1).without_axes([0]).write(value)
        return True

    with staging().holding(stacks):
        if total != 0:
            loop(("basis", trace.line), total, True, step)
    return stacks


def hessian(options: Options, function: object, /, *args: object, **kwargs: object) -> object:
    rows = functools.partial(jacobian, options._replace(name="jacrev"), function)
    return jacobian(options._replace(name="jacfwd"), rows, *args, **kwargs)
