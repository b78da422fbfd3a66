"""The first half of a native entry: from a call that fits to the arguments of `main`."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType

import numpy as np

from ....ir import signature as sig
from ....ir.error_state import ErrorState
from ....ir.sizes import Size, Sizes, Symbol, interval, product
from ....ir.types import BOOL, element_of
from .. import numpy_api as api
from ..codegen.descriptors import SizeCode, llvm_type, make_descriptor
from ..llvm import NULL, Ref, i32, i64
from .steps import Slot, Steps

PREDICATES = {"eq": "eq", "ne": "ne", "ge": "sge"}
# In the form that `sw_expect_array` takes, a size or stride that it leaves to the entry.
_ANY = -(2**63)


class Guards:
    """All that needs no size is checked by steps, which run before any object is looked into."""

    def __init__(self, steps: Steps, size: SizeCode, term: Callable[[sig.Term], Slot]) -> None:
        self.steps, self.code, self.size, self.term = steps, steps.code, size, term

    def check_call(self, signature: sig.Signature) -> list[Ref]:
        code, steps = self.code, self.steps
        _, _, count, keywords = code.parameters
        steps.expect(code.compare("eq", count, i64(signature.positional_count)))
        steps.expect(code.compare("ne" if signature.keywords else "eq", keywords, NULL))
        if signature.keywords:
            names = steps.load(steps.known(signature.keywords))
            steps.expect(code.compare("ne", code.call("ptr", "sw_equal", keywords, names), NULL))
        for guard in signature.guards:
            self._add_step(guard)
        written, others = (list(map(self.term, terms)) for terms in signature.memories())
        steps.run()
        arguments = [ref for guard in signature.inputs for ref in self._input(guard)]
        for condition in signature.conditions:
            size = self.size(condition.size)
            steps.expect(code.compare(PREDICATES[condition.relation], size, i64(0)))
        if written and len(arrays := written + others) > 1:
            exactly = steps.load(steps.known(sig.share_memory))
            listed = code.array(list(map(steps.load, arrays))), i64(len(arrays))
            steps.expect(code.call("i1", "sw_are_apart", *listed, i64(len(written)), exactly))
        if signature.error_state:
            self._check_error_state(signature.error_state)
        return arguments

    def _check_error_state(self, state: ErrorState) -> None:
        """It comes last, so that it turns away only the calls that this version would serve."""
        code, steps = self.code, self.steps
        steps.objects[1] = state.instead
        if state.kinds:
            variable = steps.load(steps.known(api.ERROR_STATE))
            bits = i32(api.reporting_bits(state.kinds))
            code.proceed_if(code.call("i1", "sw_is_quiet", variable, bits), "decline")
        if state.is_special_quiet:
            answer = steps.load(steps.call(state.is_special_quiet, ()))
            code.proceed_if(code.compare("eq", answer, steps.load(steps.known(True))), "decline")

    def _add_step(self, guard: sig.Guard) -> None:
        steps = self.steps
        match guard:
            case sig.Same(sig.Computed(function, (thing,))) if function is type:
                steps.check("sw_has_type", self.term(thing), steps.known(guard.expected))
            case sig.Same(sig.Computed(read, (sig.Known(FunctionType()) as known, name))) if (
                read is getattr and isinstance(name, sig.Known) and name.value == "__code__"
            ):
                steps.check("sw_has_code", self.term(known), steps.known(guard.expected))
            case sig.Same() | sig.Equal():
                test = "sw_same" if isinstance(guard, sig.Same) else "sw_equal"
                steps.check(test, self.term(guard.term), steps.known(guard.expected))
            case sig.ArrayInput():
                strides = tuple(stride * guard.stride_unit for stride in guard.strides)
                self._expect_array(guard, guard.writable, guard.shape, strides)
            case sig.ScalarInput() if guard.python_type is np.ndarray:
                self._expect_array(guard, None, (), ())
            case sig.ScalarInput():
                steps.check("sw_has_type", self.term(guard.term), steps.known(guard.python_type))

    def _expect_array(
        self,
        guard: sig.ArrayInput | sig.ScalarInput,
        writable: bool | None,
        shape: Sizes,
        strides: Sizes,
    ) -> None:
        aligned = 0 if isinstance(guard, sig.ArrayInput) and guard.is_packed else api.ALIGNED
        mask = aligned | (0 if writable is None else api.WRITEABLE)
        flags = aligned | (api.WRITEABLE if writable else 0)
        pairs = (size for pair in zip(shape, strides, strict=True) for size in pair)
        fields = [len(shape), mask, flags, *(n if isinstance(n, int) else _ANY for n in pairs)]
        form = self.steps.constant(
            f"[{len(fields)} x i64] [{', '.join(map(str, map(i64, fields)))}]"
        )
        self.steps.check(
            "sw_expect_array", self.term(guard.term), self.steps.known(guard.dtype), form
        )

    def _input(self, guard: sig.ArrayInput | sig.ScalarInput) -> list[Ref]:
        found = self.steps.load(self.term(guard.term))
        if isinstance(guard, sig.ScalarInput):
            return self._scalar(guard, found)
        self._check_sizes(guard, found)
        data = self.code.field("ptr", found, api.ARRAY_DATA)
        shape, strides = (list(map(self.size, row)) for row in (guard.shape, guard.strides))
        return [make_descriptor(self.code, NULL, data, i64(0), shape, strides)]

    def _check_sizes(self, guard: sig.ArrayInput, found: Ref) -> None:
        """Bind the symbols that are new, and compare the sizes and strides that hold others."""
        code, item_size = self.code, guard.stride_unit

        def actual(row: int, sizes: Sizes) -> list[tuple[int, Size, Ref]]:
            symbolic = [(k, size) for k, size in enumerate(sizes) if not isinstance(size, int)]
            entries = code.field("ptr", found, row) if symbolic else NULL
            return [(k, size, code.field("i64", entries, 8 * k)) for k, size in symbolic]

        for _, size, given in actual(api.ARRAY_SHAPE, guard.shape):
            if isinstance(size, Symbol) and size not in self.size.known:
                self.size.bind(size, given)
            else:
                self.steps.expect(code.compare("eq", given, self.size(size)))
        strides = actual(api.ARRAY_STRIDES, guard.strides)
        for _, stride, given in strides:
            if isinstance(stride, Symbol) and stride not in self.size.known:
                self.size.bind(stride, code.binary("ashr", given, i64(item_size.bit_length() - 1)))
        for axis, stride, given in strides:
            is_empty = code.compare("eq", self.size(product(guard.shape)), i64(0))
            is_unit = code.compare("eq", self.size(guard.shape[axis]), i64(1))
            matches = code.compare("eq", given, self.size(stride * item_size))
            self.steps.expect(code.binary("or", code.binary("or", is_empty, is_unit), matches))

    def _scalar(self, guard: sig.ScalarInput, found: Ref) -> list[Ref]:
        code, steps, element = self.code, self.steps, element_of(guard.dtype)
        if guard.python_type is bool:
            return [code.compare("eq", found, steps.load(steps.known(True)))]
        if guard.python_type is int:
            overflow = code.alloca("i32")
            parts = [code.call("i64", "PyLong_AsLongLongAndOverflow", found, overflow)]
            steps.expect(code.compare("eq", code.load("i32", overflow), i32(0)))
        else:
            if guard.python_type is np.ndarray:
                data = code.field("ptr", found, api.ARRAY_DATA)
            else:
                data = code.offset(found, "i8", api.SCALAR_VALUE)
            stored, count = element.real.stored, 2 if element.kind == "c" else 1
            parts = [
                code.field(llvm_type(stored), data, k * stored.dtype.itemsize) for k in range(count)
            ]
        if guard.symbol is not None:
            size = code.cast("sext" if element.kind == "i" else "zext", parts[0], "i64")
            self.size.bind(guard.symbol, size)
            for predicate, bound in zip(("sge", "sle"), interval(guard.symbol), strict=True):
                if isinstance(bound, int):
                    steps.expect(code.compare(predicate, size, i64(bound)))
        return [code.compare("ne", parts[0], Ref("i8", "0"))] if element is BOOL else parts
