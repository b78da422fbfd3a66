"""A small builder of LLVM IR text. No text of a user's goes into it: their objects are numbered."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple


class Ref(NamedTuple):
    """A value or a constant. It formats with its type, as operands are written."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


NULL = Ref("ptr", "null")
TRUE = Ref("i1", "true")
LIKELY = ', !prof !{!"branch_weights", i32 100000, i32 1}'
UNLIKELY = ', !prof !{!"branch_weights", i32 1, i32 1000}'
# LLVM is slow on a wide vector, and aborts on one of more than 65,535 lanes.
_MOST_WORDS_IN_A_STORE = 64


def i32(value: int) -> Ref:
    return Ref("i32", str(value))


def i64(value: int) -> Ref:
    return Ref("i64", str((value + 2**63) % 2**64 - 2**63))


def struct(types: Sequence[str]) -> str:
    return f"{{ {', '.join(types)} }}"


class Address(NamedTuple):
    """`find(*things)`, in whichever process the code is loaded. The things live as long as it."""

    find: Callable[..., int]
    things: tuple[Any, ...]


class Module:
    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}
        self.declarations: dict[str, str] = {}
        # Addresses are linked by name, so the object code does not depend on this process.
        self.imports: dict[str, Address] = {}
        self._names_by_code: dict[str, str] = {}

    def imported(self, name: str, find: Callable[..., int], *things: object) -> Ref:
        self.imports[name] = Address(find, things)
        self.declarations[name] = f"@{name} = external global i8"
        return Ref("ptr", f"@{name}")

    def first_like(self, name: str) -> Ref:
        """A function just defined, or in its place an earlier one with the same code."""
        first = self._names_by_code.setdefault(
            self.definitions[name].replace(f"@{name}(", ""), name
        )
        if first != name:
            del self.definitions[name]
        return Ref("ptr", f"@{first}")

    def include(self, other: Module) -> None:
        self.definitions |= other.definitions
        self.declarations |= other.declarations
        self.imports |= other.imports

    def __str__(self) -> str:
        declared = [
            text for name, text in self.declarations.items() if name not in self.definitions
        ]
        return "\n".join([*self.definitions.values(), *declared, ""])


class Code:
    """One function. Instructions go at the end of the present block."""

    def __init__(
        self,
        module: Module,
        name: str,
        returns: str,
        parameters: Sequence[str],
        linkage: str = "internal",
        attributes: str = "",
    ) -> None:
        self.module, self.name = module, name
        self.parameters = [Ref(type, f"%arg{k}") for k, type in enumerate(parameters)]
        listed = ", ".join(map(str, self.parameters))
        self._heading = f"define {linkage} {returns} @{name}({listed}) nounwind {attributes} {{"
        self._allocas: list[str] = []
        self._lines: list[str] = []
        self._serials = itertools.count()
        self.block = "entry"
        module.definitions[name] = ""

    def mark(self) -> int:
        """A place to which `at` can add instructions later."""
        self._lines.append("")
        return len(self._lines) - 1

    @contextmanager
    def at(self, mark: int) -> Iterator[None]:
        lines, self._lines = self._lines, []
        yield
        lines[mark] = "\n".join(filter(None, [lines[mark], *self._lines]))
        self._lines = lines

    def finish(self) -> None:
        lines = [self._heading, "entry:", *self._allocas, *filter(None, self._lines), "}\n"]
        self.module.definitions[self.name] = "\n".join(lines)

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def value(self, type: str, instruction: str) -> Ref:
        name = f"%v{next(self._serials)}"
        self._lines.append(f"  {name} = {instruction}")
        return Ref(type, name)

    def binary(self, opcode: str, left: Ref, right: Ref) -> Ref:
        return self.value(left.type, f"{opcode} {left}, {right.name}")

    def compare(self, predicate: str, left: Ref, right: Ref) -> Ref:
        """Compares scalar integers or pointers."""
        return self.value("i1", f"icmp {predicate} {left}, {right.name}")

    def select(self, condition: Ref, on_true: Ref, on_false: Ref) -> Ref:
        return self.value(on_true.type, f"select {condition}, {on_true}, {on_false}")

    def cast(self, opcode: str, operand: Ref, type: str) -> Ref:
        return (
            operand if operand.type == type else self.value(type, f"{opcode} {operand} to {type}")
        )

    def call(self, returns: str, name: str, *arguments: Ref) -> Ref:
        if name not in self.module.declarations:
            types = ", ".join(argument.type for argument in arguments)
            self.module.declarations[name] = f"declare {returns} @{name}({types})"
        return self.call_pointer(returns, Ref("ptr", f"@{name}"), *arguments)

    def call_pointer(self, returns: str, function: Ref, *arguments: Ref) -> Ref:
        instruction = f"call {returns} {function.name}({', '.join(map(str, arguments))})"
        if returns != "void":
            return self.value(returns, instruction)
        self.do(instruction)
        return Ref("void", "")

    def alloca(self, type: str, initial: str | None = None, align: int = 8, name: str = "") -> Ref:
        """Stack space for the whole call, which is set to `initial` on entry."""
        slot = Ref("ptr", name or f"%v{next(self._serials)}")
        self._allocas.append(f"  {slot.name} = alloca {type}, align {align}")
        if initial:
            self._allocas.append(f"  store {type} {initial}, {slot}")
        return slot

    def zeroed(self, words: int, name: str = "") -> Ref:
        """Stack space for this many items of 8 bytes, which is cleared on entry."""
        if words <= _MOST_WORDS_IN_A_STORE:
            # A vector, unlike an array, is not cleared by one store for each element.
            return self.alloca(f"<{words} x i64>", "zeroinitializer", 64, name)
        slot = self.alloca(f"[{words} x i64]", name=name)
        lines, self._lines = self._lines, self._allocas
        self.call(
            "void", "llvm.memset.p0.i64", slot, Ref("i8", "0"), i64(8 * words), Ref("i1", "false")
        )
        self._lines = lines
        return slot

    def offset(self, pointer: Ref, type: str, index: Ref | int) -> Ref:
        if index in (0, i64(0)):
            return pointer
        index = i64(index) if isinstance(index, int) else index
        return self.value("ptr", f"getelementptr {type}, {pointer}, {index}")

    def load(self, type: str, pointer: Ref, align: int | None = None) -> Ref:
        return self.value(type, f"load {type}, {pointer}{f', align {align}' if align else ''}")

    def store(self, value: Ref, pointer: Ref, align: int | None = None) -> None:
        self.do(f"store {value}, {pointer}{f', align {align}' if align else ''}")

    def field(self, type: str, pointer: Ref, byte_offset: int) -> Ref:
        return self.load(type, self.offset(pointer, "i8", byte_offset))

    def array(self, items: Sequence[Ref]) -> Ref:
        """A C array on the stack of items of 8 bytes each."""
        slots = self.alloca(f"[{len(items)} x i64]")
        for k, item in enumerate(items):
            self.store(item, self.offset(slots, "i64", k))
        return slots

    def label(self, purpose: str) -> str:
        return f"{purpose}{next(self._serials)}"

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> str:
        """Ends the present block, and gives its label."""
        self.do(f"br label %{label}")
        return self.block

    def branch(self, condition: Ref, on_true: str, on_false: str, odds: str = "") -> None:
        self.do(f"br {condition}, label %{on_true}, label %{on_false}{odds}")

    def proceed_if(self, condition: Ref, otherwise: str) -> None:
        self.branch(condition, proceed := self.label("ok"), otherwise)
        self.start(proceed)

    @contextmanager
    def when(self, condition: Ref) -> Iterator[None]:
        self.proceed_if(condition, after := self.label("after"))
        yield
        self.jump(after)
        self.start(after)

    def phis(self, types: Sequence[str]) -> Phis:
        """The values that differ by which block jumped to the present one."""
        first = len(self._lines)
        return Phis(self._lines, first, [self.value(type, f"phi {type}") for type in types])


class Phis(NamedTuple):
    lines: list[str]
    first_line: int
    values: list[Ref]

    def add(self, block: str, incoming: Sequence[Ref]) -> None:
        for line, value in enumerate(incoming, self.first_line):
            separator = "," if self.lines[line].endswith("]") else ""
            self.lines[line] += f"{separator} [{value.name}, %{block}]"
