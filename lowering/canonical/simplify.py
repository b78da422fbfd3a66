"""Fold and canonicalize. Every rule keeps NaNs, signed zeros and rounding as they are."""

from __future__ import annotations

import numpy as np

from ...ir.builder import Builder
from ...ir.core import Function, Op, Returned, Value, Values, Viewed
from ...ir.dialects import mhlo, tensor
from ...ir.dialects.bases import Pointwise, View
from ...ir.layouts import permute
from ...ir.rewrite import Rules
from ...ir.sizes import Size, fits, is_nonnegative, maximum, minimum
from ...ir.types import BOOL

simplify = Rules()


def keep_computed_results(function: Function) -> Function:
    """Leave views for the caller to make, and give the other results in their memory order."""
    kept = [k for k, role in enumerate(function.roles) if not isinstance(role, Viewed)]
    build = Builder(function.body)

    def body(*arguments: Value) -> list[Value]:
        results = build.inline(function.body, arguments)
        return [
            build(mhlo.Transpose(results[k], role.order))
            if isinstance(role := function.roles[k], Returned) and role.order
            else results[k]
            for k in kept
        ]

    roles = [Returned() if isinstance(role, Returned) else role for role in function.roles]
    block = build.region([argument.type for argument in function.body.arguments], body)
    return Function(function.name, block, function.strides, permute(roles, kept), function.packed)


def splat(build: Builder, scalar: Value, like: Value) -> Value:
    return build(mhlo.BroadcastInDim(scalar, like.shape, ()))


def splat_scalar(value: Value) -> Value | None:
    """The rank-0 value that every element of this one equals, if there is one."""
    match value.producer:
        case mhlo.BroadcastInDim(operand=scalar) if not scalar.shape:
            return scalar
    return None if value.shape else value


@simplify.rule(View, Pointwise, mhlo.Iota, mhlo.DotGeneral)
def empty_result_needs_no_work(op: Op, build: Builder) -> Value | None:
    return build(tensor.Empty(op.result.shape, op.result.element)) if 0 in op.result.shape else None


@simplify.rule(mhlo.Constant)
def uniform_constant_is_a_broadcast(op: mhlo.Constant, build: Builder) -> Value | None:
    if not op.value.ndim or not op.value.size:
        return None
    first = np.array(op.value.flat[0])
    if any(op.value.strides) and op.value.tobytes() != first.tobytes() * op.value.size:
        return None
    return splat(build, build(mhlo.Constant(first)), op.result)


@simplify.rule(Pointwise)
def fold_scalar_constants(op: Pointwise, build: Builder) -> Value | None:
    constants = [mhlo.constant_value(operand) for operand in op.operands]
    if op.result.shape or any(each is None for each in constants) or _changes_shape(op):
        return None
    with np.errstate(all="ignore"):
        value = np.asarray(op.evaluate(*constants), op.result.element.dtype)
    return build(mhlo.Constant(value.reshape(())))


def _changes_shape(op: Pointwise) -> bool:
    return isinstance(op, mhlo.BitcastConvert) and op.operand.shape != op.result.shape


@simplify.rule(Pointwise)
def compute_splats_once(op: Pointwise, build: Builder) -> Value | None:
    """f(broadcast(x), broadcast(y)) is broadcast(f(x, y))."""
    scalars = {operand: scalar for operand in op.operands if (scalar := splat_scalar(operand))}
    if not op.result.shape or len(scalars) < len(set(op.operands)) or _changes_shape(op):
        return None
    return splat(build, build(op.rebuilt(scalars.__getitem__, {}, lambda block: block)), op.result)


@simplify.rule(View)
def view_of_a_splat_is_a_splat(op: View, build: Builder) -> Value | None:
    scalar = splat_scalar(op.operand)
    if scalar is None or (scalar is op.operand and isinstance(op, mhlo.BroadcastInDim)):
        return None
    return splat(build, scalar, op.result)


@simplify.rule(View)
def drop_identity_view(op: View, build: Builder) -> Value | None:
    match op:
        case mhlo.Transpose(permutation=axes) | mhlo.BroadcastInDim(broadcast_dimensions=axes):
            is_identity = axes == tuple(range(len(op.result.shape)))
        case mhlo.Reverse():
            is_identity = all(op.result.shape[axis] == 1 for axis in op.dimensions)
        case tensor.ExtractSlice():
            is_identity = op.covers(op.operand.shape)
        case _:
            is_identity = isinstance(op, mhlo.Reshape | tensor.Cast)
    return op.operand if is_identity and op.operand.type == op.result.type else None


@simplify.rule(mhlo.Transpose)
def merge_transposes(outer: mhlo.Transpose, build: Builder) -> Value | None:
    match outer.operand.producer:
        case mhlo.Transpose(operand=source, permutation=inner):
            return build(mhlo.Transpose(source, permute(inner, outer.permutation)))
    return None


@simplify.rule(mhlo.Reshape)
def merge_reshapes(outer: mhlo.Reshape, build: Builder) -> Value | None:
    match outer.operand.producer:
        case mhlo.Reshape(operand=source):
            return build(mhlo.Reshape(source, outer.shape))
    return None


@simplify.rule(tensor.ExtractSlice)
def read_back_what_was_written(op: tensor.ExtractSlice, build: Builder) -> Value | None:
    match op.operand.producer:
        case tensor.InsertSlice() as write if write.box == op.box and not op.result.shape:
            return write.source
    return None


@simplify.rule(tensor.Update)
def drop_write_that_changes_nothing(op: tensor.Update, build: Builder) -> Value | None:
    read, target = op.source.producer, op.target()
    rewrites_itself = (
        type(read) is type(target)
        and read.operands == target.operands
        and read.attributes == target.attributes
    )
    return op.dest if rewrites_itself or 0 in op.source.shape else None


@simplify.rule(tensor.InsertSlice)
def whole_write_is_its_source(op: tensor.InsertSlice, build: Builder) -> Value | None:
    return op.source if op.covers(op.dest.shape) and not op.in_place else None


@simplify.rule(mhlo.Convert, mhlo.BitcastConvert)
def drop_identity_conversion(op: Op, build: Builder) -> Value | None:
    return op.operands[0] if op.operands[0].type == op.result.type else None


@simplify.rule(mhlo.Elementwise)
def values_need_no_copy(op: mhlo.Elementwise, build: Builder) -> Value | None:
    """Bufferization copies where a write would otherwise be seen."""
    return op.inputs[0] if op.primitive is mhlo.COPY else None


@simplify.rule(mhlo.Select)
def select_by_a_constant(op: mhlo.Select, build: Builder) -> Value | None:
    pred = mhlo.constant_value(op.pred)
    return None if pred is None else op.on_true if pred else op.on_false


@simplify.rule(mhlo.Check)
def drop_check_that_passes(op: mhlo.Check, build: Builder) -> Values | None:
    return () if mhlo.constant_value(op.pred) else None


@simplify.rule(tensor.FromElements)
def static_size_is_a_constant(op: tensor.FromElements, build: Builder) -> Value | None:
    size = tensor.known_size(op.operand)
    return build(mhlo.constant(size, op.result.element)) if isinstance(size, int) else None


def _sizes(op: Op) -> list[Size] | None:
    """The operands as sizes, if they all are."""
    sizes = [tensor.known_size(x) for x in op.operands]
    known = [size for size in sizes if size is not None]
    return known if len(known) == len(op.operands) else None


@simplify.rule(mhlo.Elementwise)
def keep_size_arithmetic_symbolic(op: mhlo.Elementwise, build: Builder) -> Value | None:
    """Bounds and overlaps can then be proved from the symbols' ranges."""
    functions = {
        mhlo.ADD: lambda a, b: a + b,
        mhlo.SUBTRACT: lambda a, b: a - b,
        mhlo.MAXIMUM: maximum,
        mhlo.MINIMUM: minimum,
    }
    if op.primitive not in functions or (sizes := _sizes(op)) is None:
        return None
    size = functions[op.primitive](*sizes)
    if not fits(size, op.result.element.bits):
        return None
    return build(mhlo.Convert(tensor.size_value(build, size), op.result.element))


@simplify.rule(mhlo.Compare)
def decide_comparison_of_sizes(op: mhlo.Compare, build: Builder) -> Value | None:
    if (sizes := _sizes(op)) is None:
        return None
    difference = sizes[0] - sizes[1]
    ruled_out = {
        -1: is_nonnegative(difference),
        0: is_nonnegative(difference - 1) or is_nonnegative(-difference - 1),
        1: is_nonnegative(-difference),
    }
    relation = mhlo.DIRECTIONS[op.direction]
    outcomes = {bool(relation(sign, 0)) for sign in ruled_out if not ruled_out[sign]}
    return build(mhlo.constant(outcomes.pop(), BOOL)) if len(outcomes) == 1 else None


@simplify.rule(mhlo.Elementwise)
def drop_neutral_condition(op: mhlo.Elementwise, build: Builder) -> Value | None:
    """`true and x` and `false or x` are x."""
    if op.primitive in (mhlo.AND, mhlo.OR) and op.result.element is BOOL:
        for one, other in (op.inputs, op.inputs[::-1]):
            if (known := mhlo.constant_value(one)) is not None:
                return other if bool(known) == (op.primitive is mhlo.AND) else one
    return None
