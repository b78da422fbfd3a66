"""Whole Jacobians: one call of the function, and a loop of queries with unit vectors as seeds."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

from ...ir.core import Value, Values
from ...ir.dialects import mhlo, tensor
from ...ir.layouts import inverse
from ...ir.sizes import Size, Sizes, product
from ...ir.types import F64, I64
from ..arrays.elements import Elements
from ..arrays.values import TracedArray, copy_of, new_array
from ..context import current_trace
from ..python.regions import loop
from ..python.state import staging
from .derivatives import Linearized, Options, Side
from .trees import Leaf, filled, misuse


def jacobian(options: Options, function: object, /, *args: object, **kwargs: object) -> object:
    """It is made a column at a time by `jacfwd`, and a row at a time by `jacrev`."""
    _, *aux = (linear := Linearized(options, args)).run(function, kwargs)
    inputs, outputs, is_forward = linear.inputs, linear.outputs, options.name == "jacfwd"
    if options.holomorphic:
        _require(options, outputs.forms, "c", "complex results")
    elif is_forward:
        _require(options, inputs.forms, "f", "real inputs")
    else:
        _require(options, outputs.forms, "f", "real results")
        if not all(form.is_inexact for form in outputs.forms):
            raise misuse(TypeError, f"jacrev needs float results, but {linear.name} gives integers")
    # Each column would run the function's loops again, whereas the rows share a tape.
    if not linear.is_repeatable and all(each.element.kind != "c" for each in outputs.forms):
        is_forward = False
    seeded, other = (inputs, outputs) if is_forward else (outputs, inputs)
    with staging().holding(aux):
        found = iter(_on_basis(linear.push if is_forward else linear.pull, seeded, other.inexact))
    stacks = [next(found) if form.is_inexact else None for form in other.forms]
    counts = (product(x.shape) if x.element.kind in "fc" else 0 for x in seeded.values)
    starts = list(itertools.accumulate(counts, initial=0))

    def block(row: int, column: int) -> object:
        k, j = (column, row) if is_forward else (row, column)
        first, second = seeded.forms[k], other.forms[j]
        shape, stack = (*seeded.values[k].shape, *other.values[j].shape), stacks[j]
        if stack is None or not first.is_inexact:
            value = filled(0, shape, F64)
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
    blocks = outputs.tree.filled(rows)
    return (blocks, *aux) if aux else blocks


def hessian(options: Options, function: object, /, *args: object, **kwargs: object) -> object:
    rows = functools.partial(jacobian, options._replace(name="jacrev"), function)
    return jacobian(options._replace(name="jacfwd"), rows, *args, **kwargs)


def _require(options: Options, forms: Sequence[Leaf], kind: str, wanted: str) -> None:
    for form in forms:
        if form.is_inexact and form.element.kind != kind:
            raise misuse(TypeError, f"{options.name} needs {wanted}, not {form.element.dtype}")


def _on_basis(query: Callable[[Values], Values], seeded: Side, like: Values) -> list[TracedArray]:
    """The results of a query for each unit vector among the seeds, stacked along a first axis."""
    total: Size = sum((product(each.shape) for each in seeded.inexact), start=0)
    stacks = [new_array(tensor.Empty((total, *x.shape), x.element)) for x in like]

    def step(index: Size) -> bool:
        seeds, place = list[Value](), index
        for each in seeded.inexact:
            seeds.append(_is_at(place, each.shape).to(each.element).value)
            place -= product(each.shape)
        for stack, value in zip(stacks, query(tuple(seeds)), strict=True):
            stack.sliced(0, index, 1).without_axes([0]).write(value)
        return True

    with staging().holding(stacks):
        if total != 0:
            loop(("basis", current_trace().line), total, True, step)
    return stacks


def _is_at(place: Size, shape: Sizes) -> Elements:
    """Which element of a shape, if any, has this place in C order."""
    build, flat = current_trace().build, (product(shape),)
    chosen = build(mhlo.BroadcastInDim(tensor.size_value(build, place), flat, ()))
    is_chosen = build(mhlo.Compare(build(mhlo.Iota(flat, I64, 0)), chosen, "EQ"))
    return Elements(build(mhlo.Reshape(is_chosen, shape)))
