"""The state and the frame of one LLVM function. The ops' own rules register with `emit`.

Every function takes the call's context and returns a status. Each way out passes one clean-up
block, which releases whatever the function still holds.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field

from ....ir.core import Block, Function, Op, Value, Values
from ....ir.signature import Failure
from ....ir.sizes import Symbol
from ....ir.support.dispatch import Dispatched
from ....ir.support.records import entity
from ....ir.types import Index, MemRef
from ..entry.failures import PYTHON_EXCEPTION, SHOWN_OFFSET, Check, failure_of
from ..llvm import LIKELY, Code, Module, Ref, i32, i64
from .descriptors import Descriptor, Place, SizeCode, make_descriptor

_HEAP = "[10 x ptr]"


@entity
class Unit:
    """What the functions of one module share."""

    module: Module = field(default_factory=Module)
    fastmath: bool = False
    # One for each status from FIRST_CHECK.
    checks: list[Check] = field(default_factory=list)
    result_types: list[str] = field(default_factory=list)
    # Without it, an exit is an error status.
    has_python: bool = True
    has_multiply_add: bool = True
    serials: Iterator[int] = field(default_factory=itertools.count)
    callees: dict[Function, Ref] = field(default_factory=dict)

    @property
    def most_shown(self) -> int:
        return max((each.shown_count for each in self.checks), default=0)

    @property
    def failure_maker(self) -> Callable[..., Failure]:
        return functools.partial(failure_of, self.checks)

    def known(self, value: object) -> Ref:
        """The address of a Python object, which lasts as long as the code."""
        return self.module.imported(self.fresh_name("object"), id, value)

    def without_code(self) -> Unit:
        """What it takes to make an entry for this unit's object code, and to link it."""
        module = Module()
        module.imports = self.module.imports
        return Unit(module, self.fastmath, self.checks, self.result_types)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "serials"}

    def fresh_name(self, prefix: str) -> str:
        return f"{prefix}{next(self.serials)}"


@Dispatched
def emit(op: Op, emitter: Emitter) -> Ref | Place | Sequence[Ref | Place] | None:
    """Emit an op's instructions, and give its results."""
    raise NotImplementedError(f"{op.name} has no lowering to LLVM")


class Emitter:
    def __init__(
        self, unit: Unit, code: Code, outlines_loops: bool = False, owns_heap: bool = True
    ) -> None:
        self._owns_heap = owns_heap
        self.unit, self.code, self.outlines_loops = unit, code, outlines_loops
        self.size = SizeCode(code)
        self.values: dict[Value, Ref] = {}
        self.places: dict[Value, Place] = {}
        # Where a failure goes, in each block around the present op.
        self.on_failure = ["clean_up"]
        self.exit_sizes: list[int] = []

    def __getitem__(self, value: Value) -> Ref:
        """A memref that has no descriptor gets one here."""
        if value in self.values:
            return self.values[value]
        type = value.memref
        sizes, strides = (list(map(self.size, row)) for row in (type.shape, type.strides))
        return make_descriptor(self.code, *self.places[value], sizes, strides)

    def all(self, values: Values) -> list[Ref]:
        return [self[value] for value in values]

    def define(self, values: Values, refs: Sequence[Ref | Place]) -> None:
        """Give values, and the symbols that are new in their types, their LLVM counterparts."""
        for value, ref in zip(values, refs, strict=True):
            if isinstance(ref, Place):
                self._place(value, ref)
                continue
            self.values[value] = ref
            if isinstance(value.type, Index):
                self.size.bind(value.symbol, ref)
            elif isinstance(type := value.type, MemRef):
                given = Descriptor(self.code, ref)
                for entries, read in ((type.shape, given.size), (type.strides, given.stride)):
                    for axis, entry in enumerate(entries):
                        if isinstance(entry, Symbol) and entry not in self.size.known:
                            self.size.bind(entry, read(axis))
                offset = i64(type.offset) if isinstance(type.offset, int) else given.offset()
                self._place(value, Place(given.allocated(), given.aligned(), offset))

    def _place(self, value: Value, place: Place) -> None:
        self.places[value] = place
        if isinstance(offset := value.memref.offset, Symbol) and offset not in self.size.known:
            self.size.bind(offset, place.offset)

    def block(self, block: Block, arguments: Sequence[Ref]) -> list[Ref]:
        with self.size.scope():
            self.define(block.arguments, arguments)
            self.on_failure.append(self.on_failure[-1])
            for op in block.ops:
                results = emit(op, self) or ()
                self.define(op.results, [results] if isinstance(results, (Ref, Place)) else results)
            self.on_failure.pop()
            return self.all(block.results)

    @property
    def context(self) -> Ref:
        return self.code.parameters[0]

    @functools.cached_property
    def heap(self) -> Ref:
        """The list of this function's allocations, and its free lists by size."""
        return self.code.alloca(_HEAP, "zeroinitializer")

    @functools.cached_property
    def work_done(self) -> Ref:
        """Operations since the last poll."""
        return self.code.alloca("i64", "0")

    @functools.cached_property
    def ignores_special_errors(self) -> Ref:
        """Whether SciPy's error state is the default, or -1 until SciPy has been asked."""
        return self.code.alloca("i32", "-1")

    @functools.cached_property
    def status(self) -> Ref:
        return self.code.alloca("i32", "0")

    def require(self, condition: Ref, status: Ref, shown: Sequence[Ref] = ()) -> None:
        code = self.code
        code.branch(condition, proceed := code.label("ok"), failed := code.label("failed"), LIKELY)
        code.start(failed)
        for k, integer in enumerate(shown):
            code.store(integer, code.offset(self.context, "i8", SHOWN_OFFSET + 8 * k))
        code.store(status, self.status)
        code.jump(self.on_failure[-1])
        code.start(proceed)

    def poll(self) -> None:
        self.require(self.code.call("i1", "sw_poll", self.context), i32(PYTHON_EXCEPTION))

    def pass_on(self, status: Ref) -> None:
        """Leave with the status of a callee, unless it succeeded."""
        self.require(self.code.compare("eq", status, i32(0)), status)

    def finish(self) -> None:
        code = self.code
        code.jump("clean_up")
        code.start("clean_up")
        if self._owns_heap and "heap" in vars(self):
            code.call("void", "sw_release_all", self.heap)
        code.do(f"ret {code.load('i32', self.status)}")
        code.finish()
