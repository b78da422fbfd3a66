"""The reference back end: a slow, obvious interpreter of ops on tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..ir.core import Block, Function, Op, Returned, Value, Written
from ..ir.dialects import func, mhlo
from ..ir.dialects.bases import View
from ..ir.signature import Failure, Signature
from ..ir.sizes import Size, Symbol, all_static, substitute_all, symbols_in
from ..ir.support.tracebacks import from_first_stand_in, traceback_to
from ..ir.types import Array, Index, substitute_type
from .version import Version, interpreted


def interpret(function: Function, *arguments: Array) -> list[Array]:
    """Every result of the function, whatever its role. In-place writes change the arguments."""
    try:
        return run(function, *arguments)
    except Failure as failure:
        error = failure.error()
    raise error


def run(function: Function, *arguments: Array) -> list[Array]:
    """As `interpret`, but whatever ends it early is raised as a `Failure`."""
    interpreter = _Interpreter()
    shaped = symbols_in(*(size for each in function.body.arguments for size in each.shape))
    for array, strides in zip(arguments, function.strides, strict=True):
        for stride, found in zip(strides or (), array.strides, strict=False):
            if isinstance(stride, Symbol) and stride not in shaped:
                interpreter.sizes.setdefault(stride, found // array.itemsize)
    with np.errstate(all="ignore"):
        return list(interpreter.run(function.body, *arguments))


def compile_function(function: Function, signature: Signature) -> Version:
    return interpreted(signature, lambda *inputs: deliver(function, inputs, run(function, *inputs)))


def deliver(function: Function, inputs: Sequence[Array], results: Sequence[Array]) -> list[Array]:
    """Do with each result what its role says, and give those that a signature calls outputs."""
    outcomes = [
        (np.array(result), role) for result, role in zip(results, function.roles, strict=True)
    ]
    for result, role in outcomes:
        if isinstance(role, Written):
            inputs[role.argument][...] = result
    return [
        result.transpose(role.order) if role.order else result
        for result, role in outcomes
        if isinstance(role, Returned)
    ]


def _failure(error: BaseException, op: Op, armed: tuple[int, list[Array]] | None) -> Failure:
    failure = Failure.of(error)
    if isinstance(op, mhlo.Check) and type(error) is op.error:
        failure = Failure(
            lambda: error.with_traceback(traceback_to(op.location)), True, op.location
        )
    elif isinstance(op, mhlo.CustomCall):
        error.with_traceback(from_first_stand_in(error.__traceback__) or error.__traceback__)
    if armed and failure.number is None:
        failure.number, failure.state = armed
    return failure


class _Interpreter:
    def __init__(self) -> None:
        self.values: dict[Value, Array] = {}
        self.sizes: dict[Symbol, Size] = {}

    def run(
        self, block: Block, *arguments: Array, defines: tuple[Symbol, ...] = ()
    ) -> tuple[Array, ...]:
        self._define(block.arguments, arguments, defines)
        armed = None
        for op in block.ops:
            if isinstance(op, mhlo.ArmExit):
                armed = op.number, [np.array(self.values[x], order="C")[()] for x in op.state]
            elif isinstance(op, mhlo.DisarmExit):
                armed = None
            else:
                try:
                    self._define(op.results, self._evaluate(op), op.defined_symbols)
                except BaseException as error:
                    raise _failure(error, op, armed) from None
        return tuple(self.values[result] for result in block.results)

    def _evaluate(self, op: Op) -> Sequence[Array]:
        if isinstance(op, func.Call):
            sizes = map(np.array, all_static(substitute_all(op.sizes, self.sizes)))
            return _Interpreter().run(op.callee.body, *sizes, *(self.values[x] for x in op.inputs))
        regions = [
            functools.partial(self.run, each, defines=op.defined_symbols) for each in op.regions
        ]
        operands = [self.values[x] for x in op.operands]
        if op.writes_in_place:
            self._detach(op.destinations)
        outcome = self._with_static_sizes(op).evaluate(*operands, *regions)
        results = outcome if isinstance(outcome, tuple | list) else [outcome]
        # An in-place write must reach the caller's array, and must not reach what was read from it.
        passes_on = (
            op.regions or op.destinations or (isinstance(op, View) and op.keeps_every_element)
        )
        return results if passes_on else [np.array(result) for result in results]

    def _detach(self, destinations: Sequence[Value]) -> None:
        """Copy what is about to be overwritten, since a derivative may yet read it."""
        for array in [self.values[x] for x in destinations]:
            shared = [x for x, other in self.values.items() if np.may_share_memory(array, other)]
            self.values.update({x: self.values[x].copy() for x in shared})

    def _with_static_sizes(self, op: Op) -> Op:
        if not self.sizes or op.defined_symbols:
            sizes = {symbol: self.sizes[symbol] for symbol in op.used_symbols}
            return op.rebuilt(lambda same: same, sizes, lambda same: same) if sizes else op
        return op.rebuilt(
            lambda value: Value(substitute_type(value.type, self.sizes)),
            self.sizes,
            lambda same: same,
        )

    def _define(
        self, values: Sequence[Value], arrays: Sequence[Array], defines: tuple[Symbol, ...]
    ) -> None:
        for value, given in zip(values, arrays, strict=True):
            array = np.asarray(given, value.element.dtype)
            if isinstance(value.type, Index):
                self.sizes[value.symbol] = int(array)
            for size, found in zip(value.shape, array.shape, strict=False):
                if isinstance(size, Symbol) and (size in defines or size not in self.sizes):
                    self.sizes[size] = found
            self.values[value] = array
        for value in values:
            shape = all_static(substitute_all(value.shape, self.sizes))
            self.values[value] = self.values[value].reshape(shape)
