"""LLVM for the `arith`, `math` and register-only `vector` ops."""

from collections.abc import Iterable

import numpy as np

from ....ir.dialects import arith, vector
from ....ir.types import BOOL, F16, F32, F64, Element, Type, Vector
from ..llvm import Code, Ref, i32, i64
from ..math.narrow import needs_function
from .descriptors import llvm_type
from .emitter import Emitter, emit
from .math_calls import call_math

_INSTRUCTIONS = {
    **{f"arith.{name}i": name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")},
    **{f"arith.{name}f": f"f{name}" for name in ("add", "sub", "mul", "div")},
    **{f"arith.{name}{sign}i": f"{sign}{name}" for name in ("div", "rem") for sign in "su"},
    "arith.shrsi": "ashr",
    "arith.shrui": "lshr",
}
_INTRINSICS = {
    **{f"arith.{name}{sign}i": f"{sign}{name}" for name in ("min", "max") for sign in "su"},
    **{f"arith.{name}f": name for name in ("maximum", "minimum", "maxnum", "minnum")},
    **{f"math.{name}": name for name in ("sqrt", "floor", "ceil", "trunc", "round", "roundeven")},
    **{f"math.{name}": name for name in ("fma", "copysign", "ctpop", "ctlz", "cttz")},
    "math.absf": "fabs",
    "math.absi": "abs",
}
# NaNs, infinities and signed zeros keep their meaning. The math functions are never relaxed.
# Nor is division, on which exact integer quotients rely.
_FASTMATH = " contract reassoc"
# These take a flag that would make some operand's result poison.
_FLAGGED_INTRINSICS = ("abs", "ctlz", "cttz")
_CASTS = {"extsi": "sext", "extui": "zext", "trunci": "trunc", "extf": "fpext", "truncf": "fptrunc"}


def suffix(type: Type) -> str:
    """How a type is written in the name of an intrinsic."""
    element = type.element
    name = f"{'f' if element in (F16, F32, F64) else 'i'}{element.bits}"
    return f"v{type.lanes}{name}" if isinstance(type, Vector) else name


def constant(value: np.generic | int, type: Element | Vector) -> Ref:
    element = type.element
    scalar = np.asarray(value).astype(element.dtype)
    if element in (F32, F64):
        text = f"0x{int(scalar.astype(np.float64).view(np.uint64)):016X}"
    elif element.kind == "f":
        bits = int(scalar.view(np.uint16))
        text = f"0xH{bits:04X}" if element is F16 else str(bits)
    else:
        text = str(bool(scalar)).lower() if element is BOOL else str(scalar)
    is_vector = isinstance(type, Vector)
    return Ref(llvm_type(type), f"splat ({llvm_type(element)} {text})" if is_vector else text)


def constant_vector(type: str, lanes: Iterable[int]) -> Ref:
    listed = [f"{type} {lane}" for lane in lanes]
    return Ref(f"<{len(listed)} x {type}>", f"<{', '.join(listed)}>")


def broadcast(code: Code, scalar: Ref, lanes: int) -> Ref:
    type = f"<{lanes} x {scalar.type}>"
    first = code.value(type, f"insertelement {type} poison, {scalar}, i32 0")
    return code.value(
        type, f"shufflevector {first}, {type} poison, <{lanes} x i32> zeroinitializer"
    )


@emit.register
def _(op: arith.Constant, emitter: Emitter) -> Ref:
    return constant(op.value, op.type)


@emit.register
def _(op: arith.Apply, emitter: Emitter) -> Ref:
    code, inputs = emitter.code, emitter.all(op.inputs)
    if op.opcode in _INSTRUCTIONS:
        is_relaxed = emitter.unit.fastmath and op.result.element.kind == "f"
        return code.binary(_INSTRUCTIONS[op.opcode] + _FASTMATH * is_relaxed, *inputs)
    if op.opcode == "arith.negf":
        return code.value(inputs[0].type, f"fneg {inputs[0]}")
    if intrinsic := _INTRINSICS.get(op.opcode):
        flags = [Ref("i1", "false")] if intrinsic in _FLAGGED_INTRINSICS else []
        name = f"llvm.{intrinsic}.{suffix(op.result.type)}"
        return code.call(inputs[0].type, name, *inputs, *flags)
    return call_math(emitter, op)


@emit.register
def _(op: arith.Cast, emitter: Emitter) -> Ref:
    name = op.opcode.removeprefix("arith.")
    if name in ("extf", "truncf") and needs_function(op.operand.element, op.element):
        return call_math(emitter, op)
    return emitter.code.cast(_CASTS.get(name, name), emitter[op.operand], llvm_type(op.result.type))


@emit.register(arith.CmpI)
@emit.register(arith.CmpF)
def _(op: arith.CmpI | arith.CmpF, emitter: Emitter) -> Ref:
    compare = f"{op.name[-1]}cmp {op.predicate} {emitter[op.lhs]}, {emitter[op.rhs].name}"
    return emitter.code.value(llvm_type(op.result.type), compare)


@emit.register
def _(op: arith.Select, emitter: Emitter) -> Ref:
    return emitter.code.select(*emitter.all(op.operands))


@emit.register
def _(op: arith.ToIndex, emitter: Emitter) -> Ref:
    return emitter[op.operand]


@emit.register
def _(op: arith.FromIndex, emitter: Emitter) -> Ref:
    return emitter.size(op.size)


@emit.register
def _(op: vector.Broadcast, emitter: Emitter) -> Ref:
    return broadcast(emitter.code, emitter[op.source], op.lanes)


@emit.register
def _(op: vector.Step, emitter: Emitter) -> Ref:
    return constant_vector("i64", range(op.lanes))


@emit.register
def _(op: vector.CreateMask, emitter: Emitter) -> Ref:
    code, type = emitter.code, llvm_type(op.result.type)
    if isinstance(op.count, int):
        return constant_vector("i1", (int(lane < op.count) for lane in range(op.lanes)))
    count = code.call("i64", "llvm.smin.i64", emitter.size(op.count), i64(op.lanes))
    count = code.cast("trunc", code.call("i64", "llvm.smax.i64", count, i64(0)), "i32")
    lanes = constant_vector("i32", range(op.lanes))
    return code.value(type, f"icmp slt {lanes}, {broadcast(code, count, op.lanes).name}")


@emit.register
def _(op: vector.Shuffle, emitter: Emitter) -> Ref:
    shuffle = f"shufflevector {emitter[op.v1]}, {emitter[op.v2]}, {constant_vector('i32', op.mask)}"
    return emitter.code.value(llvm_type(op.result.type), shuffle)


@emit.register
def _(op: vector.Extract, emitter: Emitter) -> Ref:
    extract = f"extractelement {emitter[op.source]}, {i32(op.lane)}"
    return emitter.code.value(llvm_type(op.result.type), extract)


@emit.register
def _(op: vector.FromElements, emitter: Emitter) -> Ref:
    result = Ref(llvm_type(op.result.type), "poison")
    for lane, element in enumerate(emitter.all(op.elements)):
        result = emitter.code.value(result.type, f"insertelement {result}, {element}, {i32(lane)}")
    return result


@emit.register
def _(op: vector.Reduction, emitter: Emitter) -> Ref:
    name = f"llvm.vector.reduce.{op.kind}.{suffix(op.source.type)}"
    return emitter.code.call("i1", name, emitter[op.source])
