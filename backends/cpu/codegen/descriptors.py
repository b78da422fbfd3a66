"""LLVM types, and the descriptor of a memref: {allocated, aligned, offset, sizes, strides}.

`allocated` is null for memory that is not the function's to release, such as an argument's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ....ir.size_expansion import SizeExpander
from ....ir.sizes import Expr, Size, interval, is_nonnegative
from ....ir.types import BF16, F16, F32, F64, Element, Index, MemRef, Type, Vector
from ..llvm import Code, Ref, i64, struct

# A bfloat16 is kept as its bits: LLVM's conversions call a library that may not be there.
_FLOATS = {F16: "half", BF16: "i16", F32: "float", F64: "double"}


def llvm_type(type: Type) -> str:
    if isinstance(type, Element):
        if type.kind == "c":
            return f"[2 x {_FLOATS[type.real]}]"
        return _FLOATS.get(type) or f"i{type.bits}"
    if isinstance(type, Vector):
        return f"<{type.lanes} x {llvm_type(type.element)}>"
    if isinstance(type, Index):
        return "i64"
    assert isinstance(type, MemRef), f"{type} has no LLVM type"
    return descriptor_type(type.rank)


def descriptor_type(rank: int) -> str:
    return struct(["ptr", "ptr", "i64", f"[{rank} x i64]", f"[{rank} x i64]"])


def make_descriptor(
    code: Code,
    allocated: Ref,
    aligned: Ref,
    offset: Ref,
    sizes: Sequence[Ref],
    strides: Sequence[Ref],
) -> Ref:
    fields = [("0", allocated), ("1", aligned), ("2", offset)]
    fields += [
        (f"{k}, {axis}", x) for k, row in ((3, sizes), (4, strides)) for axis, x in enumerate(row)
    ]
    descriptor = Ref(descriptor_type(len(sizes)), "poison")
    for path, field in fields:
        descriptor = code.value(descriptor.type, f"insertvalue {descriptor}, {field}, {path}")
    return descriptor


class Place(NamedTuple):
    """Where a memref is. Its type has the rest, so it needs a descriptor only to be passed on."""

    allocated: Ref
    aligned: Ref
    offset: Ref


class Descriptor(NamedTuple):
    code: Code
    value: Ref

    def _field(self, type: str, path: str) -> Ref:
        return self.code.value(type, f"extractvalue {self.value}, {path}")

    def allocated(self) -> Ref:
        return self._field("ptr", "0")

    def aligned(self) -> Ref:
        return self._field("ptr", "1")

    def offset(self) -> Ref:
        return self._field("i64", "2")

    def size(self, axis: int) -> Ref:
        return self._field("i64", f"3, {axis}")

    def stride(self, axis: int) -> Ref:
        return self._field("i64", f"4, {axis}")


class SizeCode(SizeExpander[Ref]):
    """Computes sizes as `i64` values."""

    def __init__(self, code: Code) -> None:
        super().__init__()
        self.code = code
        # For each open loop: the sizes known before it, and the place just before it.
        self._loops: list[tuple[dict[Size, Ref], int]] = []

    @contextmanager
    def loop(self) -> Iterator[None]:
        self._loops.append((self.known, self.code.mark()))
        yield
        self._loops.pop()

    def _expand(self, size: Size) -> Ref:
        """A size goes before the outermost loop that does not change it. None can trap."""
        inner = self.known, self._loops
        for known, mark in self._loops if isinstance(size, Expr) else ():
            if self.can_expand(size, known):
                self.known, self._loops = known, []
                with self.code.at(mark):
                    expanded = self(size)
                self.known, self._loops = inner
                return expanded
        return super()._expand(size)

    def constant(self, value: int) -> Ref:
        return i64(value)

    def combine(self, function: str, left: Size, right: Size) -> Ref:
        code, a, b = self.code, self(left), self(right)
        if function in ("add", "multiply"):
            return code.binary(function[:3], a, b)
        if function in ("minimum", "maximum"):
            return code.call("i64", f"llvm.s{function[:3]}.i64", a, b)
        if isinstance(right, int) and right > 0 and right.bit_count() == 1:
            quotient = code.binary("ashr", a, i64(right.bit_length() - 1))
        elif interval(right)[0] > 0 and is_nonnegative(left):
            divisor = b if isinstance(right, int) else self._nonzero(b)
            return code.binary("udiv" if function == "floordiv" else "urem", a, divisor)
        else:
            quotient = code.call("i64", "sw_floor_divide", a, b)
        if function == "floordiv":
            return quotient
        return code.binary("sub", a, code.binary("mul", quotient, b))

    def _nonzero(self, divisor: Ref) -> Ref:
        """A symbol's range need not hold where no loop or branch that uses it runs."""
        return self.code.call("i64", "llvm.umax.i64", divisor, i64(1))
