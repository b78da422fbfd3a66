"""Admitting ops from text that may claim anything. What cannot be proved is checked at run time."""

from __future__ import annotations

import dataclasses
import functools
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..builder import Builder
from ..core import Op, Value, Values, VerifyError, require
from ..dialects import arith, mhlo, tensor
from ..dialects.draws import Draw
from ..dialects.flow import Branch
from ..sizes import (
    LARGEST_EXTENT,
    Atom,
    Size,
    Sizes,
    fits_i64,
    inner_first,
    is_nonnegative,
    maximum,
    minimum,
    product,
    symbols_in,
    terms_of,
    total,
)
from ..types import F64, INDEX, Element, Tensor, substitute_type
from .tree import leaves

_ADMITTED_DIALECTS = ("mhlo.", "chlo.", "sw.", "tensor.")
_ADMITTED_OPS = (mhlo.Elementwise, arith.ToIndex, arith.FromIndex, arith.CmpI, arith.CmpF)
_POSITIVE_FIELDS = ("window_dimensions", "window_strides", "window_dilations", "base_dilations")


class Undecided(VerifyError):
    """An op is well typed only for some of the sizes that its `?` may stand for."""


class Demand(NamedTuple):
    """At least one of the margins must not be negative."""

    margins: Sizes
    message: str


def admit(op: Op, build: Builder) -> Values:
    if (results := _restated(op, build)) is not None:
        return results
    is_known = op.name.startswith(_ADMITTED_DIALECTS) or isinstance(op, _ADMITTED_OPS)
    require(
        is_known and not isinstance(op, Draw),
        "is not an op of the mhlo stage, and cannot be compiled from text",
    )
    if op.writes_in_place:
        op = dataclasses.replace(op, in_place=False)  # type: ignore[type-var]
    try:
        build.prepare(op)
    except VerifyError as error:
        raise _diagnosis(op, error) from None
    _check_fields(op)
    op.check_sizes()
    checker = _Checker(build, op)
    for size in sorted(_sizes_in(op), key=hash):
        checker.rule_out_overflow(size)
    for demand in (*_demands_of_any(op), *_demands(op)):
        checker.stage(demand)
    if isinstance(op, arith.ToIndex):
        checker.stage_range(op)
    return build.emit(op)


def _restated(op: Op, build: Builder) -> Values | None:
    """The same results without the op, if it is one that the passes must not be handed."""
    if isinstance(op, mhlo.ArmExit | mhlo.DisarmExit):
        return ()  # Text has no Python to go on in.
    match op:
        case mhlo.Fusion():
            op.infer()
            return build.inline(op.body, op.inputs)
        case arith.Constant(value, Element()):
            return (build(tensor.Extract(build(mhlo.Constant(np.asarray(value))))),)
        case mhlo.Constant(value) if value.size > 1 and not any(value.strides):
            scalar = build(mhlo.Constant(np.array(value.flat[0])))
            return admit(mhlo.BroadcastInDim(scalar, value.shape, ()), build)
    return None


def _diagnosis(op: Op, error: VerifyError) -> VerifyError:
    """`Undecided` if the op would be well typed were its symbols all one size."""
    sizes = [size for operand in op.operands for size in operand.shape]
    if isinstance(op, mhlo.While | Branch):
        passed = [size for each in op.regions for value in each.results for size in value.shape]
        return Undecided(error) if symbols_in(*sizes, *passed) else error
    symbols = symbols_in(*sizes) | op.used_symbols
    for trial in {1, *(size for size in sizes if isinstance(size, int))} if symbols else ():
        chosen = dict.fromkeys(symbols, trial)
        values = {x: Value(substitute_type(x.type, chosen)) for x in op.operands}
        try:
            op.rebuilt(values.__getitem__, chosen, lambda same: same).infer()
            return Undecided(error)
        except VerifyError:
            continue
    return error


def _check_fields(op: Op) -> None:
    for result in op.results:
        is_tensor = isinstance(result.type, Tensor)
        require(not is_tensor or result.element is not INDEX, "cannot compute on tensors of index")
        require(is_tensor or not op.regions, f"cannot give a {result.type}")
    for symbol in () if isinstance(op, arith.ToIndex) else op.defined_symbols:
        require((symbol.lower, symbol.upper) == (0, LARGEST_EXTENT), "defines a size with a range")
    if isinstance(op, mhlo.CustomCall):
        op.target()
    if isinstance(op, mhlo.Check):
        holes = [hole for _, *hole in string.Formatter().parse(op.message) if hole[0] is not None]
        is_plain = holes == [["", "", None]] * len(holes) and len(holes) <= len(op.shown)
        require(is_plain, "the message needs a value for each plain {}")


def _sizes_in(op: Op) -> set[Size]:
    """Those that the op computes with, other than any that it defines."""
    shapes = [result.shape for result in op.results]
    sizes = {x for x in leaves((op.attributes, *shapes)) if isinstance(x, Size)}
    return {size for size in sizes if symbols_in(size).isdisjoint(op.defined_symbols)}


class _Checker:
    def __init__(self, build: Builder, op: Op) -> None:
        self.build, self.prefix = build, f"{op.location}: '{op.name}' op: "

    def _value(self, size: Size) -> Value:
        return tensor.size_value(self.build, size)

    def _check(self, pred: Value, message: str) -> None:
        self.build.emit(mhlo.Check(pred, (), ValueError, self.prefix + message))

    def stage(self, demand: Demand) -> None:
        if any(map(is_nonnegative, demand.margins)):
            return
        margins: list[Size] = [margin for margin in demand.margins if not isinstance(margin, int)]
        require(margins, demand.message)
        for margin in margins:
            self.rule_out_overflow(margin)
        best = self._value(functools.reduce(maximum, margins))
        self._check(self.build(mhlo.Compare(best, self._value(0), "GE")), demand.message)

    def stage_range(self, op: arith.ToIndex) -> None:
        value = self.build(tensor.FromElements(op.operand))
        for bound, direction in ((op.symbol.lower, "GE"), (op.symbol.upper, "LE")):
            if bound is not None:
                self.rule_out_overflow(bound)
                pred = self.build(mhlo.Compare(value, self._value(bound), direction))
                self._check(pred, "the value is outside the range that sw.symbols gives it")

    def rule_out_overflow(self, size: Size) -> None:
        """Proofs are about integers, and generated code wraps around. Floats do neither."""
        for atom in inner_first(size):
            self._rule_out_overflow_of_sum(atom.left)
            self._rule_out_overflow_of_sum(atom.right)
            if atom.function not in (minimum, maximum):
                self.stage(Demand((atom.right - 1, -atom.right - 1), "a size is divided by zero"))
        self._rule_out_overflow_of_sum(size)

    def _rule_out_overflow_of_sum(self, size: Size) -> None:
        build, terms = self.build, terms_of(size)
        require(all(abs(factor) <= 2**63 for factor in terms.values()), "a size is too large")
        if fits_i64(size) or isinstance(size, Atom):
            return
        bound = build(mhlo.constant(0, F64))
        for term, factor in terms.items():
            value = build(mhlo.constant(factor, F64))
            for each in term:
                value = build(mhlo.MULTIPLY(value, build(mhlo.Convert(self._value(each), F64))))
            bound = build(mhlo.ADD(bound, build(mhlo.ABS(value))))
        limit = build(mhlo.constant(2**62, F64))
        self._check(build(mhlo.Compare(bound, limit, "LT")), "a size is too large")


def _equal(left: Size, right: Size) -> Size:
    """A margin that is not negative only if the sizes are equal."""
    return minimum(left - right, right - left)


def _demands_of_any(op: Op) -> Iterator[Demand]:
    known = {operand.shape for operand in op.operands}
    for shape in {result.shape for result in op.results} - known:
        sizes = [size for size in shape if size not in op.defined_symbols]
        if symbols_in(*sizes).isdisjoint(op.defined_symbols):
            yield from (Demand((size,), "a size is negative") for size in sizes)
            count = product(maximum(size, 1) for size in sizes)
            yield Demand((LARGEST_EXTENT - count,), "the result has too many elements")
    for key in set(_POSITIVE_FIELDS) & set(op.attribute_fields):
        yield from (Demand((size - 1,), f"{key} must be positive") for size in getattr(op, key))


@functools.singledispatch
def _demands(op: Op) -> Iterator[Demand]:
    if type(op).check_sizes is not Op.check_sizes and symbols_in(*_sizes_in(op)):
        raise Undecided("needs sizes that are known before the call")
    yield from ()


@_demands.register
def _(op: mhlo.Bounded) -> Iterator[Demand]:
    return (Demand((margin,), message) for margin, message in op.margins())


@_demands.register
def _(op: tensor.Update) -> Iterator[Demand]:
    return _demands(op.target())


@_demands.register
def _(op: tensor.ExtractSlice) -> Iterator[Demand]:
    if_empty = tuple(-size for size in op.sizes)
    for axis, (first, size, stride) in enumerate(zip(*op.box[:3], strict=True)):
        yield Demand((stride - 1,), f"the stride of axis {axis} must be positive")
        for margin in (first, op.operand.shape[axis] - 1 - first - (size - 1) * stride):
            yield Demand((margin, *if_empty), f"the slice of axis {axis} runs out of bounds")


@_demands.register
def _(op: tensor.StridedSlice) -> Iterator[Demand]:
    spans = [(size - 1) * stride for size, stride in zip(op.shape, op.strides, strict=True)]
    lowest = op.offset + total(minimum(span, 0) for span in spans)
    highest = op.offset + total(maximum(span, 0) for span in spans)
    for margin in (lowest, op.operand.shape[0] - 1 - highest):
        yield Demand((margin, *(-size for size in op.shape)), "the view runs out of bounds")


@_demands.register
def _(op: tensor.Cast) -> Iterator[Demand]:
    for axis, sizes in enumerate(zip(op.operand.shape, op.shape, strict=True)):
        yield Demand((_equal(*sizes),), f"axis {axis} does not have the size that it is cast to")


@_demands.register
def _(op: mhlo.Reshape) -> Iterator[Demand]:
    margin = _equal(product(op.operand.shape), product(op.shape))
    yield Demand((margin,), "the number of elements must not change")


@_demands.register
def _(op: mhlo.BroadcastInDim) -> Iterator[Demand]:
    for size, axis in zip(op.operand.shape, op.broadcast_dimensions, strict=True):
        margins = (_equal(size, op.shape[axis]), _equal(size, 1))
        yield Demand(margins, f"the operand cannot be broadcast to the size of axis {axis}")
