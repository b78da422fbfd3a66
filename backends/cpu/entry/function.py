"""The native entry: a `METH_FASTCALL` function that carries out a signature around `main`.

Its `self` is a list of the Python objects that it needs. The first is what it calls instead when
a guard fails.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ir import signature as sig
from ....ir.support.threads import IS_FREE_THREADED
from ....ir.types import BOOL, element_of
from .. import numpy_api as api
from ..codegen.descriptors import Descriptor, SizeCode
from ..codegen.emitter import Unit
from ..llvm import NULL, Code, Module, Ref, i32, i64
from .failures import SHOWN_OFFSET, emit_failure
from .guards import Guards
from .steps import Slot, Steps

_NEW_SCALAR = {
    bool: "PyBool_FromLong",
    int: "PyLong_FromLongLong",
    float: "PyFloat_FromDouble",
    complex: "PyComplex_FromDoubles",
}


def emit_entry(module: Module, unit: Unit, signature: sig.Signature) -> list[Any]:
    """Define `entry`, and give the list that must be its `self`."""
    return _Entry(module, unit, signature).emit(unit.result_types)


def _raise(failure: sig.Failure) -> None:
    error = failure.error()
    traceback = error.__traceback__
    try:
        raise error
    except BaseException:
        error.with_traceback(traceback)  # A bare `raise` adds no frame to it.
        del error, failure
        raise


_RAISING = sig.Computed(_raise, (sig.Caught(),))


class _Entry:
    def __init__(self, module: Module, unit: Unit, signature: sig.Signature) -> None:
        self.unit, self.signature = unit, signature
        self.code = Code(
            module, "entry", "ptr", ["ptr", "ptr", "i64", "ptr"], "", "noinline optnone"
        )
        self.size, self.steps = SizeCode(self.code), Steps(self.code)
        self.terms: dict[sig.Term, Slot] = {}

    def emit(self, result_types: Sequence[str]) -> list[Any]:
        code, steps, signature = self.code, self.steps, self.signature
        # The version may be dropped while it runs, and `self` keeps this code loaded.
        stripe = code.call("i64", "sw_enter", code.parameters[0])
        arguments = Guards(steps, self.size, self._term).check_call(signature)
        steps.on_error = "raise"
        self._count_run(stripe)
        taking, releasing = signature.locking()
        self._run(taking)
        most_shown = self.unit.most_shown
        context = code.alloca(f"[{SHOWN_OFFSET // 8 + most_shown} x i64]", "zeroinitializer")
        slots = [code.alloca(type) for type in result_types]
        status = code.call("i32", "main", context, *arguments, *slots)
        code.call("void", "sw_retake_gil", context)
        code.proceed_if(code.compare("eq", status, i32(0)), "failed")
        before_results = dict(self.terms)
        self._wrap_outputs(list(map(code.load, result_types, slots)))
        self._run([*releasing, *signature.afterwards])
        result = self._deliver(signature.result, "succeeded")

        code.start("failed")
        self.terms = before_results
        maker = self._known(self.unit.failure_maker)
        self._failure = steps.hold(
            failure := emit_failure(code, maker, status, context, most_shown)
        )
        steps.expect(code.compare("ne", failure, NULL))
        self._run([*releasing, *signature.afterwards])
        other_result = self._deliver(signature.on_failure or _RAISING, "recovered")
        self._leave("recovered", "sw_leave", other_result)
        self._leave("succeeded", "sw_leave", result)
        self._leave("raise", "sw_leave", NULL)
        self._leave("miss", "sw_pass_on", code.parameters[1])
        self._leave("decline", "sw_decline", code.parameters[1])
        steps.finish()
        code.finish()
        return steps.objects

    def _deliver(self, term: sig.Term, label: str) -> Ref:
        result = self.steps.load(self._term(term))
        self.steps.run()
        self.code.call("void", "Py_IncRef", result)
        self.code.jump(label)
        return result

    def _leave(self, label: str, function: str, second: Ref) -> None:
        """Jump to the runtime, which can let go of this code."""
        code = self.code
        code.start(label)
        self.steps.drop_references()
        code.module.declarations[function] = f"declare ptr @{function}(ptr, ptr, i64, ptr)"
        itself, _, count, keywords = code.parameters
        call = f"musttail call ptr @{function}({itself}, {second}, {count}, {keywords})"
        code.do(f"ret {code.value('ptr', call)}")

    def _run(self, terms: Sequence[sig.Term]) -> None:
        for term in terms:
            self._term(term)
        self.steps.run()

    def _count_run(self, stripe: Ref) -> None:
        code, runs = self.code, self.signature.runs
        first = code.field("ptr", self._known(runs), api.ARRAY_DATA)
        counter = code.offset(first, f"[{runs.strides[0]} x i8]", stripe)
        if IS_FREE_THREADED:
            code.value("i64", f"atomicrmw add {counter}, i64 1 monotonic")
        else:
            code.store(code.binary("add", code.load("i64", counter), i64(1)), counter)

    def _wrap_outputs(self, results: list[Ref]) -> None:
        """Every buffer gets its owner before any failure is looked for, so that none can leak."""
        remaining, made = iter(results), []
        for output in self.signature.outputs:
            first = next(remaining)
            if first.type.startswith("{"):
                made.append(self._own_array(output, Descriptor(self.code, first)))
            else:
                parts = [first, next(remaining)] if output.dtype.kind == "c" else [first]
                made.append(self._new_scalar(output, parts))
            self.terms[output] = self.steps.hold(made[-1])
            for symbol, position in self.signature.late_sizes.items():
                if position == output.position:
                    self.size.bind(symbol, first)
        for each in made:
            self.steps.expect(self.code.compare("ne", each, NULL))

    def _known(self, value: object) -> Ref:
        return self.steps.load(self.steps.known(value))

    def _own_array(self, output: sig.Output, buffer: Descriptor) -> Ref:
        code, item_size, strides = self.code, i64(output.dtype.itemsize), NULL
        shape = code.array([buffer.size(axis) for axis in output.axes])
        if output.axes != tuple(sorted(output.axes)):
            steps = [code.binary("mul", buffer.stride(axis), item_size) for axis in output.axes]
            strides = code.array(steps)
        dtype, rank = self._known(output.dtype), i32(len(output.axes))
        return code.call("ptr", "sw_own_array", dtype, rank, shape, strides, buffer.aligned())

    def _new_scalar(self, output: sig.Output, parts: list[Ref]) -> Ref:
        code, is_bool = self.code, element_of(output.dtype) is BOOL
        if output.python_type in _NEW_SCALAR:
            widened = [code.cast("zext", part, "i64") if is_bool else part for part in parts]
            return code.call("ptr", _NEW_SCALAR[output.python_type], *widened)
        data, dtype = code.alloca("[2 x i64]", align=16), self._known(output.dtype)
        for k, part in enumerate(parts):
            stored = code.cast("zext", part, "i8") if is_bool else part
            code.store(stored, code.offset(data, stored.type, k))
        if output.python_type is np.ndarray:
            return code.call("ptr", "sw_rank_zero_array", dtype, data, i64(output.dtype.itemsize))
        return code.call("ptr", "PyArray_Scalar", data, dtype, NULL)

    def _term(self, term: sig.Term) -> Slot:
        if term not in self.terms:
            self.terms[term] = self._evaluate(term)
        return self.terms[term]

    def _evaluate(self, term: sig.Term) -> Slot:
        match term:
            case sig.Argument():
                return self.steps.argument(term.position)
            case sig.Known():
                return self.steps.known(term.value)
            case sig.Computed():
                return self.steps.call(term.function, list(map(self._term, term.arguments)))
            case sig.Caught():
                return self._failure
            case sig.ArrayView():
                return self._view(term)
        raise LookupError(f"{term} is not among the signature's outputs")

    def _view(self, term: sig.ArrayView) -> Slot:
        code, base = self.code, self.steps.load(self._term(term.base))
        shape, strides = (
            code.array(list(map(self.size, row))) for row in (term.shape, term.strides)
        )
        layout = self._known(term.dtype), i32(len(term.shape)), shape, strides
        writable = i32(0 if term.read_only else api.WRITEABLE)
        view = code.call("ptr", "sw_view", *layout, base, self.size(term.offset), writable)
        self.steps.expect(code.compare("ne", view, NULL))
        return self.steps.hold(view)
