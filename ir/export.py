"""The export to StableHLO: the traced function with static shapes, in the ops that XLA knows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from functools import singledispatchmethod
from typing import NamedTuple

import numpy as np

from .builder import Builder, Copier
from .constants import constant_array
from .core import Block, Function, Location, Op, Returned, Value, Values, VerifyError, types_of
from .dialects import arith, mhlo, tensor
from .dialects.bases import View
from .dialects.flow import Branch
from .dialects.orderings import Ordering
from .dialects.solvers import Lapack, SparseProduct
from .rewrite import remove_dead_code
from .size_expansion import SizeExpander
from .sizes import Size, Sizes, Symbol, dot, product, slope, substitute_all, symbols_in
from .types import BOOL, I64, Array, Tensor, dense_strides


class Example(NamedTuple):
    """An argument of one call: its shape, and its value if it is an integer that may be a size."""

    shape: tuple[int, ...]
    integer: int | None

    @staticmethod
    def of(array: Array) -> Example:
        return Example(
            array.shape, None if array.ndim or array.dtype.kind not in "iu" else int(array)
        )


class NotExportable(Exception):
    def __init__(self, cause: str, location: Location | None) -> None:
        super().__init__(cause, location)
        self.cause, self.location = cause, location


def export(
    function: Function, examples: Sequence[Example], results: Sequence[int], checked: bool = False
) -> Function:
    """The function for the examples' sizes, with only the chosen results.

    StableHLO cannot raise. With `checked`, a last result says whether every check passed.
    """
    pairs = list(zip(function.body.arguments, examples, strict=True))
    sizes = {
        size: found
        for argument, example in pairs
        for size, found in zip(argument.shape, example.shape, strict=True)
        if isinstance(size, Symbol)
    }
    build = Builder(Block())
    exporter = _Exporter(build, sizes, checked)

    def body(*arguments: Value) -> Values:
        given = [
            value
            if example.integer is None
            else build(mhlo.constant(example.integer, value.element))
            for value, example in zip(arguments, examples, strict=True)
        ]
        exporter.passed = build(mhlo.constant(True, BOOL))
        values = exporter.inline(function.body, given)
        return (*(values[k] for k in results), *[exporter.passed] * checked)

    block = build.region([x.tensor.with_shape(example.shape) for x, example in pairs], body)
    remove_dead_code(block)
    roles = (Returned(),) * len(block.results)
    return Function(function.name, block, (None,) * len(pairs), roles)


def without_integers(examples: Sequence[Example]) -> tuple[Example, ...]:
    return tuple(Example(example.shape, None) for example in examples)


class _Indices(SizeExpander[Value]):
    """Sizes that remain dynamic, as values of `tensor<i64>`."""

    def __init__(self, build: Builder) -> None:
        super().__init__()
        self.build = build

    def constant(self, value: int) -> Value:
        return self.build(mhlo.constant(value, I64))

    def combine(self, function: str, left: Size, right: Size) -> Value:
        build, a, b = self.build, self(left), self(right)
        if function not in ("floordiv", "mod"):
            return build(mhlo.PRIMITIVES[f"mhlo.{function}"](a, b))
        rest = build(mhlo.REMAINDER(build(mhlo.ADD(build(mhlo.REMAINDER(a, b)), b)), b))
        return rest if function == "mod" else build(mhlo.DIVIDE(build(mhlo.SUBTRACT(a, rest)), b))


_LIBRARY_ROUTINES = mhlo.Ufunc | Ordering | Lapack | SparseProduct


def _has_checks(op: Op) -> bool:
    return any(isinstance(each, mhlo.Check) for each in op.nested())


class _Exporter(Copier):
    def __init__(self, build: Builder, sizes: dict[Symbol, int], checked: bool) -> None:
        super().__init__(build, sizes)
        self.index, self.checked = _Indices(build), checked
        self.passed: Value

    def region(self, block: Block) -> Block:
        with self.index.scope():
            return super().region(block)

    def copy(self, op: Op) -> Values:
        if isinstance(op, mhlo.CustomCall | mhlo.Infeed | mhlo.Outfeed | _LIBRARY_ROUTINES):
            name = getattr(op, "call_target_name", None) or getattr(op, "ufunc", op.name)
            raise NotExportable(f"'{name}' is a call to the host", op.location)
        types = [
            x.tensor.with_shape(substitute_all(x.shape, self.sizes)) for x in op.results if x.shape
        ]
        if any(symbols_in(*type.shape) for type in types):
            raise NotExportable(f"the size of '{op.name}' depends on the data", op.location)
        if isinstance(op, arith.ToIndex):
            return self._define(op)
        if self.checked and isinstance(op, mhlo.While | Branch) and _has_checks(op):
            return (
                self._checked_loop(op) if isinstance(op, mhlo.While) else self._checked_branch(op)
            )
        op = op.rebuilt(self.value, self.sizes, self.region)
        try:
            op.check_sizes()
        except VerifyError:  # A check that fails comes first, so the op is never reached.
            return tuple(self.filled(0, type) for type in types)
        return self.exported(op)

    def _define(self, op: arith.ToIndex) -> Values:
        value = self.value(op.operand)
        if (known := constant_array(value)) is None:
            self.sizes[op.symbol] = symbol = op.symbol.renewed(self.sizes)
            self.index.bind(symbol, value)
        else:
            self.sizes[op.symbol] = int(known)
        return op.results

    def _checked_loop(self, op: mhlo.While) -> Values:
        """Only the body can pass on that a check failed, so the condition is computed there."""

        def tested(*carries: Value) -> Values:
            (proceed,) = self.inline(op.cond, carries)
            return (self.build(mhlo.AND(proceed, self.passed)), self.passed, *carries)

        def body(_: Value, passed: Value, *carries: Value) -> Values:
            with self.index.scope():
                self.passed = passed
                return tested(*self.inline(op.body, carries))

        inits = tested(*map(self.value, op.inits))
        regions = (self.build.region(types_of(inits), each) for each in (lambda *x: x[:1], body))
        _, self.passed, *results = self.build.emit(mhlo.While(inits, *regions))
        return tuple(results)

    def _checked_branch(self, op: Branch) -> Values:
        before, branches = self.passed, []
        for each in op.branches:
            self.passed = before
            branches.append(block := self.region(each))
            block.results += (self.passed,)
        branch = type(op)(self.value(op.selector), tuple(branches), types_of(branches[0].results))
        *results, self.passed = self.build.emit(branch)
        return tuple(results)

    def filled(self, number: float, type: Tensor) -> Value:
        return self.spread(self.build(mhlo.constant(number, type.element)), type.shape)

    def spread(self, scalar: Value, shape: Sizes) -> Value:
        return self.build(mhlo.BroadcastInDim(scalar, shape, ())) if shape else scalar

    def reshaped(self, value: Value, shape: Sizes) -> Value:
        return value if value.shape == shape else self.build(mhlo.Reshape(value, shape))

    def flat(self, value: Value) -> Value:
        return self.reshaped(value, (product(value.shape),))

    def positions(self, view: View) -> Value:
        """Where each element of a view is, in its operand's row-major order."""
        build, shape = self.build, view.infer().shape
        index = tuple(Symbol("i", None, None) for _ in shape)
        position = dot(view.source_index(index) or (), dense_strides(view.operand.shape))
        (first,) = substitute_all([position], dict.fromkeys(index, 0))
        total = self.spread(self.index(first), shape)
        for axis, each in enumerate(index):
            stride = self.spread(self.index(slope(position, each) or 0), shape)
            total = build(
                mhlo.ADD(total, build(mhlo.MULTIPLY(build(mhlo.Iota(shape, I64, axis)), stride)))
            )
        return total

    @singledispatchmethod
    def exported(self, op: Op) -> Values:
        return self.as_it_is(op)

    def as_it_is(self, op: Op) -> Values:
        if op.used_symbols or not op.name.startswith(("mhlo.", "chlo.")):
            raise NotExportable(f"StableHLO has no form for this '{op.name}'", op.location)
        in_place = {"in_place": False} if op.writes_in_place else {}
        return self.build.emit(dataclasses.replace(op, **in_place))  # type: ignore[type-var]

    @exported.register(tensor.Extract)
    @exported.register(tensor.FromElements)
    @exported.register(tensor.Cast)
    def _(self, op: Op) -> Values:
        return op.operands

    @exported.register
    def _(self, op: arith.FromIndex) -> Values:
        return (self.index(op.size),)

    @exported.register
    def _(self, op: tensor.Empty) -> Values:
        return (self.filled(0, op.infer()),)

    @exported.register
    def _(self, op: mhlo.Check) -> Values:
        if self.checked:
            self.passed = self.build(mhlo.AND(self.passed, op.pred))
        return ()

    @exported.register(mhlo.ArmExit)
    @exported.register(mhlo.DisarmExit)
    def _(self, op: Op) -> Values:
        return ()

    @exported.register
    def _(self, op: mhlo.Elementwise) -> Values:
        build, (x, *_) = self.build, op.inputs
        if op.primitive is mhlo.COPY:
            return (x,)
        if op.primitive is mhlo.EXP2:
            return (build(mhlo.POWER(self.filled(2, x.tensor), x)),)
        if base := {mhlo.LOG2: 2, mhlo.LOG10: 10}.get(op.primitive):
            return (build(mhlo.DIVIDE(build(mhlo.LOG(x)), self.filled(math.log(base), x.tensor))),)
        return self.as_it_is(op)

    @exported.register
    def _(self, op: mhlo.Convert) -> Values:
        build, x = self.build, op.operand
        if x.element.kind != "c" or op.element.kind == "c":
            return (build(op),)
        if op.element is BOOL:
            return (build(mhlo.Compare(x, self.filled(0, x.tensor), "NE")),)
        return (build(mhlo.Convert(build(mhlo.REAL(x)), op.element)),)

    @exported.register(tensor.ExtractSlice)
    @exported.register(tensor.StridedSlice)
    @exported.register(mhlo.SlidingWindows)
    def _(self, op: View) -> Values:
        build, type = self.build, op.infer()
        if 0 in type.shape or 0 in op.operand.shape:
            return (self.filled(0, type),)
        read: Op
        if isinstance(op, tensor.ExtractSlice) and not op.used_symbols:
            limits = tuple(a + (n - 1) * step + 1 for a, n, step in zip(*op.box[:3], strict=True))
            read = mhlo.Slice(op.operand, op.offsets, limits, op.strides)
        elif isinstance(op, tensor.ExtractSlice) and _is_block(op, op.operand):
            read = mhlo.DynamicSlice(op.operand, tuple(map(self.index, op.offsets)), op.sizes)
        else:
            read = mhlo.Gather(
                self.flat(op.operand), self.positions(op), (), (0,), (0,), type.rank, (1,)
            )
        return (self.reshaped(build(read), type.shape),)

    @exported.register
    def _(self, op: tensor.Update) -> Values:
        build, source, dest = self.build, op.source, op.dest
        if 0 in source.shape or 0 in dest.shape:
            return (dest,)
        if isinstance(op, tensor.InsertSlice) and _is_block(op, dest):
            starts = tuple(map(self.index, op.offsets))
            return (build(mhlo.DynamicUpdateSlice(dest, self.reshaped(source, op.sizes), starts)),)
        newer = build.region([source.tensor.with_shape(())] * 2, lambda old, new: [new])
        flat, positions = self.flat(dest), self.positions(op.target())
        write = mhlo.Scatter(
            (flat,), positions, (source,), (), (0,), (0,), len(source.shape), newer
        )
        return (self.reshaped(build(write), dest.shape),)

    @exported.register
    def _(self, op: mhlo.Cumulative) -> Values:
        """A window that ends at each element. A flag tells elements from padding."""
        build, axis, shape = self.build, op.dimension, op.inputs[0].shape
        if 0 in shape:
            return op.inputs

        def on_axis(entry: Size, elsewhere: Sizes) -> Sizes:
            return (*elsewhere[:axis], entry, *elsewhere[axis + 1 :])

        def oriented(values: Sequence[Value]) -> Values:
            return tuple(build(mhlo.Reverse(x, (axis,))) if op.reverse else x for x in values)

        inputs, ones, extra = oriented(op.inputs), (1,) * len(shape), int(bool(op.init_values))
        if op.init_values:
            firsts = [self.spread(init, on_axis(1, shape)) for init in op.init_values]
            inputs = tuple(
                build(mhlo.Concatenate(x, axis)) for x in zip(firsts, inputs, strict=True)
            )
        inputs += (self.filled(1, Tensor(inputs[0].shape, BOOL)),)
        pads = tuple(self.filled(0, Tensor((), x.element)) for x in inputs)

        def combine(*values: Value) -> list[Value]:
            (*earlier, has_earlier), (*later, has_later) = values[: len(pads)], values[len(pads) :]
            both = build.inline(op.body, (*earlier, *later))
            chosen = [
                build(mhlo.Select(has_earlier, build(mhlo.Select(has_later, ab, a)), b))
                for a, b, ab in zip(earlier, later, both, strict=True)
            ]
            return [*chosen, build(mhlo.OR(has_earlier, has_later))]

        window = on_axis(shape[axis] + extra, ones)
        padding = tuple((low, 0) for low in on_axis(shape[axis] - 1, (0,) * len(shape)))
        body = build.region(types_of(pads * 2), combine)
        totals = build.emit(
            mhlo.ReduceWindow(inputs, pads, window, ones, ones, ones, padding, body)
        )
        return oriented(totals[:-1])


def _is_block(box: tensor.Slice, whole: Value) -> bool:
    """Whether a slice has unit strides, and is no larger than the array."""
    fits = np.less_equal(box.sizes, whole.shape).all()  # type: ignore[arg-type]
    return bool(fits) and all(step == 1 or n == 1 for n, step in zip(*box.box[1:3], strict=True))
