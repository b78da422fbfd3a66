"""An object file that holds `main`, a C function that calls it, and the runtime without Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....ir import signature as sig
from ....ir.sizes import Size, Symbol, interval, minimum, product
from ....ir.target import Target
from ....ir.types import BOOL, Array, element_of
from .. import jit, runtime
from ..codegen.descriptors import Descriptor, SizeCode, descriptor_type, llvm_type, make_descriptor
from ..codegen.emitter import Unit
from ..entry.failures import SHOWN_OFFSET
from ..entry.guards import PREDICATES
from ..llvm import NULL, Code, Module, Ref, i32, i64

WRONG_ARGUMENTS = -1
# Marks the names that the object file shows, and keeps them apart from its own until then.
_PREFIX = "exported."


class Input(NamedTuple):
    """A parameter of the C function, unless it has a `constant` value."""

    name: str
    guard: sig.ArrayInput | sig.ScalarInput
    constant: Array | None


class Interface(NamedTuple):
    name: str
    inputs: Sequence[Input]
    conditions: Sequence[sig.Condition]
    outputs: Sequence[sig.Output]

    @property
    def parameters(self) -> list[Input]:
        return [each for each in self.inputs if each.constant is None]


def is_array(output: sig.Output) -> bool:
    return output.python_type is np.ndarray and bool(output.axes)


def is_by_value(guard: sig.ArrayInput | sig.ScalarInput) -> bool:
    """Halves and complex numbers go by pointer, since C compilers differ about them."""
    is_portable = guard.dtype.kind in "biu" or guard.dtype in (np.float32, np.float64)
    return isinstance(guard, sig.ScalarInput) and is_portable


def object_code(unit: Unit, interface: Interface, target: Target) -> bytes:
    module = unit.module
    for name, (_, (array,)) in module.imports.items():
        _embed(module, name, array)
    _Wrapper(unit, interface).emit()
    setter = Code(module, f"{_PREFIX}{interface.name}_set_num_threads", "void", ["i64"], "")
    setter.call("void", "sw_set_threads", setter.parameters[0], i32(0))
    setter.do("ret void")
    setter.finish()
    texts = str(module), runtime.text("standalone", target)
    return jit.closed_object(texts, _PREFIX, target)


def _embed(module: Module, name: str, array: Array) -> Ref:
    contents = "".join(f"\\{byte:02X}" for byte in array.tobytes())
    module.definitions[name] = (
        f'@{name} = private constant [{array.nbytes} x i8] c"{contents}", align 64'
    )
    return Ref("ptr", f"@{name}")


class _Wrapper:
    def __init__(self, unit: Unit, interface: Interface) -> None:
        self.unit, self.interface = unit, interface
        types = [
            llvm_type(element_of(each.guard.dtype).stored) if is_by_value(each.guard) else "ptr"
            for each in interface.parameters
        ]
        types += ["ptr"] * len(interface.outputs)
        self.code = Code(unit.module, _PREFIX + interface.name, "i32", types, "")
        self.size, self.given = SizeCode(self.code), iter(self.code.parameters)

    def emit(self) -> None:
        code, unit = self.code, self.unit
        arguments = [ref for each in self.interface.inputs for ref in self._input(each)]
        for condition in self.interface.conditions:
            self._expect(PREDICATES[condition.relation], self.size(condition.size), i64(0))
        context = code.alloca(f"[{SHOWN_OFFSET // 8 + unit.most_shown} x i64]", "zeroinitializer")
        slots = list(map(code.alloca, unit.result_types))
        status = code.call("i32", "main", context, *arguments, *slots)
        with code.when(code.compare("eq", status, i32(0))):
            results = map(code.load, unit.result_types, slots)
            for output in self.interface.outputs:
                self._deliver(output, [next(results) for _ in range(_part_count(output))])
        code.do(f"ret {status}")
        code.start("refused")
        code.do(f"ret {i32(WRONG_ARGUMENTS)}")
        code.finish()

    def _expect(self, predicate: str, left: Ref, right: Ref) -> None:
        self.code.proceed_if(self.code.compare(predicate, left, right), "refused")

    def _match(self, size: Size, given: Ref) -> None:
        if not isinstance(size, Symbol) or size in self.size.known:
            self._expect("eq", given, self.size(size))
            return
        self.size.bind(size, given)
        for predicate, bound in zip(("sge", "sle"), interval(size), strict=True):
            self._expect(predicate, given, i64(int(bound)))

    def _input(self, each: Input) -> list[Ref]:
        guard, module = each.guard, self.unit.module
        if isinstance(guard, sig.ScalarInput):
            name = self.unit.fresh_name("constant")
            return self._scalar(
                guard,
                next(self.given) if each.constant is None else _embed(module, name, each.constant),
            )
        if each.constant is None:
            return [self._array(guard, next(self.given))]
        whole, offset = _memory_of(each.constant)
        data = self.code.offset(
            _embed(module, self.unit.fresh_name("constant"), whole), "i8", offset
        )
        strides = [i64(stride // guard.stride_unit) for stride in each.constant.strides]
        for size, stride in zip(guard.strides, strides, strict=True):
            if isinstance(size, Symbol):
                self.size.bind(size, stride)
        return [
            make_descriptor(
                self.code, NULL, data, i64(0), list(map(i64, each.constant.shape)), strides
            )
        ]

    def _scalar(self, guard: sig.ScalarInput, given: Ref) -> list[Ref]:
        code, element = self.code, element_of(guard.dtype)
        stored, parts = element.real.stored, [given]
        if given.type == "ptr":
            offsets = range(0, guard.dtype.itemsize, stored.dtype.itemsize)
            parts = [code.field(llvm_type(stored), given, offset) for offset in offsets]
        if guard.symbol is not None:
            self._match(
                guard.symbol, code.cast("sext" if element.kind == "i" else "zext", parts[0], "i64")
            )
        return [code.compare("ne", parts[0], Ref("i8", "0"))] if element is BOOL else parts

    def _array(self, guard: sig.ArrayInput, pointer: Ref) -> Ref:
        code = self.code
        given = Descriptor(code, code.load(descriptor_type(len(guard.shape)), pointer))
        for axis, size in enumerate(guard.shape):
            self._match(size, given.size(axis))
        for axis, stride in enumerate(guard.strides):
            moves = code.compare(
                "sgt", self.size(minimum(product(guard.shape), guard.shape[axis])), i64(1)
            )
            expected = self.size(stride)
            self._expect("eq", code.select(moves, given.stride(axis), expected), expected)
        data = code.offset(given.aligned(), f"[{guard.dtype.itemsize} x i8]", given.offset())
        shape, strides = (list(map(self.size, row)) for row in (guard.shape, guard.strides))
        return make_descriptor(code, NULL, data, i64(0), shape, strides)

    def _deliver(self, output: sig.Output, parts: list[Ref]) -> None:
        code, slot = self.code, next(self.given)
        if is_array(output):
            made = Descriptor(code, parts[0])
            shape, strides = (list(map(read, output.axes)) for read in (made.size, made.stride))
            origin = code.call("ptr", "sw_origin", made.allocated())
            parts = [make_descriptor(code, origin, made.aligned(), i64(0), shape, strides)]
        for k, part in enumerate(parts):
            stored = code.cast("zext", part, "i8") if part.type == "i1" else part
            code.store(stored, code.offset(slot, stored.type, k))


def _part_count(output: sig.Output) -> int:
    return 2 if output.dtype.kind == "c" and not is_array(output) else 1


def _memory_of(array: Array) -> tuple[Array, int]:
    """The bytes that an array spans, and where among them its first element is."""
    start, stop = np.lib.array_utils.byte_bounds(array)
    whole = sig.array_at(
        start, (max(stop - start, 0) * bool(array.size),), None, np.dtype("u1"), array, False
    )
    return whole, array.ctypes.data - start
