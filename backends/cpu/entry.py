"""The native entry: a `METH_FASTCALL` function that carries out a signature around `main`.

Its `self` is a list of the Python objects that it needs. The first is what it calls instead when
a guard fails.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import signature as sig
from ...ir.sizes import Size, Symbol, interval, product
from ...ir.types import BOOL, Types, element_of
from . import numpy_api as api
from .descriptors import Descriptor, SizeCode, llvm_type, make_descriptor
from .emitter import FIRST_FAILURE, OUT_OF_MEMORY, PYTHON_EXCEPTION, SHOWN_OFFSET, Unit
from .llvm import NULL, Code, Ref, i32, i64

# Callables that have a quicker way in than a call from Python.
_C_FUNCTIONS: dict[tuple[Any, int], str] = {
    (operator.getitem, 2): "PyObject_GetItem",
    (getattr, 2): "PyObject_GetAttr",
    (type, 1): "PyObject_Type",
}
_NEW_SCALAR = {
    bool: "PyBool_FromLong",
    int: "PyLong_FromLongLong",
    float: "PyFloat_FromDouble",
    complex: "PyComplex_FromDoubles",
}
_PREDICATES = {"eq": "eq", "ne": "ne", "ge": "sge"}


def emit_entry(unit: Unit, signature: sig.Signature, result_types: Types) -> list[Any]:
    """Define `entry`, and give the list that must be its `self`."""
    return _Entry(unit, signature).emit(result_types)


def _raise_failure(
    failures: Sequence[tuple[type[BaseException], str, int]], status: int, *shown: int
) -> None:
    if status == OUT_OF_MEMORY:
        raise MemoryError("unable to allocate an array")
    error, message, count = failures[status - FIRST_FAILURE]
    raise error(message.format(*shown[:count]))


class _Entry:
    def __init__(self, unit: Unit, signature: sig.Signature) -> None:
        self.unit, self.signature = unit, signature
        self.code = Code(
            unit.module, "entry", "ptr", ["ptr", "ptr", "i64", "ptr"], "", "noinline optnone"
        )
        self.size = SizeCode(self.code)
        self.objects: list[Any] = [None]
        self.terms: dict[sig.Term, Ref] = {}
        self.items = self.code.field("ptr", self.code.parameters[0], api.LIST_ITEMS)
        # New references, all dropped on the way out. How many there are is known only at the end.
        self.held, self.held_count = Ref("ptr", "%held"), 0
        self.on_error = "miss"

    def emit(self, result_types: Types) -> list[Any]:
        code, signature = self.code, self.signature
        arguments = self._check_call()
        self.on_error = "raise"
        most_shown = max((count for _, _, count in self.unit.failures), default=0)
        context = code.alloca(f"[{1 + most_shown} x i64]", "zeroinitializer")
        slots = [code.alloca(llvm_type(type)) for type in result_types]
        status = code.call("i32", "main", context, *arguments, *slots)
        code.call("void", "sw_retake_gil", context)
        code.proceed_if(code.compare("eq", status, i32(0)), "failed")
        before_results = dict(self.terms)
        self._wrap_outputs(
            [
                code.load(llvm_type(type), slot)
                for type, slot in zip(result_types, slots, strict=True)
            ]
        )
        for term in signature.afterwards:
            self._term(term)
        result = self._term(signature.result)
        code.call("void", "Py_IncRef", result)
        self._leave(result)

        code.start("failed")
        self.terms = before_results
        self._report(status, context, most_shown)
        code.start("raise")
        self._leave(NULL)
        code.start("miss")
        code.call("void", "PyErr_Clear")
        self._drop_references()
        otherwise = code.load("ptr", self.items)
        code.do(f"ret {code.call('ptr', 'PyObject_Vectorcall', otherwise, *code.parameters[1:])}")
        code.alloca(f"[{self.held_count + 1} x ptr]", "zeroinitializer", name=self.held.name)
        code.finish()
        return self.objects

    def _drop_references(self) -> None:
        if self.held_count:
            self.code.call("void", "sw_drop_references", self.held, i64(self.held_count))

    def _leave(self, result: Ref) -> None:
        self._drop_references()
        self.code.do(f"ret {result}")

    def _report(self, status: Ref, context: Ref, most_shown: int) -> None:
        """Run the clean-up terms, then raise the error that a status stands for."""
        code = self.code
        if self.signature.afterwards:
            pending = [code.alloca("ptr") for _ in range(3)]
            code.call("void", "PyErr_Fetch", *pending)
            for term in self.signature.afterwards:
                self._term(term)
            code.call("void", "PyErr_Restore", *(code.load("ptr", slot) for slot in pending))
        code.proceed_if(code.compare("ne", status, i32(PYTHON_EXCEPTION)), "raise")
        integers = [code.cast("zext", status, "i64")]
        integers += [code.field("i64", context, SHOWN_OFFSET + 8 * k) for k in range(most_shown)]
        boxed = [self._hold(code.call("ptr", "PyLong_FromLongLong", each)) for each in integers]
        self._call(functools.partial(_raise_failure, self.unit.failures), boxed)
        code.jump("raise")

    def _check_call(self) -> list[Ref]:
        """Go to `miss` unless the call fits, and give the arguments of `main`."""
        code, signature = self.code, self.signature
        _, _, count, keywords = code.parameters
        self._expect(code.compare("eq", count, i64(signature.positional_count)))
        self._expect(code.compare("ne" if signature.keywords else "eq", keywords, NULL))
        if signature.keywords:
            self._expect_equal(keywords, signature.keywords)
        arguments = [ref for guard in signature.guards for ref in self._guard(guard)]
        for condition in signature.conditions:
            self._expect(
                code.compare(_PREDICATES[condition.relation], self.size(condition.size), i64(0))
            )
        arrays = [
            each
            for each in signature.inputs
            if isinstance(each, sig.ArrayInput) or each.python_type is np.ndarray
        ]
        for pair in itertools.combinations(arrays, 2):
            if any(isinstance(each, sig.ArrayInput) and each.is_written for each in pair):
                operands = [
                    ref
                    for each in pair
                    for ref in (self._term(each.term), i64(each.dtype.itemsize))
                ]
                self._expect(code.call("i1", "sw_are_apart", *operands))
        return arguments

    def _expect(self, condition: Ref) -> None:
        self.code.proceed_if(condition, self.on_error)

    def _expect_equal(self, found: Ref, expected: object) -> None:
        equality = self.code.call(
            "i32", "PyObject_RichCompareBool", found, self._known(expected), i32(api.EQUAL)
        )
        self._expect(self.code.compare("eq", equality, i32(1)))

    def _guard(self, guard: sig.Guard) -> list[Ref]:
        found = self._term(guard.term)
        match guard:
            case sig.Same():
                self._expect(self.code.compare("eq", found, self._known(guard.expected)))
            case sig.Equal():
                self._expect_equal(found, guard.expected)
            case sig.ArrayInput():
                return [self._array_input(guard, found)]
            case sig.ScalarInput():
                return self._scalar_input(guard, found)
        return []

    def _expect_array(
        self, found: Ref, dtype: np.dtype[Any], rank: int, writable: bool | None
    ) -> Ref:
        mask = api.ALIGNED | (0 if writable is None else api.WRITEABLE)
        flags = api.ALIGNED | (api.WRITEABLE if writable else 0)
        self._expect(
            self.code.call(
                "i1", "sw_is_array", found, self._known(dtype), i32(rank), i32(mask), i32(flags)
            )
        )
        return self.code.field("ptr", found, api.ARRAY_DATA)

    def _array_input(self, guard: sig.ArrayInput, found: Ref) -> Ref:
        code, rank, item_size = self.code, len(guard.shape), guard.dtype.itemsize
        data = self._expect_array(found, guard.dtype, rank, guard.writable)
        shape, strides = (
            [code.field("i64", row, 8 * axis) for axis in range(rank)]
            for row in (code.field("ptr", found, at) for at in (api.ARRAY_SHAPE, api.ARRAY_STRIDES))
        )
        for size, actual in zip(guard.shape, shape, strict=True):
            if self._is_new(size):
                self._bind(size, actual)
            else:
                self._expect(code.compare("eq", actual, self.size(size)))
        for stride, actual in zip(guard.strides, strides, strict=True):
            if self._is_new(stride):
                self._bind(stride, code.binary("ashr", actual, i64(item_size.bit_length() - 1)))
        is_empty = code.compare("eq", self.size(product(guard.shape)), i64(0))
        for size, stride, actual in zip(shape, guard.strides, strides, strict=True):
            is_unused = code.binary("or", is_empty, code.compare("eq", size, i64(1)))
            matches = code.compare("eq", actual, self.size(stride * item_size))
            self._expect(code.binary("or", is_unused, matches))
        return make_descriptor(code, NULL, data, i64(0), shape, list(map(self.size, guard.strides)))

    def _is_new(self, size: Size) -> bool:
        return isinstance(size, Symbol) and size not in self.size.known

    def _bind(self, symbol: Size, value: Ref) -> None:
        assert isinstance(symbol, Symbol)
        self.size.bind(symbol, value)

    def _scalar_input(self, guard: sig.ScalarInput, found: Ref) -> list[Ref]:
        code, element = self.code, element_of(guard.dtype)
        if guard.python_type is np.ndarray:
            data = self._expect_array(found, guard.dtype, 0, None)
        else:
            self._expect(
                code.compare(
                    "eq", code.field("ptr", found, api.OBJECT_TYPE), self._known(guard.python_type)
                )
            )
            data = code.offset(found, "i8", api.SCALAR_VALUE)
        if guard.python_type is bool:
            return [code.compare("eq", found, self._known(True))]
        if guard.python_type is int:
            overflow = code.alloca("i32")
            parts = [code.call("i64", "PyLong_AsLongLongAndOverflow", found, overflow)]
            self._expect(code.compare("eq", code.load("i32", overflow), i32(0)))
        else:
            stored, count = element.real.stored, 2 if element.kind == "c" else 1
            parts = [
                code.field(llvm_type(stored), data, k * stored.dtype.itemsize) for k in range(count)
            ]
        if guard.symbol is not None:
            size = code.cast("sext" if element.kind == "i" else "zext", parts[0], "i64")
            self.size.bind(guard.symbol, size)
            for predicate, bound in zip(("sge", "sle"), interval(guard.symbol), strict=True):
                if isinstance(bound, int):
                    self._expect(code.compare(predicate, size, i64(bound)))
        return [code.compare("ne", parts[0], Ref("i8", "0"))] if element is BOOL else parts

    def _wrap_outputs(self, results: list[Ref]) -> None:
        """Every buffer gets its owner before any failure is looked for, so that none can leak."""
        remaining = iter(results)
        for output in self.signature.outputs:
            first = next(remaining)
            if first.type.startswith("{"):
                made = self._own_array(output, Descriptor(self.code, first))
            else:
                made = self._new_scalar(
                    output, [first, next(remaining)] if output.dtype.kind == "c" else [first]
                )
            self.terms[output] = self._hold(made, checked=False)
            for symbol, position in self.signature.late_sizes.items():
                if position == output.position:
                    self.size.bind(symbol, first)
        for output in self.signature.outputs:
            self._expect(self.code.compare("ne", self.terms[output], NULL))

    def _own_array(self, output: sig.Output, buffer: Descriptor) -> Ref:
        code, item_size = self.code, i64(output.dtype.itemsize)
        shape = code.array([buffer.size(axis) for axis in output.axes])
        is_c_order = output.axes == tuple(sorted(output.axes))
        strides = (
            NULL
            if is_c_order
            else code.array(
                [code.binary("mul", buffer.stride(axis), item_size) for axis in output.axes]
            )
        )
        return code.call(
            "ptr",
            "sw_own_array",
            self._known(output.dtype),
            i32(len(output.axes)),
            shape,
            strides,
            buffer.aligned(),
        )

    def _new_scalar(self, output: sig.Output, parts: list[Ref]) -> Ref:
        code, element = self.code, element_of(output.dtype)
        if output.python_type in _NEW_SCALAR:
            widened = [
                code.cast("zext", part, "i64") if element is BOOL else part for part in parts
            ]
            return code.call("ptr", _NEW_SCALAR[output.python_type], *widened)
        data, dtype = code.alloca("[2 x i64]", align=16), self._known(output.dtype)
        for k, part in enumerate(parts):
            stored = code.cast("zext", part, "i8") if element is BOOL else part
            code.store(stored, code.offset(data, stored.type, k))
        scalar = code.call("ptr", "PyArray_Scalar", data, dtype, NULL)
        if output.python_type is not np.ndarray:
            return scalar
        return self._call(np.array, [self._hold(scalar)], held=False)

    def _known(self, value: object) -> Ref:
        self.objects.append(value)
        return self.code.load("ptr", self.code.offset(self.items, "ptr", len(self.objects) - 1))

    def _hold(self, reference: Ref, checked: bool = True) -> Ref:
        self.code.store(reference, self.code.offset(self.held, "ptr", self.held_count))
        self.held_count += 1
        if checked:
            self._expect(self.code.compare("ne", reference, NULL))
        return reference

    def _call(self, function: Any, arguments: list[Ref], held: bool = True) -> Ref:
        code, count = self.code, i64(len(arguments))
        if name := next(
            (
                name
                for (known, arity), name in _C_FUNCTIONS.items()
                if known is function and arity == len(arguments)
            ),
            None,
        ):
            result = code.call("ptr", name, *arguments)
        elif function is sig.pack:
            code.module.declarations["PyTuple_Pack"] = "declare ptr @PyTuple_Pack(i64, ...)"
            result = code.value(
                "ptr",
                f"call ptr (i64, ...) @PyTuple_Pack({', '.join(map(str, [count, *arguments]))})",
            )
        else:
            result = code.call(
                "ptr",
                "PyObject_Vectorcall",
                self._known(function),
                code.array(arguments),
                count,
                NULL,
            )
        return self._hold(result) if held else result

    def _term(self, term: sig.Term) -> Ref:
        if term not in self.terms:
            self.terms[term] = self._evaluate(term)
        return self.terms[term]

    def _evaluate(self, term: sig.Term) -> Ref:
        code = self.code
        match term:
            case sig.Argument():
                return code.load("ptr", code.offset(code.parameters[1], "ptr", term.position))
            case sig.Known():
                return self._known(term.value)
            case sig.Computed():
                return self._call(term.function, list(map(self._term, term.arguments)))
            case sig.ArrayView():
                shape, strides = (
                    code.array(list(map(self.size, row))) for row in (term.shape, term.strides)
                )
                layout = self._known(term.dtype), i32(len(term.shape)), shape, strides
                writable = i32(0 if term.read_only else api.WRITEABLE)
                return self._hold(
                    code.call(
                        "ptr",
                        "sw_view",
                        *layout,
                        self._term(term.base),
                        self.size(term.offset),
                        writable,
                    )
                )
        raise LookupError(f"{term} is not among the signature's outputs")
