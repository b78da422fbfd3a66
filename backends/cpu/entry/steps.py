"""An entry's work on Python objects, as a table of steps that the runtime goes through.

A row of a table takes LLVM a small fraction of the time that a call and a branch do, so a function
may read many globals, attributes and items and still compile quickly.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....ir.signature import pack
from .. import numpy_api as api
from ..llvm import NULL, Code, Ref, i64

# Callables that have a quicker way in than a call from Python, by their numbers of arguments.
_C_FUNCTIONS: list[tuple[object, int, str]] = [
    (operator.getitem, 2, "PyObject_GetItem"),
    (getattr, 2, "PyObject_GetAttr"),
    (object.__getattribute__, 2, "PyObject_GenericGetAttr"),
    (type, 1, "PyObject_Type"),
    (tuple, 1, "PySequence_Tuple"),
    (list, 1, "PySequence_List"),
]
_STEP = "{ ptr, ptr, i32, i32, i32 }"
_KNOWN, _ARGUMENT, _HELD = range(3)


class Slot(NamedTuple):
    """Where an object is: among the known ones, the call's arguments, or those that it holds."""

    row: int
    position: int

    def __str__(self) -> str:
        return f"i32 {4 * self.position + self.row}"


class Steps:
    """A step is `function(first, second, its own slot, detail)`, which gives null if it fails.

    Steps gather until `run`. A held slot owns its reference, but the first is for what is unused.
    """

    def __init__(self, code: Code) -> None:
        self.code = code
        # The first takes the calls that miss, and the second those that are declined.
        self.objects: list[object] = [None, None]
        self.on_error = "miss"
        self._positions: dict[int, int] = {}
        self._pending: list[str] = []
        self._held_count = 1
        known = code.field("ptr", code.parameters[0], api.LIST_ITEMS)
        self._rows = [known, code.parameters[1], Ref("ptr", "%held")]
        self._frame = code.array(self._rows)

    def known(self, value: object) -> Slot:
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.objects)
            self.objects.append(value)
        return Slot(_KNOWN, self._positions[id(value)])

    @staticmethod
    def argument(position: int) -> Slot:
        return Slot(_ARGUMENT, position)

    def check(self, function: str, first: Slot, second: Slot, detail: Ref = NULL) -> None:
        self._add(function, first, second, detail, Slot(_HELD, 0))

    def call(self, function: Callable[..., object], arguments: Sequence[Slot]) -> Slot:
        for known, count, name in _C_FUNCTIONS:
            if known is function and count == len(arguments):
                return self._make(name, arguments[0], arguments[-1])
        callee = self.known(function)
        if len(arguments) == 1 and function is not pack:
            return self._make("PyObject_CallOneArg", callee, arguments[0])
        for each in arguments:
            self._make("Py_NewRef", each, each)
        counted = Ref("ptr", f"inttoptr ({i64(len(arguments))} to ptr)")
        return self._make("sw_pack" if function is pack else "sw_call", callee, callee, counted)

    def hold(self, reference: Ref) -> Slot:
        """Take over a new reference, which may be null."""
        slot = self._new_slot()
        self.code.store(reference, self._address(slot))
        return slot

    def load(self, slot: Slot) -> Ref:
        if slot.row == _HELD:
            self.run()
        return self.code.load("ptr", self._address(slot))

    def run(self) -> None:
        if self._pending:
            count = len(self._pending)
            table = self.constant(f"[{count} x {_STEP}] [\n  " + ",\n  ".join(self._pending) + "]")
            self._pending = []
            self.expect(self.code.call("i1", "sw_run_steps", table, i64(count), self._frame))

    def expect(self, condition: Ref) -> None:
        self.code.proceed_if(condition, self.on_error)

    def constant(self, text: str) -> Ref:
        name = self.code.label("table")
        self.code.module.definitions[name] = f"@{name} = private constant {text}"
        return Ref("ptr", f"@{name}")

    def drop_references(self) -> None:
        """No slot may be added after this."""
        if self._held_count > 1:
            self.code.call("void", "sw_drop_references", self._rows[_HELD], i64(self._held_count))

    def finish(self) -> None:
        self.code.zeroed(self._held_count, self._rows[_HELD].name)

    def _address(self, slot: Slot) -> Ref:
        return self.code.offset(self._rows[slot.row], "ptr", slot.position)

    def _new_slot(self) -> Slot:
        self._held_count += 1
        return Slot(_HELD, self._held_count - 1)

    def _make(self, function: str, first: Slot, second: Slot, detail: Ref = NULL) -> Slot:
        self._add(function, first, second, detail, slot := self._new_slot())
        return slot

    def _add(self, function: str, first: Slot, second: Slot, detail: Ref, result: Slot) -> None:
        declaration = f"declare ptr @{function}(ptr, ptr, ptr, ptr)"
        self.code.module.declarations.setdefault(function, declaration)
        fields = f"ptr @{function}, {detail}, {first}, {second}, i32 {result.position}"
        self._pending.append(f"{_STEP} {{ {fields} }}")
