"""A parsed MLIR module as a function that the tracer can call, and so compile."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .ir.core import Function, Returned, Value
from .ir.dialects import mhlo
from .ir.sizes import Size, Sizes, Symbol, substitute_all
from .ir.text import unknowns
from .ir.text.module import Module
from .ir.text.reader import SizeMismatch
from .ir.text.tree import Node, TextType, leaves, nested
from .ir.types import Tensor
from .tracer.arrays.values import TracedArray, TracedNumber, as_array, new_array
from .tracer.context import current_trace

# The kinds of element that a Python scalar may be passed as.
_KINDS = {bool: "biufc", int: "iufc", float: "fc", complex: "c"}


class Program:
    """A module's main function, checked as far as it can be before its arguments are known."""

    def __init__(self, module: Node) -> None:
        self._module = Module(module)
        self._signature = self._module.signature
        self._function: Function | None = None
        try:
            self._function = self._module.read(trusted=False)
        except SizeMismatch:
            if not unknowns.count(leaves(self._signature.inputs)):
                raise

    def call(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Trace a call of the function."""
        types, build = self._signature.inputs, current_trace().build
        if len(arguments) != len(types):
            raise TypeError(f"the function takes {len(types)} arguments, not {len(arguments)}")
        values = [
            value
            for k, pair in enumerate(zip(arguments, types, strict=True))
            for value in _values(*pair, f"argument {k}")
        ]
        function = self._function or self._specialized(values, list(leaves(types)))
        results = build.inline(function.body, *_bound(function, values))
        arrays = iter(
            [
                None
                if isinstance(role, Returned) and role.hidden
                else new_array(build(mhlo.COPY(value)))
                for value, role in zip(results, function.roles, strict=True)
            ]
        )
        shown = [nested(type, arrays) for type in self._signature.results]
        return tuple(result for result in shown if result is not None)

    def _specialized(self, values: Sequence[Value], types: Sequence[Tensor]) -> Function:
        """The function for this call: with its equal sizes tied, or else with all of them fixed."""
        facts = current_trace().facts
        shapes = [
            tuple(
                a if isinstance(a, int) else b for a, b in zip(type.shape, value.shape, strict=True)
            )
            for value, type in zip(values, types, strict=True)
        ]
        firsts = {facts.example(size): size for size in reversed([*itertools.chain(*shapes)])}
        tied = [tuple(firsts[facts.example(size)] for size in shape) for shape in shapes]
        try:
            return self._module.read(False, tied)
        except SizeMismatch:
            if None in firsts:
                raise
            known = [tuple(facts.concrete(size) or 0 for size in shape) for shape in shapes]
            return self._module.read(False, known)


def _values(given: Any, type: TextType, what: str) -> Iterator[Value]:
    """An argument's values, once its structure, dtype and rank are those of the type."""
    trace = current_trace()
    if not isinstance(type, Tensor):
        items = getattr(type, "items", ())
        if not isinstance(given, tuple | list) or len(given) != len(items):
            raise TypeError(f"{what} must be a tuple of {len(items)} items, for {type}")
        for k, pair in enumerate(zip(given, items, strict=True)):
            yield from _values(*pair, f"{what}[{k}]")
        return
    if isinstance(type, mhlo.Token):
        yield trace.build(mhlo.CreateToken())
        return
    kind = given.python_type if isinstance(given, TracedArray | TracedNumber) else given.__class__
    if not isinstance(given, TracedArray) and kind not in _KINDS:
        raise TypeError(f"{what} must be a NumPy array, for {type}, not a {kind.__name__}")
    value = as_array(given).read()
    if not isinstance(given, TracedArray) and type.element.kind in _KINDS[kind]:
        value = _converted(value, type, what)
    if value.element is not type.element:
        raise TypeError(f"{what} must have dtype {type.element.dtype}, not {value.element.dtype}")
    if len(value.shape) != type.rank:
        raise ValueError(f"{what} must have {type.rank} axes, for {type}, not {len(value.shape)}")
    yield value


def _converted(scalar: Value, type: Tensor, what: str) -> Value:
    trace = current_trace()
    build = trace.build
    value = build(mhlo.Convert(scalar, type.element))
    if scalar.element.kind == "i" and type.element.kind in "iu":
        restored = build(mhlo.Convert(value, scalar.element))
        if type.element.kind == "u":
            restored = build(mhlo.ABS(restored))
        fits = build(mhlo.Compare(restored, scalar, "EQ"))
        trace.check(fits, OverflowError, f"{what} is out of bounds for {type.element.dtype}")
    return value


def _bound(function: Function, values: Sequence[Value]) -> tuple[list[Value], dict[Symbol, Size]]:
    """The values under the function's own shapes, and what its symbols are in this call."""
    trace = current_trace()
    pairs = list(zip(function.body.arguments, values, strict=True))
    sizes: dict[Symbol, Size] = {}
    for argument, value in pairs:
        for size, found in zip(argument.shape, value.shape, strict=True):
            if isinstance(size, Symbol):
                sizes.setdefault(size, found)
    restated = []
    for k, (argument, value) in enumerate(pairs):
        shape: Sizes = substitute_all(argument.shape, sizes)
        for axis, (expected, found) in enumerate(zip(shape, value.shape, strict=True)):
            message = f"axis {axis} of argument {k} must have size {{}}, not {{}}"
            trace.require(found, "EQ", expected, ValueError, message, expected, found)
        restated.append(trace.reshaped_as(value, shape))
    return restated, sizes
