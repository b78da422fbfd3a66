"""Trying a call on made-up data, to learn the form of its result. It leaves no trace."""

from __future__ import annotations

import contextlib
import io
import random
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...ir.core import Value
from ...ir.layouts import inverse
from ...ir.sizes import Size, Sizes, Symbol, all_static, substitute_all, symbols_in
from ...ir.types import Array
from .. import capture
from ..arrays.values import TracedArray, as_size
from ..context import current_trace
from .callbacks import Callbacks
from .expressions import Expression, Operand
from .state import host_state
from .surprises import global_generators, restorer

ATTEMPTS = 32
_STYLES = 4
_UNKNOWN_SIZE = 8
_DEEPEST_CONSTANT = 16


class Probe(NamedTuple):
    """`updated` has the positions of the operands that the callee writes to."""

    result: Any
    arguments: list[Any]
    updated: tuple[int, ...]
    sizes: Mapping[Symbol, Size]
    styles: list[int]


class Prober:
    def __init__(self, expression: Expression, callbacks: Callbacks, may_draw: bool) -> None:
        self._operands, self._function = expression.operands, expression.function(callbacks.probe)
        self._may_draw = may_draw
        self._constants: dict[Value, Array | None] = {}
        self._integers = {
            operand: as_size(operand.source)
            for operand in self._operands
            if operand.box is int or issubclass(operand.box, np.integer)
        }
        shapes = (size for operand in self._operands for size in operand.value.shape)
        # All that a result's sizes could be copied from.
        self.sizes: Sizes = (*shapes, *self._integers.values())

    def first_success(self) -> Probe:
        """Made-up data may not suit the function, so try several kinds. Raises the first error."""
        examples, choose = current_trace().facts.examples, random.Random(0).choice
        symbols = sorted(symbols_in(*self.sizes), key=hash)
        known = [n for n in substitute_all(self.sizes, examples) if isinstance(n, int) and n > 1]
        errors: list[Exception] = []
        for attempt in range(ATTEMPTS if self._operands else 1):
            is_plain = attempt < _STYLES
            styles = [attempt if is_plain else choose(range(_STYLES)) for _ in self._operands]
            shared = choose([*known, 2, _UNKNOWN_SIZE]) if attempt else _UNKNOWN_SIZE
            sizes = {
                symbol: examples.get(symbol, choose([0, 1, 3]) if attempt % 3 == 2 else shared)
                for symbol in symbols
            }
            try:
                return self.run(sizes, styles)
            except Exception as error:
                errors.append(error)
        raise errors[0]

    def run(self, sizes: Mapping[Symbol, Size], styles: list[int]) -> Probe:
        """Operands are lent read-only. Those for which that is an error are the updated ones."""

        def attempt(writable: list[int]) -> Probe:
            arguments = [self._argument(k, sizes, style) for k, style in enumerate(styles)]
            for position in arrays:
                arguments[position].flags.writeable = position in writable
            with _without_effects(self._may_draw):
                result = self._function(*arguments)
            return Probe(result, arguments, tuple(writable), sizes, styles)

        arrays = [k for k, operand in enumerate(self._operands) if operand.box is np.ndarray]
        try:
            return attempt([])
        except (ValueError, TypeError, RuntimeError) as error:
            if not any(
                word in str(error).lower() for word in ("read-only", "writ", "not acceptable")
            ):
                raise
        probe = attempt(arrays)
        for position in arrays:
            with contextlib.suppress(ValueError, TypeError, RuntimeError):
                probe = attempt([k for k in probe.updated if k != position])
        return probe

    def _argument(self, position: int, sizes: Mapping[Symbol, Size], style: int) -> Any:
        operand = self._operands[position]
        if operand.box is object:
            return _object_for(operand)
        if operand in self._integers:
            return operand.box(*substitute_all([self._integers[operand]], sizes))
        shape = all_static(substitute_all(operand.value.shape, sizes))
        known, dtype = self._constant(operand.value, _DEEPEST_CONSTANT), operand.value.element.dtype
        array = np.array(_made_up(shape, dtype, style, position) if known is None else known)
        if operand.box is not np.ndarray:
            return operand.box(array[()])
        order = operand.source.memory_order if isinstance(operand.source, TracedArray) else ()
        return array.transpose(order).copy().transpose(inverse(order)) if order else array

    def _constant(self, value: Value, depth: int) -> Array | None:
        """The real contents of a value that is made from constants, such as a grid or bins."""
        op = value.producer
        if value not in self._constants:
            self._constants[value] = None
            is_plain = op and not (op.regions or op.has_effects or op.used_symbols)
            if op and is_plain and depth and len(op.results) == 1 and not symbols_in(*value.shape):
                operands = [self._constant(operand, depth - 1) for operand in op.operands]
                if all(operand is not None for operand in operands):
                    with np.errstate(all="ignore"):
                        found = np.asarray(op.evaluate(*operands), value.element.dtype)
                    self._constants[value] = found.reshape(all_static(value.shape))
        return self._constants[value]


def _object_for(operand: Operand) -> Any:
    if operand.source is None:
        return host_state().made
    original = capture.original(operand.source)
    return host_state().spare(original) if isinstance(operand.source, capture.Opaque) else original


def _made_up(shape: tuple[int, ...], dtype: np.dtype[Any], style: int, position: int) -> Array:
    """Between them, the styles pass for indices, edges, probabilities and definite matrices."""
    steps = np.broadcast_to(np.arange(shape[-1]) if shape else position, shape)
    if dtype.kind in "biu":
        styles: list[Callable[[], Any]] = [
            lambda: np.minimum(steps, 1),
            lambda: np.ones(shape),
            lambda: steps,
            lambda: np.zeros(shape),
        ]
        return np.asarray(styles[style]()).astype(dtype)
    noise = np.random.default_rng(position).uniform(0.1, 0.9, shape)
    if not shape:
        noise = np.asarray([0.25, 0.5, 1, 2][style] * (1 + position / 16))
    elif style == 1:
        noise = (steps + 1) / max(shape[-1] * (shape[-1] + 1) // 2, 1)
    elif style == 2 and len(shape) > 1 and shape[-1] == shape[-2]:
        noise = noise + noise.mT + 2 * shape[-1] * np.eye(shape[-1])
    elif style >= 2:
        noise = steps + noise + 1
    return (noise + 0.1j * noise**2 if dtype.kind == "c" else noise).astype(dtype)


@contextlib.contextmanager
def _without_effects(may_draw: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        for generator in global_generators() if may_draw else ():
            stack.callback(restorer(generator))
        yield
