"""LLVM for the ops that no instruction does: each is a small function, always inlined."""

import functools

from ....ir.builder import Builder
from ....ir.core import Block, Value, types_of
from ....ir.dialects import arith
from ....ir.numbers import Number
from ....ir.types import F32, Type, Types, Vector
from ..llvm import Code, Module, Ref, i32
from ..math.libm import LibmCall
from ..math.narrow import convert_float
from ..math.table import function_for
from .descriptors import llvm_type
from .emitter import Emitter, Unit, emit


def call_math(emitter: Emitter, op: arith.Apply | arith.Cast) -> Ref:
    # The C library's cube root of a cube may not be exact.
    is_in_library = op.opcode.startswith("math.") and op.opcode != "math.cbrt"
    if is_in_library and not emitter.unit.has_multiply_add:
        return _from_library(emitter, op)
    name, module = _definition(op.opcode, types_of(op.operands), op.result.type)
    emitter.unit.module.include(module)
    return emitter.code.call(llvm_type(op.result.type), name, *emitter.all(op.operands))


def _from_library(emitter: Emitter, op: arith.Apply | arith.Cast) -> Ref:
    """Our own functions need fused multiply-adds, each of which would be a slow call."""
    code, type, inputs = emitter.code, op.result.type, emitter.all(op.operands)
    function = op.opcode.removeprefix("math.").replace("powf", "pow") + "f" * (type.element is F32)
    scalar, result = llvm_type(type.element), inputs[0]
    if not isinstance(type, Vector):
        return code.call(scalar, function, *inputs)
    for lane in map(i32, range(type.lanes)):
        operands = [code.value(scalar, f"extractelement {each}, {lane}") for each in inputs]
        found = code.call(scalar, function, *operands)
        result = code.value(result.type, f"insertelement {result}, {found}, {lane}")
    return result


def _name(function: str, *types: Type) -> str:
    texts = (str(type).removeprefix("vector<").removesuffix(">") for type in types)
    return ".".join(["sw", function, *dict.fromkeys(texts)])


@functools.cache
def _definition(opcode: str, types: Types, returns: Type) -> tuple[str, Module]:
    build, unit = Builder(Block()), Unit()
    function = function_for(opcode) or functools.partial(convert_float, target=returns.element)

    def body(*arguments: Value) -> list[Value]:
        return [function(*(Number(build, each) for each in arguments)).value]

    name = _name(opcode, *types, returns)
    parameters = list(map(llvm_type, types))
    code = Code(unit.module, name, llvm_type(returns), parameters, attributes="alwaysinline")
    (result,) = Emitter(unit, code).block(build.region(types, body), code.parameters)
    code.do(f"ret {result}")
    code.finish()
    return name, unit.module


@emit.register
def _(op: LibmCall, emitter: Emitter) -> Ref:
    type, inputs = op.result.type, emitter.all(op.inputs)
    function = op.function + ("f" if type.element is F32 else "")
    if not isinstance(type, Vector):
        return emitter.code.call(llvm_type(type), function, *inputs)
    name = _name(f"libm.{function}", type)
    if name not in emitter.unit.module.definitions:
        _define_lane_loop(emitter.unit.module, name, function, type, len(inputs))
    return emitter.code.call(llvm_type(type), name, *inputs)


def _define_lane_loop(module: Module, name: str, function: str, type: Vector, arity: int) -> None:
    vector, scalar = llvm_type(type), llvm_type(type.element)
    code = Code(module, name, vector, [vector] * arity, attributes="noinline cold optnone")
    entry = code.jump("lane")
    code.start("lane")
    phis = code.phis(["i32", vector])
    lane, partial = phis.values
    operands = [code.value(scalar, f"extractelement {each}, {lane}") for each in code.parameters]
    result = code.value(
        vector, f"insertelement {partial}, {code.call(scalar, function, *operands)}, {lane}"
    )
    following = code.binary("add", lane, i32(1))
    phis.add(entry, [i32(0), code.parameters[0]])
    phis.add("lane", [following, result])
    code.proceed_if(code.compare("eq", following, i32(type.lanes)), "lane")
    code.do(f"ret {result}")
    code.finish()
