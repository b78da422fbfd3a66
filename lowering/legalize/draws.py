"""Arrays of random numbers as loops of single draws, in the order in which NumPy makes them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from ...ir.builder import Builder
from ...ir.core import Value
from ...ir.dialects import mhlo, scf, tensor
from ...ir.dialects.draws import Draw
from ...ir.rewrite import Rules
from ...ir.sizes import Size, Symbol, maximum, product
from ...ir.types import BOOL, I64, Index

rules = Rules()


def _loop(build: Builder, count: Size, start: Value, step: Callable[[Size, Value], Value]) -> Value:
    index = Symbol("i", 0, count - 1)
    body = build.region([Index(index), start.type], lambda _, old: [step(index, old)])
    return build(scf.For(0, count, 1, (start,), body))


def _get(build: Builder, vector: Value, place: Size) -> Value:
    return build(tensor.ExtractSlice(vector, (place,), (1,), (1,), (0,)))


def _put(build: Builder, vector: Value, place: Size, element: Value) -> Value:
    return build(tensor.InsertSlice(element, vector, (place,), (1,), (1,), (0,)))


def _up_to(build: Builder, op: Draw, method: str, most: Size) -> Value:
    bounds = tuple(tensor.size_value(build, each) for each in (0, most + 1))
    return build(dataclasses.replace(op, parameters=bounds, method=method, shape=()))


def _shuffled(build: Builder, op: Draw, method: str, vector: Value) -> Value:
    """Fisher and Yates's shuffle, from the end."""
    (length,) = vector.shape

    def swap(done: Size, old: Value) -> Value:
        last = length - 1 - done
        other = tensor.as_size(build, _up_to(build, op, method, last), Symbol("k", 0, last))
        moved = _get(build, old, last), _get(build, old, other)
        return _put(build, _put(build, old, other, moved[0]), last, moved[1])

    return _loop(build, maximum(length - 1, 0), vector, swap)


def _distinct(build: Builder, op: Draw) -> Value:
    """Floyd's sample: a number that has come up before gives way to the largest allowed so far."""
    (count,), population = op.shape, tensor.as_size(build, op.parameters[0], Symbol("n", 0))

    def take(done: Size, taken: Value) -> Value:
        drawn = _up_to(build, op, "integers", most := population - count + done)

        def compare(place: Size, seen: Value) -> Value:
            return build(mhlo.OR(seen, build(mhlo.Compare(_get(build, taken, place), drawn, "EQ"))))

        is_seen = _loop(build, done, build(mhlo.constant(False, BOOL)), compare)
        chosen = build(mhlo.Select(is_seen, tensor.size_value(build, most), drawn))
        return _put(build, taken, done, chosen)

    return _loop(build, count, build(tensor.Empty((count,), I64)), take)


@rules.rule(Draw)
def draw_one_at_a_time(op: Draw, build: Builder) -> Value | None:
    if not op.shape:
        return None
    if op.method == "permutation":
        return _shuffled(build, op, "randint", build(mhlo.Iota(op.shape, I64, 0)))
    if op.method == "choice":
        return _shuffled(build, op, "integers", _distinct(build, op))

    def fill(place: Size, old: Value) -> Value:
        return _put(build, old, place, build(dataclasses.replace(op, shape=())))

    empty = build(tensor.Empty((count := product(op.shape),), op.element))
    return build(mhlo.Reshape(_loop(build, count, empty, fill), op.shape))
